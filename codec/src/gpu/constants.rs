//! The constants of prediction, which every shader is given as specialisation constants.

use crate::geometry::MOTION_BLOCK;
use crate::motion::Totals;
use crate::motion::coding::{ERROR_WEIGHT, FIRST_BITS, FURTHEST};
use crate::motion::filter::{ACROSS_SHIFT, DOWN_SHIFT, FRACTION_BITS, TAPS, WINDOW_BITS, window};
use crate::motion::mode::*;
use crate::motion::search::*;
use crate::software::resolve::HEADS;

/// The id of the first of them. Those before it tell a shader's variants apart.
pub const FIRST_ID: usize = 8;

// What the shaders are built around, and so cannot be told.
const _: () = {
    assert!(MOTION_BLOCK == 16 && COARSE_SIDE == 8 && LEVELS == 4);
    assert!(ACROSS_SHIFT == 5 && DOWN_SHIFT == 3 && FRACTION_BITS == 4 && WINDOW_BITS == 6);
    assert!(VOTE_BINS == 256 && HEADS == 4 && matches!(SAMPLED_ROWS, [2, 6, 10, 14]));
    // The full search reads whole words, and no fraction takes a vector beyond the limit.
    assert!(RANGE.0 % 4 == 0 && LIMIT % 4 == 3);
};

/// Their values, in the order of `constants.glsl`.
pub fn values() -> impl Iterator<Item = u32> {
    let pack = |four: [i16; 4]| u32::from_le_bytes(four.map(|it| it.unsigned_abs() as u8));
    let taps = (0..4).flat_map(move |tap| {
        [0, 4].map(|first| pack(std::array::from_fn(|eighth| TAPS[first + eighth][tap])))
    });
    let windows = [0, 1].into_iter().flat_map(|shift| window(shift).as_chunks().0);
    let search = [
        RANGE.0 as u32,
        RANGE.1 as u32,
        LIMIT as u32,
        COARSE_BIT_COST,
        SAD_WEIGHT,
        EXACT_BONUS,
        COMMON_BONUS,
        FAR as u32,
        MOST_SAD,
        CURVATURE_FLOOR,
        Totals::GAIN_FOR_A_BYTE as u32,
        BLUNT_BELOW,
    ];
    let mode = [
        FLAT_PENALTY,
        GAIN_FLOOR,
        COPY_GAIN as u32,
        FLAT_GAIN as u32,
        SMOOTH_BELOW,
        STILL_DETAIL_WEIGHT,
        DIRT_MARGIN,
        STAIN_ABOVE,
        MOST_STILL_SAD,
        TRAIL_BELOW,
        TRAIL_MARGIN,
    ];
    let coding = [FURTHEST, FIRST_BITS, ERROR_WEIGHT];
    taps.chain(windows.map(move |&four| pack(four))).chain(search).chain(mode).chain(coding)
}
