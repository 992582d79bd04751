//! What the player knows about a frame of a file, beside its picture.

use std::time::Duration;

use ondine_media::Timed;
use ondine_media::error::FrameDamage;

/// What decoding a frame found.
#[derive(Clone, Copy, Default)]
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

    pub fn of<T>(frame: &Timed<T>) -> Self {
        Self { number: frame.number, start: frame.time, end: frame.time + frame.duration }
    }
}
