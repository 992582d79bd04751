//! The integer arithmetic between RGB and YCbCr that every back end repeats.

use crate::{Format, Range, Sampling};

/// Ten-thousandths, the unit of a matrix's luma shares.
const UNIT: i64 = 10_000;

fn rounded(numerator: i64, denominator: i64) -> i32 {
    (2 * numerator + denominator).div_euclid(2 * denominator) as i32
}

/// Black's code value, and the code values that luma and chroma span.
fn levels(format: &Format) -> (i32, i64, i64) {
    let extra = format.depth - 8;
    match (format.colour.range, format.sampling) {
        (Range::Full, _) | (_, Sampling::Rgb) => {
            (0, format.max_sample().into(), format.max_sample().into())
        }
        (Range::Limited, _) => (16 << extra, 219 << extra, 224 << extra),
    }
}

/// The weights, summing to 4, of the luma places before, at, and the two after a chroma sample's first.
pub fn downsampling_taps(shift: u32, half_samples: u32) -> [i32; 4] {
    match (shift, half_samples) {
        (0, _) => [0, 4, 0, 0],
        (_, 0) => [1, 2, 1, 0],
        (_, 1) => [0, 2, 2, 0],
        _ => [0, 1, 2, 1],
    }
}

/// Full-range RGB to the YCbCr of a format.
#[derive(Clone, Copy, Debug)]
pub struct ToYcbcr {
    /// For Y, Cb and Cr, the factors of R, G and B, with 14 fraction bits.
    pub factors: [[i32; 3]; 3],
    /// What is added to each.
    pub offsets: [i32; 3],
    /// Bits dropped from the filtered sums first, so that deep samples cannot overflow.
    pub headroom: u32,
    pub max_sample: i32,
}

impl ToYcbcr {
    pub fn new(format: &Format) -> Self {
        let (red, blue) = format.colour.matrix.red_and_blue();
        let (red, blue) = (i64::from(red), i64::from(blue));
        let (black, luma_span, chroma_span) = levels(format);
        let max = i64::from(format.max_sample());
        let luma = |share: i64| rounded((share * luma_span) << 14, UNIT * max);
        let chroma = |share: i64, of: i64| rounded((share * chroma_span) << 13, of * max);
        // Green takes the rounding, so that grey has no chroma and white is exact.
        let row = |r: i32, b: i32, sum: i32| [r, sum - r - b, b];
        let half = chroma(1, 1);
        let centre = 1 << (format.depth - 1);
        Self {
            factors: [
                row(luma(red), luma(blue), luma(UNIT)),
                row(chroma(-red, UNIT - blue), half, 0),
                row(half, chroma(-blue, UNIT - red), 0),
            ],
            offsets: [black, centre, centre],
            headroom: u32::from(format.depth).saturating_sub(12),
            max_sample: max as i32,
        }
    }

    /// One sample of `plane`, from R, G and B filtered with weights that sum to 16.
    #[inline]
    pub fn sample(&self, plane: usize, sums: [i32; 3]) -> u16 {
        let [r, g, b] = sums.map(|sum| sum >> self.headroom);
        let [fr, fg, fb] = self.factors[plane];
        let shift = 18 - self.headroom;
        let value = (fr * r + fg * g + fb * b + (1 << (shift - 1))) >> shift;
        (value + self.offsets[plane]).clamp(0, self.max_sample) as u16
    }
}

/// The YCbCr of a format to full-range RGB of any depth.
#[derive(Clone, Copy, Debug)]
pub struct ToRgb {
    /// Black's luma, scaled to 16 bits.
    pub black: i32,
    /// With 13 fraction bits: luma's factor, Cr's in red, Cb's and Cr's in green, and Cb's in blue.
    pub factors: [i32; 5],
    pub shift: u32,
    pub max_sample: i32,
}

impl ToRgb {
    pub fn new(format: &Format, depth: u8) -> Self {
        let (red, blue) = format.colour.matrix.red_and_blue();
        let (red, blue) = (i64::from(red), i64::from(blue));
        let green = UNIT - red - blue;
        let (black, luma_span, chroma_span) = levels(format);
        let max = (1i64 << depth) - 1;
        let (up, down) = (max << (29 - depth), 16 - format.depth);
        let chroma =
            |share: i64, of: i64| rounded(2 * share * up, (UNIT * of * chroma_span) << down);
        Self {
            black: black << down,
            factors: [
                rounded(up, luma_span << down),
                chroma(UNIT - red, 1),
                chroma(-(UNIT - blue) * blue, green),
                chroma(-(UNIT - red) * red, green),
                chroma(UNIT - blue, 1),
            ],
            shift: 29 - u32::from(depth),
            max_sample: max as i32,
        }
    }

    /// R, G and B from Y, Cb and Cr that are scaled to 16 bits.
    #[inline]
    pub fn pixel(&self, [y, cb, cr]: [i32; 3]) -> [u16; 3] {
        let [fy, red_cr, green_cb, green_cr, blue_cb] = self.factors;
        let (cb, cr) = (cb - 32768, cr - 32768);
        let luma = fy * (y - self.black) + (1 << (self.shift - 1));
        let finish = |sum: i32| (sum >> self.shift).max(0).min(self.max_sample) as u16;
        [
            finish(luma + red_cr * cr),
            finish(luma + green_cb * cb + green_cr * cr),
            finish(luma + blue_cb * cb),
        ]
    }
}
