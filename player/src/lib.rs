//! Ondine's player: it shows a stream or a file in a window, with sound, and sends input back.
//!
//! The main thread runs the window's events and forwards input. Another decodes and presents, so
//! that a slow frame never delays a key.

mod coded_file;
mod controls;
mod error;
mod file;
mod file_frame;
mod file_source;
mod gamepads;
mod history;
mod log;
mod overlay;
mod present;
mod sound;
mod stats;
mod stream;
mod viewer;
mod window;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ondine_codec::Backend;

pub use error::{Error, SoundError, Warn};
pub use file::play_file;
pub use log::Log;
pub use ondine_stream::sound::ChannelLayout;
pub use stats::{FrameStats, Summary};
pub use stream::{AskPin, play_stream};

/// The longest that any thread goes without checking whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How to play.
pub struct Options<'a> {
    /// Where frames are decoded. A GPU presents them too.
    pub backend: Backend,
    /// The window, or none to decode only.
    pub window: Option<WindowOptions>,
    /// The sound to ask for, if any.
    pub sound: Option<ChannelLayout>,
    /// How long to play, from the first frame.
    pub duration: Option<Duration>,
    /// Ends playing when set.
    pub stop: &'a Arc<AtomicBool>,
    /// Gets the errors that playing goes on after.
    pub warn: Warn,
}

/// How the window starts.
#[derive(Clone, Debug, Default)]
pub struct WindowOptions {
    /// What follows "ondine" in the title.
    pub title: String,
    /// Whether it fills the screen.
    pub fullscreen: bool,
    /// Whether frames wait for the display, and so never tear.
    pub vsync: bool,
    /// Whether the figures are shown.
    pub overlay: bool,
}
