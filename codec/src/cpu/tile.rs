//! Counts, writes and reads the payloads of tiles.

use super::InstructionSet;
use super::pairs::{Coded, Divider, Rebuilt};
use super::simd::{Simd, vectorised, vectors_mut};
use super::tile_store::Tile;
use super::tree::{Pair, Payload, Reader, Tree, Values, Writer};
use crate::geometry::TILE;

struct Quantised<'a> {
    tile: Tile<'a>,
    divider: Divider,
}

impl Values for Quantised<'_> {
    #[inline(always)]
    fn live<S: Simd>(&self, simd: S) -> u8 {
        let limit = simd.splat32(self.divider.quantiser.group_threshold - 1);
        let pairs = simd.greater_i32(simd.load(&self.tile.summary.pairs), limit);
        let pairs = simd.narrow_i32(pairs, pairs);
        let mask = simd.mask8(simd.narrow_i16(pairs, pairs));
        (mask & 15 | mask >> 12 & 0xf0) as u8
    }

    #[inline(always)]
    fn pair<S: Simd>(&self, simd: S, index: usize) -> Pair<S::V> {
        if self.tile.summary.wide {
            return i32::quantise(simd, self.tile.wide_pair(index), &self.divider);
        }
        let arranged = self.tile.compact_pair(index);
        simd.prefetch_ahead(arranged, size_of::<[i16; TILE * TILE]>(), size_of_val(arranged));
        i16::quantise(simd, arranged, &self.divider)
    }
}

/// One thread's working memory for counting, writing and reading payloads.
pub struct Coder {
    pub(super) set: InstructionSet,
    pub(super) tree: Tree,
    pub(super) payload: Payload,
}

impl Coder {
    pub fn new(set: InstructionSet) -> Self {
        Self { set, tree: Tree::new(), payload: Payload::new() }
    }

    /// The bytes in the payload of `tile` at each step.
    pub fn count_tile(&mut self, tile: Tile<'_>, ladder: &[Divider], sizes: &mut [u16]) {
        let (tree, largest) = (&mut self.tree, tile.summary.largest());
        vectorised!(self.set, |simd| {
            for (size, &divider) in sizes.iter_mut().zip(ladder) {
                if divider.quantiser.magnitude(largest) < divider.quantiser.least_tile_magnitude {
                    *size = 0;
                    continue;
                }
                let bits = tree.measure::<_, false>(simd, &Quantised { tile, divider });
                *size = bits.div_ceil(8) as u16;
            }
        });
    }

    /// The payload of a tile that does not quantise to nothing.
    pub fn write_tile(&mut self, tile: Tile<'_>, divider: Divider) -> &[u8] {
        let Self { set, tree, payload } = self;
        vectorised!(set, |simd| {
            let mut bits = Writer::new(payload);
            tree.measure::<_, true>(simd, &Quantised { tile, divider });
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
            // The 32-bit bands are stored whole and not a strip at a time, so their rows have left
            // the cache since the last frame.
            if size_of::<T>() == size_of::<i32>() {
                for y in 0..TILE {
                    simd.prefetch_ahead(
                        rows,
                        (y * stride + TILE) * size_of::<T>(),
                        TILE * size_of::<T>(),
                    );
                }
            }
            let Some((step, bytes)) = coded else {
                // In WebAssembly, `fill` would call into the engine for each row.
                let zeros = simd.splat8(0);
                for y in 0..TILE {
                    for vector in vectors_mut(&mut rows[y * stride..], TILE / T::LANES) {
                        simd.store(vector, zeros);
                    }
                }
                return;
            };
            tree.read(simd, &mut Reader::new(payload, bytes), &mut Rebuilt { rows, stride, step });
        });
    }
}
