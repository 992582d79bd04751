//! The interpolation filter, on one vector of samples in each row.
//!
//! Samples are centred on zero first. The taps sum to a power of two, so that changes no rounding.

use super::plane::{Point, View};
use crate::cpu::simd::{Simd, Window};
use crate::motion::filter::{ACROSS_SHIFT, DOWN_SHIFT, FRACTION_BITS, TAPS};

/// The fraction bits of the sums that the filter gives.
pub const SUM_BITS: u32 = FRACTION_BITS + DOWN_SHIFT;
/// What is subtracted from 8-bit samples.
pub const BYTE_CENTRE: u16 = 1 << 7;
/// The same for samples of 9 or 10 bits.
pub const TEN_BIT_CENTRE: u16 = 1 << 9;
/// The same for deeper samples, whatever their depth.
pub const WORD_CENTRE: u16 = 1 << 15;
/// The bits of the taps' sum.
const TAP_BITS: u32 = 6;

/// Each tap in both halves of a word. Filling a vector with a word from memory is just a load.
const DOUBLED_TAPS: [[u32; 4]; 8] = {
    let mut words = [[0; 4]; 8];
    let mut index = 0;
    while index < 32 {
        words[index / 4][index % 4] = TAPS[index / 4][index % 4] as u16 as u32 * 0x1_0001;
        index += 1;
    }
    words
};
/// The same for the first two taps and for the last two, as bytes.
const BYTE_TAPS: [[u32; 2]; 8] = {
    let mut words = [[0; 2]; 8];
    let mut index = 0;
    while index < 32 {
        let tap = TAPS[index / 4][index % 4] as u8 as u32;
        words[index / 4][index % 4 / 2] |= (tap * 0x1_0001) << (index % 2 * 8);
        index += 1;
    }
    words
};

/// The eighths of a sample to move by, across and down.
pub type Phases = (usize, usize);

/// Two columns of eight 8-bit samples, which need not lie side by side. Each fills half of a vector.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    /// Each starts one sample above and one to the left of its column, where the taps start.
    windows: [Window<'a, 16>; 2],
    rows: usize,
}

impl<'a> Columns<'a> {
    /// Columns of this many rows, which is a multiple of four. One starts at `point` of the first plane,
    /// and the other `gap` samples to the right of that in the second, which has the same shape.
    #[inline(always)]
    pub fn new([first, second]: [&View<'a>; 2], point: Point, gap: usize, rows: usize) -> Self {
        let (x, y) = first.shape.within_margins(point);
        let (x, y, stride) = (x.wrapping_sub(1), y.wrapping_sub(1), first.shape.stride);
        let first = Window::new(first.from((x, y)), stride, rows + 3);
        let second = Window::new(second.from((x.wrapping_add_unsigned(gap), y)), stride, rows + 3);
        Self { windows: [first, second], rows }
    }

    #[inline(always)]
    fn across<S: Simd>(&self, simd: S, y: usize, taps: [S::V; 2]) -> S::V {
        let sums = simd.filter_u8([self.windows[0].row(y), self.windows[1].row(y)], taps);
        let offset = (1u16 << ACROSS_SHIFT >> 1).wrapping_sub(BYTE_CENTRE << TAP_BITS);
        simd.shift_right_i16(simd.add16(sums, simd.splat16(offset)), ACROSS_SHIFT)
    }

    /// Gives `emit` each four rows with their number. They are as for [`Self::filter_rows`].
    #[inline(always)]
    pub fn filter<S: Simd>(&self, simd: S, phases: Phases, mut emit: impl FnMut(usize, [S::V; 4])) {
        let mut rows = [simd.zero(); 4];
        self.filter_rows(
            simd,
            phases,
            #[inline(always)]
            |four, y, row| {
                rows[y] = row;
                if y == 3 {
                    emit(four, rows);
                }
            },
        );
    }

    /// Gives `emit` each row, with the number of its four and its own number among those. It holds centred
    /// sums of [`SUM_BITS`] fraction bits, in 16-bit lanes.
    #[inline(always)]
    pub fn filter_rows<S: Simd>(
        &self,
        simd: S,
        (across, down): Phases,
        mut emit: impl FnMut(usize, usize, S::V),
    ) {
        let [early, late] = BYTE_TAPS[across % 8];
        let taps = [simd.splat32(early), simd.splat32(late)];
        if down == 0 {
            for four in 0..self.rows / 4 {
                for y in 0..4 {
                    let row = self.across(simd, 4 * four + y + 1, taps);
                    emit(four, y, simd.mul16(row, simd.splat16(1 << TAP_BITS)));
                }
            }
            return;
        }
        let [a, b, c, d] = DOUBLED_TAPS[down % 8];
        let [a, b, c, d] = [simd.splat32(a), simd.splat32(b), simd.splat32(c), simd.splat32(d)];
        let mut last =
            [self.across(simd, 0, taps), self.across(simd, 1, taps), self.across(simd, 2, taps)];
        for four in 0..self.rows / 4 {
            for y in 0..4 {
                let next = self.across(simd, 4 * four + y + 3, taps);
                let upper = simd.add16(simd.mul16(last[0], a), simd.mul16(last[1], b));
                let lower = simd.add16(simd.mul16(last[2], c), simd.mul16(next, d));
                emit(four, y, simd.add16(upper, lower));
                last = [last[1], last[2], next];
            }
        }
    }
}

/// Filters two [`Columns`] of samples of up to 10 bits. The `rows` get centred values with
/// [`FRACTION_BITS`], in 16-bit lanes.
#[inline(always)]
pub fn filter_ten_bits<S: Simd>(
    simd: S,
    [first, second]: [&View<'_>; 2],
    point: Point,
    gap: usize,
    (across, down): Phases,
    rows: &mut [S::V],
) {
    /// The bytes of a column's row, with the taps' samples around it.
    const BYTES: usize = 2 * (8 + 3);
    // The sum across would overflow. Without this much of both middle taps it fits, and what those parts
    // add after the shift is just the two samples.
    const HALF: i16 = 1 << ACROSS_SHIFT;
    let (x, y) = first.shape.within_margins(point);
    let left = first.window::<BYTES>((x - 1, y - 1), rows.len() + 3);
    let right = second.window::<BYTES>((x - 1 + gap as isize, y - 1), rows.len() + 3);
    let [a, b, c, d] = TAPS[across % 8];
    let across = [a, b - HALF, c - HALF, d];
    let [early, late]: [u32; 2] = bytemuck::cast(TAPS[down % 8]);
    let (mut above, mut pairs) = (simd.zero(), [[simd.zero(); 2]; 2]);
    for y in 0..rows.len() + 3 {
        let (mut sum, mut middle) =
            (simd.zero(), simd.splat16((2 * TEN_BIT_CENTRE).wrapping_neg()));
        for (index, tap) in across.into_iter().enumerate() {
            let [left, right] =
                [left.row(y), right.row(y)].map(|row| &row[2 * index..].as_chunks().0[0]);
            let samples = simd.join(left, right);
            sum = simd.add16(sum, simd.mul16(samples, simd.splat16(tap as u16)));
            if matches!(index, 1 | 2) {
                middle = simd.add16(middle, samples);
            }
        }
        let row = simd.add16(middle, rounded16(simd, sum, ACROSS_SHIFT));
        let lower = simd.zip16(above, row);
        if let Some(y) = y.checked_sub(3) {
            let mut sums = pairs[0];
            for (sum, lower) in sums.iter_mut().zip(lower) {
                let upper = simd.mul_add_i16(*sum, simd.splat32(early));
                *sum = rounded32(
                    simd,
                    simd.add32(upper, simd.mul_add_i16(lower, simd.splat32(late))),
                    DOWN_SHIFT,
                );
            }
            rows[y] = simd.narrow_i32(sums[0], sums[1]);
        }
        (above, pairs) = (row, [pairs[1], lower]);
    }
}

/// Filters one column of eight deeper samples. The `rows` get centred values with [`FRACTION_BITS`], in
/// 32-bit lanes.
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
    let [a, b, c, d] = TAPS[across % 8];
    let left = plane.window((x - 1, y - 1), rows.len() + 3);
    let right = plane.window((x + 3, y - 1), rows.len() + 3);
    let taps = [simd.splat32(bytemuck::cast([a, b])), simd.splat32(bytemuck::cast([c, d]))];
    let mut last = [simd.zero(); 4];
    for y in 0..rows.len() + 3 {
        let samples = simd.join(left.row(y), right.row(y));
        let samples = simd.sub16(samples, simd.splat16(WORD_CENTRE));
        let early = simd.mul_add_i16(simd.lookup(samples, simd.table(EARLY)), taps[0]);
        let late = simd.mul_add_i16(simd.lookup(samples, simd.table(LATE)), taps[1]);
        last = [last[1], last[2], last[3], rounded32(simd, simd.add32(early, late), ACROSS_SHIFT)];
        if let Some(y) = y.checked_sub(3) {
            let mut sum = simd.zero();
            for (row, tap) in last.into_iter().zip(TAPS[down % 8]) {
                sum = simd.add32(sum, simd.mul32(row, simd.splat32(tap as u32)));
            }
            rows[y] = rounded32(simd, sum, DOWN_SHIFT);
        }
    }
}

/// Drops from 1 to 14 `bits` of 16-bit lanes, rounding halves up.
#[inline(always)]
pub fn rounded16<S: Simd>(simd: S, values: S::V, bits: u32) -> S::V {
    simd.round_i16(values, bits)
}

/// Drops any number of `bits` of 32-bit lanes, rounding halves up.
#[inline(always)]
pub fn rounded32<S: Simd>(simd: S, values: S::V, bits: u32) -> S::V {
    simd.shift_right_i32(simd.add32(values, simd.splat32(1 << bits >> 1)), bits)
}
