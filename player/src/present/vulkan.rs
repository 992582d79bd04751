//! Presenting on the GPU that decoded, so that no pixel passes through host memory.

#![expect(unsafe_code, reason = "dispatches shaders that reach memory by address")]

use std::sync::Arc;

use ondine_codec::{Format, GpuPlanes, Range, Sampling};
use ondine_shaders::layout::{PresentColourPass, PresentScalePass};
use ondine_shaders::{PRESENT_COLOUR, PRESENT_SCALE};
use ondine_vulkan::{
    Buffer, Commands, Device, Error, Memory, Pipeline, PipelineDesc, Role, Timing,
};
use winit::window::Window;

use super::light::ColourSpace;
use super::swapchain::{PresentResult, Surface, Swapchain};
use super::{Geometry, Image, Scene};
use crate::overlay::Canvas;

/// Reference white, 203 cd/m², as PQ codes it.
const PQ_WHITE: f32 = 0.58;
/// Pixels across and down in a workgroup of either shader.
const WORKGROUP: [u32; 2] = [32, 4];

pub struct Vulkan {
    device: Arc<Device>,
    surface: Arc<Surface>,
    commands: Commands,
    scale: Pipeline,
    overlay: Buffer,
    target: Option<Target>,
    colour: Option<ColourPass>,
}

/// What is made anew when the window's size or the need for HDR changes.
struct Target {
    window_size: [u32; 2],
    /// Whether the pictures are HDR10, which the swapchain follows if it can.
    is_hdr10: bool,
    swapchain: Swapchain,
    pixels: Buffer,
}

/// What is made anew when the pictures' format changes.
struct ColourPass {
    format: Format,
    space: ColourSpace,
    pipeline: Pipeline,
    pixels: Buffer,
}

impl Vulkan {
    /// A presenter on `device`, unless that cannot reach the window.
    pub fn new(
        window: Arc<Window>,
        device: &Arc<Device>,
        vsync: bool,
    ) -> Result<Option<Self>, Error> {
        let Some(surface) = Surface::new(window, device, vsync)? else { return Ok(None) };
        Ok(Some(Self {
            device: device.clone(),
            surface,
            commands: Commands::new(device, Role::General, Timing::Off)?,
            scale: pipeline(device, PRESENT_SCALE.spirv, &[])?,
            overlay: Buffer::new(device, 4 * Canvas::MAX_PIXELS, Memory::Upload)?,
            target: None,
            colour: None,
        }))
    }

    pub fn present(&mut self, scene: Scene<'_, '_>) -> Result<bool, Error> {
        let picture = scene.image.as_ref().and_then(|(geometry, image)| match image {
            Image::Decoded(decoder) => Some((*geometry, *image.format(), decoder.gpu_planes()?)),
            Image::Plain(_) => None,
        });
        let is_hdr10 = picture
            .as_ref()
            .is_some_and(|(_, format, _)| ColourSpace::of(&format.colour) == ColourSpace::HDR10);
        self.target
            .take_if(|target| target.window_size != scene.size || target.is_hdr10 != is_hdr10);
        if self.target.is_none() {
            self.target = Target::new(&self.device, &self.surface, scene.size, is_hdr10)?;
        }
        let Some(Target { swapchain, pixels, .. }) = &mut self.target else { return Ok(false) };
        let packing = swapchain.packing;
        let (red_shift, blue_shift) =
            if packing.red_is_low { (0, 2 * packing.bits) } else { (2 * packing.bits, 0) };
        let mut scaling = PresentScalePass {
            overlay: self.overlay.address(),
            target: pixels.address(),
            window_size: swapchain.size,
            bits: packing.bits,
            red_shift,
            blue_shift,
            overlay_white: if packing.is_hdr() { PQ_WHITE } else { 1.0 },
            ..PresentScalePass::default()
        };
        if let Some((canvas, corner)) = scene.overlay {
            let bytes = canvas.pixels.as_flattened();
            self.overlay.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
            (scaling.overlay_corner, scaling.overlay_size) =
                (corner, [canvas.width as u32, canvas.height as u32]);
        }
        let mut colouring = None;
        if let Some((geometry, format, planes)) = picture {
            let space = if packing.is_hdr() {
                ColourSpace::DISPLAY
            } else {
                ColourSpace::of(&format.colour)
            };
            let pass =
                self.colour.take().filter(|pass| pass.format == format && pass.space == space);
            let pass = self
                .colour
                .insert(pass.map_or_else(|| ColourPass::new(&self.device, format, space), Ok)?);
            let place = geometry.place(swapchain.size);
            (scaling.source, scaling.source_size) =
                (pass.pixels.address(), geometry.upright_size());
            (scaling.corner, scaling.size) = (place.corner, place.size);
            colouring = Some((&pass.pipeline, pass.constants(geometry, &planes)));
        }

        let result = swapchain.present(&mut self.commands, pixels, |recorder| {
            // SAFETY: `self` and the borrowed decoder own every pipeline and buffer, each buffer is
            // of the size that the constants give, and `present` waits for the work.
            unsafe {
                if let Some((pipeline, constants)) = &colouring {
                    recorder.dispatch("colour", pipeline, constants, groups(constants.size));
                }
                recorder.dispatch("scale", &self.scale, &scaling, groups(scaling.window_size));
            }
        })?;
        self.target.take_if(|_| result == PresentResult::OutOfDate);
        Ok(result == PresentResult::Shown)
    }
}

impl Target {
    fn new(
        device: &Arc<Device>,
        surface: &Arc<Surface>,
        window_size: [u32; 2],
        is_hdr10: bool,
    ) -> Result<Option<Self>, Error> {
        let Some(swapchain) = Swapchain::new(surface, window_size, is_hdr10)? else {
            return Ok(None);
        };
        Ok(Some(Self {
            window_size,
            is_hdr10,
            pixels: pixel_buffer(device, swapchain.size)?,
            swapchain,
        }))
    }
}

impl ColourPass {
    fn new(device: &Arc<Device>, format: Format, space: ColourSpace) -> Result<Self, Error> {
        let constants = [
            format.sampling as u32,
            (format.depth > 8).into(),
            space.transfer as u32,
            space.gamut as u32,
        ];
        let pixels = pixel_buffer(device, [format.width, format.height])?;
        Ok(Self {
            format,
            space,
            pipeline: pipeline(device, PRESENT_COLOUR.spirv, &constants)?,
            pixels,
        })
    }

    fn constants(&self, geometry: Geometry, planes: &GpuPlanes) -> PresentColourPass {
        let format = &self.format;
        let (unit, most) = (f32::from(1u16 << (format.depth - 8)), f32::from(format.max_sample()));
        let is_full = format.colour.range == Range::Full || format.sampling == Sampling::Rgb;
        let [black, luma_span, chroma_span] = if is_full {
            [0.0, most, most]
        } else {
            [16.0, 219.0, 224.0].map(|level| level * unit)
        };
        let (red, blue) = format.colour.matrix.red_and_blue();
        let (right, down) = format.colour.siting.half_samples();
        PresentColourPass {
            planes: planes.addresses,
            target: self.pixels.address(),
            size: [format.width, format.height],
            siting: [right as f32 / 2.0, down as f32 / 2.0],
            strides: planes.strides.map(|bytes| bytes / format.sample_bytes() as u32),
            steps: geometry.upright_steps(),
            black,
            luma_span,
            neutral: 128.0 * unit,
            chroma_span,
            red_share: red as f32 / 1e4,
            blue_share: blue as f32 / 1e4,
        }
    }
}

fn pipeline(
    device: &Arc<Device>,
    spirv: &'static [u32],
    constants: &[u32],
) -> Result<Pipeline, Error> {
    // SAFETY: the code is this project's own, compiled for the features that every device enables.
    unsafe { Pipeline::new(device, &PipelineDesc { spirv, constants, full_subgroups: false }) }
}

fn pixel_buffer(device: &Arc<Device>, [width, height]: [u32; 2]) -> Result<Buffer, Error> {
    Buffer::new(device, 4 * width as usize * height as usize, Memory::Device)
}

fn groups([width, height]: [u32; 2]) -> [u32; 3] {
    [width.div_ceil(WORKGROUP[0]), height.div_ceil(WORKGROUP[1]), 1]
}
