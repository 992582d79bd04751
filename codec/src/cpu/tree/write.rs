//! Writes a tree that has been measured.

use super::{CODES, NIBBLES, PAIRS, QUADS, Tree, Writer, suffix_mask};
use crate::cpu::simd::{Ones, Simd};

/// Where each quad lies among the magnitudes: the two subtiles of a pair take turns, two quads each.
const PLACES: [u8; 256] = {
    let mut places = [0; 256];
    let mut quad = 0;
    while quad < 256 {
        places[quad] = (quad / 32 * 32 + quad % 16 / 2 * 4 + quad / 16 % 2 * 2 + quad % 2) as u8;
        quad += 1;
    }
    places
};

impl Tree {
    /// Writes the tree that was last measured and kept, which is not empty.
    #[inline(always)]
    pub fn write<S: Simd>(&self, simd: S, bits: &mut Writer<'_>) {
        bits.put_short(u64::from(self.lengths[0][0][0]) - 1, 4);
        for depth in 0..2 {
            self.write_patterns::<S, 1>(simd, depth, 1, bits);
            self.write_rounds::<S, 1>(simd, depth, bits);
        }
        self.write_patterns::<S, 1>(simd, 2, 1, bits);
        self.write_rounds::<S, 2>(simd, 2, bits);
        self.write_patterns::<S, 2>(simd, 3, 0b11, bits);
        self.write_rounds::<S, 8>(simd, 3, bits);

        let live = self.live_pairs(simd);
        self.write_patterns::<S, 2>(simd, QUADS, live, bits);
        if self.has_short_mantissas() {
            self.write_mantissas::<S, true>(simd, bits);
        } else {
            self.write_mantissas::<S, false>(simd, bits);
        }
        for pair in Ones(live.into()) {
            let nonzero = simd.pack_nibbles(simd.load(&self.nonzero[pair]));
            let negative = simd.pack_nibbles(simd.load(&self.negative[pair]));
            for half in 0..2 {
                put_selected(simd, bits, negative[half], nonzero[half]);
            }
        }
    }

    /// Writes the patterns in the first `HALVES` halves of the `live` vectors of a depth.
    #[inline(always)]
    fn write_patterns<S: Simd, const HALVES: usize>(
        &self,
        simd: S,
        depth: usize,
        live: u8,
        bits: &mut Writer<'_>,
    ) {
        let mut prefixes = [[0; 2]; PAIRS];
        for index in Ones(live.into()) {
            let patterns = simd.load(&self.patterns[depth][index]);
            prefixes[index] = simd.pack_nibbles(simd.lookup(simd.table(CODES.prefixes), patterns));
            for &word in &prefixes[index][..HALVES] {
                put_short_selected(simd, bits, word, (word >> 3 & NIBBLES).wrapping_mul(7));
            }
        }
        for index in Ones(live.into()) {
            let patterns = simd.load(&self.patterns[depth][index]);
            let suffixes = simd.pack_nibbles(simd.lookup(simd.table(CODES.suffixes), patterns));
            for half in 0..HALVES {
                put_short_selected(simd, bits, suffixes[half], suffix_mask(prefixes[index][half]));
            }
        }
    }

    /// Writes how far each of the children below `depth`, which fill `VECTORS`, lies below its parent.
    #[inline(always)]
    fn write_rounds<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        depth: usize,
        bits: &mut Writer<'_>,
    ) {
        let (mut drops, mut rounds) = ([simd.zero(); VECTORS], [simd.zero(); VECTORS]);
        let mut most = simd.zero();
        for index in 0..VECTORS {
            let parents = Self::of_parents(simd, &self.lengths[depth], index);
            let children = simd.load(&self.lengths[depth + 1][index]);
            drops[index] = simd.saturating_sub_u8(parents, children);
            rounds[index] = simd.saturating_sub_u8(parents, simd.max_u8(children, simd.splat8(1)));
            most = simd.max_u8(most, rounds[index]);
        }
        let mut done = simd.zero();
        while simd.mask8(simd.greater_i8(most, done)) != 0 {
            let round = simd.add8(done, simd.splat8(1));
            for first in (0..VECTORS).step_by(2) {
                let (mut open, mut settled) = (0, 0);
                for index in first..VECTORS.min(first + 2) {
                    let shift = index % 2 * 32;
                    open |= u64::from(simd.mask8(simd.greater_i8(rounds[index], done))) << shift;
                    settled |= u64::from(simd.mask8(simd.equal8(drops[index], round))) << shift;
                }
                put_selected(simd, bits, settled, open);
            }
            done = round;
        }
    }

    #[inline(always)]
    fn write_mantissas<S: Simd, const SHORT: bool>(&self, simd: S, bits: &mut Writer<'_>) {
        let quads: &[u64] = &bytemuck::cast_slice(&self.magnitudes)[..256];
        for quarter in 0..4 {
            for (quad, width) in Self::long_quads(&self.lengths[QUADS], simd, quarter) {
                let fields = simd.extract_fields(quads[usize::from(PLACES[quad])], width);
                if SHORT {
                    bits.put_short(fields, width << 2)
                } else {
                    bits.put(fields, width << 2)
                }
            }
        }
    }
}

#[inline(always)]
fn put_selected<S: Simd>(simd: S, bits: &mut Writer<'_>, word: u64, mask: u64) {
    bits.put(simd.extract(word, mask), mask.count_ones());
}

/// For a `mask` of at most 56 ones.
#[inline(always)]
fn put_short_selected<S: Simd>(simd: S, bits: &mut Writer<'_>, word: u64, mask: u64) {
    bits.put_short(simd.extract(word, mask), mask.count_ones());
}
