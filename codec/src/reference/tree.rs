//! The entropy coder: 1024 values as a quadtree of bit lengths.
//!
//! Values and nodes are in Z order, so the children of node `n` are `4n` to `4n + 3` of the next depth.

use super::bits::{BitReader, BitWriter};
use crate::geometry::TILE_AREA;

/// A tile's signed magnitudes, or a block's residuals, in Z order.
pub type Values = [i32; TILE_AREA];

/// For each prefix, the patterns that its suffix chooses among. Bit `c` of a pattern is set when
/// child `c` is as long as its parent.
pub const PATTERNS: [&[u32]; 8] = [
    &[0b0001],
    &[0b0010],
    &[0b0100],
    &[0b1000],
    &[0b0011, 0b1100],
    &[0b0101, 0b1010],
    &[0b1110, 0b1101, 0b1011, 0b0111],
    &[0b1001, 0b0110, 0b1111, 0b1111],
];

fn suffix_bits(prefix: u32) -> u32 {
    PATTERNS[prefix as usize].len().ilog2()
}

/// The prefix and suffix of each pattern.
const CODES: [(u32, u32); 16] = {
    let mut codes = [(0, 0); 16];
    let mut code = 8 * 4;
    // Downwards, so that the pattern with two codes takes the first.
    while code > 0 {
        code -= 1;
        if code % 4 < PATTERNS[code / 4].len() {
            codes[PATTERNS[code / 4][code % 4] as usize] = (code as u32 / 4, code as u32 % 4);
        }
    }
    codes
};

/// Writes a tree. At least one value is not zero, and none has more than 16 bits.
pub fn write(values: &Values, bits: &mut BitWriter) {
    let mut lengths = vec![values.map(|v| u32::BITS - v.unsigned_abs().leading_zeros()).to_vec()];
    while lengths[0].len() > 1 {
        let parents =
            lengths[0].chunks(4).map(|children| children.iter().copied().fold(0, u32::max));
        lengths.insert(0, parents.collect());
    }
    bits.put(lengths[0][0] - 1, 4);

    for depth in 0..4 {
        let (parents, children) = (&lengths[depth], &lengths[depth + 1]);
        write_patterns(parents, children, bits);
        for round in 1..lengths[0][0] {
            for (child, &length) in children.iter().enumerate() {
                let candidate = parents[child / 4].saturating_sub(round);
                if candidate > 0 && length <= candidate {
                    bits.put(u32::from(length == candidate), 1);
                }
            }
        }
    }

    let quads = &lengths[4];
    write_patterns(quads, &lengths[5], bits);
    for (index, value) in values.iter().enumerate() {
        bits.put(value.unsigned_abs(), quads[index / 4].saturating_sub(1));
    }
    for &value in values.iter().filter(|&&value| value != 0) {
        bits.put(u32::from(value < 0), 1);
    }
}

fn write_patterns(parents: &[u32], children: &[u32], bits: &mut BitWriter) {
    let families = parents.iter().zip(children.chunks(4)).filter(|&(&parent, _)| parent > 0);
    let codes = families.map(|(&parent, children)| {
        CODES[children
            .iter()
            .rfold(0, |pattern, &child| pattern << 1 | usize::from(child == parent))]
    });
    codes.clone().for_each(|(prefix, _)| bits.put(prefix, 3));
    codes.for_each(|(prefix, suffix)| bits.put(suffix, suffix_bits(prefix)));
}

/// Reads a tree. Any bits are a valid one.
pub fn read(bits: &mut BitReader<'_>) -> Values {
    let mut lengths = vec![bits.get(4) + 1];

    for _depth in 0..4 {
        let longest = read_patterns(&lengths, bits);
        let start = |child: usize| lengths[child / 4].saturating_sub(u32::from(!longest[child]));
        let mut children: Vec<u32> = (0..longest.len()).map(start).collect();
        let mut open: Vec<usize> =
            (0..longest.len()).filter(|&c| !longest[c] && children[c] > 0).collect();
        while !open.is_empty() {
            open.retain(|&child| {
                let settled = bits.get(1) == 1;
                children[child] -= u32::from(!settled);
                !settled && children[child] > 0
            });
        }
        lengths = children;
    }

    let top_bits = read_patterns(&lengths, bits);
    let mut values = [0; TILE_AREA];
    for (index, value) in values.iter_mut().enumerate() {
        let low_bits = lengths[index / 4].saturating_sub(1);
        *value = (u32::from(top_bits[index]) << low_bits | bits.get(low_bits)) as i32;
    }
    for value in values.iter_mut().filter(|value| **value != 0) {
        if bits.get(1) == 1 {
            *value = -*value;
        }
    }
    values
}

/// For each child of `parents`, whether it is as long as its parent and not zero.
fn read_patterns(parents: &[u32], bits: &mut BitReader<'_>) -> Vec<bool> {
    let prefixes: Vec<_> =
        parents.iter().map(|&length| (length > 0).then(|| bits.get(3))).collect();
    let patterns = prefixes.into_iter().map(|prefix| {
        prefix.map_or(0, |prefix| PATTERNS[prefix as usize][bits.get(suffix_bits(prefix)) as usize])
    });
    patterns.flat_map(|pattern| [0, 1, 2, 3].map(|child| pattern >> child & 1 == 1)).collect()
}
