//! Cursors over the video of a file that FFmpeg has opened.

use std::time::Duration;

use crate::cursor::{Cursor, Source};
use crate::ffmpeg::{Demuxer, Packets, Pictures};
use crate::{Coded, Error, Pixels, Ratio, ReadOptions, Result, VideoInfo};

/// Reads the video as Ondine packets.
pub fn packets(demuxer: Demuxer) -> Result<(VideoInfo, Cursor<Coded>)> {
    let (path, rate) = (demuxer.path.clone(), demuxer.rate());
    let mut source = without_pre_roll(Packets::open(demuxer)?, rate, Coded::after_hidden);
    let (time, first) = source.read()?.ok_or_else(|| Error::NoFrames { path: path.clone() })?;
    let info = Packets::info(source.demuxer().expect("packets have one"), first.parameters.format);
    let cursor = Cursor::with_first(&path, source, info.rate, (time, first));
    Ok((info, cursor))
}

/// Decodes the video with FFmpeg.
pub fn pictures(demuxer: Demuxer, options: &ReadOptions) -> Result<(VideoInfo, Cursor<Pixels>)> {
    let path = demuxer.path.clone();
    let (source, info) = Pictures::open(demuxer, options)?;
    let cursor =
        Cursor::new(&path, without_pre_roll(source, info.rate, |frame, _| frame), info.rate)?;
    Ok((info, cursor))
}

impl Source<Coded> for Packets {
    fn read(&mut self) -> Result<Option<(Duration, Coded)>> {
        Packets::read(self)
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        Packets::seek(self, time)
    }

    fn demuxer(&mut self) -> Option<&mut Demuxer> {
        Some(&mut self.demuxer)
    }
}

impl Source<Pixels> for Pictures {
    fn read(&mut self) -> Result<Option<(Duration, Pixels)>> {
        Pictures::read(self)
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        Pictures::seek(self, time)
    }

    fn demuxer(&mut self) -> Option<&mut Demuxer> {
        Some(&mut self.demuxer)
    }
}

/// Drops the frames that come before a cut in a Matroska file. Their times are negative, and
/// `source` gives them all as zero. The last of them is kept if it is still on screen at the cut,
/// as happens when the picture is still. `after_hidden` lets a frame take along the one before it.
fn without_pre_roll<T: Send + 'static>(
    mut source: impl Source<T> + 'static,
    rate: Ratio,
    after_hidden: fn(T, T) -> T,
) -> Box<dyn Source<T>> {
    if !source.demuxer().is_some_and(|demuxer| demuxer.has_pre_roll()) {
        return Box::new(source);
    }
    Box::new(PreRoll { source, next: None, min_duration: rate.time_of(1) / 2, after_hidden })
}

struct PreRoll<S, T> {
    source: S,
    next: Option<Result<(Duration, T)>>,
    /// A frame that would stay on screen for less than this after the cut is dropped too.
    min_duration: Duration,
    after_hidden: fn(T, T) -> T,
}

impl<T: Send, S: Source<T>> Source<T> for PreRoll<S, T> {
    fn read(&mut self) -> Result<Option<(Duration, T)>> {
        let mut frame = self.next.take().or_else(|| self.source.read().transpose()).transpose()?;
        while frame.as_ref().is_some_and(|(time, _)| time.is_zero()) {
            match self.source.read().transpose() {
                Some(Ok((time, next))) if time < self.min_duration => {
                    frame = frame.map(|(_, hidden)| (time, (self.after_hidden)(next, hidden)));
                }
                next => {
                    self.next = next;
                    break;
                }
            }
        }
        Ok(frame)
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        self.next = None;
        self.source.seek(time)
    }

    fn demuxer(&mut self) -> Option<&mut Demuxer> {
        self.source.demuxer()
    }
}
