//! Importing the textures that Direct3D 11 shares.

use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::sync::Arc;

use ash::{khr, vk};

use crate::{Device, Error, OwnedImage};

const HANDLE_TYPE: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::D3D11_TEXTURE;

impl OwnedImage {
    /// Imports a texture, which stays Direct3D's too. The handle may be closed afterwards. The
    /// specification puts such an image in the general layout whenever Direct3D has used it.
    ///
    /// # Safety
    ///
    /// `handle` is the NT handle of a texture on the GPU with this device's [LUID](crate::Adapter::luid).
    /// The texture has this format and size, one level, layer and sample, and no keyed mutex. It was made
    /// to be bound as a render target and as a shader resource.
    pub unsafe fn import_d3d11_texture(
        device: &Arc<Device>,
        handle: BorrowedHandle<'_>,
        format: vk::Format,
        extent: vk::Extent2D,
    ) -> Result<Self, Error> {
        device.require(&[khr::external_memory_win32::NAME])?;
        // A driver may lay an image out by its usage, so this matches the texture's.
        let usage = vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(HANDLE_TYPE);
        let info = Self::info(format, extent).usage(usage).push_next(&mut external);
        if !can_import(device, &info) {
            return Err(Error::Import);
        }
        let instance = device.adapter().instance().raw();
        let extension = khr::external_memory_win32::Device::new(instance, device.raw());
        let handle = handle.as_raw_handle() as vk::HANDLE;
        // Some of AMD's drivers report success and leave the types as they were.
        let mut offered = vk::MemoryWin32HandlePropertiesKHR::default().memory_type_bits(u32::MAX);
        // The texture is in the GPU's own memory, which need not be the first type that suits the image.
        let local = device.memory_types(vk::MemoryPropertyFlags::DEVICE_LOCAL);
        let mut import =
            vk::ImportMemoryWin32HandleInfoKHR::default().handle_type(HANDLE_TYPE).handle(handle);
        // SAFETY: the device supports the image, and the caller vouches for the handle. The allocation
        // is a dedicated one, which this type of handle needs.
        unsafe {
            let mut image = Self::unbound(device, &info, true)?;
            extension.get_memory_win32_handle_properties(HANDLE_TYPE, handle, &mut offered)?;
            let info = vk::MemoryAllocateInfo::default().push_next(&mut import);
            image.allocate(offered.memory_type_bits & local, info)?;
            image.bind()
        }
    }
}

fn can_import(device: &Device, image: &vk::ImageCreateInfo<'_>) -> bool {
    let mut handle = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(HANDLE_TYPE);
    let info = vk::PhysicalDeviceImageFormatInfo2::default()
        .format(image.format)
        .ty(image.image_type)
        .tiling(image.tiling)
        .usage(image.usage)
        .push_next(&mut handle);
    let mut external = vk::ExternalImageFormatProperties::default();
    let mut found = vk::ImageFormatProperties2::default().push_next(&mut external);
    let (instance, physical) = (device.adapter().instance().raw(), device.adapter().physical);
    // SAFETY: these structures are part of Vulkan 1.1.
    let result = unsafe {
        instance.get_physical_device_image_format_properties2(physical, &info, &mut found)
    };
    let largest = found.image_format_properties.max_extent;
    let features = external.external_memory_properties.external_memory_features;
    result.is_ok()
        && features.contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE)
        && image.extent.width <= largest.width
        && image.extent.height <= largest.height
}
