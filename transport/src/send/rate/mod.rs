//! The only congestion control: chooses the rate from how each frame fared.
//!
//! Alone on a path it keeps the queue empty, by staying under the capacity that each frame's
//! spreading shows and by backing off when a queue stands. Where backing off does not help, the
//! queue or the loss is not its own. It then competes for that queue by loss, as TCP does, or
//! ignores that much loss. Behind a shaper or a policer, whose bursts hide their rate, it follows a
//! model of their token bucket. Rates are in bytes a second on the wire.

mod limits;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

pub(crate) use self::limits::Load;
use self::limits::{BUCKET_LIFETIME, RECENT_FRAMES};
use super::{
    PACKET_BYTES, UTILISATION,
    bucket::{Bucket, Dispatch, Outbound},
    drain::DrainMeter,
    estimate::PathEstimate,
    train::Train,
    trial::LossTrial,
};

const MEGABIT: f64 = 125_000.0;
pub(crate) const MIN_RATE: f64 = 0.5 * MEGABIT;
/// A first frame that even a slow link passes in a few frame times.
const FIRST_RATE: f64 = 30.0 * MEGABIT;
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
/// Nor may it build a queue longer than this, which on a slow link is less.
const BURST_TIME: Duration = Duration::from_millis(30);
/// What happened longer ago than this no longer describes the path.
const RECENT: Duration = Duration::from_millis(300);
/// After this many frames in a row that show no limit, the capacity is looked for afresh.
const UNHINDERED_FRAMES: u32 = 2;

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
    /// What the ceiling would rise to, if this player could use it. Until then others have the rest.
    fair_share: f64,
    rate: f64,
    path: PathEstimate,
    /// The last frames, from which a token bucket's depth is found.
    recent: VecDeque<Train>,
    bucket: Option<Bucket>,
    /// How long that is remembered.
    bucket_lifetime: Duration,
    /// The highest rate lately granted for using up its tokens, and when one last was.
    boost: (f64, Instant),
    drain_meter: DrainMeter,
    phase: Phase,
    /// Frames sent before the last cut say nothing about its effect.
    last_cut: Instant,
    trial: LossTrial,
    /// Whether the frames sent before the last cut are known to have been too much for the path.
    is_overloaded: bool,
    /// Frames sent before this follow closely on a loss that may have been the sender's own.
    doubtful_until: Instant,
}

impl RateController {
    pub fn new(now: Instant, ceiling: f64, round_trip: Duration) -> Self {
        // Only a fast link has a round trip under two milliseconds.
        let nearness = (0.002 / round_trip.as_secs_f64()).clamp(1.0, 8.0);
        Self {
            ceiling,
            fair_share: ceiling,
            rate: (nearness * FIRST_RATE).min(ceiling),
            path: PathEstimate::default(),
            recent: VecDeque::new(),
            bucket: None,
            bucket_lifetime: BUCKET_LIFETIME,
            boost: (0.0, now),
            drain_meter: DrainMeter::default(),
            phase: Phase::Starting,
            last_cut: now,
            trial: LossTrial::default(),
            is_overloaded: false,
            doubtful_until: now,
        }
    }

    pub fn ceiling(&self) -> f64 {
        self.ceiling
    }

    pub fn set_ceiling(&mut self, ceiling: f64, fair_share: f64) {
        (self.ceiling, self.fair_share) = (ceiling, fair_share);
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
    pub fn dispatch(&mut self, now: Instant, frame: Outbound) -> Dispatch {
        let capacity = self.path.capacity().unwrap_or(self.rate);
        let burst = BURST_BYTES.min(capacity * BURST_TIME.as_secs_f64());
        let gain = 1.0 / (1.0 - burst / frame.bytes).max(0.5);
        let pace = (capacity * gain).max(LEAST_PACE * self.rate.max(self.peak_rate(now)));
        let may_probe = self.is_probe_due(now);
        let Some(bucket) = &mut self.bucket else { return Dispatch { pace, padding_bytes: None } };
        let mut dispatch = bucket.dispatch(now, frame, pace, may_probe, self.path.noise());
        // A bucket on trial does not set the rate, so it must not pace frames slower than they come.
        if self.trial.is_running() {
            dispatch.pace = dispatch.pace.max(self.rate / UTILISATION);
        }
        dispatch
    }

    pub fn on_train(&mut self, now: Instant, train: Train, frame_interval: Duration) -> Load {
        let previous = self.path.previous.unwrap_or(train);
        let is_draining = matches!(self.phase, Phase::Draining { .. });
        let filled = train.bytes as f64 / (self.rate() * frame_interval.as_secs_f64());
        self.path.add(train, self.phase == Phase::Starting, is_draining, filled > 0.5);
        if self.recent.len() == RECENT_FRAMES {
            self.recent.pop_front();
        }
        self.recent.push_back(train);
        // The better of two, since one frame may have straddled a pause of the link.
        let between = train.passed.saturating_duration_since(previous.passed);
        let delivered = match (train.throughput, previous.throughput) {
            (Some(one), Some(other)) => one.max(other),
            // So little got through that it can be measured only from one frame to the next.
            _ if train.lost > 0 && previous.lost > 0 && train.started < previous.passed => {
                train.passed_bytes() / between.as_secs_f64()
            }
            _ => self.rate,
        }
        .min(self.rate);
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
        // The queue that a probe leaves behind is gone a frame or two later.
        let is_congested = is_congested && (is_draining || !(train.is_probe || previous.is_probe));
        if is_congested && !matches!(self.phase, Phase::Competing(_)) {
            self.drain_meter.add(&previous, &train);
        }
        self.follow_bucket(now, &train, is_congested);
        match self.phase {
            Phase::Competing(rivalry) => self.compete(now, rivalry, &lesson),
            _ if is_congested => self.drain(now, &lesson),
            Phase::Starting => self.start(&lesson),
            Phase::Draining { .. } => self.finish_draining(now, &train),
            Phase::Cruising => self.cruise(now, &lesson),
        }
        // A frame that lost all but its short last slice says only that the path has shrunk.
        let is_judged = matches!(self.phase, Phase::Cruising | Phase::Starting)
            && train.started > self.last_cut
            && (filled > 0.25 || train.lost > 1)
            && train.has_full_slice
            && !train.is_probe;
        if is_judged {
            self.judge_loss(now, &train);
        }
        self.rate = self.rate.max(MIN_RATE).min(self.ceiling);
        self.load(&train)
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
        if self.rate >= self.fair_share {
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
        let capacity = self.path.capacity().unwrap_or(f64::INFINITY);
        let limit = UTILISATION * self.bucket.as_ref().map_or(capacity, |it| it.rate.min(capacity));
        let has_widened = self.path.unhindered >= UNHINDERED_FRAMES && calm > RECENT.as_secs_f64();
        if has_widened && self.bucket.is_none() && self.rate < self.fair_share / 2.0 {
            self.phase = Phase::Starting;
            self.start(lesson);
        } else if self.rate < limit {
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
            (self.rate, self.bucket) = (resume, None);
            self.drain_meter.finish(now);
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
}
