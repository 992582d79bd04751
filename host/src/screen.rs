//! A capture of the desktop's screen, which may end at any time and be opened anew.

use std::time::Duration;

use crate::Error;
use crate::source::Source;

/// How often a screen that the desktop is about to grant is asked for.
pub const STARTING_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A capture that has sent nothing by this time is reported and opened anew. The session manager may
/// have failed to link it, and does not try again.
pub const FIRST_PICTURE_TIMEOUT: Duration = Duration::from_secs(10);

/// Given whether the player draws the pointer itself, says whether that takes another capture. It
/// fails once the desktop has ended this one.
pub type MustReopen = Box<dyn Fn(bool) -> Result<bool, Error>>;

pub struct Screen {
    pub source: Box<dyn Source>,
    pub must_reopen: MustReopen,
}

impl Screen {
    /// A capture that serves for as long as its source works.
    pub fn new(source: impl Source + 'static) -> Self {
        Self { source: Box::new(source), must_reopen: Box::new(|_| Ok(false)) }
    }
}
