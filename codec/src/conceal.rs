//! Decides which missing slots may be shown as they were in the last frame.
//!
//! A missing tile keeps its old coefficients where the nearest coarser tile that did arrive says that
//! nothing moved. Elsewhere old detail would be a ghost, so the picture is left soft.

use crate::cpu::{Coder, InstructionSet};
use crate::geometry::{Band, Geometry, TILE, TILE_AREA};
use crate::store::{Arrival, Slots};

/// Marks the missing slots that are `outdated`, and clears the mark of every slot that arrived.
pub fn conceal(
    geometry: &Geometry,
    arrivals: &[Arrival],
    earlier: Slots<'_>,
    now: Slots<'_>,
    outdated: &mut [bool],
) {
    let coder = Coder::new(InstructionSet::best());
    let mut motion = Motion { geometry, arrivals, earlier, now, coder, judged: [None; JUDGED] };
    for (slot, outdated) in outdated.iter_mut().enumerate() {
        if arrivals[slot] != Arrival::Missing {
            *outdated = false;
        } else if *outdated || now.get(slot).is_none() {
            continue;
        } else if slot < geometry.tiles {
            let band = geometry.band_of(slot);
            let above = (band.plane, band.split + 1, band.orientation);
            *outdated = motion.moved(above, band.position(slot), false);
        } else {
            let block = geometry.block(slot);
            let quarter = (block.origin.0 / 32, block.origin.1 / 32);
            *outdated = (1..3).any(|orientation| {
                motion.moved((block.planes.start, 0, orientation), quarter, true)
            });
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
    coder: Coder,
    /// A tile, and which of its quarters moved.
    judged: [Option<(usize, [bool; 4])>; JUDGED],
}

impl Motion<'_> {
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
            // The encoder empties the tiles that exact blocks hide, so that says nothing of motion.
            Arrival::New if !under_block || self.now.get(tile).is_some() => {
                self.quarters(band, tile)[x % 2 + y % 2 * 2]
            }
            _ => self.moved((plane, split + 1, orientation), position, under_block),
        }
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
