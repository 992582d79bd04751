//! YCbCr from 8-bit RGBA or BGRA, which is what screens give.
//!
//! A pixel is two pairs of 16-bit lanes, its first and third byte and its second and fourth, so that
//! a row of the matrix is two multiply-adds.

use super::InstructionSet;
use super::simd::{LINE_BYTES, Simd, Stored, vectorised, vectors, vectors_mut};
use crate::colour::ToYcbcr;
use crate::{Layout, PictureRef};

/// Pixels kept after a row, for its repeated edge and for vectors that overhang it.
const OVERHANG: usize = 80;

/// One row of the matrix. It takes filtered pixels too, whose weights sum to two to the power of `scale`.
#[derive(Clone, Copy)]
struct MatrixRow {
    factors: [u32; 2],
    offset: u32,
    shift: u32,
}

impl MatrixRow {
    fn new(matrix: &ToYcbcr, layout: Layout, plane: usize, scale: u32) -> Self {
        let [red, green, blue] = matrix.factors[plane].map(|factor| u32::from(factor as u16));
        let outer = if layout == Layout::Bgra { red << 16 | blue } else { blue << 16 | red };
        let shift = 14 + scale;
        let offset = (2 * matrix.offsets[plane] as u32 + 1) << (shift - 1);
        Self { factors: [outer, green], offset, shift }
    }

    /// Thirty-two samples. Each half holds four from every vector of pixels in turn.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, pixels: &[[S::V; 2]; 4]) -> [S::V; 2] {
        let mut sums = [simd.splat32(self.offset); 4];
        for (sum, pixels) in sums.iter_mut().zip(pixels) {
            for (&lanes, factors) in pixels.iter().zip(self.factors) {
                *sum = simd.add32(*sum, simd.mul_add_i16(lanes, simd.splat32(factors)));
            }
            *sum = simd.shift_right_i32(*sum, self.shift);
        }
        let (early, late) = (simd.narrow_i32(sums[0], sums[1]), simd.narrow_i32(sums[2], sums[3]));
        let bytes = simd.narrow_i16_to_u8(early, late);
        simd.zip_halves(bytes, bytes)
    }
}

#[inline(always)]
fn lanes<S: Simd>(simd: S, pixels: &Stored) -> [S::V; 2] {
    let pixels = simd.load(pixels);
    [simd.and(pixels, simd.splat16(0xff)), simd.shift_right_u16(pixels, 8)]
}

/// Working rows for pictures of one width.
pub struct PackedRows {
    set: InstructionSet,
    width: usize,
    /// The last four rows read, by their number, each with its first pixel repeated before it.
    pixels: [Vec<u32>; 4],
    /// Both pairs of lanes, filtered down.
    filtered: [Vec<u32>; 2],
    samples: [Vec<u8>; 2],
}

impl PackedRows {
    pub fn new(set: InstructionSet, width: usize) -> Self {
        let row = |()| vec![0; width + OVERHANG];
        let samples = [(); 2].map(|()| vec![0; width + OVERHANG]);
        Self { set, width, pixels: [(); 4].map(row), filtered: [(); 2].map(row), samples }
    }

    pub fn read(&mut self, source: &PictureRef<'_>, y: usize) {
        let (pixels, width) = (&mut self.pixels[y % 4], self.width);
        let (row, stride) = (source.row(0, y), source.planes()[0].stride);
        let (lines, rest) = row.as_chunks::<LINE_BYTES>();
        let (copies, rest_copy) = bytemuck::cast_slice_mut(&mut pixels[1..=width]).as_chunks_mut();
        vectorised!(self.set, |simd| {
            // The picture is too large to be in cache, and a row is too short for the processor to
            // get ahead by itself.
            for (copy, line) in copies.iter_mut().zip(lines) {
                simd.prefetch_ahead(line, stride, LINE_BYTES);
                *copy = *line;
            }
        });
        rest_copy.copy_from_slice(rest);
        let last = pixels[width];
        pixels[0] = pixels[1];
        pixels[width + 1..][..2].fill(last);
    }

    /// Writes row `y` of a plane that is not subsampled.
    pub fn full_row(
        &mut self,
        matrix: &ToYcbcr,
        layout: Layout,
        plane: usize,
        y: usize,
        row: &mut [u8],
    ) {
        let (matrix, count) = (MatrixRow::new(matrix, layout, plane, 0), self.width.div_ceil(32));
        let pixels = vectors(&self.pixels[y % 4][1..], 4 * count).as_chunks::<4>().0;
        let samples = vectors_mut(&mut self.samples[0], count);
        vectorised!(self.set, |simd| {
            for (samples, [a, b, c, d]) in samples.iter_mut().zip(pixels) {
                let pixels = [lanes(simd, a), lanes(simd, b), lanes(simd, c), lanes(simd, d)];
                let halves = matrix.apply(simd, &pixels);
                let [early, late] = simd.zip32(halves[0], halves[1]);
                simd.store(samples, simd.zip_halves(early, late)[0]);
            }
        });
        row[..self.width].copy_from_slice(&self.samples[0][..self.width]);
    }

    /// Writes a row of subsampled Cb and of Cr, from the numbers and weights of four rows that have
    /// been read and the weights of four columns. One of the outer weights is always zero.
    pub fn halved_rows(
        &mut self,
        matrix: &ToYcbcr,
        layout: Layout,
        sources: [usize; 4],
        down: [i32; 4],
        across: [i32; 4],
        rows: [&mut [u8]; 2],
    ) {
        let matrix = [1, 2].map(|plane| MatrixRow::new(matrix, layout, plane, 4));
        let [top, left] = [down, across].map(|weights| usize::from(weights[0] == 0));
        let down = [0, 1, 2].map(|tap| down[top + tap] as u16);
        let across = [0, 1, 2].map(|tap| across[left + tap] as u16);
        let count = self.width.div_ceil(64);
        let [upper, middle, lower] = [0, 1, 2]
            .map(|tap| vectors(&self.pixels[sources[top + tap] % 4][left..], 8 * count + 1));
        let [outer, inner] = self.filtered.each_mut().map(|row| vectors_mut(row, 8 * count + 1));
        let [cb, cr] = self.samples.each_mut().map(|row| vectors_mut(row, count));
        vectorised!(self.set, |simd| {
            let sources = upper.iter().zip(middle).zip(lower);
            for (((a, b), c), (outer, inner)) in sources.zip(outer.iter_mut().zip(&mut *inner)) {
                let [a, b, c] = [lanes(simd, a), lanes(simd, b), lanes(simd, c)];
                simd.store(outer, weighted(simd, down, [a[0], b[0], c[0]]));
                simd.store(inner, weighted(simd, down, [a[1], b[1], c[1]]));
            }
            for (index, (cb, cr)) in cb.iter_mut().zip(cr).enumerate() {
                let mut pixels = [[simd.zero(); 2]; 4];
                for (pair, filtered) in [&*outer, &*inner].into_iter().enumerate() {
                    let filtered = filtered[8 * index..][..9].as_flattened();
                    for (vector, pixels) in pixels.iter_mut().enumerate() {
                        let at = &filtered[64 * vector..];
                        let [first, second] = simd.unzip32(simd.load(at), simd.load(&at[32..]));
                        let third = simd.unzip32(simd.load(&at[8..]), simd.load(&at[40..]))[0];
                        pixels[pair] = weighted(simd, across, [first, second, third]);
                    }
                }
                for (samples, matrix) in [cb, cr].into_iter().zip(&matrix) {
                    // Unzipping stays within halves, so the halves now hold two samples each in turn.
                    let halves = matrix.apply(simd, &pixels);
                    let [early, late] = simd.zip16(halves[0], halves[1]);
                    simd.store(samples, simd.zip_halves(early, late)[0]);
                }
            }
        });
        for (row, samples) in rows.into_iter().zip(&self.samples) {
            let width = self.width.div_ceil(2);
            row[..width].copy_from_slice(&samples[..width]);
        }
    }
}

#[inline(always)]
fn weighted<S: Simd>(simd: S, weights: [u16; 3], values: [S::V; 3]) -> S::V {
    let mut sum = simd.zero();
    for (value, weight) in values.into_iter().zip(weights) {
        sum = simd.add16(sum, simd.mul16(value, simd.splat16(weight)));
    }
    sum
}
