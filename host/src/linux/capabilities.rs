//! Trying each part of hosting, to say which would work on this machine.

use std::path::Path;

use super::{Desktop, DisplayServer, pipewire, uinput, x11};
use crate::{Capability, Error, VirtualDevices};

/// What a host with this `config_dir` could and could not do, found without asking the user anything.
pub fn capabilities(config_dir: &Path) -> Vec<Capability> {
    let desktop = || Desktop::find(None, config_dir, false);
    let sound = pipewire::Connection::new(None).map_err(Error::Sound);
    vec![
        Capability::new("screen", desktop().and_then(|desktop| desktop.describe_screen())),
        Capability::new("sound", sound.map(|_| "PipeWire")),
        Capability::new("keyboard and mouse", desktop().and_then(|it| it.describe_input())),
        Capability::new("gamepads", uinput::check(VirtualDevices::Gamepads).map(|()| "uinput")),
    ]
}

impl Desktop {
    fn describe_screen(&self) -> Result<String, Error> {
        let server = match &self.server {
            DisplayServer::X11 { .. } => {
                format!("X11, monitors {:?}", x11::Screen::connect(None)?.monitor_names()?)
            }
            DisplayServer::Gamescope => "gamescope".into(),
            DisplayServer::Wayland(wayland) if wayland.is_screen_remembered() => {
                format!("Wayland, screencast portal version {}", wayland.screencast_version)
            }
            DisplayServer::Wayland(_) => return Err(Error::NotAsked),
        };
        Ok(format!("{server}, captured {}", self.try_capture()?))
    }

    fn describe_input(&self) -> Result<&'static str, Error> {
        match &self.server {
            DisplayServer::Wayland(wayland) if wayland.has_portal_input() => {
                Ok("the remote desktop portal, once allowed in its dialog")
            }
            DisplayServer::Wayland(_) => self.keyboard_and_mouse().map(|_| "uinput"),
            _ => self.keyboard_and_mouse().map(|_| "XTEST"),
        }
    }
}
