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
/// A multiple of every device's `nonCoherentAtomSize`.
const ATOM_BYTES: usize = 256;

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// Only the device uses it.
    Device,
    /// The host writes it and the device reads it. It is on the device where the host can reach that.
    Upload,
    /// The device writes it and the host reads it, through its caches if the device keeps them coherent.
    Download,
    /// The same, but always through the host's caches, without which reading is many times slower. Some
    /// GPUs, such as Meteor Lake's, do not keep those coherent. So [invalidate](Buffer::invalidate) what
    /// the device wrote, and [flush](Buffer::flush) what the host wrote before the device writes again.
    Cached,
}

impl Memory {
    /// What to ask the allocator for. `types_with` gives a bit for each memory type that has some flags,
    /// and `allowed` may be narrowed to some of those.
    fn location(
        self,
        allowed: &mut u32,
        types_with: impl Fn(vk::MemoryPropertyFlags) -> u32,
    ) -> MemoryLocation {
        type Flags = vk::MemoryPropertyFlags;
        match self {
            Self::Device => MemoryLocation::GpuOnly,
            Self::Upload => MemoryLocation::CpuToGpu,
            Self::Download => MemoryLocation::GpuToCpu,
            Self::Cached => {
                let cached = *allowed & types_with(Flags::HOST_VISIBLE | Flags::HOST_CACHED);
                // The allocator itself takes only coherent memory, cached if it can.
                if cached == 0 || cached & types_with(Flags::HOST_COHERENT) != 0 {
                    return MemoryLocation::GpuToCpu;
                }
                *allowed = cached;
                MemoryLocation::Unknown
            }
        }
    }
}

/// A storage and transfer buffer. One that the host can reach is mapped, and starts as zeros.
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
        // SAFETY: the buffer was just made on this device.
        let mut requirements = unsafe { device.raw().get_buffer_memory_requirements(raw) };
        let location =
            memory.location(&mut requirements.memory_type_bits, |flags| device.memory_types(flags));
        buffer.allocation = device.allocator().allocate(&AllocationCreateDesc {
            name: "",
            requirements,
            location,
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
        buffer.flush(usize::MAX)?;
        Ok(buffer)
    }

    /// Lets the host see what finished work wrote to the first `bytes` of [`Memory::Cached`].
    pub fn invalidate(&mut self, bytes: usize) -> Result<(), Error> {
        let Some(range) = self.cached_range(bytes) else { return Ok(()) };
        // SAFETY: the range is mapped and aligned.
        Ok(unsafe { self.device.raw().invalidate_mapped_memory_ranges(&[range]) }?)
    }

    /// Writes the first `bytes` of [`Memory::Cached`] out of the host's caches.
    pub fn flush(&mut self, bytes: usize) -> Result<(), Error> {
        let Some(range) = self.cached_range(bytes) else { return Ok(()) };
        // SAFETY: the range is mapped and aligned.
        Ok(unsafe { self.device.raw().flush_mapped_memory_ranges(&[range]) }?)
    }

    fn cached_range(&self, bytes: usize) -> Option<vk::MappedMemoryRange<'static>> {
        let size = bytes.checked_next_multiple_of(ATOM_BYTES).filter(|&size| size < self.size);
        // SAFETY: the handle is not freed. The memory is this buffer's alone, so its offset is zero.
        let range = vk::MappedMemoryRange::default().memory(unsafe { self.allocation.memory() });
        (self.memory == Memory::Cached && bytes > 0)
            .then(|| range.size(size.map_or(vk::WHOLE_SIZE, |size| size as u64)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_back_takes_cached_memory_even_if_it_is_not_coherent() {
        type Flags = vk::MemoryPropertyFlags;
        let (coherent, cached) =
            (Flags::HOST_VISIBLE | Flags::HOST_COHERENT, Flags::HOST_VISIBLE | Flags::HOST_CACHED);
        let choice = |types: [Flags; 3]| {
            let types_with =
                |flags| types.iter().rfold(0, |bits, it| bits << 1 | u32::from(it.contains(flags)));
            let mut allowed = 0b111;
            (Memory::Cached.location(&mut allowed, types_with), allowed)
        };
        let local = Flags::DEVICE_LOCAL;
        assert_eq!(choice([local, coherent, cached]), (MemoryLocation::Unknown, 0b100));
        assert_eq!(choice([local, cached, coherent | cached]), (MemoryLocation::GpuToCpu, 0b111));
        assert_eq!(choice([local, local, coherent]), (MemoryLocation::GpuToCpu, 0b111));
    }
}
