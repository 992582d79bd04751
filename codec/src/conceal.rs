//! Decides which missing slots may be shown as they were in the last frame.
//!
//! A missing tile keeps its old coefficients where the nearest coarser tile that did arrive says that
//! nothing moved. Elsewhere old detail would be a ghost, so the picture is left soft. A missing exact
//! block is judged in the same way, but only by tiles that have just begun to change.

use crate::cpu::{Coder, InstructionSet};
use crate::geometry::{Band, Geometry, TILE, TILE_AREA};
use crate::slots::{Arrival, Slots};

/// What concealment remembers from frame to frame.
pub struct Concealer {
    /// By tile, whether it changed in the last frame that it arrived in. Blocks that were held then
    /// lie beside what moves, so its changing again says nothing of them.
    was_changing: Vec<bool>,
}

impl Concealer {
    pub fn new(geometry: &Geometry) -> Self {
        Self { was_changing: vec![false; geometry.tiles] }
    }

    /// Marks as `hidden` the missing slots that no longer fit the picture, given what the decoder
    /// held `earlier` and holds `now`.
    pub fn conceal(
        &mut self,
        geometry: &Geometry,
        arrivals: &[Arrival],
        [earlier, now]: [Slots<'_>; 2],
        hidden: &mut [bool],
    ) {
        if arrivals.contains(&Arrival::Missing) {
            let mut motion = Motion {
                geometry,
                arrivals,
                earlier,
                now,
                was_changing: &self.was_changing,
                any_moved: None,
                coder: Coder::new(InstructionSet::best()),
                judged: [None; JUDGED],
            };
            for (slot, hidden) in hidden.iter_mut().enumerate() {
                if arrivals[slot] == Arrival::Missing && !*hidden && now.get(slot).is_some() {
                    *hidden = motion.has_outdated(slot);
                }
            }
        }
        for (tile, was_changing) in self.was_changing.iter_mut().enumerate() {
            match arrivals[tile] {
                Arrival::Missing => {}
                Arrival::Unchanged => *was_changing = false,
                Arrival::New => {
                    *was_changing = now.get(tile).is_some() && earlier.get(tile) != now.get(tile);
                }
            }
        }
    }
}

/// Verdicts are remembered by slot modulo this, which spans two rows of tiles.
const JUDGED: usize = 512;

struct Motion<'a> {
    geometry: &'a Geometry,
    arrivals: &'a [Arrival],
    earlier: Slots<'a>,
    now: Slots<'a>,
    was_changing: &'a [bool],
    /// The answer of [`Self::any_moved`], once it has been asked.
    any_moved: Option<bool>,
    coder: Coder,
    /// A tile, and which of its quarters moved.
    judged: [Option<(usize, [bool; 4])>; JUDGED],
}

impl Motion<'_> {
    /// Whether the picture has moved where a missing slot lies.
    fn has_outdated(&mut self, slot: usize) -> bool {
        if slot < self.geometry.tiles {
            let band = self.geometry.band_of(slot);
            let above = (band.plane, band.split + 1, band.orientation);
            return self.moved(above, band.position(slot), false);
        }
        let block = self.geometry.block(slot);
        let quarter = (block.origin.0 / TILE, block.origin.1 / TILE);
        (1..3).any(|orientation| self.moved((block.planes.start, 0, orientation), quarter, true))
    }

    /// Whether anything moved in a quarter tile of a band, counted in quarters across and down.
    /// With no evidence at all, old data is still better than none.
    fn moved(
        &mut self,
        (plane, split, orientation): (usize, usize, usize),
        (x, y): (usize, usize),
        under_block: bool,
    ) -> bool {
        let Some(band) = self.geometry.band(plane, split, orientation) else { return false };
        let position = (x / 2, y / 2);
        let tile = band.tile_at(position);
        match self.arrivals[tile] {
            Arrival::Unchanged => false,
            Arrival::New if under_block && self.was_changing[tile] => false,
            // The encoder empties the tiles that exact blocks hide, so that says nothing of motion.
            Arrival::New if !under_block || self.now.get(tile).is_some() => {
                // A tile also comes or goes when only its step has changed.
                self.quarters(band, tile)[x % 2 + y % 2 * 2]
                    && (self.has_both_versions(tile) || self.any_moved())
            }
            _ => self.moved((plane, split + 1, orientation), position, under_block),
        }
    }

    fn has_both_versions(&self, tile: usize) -> bool {
        self.earlier.get(tile).is_some() && self.now.get(tile).is_some()
    }

    /// Whether any tile proves that this is another picture, and not the same one coded anew.
    fn any_moved(&mut self) -> bool {
        let any_moved = self.any_moved.unwrap_or_else(|| {
            self.geometry.tiles_with_bands().any(|(tile, band)| {
                self.has_both_versions(tile) && self.quarters(band, tile).contains(&true)
            })
        });
        *self.any_moved.insert(any_moved)
    }

    fn quarters(&mut self, band: &Band, tile: usize) -> [bool; 4] {
        if let Some((judged, verdict)) = self.judged[tile % JUDGED]
            && judged == tile
        {
            return verdict;
        }
        let versions = [self.earlier.get(tile), self.now.get(tile)];
        let mut verdict = [false; 4];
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
                // Differences of about a step come from quantising the same picture twice. Beyond
                // them, finer detail has lost its place once a quarter of this level has.
                let differences =
                    old.iter().zip(new).map(|(old, &new)| u64::from(old.abs_diff(new)));
                change[quarter] +=
                    differences.filter(|&difference| 4 * difference > 5 * step).sum::<u64>();
                detail[quarter] +=
                    new.iter().map(|value| u64::from(value.unsigned_abs())).sum::<u64>();
            }
            verdict = std::array::from_fn(|quarter| 4 * change[quarter] > detail[quarter]);
        }
        self.judged[tile % JUDGED] = Some((tile, verdict));
        verdict
    }
}
