//! One split of the forward transform.

use super::lifting::{Across, Down, analyse};
use super::{Coefficient, MARGIN, mirror};
use crate::cpu::InstructionSet;
use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{Simd, Stored, vectorised, vectors, vectors_mut};

/// Makes consecutive rows of the four bands, from any row on.
pub struct Analyser {
    set: InstructionSet,
    rows: [Buffer; 2],
    /// For each vector of columns, the delays down its low-pass and its high-pass half.
    columns: Buffer,
    /// Of each band.
    size: (usize, usize),
    /// The band row that the pipeline gives next, and the first that is wanted.
    next: isize,
    first: isize,
}

impl Analyser {
    /// An analyser for rows of up to `width` samples.
    pub fn new(set: InstructionSet, width: usize) -> Self {
        let row_bytes = (width + 2 * MARGIN) * size_of::<i32>();
        let rows = [(); 2].map(|()| Buffer::new(row_bytes));
        Self { set, rows, columns: Buffer::new(4 * row_bytes), size: (0, 0), next: 0, first: 0 }
    }

    /// Moves to row `y` of bands of this size.
    pub fn seek(&mut self, size: (usize, usize), y: usize) {
        (self.size, self.next, self.first) = (size, y as isize - 4, y as isize);
    }

    /// Writes the next row of each band, in whole vectors. `fill` supplies a row of the input.
    pub fn next_row<T: Coefficient>(
        &mut self,
        mut fill: impl FnMut(usize, &mut [T]),
        mut bands: [&mut [T]; 4],
    ) {
        let (width, height) = (2 * self.size.0, 2 * self.size.1);
        // Placed so that the pipeline, which starts at sample 3, loads whole vectors.
        let start = MARGIN - 3;
        for y in self.next..=self.next.max(self.first) {
            for (index, row) in (3..).zip(&mut self.rows) {
                let row = row.values_mut();
                fill(mirror(2 * y + index, height), &mut row[start..start + width]);
                for distance in 1..=4 {
                    row[start - distance] = row[start + distance];
                    row[start + width - 1 + distance] = row[start + width - 1 - distance];
                }
            }
            self.filter(bands.each_mut().map(|band| &mut **band));
            self.next = y + 1;
        }
    }

    fn filter<T: Coefficient>(&mut self, bands: [&mut [T]; 4]) {
        let count = self.size.0.div_ceil(T::LANES);
        let rows = self.rows.each_ref().map(|row| &row.values::<T>()[MARGIN - 2 * T::LANES..]);
        let columns = self.columns.values_mut::<u8>();
        vectorised!(self.set, |simd| {
            let columns: &mut [[Down; 2]] =
                bytemuck::cast_slice_mut(vectors_mut(columns, 8 * count));
            let columns = &mut columns[..count];
            let [upper, lower] = rows;
            let upper = &vectors(upper, 2 * count + 2).as_chunks::<2>().0[..=count];
            let lower = &vectors(lower, 2 * count + 2).as_chunks::<2>().0[..=count];
            let [low, across, down, both] = bands;
            let (low, across) = (vectors_mut(low, count), vectors_mut(across, count));
            let (down, both) = (vectors_mut(down, count), vectors_mut(both, count));

            let mut delays = [Across::<_, T>::new(simd), Across::new(simd)];
            filter_across(simd, &mut delays[0], &upper[0]);
            filter_across(simd, &mut delays[1], &lower[0]);
            for x in 0..count {
                let upper = filter_across(simd, &mut delays[0], &upper[x + 1]);
                let lower = filter_across(simd, &mut delays[1], &lower[x + 1]);
                let lows = analyse::<_, T>(simd, &mut columns[x][0], [upper[0], lower[0]]);
                simd.store(&mut low[x], lows[0]);
                simd.store(&mut down[x], lows[1]);
                let highs = analyse::<_, T>(simd, &mut columns[x][1], [upper[1], lower[1]]);
                simd.store(&mut across[x], highs[0]);
                simd.store(&mut both[x], highs[1]);
            }
        });
    }
}

#[inline(always)]
fn filter_across<S: Simd, T: Coefficient>(
    simd: S,
    delays: &mut Across<S, T>,
    samples: &[Stored; 2],
) -> [S::V; 2] {
    let samples = T::deinterleave(simd, simd.load(&samples[0]), simd.load(&samples[1]));
    analyse::<S, T>(simd, delays, samples)
}
