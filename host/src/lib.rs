//! Ondine's streaming host: it sends a screen, a file or the demo scene to each player that joins.
//!
//! Everything that knows an operating system is behind `Desktop`, as a source of pictures, a source
//! of sound, or an injector of input.

mod error;
mod input;
mod limiter;
mod mailbox;
mod server;
mod session;
mod settings;
mod sound;
mod source;
mod video;

#[cfg(target_os = "linux")]
mod linux;

use std::time::Duration;

pub use error::{Error, VirtualDevices, Warn, Warning};
#[cfg(target_os = "linux")]
pub use linux::{Capability, Desktop, capabilities, drop_privileges};
pub use server::serve;
pub use settings::{Settings, SourceChoice};

/// The longest that any thread goes without checking whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
