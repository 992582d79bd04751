//! A program that embeds the codec: its own device, images, command buffers and semaphores.

#![allow(unsafe_code, reason = "these are plain Vulkan calls")]
#![allow(clippy::undocumented_unsafe_blocks, reason = "the validation layer checks each")]

use std::sync::{Arc, LazyLock, MutexGuard};

use ondine_codec::vulkan::ash::vk;
use ondine_codec::vulkan::{self, Buffer, Commands, Device, Image, Memory, Role, Timing};
use ondine_codec::*;

use crate::support::DEVICE;

/// A device with nothing but the features that the codec asks for, and timeline semaphores.
static OWN_DEVICE: LazyLock<Arc<Device>> = LazyLock::new(|| unsafe {
    let adapter = DEVICE.adapter().clone();
    let family = DEVICE.queue(Role::General).family;
    let (mut from_1_1, mut from_1_3) = Default::default();
    let mut from_1_2 = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
    vulkan::enable_features(&mut from_1_1, &mut from_1_2, &mut from_1_3);
    let queues =
        [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .push_next(&mut from_1_1)
        .push_next(&mut from_1_2)
        .push_next(&mut from_1_3);
    let raw = adapter.instance().raw().create_device(adapter.physical(), &info, None).unwrap();
    Device::borrow(adapter, &raw, family, raw.get_device_queue(family, 0)).unwrap()
});

pub static BORROWED: LazyLock<Backend> =
    LazyLock::new(|| Backend::Gpu(Gpu::new(OWN_DEVICE.clone()).unwrap()));

/// Records into a command buffer of the renderer's, submits it and waits.
pub fn run(record: impl FnOnce(vk::CommandBuffer)) {
    let mut commands = Commands::new(&OWN_DEVICE, Role::General, Timing::Off).unwrap();
    commands.run(|recorder| record(recorder.raw())).unwrap();
}

/// Takes the queue, as a renderer's thread does to submit work of its own.
pub fn lock_queue() -> MutexGuard<'static, vk::Queue> {
    OWN_DEVICE.queue(Role::General).lock()
}

/// Records into a command buffer that is never submitted.
pub fn record_and_abandon(record: impl FnOnce(vk::CommandBuffer)) {
    let (device, family) = (OWN_DEVICE.raw(), OWN_DEVICE.queue(Role::General).family);
    unsafe {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let pool = device.create_command_pool(&info, None).unwrap();
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool);
        let commands = device.allocate_command_buffers(&info.command_buffer_count(1)).unwrap()[0];
        device.begin_command_buffer(commands, &Default::default()).unwrap();
        record(commands);
        device.destroy_command_pool(pool, None);
    }
}

pub fn supports(format: vk::Format) -> bool {
    let adapter = DEVICE.adapter();
    let properties = unsafe {
        adapter.instance().raw().get_physical_device_format_properties(adapter.physical(), format)
    };
    properties.optimal_tiling_features.contains(vk::FormatFeatureFlags::TRANSFER_SRC)
}

pub struct Timeline(vk::Semaphore);

impl Timeline {
    pub fn new() -> Self {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        Self(unsafe { OWN_DEVICE.raw().create_semaphore(&info, None) }.unwrap())
    }

    pub fn at(&self, value: u64) -> Option<TimelinePoint> {
        Some(TimelinePoint { semaphore: self.0, value })
    }

    pub fn value(&self) -> u64 {
        unsafe { OWN_DEVICE.raw().get_semaphore_counter_value(self.0) }.unwrap()
    }

    /// Mesa's counter can lag behind a fence, so a value is waited for and not read.
    pub fn wait(&self, value: u64) {
        let (semaphores, values) = ([self.0], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        unsafe { OWN_DEVICE.raw().wait_semaphores(&info, 300_000_000_000) }.unwrap();
    }

    pub fn signal(&self, value: u64) {
        let info = vk::SemaphoreSignalInfo::default().semaphore(self.0).value(value);
        unsafe { OWN_DEVICE.raw().signal_semaphore(&info) }.unwrap();
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        unsafe { OWN_DEVICE.raw().destroy_semaphore(self.0, None) };
    }
}

/// The images that hold a picture. Each is larger than it, and has it in its second layer.
pub struct Canvas {
    pub images: Vec<Image>,
    memories: Vec<vk::DeviceMemory>,
    format: Format,
}

impl Canvas {
    pub fn new(formats: &[vk::Format], format: Format) -> Self {
        Self::with_usage(formats, format, vk::ImageUsageFlags::TRANSFER_SRC)
    }

    /// Images that can be painted, and have this usage too.
    pub fn with_usage(formats: &[vk::Format], format: Format, usage: vk::ImageUsageFlags) -> Self {
        let device = OWN_DEVICE.raw();
        let make = |(plane, &image_format): (usize, &vk::Format)| unsafe {
            let (width, height) = format.plane_size(plane);
            let larger = |side: usize| (side as u32 + 1).next_multiple_of(2);
            let info = vk::ImageCreateInfo::default()
                .image_type(vk::ImageType::TYPE_2D)
                .format(image_format)
                .extent(vk::Extent3D { width: larger(width), height: larger(height), depth: 1 })
                .mip_levels(1)
                .array_layers(if is_multi_planar(image_format) { 1 } else { 2 })
                .samples(vk::SampleCountFlags::TYPE_1)
                .usage(usage | vk::ImageUsageFlags::TRANSFER_DST);
            let raw = device.create_image(&info, None).unwrap();
            let needs = device.get_image_memory_requirements(raw);
            let allocation = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(needs.memory_type_bits.trailing_zeros());
            let memory = device.allocate_memory(&allocation, None).unwrap();
            device.bind_image_memory(raw, memory, 0).unwrap();
            let image = Image::new(raw, &info, vk::ImageLayout::GENERAL);
            (Image { layer: info.array_layers - 1, ..image }, memory)
        };
        let (images, memories) = formats.iter().enumerate().map(make).unzip();
        Self { images, memories, format }
    }

    /// The images, to be filled afresh and left ready for [`Self::texels`].
    pub fn blank(&self) -> Vec<Image> {
        let blank = |&image| Image { layout: vk::ImageLayout::UNDEFINED, ..image };
        let readable =
            |image| Image { final_layout: vk::ImageLayout::TRANSFER_SRC_OPTIMAL, ..image };
        self.images.iter().map(blank).map(readable).collect()
    }

    /// Fills the images with a picture, and leaves them in `layout`.
    pub fn paint(&mut self, picture: &Picture, layout: vk::ImageLayout) {
        let (device, writable) = (OWN_DEVICE.raw(), vk::ImageLayout::TRANSFER_DST_OPTIMAL);
        let buffers: Vec<_> = texels_of(picture).iter().map(|plane| buffer_of(plane)).collect();
        run(|commands| {
            for image in &self.images {
                transition(commands, image, vk::ImageLayout::UNDEFINED, writable);
            }
            for (plane, buffer) in buffers.iter().enumerate() {
                let (image, copy) = self.plane(plane);
                unsafe {
                    device.cmd_copy_buffer_to_image(
                        commands,
                        buffer.raw(),
                        image,
                        writable,
                        &[copy],
                    );
                }
            }
            self.images.iter().for_each(|image| transition(commands, image, writable, layout));
        });
        for image in &mut self.images {
            (image.layout, image.final_layout) = (layout, layout);
        }
    }

    /// What the images hold, in planes as large as those of `like`.
    pub fn texels(&self, like: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let (device, layout) = (OWN_DEVICE.raw(), vk::ImageLayout::TRANSFER_SRC_OPTIMAL);
        let read = |(plane, expected): (usize, &Vec<u8>)| {
            let (buffer, (image, copy)) = (buffer_of(&vec![0; expected.len()]), self.plane(plane));
            run(|commands| unsafe {
                device.cmd_copy_image_to_buffer(commands, image, layout, buffer.raw(), &[copy]);
            });
            buffer.bytes().to_vec()
        };
        like.iter().enumerate().map(read).collect()
    }

    fn plane(&self, plane: usize) -> (vk::Image, vk::BufferImageCopy) {
        let image = self.images[plane.min(self.images.len() - 1)];
        let aspect = match is_multi_planar(image.format) {
            true => [vk::ImageAspectFlags::PLANE_0, vk::ImageAspectFlags::PLANE_1][plane],
            false => vk::ImageAspectFlags::COLOR,
        };
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1);
        let (width, height) = self.format.plane_size(plane);
        let copy = vk::BufferImageCopy::default()
            .image_subresource(layers.base_array_layer(image.layer))
            .image_extent(vk::Extent3D { width: width as u32, height: height as u32, depth: 1 });
        (image.raw, copy)
    }
}

impl Drop for Canvas {
    fn drop(&mut self) {
        for (image, &memory) in self.images.iter().zip(&self.memories) {
            unsafe {
                OWN_DEVICE.raw().destroy_image(image.raw, None);
                OWN_DEVICE.raw().free_memory(memory, None);
            }
        }
    }
}

/// A picture's planes as images hold them.
pub fn texels_of(picture: &Picture) -> Vec<Vec<u8>> {
    let view = picture.view();
    if picture.layout() != Layout::SemiPlanar && picture.format().depth == 10 {
        let pack = |pixel: &[u8]| {
            let samples = pixel.chunks(2).map(|pair| u32::from(pair[0]) | u32::from(pair[1]) << 8);
            samples.rfold(0, |word, sample| word << 10 | sample).to_le_bytes()
        };
        return vec![picture.bytes().chunks(8).flat_map(pack).collect()];
    }
    view.planes().iter().map(|plane| plane.bytes.to_vec()).collect()
}

fn is_multi_planar(format: vk::Format) -> bool {
    format!("{format:?}").contains("PLANE")
}

fn buffer_of(bytes: &[u8]) -> Buffer {
    let mut buffer = Buffer::new(&OWN_DEVICE, bytes.len(), Memory::Download).unwrap();
    buffer.bytes_mut().copy_from_slice(bytes);
    buffer
}

fn transition(
    commands: vk::CommandBuffer,
    image: &Image,
    from: vk::ImageLayout,
    to: vk::ImageLayout,
) {
    let stages = vk::PipelineStageFlags2::ALL_COMMANDS;
    let access = vk::AccessFlags2::MEMORY_READ | vk::AccessFlags2::MEMORY_WRITE;
    let range = vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR);
    let barrier = [vk::ImageMemoryBarrier2::default()
        .src_stage_mask(stages)
        .src_access_mask(access)
        .dst_stage_mask(stages)
        .dst_access_mask(access)
        .old_layout(from)
        .new_layout(to)
        .image(image.raw)
        .subresource_range(range.base_array_layer(image.layer).layer_count(1).level_count(1))];
    let dependency = vk::DependencyInfo::default().image_memory_barriers(&barrier);
    unsafe { OWN_DEVICE.raw().cmd_pipeline_barrier2(commands, &dependency) };
}
