//! The loader and the instance.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use ash::{ext, khr, vk};

use crate::{Adapter, Error};

/// Enabled where the loader offers them, so that any device can also present to a window.
const WINDOW_EXTENSIONS: [&CStr; 7] = [
    khr::surface::NAME,
    khr::xlib_surface::NAME,
    khr::xcb_surface::NAME,
    khr::wayland_surface::NAME,
    khr::win32_surface::NAME,
    ext::metal_surface::NAME,
    ext::swapchain_colorspace::NAME,
];

type Messages = Mutex<Vec<String>>;

/// A Vulkan instance. The loader is opened at run time, so that programs start without one.
pub struct Instance {
    raw: ash::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    /// Boxed because the messenger holds its address.
    validation_messages: Box<Messages>,
    entry: ash::Entry,
    /// Whether someone else made it, and will destroy it.
    borrowed: bool,
}

impl Instance {
    /// Opens the loader.
    pub fn new() -> Result<Arc<Self>, Error> {
        Self::create(false)
    }

    /// The same under the validation layer, synchronisation included. See [`Self::validation_messages`].
    pub fn with_validation() -> Result<Arc<Self>, Error> {
        Self::create(true)
    }

    /// Someone else's instance.
    ///
    /// # Safety
    ///
    /// `raw` was made through `entry` for Vulkan 1.3 or later, and outlives all that is made from this.
    pub unsafe fn borrow(entry: &ash::Entry, raw: &ash::Instance) -> Arc<Self> {
        Arc::new(Self {
            raw: raw.clone(),
            messenger: vk::DebugUtilsMessengerEXT::null(),
            validation_messages: Box::default(),
            entry: entry.clone(),
            borrowed: true,
        })
    }

    fn create(validate: bool) -> Result<Arc<Self>, Error> {
        // SAFETY: this loads the system's Vulkan loader, which `entry` keeps open for the instance.
        let entry = unsafe { ash::Entry::load() }.map_err(Error::NoLoader)?;
        // SAFETY: the call has no preconditions.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }?;
        let wanted = WINDOW_EXTENSIONS.into_iter().filter(|name| offers(&offered, name));
        let mut extensions: Vec<_> = wanted.map(CStr::as_ptr).collect();

        let application =
            vk::ApplicationInfo::default().engine_name(c"Ondine").api_version(vk::API_VERSION_1_3);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        // The loader hides drivers that sit on another API, such as MoltenVK, unless they are asked for.
        if offers(&offered, khr::portability_enumeration::NAME) {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            info.flags = vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }
        let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut features =
            vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        if validate {
            extensions
                .extend([ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()]);
            info = info.enabled_layer_names(&layers).push_next(&mut features);
        }
        // SAFETY: everything that `info` points to outlives the call.
        let raw =
            unsafe { entry.create_instance(&info.enabled_extension_names(&extensions), None) }?;
        let mut instance = Self {
            raw,
            messenger: vk::DebugUtilsMessengerEXT::null(),
            validation_messages: Box::default(),
            entry,
            borrowed: false,
        };
        if validate {
            type Severity = vk::DebugUtilsMessageSeverityFlagsEXT;
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(Severity::WARNING | Severity::ERROR)
                .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
                .pfn_user_callback(Some(log_message))
                .user_data(
                    std::ptr::from_ref::<Messages>(&instance.validation_messages).cast_mut().cast(),
                );
            // SAFETY: the extension is enabled, and `drop` destroys the messenger before `validation_messages`.
            instance.messenger =
                unsafe { instance.debug_utils().create_debug_utils_messenger(&info, None) }?;
        }
        Ok(Arc::new(instance))
    }

    fn debug_utils(&self) -> ext::debug_utils::Instance {
        ext::debug_utils::Instance::new(&self.entry, &self.raw)
    }

    /// The loader.
    pub fn entry(&self) -> &ash::Entry {
        &self.entry
    }

    /// The instance's functions.
    pub fn raw(&self) -> &ash::Instance {
        &self.raw
    }

    /// What the validation layer has said so far, and which buffers were overrun.
    pub fn validation_messages(&self) -> Vec<String> {
        self.validation_messages.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn log_validation_message(&self, message: String) {
        self.validation_messages.lock().unwrap_or_else(PoisonError::into_inner).push(message);
    }

    pub(crate) fn validates(&self) -> bool {
        self.messenger != vk::DebugUtilsMessengerEXT::null()
    }

    /// Every device, the most promising first. There is at least one.
    pub fn adapters(self: &Arc<Self>) -> Result<Vec<Adapter>, Error> {
        // SAFETY: the instance is alive.
        let devices = match unsafe { self.raw.enumerate_physical_devices() } {
            // What the loader says when its drivers are installed but have no hardware.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
            other => other?,
        };
        let described = devices.into_iter().map(|physical| Adapter::describe(self, physical));
        let mut adapters = described.collect::<Result<Vec<_>, _>>()?;
        adapters.sort_by_key(Adapter::rank);
        if adapters.is_empty() { Err(Error::NoDriver) } else { Ok(adapters) }
    }

    /// The device with this handle.
    ///
    /// # Safety
    ///
    /// `physical` belongs to this instance.
    pub unsafe fn adapter(
        self: &Arc<Self>,
        physical: vk::PhysicalDevice,
    ) -> Result<Adapter, Error> {
        Adapter::describe(self, physical)
    }

    /// The device with this number in [`Self::adapters`], or else the first with this in its name. With no
    /// wish, the most promising.
    pub fn choose(self: &Arc<Self>, wanted: Option<&str>) -> Result<Adapter, Error> {
        let mut adapters = self.adapters()?;
        let wanted = wanted.unwrap_or("0");
        let named =
            |adapter: &Adapter| adapter.name.to_lowercase().contains(&wanted.to_lowercase());
        let numbered = wanted.parse().ok().filter(|&index| index < adapters.len());
        // A small number is an index, not a piece of a name such as "RTX 4090".
        let by_name = || adapters.iter().position(named).filter(|_| wanted.len() > 1);
        match numbered.or_else(by_name) {
            Some(index) => Ok(adapters.swap_remove(index)),
            None => {
                let found = adapters.into_iter().map(|adapter| adapter.name).collect();
                Err(Error::NoSuchDevice { wanted: wanted.to_owned(), found })
            }
        }
    }
}

pub(crate) fn offers(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

unsafe extern "system" fn log_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    validation_messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that the messenger was made with.
    let (message, validation_messages) =
        unsafe { ((*data).message_as_c_str(), &*validation_messages.cast::<Messages>()) };
    let message = message.unwrap_or_default().to_string_lossy().into_owned();
    validation_messages.lock().unwrap_or_else(PoisonError::into_inner).push(message);
    vk::FALSE
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.borrowed {
            return;
        }
        // SAFETY: every adapter and device holds this instance, so they are all gone.
        unsafe {
            if self.validates() {
                self.debug_utils().destroy_debug_utils_messenger(self.messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}
