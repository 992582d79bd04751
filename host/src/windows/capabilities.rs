//! Trying each part of hosting, to say which would work on this machine.

use std::path::Path;

use ondine_stream::sound::ChannelLayout;

use super::{Desktop, gamepads, input_desktop, screen};
use crate::{Capability, Error};

/// What a host could and could not do.
pub fn capabilities(_config_dir: &Path) -> Vec<Capability> {
    let desktop = Desktop::new(None, drop);
    vec![
        Capability::new("screen", desktop.describe_screen()),
        Capability::new("sound", desktop.sound(ChannelLayout::Stereo).map(|_| "WASAPI loopback")),
        Capability::new("keyboard and mouse", input_desktop::attach().map(|()| "SendInput")),
        Capability::new("gamepads", gamepads::connect().map(|_| "ViGEmBus")),
    ]
}

impl Desktop {
    fn describe_screen(&self) -> Result<String, Error> {
        let method = match self.capturer.check_duplication() {
            Ok(()) => "Desktop Duplication".into(),
            Err(reason) => format!("GDI ({reason})"),
        };
        let names: Vec<_> = screen::monitors().into_iter().map(|monitor| monitor.name).collect();
        Ok(format!("{method}, monitors {names:?}, captured {}", self.try_capture()?))
    }
}
