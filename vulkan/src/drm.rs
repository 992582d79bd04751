//! Which GPUs have a display plugged in, as Linux's Direct Rendering Manager tells it.

use std::fs;
use std::path::{Path, PathBuf};

use ash::{ext, vk};

use crate::Adapter;
use crate::instance::offers;

impl Adapter {
    /// Whether a display is connected to this device. A picture that another device makes must be
    /// copied across before it can be shown. It is false wherever the system does not say.
    pub fn drives_display(&self) -> bool {
        self.card_folder().is_some_and(|card| has_connected_display(&card))
    }

    fn card_folder(&self) -> Option<PathBuf> {
        if !offers(&self.extensions, ext::physical_device_drm::NAME) || self.check().is_err() {
            return None;
        }
        let mut drm = vk::PhysicalDeviceDrmPropertiesEXT::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut drm);
        // SAFETY: the device has Vulkan 1.3 and the extension, so it knows both structures.
        unsafe {
            self.instance.raw().get_physical_device_properties2(self.physical, &mut properties);
        }
        (drm.has_primary == vk::TRUE)
            .then(|| format!("/sys/dev/char/{}:{}", drm.primary_major, drm.primary_minor).into())
    }
}

/// A card's folder in sysfs has a folder for each connector.
fn has_connected_display(card: &Path) -> bool {
    let mut entries = fs::read_dir(card).into_iter().flatten().flatten();
    entries.any(|entry| {
        fs::read_to_string(entry.path().join("status")).is_ok_and(|it| it.trim() == "connected")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_drives_a_display_once_any_connector_is_connected() {
        let card = tempfile::tempdir().unwrap();
        assert!(!has_connected_display(&card.path().join("absent")));
        fs::write(card.path().join("dev"), "226:0\n").unwrap();
        for (connector, status) in
            [("HDMI-A-1", "disconnected"), ("Writeback-1", "unknown"), ("eDP-1", "connected")]
        {
            let folder = card.path().join(format!("card0-{connector}"));
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("status"), format!("{status}\n")).unwrap();
            assert_eq!(has_connected_display(card.path()), connector == "eDP-1");
        }
    }
}
