//! Hands a tile to the kernels of its syntax.
//!
//! The kernels are generic over the width of coefficients, which a trait object could not be, so each
//! function here is a `match`.

use super::pairs::{Coded, Divider};
use super::pyrowave::{self, Source};
use super::tile::Coder;
use super::tile_store::Tile;
use crate::geometry::Band;
use crate::pyrowave::steps::BandGain;
use crate::rate::{Placement, RUNGS};
use crate::{Parameters, Syntax};

/// A band of a stream.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub parameters: &'a Parameters,
    pub band: &'a Band,
}

/// The frame steps that a band's tiles are counted at, and the band's divider at each.
#[derive(Clone, Copy)]
pub struct Ladder<'a> {
    pub steps: &'a [u8],
    pub dividers: &'a [Divider; RUNGS],
}

impl Context<'_> {
    /// Finds the size of a tile's payload at each step of the ladder.
    pub fn count(
        self,
        coder: &mut Coder,
        tile: Tile<'_>,
        ladder: Ladder<'_>,
        sizes: &mut [u16; RUNGS],
    ) {
        let Self { parameters, band } = self;
        match parameters.syntax {
            Syntax::Ondine => coder.count_tile(tile, &ladder.dividers[..ladder.steps.len()], sizes),
            Syntax::PyroWave => {
                Source { parameters, band, tile }.count(coder.set, ladder.steps, sizes)
            }
        }
    }

    /// Writes the payload of a tile that was counted and then placed.
    pub fn write(
        self,
        coder: &mut Coder,
        tile: Tile<'_>,
        ladder: Ladder<'_>,
        placement: &Placement,
        payload: &mut [u8],
    ) {
        let Self { parameters, band } = self;
        match parameters.syntax {
            Syntax::Ondine => {
                let rung = ladder.steps.iter().take_while(|&&step| step != placement.step).count();
                payload.copy_from_slice(coder.write_tile(tile, ladder.dividers[rung]));
            }
            Syntax::PyroWave => {
                Source { parameters, band, tile }.write(coder.set, placement, payload)
            }
        }
    }

    /// Writes the coefficients of a payload with this frame step, or zeros, at the start of `rows`.
    pub fn read<T: Coded>(
        self,
        coder: &mut Coder,
        coded: Option<(u8, &[u8])>,
        rows: &mut [T],
        stride: usize,
    ) {
        let Self { parameters, band } = self;
        match (parameters.syntax, coded) {
            (_, None) => coder.read_tile(None, rows, stride),
            (Syntax::Ondine, Some((frame_step, payload))) => {
                coder.read_tile(Some((band.scale.step(frame_step), payload)), rows, stride);
            }
            (Syntax::PyroWave, Some((_, block))) => {
                pyrowave::read_tile(
                    coder.set,
                    BandGain::new(parameters, band),
                    block,
                    rows,
                    stride,
                );
            }
        }
    }
}
