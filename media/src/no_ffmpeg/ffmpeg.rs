//! Stands in for the `ffmpeg` module in a build without FFmpeg: whatever needs it says so.

use std::path::Path;
use std::time::Duration;

use ondine_codec::{Picture, PictureRef};

use crate::error::NeedsFfmpeg;
use crate::read_options::OtherTracks;
use crate::{Error, ReadOptions, Result, Sound};

pub(crate) enum Demuxer {}

pub(crate) fn open(path: &Path, _: &ReadOptions, _: OtherTracks) -> Result<Demuxer> {
    Err(Error::NoFfmpeg(NeedsFfmpeg::Reading(path.into())))
}

pub(crate) fn open_pipe(
    path: &Path,
    _: Vec<u8>,
    _: crate::input::Input,
    options: &ReadOptions,
    other_tracks: OtherTracks,
) -> Result<Demuxer> {
    open(path, options, other_tracks)
}

impl Demuxer {
    pub fn holds_ondine(&self) -> bool {
        match *self {}
    }
}

#[derive(Default)]
pub(crate) struct Scaler {}

impl Scaler {
    pub fn scale(&mut self, _: &PictureRef, _: &mut Picture) -> Result<()> {
        Err(Error::NoFfmpeg(NeedsFfmpeg::Resampling))
    }
}

/// Reads a file's sound. No file that opens without FFmpeg has any.
pub enum AudioReader {}

impl AudioReader {
    /// Finds no sound.
    pub fn open(_: &Path) -> Result<Option<Self>> {
        Ok(None)
    }

    /// The next stretch of sound.
    pub fn read(&mut self) -> Result<Option<Sound<'_>>> {
        match *self {}
    }

    /// Makes the next stretch start at a time.
    pub fn seek(&mut self, _: Duration) -> Result<()> {
        match *self {}
    }
}
