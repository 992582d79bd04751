//! The frames of a [`Span`], with the other tracks' packets that belong to them.
//!
//! A span gets the other tracks' packets from the time of its first frame up to the time of the
//! first frame after it. Adjacent spans therefore hold every frame and every packet exactly once,
//! whatever the tracks' rates.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::job::Span;
use super::piece::{self, Piece};
use super::report::EndReason;
use crate::cursor::Cursor;
use crate::error::Loss;
use crate::ffmpeg::{CopiedPacket, Metadata};
use crate::time::milliseconds;
use crate::{Error, Result, Timed};

/// A start closer than this is reached by reading, because seeking would gain nothing, and a pipe
/// could not go back to its first frame.
const MIN_SEEK: Duration = Duration::from_secs(1);

/// What a span that starts during a pause between two frames begins with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StartInPause {
    /// The frame after the pause, so that adjacent spans share no frame.
    NextFrame,
    /// The frame before it, which is given the time of the span's start.
    ShowingFrame,
}

/// A frame, and the packets to write before it.
pub struct Selected<T> {
    pub frame: Timed<T>,
    pub copied: Vec<CopiedPacket>,
    /// What reading up to here has found in the other tracks that cannot be kept.
    pub lost: Vec<Loss>,
}

/// What follows the last frame of a span.
pub struct Tail {
    /// The other tracks' last packets.
    pub copied: Vec<CopiedPacket>,
    /// When the last frame stops showing, if the input says that.
    pub shown_until: Option<Duration>,
    /// The end that was asked for, in the input's time.
    pub span_end_ms: i64,
}

/// Reads the frames of a span.
pub struct Selection<T> {
    cursor: Cursor<T>,
    span: Span,
    stop: Arc<AtomicBool>,
    /// The span's first frame, if it was read ahead.
    first: Option<Timed<T>>,
    to_ms: i64,
    /// What to add to the input's times to get the output's.
    pub shift_ms: i64,
    /// What `shift_ms` would be if the span were the whole input.
    origin_ms: i64,
    /// Where the frames given out end.
    end: Duration,
    shown_until: Option<Duration>,
    ending: Option<EndReason>,
}

impl<T> Selection<T> {
    pub fn new(cursor: Cursor<T>, span: Span, stop: &Arc<AtomicBool>) -> Result<Self> {
        Self::passing(cursor, span, StartInPause::NextFrame, stop, |_| Ok(()))
    }

    /// The same, but `pass` is given the frames that are read on the way to the span.
    pub fn passing(
        mut cursor: Cursor<T>,
        span: Span,
        in_pause: StartInPause,
        stop: &Arc<AtomicBool>,
        mut pass: impl FnMut(Timed<T>) -> Result<()>,
    ) -> Result<Self> {
        let mut pass =
            |frame| if stop.load(Ordering::Relaxed) { Err(Error::Stopped) } else { pass(frame) };
        let zero_ms = milliseconds(cursor.first_time);
        let from_ms = zero_ms + milliseconds(span.start);
        let to_ms =
            span.duration.map_or(i64::MAX, |length| zero_ms + milliseconds(span.start + length));
        let origin_ms = cursor.source.demuxer().map_or(0, |demuxer| demuxer.start_ms());
        let (mut first, mut shift_ms) = (None, origin_ms);
        if from_ms > zero_ms {
            if span.start > MIN_SEEK + cursor.rate.time_of(1) {
                cursor.seek_with(
                    cursor.first_time + span.start - Duration::from_millis(1),
                    &mut pass,
                )?;
            }
            let frame = read_up_to(&mut cursor, from_ms, in_pause, stop, pass)?;
            shift_ms = -milliseconds(frame.time);
            if let Some(demuxer) = cursor.source.demuxer() {
                demuxer.stream_copy.forget_before(-shift_ms);
            }
            first = Some(frame);
        }
        let (stop, (end, shown_until, ending)) = (stop.clone(), Default::default());
        Ok(Self { cursor, span, stop, first, to_ms, shift_ms, origin_ms, end, shown_until, ending })
    }

    pub fn path(&self) -> &Path {
        &self.cursor.path
    }

    /// The span's first frame, if it has one. Ask before reading.
    pub fn peek(&mut self) -> Option<&Timed<T>> {
        if self.first.is_none() {
            // A cursor holds its first frame from the start, so this cannot fail.
            self.first = self.cursor.read().ok().flatten();
        }
        self.first.as_ref().filter(|first| milliseconds(first.time) < self.to_ms)
    }

    /// The length of the span in video that lasts `whole`.
    pub fn length(&self, whole: Option<Duration>) -> Option<Duration> {
        let rest = whole.map(|whole| whole.saturating_sub(self.span.start));
        rest.into_iter().chain(self.span.duration).min()
    }

    /// The input's metadata, with the chapters cut to the span and on the output's clock.
    pub fn metadata(&mut self) -> Metadata {
        let mut metadata =
            self.cursor.source.demuxer().map(|demuxer| demuxer.metadata()).unwrap_or_default();
        metadata.tags.take(piece::TAG);
        let from_ms = if self.shift_ms < 0 { -self.shift_ms } else { i64::MIN };
        metadata.chapters.retain(|chapter| {
            chapter.start_ms < self.to_ms
                && (chapter.end_ms > from_ms || chapter.start_ms >= from_ms)
        });
        for chapter in &mut metadata.chapters {
            chapter.start_ms = chapter.start_ms.max(from_ms) + self.shift_ms;
            chapter.end_ms = chapter.end_ms.min(self.to_ms) + self.shift_ms;
        }
        metadata
    }

    /// Where the span lies in the input.
    pub fn piece(&self) -> Result<Piece> {
        let (Span { start, duration }, path) = (self.span, &self.cursor.path);
        let files = self.cursor.source.files().unwrap_or(std::slice::from_ref(path));
        Ok(Piece {
            source: piece::fingerprint(files).map_err(Error::reading(path))?,
            from_ms: milliseconds(start),
            to_ms: duration.map(|duration| milliseconds(start + duration)),
            shift_ms: self.origin_ms - self.shift_ms,
            lead_ms: 0,
        })
    }

    /// The next frame. After the last, [`Selection::finish`] says why there are no more.
    pub fn read(&mut self) -> Option<Selected<T>> {
        if self.ending.is_some() {
            return None;
        }
        let stopped = || self.stop.load(Ordering::Relaxed);
        let next = match self.first.take() {
            _ if stopped() => Ok(None),
            Some(first) => Ok(Some(first)),
            None => self.cursor.read(),
        };
        self.ending = Some(match next {
            Ok(Some(frame)) if milliseconds(frame.time) < self.to_ms => {
                self.end = frame.time + frame.duration;
                let copied = self.take_copied(milliseconds(frame.time) + 1);
                return Some(Selected { frame, copied, lost: self.take_lost() });
            }
            Ok(Some(after)) => {
                (self.end, self.shown_until) = (after.time, Some(after.time));
                EndReason::Complete
            }
            // Ctrl-C also ends the program that feeds a pipe, perhaps in mid-frame.
            _ if stopped() => EndReason::Stopped,
            Ok(None) => {
                let stated = self.cursor.source.demuxer().map(|demuxer| demuxer.last_end);
                // A frame that has no duration of its own gets the nominal one.
                let last = self.end.saturating_sub(self.cursor.rate.time_of(1));
                self.shown_until = stated.filter(|&end| end > last);
                self.end = Duration::MAX;
                EndReason::Complete
            }
            Err(error @ Error::Cut { .. }) => {
                self.end = Duration::MAX;
                EndReason::InputCut(error)
            }
            Err(error) => EndReason::Failed(error),
        });
        None
    }

    /// Returns what follows the last frame, and why there are no more frames.
    /// `written` is the result of writing the frames. `on_loss` is called with each loss
    /// that is found after the last frame.
    pub fn finish(
        mut self,
        written: Result<()>,
        on_loss: impl FnMut(&Loss) -> Result<()>,
    ) -> (Tail, EndReason) {
        let mut ending = match written {
            Ok(()) => self.ending.take().unwrap_or(EndReason::Complete),
            Err(error) => return (self.tail(Vec::new()), EndReason::Failed(error)),
        };
        let reads_on =
            self.end != Duration::MAX && matches!(ending, EndReason::Complete | EndReason::Stopped);
        if let Some(demuxer) = self.cursor.source.demuxer().filter(|_| reads_on) {
            ending = ending.or_failure(demuxer.read_other_tracks_to(self.end));
            if let (EndReason::Complete, Err(error)) = (&ending, demuxer.check_before(self.end)) {
                ending = EndReason::InputCut(error);
            }
        }
        let copied = self.take_copied(milliseconds(self.end));
        (self.tail(copied), ending.or_failure(self.take_lost().iter().try_for_each(on_loss)))
    }

    fn tail(&self, copied: Vec<CopiedPacket>) -> Tail {
        Tail { copied, shown_until: self.shown_until, span_end_ms: self.to_ms }
    }

    fn take_lost(&mut self) -> Vec<Loss> {
        let demuxer = self.cursor.source.demuxer();
        demuxer.map(|demuxer| demuxer.stream_copy.take_lost()).unwrap_or_default()
    }

    fn take_copied(&mut self, before_ms: i64) -> Vec<CopiedPacket> {
        let demuxer = self.cursor.source.demuxer();
        demuxer.map(|demuxer| demuxer.stream_copy.take_before(before_ms)).unwrap_or_default()
    }
}

fn read_up_to<T>(
    cursor: &mut Cursor<T>,
    from_ms: i64,
    in_pause: StartInPause,
    stop: &AtomicBool,
    mut pass: impl FnMut(Timed<T>) -> Result<()>,
) -> Result<Timed<T>> {
    let mut last = Duration::ZERO;
    // At a steady rate the next frame is always this near, and keeping the one before would only make
    // the first frame shorter than the others.
    let usual_next_ms = from_ms + milliseconds(cursor.rate.time_of(1));
    loop {
        let next = cursor.read();
        if stop.load(Ordering::Relaxed) {
            return Err(Error::Stopped);
        }
        match next? {
            Some(frame) if milliseconds(frame.time) >= from_ms => return Ok(frame),
            Some(frame)
                if in_pause == StartInPause::ShowingFrame
                    && cursor
                        .next_time()
                        .is_some_and(|next| milliseconds(next) > usual_next_ms) =>
            {
                return Ok(Timed { time: Duration::from_millis(from_ms as u64), ..frame });
            }
            Some(frame) => {
                last = frame.time.saturating_sub(cursor.first_time);
                pass(frame)?;
            }
            None => return Err(Error::StartPastEnd { path: cursor.path.clone(), last }),
        }
    }
}
