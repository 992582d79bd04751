//! From values to the lengths and patterns of their tree, and so to its size.

use super::{CODES, PAIRS, Planes, QUADS, Tree, nibble_of_false, nonzero, top_bits};
use crate::cpu::simd::{Ones, Simd, Stored};

/// The values of one pair.
pub struct Pair<V> {
    pub magnitudes: Planes<V>,
    /// Numbers with the values' signs.
    pub signs: Planes<V>,
    /// A byte for each quad: all ones, or zero if the quad counts as zeros.
    pub kept: V,
}

/// The values of one tree.
pub trait Values {
    /// A bit for each pair that may hold anything but zeros.
    fn live<S: Simd>(&self, simd: S) -> u8;
    fn pair<S: Simd>(&self, simd: S, index: usize) -> Pair<S::V>;
}

impl Tree {
    /// The bits in the tree of `values`, or zero if they all are. With `KEEP`, it can then be written.
    #[inline(always)]
    pub fn measure<S: Simd, const KEEP: bool>(&mut self, simd: S, values: &impl Values) -> u32 {
        let mut bits = 0;
        self.lengths[QUADS] = [[0; 32]; PAIRS];
        for index in Ones(values.live(simd).into()) {
            bits += self.measure_pair::<S, KEEP>(simd, index, &values.pair(simd, index));
        }
        if bits == 0 {
            return 0;
        }
        let mut inner = self.measure_parents::<S, KEEP>(simd, 3, 0);
        inner = simd.add8(inner, self.measure_parents::<S, KEEP>(simd, 3, 1));
        let mut top = self.measure_parents::<S, KEEP>(simd, 2, 0);
        top = simd.add8(top, self.measure_parents::<S, KEEP>(simd, 1, 0));
        top = simd.add8(top, self.measure_parents::<S, KEEP>(simd, 0, 0));
        bits + simd.sum_u8(inner) + simd.sum_u8(top) + 4
    }

    #[inline(always)]
    fn measure_pair<S: Simd, const KEEP: bool>(
        &mut self,
        simd: S,
        index: usize,
        Pair { magnitudes, signs, kept }: &Pair<S::V>,
    ) -> u32 {
        let mut unions = magnitudes[0];
        for child in &magnitudes[1..] {
            unions = [simd.or(unions[0], child[0]), simd.or(unions[1], child[1])];
        }
        let lengths = simd.and(bit_lengths(simd, unions), *kept);
        simd.store(&mut self.lengths[QUADS][index], lengths);

        let tops = top_bits(simd, lengths);
        let mut longest = *magnitudes;
        for child in &mut longest {
            *child = [simd.and(child[0], tops[0]), simd.and(child[1], tops[1])];
        }
        let patterns = nonzero(simd, &longest);
        let signed = simd.and(nonzero(simd, magnitudes), *kept);

        if KEEP {
            let mut positive = [simd.zero(); 4];
            for (positive, &[first, second]) in positive.iter_mut().zip(signs) {
                *positive = simd.greater_i8(simd.narrow_i16(first, second), simd.zero());
            }
            for (part, stored) in
                self.magnitudes[index].as_chunks_mut::<4>().0.iter_mut().enumerate()
            {
                let upper = simd.zip16(magnitudes[0][part], magnitudes[1][part]);
                let lower = simd.zip16(magnitudes[2][part], magnitudes[3][part]);
                for four in 0..2 {
                    let quads = simd.zip32(upper[four], lower[four]);
                    simd.store(&mut stored[2 * four], quads[0]);
                    simd.store(&mut stored[2 * four + 1], quads[1]);
                }
            }
            simd.store(&mut self.patterns[QUADS][index], patterns);
            simd.store(&mut self.nonzero[index], signed);
            simd.store(&mut self.negative[index], nibble_of_false(simd, positive));
        }

        let mantissa = simd.saturating_sub_u8(lengths, simd.splat8(1));
        let ones = simd.table([0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]);
        let bits =
            simd.add8(simd.lookup(simd.table(CODES.bits), patterns), simd.lookup(ones, signed));
        simd.sum_u8(simd.add8(bits, simd.mul16(mantissa, simd.splat16(4))))
    }

    /// Finds vector `index` of the nodes at `depth`, and returns the bits, at most 50, of each.
    #[inline(always)]
    fn measure_parents<S: Simd, const KEEP: bool>(
        &mut self,
        simd: S,
        depth: usize,
        index: usize,
    ) -> S::V {
        let children = by_child(simd, &self.lengths[depth + 1].as_chunks().0[index]);
        let lengths = simd
            .max_u8(simd.max_u8(children[0], children[1]), simd.max_u8(children[2], children[3]));
        simd.store(&mut self.lengths[depth][index], lengths);

        let (mut bits, mut shorter) = (simd.zero(), children);
        let at_least_one = simd.max_u8(lengths, simd.splat8(1));
        for (shorter, child) in shorter.iter_mut().zip(children) {
            // Once a child is known not to have length one, it can only be zero, so that takes no
            // further bit.
            let rounds = simd.saturating_sub_u8(lengths, simd.max_u8(child, simd.splat8(1)));
            bits = simd.add8(bits, rounds);
            *shorter = simd.greater_i8(at_least_one, child);
        }
        let patterns = nibble_of_false(simd, shorter);
        if KEEP {
            simd.store(&mut self.patterns[depth][index], patterns);
        }
        simd.add8(bits, simd.lookup(simd.table(CODES.bits), patterns))
    }
}

/// The bit length of each 16-bit lane, as a byte.
#[inline(always)]
fn bit_lengths<S: Simd>(simd: S, [first, second]: [S::V; 2]) -> S::V {
    const TABLES: [[u8; 16]; 4] = {
        let mut tables = [[0; 16]; 4];
        let mut index = 0;
        while index < 64 {
            let value: usize = (index % 16) << (index / 16 * 4);
            tables[index / 16][index % 16] = (usize::BITS - value.leading_zeros()) as u8;
            index += 1;
        }
        tables
    };
    let bytes = simd.zip64(simd.evens_first8(first), simd.evens_first8(second));
    let mut lengths = simd.zero();
    for (nibble, table) in TABLES.into_iter().enumerate() {
        let shifted = simd.shift_right_u16(bytes[nibble / 2], nibble as u32 % 2 * 4);
        let found = simd.lookup(simd.table(table), simd.and(shifted, simd.splat8(15)));
        lengths = simd.max_u8(lengths, found);
    }
    lengths
}

/// From the 128 children of 32 nodes to a vector of first children, one of second children, and so on.
#[inline(always)]
fn by_child<S: Simd>(simd: S, children: &[Stored; 4]) -> [S::V; 4] {
    let [a, b] = simd.zip_halves(simd.load(&children[0]), simd.load(&children[2]));
    let [c, d] = simd.zip_halves(simd.load(&children[1]), simd.load(&children[3]));
    simd.deal_bytes([a, b, c, d])
}
