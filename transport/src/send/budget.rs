//! Turns the sending rate into each frame's share of bytes.
//!
//! All that is sent is charged against the rate. Sending more runs up a debt, which later frames
//! repay. Sending less earns a limited credit.

use std::time::{Duration, Instant};

/// At a low rate, frames are skipped so that the others keep a usable size, but only until they are
/// this far apart. Only the encoder's minimum budget spreads them further.
const LONGEST_FRAME_GAP: Duration = Duration::from_millis(100);
/// The part of a debt that the next frame repays. A small one keeps the quality steady when frames
/// come unevenly.
const REPAYMENT: f64 = 0.25;
/// A frame is skipped if the debt is over this many frames' shares.
const MAX_DEBT: f64 = 0.75;
/// The audio's rate is averaged over about this many seconds.
const AUDIO_RATE_MEMORY: f64 = 0.25;

/// What frames leave unused of their budgets is saved up to this size, and added to the next
/// budget. At a low rate, a large tile would otherwise never fit.
pub(crate) const MAX_SAVINGS_BYTES: usize = 10_000;

/// What the next frame must allow for, in bytes on the wire.
#[derive(Clone, Copy)]
pub(crate) struct FrameNeeds {
    /// What earlier frames have yet to send. It is not charged yet.
    pub unsent: f64,
    /// The size below which it is better to lower the frame rate.
    pub usable: f64,
    /// [`MAX_SAVINGS_BYTES`] with its overhead on the wire.
    pub max_savings: f64,
    /// A frame's share at the usual rate. The debt is compared with this, so that lowering the rate
    /// for a moment makes no frame skip.
    pub usual_share: f64,
}

/// Sizes are bytes on the wire, and rates bytes a second.
pub(crate) struct RateBudget {
    /// What was sent beyond the rate.
    debt: f64,
    /// What was left unused of the rate when the last share was worked out.
    credit: f64,
    /// The rate that the last share was worked out at.
    rate: f64,
    audio_bytes: f64,
    audio_rate: f64,
    updated: Instant,
    /// What the rate has allowed since the source last left a gap between frames.
    since_gap: f64,
}

impl RateBudget {
    pub fn new(now: Instant) -> Self {
        Self {
            debt: 0.0,
            credit: 0.0,
            rate: 0.0,
            audio_bytes: 0.0,
            audio_rate: 0.0,
            updated: now,
            since_gap: f64::INFINITY,
        }
    }

    pub fn charge(&mut self, bytes: usize) {
        self.debt += bytes as f64;
    }

    /// Takes back the charge for bytes that are about to be sent.
    pub fn refund(&mut self, bytes: usize) {
        self.debt -= bytes as f64;
    }

    /// Gives up what was left unused when the last share was worked out.
    pub fn drop_credit(&mut self) {
        self.debt += std::mem::take(&mut self.credit);
    }

    /// Notes audio, which is charged as well, so that frames can leave room for it in advance.
    pub fn note_audio(&mut self, bytes: usize) {
        self.audio_bytes += bytes as f64;
    }

    /// Called when a frame has to be sent a second time. A whole frame of credit would pay for that
    /// and take the second over the ceiling, while none would make the next frame skip.
    pub fn halve_credit(&mut self) {
        self.credit /= 2.0;
        self.debt += self.credit;
    }

    /// Forgives a debt that was run up at a much higher rate than this one.
    pub fn limit_debt(&mut self, rate: f64) {
        self.debt = self.debt.min(rate * LONGEST_FRAME_GAP.as_secs_f64());
    }

    /// How long `rate` would take to clear the debt, in seconds.
    pub fn debt_seconds(&self, now: Instant, rate: f64) -> f64 {
        self.debt / rate - now.saturating_duration_since(self.updated).as_secs_f64()
    }

    /// The next frame's share, or none if it must be skipped.
    pub fn share(
        &mut self,
        now: Instant,
        rate: f64,
        interval: Duration,
        FrameNeeds { unsent, usable, max_savings, usual_share }: FrameNeeds,
    ) -> Option<f64> {
        let elapsed = now.saturating_duration_since(self.updated).as_secs_f64();
        self.updated = now;
        let weight = 1.0 / (AUDIO_RATE_MEMORY + elapsed);
        self.audio_rate += weight * (self.audio_bytes - self.audio_rate * elapsed);
        self.audio_bytes = 0.0;

        let frame_share = rate * interval.as_secs_f64();
        let repaid = std::mem::replace(&mut self.rate, rate).max(rate) * elapsed;
        // After a pause the savings are dropped, since they would only delay the first frame. But a
        // source whose gaps come too often for it to save up between them is slow and not paused.
        // It keeps its savings, or a tile that is larger than a frame's share would never be sent.
        let is_gap = elapsed > (2 * interval).max(LONGEST_FRAME_GAP).as_secs_f64();
        let has_paused = is_gap && self.since_gap >= frame_share + max_savings;
        self.since_gap = if is_gap { 0.0 } else { self.since_gap + repaid };
        // One frame of credit lets a frame that came late be followed by one on time.
        let max_credit = frame_share + if has_paused { 0.0 } else { max_savings };
        let owed = (self.debt + unsent - repaid).max(-max_credit);
        self.debt = owed - unsent;
        self.credit = (-owed).max(0.0);
        let video_rate = (rate - self.audio_rate).max(0.0);
        let share = video_rate * interval.as_secs_f64() - REPAYMENT * owed.max(0.0)
            + (-owed - frame_share).max(0.0);
        let usable = usable.min(video_rate * LONGEST_FRAME_GAP.as_secs_f64());
        (owed <= MAX_DEBT * frame_share.max(usual_share)).then_some(share.max(usable))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVINGS: f64 = MAX_SAVINGS_BYTES as f64;

    /// The allowances at 1 kB a frame time, for empty frames that follow these gaps in milliseconds.
    fn shares(gaps: &[u64]) -> Vec<f64> {
        let (rate, interval) = (62_500.0, Duration::from_millis(16));
        let needs =
            FrameNeeds { unsent: 0.0, usable: 0.0, max_savings: SAVINGS, usual_share: 1000.0 };
        let mut now = Instant::now();
        let mut rate_budget = RateBudget::new(now);
        let next = |&gap| {
            now += Duration::from_millis(gap);
            rate_budget.share(now, rate, interval, needs).unwrap()
        };
        gaps.iter().map(next).collect()
    }

    #[test]
    fn a_source_slower_than_its_frame_rate_still_saves_up() {
        for gaps in [&[200][..], &[16, 200], &[16, 16, 16, 1000], &[110, 90]] {
            let shares = shares(&gaps.repeat(3));
            assert!(shares.iter().any(|&bytes| bytes > SAVINGS), "{gaps:?}: {shares:?}");
        }
    }

    #[test]
    fn the_first_frame_after_a_pause_gets_no_savings() {
        let run_and_pause = [&[16; 20][..], &[2000]].concat();
        for shares in shares(&run_and_pause.repeat(2)).chunks(run_and_pause.len()) {
            assert!(shares[19] > SAVINGS && shares[20] < 1001.0, "{shares:?}");
        }
    }
}
