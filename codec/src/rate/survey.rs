//! Estimates a frame's size at every step from one look at its coefficients.
//!
//! A tree's size is very nearly a sum over its nodes: about four bits for a node that is not zero,
//! three more for each further bit of its length, and a sign for each value. A node's length follows
//! from the largest coefficient under it, so a histogram of those gives the size at every step.
//!
//! Nodes below the 8x8 subtiles are too many to look at, so one coefficient of each subtile is sampled,
//! with the quad and the group around it. `estimate.glsl` and `ladder.glsl` have the same constants.

use super::{GOLDEN, RUNGS};
use crate::quantiser::{DeadZone, StepScale};
use crate::syntax::framing::SizeModel;

/// The number of step codes.
const STEPS: usize = 256;
/// The 8x8 subtiles in a tile.
const SUBTILES: usize = 16;
/// The bits that number the 64 coefficients of a subtile.
const SAMPLE_BITS: u32 = 6;

/// Sizes and step codes are in eighths of an octave, so this much is one bit of length.
const OCTAVE: i32 = 8;
/// A node stops being zero while the step is still a little larger than its largest coefficient,
/// because of the quantiser's rounding and thresholds. This is how much larger for a group, or any
/// node above one: it needs 7/8 of a step.
const GROUP_LEAD: usize = 1;
/// The same for a quad, which needs 3/4 of a step.
const QUAD_LEAD: usize = 3;
/// The same for one value, which needs 0.64 of a step.
const VALUE_LEAD: usize = 5;
/// A node gains its second bit of length when the step is this much smaller than its largest
/// coefficient.
const SECOND_BIT_LAG: i32 = 7;
/// In a residual every node appears this much later.
pub const RESIDUAL_LAG: u8 = 1;
/// A residual's tile is left out until its largest magnitude is 2, which is this much later than it
/// would appear in a picture.
pub const RESIDUAL_TILE_LAG: u8 = 7;
/// PyroWave codes a subtile or a block only if that is worth its header. For a lone large
/// coefficient, that takes a step this much smaller than the coefficient.
const LONE_LAG: i32 = 8;
/// The same for a subtile with many coefficients of like size, which share the cost of its header.
const DENSE_LAG: i32 = 5;
/// A subtile's largest coefficient counts as lone if the sampled group's is this much smaller.
const LONE_MARGIN: i32 = 16;
/// PyroWave's syntax lets a cell be at most three bits shorter than its subtile.
const CELL_SPREAD: i32 = 24;
/// PyroWave rounds magnitudes down, so a cell gains each further bit this much later than a tree's
/// node.
const CELL_LAG: i32 = 2;
/// Like `VALUE_LEAD`, for PyroWave, where a value needs 13/16 of a step.
const CELL_VALUE_LEAD: i32 = 2;

/// The estimate can be wrong about what the patterns cost, so the outer rungs aim at the budget
/// less and plus this fraction of it.
const MARGIN_DIVISOR: u32 = 8;
/// The estimate also rounds sizes to whole steps, so the coarse rung goes this many steps further
/// out.
const COARSE_EXTRA_STEPS: usize = 1;
/// The same for the fine rung.
const FINE_EXTRA_STEPS: usize = 2;

/// The bits that a kind of node takes.
struct Cost {
    /// When it stops being zero.
    first: i32,
    /// For each further bit of its length.
    further: i32,
}

/// A tree's root, with its record's head and the padding to a whole byte.
const ROOT: Cost = Cost { first: 28, further: 4 };
/// A node for a quarter of a tile or for a subtile.
const INNER: Cost = Cost { first: 4, further: 3 };
/// The four groups of a subtile, which the sampled one stands for.
const SAMPLED_GROUPS: Cost = Cost { first: 15, further: 12 };
/// Its sixteen quads.
const SAMPLED_QUADS: Cost = Cost { first: 58, further: 48 };
/// Its 64 signs.
const SAMPLED_SIGNS: Cost = Cost { first: 64, further: 0 };
/// A PyroWave block's header, and its padding to a whole word.
const PYROWAVE_BLOCK: Cost = Cost { first: 80, further: 0 };
/// The three bytes that describe a subtile in such a block.
const PYROWAVE_SUBTILE: Cost = Cost { first: 24, further: 0 };
/// Half of a subtile's eight cells, each of which takes a byte for each bit plane.
const PYROWAVE_CELLS: Cost = Cost { first: 32, further: 32 };

/// Which of the 64 coefficients in the `subtile`th 8x8 subtile of `tile` stands for them all.
pub fn sampled_index(tile: usize, subtile: usize) -> usize {
    (((SUBTILES * tile + subtile) as u32).wrapping_mul(GOLDEN) >> (32 - SAMPLE_BITS)) as usize
}

/// Eight times the binary logarithm of a coefficient, plus [`Self::ONE`]. A zero's is 0, which is
/// below every step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(u8);

impl Size {
    const ONE: i32 = 8;

    /// The size of `value`, which is below 2^24 as every coefficient of a picture is.
    #[inline]
    pub fn of(value: u32) -> Self {
        // The conversion is exact, and unlike counting leading zeros it vectorises. This keeps the
        // octave and the four bits after the leading one, which round to eighths within the octave.
        let sixteenths = ((value as i32 as f32).to_bits() >> 19) as i32;
        let eighths = ((sixteenths + 1) >> 1).min(sixteenths >> 1 | 7);
        Self((eighths - 8 * 127 + Self::ONE).max(0) as u8)
    }
}

/// What the survey looks at in a tile. For each 8x8 subtile in Z order, these are the sizes of its largest
/// coefficient, of the largest in the group and in the quad around its sampled one, and of that one.
pub type Samples = [[Size; 4]; SUBTILES];

/// Lowers a tile's sizes by as much as a residual's wider dead zone delays them.
#[inline]
fn widen(samples: Samples) -> Samples {
    let root = samples.iter().fold(0, |root, sizes| root.max(sizes[0].0));
    let most = root.saturating_sub(RESIDUAL_TILE_LAG);
    samples.map(|sizes| sizes.map(|size| Size(size.0.saturating_sub(RESIDUAL_LAG).min(most))))
}

/// The nodes of one band, counted by size.
struct Histograms {
    roots: [i32; STEPS],
    inner: [i32; STEPS],
    groups: [i32; STEPS],
    quads: [i32; STEPS],
    /// These two are counted by the size of the step at which they stop being zero.
    new_quads: [i32; STEPS],
    new_signs: [i32; STEPS],
}

impl Default for Histograms {
    fn default() -> Self {
        let none = [0; STEPS];
        Self {
            roots: none,
            inner: none,
            groups: none,
            quads: none,
            new_quads: none,
            new_signs: none,
        }
    }
}

impl Histograms {
    /// Counts a tile's nodes by the largest coefficient under each.
    #[inline]
    fn add_tile(&mut self, samples: &Samples) {
        let mut root = Size::default();
        for subtiles in samples.as_chunks::<4>().0 {
            let mut quarter = Size::default();
            for &[largest, sample @ ..] in subtiles {
                self.inner[usize::from(largest.0)] += 1;
                self.add_sample(sample);
                quarter = quarter.max(largest);
            }
            self.inner[usize::from(quarter.0)] += 1;
            root = root.max(quarter);
        }
        self.roots[usize::from(root.0)] += 1;
    }

    /// Counts the groups, quads and signs of an 8x8 subtile, from the largest coefficient in the group
    /// and in the quad around its sampled coefficient, and from that coefficient.
    #[inline]
    fn add_sample(&mut self, largest: [Size; 3]) {
        let [group, quad, coefficient] = largest.map(|size| usize::from(size.0));
        // None can stop being zero before its parent does.
        let quad_appears = (group + GROUP_LEAD).min(quad + QUAD_LEAD);
        self.groups[group] += 1;
        self.quads[quad] += 1;
        self.new_quads[quad_appears] += 1;
        self.new_signs[quad_appears.min(coefficient + VALUE_LEAD)] += 1;
    }
}

/// Bits that appear as the frame's step code falls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survey {
    /// Bits that appear once, at this step.
    once: [i32; STEPS],
    /// Bits that appear at this step and again at every octave below it.
    each_octave: [i32; STEPS],
}

impl Default for Survey {
    fn default() -> Self {
        Self { once: [0; STEPS], each_octave: [0; STEPS] }
    }
}

impl Survey {
    /// Adds tiles of one band, by the model of their syntax.
    pub fn add(
        &mut self,
        model: SizeModel,
        scale: &StepScale,
        tiles: impl Iterator<Item = Samples>,
    ) {
        match model {
            SizeModel::Tree => {
                let mut histograms = Histograms::default();
                match scale.dead_zone {
                    DeadZone::Picture => tiles.for_each(|samples| histograms.add_tile(&samples)),
                    DeadZone::Residual => {
                        tiles.for_each(|samples| histograms.add_tile(&widen(samples)))
                    }
                }
                self.add_trees(scale, &histograms);
            }
            SizeModel::BitPlanes => tiles.for_each(|samples| self.add_bit_planes(scale, &samples)),
        }
    }

    fn add_trees(&mut self, scale: &StepScale, histograms: &Histograms) {
        let Histograms { roots, inner, groups, quads, new_quads, new_signs } = histograms;
        for index in 0..STEPS {
            let code = index as i32 - Size::ONE;
            let nodes = ROOT.first * roots[index]
                + INNER.first * inner[index]
                + SAMPLED_GROUPS.first * groups[index];
            self.add_once(scale, code + GROUP_LEAD as i32, nodes);
            let leaves =
                SAMPLED_QUADS.first * new_quads[index] + SAMPLED_SIGNS.first * new_signs[index];
            self.add_once(scale, code, leaves);
            let further = ROOT.further * roots[index]
                + INNER.further * inner[index]
                + SAMPLED_GROUPS.further * groups[index]
                + SAMPLED_QUADS.further * quads[index];
            self.add_each_octave(scale, code - SECOND_BIT_LAG, further);
        }
    }

    /// Counts a tile as a PyroWave block, from each subtile's largest coefficient and its sample.
    ///
    /// A 4x2 cell costs a byte for each bit of its length, and is at most three bits shorter than its
    /// subtile. It lies between a quad and a group, so each of those stands for half of the cells.
    fn add_bit_planes(&mut self, scale: &StepScale, subtiles: &Samples) {
        let mut root = 0;
        for sizes in subtiles {
            let [subtile, group, quad, coefficient] =
                sizes.map(|size| i32::from(size.0) - Size::ONE);
            root = root.max(subtile);
            // Each part appears about where it becomes worth its bits, but not before its subtile.
            let appears =
                subtile - if group + LONE_MARGIN < subtile { LONE_LAG } else { DENSE_LAG };
            self.add_once(scale, appears, PYROWAVE_SUBTILE.first);
            for cell in [group, quad].map(|cell| cell.max(subtile - CELL_SPREAD)) {
                self.add_once(scale, appears.min(cell), PYROWAVE_CELLS.first);
                self.add_each_octave(
                    scale,
                    cell - SECOND_BIT_LAG - CELL_LAG,
                    PYROWAVE_CELLS.further,
                );
            }
            self.add_once(
                scale,
                appears.min(group).min(coefficient + CELL_VALUE_LEAD),
                SAMPLED_SIGNS.first,
            );
        }
        self.add_once(scale, root - LONE_LAG, PYROWAVE_BLOCK.first);
    }

    /// Adds another part of the same frame.
    pub fn merge(&mut self, other: &Self) {
        for step in 0..STEPS {
            self.once[step] += other.once[step];
            self.each_octave[step] += other.each_octave[step];
        }
    }

    fn add_once(&mut self, scale: &StepScale, code: i32, bits: i32) {
        if bits > 0 && code >= scale.floor {
            add_at(&mut self.once, code - scale.offset, bits);
        }
    }

    fn add_each_octave(&mut self, scale: &StepScale, code: i32, bits: i32) {
        if bits > 0 && code >= scale.floor {
            add_at(&mut self.each_octave, code - scale.offset, bits);
            // The band's step never falls below its floor, so take the bits away again for the
            // octaves below that.
            let end = scale.floor - OCTAVE + (code - scale.floor) % OCTAVE;
            add_at(&mut self.each_octave, end - scale.offset, -bits);
        }
    }

    /// The estimated bytes at each step code, which never rise with the code.
    pub fn sizes(&self) -> [u32; STEPS] {
        let mut octaves = [0; OCTAVE as usize];
        let mut bits = 0u32;
        let mut sizes = [0; STEPS];
        for step in (0..STEPS).rev() {
            octaves[step % OCTAVE as usize] += self.each_octave[step];
            bits += (self.once[step] + octaves[step % OCTAVE as usize]) as u32;
            sizes[step] = bits / 8;
        }
        sizes
    }

    /// The step that should just fit `budget`, between two that are safely on either side of it.
    pub fn ladder(sizes: &[u32; STEPS], budget: u32) -> [u8; RUNGS] {
        let finest_within = |bytes: u32| sizes.partition_point(|&size| size > bytes);
        let margin = budget / MARGIN_DIVISOR;
        let coarse = finest_within(budget - margin) + COARSE_EXTRA_STEPS;
        let fine = finest_within(budget + margin).saturating_sub(FINE_EXTRA_STEPS);
        [coarse, finest_within(budget), fine].map(|step| step.min(STEPS - 1) as u8)
    }
}

fn add_at(bins: &mut [i32; STEPS], frame_step: i32, bits: i32) {
    if let Ok(step) = usize::try_from(frame_step) {
        bins[step.min(STEPS - 1)] += bits;
    }
}
