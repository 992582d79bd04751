//! The compute passes that draw a window.
//!
//! A picture at its own size takes one pass, from the decoded planes to the window. Any other is turned
//! into RGB, scaled across, and then scaled down by the pass that fills the window.

#![expect(unsafe_code, reason = "dispatches shaders that reach memory by address")]

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk;
use ondine_codec::{Format, GpuPlanes};
use ondine_shaders::layout::{
    PresentAcrossPass, PresentColourPass, PresentWindowPass, ShownLayer, ShownPicture,
};
use ondine_shaders::{PRESENT_ACROSS, PRESENT_BUFFER, PRESENT_COLOUR, PRESENT_IMAGE, Shader};
use ondine_stream::display::{ColourSpace, ToRgb};
use ondine_vulkan::{Buffer, Device, Error, Memory, Pipeline, PipelineDesc, Recorder};

use super::kernel::Kernel;
use super::swapchain::{Swapchain, Target};
use super::{Bitmap, Geometry, Layer};

/// Pixels across and down in a workgroup of each shader.
const WORKGROUP: [u32; 2] = [32, 4];

/// What the passes keep from one frame to the next.
pub struct Passes {
    device: Arc<Device>,
    /// By the shader's name and its specialisation constants.
    pipelines: BTreeMap<(&'static str, Vec<u32>), Arc<Pipeline>>,
    scaler: Option<Scaler>,
    /// The bitmaps of the last scene, and their copies on the device.
    bitmaps: Vec<(Arc<Bitmap>, Buffer)>,
    /// A [`ShownLayer`] for each.
    layers: Option<Buffer>,
}

/// The memory for scaling from one size to another.
struct Scaler {
    source_size: [u32; 2],
    size: [u32; 2],
    /// The upright picture in RGB, and the same with its rows scaled.
    source: Buffer,
    rows: Buffer,
    /// Across and down, each with its [`Kernel::quads`].
    kernels: [(Buffer, u32); 2],
}

/// The passes of one frame, which lack only the picture's planes and the image to draw into.
pub struct Drawing<'a> {
    picture: Option<(Format, Geometry)>,
    /// With the pipelines that convert and that scale across.
    scaling: Option<(&'a Scaler, [Arc<Pipeline>; 2])>,
    window: Arc<Pipeline>,
    constants: PresentWindowPass,
    window_size: [u32; 2],
}

impl Passes {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            device: device.clone(),
            pipelines: BTreeMap::new(),
            scaler: None,
            bitmaps: Vec::new(),
            layers: None,
        }
    }

    /// Gets ready to draw a scene into one of `swapchain`'s images. The last drawing's work has ended.
    pub fn prepare(
        &mut self,
        picture: Option<(Format, Geometry)>,
        layers: &[Layer],
        swapchain: &Swapchain,
    ) -> Result<Drawing<'_>, Error> {
        let (window_size, packing) = (swapchain.size, swapchain.packing);
        let place = picture.map(|(_, geometry)| geometry.place(window_size)).unwrap_or_default();
        let source_size = picture.map_or(place.size, |(_, geometry)| geometry.upright_size());
        let is_scaled = source_size != place.size;
        let colours = picture.map(|(format, _)| colour_constants(&format, packing.is_hdr()));

        // Without a picture, the variant that scales serves, since it is the same for every format.
        let own_size = colours.filter(|_| !is_scaled);
        let mut variant = own_size.unwrap_or_default().to_vec();
        variant.extend([own_size.is_none(), packing.is_hdr()].map(u32::from));
        let window = if swapchain.is_storage() {
            self.pipeline(&PRESENT_IMAGE, &variant, &[vk::DescriptorType::STORAGE_IMAGE])?
        } else {
            variant.extend([packing.bits, packing.red_is_low.into()]);
            self.pipeline(&PRESENT_BUFFER, &variant, &[])?
        };
        let mut constants = PresentWindowPass {
            layers: self.upload(layers)?,
            layer_count: self.bitmaps.len() as u32,
            window_size: halves(window_size),
            corner: halves(place.corner),
            size: halves(place.size),
            ..PresentWindowPass::default()
        };

        let kept =
            self.scaler.take().filter(|it| (it.source_size, it.size) == (source_size, place.size));
        let mut scaling = None;
        if let Some(colours) = colours.filter(|_| is_scaled) {
            let pipelines = [
                self.pipeline(&PRESENT_COLOUR, &colours, &[])?,
                self.pipeline(&PRESENT_ACROSS, &[], &[])?,
            ];
            let scaler =
                kept.map_or_else(|| Scaler::new(&self.device, source_size, place.size), Ok)?;
            let scaler = &*self.scaler.insert(scaler);
            let (down, quads) = &scaler.kernels[1];
            (constants.rows, constants.kernel, constants.quads) =
                (scaler.rows.address(), down.address(), *quads);
            scaling = Some((scaler, pipelines));
        }
        Ok(Drawing { picture, scaling, window, constants, window_size })
    }

    fn pipeline(
        &mut self,
        shader: &Shader,
        constants: &[u32],
        images: &[vk::DescriptorType],
    ) -> Result<Arc<Pipeline>, Error> {
        let Shader { name, spirv, .. } = *shader;
        let variant = (name, constants.to_vec());
        if let Some(pipeline) = self.pipelines.get(&variant) {
            return Ok(pipeline.clone());
        }
        let desc = PipelineDesc { name, spirv, constants, full_subgroups: false, images };
        // SAFETY: the code is this project's own, compiled for the features that every device enables.
        let pipeline = Arc::new(unsafe { Pipeline::new(&self.device, &desc) }?);
        self.pipelines.insert(variant, pipeline.clone());
        Ok(pipeline)
    }

    /// Copies the bitmaps that are new to the device, and returns the address of the table of layers.
    fn upload(&mut self, layers: &[Layer]) -> Result<u64, Error> {
        let mut old = std::mem::take(&mut self.bitmaps);
        let mut table = Vec::new();
        for Layer { bitmap, corner } in layers.iter().filter(|it| !it.bitmap.size.contains(&0)) {
            let [width, height] = bitmap.size;
            let bytes = bitmap.pixels[..width as usize * height as usize].as_flattened();
            let same = old.iter().position(|(kept, _)| Arc::ptr_eq(kept, bitmap));
            let is_gone = |kept| !layers.iter().any(|layer| Arc::ptr_eq(&layer.bitmap, kept));
            let spare = old.iter().position(|(kept, it)| it.size() >= bytes.len() && is_gone(kept));
            let mut buffer = match same.or(spare) {
                Some(index) => old.swap_remove(index).1,
                None => Buffer::new(&self.device, bytes.len(), Memory::Upload)?,
            };
            if same.is_none() {
                buffer.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
            }
            table.push(ShownLayer { pixels: buffer.address(), corner: *corner, size: bitmap.size });
            self.bitmaps.push((bitmap.clone(), buffer));
        }
        // Newer software drivers read the entry after the last, even when there are no layers.
        table.push(ShownLayer::default());
        let table: &[u8] = bytemuck::cast_slice(&table);
        let kept = self.layers.take().filter(|buffer| buffer.size() >= table.len());
        let buffer =
            kept.map_or_else(|| Buffer::new(&self.device, table.len(), Memory::Upload), Ok)?;
        let buffer = self.layers.insert(buffer);
        buffer.bytes_mut()[..table.len()].copy_from_slice(table);
        Ok(buffer.address())
    }
}

impl Drawing<'_> {
    /// Records the passes.
    ///
    /// # Safety
    ///
    /// `planes` hold the picture that this was prepared for, and `target` is of that swapchain. They and
    /// the [`Passes`] are left alone until the work ends.
    pub unsafe fn record(
        &self,
        recorder: &mut Recorder<'_>,
        planes: Option<GpuPlanes>,
        target: Target<'_>,
    ) {
        let mut constants = self.constants;
        match self.picture.zip(planes) {
            Some(((format, geometry), planes)) => {
                constants.picture = shown_picture(&format, geometry, &planes);
                if let Some((scaler, pipelines)) = &self.scaling {
                    // SAFETY: the scaler was made for the picture's size.
                    unsafe { scaler.record(recorder, pipelines, constants.picture) };
                }
            }
            None => constants.size = 0,
        }
        // SAFETY: the pipeline was chosen for the kind of target, and each buffer has the size that the
        // constants give.
        unsafe {
            match target {
                Target::Image(set) => recorder.bind_images(&self.window, set),
                Target::Buffer(buffer) => constants.target = buffer.address(),
            }
            recorder.dispatch("window", &self.window, &constants, groups(self.window_size));
        }
    }
}

impl Scaler {
    fn new(device: &Arc<Device>, source_size: [u32; 2], size: [u32; 2]) -> Result<Self, Error> {
        let pixels = |width: u32, height: u32| {
            Buffer::new(device, 4 * width as usize * height as usize, Memory::Device)
        };
        let kernel = |axis: usize| {
            let Kernel { quads, words } = Kernel::new(source_size[axis], size[axis]);
            let mut buffer = Buffer::new(device, 4 * words.len(), Memory::Upload)?;
            buffer.bytes_mut().copy_from_slice(bytemuck::cast_slice(&words));
            Ok::<_, Error>((buffer, quads))
        };
        Ok(Self {
            source_size,
            size,
            source: pixels(Kernel::reach(source_size[0]), source_size[1])?,
            rows: pixels(size[0], Kernel::reach(source_size[1]))?,
            kernels: [kernel(0)?, kernel(1)?],
        })
    }

    /// # Safety
    ///
    /// `picture` has the source's size when upright, and it and `self` outlive the work.
    unsafe fn record(
        &self,
        recorder: &mut Recorder<'_>,
        [colour, across]: &[Arc<Pipeline>; 2],
        picture: ShownPicture,
    ) {
        let (kernel, quads) = &self.kernels[0];
        let colouring = PresentColourPass { picture, target: self.source.address() };
        let scaling = PresentAcrossPass {
            source: self.source.address(),
            target: self.rows.address(),
            kernel: kernel.address(),
            source_width: self.source_size[0],
            quads: *quads,
            size: [self.size[0], self.source_size[1]],
        };
        // SAFETY: the buffers were made for these sizes, with room for the filter's reach.
        unsafe {
            recorder.dispatch("colour", colour, &colouring, groups(self.source_size));
            recorder.dispatch("scale across", across, &scaling, groups(scaling.size));
        }
    }
}

/// The specialisation constants of `present_picture.glsl`. An HDR10 window takes its pictures as they are.
fn colour_constants(format: &Format, window_is_hdr: bool) -> [u32; 4] {
    let space = if window_is_hdr { ColourSpace::DISPLAY } else { ColourSpace::of(&format.colour) };
    [format.sampling as u32, (format.depth > 8).into(), space.transfer as u32, space.gamut as u32]
}

fn shown_picture(format: &Format, geometry: Geometry, planes: &GpuPlanes) -> ShownPicture {
    let ToRgb { luma_gain, luma_offset, neutral, factors } = ToRgb::of(format);
    let [luma, cb, cr] = planes.addresses;
    ShownPicture {
        luma,
        cb,
        cr,
        size: halves([format.width, format.height]),
        strides: halves([0, 1].map(|plane| planes.strides[plane] / format.sample_bytes() as u32)),
        site: halves(format.colour.siting.half_samples().into()),
        orientation: geometry.orientation_flags(),
        luma_gain,
        luma_offset,
        neutral,
        factors,
        unused: 0,
    }
}

/// Two numbers in a word. No side of a picture or of a swapchain exceeds 16 bits.
fn halves([low, high]: [u32; 2]) -> u32 {
    low | high << 16
}

fn groups([width, height]: [u32; 2]) -> [u32; 3] {
    [width.div_ceil(WORKGROUP[0]), height.div_ceil(WORKGROUP[1]), 1]
}
