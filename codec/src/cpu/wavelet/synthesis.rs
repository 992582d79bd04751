//! One split of the inverse transform.

use std::ops::Range;

use super::lifting::{Across, Down, synthesise};
use super::{Coefficient, MARGIN, mirror};
use crate::cpu::InstructionSet;
use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{vectorised, vectors, vectors_mut};

/// Where a synthesiser gets its coefficients. Rows are asked for in order, but for those that are
/// mirrored at the top and the bottom, and are read in whole vectors.
pub trait Bands<T> {
    /// Row `low` of the two bands that are low-pass down, then row `high` of the other two.
    fn rows(&mut self, low: usize, high: usize) -> [&[T]; 4];
}

/// Makes any run of rows from the four bands.
pub struct Synthesiser {
    set: InstructionSet,
    /// For each vector of columns, the delays down its low-pass and its high-pass half.
    columns: Buffer,
    /// Those halves of an even row, then of an odd row.
    halves: [Buffer; 4],
    rows: [Buffer; 2],
}

impl Synthesiser {
    /// A synthesiser for rows of up to `width` samples.
    pub fn new(set: InstructionSet, width: usize) -> Self {
        let row_bytes = (width + 4 * MARGIN) * size_of::<i32>();
        Self {
            set,
            columns: Buffer::new(4 * row_bytes),
            halves: [(); 4].map(|()| Buffer::new(row_bytes / 2)),
            rows: [(); 2].map(|()| Buffer::new(row_bytes)),
        }
    }

    /// Gives `emit` the two rows that each of `pairs` makes, from bands of this size. That takes
    /// their rows from two before `pairs` to two after.
    pub fn run<T: Coefficient>(
        &mut self,
        (width, height): (usize, usize),
        pairs: Range<usize>,
        bands: &mut impl Bands<T>,
        mut emit: impl FnMut(&[T]),
    ) {
        for y in pairs.start as isize - 2..pairs.end as isize + 2 {
            let [low, high] = [0, 1].map(|parity| mirror(2 * y + parity, 2 * height) / 2);
            self.filter_down(width, bands.rows(low, high));
            if y >= pairs.start as isize + 2 {
                self.mirror_ends::<T>(width);
                self.filter_across::<T>(width);
                self.rows.iter().for_each(|row| emit(&row.values()[..2 * width]));
            }
        }
    }

    fn filter_down<T: Coefficient>(&mut self, width: usize, bands: [&[T]; 4]) {
        let count = width.div_ceil(T::LANES);
        let halves = self.halves.each_mut().map(|half| &mut half.values_mut::<T>()[MARGIN..]);
        let columns = self.columns.values_mut::<u8>();
        vectorised!(self.set, |simd| {
            let columns: &mut [Down] = bytemuck::cast_slice_mut(vectors_mut(columns, 8 * count));
            let (columns, more_columns) = columns.split_at_mut(count);
            let [even_low, even_high, odd_low, odd_high] = halves;
            for (low, high, columns, even, odd) in [
                (bands[0], bands[2], columns, even_low, odd_low),
                (bands[1], bands[3], more_columns, even_high, odd_high),
            ] {
                let (low, high) = (vectors(low, count), vectors(high, count));
                let (even, odd) = (vectors_mut(even, count), vectors_mut(odd, count));
                for (x, delays) in columns[..count].iter_mut().enumerate() {
                    let coefficients = [simd.load(&low[x]), simd.load(&high[x])];
                    let samples = synthesise::<_, T>(simd, delays, coefficients);
                    simd.store(&mut even[x], samples[0]);
                    simd.store(&mut odd[x], samples[1]);
                }
            }
        });
    }

    fn mirror_ends<T: Coefficient>(&mut self, width: usize) {
        for (index, half) in self.halves.iter_mut().enumerate() {
            let (half, parity) = (half.values_mut::<T>(), index % 2);
            for distance in 0..2 {
                half[MARGIN - 1 - distance] = half[MARGIN + 1 + distance - parity];
                half[MARGIN + width + distance] = half[MARGIN + width - 1 - distance - parity];
            }
        }
    }

    fn filter_across<T: Coefficient>(&mut self, width: usize) {
        let count = width.div_ceil(T::LANES);
        let halves =
            self.halves.each_ref().map(|half| &half.values::<T>()[MARGIN + 2 - T::LANES..]);
        let rows = self.rows.each_mut().map(Buffer::values_mut::<T>);
        vectorised!(self.set, |simd| {
            for (halves, row) in halves.as_chunks::<2>().0.iter().zip(rows) {
                let (low, high) = (vectors(halves[0], count + 1), vectors(halves[1], count + 1));
                let row = &mut vectors_mut(row, 2 * count).as_chunks_mut::<2>().0[..count];
                let mut delays = Across::<_, T>::new(simd);
                synthesise::<_, T>(simd, &mut delays, [simd.load(&low[0]), simd.load(&high[0])]);
                for (x, out) in row.iter_mut().enumerate() {
                    let coefficients = [simd.load(&low[x + 1]), simd.load(&high[x + 1])];
                    let [even, odd] = synthesise::<_, T>(simd, &mut delays, coefficients);
                    let [first, second] = T::zip(simd, even, odd);
                    let samples = simd.zip_halves(first, second);
                    simd.store(&mut out[0], samples[0]);
                    simd.store(&mut out[1], samples[1]);
                }
            }
        });
    }
}
