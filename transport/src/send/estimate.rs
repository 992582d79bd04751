//! The path's standing queue, jitter and capacity, from frame to frame.

use std::time::Duration;

use super::train::Train;

/// Jitter excuses a queue up to this long.
const MAX_NOISE: Duration = Duration::from_millis(25);
/// A frame that spreads out by less than this share has met nothing slower than its pace.
const UNHINDERED_GROWTH: f64 = 0.05;
/// The capacity is forgotten if frames fill their budgets for this long and are too small to measure
/// it. It would otherwise keep them that small for ever.
const MAX_UNMEASURED: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct PathEstimate {
    pub previous: Option<Train>,
    /// The shortest wait in the last two frames.
    pub queue: Duration,
    /// The mean wait of a frame's first slice.
    pub first_wait: Duration,
    /// The mean fall of the shortest wait from one frame to the next. Rises would count the growth
    /// of a real queue too.
    jitter: Duration,
    /// The mean time that the path takes for a byte, in seconds. A mean of rates would be inflated
    /// by bunched arrivals.
    byte_time: Option<f64>,
    /// The time worth of frames since the last one that was large enough to measure it.
    unmeasured: Duration,
    /// How many measured frames in a row have passed as fast as they were sent.
    pub unhindered: u32,
}

impl PathEstimate {
    /// While the rate `is_starting`, each frame is sent faster than the last, so only it counts.
    /// While it `is_draining`, the queue falls by design. A frame that `is_filled` used its budget.
    pub fn add(&mut self, train: Train, is_starting: bool, is_draining: bool, is_filled: bool) {
        let previous = self.previous.replace(train).unwrap_or(train);
        self.queue = train.least_queue.min(previous.least_queue);
        self.first_wait = (self.first_wait * 7 + train.first_wait.min(MAX_NOISE)) / 8;
        if !is_draining {
            let fall = previous.least_queue.saturating_sub(train.least_queue).min(MAX_NOISE);
            self.jitter = (self.jitter * 31 + fall) / 32;
        }
        self.unmeasured += (train.started - previous.started).min(MAX_UNMEASURED / 2);
        if self.unmeasured > MAX_UNMEASURED && is_filled {
            self.byte_time = None;
        }
        if let Some(growth) = train.growth {
            self.unmeasured = Duration::ZERO;
            // A path faster than the pace shows no growth, and is taken to be as fast as the pace.
            let (paced, excused) = (1.0 / train.pace, self.noise().as_secs_f64() / 2.0);
            let measured = paced + (growth - excused / train.bytes as f64).max(0.0);
            let is_unhindered = train.lost == 0 && growth < UNHINDERED_GROWTH * paced;
            self.unhindered = if is_unhindered { self.unhindered + 1 } else { 0 };
            let weight = if is_starting { 1.0 } else { 0.25 };
            let known = self.byte_time.unwrap_or(measured);
            self.byte_time = Some(known + weight * (measured - known));
        }
    }

    /// How long a queue may seem to stand from jitter alone.
    pub fn noise(&self) -> Duration {
        (self.jitter * 5).min(MAX_NOISE)
    }

    /// In bytes a second.
    pub fn capacity(&self) -> Option<f64> {
        self.byte_time.map(f64::recip)
    }
}
