//! Working on the caller's own Vulkan device and images.

use std::mem::MaybeUninit;
use std::num::NonZeroUsize;

use ondine_codec::vulkan::ash::vk::{
    self, CommandBuffer as VkCommandBuffer, Device as VkDevice, Extent2D as VkExtent2D,
    Format as VkFormat, Image as VkImage, ImageLayout as VkImageLayout,
    ImageUsageFlags as VkImageUsageFlags, Instance as VkInstance,
    PhysicalDevice as VkPhysicalDevice,
    PhysicalDeviceVulkan11Features as VkPhysicalDeviceVulkan11Features,
    PhysicalDeviceVulkan12Features as VkPhysicalDeviceVulkan12Features,
    PhysicalDeviceVulkan13Features as VkPhysicalDeviceVulkan13Features, Queue as VkQueue,
    Semaphore as VkSemaphore,
};
use ondine_codec::vulkan::{Image, Instance, ash, enable_features};
use ondine_codec::{Backend, Decoder, Error, Gpu, ImageFault, TimelinePoint, Work};

use crate::context::OndineContext;
use crate::decoder::OndineDecoder;
use crate::encoder::{OndineEncoder, OndineFrame};
use crate::format::{OndineParameters, parameters_of};
use crate::pointer::{elements, need, slot};
use crate::status::{Failure, OndineStatus, guard};

/// In C, unlike in ash, it may be null.
/// cbindgen:ignore
#[allow(non_camel_case_types, reason = "the header takes this name from Vulkan's")]
type PFN_vkGetInstanceProcAddr = Option<vk::PFN_vkGetInstanceProcAddr>;

/// The caller's device. The instance is for Vulkan 1.3 or later, and the queue can compute.
#[repr(C)]
pub struct OndineVulkanDevice {
    pub get_instance_proc_addr: PFN_vkGetInstanceProcAddr,
    pub instance: VkInstance,
    pub physical_device: VkPhysicalDevice,
    pub device: VkDevice,
    pub queue: VkQueue,
    pub queue_family: u32,
}

/// One layer of a 2D image with one sample a pixel, at its first mip level.
#[repr(C)]
pub struct OndineImage {
    pub image: VkImage,
    /// As the image was made.
    pub format: VkFormat,
    /// As the image was made. A smaller picture lies at its top left.
    pub extent: VkExtent2D,
    /// As the image was made. Encoding needs `SAMPLED` or `TRANSFER_SRC`, and decoding `TRANSFER_DST`.
    pub usage: VkImageUsageFlags,
    pub layer: u32,
    /// Its layout when the work starts.
    pub layout: VkImageLayout,
    /// The layout that the work leaves it in.
    pub final_layout: VkImageLayout,
}

/// How work on images reaches the device. Neither way waits for it. It comes after all earlier work on
/// the queue and before all later work.
#[repr(C)]
pub struct OndineWork {
    /// If set, the work is recorded here, outside any render pass, for the context's queue. It replaces
    /// the bound compute pipeline and the push constants, and to sample an image also the descriptor sets
    /// that are bound for compute. If null, the work is submitted to that queue.
    pub command_buffer: VkCommandBuffer,
    /// Null, or what submitted work waits for.
    pub wait_semaphore: VkSemaphore,
    pub wait_value: u64,
    /// Null, or what submitted work signals.
    pub signal_semaphore: VkSemaphore,
    pub signal_value: u64,
}

impl OndineVulkanDevice {
    /// # Safety
    ///
    /// The function and the handles are null or valid.
    unsafe fn load_instance(&self) -> Result<(ash::Entry, ash::Instance), Failure> {
        let get_instance_proc_addr = need(self.get_instance_proc_addr, "get_instance_proc_addr")?;
        need_handle(self.instance, "instance")?;
        need_handle(self.physical_device, "physical_device")?;
        let functions = ash::StaticFn { get_instance_proc_addr };
        // SAFETY: the caller vouches for both.
        Ok(unsafe {
            let instance = ash::Instance::load(&functions, self.instance);
            (ash::Entry::from_static_fn(functions), instance)
        })
    }
}

fn need_handle(handle: impl vk::Handle, name: &'static str) -> Result<(), Failure> {
    need((!handle.is_null()).then_some(()), name)
}

fn work_of(work: Option<&OndineWork>) -> Result<Work, Failure> {
    let work = need(work, "work")?;
    let point = |semaphore, value| {
        (semaphore != VkSemaphore::null()).then_some(TimelinePoint { semaphore, value })
    };
    let wait = point(work.wait_semaphore, work.wait_value);
    let signal = point(work.signal_semaphore, work.signal_value);
    if work.command_buffer == VkCommandBuffer::null() {
        Ok(Work::Submit { wait, signal })
    } else if wait.or(signal).is_none() {
        Ok(Work::Record(work.command_buffer))
    } else {
        Err(Failure::RecordedWithSemaphores)
    }
}

/// # Safety
///
/// `images` is null or points to `count` of them.
unsafe fn images_of(images: *const OndineImage, count: usize) -> Result<Vec<Image>, Failure> {
    if count > 2 {
        return Err(Error::from(ImageFault::Count(count)).into());
    }
    let convert = |&OndineImage { image, format, extent, usage, layer, layout, final_layout }| {
        Image { raw: image, format, extent, usage, layer, layout, final_layout }
    };
    // SAFETY: the caller vouches for the list.
    Ok(unsafe { elements(images, count, "images") }?.iter().map(convert).collect())
}

/// Says whether a physical device can run the codec, and if not, what it lacks. `device`, `queue` and
/// `queue_family` are not looked at.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_vulkan_check(device: Option<&OndineVulkanDevice>) -> OndineStatus {
    guard(|| {
        let device = need(device, "device")?;
        // SAFETY: the caller vouches for the handles, which outlive this call.
        let adapter = unsafe {
            let (entry, instance) = device.load_instance()?;
            Instance::borrow(&entry, &instance).adapter(device.physical_device)
        };
        Ok(adapter.and_then(|adapter| adapter.check()).map_err(Error::from)?)
    })
}

/// Turns on the features that the device must be made with, and leaves the others as they are. No
/// extension is needed.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_vulkan_enable_features(
    from_1_1: Option<&mut VkPhysicalDeviceVulkan11Features<'_>>,
    from_1_2: Option<&mut VkPhysicalDeviceVulkan12Features<'_>>,
    from_1_3: Option<&mut VkPhysicalDeviceVulkan13Features<'_>>,
) -> OndineStatus {
    guard(|| {
        let (from_1_1, from_1_2) = (need(from_1_1, "from_1_1")?, need(from_1_2, "from_1_2")?);
        enable_features(from_1_1, from_1_2, need(from_1_3, "from_1_3")?);
        Ok(())
    })
}

/// Opens the GPU back end on the caller's device, which must outlive the context and all that is made
/// from it. Nothing else may use the queue during this call, while an encoder or decoder is made, or while
/// one submits work, works on memory, decodes a predicted frame or takes a new source format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_context_borrow(
    device: Option<&OndineVulkanDevice>,
    context: Option<&mut MaybeUninit<Option<Box<OndineContext>>>>,
) -> OndineStatus {
    guard(|| {
        let out = slot(context, "context")?;
        let given = need(device, "device")?;
        need_handle(given.device, "device")?;
        need_handle(given.queue, "queue")?;
        // SAFETY: the comment above passes these promises on to the caller.
        let gpu = unsafe {
            let (entry, instance) = given.load_instance()?;
            let device = ash::Device::load(instance.fp_v1_0(), given.device);
            let (physical, family) = (given.physical_device, given.queue_family);
            Gpu::borrow(&entry, &instance, physical, &device, family, given.queue)
        }?;
        *out = Some(OndineContext::new(Backend::Gpu(gpu)));
        Ok(())
    })
}

/// Starts to code the picture in one image, or in one of luma and one of chroma. They hold the encoder's
/// layout and its source's format. They are read directly if they have the sampled usage and are neither
/// sRGB nor multi-planar, and are otherwise copied. Submit recorded work at most once, and wait for it
/// before collecting, discarding or destroying.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_encoder_encode_image(
    encoder: Option<&mut OndineEncoder>,
    images: *const OndineImage,
    image_count: usize,
    work: Option<&OndineWork>,
) -> OndineStatus {
    guard(|| {
        let encoder = &mut need(encoder, "encoder")?.encoder;
        // SAFETY: the header passes these promises on to the caller.
        Ok(unsafe { encoder.encode_image(&images_of(images, image_count)?, work_of(work)?) }?)
    })
}

/// The frame that `ondine_encoder_encode_image` started. It waits for submitted work, and refuses
/// recorded work that has not run.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_collect(
    encoder: Option<&mut OndineEncoder>,
    frame: Option<&mut MaybeUninit<OndineFrame>>,
) -> OndineStatus {
    guard(|| {
        let OndineEncoder { encoder, index, .. } = need(encoder, "encoder")?;
        let (out, number) = (need(frame, "frame")?, encoder.next_frame());
        out.write(index.describe(&encoder.collect()?, number));
        Ok(())
    })
}

/// Gives up the frame that was started, if any, such as one whose command buffer will never be submitted.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_encoder_discard(encoder: Option<&mut OndineEncoder>) -> OndineStatus {
    guard(|| Ok(need(encoder, "encoder")?.encoder.discard()?))
}

/// Makes a decoder whose pictures go into images. Decoding then only checks and uploads a frame, and
/// `ondine_decoder_write_image` does the rest, with up to `frames_in_flight` on the device at once.
/// Decoding a predicted frame also submits its work to the queue, since later frames need its picture.
#[unsafe(no_mangle)]
pub extern "C" fn ondine_decoder_create_for_images(
    context: Option<&OndineContext>,
    parameters: Option<&OndineParameters>,
    frames_in_flight: u8,
    decoder: Option<&mut MaybeUninit<Option<Box<OndineDecoder>>>>,
) -> OndineStatus {
    guard(|| {
        let out = slot(decoder, "decoder")?;
        let (context, parameters) = (need(context, "context")?, parameters_of(parameters)?);
        let frames = NonZeroUsize::new(frames_in_flight.into());
        let frames = frames.ok_or(Failure::Argument("number of frames in flight", 0))?;
        *out =
            Some(OndineDecoder::new(Decoder::for_images(&context.backend, &parameters, frames)?));
        Ok(())
    })
}

/// Starts to write the last frame's picture into one image, or one of luma and one of chroma. Recorded
/// work must have ended before the decoder is destroyed, and before it decodes again after writing
/// `frames_in_flight` frames, counting this one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ondine_decoder_write_image(
    decoder: Option<&mut OndineDecoder>,
    images: *const OndineImage,
    image_count: usize,
    work: Option<&OndineWork>,
) -> OndineStatus {
    guard(|| {
        let decoder = &mut need(decoder, "decoder")?.decoder;
        // SAFETY: the header passes these promises on to the caller.
        Ok(unsafe { decoder.write_image(&images_of(images, image_count)?, work_of(work)?) }?)
    })
}
