//! Reads a tree. Any bits are a valid one.

use super::fields::take_fields;
use super::{CODES, PAIRS, Planes, QUADS, Reader, Tree, nonzero, suffix_mask, top_bits};
use crate::cpu::simd::{Ones, Simd};

/// Takes the values of a tree. Each pair is given once.
pub trait Sink {
    /// `signs` are 1, -1, or 0 for a zero.
    fn pair<S: Simd>(
        &mut self,
        simd: S,
        index: usize,
        magnitudes: &Planes<S::V>,
        signs: &Planes<S::V>,
    );
    fn zeros<S: Simd>(&mut self, simd: S, index: usize);
}

/// Where a quad's first value lies among all the magnitudes. The others follow, 32 apart.
const PLACES: [u16; 256] = {
    let mut places = [0; 256];
    let mut quad = 0;
    while quad < 256 {
        places[quad] = (quad / 32 * 128 + quad / 8 % 2 * 16 + quad / 16 % 2 * 8 + quad % 8) as u16;
        quad += 1;
    }
    places
};

/// How a quad's signs are packed. The tables are indexed by which of its values are not zero.
struct Signs {
    counts: [u8; 16],
    /// For each value, the bit that holds its sign, if it has one.
    places: [[u8; 16]; 4],
}

const SIGNS: Signs = {
    let mut signs = Signs { counts: [0; 16], places: [[0; 16]; 4] };
    let mut index = 0;
    while index < 64 {
        let (nonzero, child) = (index / 4, index % 4);
        if nonzero >> child & 1 == 1 {
            signs.places[child][nonzero] = 1 << signs.counts[nonzero];
            signs.counts[nonzero] += 1;
        }
        index += 1;
    }
    signs
};

impl Tree {
    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, bits: &mut Reader<'_>, sink: &mut impl Sink) {
        let root = bits.take_short(4) % 16 + 1;
        simd.store(&mut self.lengths[0][0], bytemuck::cast([root, 0, 0, 0]));
        for depth in 0..2 {
            self.read_patterns::<S, 1>(simd, depth, 1, bits);
            self.read_rounds::<S, 1>(simd, depth, bits);
        }
        self.read_patterns::<S, 1>(simd, 2, 1, bits);
        self.read_rounds::<S, 2>(simd, 2, bits);
        self.read_patterns::<S, 2>(simd, 3, 0b11, bits);
        self.read_rounds::<S, 8>(simd, 3, bits);

        let live = self.live_pairs(simd);
        self.read_patterns::<S, 2>(simd, QUADS, live, bits);
        if self.has_short_mantissas() {
            self.read_mantissas::<S, true>(simd, bits);
        } else {
            self.read_mantissas::<S, false>(simd, bits);
        }
        for pair in Ones((!live).into()) {
            sink.zeros(simd, pair);
        }
        for pair in Ones(live.into()) {
            let magnitudes = self.magnitudes(simd, pair);
            sink.pair(simd, pair, &magnitudes, &read_signs(simd, &magnitudes, bits));
        }
    }

    /// Reads the patterns in the first `HALVES` halves of the `live` vectors of a depth. A node
    /// that is zero gets pattern 1, which cannot make its children any longer.
    #[inline(always)]
    fn read_patterns<S: Simd, const HALVES: usize>(
        &mut self,
        simd: S,
        depth: usize,
        live: u8,
        bits: &mut Reader<'_>,
    ) {
        if S::PREFERS_LOOKUPS {
            return self.look_up_patterns::<S, HALVES>(simd, depth, live, bits);
        }
        let mut prefixes = [[0; 2]; PAIRS];
        for index in Ones(live.into()) {
            let present = simd.greater_i8(simd.load(&self.lengths[depth][index]), simd.zero());
            let masks = simd.pack_nibbles(simd.and(present, simd.splat8(7)));
            for half in 0..HALVES {
                prefixes[index][half] = take_short_selected(simd, bits, masks[half]);
            }
        }
        for index in Ones(live.into()) {
            let mut suffixes = [0; 2];
            for half in 0..HALVES {
                suffixes[half] =
                    take_short_selected(simd, bits, suffix_mask(prefixes[index][half]));
            }
            let firsts =
                simd.lookup(simd.table(CODES.firsts), simd.unpack_nibbles(prefixes[index]));
            let numbers = simd.add8(firsts, simd.unpack_nibbles(suffixes));
            let patterns = simd.lookup(simd.table(CODES.patterns), numbers);
            simd.store(&mut self.patterns[depth][index], patterns);
        }
    }

    /// The same as [`Self::read_patterns`], without PDEP.
    #[inline(always)]
    fn look_up_patterns<S: Simd, const HALVES: usize>(
        &mut self,
        simd: S,
        depth: usize,
        live: u8,
        bits: &mut Reader<'_>,
    ) {
        const SUFFIX_BITS: u128 = 0x0202_0101_0000_0000;
        const SUFFIX_MASKS: u128 = 0x0303_0101_0000_0000;
        // The prefixes wait in the patterns' place until their suffixes have been read.
        for index in Ones(live.into()) {
            let present = simd.greater_i8(simd.load(&self.lengths[depth][index]), simd.zero());
            let fields = take_fields::<S, HALVES>(simd, bits, simd.and(present, simd.splat8(3)));
            let prefixes = simd.and(fields, simd.and(present, simd.splat8(7)));
            simd.store(&mut self.patterns[depth][index], prefixes);
        }
        for index in Ones(live.into()) {
            let prefixes = simd.load(&self.patterns[depth][index]);
            let widths = simd.lookup(simd.table(SUFFIX_BITS.to_le_bytes()), prefixes);
            let masks = simd.lookup(simd.table(SUFFIX_MASKS.to_le_bytes()), prefixes);
            let suffixes = simd.and(take_fields::<S, HALVES>(simd, bits, widths), masks);
            let numbers = simd.add8(simd.lookup(simd.table(CODES.firsts), prefixes), suffixes);
            let patterns = simd.lookup(simd.table(CODES.patterns), numbers);
            simd.store(&mut self.patterns[depth][index], patterns);
        }
    }

    /// Reads the lengths of the children below `depth`, which fill `VECTORS`.
    #[inline(always)]
    fn read_rounds<S: Simd, const VECTORS: usize>(
        &mut self,
        simd: S,
        depth: usize,
        bits: &mut Reader<'_>,
    ) {
        let (mut starts, mut open) = ([simd.zero(); VECTORS], [0; VECTORS]);
        let mut any_open = 0;
        for index in 0..VECTORS {
            let patterns = Self::of_parents(simd, &self.patterns[depth], index);
            let shorter = simd.equal8(simd.and(patterns, simd.splat32(0x0804_0201)), simd.zero());
            let parents = Self::of_parents(simd, &self.lengths[depth], index);
            starts[index] = simd.saturating_sub_u8(parents, simd.and(shorter, simd.splat8(1)));
            open[index] =
                simd.mask8(simd.and(shorter, simd.greater_i8(starts[index], simd.zero())));
            any_open |= open[index];
            simd.store(&mut self.lengths[depth + 1][index], starts[index]);
        }
        let mut round = simd.zero();
        while any_open != 0 {
            (any_open, round) = (0, simd.add8(round, simd.splat8(1)));
            for index in 0..VECTORS {
                // PDEP takes less time than this branch would when it is mispredicted.
                if S::PREFERS_LOOKUPS && open[index] == 0 {
                    continue;
                }
                let fields = bits.take_short(open[index].count_ones());
                let settled = simd.deposit32(fields as u32, open[index]);
                let falling = open[index] ^ settled;
                let lengths = &mut self.lengths[depth + 1][index];
                let fallen = simd.add8(simd.load(lengths), simd.unmask8(falling));
                simd.store(lengths, fallen);
                open[index] = falling & simd.mask8(simd.greater_i8(starts[index], round));
                any_open |= open[index];
            }
        }
    }

    /// Stores each mantissa in the low bits of its magnitude. The bits above are the next ones of the
    /// stream, which [`Self::magnitudes`] masks off.
    #[inline(always)]
    fn read_mantissas<S: Simd, const SHORT: bool>(&mut self, simd: S, bits: &mut Reader<'_>) {
        for quarter in 0..4 {
            for (quad, width) in Self::long_quads(&self.lengths[QUADS], simd, quarter) {
                let magnitudes: &mut [u16] = bytemuck::cast_slice_mut(&mut self.magnitudes);
                // The mask changes nothing, but proves that the values are in bounds.
                let values = &mut magnitudes[usize::from(PLACES[quad] & 0x39f)..][..97];
                let mut word =
                    if SHORT { bits.take_short(width << 2) } else { bits.take(width << 2) };
                for child in 0..4 {
                    values[32 * child] = word as u16;
                    word = word.wrapping_shr(width);
                }
            }
        }
    }

    #[inline(always)]
    fn magnitudes<S: Simd>(&self, simd: S, pair: usize) -> Planes<S::V> {
        let tops = top_bits(simd, simd.load(&self.lengths[QUADS][pair]));
        let patterns = simd.zip8(simd.load(&self.patterns[QUADS][pair]), simd.zero());
        let mut magnitudes = [[simd.zero(); 2]; 4];
        for (child, magnitudes) in magnitudes.iter_mut().enumerate() {
            for part in 0..2 {
                let mask = simd.saturating_sub_u16(tops[part], simd.splat16(1));
                let mantissa = simd.and(simd.load(&self.magnitudes[pair][2 * child + part]), mask);
                let own = simd.and(patterns[part], simd.splat16(1 << child));
                let top = simd.and(tops[part], simd.greater_i16(own, simd.zero()));
                magnitudes[part] = simd.or(top, mantissa);
            }
        }
        magnitudes
    }
}

#[inline(always)]
fn read_signs<S: Simd>(simd: S, magnitudes: &Planes<S::V>, bits: &mut Reader<'_>) -> Planes<S::V> {
    let nonzero = nonzero(simd, magnitudes);
    // Each quad's signs lie either at their values' own bits, or packed together at the low end.
    let negative = if S::PREFERS_LOOKUPS {
        take_fields::<S, 2>(simd, bits, simd.lookup(simd.table(SIGNS.counts), nonzero))
    } else {
        let mut words = simd.pack_nibbles(nonzero);
        for word in &mut words {
            *word = simd.deposit(bits.take(word.count_ones()), *word);
        }
        simd.unpack_nibbles(words)
    };
    let mut signs = [[simd.zero(); 2]; 4];
    for (child, signs) in signs.iter_mut().enumerate() {
        let high = if S::PREFERS_LOOKUPS {
            let own = simd.lookup(simd.table(SIGNS.places[child]), nonzero);
            simd.greater_i8(simd.and(negative, own), simd.zero())
        } else {
            let own = simd.splat8(1 << child);
            simd.equal8(simd.and(negative, own), own)
        };
        let unit = simd.and(simd.shift_right_u16(nonzero, child as u32), simd.splat8(1));
        *signs = simd.zip8(simd.or(high, unit), high);
    }
    signs
}

/// Reads a bit into each place where `mask` has a one. It has at most 56 of those.
#[inline(always)]
fn take_short_selected<S: Simd>(simd: S, bits: &mut Reader<'_>, mask: u64) -> u64 {
    simd.deposit(bits.take_short(mask.count_ones()), mask)
}
