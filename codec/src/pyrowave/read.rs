//! From a block's bytes to its tile's coefficients, for the reference and the CPU alike.
//!
//! Any bytes are a valid block: past their end, every bit is zero.

use super::steps::{BandGain, Rebuilder};
use super::{CELLS, SUBTILES, header, position};

/// How a subtile that is in the block is coded.
#[derive(Clone, Copy)]
struct Subtile {
    index: usize,
    /// Two bits for each cell: its bit planes beyond `base`.
    extra: u16,
    base: u8,
    scale: u8,
}

impl Subtile {
    #[inline(always)]
    fn planes(self, cell: usize) -> usize {
        usize::from(self.base) + usize::from(self.extra >> (2 * cell) & 3)
    }

    #[inline(always)]
    fn plane_bytes(self) -> usize {
        let extra = self.extra.count_ones() + (self.extra & 0xaaaa).count_ones();
        CELLS * usize::from(self.base) + extra as usize
    }
}

#[derive(Clone, Copy)]
struct Block<'a>(&'a [u8]);

impl Block<'_> {
    #[inline(always)]
    fn byte(self, at: usize) -> u8 {
        self.0.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn pair(self, at: usize) -> u16 {
        u16::from_le_bytes([self.byte(at), self.byte(at + 1)])
    }

    #[inline(always)]
    fn subtile_count(self) -> usize {
        self.pair(0).count_ones() as usize
    }

    #[inline(always)]
    fn subtiles(self) -> impl Iterator<Item = Subtile> {
        let present = (0..SUBTILES).filter(move |index| self.pair(0) >> index & 1 == 1);
        present.enumerate().map(move |(rank, index)| {
            let scale = self.byte(header::BYTES + 2 * self.subtile_count() + rank);
            let extra = self.pair(header::BYTES + 2 * rank);
            Subtile { index, extra, base: scale & 15, scale: scale >> 4 }
        })
    }

    #[inline(always)]
    fn first_plane(self) -> usize {
        header::BYTES + 3 * self.subtile_count()
    }

    #[inline(always)]
    fn first_sign(self) -> usize {
        self.first_plane() + self.subtiles().map(Subtile::plane_bytes).sum::<usize>()
    }
}

/// Whether a block is long enough for the bit planes that it announces.
pub fn holds_its_planes(block: &[u8]) -> bool {
    Block(block).first_sign() <= block.len()
}

/// Gives `put` the top left place and the two rows of each 4x2 cell that is not all zeros.
#[inline(always)]
pub fn unpack(block: &[u8], gain: BandGain, mut put: impl FnMut((usize, usize), [[i32; 4]; 2])) {
    // The bit of each value, row by row.
    const BITS: [u32; CELLS] = [1, 4, 16, 64, 2, 8, 32, 128];
    let block = Block(block);
    let (mut plane, mut sign) = (block.first_plane(), 8 * block.first_sign());
    for subtile in block.subtiles() {
        let rebuilder = Rebuilder::new(gain, block.byte(4), subtile.scale);
        for cell in 0..CELLS {
            let (mut magnitudes, mut signed) = ([0; CELLS], 0);
            for _ in 0..subtile.planes(cell) {
                let bits = u32::from(block.byte(plane));
                for (magnitude, bit) in magnitudes.iter_mut().zip(BITS) {
                    *magnitude = 2 * *magnitude + u32::from(bits & bit != 0);
                }
                signed |= bits;
                plane += 1;
            }
            if signed == 0 {
                continue;
            }
            let signs = u32::from(block.pair(sign / 8)) >> (sign % 8);
            sign += signed.count_ones() as usize;
            let mut values = [0; CELLS];
            for ((value, magnitude), bit) in values.iter_mut().zip(magnitudes).zip(BITS) {
                let size = if magnitude == 0 { 0 } else { rebuilder.size(magnitude) as i32 };
                let negative = signs >> (signed & (bit - 1)).count_ones() & 1 == 1;
                *value = if negative { -size } else { size };
            }
            put(position(subtile.index, cell, 0), bytemuck::cast(values));
        }
    }
}
