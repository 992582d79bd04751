//! Tells loss that the sender causes from loss that would happen anyway.
//!
//! A policer or a very short queue drops packets without first delaying them, just as a noisy link
//! does. The only way to tell them apart is to send more slowly and see whether the loss goes.

use std::time::{Duration, Instant};

use super::train::Train;

/// A spell of observation lasts at least this long, and then until it holds enough runs of losses
/// to say something, or until the longest time has passed.
const SHORTEST_SPELL: Duration = Duration::from_millis(200);
const LONGEST_SPELL: Duration = Duration::from_secs(2);
const ENOUGH_RUNS: usize = 25;
/// Past this no parity helps, whatever the cause, so the rate goes on falling.
const HOPELESS_LOSS: f64 = 0.4;

/// Rates are in bytes a second.
pub(super) enum Verdict {
    /// Try a rate lower by this loss, with frames paced no faster than they were seen to arrive.
    SlowDown { loss: f64, throughput: Option<f64> },
    /// Slowing down did not help: return to this rate.
    Resume { rate: f64 },
}

#[derive(Default)]
struct Spell {
    started: Option<Instant>,
    slices: usize,
    lost: usize,
    runs: usize,
    throughputs: Vec<f64>,
}

#[derive(Default)]
pub(super) struct LossTrial {
    spell: Spell,
    /// The loss that a lower rate did not cure.
    background: f64,
    /// The rate and the loss before the lower rate now on trial.
    before: Option<(f64, f64)>,
}

impl LossTrial {
    pub fn is_running(&self) -> bool {
        self.before.is_some()
    }

    /// What is sent has changed for another reason, which spoils the comparison. Returns the rate
    /// before the trial, if one was running.
    pub fn abandon(&mut self) -> Option<f64> {
        self.spell = Spell::default();
        self.before.take().map(|(rate, _)| rate)
    }

    pub fn observe(&mut self, train: &Train, rate: f64) -> Option<Verdict> {
        let spell = &mut self.spell;
        let length = train.started - *spell.started.get_or_insert(train.started);
        spell.slices += train.slices;
        spell.lost += train.lost;
        spell.runs += train.runs;
        spell.throughputs.extend(train.throughput);
        let is_telling = spell.runs >= ENOUGH_RUNS || (spell.lost == 0 && spell.slices > 1000);
        if length < if is_telling { SHORTEST_SPELL } else { LONGEST_SPELL } {
            return None;
        }
        let mut spell = std::mem::take(spell);
        let loss = spell.lost as f64 / spell.slices.max(1) as f64;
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
                spell.throughputs.sort_by(f64::total_cmp);
                let throughput = spell.throughputs.get(spell.throughputs.len() / 2).copied();
                Some(Verdict::SlowDown { loss, throughput })
            }
            _ => {
                self.background -= 0.1 * (self.background - loss - doubt).max(0.0);
                None
            }
        }
    }
}
