//! The part of PyroWave's C API, version 0.4, that the benchmark calls.

use std::ffi::{c_int, c_void};
use std::path::Path;

use libloading::Library;
use ondine_codec::vulkan::ash::vk;

use crate::codec::Error;

/// Before 1.0, each minor version may lay its structs out differently.
const VERSION: (u32, u32) = (0, 4);

pub type Handle = *mut c_void;

#[repr(C)]
pub struct QueueInfo {
    pub queue: vk::Queue,
    pub family: u32,
    pub index: u32,
}

#[repr(C)]
pub struct DeviceInfo {
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub instance: vk::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: vk::Device,
    pub instance_info: &'static vk::InstanceCreateInfo<'static>,
    pub device_info: &'static vk::DeviceCreateInfo<'static>,
    pub queues: &'static QueueInfo,
    pub queue_count: u32,
    /// Two for locking the queue, and their data. One thread needs none.
    pub callbacks: [*const c_void; 3],
}

/// For a decoder. An encoder reads all but the last field.
#[repr(C)]
pub struct CodecInfo {
    pub device: Handle,
    pub width: c_int,
    pub height: c_int,
    /// 0 for 4:2:0 and 1 for 4:4:4.
    pub chroma: c_int,
    pub fragment_path: bool,
}

#[repr(C)]
pub struct ImageView {
    pub image: vk::Image,
    pub extent: vk::Extent2D,
    pub image_format: vk::Format,
    pub view_format: vk::Format,
    pub mip_level: u32,
    pub layer: u32,
    pub aspect: vk::ImageAspectFlags,
    pub swizzle: vk::ComponentSwizzle,
    pub layout: vk::ImageLayout,
}

/// An offset and a size.
pub type Packet = [usize; 2];
/// Synchronisation, which is left to the command buffer.
type Unused = *const c_void;

/// The library's functions. Those that return a number return zero for success.
pub struct Api {
    pub create_device: unsafe extern "C" fn(&DeviceInfo, &mut Handle) -> c_int,
    pub set_command_buffer: unsafe extern "C" fn(Handle, vk::CommandBuffer),
    pub create_encoder: unsafe extern "C" fn(&CodecInfo, &mut Handle) -> c_int,
    pub encode: unsafe extern "C" fn(Handle, Unused, Unused, &[ImageView; 3], &usize) -> c_int,
    pub count_packets: unsafe extern "C" fn(Handle, usize, &mut usize) -> c_int,
    pub packetise:
        unsafe extern "C" fn(Handle, *mut Packet, usize, &mut usize, *mut u8, usize) -> c_int,
    pub destroy_encoder: unsafe extern "C" fn(Handle),
    pub create_decoder: unsafe extern "C" fn(&CodecInfo, &mut Handle) -> c_int,
    pub push_packet: unsafe extern "C" fn(Handle, *const u8, usize) -> c_int,
    pub decode: unsafe extern "C" fn(Handle, Unused, Unused, &[ImageView; 3]) -> c_int,
    pub destroy_decoder: unsafe extern "C" fn(Handle),
}

impl Api {
    /// Loads the library for the rest of the process.
    pub fn load(path: &Path) -> Result<Self, Error> {
        // A bare name would be looked for on the library path, not here.
        let path = Path::new(".").join(path);
        // SAFETY: the user asked for this library's code to be run.
        let library: &Library = Box::leak(Box::new(unsafe { Library::new(path) }?));
        let [mut major, mut minor, mut patch] = [0u32; 3];
        type GetVersion = unsafe extern "C" fn(&mut u32, &mut u32, &mut u32);
        // SAFETY: every version has this function.
        unsafe {
            library.get::<GetVersion>(b"pyrowave_get_api_version")?(
                &mut major, &mut minor, &mut patch,
            )
        };
        if (major, minor) != VERSION {
            return Err(Error::PeerVersion { major, minor });
        }
        // SAFETY: these are the signatures of the version just checked, and the library stays loaded.
        unsafe {
            Ok(Self {
                create_device: *library.get(b"pyrowave_create_device")?,
                set_command_buffer: *library.get(b"pyrowave_device_set_command_buffer")?,
                create_encoder: *library.get(b"pyrowave_encoder_create")?,
                encode: *library.get(b"pyrowave_encoder_encode_gpu_synchronous")?,
                count_packets: *library.get(b"pyrowave_encoder_compute_num_packets")?,
                packetise: *library.get(b"pyrowave_encoder_packetize")?,
                destroy_encoder: *library.get(b"pyrowave_encoder_destroy")?,
                create_decoder: *library.get(b"pyrowave_decoder_create")?,
                push_packet: *library.get(b"pyrowave_decoder_push_packet")?,
                decode: *library.get(b"pyrowave_decoder_decode_gpu_buffer")?,
                destroy_decoder: *library.get(b"pyrowave_decoder_destroy")?,
            })
        }
    }
}

/// Turns a function's result into an error that says what was being done.
pub fn succeeded(result: c_int, doing: &'static str) -> Result<(), Error> {
    if result == 0 { Ok(()) } else { Err(Error::PeerFailed { doing, code: result }) }
}
