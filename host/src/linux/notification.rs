//! Telling whoever sits at the host, who may not be looking at its log.

use dbus::Message;
use dbus::arg::PropMap;
use dbus::channel::Channel;

use crate::error::Cause;

const NOTIFICATIONS: &str = "org.freedesktop.Notifications";
const DEFAULT_TIMEOUT: i32 = -1;

/// Shows `text` as a notification's summary, which unlike its body is never read as markup.
pub fn show(text: &str) -> Result<(), Cause> {
    // Left to find the bus itself, libdbus would start one where there is none.
    let mut bus = Channel::open_private(&std::env::var("DBUS_SESSION_BUS_ADDRESS")?)?;
    bus.register()?;
    let (replaces, icon, body, actions) = (0u32, "video-display", "", Vec::<String>::new());
    let arguments =
        ("Ondine", replaces, icon, text, body, actions, PropMap::new(), DEFAULT_TIMEOUT);
    let call = Message::call_with_args(
        NOTIFICATIONS,
        "/org/freedesktop/Notifications",
        NOTIFICATIONS,
        "Notify",
        arguments,
    );
    bus.send_with_reply_and_block(call, std::time::Duration::from_secs(2))?;
    Ok(())
}
