//! Buffers that shaders reach by address.

use std::sync::Arc;

use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};

use crate::{Device, Error};

/// Under validation, what fills device memory and the guard after each buffer, where the host can
/// reach them. The layer cannot follow device addresses, so this is what finds stray reads and writes.
const POISON: u8 = 0xa5;
const GUARD_BYTES: usize = 4096;

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Only the device uses it.
    Device,
    /// The host writes it and the device reads it. It is on the device where the host can reach that.
    Upload,
    /// The device writes it and the host reads it, through its caches.
    Download,
}

/// A storage and transfer buffer. One that the host can reach is mapped, coherent and starts as zeros.
pub struct Buffer {
    device: Arc<Device>,
    raw: vk::Buffer,
    allocation: Allocation,
    address: vk::DeviceAddress,
    size: usize,
    guard_bytes: usize,
    memory: Memory,
}

impl Buffer {
    /// A buffer of `size` bytes, which must not be zero.
    pub fn new(device: &Arc<Device>, size: usize, memory: Memory) -> Result<Self, Error> {
        assert!(size > 0, "Vulkan has no empty buffers");
        type Usage = vk::BufferUsageFlags;
        let usage = Usage::STORAGE_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let guard_bytes = if device.adapter().instance().validates() { GUARD_BYTES } else { 0 };
        let info = vk::BufferCreateInfo::default().size((size + guard_bytes) as u64).usage(usage);
        // SAFETY: `info` is valid.
        let raw = unsafe { device.raw().create_buffer(&info, None) }?;
        let mut buffer = Self {
            device: device.clone(),
            raw,
            allocation: Allocation::default(),
            address: 0,
            size,
            guard_bytes,
            memory,
        };
        buffer.allocation = device.allocator().allocate(&AllocationCreateDesc {
            name: "",
            // SAFETY: the buffer was just made on this device.
            requirements: unsafe { device.raw().get_buffer_memory_requirements(raw) },
            location: match memory {
                Memory::Device => MemoryLocation::GpuOnly,
                Memory::Upload => MemoryLocation::CpuToGpu,
                Memory::Download => MemoryLocation::GpuToCpu,
            },
            linear: true,
            // There are few buffers, and pooled blocks would hold far more memory than they do.
            allocation_scheme: AllocationScheme::DedicatedBuffer(raw),
        })?;
        // SAFETY: the allocation was made for this buffer, with device addresses enabled.
        buffer.address = unsafe {
            device.raw().bind_buffer_memory(
                raw,
                buffer.allocation.memory(),
                buffer.allocation.offset(),
            )?;
            device
                .raw()
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(raw))
        };
        if let Some(mapped) = buffer.allocation.mapped_slice_mut().filter(|_| guard_bytes > 0) {
            mapped.fill(POISON);
        }
        buffer.bytes_mut().fill(0);
        Ok(buffer)
    }

    /// The buffer's handle.
    pub fn raw(&self) -> vk::Buffer {
        self.raw
    }

    /// The device address of its first byte.
    pub fn address(&self) -> vk::DeviceAddress {
        self.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Its bytes, or none if it is [`Memory::Device`].
    pub fn bytes(&self) -> &[u8] {
        self.allocation
            .mapped_slice()
            .filter(|_| self.memory != Memory::Device)
            .map_or(&[], |bytes| &bytes[..self.size])
    }

    /// Its bytes to write to, or none if it is [`Memory::Device`].
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.allocation
            .mapped_slice_mut()
            .filter(|_| self.memory != Memory::Device)
            .map_or(&mut [], |bytes| &mut bytes[..self.size])
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let guard =
            self.allocation.mapped_slice().map(|bytes| &bytes[self.size..][..self.guard_bytes]);
        if guard.is_some_and(|guard| guard.iter().any(|&byte| byte != POISON)) {
            let message = format!("a buffer of {} bytes was written past its end", self.size);
            self.device.adapter().instance().log_validation_message(message);
        }
        // SAFETY: whoever submitted work on this buffer promised to keep it until that work ended.
        unsafe { self.device.raw().destroy_buffer(self.raw, None) };
        // Freeing fails only for an allocation of another allocator.
        let _ = self.device.allocator().free(std::mem::take(&mut self.allocation));
    }
}
