//! What a standing queue shows of the bottleneck, which is busy for as long as it stands.

use std::time::{Duration, Instant};

use super::{PACKET_BYTES, pacer::batch_bytes, train::Train};

/// Two measurements of one shaper's rate differ by less than this share.
const SAME_RATE: f64 = 0.04;
/// However few bytes a measurement rests on, it is trusted to within this share more.
const MOST_ERROR: f64 = 0.15;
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
}

#[derive(Default)]
pub(super) struct DrainMeter {
    passed: Passed,
    /// What the last queue showed, and when.
    last: Option<(Drain, Instant)>,
}

/// The rate at which our packets left a queue, in bytes a second.
#[derive(Clone, Copy)]
pub(super) struct Drain {
    pub rate: f64,
    /// The share by which it may be out, since the ends of the measurement fall within batches.
    error: f64,
    /// Whether other flows seem to have had a share of the bottleneck.
    pub is_shared: bool,
}

impl Drain {
    /// Whether this could be a measurement of `rate`.
    pub fn fits(&self, rate: f64) -> bool {
        (self.rate / rate - 1.0).abs() < SAME_RATE + self.error
    }
}

impl DrainMeter {
    /// Takes two frames in a row that both found the queue.
    pub fn add(&mut self, previous: &Train, train: &Train) {
        let passed = &mut self.passed;
        passed.bytes += train.passed_bytes();
        passed.time += train.passed.saturating_duration_since(previous.passed);
        passed.gaps +=
            (train.started + train.first_wait).saturating_duration_since(previous.passed);
        let batch = batch_bytes(train.pace) + PACKET_BYTES;
        passed.gap_bytes += train.other_bytes() + batch;
        passed.batch = passed.batch.max(batch);
    }

    /// The queue has gone, or is no longer ours to drain.
    pub fn finish(&mut self, now: Instant) -> Drain {
        let Passed { bytes, time, gaps, gap_bytes, batch } = std::mem::take(&mut self.passed);
        let rate = bytes / time.as_secs_f64().max(f64::EPSILON);
        let error = (batch / bytes.max(1.0)).min(MOST_ERROR);
        let mut drain = Drain { rate, error, is_shared: rate * gaps.as_secs_f64() > gap_bytes };
        // A shaper's rate is the same every time, and a share of a link is not.
        if let Some((last, then)) = self.last.replace((drain, now)) {
            drain.is_shared |= now < then + SAME_PATH && !last.fits(rate) && !drain.fits(last.rate);
        }
        drain
    }
}
