//! Advice for the errors of hosts and players.

use std::error::Error;

use super::{Cure, media, transport};

pub fn cure(cause: &(dyn Error + 'static)) -> Option<Cure> {
    cause
        .downcast_ref()
        .and_then(host)
        .or_else(|| cause.downcast_ref().and_then(host_warning))
        .or_else(|| cause.downcast_ref().and_then(player))
        .or_else(|| cause.downcast_ref().and_then(stream))
}

fn host(error: &ondine_host::Error) -> Option<Cure> {
    use ondine_host::Error::*;
    use ondine_host::Permission::{Control, Screen};
    let cure = match error {
        Media(error) => return media::cure(error),
        Stream(error) => return stream(error),
        NoMonitor { present, .. } => {
            return Some(format!("give --monitor one of {present:?}").into());
        }
        NoViGEm => "install it from https://github.com/nefarius/ViGEmBus/releases",
        ViGEm(_) => "install the last release of ViGEmBus again, and restart Windows",
        NoVirtualMicrophone => "use a voice chat on the player's own machine",
        ElevatedWindow => {
            "bring another window to the front there, or run the host as administrator"
        }
        SendInput(_) => "run the host in the session of the user who is signed in",
        NoPicture if cfg!(windows) => "check that the monitor is on",
        Clipboard(_) if cfg!(windows) => "another program may be keeping it open",
        Sound(_) if cfg!(windows) => {
            "choose an output in Windows' sound settings, and let no program take exclusive control of it"
        }
        Opus(_) if cfg!(windows) => return None,
        EmptyFile(_) => "choose another source",
        NoDisplay => {
            "start the host inside a desktop session, set DISPLAY or WAYLAND_DISPLAY, or choose --source demo or a file"
        }
        X11(_) => {
            "check that DISPLAY names a running X server on this machine, and that WAYLAND_DISPLAY is set under Wayland"
        }
        ScreenDepth(_) => "set DefaultDepth 24 or 30 for the X server",
        NoPortal(_) => {
            "check that the desktop session is running, or install xdg-desktop-portal and its back end for your desktop (-gnome, -kde or -wlr), then log in again"
        }
        Portal(_) => "`journalctl --user -u 'xdg-desktop-portal*'` may say why",
        NotAsked => "run `ondine host` once, and answer the dialog",
        AwaitingConsent(Screen) => "pick a monitor there, and let it be remembered",
        AwaitingConsent(Control) => "allow remote interaction there, and pick the shared monitor",
        PortalRefused(Screen) => "start the host again and pick a monitor in the dialog",
        PortalRefused(Control) => {
            "start the host again, allow remote interaction and pick the monitor, or use --view-only"
        }
        SharingStopped => "allow the next player in the desktop's dialog, or start the host again",
        Locked => "players get the picture once it is unlocked",
        MonitorOff => "turn it on, or start the host again to choose another",
        NoPicture => "check that the monitor is on, and that WirePlumber is running",
        NoGamescopeNode => "start PipeWire before gamescope",
        Clipboard(_) => "on GNOME it needs Xwayland, with DISPLAY and XAUTHORITY set for the host",
        NoPipeWire(_) | Sound(_) | Microphone(_) => {
            "check that PipeWire and WirePlumber are running"
        }
        Opus(_) => "reinstall libopus",
        Uinput { .. } => {
            "run `modprobe uinput`, install packaging/60-ondine.rules in /etc/udev/rules.d and log in again"
        }
        _ => return None,
    };
    Some(cure.into())
}

fn host_warning(warning: &ondine_host::Warning) -> Option<Cure> {
    use ondine_host::Warning::*;
    match warning {
        CannotStartApp { .. } => Some("correct its command in settings.toml".into()),
        AppFailed { .. } => Some("run its command in a terminal to see why".into()),
        NoDuplication(ondine_host::DuplicationError::Unsupported) => Some(
            "on a laptop with two GPUs, set ondine.exe to \"Power saving\" in Windows' graphics settings"
                .into(),
        ),
        NoDuplication(ondine_host::DuplicationError::Busy) => {
            Some("close another program that records or shares the screen".into())
        }
        _ => None,
    }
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
        App { failure: ondine_stream::AppFailure::NotListed, listed, .. } if !listed.is_empty() => {
            let names: Vec<_> = listed.iter().map(|name| name.as_str()).collect();
            return Some(format!("give --app one of {names:?}").into());
        }
        App { failure: ondine_stream::AppFailure::ViewOnly, .. } => "leave out --app",
        App { .. } => "check its entry under [apps] in the host's settings.toml",
        DamagedFrames(_) => "`ondine info` lists them",
        NoDisplay | Window(_) => "run inside a desktop session, or use --headless",
        Sound(_) => "check the sound settings, or use --mute",
        Microphone(_) if cfg!(windows) => {
            "check the sound settings and that the privacy settings let desktop apps use it, or use --no-microphone"
        }
        Microphone(_) => "check the sound settings, or use --no-microphone",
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
