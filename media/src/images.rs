//! Still pictures as video: one, a folder of them, or a numbered pattern.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cursor::{Cursor, Source};
use crate::error::{Loss, Unsupported};
use crate::frame::{Pixels, Pool};
use crate::input::Input;
use crate::read_options::OtherTracks;
use crate::{Error, Ratio, ReadOptions, Result, VideoInfo, demuxed, ffmpeg, png};

struct Sequence {
    files: Vec<PathBuf>,
    next: usize,
    rate: Ratio,
    pool: Pool,
    /// What the first image says, which stands for the whole video.
    first: VideoInfo,
}

/// Opens `files`, which `path` names, as frames at `rate`.
pub(crate) fn open(
    path: &Path,
    files: Vec<PathBuf>,
    rate: Option<Ratio>,
) -> Result<(VideoInfo, Cursor<Pixels>)> {
    let (rate, pool) = (rate.unwrap_or(Ratio::DEFAULT_RATE), Pool::default());
    let no_images = || Error::unsupported(path, Unsupported::NoImages);
    let (info, first) = read_still(files.first().ok_or_else(no_images)?, &pool)?;
    let info = VideoInfo { rate, duration: Some(rate.time_of(files.len() as u64)), ..info };

    let sequence = Box::new(Sequence { files, next: 1, rate, pool, first: info.clone() });
    Ok((info, Cursor::with_first(path, sequence, rate, (Duration::ZERO, first))))
}

fn read_still(path: &Path, pool: &Pool) -> Result<(VideoInfo, Pixels)> {
    let mut input = Input::open(path, None)?;
    if input.signature().map_err(Error::reading(path))?.starts_with(png::SIGNATURE) {
        let png::Still { pixels, icc_profile } = png::read(path, input, pool)?;
        let info = VideoInfo::new("png", *pixels.samples.view().format(), Ratio::DEFAULT_RATE);
        return Ok((VideoInfo { icc_profile, ..info }, pixels));
    }
    let options = ReadOptions { threads: Some(std::num::NonZeroUsize::MIN), ..Default::default() };
    let demuxer = ffmpeg::open(path, &options, OtherTracks::Discard)?;
    let (info, mut cursor) = demuxed::pictures(demuxer, &options)?;
    let frame = cursor.read()?.ok_or_else(|| Error::NoFrames { path: path.into() })?;
    Ok((info, frame.content))
}

impl Source<Pixels> for Sequence {
    fn read(&mut self) -> Result<Option<(Duration, Pixels)>> {
        let Some(path) = self.files.get(self.next) else { return Ok(None) };
        let time = self.rate.time_of(self.next as u64);
        self.next += 1;
        let (info, mut pixels) = read_still(path, &self.pool).map_err(|error| match error {
            Error::Cut { path, cause, .. } if self.next < self.files.len() => {
                Error::Broken { path, cause }
            }
            other => other,
        })?;
        if info.orientation != self.first.orientation || info.icc_profile != self.first.icc_profile
        {
            pixels.dropped.push(Loss::ImageMetadataChange);
        }
        Ok(Some((time, pixels)))
    }

    fn files(&self) -> Option<&[PathBuf]> {
        Some(&self.files)
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        self.next = self.rate.frame_at(time).min(self.files.len() as u64 - 1) as usize;
        Ok(())
    }
}
