//! Scaling a source picture, with one kernel for both directions and every layout.
//!
//! The kernel weighs whole vectors, which suits filtering down. So a strip of as many rows as a vector
//! has samples is filtered down, transposed so that each vector is a column, filtered in the same way
//! again, and transposed back.

use std::ops::Range;

use super::simd::{Simd, Stored, VECTOR_BYTES, vectorised};
use super::strips::take;
use super::threads::{Height, WorkerPool};
use super::{Cpu, InstructionSet};
use crate::geometry::TILE_AREA;
use crate::scale::{Filter, Scaling, WEIGHT_BITS};
use crate::{Error, Format, Layout, Picture, PictureRef, PlaneRef};

/// A strip is made this many pixels at a time, so that its source columns stay in the cache.
const SPAN: usize = 256;

pub struct CpuScaler {
    set: InstructionSet,
    scaling: Scaling,
    /// Each worker has room for the source columns of one span.
    pool: WorkerPool<Vec<Stored>>,
    scaled: Picture,
}

impl CpuScaler {
    pub fn new(cpu: &Cpu, scaling: Scaling, coded: Format, layout: Layout) -> Result<Self, Error> {
        let spans = scaling.filters.iter().flat_map(|[across, _]| {
            spans(across).map(move |pixels| source_pixels(across, &pixels).len())
        });
        let columns = (4 * spans.max().unwrap_or(0)).next_multiple_of(VECTOR_BYTES);
        let tiles = (coded.width as usize * coded.height as usize).div_ceil(TILE_AREA);
        let pool = WorkerPool::new(&cpu.threads, tiles, || vec![[0; VECTOR_BYTES]; columns]);
        // Packed words would only have to be taken apart again.
        let layout = if layout.is_packed_10() { Layout::PlanarRgb } else { layout };
        Ok(Self { set: cpu.set, scaling, pool, scaled: Picture::new(coded, layout)? })
    }

    /// The scaled picture. It has the source's layout, except that 10-bit words become planes.
    pub fn scale(&mut self, source: &PictureRef<'_>) -> PictureRef<'_> {
        let Self { set, scaling, pool, scaled } = self;
        let (format, layout, scaling) = (*scaled.format(), scaled.layout(), &*scaling);
        let strip_rows = VECTOR_BYTES / format.sample_bytes();
        let mut rest = scaled.bytes_mut();
        let tasks = (0..layout.planes(&format)).flat_map(|plane| {
            let (row_bytes, rows) = layout.plane_extent(&format, plane);
            let strips = take(&mut rest, row_bytes * rows).chunks_mut(row_bytes * strip_rows);
            strips.enumerate().map(move |(index, bytes)| {
                let filters = scaling.of(plane);
                let strip = Strip {
                    source: source.planes()[plane.min(source.planes().len() - 1)],
                    filters,
                    channels: row_bytes / format.sample_bytes() / filters[0].firsts.len(),
                    first_row: index * strip_rows,
                    row_bytes,
                    bytes,
                };
                (Height(strip.first_row, rows), (plane, strip))
            })
        });
        let (set, max) = (*set, format.max_sample());
        pool.share(tasks, |columns, (plane, strip)| match source.layout() {
            _ if format.depth == 8 => strip.scale::<16>(set, Bytes, columns),
            Layout::Rgb10 => strip.scale::<8>(set, Fields(10 * plane as u32), columns),
            Layout::Bgr10 => strip.scale::<8>(set, Fields(20 - 10 * plane as u32), columns),
            Layout::SemiPlanar => {
                let shift = 16 - u32::from(format.depth);
                strip.scale::<8>(set, Words { shift, max }, columns);
            }
            _ => strip.scale::<8>(set, Words { shift: 0, max }, columns),
        });
        scaled.view()
    }
}

fn spans(across: &Filter) -> impl Iterator<Item = Range<usize>> + use<> {
    let width = across.firsts.len();
    (0..width).step_by(SPAN).map(move |start| start..width.min(start + SPAN))
}

/// The source's pixels that these scaled ones are made from.
fn source_pixels(across: &Filter, pixels: &Range<usize>) -> Range<usize> {
    across.firsts[pixels.start]..across.firsts[pixels.end - 1] + across.taps
}

/// Some rows of one scaled plane.
struct Strip<'a> {
    source: PlaneRef<'a>,
    filters: &'a [Filter; 2],
    /// The samples in a pixel.
    channels: usize,
    first_row: usize,
    row_bytes: usize,
    bytes: &'a mut [u8],
}

impl Strip<'_> {
    /// `HALF` is the number of samples in half a vector.
    fn scale<const HALF: usize>(
        self,
        set: InstructionSet,
        packing: impl Packing,
        columns: &mut [Stored],
    ) {
        let Self { source, filters: [across, down], channels, first_row, row_bytes, bytes } = self;
        let (lanes, rows, stride) = (2 * HALF, bytes.len() / row_bytes, source.stride);
        let (source_bytes, plain) = (packing.sample_bytes(), packing.plain());
        vectorised!(set, |simd| {
            for pixels in spans(across) {
                let needed = source_pixels(across, &pixels);
                let columns = &mut columns[..(needed.len() * channels).next_multiple_of(lanes)];
                for row in 0..rows {
                    let weights = down.weight_pairs(first_row + row);
                    let mut at = down.firsts[first_row + row] * stride
                        + needed.start * channels * source_bytes;
                    for block in columns.chunks_exact_mut(lanes) {
                        let filtered = filter(simd, packing, source.bytes, at, stride, weights);
                        simd.store(&mut block[row], filtered);
                        at += lanes * source_bytes;
                    }
                }
                for block in columns.chunks_exact_mut(lanes) {
                    transpose::<_, HALF>(simd, block);
                }

                let (columns, step) = (columns.as_flattened(), channels * VECTOR_BYTES);
                let (mut pixel, mut channel) = (pixels.start, 0);
                let mut block = [[0; VECTOR_BYTES]; VECTOR_BYTES];
                for first in (pixels.start * channels..pixels.end * channels).step_by(lanes) {
                    let count = lanes.min(pixels.end * channels - first);
                    for column in &mut block[..count] {
                        let at =
                            (across.firsts[pixel] - needed.start) * step + channel * VECTOR_BYTES;
                        let weights = across.weight_pairs(pixel);
                        let filtered = filter(simd, plain, columns, at, step, weights);
                        simd.store(column, packing.restore(simd, filtered));
                        channel += 1;
                        if channel == channels {
                            (pixel, channel) = (pixel + 1, 0);
                        }
                    }
                    transpose::<_, HALF>(simd, &mut block[..lanes]);
                    let sample_bytes = VECTOR_BYTES / lanes;
                    for (row, samples) in bytes.chunks_exact_mut(row_bytes).zip(&block) {
                        let row = &mut row[first * sample_bytes..];
                        if count == lanes {
                            row[..VECTOR_BYTES].copy_from_slice(samples);
                        } else {
                            let length = count * sample_bytes;
                            row[..length].copy_from_slice(&samples[..length]);
                        }
                    }
                }
            }
        });
    }
}

/// The weighted sum of the vectors of samples that start at byte `at` and lie `step` bytes apart.
#[inline(always)]
fn filter<S: Simd, P: Packing>(
    simd: S,
    packing: P,
    bytes: &[u8],
    at: usize,
    step: usize,
    weights: &[[i16; 2]],
) -> S::V {
    let mut padded = Vec::new();
    let (mut bytes, step) = match bytes.get(at..at + (2 * weights.len() - 1) * step + P::BYTES) {
        Some(window) => (window, step),
        None => {
            pad(&mut padded, bytes, (at..).step_by(step).take(2 * weights.len()), P::BYTES);
            (&padded[..], P::BYTES)
        }
    };
    // The multiplication is signed, so deep samples go in less half their range. The weights sum to
    // one, so that half is simply added back.
    let bias = if P::IS_DEEP { 0x8000 << WEIGHT_BITS } else { 0 };
    let mut sums = [simd.splat32(bias + (1 << (WEIGHT_BITS - 1))); 4];
    for &pair in weights {
        let (a, b) = (packing.load(simd, bytes), packing.load(simd, &bytes[step..]));
        bytes = &bytes[bytes.len().min(step.wrapping_mul(2))..];
        let pair = simd.splat32(bytemuck::cast(pair));
        if P::IS_DEEP {
            let half = simd.splat16(0x8000);
            let pairs = simd.zip16(simd.sub16(a, half), simd.sub16(b, half));
            for (sum, samples) in sums.iter_mut().zip(pairs) {
                *sum = simd.add32(*sum, simd.mul_add_i16(samples, pair));
            }
        } else {
            let [early, late] = simd.zip8(a, b);
            let ([p, q], [r, s]) = (simd.zip8(early, simd.zero()), simd.zip8(late, simd.zero()));
            for (sum, samples) in sums.iter_mut().zip([p, q, r, s]) {
                *sum = simd.add32(*sum, simd.mul_add_i16(samples, pair));
            }
        }
    }
    for sum in &mut sums {
        *sum = simd.shift_right_i32(*sum, WEIGHT_BITS);
    }
    if P::IS_DEEP {
        simd.min_u16(simd.narrow_i32_to_u16(sums[0], sums[1]), simd.splat16(packing.max()))
    } else {
        simd.narrow_i16_to_u8(simd.narrow_i32(sums[0], sums[1]), simd.narrow_i32(sums[2], sums[3]))
    }
}

/// Transposes a square of `2 * HALF` vectors of as many samples.
#[inline(always)]
fn transpose<S: Simd, const HALF: usize>(simd: S, block: &mut [Stored]) {
    let (upper, lower) = block[..2 * HALF].split_at_mut(HALF);
    for rows in [&mut *upper, &mut *lower] {
        let mut vectors = [simd.zero(); HALF];
        for (vector, row) in vectors.iter_mut().zip(&*rows) {
            *vector = simd.load(row);
        }
        // Each perfect shuffle moves one bit of the row's number into the column's.
        for _ in 0..HALF.ilog2() {
            let before = vectors;
            for index in 0..HALF / 2 {
                let (a, b) = (before[index], before[index + HALF / 2]);
                [vectors[2 * index], vectors[2 * index + 1]] =
                    if HALF == 16 { simd.zip8(a, b) } else { simd.zip16(a, b) };
            }
        }
        for (vector, row) in vectors.into_iter().zip(rows) {
            simd.store(row, vector);
        }
    }
    for (upper, lower) in upper.iter_mut().zip(lower) {
        let [left, right] = simd.zip_halves(simd.load(upper), simd.load(lower));
        simd.store(upper, left);
        simd.store(lower, right);
    }
}

/// Copies `length` bytes from each of `places`. What lies past the end of `bytes` is never given weight,
/// and becomes zero.
#[cold]
fn pad(padded: &mut Vec<u8>, bytes: &[u8], places: impl Iterator<Item = usize>, length: usize) {
    for at in places {
        let rest = bytes.get(at..).unwrap_or_default().iter().copied();
        padded.extend(rest.chain(std::iter::repeat(0)).take(length));
    }
}

/// How a plane holds its samples.
trait Packing: Copy {
    const IS_DEEP: bool;
    /// The bytes that hold a vector of samples.
    const BYTES: usize = VECTOR_BYTES;
    /// The packing of samples that have been loaded.
    type Plain: Packing;

    fn plain(self) -> Self::Plain;
    /// The bytes from one sample to the next.
    fn sample_bytes(self) -> usize;
    /// The largest code value.
    fn max(self) -> u16;
    /// A vector of samples from the start of `bytes`.
    fn load<S: Simd>(self, simd: S, bytes: &[u8]) -> S::V;

    /// Samples as the scaled plane holds them.
    #[inline(always)]
    fn restore<S: Simd>(self, _: S, samples: S::V) -> S::V {
        samples
    }
}

/// Samples of 8 bits.
#[derive(Clone, Copy)]
struct Bytes;

impl Packing for Bytes {
    const IS_DEEP: bool = false;
    type Plain = Self;

    fn plain(self) -> Self {
        self
    }

    fn sample_bytes(self) -> usize {
        1
    }

    fn max(self) -> u16 {
        u8::MAX.into()
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, bytes: &[u8]) -> S::V {
        simd.load(bytes)
    }
}

/// Deep samples, with `shift` unused bits below them.
#[derive(Clone, Copy)]
struct Words {
    shift: u32,
    max: u16,
}

impl Packing for Words {
    const IS_DEEP: bool = true;
    type Plain = Self;

    fn plain(self) -> Self {
        Self { shift: 0, ..self }
    }

    fn sample_bytes(self) -> usize {
        2
    }

    fn max(self) -> u16 {
        self.max
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, bytes: &[u8]) -> S::V {
        let samples = simd.shift_right_u16(simd.load(bytes), self.shift);
        simd.min_u16(samples, simd.splat16(self.max))
    }

    #[inline(always)]
    fn restore<S: Simd>(self, simd: S, samples: S::V) -> S::V {
        simd.mul16(samples, simd.splat16(1 << self.shift))
    }
}

/// The 10 bits from this one up in each 32-bit word.
#[derive(Clone, Copy)]
struct Fields(u32);

impl Packing for Fields {
    const IS_DEEP: bool = true;
    const BYTES: usize = 2 * VECTOR_BYTES;
    type Plain = Words;

    fn plain(self) -> Words {
        Words { shift: 0, max: self.max() }
    }

    fn sample_bytes(self) -> usize {
        4
    }

    fn max(self) -> u16 {
        1023
    }

    #[inline(always)]
    fn load<S: Simd>(self, simd: S, bytes: &[u8]) -> S::V {
        let mut words = [simd.load(bytes), simd.load(&bytes[VECTOR_BYTES..])];
        for word in &mut words {
            *word = simd.and(simd.shift_right_i32(*word, self.0), simd.splat32(self.max().into()));
        }
        simd.swap_middle64(simd.narrow_i32(words[0], words[1]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Colour, Sampling, reference};

    #[test]
    fn every_instruction_set_scales_as_the_reference_does() {
        let kinds =
            [(Layout::Bgr, 8), (Layout::SemiPlanar, 10), (Layout::Bgr10, 10), (Layout::Rgba, 16)];
        for (layout, depth) in kinds {
            let (sampling, colour) = (Sampling::Yuv420, Colour::BT709);
            let source = Format { width: 701, height: 83, depth, sampling, colour };
            let coded = Format { width: 299, height: 37, ..source };
            let sample = |component, x: usize, y: usize| {
                source.max_sample() * ((x / 2 * (y + component) / 3) % 2) as u16
            };
            let picture = Picture::from_fn(source, layout, sample).unwrap();
            let scaling = Scaling::new(&source, &coded, layout).unwrap().unwrap();
            let expected = reference::scale(&picture.view(), &scaling, coded).unwrap();
            for set in InstructionSet::available() {
                let cpu = Cpu::new(set, 1.try_into().ok()).unwrap();
                let mut scaler = CpuScaler::new(&cpu, scaling.clone(), coded, layout).unwrap();
                let scaled = scaler.scale(&picture.view());
                let scaled = Picture::from_fn(coded, layout, |at, x, y| scaled.sample(at, x, y));
                assert_eq!(scaled.unwrap(), expected, "{set}");
            }
        }
    }
}
