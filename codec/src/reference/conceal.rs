//! The rule of concealment, with nothing skipped or cached.

use super::bits::BitReader;
use super::tree;
use crate::conceal::{Evidence, exceeds_noise, has_moved};
use crate::geometry::{TILE, TILE_AREA};
use crate::quantiser::rebuild;
use crate::slots::Arrival;

/// See [`Conceal`](crate::conceal::Conceal).
pub fn conceal(evidence: Evidence<'_>, hidden: &mut [bool]) {
    let Evidence { geometry, arrivals, earlier, now, was_changing } = evidence;
    let moved: Vec<_> = (0..geometry.tiles).map(|tile| moved_quarters(evidence, tile)).collect();

    // A tile also appears or vanishes when the same picture is coded at another step. That counts as
    // motion only if some tile that is in both frames shows that the picture is another one.
    let is_in_both = |tile: usize| earlier.get(tile).is_some() && now.get(tile).is_some();
    let is_new_picture =
        (0..geometry.tiles).any(|tile| is_in_both(tile) && moved[tile].contains(&true));

    // Asks ever coarser tiles, from `first_split` on, until one can tell whether the place has moved.
    // At each split the place is one quarter of a tile, whose column and row in the band are `x` and `y`.
    let place_moved = |slot, plane, first_split, orientation, (mut x, mut y): (usize, usize)| {
        let is_block = slot >= geometry.tiles;
        for band in (first_split..).map_while(|split| geometry.band(plane, split, orientation)) {
            let tile = band.tile_at((x / 2, y / 2));
            match arrivals[tile] {
                Arrival::Missing => {}
                Arrival::Unchanged => return false,
                // A block that was held while this tile changed lies beside what moves, not under it.
                Arrival::New if is_block && was_changing[tile] => return false,
                // The encoder empties the tiles that exact blocks hide, which says nothing of motion.
                Arrival::New if is_block && now.get(tile).is_none() => {}
                Arrival::New => {
                    return moved[tile][x % 2 + y % 2 * 2] && (is_in_both(tile) || is_new_picture);
                }
            }
            (x, y) = (x / 2, y / 2);
        }
        // With no evidence at all, old data is still better than none.
        false
    };

    for slot in 0..geometry.slots {
        if arrivals[slot] != Arrival::Missing || now.get(slot).is_none() {
            continue;
        }
        hidden[slot] |= if slot < geometry.tiles {
            let band = geometry.band_of(slot);
            place_moved(slot, band.plane, band.split + 1, band.orientation, band.position(slot))
        } else {
            // A block is judged by the horizontal and the vertical detail of its first plane.
            let block = geometry.block(slot);
            let place = (block.origin.0 / TILE, block.origin.1 / TILE);
            (1..=2).any(|orientation| place_moved(slot, block.planes.start, 0, orientation, place))
        };
    }
}

/// For each 16x16 quarter of a tile, in Z order, whether it has moved since the earlier frame.
fn moved_quarters(Evidence { geometry, earlier, now, .. }: Evidence<'_>, tile: usize) -> [bool; 4] {
    let [(old, old_step), (new, new_step)] = [earlier, now].map(|slots| {
        let Some((frame_step, payload)) = slots.get(tile) else { return ([0; TILE_AREA], 0) };
        let step = geometry.band_of(tile).scale.step(frame_step);
        (tree::read(&mut BitReader::new(payload)).map(|value| rebuild(value, step)), step)
    });
    let (mut change, mut detail) = ([0; 4], [0; 4]);
    for index in 0..TILE_AREA {
        let quarter = index / (TILE_AREA / 4);
        let difference = old[index].abs_diff(new[index]).into();
        if exceeds_noise(difference, old_step.max(new_step).into()) {
            change[quarter] += difference;
        }
        detail[quarter] += u64::from(new[index].unsigned_abs());
    }
    std::array::from_fn(|quarter| has_moved(change[quarter], detail[quarter]))
}
