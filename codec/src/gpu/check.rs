//! Finding out what a driver makes of the shaders.

use ondine_shaders::*;

use super::Gpu;
use crate::{Backend, Colour, Decoder, Encoder, Error, Format, Layout, Picture, Rate, Sampling};

/// Codes a small picture with flat, sparse and dense parts, and compares bytes and pixels with the
/// reference's. It takes a GPU about as long as looking up an earlier verdict would.
pub fn known_answer(gpu: &Gpu) -> Result<(), Error> {
    let format = Format {
        width: 125,
        height: 93,
        depth: 8,
        sampling: Sampling::Yuv420,
        colour: Colour::BT709,
    };
    let picture = Picture::from_fn(format, Layout::Planar, |plane, x, y| {
        let noise = ((x * x * 7 + y * 131 + plane).wrapping_mul(x + y * y + 11) >> 3) % 256;
        (x + (noise >> (y / 12))).min(255) as u16
    })?;
    let backends = [Backend::Reference, Backend::Gpu(gpu.clone())];
    let encode = |backend| -> Result<_, Error> {
        let mut encoder = Encoder::new(backend, format, Layout::Planar, Rate::Budget(4000))?;
        Ok((*encoder.parameters(), encoder.encode(&picture.view())?.bytes().to_vec()))
    };
    let (parameters, expected) = encode(&backends[0])?;
    let decode = |backend| -> Result<_, Error> {
        let mut decoder = Decoder::new(backend, &parameters)?;
        decoder.decode(&expected)?;
        Ok(decoder.picture()?.to_picture())
    };
    // The decoder goes first: whatever goes wrong in it, it stays within its buffers.
    if decode(&backends[1])? == decode(&backends[0])? && encode(&backends[1])?.1 == expected {
        return Ok(());
    }
    Err(Error::WrongAnswer { device: gpu.device.adapter().name.clone() })
}

/// Compiles each pipeline that any format, layout and mode can ask for.
pub fn compile_every_variant(gpu: &Gpu) -> Result<(), Error> {
    let compile = |shader, constants: &[u32]| gpu.pipeline(shader, constants).map(drop);
    for shader in [&AIM, &COUNT, &ALLOCATE, &PACK, &UNPACK] {
        compile(shader, &[])?;
    }
    for shader in [&PYROWAVE_COUNT, &PYROWAVE_PACK, &PYROWAVE_UNPACK] {
        compile(shader, &[])?;
    }
    [0, 1].into_iter().try_for_each(|pyrowave| compile(&SURVEY, &[pyrowave]))?;
    for shader in [&FORWARD, &INVERSE] {
        [[1, 1, 0], [1, 1, 1], [1, 0, 1], [0, 0, 0]]
            .iter()
            .try_for_each(|variant| compile(shader, variant))?;
    }
    for deep in [0, 1] {
        compile(&RESTORE_RGB, &[deep])?;
        compile(&EXPORT, &[deep])?;
        for layout in [Layout::SemiPlanar, Layout::PlanarRgb, Layout::Rgba, Layout::Bgra] {
            compile(&IMPORT, &[layout as u32, deep])?;
        }
        for shader in [&COUNT_BLOCKS, &PACK_BLOCKS, &UNPACK_BLOCKS] {
            [1, 3].into_iter().try_for_each(|planes| compile(shader, &[deep, planes]))?;
        }
    }
    Ok(())
}
