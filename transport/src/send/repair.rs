//! Measures loss and its burstiness, and sizes parity from them.

use std::time::{Duration, Instant};

/// Parity slices for each data slice, at most. Beyond it a sharper frame that is sometimes
/// concealed beats a softer one that is always whole.
const MAX_PARITY_RATIO: f64 = 0.39;
/// Even a clean link gets one parity slice for this many data slices, since the first loss comes
/// without warning.
const CLEAN_SLICES_PER_PARITY: usize = 160;
/// A frame less likely than this to lose anything gets no more than that.
const NEGLIGIBLE_RISK: f64 = 0.002;
/// Even a frame of one slice may get this much parity.
const MIN_PARITY_LIMIT: usize = 2;
/// The coarse slices get a code of their own only if they are at most one in this many. Otherwise
/// it would be little stronger than the whole frame's.
const MIN_SLICES_PER_COARSE: usize = 3;
/// That code has one parity slice for this many of the frame's.
const PARITY_PER_COARSE_PARITY: usize = 6;
/// Below this share of loss there are too few bursts to tell their length.
const NEGLIGIBLE_LOSS: f64 = 0.001;
/// Long enough to measure a loss of 1% to within a few losses.
const STEADY_MEMORY: Memory = Memory { seconds: 2.0, datagrams: 500.0 };
/// Short enough to notice the onset of loss within a few frames.
const RECENT_MEMORY: Memory = Memory { seconds: 0.15, datagrams: 150.0 };
/// The recent counts are noisy, so they are used only if they show this many times the steady loss.
const ONSET_RATIO: f64 = 2.0;

/// How one frame is protected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Protection {
    pub parity: usize,
    pub coarse: usize,
    pub coarse_parity: usize,
    pub resend: bool,
}

/// How slowly counts decay: over this time or this many datagrams, whichever takes longer. A quiet
/// stream needs longer to learn anything.
struct Memory {
    seconds: f64,
    datagrams: f64,
}

/// Counts that decay exponentially.
#[derive(Clone, Copy, Default)]
struct LossCounts {
    sent: f64,
    lost: f64,
    bursts: f64,
}

impl LossCounts {
    fn add(&mut self, new: LossCounts, elapsed: Duration, memory: Memory) {
        let keep =
            (-(elapsed.as_secs_f64() / memory.seconds).min(new.sent / memory.datagrams)).exp();
        self.sent = self.sent * keep + new.sent;
        self.lost = self.lost * keep + new.lost;
        self.bursts = self.bursts * keep + new.bursts;
    }

    fn loss(&self) -> f64 {
        self.lost / self.sent.max(1.0)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LossModel {
    steady: LossCounts,
    /// Notices the onset of loss within a few frames.
    recent: LossCounts,
    updated: Option<Instant>,
}

impl LossModel {
    pub fn record(&mut self, now: Instant, sent: usize, lost: usize, bursts: usize) {
        let elapsed = self.updated.replace(now).map_or(Duration::ZERO, |before| now - before);
        let new = LossCounts { sent: sent as f64, lost: lost as f64, bursts: bursts as f64 };
        self.steady.add(new, elapsed, STEADY_MEMORY);
        self.recent.add(new, elapsed, RECENT_MEMORY);
    }

    fn counts(&self) -> LossCounts {
        if self.recent.loss() > ONSET_RATIO * self.steady.loss() {
            self.recent
        } else {
            self.steady
        }
    }

    /// The share of datagrams lost.
    pub fn loss(&self) -> f64 {
        self.steady.loss()
    }

    /// Whether most of what was lately sent was lost.
    pub fn is_nearly_total(&self) -> bool {
        self.recent.loss() > 0.5
    }

    /// The mean length of a run of losses, or 0 where there are next to none.
    pub fn burst(&self) -> f64 {
        if self.loss() < NEGLIGIBLE_LOSS { 0.0 } else { self.steady.lost / self.steady.bursts }
    }

    /// Whether some of `slices` may well be lost.
    pub fn is_loss_likely(&self, slices: usize) -> bool {
        let counts = self.counts();
        slices as f64 * counts.bursts > NEGLIGIBLE_RISK * counts.sent
    }

    /// How many of `slices` the parity should be able to replace. Bursts are taken to start at
    /// random and to have geometric lengths. Their sum has a long tail, so its quantile comes from
    /// the Cornish-Fisher expansion.
    fn losses_among(&self, slices: usize) -> usize {
        if !self.is_loss_likely(slices) {
            return 0;
        }
        let counts = self.counts();
        let (loss, burst) = (counts.loss(), (counts.lost / counts.bursts).max(1.0));
        let mean = slices as f64 * loss;
        let variance = mean * (1.0 - loss) * (2.0 * burst * (1.0 - loss) - 1.0).max(1.0);
        let skew = (6.0 * burst * burst - 6.0 * burst + 1.0) / (2.0 * burst - 1.0);
        let deviations = deviations_covered(slices);
        (mean + deviations * variance.sqrt() + (deviations * deviations - 1.0) / 6.0 * skew)
            as usize
    }

    /// Whether this much parity replaces all that a frame of `data` slices is likely to lose.
    pub fn is_enough_parity(&self, data: usize, parity: usize) -> bool {
        self.losses_among(data + parity) <= parity
    }

    /// The protection for `data` slices, of which the first `coarse` matter most. If the stream
    /// `may_lose` the frame, its parity stays within the usual ratio even where that comes to none.
    pub fn protection(
        &self,
        data: usize,
        coarse: usize,
        resend: bool,
        may_lose: bool,
    ) -> Protection {
        let floor = data / CLEAN_SLICES_PER_PARITY;
        if resend {
            return Protection { parity: floor, resend, ..Protection::default() };
        }
        let limit = ((data as f64 * MAX_PARITY_RATIO) as usize).max(if may_lose {
            0
        } else {
            MIN_PARITY_LIMIT
        });
        // Parity slices can be lost too, so the losses are estimated again with them included.
        let first_guess = self.losses_among(data).min(limit);
        let parity = self.losses_among(data + first_guess).clamp(floor, limit);
        let coarse_parity = if coarse * MIN_SLICES_PER_COARSE <= data {
            (parity / PARITY_PER_COARSE_PARITY).min(coarse)
        } else {
            0
        };
        Protection {
            parity: parity.min(limit - coarse_parity),
            coarse: if coarse_parity > 0 { coarse } else { 0 },
            coarse_parity,
            resend,
        }
    }
}

/// By how many standard deviations the parity exceeds the mean loss. It covers all but about 2 large
/// frames in 1000, and all but 8 small ones, for which each parity slice is a larger cost.
fn deviations_covered(slices: usize) -> f64 {
    (1.7 + 0.25 * (slices as f64).ln()).clamp(2.4, 3.0)
}
