//! What a stream's encoder has sent and what the decoder has confirmed, and so how each frame's
//! budget is shared out.

use super::blocks::Blocks;
use super::schedule::Schedule;
use super::tiles::{Current, Refinement, Tiles};
use super::writer::{Entry, Runs, Writer};
use super::{Orders, SlotStatus};
use crate::geometry::Geometry;
use crate::syntax::frame::HEADER_BYTES;
use crate::syntax::framing::Written;
use crate::syntax::record::Records;

/// At least one block is offered for each this many bytes of room. Each offer sets two bytes aside,
/// whether it is taken or not.
const ROOM_FOR_EACH_OFFER: u32 = 64;

/// How the last frame went.
#[derive(Clone, Copy)]
struct LastFrame {
    /// Its coarser step.
    step: u8,
    /// Whether its tiles had bytes to spare.
    spare: bool,
    /// Whether its picture differed from the one before.
    moved: bool,
    hidden_blocks: usize,
}

pub struct History {
    geometry: Geometry,
    tiles: Tiles,
    blocks: Blocks,
    schedule: Schedule,
    writer: Writer,
    /// The number of the next frame.
    frames: u64,
    /// The newest frame that is confirmed.
    confirmed: Option<u64>,
    /// The last frame that changed what any tile holds.
    last_change: Option<u64>,
    last: LastFrame,
    /// The budget of the frame in hand.
    budget: u32,
}

impl History {
    pub fn new(geometry: &Geometry, capacity: usize) -> Self {
        Self {
            geometry: geometry.clone(),
            tiles: Tiles::new(geometry.tiles),
            blocks: Blocks::new(geometry.blocks()),
            schedule: Schedule::new(geometry),
            writer: Writer::new(geometry, capacity),
            frames: 0,
            confirmed: None,
            last_change: None,
            last: LastFrame { step: u8::MAX, spare: false, moved: true, hidden_blocks: 0 },
            budget: 0,
        }
    }

    /// How many frames have been recorded.
    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// Notes that the decoder got all of `frame`. One that was never sent is ignored.
    pub fn confirm(&mut self, frame: u64) {
        if frame < self.frames {
            self.confirmed = self.confirmed.max(Some(frame));
            self.blocks.confirm(frame);
        }
    }

    /// Whether the decoder is known to hold the last picture exactly. The frames still in flight must
    /// change nothing, not even a hidden tile, or losing part of one could make it conceal good blocks.
    pub fn settled(&self) -> bool {
        self.last_change <= self.confirmed
            && self.geometry.blocks().all(|slot| self.blocks.is_settled(slot, self.confirmed))
    }

    /// The orders for a frame with `budget` bytes of records, and how many of those the back end gets.
    pub fn orders(&mut self, budget: u32) -> (Orders<'_>, u32) {
        self.budget = budget;
        self.schedule.start(&self.geometry, budget);
        self.keep_what_is_held();
        let Self { tiles, blocks, schedule, confirmed, last, .. } = self;
        let mut withheld = schedule.reserve_for_splicing();

        // Updates in flight leave a quarter of the budget for what else moves.
        blocks.repeat_updates(schedule, *confirmed, if last.moved { budget / 4 } else { 0 });
        // Tiles that fill the budget could never be repeated in one of the same size, and so would
        // never be confirmed. A picture that stands still gets smaller ones.
        if tiles.repeat(schedule, *confirmed, budget) && !last.moved {
            withheld += schedule.withhold(schedule.room() / 4);
        }
        if last.spare {
            let count = (schedule.room() / ROOM_FOR_EACH_OFFER) as usize + 2 * last.hidden_blocks;
            blocks.offer(schedule, *confirmed, self.frames, count.max(1));
        }
        let room = schedule.room();
        // The back end takes the records' heads out of the moving tiles' bytes, so they get a margin.
        let block_room = if last.moved { room - room / 16 } else { room };
        let orders =
            Orders { slots: schedule.orders(), update_room: room.min(budget / 4), block_room };
        (orders, budget - withheld)
    }

    /// Has every slot that the decoder holds called unchanged, by the back end where the budget allows.
    fn keep_what_is_held(&mut self) {
        let Self { geometry, tiles, blocks, schedule, confirmed, last, budget, .. } = self;
        // With nothing moving or with bytes to spare, going straight to exact blocks is quicker.
        let refinement =
            (last.moved && !last.spare).then_some(Refinement { step: last.step, budget: *budget });
        refinement.inspect(|&refinement| tiles.forget_outgrown(refinement));
        tiles.splice_held(schedule, *confirmed, refinement);
        blocks.splice_held(schedule, *confirmed);

        // Only a block that the back end keeps can be updated, or hide the tiles under it. That may
        // set half of the budget aside, or a quarter while other blocks wait for the rest.
        let floor = if blocks.wants_refining(*confirmed) { *budget / 4 * 3 } else { *budget / 2 };
        schedule.try_keep(geometry.blocks(), |slot| blocks.is_settled(slot, *confirmed), floor);
        // Moving tiles can use what is set aside for kept ones and not needed, but blocks cannot.
        let floor = if last.moved { *budget / 2 } else { *budget / 8 * 7 };
        schedule.try_keep(0..geometry.tiles, |_| true, floor);
    }

    /// Makes the frame from the back end's records in `coded`, and remembers what it says. It lacks
    /// only its header and its checksum.
    pub fn record(
        &mut self,
        coded: &[u8],
        written: &Written,
        statuses: &[SlotStatus],
    ) -> &mut [u8] {
        let Self { geometry, tiles, blocks, schedule, writer, .. } = self;
        let frame = Current { number: self.frames, budget: self.budget };
        let coded = &coded[HEADER_BYTES..written.end];
        let moved = statuses[geometry.blocks()].iter().any(|&status| status != SlotStatus::SAME);
        let mut has_changed_tiles = false;
        writer.entries.fill(Entry::Run(Runs::EMPTY));
        for record in Records::new(geometry, written.steps, 0, coded).flatten() {
            for slot in record.slots.clone() {
                let mut status = statuses[slot];
                if slot >= geometry.tiles {
                    writer.entries[slot] =
                        blocks.take(slot, &record, status, schedule, frame.number);
                    continue;
                }
                // The back end does not say whether a tile that it hid has changed, but its blocks do.
                if status == SlotStatus::HIDDEN
                    && schedule.is_spliced(slot)
                    && !(moved && reaches_a_change(geometry, slot, statuses))
                {
                    status = SlotStatus::SAME;
                }
                let (entry, is_change) = tiles.take(slot, &record, status, schedule, frame);
                writer.entries[slot] = entry;
                has_changed_tiles |= is_change;
            }
        }
        writer.write(coded, frame.budget as usize);
        if tiles.note_written(writer, frame) || has_changed_tiles {
            self.last_change = Some(frame.number);
        }
        let hidden_blocks = blocks.note_written(writer, frame.number);
        self.last =
            LastFrame { step: written.steps[0], spare: written.spare, moved, hidden_blocks };
        self.frames += 1;
        writer.frame()
    }
}

/// Whether any of the blocks that `tile` affects has changed.
fn reaches_a_change(geometry: &Geometry, tile: usize, statuses: &[SlotStatus]) -> bool {
    let band = geometry.band_of(tile);
    let plane = &geometry.planes[band.plane];
    let (columns, mut rows) = geometry.blocks_reached(band, tile);
    rows.any(|row| {
        let blocks = &statuses[plane.first_block + row * plane.blocks.0..][columns.clone()];
        blocks.iter().any(|&status| status != SlotStatus::SAME)
    })
}
