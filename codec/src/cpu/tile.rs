//! The kernels for tiles of coefficients.

use super::InstructionSet;
use super::pairs::{Coded, Rebuilt, arrange_pair};
use super::simd::{Simd, Stored, vectorised, vectors, vectors_mut};
use super::tree::{PAIRS, Pair, Payload, Reader, Tree, Values, Writer};
use crate::geometry::{TILE, TILE_AREA};
use crate::quantiser::{Quantiser, StepScale};
use crate::rate::{Survey, sampled_index};

/// What is learnt of a tile as it is stored, while it is still in cache.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// The largest coefficient of each patch.
    largest: [u32; 2 * PAIRS],
    /// What the survey samples in each patch.
    samples: [[u32; 3]; 2 * PAIRS],
    /// Whether the tile differs from the one that it replaced.
    pub changed: bool,
}

impl Summary {
    pub fn survey(&self, scale: &StepScale, survey: &mut Survey) {
        let mut root = 0;
        for patches in self.largest.as_chunks::<4>().0 {
            let largest = patches.iter().copied().fold(0, u32::max);
            survey.add_inner(scale, largest);
            root = root.max(largest);
        }
        survey.add_root(scale, root);
        for (&largest, &sample) in self.largest.iter().zip(&self.samples) {
            survey.add_inner(scale, largest);
            survey.add_sample(scale, sample);
        }
    }
}

/// A tile as the encoder keeps it.
#[derive(Clone, Copy)]
pub struct Tile<'a, T> {
    pub arranged: &'a [T],
    pub summary: &'a Summary,
}

/// Arranges the tile at the start of `rows`, which has this `slot`, over `arranged`.
pub fn store<T: Coded>(
    set: InstructionSet,
    (rows, stride): (&[T], usize),
    slot: usize,
    arranged: &mut [T],
    summary: &mut Summary,
) {
    vectorised!(set, |simd| {
        let stored = vectors_mut(arranged, PAIRS * T::PAIR_VECTORS);
        // For each pair, the largest coefficient of each quad, and then of each patch.
        let mut maxima = [[[0; 32]; 5]; PAIRS];
        let mut same = simd.splat8(255);
        for (index, stored) in stored.chunks_exact_mut(T::PAIR_VECTORS).enumerate() {
            let pair = arrange_pair(simd, rows, stride, index);
            let mut patches = simd.zero();
            for part in 0..T::PARTS {
                let mut quads = simd.zero();
                for (child, parts) in pair.iter().enumerate() {
                    let stored = &mut stored[child * T::PARTS + part];
                    same = simd.and(same, simd.equal8(simd.load(stored), parts[part]));
                    simd.store(stored, parts[part]);
                    quads = T::larger(simd, quads, T::abs(simd, parts[part]));
                }
                simd.store(&mut maxima[index][part], quads);
                patches = T::larger(simd, patches, quads);
            }
            for _ in 0..(T::LANES / 2).ilog2() {
                let shuffled = T::zip(simd, patches, patches);
                patches = T::larger(simd, shuffled[0], shuffled[1]);
            }
            simd.store(&mut maxima[index][4], patches);
        }
        summary.changed = simd.mask8(same) != u32::MAX;
        summarise(slot, &arranged[..TILE_AREA], &maxima, summary);
    });
}

#[inline(always)]
fn summarise<T: Coded>(
    slot: usize,
    arranged: &[T],
    maxima: &[[Stored; 5]; PAIRS],
    summary: &mut Summary,
) {
    let half = T::LANES / 2;
    for patch in 0..2 * PAIRS {
        let (pair, first_lane) = (patch / 2, patch % 2 * half);
        let maxima = maxima[pair].as_flattened();
        let maximum = |place: usize| {
            let bytes = &maxima[place * size_of::<T>()..][..size_of::<T>()];
            bytemuck::pod_read_unaligned::<T>(bytes).into() as u32
        };
        let sampled = sampled_index(slot, patch) % 64;
        let (quad, child) = (sampled / 4, sampled % 4);
        let place = quad / half * T::LANES + first_lane + quad % half;
        let group = (0..4).fold(0, |largest, quad| maximum(place / 4 * 4 + quad).max(largest));
        let coefficient: i32 = arranged[128 * pair + 32 * child + place].into();
        summary.largest[patch] = maximum(4 * T::LANES + first_lane);
        summary.samples[patch] = [group, maximum(place), coefficient.unsigned_abs()];
    }
}

struct Quantised<'a, T> {
    tile: Tile<'a, T>,
    quantiser: Quantiser,
}

impl<T: Coded> Values for Quantised<'_, T> {
    #[inline(always)]
    fn live<S: Simd>(&self, simd: S) -> u8 {
        let limit = simd.splat32(self.quantiser.group_threshold - 1);
        let largest = &self.tile.summary.largest;
        let [early, late] = simd.zip_halves(simd.load(largest), simd.load(&largest[8..]));
        let patches =
            simd.narrow_i32(simd.greater_i32(early, limit), simd.greater_i32(late, limit));
        let pairs = simd.narrow_i32(patches, patches);
        let mask = !simd.mask8(simd.equal8(simd.narrow_i16(pairs, pairs), simd.zero()));
        (mask & 15 | mask >> 12 & 0xf0) as u8
    }

    #[inline(always)]
    fn pair<S: Simd>(&self, simd: S, index: usize) -> Pair<S::V> {
        let arranged = vectors(&self.tile.arranged[128 * index..], T::PAIR_VECTORS);
        T::quantise(simd, arranged, &self.quantiser)
    }
}

/// One thread's means of counting, writing and reading payloads.
pub struct Coder {
    pub(super) set: InstructionSet,
    pub(super) tree: Tree,
    pub(super) payload: Payload,
}

impl Coder {
    pub fn new(set: InstructionSet) -> Self {
        Self { set, tree: Tree::new(), payload: Payload::new() }
    }

    /// The bytes in the payload of `tile` for each quantiser.
    pub fn count_tile<T: Coded>(
        &mut self,
        tile: Tile<'_, T>,
        ladder: &[Quantiser],
        sizes: &mut [u16],
    ) {
        let tree = &mut self.tree;
        vectorised!(self.set, |simd| {
            for (size, &quantiser) in sizes.iter_mut().zip(ladder) {
                let bits = tree.measure::<_, false>(simd, &Quantised { tile, quantiser });
                *size = bits.div_ceil(8) as u16;
            }
        });
    }

    /// The payload of a tile that does not quantise to nothing.
    pub fn write_tile<T: Coded>(&mut self, tile: Tile<'_, T>, quantiser: Quantiser) -> &[u8] {
        let Self { set, tree, payload } = self;
        vectorised!(set, |simd| {
            let mut bits = Writer::new(payload);
            tree.measure::<_, true>(simd, &Quantised { tile, quantiser });
            tree.write(simd, &mut bits);
            bits.finish()
        })
    }

    /// Writes the coefficients of a payload with this band step, or zeros, at the start of `rows`.
    pub fn read_tile<T: Coded>(
        &mut self,
        coded: Option<(u32, &[u8])>,
        rows: &mut [T],
        stride: usize,
    ) {
        let Self { set, tree, payload } = self;
        vectorised!(set, |simd| {
            let Some((step, bytes)) = coded else {
                for y in 0..TILE {
                    rows[y * stride..][..TILE].fill(T::zeroed());
                }
                return;
            };
            tree.read(simd, &mut Reader::new(payload, bytes), &mut Rebuilt { rows, stride, step });
        });
    }
}
