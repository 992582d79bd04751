//! Which Vulkan images can hold a picture, and how their texels lie in a buffer.
//!
//! An encoder samples the images that allow it. All others are copied. That is exact for every format,
//! sRGB and multi-planar ones included, and asks of an image only the usage that a swapchain or a render
//! target can have.

use ondine_vulkan::ash::vk;
use ondine_vulkan::{Buffer, Commands, Device, Image, ImageView, Recorder, Region};

use crate::{Error, Format, ImageFault, Layout};

/// A value of a timeline semaphore.
#[derive(Clone, Copy, Debug)]
pub struct TimelinePoint {
    /// The semaphore. A binary one serves too, and its value is ignored.
    pub semaphore: vk::Semaphore,
    /// The value.
    pub value: u64,
}

/// How work on an image reaches the device. Neither way waits for it.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// Recorded into the caller's command buffer, outside any render pass. It replaces the bound
    /// compute pipeline and the push constants. Encoding from a sampled image also replaces the
    /// descriptor sets that are bound for compute.
    Record(vk::CommandBuffer),
    /// Submitted to the device's queue.
    Submit {
        /// What the work waits for.
        wait: Option<TimelinePoint>,
        /// What it signals when it has ended.
        signal: Option<TimelinePoint>,
    },
}

impl Work {
    /// # Safety
    ///
    /// The handles are `device`'s, and whatever `record` uses outlives the work.
    pub(super) unsafe fn start(
        self,
        device: &Device,
        commands: &mut Commands,
        record: impl FnOnce(&mut Recorder<'_>),
    ) -> Result<(), Error> {
        let describe = |point: Option<TimelinePoint>| match point {
            Some(point) if point.semaphore == vk::Semaphore::null() => Err(ImageFault::Null),
            _ => Ok(point.map(|point| {
                vk::SemaphoreSubmitInfo::default()
                    .semaphore(point.semaphore)
                    .value(point.value)
                    .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            })),
        };
        match self {
            Self::Record(raw) if raw == vk::CommandBuffer::null() => Err(ImageFault::Null)?,
            // SAFETY: the caller vouches for the command buffer.
            Self::Record(raw) => record(&mut unsafe { Recorder::borrow(device, raw) }),
            // SAFETY: the caller vouches for the semaphores and for what is recorded.
            Self::Submit { wait, signal } => unsafe {
                commands.submit(
                    describe(wait)?.as_slice(),
                    describe(signal)?.as_slice(),
                    record,
                )?;
            },
        }
        Ok(())
    }
}

/// Images that have been found fit for a picture, and its place in a buffer.
pub struct Transfer<'a> {
    pub images: &'a [Image],
    usage: vk::ImageUsageFlags,
    /// [`Layout::Rgba`], [`Layout::Bgra`] or [`Layout::SemiPlanar`].
    pub layout: Layout,
    /// Of a sample. An RGB pixel of 10 bits is packed into a word.
    pub depth: u8,
    /// The bytes in a row of either plane, and from the first plane to the second.
    pub stride: usize,
    pub plane_bytes: usize,
    pub bytes: usize,
    regions: [Region; 2],
    planes: usize,
}

impl<'a> Transfer<'a> {
    /// Images to encode from, by sampling if they all allow that and otherwise by a copy.
    pub fn for_reading(images: &'a [Image], format: &Format) -> Result<Self, ImageFault> {
        type Usage = vk::ImageUsageFlags;
        let is_sampled =
            images.iter().all(|it| it.usage.contains(Usage::SAMPLED) && samples_exactly(it.format));
        Self::new(images, format, if is_sampled { Usage::SAMPLED } else { Usage::TRANSFER_SRC })
    }

    /// `usage` says whether the images are sampled, or which way the copy goes.
    pub fn new(
        images: &'a [Image],
        format: &Format,
        usage: vk::ImageUsageFlags,
    ) -> Result<Self, ImageFault> {
        let (layout, depth) = contents(images, format)?;
        let planes = layout.planes(format);
        let texel_bytes = match layout {
            Layout::SemiPlanar => [format.sample_bytes(), 2 * format.sample_bytes()],
            _ => [if depth == 16 { 8 } else { 4 }; 2],
        };
        // The shaders reach up to eight samples past the end of a row.
        let stride =
            (format.plane_size(planes - 1).0 * texel_bytes[planes - 1]).next_multiple_of(64);
        let plane_bytes = stride * format.height as usize;
        let aspects = match planes > images.len() {
            true => [vk::ImageAspectFlags::PLANE_0, vk::ImageAspectFlags::PLANE_1],
            false => [vk::ImageAspectFlags::COLOR; 2],
        };
        let regions = [0, 1].map(|plane| {
            let (width, height) = format.plane_size(plane);
            Region {
                aspect: aspects[plane],
                extent: vk::Extent2D { width: width as u32, height: height as u32 },
                offset: plane * plane_bytes,
                row_length: (stride / texel_bytes[plane]) as u32,
            }
        });
        for (image, region) in images.iter().zip(&regions) {
            check(image, region.extent, usage)?;
        }
        let bytes = (planes - 1) * plane_bytes + format.plane_size(planes - 1).1 * stride;
        Ok(Self { images, usage, layout, depth, stride, plane_bytes, bytes, regions, planes })
    }

    /// The layout of the texels in a buffer.
    pub fn texel_layout(&self) -> Layout {
        match (self.layout, self.depth) {
            (Layout::Rgba, 10) => Layout::Rgb10,
            (Layout::Bgra, 10) => Layout::Bgr10,
            (layout, _) => layout,
        }
    }

    pub fn is_sampled(&self) -> bool {
        self.usage == vk::ImageUsageFlags::SAMPLED
    }

    /// The first image and the last, as `import_image.comp` samples them.
    pub fn views(&self) -> [ImageView; 2] {
        [&self.images[0], &self.images[self.images.len() - 1]].map(|image| ImageView {
            image: image.raw,
            format: image.format,
            aspect: vk::ImageAspectFlags::COLOR,
            layer: image.layer,
            layout: image.sampling_layout(),
        })
    }

    /// What to say when the images hold something else than was expected.
    pub fn mismatch(&self) -> ImageFault {
        ImageFault::Mismatch(self.images[0].format)
    }

    /// # Safety
    ///
    /// The images are described truly, and they and `buffer` outlive the work.
    pub unsafe fn read(&self, recorder: &mut Recorder<'_>, buffer: &Buffer) {
        for (image, regions) in self.copies(buffer) {
            // SAFETY: the regions were checked against the images, and `copies` checks the buffer.
            unsafe { recorder.read_image(image, regions, buffer) };
        }
    }

    /// # Safety
    ///
    /// As for [`Self::read`].
    pub unsafe fn write(&self, recorder: &mut Recorder<'_>, buffer: &Buffer) {
        for (image, regions) in self.copies(buffer) {
            // SAFETY: as in `read`.
            unsafe { recorder.write_image(image, regions, buffer) };
        }
    }

    fn copies(&self, buffer: &Buffer) -> impl Iterator<Item = (&Image, &[Region])> {
        assert!(self.bytes <= buffer.size());
        self.images.iter().zip(self.regions[..self.planes].chunks(self.planes / self.images.len()))
    }
}

/// Whether sampling gives code values unchanged. It would linearise sRGB and convert multi-planar
/// YCbCr, and another view of those needs a flag that the image may not have been made with.
fn samples_exactly(format: vk::Format) -> bool {
    use vk::Format as F;
    matches!(
        format,
        F::R8G8B8A8_UNORM
            | F::A8B8G8R8_UNORM_PACK32
            | F::B8G8R8A8_UNORM
            | F::A2B10G10R10_UNORM_PACK32
            | F::A2R10G10B10_UNORM_PACK32
            | F::R16G16B16A16_UNORM
            | F::R8_UNORM
            | F::R8G8_UNORM
            | F::R16_UNORM
            | F::R16G16_UNORM
    )
}

/// The layout and the depth in which images hold a picture of `format`.
fn contents(images: &[Image], format: &Format) -> Result<(Layout, u8), ImageFault> {
    use vk::Format as F;

    use crate::Sampling::{Yuv420, Yuv422, Yuv444};
    // Separate planes serve any sampling of YCbCr.
    let (first, sampling, bits) = match images {
        [image] => match image.format {
            F::R8G8B8A8_UNORM
            | F::R8G8B8A8_SRGB
            | F::A8B8G8R8_UNORM_PACK32
            | F::A8B8G8R8_SRGB_PACK32 => return Ok((Layout::Rgba, 8)),
            F::B8G8R8A8_UNORM | F::B8G8R8A8_SRGB => return Ok((Layout::Bgra, 8)),
            F::A2B10G10R10_UNORM_PACK32 => return Ok((Layout::Rgba, 10)),
            F::A2R10G10B10_UNORM_PACK32 => return Ok((Layout::Bgra, 10)),
            F::R16G16B16A16_UNORM => return Ok((Layout::Rgba, 16)),
            F::G8_B8R8_2PLANE_420_UNORM => (image, Yuv420, 8),
            F::G8_B8R8_2PLANE_422_UNORM => (image, Yuv422, 8),
            F::G8_B8R8_2PLANE_444_UNORM => (image, Yuv444, 8),
            F::G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16 => (image, Yuv420, 10),
            F::G10X6_B10X6R10X6_2PLANE_422_UNORM_3PACK16 => (image, Yuv422, 10),
            F::G10X6_B10X6R10X6_2PLANE_444_UNORM_3PACK16 => (image, Yuv444, 10),
            F::G16_B16R16_2PLANE_420_UNORM => (image, Yuv420, 16),
            F::G16_B16R16_2PLANE_422_UNORM => (image, Yuv422, 16),
            F::G16_B16R16_2PLANE_444_UNORM => (image, Yuv444, 16),
            other => return Err(ImageFault::Format(other)),
        },
        [luma, chroma] => match (luma.format, chroma.format) {
            (F::R8_UNORM, F::R8G8_UNORM) => (luma, format.sampling, 8),
            (F::R10X6_UNORM_PACK16, F::R10X6G10X6_UNORM_2PACK16) => (luma, format.sampling, 10),
            (F::R16_UNORM, F::R16G16_UNORM) => (luma, format.sampling, 16),
            (F::R8_UNORM | F::R10X6_UNORM_PACK16 | F::R16_UNORM, other) | (other, _) => {
                return Err(ImageFault::Format(other));
            }
        },
        _ => return Err(ImageFault::Count(images.len())),
    };
    // Samples lie in the high bits, so 16 of them hold any deep picture, as capture APIs use them.
    let depth_fits = bits == format.depth || bits == 16 && format.depth > 8;
    if depth_fits && sampling == format.sampling && Layout::SemiPlanar.check(format).is_ok() {
        Ok((Layout::SemiPlanar, format.depth))
    } else {
        Err(ImageFault::Mismatch(first.format))
    }
}

fn check(
    image: &Image,
    vk::Extent2D { width, height }: vk::Extent2D,
    usage: vk::ImageUsageFlags,
) -> Result<(), ImageFault> {
    let reads = usage != vk::ImageUsageFlags::TRANSFER_DST;
    if image.raw == vk::Image::null() {
        Err(ImageFault::Null)
    } else if image.extent.width < width || image.extent.height < height {
        Err(ImageFault::Small { width, height })
    } else if !image.usage.contains(usage) {
        Err(ImageFault::Usage(usage))
    } else if reads && image.layout == vk::ImageLayout::UNDEFINED {
        Err(ImageFault::Layout(image.layout))
    } else if let vk::ImageLayout::UNDEFINED | vk::ImageLayout::PREINITIALIZED = image.final_layout
    {
        Err(ImageFault::Layout(image.final_layout))
    } else {
        Ok(())
    }
}
