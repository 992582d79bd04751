//! The Linux desktop: X11, gamescope, or Wayland through the portal, with PipeWire and uinput.

mod awake;
mod bus;
mod capabilities;
mod gamepads;
mod gamescope;
mod notification;
mod pipewire;
mod privilege;
mod process_group;
#[cfg(test)]
mod real_kernel_tests;
mod screencast;
mod shared_memory;
mod sound;
mod uinput;
mod wayland;
mod x11;
mod x11_capture;
mod xtest;

use std::path::Path;
use std::sync::Arc;

use ondine_stream::Rumble;
use ondine_stream::sound::ChannelLayout;

pub use self::capabilities::capabilities;
pub use self::privilege::drop_privileges;
pub use self::process_group::ProcessGroup;
use self::wayland::Wayland;
use crate::clipboard::Clipboard;
use crate::input::Injector;
use crate::screen::Screen;
use crate::sound::{Monitor, SoundSource};
use crate::source::PointerSink;
use crate::{Error, Pause, Permission, Warn, Warning};

/// The screen, sound and controls of this user's desktop.
pub struct Desktop {
    server: DisplayServer,
    pub(crate) clipboard: Clipboard,
}

enum DisplayServer {
    X11 { monitor: Option<String> },
    Gamescope,
    Wayland(Wayland),
}

impl Desktop {
    /// Checks that the screen can be captured. On Wayland that may ask the user, who is then also asked
    /// to allow control, unless the host is `view_only`. `warn` hears of a dialog that is waiting.
    ///
    /// The portal's consent is remembered in `config_dir`, once for each name given as `monitor`.
    pub fn open(
        monitor: Option<&str>,
        config_dir: &Path,
        view_only: bool,
        warn: Warn,
    ) -> Result<Self, Error> {
        let desktop = Self::find(monitor, config_dir, view_only)?;
        match &desktop.server {
            DisplayServer::Wayland(wayland) => wayland.ask_consent(warn)?,
            DisplayServer::X11 { .. } => match desktop.try_capture() {
                // A television may be off at login, and nobody reads a service's error in time.
                Err(absent @ (Error::NoMonitor { .. } | Error::MonitorOff)) if is_service() => {
                    warn(Warning::AwaitingMonitor(absent));
                }
                captured => drop(captured?),
            },
            // It sends a picture only when its game draws one.
            DisplayServer::Gamescope => drop(gamescope::node()?),
        }
        Ok(desktop)
    }

    /// Under Wayland and gamescope, `DISPLAY` names an X server that cannot see the whole screen.
    fn find(monitor: Option<&str>, config_dir: &Path, view_only: bool) -> Result<Self, Error> {
        let variable = |name| std::env::var_os(name).unwrap_or_default();
        let server = if variable("XDG_CURRENT_DESKTOP") == "gamescope" {
            DisplayServer::Gamescope
        } else if !variable("WAYLAND_DISPLAY").is_empty() {
            let label = monitor.unwrap_or_default();
            DisplayServer::Wayland(Wayland::new(label, config_dir, view_only)?)
        } else if !variable("DISPLAY").is_empty() {
            DisplayServer::X11 { monitor: monitor.map(str::to_owned) }
        } else {
            return Err(Error::NoDisplay);
        };
        Ok(Self { server, clipboard: Clipboard::default() })
    }

    /// Tells the user at the machine, and takes some seconds over it.
    pub(crate) fn notify(&self, summary: &str, body: &str, pause: Pause<'_>) {
        if let Err(error) = notification::show(summary, body, pause) {
            tracing::debug!("cannot show a notification: {error}");
        }
    }

    /// Keeps the desktop from blanking, locking and sleeping, until `pause` says to stop.
    pub(crate) fn keep_awake(&self, pause: Pause<'_>) {
        awake::keep_awake(!matches!(self.server, DisplayServer::Wayland(_)), pause);
    }

    /// Fails while the user at the machine has refused `permission`, or has stopped the sharing.
    pub(crate) fn check_consent(&self, permission: Permission) -> Result<(), Error> {
        match &self.server {
            DisplayServer::Wayland(wayland) => wayland.check_consent(permission),
            DisplayServer::X11 { .. } | DisplayServer::Gamescope => Ok(()),
        }
    }

    pub(crate) fn player_joined(&self) {
        if let DisplayServer::Wayland(wayland) = &self.server {
            wayland.player_joined();
        }
    }

    /// Like the devices below, this never waits for the user. The caller tries again instead.
    pub(crate) fn screen(
        &self,
        local_pointer: bool,
        on_pointer: PointerSink,
    ) -> Result<Screen, Error> {
        match &self.server {
            DisplayServer::X11 { monitor } => {
                x11_capture::Capture::new(monitor.as_deref(), on_pointer).map(Screen::new)
            }
            DisplayServer::Gamescope => {
                screencast::Capture::new(None, gamescope::node()?, Arc::new(drop)).map(Screen::new)
            }
            DisplayServer::Wayland(wayland) => wayland.screen(local_pointer, on_pointer),
        }
    }

    pub(crate) fn sound(&self, layout: ChannelLayout) -> Result<Box<dyn SoundSource>, Error> {
        Ok(Box::new(Monitor::new(layout).map_err(Error::Sound)?))
    }

    pub(crate) fn microphone(&self) -> Result<sound::Microphone, Error> {
        sound::Microphone::new()
    }

    pub(crate) fn keyboard_and_mouse(&self) -> Result<Box<dyn Injector>, Error> {
        match &self.server {
            DisplayServer::X11 { monitor } => Ok(Box::new(xtest::Xtest::new(monitor.as_deref())?)),
            DisplayServer::Gamescope => Ok(Box::new(xtest::Xtest::new(None)?)),
            DisplayServer::Wayland(wayland) => wayland.keyboard_and_mouse(),
        }
    }

    pub(crate) fn gamepads(
        &self,
        rumble: Arc<dyn Fn(Rumble) + Send + Sync>,
    ) -> Result<Box<dyn Injector>, Error> {
        Ok(Box::new(gamepads::Gamepads::new(rumble)))
    }
}

/// Whether systemd started this very process. What runs in a terminal may inherit the variable too.
fn is_service() -> bool {
    std::env::var("SYSTEMD_EXEC_PID").is_ok_and(|pid| pid == std::process::id().to_string())
}
