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
/// A measurement gets that weight in full if it spans this share of its frame.
const USUAL_SPAN: f64 = 0.4;
/// Each time this much noise adds the usual number of frames to the estimate of the capacity.
const SMOOTHING_NOISE: Duration = Duration::from_micros(1500);
/// Even behind a bottleneck this much of a frame's spread is put down to noise, since the small
/// packets that get between its slices only ever add to it.
const MIN_JITTER_ALLOWANCE: Duration = Duration::from_micros(100);
/// The frames' spread is averaged over about this many frames, which removes most of its jitter.
const SPREAD_FRAMES: u32 = 8;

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
    /// The mean rise of the wait from a frame's start to its end, in seconds.
    mean_spread: f64,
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
            let paced = 1.0 / frame.pace;
            let from_jitter = self.jitter_allowance(growth * frame.growth_bytes);
            let measured = paced + (growth - from_jitter / frame.bytes as f64).max(0.0);
            let is_unlimited = frame.lost == 0 && growth < UNLIMITED_GROWTH * paced;
            self.unlimited_frames = if is_unlimited { self.unlimited_frames + 1 } else { 0 };
            let weight = if is_starting { 1.0 } else { CAPACITY_WEIGHT / self.smoothing() };
            // If a frame arrives in bunches, only a few of its slices may have been sampled, and the
            // jitter between those would pass for a very slow path.
            let weight = weight * (frame.growth_bytes / frame.bytes as f64 / USUAL_SPAN).min(1.0);
            let known = self.byte_time.unwrap_or(measured);
            self.byte_time = Some(known + weight * (measured - known));
        }
    }

    /// How many seconds of a frame's `spread` to put down to jitter. A spread below zero counts as
    /// none, so jitter alone would make a fast path seem slow. Behind a bottleneck that spreads every
    /// frame out it cancels in the mean, and allowing for it there would overrate the capacity. So the
    /// allowance shrinks as the mean spread outgrows the noise.
    fn jitter_allowance(&mut self, spread: f64) -> f64 {
        self.mean_spread += (spread - self.mean_spread) / f64::from(SPREAD_FRAMES);
        let noise = self.noise().as_secs_f64();
        let least = MIN_JITTER_ALLOWANCE.as_secs_f64().min(noise / 2.0);
        ((noise - self.mean_spread.max(0.0)) / 2.0).max(least)
    }

    /// How many times more frames than usual it takes to tell the capacity. Behind a bottleneck with
    /// jitter, the rate would otherwise follow each chance peak of the estimate up, and build a queue.
    pub fn smoothing(&self) -> f64 {
        let noise = self.noise().as_secs_f64().min(self.mean_spread.max(0.0));
        1.0 + noise / SMOOTHING_NOISE.as_secs_f64()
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
