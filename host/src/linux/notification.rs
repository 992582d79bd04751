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

/// Shows a notification. Its `body` may be read as markup, so a player's name belongs in `summary`.
///
/// Only a critical notification shows through Do Not Disturb, which KDE turns on while the screen is
/// shared. But it would cover the game until it was dismissed, so an ordinary one soon replaces it.
pub fn show(summary: &str, body: &str, pause: Pause<'_>) -> zbus::Result<()> {
    let bus = bus::connect()?;
    let id = notify(&bus, 0, summary, body, Urgency::Critical)?;
    pause(CRITICAL_TIME);
    notify(&bus, id, summary, body, Urgency::Normal).map(drop)
}

fn notify(
    bus: &Connection,
    replaces: u32,
    summary: &str,
    body: &str,
    urgency: Urgency,
) -> zbus::Result<u32> {
    let (icon, actions) = ("video-display", Vec::<&str>::new());
    let hints = HashMap::from([("urgency", Variant::from(urgency as u8))]);
    let arguments = ("Ondine", replaces, icon, summary, body, actions, hints, DEFAULT_EXPIRY);
    bus::call(bus, "org.freedesktop.Notifications", "Notify", &arguments)?.body().deserialize()
}
