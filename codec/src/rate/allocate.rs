//! Chooses each tile's rung so as to fill the budget, and lays the records out.

use std::ops::Range;

use super::{GOLDEN, RUNGS};
use crate::geometry::Geometry;
use crate::syntax::framing::Written;
use crate::syntax::record::{Coding, Kind, PAGE_SLOTS};

/// Tiles move to the next rung in this many batches.
const BATCHES: usize = 256;
/// A position counts the batches that have moved, from 0, where no tile is coded at all.
const POSITIONS: usize = RUNGS * BATCHES + 1;

/// What is to become of a slot in this frame. Sizes are the bytes after the record's head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Empty,
    /// An exact block that the decoder holds is shown.
    Held,
    /// A tile, with its size at each rung, or zero where it quantises to nothing.
    Tile([u16; RUNGS]),
    /// An exact block.
    Block(Coding, u16),
    /// An exact block that is sent hidden.
    Hidden(u16),
    /// The same, if the budget has room for it.
    Offer(u16),
}

impl Mode {
    /// Whether the frame shows an exact block in the slot.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Held | Self::Block(..))
    }
}

/// Where a back end must write a payload.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub slot: u32,
    pub offset: u32,
    pub bytes: u16,
    /// A tile's frame step, or the number of a block's [`Coding`].
    pub step: u8,
}

impl Placement {
    /// The payload's place in the frame.
    pub fn payload(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + usize::from(self.bytes)
    }
}

/// The records that [`allocate`] is to lay out.
pub struct Request {
    pub slots: Range<usize>,
    /// The offset in the frame of the first record.
    pub start: usize,
    /// The frame steps to choose among.
    pub ladder: [u8; RUNGS],
    /// The most bytes for the records. With a budget, the tiles have been counted at every rung of the
    /// ladder. Without one they have been counted at the first, which they all get.
    pub budget: Option<u32>,
}

/// The slots of one frame, seen at any position on the way from no tiles to the finest rung.
struct Allocation<'a> {
    geometry: &'a Geometry,
    modes: &'a [Mode],
    end: usize,
    head_bytes: usize,
}

impl Allocation<'_> {
    /// The position at which `slot` reaches `rung`.
    fn arrival(&self, slot: usize, rung: usize) -> usize {
        let batch = match rung {
            // When even the coarsest rung is too large, the finest bands are the ones to drop.
            0 => slot.min(self.geometry.tiles - 1) * BATCHES / self.geometry.tiles,
            _ => ((slot as u32).wrapping_mul(GOLDEN) >> 24) as usize,
        };
        rung * BATCHES + batch + 1
    }

    /// The kind and body size of the slot's record when it has reached this many rungs. With none,
    /// a tile is left empty.
    #[inline(always)]
    fn state(&self, slot: usize, climbed: usize) -> (Kind, u16) {
        match self.modes[slot] {
            Mode::Held => (Kind::Held, 0),
            Mode::Block(coding, bytes) => (Kind::Block(coding), bytes),
            Mode::Hidden(bytes) => (Kind::HiddenBlock, bytes),
            Mode::Tile(sizes) if climbed > 0 && sizes[climbed - 1] > 0 => {
                (Kind::CoarseTile, sizes[climbed - 1])
            }
            Mode::Empty | Mode::Offer(_) | Mode::Tile(_) => (Kind::Empty, 0),
        }
    }

    /// The bytes that the slot adds, given its own and the next slot's allocation. A run's record is
    /// charged to its last slot.
    #[inline(always)]
    fn cost(&self, slot: usize, climbed: usize, next_climbed: usize) -> i64 {
        let (kind, bytes) = self.state(slot, climbed);
        let next = slot + 1;
        let breaks =
            next == self.end || next == self.geometry.tiles || next.is_multiple_of(PAGE_SLOTS);
        if kind.is_run() && !breaks && self.state(next, next_climbed).0 == kind {
            return 0;
        }
        self.head_bytes as i64 + i64::from(bytes)
    }

    /// The bytes of all the records at each position.
    fn tabulate(&self, slots: Range<usize>) -> [i64; POSITIONS] {
        // How many more bytes each position takes than the one before it.
        let mut gains = [0; POSITIONS];
        for slot in slots {
            let mut cost = self.cost(slot, 0, 0);
            gains[0] += cost;
            for rung in 0..if slot < self.geometry.tiles { RUNGS } else { 0 } {
                let (own, next) = (self.arrival(slot, rung), self.arrival(slot + 1, rung));
                let between = self.cost(
                    slot,
                    rung + usize::from(own <= next),
                    rung + usize::from(next <= own),
                );
                let after = self.cost(slot, rung + 1, rung + 1);
                gains[own.min(next)] += between - cost;
                gains[own.max(next)] += after - between;
                cost = after;
            }
        }
        let mut total = 0;
        gains.map(|gain| {
            total += gain;
            total
        })
    }
}

/// Writes the head of each record into `frame`, and lists the payloads that must follow.
pub fn allocate(
    geometry: &Geometry,
    request: &Request,
    modes: &[Mode],
    placements: &mut Vec<Placement>,
    frame: &mut [u8],
) -> Written {
    let Request { ladder, budget, .. } = *request;
    let head_bytes = geometry.parameters.framing().head_bytes();
    let allocation = Allocation { geometry, modes, end: request.slots.end, head_bytes };
    let position = budget.map_or(BATCHES, |budget| {
        let sizes = allocation.tabulate(request.slots.clone());
        sizes.iter().rposition(|&bytes| bytes <= budget.into()).unwrap_or(0)
    });
    let top = position.saturating_sub(1) / BATCHES;
    let climbed = |slot: usize| top + usize::from(allocation.arrival(slot, top) <= position);
    let steps = [ladder[top.saturating_sub(1)], ladder[top]];

    placements.clear();
    let mut offset = request.start;
    for slot in request.slots.clone() {
        let rungs = climbed(slot);
        let cost = allocation.cost(slot, rungs, climbed(slot + 1)) as usize;
        if cost == 0 {
            continue;
        }
        let (kind, bytes) = allocation.state(slot, rungs);
        let fine = kind == Kind::CoarseTile && rungs > top;
        let kind = if fine { Kind::FineTile } else { kind };
        let head = kind.head(if kind.is_run() { slot } else { bytes.into() });
        frame[offset..][..head_bytes].copy_from_slice(&head[..head_bytes]);
        if !kind.is_run() {
            let step = match kind {
                Kind::Block(coding) => coding as u8,
                Kind::HiddenBlock => Coding::Alone as u8,
                _ => steps[usize::from(fine)],
            };
            let offset = (offset + head_bytes) as u32;
            placements.push(Placement { slot: slot as u32, offset, bytes, step });
        }
        offset += cost;
    }
    Written { end: offset, steps, spare: false }
}
