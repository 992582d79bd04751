//! Keeping count of what waits in a queue, so that the capture can hold back before it grows too long.
//!
//! The limits are on the work that waits, and not on its age. A queue that is too slow for good then takes a
//! frame each time that it has finished one, so the frames that are dropped are spread evenly.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// The work that may wait for the encoder. That evens out a key frame or a busy moment, and still lets each
/// frame reach the file within a second.
const ENCODER_DELAY: Duration = Duration::from_millis(250);
/// The encoder's speed is judged by the median of this many frames, which one hiccup does not move.
const TIMED_FRAMES: usize = 7;
/// The video that may wait for the output, as when a disk spins up or a network share stalls.
pub const OUTPUT_DELAY: Duration = Duration::from_secs(30);
/// The same in bytes.
pub const OUTPUT_BYTES: usize = 256 << 20;

/// The frames that a thread has been given and has not finished.
#[derive(Default)]
pub struct Backlog {
    frames: AtomicUsize,
    bytes: AtomicUsize,
}

impl Backlog {
    pub fn add(&self, bytes: usize) {
        self.frames.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn finish(&self, bytes: usize) {
        self.frames.fetch_sub(1, Ordering::Relaxed);
        self.bytes.fetch_sub(bytes, Ordering::Relaxed);
    }

    pub fn frames(&self) -> usize {
        self.frames.load(Ordering::Relaxed)
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }
}

/// How long the encoder's latest frames took.
#[derive(Default)]
pub struct EncoderSpeed(VecDeque<Duration>);

impl EncoderSpeed {
    pub fn record(&mut self, time: Duration) {
        self.0.truncate(TIMED_FRAMES - 1);
        self.0.push_front(time);
    }

    /// Whether another frame may join the `waiting` ones.
    pub fn has_room(&self, waiting: usize) -> bool {
        let mut times = Vec::from_iter(self.0.iter().copied());
        times.sort_unstable();
        let median = times.get(times.len().saturating_sub(1) / 2).copied().unwrap_or_default();
        median * waiting as u32 <= ENCODER_DELAY
    }
}

#[test]
fn a_slow_encoder_gets_a_short_queue_and_a_hiccup_does_not() {
    let room = |milliseconds: &[u64]| {
        let mut speed = EncoderSpeed::default();
        milliseconds.iter().for_each(|&time| speed.record(Duration::from_millis(time)));
        (0..100).take_while(|&waiting| speed.has_room(waiting)).count()
    };
    assert_eq!(room(&[10, 10, 10, 10, 900, 10]), 26);
    assert_eq!(room(&[10, 10, 10, 10, 10, 10, 10, 100, 100, 100, 100]), 3);
    assert_eq!(room(&[2000]), 1);
}
