//! One Vulkan device for both codecs, with every core feature that the driver offers.
//!
//! PyroWave keeps pointers to how the instance and the device were made, so all of it stays for the
//! rest of the process.

use std::sync::Arc;

use ondine_codec::vulkan::ash::vk;
use ondine_codec::vulkan::{Device, Error, Instance};

use super::api::{DeviceInfo, QueueInfo};

fn forever<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

/// The device with this number or name, as Ondine and as PyroWave take it.
pub fn open(wanted: Option<&str>) -> Result<(Arc<Device>, DeviceInfo), Error> {
    let entry = forever(Instance::new()?.entry().clone());
    let application = forever(vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3));
    let instance_info = forever(vk::InstanceCreateInfo::default().application_info(application));
    // SAFETY: the create info is valid.
    let instance = unsafe { entry.create_instance(instance_info, None) }?;
    // SAFETY: it was made for Vulkan 1.3, and is never destroyed.
    let adapter = unsafe { Instance::borrow(entry, &instance) }.choose(wanted)?;
    adapter.check()?;
    let physical = adapter.physical();

    let features = forever(
        vk::PhysicalDeviceFeatures2::default()
            .push_next(forever(vk::PhysicalDeviceVulkan11Features::default()))
            .push_next(forever(vk::PhysicalDeviceVulkan12Features::default()))
            .push_next(forever(vk::PhysicalDeviceVulkan13Features::default())),
    );
    // SAFETY: the device has Vulkan 1.3, so it knows each of these structures.
    let families = unsafe {
        instance.get_physical_device_features2(physical, features);
        instance.get_physical_device_queue_family_properties(physical)
    };
    // Neither codec asks for it, and it would slow only the one that binds its buffers.
    features.features.robust_buffer_access = vk::FALSE;
    let general = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
    let family =
        families.iter().position(|family| family.queue_flags.contains(general)).unwrap_or(0) as u32;
    let queues = forever([vk::DeviceQueueCreateInfo::default()
        .queue_family_index(family)
        .queue_priorities(&[1.0])]);
    let device_info =
        forever(vk::DeviceCreateInfo::default().queue_create_infos(queues).push_next(features));

    // SAFETY: the features are those that the device offers, which `check` found to include Ondine's.
    // The device is never destroyed, and one thread at a time uses its queue.
    unsafe {
        let raw = instance.create_device(physical, device_info, None)?;
        let queue = raw.get_device_queue(family, 0);
        let info = DeviceInfo {
            get_instance_proc_addr: entry.static_fn().get_instance_proc_addr,
            instance: instance.handle(),
            physical,
            device: raw.handle(),
            instance_info,
            device_info,
            queues: forever(QueueInfo { queue, family, index: 0 }),
            queue_count: 1,
            callbacks: [std::ptr::null(); 3],
        };
        Ok((Device::borrow(adapter, &raw, family, queue)?, info))
    }
}
