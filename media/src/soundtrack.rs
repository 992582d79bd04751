//! A file's sound, given out in step with the clock that its video follows.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::{AudioReader, Error, Sound};

/// After a stall, sound this late is skipped, so that it never trails the picture.
const TOO_LATE: Duration = Duration::from_millis(200);

/// Ties a place in a file to a moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Playhead {
    /// The place.
    pub position: Duration,
    /// When it was played.
    pub at: Instant,
}

impl Playhead {
    /// Playing from `position` as of now.
    pub fn from(position: Duration) -> Self {
        Self { position, at: Instant::now() }
    }

    /// The place that is playing now.
    pub fn now(&self) -> Duration {
        self.position + self.at.elapsed()
    }

    /// How long it is until `position` plays.
    pub fn until(&self, position: Duration) -> Duration {
        position.saturating_sub(self.now())
    }
}

/// The stereo sound of a file.
pub struct Soundtrack {
    reader: AudioReader,
    following: Option<Playhead>,
    /// Samples that were read but are not due yet, and the time of the first.
    ahead: Vec<f32>,
    ahead_time: Duration,
}

impl Soundtrack {
    /// The sound of the file at `path`, if it has any.
    pub fn open(path: &Path) -> Result<Option<Self>, Error> {
        // A second reader of a pipe would take bytes from the video.
        if !path.is_file() {
            return Ok(None);
        }
        let start = |reader| Self {
            reader,
            following: None,
            ahead: Vec::new(),
            ahead_time: Duration::ZERO,
        };
        Ok(AudioReader::open(path)?.map(start))
    }

    /// The interleaved samples that have come due since the last call. A new `playhead` is a seek.
    pub fn take_due(&mut self, playhead: Playhead) -> Result<Vec<f32>, Error> {
        if self.following.replace(playhead) != Some(playhead) {
            self.reader.seek(playhead.position)?;
            self.ahead.clear();
        }
        let now = playhead.now();
        let earliest = playhead.position.max(now.saturating_sub(TOO_LATE));
        let mut due = Vec::new();
        loop {
            self.take_until(earliest).for_each(drop);
            due.extend(self.take_until(now));
            if !self.ahead.is_empty() {
                return Ok(due);
            }
            let Some(sound) = self.reader.read()? else { return Ok(due) };
            self.ahead_time = sound.time;
            self.ahead.extend_from_slice(sound.samples);
        }
    }

    fn take_until(&mut self, time: Duration) -> impl Iterator<Item = f32> {
        let pairs = time.saturating_sub(self.ahead_time).as_secs_f64() * f64::from(Sound::RATE);
        let pairs = (pairs as usize).min(self.ahead.len() / 2);
        self.ahead_time += Duration::from_secs(pairs as u64) / Sound::RATE;
        self.ahead.drain(..2 * pairs)
    }
}
