//! What can go wrong in a host.

use std::fmt;
use std::net::SocketAddr;

use ondine_stream::{AppFailure, AppName, ClipboardText};
use ondine_transport::Refusal;

/// Another library's error.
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
    #[error("{0}")]
    Stream(#[from] ondine_stream::Error),
    /// The source file holds no picture.
    #[error("{0:?} holds no frames")]
    EmptyFile(std::path::PathBuf),
    /// There is no desktop session.
    #[error("there is no display to capture")]
    NoDisplay,
    /// The X server cannot be reached or lacks an extension.
    #[error("cannot use the X display ({0})")]
    X11(#[source] Cause),
    /// The X screen's pixels are not RGB of 8 or 10 bits in a word.
    #[error("cannot capture an X screen of depth {0}")]
    ScreenDepth(u8),
    /// No monitor has the name asked for.
    #[error("there is no monitor {wanted:?}")]
    NoMonitor {
        /// The name asked for.
        wanted: String,
        /// The names that exist.
        present: Vec<String>,
    },
    /// The shared monitor is no longer a part of the desktop.
    #[error("the shared monitor is off or unplugged")]
    MonitorOff,
    /// The desktop shares nothing until it is unlocked.
    #[error("the screen is locked")]
    Locked,
    /// Windows shows a desktop that it lets no program of a user's see or control.
    #[error("Windows is locked, or is asking for an administrator's permission")]
    SecureDesktop,
    /// Windows gives no picture, even through GDI.
    #[error("cannot capture the screen ({0})")]
    WindowsScreen(#[source] Cause),
    /// A capture has started, and stays empty.
    #[error("the desktop sends no picture")]
    NoPicture,
    /// The daemon that carries a compositor's pictures cannot be reached.
    #[error("the screen cannot be shared ({0})")]
    NoPipeWire(#[source] Cause),
    /// Gamescope runs without its video node.
    #[error("gamescope offers no picture through PipeWire")]
    NoGamescopeNode,
    /// No portal answers, or it has no back end that shares screens.
    #[error("cannot reach the screencast portal ({0})")]
    NoPortal(#[source] Cause),
    /// The portal runs, and failed.
    #[error("the desktop's portal failed ({0})")]
    Portal(#[source] Cause),
    /// The desktop has been asked, and its answer is expected in a moment.
    #[error("the desktop has yet to answer")]
    Starting,
    /// The desktop would have to ask the user first.
    #[error("the desktop must first ask which monitor to share")]
    NotAsked,
    /// The desktop shows a dialog.
    #[error("waiting for the desktop's dialog about {0}")]
    AwaitingConsent(Permission),
    /// The user or the desktop said no.
    #[error("{0} was refused")]
    PortalRefused(Permission),
    /// The user has pressed the desktop's button that stops the sharing.
    #[error("the sharing was stopped on the desktop")]
    SharingStopped,
    /// The desktop has ended what it had granted.
    #[error("the desktop closed the portal's session")]
    SessionClosed,
    /// The clipboard cannot be reached.
    #[error("cannot use the clipboard ({0})")]
    Clipboard(#[source] Cause),
    /// The compositor's video stream failed or ended.
    #[error("the shared screen is gone ({0})")]
    Screencast(#[source] Cause),
    /// The sound server is absent or failed.
    #[error("there will be no sound ({0})")]
    Sound(#[source] Cause),
    /// A player's microphone cannot be offered to the programs here.
    #[error("there will be no microphone ({0})")]
    Microphone(#[source] Cause),
    /// The sound cannot be coded.
    #[error("there will be no sound ({0})")]
    Opus(#[from] ondine_stream::sound::Error),
    /// Virtual devices cannot be made.
    #[error("there will be no {devices} (/dev/uinput: {cause})")]
    Uinput {
        /// What the player must do without.
        devices: VirtualDevices,
        /// Why.
        cause: std::io::Error,
    },
    /// The driver that makes gamepads on Windows is not installed.
    #[error("there will be no gamepads (ViGEmBus is not installed)")]
    NoViGEm,
    /// That driver failed.
    #[error("there will be no gamepads ({0})")]
    ViGEm(#[source] Cause),
    /// Windows lets no program make a microphone, unless it is a driver.
    #[error("there will be no microphone (Windows lets only a driver make one)")]
    NoVirtualMicrophone,
    /// Windows discards the input that a program sends to one with more rights.
    #[error("keys and mouse are ignored while a program that runs as administrator is in front")]
    ElevatedWindow,
    /// Windows refused the input for another reason.
    #[error("Windows takes no keys or mouse ({0})")]
    SendInput(#[source] std::io::Error),
}

/// Why Windows' Desktop Duplication gives no pictures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DuplicationError {
    /// It is not Windows, or too old a one.
    #[error("this system has no Desktop Duplication")]
    NotImplemented,
    /// The driver has none, or the program was given a laptop's other GPU than the screen's.
    #[error("the GPU that this program was given cannot duplicate the monitor")]
    Unsupported,
    /// The monitor is virtual, or the session is a remote or disconnected one.
    #[error("no GPU drives the monitor")]
    NoOutput,
    /// The desktop that is on the screen is not this user's.
    #[error("Windows refuses to duplicate this desktop")]
    Denied,
    /// Windows allows four at a time.
    #[error("too many programs are duplicating the screen")]
    Busy,
    /// The mode or the desktop has changed, or a game has taken or left the whole screen.
    #[error("Windows keeps ending the duplication")]
    Lost,
    /// The GPU was reset or removed, or its driver was replaced.
    #[error("the monitor's GPU was reset or removed")]
    DeviceRemoved,
    /// Any other `HRESULT`.
    #[error("Desktop Duplication failed with error {0:#010x}")]
    Other(u32),
}

/// What a desktop asks its user to allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Seeing a monitor.
    Screen,
    /// Using the keyboard and the pointer.
    Control,
}

impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Screen => "sharing the screen",
            Self::Control => "remote control",
        })
    }
}

/// A kind of device that a host makes for a player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VirtualDevices {
    /// A keyboard and a mouse.
    KeyboardAndMouse,
    /// Gamepads.
    Gamepads,
}

impl fmt::Display for VirtualDevices {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::KeyboardAndMouse => "keyboard or mouse",
            Self::Gamepads => "gamepads",
        })
    }
}

/// A trouble that does not stop the host.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// A player must do without a part of its stream for now.
    #[error("{0}")]
    Degraded(#[from] Error),
    /// A host that runs as a service has started without its monitor.
    #[error("{0}, so players get no picture until there is")]
    AwaitingMonitor(#[source] Error),
    /// The screen is captured in a slower way, until Desktop Duplication works.
    #[error("{0}, so the screen is captured through GDI, which is slower")]
    NoDuplication(#[source] DuplicationError),
    /// Windows keeps copy-protected video out of every capture.
    #[error("Windows shows players black in place of any protected video")]
    ProtectedContent,
    /// The rest of the source file cannot be read.
    #[error("the stream ends early: {0}")]
    EndsEarly(#[source] ondine_media::Error),
    /// One player's stream has failed, while the others go on.
    #[error("cannot serve {player}: {cause}")]
    CannotServe {
        /// The name that the player is paired under.
        player: String,
        /// Why.
        #[source]
        cause: Error,
    },
    /// An app's program cannot be run.
    #[error("cannot start {name} ({program:?}: {cause})")]
    CannotStartApp {
        /// The app.
        name: AppName,
        /// The first word of its command.
        program: String,
        /// Why.
        cause: std::io::Error,
    },
    /// An app has ended with an error.
    #[error("{name} failed: {failure}")]
    AppFailed {
        /// The app.
        name: AppName,
        /// How it ended.
        failure: AppFailure,
    },
    /// The text on the host's clipboard is not sent.
    #[error("the copied text stays here, as it has over {} bytes", ClipboardText::MAX_BYTES)]
    ClipboardTooLong,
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
