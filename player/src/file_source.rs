//! A file's frames. Ondine's are decoded only when shown, and stay on the GPU.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ondine_codec::Backend;
use ondine_media::error::FrameDamage;
use ondine_media::{
    CodedPacket, CodedReader, Frame, PacketDecoder, ReadOptions, Timed, VideoInfo, VideoReader,
};

use crate::Error;
use crate::present::Image;

pub enum FileSource {
    Coded {
        reader: CodedReader,
        next: Option<CodedPacket>,
        decoder: Box<PacketDecoder>,
        has_picture: bool,
    },
    Other {
        reader: Box<VideoReader>,
        next: Option<Frame>,
        shown: Option<Frame>,
    },
}

/// What decoding a frame found.
#[derive(Default)]
pub struct DecodedFrame {
    /// Its coded size, or 0 if it is not in a format of Ondine's codec.
    pub bytes: usize,
    /// What is wrong with it.
    pub damage: Option<FrameDamage>,
}

/// A frame's place in its file.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameTiming {
    pub number: u64,
    pub start: Duration,
    pub end: Duration,
}

impl FrameTiming {
    pub fn length(&self) -> Duration {
        self.end - self.start
    }

    fn of<T>(frame: &Timed<T>) -> Self {
        Self { number: frame.number, start: frame.time, end: frame.time + frame.duration }
    }
}

impl FileSource {
    pub fn open(path: &Path, backend: &Backend, stop: &Arc<AtomicBool>) -> Result<Self, Error> {
        let options = ReadOptions { stop: Some(stop.clone()), ..ReadOptions::default() };
        // Only a plain file can be opened twice, to look and then to read.
        match path.is_file().then(|| CodedReader::open(path)) {
            // A crop is made in host memory, so those frames cannot stay in the decoder.
            Some(Ok(reader)) if !reader.is_cropped() => {
                let decoder = Box::new(PacketDecoder::new(backend));
                Ok(Self::Coded { reader, next: None, decoder, has_picture: false })
            }
            _ => Ok(Self::Other {
                reader: Box::new(VideoReader::open_with(path, backend, &options)?),
                next: None,
                shown: None,
            }),
        }
    }

    pub fn is_coded(&self) -> bool {
        matches!(self, Self::Coded { .. })
    }

    pub fn info(&self) -> &VideoInfo {
        match self {
            Self::Coded { reader, .. } => reader.info(),
            Self::Other { reader, .. } => reader.info(),
        }
    }

    /// Makes the frame that shows at `time` the next.
    pub fn seek(&mut self, time: Duration) -> Result<(), Error> {
        match self {
            Self::Coded { reader, .. } => Ok(reader.seek(time)?),
            Self::Other { reader, .. } => Ok(reader.seek(time)?),
        }
    }

    /// Reads the next frame.
    pub fn advance(&mut self) -> Result<Option<FrameTiming>, Error> {
        Ok(match self {
            Self::Coded { reader, next, .. } => {
                *next = reader.read()?;
                next.as_ref().map(FrameTiming::of)
            }
            Self::Other { reader, next, .. } => {
                *next = reader.read()?;
                next.as_ref().map(FrameTiming::of)
            }
        })
    }

    /// Makes the frame last read the one to show.
    pub fn decode(&mut self) -> Result<DecodedFrame, Error> {
        match self {
            Self::Coded { next: Some(packet), decoder, has_picture, .. } => {
                let damage = decoder.decode(packet)?;
                *has_picture = true;
                return Ok(DecodedFrame { bytes: packet.bytes().len(), damage });
            }
            Self::Coded { next: None, .. } => {}
            Self::Other { next, shown, .. } => {
                *shown = next.take();
                let damage = shown.as_ref().and_then(Frame::damage);
                return Ok(DecodedFrame { bytes: 0, damage });
            }
        }
        Ok(DecodedFrame::default())
    }

    pub fn image(&mut self) -> Option<Image<'_>> {
        match self {
            Self::Coded { decoder, has_picture, .. } => {
                has_picture.then(|| Image::Decoded(decoder.decoder()))
            }
            Self::Other { shown, .. } => shown.as_ref().map(|frame| Image::Plain(frame.picture())),
        }
    }
}
