//! Images that we made or imported, and so destroy.

use std::sync::Arc;

use ash::vk;

use crate::{Device, Error, Image};

/// An image with its memory, which shaders can sample. It rests in the general layout.
pub struct OwnedImage {
    device: Arc<Device>,
    image: Image,
    memory: vk::DeviceMemory,
    /// Whether it was imported, so that something outside Vulkan owns it between our uses.
    is_foreign: bool,
}

impl OwnedImage {
    /// An image that can be copied into. Until then its layout is undefined.
    pub fn new(
        device: &Arc<Device>,
        format: vk::Format,
        extent: vk::Extent2D,
    ) -> Result<Self, Error> {
        let usage = vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST;
        // SAFETY: these two usages need nothing more of a format than that it can be sampled.
        unsafe {
            let mut image = Self::unbound(device, &Self::info(format, extent).usage(usage), false)?;
            image.allocate(u32::MAX, vk::MemoryAllocateInfo::default())?;
            image.bind()
        }
    }

    /// What every such image is made from.
    pub(crate) fn info<'a>(format: vk::Format, extent: vk::Extent2D) -> vk::ImageCreateInfo<'a> {
        vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(extent.into())
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::SAMPLED)
    }

    /// # Safety
    ///
    /// The device supports `info`.
    pub(crate) unsafe fn unbound(
        device: &Arc<Device>,
        info: &vk::ImageCreateInfo<'_>,
        is_foreign: bool,
    ) -> Result<Self, Error> {
        // SAFETY: this is the caller's promise.
        let raw = unsafe { device.raw().create_image(info, None) }?;
        let image = Image::new(raw, info, vk::ImageLayout::GENERAL);
        Ok(Self { device: device.clone(), image, memory: vk::DeviceMemory::null(), is_foreign })
    }

    /// Gets memory for this image alone, of one of `types`.
    ///
    /// # Safety
    ///
    /// The image has none yet, and whatever `info` imports is valid for it.
    pub(crate) unsafe fn allocate(
        &mut self,
        types: u32,
        info: vk::MemoryAllocateInfo<'_>,
    ) -> Result<(), Error> {
        // SAFETY: the image is of this device.
        let needs = unsafe { self.device.raw().get_image_memory_requirements(self.image.raw) };
        let types =
            Some(types & needs.memory_type_bits).filter(|&it| it != 0).ok_or(Error::Import)?;
        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().image(self.image.raw);
        let info = info.allocation_size(needs.size).memory_type_index(types.trailing_zeros());
        // SAFETY: the size and the type meet the image's needs, and the caller vouches for the rest.
        self.memory =
            unsafe { self.device.raw().allocate_memory(&info.push_next(&mut dedicated), None) }?;
        Ok(())
    }

    /// # Safety
    ///
    /// Memory has been allocated, and not bound yet.
    pub(crate) unsafe fn bind(self) -> Result<Self, Error> {
        // SAFETY: the memory was allocated for this image.
        unsafe { self.device.raw().bind_image_memory(self.image.raw, self.memory, 0) }?;
        Ok(self)
    }

    /// The device that it is on.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Its handle and description.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// Whether it was imported, so that each use must take it from its owner and give it back.
    pub fn is_foreign(&self) -> bool {
        self.is_foreign
    }
}

impl Drop for OwnedImage {
    fn drop(&mut self) {
        // SAFETY: whoever submitted work on this image promised to keep it until that work ended.
        unsafe {
            self.device.raw().destroy_image(self.image.raw, None);
            self.device.raw().free_memory(self.memory, None);
        }
    }
}
