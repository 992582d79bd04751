//! One split of the inverse transform.

use std::ops::Range;

use super::lifting::{Delays, synthesise};
use super::row::Row;
use super::{Coefficient, mirror};
use crate::cpu::InstructionSet;
use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{vectorised, vectors, vectors_mut};

/// Where a synthesiser gets its coefficients. Rows are asked for in order, except for the mirrored
/// ones at the top and the bottom. They are read in whole vectors, so they must be padded.
pub trait Bands<T> {
    /// Row `low` of the two bands that are low-pass down, then row `high` of the other two.
    fn rows(&mut self, low: usize, high: usize) -> [&[T]; 4];
}

/// Makes any run of rows from the four bands.
pub struct Synthesiser {
    set: InstructionSet,
    /// The delays down the low-pass and the high-pass half.
    columns: [Buffer; 2],
    rows: [Row; 2],
}

impl Synthesiser {
    /// A synthesiser for rows of up to `width` samples.
    pub fn new(set: InstructionSet, width: usize) -> Self {
        Self { set, columns: Delays::buffers(width), rows: [(); 2].map(|()| Row::new(width)) }
    }

    /// Gives `emit` the even and the odd samples of the two rows that each of `pairs` makes, from
    /// bands of this size. That takes their rows from two before `pairs` to two after.
    pub fn run<T: Coefficient>(
        &mut self,
        (width, height): (usize, usize),
        pairs: Range<usize>,
        bands: &mut impl Bands<T>,
        mut emit: impl FnMut([&[T]; 2]),
    ) {
        for y in pairs.start as isize - 2..pairs.end as isize + 2 {
            let [low, high] = [0, 1].map(|parity| mirror(2 * y + parity, 2 * height) / 2);
            self.filter_down(width, bands.rows(low, high));
            if y >= pairs.start as isize + 2 {
                for row in &mut self.rows {
                    filter_across::<T>(self.set, row, width);
                    emit(row.halves().values(width).map(|half| &*half));
                }
            }
        }
    }

    fn filter_down<T: Coefficient>(&mut self, width: usize, bands: [&[T]; 4]) {
        let Self { set, rows: [upper, lower], columns } = self;
        let count = width.div_ceil(T::LANES);
        vectorised!(set, |simd| {
            let (mut upper, mut lower) = (upper.halves::<T>(), lower.halves::<T>());
            let (upper, lower) = (upper.values(count * T::LANES), lower.values(count * T::LANES));
            for (half, columns) in columns.iter_mut().enumerate() {
                let inputs =
                    vectors(bands[half], count).iter().zip(vectors(bands[half + 2], count));
                let samples =
                    vectors_mut(upper[half], count).iter_mut().zip(vectors_mut(lower[half], count));
                for ((delays, (low, high)), (even, odd)) in
                    Delays::of(columns, count).iter_mut().zip(inputs).zip(samples)
                {
                    let samples =
                        synthesise::<_, T>(simd, delays, [simd.load(low), simd.load(high)]);
                    simd.store(even, samples[0]);
                    simd.store(odd, samples[1]);
                }
            }
        });
    }
}

fn filter_across<T: Coefficient>(set: InstructionSet, row: &mut Row, width: usize) {
    vectorised!(set, |simd| {
        let mut row = row.halves::<T>();
        row.lift::<_, 3, true>(simd, width);
        row.lift::<_, 2, true>(simd, width);
        row.lift::<_, 1, true>(simd, width);
        row.lift::<_, 0, true>(simd, width);
    });
}
