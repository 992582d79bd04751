//! Congestion control, which chooses the sending rate from the measurement of each frame. QUIC's
//! own is turned off.
//!
//! Alone on a path it keeps the queue empty. It stays under the capacity that each frame's
//! dispersion shows, and backs off when it finds a standing queue. The phases are named as in BBR.
//!
//! If backing off does not remove a queue, that queue is another flow's, and the controller
//! competes with that flow by loss, as TCP does. If backing off does not remove a loss, that much
//! loss is ignored. Behind a shaper or a policer it follows a model of the token bucket: see
//! [`limiter`].

mod limiter;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

pub(crate) use self::limiter::Load;
use self::limiter::{BUCKET_LIFETIME, PeakRate, RECENT_FRAMES};
use super::{
    PACKET_BYTES, UTILISATION,
    drain::DrainRateMeter,
    estimate::{FrameContext, PathEstimate, moving_average},
    loss_classifier::LossClassifier,
    measurement::FrameMeasurement,
    token_bucket::{PlannedFrame, SendPlan, TokenBucketModel},
};

/// One Mbit/s in bytes a second.
const MEGABIT: f64 = 125_000.0;
pub(super) const MIN_RATE: f64 = crate::MIN_BITRATE as f64 / 8.0;
/// At this rate even a slow link passes the first frame in a few frame times.
const INITIAL_RATE: f64 = 30.0 * MEGABIT;
/// On congestion the rate falls to this share of what was delivered. That is gentler than CUBIC's
/// 0.7, since each cut shows in the picture.
const BACK_OFF: f64 = 0.85;
/// A queue that stays this long through two frames is congestion. The threshold is higher for a
/// stream far below its ceiling.
const STANDING_QUEUE: Duration = Duration::from_millis(4);
/// A queue that outlasts this many frames sent to drain it is another flow's.
const FRAMES_TO_DRAIN: u32 = 12;
/// While competing, the controller still backs off if the queue grows this far above its minimum.
const SHARED_QUEUE: Duration = Duration::from_millis(30);
/// Frames are paced at no less than this many times the rate. On a link that is 70% used, that
/// still builds no queue.
const MIN_PACING_GAIN: f64 = 1.4;
/// The queue that one frame may build by leaving faster than the path carries it. It is half of a
/// small switch's buffer.
const BURST_BYTES: f64 = 32_000.0;
/// On a slow link that queue is limited to this long instead.
const BURST_TIME: Duration = Duration::from_millis(30);
/// What happened longer ago than this no longer describes the path.
const RECENT: Duration = Duration::from_millis(300);
/// After this many frames in a row that show no limit, the capacity is looked for afresh.
const UNLIMITED_FRAMES: u32 = 2;
/// Only a fast local link has a round trip under this many seconds, so the initial rate is raised
/// for it.
const LOCAL_ROUND_TRIP: f64 = 0.002;
/// The initial rate is raised by at most this factor, which stays well within gigabit Ethernet.
const MAX_INITIAL_GAIN: f64 = 8.0;
/// A player asks the host for this many times its rate, which leaves it room to grow.
const DEMAND_GAIN: f64 = 1.1;
/// While a queue stands, the rate is lowered by enough to drain it in this many seconds.
const DRAIN_TIME: f64 = 0.08;
/// While draining, the rate keeps at least this share, so that the picture stays usable.
const MIN_DRAIN_GAIN: f64 = 0.6;
/// A shorter queue is congestion if packets are also lost, since the buffer may hold no more.
const LOSSY_STANDING_QUEUE: Duration = Duration::from_millis(2);
/// A queue shorter than this counts as empty.
const EMPTY_QUEUE: Duration = Duration::from_millis(1);
/// A queue this far under its mean counts as falling.
const FALLING_QUEUE: Duration = Duration::from_micros(500);
/// The threshold for a standing queue grows with the ratio of the ceiling to the rate, less this.
/// So it starts to grow at two thirds of the ceiling.
const THRESHOLD_OFFSET: f64 = 0.5;
/// That threshold grows by at most this factor, to about one frame time.
const MAX_THRESHOLD_GAIN: f64 = 4.0;
/// Even a frame that would fit the queue whole is paced at no more than this many times the
/// capacity.
const MAX_PACING_GAIN: f64 = 2.0;
/// A frame's pace is taken to match the present rate if it is at least this share of what that
/// calls for.
const PACE_TOLERANCE: f64 = 0.95;
/// A frame that uses less than this share of the rate is application-limited: it puts too little
/// load on the path to measure it or to justify a cut.
const APP_LIMITED: f64 = 0.25;
/// The rate grows only after frames that use this share of it.
const FILLED: f64 = 0.5;
/// In startup, each application-limited frame raises the rate by this factor.
const APP_LIMITED_STARTUP_GAIN: f64 = 1.1;
/// One frame changes the rate by at most this many seconds of growth, however long the pause before
/// it.
const MAX_STEP: f64 = 0.1;
/// Just after a cut, the initial rate would grow by this share a second.
const BASE_GROWTH: f64 = 0.2;
/// No rate grows by more than this share a second, which is 5% a frame at 60 frames a second.
const MAX_GROWTH: f64 = 3.0;
/// Without a standing queue, a rate above the estimated capacity sheds its excess at this rate a
/// second. That is slow, since the estimate is noisy.
const EXCESS_DECAY: f64 = 4.0;
/// An excess larger than this share of the rate is shed no faster.
const MAX_EXCESS: f64 = 0.1;
/// The minimum and maximum of another flow's queue are remembered for about this many seconds,
/// which spans several of TCP's cycles.
const QUEUE_MEMORY: f64 = 20.0;
/// That queue's mean is taken over about this many frames.
const MEAN_QUEUE_FRAMES: u32 = 16;
/// A loss is an overflow, and not random, if the queue is over this share of its maximum.
const NEARLY_FULL: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    /// The rate rises as fast as the capacity can be measured.
    Startup,
    /// The rate stays a little under the capacity.
    Cruise,
    /// A standing queue was noticed at `since`, and `frames` sent after that have found it too. If
    /// it proves to be another flow's, the rate returns to `resume`.
    Drain { since: Instant, frames: u32, resume: f64 },
    /// Another flow keeps a queue, so only loss lowers the rate.
    Compete(Competition),
}

/// What is known of the queue that another flow keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Competition {
    /// The queue's recent minimum, mean and maximum.
    floor: Duration,
    mean: Duration,
    peak: Duration,
    /// Our rate when the queue last overflowed, which is CUBIC's `W_max`.
    rate_at_loss: f64,
}

/// What one frame means for the rate.
struct RateSample {
    frame: FrameMeasurement,
    /// The time since the last frame, in seconds.
    elapsed: f64,
    /// The share of its budget that it used.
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
    recent: VecDeque<FrameMeasurement>,
    bucket: Option<TokenBucketModel>,
    /// The bucket that was known before the present loss test. Loss that proves to be random does not
    /// mean that this has gone.
    bucket_before_test: Option<TokenBucketModel>,
    /// How long a bucket is remembered after it was found.
    bucket_lifetime: Duration,
    /// The highest rate lately used to empty that bucket before a probe.
    peak: PeakRate,
    /// When the last probe had left the bucket's queue.
    probe_passed: Instant,
    drain_meter: DrainRateMeter,
    phase: Phase,
    /// Frames sent before the last cut say nothing about its effect.
    last_cut: Instant,
    classifier: LossClassifier,
    /// Whether the frames sent before the last cut are known to have been too much for the path.
    is_overloaded: bool,
    /// Frames sent before this follow closely on a loss that may have been the sender's own.
    load_unknown_until: Instant,
}

impl RateController {
    pub fn new(now: Instant, ceiling: f64, round_trip: Duration) -> Self {
        let gain = (LOCAL_ROUND_TRIP / round_trip.as_secs_f64()).clamp(1.0, MAX_INITIAL_GAIN);
        Self {
            ceiling,
            fair_share: ceiling,
            rate: (gain * INITIAL_RATE).min(ceiling),
            path: PathEstimate::default(),
            recent: VecDeque::new(),
            bucket: None,
            bucket_before_test: None,
            bucket_lifetime: BUCKET_LIFETIME,
            peak: PeakRate { rate: 0.0, granted: now },
            probe_passed: now,
            drain_meter: DrainRateMeter::default(),
            phase: Phase::Startup,
            last_cut: now,
            classifier: LossClassifier::default(),
            is_overloaded: false,
            load_unknown_until: now,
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
        if self.phase == Phase::Startup { f64::INFINITY } else { DEMAND_GAIN * self.rate }
    }

    /// The rate to send at now.
    pub fn rate(&self) -> f64 {
        match self.phase {
            Phase::Drain { .. } => {
                self.rate * (1.0 - self.queue().as_secs_f64() / DRAIN_TIME).max(MIN_DRAIN_GAIN)
            }
            _ => self.rate,
        }
    }

    /// The standing queue. The time to transmit one packet is left out, since a slice takes that
    /// much longer than the small datagrams that set the baseline.
    pub fn queue(&self) -> Duration {
        self.path.queue.saturating_sub(Duration::from_secs_f64(PACKET_BYTES / self.rate))
    }

    /// Whether frames of some size have lately found others' packets ahead of them.
    pub fn suspects_queue(&self, now: Instant) -> bool {
        let is_recent =
            |frame: FrameMeasurement| frame.growth.is_some() && now < frame.started + RECENT;
        self.path.previous.is_some_and(is_recent) && self.path.first_wait > EMPTY_QUEUE
    }

    /// The shortest queue that counts as congestion. It grows as the stream is pushed below its
    /// ceiling, or else any flow that keeps a short queue would starve it.
    fn queue_threshold(&self) -> Duration {
        STANDING_QUEUE
            .mul_f64((self.ceiling / self.rate - THRESHOLD_OFFSET).clamp(1.0, MAX_THRESHOLD_GAIN))
    }

    /// The queue that sending less would not shorten.
    pub fn tolerated_queue(&self) -> Duration {
        self.path.noise()
            + match self.phase {
                Phase::Compete(competition) => competition.floor + SHARED_QUEUE,
                _ => self.queue_threshold() - STANDING_QUEUE,
            }
    }

    /// Chooses a frame's pace. It exceeds the path's capacity by as much as a short queue can
    /// absorb, which both gives the least latency and reveals any new capacity.
    pub fn plan(&mut self, now: Instant, frame: PlannedFrame) -> SendPlan {
        let capacity = self.path.capacity().unwrap_or(self.rate);
        let burst = BURST_BYTES.min(capacity * BURST_TIME.as_secs_f64());
        let gain = 1.0 / (1.0 - burst / frame.bytes).max(1.0 / MAX_PACING_GAIN);
        let pace = (capacity * gain).max(MIN_PACING_GAIN * self.rate.max(self.peak_rate(now)));
        let may_probe = self.is_probe_due(now);
        let Some(bucket) = &mut self.bucket else { return SendPlan { pace, padding_bytes: None } };
        let mut plan = bucket.plan(now, frame, pace, may_probe, self.path.noise());
        // During a loss test the bucket does not set the rate, so its pace may be too slow for it.
        if self.classifier.is_testing() {
            plan.pace = plan.pace.max(self.rate / UTILISATION);
        }
        plan
    }

    pub fn on_frame(
        &mut self,
        now: Instant,
        frame: FrameMeasurement,
        frame_interval: Duration,
    ) -> Load {
        let previous = self.path.previous.unwrap_or(frame);
        let is_draining = matches!(self.phase, Phase::Drain { .. });
        let filled = frame.bytes as f64 / (self.rate() * frame_interval.as_secs_f64());
        let (is_starting, is_filled) = (self.phase == Phase::Startup, filled > FILLED);
        self.path.add(frame, FrameContext { is_starting, is_draining, is_filled });
        if self.recent.len() == RECENT_FRAMES {
            self.recent.pop_front();
        }
        self.recent.push_back(frame);
        let delivered = delivery_rate(&previous, &frame).unwrap_or(self.rate).min(self.rate);
        let may_cut = frame.started > self.last_cut && filled > APP_LIMITED;
        let sample = RateSample {
            frame,
            elapsed: (frame.started - previous.started).as_secs_f64().min(MAX_STEP),
            filled,
            lower_rate: may_cut.then_some(BACK_OFF * delivered),
        };
        let threshold = match (frame.lost, is_draining) {
            (1.., _) => LOSSY_STANDING_QUEUE,
            (0, true) => STANDING_QUEUE,
            (0, false) => self.queue_threshold(),
        };
        let is_congested = self.queue() > threshold + self.path.noise();
        // The frames that follow a probe find its queue, which the model of the bucket soon drains.
        if frame.is_probe {
            self.probe_passed = frame.passed;
        }
        let is_congested = is_congested && (is_draining || previous.started >= self.probe_passed);
        if is_congested && !matches!(self.phase, Phase::Compete(_)) {
            self.drain_meter.add(&previous, &frame, self.path.noise());
        }
        self.update_bucket(now, &frame, is_congested);
        match self.phase {
            Phase::Compete(competition) => self.compete(now, competition, &sample),
            _ if is_congested => self.drain(now, &sample),
            Phase::Startup => self.start(&sample),
            Phase::Drain { .. } => self.finish_draining(now, &frame),
            Phase::Cruise => self.cruise(now, &sample),
        }
        // A frame that lost all but its short last slice says only that the path has shrunk.
        let is_classified = matches!(self.phase, Phase::Cruise | Phase::Startup)
            && frame.started > self.last_cut
            && (filled > APP_LIMITED || frame.lost > 1)
            && frame.has_full_slice
            && !frame.is_probe;
        if is_classified {
            self.classify_loss(now, &frame);
        }
        self.rate = self.rate.max(MIN_RATE).min(self.ceiling);
        self.load(&frame)
    }

    fn cut(&mut self, now: Instant, rate: f64) {
        self.rate = rate;
        self.last_cut = now;
        self.classifier.cancel();
    }

    fn start(&mut self, sample: &RateSample) {
        match self.path.capacity().filter(|_| sample.filled > APP_LIMITED) {
            Some(capacity) if UTILISATION * capacity >= self.rate => {
                self.rate = UTILISATION * capacity
            }
            // Frames that left before the last rise were too slow to show a limit.
            Some(_) if sample.frame.pace < PACE_TOLERANCE * MIN_PACING_GAIN * self.rate => {}
            Some(_) => self.phase = Phase::Cruise,
            // Small frames measure nothing, but a stream that starts with a still screen must have a
            // full budget by the time that it needs one.
            None => self.rate *= APP_LIMITED_STARTUP_GAIN,
        }
        if self.rate >= self.fair_share {
            self.phase = Phase::Cruise;
        }
    }

    /// The rate grows gently after a cut, and ever faster while there is no congestion. A slower
    /// stream grows by a larger share, so streams on one link converge on equal rates.
    fn cruise(&mut self, now: Instant, sample: &RateSample) {
        if sample.filled < FILLED || self.classifier.is_testing() {
            return;
        }
        let since_cut = (now - self.last_cut).as_secs_f64();
        let growth = ((BASE_GROWTH + since_cut * since_cut) * (INITIAL_RATE / self.rate).sqrt())
            .min(MAX_GROWTH);
        let capacity = self.path.capacity().unwrap_or(f64::INFINITY);
        let limit = UTILISATION * self.bucket.as_ref().map_or(capacity, |it| it.rate.min(capacity));
        let has_widened = self.path.unlimited_frames
            >= UNLIMITED_FRAMES * self.path.smoothing() as u32
            && since_cut > RECENT.as_secs_f64();
        if has_widened && self.bucket.is_none() && self.rate < self.fair_share / 2.0 {
            self.phase = Phase::Startup;
            self.start(sample);
        } else if self.rate < limit {
            self.rate = (self.rate * (1.0 + growth * sample.elapsed)).min(limit);
        } else {
            self.rate -=
                (self.rate - limit).min(MAX_EXCESS * self.rate) * (EXCESS_DECAY * sample.elapsed);
        }
    }

    fn drain(&mut self, now: Instant, sample: &RateSample) {
        let (since, mut frames, mut resume) = match self.phase {
            Phase::Drain { since, frames, resume } => (since, frames, resume),
            _ => (now, 0, self.rate),
        };
        if let Some(rate) = sample.lower_rate {
            self.cut(now, rate);
        }
        if sample.frame.started > since {
            frames += 1;
        }
        if frames == 0 {
            resume = self.rate;
        }
        self.phase = if frames < FRAMES_TO_DRAIN {
            Phase::Drain { since, frames, resume }
        } else {
            (self.rate, self.bucket) = (resume, None);
            self.drain_meter.finish(now);
            let (floor, peak) = (self.queue(), sample.frame.max_queue);
            Phase::Compete(Competition { floor, peak, mean: floor, rate_at_loss: resume })
        };
    }

    fn compete(&mut self, now: Instant, mut competition: Competition, sample: &RateSample) {
        let (frame, queue) = (&sample.frame, self.queue());
        if queue > competition.floor + SHARED_QUEUE + self.path.noise() {
            return self.drain(now, sample);
        }
        if queue < EMPTY_QUEUE {
            // Growth starts gently again, in case the other flow has only paused.
            (self.phase, self.last_cut) = (Phase::Cruise, self.last_cut.max(frame.started));
            return;
        }
        // The floor follows the queue down slowly, since the other flow will fill it again.
        let fading = 1.0 - sample.elapsed / QUEUE_MEMORY;
        competition.floor = competition.floor.mul_f64(fading).max(competition.floor.min(queue));
        competition.peak = competition.peak.mul_f64(fading).max(frame.max_queue);
        competition.mean = moving_average(competition.mean, queue, MEAN_QUEUE_FRAMES);
        let has_overflowed =
            frame.lost > 0 && frame.max_queue > competition.peak.mul_f64(NEARLY_FULL);
        // The rate does not grow while the queue falls. A TCP flow soon fills it again. But if two of
        // our own streams have each started to compete with the other, the queue empties and both stop.
        let is_falling = queue + FALLING_QUEUE < competition.mean;
        match sample.lower_rate {
            Some(rate) if has_overflowed => {
                competition.rate_at_loss = self.rate;
                self.cut(now, rate);
            }
            _ if sample.filled > FILLED && !is_falling => {
                self.rate += sample.elapsed * self.competing_growth(now, competition.rate_at_loss);
            }
            _ => {}
        }
        self.phase = Phase::Compete(competition);
    }

    /// The slope of CUBIC's curve (RFC 9438) as a rate, for a round trip of 50 ms, and no less
    /// than that of a Reno that backs off as gently as we do.
    fn competing_growth(&self, now: Instant, rate_at_loss: f64) -> f64 {
        const ROUND_TRIP: f64 = 0.05;
        // 0.4 is the RFC's constant C.
        const CUBIC: f64 = 0.4 * PACKET_BYTES / ROUND_TRIP;
        const RENO: f64 = 3.0 * (1.0 - BACK_OFF) / (1.0 + BACK_OFF) * PACKET_BYTES / ROUND_TRIP;
        let plateau = (rate_at_loss * (1.0 - BACK_OFF) / CUBIC).cbrt();
        let from_plateau = (now - self.last_cut).as_secs_f64() - plateau;
        (3.0 * CUBIC * from_plateau * from_plateau).max(RENO / ROUND_TRIP)
    }
}

/// The rate at which the path delivered two frames in a row, if they were large enough to tell.
fn delivery_rate(previous: &FrameMeasurement, frame: &FrameMeasurement) -> Option<f64> {
    match (frame.throughput, previous.throughput) {
        // The higher of the two is taken, since the link may have paused during one of them.
        (Some(one), Some(other)) => Some(one.max(other)),
        // So little got through that it can be measured only from one frame to the next.
        _ if frame.lost > 0 && previous.lost > 0 && frame.started < previous.passed => {
            let between = frame.passed.saturating_duration_since(previous.passed);
            Some(frame.passed_bytes() / between.as_secs_f64())
        }
        _ => None,
    }
}
