//! A very small game: plain Vulkan that draws a moving square into an image of its own.

use ondine_codec::vulkan::ash::{self, vk};
use ondine_codec::vulkan::{Image, enable_features};

use super::Result;

pub const WIDTH: u32 = 640;
pub const HEIGHT: u32 = 360;
pub const SQUARE: u32 = 64;

const DRAWN: vk::ImageLayout = vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL;
const WHOLE_IMAGE: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: 1,
    base_array_layer: 0,
    layer_count: 1,
};

/// The square's top left corner in a frame.
pub fn square_at(frame: u64) -> (u32, u32) {
    (16 + 16 * (frame % 32) as u32, 150)
}

pub struct Renderer {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub family: u32,
    pub queue: vk::Queue,
    image: Image,
    memory: vk::DeviceMemory,
    view: vk::ImageView,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
}

impl Renderer {
    pub fn new() -> Result<Self> {
        // SAFETY: each create info is valid, and each handle is used only after it is made.
        unsafe {
            let entry = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None)?;
            let physical = *instance.enumerate_physical_devices()?.first().ok_or("no GPU")?;
            let (device, family) = open_device(&instance, physical)?;

            let info = vk::ImageCreateInfo::default()
                .image_type(vk::ImageType::TYPE_2D)
                .format(vk::Format::R8G8B8A8_SRGB)
                .extent(vk::Extent3D { width: WIDTH, height: HEIGHT, depth: 1 })
                .mip_levels(1)
                .array_layers(1)
                .samples(vk::SampleCountFlags::TYPE_1)
                // The encoder reads the image by a transfer.
                .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::TRANSFER_SRC);
            let image = Image::new(device.create_image(&info, None)?, &info, DRAWN);
            let needs = device.get_image_memory_requirements(image.raw);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(needs.memory_type_bits.trailing_zeros());
            let memory = device.allocate_memory(&info, None)?;
            device.bind_image_memory(image.raw, memory, 0)?;
            let info = vk::ImageViewCreateInfo::default()
                .image(image.raw)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(image.format)
                .subresource_range(WHOLE_IMAGE);
            let view = device.create_image_view(&info, None)?;

            let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = device.create_command_pool(&info, None)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool);
            let commands = device.allocate_command_buffers(&info.command_buffer_count(1))?[0];
            let queue = device.get_device_queue(family, 0);
            Ok(Self {
                entry,
                instance,
                physical,
                device,
                family,
                queue,
                image,
                memory,
                view,
                pool,
                commands,
            })
        }
    }

    /// Draws a frame, lets `then` record more into the same command buffer, submits it and waits.
    pub fn draw(
        &self,
        frame: u64,
        then: impl FnOnce(vk::CommandBuffer, Image) -> Result<()>,
    ) -> Result<()> {
        let (device, commands) = (&self.device, self.commands);
        let colour = |float32| vk::ClearValue { color: vk::ClearColorValue { float32 } };
        let barriers = [vk::ImageMemoryBarrier2::default()
            .dst_stage_mask(vk::PipelineStageFlags2::COLOR_ATTACHMENT_OUTPUT)
            .dst_access_mask(vk::AccessFlags2::COLOR_ATTACHMENT_WRITE)
            .new_layout(DRAWN)
            .image(self.image.raw)
            .subresource_range(WHOLE_IMAGE)];
        let attachments = [vk::RenderingAttachmentInfo::default()
            .image_view(self.view)
            .image_layout(DRAWN)
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .clear_value(colour([0.0, 0.02, 0.1, 1.0]))];
        let rendering = vk::RenderingInfo::default()
            .render_area(self.image.extent.into())
            .layer_count(1)
            .color_attachments(&attachments);
        let white = vk::ClearAttachment::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .clear_value(colour([1.0; 4]));
        let (x, y) = square_at(frame);
        let square = vk::ClearRect::default().layer_count(1).rect(vk::Rect2D {
            offset: vk::Offset2D { x: x as i32, y: y as i32 },
            extent: vk::Extent2D { width: SQUARE, height: SQUARE },
        });

        // SAFETY: the last frame was waited for, so the command buffer and the image are free.
        unsafe {
            device.reset_command_pool(self.pool, Default::default())?;
            device.begin_command_buffer(commands, &Default::default())?;
            let dependency = vk::DependencyInfo::default().image_memory_barriers(&barriers);
            device.cmd_pipeline_barrier2(commands, &dependency);
            device.cmd_begin_rendering(commands, &rendering);
            device.cmd_clear_attachments(commands, &[white], &[square]);
            device.cmd_end_rendering(commands);
            then(commands, self.image)?;
            device.end_command_buffer(commands)?;
            let buffers = [commands];
            let submission = vk::SubmitInfo::default().command_buffers(&buffers);
            device.queue_submit(self.queue, &[submission], vk::Fence::null())?;
            Ok(device.queue_wait_idle(self.queue)?)
        }
    }
}

/// A device with the game's features and the codec's, and the family of its one queue.
fn open_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
) -> Result<(ash::Device, u32)> {
    // SAFETY: `physical` belongs to the instance.
    let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
    let both = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
    let family = families.iter().position(|family| family.queue_flags.contains(both));
    let family = family.ok_or("no queue both draws and computes")? as u32;
    let queues =
        [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];

    let (mut from_1_1, mut from_1_2) = Default::default();
    let mut from_1_3 = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
    enable_features(&mut from_1_1, &mut from_1_2, &mut from_1_3);
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .push_next(&mut from_1_1)
        .push_next(&mut from_1_2)
        .push_next(&mut from_1_3);
    // SAFETY: `info` is valid, and a missing feature is an error.
    Ok((unsafe { instance.create_device(physical, &info, None) }?, family))
}

impl Drop for Renderer {
    fn drop(&mut self) {
        // SAFETY: every frame was waited for, and the encoder has gone.
        unsafe {
            self.device.destroy_command_pool(self.pool, None);
            self.device.destroy_image_view(self.view, None);
            self.device.destroy_image(self.image.raw, None);
            self.device.free_memory(self.memory, None);
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}
