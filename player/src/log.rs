//! The record of a run: each shown frame's figures, and its picture if asked for.

use std::io::Write;
use std::time::{Duration, Instant};

use ondine_codec::Format;
use ondine_media::{Converter, Ratio, Y4mWriter};

use crate::present::Image;
use crate::stats::Tally;
use crate::{Error, FrameStats, Summary};

/// Everything that was shown, in order.
#[derive(Default)]
pub struct Log<'a> {
    tally: Tally,
    frames: Option<Vec<FrameStats>>,
    first_shown: Option<Instant>,
    span: Duration,
    /// Becomes `recording` once the stream's rate is known.
    destination: Option<&'a mut (dyn Write + Send)>,
    recording: Option<Y4mWriter<&'a mut (dyn Write + Send)>>,
    /// Y4M has one format, so later pictures are converted to the first one's.
    recorded_format: Option<Format>,
    converter: Converter,
}

impl<'a> Log<'a> {
    /// An empty log, which writes each picture to `recording` as Y4M, and may list each frame.
    pub fn new(recording: Option<&'a mut (dyn Write + Send)>, lists_frames: bool) -> Self {
        Self { destination: recording, frames: lists_frames.then(Vec::new), ..Self::default() }
    }

    /// Each frame's figures, if they are listed.
    pub fn frames(&self) -> &[FrameStats] {
        self.frames.as_deref().unwrap_or_default()
    }

    /// The whole run in brief.
    pub fn summary(&self) -> Summary {
        self.tally.summary(self.span)
    }

    pub(crate) fn describe(&mut self, rate: Ratio, pixel_aspect: Ratio) {
        if let Some(destination) = self.destination.take() {
            self.recording = Some(Y4mWriter::new(destination, rate, pixel_aspect));
        }
    }

    pub(crate) fn add(&mut self, frame: FrameStats, image: &mut Image<'_>) -> Result<(), Error> {
        self.span = self.first_shown.get_or_insert_with(Instant::now).elapsed();
        if let Some(recording) = &mut self.recording {
            let format = *self.recorded_format.get_or_insert(*image.format());
            recording.write(&self.converter.convert(&image.picture()?, format)?)?;
        }
        self.tally.add(&frame);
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
