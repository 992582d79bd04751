//! Ondine's player: it shows a stream or a file in a window, with sound, and sends input back.
//!
//! The main thread runs the window's events and forwards input. Another decodes and presents, so
//! that a slow frame never delays a key. Between frames it also draws the launcher and the menu.

mod clipboard;
mod coded_file;
mod connection;
mod controls;
mod error;
mod file;
mod file_frame;
mod file_source;
mod frontend;
mod gamepads;
mod history;
mod launcher;
mod log;
mod pad_router;
mod present;
mod sound;
mod stats;
mod stream;
mod ui;
mod viewer;
mod window;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ondine_codec::Backend;
use ondine_stream::{AppName, Limits};

pub use error::{Error, SoundError, Warn};
pub use file::play_file;
pub use launcher::{AfterFailure, Launcher, run_launcher, show_failure};
pub use log::Log;
pub use ondine_stream::sound::ChannelLayout;
pub use stats::{FrameStats, Summary};
pub use stream::{AskPin, play_stream};

/// The longest that any thread goes without checking whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How to play.
#[derive(Clone)]
pub struct Options<'a> {
    /// Where frames are decoded. A GPU presents them too.
    pub backend: Backend,
    /// What follows "ondine" in the window's title, or none to decode with no window.
    pub title: Option<String>,
    /// What the user can also change while playing.
    pub settings: Settings,
    /// The app that a host is to start.
    pub app: Option<AppName>,
    /// How long to play, from the first frame.
    pub duration: Option<Duration>,
    /// Ends playing when set.
    pub stop: &'a Arc<AtomicBool>,
    /// Gets the errors that playing goes on after.
    pub warn: Warn,
}

impl Options<'_> {
    fn window(&self, is_launcher: bool) -> Option<window::WindowOptions<'_>> {
        let (title, fullscreen) = (self.title.as_deref()?, self.settings.fullscreen);
        Some(window::WindowOptions { title, fullscreen, is_launcher })
    }
}

/// What the user chooses, on the command line, in the launcher or in a stream's menu.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// The most to ask a host for. With no size or frame rate, those of the window's screen stand in.
    pub limits: Limits,
    /// The sound to ask for, if any.
    pub sound: Option<ChannelLayout>,
    /// Whether copied text goes both ways while the window has the focus.
    pub clipboard: bool,
    /// Whether the host gets this machine's microphone.
    pub microphone: bool,
    /// Whether the window fills the screen.
    pub fullscreen: bool,
    /// Whether frames wait for the display, and so never tear.
    pub vsync: bool,
    /// Whether the figures are shown.
    pub overlay: bool,
}

/// Stores whatever differs between the old settings and the new, or says why it cannot.
pub type SaveSettings<'a> = &'a (dyn Fn(&Settings, &Settings) -> Result<(), String> + Sync);
