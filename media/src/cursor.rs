//! What all readers share: numbering, looking ahead and exact seeking.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::time::{Timed, milliseconds};
use crate::{Error, Ratio, Result};

/// One kind of file, read in order.
pub(crate) trait Source<T>: Send {
    /// The next frame and its time, which never goes back.
    fn read(&mut self) -> Result<Option<(Duration, T)>>;

    /// Moves to the frame that shows at `time`, or to any before it.
    fn seek(&mut self, time: Duration) -> Result<()>;

    /// The files that hold the frames, if the name that was opened stands for several.
    #[cfg_attr(not(feature = "ffmpeg"), expect(dead_code, reason = "only pieces need it"))]
    fn files(&self) -> Option<&[PathBuf]> {
        None
    }

    /// The container, if it is one that holds more than video.
    #[cfg(feature = "ffmpeg")]
    fn demuxer(&mut self) -> Option<&mut crate::ffmpeg::Demuxer> {
        None
    }
}

/// A place in a [`Source`].
pub(crate) struct Cursor<T> {
    pub path: PathBuf,
    pub source: Box<dyn Source<T>>,
    /// Frames that have been read from the source but not yet returned. There are at most two.
    ahead: VecDeque<Result<(Duration, T)>>,
    pub rate: Ratio,
    pub first_time: Duration,
    next_number: u64,
}

impl<T> Cursor<T> {
    /// Reads the first frame, so that a file without one fails here.
    pub fn new(path: &Path, mut source: Box<dyn Source<T>>, rate: Ratio) -> Result<Self> {
        let first = source.read()?.ok_or_else(|| Error::NoFrames { path: path.into() })?;
        Ok(Self::with_first(path, source, rate, first))
    }

    /// Starts with a frame that has already been taken from `source`.
    pub fn with_first(
        path: &Path,
        source: Box<dyn Source<T>>,
        rate: Ratio,
        first: (Duration, T),
    ) -> Self {
        let (path, first_time) = (path.into(), first.0);
        Self { path, source, ahead: [Ok(first)].into(), rate, first_time, next_number: 0 }
    }

    /// The content of the next frame, if it has been read ahead. The first frame always has been.
    pub fn peek(&self) -> Option<&T> {
        Some(&self.ahead.front()?.as_ref().ok()?.1)
    }

    /// The time of the frame that [`Cursor::read`] gives next, if it gives one.
    pub fn next_time(&mut self) -> Option<Duration> {
        self.look_ahead(0)
    }

    pub fn read(&mut self) -> Result<Option<Timed<T>>> {
        let next = self.ahead.pop_front().or_else(|| self.source.read().transpose());
        let Some((time, content)) = next.transpose()? else { return Ok(None) };
        let number = self.next_number;
        self.next_number += 1;
        Ok(Some(Timed { number, time, duration: self.rate.time_of(1), content }))
    }

    /// Moves to the frame that shows at `time`. A time before the start gives the first frame, and
    /// one after the end gives the last.
    pub fn seek(&mut self, time: Duration) -> Result<()> {
        self.seek_with(time, |_| Ok(()))
    }

    /// The same, but `pass` is given each frame that is read and will not be returned. A decoder needs
    /// those, from the last key frame on.
    pub fn seek_with<E: From<Error>>(
        &mut self,
        time: Duration,
        mut pass: impl FnMut(Timed<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let time = time.clamp(self.first_time, Duration::from_nanos(i64::MAX as u64));
        // A pipe goes on from where it is, so what has been read ahead may be needed too.
        while !self.ahead.is_empty() {
            self.pass_one(&mut pass)?;
        }
        self.source.seek(time)?;
        let before = |frame: Duration| milliseconds(frame) < milliseconds(time);
        let started = |frame: Duration| milliseconds(frame) <= milliseconds(time);
        while self.look_ahead(0).is_some_and(before) && self.look_ahead(1).is_some_and(started) {
            self.pass_one(&mut pass)?;
        }
        let time = self.next_time().unwrap_or(time);
        self.next_number = self.number_at(time);
        Ok(())
    }

    fn pass_one<E>(&mut self, pass: impl FnOnce(Timed<T>) -> Result<(), E>) -> Result<(), E> {
        let Some(Ok((time, content))) = self.ahead.pop_front() else { return Ok(()) };
        pass(Timed { number: self.number_at(time), time, duration: self.rate.time_of(1), content })
    }

    fn number_at(&self, time: Duration) -> u64 {
        self.rate.frame_at(time.saturating_sub(self.first_time) + self.rate.time_of(1) / 2)
    }

    fn look_ahead(&mut self, index: usize) -> Option<Duration> {
        if self.ahead.len() == index {
            self.ahead.extend(self.source.read().transpose());
        }
        Some(self.ahead.get(index)?.as_ref().ok()?.0)
    }
}
