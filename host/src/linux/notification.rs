//! Desktop notifications, for a user at the host who may not be looking at its log.
//!
//! They go straight to `org.freedesktop.Notifications`, and not through the notification portal,
//! because many X11 desktops run no portal.

use std::collections::HashMap;
use std::time::Duration;

use ashpd::zbus::wire::Variant;
use ashpd::zbus::{self, Connection};

use super::bus;
use crate::Pause;

/// Leaves it to the desktop how long a notification stays.
const DEFAULT_EXPIRY: i32 = -1;
const CRITICAL_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Urgency {
    Normal = 1,
    Critical = 2,
}

/// Shows `text` as a notification's summary, which unlike its body is never read as markup.
///
/// Only a critical notification shows through Do Not Disturb, which KDE turns on while the screen is
/// shared. But it would cover the game until it was dismissed, so an ordinary one soon replaces it.
pub fn show(text: &str, pause: Pause<'_>) -> zbus::Result<()> {
    let bus = bus::connect()?;
    let id = notify(&bus, 0, text, Urgency::Critical)?;
    pause(CRITICAL_TIME);
    notify(&bus, id, text, Urgency::Normal).map(drop)
}

fn notify(bus: &Connection, replaces: u32, text: &str, urgency: Urgency) -> zbus::Result<u32> {
    let (icon, body, actions) = ("video-display", "", Vec::<&str>::new());
    let hints = HashMap::from([("urgency", Variant::from(urgency as u8))]);
    let arguments = ("Ondine", replaces, icon, text, body, actions, hints, DEFAULT_EXPIRY);
    bus::call(bus, "org.freedesktop.Notifications", "Notify", &arguments)?.body().deserialize()
}
