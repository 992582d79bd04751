//! From the orders for exact blocks to their modes, in the order in which an encoder calls these.
//!
//! Whichever blocks turn out to have changed, the records fit the budget. The runs of blocks that are
//! ordered shown have been paid for already. Every other record is charged [`HEADS`] beside its payload.

use crate::job::{BlockStatus, Order, Orders};
use crate::quantiser::{DEFAULT_QUALITY, step_of_quality};
use crate::rate::Mode;
use crate::syntax::record::{Coding, HEAD_BYTES};

/// A record has a head of its own, and may split a run in two.
pub const HEADS: u32 = 2 * HEAD_BYTES as u32;
/// The frame step that is good enough for what moves. Bytes beyond what it takes go to exact blocks.
pub const AMPLE_STEP: u8 = step_of_quality(DEFAULT_QUALITY);

/// The mode that a block asks for, with its size yet to be counted.
pub fn wanted(order: Order, status: BlockStatus) -> Mode {
    match (order, status.has(BlockStatus::CHANGED)) {
        (Order::Show, false) => Mode::Held,
        _ if status.has(BlockStatus::EXACT_COPY) => Mode::Empty,
        (Order::Empty, _) | (Order::Offer, true) => Mode::Empty,
        (Order::Offer, false) => Mode::Offer(0),
        (Order::Update | Order::Show, _) => Mode::Block(Coding::Partial, 0),
    }
}

/// Drops all the updates if together they are too large, since exact squares in an area that is
/// otherwise coded coarsely would starve it. Returns the bytes that are taken so far.
pub fn updates(
    orders: &Orders<'_>,
    statuses: &[BlockStatus],
    motion_bytes: u32,
    blocks: &mut [Mode],
) -> u32 {
    // A held block that has changed is not shown, which may split the run that it was in.
    let is_broken = |&(&order, status): &(&Order, &BlockStatus)| {
        order == Order::Show && status.has(BlockStatus::CHANGED)
    };
    let breaks = HEADS * orders.blocks.iter().zip(statuses).filter(is_broken).count() as u32;
    let updates = update_bytes(blocks);
    let room = orders.room - motion_bytes;
    let keeps_held = breaks <= room;
    let keeps_updates = updates <= orders.update_room.min(room.saturating_sub(breaks));
    for mode in blocks {
        match mode {
            Mode::Held if !keeps_held => *mode = Mode::Empty,
            Mode::Block(..) if !keeps_updates => *mode = Mode::Empty,
            _ => {}
        }
    }
    motion_bytes + breaks * u32::from(keeps_held) + updates * u32::from(keeps_updates)
}

/// At a constant step, makes the frame lossless if its updates take little more than `tile_bytes`, which
/// is the survey's estimate for the whole residual. Otherwise drops them all. Returns which it did.
pub fn trial(orders: &Orders<'_>, tile_bytes: u32, blocks: &mut [Mode]) -> bool {
    let is_lossless =
        update_bytes(blocks) <= orders.update_room + tile_bytes / 4 * orders.tile_quarters;
    if !is_lossless {
        blocks.fill(Mode::Empty);
    }
    is_lossless
}

/// Accepts offers, in order, with what the tiles can spare of the bytes that are not `taken`. `sizes` is
/// the survey's estimate. Returns the bytes that the offers are granted, and whether any were spare.
pub fn offers(orders: &Orders<'_>, taken: u32, sizes: &[u32], blocks: &mut [Mode]) -> (u32, bool) {
    let offered =
        sum(blocks, |mode| if let Mode::Offer(bytes) = mode { Some(bytes) } else { None });
    let spare = (orders.room - taken).saturating_sub(sizes[usize::from(AMPLE_STEP)]);
    let (granted, mut total) = (offered.min(spare), 0);
    for mode in blocks {
        if let Mode::Offer(bytes) = *mode {
            total += u32::from(bytes) + HEADS;
            *mode = if total <= granted { Mode::Hidden(bytes) } else { Mode::Empty };
        }
    }
    (granted, spare > 0)
}

fn update_bytes(blocks: &[Mode]) -> u32 {
    sum(blocks, |mode| if let Mode::Block(_, bytes) = mode { Some(bytes) } else { None })
}

fn sum(modes: &[Mode], bytes: impl Fn(Mode) -> Option<u16>) -> u32 {
    modes.iter().filter_map(|&mode| bytes(mode)).map(|bytes| u32::from(bytes) + HEADS).sum()
}
