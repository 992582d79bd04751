//! The first pass, which reads a picture where it lies, scales it and converts it to the coded planes.

use std::sync::Arc;

use ondine_shaders::layout::{
    IMPORT_TILE, IS_BLUE_FIRST, ImportPass, KEEPS_RGB, KEEPS_YCBCR, SCALED_TILE,
};
use ondine_shaders::{IMPORT, IMPORT_IMAGE};
use ondine_vulkan::ash::vk;
use ondine_vulkan::{Buffer, Commands, ImageSet, Memory, Pipeline, Recorder};

use super::Gpu;
use super::image::Transfer;
use super::layout::{SampleLayout, pair};
use crate::colour::{ToYcbcr, downsampling_taps};
use crate::scale::Scaling;
use crate::{Error, Format, Layout, Parameters, Sampling};

/// Where a frame's picture lies.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    /// Where it was uploaded to.
    Uploaded,
    /// In one plane of imported memory. Its device address and its stride are multiples of four.
    Mapped { address: u64, stride: usize },
    /// In images. They are foreign if something outside Vulkan owns them before and after the work.
    Images { transfer: &'a Transfer<'a>, are_foreign: bool },
}

/// All that tells one compiled import pass from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImportVariant {
    /// Never one with blue first, which is a flag.
    pub layout: Layout,
    pub is_deep: bool,
    pub scales: bool,
    pub samples_images: bool,
}

impl ImportVariant {
    /// Each one that some encoder can use.
    pub fn all() -> impl Iterator<Item = Self> {
        use Layout::*;
        let each = |layout| {
            (0..8).map(move |bits| Self {
                layout,
                is_deep: bits & 1 != 0,
                scales: bits & 2 != 0,
                samples_images: bits & 4 != 0,
            })
        };
        let variants = [Planar, SemiPlanar, PlanarRgb, Rgba, Rgb, Rgb10].into_iter().flat_map(each);
        variants.filter(|variant| match variant.layout {
            SemiPlanar | Rgba => true,
            _ if variant.samples_images => false,
            Planar => variant.scales,
            Rgb10 => variant.is_deep,
            _ => true,
        })
    }

    /// The others that images can take, if uploaded pictures of this depth take this one.
    fn for_images(self, depth: u8) -> Vec<Self> {
        let sampled = |layout| Self { layout, samples_images: true, ..self };
        match (self.layout, depth) {
            (Layout::Rgba, 10) => {
                vec![sampled(Layout::Rgba), Self { layout: Layout::Rgb10, ..self }]
            }
            (Layout::Rgba | Layout::Rgb10, _) => vec![sampled(Layout::Rgba)],
            (Layout::SemiPlanar, _) => vec![sampled(Layout::SemiPlanar)],
            _ => Vec::new(),
        }
    }

    pub fn pipeline(self, gpu: &Gpu) -> Result<Arc<Pipeline>, Error> {
        let constants = [self.layout as u32, self.is_deep.into(), self.scales.into()];
        if self.samples_images {
            let images = [vk::DescriptorType::SAMPLED_IMAGE; 2];
            return gpu.pipeline_with_images(&IMPORT_IMAGE, &constants, &images);
        }
        gpu.pipeline(&IMPORT, &constants)
    }
}

pub struct Import {
    /// The variant for uploaded pictures.
    from_memory: ImportVariant,
    /// The variants that have passed their checks. The first is the one that the last frame was
    /// prepared for.
    checked: Vec<(ImportVariant, Arc<Pipeline>)>,
    constants: ImportPass,
    workgroups: [u32; 3],
    pub upload: Buffer,
    filters: Option<Buffer>,
    /// A copy of images that cannot be sampled.
    texels: Option<Buffer>,
    /// The images that the last frame sampled.
    images: Option<ImageSet>,
    /// The wavelet's planes, when it takes the picture itself and the exact ones are RGB.
    pub ycbcr: Option<Buffer>,
}

impl Import {
    /// The pass from pictures of `source` in `layout`, which is never [`Layout::Planar`] for RGB.
    pub fn new(
        gpu: &Gpu,
        commands: &mut Commands,
        (source, layout): (&Format, Layout),
        scaling: Option<&Scaling>,
        parameters: &Parameters,
        target: &SampleLayout,
    ) -> Result<Self, Error> {
        let format = &parameters.format;
        let planes = layout.planes(source);
        let row_bytes = (0..planes).map(|plane| layout.plane_extent(source, plane).0);
        let stride = row_bytes.max().unwrap_or_default().next_multiple_of(64);
        let plane_bytes = stride * source.height as usize;
        let last_rows = layout.plane_extent(source, planes - 1).1;
        let upload = gpu.buffer((planes - 1) * plane_bytes + last_rows * stride, Memory::Upload)?;
        let filters = gpu.table(&scaling.map(filter_words).unwrap_or_default(), commands)?;

        let matrix = ToYcbcr::new(format);
        let (across, down) = format.sampling.shifts(1);
        let (site_x, site_y) = format.colour.siting.half_samples();
        let nibbles =
            |taps: [i32; 4]| taps.iter().rfold(0, |packed, &tap| packed << 4 | tap as usize);
        let keeps_rgb = format.sampling == Sampling::Rgb;
        let keeps_ycbcr = !(keeps_rgb && parameters.is_predicted());
        let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
        let constants = ImportPass {
            source: upload.address(),
            filters: filters.as_ref().map_or(0, Buffer::address),
            source_plane_words: plane_bytes as u32 / 4,
            source_stride: stride as u32 / 4,
            luma: target.planes[0],
            chroma: target.planes[1],
            second_chroma_start: target.planes[2].start,
            factors: matrix.factors,
            black: matrix.offsets[0],
            depth: format.depth.into(),
            shifts: pair((across as usize, down as usize)),
            taps: pair((
                nibbles(downsampling_taps(across, site_x)),
                nibbles(downsampling_taps(down, site_y)),
            )),
            flags: flag(keeps_ycbcr, KEEPS_YCBCR)
                | flag(keeps_rgb, KEEPS_RGB)
                | flag(layout != layout.red_first(), IS_BLUE_FIRST),
            ..ImportPass::default()
        };
        let scales = scaling.is_some();
        let [width, height] = if scales { SCALED_TILE } else { IMPORT_TILE };
        let has_chroma_workgroups =
            keeps_ycbcr && format.sampling.planes() > 1 && !(scales && layout.holds_rgb(source));
        let from_memory = ImportVariant {
            layout: layout.red_first(),
            is_deep: format.depth > 8,
            scales,
            samples_images: false,
        };
        let mut checked = vec![(from_memory, gpu.checked_import(from_memory)?)];
        // A check runs on the queue and waits for it. The owner of a borrowed queue is promised that
        // recording a frame does neither, so its checks cannot be left until the first frame.
        if gpu.device.is_borrowed() {
            for variant in from_memory.for_images(format.depth) {
                match gpu.checked_import(variant) {
                    Ok(pipeline) => checked.push((variant, pipeline)),
                    // The verdict is kept, and refuses only the frames that need this variant.
                    Err(Error::WrongAnswer { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(Self {
            from_memory,
            checked,
            constants,
            workgroups: [
                format.width.div_ceil(width),
                format.height.div_ceil(height),
                1 + u32::from(has_chroma_workgroups),
            ],
            upload,
            filters,
            texels: None,
            images: None,
            ycbcr: (keeps_rgb && keeps_ycbcr)
                .then(|| gpu.buffer(target.bytes, Memory::Device))
                .transpose()?,
        })
    }

    /// The byte at which `plane` starts in the buffer for uploads, and its stride in bytes.
    pub fn place(&self, plane: usize) -> (usize, usize) {
        let ImportPass { source_plane_words, source_stride, .. } = self.constants;
        (4 * plane * source_plane_words as usize, 4 * source_stride as usize)
    }

    /// Makes what a frame from `pixels` needs.
    ///
    /// # Safety
    ///
    /// The last frame's work has ended, and any images are described truly.
    pub unsafe fn prepare(&mut self, gpu: &Gpu, pixels: Pixels<'_>) -> Result<(), Error> {
        let mut variant = self.from_memory;
        match pixels {
            Pixels::Uploaded | Pixels::Mapped { .. } => {}
            Pixels::Images { transfer, .. } if transfer.is_sampled() => {
                (variant.layout, variant.samples_images) = (transfer.layout.red_first(), true);
                let (kind, views) = (vk::DescriptorType::SAMPLED_IMAGE, transfer.views());
                // SAFETY: the transfer has checked the images' formats and usage.
                unsafe {
                    match &mut self.images {
                        Some(images) => images.replace(&views)?,
                        None => self.images = Some(ImageSet::new(&gpu.device, kind, &views)?),
                    }
                }
            }
            Pixels::Images { transfer, .. } => {
                variant.layout = transfer.texel_layout().red_first();
                if self.texels.is_none() {
                    self.texels = Some(gpu.buffer(transfer.bytes, Memory::Device)?);
                }
            }
        }
        match self.checked.iter().position(|&(it, _)| it == variant) {
            Some(index) => self.checked.swap(0, index),
            None => self.checked.insert(0, (variant, gpu.checked_import(variant)?)),
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `pixels` have been prepared, and they, `exact` and `self` outlive the work.
    pub unsafe fn record(&self, recorder: &mut Recorder<'_>, pixels: Pixels<'_>, exact: &Buffer) {
        let target = self.ycbcr.as_ref().unwrap_or(exact).address();
        let constants = ImportPass { target, rgb_target: exact.address(), ..self.constants };
        let pipeline = &self.checked[0].1;
        let dispatch = |recorder: &mut Recorder<'_>, constants: ImportPass| {
            // SAFETY: the constants come from the layouts that sized the buffers, and the shader reads
            // no word that holds none of the source's samples.
            unsafe { recorder.dispatch("import", pipeline, &constants, self.workgroups) };
        };
        match pixels {
            Pixels::Uploaded => dispatch(recorder, constants),
            Pixels::Mapped { address, stride } => {
                let source_stride = stride as u32 / 4;
                dispatch(recorder, ImportPass { source: address, source_stride, ..constants });
            }
            Pixels::Images { transfer, are_foreign } if transfer.is_sampled() => {
                let images = self.images.as_ref().expect("the images were prepared");
                // SAFETY: the set was made for these images, in the layouts that they are sampled in.
                unsafe {
                    recorder.sample_images(transfer.images, are_foreign, |recorder| {
                        recorder.bind_images(pipeline, images);
                        dispatch(recorder, constants);
                    });
                }
            }
            Pixels::Images { transfer, .. } => {
                let texels = self.texels.as_ref().expect("the images were prepared");
                // SAFETY: the caller vouches for the images.
                unsafe { transfer.read(recorder, texels) };
                let constants = ImportPass {
                    source: texels.address(),
                    source_stride: transfer.stride as u32 / 4,
                    source_plane_words: transfer.plane_bytes as u32 / 4,
                    ..constants
                };
                dispatch(recorder, constants);
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        let optional = [&self.filters, &self.texels, &self.ycbcr].into_iter().flatten();
        optional.chain([&self.upload]).map(Buffer::size).sum()
    }
}

/// The filters as `scale.glsl` reads them.
fn filter_words(scaling: &Scaling) -> Vec<u32> {
    const HEADER_WORDS: usize = 8;
    let mut words = vec![0; HEADER_WORDS];
    for (number, filter) in scaling.filters.as_flattened().iter().enumerate() {
        (words[2 * number], words[2 * number + 1]) = (words.len() as u32, filter.taps as u32);
        for (index, &first) in filter.firsts.iter().enumerate() {
            words.push(first as u32);
            words.extend(filter.weights(index).iter().map(|&weight| i32::from(weight) as u32));
        }
    }
    words
}
