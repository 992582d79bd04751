//! The shaders that code each syntax's tiles, and the tables that they look their steps up in.

use ondine_shaders::{COUNT, PACK, PYROWAVE_COUNT, PYROWAVE_PACK, PYROWAVE_UNPACK, Shader, UNPACK};

use crate::Syntax;
use crate::geometry::Geometry;
use crate::pyrowave::steps::{Quantiser, gain};

pub struct TileCoder {
    pub count: &'static Shader,
    pub pack: &'static Shader,
    pub unpack: &'static Shader,
    /// The words of the table that `count` and `pack` are given, if they need one.
    pub encoder_steps: fn(&Geometry) -> Vec<u32>,
    /// The same for `unpack`.
    pub decoder_steps: fn(&Geometry) -> Vec<u32>,
}

impl TileCoder {
    pub fn of(syntax: Syntax) -> Self {
        match syntax {
            Syntax::Ondine => Self {
                count: &COUNT,
                pack: &PACK,
                unpack: &UNPACK,
                encoder_steps: |_| Vec::new(),
                decoder_steps: |_| Vec::new(),
            },
            Syntax::PyroWave => Self {
                count: &PYROWAVE_COUNT,
                pack: &PYROWAVE_PACK,
                unpack: &PYROWAVE_UNPACK,
                encoder_steps: pyrowave_quantisers,
                decoder_steps: pyrowave_gains,
            },
        }
    }
}

/// Pairs of words: for each tile where its band's quantisers start, and then each band's quantiser at
/// every frame step.
fn pyrowave_quantisers(geometry: &Geometry) -> Vec<u32> {
    let starts = geometry.bands.iter().zip((geometry.tiles as u32..).step_by(256));
    let starts = starts.flat_map(|(band, start)| band.tiles().map(move |_| [start, 0]));
    let quantisers = geometry.bands.iter().flat_map(|band| {
        (0..=u8::MAX).map(|step| bytemuck::cast(Quantiser::new(&geometry.parameters, band, step)))
    });
    starts.chain(quantisers).flatten().collect()
}

/// The gain of each tile.
fn pyrowave_gains(geometry: &Geometry) -> Vec<u32> {
    geometry.tiles_with_bands().map(|(_, band)| gain(&geometry.parameters, band)).collect()
}
