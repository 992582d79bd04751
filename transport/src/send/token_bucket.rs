//! A model of a token bucket on the path: a shaper, which delays what exceeds its rate, or a
//! policer, which drops it.
//!
//! Either lets a burst through at the link's full speed, so the dispersion of a frame shows a
//! capacity that the path does not have. Once the sender has run into a bucket, it counts the
//! tokens too, and keeps them from running out.
//!
//! The only way to find out whether the bucket is still there is to overdraw it, by sending more
//! than it has tokens for. A *probe* is a frame that does so by a few packets. Those are all
//! parity, so the frame still arrives whole.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

use super::{MIN_RATE, PACKET_BYTES, UTILISATION, measurement::FrameMeasurement};

/// The time between probes while a still picture is refined. It is short, so that the picture is
/// soon exact once a passing limit has ended.
const PROBE_INTERVAL: Duration = Duration::from_millis(400);
/// The frames around a probe are uneven in size, which shows in a moving picture. So the longer a
/// bucket has lasted, the less often a moving picture probes it, down to this.
const LONGEST_PROBE_INTERVAL: Duration = Duration::from_secs(3);
/// Until then, the time between probes is the age of the bucket divided by this.
const PROBES_IN_A_LIFETIME: u32 = 4;
/// A probe costs several packets at any rate, so a slow bucket first passes this much of a moving
/// picture.
const BYTES_BETWEEN_PROBES: f64 = 160.0 * PACKET_BYTES;
/// A probe that has not been heard of by then is lost.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// A probe overdraws a shaper so far that its last slice waits this long, which stands out from
/// scheduling delays.
const PROBE_WAIT: Duration = Duration::from_millis(5);
/// Jitter calls for a longer wait, by up to this. More would overflow a shaper's usual queue.
const MAX_JITTER_ALLOWANCE: Duration = Duration::from_millis(15);
/// A probe overdraws a policer by this much, since its tokens are known only to within a packet.
const PROBE_LOSS_BYTES: f64 = 4.0 * PACKET_BYTES;
/// Behind a slow policer that much would hold up several frames. There it overdraws by the tokens of
/// this time, or by half as much at the least.
const PROBE_LOSS_TIME: Duration = Duration::from_millis(16);
/// A probe that passes is followed at once by one that overdraws this many times as much.
const PROBE_GROWTH: f64 = 4.0;
/// A probe's pace over the bucket's rate. A slower one would need too large a frame.
const PROBE_PACE: f64 = 6.0;
/// How much faster than the bucket's rate its tokens are used up before a probe, at first.
const SPENDING_GAIN: f64 = 2.0;
/// That gain doubles each time that frames have taken this long of the rate, so that even a very
/// deep bucket is soon empty.
const SPENDING_DOUBLING: Duration = Duration::from_millis(300);
/// The share of the bucket's rate that is sent while it is empty, so that it soon has the tokens for
/// a frame again.
const REFILLING_SHARE: f64 = 0.3;
/// A shaper has run empty if a frame's last slice waits this long, beyond the path's jitter.
const EMPTY_WAIT: Duration = Duration::from_micros(2500);
/// If the model still has tokens, the wait must also be this share of the time that the frame takes
/// at the bucket's rate. A shorter one may come from the link behind the bucket.
const UNEXPECTED_WAIT: f64 = 0.35;
/// Tokens must be counted for this long to tell anything about the rate.
const CALIBRATION_TIME: Duration = Duration::from_millis(200);
/// A count of tokens that is out by less than this share of those that came is put down to the rate.
const RATE_ERROR: f64 = 0.05;
/// No single correction multiplies or divides the rate by more.
const MAX_CORRECTION: f64 = 1.5;
/// Whatever a player reports, the rate stays in this range, so that the times worked out from it
/// are finite.
const RATES: Range<f64> = MIN_RATE / 4.0..1e10;
/// Frames in flight that are remembered. More would mean that nothing is being reported.
const MAX_IN_FLIGHT: usize = 256;
/// A frame is paced to use only this share of a policer's tokens. The rest allows for errors in the
/// count, and for the pacer's batches.
const POLICER_MARGIN: f64 = 0.75;
/// A policer is shallow if the tokens that come while one frame is sent are this share of its
/// depth.
const SHALLOW_POLICER: f64 = 0.8;
/// A shaper that lets less than two packets through at once is an ordinary bottleneck.
const MIN_SHAPER_DEPTH: f64 = 2.0 * PACKET_BYTES;
/// The model is wrong if this share of a probe's overdraft passes a bucket that had been full.
const DEPTH_TOLERANCE: f64 = 0.4;
/// The same for a bucket that had not, whose count also holds the error in its rate.
const RATE_TOLERANCE: f64 = 0.75;
/// The bucket is gone after this many probes in a row have passed. It takes one more while its rate
/// is only roughly known, and one more where random loss blurs the count of tokens.
const PROBES_TO_DISPROVE: i32 = 2;
/// By how much QUIC's own packets can put the count of tokens out.
const UNCOUNTED_BYTES: f64 = 4.0 * PACKET_BYTES;

/// The kind of bucket. A shaper delays packets that find no tokens, and a policer drops them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Limiter {
    Shaper,
    Policer,
}

impl Limiter {
    /// When a frame's first and last slices took their tokens. A policer's never wait for them.
    fn passage(self, frame: &FrameMeasurement) -> Range<Instant> {
        match self {
            Self::Shaper => frame.started + frame.first_wait..frame.passed,
            Self::Policer => frame.started..frame.finished,
        }
    }
}

/// A frame that is about to be sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlannedFrame {
    pub bytes: f64,
    /// How much more parity it could take.
    pub max_padding: f64,
    /// Whether it only refines a picture that stands still.
    pub is_refining: bool,
}

/// How to send a frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SendPlan {
    pub pace: f64,
    /// The parity to add, if the frame is a probe.
    pub padding_bytes: Option<f64>,
}

/// Whether a frame bore the model out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ModelFit {
    Fits,
    /// It lets no burst through, so it is an ordinary bottleneck, which each frame measures.
    NoBurst,
    /// More passes than it would allow.
    LimitRemoved,
}

/// What an error in the count of tokens is put down to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ErrorSource {
    /// The rate since the bucket was last empty, unless the error is too large for that.
    Interval,
    Depth,
    /// The rate while the last frame was sent, which took this many seconds.
    Frame(f64),
}

#[derive(Clone, Copy, Debug)]
enum Probe {
    /// The bucket was last seen to hold at this time.
    Waiting(Instant),
    Due,
    Sent(Instant),
}

struct FrameInFlight {
    started: Instant,
    bytes: f64,
}

pub(super) struct TokenBucketModel {
    pub found: Instant,
    pub rate: f64,
    pub limiter: Limiter,
    /// How many frames in a row have been spread out as if it let no burst through.
    pub spread_frames: u32,
    /// The most tokens that it holds.
    depth: f64,
    /// The tokens when the last reported frame had passed, and that time.
    tokens: f64,
    counted: Instant,
    /// The frames that have not been reported on yet.
    in_flight: VecDeque<FrameInFlight>,
    /// When it was last known to be empty.
    last_empty: Instant,
    /// The most tokens since then, and the bytes that have passed without any.
    peak: f64,
    overdrawn: f64,
    /// Whether the rate has been measured from one such time to another.
    is_calibrated: bool,
    /// How many probes in a row have passed.
    probes_passed: i32,
    probe: Probe,
    /// Whether the last frame only refined.
    pub is_refining: bool,
    /// The bytes sent since the next probe fell due.
    spent: f64,
}

impl TokenBucketModel {
    /// Models a bucket that the `recent` frames have just emptied. Its depth is the most that they
    /// got through beyond its rate.
    pub fn new<'a>(
        now: Instant,
        rate: f64,
        limiter: Limiter,
        jitter: Duration,
        recent: impl Iterator<Item = &'a FrameMeasurement>,
    ) -> Self {
        let (mut depth, mut taken, mut last_empty) = (0.0, 0.0, None);
        for frame in recent {
            let Range { start: entered, end: passed } = limiter.passage(frame);
            let came =
                rate * seconds_between(last_empty.replace(passed).unwrap_or(entered), entered);
            taken = f64::max(taken + frame.other_bytes() - came, 0.0);
            taken += frame.received_bytes as f64 - rate * seconds_between(entered, passed);
            // A frame that found a queue found no tokens, so it says nothing about the depth. If it
            // passed faster than the rate, that is because another flow paused.
            if entered <= frame.started + EMPTY_WAIT + jitter {
                depth = taken.max(depth);
            }
            taken = taken.min(depth);
        }
        let last_empty = last_empty.unwrap_or(now);
        Self {
            found: now,
            rate: rate.clamp(RATES.start, RATES.end),
            limiter,
            spread_frames: 0,
            depth,
            tokens: 0.0,
            counted: last_empty,
            in_flight: VecDeque::new(),
            last_empty,
            peak: 0.0,
            overdrawn: 0.0,
            is_calibrated: false,
            probes_passed: 0,
            spent: 0.0,
            probe: Probe::Waiting(last_empty),
            is_refining: false,
        }
    }

    /// The tokens at `to`, if there were this many at `from` and nothing was sent.
    fn refilled(&self, tokens: f64, from: Instant, to: Instant) -> f64 {
        (tokens + self.rate * seconds_between(from, to)).min(self.depth)
    }

    /// The tokens that a frame would find now. A shaper's queue counts as a debt.
    fn tokens(&self, now: Instant) -> f64 {
        let (mut tokens, mut time) = (self.tokens, self.counted);
        for &FrameInFlight { started, bytes } in &self.in_flight {
            (tokens, time) = (self.refilled(tokens, time, started) - bytes, started);
        }
        let tokens = self.refilled(tokens, time, now);
        if self.limiter == Limiter::Policer { tokens.max(0.0) } else { tokens }
    }

    /// By how much a probe overdraws after this many have passed.
    fn overdraft(&self, passed: i32, jitter: Duration) -> f64 {
        let growth = PROBE_GROWTH.powi(passed);
        match self.limiter {
            Limiter::Shaper => {
                let for_jitter = self.rate * (2 * jitter).min(MAX_JITTER_ALLOWANCE).as_secs_f64();
                let wait = self.rate * PROBE_WAIT.as_secs_f64();
                (wait * growth + for_jitter).max(PACKET_BYTES * growth)
            }
            Limiter::Policer => {
                let least = (self.rate * PROBE_LOSS_TIME.as_secs_f64())
                    .clamp(PROBE_LOSS_BYTES / 2.0, PROBE_LOSS_BYTES);
                (self.rate * PROBE_WAIT.as_secs_f64() / 4.0).max(least) * growth
            }
        }
    }

    /// Takes another rough measurement of the rate, unless there is a better one.
    pub fn measure_again(&mut self, rate: f64) {
        if !self.is_calibrated {
            self.rate = self.rate.midpoint(rate).clamp(RATES.start, RATES.end);
        }
    }

    /// Whether it delays as an ordinary bottleneck does, which lets through a packet at a time.
    pub fn is_shallow(&self) -> bool {
        self.limiter == Limiter::Shaper && self.depth < MIN_SHAPER_DEPTH
    }

    pub fn is_probe_due(&self, now: Instant) -> bool {
        match self.probe {
            Probe::Waiting(since) if self.is_refining => now >= since + PROBE_INTERVAL,
            Probe::Waiting(since) => {
                let interval = since.saturating_duration_since(self.found) / PROBES_IN_A_LIFETIME;
                let to_earn = Duration::from_secs_f64(BYTES_BETWEEN_PROBES / self.rate);
                now >= since + interval.max(to_earn).clamp(PROBE_INTERVAL, LONGEST_PROBE_INTERVAL)
            }
            Probe::Due => true,
            Probe::Sent(time) => now >= time + PROBE_TIMEOUT,
        }
    }

    /// The highest rate for a frame that starts now, unless it leads up to a probe.
    pub fn sustainable_rate(&self, now: Instant, interval: Duration) -> f64 {
        let wanted = UTILISATION * (self.rate * interval.as_secs_f64()).min(self.depth);
        let fullness =
            (1.0 - (wanted - self.tokens(now)) / wanted.max(PACKET_BYTES)).clamp(0.0, 1.0);
        self.rate * (REFILLING_SHARE + (UTILISATION - REFILLING_SHARE) * fullness)
    }

    /// The rate that uses up the tokens, so that a probe needs little padding.
    pub fn spending_rate(&self, now: Instant, interval: Duration, jitter: Duration) -> f64 {
        let mut overdraft = self.overdraft(self.probes_passed, jitter);
        // A shaper would delay a frame that overdraws by itself, so padding does what it can of that.
        if self.limiter == Limiter::Shaper {
            overdraft =
                (overdraft - (self.rate * PROBE_WAIT.as_secs_f64()).max(PACKET_BYTES)).max(0.0);
        }
        let growth = 1.0 + self.spent / (self.rate * SPENDING_DOUBLING.as_secs_f64());
        let most = SPENDING_GAIN * (growth + f64::from(self.probes_passed)) * self.rate;
        ((self.tokens(now) + overdraft) / interval.as_secs_f64()).min(most)
    }

    /// Plans a frame that would otherwise go at `pace`. The frame becomes a probe if it `may_probe`
    /// and can take enough padding.
    pub fn plan(
        &mut self,
        now: Instant,
        PlannedFrame { bytes, max_padding, is_refining }: PlannedFrame,
        pace: f64,
        may_probe: bool,
        jitter: Duration,
    ) -> SendPlan {
        self.is_refining = is_refining;
        let (tokens, overdraft) = (self.tokens(now), self.overdraft(self.probes_passed, jitter));
        // The pace at which a frame takes this many more tokens than come while it is sent.
        let pace_to_take = |taken: f64, bytes: f64| self.rate / (1.0 - taken / bytes).max(0.0);
        let probe_pace = match self.limiter {
            Limiter::Shaper => pace.max(PROBE_PACE * self.rate),
            Limiter::Policer => PROBE_PACE * self.rate,
        };
        let bytes_to_overdraw =
            |overdraft: f64| (tokens + overdraft) / (1.0 - self.rate / probe_pace);
        // There must be parity for all that a policer drops, even if the count of tokens is wrong.
        let min_padding = if self.limiter == Limiter::Policer { 2.0 * overdraft } else { 0.0 };
        // A large overdraft may take several frames.
        let min_bytes = bytes_to_overdraw(self.overdraft(0, jitter).min(max_padding));
        let padding_bytes = (may_probe && bytes + max_padding >= min_bytes)
            .then(|| (bytes_to_overdraw(overdraft) - bytes).max(min_padding).min(max_padding));
        let bytes = bytes + padding_bytes.unwrap_or(0.0);
        let pace = match (self.limiter, padding_bytes) {
            (Limiter::Shaper, None) => pace,
            (Limiter::Shaper, Some(_)) => probe_pace,
            (Limiter::Policer, None) => pace.min(pace_to_take(POLICER_MARGIN * tokens, bytes)),
            (Limiter::Policer, Some(_)) => pace_to_take(tokens + overdraft, bytes).min(probe_pace),
        };
        if padding_bytes.is_some() {
            (self.probe, self.spent) = (Probe::Sent(now), 0.0);
        } else if may_probe {
            self.spent += bytes;
        }
        if self.in_flight.len() == MAX_IN_FLIGHT {
            self.in_flight.pop_front();
        }
        self.in_flight.push_back(FrameInFlight { started: now, bytes });
        SendPlan { pace, padding_bytes }
    }

    /// The frame with the waits that it had for a shaper's tokens. Each measured wait may hold up to
    /// `jitter` of other delay, so the true one is taken to be as near to the model's as that allows.
    /// Taken as measured, 10 ms of jitter would put the count out by the whole of a usual bucket.
    fn without_jitter(&self, frame: &FrameMeasurement, jitter: Duration) -> FrameMeasurement {
        let at_start =
            self.refilled(self.tokens - frame.other_bytes(), self.counted, frame.started);
        let at_end = at_start + self.rate * seconds_between(frame.started, frame.finished)
            - frame.received_bytes as f64;
        let excess = |wait: Duration, tokens: f64| {
            let expected = Duration::try_from_secs_f64(-tokens / self.rate).unwrap_or_default();
            wait.saturating_sub(expected).min(jitter)
        };
        let (mut frame, last_excess) = (*frame, excess(frame.last_wait, at_end));
        frame.first_wait -= excess(frame.first_wait, at_start);
        frame.last_wait -= last_excess;
        frame.passed = frame.finished + (frame.passed - frame.finished).saturating_sub(last_excess);
        frame
    }

    /// Counts the tokens that a frame took, and corrects the model by its delay and loss. A link that
    /// `is_noisy` loses packets at any rate.
    pub fn observe(
        &mut self,
        frame: &FrameMeasurement,
        jitter: Duration,
        is_noisy: bool,
    ) -> ModelFit {
        while self.in_flight.pop_front_if(|sent| sent.started <= frame.started).is_some() {}
        let frame = &self.without_jitter(frame, jitter);
        let Range { start: entered, end: passed } = self.limiter.passage(frame);
        let before = self.refilled(self.tokens - frame.other_bytes(), self.counted, entered);
        self.peak = self.peak.max(before);
        self.counted = passed;
        let sending = seconds_between(entered, self.counted);
        self.tokens = (before + self.rate * sending - frame.received_bytes as f64).min(self.depth);

        // A full bucket discards new tokens, so the time since it was empty then says nothing about
        // its rate.
        let was_full = self.peak >= self.depth;
        // A shallow policer lets a frame through mostly by the tokens that come while it is sent.
        let is_shallow =
            self.limiter == Limiter::Policer && self.rate * sending > SHALLOW_POLICER * self.depth;
        let source = match (was_full, is_shallow) {
            (false, _) => ErrorSource::Interval,
            (true, false) => ErrorSource::Depth,
            (true, true) => ErrorSource::Frame(sending),
        };
        let tolerance = if was_full { DEPTH_TOLERANCE } else { RATE_TOLERANCE }
            * self.overdraft(self.probes_passed, jitter);
        let was_empty = match self.limiter {
            Limiter::Shaper if self.tokens > tolerance.max(frame.bytes as f64 / 4.0) => {
                let least = UNEXPECTED_WAIT * frame.bytes as f64 / self.rate;
                frame.last_wait > EMPTY_WAIT.max(Duration::from_secs_f64(least))
            }
            Limiter::Shaper => frame.last_wait > EMPTY_WAIT,
            // A frame that is paced only a little too fast loses slices as thinly as a noisy link does.
            Limiter::Policer => {
                let is_near =
                    self.tokens < self.depth / 2.0 && frame.bytes as f64 > self.depth / 2.0;
                let is_expected = frame.is_probe || (is_near && !is_noisy);
                frame.is_limited_after_loss(self.rate) && (is_expected || frame.has_tail_loss())
            }
        };
        // A frame that found a queue, or was sent before the bucket was known, proves nothing new.
        if was_empty && (entered > frame.started + EMPTY_WAIT || frame.started < self.found) {
            self.set_empty();
        } else if -self.tokens > tolerance {
            return self.on_excess_passed(source, is_noisy);
        } else if was_empty {
            self.calibrate(source, jitter);
        }
        if frame.is_probe && was_empty {
            (self.probes_passed, self.probe) = (0, Probe::Waiting(frame.started));
        } else if frame.is_probe {
            self.probe = Probe::Due;
        }
        if self.is_shallow() && frame.growth.is_some() { ModelFit::NoBurst } else { ModelFit::Fits }
    }

    /// More has passed than the model had tokens for. Either the model is a little wrong, which a
    /// larger probe will show, or the bucket is gone.
    fn on_excess_passed(&mut self, source: ErrorSource, is_noisy: bool) -> ModelFit {
        match source {
            ErrorSource::Interval => self.overdrawn -= self.tokens,
            ErrorSource::Depth => self.depth -= self.tokens,
            ErrorSource::Frame(seconds) => self.correct_rate(self.tokens, seconds),
        }
        if source != ErrorSource::Interval {
            self.peak = self.depth;
        }
        self.tokens = 0.0;
        self.probes_passed += 1;
        self.probe = Probe::Due;
        let enough = if self.is_calibrated || source != ErrorSource::Interval {
            PROBES_TO_DISPROVE
        } else {
            PROBES_TO_DISPROVE + 1
        };
        let enough = enough + i32::from(is_noisy);
        if self.probes_passed >= enough { ModelFit::LimitRemoved } else { ModelFit::Fits }
    }

    /// The bucket is empty, so any tokens that the model has left are its error.
    fn calibrate(&mut self, source: ErrorSource, jitter: Duration) {
        let error = self.tokens - self.overdrawn;
        let time = self.counted.saturating_duration_since(self.last_empty);
        let is_conclusive = time >= CALIBRATION_TIME || self.probes_passed > 1;
        match source {
            ErrorSource::Interval
                if is_conclusive && error < RATE_ERROR * self.rate * time.as_secs_f64() =>
            {
                self.correct_rate(error, time.as_secs_f64());
                self.is_calibrated = true;
            }
            // QUIC's own packets are counted only roughly, so a small error does not lower the depth.
            ErrorSource::Interval if error < self.overdraft(0, jitter) / 2.0 + UNCOUNTED_BYTES => {}
            ErrorSource::Interval | ErrorSource::Depth => self.depth = (self.peak - error).max(0.0),
            // One frame fixes the rate only to within a packet, so half of the error is left.
            ErrorSource::Frame(seconds) => self.correct_rate(self.tokens / 2.0, seconds),
        }
        self.set_empty();
    }

    /// Corrects the rate, given that `error` tokens too many were counted over this many seconds.
    fn correct_rate(&mut self, error: f64, seconds: f64) {
        let corrected =
            (self.rate - error / seconds.max(f64::EPSILON)).clamp(RATES.start, RATES.end);
        self.rate = corrected.clamp(self.rate / MAX_CORRECTION, self.rate * MAX_CORRECTION);
    }

    fn set_empty(&mut self) {
        self.spent = 0.0;
        (self.tokens, self.peak, self.overdrawn, self.last_empty) = (0.0, 0.0, 0.0, self.counted);
    }
}

/// Negative if `to` comes first.
fn seconds_between(from: Instant, to: Instant) -> f64 {
    to.saturating_duration_since(from).as_secs_f64()
        - from.saturating_duration_since(to).as_secs_f64()
}
