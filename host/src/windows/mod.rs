//! The Windows desktop: Desktop Duplication or GDI, WASAPI loopback, `SendInput` and ViGEmBus.

mod awake;
mod capabilities;
mod clipboard;
mod elevation;
mod gamepads;
mod input_desktop;
mod notification;
mod process_group;
mod screen;
mod send_input;

use std::path::Path;
use std::sync::Arc;

use ondine_stream::Rumble;
use ondine_stream::sound::ChannelLayout;

pub use self::capabilities::capabilities;
pub use self::clipboard::LastRead;
pub use self::process_group::ProcessGroup;
use self::screen::Capturer;
use crate::clipboard::Clipboard;
use crate::input::Injector;
use crate::screen::Screen;
use crate::sound::{Monitor, SoundSource};
use crate::source::PointerSink;
use crate::{Error, Pause, Permission, Warn};

/// The screen, sound and controls of this user's desktop.
pub struct Desktop {
    monitor: Option<String>,
    capturer: Capturer,
    pub(crate) clipboard: Clipboard,
}

impl Desktop {
    /// Checks that the screen can be captured. Windows asks for no consent, so nothing is remembered.
    /// `warn` hears why, if the screen must be captured by the slower route.
    pub fn open(
        monitor: Option<&str>,
        _config_dir: &Path,
        _view_only: bool,
        warn: Warn,
    ) -> Result<Self, Error> {
        let desktop = Self::new(monitor, warn);
        match desktop.try_capture() {
            // A host that starts at login may find the screen locked, and serves it once it is not.
            Ok(_) | Err(Error::SecureDesktop) => Ok(desktop),
            Err(error) => Err(error),
        }
    }

    fn new(monitor: Option<&str>, warn: Warn) -> Self {
        let capturer = Capturer::new(monitor, warn);
        Self { monitor: monitor.map(str::to_owned), capturer, clipboard: Clipboard::default() }
    }

    /// Tells the user at the machine, and goes on showing an icon until `pause` says to stop.
    pub(crate) fn notify(&self, summary: &str, body: &str, pause: Pause<'_>) {
        if let Err(error) = notification::show(summary, body, pause) {
            tracing::debug!("cannot show a notification: {error}");
        }
    }

    /// Keeps the desktop from blanking and sleeping, until `pause` says to stop.
    pub(crate) fn keep_awake(&self, pause: Pause<'_>) {
        awake::keep_awake(pause);
    }

    pub(crate) fn check_consent(&self, _: Permission) -> Result<(), Error> {
        Ok(())
    }

    pub(crate) fn player_joined(&self) {}

    pub(crate) fn screen(
        &self,
        _local_pointer: bool,
        on_pointer: PointerSink,
    ) -> Result<Screen, Error> {
        self.capturer.screen(on_pointer)
    }

    pub(crate) fn sound(&self, layout: ChannelLayout) -> Result<Box<dyn SoundSource>, Error> {
        Ok(Box::new(Monitor::new(layout).map_err(Error::Sound)?))
    }

    pub(crate) fn microphone(&self) -> Result<Microphone, Error> {
        Err(Error::NoVirtualMicrophone)
    }

    pub(crate) fn keyboard_and_mouse(&self) -> Result<Box<dyn Injector>, Error> {
        Ok(Box::new(send_input::KeyboardAndMouse::new(self.monitor.clone())?))
    }

    pub(crate) fn gamepads(
        &self,
        rumble: Arc<dyn Fn(Rumble) + Send + Sync>,
    ) -> Result<Box<dyn Injector>, Error> {
        Ok(Box::new(gamepads::Gamepads::new(rumble)?))
    }
}

/// A player's microphone, which cannot exist here: only a driver can add a sound device to Windows.
pub(crate) enum Microphone {}

impl Microphone {
    pub fn push(&mut self, _packet: &[u8]) -> Result<(), Error> {
        match *self {}
    }
}

/// A host on Windows is started with no privilege that it would have to give up.
pub fn drop_privileges() -> std::io::Result<()> {
    Ok(())
}
