//! A swapchain, whose images a shader writes directly where that is allowed, and otherwise through a buffer.

#![expect(unsafe_code, reason = "Vulkan's window system calls")]

use std::sync::Arc;

use ash::{khr, vk};
use ondine_vulkan::{Buffer, Commands, Error, ImageSet, ImageView, Memory, Recorder, Role};

use super::surface::{Packing, Surface};

/// A hidden window may never give an image, and the player must still answer its keys.
const ACQUIRE_TIMEOUT_NS: u64 = 100_000_000;

/// What came of trying to show a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PresentResult {
    Shown,
    /// It was shown, but a new swapchain would do better, as by letting the display read it directly.
    Suboptimal,
    NoImageFree,
    /// The window has changed, and needs a new swapchain.
    OutOfDate,
}

/// Where a shader draws the window.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Image(&'a ImageSet),
    /// A word for each pixel, in the swapchain's [`Packing`].
    Buffer(&'a Buffer),
}

pub struct Swapchain {
    pub size: [u32; 2],
    pub packing: Packing,
    raw: vk::SwapchainKHR,
    functions: khr::swapchain::Device,
    images: Vec<vk::Image>,
    /// One for each image, if shaders can write them.
    sets: Vec<ImageSet>,
    /// If they cannot.
    staging: Option<Buffer>,
    /// One for each image, signalled when it is filled, and a last one for acquiring.
    semaphores: Vec<vk::Semaphore>,
    surface: Arc<Surface>,
}

impl Swapchain {
    /// The surface's only swapchain, unless the window has no area.
    pub fn new(
        surface: &Arc<Surface>,
        window_size: [u32; 2],
        prefers_hdr: bool,
    ) -> Result<Option<Self>, Error> {
        let Some((info, packing)) = surface.swapchain_info(window_size, prefers_hdr)? else {
            return Ok(None);
        };
        let (device, size) = (&surface.device, [info.image_extent.width, info.image_extent.height]);
        let (format, usage) = (info.image_format, info.image_usage);
        tracing::debug!("swapchain {size:?}, {format:?}, {usage:?}, {:?}", info.present_mode);
        let functions =
            khr::swapchain::Device::new(device.adapter().instance().raw(), device.raw());
        let mut swapchain = Self {
            size,
            packing,
            // SAFETY: `info` is within the surface's capabilities.
            raw: unsafe { functions.create_swapchain(&info, None) }?,
            functions,
            images: Vec::new(),
            sets: Vec::new(),
            staging: None,
            semaphores: Vec::new(),
            surface: surface.clone(),
        };
        // SAFETY: the swapchain has just been made, and `drop` destroys the semaphores.
        unsafe {
            swapchain.images = swapchain.functions.get_swapchain_images(swapchain.raw)?;
            for _ in 0..=swapchain.images.len() {
                let semaphore = device.raw().create_semaphore(&Default::default(), None)?;
                swapchain.semaphores.push(semaphore);
            }
        }
        if usage == vk::ImageUsageFlags::STORAGE {
            let set = |&image| {
                let (aspect, layout) = (vk::ImageAspectFlags::COLOR, vk::ImageLayout::GENERAL);
                let view = ImageView { image, format, aspect, layer: 0, layout };
                // SAFETY: the images were made for storage in this format.
                unsafe { ImageSet::new(device, vk::DescriptorType::STORAGE_IMAGE, &[view]) }
            };
            swapchain.sets = swapchain.images.iter().map(set).collect::<Result<_, _>>()?;
        } else {
            let bytes = 4 * size[0] as usize * size[1] as usize;
            swapchain.staging = Some(Buffer::new(device, bytes, Memory::Device)?);
        }
        Ok(Some(swapchain))
    }

    /// Whether its targets are [images](Target::Image).
    pub fn is_storage(&self) -> bool {
        self.staging.is_none()
    }

    /// Submits what `draw` records, and presents the image that it fills. The work is waited for only
    /// after that, so the GPU goes from it to the display with no help from this thread.
    pub fn present(
        &mut self,
        commands: &mut Commands,
        draw: impl FnOnce(&mut Recorder<'_>, Target<'_>),
    ) -> Result<PresentResult, Error> {
        let (acquired, no_fence) = (self.semaphores[self.images.len()], vk::Fence::null());
        // SAFETY: the submission that last waited for this semaphore has ended.
        let (index, was_suboptimal) = match unsafe {
            self.functions.acquire_next_image(self.raw, ACQUIRE_TIMEOUT_NS, acquired, no_fence)
        } {
            Ok(found) => found,
            Err(vk::Result::TIMEOUT | vk::Result::NOT_READY) => {
                return Ok(PresentResult::NoImageFree);
            }
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => return Ok(PresentResult::OutOfDate),
            Err(error) => return Err(error.into()),
        };
        let filled = [self.semaphores[index as usize]];
        let at = |semaphore, stage| {
            [vk::SemaphoreSubmitInfo::default().semaphore(semaphore).stage_mask(stage)]
        };
        let (waits, signals) =
            (at(acquired, self.writing().0), at(filled[0], vk::PipelineStageFlags2::ALL_COMMANDS));
        // SAFETY: the work is waited for below, whatever comes of presenting.
        unsafe {
            commands.submit(&waits, &signals, |recorder| self.fill(recorder, index as usize, draw))
        }?;
        let (swapchains, indices) = ([self.raw], [index]);
        let info = vk::PresentInfoKHR::default()
            .wait_semaphores(&filled)
            .swapchains(&swapchains)
            .image_indices(&indices);
        // SAFETY: the image is acquired and in the layout for presenting, and the queue is locked.
        let presented = unsafe {
            self.functions.queue_present(*self.surface.device.queue(Role::General).lock(), &info)
        };
        commands.wait()?;
        match presented {
            Ok(is_suboptimal) if is_suboptimal || was_suboptimal => Ok(PresentResult::Suboptimal),
            Ok(_) => Ok(PresentResult::Shown),
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => Ok(PresentResult::OutOfDate),
            Err(error) => Err(error.into()),
        }
    }

    /// The stage that writes an image, its access, and the layout that it needs.
    fn writing(&self) -> (vk::PipelineStageFlags2, vk::AccessFlags2, vk::ImageLayout) {
        use vk::{AccessFlags2 as Access, ImageLayout as Layout, PipelineStageFlags2 as Stage};
        match self.is_storage() {
            true => (Stage::COMPUTE_SHADER, Access::SHADER_STORAGE_WRITE, Layout::GENERAL),
            false => (Stage::ALL_TRANSFER, Access::TRANSFER_WRITE, Layout::TRANSFER_DST_OPTIMAL),
        }
    }

    /// Records all that an acquired image needs before it can be presented.
    fn fill(
        &self,
        recorder: &mut Recorder<'_>,
        index: usize,
        draw: impl FnOnce(&mut Recorder<'_>, Target<'_>),
    ) {
        let (image, colour) = (self.images[index], vk::ImageAspectFlags::COLOR);
        let (stage, access, layout) = self.writing();
        let (device, raw) = (self.surface.device.raw(), recorder.raw());
        let whole =
            vk::ImageSubresourceRange::default().aspect_mask(colour).level_count(1).layer_count(1);
        let change_layout = |barrier: vk::ImageMemoryBarrier2<'_>| {
            let barriers = [barrier.image(image).subresource_range(whole).src_stage_mask(stage)];
            let dependency = vk::DependencyInfo::default().image_memory_barriers(&barriers);
            // SAFETY: the command buffer is recording, and the image has been acquired.
            unsafe { device.cmd_pipeline_barrier2(raw, &dependency) };
        };
        let barrier = vk::ImageMemoryBarrier2::default();
        change_layout(barrier.dst_stage_mask(stage).dst_access_mask(access).new_layout(layout));
        if let Some(pixels) = &self.staging {
            draw(recorder, Target::Buffer(pixels));
            recorder.barrier();
            let layer = vk::ImageSubresourceLayers::default().aspect_mask(colour).layer_count(1);
            let region = vk::BufferImageCopy::default()
                .image_subresource(layer)
                .image_extent(vk::Extent3D { width: self.size[0], height: self.size[1], depth: 1 });
            // SAFETY: the buffer was made for the image's size.
            unsafe { device.cmd_copy_buffer_to_image(raw, pixels.raw(), image, layout, &[region]) };
        } else {
            draw(recorder, Target::Image(&self.sets[index]));
        }
        change_layout(
            barrier
                .src_access_mask(access)
                .dst_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
                .old_layout(layout)
                .new_layout(vk::ImageLayout::PRESENT_SRC_KHR),
        );
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        let device = &self.surface.device;
        // SAFETY: once the queue is idle, or the device lost, nothing uses the images or semaphores.
        unsafe {
            device.raw().queue_wait_idle(*device.queue(Role::General).lock()).ok();
            self.sets.clear();
            self.functions.destroy_swapchain(self.raw, None);
            self.semaphores
                .iter()
                .for_each(|&semaphore| device.raw().destroy_semaphore(semaphore, None));
        }
    }
}
