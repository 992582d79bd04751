//! The only congestion control: chooses the rate from how each frame fared.
//!
//! Alone on a path it keeps the queue empty, by staying under the capacity that each frame's
//! spreading shows and by backing off when a queue stands. Where backing off does not help, the
//! queue or the loss is not its own. It then competes for that queue by loss, as TCP does, or
//! ignores that much loss. Rates are in bytes a second on the wire.

use std::time::{Duration, Instant};

use super::ledger::Train;

const MEGABIT: f64 = 125_000.0;
pub(crate) const MIN_RATE: f64 = 0.5 * MEGABIT;
/// A first frame that even a slow link passes in a few frame times.
const FIRST_RATE: f64 = 30.0 * MEGABIT;
/// How much of the measured capacity to use. The rest absorbs jitter.
const UTILISATION: f64 = 0.9;
const BACK_OFF: f64 = 0.85;
/// A queue that stands this long through two frames is congestion. With loss, half as long is.
const STANDING_QUEUE: Duration = Duration::from_millis(4);
/// A queue that outlasts this many frames sent to drain it is another flow's.
const FRAMES_TO_DRAIN: u32 = 12;
/// How much longer than another flow's shortest queue we let it grow.
const SHARED_QUEUE: Duration = Duration::from_millis(30);
/// The queue that one frame may build by leaving faster than the path: half of a small switch's.
const BURST_BYTES: f64 = 32_000.0;
const PACKET_BYTES: f64 = 1500.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// Rising as fast as the capacity can be measured.
    Starting,
    Cruising,
    /// A queue stands, and `frames` sent since it was noticed have seen it too.
    Draining {
        since: Instant,
        frames: u32,
        resume: f64,
    },
    /// Another flow keeps a queue between `floor` and `peak`. `summit` is our rate at the last loss.
    Competing {
        floor: Duration,
        peak: Duration,
        summit: f64,
    },
}

/// Tells loss that our rate causes, at a policer say, from loss that would happen anyway.
#[derive(Default)]
struct LossTrial {
    started: Option<Instant>,
    slices: usize,
    lost: usize,
    /// The loss that a lower rate did not cure.
    background: f64,
    /// The rate and the loss before the lower rate now on trial.
    before: Option<(f64, f64)>,
}

pub(crate) struct RateController {
    ceiling: f64,
    rate: f64,
    capacity: Option<f64>,
    phase: Phase,
    previous: Option<Train>,
    queue: Duration,
    /// Frames sent before the last cut say nothing about its effect.
    last_cut: Instant,
    trial: LossTrial,
}

impl RateController {
    pub fn new(now: Instant, ceiling: f64) -> Self {
        Self {
            ceiling,
            rate: FIRST_RATE.min(ceiling),
            capacity: None,
            phase: Phase::Starting,
            previous: None,
            queue: Duration::ZERO,
            last_cut: now,
            trial: LossTrial::default(),
        }
    }

    pub fn ceiling(&self) -> f64 {
        self.ceiling
    }

    pub fn set_ceiling(&mut self, ceiling: f64) {
        self.ceiling = ceiling;
        self.rate = self.rate.min(ceiling);
    }

    /// The highest ceiling that could be of use soon.
    pub fn demand(&self) -> f64 {
        if self.phase == Phase::Starting { f64::INFINITY } else { 1.1 * self.rate }
    }

    /// The rate to send at now.
    pub fn rate(&self) -> f64 {
        match self.phase {
            Phase::Draining { .. } => self.rate * (1.0 - self.queue.as_secs_f64() / 0.08).max(0.6),
            _ => self.rate,
        }
    }

    pub fn queue(&self) -> Duration {
        self.queue
    }

    /// The queue that sending less would not shorten.
    pub fn tolerated_queue(&self) -> Duration {
        match self.phase {
            Phase::Competing { floor, .. } => floor + SHARED_QUEUE,
            _ => Duration::ZERO,
        }
    }

    /// How fast to send a frame: over the path's capacity by as much as a short queue takes up.
    /// That is both the least latency and the way to notice more capacity.
    pub fn pace(&self, frame_bytes: f64) -> f64 {
        let gain = 1.0 / (1.0 - BURST_BYTES / frame_bytes).max(0.5);
        let least = if self.phase == Phase::Starting { 1.4 } else { 1.15 };
        (self.capacity.unwrap_or(self.rate) * gain).max(least * self.rate)
    }

    pub fn on_train(&mut self, now: Instant, train: Train, frame_interval: Duration) {
        let previous = self.previous.replace(train).unwrap_or(train);
        // A slice takes longer than the small datagrams that set the baseline.
        let serialising = Duration::from_secs_f64(PACKET_BYTES / self.rate);
        self.queue = train.least_queue.min(previous.least_queue).saturating_sub(serialising);
        if let Some(measured) = train.capacity {
            // The mean of times, not of rates, so that bunched arrivals do not inflate it.
            let weight = if self.phase == Phase::Starting { 1.0 } else { 0.25 };
            let known = self.capacity.unwrap_or(measured);
            self.capacity = Some(1.0 / (weight / measured + (1.0 - weight) / known));
        }

        // Frames that leave their budget unused, as a still screen's do, test nothing.
        let filled = train.bytes as f64 / (self.rate() * frame_interval.as_secs_f64());
        let may_cut = train.started > self.last_cut && filled > 0.25;
        // The better of two, since one frame may have straddled a pause of the link.
        let delivered = match (train.throughput, previous.throughput) {
            (Some(one), Some(other)) => one.max(other).min(self.rate),
            _ => self.rate,
        };
        let elapsed = (train.started - previous.started).as_secs_f64().min(0.1);
        let congested =
            self.queue > STANDING_QUEUE || (train.lost > 0 && self.queue > STANDING_QUEUE / 2);

        match self.phase {
            Phase::Competing { .. } if self.queue < STANDING_QUEUE / 4 => {
                self.phase = Phase::Cruising;
                self.last_cut = self.last_cut.max(train.started);
            }
            Phase::Competing { floor, peak, mut summit } => {
                let peak = peak.mul_f64(1.0 - elapsed / 20.0).max(train.most_queue);
                let overflowed = train.lost > 0 && train.most_queue > peak.mul_f64(0.8);
                if may_cut && (overflowed || self.queue > floor + SHARED_QUEUE) {
                    summit = self.rate;
                    self.cut(now, BACK_OFF * delivered);
                } else if filled > 0.5 {
                    self.rate += elapsed * self.competing_growth(now, summit);
                }
                self.phase = Phase::Competing { floor: floor.min(self.queue), peak, summit };
            }
            _ if congested => self.drain(now, &train, may_cut.then_some(BACK_OFF * delivered)),
            Phase::Starting => self.start(&train, filled),
            Phase::Draining { .. } => self.phase = Phase::Cruising,
            Phase::Cruising if filled > 0.5 && self.trial.before.is_none() => {
                self.cruise(now, elapsed);
            }
            Phase::Cruising => {}
        }
        if matches!(self.phase, Phase::Starting | Phase::Cruising) && may_cut {
            self.judge_loss(now, &train);
        }
        self.rate = self.rate.max(MIN_RATE).min(self.ceiling);
    }

    fn cut(&mut self, now: Instant, rate: f64) {
        self.rate = rate;
        self.last_cut = now;
        self.trial = LossTrial { background: self.trial.background, ..LossTrial::default() };
    }

    fn start(&mut self, train: &Train, filled: f64) {
        match train.capacity {
            Some(capacity) if filled > 0.25 => {
                self.rate = self.rate.max(UTILISATION * capacity);
                if train.most_queue > train.least_queue + STANDING_QUEUE
                    && UTILISATION * capacity < self.rate
                {
                    self.phase = Phase::Cruising;
                }
            }
            // A stream that starts quietly must still find a full budget when it first needs one.
            _ => self.rate *= 1.1,
        }
        if self.rate >= self.ceiling {
            self.phase = Phase::Cruising;
        }
    }

    /// Grows gently after a cut and ever faster while all is well. A slower stream grows by a
    /// larger share, which is what evens out streams that share a link.
    fn cruise(&mut self, now: Instant, elapsed: f64) {
        let calm = (now - self.last_cut).as_secs_f64();
        let growth = ((0.2 + calm * calm) * (FIRST_RATE / self.rate).sqrt()).min(3.0);
        let limit = self.capacity.map_or(f64::INFINITY, |capacity| UTILISATION * capacity);
        if self.rate < limit {
            self.rate = (self.rate * (1.0 + growth * elapsed)).min(limit);
        } else {
            self.rate -= (self.rate - limit).min(0.1 * self.rate) * (4.0 * elapsed);
        }
    }

    fn drain(&mut self, now: Instant, train: &Train, lower_rate: Option<f64>) {
        let (since, mut frames, mut resume) = match self.phase {
            Phase::Draining { since, frames, resume } => (since, frames, resume),
            _ => (now, 0, self.rate),
        };
        if let Some(rate) = lower_rate {
            self.cut(now, rate);
        }
        if train.started > since {
            frames += 1;
        }
        if frames <= 1 {
            resume = self.rate;
        }
        self.phase = if frames < FRAMES_TO_DRAIN {
            Phase::Draining { since, frames, resume }
        } else {
            self.rate = resume;
            Phase::Competing { floor: self.queue, peak: train.most_queue, summit: resume }
        };
    }

    /// The slope of CUBIC's curve (RFC 9438) as a rate, for a round trip of 50 ms, and no less
    /// than Reno's.
    fn competing_growth(&self, now: Instant, summit: f64) -> f64 {
        const ROUND_TRIP: f64 = 0.05;
        const CUBIC: f64 = 0.4 * PACKET_BYTES / ROUND_TRIP;
        let plateau = (summit * (1.0 - BACK_OFF) / CUBIC).cbrt();
        let from_plateau = (now - self.last_cut).as_secs_f64() - plateau;
        (3.0 * CUBIC * from_plateau * from_plateau).max(0.5 * PACKET_BYTES / ROUND_TRIP.powi(2))
    }

    fn judge_loss(&mut self, now: Instant, train: &Train) {
        let trial = &mut self.trial;
        let started = *trial.started.get_or_insert(train.started);
        trial.slices += train.slices;
        trial.lost += train.lost;
        if train.started - started < Duration::from_millis(250) || trial.slices < 300 {
            return;
        }
        let loss = trial.lost as f64 / trial.slices as f64;
        (trial.started, trial.slices, trial.lost) = (None, 0, 0);
        match trial.before.take() {
            // Past 40% no parity helps, whatever the cause, so go on yielding.
            Some((rate, before)) if loss > before / 2.0 && loss < 0.4 => {
                trial.background = before.midpoint(loss);
                self.rate = rate;
            }
            _ if loss > 1.5 * trial.background + 0.03 => {
                let rate = self.rate;
                self.cut(now, UTILISATION * (1.0 - loss.min(0.7)) * rate);
                self.trial.before = Some((rate, loss));
                self.capacity = None;
                self.phase = Phase::Cruising;
            }
            _ => trial.background -= 0.05 * (trial.background - loss).max(0.0),
        }
    }
}
