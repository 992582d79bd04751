//! The record of a run: each shown frame's figures, and its picture if asked for.

use std::time::{Duration, Instant};

use ondine_media::{Orientation, Ratio, Recording};
use ondine_stream::DisplayTransform;

use crate::present::Image;
use crate::stats::SummaryBuilder;
use crate::{Error, FrameStats, Summary};

/// Everything that was shown, in order.
#[derive(Default)]
pub struct Log<'a> {
    totals: SummaryBuilder,
    frames: Option<Vec<FrameStats>>,
    first_shown: Option<Instant>,
    span: Duration,
    recording: Option<&'a mut Recording>,
    /// The last frame's time in the recording.
    recorded: Duration,
    /// When the last frame was shown, if it came from a stream and so shows until the run ends.
    held_since: Option<Instant>,
}

impl<'a> Log<'a> {
    /// An empty log, which writes each picture to `recording`, and may list each frame.
    pub fn new(recording: Option<&'a mut Recording>, lists_frames: bool) -> Self {
        Self { recording, frames: lists_frames.then(Vec::new), ..Self::default() }
    }

    /// Each frame's figures, if they are listed.
    pub fn frames(&self) -> &[FrameStats] {
        self.frames.as_deref().unwrap_or_default()
    }

    /// The whole run in brief.
    pub fn summary(&self) -> Summary {
        self.totals.summary(self.span)
    }

    /// How long a stream's last frame has been showing. A still screen sends no new ones.
    pub fn held(&self) -> Duration {
        self.held_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) fn describe(
        &mut self,
        rate: Ratio,
        pixel_aspect: Ratio,
        transform: DisplayTransform,
    ) {
        let orientation = Orientation {
            quarter_turns: transform.quarter_turns % 4,
            mirrored: transform.mirrored,
        };
        if let Some(recording) = &mut self.recording {
            recording.describe(rate, pixel_aspect, orientation);
        }
    }

    /// Adds a frame of a stream, which has just been shown.
    pub(crate) fn add(&mut self, frame: FrameStats, image: &mut Image<'_>) -> Result<(), Error> {
        let now = *self.held_since.insert(Instant::now());
        let time = now - *self.first_shown.get_or_insert(now);
        self.add_after(frame, image, time.saturating_sub(self.recorded))
    }

    /// Adds a frame that the recording is to show `interval` after the one before.
    pub(crate) fn add_after(
        &mut self,
        frame: FrameStats,
        image: &mut Image<'_>,
        interval: Duration,
    ) -> Result<(), Error> {
        self.span = self.first_shown.get_or_insert_with(Instant::now).elapsed();
        self.recorded += interval;
        if let Some(recording) = &mut self.recording {
            recording.write(&image.picture()?, self.recorded)?;
        }
        self.totals.add(&frame);
        if let Some(frames) = &mut self.frames {
            frames.push(frame);
        }
        Ok(())
    }

    /// Whether `duration` has passed since the first frame.
    pub(crate) fn has_lasted(&self, duration: Option<Duration>) -> bool {
        self.first_shown.zip(duration).is_some_and(|(first, duration)| first.elapsed() >= duration)
    }
}
