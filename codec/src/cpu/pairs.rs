//! Turns rows of coefficients into the tree coder's pairs by quantising them, and pairs back into rows.

use super::simd::{Simd, Stored};
use super::tree::{Pair, Planes, Sink, pair_origin};
use super::wavelet::Coefficient;
use crate::quantiser::{Quantiser, StepScale};

/// A tile of a 32-bit band is stored in 16 bits if no coefficient is larger than this. The limit leaves
/// room below 2^15 for the rounding bias of any step that does not quantise the whole tile to zero.
pub const COMPACT_LIMIT: u32 = 23_000;

/// A quantiser, and how to divide by its step in 16-bit lanes: multiply, keep the high half, and shift.
#[derive(Clone, Copy)]
pub struct Divider {
    pub quantiser: Quantiser,
    multiplier: u16,
    shift: u32,
}

impl Divider {
    pub fn new(scale: &StepScale, frame_step: u8) -> Self {
        let quantiser = Quantiser::new(scale, frame_step);
        if scale.narrow {
            return Self { quantiser, multiplier: (quantiser.reciprocal >> 16) as u16, shift: 0 };
        }
        // The multiplier is the reciprocal's leading 16 bits, rounded up. For values below 2^15 that gives
        // the same quotients as the whole reciprocal.
        let shift = (scale.step(frame_step) - 1).ilog2().min(15);
        let multiplier = quantiser.reciprocal.div_ceil(1 << (16 - shift)) as u16;
        Self { quantiser, multiplier, shift }
    }
}

/// Coefficients that can be coded.
///
/// An *arranged* pair is [`Self::PARTS`] vectors for each of a quad's four places. The parts share out
/// the quads of either subtile in Z order.
pub trait Coded: Coefficient {
    const PARTS: usize = 32 / Self::LANES;
    const PAIR_VECTORS: usize = 4 * Self::PARTS;

    fn abs<S: Simd>(simd: S, a: S::V) -> S::V;
    fn larger<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V;
    /// Sorts two rows of a pair, which are two rows apart, by whether a value is on the left or on the right
    /// in its quad. For each side it gives half of [`Self::PARTS`] vectors, and any after those are unused.
    fn arrange<S: Simd>(simd: S, upper: &[Self], lower: &[Self]) -> [[S::V; 2]; 2];
    fn quantise<S: Simd>(simd: S, arranged: &[Stored], divider: &Divider) -> Pair<S::V>;
    /// Writes two such rows, from the magnitudes and signs of the left and of the right place.
    fn rebuild<S: Simd>(simd: S, places: [[S::V; 2]; 2], step: u32, rows: [&mut [Self]; 2]);
}

impl Coded for i16 {
    #[inline(always)]
    fn abs<S: Simd>(simd: S, a: S::V) -> S::V {
        simd.abs16(a)
    }

    #[inline(always)]
    fn larger<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V {
        simd.max_u16(a, b)
    }

    #[inline(always)]
    fn arrange<S: Simd>(simd: S, upper: &[Self], lower: &[Self]) -> [[S::V; 2]; 2] {
        let upper = simd.evens_first16(simd.load(upper));
        let [left, right] = simd.zip32(upper, simd.evens_first16(simd.load(lower)));
        [[left; 2], [right; 2]]
    }

    #[inline(always)]
    fn quantise<S: Simd>(simd: S, arranged: &[Stored], divider: &Divider) -> Pair<S::V> {
        let quantiser = &divider.quantiser;
        let (bias, multiplier) =
            (simd.splat16(quantiser.bias as u16), simd.splat16(divider.multiplier));
        let (mut magnitudes, mut signs) = ([[simd.zero(); 2]; 4], [[simd.zero(); 2]; 4]);
        let mut largest = [simd.zero(); 2];
        for (index, stored) in arranged[..8].iter().enumerate() {
            let (child, part) = (index / 2, index % 2);
            signs[child][part] = simd.load(stored);
            let size = simd.abs16(signs[child][part]);
            largest[part] = if child == 0 { size } else { simd.max_u16(largest[part], size) };
            let product = simd.mul_high_u16(simd.add16(size, bias), multiplier);
            magnitudes[child][part] = simd.shift_right_u16(product, divider.shift);
        }
        let mut reached = [simd.zero(); 2];
        for (reached, limit) in reached.iter_mut().zip(limits(quantiser)) {
            let limit = simd.splat16(limit as u16);
            let first = simd.greater_i16(largest[0], limit);
            *reached = simd.narrow_i16(first, simd.greater_i16(largest[1], limit));
        }
        Pair { magnitudes, signs, kept: kept(simd, reached) }
    }

    #[inline(always)]
    fn rebuild<S: Simd>(simd: S, places: [[S::V; 2]; 2], step: u32, rows: [&mut [Self]; 2]) {
        let (scale, offset) = (simd.splat16(step as u16), simd.splat16((step / 8) as u16));
        let mut values = [simd.zero(); 2];
        for (value, [magnitude, sign]) in values.iter_mut().zip(places) {
            *value = simd.mul16(simd.add16(simd.mul16(magnitude, scale), offset), sign);
        }
        let [first, second] = simd.zip16(values[0], values[1]);
        for (row, vector) in rows.into_iter().zip(simd.zip64(first, second)) {
            simd.store(row, vector);
        }
    }
}

impl Coded for i32 {
    #[inline(always)]
    fn abs<S: Simd>(simd: S, a: S::V) -> S::V {
        simd.abs32(a)
    }

    #[inline(always)]
    fn larger<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V {
        simd.max_i32(a, b)
    }

    #[inline(always)]
    fn arrange<S: Simd>(simd: S, upper: &[Self], lower: &[Self]) -> [[S::V; 2]; 2] {
        let upper = simd.zip_halves(simd.load(upper), simd.load(&upper[8..]));
        let lower = simd.zip_halves(simd.load(lower), simd.load(&lower[8..]));
        let (first, second) = (simd.unzip32(upper[0], lower[0]), simd.unzip32(upper[1], lower[1]));
        [[first[0], second[0]], [first[1], second[1]]]
    }

    #[inline(always)]
    fn quantise<S: Simd>(simd: S, arranged: &[Stored], divider: &Divider) -> Pair<S::V> {
        let quantiser = &divider.quantiser;
        let (bias, reciprocal) = (simd.splat32(quantiser.bias), simd.splat32(quantiser.reciprocal));
        let (mut magnitudes, mut signs) = ([[simd.zero(); 2]; 4], [[simd.zero(); 2]; 4]);
        let mut largest = [[simd.zero(); 2]; 2];
        for (index, stored) in arranged[..16].as_chunks::<2>().0.iter().enumerate() {
            let (child, part) = (index / 2, index % 2);
            let mut values = [simd.load(&stored[0]), simd.load(&stored[1])];
            signs[child][part] = simd.narrow_i32(values[0], values[1]);
            for (value, largest) in values.iter_mut().zip(&mut largest[part]) {
                let size = simd.abs32(*value);
                *largest = if child == 0 { size } else { simd.max_i32(*largest, size) };
                *value = simd.mul_high_u32(simd.add32(size, bias), reciprocal);
            }
            magnitudes[child][part] = simd.narrow_i32_to_u16(values[0], values[1]);
        }
        let mut reached = [simd.zero(); 2];
        for (reached, limit) in reached.iter_mut().zip(limits(quantiser)) {
            let (limit, mut parts) = (simd.splat32(limit), [simd.zero(); 2]);
            for (part, [first, second]) in parts.iter_mut().zip(largest) {
                let first = simd.greater_i32(first, limit);
                *part = simd.narrow_i32(first, simd.greater_i32(second, limit));
            }
            *reached = simd.narrow_i16(parts[0], parts[1]);
        }
        Pair { magnitudes, signs, kept: kept(simd, reached) }
    }

    #[inline(always)]
    fn rebuild<S: Simd>(simd: S, places: [[S::V; 2]; 2], step: u32, rows: [&mut [Self]; 2]) {
        // For WebAssembly the compiler unrolls no loop over these arrays, and copies them through memory.
        let (left, right) = (widened(simd, places[0], step), widened(simd, places[1], step));
        let (first, second) = (simd.zip32(left[0], right[0]), simd.zip32(left[1], right[1]));
        let (upper, lower) =
            (simd.zip_halves(first[0], second[0]), simd.zip_halves(first[1], second[1]));
        simd.store(rows[0], upper[0]);
        simd.store(&mut rows[0][8..], upper[1]);
        simd.store(rows[1], lower[0]);
        simd.store(&mut rows[1][8..], lower[1]);
    }
}

/// The 32-bit coefficients that 16-bit magnitudes and signs stand for.
#[inline(always)]
fn widened<S: Simd>(simd: S, [magnitudes, signs]: [S::V; 2], step: u32) -> [S::V; 2] {
    let (scale, offset) = (simd.splat32(step), simd.splat32(step / 8));
    let mut values = simd.zip16(magnitudes, simd.zero());
    let signs = simd.zip16(signs, simd.shift_right_i16(signs, 15));
    for part in 0..2 {
        let size = simd.add32(simd.mul32(values[part], scale), offset);
        values[part] = simd.mul32(size, signs[part]);
    }
    values
}

/// The largest coefficient of a quad that is dropped, and of a group.
#[inline(always)]
fn limits(quantiser: &Quantiser) -> [u32; 2] {
    [quantiser.quad_threshold.wrapping_sub(1), quantiser.group_threshold.wrapping_sub(1)]
}

/// The quads that are kept, from those that pass the limit for quads and that for groups.
#[inline(always)]
fn kept<S: Simd>(simd: S, [quads, groups]: [S::V; 2]) -> S::V {
    simd.and_not(quads, simd.equal32(groups, simd.zero()))
}

/// Arranges pair `index` of the tile at the start of `rows`. Only the first [`Coded::PARTS`] vectors
/// of each place are used.
#[inline(always)]
pub fn arrange_pair<S: Simd, T: Coded>(
    simd: S,
    rows: &[T],
    stride: usize,
    index: usize,
) -> [[S::V; 4]; 4] {
    let (x, y) = pair_origin(index);
    let rows = &rows[y * stride + x..][..7 * stride + 16];
    let mut arranged = [[simd.zero(); 4]; 4];
    for row in [0, 1, 4, 5] {
        let places = T::arrange(simd, &rows[row * stride..], &rows[(row + 2) * stride..]);
        for (column, parts) in places.into_iter().enumerate() {
            let half = T::PARTS / 2;
            for part in 0..half {
                arranged[row % 2 * 2 + column][row / 4 * half + part] = parts[part];
            }
        }
    }
    arranged
}

/// Rebuilds a tree's values as the tile at the start of `rows`.
pub struct Rebuilt<'a, T> {
    pub rows: &'a mut [T],
    pub stride: usize,
    pub step: u32,
}

impl<T> Rebuilt<'_, T> {
    #[inline(always)]
    fn rows_of(&mut self, pair: usize) -> &mut [T] {
        let (x, y) = pair_origin(pair);
        &mut self.rows[y * self.stride + x..][..7 * self.stride + 16]
    }
}

impl<T: Coded> Sink for Rebuilt<'_, T> {
    #[inline(always)]
    fn pair<S: Simd>(
        &mut self,
        simd: S,
        index: usize,
        magnitudes: &Planes<S::V>,
        signs: &Planes<S::V>,
    ) {
        let Self { stride, step, .. } = *self;
        let rows = self.rows_of(index);
        for turn in 0..4 {
            let (part, left, right) = (turn / 2, turn % 2 * 2, turn % 2 * 2 + 1);
            let row = 4 * part + turn % 2;
            let places = [
                [magnitudes[left][part], signs[left][part]],
                [magnitudes[right][part], signs[right][part]],
            ];
            let (upper, lower) = rows[row * stride..].split_at_mut(2 * stride);
            T::rebuild(simd, places, step, [upper, lower]);
        }
    }

    #[inline(always)]
    fn zeros<S: Simd>(&mut self, _: S, index: usize) {
        let stride = self.stride;
        let rows = self.rows_of(index);
        for row in 0..8 {
            rows[row * stride..][..16].fill(T::zeroed());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixteen_bits_give_the_quantisers_magnitudes_at_every_step() {
        for (precision, split) in [(12, 0), (12, 1), (16, 0), (16, 4)] {
            for frame_step in 0..=u8::MAX {
                let divider = Divider::new(
                    &StepScale::new(20, precision, split, crate::quantiser::DeadZone::Picture),
                    frame_step,
                );
                let Divider { quantiser, multiplier, shift } = divider;
                for size in
                    (0..=COMPACT_LIMIT).filter(|_| quantiser.group_threshold <= COMPACT_LIMIT)
                {
                    let biased = u16::try_from(size + quantiser.bias).unwrap();
                    let magnitude = (u32::from(biased) * u32::from(multiplier)) >> 16 >> shift;
                    assert_eq!(magnitude, quantiser.magnitude(size), "{size} at {frame_step}");
                }
            }
        }
    }
}
