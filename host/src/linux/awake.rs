//! Keeping the desktop from blanking, locking and sleeping. It takes neither watching nor a gamepad
//! for activity.

use std::time::Duration;

use ashpd::zbus::{self, Connection};
use x11rb::protocol::xproto::{ConnectionExt as _, ScreenSaver};

use super::bus;
use super::x11::Screen;
use crate::{Error, Pause};

const SCREEN_SAVER: &str = "org.freedesktop.ScreenSaver";
/// Well inside the shortest timeout that X can be given, which is a second.
const RESET_INTERVAL: Duration = Duration::from_millis(500);

/// Keeps the desktop awake until `pause` says to stop.
pub fn keep_awake(is_x11: bool, pause: Pause<'_>) {
    let _inhibitor =
        inhibit().inspect_err(|error| tracing::debug!("cannot inhibit idling: {error}"));
    let mut screen = None;
    loop {
        if is_x11 {
            screen = reset_idle_time(screen).ok();
        }
        if !pause(RESET_INTERVAL) {
            return;
        }
    }
}

/// The inhibition lasts as long as the connection, so not even a crash leaves it behind.
fn inhibit() -> zbus::Result<Connection> {
    let bus = bus::connect()?;
    bus::call(
        &bus,
        SCREEN_SAVER,
        "Inhibit",
        &("Ondine", "The screen is being streamed or recorded"),
    )?;
    // This turns on a monitor that is off already. GNOME does not have it.
    bus::call(&bus, SCREEN_SAVER, "SimulateUserActivity", &()).ok();
    Ok(bus)
}

/// X's own screen saver, its monitors' power and every screen locker go by the server's idle time.
fn reset_idle_time(screen: Option<Screen>) -> Result<Screen, Error> {
    let screen = screen.map_or_else(|| Screen::connect(None), Ok)?;
    screen.connection.force_screen_saver(ScreenSaver::RESET)?.check()?;
    Ok(screen)
}
