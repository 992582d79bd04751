//! Images that belong to someone else, and copies between them and buffers.

use ash::vk;

use crate::{Buffer, Recorder};

/// One layer of a 2D image with one sample a pixel, at its first mip level.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    /// Its handle.
    pub raw: vk::Image,
    /// The format that it was made with.
    pub format: vk::Format,
    /// The size that it was made with. A smaller picture lies at its top left.
    pub extent: vk::Extent2D,
    /// The usage that it was made with.
    pub usage: vk::ImageUsageFlags,
    /// Which array layer.
    pub layer: u32,
    /// Its layout when the work starts.
    pub layout: vk::ImageLayout,
    /// The layout that the work leaves it in.
    pub final_layout: vk::ImageLayout,
}

impl Image {
    /// The first layer of the image made from `info`, which is in `layout` before and after the work.
    pub fn new(raw: vk::Image, info: &vk::ImageCreateInfo<'_>, layout: vk::ImageLayout) -> Self {
        Self {
            raw,
            format: info.format,
            extent: vk::Extent2D { width: info.extent.width, height: info.extent.height },
            usage: info.usage,
            layer: 0,
            layout,
            final_layout: layout,
        }
    }
}

/// The top left of one of an image's planes, and where it lies in a buffer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region {
    /// The plane.
    pub aspect: vk::ImageAspectFlags,
    /// Its size in that plane's texels.
    pub extent: vk::Extent2D,
    /// Its first byte in the buffer.
    pub offset: usize,
    /// Texels from one row to the next in the buffer.
    pub row_length: u32,
}

/// One side of an image barrier.
type BarrierScope = (vk::PipelineStageFlags2, vk::AccessFlags2, vk::ImageLayout);

impl Recorder<'_> {
    /// Copies regions of an image into a buffer, after all earlier work and before all later work on it.
    ///
    /// # Safety
    ///
    /// `image` is described truly and allows the copy, the regions lie within it and within `buffer`,
    /// and both live until the work ends.
    pub unsafe fn read_image(&mut self, image: &Image, regions: &[Region], buffer: &Buffer) {
        let (device, commands) = (self.device.raw(), self.raw());
        let layout = copying_layout(image, vk::ImageLayout::TRANSFER_SRC_OPTIMAL);
        // SAFETY: the caller vouches for each copy, and `around_copies` sets the layout.
        self.around_copies(
            image,
            regions,
            vk::AccessFlags2::TRANSFER_READ,
            layout,
            |copy| unsafe {
                device.cmd_copy_image_to_buffer(commands, image.raw, layout, buffer.raw(), &[copy]);
            },
        );
    }

    /// The same from a buffer into an image.
    ///
    /// # Safety
    ///
    /// As for [`Self::read_image`].
    pub unsafe fn write_image(&mut self, image: &Image, regions: &[Region], buffer: &Buffer) {
        let (device, commands) = (self.device.raw(), self.raw());
        let layout = copying_layout(image, vk::ImageLayout::TRANSFER_DST_OPTIMAL);
        // SAFETY: the caller vouches for each copy, and `around_copies` sets the layout.
        self.around_copies(
            image,
            regions,
            vk::AccessFlags2::TRANSFER_WRITE,
            layout,
            |copy| unsafe {
                device.cmd_copy_buffer_to_image(commands, buffer.raw(), image.raw, layout, &[copy]);
            },
        );
    }

    fn around_copies(
        &mut self,
        image: &Image,
        regions: &[Region],
        access: vk::AccessFlags2,
        layout: vk::ImageLayout,
        copy: impl Fn(vk::BufferImageCopy),
    ) {
        // Nothing is known of the owner's work, so it may be anything.
        let any_stage = vk::PipelineStageFlags2::ALL_COMMANDS;
        let any_access = vk::AccessFlags2::MEMORY_READ | vk::AccessFlags2::MEMORY_WRITE;
        let copying = (vk::PipelineStageFlags2::ALL_TRANSFER, access, layout);
        self.barrier();
        self.image_barrier(image, (any_stage, any_access, image.layout), copying);
        for region in regions {
            copy(vk::BufferImageCopy {
                buffer_offset: region.offset as u64,
                buffer_row_length: region.row_length,
                image_subresource: vk::ImageSubresourceLayers {
                    aspect_mask: region.aspect,
                    mip_level: 0,
                    base_array_layer: image.layer,
                    layer_count: 1,
                },
                image_extent: region.extent.into(),
                ..Default::default()
            });
        }
        self.image_barrier(image, copying, (any_stage, any_access, image.final_layout));
    }

    fn image_barrier(&mut self, image: &Image, before: BarrierScope, after: BarrierScope) {
        let barrier = [vk::ImageMemoryBarrier2::default()
            .src_stage_mask(before.0)
            .src_access_mask(before.1)
            .old_layout(before.2)
            .dst_stage_mask(after.0)
            .dst_access_mask(after.1)
            .new_layout(after.2)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(image.raw)
            .subresource_range(vk::ImageSubresourceRange {
                aspect_mask: vk::ImageAspectFlags::COLOR,
                base_mip_level: 0,
                level_count: 1,
                base_array_layer: image.layer,
                layer_count: 1,
            })];
        let dependency = vk::DependencyInfo::default().image_memory_barriers(&barrier);
        // SAFETY: the command buffer is recording, and the public methods' callers vouch for the image.
        unsafe { self.device.raw().cmd_pipeline_barrier2(self.raw(), &dependency) };
    }
}

/// An image in the general layout stays there, since another queue may be reading it.
fn copying_layout(image: &Image, optimal: vk::ImageLayout) -> vk::ImageLayout {
    if image.layout == vk::ImageLayout::GENERAL { image.layout } else { optimal }
}
