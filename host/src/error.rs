//! What can go wrong in a host.

use std::net::SocketAddr;

use ondine_transport::Refusal;

/// Another library's account of a failure.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A failure to capture, send or inject.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The codec failed.
    #[error(transparent)]
    Codec(#[from] ondine_codec::Error),
    /// The source file cannot be read.
    #[error(transparent)]
    Media(#[from] ondine_media::Error),
    /// A frame cannot be coded or sent.
    #[error(transparent)]
    Stream(#[from] ondine_stream::Error),
    /// The source file holds no picture.
    #[error("{0:?} holds no frames; choose another source")]
    EmptyFile(std::path::PathBuf),
    /// There is no desktop session.
    #[error(
        "there is no display to capture; start the host inside a desktop session, set DISPLAY or WAYLAND_DISPLAY, or choose --source demo or a file"
    )]
    NoDisplay,
    /// The X server cannot be reached or lacks an extension.
    #[error(
        "cannot use the X display ({0}); check that DISPLAY names a running server on this machine, or choose --source demo or a file"
    )]
    X11(Cause),
    /// The X screen's pixels are not 8-bit BGRX.
    #[error("cannot capture an X screen of depth {0}; set DefaultDepth 24 for the X server")]
    ScreenDepth(u8),
    /// No monitor has the name asked for.
    #[error("there is no monitor {wanted:?}; give --monitor one of {present:?}")]
    NoMonitor {
        /// The name asked for.
        wanted: String,
        /// The names that exist.
        present: Vec<String>,
    },
    /// The screencast portal is absent or failed.
    #[error(
        "cannot use the screencast portal ({0}); install xdg-desktop-portal and its back end for your desktop (-gnome, -kde or -wlr), then log in again"
    )]
    Portal(Cause),
    /// The user or the desktop said no.
    #[error(
        "sharing the screen was refused; start the host again and pick a monitor in the dialog"
    )]
    PortalRefused,
    /// The compositor's video stream failed or ended.
    #[error("the shared screen is gone ({0}); start the host again to share it anew")]
    Screencast(Cause),
    /// The sound server is absent or failed.
    #[error("there will be no sound ({0}); install and start PipeWire and WirePlumber")]
    Sound(Cause),
    /// The sound cannot be coded.
    #[error("there will be no sound ({0}); reinstall libopus")]
    Opus(#[from] ondine_stream::sound::Error),
    /// Virtual devices cannot be made.
    #[error(
        "there will be no {devices} (/dev/uinput: {cause}); run `modprobe uinput`, install packaging/60-ondine.rules in /etc/udev/rules.d and log in again"
    )]
    Uinput {
        /// What the player must do without.
        devices: &'static str,
        /// Why.
        cause: std::io::Error,
    },
}

/// A trouble that does not stop the host.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// A player must do without its sound or some of its controls.
    #[error("{0}")]
    Degraded(#[from] Error),
    /// One player's stream has failed, while the others go on.
    #[error("cannot serve {player}: {cause}")]
    CannotServe {
        /// The name that the player is paired under.
        player: String,
        /// Why.
        #[source]
        cause: Error,
    },
    /// A player was turned away or disconnected.
    #[error("refused the player at {address}: {refusal}")]
    Refused {
        /// Where it came from.
        address: SocketAddr,
        /// Why.
        #[source]
        refusal: Refusal,
    },
}

/// Tells the user of a warning. Any of the host's threads may call it.
pub type Warn = fn(Warning);
