//! From orders and changes to modes, in the order in which an encoder calls these.

use super::{AMPLE_STEP, Order, Orders, SlotStatus};
use crate::geometry::Geometry;
use crate::rate::{Mode, RUNGS};

/// An exact block that changed becomes an update; a still one that is not exact may be offered.
pub fn blocks(
    geometry: &Geometry,
    orders: &Orders<'_>,
    changed: &[bool],
    modes: &mut [Mode],
    statuses: &mut [SlotStatus],
) {
    for slot in geometry.blocks() {
        statuses[slot] = if changed[slot] { SlotStatus::CHANGED } else { SlotStatus::SAME };
        modes[slot] = match (orders.slots[slot], changed[slot]) {
            (Order::Empty, _) | (Order::Code, true) => Mode::Empty,
            (Order::Code, false) => Mode::Offer(0),
            (Order::Keep | Order::Repeat(_), true) => Mode::Block(0),
            (Order::Keep, false) => Mode::Unchanged,
            (Order::Repeat(bytes), false) => Mode::Repeat(bytes),
        };
    }
}

/// Drops every update if together they are too large, so that no stale block is left over the wavelet.
pub fn updates(geometry: &Geometry, orders: &Orders<'_>, modes: &mut [Mode]) {
    let blocks = &mut modes[geometry.blocks()];
    if update_bytes(blocks) > orders.update_room {
        let updates = blocks.iter_mut().filter(|mode| matches!(mode, Mode::Block(_)));
        updates.for_each(|mode| *mode = Mode::Empty);
    }
}

/// A tile follows its order unless it changed, and costs nothing while exact blocks hide it.
pub fn tiles(
    geometry: &Geometry,
    orders: &Orders<'_>,
    changed: &[bool],
    modes: &mut [Mode],
    statuses: &mut [SlotStatus],
) {
    for (tile, band) in geometry.tiles_with_bands() {
        let hidden = || {
            let plane = &geometry.planes[band.plane];
            let (columns, mut rows) = geometry.blocks_reached(band, tile);
            rows.all(|row| {
                let blocks = &modes[plane.first_block + row * plane.blocks.0..][columns.clone()];
                blocks
                    .iter()
                    .all(|mode| matches!(mode, Mode::Unchanged | Mode::Repeat(_) | Mode::Block(_)))
            })
        };
        (modes[tile], statuses[tile]) = match (orders.slots[tile], changed[tile]) {
            (Order::Keep, false) => (Mode::Unchanged, SlotStatus::SAME),
            _ if hidden() => (Mode::Empty, SlotStatus::HIDDEN),
            // A tile with no version is coded whatever it was before.
            (_, true) | (Order::Code, _) => (Mode::Tile([0; RUNGS]), SlotStatus::CHANGED),
            (Order::Empty, false) => (Mode::Empty, SlotStatus::SAME),
            (Order::Repeat(bytes), false) => (Mode::Repeat(bytes), SlotStatus::SAME),
        };
    }
}

/// Accepts offers, in order, with what the tiles can spare. `sizes` is the survey's estimate.
///
/// Returns the bytes left for tiles, and whether they could spare any.
pub fn offers(orders: &Orders<'_>, budget: u32, sizes: &[u32], modes: &mut [Mode]) -> (u32, bool) {
    let updates = update_bytes(modes);
    let repeats = sum(modes, |mode| if let Mode::Repeat(bytes) = mode { bytes } else { 0 });
    let offered = sum(modes, |mode| if let Mode::Offer(bytes) = mode { bytes } else { 0 });
    let left = budget - updates - repeats;
    let spare = left.saturating_sub(sizes[usize::from(AMPLE_STEP)]);
    let granted = offered.min(spare).min(orders.block_room.saturating_sub(updates));
    let mut total = 0;
    for mode in modes {
        if let Mode::Offer(bytes) = *mode {
            total += u32::from(bytes);
            *mode = if total <= granted { Mode::Block(bytes) } else { Mode::Empty };
        }
    }
    (left - granted, spare > 0)
}

fn update_bytes(modes: &[Mode]) -> u32 {
    sum(modes, |mode| if let Mode::Block(bytes) = mode { bytes } else { 0 })
}

fn sum(modes: &[Mode], bytes: impl Fn(Mode) -> u16) -> u32 {
    modes.iter().map(|&mode| u32::from(bytes(mode))).sum()
}
