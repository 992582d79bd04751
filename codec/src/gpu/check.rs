//! Finding out what a driver makes of the shaders.

use ondine_shaders::*;

use super::Gpu;
use super::tile_coder::TileCoder;
use crate::{
    Backend, Colour, Decoder, Encoder, Error, Format, Layout, Parameters, Picture, Rate, Sampling,
    Syntax,
};

/// Codes a small picture as a camera's frame and as a screen's stream, and compares bytes and pixels
/// with the reference's. It takes a GPU about as long as looking up an earlier verdict would.
pub fn known_answer(gpu: &Gpu) -> Result<(), Error> {
    let device = Backend::Gpu(gpu.clone());
    for (sampling, layout, frames) in
        [(Sampling::Yuv420, Layout::Planar, 1), (Sampling::Rgb, Layout::Bgra, 4)]
    {
        let format = Format { width: 93, height: 61, depth: 8, sampling, colour: Colour::BT709 };
        // Dense at the top, then sparse, then flat.
        let picture = Picture::from_fn(format, layout, |plane, x, y| {
            let noise = ((x * x * 7 + y * 131 + plane).wrapping_mul(x + y * y + 11) >> 3) % 256;
            (x + (noise >> (y / 6))).min(255) as u16
        })?;
        let expected = encode(&Backend::Reference, &picture, frames)?;
        // The decoder goes first: whatever goes wrong in it, it stays within its buffers.
        if decode(&device, &expected)? != decode(&Backend::Reference, &expected)?
            || encode(&device, &picture, frames)? != expected
        {
            return Err(gpu.wrong_answer());
        }
    }
    Ok(())
}

/// One independent frame, or a stream whose fourth frame mixes exact blocks with tiles.
fn encode(backend: &Backend, picture: &Picture, frames: u64) -> Result<Vec<Vec<u8>>, Error> {
    let (format, layout) = (*picture.format(), picture.layout());
    let mut encoder = match frames {
        1 => Encoder::new(backend, format, layout, Rate::Budget(2000))?,
        _ => Encoder::for_stream(backend, format, layout, 9000)?,
    };
    let frame = |number| {
        let bytes = encoder.encode(&picture.view())?.bytes().to_vec();
        encoder.confirm(number);
        Ok(bytes)
    };
    (0..frames).map(frame).collect()
}

fn decode(backend: &Backend, frames: &[Vec<u8>]) -> Result<Picture, Error> {
    let mut decoder = Decoder::new(backend, &Parameters::parse(&frames[0])?)?;
    frames.iter().try_for_each(|frame| decoder.decode(frame))?;
    debug_assert!(frames.len() == 1 || (0.1..0.9).contains(&decoder.exact_share()));
    Ok(decoder.picture()?.to_picture())
}

/// Compiles each pipeline that any format, layout and mode can ask for.
pub fn compile_every_variant(gpu: &Gpu) -> Result<(), Error> {
    let compile = |shader, constants: &[u32]| gpu.pipeline(shader, constants).map(drop);
    for shader in [&FORWARD_COARSE, &INVERSE_COARSE, &TABULATE, &ALLOCATE] {
        compile(shader, &[])?;
    }
    for coder in Syntax::ALL.map(TileCoder::of) {
        compile(&SURVEY, &[coder.size_model])?;
        [coder.count, coder.pack, coder.unpack]
            .into_iter()
            .try_for_each(|shader| compile(shader, &[]))?;
    }
    for shader in [&FORWARD, &INVERSE] {
        [[0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 1, 0], [1, 0, 0], [2, 0, 0]]
            .iter()
            .try_for_each(|variant| compile(shader, variant))?;
    }
    // Other encoders may choose the higher precision for 8-bit samples.
    compile(&INVERSE, &[0, 0, 0])?;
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
