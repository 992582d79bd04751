//! How the rate controller finds a shaper or a policer on the path, follows it, and lets it go.

use std::time::{Duration, Instant};

use super::{BACK_OFF, MIN_RATE, Phase, RECENT, RateController, STANDING_QUEUE};
use crate::send::{
    UTILISATION,
    bucket::{Bucket, Excess, Finding},
    train::Train,
    trial::Verdict,
};

/// A bucket is no more than an ordinary bottleneck if frames show less than this many times its rate.
const PLAIN_CAPACITY: f64 = 1.08;
/// The frames take this long after a queue has gone to show the capacity again.
const SETTLING_TIME: Duration = Duration::from_millis(100);
/// A token bucket whose losses come with a longer wait than this is a shaper.
const SHAPER_QUEUE: Duration = Duration::from_millis(15);
/// The frames that are remembered. They span seconds, since a deep bucket takes that long to run dry.
pub(super) const RECENT_FRAMES: usize = 256;
/// A token bucket is forgotten after this long, since probes miss a small rise of its rate. If it is
/// found again, it is remembered for twice as long.
pub(super) const BUCKET_LIFETIME: Duration = Duration::from_secs(60);

/// Whether the frames lately reported were more than the path takes, which would make their losses
/// the sender's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Load {
    Within,
    Doubtful,
    /// Those since the last that was within it were.
    Beyond,
}

impl RateController {
    /// The rate for a frame that starts now, which a token bucket's state may raise or lower.
    pub(crate) fn frame_rate(&mut self, now: Instant, interval: Duration) -> f64 {
        let Some(bucket) = self.bucket.as_ref().filter(|_| self.phase == Phase::Cruising) else {
            return self.rate();
        };
        let sustainable = if self.trial.is_running() {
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
        self.boost = (rate.max(self.peak_rate(now)), now);
        rate
    }

    /// The highest rate that frames still in flight may have been sent at.
    pub(crate) fn peak_rate(&self, now: Instant) -> f64 {
        let (rate, granted) = self.boost;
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
            // A bucket that is on trial may be no more than a noisy link, but a still picture cannot wait.
            is_binding
                && bucket.is_probe_due(now)
                && (bucket.is_refining || !self.trial.is_running())
        }) && self.phase == Phase::Cruising
    }

    /// Whether the path took what was sent up to this frame.
    pub(super) fn load(&mut self, train: &Train) -> Load {
        let has_overflowed =
            train.lost > 0 && train.most_queue > STANDING_QUEUE + self.path.noise();
        if !train.is_probe
            && (has_overflowed
                || train.has_lost_its_tail()
                || (train.lost > 0 && !self.trial.has_background()))
        {
            self.doubtful_until = train.started + RECENT;
        }
        match self.phase {
            Phase::Competing(_) => Load::Within,
            Phase::Draining { .. } => Load::Doubtful,
            _ if self.is_overloaded => {
                self.is_overloaded = train.started <= self.last_cut;
                Load::Beyond
            }
            _ if train.started < self.doubtful_until || self.trial.is_running() => Load::Doubtful,
            _ => Load::Within,
        }
    }

    /// Corrects the model of the bucket by a frame, and drops it if it no longer holds.
    pub(super) fn follow_bucket(&mut self, now: Instant, train: &Train, is_congested: bool) {
        let Some(bucket) = &mut self.bucket else { return };
        self.is_overloaded |= train.has_lost_its_tail() && !self.trial.is_running();
        // An ordinary bottleneck spreads every frame out, so the frames show the same rate.
        let is_plain = bucket.excess == Excess::Delayed
            && self.phase == Phase::Cruising
            && !is_congested
            && now > bucket.found + SETTLING_TIME
            && train.growth.is_some()
            && self.path.capacity().is_some_and(|capacity| capacity < PLAIN_CAPACITY * bucket.rate);
        match bucket.observe(train, self.path.noise(), self.trial.has_background()) {
            _ if is_plain => self.bucket = None,
            Finding::Gone if !is_congested => {
                self.rate = self.trial.abandon().unwrap_or(self.rate);
                (self.bucket, self.phase) = (None, Phase::Starting);
                self.bucket_lifetime = BUCKET_LIFETIME;
            }
            Finding::Gone | Finding::Plain => self.bucket = None,
            Finding::Holds if now > bucket.found + self.bucket_lifetime => {
                (self.bucket, self.last_cut) = (None, now);
                self.bucket_lifetime *= 2;
            }
            Finding::Holds => {}
        }
    }

    /// While the queue stood, the bottleneck was busy and showed its true rate. That is kept as a
    /// token bucket's until the frames show that there is none.
    pub(super) fn finish_draining(&mut self, now: Instant, train: &Train) {
        (self.phase, self.is_overloaded) = (Phase::Cruising, true);
        let drain = self.drain_meter.finish(now);
        let is_shaper = |bucket: &Bucket| bucket.excess == Excess::Delayed;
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
        let mut bucket = Bucket::new(now, drain.rate, Excess::Delayed, congested);
        let finding = bucket.observe(train, self.path.noise(), false);
        self.bucket = (finding == Finding::Holds).then_some(bucket);
    }

    /// Loss that may be a bucket's brings a model of one, on trial unless the loss is beyond doubt.
    pub(super) fn judge_loss(&mut self, now: Instant, train: &Train) {
        match self.trial.observe(train, self.rate) {
            Some(Verdict::SlowDown { loss, sustained, within_frames }) => {
                let passed = sustained.unwrap_or(self.rate * (1.0 - loss)).min(self.rate);
                // Loss that comes back shows that the higher of the two rates was wrong.
                let is_first = self.bucket.is_none();
                let policed = within_frames
                    .filter(|&rate| is_first && UTILISATION * rate > passed)
                    .unwrap_or(0.0)
                    .max(passed);
                // A shaper drops packets too, but only once its queue is full.
                let has_queue = train.last_wait > SHAPER_QUEUE + self.path.noise();
                let excess = if has_queue { Excess::Delayed } else { Excess::Dropped };
                self.bucket = Some(Bucket::new(now, policed, excess, self.recent.iter()));
                (self.rate, self.phase) = (UTILISATION * passed, Phase::Cruising);
                self.last_cut = now;
                self.is_overloaded = !self.trial.is_running();
            }
            Some(Verdict::Resume { rate }) => (self.rate, self.bucket) = (rate, None),
            Some(Verdict::Cured) => self.is_overloaded = true,
            None => {}
        }
    }
}
