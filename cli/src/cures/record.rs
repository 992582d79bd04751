//! Advice for the troubles of a recording, which shares its errors with a host but has no players.

use ondine_host::record::{SoundDevice, Warning};
use ondine_host::{Error, Permission};

use super::{Cure, streaming};

/// A host's error that has happened to a recording.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Recording(pub Error);

pub fn cure(cause: &(dyn std::error::Error + 'static)) -> Option<Cure> {
    if let Some(Warning::NoSound { device, .. }) = cause.downcast_ref() {
        return Some(match device {
            SoundDevice::Desktop if cfg!(target_os = "linux") => {
                "check that PipeWire and WirePlumber are running, or give --no-sound".into()
            }
            SoundDevice::Desktop => "check the sound settings, or give --no-sound".into(),
            SoundDevice::Microphone => "check the sound settings".into(),
        });
    }
    let Recording(error) = cause.downcast_ref()?;
    let cure = match error {
        Error::NoDisplay => "record inside a desktop session, or set DISPLAY or WAYLAND_DISPLAY",
        Error::PortalRefused(Permission::Screen) => "start again and pick a monitor in the dialog",
        Error::Locked => "unlock it first",
        Error::MonitorOff => "turn it on, or choose another with --monitor",
        other => return streaming::cure(other),
    };
    Some(cure.into())
}
