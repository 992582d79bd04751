//! What the encoder has sent in each slot, and which of that the decoder has confirmed.
//!
//! A slot's version is sent in every frame, byte for byte, until one of those frames is confirmed.
//! Whatever the decoder has received since, it then holds that version, so "unchanged" is safe.

use std::ops::Range;

use super::{Order, Orders, Outcome};
use crate::backend::Written;
use crate::geometry::Geometry;
use crate::syntax::frame::HEADER_BYTES;
use crate::syntax::record::{HEAD_BYTES, Kind, Records};

/// A still tile is coded again once the moving ones are this many step codes finer.
const REFINE_AFTER: u8 = 4;

/// What a slot was last sent as.
#[derive(Clone, Debug, Default)]
struct Version {
    /// The first frame that carried it, or none if the slot holds nothing worth keeping.
    since: Option<u64>,
    /// A tile's frame step.
    step: u8,
    /// The budget of the frame that first carried it.
    budget: u32,
    /// Its payload in the last frame, if that carried it. Its length holds either way.
    payload: Range<usize>,
    /// Whether the slot was the same in the last frame as in the one before.
    still: bool,
}

pub struct History {
    geometry: Geometry,
    versions: Vec<Version>,
    orders: Vec<Order>,
    last_frame: Vec<u8>,
    /// The number of the next frame.
    frames: u64,
    confirmed: Option<u64>,
    /// The last frame that changed what any slot holds.
    last_change: Option<u64>,
    /// The last frame's coarser step, and whether its tiles had bytes to spare.
    step: u8,
    spare: bool,
    /// The budget of the frame in hand.
    budget: u32,
}

impl History {
    pub fn new(geometry: &Geometry, capacity: usize) -> Self {
        Self {
            geometry: geometry.clone(),
            versions: vec![Version::default(); geometry.slots],
            orders: vec![Order::Empty; geometry.slots],
            last_frame: Vec::with_capacity(capacity),
            frames: 0,
            confirmed: None,
            last_change: None,
            step: u8::MAX,
            spare: false,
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
        }
    }

    /// Whether the decoder is known to hold the last picture exactly. The frames still in flight must
    /// change nothing, not even a hidden tile, or losing part of one could make it conceal good blocks.
    pub fn settled(&self) -> bool {
        self.last_change <= self.confirmed
            && self.versions[self.geometry.blocks()].iter().all(|version| self.held(version))
    }

    fn held(&self, version: &Version) -> bool {
        version.since.is_some() && version.since <= self.confirmed
    }

    /// The orders for a frame with `budget` bytes of records.
    pub fn orders(&mut self, budget: u32) -> Orders<'_> {
        self.budget = budget;
        let (tiles, blocks) = (0..self.geometry.tiles, self.geometry.blocks());
        self.orders[tiles.clone()].fill(Order::Code);
        self.orders[blocks.clone()].fill(Order::Empty);
        // Any mix of changes can make every slot start a record. A budget that cannot pay for that
        // gets an independent frame.
        let Some(mut room) = budget.checked_sub((HEAD_BYTES * self.geometry.slots) as u32) else {
            return Orders { slots: &self.orders, patch_room: 0, block_room: 0 };
        };

        // Exact blocks in flight leave a quarter of the budget for whatever starts to move.
        let mut block_room = room.min(budget / 4 * 3);
        for slot in blocks {
            let version = &self.versions[slot];
            let bytes = version.payload.len() as u32;
            self.orders[slot] = match version.since {
                Some(_) if self.held(version) => Order::Keep,
                Some(_) if bytes <= block_room => {
                    (block_room, room) = (block_room - bytes, room - bytes);
                    Order::Repeat(bytes as u16)
                }
                _ if self.spare && version.still => Order::Code,
                _ => Order::Empty,
            };
        }

        self.forget_outgrown_tiles();
        self.keep_or_refine_tiles(budget);
        room -= self.repeat_tiles(room.saturating_sub(budget / 16), budget);
        let patch_room = room.min(budget / 4);
        Orders { slots: &self.orders, patch_room, block_room: room.min(block_room) }
    }

    /// Once the budget has grown by half, as it does when a stream starts, coding a tile afresh beats
    /// keeping it, even if all the others are coded afresh too.
    fn forget_outgrown_tiles(&mut self) {
        for version in self.versions[..self.geometry.tiles].iter_mut().filter(|_| !self.spare) {
            if version.step >= self.step && version.budget <= self.budget / 3 * 2 {
                version.since = None;
            }
        }
    }

    /// Keeps the tiles that the decoder holds, but for a few that have fallen behind the moving ones.
    fn keep_or_refine_tiles(&mut self, budget: u32) {
        // With bytes to spare, going straight to exact blocks is quicker.
        let mut allowance = if self.spare { 0 } else { budget as usize / 8 };
        for (tile, version) in self.versions[..self.geometry.tiles].iter().enumerate() {
            let behind = version.step.saturating_sub(self.step) >= REFINE_AFTER;
            if !self.held(version) {
                continue;
            } else if behind && allowance > 0 {
                allowance = allowance.saturating_sub(HEAD_BYTES + version.payload.len());
            } else {
                self.orders[tile] = Order::Keep;
            }
        }
    }

    /// Orders unconfirmed tiles repeated as far as `room` allows, and returns the bytes for that.
    fn repeat_tiles(&mut self, room: u32, budget: u32) -> u32 {
        let confirmed = self.confirmed;
        let tiles = self.versions[..self.geometry.tiles].iter().enumerate();
        let unconfirmed = tiles.filter(|(_, version)| version.since > confirmed);
        // After the budget has fallen, repeating some tiles would starve the others.
        let wanted: usize = unconfirmed.clone().map(|(_, version)| version.payload.len()).sum();
        if wanted > budget as usize / 8 * 9 {
            return 0;
        }
        let mut used = 0;
        // Tiles that changed last time will most likely change again, so they come second.
        for still in [true, false] {
            for (tile, version) in unconfirmed.clone().filter(|(_, version)| version.still == still)
            {
                let with_step = version.payload.len() as u32 + 1;
                if version.payload.is_empty() {
                    self.orders[tile] = Order::Empty;
                } else if used + with_step <= room {
                    self.orders[tile] = Order::Repeat(with_step as u16);
                    used += with_step;
                }
            }
        }
        used
    }

    /// Fills the room that `frame` leaves for repeats, and remembers what it says.
    pub fn record(&mut self, frame: &mut [u8], written: &Written, outcomes: &[Outcome]) {
        let (mut slot, mut offset) = (0, HEADER_BYTES);
        while let Some(Ok(record)) =
            Records::new(&self.geometry, written.steps, slot, &frame[offset..written.end]).next()
        {
            let payload = offset + record.payload.start..offset + record.payload.end;
            (slot, offset) = (record.slots.end, payload.end);
            for slot in record.slots {
                let version = &mut self.versions[slot];
                let same = outcomes[slot] == Outcome::SAME;
                let is_block = slot >= self.geometry.tiles;
                match self.orders[slot] {
                    Order::Keep if same => {}
                    Order::Empty if same && !is_block => {}
                    Order::Repeat(_) if same => {
                        frame[payload.clone()]
                            .copy_from_slice(&self.last_frame[version.payload.clone()]);
                        if record.kind == Kind::SteppedTile {
                            frame[payload.start - 1] = version.step;
                        }
                        version.payload = payload.clone();
                    }
                    _ => {
                        let void =
                            outcomes[slot] == Outcome::HIDDEN || is_block && record.kind.is_run();
                        if !void || !version.payload.is_empty() {
                            self.last_change = Some(self.frames);
                        }
                        version.since = (!void).then_some(self.frames);
                        version.budget = self.budget;
                        (version.step, version.payload) = (record.step, payload.clone());
                    }
                }
                version.still = same;
            }
        }
        self.last_frame.clear();
        self.last_frame.extend_from_slice(&frame[..written.end]);
        (self.step, self.spare) = (written.steps[0], written.spare);
        self.frames += 1;
    }
}
