//! Estimates a frame's size at every step from one look at its coefficients.
//!
//! A tree's size is very nearly a sum over its nodes: about four bits for a node that is not zero,
//! three more for each further bit of its length, and a sign for each value. A node's length follows
//! from the largest coefficient under it, so a histogram of those gives the size at every step.

use super::{GOLDEN, RUNGS};
use crate::quantiser::StepScale;
use crate::syntax::framing::SizeModel;

const STEPS: usize = 256;

/// Which of the 64 coefficients in the `subtile`th 8x8 subtile of `tile` stands for them all.
pub fn sampled_index(tile: usize, subtile: usize) -> usize {
    (((16 * tile + subtile) as u32).wrapping_mul(GOLDEN) >> 26) as usize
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
pub type Samples = [[Size; 4]; 16];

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
        // Each stops being zero at its own share of a step (7/8, 3/4, 0.64), but not before its parent.
        let quad_appears = (group + 1).min(quad + 3);
        self.groups[group] += 1;
        self.quads[quad] += 1;
        self.new_quads[quad_appears] += 1;
        self.new_signs[quad_appears.min(coefficient + 5)] += 1;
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
                tiles.for_each(|samples| histograms.add_tile(&samples));
                self.add_trees(scale, &histograms);
            }
            SizeModel::BitPlanes => tiles.for_each(|samples| self.add_bit_planes(scale, &samples)),
        }
    }

    fn add_trees(&mut self, scale: &StepScale, histograms: &Histograms) {
        let Histograms { roots, inner, groups, quads, new_quads, new_signs } = histograms;
        for index in 0..STEPS {
            let code = index as i32 - Size::ONE;
            // A root's bits include its record's head and its padding. A sample stands for four
            // groups, sixteen quads and 64 signs.
            let nodes = 28 * roots[index] + 4 * inner[index] + 15 * groups[index];
            self.add_once(scale, code + 1, nodes);
            self.add_once(scale, code, 58 * new_quads[index] + 64 * new_signs[index]);
            let further =
                4 * roots[index] + 3 * inner[index] + 12 * groups[index] + 48 * quads[index];
            self.add_each_octave(scale, code - 7, further);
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
            // A lone coefficient must be larger to pay for the subtile.
            let appears = subtile - if group + 16 < subtile { 8 } else { 5 };
            self.add_once(scale, appears, 24);
            for cell in [group, quad].map(|cell| cell.max(subtile - 24)) {
                self.add_once(scale, appears.min(cell), 32);
                self.add_each_octave(scale, cell - 9, 32);
            }
            self.add_once(scale, appears.min(group).min(coefficient + 2), 64);
        }
        self.add_once(scale, root - 8, 80);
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
            // The band's step stops at its floor, and so must the octaves.
            let end = scale.floor - 8 + (code - scale.floor) % 8;
            add_at(&mut self.each_octave, end - scale.offset, -bits);
        }
    }

    /// The estimated bytes at each step code, which never rise with the code.
    pub fn sizes(&self) -> [u32; STEPS] {
        let mut octaves = [0; 8];
        let mut bits = 0u32;
        let mut sizes = [0; STEPS];
        for step in (0..STEPS).rev() {
            octaves[step % 8] += self.each_octave[step];
            bits += (self.once[step] + octaves[step % 8]) as u32;
            sizes[step] = bits / 8;
        }
        sizes
    }

    /// The step that should just fit `budget`, between two that are safely on either side of it.
    pub fn ladder(sizes: &[u32; STEPS], budget: u32) -> [u8; RUNGS] {
        let finest_within = |bytes: u32| sizes.partition_point(|&size| size > bytes);
        // The estimate errs in size by what the patterns really cost, and in step by its rounding.
        let margin = budget / 8;
        let coarse = finest_within(budget - margin) + 1;
        let fine = finest_within(budget + margin).saturating_sub(2);
        [coarse, finest_within(budget), fine].map(|step| step.min(STEPS - 1) as u8)
    }
}

fn add_at(bins: &mut [i32; STEPS], frame_step: i32, bits: i32) {
    if let Ok(step) = usize::try_from(frame_step) {
        bins[step.min(STEPS - 1)] += bits;
    }
}
