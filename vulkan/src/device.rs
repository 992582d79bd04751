//! An open device and its queues.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ash::{ext, khr, vk};
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};

use crate::instance::offers;
use crate::{Adapter, Error};

/// What a queue is for. On a device with one queue family, both get the same queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Work that must not wait behind a game: a compute queue at the highest priority granted.
    Urgent,
    /// Work that ends on a screen: the graphics queue.
    General,
}

/// A queue, which one thread uses at a time.
pub struct Queue {
    /// Its family's index.
    pub family: u32,
    raw: Mutex<vk::Queue>,
}

impl Queue {
    /// The handle, for as long as the guard lives.
    pub fn lock(&self) -> MutexGuard<'_, vk::Queue> {
        self.raw.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A device with the features that the shaders need, and with swapchains where it offers them.
pub struct Device {
    raw: ash::Device,
    /// The urgent queue first and the general one last.
    queues: Vec<Queue>,
    priority: vk::QueueGlobalPriorityKHR,
    allocator: ManuallyDrop<Mutex<Allocator>>,
    adapter: Adapter,
    /// Whether someone else made it, with extensions of their own choice, and will destroy it.
    borrowed: bool,
}

impl Device {
    /// Opens a device, or says what it lacks.
    pub fn open(adapter: Adapter) -> Result<Arc<Self>, Error> {
        adapter.check()?;
        let roles = [vk::QueueFlags::empty(), vk::QueueFlags::GRAPHICS];
        let mut families: Vec<u32> =
            roles.into_iter().filter_map(|flags| adapter.family(flags)).collect();
        families.dedup();

        type Priority = vk::QueueGlobalPriorityKHR;
        let can_ask = offers(&adapter.extensions, ext::global_priority::NAME);
        // Drivers refuse a priority that the process has no right to, each with its own error.
        let raised = [Priority::REALTIME, Priority::HIGH].into_iter().filter(|_| can_ask).find_map(
            |priority| Some((create(&adapter, &families, Some(priority)).ok()?, priority)),
        );
        let (raw, priority) = match raised {
            Some(granted) => granted,
            None => (create(&adapter, &families, None)?, Priority::MEDIUM),
        };

        let allocator = allocator(&adapter, &raw)
            // SAFETY: nothing has used the device.
            .inspect_err(|_| unsafe { raw.destroy_device(None) })?;
        let queues = families.into_iter().map(|family| {
            // SAFETY: the device was made with one queue of each of these families.
            Queue { family, raw: Mutex::new(unsafe { raw.get_device_queue(family, 0) }) }
        });
        let queues = queues.collect();
        Ok(Arc::new(Self { raw, queues, priority, allocator, adapter, borrowed: false }))
    }

    /// Someone else's device, with one of its queues for every role.
    ///
    /// # Safety
    ///
    /// `raw` was made from `adapter` with the features of [`enable_features`], and outlives all that is
    /// made from this. `queue` is its queue of `family`, which nobody uses while [`Queue::lock`] is held.
    pub unsafe fn borrow(
        mut adapter: Adapter,
        raw: &ash::Device,
        family: u32,
        queue: vk::Queue,
    ) -> Result<Arc<Self>, Error> {
        adapter.check()?;
        // Vulkan cannot say whether the device's owner enabled `subgroupSizeControl`.
        adapter.subgroup_size = adapter.default_subgroup_size;
        // ash would abort on calling a function that the driver withholds.
        // SAFETY: the device is of this instance, and the name is a C string.
        let submit = unsafe {
            adapter.instance.raw().get_device_proc_addr(raw.handle(), c"vkQueueSubmit2".as_ptr())
        };
        submit.ok_or(Error::OldInstance)?;
        let flags = adapter.families.get(family as usize).map(|family| family.queue_flags);
        if !flags.unwrap_or_default().contains(vk::QueueFlags::COMPUTE) {
            return Err(Error::NoCompute(family));
        }
        Ok(Arc::new(Self {
            raw: raw.clone(),
            queues: vec![Queue { family, raw: Mutex::new(queue) }],
            priority: vk::QueueGlobalPriorityKHR::MEDIUM,
            allocator: allocator(&adapter, raw)?,
            adapter,
            borrowed: true,
        }))
    }

    /// The device's functions.
    pub fn raw(&self) -> &ash::Device {
        &self.raw
    }

    /// What the device is.
    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    /// The queue for a role.
    pub fn queue(&self, role: Role) -> &Queue {
        &self.queues[if role == Role::Urgent { 0 } else { self.queues.len() - 1 }]
    }

    /// The system-wide priority that the urgent queue was granted.
    pub fn priority(&self) -> vk::QueueGlobalPriorityKHR {
        self.priority
    }

    /// Whether it is [someone else's](Self::borrow).
    pub fn is_borrowed(&self) -> bool {
        self.borrowed
    }

    /// Whether the swapchain extension is enabled.
    pub fn can_present(&self) -> bool {
        !self.borrowed && offers(&self.adapter.extensions, khr::swapchain::NAME)
    }

    /// Whether the driver reports on the pipelines that it compiles.
    pub fn has_statistics(&self) -> bool {
        !self.borrowed
            && offers(&self.adapter.extensions, khr::pipeline_executable_properties::NAME)
    }

    /// Refuses a device on which any of these optional extensions is not enabled.
    pub(crate) fn require(&self, extensions: &[&'static CStr]) -> Result<(), Error> {
        let is_enabled = |name| !self.borrowed && offers(&self.adapter.extensions, name);
        let missing = extensions.iter().find(|name| !is_enabled(name));
        missing.map_or(Ok(()), |name| Err(Error::NoExtension(name)))
    }

    /// A bit for each memory type that has all of `flags`.
    pub(crate) fn memory_types(&self, flags: vk::MemoryPropertyFlags) -> u32 {
        let instance = self.adapter.instance.raw();
        // SAFETY: the physical device belongs to this instance.
        let memory =
            unsafe { instance.get_physical_device_memory_properties(self.adapter.physical) };
        let types = memory.memory_types_as_slice().iter();
        types.rfold(0, |bits, it| bits << 1 | u32::from(it.property_flags.contains(flags)))
    }

    pub(crate) fn allocator(&self) -> MutexGuard<'_, Allocator> {
        self.allocator.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Turns on the features that the shaders need, and leaves the others as they are. No extension is needed.
pub fn enable_features(
    from_1_1: &mut vk::PhysicalDeviceVulkan11Features<'_>,
    from_1_2: &mut vk::PhysicalDeviceVulkan12Features<'_>,
    from_1_3: &mut vk::PhysicalDeviceVulkan13Features<'_>,
) {
    from_1_1.storage_buffer16_bit_access = vk::TRUE;
    from_1_2.storage_buffer8_bit_access = vk::TRUE;
    from_1_2.buffer_device_address = vk::TRUE;
    from_1_3.compute_full_subgroups = vk::TRUE;
    from_1_3.synchronization2 = vk::TRUE;
}

fn allocator(
    adapter: &Adapter,
    device: &ash::Device,
) -> Result<ManuallyDrop<Mutex<Allocator>>, Error> {
    Ok(ManuallyDrop::new(Mutex::new(Allocator::new(&AllocatorCreateDesc {
        instance: adapter.instance.raw().clone(),
        device: device.clone(),
        physical_device: adapter.physical,
        debug_settings: Default::default(),
        buffer_device_address: true,
        allocation_sizes: Default::default(),
    })?)))
}

/// Makes the device, with `priority` for the first of `families`.
fn create(
    adapter: &Adapter,
    families: &[u32],
    priority: Option<vk::QueueGlobalPriorityKHR>,
) -> Result<ash::Device, vk::Result> {
    let queue = |&family| {
        vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])
    };
    let mut queues: Vec<_> = families.iter().map(queue).collect();
    let mut global =
        priority.map(|p| vk::DeviceQueueGlobalPriorityCreateInfoKHR::default().global_priority(p));
    if let Some(global) = &mut global {
        queues[0] = queues[0].push_next(global);
    }
    let optional = [
        khr::swapchain::NAME,
        khr::portability_subset::NAME,
        ext::global_priority::NAME,
        khr::pipeline_executable_properties::NAME,
        ext::external_memory_host::NAME,
        #[cfg(windows)]
        khr::external_memory_win32::NAME,
    ];
    let enabled = optional.into_iter().filter(|name| offers(&adapter.extensions, name));
    // These depend on each other, and are of use only together.
    #[cfg(unix)]
    let enabled = enabled.chain(
        Some(crate::dma_buf::EXTENSIONS)
            .filter(|names| names.iter().all(|name| offers(&adapter.extensions, name)))
            .into_iter()
            .flatten(),
    );
    let extensions: Vec<_> = enabled.map(|name| name.as_ptr()).collect();

    let (mut from_1_1, mut from_1_2, mut from_1_3) = Default::default();
    enable_features(&mut from_1_1, &mut from_1_2, &mut from_1_3);
    // Every Vulkan 1.3 device has these, and those who submit work of their own expect them.
    from_1_2.timeline_semaphore = vk::TRUE;
    from_1_3.subgroup_size_control = adapter.chooses_subgroup_size().into();
    let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
        .pipeline_executable_info(true);
    let mut info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions)
        .push_next(&mut from_1_1)
        .push_next(&mut from_1_2)
        .push_next(&mut from_1_3);
    if offers(&adapter.extensions, khr::pipeline_executable_properties::NAME) {
        info = info.push_next(&mut statistics);
    }
    // SAFETY: the adapter has each feature and extension asked for, and `info`'s parts outlive the call.
    unsafe { adapter.instance.raw().create_device(adapter.physical, &info, None) }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: every resource holds this device, so they are all gone, and their work with them.
        // The allocator is not used again.
        unsafe {
            ManuallyDrop::drop(&mut self.allocator);
            if !self.borrowed {
                self.raw.destroy_device(None);
            }
        }
    }
}
