//! A model of a token bucket on the path: a shaper, which delays what exceeds its rate, or a policer,
//! which drops it.
//!
//! Either lets a burst through at the link's full speed, so a frame's spreading shows a capacity that
//! the path does not have. Once one has been run into, the sender counts its tokens too, and keeps
//! the bucket from running dry. Whether it is still there can be found out only by overdrawing it.
//! A *probe* does that by a few packets, all of them parity, so that its frame comes to no harm.
//!
//! Sizes are bytes on the wire, and rates bytes a second.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

use super::{MIN_RATE, PACKET_BYTES, UTILISATION, train::Train};

/// Often enough that the end of a dip is noticed in time to refine a still picture.
const PROBE_INTERVAL: Duration = Duration::from_millis(400);
/// The frames around a probe are uneven, which shows in a moving picture. That is probed the less
/// often the longer the bucket has lasted, since it is then less likely to be a passing dip.
const LONGEST_PROBE_INTERVAL: Duration = Duration::from_secs(3);
const PROBES_IN_A_LIFETIME: u32 = 4;
/// A probe that has not been heard of by then is lost.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// A probe overdraws a shaper by this long a wait, which stands out from a thread's hiccups.
const PROBE_WAIT: Duration = Duration::from_millis(5);
/// Jitter calls for a longer one, up to what one frame can bring about.
const LONGEST_PROBE_WAIT: Duration = Duration::from_millis(20);
/// A probe overdraws a policer by this much, since its tokens are known only to within a packet.
const PROBE_LOSS_BYTES: f64 = 4.0 * PACKET_BYTES;
/// A probe that passes is followed at once by one that overdraws this many times as much.
const PROBE_GROWTH: f64 = 4.0;
/// A probe's pace over the bucket's rate. A slower one would need too large a frame.
const PROBE_PACE: f64 = 6.0;
/// How much faster than the bucket's rate its tokens are used up before a probe, at first.
const SPENDING_GAIN: f64 = 2.0;
/// That gain doubles each time that frames have taken this long of the rate, so that even a very
/// deep bucket is soon empty.
const SPENDING_DOUBLING: Duration = Duration::from_millis(300);
/// The share of the bucket's rate that is sent while it is empty, so that it soon holds a frame again.
const REFILLING_SHARE: f64 = 0.3;
/// A shaper has run dry if a frame's last slice waits this long, beyond the path's jitter.
const DRY_WAIT: Duration = Duration::from_micros(2500);
/// While the model has tokens left, it must also wait for this share of the time that the frame
/// takes at the bucket's rate. The link behind the bucket has a queue of its own.
const UNEXPECTED_WAIT: f64 = 0.35;
/// Tokens must be counted for this long to tell anything about the rate.
const CALIBRATION_TIME: Duration = Duration::from_millis(200);
/// A count of tokens that is out by less than this share of those that came is put down to the rate.
const RATE_ERROR: f64 = 0.05;
/// No single correction multiplies or divides the rate by more.
const MOST_CORRECTION: f64 = 1.5;
/// Whatever a player reports, the rate stays within these, so that times worked out from it are finite.
const RATES: Range<f64> = MIN_RATE / 4.0..1e10;
/// Frames in flight that are remembered. More would mean that nothing is being reported.
const MAX_IN_FLIGHT: usize = 256;

/// What becomes of packets that find no tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Excess {
    Delayed,
    Dropped,
}

impl Excess {
    /// When a frame's first and last slices took their tokens. A policer's never wait for them.
    fn passage(self, train: &Train) -> (Instant, Instant) {
        match self {
            Self::Delayed => (train.started + train.first_wait, train.passed),
            Self::Dropped => (train.started, train.finished),
        }
    }
}

/// A frame that is about to be sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outbound {
    pub bytes: f64,
    /// How much more parity it could take.
    pub most_padding: f64,
    /// Whether it only refines a picture that stands still.
    pub is_refining: bool,
}

/// How to send a frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dispatch {
    pub pace: f64,
    /// The parity to add, if the frame is a probe.
    pub padding_bytes: Option<f64>,
}

/// What a frame showed of the bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finding {
    Holds,
    /// It lets no burst through, so it is an ordinary bottleneck, which each frame measures.
    Plain,
    /// More passes than it would allow.
    Gone,
}

/// What an error in the count of tokens is put down to.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Blame {
    /// The rate since the bucket was last dry, unless the error is too large for that.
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

pub(super) struct Bucket {
    pub found: Instant,
    pub rate: f64,
    pub excess: Excess,
    /// The most tokens that it holds.
    depth: f64,
    /// The tokens when the last reported frame had passed, and that time.
    tokens: f64,
    counted: Instant,
    /// When each frame that is not reported yet started, and its size.
    in_flight: VecDeque<(Instant, f64)>,
    /// When it was last known to be empty.
    dry: Instant,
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
    /// The bytes sent since it fell due.
    spent: f64,
}

impl Bucket {
    /// A bucket that `recent` frames have run dry. It is as deep as the most that they got through
    /// beyond its rate, and is empty after the last of them.
    pub fn new<'a>(
        now: Instant,
        rate: f64,
        excess: Excess,
        recent: impl Iterator<Item = &'a Train>,
    ) -> Self {
        let (mut depth, mut taken, mut dry) = (0.0, 0.0, None);
        for train in recent {
            let (entered, passed) = excess.passage(train);
            let came = rate * seconds_between(dry.replace(passed).unwrap_or(entered), entered);
            taken = f64::max(taken + train.other_bytes() - came, 0.0);
            taken += train.received_bytes as f64 - rate * seconds_between(entered, passed);
            // A frame that found a queue found no tokens, and can pass faster only by another flow's leave.
            if entered <= train.started + DRY_WAIT {
                depth = taken.max(depth);
            }
            taken = taken.min(depth);
        }
        let dry = dry.unwrap_or(now);
        Self {
            found: now,
            rate: rate.clamp(RATES.start, RATES.end),
            excess,
            depth,
            tokens: 0.0,
            counted: dry,
            in_flight: VecDeque::new(),
            dry,
            peak: 0.0,
            overdrawn: 0.0,
            is_calibrated: false,
            probes_passed: 0,
            spent: 0.0,
            probe: Probe::Waiting(dry),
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
        for &(started, bytes) in &self.in_flight {
            (tokens, time) = (self.refilled(tokens, time, started) - bytes, started);
        }
        let tokens = self.refilled(tokens, time, now);
        if self.excess == Excess::Dropped { tokens.max(0.0) } else { tokens }
    }

    /// By how much a probe overdraws after this many have passed.
    fn overdraft(&self, passed: i32, jitter: Duration) -> f64 {
        let first = match self.excess {
            Excess::Delayed => (self.rate
                * (PROBE_WAIT + 2 * jitter).min(LONGEST_PROBE_WAIT).as_secs_f64())
            .max(PACKET_BYTES),
            Excess::Dropped => (self.rate * PROBE_WAIT.as_secs_f64() / 4.0).max(PROBE_LOSS_BYTES),
        };
        first * PROBE_GROWTH.powi(passed)
    }

    /// Takes another rough measurement of the rate, unless there is a better one.
    pub fn measure_again(&mut self, rate: f64) {
        if !self.is_calibrated {
            self.rate = self.rate.midpoint(rate).clamp(RATES.start, RATES.end);
        }
    }

    /// Whether it delays as an ordinary bottleneck does, which lets through a packet at a time.
    pub fn is_shallow(&self) -> bool {
        self.excess == Excess::Delayed && self.depth < 2.0 * PACKET_BYTES
    }

    pub fn is_probe_due(&self, now: Instant) -> bool {
        match self.probe {
            Probe::Waiting(since) if self.is_refining => now >= since + PROBE_INTERVAL,
            Probe::Waiting(since) => {
                let interval = since.saturating_duration_since(self.found) / PROBES_IN_A_LIFETIME;
                now >= since + interval.clamp(PROBE_INTERVAL, LONGEST_PROBE_INTERVAL)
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
        if self.excess == Excess::Delayed {
            overdraft =
                (overdraft - (self.rate * PROBE_WAIT.as_secs_f64()).max(PACKET_BYTES)).max(0.0);
        }
        let growth = 1.0 + self.spent / (self.rate * SPENDING_DOUBLING.as_secs_f64());
        let most = SPENDING_GAIN * (growth + f64::from(self.probes_passed)) * self.rate;
        ((self.tokens(now) + overdraft) / interval.as_secs_f64()).min(most)
    }

    /// How to send a frame that would otherwise go at `pace`. If it `may_probe` and can take enough
    /// padding, it does.
    pub fn dispatch(
        &mut self,
        now: Instant,
        Outbound { bytes, most_padding, is_refining }: Outbound,
        pace: f64,
        may_probe: bool,
        jitter: Duration,
    ) -> Dispatch {
        self.is_refining = is_refining;
        let (tokens, overdraft) = (self.tokens(now), self.overdraft(self.probes_passed, jitter));
        // The pace at which a frame takes this many more tokens than come while it is sent.
        let pace_to_take = |taken: f64, bytes: f64| self.rate / (1.0 - taken / bytes).max(0.0);
        let probe_pace = match self.excess {
            Excess::Delayed => pace.max(PROBE_PACE * self.rate),
            Excess::Dropped => PROBE_PACE * self.rate,
        };
        let bytes_to_overdraw =
            |overdraft: f64| (tokens + overdraft) / (1.0 - self.rate / probe_pace);
        // There must be parity for all that a policer drops, even if the count is out.
        let least_padding = if self.excess == Excess::Dropped { 2.0 * overdraft } else { 0.0 };
        // A large overdraft may take several frames.
        let least_bytes = bytes_to_overdraw(self.overdraft(0, jitter).min(most_padding));
        let padding_bytes = (may_probe && bytes + most_padding >= least_bytes)
            .then(|| (bytes_to_overdraw(overdraft) - bytes).max(least_padding).min(most_padding));
        let bytes = bytes + padding_bytes.unwrap_or(0.0);
        let pace = match (self.excess, padding_bytes) {
            (Excess::Delayed, None) => pace,
            (Excess::Delayed, Some(_)) => probe_pace,
            // A margin is left for the error in the count, and for the pacer's batches.
            (Excess::Dropped, None) => pace.min(pace_to_take(0.75 * tokens, bytes)),
            (Excess::Dropped, Some(_)) => pace_to_take(tokens + overdraft, bytes).min(probe_pace),
        };
        if padding_bytes.is_some() {
            (self.probe, self.spent) = (Probe::Sent(now), 0.0);
        } else if may_probe {
            self.spent += bytes;
        }
        if self.in_flight.len() == MAX_IN_FLIGHT {
            self.in_flight.pop_front();
        }
        self.in_flight.push_back((now, bytes));
        Dispatch { pace, padding_bytes }
    }

    /// Counts the tokens that a frame took, and corrects the model by how it fared. A link that
    /// `is_noisy` loses packets at any rate.
    pub fn observe(&mut self, train: &Train, jitter: Duration, is_noisy: bool) -> Finding {
        while self.in_flight.pop_front_if(|(started, _)| *started <= train.started).is_some() {}
        let (entered, passed) = self.excess.passage(train);
        let before = self.refilled(self.tokens - train.other_bytes(), self.counted, entered);
        self.peak = self.peak.max(before);
        self.counted = passed;
        let sending = seconds_between(entered, self.counted);
        self.tokens = (before + self.rate * sending - train.received_bytes as f64).min(self.depth);

        // Once it has been full, the time since it was dry says nothing about its rate.
        let was_full = self.peak >= self.depth;
        // A shallow policer lets a frame through mostly by the tokens that come while it is sent.
        let is_shallow = self.excess == Excess::Dropped && self.rate * sending > 0.8 * self.depth;
        let blame = match (was_full, is_shallow) {
            (false, _) => Blame::Interval,
            (true, false) => Blame::Depth,
            (true, true) => Blame::Frame(sending),
        };
        let doubted =
            if was_full { 0.4 } else { 0.75 } * self.overdraft(self.probes_passed, jitter);
        let has_run_dry = match self.excess {
            Excess::Delayed if self.tokens > doubted.max(train.bytes as f64 / 4.0) => {
                let least = UNEXPECTED_WAIT * train.bytes as f64 / self.rate;
                train.last_wait > DRY_WAIT.max(Duration::from_secs_f64(least)) + jitter
            }
            Excess::Delayed if train.is_probe => train.last_wait > DRY_WAIT,
            Excess::Delayed => train.last_wait > DRY_WAIT + jitter,
            // A frame that is paced only a little too fast loses slices as thinly as a noisy link does.
            Excess::Dropped => {
                let is_near =
                    self.tokens < self.depth / 2.0 && train.bytes as f64 > self.depth / 2.0;
                let is_expected = train.is_probe || (is_near && !is_noisy);
                train.is_limited_after_loss(self.rate) && (is_expected || train.has_lost_its_tail())
            }
        };
        // A frame that found a queue, or was sent before the bucket was known, proves nothing new.
        if has_run_dry
            && (entered > train.started + DRY_WAIT + jitter || train.started < self.found)
        {
            self.set_dry();
        } else if -self.tokens > doubted {
            return self.doubt(blame);
        } else if has_run_dry {
            self.calibrate(blame, jitter);
        }
        if train.is_probe && has_run_dry {
            (self.probes_passed, self.probe) = (0, Probe::Waiting(train.started));
        } else if train.is_probe {
            self.probe = Probe::Due;
        }
        if self.is_shallow() && train.growth.is_some() { Finding::Plain } else { Finding::Holds }
    }

    /// More has passed than there were tokens for. That may be an error in the model, which a larger
    /// probe would run into.
    fn doubt(&mut self, blame: Blame) -> Finding {
        match blame {
            Blame::Interval => self.overdrawn -= self.tokens,
            Blame::Depth => self.depth -= self.tokens,
            Blame::Frame(seconds) => self.correct_rate(self.tokens, seconds),
        }
        if blame != Blame::Interval {
            self.peak = self.depth;
        }
        self.tokens = 0.0;
        self.probes_passed += 1;
        self.probe = Probe::Due;
        let enough = if self.is_calibrated || blame != Blame::Interval { 2 } else { 3 };
        if self.probes_passed >= enough { Finding::Gone } else { Finding::Holds }
    }

    /// The bucket is empty, so any tokens that the model has left are its error.
    fn calibrate(&mut self, blame: Blame, jitter: Duration) {
        let error = self.tokens - self.overdrawn;
        let time = self.counted.saturating_duration_since(self.dry);
        let is_telling = time >= CALIBRATION_TIME || self.probes_passed > 1;
        match blame {
            Blame::Interval
                if is_telling && error < RATE_ERROR * self.rate * time.as_secs_f64() =>
            {
                self.correct_rate(error, time.as_secs_f64());
                self.is_calibrated = true;
            }
            // QUIC's own packets are counted only roughly, so a small error proves no lesser depth.
            Blame::Interval if error < self.overdraft(0, jitter) / 2.0 + 4.0 * PACKET_BYTES => {}
            Blame::Interval | Blame::Depth => self.depth = (self.peak - error).max(0.0),
            // One frame fixes the rate only to within a packet, so half of the error is left.
            Blame::Frame(seconds) => self.correct_rate(self.tokens / 2.0, seconds),
        }
        self.set_dry();
    }

    /// Allows for this many tokens too many having been counted in these seconds.
    fn correct_rate(&mut self, error: f64, seconds: f64) {
        let corrected =
            (self.rate - error / seconds.max(f64::EPSILON)).clamp(RATES.start, RATES.end);
        self.rate = corrected.clamp(self.rate / MOST_CORRECTION, self.rate * MOST_CORRECTION);
    }

    fn set_dry(&mut self) {
        self.spent = 0.0;
        (self.tokens, self.peak, self.overdrawn, self.dry) = (0.0, 0.0, 0.0, self.counted);
    }
}

/// Negative if `to` comes first.
fn seconds_between(from: Instant, to: Instant) -> f64 {
    to.saturating_duration_since(from).as_secs_f64()
        - from.saturating_duration_since(to).as_secs_f64()
}
