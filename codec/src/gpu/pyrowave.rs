//! The tables that the passes over PyroWave's blocks look their steps up in.

use ondine_vulkan::{Buffer, Commands};

use super::Gpu;
use crate::geometry::Geometry;
use crate::pyrowave::steps::{Quantiser, gain};
use crate::{Error, Syntax};

/// In PyroWave's syntax, the gain of each tile.
pub fn gains(
    gpu: &Gpu,
    geometry: &Geometry,
    commands: &mut Commands,
) -> Result<Option<Buffer>, Error> {
    let gains = geometry.tiles_with_bands().map(|(_, band)| gain(&geometry.parameters, band));
    table(gpu, geometry, gains, commands)
}

/// In PyroWave's syntax, pairs of words: for each tile where its band's quantisers start, and then
/// each band's quantiser at every frame step.
pub fn quantisers(
    gpu: &Gpu,
    geometry: &Geometry,
    commands: &mut Commands,
) -> Result<Option<Buffer>, Error> {
    let starts = geometry.bands.iter().zip((geometry.tiles as u32..).step_by(256));
    let starts = starts.flat_map(|(band, start)| band.tiles().map(move |_| [start, 0]));
    let quantisers = geometry.bands.iter().flat_map(|band| {
        (0..=u8::MAX).map(|step| bytemuck::cast(Quantiser::new(&geometry.parameters, band, step)))
    });
    table(gpu, geometry, starts.chain(quantisers).flatten(), commands)
}

fn table(
    gpu: &Gpu,
    geometry: &Geometry,
    words: impl Iterator<Item = u32>,
    commands: &mut Commands,
) -> Result<Option<Buffer>, Error> {
    let upload = || gpu.constant_buffer(bytemuck::cast_slice(&Vec::from_iter(words)), commands);
    (geometry.parameters.syntax == Syntax::PyroWave).then(upload).transpose()
}
