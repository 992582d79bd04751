//! Where each exact block stands with the decoder.
//!
//! Repeating a block until it is confirmed would send it as many times as a round trip has frames.
//! So a block that refines a still area is sent once, *hidden*: the decoder holds it and does not show
//! it. When that very frame is confirmed, the block is called unchanged, which shows it. No picture
//! therefore depends on whether it arrived. Only an *update*, which is a change to a block that is
//! exact already, is shown at once and repeated.

use std::ops::Range;

use super::schedule::Schedule;
use super::writer::{Entry, Runs, Writer};
use super::{Order, SlotStatus};
use crate::syntax::record::{Kind, Record};

/// Some of the 64 frames from `first` on.
#[derive(Clone, Copy, Debug)]
struct Frames {
    first: u64,
    /// Bit `n` stands for frame `first + n`, and bit 0 is always set.
    mask: u64,
}

impl Frames {
    fn only(frame: u64) -> Self {
        Self { first: frame, mask: 1 }
    }

    fn bit(self, frame: u64) -> Option<u64> {
        1u64.checked_shl(frame.checked_sub(self.first)?.try_into().ok()?)
    }

    fn contains(self, frame: u64) -> bool {
        self.bit(frame).is_some_and(|bit| self.mask & bit != 0)
    }

    fn with(self, frame: u64) -> Self {
        self.bit(frame).map_or(Self::only(frame), |bit| Self { mask: self.mask | bit, ..self })
    }

    fn last(self) -> u64 {
        self.first + u64::from(self.mask.ilog2())
    }
}

#[derive(Clone, Debug, Default)]
enum State {
    /// The decoder holds nothing of use.
    #[default]
    Absent,
    /// These frames carried it, and none of them is confirmed.
    Sent(Frames),
    /// The decoder is known to hold it, and does not show it.
    Received,
    /// Every frame from `since` on has shown it.
    Shown {
        since: u64,
        /// An update's payload in the last frame that carried it.
        update: Option<Range<usize>>,
    },
}

#[derive(Clone, Debug, Default)]
struct Block {
    state: State,
    /// Whether it was the same in the last frame as in the one before.
    still: bool,
}

impl Block {
    /// Whether it is shown in a frame that is confirmed, and in all since.
    fn is_settled(&self, confirmed: Option<u64>) -> bool {
        matches!(self.state, State::Shown { since, .. } if Some(since) <= confirmed)
    }

    /// Whether it has yet to be sent. The decoder never goes back to an older frame, so a later
    /// frame's confirmation means that those that carried the block are lost.
    fn is_missing(&self, confirmed: Option<u64>) -> bool {
        match self.state {
            State::Absent => true,
            State::Sent(frames) => Some(frames.last()) < confirmed,
            State::Received | State::Shown { .. } => false,
        }
    }
}

pub struct Blocks {
    /// The slot of the first block.
    first: usize,
    blocks: Vec<Block>,
}

impl Blocks {
    pub fn new(slots: Range<usize>) -> Self {
        Self { first: slots.start, blocks: vec![Block::default(); slots.len()] }
    }

    fn with_slots(&self) -> impl Iterator<Item = (usize, &Block)> + Clone {
        (self.first..).zip(&self.blocks)
    }

    pub fn confirm(&mut self, frame: u64) {
        for block in &mut self.blocks {
            if matches!(block.state, State::Sent(frames) if frames.contains(frame)) {
                block.state = State::Received;
            }
        }
    }

    pub fn is_settled(&self, slot: usize, confirmed: Option<u64>) -> bool {
        self.blocks[slot - self.first].is_settled(confirmed)
    }

    /// Whether any still block has yet to be sent.
    pub fn wants_refining(&self, confirmed: Option<u64>) -> bool {
        self.blocks.iter().any(|block| block.still && block.is_missing(confirmed))
    }

    /// Splices the blocks that the decoder is known to hold.
    pub fn splice_held(&self, schedule: &mut Schedule, confirmed: Option<u64>) {
        for (slot, block) in self.with_slots() {
            if matches!(block.state, State::Received | State::Shown { update: None, .. })
                || block.is_settled(confirmed)
            {
                schedule.splice(slot);
            }
        }
    }

    /// Orders unconfirmed updates repeated, as far as that leaves `floor` bytes of room.
    pub fn repeat_updates(&self, schedule: &mut Schedule, confirmed: Option<u64>, floor: u32) {
        for (slot, block) in self.with_slots().filter(|(_, block)| !block.is_settled(confirmed)) {
            if let State::Shown { update: Some(payload), .. } = &block.state {
                schedule.try_order(slot, Order::Repeat(payload.len() as u16), floor);
            }
        }
    }

    /// Offers up to `count` of the still blocks that have yet to be sent, in frame `number`.
    ///
    /// Once there are none, those in flight are offered again. That spares the last of them a round
    /// trip if they are lost, and reaches a decoder that takes only every other frame.
    pub fn offer(
        &self,
        schedule: &mut Schedule,
        confirmed: Option<u64>,
        number: u64,
        count: usize,
    ) {
        let has_missing = self.wants_refining(confirmed);
        let is_offered = |block: &Block| match block.state {
            _ if has_missing => block.still && block.is_missing(confirmed),
            State::Sent(frames) => frames.bit(number).is_some(),
            _ => false,
        };
        let floor = schedule.room() / 2;
        for (slot, _) in self.with_slots().filter(|(_, block)| is_offered(block)).take(count) {
            schedule.try_order(slot, Order::Code, floor);
        }
    }

    /// Takes in what the back end made of a block in frame `number`, and returns what to say of it.
    pub fn take(
        &mut self,
        slot: usize,
        record: &Record,
        status: SlotStatus,
        schedule: &Schedule,
        number: u64,
    ) -> Entry {
        let Block { state, still } = &mut self.blocks[slot - self.first];
        *still = status == SlotStatus::SAME;
        let payload = (!record.kind.is_run()).then(|| record.payload.clone());
        if !*still {
            let shown = State::Shown { since: number, update: None };
            *state = if payload.is_some() { shown } else { State::Absent };
            let update = |payload| Entry::New(Kind::Block, payload);
            return payload.map_or(Entry::Run(Runs::EMPTY_OR_HIDDEN), update);
        }
        match (schedule.orders()[slot], &*state, payload) {
            (Order::Keep, ..) => Entry::Run(Runs::UNCHANGED),
            _ if schedule.is_spliced(slot) => Entry::Spliced,
            (Order::Repeat(_), State::Shown { update: Some(payload), .. }, _) => {
                Entry::Repeated(None, payload.clone())
            }
            (_, earlier, Some(payload)) => {
                *state = match earlier {
                    State::Sent(frames) => State::Sent(frames.with(number)),
                    // The confirmation came while the back end was at work.
                    State::Received => State::Received,
                    State::Absent | State::Shown { .. } => State::Sent(Frames::only(number)),
                };
                Entry::New(Kind::HiddenBlock, payload)
            }
            (_, State::Absent, None) => Entry::Run(Runs::EMPTY_OR_HIDDEN),
            // An update that there was no room to repeat. The last frame carried it.
            (_, State::Shown { .. }, None) => {
                *state = State::Sent(Frames::only(number - 1));
                Entry::Run(Runs::HIDDEN)
            }
            (_, State::Sent(_) | State::Received, None) => Entry::Run(Runs::HIDDEN),
        }
    }

    /// Notes what frame `number` came to say, and returns how many hidden blocks it carried.
    pub fn note_written(&mut self, writer: &Writer, number: u64) -> usize {
        let mut hidden = 0;
        let entries = &writer.entries[self.first..];
        for ((slot, block), entry) in (self.first..).zip(&mut self.blocks).zip(entries) {
            match (entry, &mut block.state) {
                (Entry::New(Kind::HiddenBlock, _), _) => hidden += 1,
                (
                    Entry::New(_, payload) | Entry::Repeated(_, payload),
                    State::Shown { update, .. },
                ) => {
                    *update = Some(payload.clone());
                }
                (Entry::Spliced, state) if writer.is_dropped(slot) => *state = State::Received,
                (Entry::Spliced, state @ State::Received) => {
                    *state = State::Shown { since: number, update: None };
                }
                _ => {}
            }
        }
        hidden
    }
}
