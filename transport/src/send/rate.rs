//! The only congestion control: chooses the rate from how each frame fared.
//!
//! Alone on a path it keeps the queue empty, by staying under the capacity that each frame's
//! spreading shows and by backing off when a queue stands. Where backing off does not help, the
//! queue or the loss is not its own. It then competes for that queue by loss, as TCP does, or
//! ignores that much loss. Rates are in bytes a second on the wire.

use std::time::{Duration, Instant};

use super::{
    estimate::PathEstimate,
    train::Train,
    trial::{LossTrial, Verdict},
};

const MEGABIT: f64 = 125_000.0;
pub(crate) const MIN_RATE: f64 = 0.5 * MEGABIT;
/// A first frame that even a slow link passes in a few frame times.
const FIRST_RATE: f64 = 30.0 * MEGABIT;
/// How much of the measured capacity to use. The rest absorbs jitter.
const UTILISATION: f64 = 0.9;
const BACK_OFF: f64 = 0.85;
/// A queue that stands this long through two frames is congestion, at the ceiling.
const STANDING_QUEUE: Duration = Duration::from_millis(4);
/// A queue that outlasts this many frames sent to drain it is another flow's.
const FRAMES_TO_DRAIN: u32 = 12;
/// How much longer than another flow's shortest queue we let it grow.
const SHARED_QUEUE: Duration = Duration::from_millis(30);
/// The slowest pace, over the rate. At 70% load it still builds no queue.
const LEAST_PACE: f64 = 1.4;
/// The queue that one frame may build by leaving faster than the path: half of a small switch's.
const BURST_BYTES: f64 = 32_000.0;
const RECENT: Duration = Duration::from_millis(300);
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
    Competing(Rivalry),
}

/// Another flow keeps a queue.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Rivalry {
    floor: Duration,
    mean: Duration,
    peak: Duration,
    /// Our rate at the last overflow.
    summit: f64,
}

/// What one frame means for the rate.
struct Lesson {
    train: Train,
    /// The time since the last frame, in seconds.
    elapsed: f64,
    /// The share of its budget that it used. A still screen's frames test nothing.
    filled: f64,
    /// The rate to fall to, unless the frame is too small or too old to justify a cut.
    lower_rate: Option<f64>,
}

pub(crate) struct RateController {
    ceiling: f64,
    rate: f64,
    path: PathEstimate,
    /// A pace above this has caused loss.
    pace_limit: f64,
    phase: Phase,
    /// Frames sent before the last cut say nothing about its effect.
    last_cut: Instant,
    trial: LossTrial,
}

impl RateController {
    pub fn new(now: Instant, ceiling: f64, round_trip: Duration) -> Self {
        // Only a fast link has a round trip under two milliseconds.
        let nearness = (0.002 / round_trip.as_secs_f64()).clamp(1.0, 8.0);
        Self {
            ceiling,
            rate: (nearness * FIRST_RATE).min(ceiling),
            path: PathEstimate::default(),
            pace_limit: f64::INFINITY,
            phase: Phase::Starting,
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
            Phase::Draining { .. } => {
                self.rate * (1.0 - self.queue().as_secs_f64() / 0.08).max(0.6)
            }
            _ => self.rate,
        }
    }

    /// The standing queue. A slice takes longer than the small datagrams that set the baseline.
    pub fn queue(&self) -> Duration {
        self.path.queue.saturating_sub(Duration::from_secs_f64(PACKET_BYTES / self.rate))
    }

    /// Whether frames of some size have lately found others' packets ahead of them.
    pub fn suspects_queue(&self, now: Instant) -> bool {
        let is_recent = |train: Train| train.growth.is_some() && now < train.started + RECENT;
        self.path.previous.is_some_and(is_recent) && self.path.first_wait > STANDING_QUEUE / 4
    }

    /// The further a stream is pushed below its ceiling, the more queue it puts up with. Otherwise
    /// any flow that keeps a short queue would starve it.
    fn patience(&self) -> Duration {
        STANDING_QUEUE.mul_f64((self.ceiling / self.rate - 0.5).clamp(1.0, 4.0))
    }

    /// The queue that sending less would not shorten.
    pub fn tolerated_queue(&self) -> Duration {
        self.path.noise()
            + match self.phase {
                Phase::Competing(rivalry) => rivalry.floor + SHARED_QUEUE,
                _ => self.patience() - STANDING_QUEUE,
            }
    }

    /// How fast to send a frame: over the path's capacity by as much as a short queue takes up.
    /// That is both the least latency and the way to notice more capacity.
    pub fn pace(&self, frame_bytes: f64) -> f64 {
        let gain = 1.0 / (1.0 - BURST_BYTES / frame_bytes).max(0.5);
        let pace = (self.path.capacity().unwrap_or(self.rate) * gain).max(LEAST_PACE * self.rate);
        pace.min(self.pace_limit.max(self.rate / UTILISATION))
    }

    pub fn on_train(&mut self, now: Instant, train: Train, frame_interval: Duration) {
        let previous = self.path.previous.unwrap_or(train);
        let is_draining = matches!(self.phase, Phase::Draining { .. });
        self.path.add(train, self.phase == Phase::Starting, is_draining);
        // The better of two, since one frame may have straddled a pause of the link.
        let delivered = match (train.throughput, previous.throughput) {
            (Some(one), Some(other)) => one.max(other).min(self.rate),
            _ => self.rate,
        };
        let filled = train.bytes as f64 / (self.rate() * frame_interval.as_secs_f64());
        let may_cut = train.started > self.last_cut && filled > 0.25;
        let lesson = Lesson {
            train,
            elapsed: (train.started - previous.started).as_secs_f64().min(0.1),
            filled,
            lower_rate: may_cut.then_some(BACK_OFF * delivered),
        };
        let threshold = match (train.lost, is_draining) {
            (1.., _) => STANDING_QUEUE / 2,
            (0, true) => STANDING_QUEUE,
            (0, false) => self.patience(),
        };
        let is_congested = self.queue() > threshold + self.path.noise();
        match self.phase {
            Phase::Competing(rivalry) => self.compete(now, rivalry, &lesson),
            _ if is_congested => self.drain(now, &lesson),
            Phase::Starting => self.start(&lesson),
            Phase::Draining { .. } => self.phase = Phase::Cruising,
            Phase::Cruising => self.cruise(now, &lesson),
        }
        if self.phase == Phase::Cruising && may_cut {
            self.judge_loss(now, &train);
        } else if filled <= 0.25
            && let Some(rate) = self.trial.abandon()
        {
            (self.rate, self.pace_limit) = (rate, f64::INFINITY);
        }
        self.rate = self.rate.max(MIN_RATE).min(self.ceiling);
    }

    fn cut(&mut self, now: Instant, rate: f64) {
        self.rate = rate;
        self.last_cut = now;
        self.trial.abandon();
    }

    fn start(&mut self, lesson: &Lesson) {
        match self.path.capacity().filter(|_| lesson.filled > 0.25) {
            Some(capacity) if UTILISATION * capacity >= self.rate => {
                self.rate = UTILISATION * capacity
            }
            // Frames that left before the last rise were too slow to show a limit.
            Some(_) if lesson.train.pace < 0.95 * LEAST_PACE * self.rate => {}
            Some(_) => self.phase = Phase::Cruising,
            // A stream that starts quietly must still find a full budget when it first needs one.
            None => self.rate *= 1.1,
        }
        if self.rate >= self.ceiling {
            self.phase = Phase::Cruising;
        }
    }

    /// Grows gently after a cut and ever faster while all is well. A slower stream grows by a
    /// larger share, which is what evens out streams that share a link.
    fn cruise(&mut self, now: Instant, lesson: &Lesson) {
        if lesson.filled < 0.5 || self.trial.is_running() {
            return;
        }
        let calm = (now - self.last_cut).as_secs_f64();
        let growth = ((0.2 + calm * calm) * (FIRST_RATE / self.rate).sqrt()).min(3.0);
        self.pace_limit *= 1.0 + (0.01 * calm * calm).min(1.0) * lesson.elapsed;
        let capacity = self.path.capacity().unwrap_or(f64::INFINITY);
        let limit = UTILISATION * capacity.min(self.pace_limit);
        if self.rate < limit {
            self.rate = (self.rate * (1.0 + growth * lesson.elapsed)).min(limit);
        } else {
            self.rate -= (self.rate - limit).min(0.1 * self.rate) * (4.0 * lesson.elapsed);
        }
    }

    fn drain(&mut self, now: Instant, lesson: &Lesson) {
        let (since, mut frames, mut resume) = match self.phase {
            Phase::Draining { since, frames, resume } => (since, frames, resume),
            _ => (now, 0, self.rate),
        };
        if let Some(rate) = lesson.lower_rate {
            self.cut(now, rate);
        }
        if lesson.train.started > since {
            frames += 1;
        }
        if frames == 0 {
            resume = self.rate;
        }
        self.phase = if frames < FRAMES_TO_DRAIN {
            Phase::Draining { since, frames, resume }
        } else {
            self.rate = resume;
            let (floor, peak) = (self.queue(), lesson.train.most_queue);
            Phase::Competing(Rivalry { floor, peak, mean: floor, summit: resume })
        };
    }

    fn compete(&mut self, now: Instant, mut rivalry: Rivalry, lesson: &Lesson) {
        let (train, queue) = (&lesson.train, self.queue());
        if queue > rivalry.floor + SHARED_QUEUE + self.path.noise() {
            return self.drain(now, lesson);
        }
        if queue < STANDING_QUEUE / 4 {
            // Growth starts gently again, in case the rival has only paused.
            (self.phase, self.last_cut) = (Phase::Cruising, self.last_cut.max(train.started));
            return;
        }
        // The floor follows the queue down slowly, since the rival will fill it again.
        let fading = 1.0 - lesson.elapsed / 20.0;
        rivalry.floor = rivalry.floor.mul_f64(fading).max(rivalry.floor.min(queue));
        rivalry.peak = rivalry.peak.mul_f64(fading).max(train.most_queue);
        rivalry.mean = (rivalry.mean * 15 + queue) / 16;
        let has_overflowed = train.lost > 0 && train.most_queue > rivalry.peak.mul_f64(0.8);
        // A falling queue is let fall. TCP soon fills it again, but two of our own streams that
        // each took the other for a rival find it empty and stop.
        let is_falling = queue + STANDING_QUEUE / 8 < rivalry.mean;
        match lesson.lower_rate {
            Some(rate) if has_overflowed => {
                rivalry.summit = self.rate;
                self.cut(now, rate);
            }
            _ if lesson.filled > 0.5 && !is_falling => {
                self.rate += lesson.elapsed * self.competing_growth(now, rivalry.summit);
            }
            _ => {}
        }
        self.phase = Phase::Competing(rivalry);
    }

    /// The slope of CUBIC's curve (RFC 9438) as a rate, for a round trip of 50 ms, and no less
    /// than that of a Reno that backs off as gently as we do.
    fn competing_growth(&self, now: Instant, summit: f64) -> f64 {
        const ROUND_TRIP: f64 = 0.05;
        const CUBIC: f64 = 0.4 * PACKET_BYTES / ROUND_TRIP;
        const RENO: f64 = 3.0 * (1.0 - BACK_OFF) / (1.0 + BACK_OFF) * PACKET_BYTES / ROUND_TRIP;
        let plateau = (summit * (1.0 - BACK_OFF) / CUBIC).cbrt();
        let from_plateau = (now - self.last_cut).as_secs_f64() - plateau;
        (3.0 * CUBIC * from_plateau * from_plateau).max(RENO / ROUND_TRIP)
    }

    fn judge_loss(&mut self, now: Instant, train: &Train) {
        match self.trial.observe(train, self.rate) {
            Some(Verdict::SlowDown { loss, throughput }) => {
                let rate = (self.rate * (1.0 - loss).max(0.5)).min(throughput.unwrap_or(self.rate));
                self.rate = UTILISATION * rate;
                self.pace_limit = throughput.unwrap_or(rate);
                self.last_cut = now;
                self.phase = Phase::Cruising;
            }
            Some(Verdict::Resume { rate }) => (self.rate, self.pace_limit) = (rate, f64::INFINITY),
            None => {}
        }
    }
}
