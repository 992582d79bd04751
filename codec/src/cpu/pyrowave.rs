//! PyroWave's block coder, compiled for each instruction set and fed from this back end's tiles.

use super::InstructionSet;
use super::pairs::Coded;
use super::simd::{Stored, vectorised};
use super::tile_store;
use super::tree::PAIRS;
use crate::Parameters;
use crate::geometry::{Band, TILE, TILE_AREA};
use crate::pyrowave::read;
use crate::pyrowave::steps::{BandGain, Quantiser};
use crate::pyrowave::write::{Tile, Z_ORDER};
use crate::rate::{Placement, RUNGS};

/// Where the block coder's values lie in an arranged tile whose vectors have this many lanes.
const fn arranged_order(lanes: usize) -> [u16; TILE_AREA] {
    let (mut order, half) = (Z_ORDER, lanes / 2);
    let mut index = 0;
    while index < TILE_AREA {
        let z = order[index] as usize;
        let (subtile, quad, child) = (z / 64, z / 4 % 16, z % 4);
        let place = quad / half * lanes + subtile % 2 * half + quad % half;
        order[index] = (subtile / 2 * 128 + child * 32 + place) as u16;
        index += 1;
    }
    order
}

#[inline(always)]
fn gather<'a, T: Coded>(pair: impl Fn(usize) -> &'a [Stored]) -> Tile {
    let pairs: [&[T]; PAIRS] =
        std::array::from_fn(|index| &bytemuck::cast_slice(pair(index))[..128]);
    let order = &const { arranged_order(T::LANES) };
    Tile::gather(order, |place| pairs[place / 128][place % 128].into())
}

/// A tile of the encoder's last picture.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub parameters: &'a Parameters,
    pub band: &'a Band,
    pub tile: tile_store::Tile<'a>,
}

impl Source<'_> {
    /// The size of its block at each step of `ladder`.
    pub fn count(self, set: InstructionSet, ladder: &[u8], sizes: &mut [u16; RUNGS]) {
        vectorised!(set, |_| {
            let tile = self.gather();
            for (size, &step) in sizes.iter_mut().zip(ladder) {
                *size = tile.count(Quantiser::new(self.parameters, self.band, step));
            }
        });
    }

    /// Writes its block, once placed, over `block`.
    pub fn write(self, set: InstructionSet, placement: &Placement, block: &mut [u8]) {
        let quantiser = Quantiser::new(self.parameters, self.band, placement.step);
        vectorised!(set, |_| self.gather().pack(placement.slot, quantiser, block));
    }

    #[inline(always)]
    fn gather(&self) -> Tile {
        if self.tile.summary.wide {
            gather::<i32>(|index| self.tile.wide_pair(index))
        } else {
            gather::<i16>(|index| self.tile.compact_pair(index))
        }
    }
}

/// Writes the coefficients of a block at the start of `rows`.
pub fn read_tile<T: Coded>(
    set: InstructionSet,
    gain: BandGain,
    block: &[u8],
    rows: &mut [T],
    stride: usize,
) {
    vectorised!(set, |_| {
        for y in 0..TILE {
            rows[y * stride..][..TILE].fill(T::zeroed());
        }
        read::unpack(
            block,
            gain,
            #[inline(always)]
            |(x, y), cell| {
                for (y, values) in (y..).zip(cell) {
                    rows[y * stride + x..][..4].copy_from_slice(&values.map(T::wrapped));
                }
            },
        );
    });
}
