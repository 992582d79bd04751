//! The frames of a [`Span`], with the other tracks' packets that belong to them.
//!
//! A span owns the packets from its first frame up to the first frame after it. Spans that meet
//! therefore share out every frame and every packet, whatever the rates.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::piece::{self, Piece};
use super::{Ending, Span};
use crate::cursor::{Cursor, milliseconds};
use crate::error::Loss;
use crate::ffmpeg::{Companion, Extras};
use crate::{Error, Result, Timed};

/// A frame, and the packets to write before it.
pub struct Selected<T> {
    pub frame: Timed<T>,
    pub companions: Vec<Companion>,
    /// What reading up to here has found in the other tracks that cannot be kept.
    pub lost: Vec<Loss>,
}

pub struct Selection<T> {
    cursor: Cursor<T>,
    span: Span,
    stop: Arc<AtomicBool>,
    /// The first frame, which finding the start has read.
    first: Option<Timed<T>>,
    to_ms: i64,
    /// What to add to the input's times to get the output's.
    pub shift_ms: i64,
    /// The same for a span that is the whole input.
    origin_ms: i64,
    /// Where the frames given out end.
    end: Duration,
    ending: Option<Ending>,
}

impl<T> Selection<T> {
    pub fn new(mut cursor: Cursor<T>, span: Span, stop: &Arc<AtomicBool>) -> Result<Self> {
        let zero_ms = milliseconds(cursor.first_time);
        let from_ms = zero_ms + milliseconds(span.start);
        let to_ms =
            span.duration.map_or(i64::MAX, |length| zero_ms + milliseconds(span.start + length));
        let origin_ms = cursor.source.demuxer().map_or(0, |demuxer| demuxer.start_ms());
        let (mut first, mut shift_ms) = (None, origin_ms);
        if from_ms > zero_ms {
            // Near the start there is nothing to gain, and a pipe cannot go back to its first frame.
            if span.start > Duration::from_secs(1) + cursor.rate.time_of(1) {
                cursor.seek(cursor.first_time + span.start - Duration::from_millis(1))?;
            }
            let frame = read_up_to(&mut cursor, from_ms, stop)?;
            shift_ms = -milliseconds(frame.time);
            if let Some(demuxer) = cursor.source.demuxer() {
                demuxer.companions.forget_before(-shift_ms);
            }
            first = Some(frame);
        }
        let (stop, end) = (stop.clone(), Duration::ZERO);
        Ok(Self { cursor, span, stop, first, to_ms, shift_ms, origin_ms, end, ending: None })
    }

    /// The length of the span in video that lasts `whole`.
    pub fn length(&self, whole: Option<Duration>) -> Option<Duration> {
        let rest = whole.map(|whole| whole.saturating_sub(self.span.start));
        rest.into_iter().chain(self.span.duration).min()
    }

    /// The input's extras, with the chapters cut to the span and on the output's clock.
    pub fn extras(&mut self) -> Extras {
        let mut extras =
            self.cursor.source.demuxer().map(|demuxer| demuxer.extras()).unwrap_or_default();
        extras.tags.take(piece::TAG);
        let from_ms = if self.shift_ms < 0 { -self.shift_ms } else { i64::MIN };
        extras.chapters.retain(|chapter| {
            chapter.start_ms < self.to_ms
                && (chapter.end_ms > from_ms || chapter.start_ms >= from_ms)
        });
        for chapter in &mut extras.chapters {
            chapter.start_ms = chapter.start_ms.max(from_ms) + self.shift_ms;
            chapter.end_ms = chapter.end_ms.min(self.to_ms) + self.shift_ms;
        }
        extras
    }

    /// Where the span lies in the input, unless it is all of it.
    pub fn piece(&self) -> Result<Option<Piece>> {
        if self.span == Span::default() {
            return Ok(None);
        }
        let (Span { start, duration }, path) = (self.span, &self.cursor.path);
        let files = self.cursor.source.files().unwrap_or(std::slice::from_ref(path));
        Ok(Some(Piece {
            source: piece::fingerprint(files).map_err(Error::reading(path))?,
            from_ms: milliseconds(start),
            to_ms: duration.map(|duration| milliseconds(start + duration)),
            shift_ms: self.origin_ms - self.shift_ms,
        }))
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
                let companions = self.take_companions(milliseconds(frame.time) + 1);
                return Some(Selected { frame, companions, lost: self.take_lost() });
            }
            Ok(Some(after)) => {
                self.end = after.time;
                Ending::Whole
            }
            // Ctrl-C also ends the program that feeds a pipe, perhaps in mid-frame.
            _ if stopped() => Ending::Stopped,
            Ok(None) => {
                self.end = Duration::MAX;
                Ending::Whole
            }
            Err(error @ Error::Cut { .. }) => {
                self.end = Duration::MAX;
                Ending::InputCut(error)
            }
            Err(error) => Ending::Failed(error),
        });
        None
    }

    /// The packets that follow the last frame, and why there are no more frames. `written` is what
    /// came of the frames so far, and `lose` is told of anything after them that cannot be kept.
    pub fn finish(
        mut self,
        written: Result<()>,
        lose: impl FnMut(&Loss) -> Result<()>,
    ) -> (Vec<Companion>, Ending) {
        let mut ending = match written {
            Ok(()) => self.ending.take().unwrap_or(Ending::Whole),
            Err(error) => return (Vec::new(), Ending::Failed(error)),
        };
        let reads_on =
            self.end != Duration::MAX && matches!(ending, Ending::Whole | Ending::Stopped);
        if let Some(demuxer) = self.cursor.source.demuxer().filter(|_| reads_on) {
            ending = ending.unless(demuxer.gather_companions(self.end));
            if let (Ending::Whole, Err(error)) = (&ending, demuxer.check_before(self.end)) {
                ending = Ending::InputCut(error);
            }
        }
        let companions = self.take_companions(milliseconds(self.end));
        (companions, ending.unless(self.take_lost().iter().try_for_each(lose)))
    }

    fn take_lost(&mut self) -> Vec<Loss> {
        let demuxer = self.cursor.source.demuxer();
        demuxer.map(|demuxer| demuxer.companions.take_lost()).unwrap_or_default()
    }

    fn take_companions(&mut self, before_ms: i64) -> Vec<Companion> {
        let demuxer = self.cursor.source.demuxer();
        demuxer.map(|demuxer| demuxer.companions.take_before(before_ms)).unwrap_or_default()
    }
}

fn read_up_to<T>(cursor: &mut Cursor<T>, from_ms: i64, stop: &AtomicBool) -> Result<Timed<T>> {
    let mut last = Duration::ZERO;
    loop {
        let next = cursor.read();
        if stop.load(Ordering::Relaxed) {
            return Err(Error::Stopped);
        }
        match next? {
            Some(frame) if milliseconds(frame.time) >= from_ms => return Ok(frame),
            Some(frame) => last = frame.time.saturating_sub(cursor.first_time),
            None => return Err(Error::StartPastEnd { path: cursor.path.clone(), last }),
        }
    }
}
