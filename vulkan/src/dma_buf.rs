//! Importing the images that Linux's compositors and capture devices share.

use std::ffi::CStr;
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use ash::{ext, khr, vk};

use crate::{Device, Error, OwnedImage};

/// What importing takes.
pub(crate) const EXTENSIONS: [&CStr; 4] = [
    khr::external_memory_fd::NAME,
    ext::external_memory_dma_buf::NAME,
    ext::image_drm_format_modifier::NAME,
    ext::queue_family_foreign::NAME,
];
const HANDLE_TYPE: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;

/// An RGB image in a dma-buf.
#[derive(Clone, Copy, Debug)]
pub struct DmaBuf<'a> {
    /// Its format.
    pub format: vk::Format,
    /// Its size.
    pub extent: vk::Extent2D,
    /// The DRM format modifier, which says how it is tiled and compressed.
    pub modifier: u64,
    /// Its pixels, and then any planes of metadata that the modifier adds.
    pub planes: &'a [DmaBufPlane<'a>],
}

/// One plane of a [`DmaBuf`].
#[derive(Clone, Copy, Debug)]
pub struct DmaBufPlane<'a> {
    /// The dma-buf, which must be the same one for every plane.
    pub fd: BorrowedFd<'a>,
    /// The byte at which the plane starts.
    pub offset: u32,
    /// Bytes from one row to the next.
    pub stride: u32,
}

/// A modifier with which a device can import and sample a format.
struct Modifier {
    value: u64,
    planes: u32,
    largest: vk::Extent3D,
}

impl Device {
    /// The modifiers with which a dma-buf of `format` can be imported. There are none if the device
    /// imports no dma-buf at all.
    pub fn dma_buf_modifiers(&self, format: vk::Format) -> Vec<u64> {
        self.modifiers(format).into_iter().map(|modifier| modifier.value).collect()
    }

    fn modifiers(&self, format: vk::Format) -> Vec<Modifier> {
        if self.require(&EXTENSIONS).is_err() {
            return Vec::new();
        }
        let (instance, physical) = (self.adapter().instance().raw(), self.adapter().physical);
        let query = |list: &mut vk::DrmFormatModifierPropertiesListEXT<'_>| {
            let mut properties = vk::FormatProperties2::default().push_next(list);
            // SAFETY: the device has the extension, and the list's count is that of its room.
            unsafe {
                instance.get_physical_device_format_properties2(physical, format, &mut properties)
            };
        };
        let mut count = vk::DrmFormatModifierPropertiesListEXT::default();
        query(&mut count);
        let mut listed = vec![Default::default(); count.drm_format_modifier_count as usize];
        query(
            &mut vk::DrmFormatModifierPropertiesListEXT::default()
                .drm_format_modifier_properties(&mut listed),
        );

        let importable = |listed: vk::DrmFormatModifierPropertiesEXT| {
            let mut tiling = vk::PhysicalDeviceImageDrmFormatModifierInfoEXT::default()
                .drm_format_modifier(listed.drm_format_modifier);
            let mut handle =
                vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(HANDLE_TYPE);
            let info = vk::PhysicalDeviceImageFormatInfo2::default()
                .format(format)
                .ty(vk::ImageType::TYPE_2D)
                .tiling(vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT)
                .usage(vk::ImageUsageFlags::SAMPLED)
                .push_next(&mut tiling)
                .push_next(&mut handle);
            let mut external = vk::ExternalImageFormatProperties::default();
            let mut found = vk::ImageFormatProperties2::default().push_next(&mut external);
            // SAFETY: the device has the extensions of these structures.
            unsafe {
                instance.get_physical_device_image_format_properties2(physical, &info, &mut found)
            }
            .ok()?;
            let largest = found.image_format_properties.max_extent;
            let features = external.external_memory_properties.external_memory_features;
            features.contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE).then_some(Modifier {
                value: listed.drm_format_modifier,
                planes: listed.drm_format_modifier_plane_count,
                largest,
            })
        };
        let can_sample = |listed: &vk::DrmFormatModifierPropertiesEXT| {
            listed
                .drm_format_modifier_tiling_features
                .contains(vk::FormatFeatureFlags::SAMPLED_IMAGE)
        };
        listed.into_iter().filter(can_sample).filter_map(importable).collect()
    }
}

impl OwnedImage {
    /// Imports a dma-buf, which stays its owner's too. That takes a while, so keep the image for as
    /// long as the buffer is in use.
    pub fn import_dma_buf(device: &Arc<Device>, buffer: &DmaBuf<'_>) -> Result<Self, Error> {
        device.require(&EXTENSIONS)?;
        let &DmaBuf { format, extent, modifier, planes } = buffer;
        let is_supported = device.modifiers(format).iter().any(|it| {
            (it.value, it.planes as usize) == (modifier, planes.len())
                && (1..=it.largest.width).contains(&extent.width)
                && (1..=it.largest.height).contains(&extent.height)
        });
        let file = is_supported.then(|| buffer.open()).flatten().ok_or(Error::Import)?;

        let layout = |plane: &DmaBufPlane<'_>| {
            vk::SubresourceLayout::default()
                .offset(plane.offset.into())
                .row_pitch(plane.stride.into())
        };
        let layouts: Vec<_> = planes.iter().map(layout).collect();
        let mut tiling = vk::ImageDrmFormatModifierExplicitCreateInfoEXT::default()
            .drm_format_modifier(modifier)
            .plane_layouts(&layouts);
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(HANDLE_TYPE);
        let info = Self::info(format, extent)
            .tiling(vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT)
            .push_next(&mut tiling)
            .push_next(&mut external);
        let extension =
            khr::external_memory_fd::Device::new(device.adapter().instance().raw(), device.raw());
        let mut offered = vk::MemoryFdPropertiesKHR::default();
        let mut import =
            vk::ImportMemoryFdInfoKHR::default().handle_type(HANDLE_TYPE).fd(file.as_raw_fd());
        // SAFETY: the device supports this format, modifier and size. The driver checks the planes'
        // layouts, and that the descriptor is a dma-buf's.
        unsafe {
            let mut image = Self::unbound(device, &info, true)?;
            extension.get_memory_fd_properties(HANDLE_TYPE, file.as_raw_fd(), &mut offered)?;
            let info = vk::MemoryAllocateInfo::default().push_next(&mut import);
            image.allocate(offered.memory_type_bits, info)?;
            // An import that succeeds takes the descriptor.
            let _ = file.into_raw_fd();
            image.bind()
        }
    }
}

impl DmaBuf<'_> {
    /// A descriptor of its own for the buffer, if every plane lies in that one and it holds all rows.
    fn open(&self) -> Option<File> {
        let open = |plane: &DmaBufPlane<'_>| plane.fd.try_clone_to_owned().ok().map(File::from);
        let inode = |file: &File| file.metadata().ok().map(|metadata| metadata.ino());
        let (pixels, metadata) = self.planes.split_first()?;
        let mut file = open(pixels)?;
        let is_one =
            metadata.iter().all(|plane| open(plane).is_some_and(|it| inode(&it) == inode(&file)));
        let end =
            u64::from(pixels.offset) + u64::from(pixels.stride) * u64::from(self.extent.height);
        // Seeking to the end is how a dma-buf tells its size.
        (is_one && end <= file.seek(SeekFrom::End(0)).ok()?).then_some(file)
    }
}
