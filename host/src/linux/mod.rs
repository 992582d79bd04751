//! The Linux desktop: X11, or Wayland through the portal, with PipeWire and uinput.

mod gamepads;
mod notification;
mod pipewire;
mod portal;
mod privilege;
#[cfg(test)]
mod real_kernel_tests;
mod screencast;
mod shared_memory;
mod sound;
mod uinput;
mod x11;
mod x11_capture;
mod xtest;

use std::path::Path;
use std::sync::Arc;

use ondine_stream::Rumble;
use ondine_stream::sound::ChannelLayout;

pub use self::privilege::drop_privileges;
use crate::input::Injector;
use crate::sound::SoundSource;
use crate::source::Source;
use crate::{Error, VirtualDevices};

/// The screen, sound and controls of this user's desktop.
pub struct Desktop(DisplayServer);

enum DisplayServer {
    X11 { monitor: Option<String> },
    Wayland(portal::Screencast),
}

impl Desktop {
    /// Checks that the screen can be captured, which on Wayland may ask the user.
    ///
    /// The portal's consent is remembered in `config_dir`, once for each name given as `monitor`.
    pub fn open(monitor: Option<&str>, config_dir: &Path) -> Result<Self, Error> {
        if is_wayland()? {
            return Ok(Self(DisplayServer::Wayland(portal::Screencast::start(
                monitor, config_dir,
            )?)));
        }
        x11_capture::Capture::new(monitor, Arc::new(drop))?;
        Ok(Self(DisplayServer::X11 { monitor: monitor.map(str::to_owned) }))
    }

    pub(crate) fn notify(&self, text: &str) {
        if let Err(error) = notification::show(text) {
            tracing::debug!("cannot show a notification: {error}");
        }
    }

    pub(crate) fn screen(&self) -> Result<Box<dyn Source>, Error> {
        Ok(match &self.0 {
            DisplayServer::X11 { monitor } => {
                Box::new(x11_capture::Capture::new(monitor.as_deref(), Arc::new(drop))?)
            }
            DisplayServer::Wayland(cast) => {
                Box::new(screencast::Capture::new(Some(cast.remote()?), cast.node, Arc::new(drop))?)
            }
        })
    }

    pub(crate) fn sound(&self, layout: ChannelLayout) -> Result<Box<dyn SoundSource>, Error> {
        Ok(Box::new(sound::Monitor::new(layout).map_err(Error::Sound)?))
    }

    pub(crate) fn keyboard_and_mouse(&self) -> Result<Box<dyn Injector>, Error> {
        Ok(match &self.0 {
            DisplayServer::X11 { monitor } => Box::new(xtest::Xtest::new(monitor.as_deref())?),
            DisplayServer::Wayland(_) => Box::new(uinput::KeyboardAndMouse::new()?),
        })
    }

    pub(crate) fn gamepads(&self, rumble: Arc<dyn Fn(Rumble) + Send + Sync>) -> Box<dyn Injector> {
        Box::new(gamepads::Gamepads::new(rumble))
    }
}

/// Under Wayland, `DISPLAY` names an X server that sees only its own windows, so Wayland comes first.
fn is_wayland() -> Result<bool, Error> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    match (is_set("WAYLAND_DISPLAY"), is_set("DISPLAY")) {
        (false, false) => Err(Error::NoDisplay),
        (wayland, _) => Ok(wayland),
    }
}

/// Whether one part of hosting works on this machine.
#[derive(Debug)]
pub struct Capability {
    /// The part.
    pub topic: &'static str,
    /// What provides it, or else why it is missing.
    pub provider: Result<String, Error>,
}

impl Capability {
    fn new(topic: &'static str, provider: Result<impl Into<String>, Error>) -> Self {
        Self { topic, provider: provider.map(Into::into) }
    }
}

/// What a host on this machine could and could not do, found without asking the user anything.
pub fn capabilities() -> Vec<Capability> {
    let screen = is_wayland().and_then(|wayland| {
        if wayland {
            return Ok(format!("Wayland, screencast portal version {}", portal::version()?));
        }
        let mut capture = x11_capture::Capture::new(None, Arc::new(drop))?;
        crate::source::try_capture(&mut capture, crate::POLL_INTERVAL)?;
        Ok(format!("X11, monitors {:?}", x11::Screen::connect(None)?.monitor_names()?))
    });
    let keys = is_wayland().and_then(|wayland| match wayland {
        true => uinput::check(VirtualDevices::KeyboardAndMouse).map(|()| "uinput"),
        false => xtest::Xtest::new(None).map(|_| "XTEST"),
    });
    let sound = pipewire::Connection::new(None).map_err(Error::Sound);
    vec![
        Capability::new("screen", screen),
        Capability::new("sound", sound.map(|_| "PipeWire")),
        Capability::new("keyboard and mouse", keys),
        Capability::new("gamepads", uinput::check(VirtualDevices::Gamepads).map(|()| "uinput")),
    ]
}
