//! Tells congestion loss, which the sender causes, from random loss, which would happen at any
//! rate.
//!
//! A policer or a very short queue drops packets without first delaying them, just as a noisy link
//! does. The only way to tell them apart is a test: send more slowly, and see whether the loss
//! goes.

use std::time::Duration;

use super::measurement::FrameMeasurement;

/// Loss is measured over a window of at least this long. The window goes on until it holds
/// [`ENOUGH_RUNS`] runs of losses, or until [`MAX_WINDOW`] has passed.
const MIN_WINDOW: Duration = Duration::from_millis(200);
const MAX_WINDOW: Duration = Duration::from_secs(2);
const ENOUGH_RUNS: usize = 25;
/// A window with next to no loss is conclusive once the earlier loss would have taken this many
/// slices.
const MIN_EXPECTED_LOSSES: f64 = 80.0;
/// No parity can repair more loss than this, so the rate goes on falling whatever the cause.
const UNREPAIRABLE_LOSS: f64 = 0.4;
/// The loss counts as gone if it is this many times less than before the test.
const RESOLVED_RATIO: f64 = 8.0;
/// This many slices without a loss show that the link is clean.
const CLEAN_SLICES: usize = 1000;
/// A loss must exceed the random loss by this many standard errors to start a test.
const CONFIDENCE_DEVIATIONS: f64 = 2.5;
/// It must also exceed it by this share of the slices, below which parity is cheaper than a test.
const MIN_EXCESS_LOSS: f64 = 0.005;
/// A test has failed if the loss is still above this share of the midpoint between the random loss
/// and the loss before the test.
const UNCHANGED_LOSS: f64 = 0.75;
/// Each window with clearly less loss moves the estimate of the random loss down by this share of
/// the difference.
const RANDOM_LOSS_DECAY: f64 = 0.1;

/// If this many frames in a row have tail loss, and lose a large share of their slices, the path is
/// overloaded and no test is needed.
const OVERLOADED_FRAMES: usize = 3;
/// Random bursts next to never take this share of that many frames while sparing the start of each.
const OVERLOAD_LOSS: f64 = 0.65;
/// Frames that start further apart than this do not keep a policer empty from one to the next.
const LONGEST_GAP: Duration = Duration::from_millis(200);
/// What such frames get through is the path's rate only if they fill this share of a window. Random
/// loss also hits two small frames in a row at times, and those get much less through than the rest.
const SUSTAINED_SHARE: f64 = 0.3;

/// What the rate controller should do.
pub(super) enum LossAction {
    /// Try a rate lower by this loss.
    SlowDown {
        loss: f64,
        /// What got through from one frame that lost slices to the next.
        sustained: Option<f64>,
        /// What got through within such frames. It is more if a policer's bucket is too small to
        /// keep the tokens that come between them.
        within_frames: Option<f64>,
    },
    /// Slowing down has ended the loss.
    Resolved,
    /// Slowing down did not help: return to this rate.
    Resume { rate: f64 },
}

/// The losses of some frames in a row.
#[derive(Default)]
struct LossWindow {
    length: Duration,
    slices: usize,
    lost: usize,
    runs: usize,
    lossy_frames: usize,
    lossy_throughputs: Vec<f64>,
    /// What got through from each frame that lost slices to the next, if that lost some too.
    sustained_bytes: f64,
    sustained_time: Duration,
    last: Option<FrameMeasurement>,
}

impl LossWindow {
    fn add(&mut self, frame: &FrameMeasurement) {
        self.slices += frame.slices;
        self.lost += frame.lost;
        self.runs += frame.runs;
        self.lossy_frames += usize::from(frame.lost > 0);
        self.lossy_throughputs.extend(frame.lossy_throughput);
        if let Some(last) = self.last.replace(*frame)
            && last.lost > 0
            && frame.lost > 0
            && frame.started < last.started + LONGEST_GAP
        {
            self.sustained_bytes += frame.passed_bytes();
            self.sustained_time += frame.finished - last.finished;
        }
    }

    fn loss(&self) -> f64 {
        self.lost as f64 / self.slices.max(1) as f64
    }

    fn slow_down(mut self) -> LossAction {
        let (bytes, time) = (self.sustained_bytes, self.sustained_time);
        self.lossy_throughputs.sort_by(f64::total_cmp);
        let measured = self.lossy_throughputs.len();
        LossAction::SlowDown {
            loss: self.loss(),
            sustained: (!time.is_zero() && time >= self.length.mul_f64(SUSTAINED_SHARE))
                .then(|| bytes / time.as_secs_f64()),
            within_frames: (2 * measured > self.lossy_frames)
                .then(|| self.lossy_throughputs[measured / 2]),
        }
    }
}

/// How things were before the rate was lowered.
#[derive(Clone, Copy)]
struct BeforeTest {
    rate: f64,
    loss: f64,
}

#[derive(Default)]
pub(super) struct LossClassifier {
    window: LossWindow,
    /// The latest frames, as far back as each has had tail loss.
    overload: LossWindow,
    /// The share of slices that a lower rate did not stop being lost.
    random_loss: f64,
    /// It is set while a lower rate is being tested.
    before: Option<BeforeTest>,
}

impl LossClassifier {
    pub fn is_testing(&self) -> bool {
        self.before.is_some()
    }

    /// Whether the link is known to lose packets at any rate.
    pub fn has_random_loss(&self) -> bool {
        self.random_loss > 0.0
    }

    /// Called when the rate has changed for another reason, which spoils the comparison. Returns
    /// the rate before the test, if one was running.
    pub fn cancel(&mut self) -> Option<f64> {
        (self.window, self.overload) = Default::default();
        self.before.take().map(|before| before.rate)
    }

    pub fn observe(&mut self, frame: &FrameMeasurement, rate: f64) -> Option<LossAction> {
        if self.is_overloaded(frame) {
            let overload = std::mem::take(&mut self.overload);
            self.cancel();
            return Some(overload.slow_down());
        }
        let (has_random_loss, window) = (self.has_random_loss(), &mut self.window);
        // Frames from before the loss began would only dilute it.
        if window.lost == 0 && frame.lost > 0 && self.before.is_none() && !has_random_loss {
            *window = LossWindow::default();
        }
        // A still screen sends nothing, and that time does not count towards the window's length.
        window.length += window
            .last
            .map_or(Duration::ZERO, |last| (frame.started - last.started).min(LONGEST_GAP));
        window.add(frame);
        let expected = self.before.map_or(0.0, |before| before.loss * window.slices as f64);
        let is_resolved =
            expected > MIN_EXPECTED_LOSSES && RESOLVED_RATIO * (window.lost as f64) < expected;
        let is_clean = is_resolved || (window.lost == 0 && window.slices > CLEAN_SLICES);
        let is_conclusive = window.runs >= ENOUGH_RUNS || is_clean;
        if window.length < if is_conclusive { MIN_WINDOW } else { MAX_WINDOW } {
            return None;
        }
        let window = std::mem::take(window);
        let loss = window.loss();
        // The square root is the loss's relative standard error, for runs of geometric length.
        let margin = CONFIDENCE_DEVIATIONS * loss * (2.0 / window.runs.max(1) as f64).sqrt();
        match self.before.take() {
            Some(BeforeTest { rate, loss: before })
                if loss < UNREPAIRABLE_LOSS
                    && loss > self.random_loss.midpoint(before) * UNCHANGED_LOSS =>
            {
                self.random_loss = before.midpoint(loss);
                Some(LossAction::Resume { rate })
            }
            _ if loss - margin > self.random_loss + MIN_EXCESS_LOSS => {
                self.before = Some(BeforeTest { rate, loss });
                Some(window.slow_down())
            }
            before => {
                self.random_loss -= RANDOM_LOSS_DECAY * (self.random_loss - loss - margin).max(0.0);
                before.map(|_| LossAction::Resolved)
            }
        }
    }

    fn is_overloaded(&mut self, frame: &FrameMeasurement) -> bool {
        if !frame.has_tail_loss() {
            self.overload = LossWindow::default();
            return false;
        }
        self.overload.add(frame);
        // A policer lets single packets through, so it makes many runs where a noisy link makes one.
        let (frames, loss) = (self.overload.lossy_frames, self.overload.loss());
        let is_policed = self.overload.runs >= 2 * frames + 2;
        loss > UNREPAIRABLE_LOSS.max(2.0 * self.random_loss)
            && frames >= OVERLOADED_FRAMES
            && (is_policed || loss > OVERLOAD_LOSS || frames >= 2 * OVERLOADED_FRAMES)
    }
}
