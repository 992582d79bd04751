//! How each syntax codes a tile, whose coefficients are in Z order here.

use super::bits::{BitReader, BitWriter};
use super::tree::{self, Values};
use crate::geometry::{Band, TILE_AREA, z_index};
use crate::quantiser::{Quantiser, rebuild};
use crate::{Parameters, Syntax, pyrowave};

/// Where a tile lies, and the frame step that it is coded at.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub parameters: &'a Parameters,
    pub band: &'a Band,
    pub slot: usize,
    pub frame_step: u8,
}

pub trait TileCoder {
    /// The tile's payload, which has no bytes at all when every magnitude is zero.
    fn pack(&self, context: Context<'_>, coefficients: &Values) -> Vec<u8>;
    fn unpack(&self, context: Context<'_>, payload: &[u8]) -> Values;
}

pub fn tile_coder(syntax: Syntax) -> &'static dyn TileCoder {
    match syntax {
        Syntax::Ondine => &Trees,
        Syntax::PyroWave => &PyroWaveBlocks,
    }
}

struct Trees;

impl TileCoder for Trees {
    fn pack(
        &self,
        Context { band, frame_step, .. }: Context<'_>,
        coefficients: &Values,
    ) -> Vec<u8> {
        let values = quantise(coefficients, &Quantiser::new(&band.scale, frame_step));
        let mut bits = BitWriter::default();
        if values != [0; TILE_AREA] {
            tree::write(&values, &mut bits);
        }
        bits.finish()
    }

    fn unpack(&self, Context { band, frame_step, .. }: Context<'_>, payload: &[u8]) -> Values {
        let step = band.scale.step(frame_step);
        tree::read(&mut BitReader::new(payload)).map(|value| rebuild(value, step))
    }
}

struct PyroWaveBlocks;

impl TileCoder for PyroWaveBlocks {
    fn pack(&self, context: Context<'_>, coefficients: &Values) -> Vec<u8> {
        let Context { parameters, band, slot, frame_step } = context;
        let quantiser = pyrowave::steps::Quantiser::new(parameters, band, frame_step);
        let source =
            pyrowave::write::Tile::gather(&pyrowave::write::Z_ORDER, |place| coefficients[place]);
        let mut block = vec![0; source.count(quantiser).into()];
        if !block.is_empty() {
            source.pack(slot as u32, quantiser, &mut block);
        }
        block
    }

    fn unpack(&self, Context { parameters, band, .. }: Context<'_>, payload: &[u8]) -> Values {
        let gain = pyrowave::steps::BandGain::new(parameters, band);
        let mut values = [0; TILE_AREA];
        pyrowave::read::unpack(payload, gain, |(x, y), rows| {
            for (index, &value) in rows.as_flattened().iter().enumerate() {
                values[z_index(x + index % 4, y + index / 4)] = value;
            }
        });
        values
    }
}

pub fn largest(values: &[i32]) -> u32 {
    values.iter().fold(0, |largest, value| largest.max(value.unsigned_abs()))
}

fn quantise(coefficients: &Values, quantiser: &Quantiser) -> Values {
    let mut values = [0; TILE_AREA];
    for (group, out) in coefficients.chunks(16).zip(values.chunks_mut(16)) {
        if largest(group) < quantiser.group_threshold {
            continue;
        }
        for (quad, out) in group.chunks(4).zip(out.chunks_mut(4)) {
            if largest(quad) >= quantiser.quad_threshold {
                for (coefficient, out) in quad.iter().zip(out) {
                    *out = quantiser.magnitude(coefficient.unsigned_abs()) as i32
                        * coefficient.signum();
                }
            }
        }
    }
    if largest(&values) < quantiser.least_tile_magnitude { [0; TILE_AREA] } else { values }
}
