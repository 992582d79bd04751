//! The interpolation filter, on one vector of samples in each row.
//!
//! Samples are centred on zero first. The taps sum to a power of two, so that changes no rounding.

use super::plane::{Point, View};
use crate::cpu::simd::Simd;
use crate::motion::filter::{ACROSS_SHIFT, DOWN_SHIFT, FRACTION_BITS, TAPS};

/// The fraction bits of the sums that the filter gives.
pub const SUM_BITS: u32 = FRACTION_BITS + DOWN_SHIFT;
/// What is subtracted from 8-bit samples.
pub const BYTE_CENTRE: u16 = 1 << 7;
/// What is subtracted from deeper samples, whatever their depth.
pub const WORD_CENTRE: u16 = 1 << 15;
/// The bits of the taps' sum.
const TAP_BITS: u32 = 6;

/// The eighths of a sample to move by, across and down.
pub type Phases = (usize, usize);

/// Two columns of eight 8-bit samples, which need not lie side by side. Each fills half of a vector.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    /// Each starts one sample above and one to the left of its column, where the taps start.
    starts: [&'a [u8]; 2],
    stride: usize,
}

impl<'a> Columns<'a> {
    /// The columns that start at `point` of the first plane, and `gap` samples to the right of that in
    /// the second, which has the same shape.
    #[inline(always)]
    pub fn new([first, second]: [&View<'a>; 2], point: Point, gap: isize) -> Self {
        let (x, y) = first.shape.within_margins(point);
        let starts = [first.from((x - 1, y - 1)), second.from((x - 1 + gap, y - 1))];
        Self { starts, stride: first.shape.stride }
    }

    #[inline(always)]
    fn row<S: Simd>(&self, simd: S, y: usize) -> S::V {
        let start = y.wrapping_mul(self.stride);
        simd.join(sixteen(self.starts[0], start), sixteen(self.starts[1], start))
    }

    #[inline(always)]
    fn across<S: Simd>(&self, simd: S, y: usize, taps: [S::V; 2]) -> S::V {
        const EARLY: [u8; 16] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8];
        const LATE: [u8; 16] = [2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 9, 10];
        let bytes = self.row(simd, y);
        let early = simd.mul_add_u8(simd.lookup(bytes, simd.table(EARLY)), taps[0]);
        let late = simd.mul_add_u8(simd.lookup(bytes, simd.table(LATE)), taps[1]);
        let offset = (1u16 << ACROSS_SHIFT >> 1).wrapping_sub(BYTE_CENTRE << TAP_BITS);
        simd.shift_right_i16(
            simd.add16(simd.add16(early, simd.splat16(offset)), late),
            ACROSS_SHIFT,
        )
    }

    /// Fills `rows` with centred sums of [`SUM_BITS`] fraction bits, in 16-bit lanes.
    #[inline(always)]
    pub fn filter<S: Simd>(&self, simd: S, (across, down): Phases, rows: &mut [S::V]) {
        let [a, b, c, d] = TAPS[across % 8];
        let pair = |low: i16, high: i16| u16::from_le_bytes([low as u8, high as u8]);
        let taps = [simd.splat16(pair(a, b)), simd.splat16(pair(c, d))];
        if down == 0 {
            for (y, row) in rows.iter_mut().enumerate() {
                *row = simd.mul16(self.across(simd, y + 1, taps), simd.splat16(1 << TAP_BITS));
            }
            return;
        }
        let [a, b, c, d] = TAPS[down % 8];
        let mut last =
            [self.across(simd, 0, taps), self.across(simd, 1, taps), self.across(simd, 2, taps)];
        for (y, row) in rows.iter_mut().enumerate() {
            let next = self.across(simd, y + 3, taps);
            let upper = simd.add16(
                simd.mul16(last[0], simd.splat16(a as u16)),
                simd.mul16(last[1], simd.splat16(b as u16)),
            );
            let lower = simd.add16(
                simd.mul16(last[2], simd.splat16(c as u16)),
                simd.mul16(next, simd.splat16(d as u16)),
            );
            (*row, last) = (simd.add16(upper, lower), [last[1], last[2], next]);
        }
    }
}

/// The sixteen bytes from `start` on.
#[inline(always)]
pub fn sixteen(bytes: &[u8], start: usize) -> &[u8; 16] {
    bytes[start..].first_chunk().expect("the margins hold whole vectors")
}

/// Like [`Columns::filter`], for one column of eight deeper samples, in 32-bit lanes.
#[inline(always)]
pub fn filter_words<S: Simd>(
    simd: S,
    plane: &View<'_>,
    point: Point,
    (across, down): Phases,
    rows: &mut [S::V],
) {
    const EARLY: [u8; 16] = [0, 1, 2, 3, 2, 3, 4, 5, 4, 5, 6, 7, 6, 7, 8, 9];
    const LATE: [u8; 16] = [4, 5, 6, 7, 6, 7, 8, 9, 8, 9, 10, 11, 10, 11, 12, 13];
    let (x, y) = plane.shape.within_margins(point);
    let (bytes, [a, b, c, d]) = (plane.from((x - 1, y - 1)), TAPS[across % 8]);
    let taps = [simd.splat32(bytemuck::cast([a, b])), simd.splat32(bytemuck::cast([c, d]))];
    let mut last = [simd.zero(); 4];
    for y in 0..rows.len() + 3 {
        let start = y.wrapping_mul(plane.shape.stride);
        let samples = simd.join(sixteen(bytes, start), sixteen(bytes, start + 8));
        let samples = simd.sub16(samples, simd.splat16(WORD_CENTRE));
        let early = simd.mul_add_i16(simd.lookup(samples, simd.table(EARLY)), taps[0]);
        let late = simd.mul_add_i16(simd.lookup(samples, simd.table(LATE)), taps[1]);
        last = [last[1], last[2], last[3], rounded32(simd, simd.add32(early, late), ACROSS_SHIFT)];
        if let Some(y) = y.checked_sub(3) {
            rows[y] = simd.zero();
            for (row, tap) in last.into_iter().zip(TAPS[down % 8]) {
                rows[y] = simd.add32(rows[y], simd.mul32(row, simd.splat32(tap as u32)));
            }
        }
    }
}

/// Drops from 1 to 14 `bits` of 16-bit lanes, rounding halves up.
#[inline(always)]
pub fn rounded16<S: Simd>(simd: S, values: S::V, bits: u32) -> S::V {
    simd.mul_q15(values, simd.splat16(1 << (15 - bits)))
}

/// Drops any number of `bits` of 32-bit lanes, rounding halves up.
#[inline(always)]
pub fn rounded32<S: Simd>(simd: S, values: S::V, bits: u32) -> S::V {
    simd.shift_right_i32(simd.add32(values, simd.splat32(1 << bits >> 1)), bits)
}
