//! Keeping count of what waits in a queue, so that the capture can hold back before it grows too long.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use super::lock;

/// How far the encoder may fall behind. That evens out a key frame or a busy moment, and still lets each
/// frame reach the file within a second.
pub const ENCODER_DELAY: Duration = Duration::from_millis(250);
/// How far the output may fall behind, as when a disk spins up or a network share stalls.
pub const OUTPUT_DELAY: Duration = Duration::from_secs(30);
/// The same in bytes.
pub const OUTPUT_BYTES: usize = 256 << 20;

/// The time and the size of each frame that a thread has been given and has not finished.
pub struct Backlog {
    most_delay: Duration,
    most_bytes: usize,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    frames: VecDeque<(Duration, usize)>,
    bytes: usize,
}

impl Backlog {
    pub fn new(most_delay: Duration, most_bytes: usize) -> Self {
        Self { most_delay, most_bytes, waiting: Mutex::default() }
    }

    pub fn add(&self, time: Duration, bytes: usize) {
        let mut waiting = lock(&self.waiting);
        waiting.frames.push_back((time, bytes));
        waiting.bytes += bytes;
    }

    pub fn finish_oldest(&self) {
        let mut waiting = lock(&self.waiting);
        waiting.bytes -= waiting.frames.pop_front().map_or(0, |(_, bytes)| bytes);
    }

    /// Whether a frame at `time` should be left out.
    pub fn is_full(&self, time: Duration) -> bool {
        let waiting = lock(&self.waiting);
        waiting.bytes >= self.most_bytes
            || waiting.frames.front().is_some_and(|&(oldest, _)| time > oldest + self.most_delay)
    }
}
