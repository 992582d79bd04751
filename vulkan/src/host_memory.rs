//! The caller's own memory, lent to the device so that shaders read it where it lies.

use std::ops::Range;
use std::sync::Arc;

use ash::{ext, vk};

use crate::{Device, Error};

const HANDLE_TYPE: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

/// Pages of this process that a device can read, through `VK_EXT_external_memory_host`.
pub struct HostMemory {
    device: Arc<Device>,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    device_address: vk::DeviceAddress,
    host_addresses: Range<usize>,
}

impl HostMemory {
    /// Imports `size` bytes from `start` on. Both must be multiples of the device's alignment, which is
    /// usually a page. Some drivers take only private memory, and refuse what is shared with a process.
    ///
    /// # Safety
    ///
    /// The bytes stay mapped, for reading and writing, until this is dropped.
    pub unsafe fn import(device: &Arc<Device>, start: *mut u8, size: usize) -> Result<Self, Error> {
        device.require(&[ext::external_memory_host::NAME])?;
        let (adapter, raw) = (device.adapter(), device.raw());
        let instance = adapter.instance().raw();
        let mut limits = vk::PhysicalDeviceExternalMemoryHostPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut limits);
        // SAFETY: the device has the extension, so it knows the structure.
        unsafe { instance.get_physical_device_properties2(adapter.physical, &mut properties) };
        let alignment = limits.min_imported_host_pointer_alignment as usize;
        if size == 0 || !size.is_multiple_of(alignment) || !start.addr().is_multiple_of(alignment) {
            return Err(Error::Import);
        }

        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HANDLE_TYPE);
        let info = vk::BufferCreateInfo::default()
            .size(size as u64)
            .usage(
                vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS,
            )
            .push_next(&mut external);
        let mut imported = Self {
            device: device.clone(),
            // SAFETY: `info` is valid.
            buffer: unsafe { raw.create_buffer(&info, None) }?,
            memory: vk::DeviceMemory::null(),
            device_address: 0,
            host_addresses: start.addr()..start.addr() + size,
        };
        let extension = ext::external_memory_host::Device::new(instance, raw);
        let mut offered = vk::MemoryHostPointerPropertiesEXT::default();
        // SAFETY: the pointer is aligned and mapped, and the buffer was just made on this device.
        let needs = unsafe {
            let ask = extension.fp().get_memory_host_pointer_properties_ext;
            ask(raw.handle(), HANDLE_TYPE, start.cast(), &mut offered).result()?;
            raw.get_buffer_memory_requirements(imported.buffer)
        };
        // Whoever fills the memory knows nothing of Vulkan, and flushes no cache.
        let coherent = device.memory_types(vk::MemoryPropertyFlags::HOST_COHERENT);
        let types = needs.memory_type_bits & offered.memory_type_bits & coherent;
        if types == 0 || needs.size > size as u64 {
            return Err(Error::Import);
        }
        let mut pointer = vk::ImportMemoryHostPointerInfoEXT::default()
            .handle_type(HANDLE_TYPE)
            .host_pointer(start.cast());
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(size as u64)
            .memory_type_index(types.trailing_zeros())
            .push_next(&mut pointer)
            .push_next(&mut flags);
        // SAFETY: the caller keeps the pages, and the memory meets the buffer's needs.
        unsafe {
            imported.memory = raw.allocate_memory(&info, None)?;
            raw.bind_buffer_memory(imported.buffer, imported.memory, 0)?;
            let info = vk::BufferDeviceAddressInfo::default().buffer(imported.buffer);
            imported.device_address = raw.get_buffer_device_address(&info);
        }
        Ok(imported)
    }

    /// The device that it was imported on.
    pub fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// The device address of `bytes`, if they lie within this memory.
    pub fn address_of(&self, bytes: &[u8]) -> Option<vk::DeviceAddress> {
        let offset = bytes.as_ptr().addr().checked_sub(self.host_addresses.start)?;
        (offset + bytes.len() <= self.host_addresses.len())
            .then(|| self.device_address + offset as u64)
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: whoever submitted work on this memory promised to keep it until that work ended.
        unsafe {
            self.device.raw().destroy_buffer(self.buffer, None);
            self.device.raw().free_memory(self.memory, None);
        }
    }
}
