//! Where pictures come from. Each player has a source of its own, on its own thread.

mod demo;
mod file;

use std::time::Instant;

use ondine_codec::PictureRef;

pub use demo::Demo;
pub use file::{File, FileSound, SharedPlayhead, check_file};

use crate::Error;

/// A stream of pictures, of which only the newest matters.
pub trait Source {
    /// Waits until `deadline` for a picture that [`Source::frame`] has not given yet.
    fn wait(&mut self, deadline: Instant) -> Result<Progress, Error>;

    /// The newest picture, once [`Source::wait`] has found one.
    fn frame(&mut self) -> Result<Frame<'_>, Error>;
}

/// What came of waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// There is a new picture.
    Fresh,
    /// The picture is the same as before.
    Still,
    /// The next picture is not due yet.
    Pending,
    /// There will be no more pictures.
    Ended,
}

/// A picture and its place in the source.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The samples.
    pub picture: PictureRef<'a>,
    /// Counts from 0, through frames that were skipped too.
    pub number: u64,
}
