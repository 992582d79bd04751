//! Sound devices for Ondine's host and player, and the jitter buffer in front of them.
//!
//! A [`Stream`] plays or records on a thread of its own, and comes back when its device or the sound
//! server does. It tells PipeWire which speaker each channel is for, so that PipeWire can route or
//! mix them. Without PipeWire, speakers and microphones are reached through the system's own API.
//! On Windows that is WASAPI, which can also record what the speakers play.

mod channels;
#[cfg(target_os = "linux")]
mod event_loop;
#[cfg(windows)]
mod mmcss;
#[cfg(target_os = "linux")]
mod pipewire;
mod playout;
mod stream;
#[cfg(not(windows))]
mod system;
#[cfg(windows)]
mod wasapi;

#[cfg(target_os = "linux")]
pub use self::event_loop::EventLoop;
pub use self::playout::Playout;
pub use self::stream::{Endpoint, Stream};

/// Why a stream is not running.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// PipeWire's library cannot find its modules or its configuration.
    #[error("PipeWire is not installed")]
    NotInstalled,
    /// No sound server answers, or it has gone.
    #[error("PipeWire is not running")]
    NoServer,
    /// There is no default device of the kind wanted.
    #[error("there is no sound device")]
    NoDevice,
    /// PipeWire refused the stream, for a reason that it gives only as text.
    #[error("PipeWire says: {0}")]
    PipeWire(String),
    /// The system's own API failed.
    #[cfg(not(windows))]
    #[error(transparent)]
    Device(#[from] cpal::Error),
    /// The system's own API failed.
    #[cfg(windows)]
    #[error(transparent)]
    Device(#[from] ::wasapi::WasapiError),
}
