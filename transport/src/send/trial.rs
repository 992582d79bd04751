//! Tells loss that the sender causes from loss that would happen anyway.
//!
//! A policer or a very short queue drops packets without first delaying them, just as a noisy link
//! does. The only way to tell them apart is to send more slowly and see whether the loss goes.

use std::time::Duration;

use super::train::Train;

/// A spell of observation lasts at least this long, and then until it holds enough runs of losses
/// to say something, or until the longest time has passed.
const SHORTEST_SPELL: Duration = Duration::from_millis(200);
const LONGEST_SPELL: Duration = Duration::from_secs(2);
const ENOUGH_RUNS: usize = 25;
/// A spell with next to no loss is telling once the earlier loss would have taken this many slices.
const CONVINCING_LOSSES: f64 = 80.0;
/// Past this no parity helps, whatever the cause, so the rate goes on falling.
const HOPELESS_LOSS: f64 = 0.4;

/// This many frames in a row that lose their tails, and in all most of their slices, need no more proof.
const OVERLOADED_FRAMES: usize = 3;
/// Bursts of loss next to never take this much of that many frames, and spare the start of each.
const OVERWHELMING_LOSS: f64 = 0.65;
/// Frames that start further apart than this do not keep a policer empty from one to the next.
const LONGEST_GAP: Duration = Duration::from_millis(200);

/// Rates are in bytes a second.
pub(super) enum Verdict {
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
    Cured,
    /// Slowing down did not help: return to this rate.
    Resume { rate: f64 },
}

#[derive(Default)]
struct Spell {
    length: Duration,
    slices: usize,
    lost: usize,
    runs: usize,
    lossy_frames: usize,
    lossy_throughputs: Vec<f64>,
    /// The bytes and the time from each frame that lost slices to the next, if that did too.
    sustained: (f64, Duration),
    last: Option<Train>,
}

impl Spell {
    fn add(&mut self, train: &Train) {
        self.slices += train.slices;
        self.lost += train.lost;
        self.runs += train.runs;
        self.lossy_frames += usize::from(train.lost > 0);
        self.lossy_throughputs.extend(train.lossy_throughput);
        if let Some(last) = self.last.replace(*train)
            && last.lost > 0
            && train.lost > 0
            && train.started < last.started + LONGEST_GAP
        {
            self.sustained.0 += train.passed_bytes();
            self.sustained.1 += train.finished - last.finished;
        }
    }

    fn loss(&self) -> f64 {
        self.lost as f64 / self.slices.max(1) as f64
    }

    fn slow_down(mut self) -> Verdict {
        let (bytes, time) = self.sustained;
        self.lossy_throughputs.sort_by(f64::total_cmp);
        let measured = self.lossy_throughputs.len();
        Verdict::SlowDown {
            loss: self.loss(),
            sustained: (!time.is_zero()).then(|| bytes / time.as_secs_f64()),
            within_frames: (2 * measured > self.lossy_frames)
                .then(|| self.lossy_throughputs[measured / 2]),
        }
    }
}

#[derive(Default)]
pub(super) struct LossTrial {
    spell: Spell,
    /// The last frames, as far back as each has lost its tail.
    overload: Spell,
    /// The loss that a lower rate did not cure.
    background: f64,
    /// The rate and the loss before the lower rate now on trial.
    before: Option<(f64, f64)>,
}

impl LossTrial {
    pub fn is_running(&self) -> bool {
        self.before.is_some()
    }

    /// Whether the link is known to lose packets at any rate.
    pub fn has_background(&self) -> bool {
        self.background > 0.0
    }

    /// What is sent has changed for another reason, which spoils the comparison. Returns the rate
    /// before the trial, if one was running.
    pub fn abandon(&mut self) -> Option<f64> {
        (self.spell, self.overload) = Default::default();
        self.before.take().map(|(rate, _)| rate)
    }

    pub fn observe(&mut self, train: &Train, rate: f64) -> Option<Verdict> {
        if self.is_overloaded(train) {
            let overload = std::mem::take(&mut self.overload);
            self.abandon();
            return Some(overload.slow_down());
        }
        let (has_background, spell) = (self.has_background(), &mut self.spell);
        // Frames from before the loss began would only dilute it.
        if spell.lost == 0 && train.lost > 0 && self.before.is_none() && !has_background {
            *spell = Spell::default();
        }
        // A still screen sends nothing, which is no time of observation.
        spell.length += spell
            .last
            .map_or(Duration::ZERO, |last| (train.started - last.started).min(LONGEST_GAP));
        spell.add(train);
        let expected = self.before.map_or(0.0, |(_, loss)| loss * spell.slices as f64);
        let is_cured = expected > CONVINCING_LOSSES && 8.0 * (spell.lost as f64) < expected;
        let is_clean = is_cured || (spell.lost == 0 && spell.slices > 1000);
        let is_telling = spell.runs >= ENOUGH_RUNS || is_clean;
        if spell.length < if is_telling { SHORTEST_SPELL } else { LONGEST_SPELL } {
            return None;
        }
        let spell = std::mem::take(spell);
        let loss = spell.loss();
        // Two and a half standard deviations, for runs of geometric length.
        let doubt = 2.5 * loss * (2.0 / spell.runs.max(1) as f64).sqrt();
        match self.before.take() {
            Some((rate, before))
                if loss < HOPELESS_LOSS && loss > self.background.midpoint(before) * 0.75 =>
            {
                self.background = before.midpoint(loss);
                Some(Verdict::Resume { rate })
            }
            _ if loss - doubt > self.background + 0.005 => {
                self.before = Some((rate, loss));
                Some(spell.slow_down())
            }
            before => {
                self.background -= 0.1 * (self.background - loss - doubt).max(0.0);
                before.map(|_| Verdict::Cured)
            }
        }
    }

    fn is_overloaded(&mut self, train: &Train) -> bool {
        if !train.has_lost_its_tail() {
            self.overload = Spell::default();
            return false;
        }
        self.overload.add(train);
        // A policer lets single packets through, so it makes many runs where a noisy link makes one.
        let (frames, loss) = (self.overload.lossy_frames, self.overload.loss());
        let is_policed = self.overload.runs >= 2 * frames + 2;
        loss > HOPELESS_LOSS.max(2.0 * self.background)
            && frames >= OVERLOADED_FRAMES
            && (is_policed || loss > OVERWHELMING_LOSS || frames >= 2 * OVERLOADED_FRAMES)
    }
}
