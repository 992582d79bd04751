//! From orders and changes to fates, in the order in which an encoder calls these.

use super::{AMPLE_STEP, Order, Orders, Outcome};
use crate::geometry::Geometry;
use crate::rate::{Fate, RUNGS};

/// An exact block that changed becomes a patch; a still one that is not exact may be offered.
pub fn blocks(
    geometry: &Geometry,
    orders: &Orders<'_>,
    changed: &[bool],
    fates: &mut [Fate],
    outcomes: &mut [Outcome],
) {
    for slot in geometry.blocks() {
        outcomes[slot] = if changed[slot] { Outcome::CHANGED } else { Outcome::SAME };
        fates[slot] = match (orders.slots[slot], changed[slot]) {
            (Order::Empty, _) | (Order::Code, true) => Fate::Empty,
            (Order::Code, false) => Fate::Offer(0),
            (Order::Keep | Order::Repeat(_), true) => Fate::Block(0),
            (Order::Keep, false) => Fate::Unchanged,
            (Order::Repeat(bytes), false) => Fate::Repeat(bytes),
        };
    }
}

/// Drops every patch if together they are too large, so that no stale block is left over the wavelet.
pub fn patches(geometry: &Geometry, orders: &Orders<'_>, fates: &mut [Fate]) {
    let blocks = &mut fates[geometry.blocks()];
    if patch_bytes(blocks) > orders.patch_room {
        let patches = blocks.iter_mut().filter(|fate| matches!(fate, Fate::Block(_)));
        patches.for_each(|fate| *fate = Fate::Empty);
    }
}

/// A tile follows its order unless it changed, and costs nothing while exact blocks hide it.
pub fn tiles(
    geometry: &Geometry,
    orders: &Orders<'_>,
    changed: &[bool],
    fates: &mut [Fate],
    outcomes: &mut [Outcome],
) {
    for (tile, band) in geometry.tiles_with_bands() {
        let hidden = || {
            let plane = &geometry.planes[band.plane];
            let (columns, mut rows) = geometry.blocks_reached(band, tile);
            rows.all(|row| {
                let blocks = &fates[plane.first_block + row * plane.blocks.0..][columns.clone()];
                blocks
                    .iter()
                    .all(|fate| matches!(fate, Fate::Unchanged | Fate::Repeat(_) | Fate::Block(_)))
            })
        };
        (fates[tile], outcomes[tile]) = match (orders.slots[tile], changed[tile]) {
            (Order::Keep, false) => (Fate::Unchanged, Outcome::SAME),
            _ if hidden() => (Fate::Empty, Outcome::HIDDEN),
            // A tile with no version is coded whatever it was before.
            (_, true) | (Order::Code, _) => (Fate::Tile([0; RUNGS]), Outcome::CHANGED),
            (Order::Empty, false) => (Fate::Empty, Outcome::SAME),
            (Order::Repeat(bytes), false) => (Fate::Repeat(bytes), Outcome::SAME),
        };
    }
}

/// Accepts offers, in order, with what the tiles can spare. `sizes` is the survey's estimate.
///
/// Returns the bytes left for tiles, and whether they could spare any.
pub fn offers(orders: &Orders<'_>, budget: u32, sizes: &[u32], fates: &mut [Fate]) -> (u32, bool) {
    let patches = patch_bytes(fates);
    let repeats = sum(fates, |fate| if let Fate::Repeat(bytes) = fate { bytes } else { 0 });
    let offered = sum(fates, |fate| if let Fate::Offer(bytes) = fate { bytes } else { 0 });
    let left = budget - patches - repeats;
    let spare = left.saturating_sub(sizes[usize::from(AMPLE_STEP)]);
    let granted = offered.min(spare).min(orders.block_room.saturating_sub(patches));
    let mut total = 0;
    for fate in fates {
        if let Fate::Offer(bytes) = *fate {
            total += u32::from(bytes);
            *fate = if total <= granted { Fate::Block(bytes) } else { Fate::Empty };
        }
    }
    (left - granted, spare > 0)
}

fn patch_bytes(fates: &[Fate]) -> u32 {
    sum(fates, |fate| if let Fate::Block(bytes) = fate { bytes } else { 0 })
}

fn sum(fates: &[Fate], bytes: impl Fn(Fate) -> u16) -> u32 {
    fates.iter().map(|&fate| u32::from(bytes(fate))).sum()
}
