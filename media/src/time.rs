//! The times of frames.

use std::time::Duration;

/// A frame, coded or not, and its place in the video.
pub struct Timed<T> {
    /// Counts from 0. After a seek it is computed from the time and the nominal rate.
    pub number: u64,
    /// When it shows, from the start of the video.
    pub time: Duration,
    /// How long it shows at the nominal rate.
    pub duration: Duration,
    pub(crate) content: T,
}

/// Rounds a time to whole milliseconds, which is all that Matroska keeps. The result is clamped so
/// that sums of a few of them cannot overflow.
pub(crate) fn milliseconds(time: Duration) -> i64 {
    ((time.as_nanos() + 500_000) / 1_000_000).min(i64::MAX as u128 / 4) as i64
}
