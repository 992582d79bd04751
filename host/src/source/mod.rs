//! Where pictures come from. Each player has a source of its own, on its own thread.

mod cursor;
mod demo;
mod file;

use std::sync::Arc;
use std::time::{Duration, Instant};

use ondine_codec::vulkan::{Device, HostMemory, OwnedImage};
use ondine_codec::{Colour, Format, Layout, PictureRef, Sampling};
use ondine_media::Ratio;
use ondine_stream::{DisplayTransform, Size};

pub use cursor::{Cursor, PointerSink};
pub use demo::Demo;
pub use file::{File, FileOptions, FileSound, SharedPlayhead, check_file};

use crate::Error;

/// A stream of pictures, of which only the newest matters. One whose screen has gone gives an error.
pub trait Source {
    /// Waits until `deadline` for a picture that [`Source::frame`] has not given yet.
    fn wait(&mut self, deadline: Instant, wishes: &Wishes<'_>) -> Result<SourceState, Error>;

    /// The newest picture, once [`Source::wait`] has found one. It can be asked for again, to refine it.
    fn frame(&mut self) -> Result<Frame<'_>, Error>;

    /// The usual rate of a source that keeps its own timing. A live one has none.
    fn own_rate(&self) -> Option<Ratio> {
        None
    }

    /// How the newest picture is to be shown.
    fn transform(&self) -> DisplayTransform {
        DisplayTransform::IDENTITY
    }
}

/// How pictures would best be given. The video loop makes do with whatever comes.
#[derive(Clone, Copy)]
pub struct Wishes<'a> {
    /// The GPU to import pictures on, if one encodes them.
    pub device: Option<&'a Arc<Device>>,
    /// The most new pictures a second that will be sent.
    pub rate: Ratio,
    /// The densest sampling that will be sent.
    pub sampling: Option<Sampling>,
    /// Whether the player draws the pointer, so that it is not wanted in the picture.
    pub local_pointer: bool,
}

/// What a source has, after waiting for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceState {
    /// There is a new picture.
    NewPicture,
    /// The picture is the same as before.
    Unchanged,
    /// There is no picture to give for now.
    NoPicture,
    /// There will be no more pictures.
    Ended,
}

/// A picture and its place in the source.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// The samples.
    pub pixels: Pixels<'a>,
    /// Counts from 0, through frames that were skipped too.
    pub number: u64,
}

/// Where a picture lies.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    /// In memory, which the GPU can read too if it has been imported.
    Memory(PictureRef<'a>, Option<&'a HostMemory>),
    /// In an image on the GPU.
    Image(&'a OwnedImage, Format, Layout),
}

impl Pixels<'_> {
    /// What the picture is, and how it is laid out.
    pub fn kind(&self) -> (Format, Layout) {
        match *self {
            Self::Memory(picture, _) => (*picture.format(), picture.layout()),
            Self::Image(_, format, layout) => (format, layout),
        }
    }
}

/// The format of a screen whose pixels have this layout.
pub fn screen_format(Size { width, height }: Size, layout: Layout) -> Format {
    let depth = if matches!(layout, Layout::Rgb10 | Layout::Bgr10) { 10 } else { 8 };
    Format { width, height, depth, sampling: Sampling::Rgb, colour: Colour::SRGB }
}

/// Takes one real picture from a source, and gives its size. There is none if it takes too long.
pub fn try_capture(source: &mut dyn Source, timeout: Duration) -> Result<Option<Size>, Error> {
    let wishes =
        Wishes { device: None, rate: Ratio::DEFAULT_RATE, sampling: None, local_pointer: false };
    if source.wait(Instant::now() + timeout, &wishes)? != SourceState::NewPicture {
        return Ok(None);
    }
    let (Format { width, height, .. }, _) = source.frame()?.pixels.kind();
    Ok(Some(Size { width, height }))
}
