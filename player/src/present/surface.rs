//! A window as Vulkan sees it, and the best swapchain that it allows.

#![expect(unsafe_code, reason = "Vulkan's window system calls")]

use std::sync::Arc;

use ash::{khr, vk};
use ondine_vulkan::{Device, Error, Role};
use winit::raw_window_handle::{HasDisplayHandle, HasWindowHandle};
use winit::window::Window;

use super::drawable::Drawable;

/// How a swapchain's pixels fit into a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    format: vk::SurfaceFormatKHR,
    pub bits: u32,
    pub red_is_low: bool,
}

impl Packing {
    /// The best of `offered` that is HDR10, or that is sRGB.
    fn choose(offered: &[vk::SurfaceFormatKHR], hdr: bool) -> Option<Self> {
        // Shaders can store only to UNORM images. A copy keeps the bytes, so SRGB ones serve for that.
        const BEST_FIRST: [(vk::Format, u32, bool); 6] = [
            (vk::Format::B8G8R8A8_UNORM, 8, false),
            (vk::Format::R8G8B8A8_UNORM, 8, true),
            (vk::Format::B8G8R8A8_SRGB, 8, false),
            (vk::Format::R8G8B8A8_SRGB, 8, true),
            (vk::Format::A2B10G10R10_UNORM_PACK32, 10, true),
            (vk::Format::A2R10G10B10_UNORM_PACK32, 10, false),
        ];
        type Space = vk::ColorSpaceKHR;
        let color_space = if hdr { Space::HDR10_ST2084_EXT } else { Space::SRGB_NONLINEAR };
        let packings = BEST_FIRST.into_iter().map(|(format, bits, red_is_low)| Self {
            format: vk::SurfaceFormatKHR { format, color_space },
            bits,
            red_is_low,
        });
        packings.filter(|it| !hdr || it.bits == 10).find(|it| offered.contains(&it.format))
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

/// Mailbox needs a third image to draw into while one is shown and one waits. With any other mode a
/// third would only let frames queue.
fn image_count(capabilities: &vk::SurfaceCapabilitiesKHR, mode: vk::PresentModeKHR) -> u32 {
    let wanted = if mode == vk::PresentModeKHR::MAILBOX { 3 } else { 2 };
    // A maximum of zero means that there is none.
    let most = Some(capabilities.max_image_count).filter(|&most| most > 0).unwrap_or(u32::MAX);
    wanted.max(capabilities.min_image_count).min(most)
}

pub struct Surface {
    raw: vk::SurfaceKHR,
    functions: khr::surface::Instance,
    pub device: Arc<Device>,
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
        let drawable = Drawable(window.clone());
        let (Ok(display), Ok(handle)) = (drawable.display_handle(), drawable.window_handle())
        else {
            return Ok(None);
        };
        // The software driver of older Mesas sends every image with a depth of 24, which the server drops.
        #[cfg(target_os = "linux")]
        if device.adapter().is_software() && super::x11::depth(&window).is_some_and(|it| it != 24) {
            return Ok(None);
        }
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

    /// How to make the swapchain for a window of this size, unless that has no area.
    pub fn swapchain_info(
        &self,
        window_size: [u32; 2],
        prefers_hdr: bool,
    ) -> Result<Option<(vk::SwapchainCreateInfoKHR<'static>, Packing)>, Error> {
        let capabilities = self.capabilities()?;
        let (least, most) = (capabilities.min_image_extent, capabilities.max_image_extent);
        let width = window_size[0].max(least.width).min(most.width);
        let height = window_size[1].max(least.height).min(most.height);
        let Some(packing) = self.packing(prefers_hdr)?.filter(|_| width > 0 && height > 0) else {
            return Ok(None);
        };
        let physical = self.device.adapter().physical();
        // SAFETY: the device supports the surface.
        let modes = unsafe {
            self.functions.get_physical_device_surface_present_modes(physical, self.raw)
        }?;
        let mode = present_mode(&modes, self.vsync);
        let (storage, copy) = (vk::ImageUsageFlags::STORAGE, vk::ImageUsageFlags::TRANSFER_DST);
        let is_storage = capabilities.supported_usage_flags.contains(storage)
            && self.can_store(packing.format.format);
        // Alpha is always one, so any mode is opaque. The lowest bit is the plainest.
        let alpha_modes = capabilities.supported_composite_alpha.as_raw();
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(self.raw)
            .min_image_count(image_count(&capabilities, mode))
            .image_format(packing.format.format)
            .image_color_space(packing.format.color_space)
            .image_extent(vk::Extent2D { width, height })
            .image_array_layers(1)
            .image_usage(if is_storage { storage } else { copy })
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::from_raw(
                alpha_modes & alpha_modes.wrapping_neg(),
            ))
            .present_mode(mode)
            .clipped(true);
        Ok(Some((info, packing)))
    }

    /// Whether a shader that names no format can write images of this one. GLSL has no name for BGRA.
    fn can_store(&self, format: vk::Format) -> bool {
        let mut features = vk::FormatProperties3::default();
        let mut properties = vk::FormatProperties2::default().push_next(&mut features);
        let adapter = self.device.adapter();
        let (instance, physical) = (adapter.instance().raw(), adapter.physical());
        // SAFETY: the device has Vulkan 1.3, so it knows both structures.
        unsafe {
            instance.get_physical_device_format_properties2(physical, format, &mut properties)
        };
        type Features = vk::FormatFeatureFlags2;
        let needed = Features::STORAGE_IMAGE | Features::STORAGE_WRITE_WITHOUT_FORMAT;
        features.optimal_tiling_features.contains(needed)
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
    fn mailbox_gets_three_images_where_the_surface_allows() {
        let counts = |min_image_count, max_image_count| {
            let capabilities = vk::SurfaceCapabilitiesKHR {
                min_image_count,
                max_image_count,
                ..Default::default()
            };
            [vk::PresentModeKHR::MAILBOX, vk::PresentModeKHR::FIFO]
                .map(|mode| image_count(&capabilities, mode))
        };
        assert_eq!([counts(1, 0), counts(2, 2), counts(4, 8)], [[3, 2], [2, 2], [4, 4]]);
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
