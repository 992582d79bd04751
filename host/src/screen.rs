//! A capture of the desktop's screen, which may end at any time and be opened anew.

use crate::Error;
use crate::source::Source;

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
