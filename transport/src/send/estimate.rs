//! Smooths the measurements of single frames into estimates of the path's standing queue, jitter
//! and capacity.

use std::time::Duration;

use super::measurement::FrameMeasurement;

/// A queue longer than this is never put down to jitter.
const MAX_NOISE: Duration = Duration::from_millis(25);
/// A frame that spreads out by less than this share has met nothing slower than its pace.
const UNLIMITED_GROWTH: f64 = 0.05;
/// The capacity is forgotten if frames fill their budgets for this long and are too small to measure
/// it. It would otherwise keep them that small for ever.
const MAX_UNMEASURED: Duration = Duration::from_millis(200);
/// The first slice's wait is averaged over about this many frames, to react within a fraction of a
/// second.
const FIRST_WAIT_FRAMES: u32 = 8;
/// Jitter is averaged over about this many frames, since it is a lasting property of the link.
const JITTER_FRAMES: u32 = 32;
/// The jitter is a mean over all frames, half of which show no fall, so its peaks are several times
/// larger.
const NOISE_PER_JITTER: u32 = 5;
/// The weight of one frame's measurement in the estimate of the capacity.
const CAPACITY_WEIGHT: f64 = 0.25;

/// What the rate controller knows of how a frame was sent.
pub(super) struct FrameContext {
    /// In startup each frame is sent faster than the last, so only the newest shows the capacity.
    pub is_starting: bool,
    /// While a queue is being drained it falls by design, which must not be taken for jitter.
    pub is_draining: bool,
    /// Whether the frame used most of its budget.
    pub is_filled: bool,
}

/// An exponential moving average, in which the new value counts as one of this many frames.
pub(super) fn moving_average(mean: Duration, new: Duration, frames: u32) -> Duration {
    (mean * (frames - 1) + new) / frames
}

#[derive(Default)]
pub(super) struct PathEstimate {
    pub previous: Option<FrameMeasurement>,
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
    /// How long frames have been too small to measure the capacity. Pauses count only in part.
    unmeasured: Duration,
    /// How many measured frames in a row have passed as fast as they were sent.
    pub unlimited_frames: u32,
}

impl PathEstimate {
    pub fn add(&mut self, frame: FrameMeasurement, context: FrameContext) {
        let FrameContext { is_starting, is_draining, is_filled } = context;
        let previous = self.previous.replace(frame).unwrap_or(frame);
        self.queue = frame.min_queue.min(previous.min_queue);
        self.first_wait =
            moving_average(self.first_wait, frame.first_wait.min(MAX_NOISE), FIRST_WAIT_FRAMES);
        if !is_draining {
            let fall = previous.min_queue.saturating_sub(frame.min_queue).min(MAX_NOISE);
            self.jitter = moving_average(self.jitter, fall, JITTER_FRAMES);
        }
        self.unmeasured += (frame.started - previous.started).min(MAX_UNMEASURED / 2);
        if self.unmeasured > MAX_UNMEASURED && is_filled {
            self.byte_time = None;
        }
        if let Some(growth) = frame.growth {
            self.unmeasured = Duration::ZERO;
            // A path faster than the pace shows no growth, and is taken to be as fast as the pace.
            let (paced, from_jitter) = (1.0 / frame.pace, self.noise().as_secs_f64() / 2.0);
            let measured = paced + (growth - from_jitter / frame.bytes as f64).max(0.0);
            let is_unlimited = frame.lost == 0 && growth < UNLIMITED_GROWTH * paced;
            self.unlimited_frames = if is_unlimited { self.unlimited_frames + 1 } else { 0 };
            let weight = if is_starting { 1.0 } else { CAPACITY_WEIGHT };
            let known = self.byte_time.unwrap_or(measured);
            self.byte_time = Some(known + weight * (measured - known));
        }
    }

    /// How long a queue may seem to stand from jitter alone.
    pub fn noise(&self) -> Duration {
        (self.jitter * NOISE_PER_JITTER).min(MAX_NOISE)
    }

    /// In bytes a second.
    pub fn capacity(&self) -> Option<f64> {
        self.byte_time.map(f64::recip)
    }
}
