//! Advice for the errors of hosts and players.

use std::error::Error;

use super::{Cure, media, transport};

pub fn cure(cause: &(dyn Error + 'static)) -> Option<Cure> {
    cause
        .downcast_ref()
        .and_then(host)
        .or_else(|| cause.downcast_ref().and_then(player))
        .or_else(|| cause.downcast_ref().and_then(stream))
}

fn host(error: &ondine_host::Error) -> Option<Cure> {
    use ondine_host::Error::*;
    let cure = match error {
        Media(error) => return media::cure(error),
        Stream(error) => return stream(error),
        NoMonitor { present, .. } => {
            return Some(format!("give --monitor one of {present:?}").into());
        }
        EmptyFile(_) => "choose another source",
        NoDisplay => {
            "start the host inside a desktop session, set DISPLAY or WAYLAND_DISPLAY, or choose --source demo or a file"
        }
        X11(_) => {
            "check that DISPLAY names a running server on this machine, or choose --source demo or a file"
        }
        ScreenDepth(_) => "set DefaultDepth 24 for the X server",
        Portal(_) => {
            "install xdg-desktop-portal and its back end for your desktop (-gnome, -kde or -wlr), then log in again"
        }
        PortalRefused => "start the host again and pick a monitor in the dialog",
        Screencast(_) => "start the host again to share it anew",
        Sound(_) => "install and start PipeWire and WirePlumber",
        Opus(_) => "reinstall libopus",
        Uinput { .. } => {
            "run `modprobe uinput`, install packaging/60-ondine.rules in /etc/udev/rules.d and log in again"
        }
        _ => return None,
    };
    Some(cure.into())
}

fn player(error: &ondine_player::Error) -> Option<Cure> {
    use ondine_player::Error::*;
    let cure = match error {
        Media(error) => return media::cure(error),
        Transport(error) => return transport::cure(error),
        Refused(refusal) => return transport::cure_refusal(refusal),
        Stream(error) => return stream(error),
        NeedsPin => "run `ondine peers add` there, and give its PIN with --pin",
        NoPicture => "see what it says on its own terminal",
        DamagedFrames(_) => "`ondine info` lists them",
        NoDisplay | Window(_) => "run inside a desktop session, or use --headless",
        Sound(_) => "check the sound settings, or use --mute",
        GpuCannotPresent { .. } => "choose another with --device",
        _ => return None,
    };
    Some(cure.into())
}

fn stream(error: &ondine_stream::Error) -> Option<Cure> {
    use ondine_stream::Error::*;
    match error {
        Transport(error) => transport::cure(error),
        Description(_) => Some("run the same version of Ondine at both ends".into()),
        _ => None,
    }
}
