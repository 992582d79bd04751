//! Concealment that decodes only the tiles that it needs to. `reference/conceal.rs` explains the rule.

use super::{Coder, InstructionSet};
use crate::conceal::{Evidence, exceeds_noise, has_moved};
use crate::geometry::{Band, TILE, TILE_AREA};
use crate::slots::Arrival;

/// How many tiles' results are cached. Two rows of missing tiles ask about the same row of coarser
/// tiles, and no such row is longer than this.
const CACHED_TILES: usize = 512;

/// See [`Conceal`](crate::conceal::Conceal).
pub fn conceal(evidence: Evidence<'_>, hidden: &mut [bool]) {
    let coder = Coder::new(InstructionSet::best());
    let mut detector =
        MotionDetector { evidence, is_new_picture: None, coder, cache: [None; CACHED_TILES] };
    for (slot, hidden) in hidden.iter_mut().enumerate() {
        if evidence.arrivals[slot] == Arrival::Missing
            && !*hidden
            && evidence.now.get(slot).is_some()
        {
            *hidden = detector.slot_moved(slot);
        }
    }
}

/// A quarter of a tile, by its band and by its column and row among that band's quarters.
#[derive(Clone, Copy)]
struct Quarter {
    plane: usize,
    split: usize,
    orientation: usize,
    position: (usize, usize),
}

struct MotionDetector<'a> {
    evidence: Evidence<'a>,
    /// The answer of [`Self::is_new_picture`], once it has been asked.
    is_new_picture: Option<bool>,
    coder: Coder,
    /// A tile and which of its quarters moved, at the tile's slot modulo the cache's size.
    cache: [Option<(usize, [bool; 4])>; CACHED_TILES],
}

impl MotionDetector<'_> {
    /// Whether the picture has moved where a missing slot lies.
    fn slot_moved(&mut self, slot: usize) -> bool {
        let geometry = self.evidence.geometry;
        if slot < geometry.tiles {
            let band @ &Band { plane, split, orientation, .. } = geometry.band_of(slot);
            let position = band.position(slot);
            return self
                .place_moved(Quarter { plane, split: split + 1, orientation, position }, false);
        }
        let block = geometry.block(slot);
        let (plane, position) =
            (block.planes.start, (block.origin.0 / TILE, block.origin.1 / TILE));
        (1..=2).any(|orientation| {
            self.place_moved(Quarter { plane, split: 0, orientation, position }, true)
        })
    }

    /// Asks this quarter, or if its tile cannot tell, the coarser one over the same place.
    fn place_moved(&mut self, quarter: Quarter, is_block: bool) -> bool {
        let Evidence { geometry, arrivals, now, was_changing, .. } = self.evidence;
        let Quarter { plane, split, orientation, position: (x, y) } = quarter;
        let Some(band) = geometry.band(plane, split, orientation) else { return false };
        let position = (x / 2, y / 2);
        let tile = band.tile_at(position);
        match arrivals[tile] {
            Arrival::Unchanged => false,
            Arrival::New if is_block && was_changing[tile] => false,
            Arrival::New if !is_block || now.get(tile).is_some() => {
                self.moved_quarters(band, tile)[x % 2 + y % 2 * 2]
                    && (self.is_in_both(tile) || self.is_new_picture())
            }
            _ => self.place_moved(Quarter { split: split + 1, position, ..quarter }, is_block),
        }
    }

    fn is_in_both(&self, tile: usize) -> bool {
        self.evidence.earlier.get(tile).is_some() && self.evidence.now.get(tile).is_some()
    }

    /// Whether any tile proves that this is another picture, and not the same one coded anew.
    fn is_new_picture(&mut self) -> bool {
        let is_new = self.is_new_picture.unwrap_or_else(|| {
            self.evidence.geometry.tiles_with_bands().any(|(tile, band)| {
                self.is_in_both(tile) && self.moved_quarters(band, tile).contains(&true)
            })
        });
        *self.is_new_picture.insert(is_new)
    }

    fn moved_quarters(&mut self, band: &Band, tile: usize) -> [bool; 4] {
        if let Some((cached, moved)) = self.cache[tile % CACHED_TILES]
            && cached == tile
        {
            return moved;
        }
        let versions = [self.evidence.earlier.get(tile), self.evidence.now.get(tile)];
        let mut moved = [false; 4];
        if versions[0] != versions[1] {
            let steps = versions.iter().flatten().map(|&(step, _)| band.scale.step(step));
            let step = u64::from(steps.max().unwrap_or(0));
            let [old, new] = versions.map(|version| {
                let mut values = [0i32; TILE_AREA];
                let coded = version.map(|(step, payload)| (band.scale.step(step), payload));
                self.coder.read_tile(coded, &mut values, TILE);
                values
            });
            let (mut change, mut detail) = ([0; 4], [0; 4]);
            for (half_row, (old, new)) in old.chunks(TILE / 2).zip(new.chunks(TILE / 2)).enumerate()
            {
                let quarter = half_row % 2 + half_row / TILE * 2;
                let differences =
                    old.iter().zip(new).map(|(old, &new)| u64::from(old.abs_diff(new)));
                change[quarter] +=
                    differences.filter(|&difference| exceeds_noise(difference, step)).sum::<u64>();
                detail[quarter] +=
                    new.iter().map(|value| u64::from(value.unsigned_abs())).sum::<u64>();
            }
            moved = std::array::from_fn(|quarter| has_moved(change[quarter], detail[quarter]));
        }
        self.cache[tile % CACHED_TILES] = Some((tile, moved));
        moved
    }
}
