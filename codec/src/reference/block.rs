//! Exact blocks: samples less a base, and in most codings differenced across and down.

use super::bits::{BitReader, BitWriter};
use super::{Grid, tree};
use crate::geometry::{Block, TILE, TILE_AREA, z_position};
use crate::syntax::record::Coding;

/// What is taken from the sample of a plane at (x, y) before it is coded.
pub type Base<'a> = &'a dyn Fn(usize, usize, usize) -> i32;

/// The base of a block that is coded alone.
pub const NO_BASE: Base<'static> = &|_, _, _| 0;

/// The planes of a block in the order in which they are coded, each with the plane that is
/// subtracted from it. RGB is coded as G, R - G and B - G.
fn coded_planes(block: &Block) -> Vec<(usize, Option<usize>)> {
    match block.planes.len() {
        3 => vec![(1, None), (0, Some(1)), (2, Some(1))],
        _ => vec![(block.planes.start, None)],
    }
}

/// The payload of `block`.
pub fn pack(planes: &[Grid], base: Base<'_>, block: &Block, coding: Coding, depth: u32) -> Vec<u8> {
    let mut bits = BitWriter::default();
    for (plane, green) in coded_planes(block) {
        // Counted from 1, so that there is a row and a column of zeros before the block.
        let sample = |x: usize, y: usize| {
            if x == 0 || y == 0 {
                return 0;
            }
            let (x, y) = (block.origin.0 + x - 1, block.origin.1 + y - 1);
            let at = |plane: usize| planes[plane].at(x, y) - base(plane, x, y);
            at(plane) - green.map_or(0, at)
        };
        let residuals: tree::Values = std::array::from_fn(|index| {
            let (x, y) = z_position(index);
            if index == 0 || x >= block.size.0 || y >= block.size.1 {
                return 0;
            }
            let residual = match coding {
                Coding::Difference => sample(x + 1, y + 1),
                _ => sample(x + 1, y + 1) - sample(x, y + 1) - sample(x + 1, y) + sample(x, y),
            };
            residual << (32 - depth) >> (32 - depth)
        });
        let textured = residuals != [0; TILE_AREA];
        bits.put(sample(1, 1) as u32, depth);
        bits.put(textured.into(), 1);
        if textured {
            tree::write(&residuals, &mut bits);
        }
    }
    bits.finish()
}

/// Writes the samples of `block` over `planes`.
pub fn unpack(
    payload: &[u8],
    base: Base<'_>,
    block: &Block,
    coding: Coding,
    depth: u32,
    planes: &mut [Grid],
) {
    let mut bits = BitReader::new(payload);
    for (plane, green) in coded_planes(block) {
        let first = bits.get(depth) as i32;
        let mut sums = [[0; TILE]; TILE];
        if bits.get(1) == 1 {
            for (index, residual) in tree::read(&mut bits).into_iter().enumerate() {
                let (x, y) = z_position(index);
                sums[y][x] = residual;
            }
        }
        sums[0][0] += first;
        if coding != Coding::Difference {
            for row in &mut sums {
                (1..TILE).for_each(|x| row[x] += row[x - 1]);
            }
            for y in 1..TILE {
                (0..TILE).for_each(|x| sums[y][x] += sums[y - 1][x]);
            }
        }
        for (y, row) in (block.origin.1..).zip(&sums[..block.size.1]) {
            for (x, sum) in (block.origin.0..).zip(&row[..block.size.0]) {
                let green = green.map_or(0, |green| planes[green].at(x, y) - base(green, x, y));
                planes[plane].set(x, y, (sum + green + base(plane, x, y)) & ((1 << depth) - 1));
            }
        }
    }
}
