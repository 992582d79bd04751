//! The quadtree coder, on 32 quads at a time.
//!
//! The unit of work is a *pair*: two 8x8 subtiles side by side, one in each half of a vector. Each of
//! a quad's four values has its own vectors, so that work within quads needs no shuffles, and what is
//! known of each quad comes out as one byte, in Z order.

mod bits;
mod fields;
mod measure;
mod read;
mod write;

pub use bits::{Payload, Reader, Writer};
pub use measure::{Pair, Values};
pub use read::Sink;

use super::simd::{Ones, Simd, Stored, repeat_each};
use crate::reference::tree::PATTERNS;

/// The pairs in a tile.
pub const PAIRS: usize = 8;
/// The depth of the quads. The root's is 0.
const QUADS: usize = 4;
/// The lowest bit of each nibble.
const NIBBLES: u64 = u64::MAX / 15;

/// Sixteen bits for each value of a pair: by its place in its quad, then for quads 0 to 7 and 8 to 15.
pub type Planes<V> = [[V; 2]; 4];

/// The column and row at which a pair starts in its tile.
#[inline(always)]
pub const fn pair_origin(pair: usize) -> (usize, usize) {
    ((pair & 2) * 8, (pair & 4) * 4 + (pair & 1) * 8)
}

/// Working memory for one tree.
#[repr(C, align(64))]
pub struct Tree {
    /// By depth, each node's bit length, with zeros after the last node.
    lengths: [[Stored; PAIRS]; QUADS + 1],
    /// By depth, which of each node's children are as long as it.
    patterns: [[Stored; PAIRS]; QUADS + 1],
    /// When reading, by pair, the [`Planes`]. When writing, by pair, four quads to a vector.
    magnitudes: [[[u16; 16]; 8]; PAIRS],
    /// For each quad, a bit for each value.
    nonzero: [Stored; PAIRS],
    negative: [Stored; PAIRS],
}

impl Tree {
    pub fn new() -> Self {
        let bytes = [[0; 32]; PAIRS];
        Self {
            lengths: [bytes; QUADS + 1],
            patterns: [bytes; QUADS + 1],
            magnitudes: [[[0; 16]; 8]; PAIRS],
            nonzero: bytes,
            negative: bytes,
        }
    }

    /// A bit for each pair that is not all zero.
    #[inline(always)]
    fn live_pairs<S: Simd>(&self, simd: S) -> u8 {
        let subtiles = simd.load(&self.lengths[2][0]);
        let live = simd.greater_i16(subtiles, simd.zero());
        simd.mask8(simd.narrow_i16(live, live)) as u8
    }

    /// The quads with mantissas in one quarter of the tile, and the bits in each of their four.
    #[inline(always)]
    fn long_quads<S: Simd>(
        lengths: &[Stored; PAIRS],
        simd: S,
        quarter: usize,
    ) -> impl Iterator<Item = (usize, u32)> {
        let mut mask = 0;
        for half in 0..2 {
            let long = simd.greater_i8(simd.load(&lengths[2 * quarter + half]), simd.splat8(1));
            mask |= u64::from(simd.mask8(long)) << (32 * half);
        }
        let quads = Ones(mask).map(move |quad| 64 * quarter + quad);
        quads.map(|quad| (quad, u32::from(lengths.as_flattened()[quad]).wrapping_sub(1)))
    }

    /// Whether every quad's mantissas fit the 56 bits that are quick to write and to read.
    #[inline(always)]
    fn has_short_mantissas(&self) -> bool {
        self.lengths[0][0][0] < 16
    }

    /// For each of the 32 children in vector `index` of a depth, its parent's byte.
    #[inline(always)]
    fn of_parents<S: Simd>(simd: S, parents: &[Stored; PAIRS], index: usize) -> S::V {
        let eight = u64::from_le_bytes(parents.as_flattened().as_chunks().0[index]);
        simd.lookup(simd.splat_words([eight; 2]), simd.load(&const { repeat_each::<4>() }))
    }
}

/// The pattern code, in the forms that lookups need.
struct Codes {
    /// These three are indexed by pattern. Bit 3 of a prefix says that it is written, which is so for all
    /// but pattern 0, the pattern of a node of zeros.
    prefixes: [u8; 16],
    suffixes: [u8; 16],
    bits: [u8; 16],
    /// There are just sixteen codes, so they can be numbered. This is the first number of each prefix.
    firsts: [u8; 16],
    /// The pattern of each number.
    patterns: [u8; 16],
}

const CODES: Codes = {
    let none = [0; 16];
    let mut codes =
        Codes { prefixes: none, suffixes: none, bits: none, firsts: none, patterns: none };
    let (mut prefix, mut suffix, mut number) = (0, 0, 0);
    while number < 16 {
        let pattern = PATTERNS[prefix][suffix] as usize;
        codes.patterns[number] = pattern as u8;
        codes.firsts[prefix] = (number - suffix) as u8;
        if codes.bits[pattern] == 0 {
            codes.prefixes[pattern] = 8 | prefix as u8;
            codes.suffixes[pattern] = suffix as u8;
            codes.bits[pattern] = 3 + PATTERNS[prefix].len().ilog2() as u8;
        }
        (suffix, number) = (suffix + 1, number + 1);
        if suffix == PATTERNS[prefix].len() {
            (prefix, suffix) = (prefix + 1, 0);
        }
    }
    codes
};

/// Each nibble holds a prefix. Returns for each a mask of its suffix's bits: prefixes 4 and 5 have one,
/// and 6 and 7 have two.
#[inline(always)]
fn suffix_mask(prefixes: u64) -> u64 {
    let some = prefixes >> 2 & NIBBLES;
    some | some << 1 & prefixes
}

/// The value of each quad's top bit, from its length. Zero for a quad of zeros.
#[inline(always)]
fn top_bits<S: Simd>(simd: S, lengths: S::V) -> [S::V; 2] {
    const POWERS: u128 = 0x8040_2010_0804_0201;
    let index = simd.add8(lengths, simd.splat8(255));
    let low = simd.lookup(simd.table(POWERS.to_le_bytes()), index);
    simd.zip8(low, simd.lookup(simd.table((POWERS << 64).to_le_bytes()), index))
}

/// Gathers a quad's four comparisons, each true as all ones, into a nibble of the false ones.
#[inline(always)]
fn nibble_of_false<S: Simd>(simd: S, tests: [S::V; 4]) -> S::V {
    let mut sum = tests[3];
    for child in (0..3).rev() {
        sum = simd.add8(simd.add8(sum, sum), tests[child]);
    }
    simd.add8(sum, simd.splat8(15))
}

/// For each quad, a bit for each value that is not zero.
#[inline(always)]
fn nonzero<S: Simd>(simd: S, values: &Planes<S::V>) -> S::V {
    let mut zeros = [simd.zero(); 4];
    for (zero, &[first, second]) in zeros.iter_mut().zip(values) {
        *zero = simd.equal8(simd.narrow_i16(first, second), simd.zero());
    }
    nibble_of_false(simd, zeros)
}
