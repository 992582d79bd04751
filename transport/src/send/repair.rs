//! Measures loss and its burstiness, and sizes parity from them.

use std::time::{Duration, Instant};

/// Parity slices for each data slice, at most. Beyond it a sharper frame that is sometimes
/// concealed beats a softer one that is always whole.
const MAX_PARITY_RATIO: f64 = 0.39;
/// Even a clean link gets one parity slice in this many, for the first loss that nothing foretold.
const CLEAN_SLICES_PER_PARITY: usize = 160;
/// A frame less likely than this to lose anything gets no more than that.
const NEGLIGIBLE_RISK: f64 = 0.002;

/// How one frame is protected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Protection {
    pub parity: usize,
    pub coarse: usize,
    pub coarse_parity: usize,
    pub resend: bool,
}

/// Counts that fade with time.
#[derive(Clone, Copy, Default)]
struct Tally {
    sent: f64,
    lost: f64,
    bursts: f64,
}

impl Tally {
    /// Fades over `memory`, but no faster than over `samples` datagrams: a quiet stream needs
    /// longer to learn anything.
    fn add(&mut self, new: Tally, elapsed: Duration, memory: f64, samples: f64) {
        let keep = (-(elapsed.as_secs_f64() / memory).min(new.sent / samples)).exp();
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
    steady: Tally,
    /// Notices the onset of loss within a few frames.
    recent: Tally,
    updated: Option<Instant>,
}

impl LossModel {
    pub fn record(&mut self, now: Instant, sent: usize, lost: usize, bursts: usize) {
        let elapsed = self.updated.replace(now).map_or(Duration::ZERO, |before| now - before);
        let new = Tally { sent: sent as f64, lost: lost as f64, bursts: bursts as f64 };
        self.steady.add(new, elapsed, 2.0, 500.0);
        self.recent.add(new, elapsed, 0.15, 150.0);
    }

    fn tally(&self) -> Tally {
        if self.recent.loss() > 2.0 * self.steady.loss() { self.recent } else { self.steady }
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
        if self.loss() < 0.001 { 0.0 } else { self.steady.lost / self.steady.bursts }
    }

    /// Whether some of `slices` may well be lost.
    pub fn threatens(&self, slices: usize) -> bool {
        let tally = self.tally();
        slices as f64 * tally.bursts > NEGLIGIBLE_RISK * tally.sent
    }

    /// How many of `slices` to be ready to lose. Bursts are taken to start at random and to have
    /// geometric lengths; the quantile is Cornish and Fisher's, which allows for the long tail.
    fn losses_among(&self, slices: usize) -> usize {
        if !self.threatens(slices) {
            return 0;
        }
        let tally = self.tally();
        let (loss, burst) = (tally.loss(), (tally.lost / tally.bursts).max(1.0));
        let mean = slices as f64 * loss;
        let variance = mean * (1.0 - loss) * (2.0 * burst * (1.0 - loss) - 1.0).max(1.0);
        let skew = (6.0 * burst * burst - 6.0 * burst + 1.0) / (2.0 * burst - 1.0);
        // All but about 2 large frames in 1000 are covered, and all but 8 small ones, for which each
        // parity slice is a larger cost.
        let deviations = (1.7 + 0.25 * (slices as f64).ln()).clamp(2.4, 3.0);
        (mean + deviations * variance.sqrt() + (deviations * deviations - 1.0) / 6.0 * skew)
            as usize
    }

    /// The protection for `data` slices, of which the first `coarse` matter most. A frame that
    /// `is_expendable` gets no more than its share of parity, though that may be none.
    pub fn protection(
        &self,
        data: usize,
        coarse: usize,
        resend: bool,
        is_expendable: bool,
    ) -> Protection {
        let floor = data / CLEAN_SLICES_PER_PARITY;
        if resend {
            return Protection { parity: floor, resend, ..Protection::default() };
        }
        let limit =
            ((data as f64 * MAX_PARITY_RATIO) as usize).max(if is_expendable { 0 } else { 2 });
        // Parity can be lost too.
        let first_guess = self.losses_among(data).min(limit);
        let parity = self.losses_among(data + first_guess).clamp(floor, limit);
        // A second, shorter code pays only where it is much stronger than the frame's.
        let coarse_parity = if coarse * 3 <= data { (parity / 6).min(coarse) } else { 0 };
        Protection {
            parity: parity.min(limit - coarse_parity),
            coarse: if coarse_parity > 0 { coarse } else { 0 },
            coarse_parity,
            resend,
        }
    }
}
