//! What each tile was last sent as.
//!
//! A tile's version is sent in every frame, byte for byte, until one of those frames is confirmed.
//! Whatever the decoder has received since, it then holds that version, so "unchanged" is safe.

use std::ops::Range;

use super::schedule::Schedule;
use super::writer::{Entry, Runs, Writer};
use super::{Order, SlotStatus};
use crate::syntax::record::{HEAD_BYTES, Record};

/// A still tile is coded again once the moving ones are this many step codes finer.
const REFINE_AFTER: u8 = 4;

#[derive(Clone, Debug, Default)]
struct Version {
    /// The first frame that carried it, or none if the slot holds nothing worth keeping.
    since: Option<u64>,
    /// Its frame step.
    step: u8,
    /// The budget of the frame that first carried it.
    budget: u32,
    /// Its payload in the last frame, if that carried it. Its length holds either way.
    payload: Range<usize>,
    /// Whether the tile was the same in the last frame as in the one before.
    still: bool,
}

/// What decides whether tiles that have not changed are coded again.
#[derive(Clone, Copy)]
pub struct Refinement {
    /// The last frame's coarser step.
    pub step: u8,
    pub budget: u32,
}

/// The frame that is being recorded.
#[derive(Clone, Copy)]
pub struct Current {
    pub number: u64,
    pub budget: u32,
}

pub struct Tiles {
    versions: Vec<Version>,
}

impl Tiles {
    pub fn new(tiles: usize) -> Self {
        Self { versions: vec![Version::default(); tiles] }
    }

    /// Once the budget has grown by half, as it does when a stream starts, coding a tile afresh beats
    /// keeping it, even if all the others are coded afresh too.
    pub fn forget_outgrown(&mut self, Refinement { step, budget }: Refinement) {
        for version in &mut self.versions {
            if version.step >= step && version.budget <= budget / 3 * 2 {
                version.since = None;
            }
        }
    }

    /// Splices the tiles that the decoder holds. With a `refinement`, a few that have fallen behind
    /// the moving ones are left to be coded again.
    pub fn splice_held(
        &self,
        schedule: &mut Schedule,
        confirmed: Option<u64>,
        refinement: Option<Refinement>,
    ) {
        let (step, mut allowance) =
            refinement.map_or((0, 0), |it| (it.step, it.budget as usize / 8));
        for (tile, version) in self.versions.iter().enumerate() {
            if version.since.is_none() || version.since > confirmed {
                continue;
            } else if allowance > 0 && version.step.saturating_sub(step) >= REFINE_AFTER {
                allowance = allowance.saturating_sub(HEAD_BYTES + version.payload.len());
            } else {
                schedule.splice(tile);
            }
        }
    }

    /// Orders unconfirmed tiles repeated as far as there is room. Returns whether there were some and
    /// not one of them fitted.
    pub fn repeat(&self, schedule: &mut Schedule, confirmed: Option<u64>, budget: u32) -> bool {
        let unconfirmed = self.versions.iter().enumerate().filter(|(_, it)| it.since > confirmed);
        // After the budget has fallen, repeating some tiles would starve the others.
        let wanted: usize = unconfirmed.clone().map(|(_, version)| version.payload.len()).sum();
        if wanted > budget as usize / 8 * 9 {
            return true;
        }
        let mut has_repeated = false;
        // Tiles that changed last time will most likely change again, so they come second.
        for still in [true, false] {
            for (tile, version) in unconfirmed.clone().filter(|(_, version)| version.still == still)
            {
                if version.payload.is_empty() {
                    schedule.leave_empty(tile);
                } else {
                    // A sixteenth of the budget is left for whatever starts to move.
                    let with_step = Order::Repeat(version.payload.len() as u16 + 1);
                    has_repeated |= schedule.try_order(tile, with_step, budget / 16);
                }
            }
        }
        wanted > 0 && !has_repeated
    }

    /// Takes in what the back end made of a tile. Returns what to say of it, and whether that changes
    /// what the decoder holds.
    pub fn take(
        &mut self,
        tile: usize,
        record: &Record,
        status: SlotStatus,
        schedule: &Schedule,
        frame: Current,
    ) -> (Entry, bool) {
        let version = &mut self.versions[tile];
        version.still = status == SlotStatus::SAME;
        let (order, is_empty) = (schedule.orders()[tile], version.payload.is_empty());
        let is_held = order == Order::Keep || schedule.is_spliced(tile);
        let entry = match order {
            _ if !version.still => None,
            _ if is_held && is_empty => Some(Entry::Run(Runs::EMPTY_OR_UNCHANGED)),
            Order::Keep => Some(Entry::Run(Runs::UNCHANGED)),
            Order::Empty if is_held => Some(Entry::Spliced),
            Order::Empty => Some(Entry::Run(Runs::EMPTY)),
            Order::Repeat(_) => Some(Entry::Repeated(Some(version.step), version.payload.clone())),
            Order::Code => None,
        };
        if let Some(entry) = entry {
            return (entry, false);
        }
        let is_hidden = status == SlotStatus::HIDDEN;
        version.since = (!is_hidden).then_some(frame.number);
        (version.step, version.budget, version.payload) = (record.step, frame.budget, 0..0);
        let entry = match record.kind.is_run() {
            true => Entry::Run(Runs::EMPTY),
            false => Entry::New(record.kind, record.payload.clone()),
        };
        (entry, !is_hidden || !is_empty)
    }

    /// Notes what the frame came to say. Returns whether it had to empty any tile that was held.
    pub fn note_written(&mut self, writer: &Writer, frame: Current) -> bool {
        let mut has_dropped = false;
        for (tile, (version, entry)) in self.versions.iter_mut().zip(&writer.entries).enumerate() {
            match entry {
                Entry::New(_, payload) | Entry::Repeated(_, payload) => {
                    version.payload = payload.clone();
                }
                Entry::Spliced if writer.is_dropped(tile) => {
                    let since = Some(frame.number);
                    *version = Version { since, step: u8::MAX, payload: 0..0, ..*version };
                    has_dropped = true;
                }
                Entry::Spliced | Entry::Run(_) => {}
            }
        }
        has_dropped
    }
}
