//! A picture as PyroWave takes it: an image for each plane, scaled to the image's whole range.

use std::sync::Arc;

use ondine_codec::vulkan::ash::vk;
use ondine_codec::vulkan::{Buffer, Commands, Device, Error, Image, Memory, Region};
use ondine_codec::{Format, Layout, Picture};

use super::api::ImageView;

pub struct Planes {
    device: Arc<Device>,
    format: Format,
    images: Vec<(Image, vk::DeviceMemory)>,
    staging: Buffer,
}

impl Planes {
    pub fn new(device: &Arc<Device>, format: Format) -> Result<Self, Error> {
        let luma_bytes = (format.width * format.height) as usize * format.sample_bytes();
        let staging = Buffer::new(device, luma_bytes, Memory::Download)?;
        let mut planes = Self { device: device.clone(), format, images: Vec::new(), staging };
        let (raw, adapter) = (device.raw(), device.adapter());
        for plane in 0..3 {
            let (width, height) = format.plane_size(plane);
            type Usage = vk::ImageUsageFlags;
            let info = vk::ImageCreateInfo::default()
                .image_type(vk::ImageType::TYPE_2D)
                .format(if format.depth > 8 { vk::Format::R16_UNORM } else { vk::Format::R8_UNORM })
                .extent(vk::Extent3D { width: width as u32, height: height as u32, depth: 1 })
                .mip_levels(1)
                .array_layers(1)
                .samples(vk::SampleCountFlags::TYPE_1)
                .usage(Usage::SAMPLED | Usage::STORAGE | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
            // SAFETY: the create infos are valid, and `drop` destroys whatever was made.
            unsafe {
                let image =
                    Image::new(raw.create_image(&info, None)?, &info, vk::ImageLayout::GENERAL);
                planes.images.push((image, vk::DeviceMemory::null()));
                let needs = raw.get_image_memory_requirements(image.raw);
                let types = adapter
                    .instance()
                    .raw()
                    .get_physical_device_memory_properties(adapter.physical());
                let fits = |&index: &u32| {
                    let flags = types.memory_types[index as usize].property_flags;
                    needs.memory_type_bits >> index & 1 == 1
                        && flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
                };
                let index = (0..types.memory_type_count).find(fits).ok_or(Error::OutOfMemory)?;
                let allocation = vk::MemoryAllocateInfo::default()
                    .allocation_size(needs.size)
                    .memory_type_index(index);
                planes.images[plane].1 = raw.allocate_memory(&allocation, None)?;
                raw.bind_image_memory(image.raw, planes.images[plane].1, 0)?;
            }
        }
        Ok(planes)
    }

    pub fn views(&self) -> [ImageView; 3] {
        [0, 1, 2].map(|plane| self.images[plane].0).map(|image| ImageView {
            image: image.raw,
            extent: image.extent,
            image_format: image.format,
            view_format: image.format,
            mip_level: 0,
            layer: 0,
            aspect: vk::ImageAspectFlags::COLOR,
            swizzle: vk::ComponentSwizzle::IDENTITY,
            layout: vk::ImageLayout::GENERAL,
        })
    }

    /// Fills the images from a planar picture of their format.
    pub fn upload(&mut self, picture: &Picture, commands: &mut Commands) -> Result<(), Error> {
        for (plane, &(image, _)) in self.images.iter().enumerate() {
            let bytes = picture.view().planes()[plane].bytes;
            let staged = &mut self.staging.bytes_mut()[..bytes.len()];
            staged.copy_from_slice(bytes);
            rescale(&self.format, staged, self.format.max_sample(), u16::MAX);
            let image = Image { layout: vk::ImageLayout::UNDEFINED, ..image };
            // SAFETY: the region is the image, which the buffer can hold, and both outlive the run.
            commands.run(|recorder| unsafe {
                recorder.write_image(&image, &whole(&image), &self.staging)
            })?;
        }
        Ok(())
    }

    pub fn download(&mut self, commands: &mut Commands) -> Result<Picture, crate::codec::Error> {
        let mut picture = Picture::new(self.format, Layout::Planar)?;
        for (plane, (image, _)) in self.images.iter().enumerate() {
            // SAFETY: the region is the image, which the buffer can hold, and both outlive the run.
            commands.run(|recorder| unsafe {
                recorder.read_image(image, &whole(image), &self.staging)
            })?;
            let bytes = picture.plane_mut(plane);
            bytes.copy_from_slice(&self.staging.bytes()[..bytes.len()]);
            rescale(&self.format, bytes, u16::MAX, self.format.max_sample());
        }
        Ok(picture)
    }
}

fn whole(image: &Image) -> [Region; 1] {
    [Region { aspect: vk::ImageAspectFlags::COLOR, extent: image.extent, ..Region::default() }]
}

/// Moves 16-bit samples from one largest value to another. 8-bit samples fill their range already.
fn rescale(format: &Format, bytes: &mut [u8], from: u16, to: u16) {
    for sample in bytes.as_chunks_mut().0.iter_mut().take_while(|_| format.depth > 8) {
        let scaled = (u32::from(u16::from_le_bytes(*sample)) * u32::from(to) + u32::from(from / 2))
            / u32::from(from);
        *sample = (scaled as u16).to_le_bytes();
    }
}

impl Drop for Planes {
    fn drop(&mut self) {
        for (image, memory) in &self.images {
            // SAFETY: all work on the images was waited for, and freeing a null handle does nothing.
            unsafe {
                self.device.raw().destroy_image(image.raw, None);
                self.device.raw().free_memory(*memory, None);
            }
        }
    }
}
