//! Turns a rate into each frame's share of the wire, and keeps the account that holds the ceiling.

use std::time::{Duration, Instant};

/// The frame rate is lowered this far to keep frames usable, and further only for the encoder's
/// least budget.
const LONGEST_FRAME_GAP: Duration = Duration::from_millis(100);
/// The part of a debt that the next frame repays. A small one keeps the quality steady when frames
/// come unevenly.
const REPAYMENT: f64 = 0.25;

/// What frames leave of their budgets is saved up to this size, and added to the next budget. An
/// encoder may have parts that cannot be split, and at a low rate these would never fit otherwise.
pub(crate) const MAX_SAVINGS_BYTES: usize = 10_000;

/// What the next frame must allow for, in bytes on the wire.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// What earlier frames have yet to send. It is not charged yet.
    pub unsent: f64,
    /// The size below which it is better to lower the frame rate.
    pub usable: f64,
    /// What [`MAX_SAVINGS_BYTES`] comes to.
    pub most_savings: f64,
    /// A frame time at the usual rate. A rate that is lowered for a moment makes no frame skip.
    pub usual_slot: f64,
}

/// Sizes are bytes on the wire, and rates bytes a second.
pub(crate) struct Account {
    /// What was sent beyond the rate.
    debt: f64,
    /// The rate that the last share was worked out at.
    rate: f64,
    audio_bytes: f64,
    audio_rate: f64,
    settled: Instant,
}

impl Account {
    pub fn new(now: Instant) -> Self {
        Self { debt: 0.0, rate: 0.0, audio_bytes: 0.0, audio_rate: 0.0, settled: now }
    }

    pub fn charge(&mut self, bytes: usize) {
        self.debt += bytes as f64;
    }

    /// Notes audio, which is charged as well, so that frames can leave room for it in advance.
    pub fn note_audio(&mut self, bytes: usize) {
        self.audio_bytes += bytes as f64;
    }

    /// Forgives a debt that was run up at a much higher rate than this one.
    pub fn limit_debt(&mut self, rate: f64) {
        self.debt = self.debt.min(rate * LONGEST_FRAME_GAP.as_secs_f64());
    }

    /// How long `rate` would take to clear the debt, in seconds.
    pub fn arrears(&self, now: Instant, rate: f64) -> f64 {
        self.debt / rate - now.saturating_duration_since(self.settled).as_secs_f64()
    }

    /// The next frame's share, or none if it must be skipped.
    pub fn allowance(
        &mut self,
        now: Instant,
        rate: f64,
        interval: Duration,
        Needs { unsent, usable, most_savings, usual_slot }: Needs,
    ) -> Option<f64> {
        let elapsed = now.saturating_duration_since(self.settled).as_secs_f64();
        self.settled = now;
        let weight = 1.0 / (0.25 + elapsed);
        self.audio_rate += weight * (self.audio_bytes - self.audio_rate * elapsed);
        self.audio_bytes = 0.0;

        let slot = rate * interval.as_secs_f64();
        // One frame of credit lets a late frame be followed by a punctual one.
        let repaid = std::mem::replace(&mut self.rate, rate).max(rate) * elapsed;
        // A source that has paused has no use for savings, which would only delay its first frame.
        let is_steady = elapsed <= (2 * interval).max(LONGEST_FRAME_GAP).as_secs_f64();
        let most_credit = slot + if is_steady { most_savings } else { 0.0 };
        let owed = (self.debt + unsent - repaid).max(-most_credit);
        self.debt = owed - unsent;
        let video_rate = (rate - self.audio_rate).max(0.0);
        let share = video_rate * interval.as_secs_f64() - REPAYMENT * owed.max(0.0)
            + (-owed - slot).max(0.0);
        let usable = usable.min(video_rate * LONGEST_FRAME_GAP.as_secs_f64());
        (owed <= 0.75 * slot.max(usual_slot)).then_some(share.max(usable))
    }
}
