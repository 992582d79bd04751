//! The constants of motion compensation, which `docs/bitstream.md` defines.

/// For each eighth of a sample, the weights of the samples at -1, 0, 1 and 2. Each row sums to 64.
///
/// This is the Catmull-Rom cubic. Sharper filters amplify some frequencies, which builds up as a
/// picture is moved again and again, and six taps gain under 1%.
pub const TAPS: [[i16; 4]; 8] = [
    [0, 64, 0, 0],
    [-3, 61, 7, -1],
    [-5, 56, 15, -2],
    [-5, 47, 25, -3],
    [-4, 36, 36, -4],
    [-3, 25, 47, -5],
    [-2, 15, 56, -5],
    [-1, 7, 61, -3],
];

/// The bits dropped after filtering across. One fraction bit is kept, with which 8-bit samples can be
/// filtered down within 16-bit lanes.
pub const ACROSS_SHIFT: u32 = 5;
/// The bits dropped after filtering down, which leaves [`FRACTION_BITS`].
pub const DOWN_SHIFT: u32 = 3;
/// The fraction bits of interpolated and blended samples.
pub const FRACTION_BITS: u32 = 4;

/// On the way from one block's centre to the next's, the 64ths that the next block's prediction has.
/// It follows smoothstep, which takes 1% fewer bytes than a straight line.
const WINDOW: [i16; 16] = [1, 2, 4, 8, 12, 17, 23, 29, 35, 41, 47, 52, 56, 60, 62, 63];
/// The same for a plane that is subsampled in that direction.
const SUBSAMPLED_WINDOW: [i16; 8] = [1, 6, 15, 26, 38, 49, 58, 63];
/// The fraction bits of a window's weights.
pub const WINDOW_BITS: u32 = 6;

/// The window for a direction in which the plane is subsampled by `shift`.
pub const fn window(shift: u32) -> &'static [i16] {
    if shift == 0 { &WINDOW } else { &SUBSAMPLED_WINDOW }
}
