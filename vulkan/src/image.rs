//! Images that belong to someone else: sampling them, and copies between them and buffers.

use ash::vk;

use crate::{Buffer, Recorder, Role};

/// The owner of an imported image. Direct3D uses the same driver as we do, which is what Vulkan calls
/// external. A dma-buf may come from any driver or device.
const FOREIGN_FAMILY: u32 =
    if cfg!(windows) { vk::QUEUE_FAMILY_EXTERNAL } else { vk::QUEUE_FAMILY_FOREIGN_EXT };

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

    /// The layout that it is in during [`Recorder::sample_images`].
    pub fn sampling_layout(&self) -> vk::ImageLayout {
        working_layout(self, vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL)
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
#[derive(Clone, Copy)]
struct Scope {
    stages: vk::PipelineStageFlags2,
    access: vk::AccessFlags2,
    layout: vk::ImageLayout,
    /// The queue family that owns the image, if the barrier hands it over.
    family: u32,
}

impl Scope {
    fn new(
        stages: vk::PipelineStageFlags2,
        access: vk::AccessFlags2,
        layout: vk::ImageLayout,
    ) -> Self {
        Self { stages, access, layout, family: vk::QUEUE_FAMILY_IGNORED }
    }

    /// Nothing is known of the owner's work, so it may be anything.
    fn owner(layout: vk::ImageLayout) -> Self {
        let access = vk::AccessFlags2::MEMORY_READ | vk::AccessFlags2::MEMORY_WRITE;
        Self::new(vk::PipelineStageFlags2::ALL_COMMANDS, access, layout)
    }
}

impl Recorder<'_> {
    /// Lets the shaders that `record` dispatches sample images, after all earlier work and before all
    /// later work on them. Foreign images are taken from their owner outside Vulkan, and given back.
    ///
    /// # Safety
    ///
    /// The images are described truly, have the `SAMPLED` usage and live until the work ends. If they are
    /// foreign, they were imported and the work runs on the [urgent queue](Role::Urgent).
    pub unsafe fn sample_images(
        &mut self,
        images: &[Image],
        are_foreign: bool,
        record: impl FnOnce(&mut Self),
    ) {
        let (ours, theirs) = match are_foreign {
            true => (self.device.queue(Role::Urgent).family, FOREIGN_FAMILY),
            false => (vk::QUEUE_FAMILY_IGNORED, vk::QUEUE_FAMILY_IGNORED),
        };
        let owner = |layout| Scope { family: theirs, ..Scope::owner(layout) };
        let sampling = |image: &Image| Scope {
            stages: vk::PipelineStageFlags2::COMPUTE_SHADER,
            access: vk::AccessFlags2::SHADER_SAMPLED_READ,
            layout: image.sampling_layout(),
            family: ours,
        };
        images.iter().for_each(|it| self.image_barrier(it, owner(it.layout), sampling(it)));
        record(self);
        images.iter().for_each(|it| self.image_barrier(it, sampling(it), owner(it.final_layout)));
    }

    /// Copies regions of an image into a buffer, after all earlier work and before all later work on it.
    ///
    /// # Safety
    ///
    /// `image` is described truly and allows the copy, the regions lie within it and within `buffer`,
    /// and both live until the work ends.
    pub unsafe fn read_image(&mut self, image: &Image, regions: &[Region], buffer: &Buffer) {
        let (device, commands) = (self.device.raw(), self.raw());
        let layout = working_layout(image, vk::ImageLayout::TRANSFER_SRC_OPTIMAL);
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
        let layout = working_layout(image, vk::ImageLayout::TRANSFER_DST_OPTIMAL);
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
        let copying = Scope::new(vk::PipelineStageFlags2::ALL_TRANSFER, access, layout);
        self.barrier();
        self.image_barrier(image, Scope::owner(image.layout), copying);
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
        self.image_barrier(image, copying, Scope::owner(image.final_layout));
    }

    fn image_barrier(&mut self, image: &Image, before: Scope, after: Scope) {
        let barrier = [vk::ImageMemoryBarrier2::default()
            .src_stage_mask(before.stages)
            .src_access_mask(before.access)
            .old_layout(before.layout)
            .dst_stage_mask(after.stages)
            .dst_access_mask(after.access)
            .new_layout(after.layout)
            .src_queue_family_index(before.family)
            .dst_queue_family_index(after.family)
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
fn working_layout(image: &Image, optimal: vk::ImageLayout) -> vk::ImageLayout {
    if image.layout == vk::ImageLayout::GENERAL { image.layout } else { optimal }
}
