//! Ondine's streaming host: it sends a screen, a file or the demo scene to each player that joins.
//! It can also [`record`] the screen.
//!
//! Everything that knows an operating system is behind `Desktop`, as a source of pictures, a source
//! of sound, or an injector of input.

mod apps;
mod capability;
mod clipboard;
mod encoding;
mod error;
mod input;
mod limiter;
mod mailbox;
pub mod record;
mod screen;
mod server;
mod session;
mod settings;
mod sound;
mod source;
mod video;
mod web;

#[cfg(target_os = "linux")]
mod linux;
#[cfg(windows)]
mod windows;
#[cfg(any(windows, test))]
mod windows_input;
#[cfg(any(windows, test))]
#[cfg_attr(not(windows), allow(dead_code, unused_imports, reason = "only its tests run here"))]
mod windows_screen;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use apps::AppCommands;
pub use capability::Capability;
pub use error::{DuplicationError, Error, Permission, VirtualDevices, Warn, Warning};
#[cfg(target_os = "linux")]
use linux::ProcessGroup;
#[cfg(target_os = "linux")]
pub use linux::{Desktop, capabilities, drop_privileges};
pub use server::serve;
pub use settings::{Settings, SourceChoice};
pub use web::{WebCertificate, WebError, WebServer};
#[cfg(windows)]
use windows::ProcessGroup;
#[cfg(windows)]
pub use windows::{Desktop, capabilities, drop_privileges};

/// The longest that any thread goes without checking whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Waits for the time given and returns true, or returns false as soon as the player's session is over.
type Pause<'a> = &'a dyn Fn(Duration) -> bool;

/// Locks `mutex`, even if another thread has panicked while it held it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
