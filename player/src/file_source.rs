//! The frames of any file that the player opens.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ondine_codec::Backend;
use ondine_media::{CodedReader, Frame, ReadOptions, VideoInfo, VideoReader};

use crate::Error;
use crate::coded_file::CodedFile;
use crate::file_frame::{DecodedFrame, FrameTiming};
use crate::present::Image;

#[allow(clippy::large_enum_variant, reason = "a player has one")]
pub enum FileSource {
    Coded(Box<CodedFile>),
    Other { reader: Box<VideoReader>, next: Option<Frame>, shown: Option<Frame> },
}

impl FileSource {
    pub fn open(path: &Path, backend: &Backend, stop: &Arc<AtomicBool>) -> Result<Self, Error> {
        let options = ReadOptions { stop: Some(stop.clone()), ..ReadOptions::default() };
        // Only a plain file can be opened twice, to look and then to read.
        match path.is_file().then(|| CodedReader::open(path)) {
            // A crop is made in host memory, so those frames cannot stay in the decoder.
            Some(Ok(reader)) if !reader.is_cropped() => {
                Ok(Self::Coded(Box::new(CodedFile::new(reader, backend))))
            }
            _ => Ok(Self::Other {
                reader: Box::new(VideoReader::open_with(path, backend, &options)?),
                next: None,
                shown: None,
            }),
        }
    }

    pub fn is_coded(&self) -> bool {
        matches!(self, Self::Coded(_))
    }

    pub fn info(&self) -> &VideoInfo {
        match self {
            Self::Coded(file) => file.info(),
            Self::Other { reader, .. } => reader.info(),
        }
    }

    /// Makes the frame that shows at `time` the next.
    pub fn seek(&mut self, time: Duration) -> Result<(), Error> {
        match self {
            Self::Coded(file) => file.seek(time),
            Self::Other { reader, .. } => Ok(reader.seek(time)?),
        }
    }

    /// The same, for a `time` just before the frame that shows.
    pub fn step_back(&mut self, time: Duration) -> Result<(), Error> {
        match self {
            Self::Coded(file) => file.step_back(time),
            Self::Other { .. } => self.seek(time),
        }
    }

    /// Reads the next frame.
    pub fn advance(&mut self) -> Result<Option<FrameTiming>, Error> {
        Ok(match self {
            Self::Coded(file) => file.advance()?,
            Self::Other { reader, next, .. } => {
                *next = reader.read()?;
                next.as_ref().map(FrameTiming::of)
            }
        })
    }

    /// Makes the frame last read the one to show.
    pub fn decode(&mut self) -> Result<DecodedFrame, Error> {
        match self {
            Self::Coded(file) => file.decode(),
            Self::Other { next, shown, .. } => {
                *shown = next.take();
                let damage = shown.as_ref().and_then(Frame::damage);
                Ok(DecodedFrame { bytes: 0, damage })
            }
        }
    }

    pub fn image(&mut self) -> Option<Image<'_>> {
        match self {
            Self::Coded(file) => file.shown().map(Image::Decoded),
            Self::Other { shown, .. } => shown.as_ref().map(|frame| Image::Plain(frame.picture())),
        }
    }
}
