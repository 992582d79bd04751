//! Every variant of every shader, for reports of what a driver compiles them to.

use ondine_shaders::*;
use ondine_vulkan::ash::vk;

use super::Gpu;
use super::tile_coder::TileCoder;
use crate::{Error, Sampling, Syntax};

/// Compiles each pipeline that any format, layout and mode can ask for.
pub fn compile_every_variant(gpu: &Gpu) -> Result<(), Error> {
    let compile = |shader, constants: &[u32]| gpu.pipeline(shader, constants).map(drop);
    for shader in [&FORWARD_COARSE, &INVERSE_COARSE, &TABULATE, &ALLOCATE] {
        compile(shader, &[])?;
    }
    for shader in [&SEARCH_COARSEST, &SEARCH_COARSE, &SEARCH_WHOLE, &SEARCH_SPREAD, &SEARCH_REFINE]
    {
        compile(shader, &[])?;
    }
    for shader in [&EXTEND, &QUANTISE_MOTION, &PACK_MOTION, &RESOLVE] {
        compile(shader, &[])?;
    }
    for syntax in Syntax::ALL {
        compile(&SURVEY, &[syntax.framing().size_model() as u32])?;
        let coder = TileCoder::of(syntax);
        compile(coder.count, &[])?;
        compile(coder.pack, &[0])?;
        compile(coder.unpack, &[])?;
    }
    compile(&PACK, &[1])?;
    compile(&READ_BACK, &[])?;
    super::ImportVariant::all().try_for_each(|variant| variant.pipeline(gpu).map(drop))?;
    for shader in [&FORWARD, &INVERSE] {
        [[0, 1, 0], [0, 1, 1], [0, 0, 1], [1, 1, 0], [1, 0, 0], [2, 0, 0]]
            .iter()
            .try_for_each(|variant| compile(shader, variant))?;
    }
    // Other encoders may choose the higher precision for 8-bit samples.
    compile(&INVERSE, &[0, 0, 0])?;
    for deep in [0, 1] {
        for shader in [&RESTORE_RGB, &EXPORT, &SEARCH_CHOOSE, &COMPENSATE] {
            compile(shader, &[deep])?;
        }
        for planes in [1, 3] {
            for shader in [&PYRAMID, &SUBTRACT, &RECONSTRUCT, &UNPACK_BLOCKS] {
                compile(shader, &[deep, planes])?;
            }
            for shader in [&COUNT_BLOCKS, &PACK_BLOCKS] {
                [0, 1]
                    .into_iter()
                    .try_for_each(|predicted| compile(shader, &[deep, planes, predicted]))?;
            }
        }
    }
    compile_presenting(gpu)
}

/// The player's passes have hundreds of variants. These are the plainest, the commonest and the largest.
fn compile_presenting(gpu: &Gpu) -> Result<(), Error> {
    const PQ: u32 = 1;
    const HLG: u32 = 2;
    const BT2020: u32 = 1;
    let (rgb, yuv420) = (Sampling::Rgb as u32, Sampling::Yuv420 as u32);
    let window = |picture: [u32; 4], is_scaled: bool| {
        let constants = &[&picture[..], &[is_scaled.into(), 0, 8]].concat();
        gpu.pipeline(&PRESENT_BUFFER, constants)?;
        gpu.pipeline_with_images(&PRESENT_IMAGE, constants, &[vk::DescriptorType::STORAGE_IMAGE])
    };
    for picture in
        [[rgb, 0, 0, 0], [yuv420, 0, 0, 0], [yuv420, 1, PQ, BT2020], [yuv420, 1, HLG, BT2020]]
    {
        gpu.pipeline(&PRESENT_COLOUR, &picture)?;
        window(picture, false)?;
    }
    gpu.pipeline(&PRESENT_ACROSS, &[])?;
    window([0; 4], true).map(drop)
}
