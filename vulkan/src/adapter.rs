//! A physical device, and whether it can run the shaders.

use std::ffi::{CStr, FromBytesUntilNulError};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use ash::vk;

use crate::{Error, Instance};

/// The largest workgroup and the most shared memory that any pass uses.
const WORKGROUP_INVOCATIONS: u32 = 256;
const SHARED_BYTES: u32 = 16 << 10;

/// A device whose narrowest subgroup has at most 16 lanes is asked for its narrowest, but for no
/// fewer than 8. Such devices are Intel's. There a subgroup has the same number of registers at any
/// width, and the tile shaders fit in them only at the narrowest.
const NARROW_LANES: RangeInclusive<u32> = 8..=16;
/// Any other device gets at most this many lanes, because a tile has work for no more.
const WIDE_LANES: u32 = 64;

/// A device that could be opened.
#[derive(Clone)]
pub struct Adapter {
    /// The device's name.
    pub name: String,
    /// The driver's name and version.
    pub driver: String,
    /// Whether it is discrete, integrated, virtual or a CPU.
    pub kind: vk::PhysicalDeviceType,
    /// The lanes in a subgroup, as pipelines get it.
    pub subgroup_size: u32,
    /// The least and the most lanes that the device can use.
    pub subgroup_sizes: (u32, u32),
    /// What the shaders need and the device lacks.
    pub missing: Vec<&'static str>,
    /// Tells the device from all others, in any instance.
    pub uuid: [u8; vk::UUID_SIZE],
    /// Tells the device from all others, in Direct3D too. Only Windows gives one.
    pub luid: Option<[u8; vk::LUID_SIZE]>,
    /// The folder in which a device that is opened from this keeps its compiled pipelines, if any.
    pub pipeline_cache: Option<PathBuf>,
    pub(crate) properties: vk::PhysicalDeviceProperties,
    /// The lanes of a pipeline that asks for no particular number.
    pub(crate) default_subgroup_size: u32,
    pub(crate) instance: Arc<Instance>,
    pub(crate) physical: vk::PhysicalDevice,
    pub(crate) extensions: Vec<vk::ExtensionProperties>,
    pub(crate) families: Vec<vk::QueueFamilyProperties>,
    pub(crate) nanoseconds_per_tick: f32,
}

impl Adapter {
    pub(crate) fn describe(
        instance: &Arc<Instance>,
        physical: vk::PhysicalDevice,
    ) -> Result<Self, Error> {
        let raw = instance.raw();
        // SAFETY: `physical` belongs to this instance.
        let (basic, extensions, families) = unsafe {
            (
                raw.get_physical_device_properties(physical),
                raw.enumerate_device_extension_properties(physical)?,
                raw.get_physical_device_queue_family_properties(physical),
            )
        };
        let mut adapter = Self {
            name: text(basic.device_name_as_c_str()),
            driver: String::new(),
            kind: basic.device_type,
            subgroup_size: 0,
            subgroup_sizes: (0, 0),
            default_subgroup_size: 0,
            missing: vec!["Vulkan 1.3"],
            uuid: Default::default(),
            luid: None,
            pipeline_cache: None,
            properties: basic,
            instance: instance.clone(),
            physical,
            extensions,
            families,
            nanoseconds_per_tick: basic.limits.timestamp_period,
        };
        if basic.api_version >= vk::API_VERSION_1_3 {
            adapter.examine(&basic.limits);
        }
        Ok(adapter)
    }

    fn examine(&mut self, limits: &vk::PhysicalDeviceLimits) {
        let mut is_1_1 = vk::PhysicalDeviceVulkan11Properties::default();
        let mut is_1_2 = vk::PhysicalDeviceVulkan12Properties::default();
        let mut is_1_3 = vk::PhysicalDeviceVulkan13Properties::default();
        let mut has_1_1 = vk::PhysicalDeviceVulkan11Features::default();
        let mut has_1_2 = vk::PhysicalDeviceVulkan12Features::default();
        let mut has_1_3 = vk::PhysicalDeviceVulkan13Features::default();
        let properties = vk::PhysicalDeviceProperties2::default();
        let mut properties =
            properties.push_next(&mut is_1_1).push_next(&mut is_1_2).push_next(&mut is_1_3);
        let features = vk::PhysicalDeviceFeatures2::default();
        let mut features =
            features.push_next(&mut has_1_1).push_next(&mut has_1_2).push_next(&mut has_1_3);
        // SAFETY: the device has Vulkan 1.3, so it knows each of these structures.
        unsafe {
            self.instance.raw().get_physical_device_properties2(self.physical, &mut properties);
            self.instance.raw().get_physical_device_features2(self.physical, &mut features);
        }
        self.driver = format!(
            "{} {}",
            text(is_1_2.driver_name_as_c_str()),
            text(is_1_2.driver_info_as_c_str())
        );
        self.uuid = is_1_1.device_uuid;
        self.luid = (is_1_1.device_luid_valid == vk::TRUE).then_some(is_1_1.device_luid);
        self.default_subgroup_size = is_1_1.subgroup_size;
        self.subgroup_sizes = (is_1_3.min_subgroup_size, is_1_3.max_subgroup_size);
        let can_choose = has_1_3.subgroup_size_control == vk::TRUE
            && is_1_3.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let fewest = is_1_3.min_subgroup_size;
        let best = fewest.max(if fewest <= *NARROW_LANES.end() {
            *NARROW_LANES.start()
        } else {
            WIDE_LANES
        });
        self.subgroup_size =
            if can_choose { best.min(is_1_1.subgroup_size) } else { is_1_1.subgroup_size };

        type Operations = vk::SubgroupFeatureFlags;
        let operations = Operations::BASIC
            | Operations::VOTE
            | Operations::BALLOT
            | Operations::ARITHMETIC
            | Operations::SHUFFLE;
        let largest_workgroup =
            limits.max_compute_work_group_invocations.min(limits.max_compute_work_group_size[0]);
        let needs = [
            (has_1_1.storage_buffer16_bit_access == vk::TRUE, "storageBuffer16BitAccess"),
            (has_1_2.storage_buffer8_bit_access == vk::TRUE, "storageBuffer8BitAccess"),
            (has_1_2.buffer_device_address == vk::TRUE, "bufferDeviceAddress"),
            (has_1_3.compute_full_subgroups == vk::TRUE, "computeFullSubgroups"),
            (has_1_3.synchronization2 == vk::TRUE, "synchronization2"),
            (
                is_1_1.subgroup_supported_operations.contains(operations),
                "subgroup vote, ballot, shuffle and arithmetic",
            ),
            (is_1_1.subgroup_size >= 4, "subgroups of at least 4"),
            (largest_workgroup >= WORKGROUP_INVOCATIONS, "workgroups of 256"),
            (limits.max_compute_shared_memory_size >= SHARED_BYTES, "16 KiB of shared memory"),
            (self.family(vk::QueueFlags::empty()).is_some(), "a compute queue"),
        ];
        self.missing = needs.into_iter().filter(|(met, _)| !met).map(|(_, name)| name).collect();
    }

    /// Refuses a device that lacks anything, and says what.
    pub fn check(&self) -> Result<(), Error> {
        if self.missing.is_empty() {
            return Ok(());
        }
        Err(Error::MissingFeatures { device: self.name.clone(), missing: self.missing.clone() })
    }

    /// Whether the driver runs shaders on the CPU.
    pub fn is_software(&self) -> bool {
        self.kind == vk::PhysicalDeviceType::CPU
    }

    /// The instance that found the device.
    pub fn instance(&self) -> &Arc<Instance> {
        &self.instance
    }

    /// The device's handle.
    pub fn physical(&self) -> vk::PhysicalDevice {
        self.physical
    }

    /// Whether pipelines must ask for [`Self::subgroup_size`], which takes `subgroupSizeControl`.
    pub(crate) fn chooses_subgroup_size(&self) -> bool {
        self.subgroup_size != self.default_subgroup_size
    }

    /// A key that sorts the most promising device first: usable before unusable, hardware before
    /// software, and discrete before integrated.
    pub(crate) fn rank(&self) -> (bool, bool, bool) {
        (
            !self.missing.is_empty(),
            self.is_software(),
            self.kind != vk::PhysicalDeviceType::DISCRETE_GPU,
        )
    }

    /// A compute family whose graphics flag is `graphics`, or failing that any compute family.
    pub(crate) fn family(&self, graphics: vk::QueueFlags) -> Option<u32> {
        let computing = (0..)
            .zip(&self.families)
            .filter(|(_, f)| f.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let best = computing
            .min_by_key(|(_, family)| family.queue_flags & vk::QueueFlags::GRAPHICS != graphics);
        best.map(|(index, _)| index)
    }
}

fn text(name: Result<&CStr, FromBytesUntilNulError>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}
