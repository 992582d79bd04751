//! One split of the forward transform.

use super::lifting::{Delays, analyse};
use super::row::Row;
use super::{Coefficient, mirror};
use crate::cpu::InstructionSet;
use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{vectorised, vectors, vectors_mut};

/// Makes consecutive rows of the four bands, from any row on.
pub struct Analyser {
    set: InstructionSet,
    rows: [Row; 2],
    /// The delays down the low-pass and the high-pass half.
    columns: [Buffer; 2],
    /// The size of each band.
    size: (usize, usize),
    /// The band row that the pipeline gives next, and the first that is wanted.
    next: isize,
    first: isize,
}

impl Analyser {
    /// An analyser for rows of up to `width` samples.
    pub fn new(set: InstructionSet, width: usize) -> Self {
        let (rows, columns) = ([(); 2].map(|()| Row::new(width)), Delays::buffers(width));
        Self { set, rows, columns, size: (0, 0), next: 0, first: 0 }
    }

    /// Moves to row `y` of bands of this size.
    pub fn seek(&mut self, size: (usize, usize), y: usize) {
        (self.size, self.next, self.first) = (size, y as isize - 4, y as isize);
    }

    /// Writes the next row of each band, in whole vectors. `fill` supplies the even and the odd
    /// samples of a row of the input.
    pub fn next_row<T: Coefficient>(
        &mut self,
        mut fill: impl FnMut(usize, [&mut [T]; 2]),
        mut bands: [&mut [T]; 4],
    ) {
        let (width, height) = self.size;
        for y in self.next..=self.next.max(self.first) {
            for (index, row) in (3..).zip(&mut self.rows) {
                fill(mirror(2 * y + index, 2 * height), row.halves().values(width));
            }
            self.filter(&mut bands);
            self.next = y + 1;
        }
    }

    fn filter<T: Coefficient>(&mut self, bands: &mut [&mut [T]; 4]) {
        let Self { set, rows: [upper, lower], columns, size: (width, _), .. } = self;
        let (width, count) = (*width, width.div_ceil(T::LANES));
        vectorised!(set, |simd| {
            let mut rows = [upper.halves::<T>(), lower.halves()];
            for row in &mut rows {
                row.lift::<_, 0, false>(simd, width);
                row.lift::<_, 1, false>(simd, width);
                row.lift::<_, 2, false>(simd, width);
                row.lift::<_, 3, false>(simd, width);
            }
            let [upper, lower] = &mut rows;
            let (upper, lower) = (upper.values(count * T::LANES), lower.values(count * T::LANES));
            let (lows, highs) = bands.split_at_mut(2);
            for (half, columns) in columns.iter_mut().enumerate() {
                let samples = vectors(upper[half], count).iter().zip(vectors(lower[half], count));
                let results =
                    vectors_mut(lows[half], count).iter_mut().zip(vectors_mut(highs[half], count));
                for ((delays, (odd, even)), (low, high)) in
                    Delays::of(columns, count).iter_mut().zip(samples).zip(results)
                {
                    let results = analyse::<_, T>(simd, delays, [simd.load(odd), simd.load(even)]);
                    simd.store(low, results[0]);
                    simd.store(high, results[1]);
                }
            }
        });
    }
}
