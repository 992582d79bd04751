//! Desktop notifications, for a user at the host who may not be looking at its log.
//!
//! They go straight to `org.freedesktop.Notifications`, and not through the notification portal,
//! because many X11 desktops run no portal.

use std::collections::HashMap;
use std::time::Duration;

use ashpd::zbus::wire::Variant;
use ashpd::zbus::{self, connection};

const NOTIFICATIONS: &str = "org.freedesktop.Notifications";
const PATH: &str = "/org/freedesktop/Notifications";
const CALL_TIMEOUT: Duration = Duration::from_secs(2);
/// Leaves it to the desktop how long a notification stays.
const DEFAULT_EXPIRY: i32 = -1;

/// Shows `text` as a notification's summary, which unlike its body is never read as markup.
pub fn show(text: &str) -> zbus::Result<()> {
    let (replaces, icon, body) = (0u32, "video-display", "");
    let (actions, hints) = (Vec::<&str>::new(), HashMap::<&str, Variant>::new());
    let arguments = ("Ondine", replaces, icon, text, body, actions, hints, DEFAULT_EXPIRY);
    zbus::block_on(async {
        let bus = connection::Builder::session().method_timeout(CALL_TIMEOUT).build().await?;
        bus.call_method(Some(NOTIFICATIONS), PATH, Some(NOTIFICATIONS), "Notify", &arguments)
            .await?;
        Ok(())
    })
}
