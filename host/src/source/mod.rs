//! Where pictures come from. Each player has a source of its own, on its own thread.

mod demo;
mod file;

use std::time::Instant;

use ondine_codec::PictureRef;

pub use demo::Demo;
pub use file::{File, FileOptions, FileSound, SharedPlayhead, check_file};

use crate::Error;

/// A stream of pictures, of which only the newest matters.
pub trait Source {
    /// Waits until `deadline` for a picture that [`Source::frame`] has not given yet.
    fn wait(&mut self, deadline: Instant) -> Result<SourceState, Error>;

    /// The newest picture, once [`Source::wait`] has found one. It can be asked for again, to refine it.
    fn frame(&mut self) -> Result<Frame<'_>, Error>;
}

/// What a source has, after waiting for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceState {
    /// There is a new picture.
    NewPicture,
    /// The picture is the same as before.
    Unchanged,
    /// There is no picture to give yet.
    NoPicture,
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
