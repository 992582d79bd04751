//! Asking the desktop, over the session bus, not to blank or lock the screen.

use std::sync::mpsc::{Sender, channel};

use super::{APP_ID, Result, logged};

const SERVICE: &str = "org.freedesktop.ScreenSaver";
const PATH: &str = "/org/freedesktop/ScreenSaver";

/// Keeps the screen awake until it is dropped.
pub struct Inhibitor {
    _alive: Sender<()>,
}

impl Inhibitor {
    /// The bus may be slow to answer, so a thread of its own waits for it.
    pub fn start() -> Self {
        let (_alive, dropped) = channel();
        std::thread::spawn(move || {
            // The desktop ends the inhibition when the connection that asked for it closes.
            if let Some(connection) = logged(zbus::block_on(inhibit())) {
                dropped.recv().ok();
                zbus::block_on(connection.close()).ok();
            }
        });
        Self { _alive }
    }
}

async fn inhibit() -> Result<zbus::Connection> {
    let connection = zbus::Connection::session().await?;
    let arguments = (APP_ID, "Playing");
    connection.call_method(Some(SERVICE), PATH, Some(SERVICE), "Inhibit", &arguments).await?;
    Ok(connection)
}
