//! A window's surface, and a swapchain whose images are filled by copying from a buffer.

#![expect(unsafe_code, reason = "Vulkan's window system calls")]

use std::sync::Arc;

use ash::{khr, vk};
use ondine_vulkan::{Buffer, Commands, Device, Error, Recorder, Role};
use winit::raw_window_handle::{HasDisplayHandle, HasWindowHandle};
use winit::window::Window;

/// A hidden window may never give an image, and the player must still answer its keys.
const ACQUIRE_TIMEOUT_NS: u64 = 100_000_000;
const COPY_STAGE: vk::PipelineStageFlags2 = vk::PipelineStageFlags2::ALL_TRANSFER;

/// How a swapchain's pixels fit into a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    format: vk::SurfaceFormatKHR,
    pub bits: u32,
    pub red_is_low: bool,
}

impl Packing {
    /// The first of `offered` that is HDR10, or that is sRGB. A copy keeps the bytes, so it makes no
    /// difference whether a format is named as UNORM or as SRGB.
    fn choose(offered: &[vk::SurfaceFormatKHR], hdr: bool) -> Option<Self> {
        type Space = vk::ColorSpaceKHR;
        let space = if hdr { Space::HDR10_ST2084_EXT } else { Space::SRGB_NONLINEAR };
        offered.iter().filter(|format| format.color_space == space).find_map(|&format| {
            let (bits, red_is_low) = match format.format {
                vk::Format::B8G8R8A8_UNORM | vk::Format::B8G8R8A8_SRGB if !hdr => (8, false),
                vk::Format::R8G8B8A8_UNORM | vk::Format::R8G8B8A8_SRGB if !hdr => (8, true),
                vk::Format::A2R10G10B10_UNORM_PACK32 => (10, false),
                vk::Format::A2B10G10R10_UNORM_PACK32 => (10, true),
                _ => return None,
            };
            Some(Self { format, bits, red_is_low })
        })
    }

    pub fn is_hdr(&self) -> bool {
        self.format.color_space == vk::ColorSpaceKHR::HDR10_ST2084_EXT
    }
}

/// Mailbox waits for the display without queueing, and only immediate does not wait at all.
fn present_mode(offered: &[vk::PresentModeKHR], vsync: bool) -> vk::PresentModeKHR {
    let quickest = [vk::PresentModeKHR::IMMEDIATE, vk::PresentModeKHR::MAILBOX];
    let mut allowed = quickest.into_iter().skip(vsync.into());
    allowed.find(|mode| offered.contains(mode)).unwrap_or(vk::PresentModeKHR::FIFO)
}

pub struct Surface {
    raw: vk::SurfaceKHR,
    functions: khr::surface::Instance,
    device: Arc<Device>,
    _window: Arc<Window>,
    vsync: bool,
}

impl Surface {
    /// The window's surface, unless `device` cannot present to it.
    pub fn new(
        window: Arc<Window>,
        device: &Arc<Device>,
        vsync: bool,
    ) -> Result<Option<Arc<Self>>, Error> {
        let (Ok(display), Ok(handle)) = (window.display_handle(), window.window_handle()) else {
            return Ok(None);
        };
        let instance = device.adapter().instance();
        let needed = ash_window::enumerate_required_extensions(display.as_raw())?;
        // SAFETY: the query has no preconditions, and the names are static strings.
        let is_offered = unsafe {
            let offered = instance.entry().enumerate_instance_extension_properties(None)?;
            let offers =
                |name| offered.iter().any(|known| known.extension_name_as_c_str() == Ok(name));
            needed.iter().all(|&name| offers(std::ffi::CStr::from_ptr(name)))
        };
        if !is_offered || !device.can_present() {
            return Ok(None);
        }
        // SAFETY: the instance enables every surface extension on offer, and the surface keeps the window.
        let raw = unsafe {
            ash_window::create_surface(
                instance.entry(),
                instance.raw(),
                display.as_raw(),
                handle.as_raw(),
                None,
            )
        }?;
        let functions = khr::surface::Instance::new(instance.entry(), instance.raw());
        let surface = Self { raw, functions, device: device.clone(), _window: window, vsync };
        let (physical, family) = (device.adapter().physical(), device.queue(Role::General).family);
        // SAFETY: the surface and the device are of one instance.
        let is_usable = unsafe {
            surface.functions.get_physical_device_surface_support(physical, family, raw)
        }? && surface
            .capabilities()?
            .supported_usage_flags
            .contains(vk::ImageUsageFlags::TRANSFER_DST)
            && surface.packing(false)?.is_some();
        Ok(is_usable.then(|| Arc::new(surface)))
    }

    fn capabilities(&self) -> Result<vk::SurfaceCapabilitiesKHR, vk::Result> {
        // SAFETY: the device supports the surface.
        unsafe {
            self.functions.get_physical_device_surface_capabilities(
                self.device.adapter().physical(),
                self.raw,
            )
        }
    }

    fn packing(&self, prefers_hdr: bool) -> Result<Option<Packing>, vk::Result> {
        // SAFETY: the device supports the surface.
        let offered = unsafe {
            self.functions
                .get_physical_device_surface_formats(self.device.adapter().physical(), self.raw)
        }?;
        Ok(Packing::choose(&offered, prefers_hdr).or(Packing::choose(&offered, false)))
    }
}

impl Drop for Surface {
    fn drop(&mut self) {
        // SAFETY: each swapchain holds its surface, so they are all gone.
        unsafe { self.functions.destroy_surface(self.raw, None) };
    }
}

/// What came of trying to show a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PresentResult {
    Shown,
    NoImageFree,
    /// The window has changed, and needs a new swapchain.
    OutOfDate,
}

pub struct Swapchain {
    pub size: [u32; 2],
    pub packing: Packing,
    raw: vk::SwapchainKHR,
    functions: khr::swapchain::Device,
    images: Vec<vk::Image>,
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
        let Surface { device, raw, vsync, .. } = &**surface;
        let capabilities = surface.capabilities()?;
        let (least, most) = (capabilities.min_image_extent, capabilities.max_image_extent);
        let size = [
            window_size[0].max(least.width).min(most.width),
            window_size[1].max(least.height).min(most.height),
        ];
        let Some(packing) = surface.packing(prefers_hdr)?.filter(|_| !size.contains(&0)) else {
            return Ok(None);
        };
        // SAFETY: the device supports the surface.
        let modes = unsafe {
            surface
                .functions
                .get_physical_device_surface_present_modes(device.adapter().physical(), *raw)
        }?;
        // Alpha is always one, so any mode is opaque. The lowest bit is the plainest.
        let alpha_modes = capabilities.supported_composite_alpha.as_raw();
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(*raw)
            .min_image_count(capabilities.min_image_count.max(2))
            .image_format(packing.format.format)
            .image_color_space(packing.format.color_space)
            .image_extent(vk::Extent2D { width: size[0], height: size[1] })
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::from_raw(
                alpha_modes & alpha_modes.wrapping_neg(),
            ))
            .present_mode(present_mode(&modes, *vsync))
            .clipped(true);
        tracing::debug!("swapchain {size:?}, {:?}, {:?}", packing.format, info.present_mode);
        let functions =
            khr::swapchain::Device::new(device.adapter().instance().raw(), device.raw());
        // SAFETY: `info` is within the surface's capabilities, and `drop` destroys whatever was made.
        unsafe {
            let raw = functions.create_swapchain(&info, None)?;
            let (images, semaphores) = Default::default();
            let mut swapchain = Self {
                size,
                packing,
                raw,
                functions,
                images,
                semaphores,
                surface: surface.clone(),
            };
            swapchain.images = swapchain.functions.get_swapchain_images(raw)?;
            for _ in 0..=swapchain.images.len() {
                swapchain
                    .semaphores
                    .push(device.raw().create_semaphore(&Default::default(), None)?);
            }
            Ok(Some(swapchain))
        }
    }

    /// Runs `draw`, which fills `pixels`, and shows them, all in one submission.
    pub fn present(
        &mut self,
        commands: &mut Commands,
        pixels: &Buffer,
        draw: impl FnOnce(&mut Recorder<'_>),
    ) -> Result<PresentResult, Error> {
        assert!(pixels.size() >= 4 * self.size[0] as usize * self.size[1] as usize);
        let acquired = self.semaphores[self.images.len()];
        // SAFETY: the submission that last waited for this semaphore has ended.
        let index = match unsafe {
            self.functions.acquire_next_image(
                self.raw,
                ACQUIRE_TIMEOUT_NS,
                acquired,
                vk::Fence::null(),
            )
        } {
            Ok((index, _)) => index,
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
        commands.run_between(
            &at(acquired, COPY_STAGE),
            &at(filled[0], vk::PipelineStageFlags2::ALL_COMMANDS),
            |recorder| {
                draw(recorder);
                self.copy(recorder, pixels, self.images[index as usize]);
            },
        )?;
        let (swapchains, indices) = ([self.raw], [index]);
        let info = vk::PresentInfoKHR::default()
            .wait_semaphores(&filled)
            .swapchains(&swapchains)
            .image_indices(&indices);
        // SAFETY: the image is acquired and in the layout for presenting, and the queue is locked.
        match unsafe {
            self.functions.queue_present(*self.surface.device.queue(Role::General).lock(), &info)
        } {
            Ok(_) => Ok(PresentResult::Shown),
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => Ok(PresentResult::OutOfDate),
            Err(error) => Err(error.into()),
        }
    }

    fn copy(&self, recorder: &mut Recorder<'_>, pixels: &Buffer, image: vk::Image) {
        let (colour, writable) =
            (vk::ImageAspectFlags::COLOR, vk::ImageLayout::TRANSFER_DST_OPTIMAL);
        let whole =
            vk::ImageSubresourceRange::default().aspect_mask(colour).level_count(1).layer_count(1);
        let barrier = vk::ImageMemoryBarrier2::default()
            .image(image)
            .subresource_range(whole)
            .src_stage_mask(COPY_STAGE);
        let before = barrier
            .dst_stage_mask(COPY_STAGE)
            .dst_access_mask(vk::AccessFlags2::TRANSFER_WRITE)
            .new_layout(writable);
        let after = barrier
            .src_access_mask(vk::AccessFlags2::TRANSFER_WRITE)
            .dst_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .old_layout(writable)
            .new_layout(vk::ImageLayout::PRESENT_SRC_KHR);
        let region = vk::BufferImageCopy::default()
            .image_subresource(
                vk::ImageSubresourceLayers::default().aspect_mask(colour).layer_count(1),
            )
            .image_extent(vk::Extent3D { width: self.size[0], height: self.size[1], depth: 1 });
        recorder.barrier();
        let (device, raw) = (self.surface.device.raw(), recorder.raw());
        // SAFETY: `present` has acquired the image and checked the buffer's size, and waits for the work.
        unsafe {
            device.cmd_pipeline_barrier2(
                raw,
                &vk::DependencyInfo::default().image_memory_barriers(&[before]),
            );
            device.cmd_copy_buffer_to_image(raw, pixels.raw(), image, writable, &[region]);
            device.cmd_pipeline_barrier2(
                raw,
                &vk::DependencyInfo::default().image_memory_barriers(&[after]),
            );
        }
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        let device = &self.surface.device;
        // SAFETY: once the queue is idle, or the device lost, nothing uses the images or semaphores.
        unsafe {
            device.raw().queue_wait_idle(*device.queue(Role::General).lock()).ok();
            self.functions.destroy_swapchain(self.raw, None);
            self.semaphores
                .iter()
                .for_each(|&semaphore| device.raw().destroy_semaphore(semaphore, None));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hdr10_is_chosen_only_when_wanted_and_offered() {
        let offer = |format, color_space| vk::SurfaceFormatKHR { format, color_space };
        let offered = [
            offer(vk::Format::R16G16B16A16_SFLOAT, vk::ColorSpaceKHR::HDR10_ST2084_EXT),
            offer(vk::Format::A2B10G10R10_UNORM_PACK32, vk::ColorSpaceKHR::HDR10_ST2084_EXT),
            offer(vk::Format::B8G8R8A8_SRGB, vk::ColorSpaceKHR::SRGB_NONLINEAR),
        ];
        assert_eq!(
            Packing::choose(&offered, true),
            Some(Packing { format: offered[1], bits: 10, red_is_low: true })
        );
        assert_eq!(
            Packing::choose(&offered, false),
            Some(Packing { format: offered[2], bits: 8, red_is_low: false })
        );
        assert_eq!(Packing::choose(&offered[2..], true), None);
    }

    #[test]
    fn the_quickest_mode_is_chosen_that_vsync_allows() {
        type Mode = vk::PresentModeKHR;
        let all = [Mode::FIFO, Mode::MAILBOX, Mode::IMMEDIATE];
        assert_eq!(
            [present_mode(&all, false), present_mode(&all, true)],
            [Mode::IMMEDIATE, Mode::MAILBOX]
        );
        assert_eq!(present_mode(&[Mode::IMMEDIATE, Mode::FIFO], true), Mode::FIFO);
    }
}
