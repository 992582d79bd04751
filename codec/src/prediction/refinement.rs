//! How a stream's still areas turn exact, and how exact areas stay so.
//!
//! An area is exact at no cost once the reference has it, since it is then copied. Until then every frame
//! must carry it, which would send it as many times as a round trip has frames. So a block that refines a
//! still area is sent once, *hidden*: the decoder holds it and does not show it. When that very frame is
//! confirmed, later frames show it for a few bytes a run, until one of those has become the reference.
//!
//! Only an *update*, which is a change to a block that was exact, is shown at once and so sent repeatedly.

use crate::geometry::Geometry;
use crate::job::{BlockStatus, Order, Orders};
use crate::software::resolve::HEADS;
use crate::syntax::record::{Kind, Record};

/// At least one block is offered for each this many bytes of room. Offering more than can be sent only
/// wastes the time that counting them takes.
const ROOM_FOR_EACH_OFFER: u32 = 64;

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

/// What the decoder holds hidden for a block.
#[derive(Clone, Copy, Debug, Default)]
enum Hidden {
    /// Nothing that matches the source.
    #[default]
    Nothing,
    /// These frames carried it, and none of them is confirmed.
    Sent(Frames),
    /// It is known to hold the block as it is now.
    Held,
}

#[derive(Clone, Copy, Debug, Default)]
struct Block {
    hidden: Hidden,
    /// What the last frame found.
    status: BlockStatus,
    /// Whether the last frame had it exact.
    is_exact: bool,
}

impl Block {
    /// Whether it stands still and has yet to be sent. The decoder never goes back to an older frame, so
    /// a later frame's confirmation means that those that carried the block are lost.
    fn is_missing(&self, confirmed: Option<u64>) -> bool {
        let is_unsent = match self.hidden {
            Hidden::Nothing => true,
            Hidden::Sent(frames) => Some(frames.last()) < confirmed,
            Hidden::Held => false,
        };
        is_unsent && !self.is_exact && !self.status.has(BlockStatus::CHANGED)
    }
}

/// What the last frame came to, over all its blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub changed: usize,
    /// Those that changed and were left to the wavelet.
    pub changed_inexactly: usize,
    pub exact: usize,
    /// Those that were exact with no record.
    pub copied: usize,
    /// The offers that were sent, or turned out to be exact copies already.
    accepted: usize,
}

/// What decides one frame's orders, beside the blocks' own states.
#[derive(Clone, Copy)]
pub struct Situation {
    pub frame: u64,
    pub confirmed: Option<u64>,
    /// The bytes of the budget that an empty frame leaves.
    pub room: u32,
    /// Whether the tiles are likely to leave some of those.
    pub expects_spare: bool,
    /// See [`Orders::previous`].
    pub previous: Option<usize>,
}

pub struct Refinement {
    /// The slot of the first block.
    first: usize,
    blocks: Vec<Block>,
    orders: Vec<Order>,
    pub last: Summary,
}

impl Refinement {
    pub fn new(geometry: &Geometry) -> Self {
        let count = geometry.blocks().len();
        let block = Block { status: BlockStatus(BlockStatus::CHANGED), ..Block::default() };
        let last = Summary { changed: count, changed_inexactly: count, ..Summary::default() };
        Self {
            first: geometry.tiles,
            blocks: vec![block; count],
            orders: vec![Order::Empty; count],
            last,
        }
    }

    pub fn confirm(&mut self, frame: u64) {
        for block in &mut self.blocks {
            if matches!(block.hidden, Hidden::Sent(frames) if frames.contains(frame)) {
                block.hidden = Hidden::Held;
            }
        }
    }

    pub fn orders(&mut self, situation: Situation) -> Orders<'_> {
        for (order, block) in self.orders.iter_mut().zip(&self.blocks) {
            *order = if block.is_exact { Order::Update } else { Order::Empty };
        }
        let room = self.show(situation.room);
        if situation.expects_spare {
            self.offer(situation, room);
        }
        // Updates may take the whole frame only while nothing else needs it.
        let update_room = if self.last.changed_inexactly == 0 { room } else { room / 4 };
        Orders {
            blocks: &self.orders,
            previous: situation.previous,
            update_room,
            tile_quarters: 0,
            room,
        }
    }

    /// Orders the held blocks shown that the reference lacks, and returns what their runs leave of `room`.
    fn show(&mut self, mut room: u32) -> u32 {
        let is_held = |block: &Block| matches!(block.hidden, Hidden::Held);
        let is_needed =
            |block: &Block| is_held(block) && !block.status.has(BlockStatus::EXACT_COPY);
        // Runs that are showing come first, so that a falling budget does not take back what was exact.
        for is_showing in [true, false] {
            let floor = if is_showing { 0 } else { room / 2 };
            let mut start = 0;
            for run in self.blocks.chunk_by(|a, b| is_held(a) == is_held(b)) {
                let orders = &mut self.orders[start..start + run.len()];
                start += run.len();
                let ends = run.iter().position(is_needed).zip(run.iter().rposition(is_needed));
                let Some((first, last)) = ends else { continue };
                let has_shown = run.iter().any(|block| is_needed(block) && block.is_exact);
                if has_shown == is_showing && room >= floor + HEADS {
                    orders[first..=last].fill(Order::Show);
                    room -= HEADS;
                }
            }
        }
        room
    }

    /// Offers the still blocks that have yet to be sent.
    ///
    /// Once there are none, those in flight are offered again. That spares the last of them a round
    /// trip if they are lost, and reaches a decoder that takes only every other frame.
    fn offer(&mut self, Situation { frame, confirmed, .. }: Situation, room: u32) {
        let has_missing = self.blocks.iter().any(|block| block.is_missing(confirmed));
        let is_offered = |block: &Block| match block.hidden {
            _ if has_missing => block.is_missing(confirmed),
            Hidden::Sent(frames) => !block.is_exact && frames.bit(frame).is_some(),
            Hidden::Nothing | Hidden::Held => false,
        };
        let count = 1 + (room / ROOM_FOR_EACH_OFFER) as usize + 2 * self.last.accepted;
        let offered =
            self.orders.iter_mut().zip(&self.blocks).filter(|(_, block)| is_offered(block));
        offered.take(count).for_each(|(order, _)| *order = Order::Offer);
    }

    /// Takes in the records and the statuses that the back end gave frame number `frame`.
    pub fn record(
        &mut self,
        frame: u64,
        records: impl Iterator<Item = Record>,
        statuses: &[BlockStatus],
    ) {
        self.last = Summary::default();
        for record in records.filter(|record| record.slots.start >= self.first) {
            for index in record.slots.map(|slot| slot - self.first) {
                let (block, status) = (&mut self.blocks[index], statuses[index]);
                let has_changed = status.has(BlockStatus::CHANGED);
                let is_shown = matches!(record.kind, Kind::Held | Kind::Block(_));
                let is_copied = !is_shown && status.has(BlockStatus::EXACT_COPY);
                let hidden = match (block.hidden, record.kind) {
                    _ if has_changed => Hidden::Nothing,
                    (Hidden::Nothing, Kind::HiddenBlock) => Hidden::Sent(Frames::only(frame)),
                    (Hidden::Sent(frames), Kind::HiddenBlock) => Hidden::Sent(frames.with(frame)),
                    (hidden, _) => hidden,
                };
                *block = Block { hidden, status, is_exact: is_shown || is_copied };
                self.last.changed += usize::from(has_changed);
                self.last.changed_inexactly += usize::from(has_changed && !block.is_exact);
                self.last.exact += usize::from(block.is_exact);
                self.last.copied += usize::from(is_copied);
                let is_accepted = record.kind == Kind::HiddenBlock || is_copied;
                self.last.accepted +=
                    usize::from(is_accepted && self.orders[index] == Order::Offer);
            }
        }
    }
}
