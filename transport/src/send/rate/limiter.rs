//! The part of the rate controller that deals with a rate limiter on the path. It detects a shaper
//! or a policer, keeps a model of its token bucket, and drops the model when it no longer fits.

use std::time::{Duration, Instant};

use super::{BACK_OFF, MIN_RATE, Phase, RECENT, RateController, STANDING_QUEUE};
use crate::send::{
    UTILISATION,
    loss_classifier::LossAction,
    measurement::FrameMeasurement,
    token_bucket::{Limiter, ModelFit, TokenBucketModel},
};

/// If the frames' dispersion shows a capacity under this many times the bucket's rate, it lets no
/// bursts through and is an ordinary bottleneck.
const ORDINARY_CAPACITY: f64 = 1.08;
/// They must show that this many times in a row. Jitter can spread one frame out so far that the
/// estimate of the capacity takes several more to recover.
const ORDINARY_FRAMES: u32 = 8;
/// The frames take this long after a queue has gone to show the capacity again.
const SETTLING_TIME: Duration = Duration::from_millis(100);
/// A token bucket whose losses come with a longer wait than this is a shaper.
const SHAPER_QUEUE: Duration = Duration::from_millis(15);
/// How many frames are remembered. They span seconds, since a deep bucket takes that long to empty.
pub(super) const RECENT_FRAMES: usize = 256;
/// A token bucket is forgotten after this long, since probes miss a small rise of its rate. If it is
/// found again, it is remembered for twice as long.
pub(super) const BUCKET_LIFETIME: Duration = Duration::from_secs(60);

/// Whether the frames lately reported were more than the path takes. If they were, the sender
/// caused their losses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Load {
    WithinCapacity,
    Unknown,
    /// All the frames since the last one within the capacity were over it.
    OverCapacity,
}

/// A rate above the usual one, and when a frame was last given it.
#[derive(Clone, Copy)]
pub(super) struct PeakRate {
    pub rate: f64,
    pub granted: Instant,
}

impl RateController {
    /// The rate for a frame that starts now, which a token bucket's state may raise or lower.
    pub(crate) fn frame_rate(&mut self, now: Instant, interval: Duration) -> f64 {
        let Some(bucket) = self.bucket.as_ref().filter(|_| self.phase == Phase::Cruise) else {
            return self.rate();
        };
        let sustainable = if self.classifier.is_testing() {
            self.rate
        } else {
            bucket.sustainable_rate(now, interval)
        };
        let usual = self.rate.min(sustainable).max(MIN_RATE);
        if !self.is_probe_due(now) {
            return usual;
        }
        let rate =
            bucket.spending_rate(now, interval, self.path.noise()).max(usual).min(self.fair_share);
        self.peak = PeakRate { rate: rate.max(self.peak_rate(now)), granted: now };
        rate
    }

    /// The highest rate that frames still in flight may have been sent at.
    pub(crate) fn peak_rate(&self, now: Instant) -> f64 {
        let PeakRate { rate, granted } = self.peak;
        if now < granted + RECENT && granted > self.last_cut {
            rate.max(self.rate())
        } else {
            self.rate()
        }
    }

    /// Whether the token bucket is what holds the rate down, and should be tested.
    pub(super) fn is_probe_due(&self, now: Instant) -> bool {
        self.bucket.as_ref().is_some_and(|bucket| {
            let limit = UTILISATION * bucket.rate;
            let is_binding = BACK_OFF * limit < self.rate && limit < self.fair_share;
            // During a loss test the bucket may turn out to be only a noisy link, so probes wait for the
            // result, unless a still picture is being refined.
            is_binding
                && bucket.is_probe_due(now)
                && (bucket.is_refining || !self.classifier.is_testing())
        }) && self.phase == Phase::Cruise
    }

    /// Whether the path took what was sent up to this frame.
    pub(super) fn load(&mut self, frame: &FrameMeasurement) -> Load {
        let has_overflowed = frame.lost > 0 && frame.max_queue > STANDING_QUEUE + self.path.noise();
        if !frame.is_probe
            && (has_overflowed
                || frame.has_tail_loss()
                || (frame.lost > 0 && !self.classifier.has_random_loss()))
        {
            self.load_unknown_until = frame.started + RECENT;
        }
        match self.phase {
            Phase::Compete(_) => Load::WithinCapacity,
            Phase::Drain { .. } => Load::Unknown,
            _ if self.is_overloaded => {
                self.is_overloaded = frame.started <= self.last_cut;
                Load::OverCapacity
            }
            _ if frame.started < self.load_unknown_until || self.classifier.is_testing() => {
                Load::Unknown
            }
            _ => Load::WithinCapacity,
        }
    }

    /// Corrects the model of the bucket by a frame, and drops it if it no longer holds.
    pub(super) fn update_bucket(
        &mut self,
        now: Instant,
        frame: &FrameMeasurement,
        is_congested: bool,
    ) {
        let Some(bucket) = &mut self.bucket else { return };
        self.is_overloaded |= frame.has_tail_loss() && !self.classifier.is_testing();
        // An ordinary bottleneck spreads every frame out, so the frames show the same rate.
        if frame.growth.is_some() {
            let is_spread = bucket.limiter == Limiter::Shaper
                && self.phase == Phase::Cruise
                && !is_congested
                && self.path.capacity().is_some_and(|it| it < ORDINARY_CAPACITY * bucket.rate);
            bucket.spread_frames = if is_spread { bucket.spread_frames + 1 } else { 0 };
        }
        let is_ordinary_bottleneck =
            bucket.spread_frames >= ORDINARY_FRAMES && now > bucket.found + SETTLING_TIME;
        match bucket.observe(frame, self.path.noise(), self.classifier.has_random_loss()) {
            _ if is_ordinary_bottleneck => self.bucket = None,
            ModelFit::LimitRemoved if !is_congested => {
                self.rate = self.classifier.cancel().unwrap_or(self.rate);
                (self.bucket, self.phase) = (None, Phase::Startup);
                self.bucket_lifetime = BUCKET_LIFETIME;
            }
            ModelFit::LimitRemoved | ModelFit::NoBurst => self.bucket = None,
            ModelFit::Fits if now > bucket.found + self.bucket_lifetime => {
                (self.bucket, self.last_cut) = (None, now);
                self.bucket_lifetime *= 2;
            }
            ModelFit::Fits => {}
        }
    }

    /// Called when a standing queue has gone. The rate at which it drained may be a shaper's, so it
    /// is modelled as a token bucket until the frames show that there is none.
    pub(super) fn finish_draining(&mut self, now: Instant, frame: &FrameMeasurement) {
        (self.phase, self.is_overloaded) = (Phase::Cruise, true);
        let drain = self.drain_meter.finish(now);
        let is_shaper = |bucket: &TokenBucketModel| bucket.limiter == Limiter::Shaper;
        if let Some(known) = self.bucket.as_mut().filter(|it| is_shaper(it) && drain.fits(it.rate))
        {
            known.measure_again(drain.rate);
            return;
        }
        if drain.is_shared || drain.rate >= self.fair_share {
            // A policer is known by its losses, whatever queues lie behind it.
            self.bucket.take_if(|bucket| is_shaper(bucket));
            return;
        }
        let congested = self.recent.iter().take(self.recent.len() - 1);
        let mut bucket =
            TokenBucketModel::new(now, drain.rate, Limiter::Shaper, self.path.noise(), congested);
        let fit = bucket.observe(frame, self.path.noise(), false);
        self.bucket = (fit == ModelFit::Fits).then_some(bucket);
    }

    /// Acts on the loss classifier. Loss that may come from a policer lowers the rate and starts a
    /// model of its bucket. Both are undone if the test shows that the loss is random.
    pub(super) fn classify_loss(&mut self, now: Instant, frame: &FrameMeasurement) {
        let was_testing = self.classifier.is_testing();
        match self.classifier.observe(frame, self.rate) {
            Some(LossAction::SlowDown { loss, sustained, within_frames }) => {
                let passed = sustained.unwrap_or(self.rate * (1.0 - loss)).min(self.rate);
                // The first model takes the higher of the two measured rates. If the loss comes back,
                // that was wrong, and the next model takes the lower.
                let is_first = self.bucket.is_none();
                let policed = within_frames
                    .filter(|&rate| is_first && UTILISATION * rate > passed)
                    .unwrap_or(0.0)
                    .max(passed);
                // A shaper drops packets too, but only once its queue is full.
                let has_queue = frame.last_wait > SHAPER_QUEUE + self.path.noise();
                let limiter = if has_queue { Limiter::Shaper } else { Limiter::Policer };
                let (jitter, recent) = (self.path.noise(), self.recent.iter());
                let model = TokenBucketModel::new(now, policed, limiter, jitter, recent);
                self.bucket_before_test = self.bucket.replace(model).filter(|_| !was_testing);
                (self.rate, self.phase) = (UTILISATION * passed, Phase::Cruise);
                self.last_cut = now;
                self.is_overloaded = !self.classifier.is_testing();
            }
            Some(LossAction::Resume { rate }) => {
                (self.rate, self.bucket) = (rate, self.bucket_before_test.take());
            }
            Some(LossAction::Resolved) => self.is_overloaded = true,
            None => {}
        }
    }
}
