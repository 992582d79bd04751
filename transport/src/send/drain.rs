//! Measures a bottleneck's rate while a standing queue drains. The bottleneck is never idle during
//! that time, so what gets through is its true rate, even if it is a shaper.

use std::time::{Duration, Instant};

use super::{PACKET_BYTES, measurement::FrameMeasurement, pacer::batch_bytes};

/// Two measurements of one shaper's rate differ by less than this share.
const SAME_RATE: f64 = 0.04;
/// However few bytes a measurement rests on, it is trusted to within this share more.
const MAX_ERROR: f64 = 0.15;
/// A path is taken not to have changed between two queues that are this close in time.
const SAME_PATH: Duration = Duration::from_secs(10);

/// What has passed while the present queue stood.
#[derive(Default)]
struct Passed {
    bytes: f64,
    time: Duration,
    /// The part of that time from the end of each frame to the start of the next.
    gaps: Duration,
    /// How much of our own can have passed in those gaps. A shaper holds a batch back as one packet.
    gap_bytes: f64,
    /// The largest batch.
    batch: f64,
    /// By how much the path itself may have put off any arrival.
    jitter: Duration,
}

#[derive(Default)]
pub(super) struct DrainRateMeter {
    passed: Passed,
    /// What the last queue showed.
    last: Option<DrainRate>,
}

/// The rate at which our packets left a queue, in bytes a second.
#[derive(Clone, Copy)]
pub(super) struct DrainRate {
    pub rate: f64,
    /// The share by which it may be out, since the ends of the measurement fall within batches,
    /// and have jitter.
    error: f64,
    measured: Instant,
    /// Whether other flows seem to have had a share of the bottleneck.
    pub is_shared: bool,
}

impl DrainRate {
    /// Whether this could be a measurement of `rate`.
    pub fn fits(&self, rate: f64) -> bool {
        (self.rate / rate - 1.0).abs() < SAME_RATE + self.error
    }
}

impl DrainRateMeter {
    /// Takes two frames in a row that both found the queue.
    pub fn add(&mut self, previous: &FrameMeasurement, frame: &FrameMeasurement, jitter: Duration) {
        let passed = &mut self.passed;
        passed.bytes += frame.passed_bytes();
        passed.time += frame.passed.saturating_duration_since(previous.passed);
        let gap = (frame.started + frame.first_wait).saturating_duration_since(previous.passed);
        passed.gaps += gap.saturating_sub(jitter);
        passed.jitter = jitter;
        let batch = batch_bytes(frame.pace) + PACKET_BYTES;
        passed.gap_bytes += frame.other_bytes() + batch;
        passed.batch = passed.batch.max(batch);
    }

    /// The queue has gone, or is no longer ours to drain.
    pub fn finish(&mut self, now: Instant) -> DrainRate {
        let Passed { bytes, time, gaps, gap_bytes, batch, jitter } =
            std::mem::take(&mut self.passed);
        let rate = bytes / time.as_secs_f64().max(f64::EPSILON);
        let error = ((batch + rate * jitter.as_secs_f64()) / bytes.max(1.0)).min(MAX_ERROR);
        // Time between our frames that our own bytes do not account for was another flow's.
        let is_shared = rate * gaps.as_secs_f64() > gap_bytes;
        let mut drain = DrainRate { rate, error, measured: now, is_shared };
        // A shaper's rate is the same every time, and a share of a link is not.
        if let Some(last) = self.last.replace(drain) {
            drain.is_shared |=
                now < last.measured + SAME_PATH && !last.fits(rate) && !drain.fits(last.rate);
        }
        drain
    }
}
