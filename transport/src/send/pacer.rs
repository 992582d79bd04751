//! Spreads a frame over time in short batches, each of which is one system call.

use std::time::{Duration, Instant};

const BATCH_TIME: f64 = 0.000_5;
const MAX_BATCH_BYTES: f64 = 16_000.0;
/// How much lateness of the sending thread is made up for.
const CATCH_UP: f64 = 0.003;
/// The player's buffer must hold what arrives while its thread waits this long for a processor.
const PLAYER_STALL: f64 = 0.004;

/// What leaves in one system call at this pace, in bytes a second.
pub(super) fn batch_bytes(pace: f64) -> f64 {
    (pace * BATCH_TIME).min(MAX_BATCH_BYTES)
}

/// Rates are in bytes a second.
pub(crate) struct Pacer {
    /// What the player's socket holds. The kernel counts its own overhead in what it grants.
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
        self.pace = pace.min((self.buffer_bytes / PLAYER_STALL).max(1.15 * rate));
    }

    fn refill(&mut self, now: Instant, limit: f64) {
        let elapsed = now.saturating_duration_since(self.updated).as_secs_f64();
        self.credit = (self.credit + elapsed * self.pace).min(limit);
        self.updated = now;
    }

    /// Sending starts after a pause, which earns no more than a batch.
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
