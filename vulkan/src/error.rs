//! What can go wrong with a device.

use ash::vk;

const DRIVER: &str = match cfg!(target_os = "linux") {
    true => "your GPU's driver (mesa-vulkan-drivers for AMD and Intel)",
    false => "the driver from your GPU's maker",
};
const LOADER: &str = match cfg!(target_os = "linux") {
    true => "its loader (libvulkan1 on Debian and Ubuntu)",
    false => DRIVER,
};

/// A failure to find or use a Vulkan device. Each message names its cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no Vulkan loader.
    #[error("Vulkan is not installed; install {LOADER}, or use the cpu back end")]
    NoLoader(#[source] ash::LoadingError),
    /// The loader found no driver or no device.
    #[error("no Vulkan driver found a device; install {DRIVER}, or use the cpu back end")]
    NoDriver,
    /// No device has the name or number asked for.
    #[error("no Vulkan device matches {wanted:?}; choose among {}", numbered(found))]
    NoSuchDevice {
        /// What was asked for.
        wanted: String,
        /// The names of the devices that there are, in the order of their numbers.
        found: Vec<String>,
    },
    /// The device cannot run the shaders.
    #[error("{device} lacks {}; update its driver, or use the cpu back end", missing.join(", "))]
    MissingFeatures {
        /// The device's name.
        device: String,
        /// The features and limits that it lacks, as in [`Adapter::missing`](crate::Adapter::missing).
        missing: Vec<&'static str>,
    },
    /// A borrowed queue cannot run compute shaders.
    #[error("queue family {0} cannot run compute shaders; give a queue of a family that can")]
    NoCompute(u32),
    /// A borrowed device withholds the functions of Vulkan 1.3.
    #[error("the instance was made for an older Vulkan; give it an apiVersion of 1.3 or later")]
    OldInstance,
    /// The device was reset or removed, or has hung.
    #[error("the GPU was lost (a driver reset or a hang); start again, or use the cpu back end")]
    DeviceLost,
    /// The device or the host is out of memory.
    #[error(
        "the GPU is out of memory; close other programs, or use a smaller picture or the cpu back end"
    )]
    OutOfMemory,
    /// Importing needs an extension that the device lacks, or that was not enabled by us.
    #[error("the device was opened without {0:?}; copy the picture instead")]
    NoExtension(&'static std::ffi::CStr),
    /// The device cannot use this memory, dma-buf or texture.
    #[error("the device cannot import this memory; copy the picture instead")]
    Import,
    /// Any other failure of the driver.
    #[error("the Vulkan driver failed ({0:?}); update it, or use the cpu back end")]
    Driver(vk::Result),
    /// The device's memory could not be allocated, for another reason than a lack of it.
    #[error(
        "the GPU's memory could not be allocated ({0}); update its driver, or use the cpu back end"
    )]
    Allocation(gpu_allocator::AllocationError),
}

fn numbered(names: &[String]) -> String {
    let entries = names.iter().enumerate().map(|(number, name)| format!("{number} ({name})"));
    entries.collect::<Vec<_>>().join(", ")
}

impl From<vk::Result> for Error {
    fn from(result: vk::Result) -> Self {
        match result {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => Self::NoDriver,
            vk::Result::ERROR_DEVICE_LOST => Self::DeviceLost,
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
                Self::OutOfMemory
            }
            vk::Result::ERROR_INVALID_EXTERNAL_HANDLE
            | vk::Result::ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT => Self::Import,
            other => Self::Driver(other),
        }
    }
}

impl From<gpu_allocator::AllocationError> for Error {
    fn from(error: gpu_allocator::AllocationError) -> Self {
        match error {
            gpu_allocator::AllocationError::OutOfMemory => Self::OutOfMemory,
            other => Self::Allocation(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_device_is_its_own_error_with_a_cure() {
        let error = Error::from(vk::Result::ERROR_DEVICE_LOST);
        assert!(matches!(error, Error::DeviceLost));
        assert!(error.to_string().contains("cpu back end"));
    }
}
