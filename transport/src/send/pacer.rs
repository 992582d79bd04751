//! Spreads a frame over time in short batches, each of which is one system call.

use std::time::{Duration, Instant};

/// A batch is what the pace allows in this many seconds. Shorter waits would cost more system calls.
const BATCH_TIME: f64 = 0.000_5;
/// A batch leaves at the full speed of the interface, so it must fit a small queue.
const MAX_BATCH_BYTES: f64 = 16_000.0;
/// If the sending thread wakes late, it may catch up on this many seconds of sending.
const CATCH_UP: f64 = 0.003;
/// The player's buffer must hold what arrives while its thread waits this many seconds for a
/// processor.
const PLAYER_STALL: f64 = 0.004;
/// However small the player's buffer, the pace is this many times the rate, so that a frame has
/// left before the next one comes.
const MIN_GAIN: f64 = 1.15;

/// What leaves in one system call at this pace, in bytes a second.
pub(super) fn batch_bytes(pace: f64) -> f64 {
    (pace * BATCH_TIME).min(MAX_BATCH_BYTES)
}

/// Rates are in bytes a second.
pub(crate) struct Pacer {
    /// What the player's socket holds. That is half of its buffer, since the kernel charges its own
    /// overhead to the buffer too.
    buffer_bytes: f64,
    pace: f64,
    credit: f64,
    updated: Instant,
}

impl Pacer {
    pub fn new(now: Instant, receive_buffer_bytes: u32) -> Self {
        let buffer_bytes = f64::from(receive_buffer_bytes / 2).max(2.0 * MAX_BATCH_BYTES);
        Self { buffer_bytes, pace: buffer_bytes / PLAYER_STALL, credit: 0.0, updated: now }
    }

    pub fn pace(&self) -> f64 {
        self.pace
    }

    /// Takes the pace that the path allows, and lowers it for the player's buffer, though never so
    /// far that frames at `rate` would pile up.
    pub fn set_pace(&mut self, pace: f64, rate: f64) {
        self.pace = pace.min((self.buffer_bytes / PLAYER_STALL).max(MIN_GAIN * rate));
    }

    fn refill(&mut self, now: Instant, limit: f64) {
        let elapsed = now.saturating_duration_since(self.updated).as_secs_f64();
        self.credit = (self.credit + elapsed * self.pace).min(limit);
        self.updated = now;
    }

    /// Called when sending starts after a pause. However long that was, only one batch may go at once.
    pub fn resume(&mut self, now: Instant) {
        self.refill(now, batch_bytes(self.pace));
    }

    pub fn is_ready(&mut self, now: Instant) -> bool {
        self.refill(now, (self.pace * CATCH_UP).min(self.buffer_bytes / 2.0));
        self.credit > 0.0
    }

    pub fn spend(&mut self, bytes: usize) {
        self.credit -= bytes as f64;
    }

    pub fn next_batch(&self) -> Instant {
        self.updated
            + Duration::from_secs_f64((batch_bytes(self.pace) - self.credit).max(0.0) / self.pace)
    }
}
