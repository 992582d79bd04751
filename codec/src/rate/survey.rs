//! Estimates a frame's size at every step from one look at its coefficients.
//!
//! A tree's size is very nearly a sum over its nodes: about four bits for a node that is not zero,
//! three more for each further bit of its length, and a sign for each value. A node's length follows
//! from the largest coefficient under it, so a histogram of those gives the size at every step.

use super::{GOLDEN, RUNGS};
use crate::quantiser::StepScale;

const STEPS: usize = 256;

/// Which of the 64 coefficients in the `patch`th 8x8 patch of `tile` stands for them all.
pub fn sampled_index(tile: usize, patch: usize) -> usize {
    (((16 * tile + patch) as u32).wrapping_mul(GOLDEN) >> 26) as usize
}

/// Eight times the binary logarithm of `value`, and far below any step for zero.
#[inline]
fn eighths(value: u32) -> i32 {
    // One nibble for each value of the four bits after the leading one.
    const FRACTIONS: u64 = 0x7776_6554_4332_2110;
    let Some(octave) = value.checked_ilog2() else { return -64 };
    let fraction = (value << (31 - octave) >> 27) & 15;
    8 * octave as i32 + (FRACTIONS >> (4 * fraction) & 7) as i32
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
    /// Counts a tile with this largest coefficient, its record's head and its padding.
    pub fn add_root(&mut self, scale: &StepScale, largest: u32) {
        let size = eighths(largest);
        self.add_node(scale, size + 1, size, 28, 4);
    }

    /// Counts a 16x16 or 8x8 node with this largest coefficient.
    #[inline]
    pub fn add_inner(&mut self, scale: &StepScale, largest: u32) {
        let size = eighths(largest);
        self.add_node(scale, size + 1, size, 4, 3);
    }

    /// Counts the groups, quads and signs of an 8x8 patch, from the largest coefficient in the group
    /// and in the quad around its sampled coefficient, and from that coefficient.
    #[inline]
    pub fn add_sample(&mut self, scale: &StepScale, largest: [u32; 3]) {
        let [group, quad, coefficient] = largest.map(eighths);
        // Each stops being zero at its own share of a step (7/8, 3/4, 0.64), but not before its parent.
        let group_appears = group + 1;
        let quad_appears = group_appears.min(quad + 3);
        self.add_node(scale, group_appears, group, 15, 12);
        self.add_node(scale, quad_appears, quad, 58, 48);
        self.add_node(scale, quad_appears.min(coefficient + 5), coefficient, 64, 0);
    }

    /// Adds another part of the same frame.
    pub fn merge(&mut self, other: &Self) {
        for step in 0..STEPS {
            self.once[step] += other.once[step];
            self.each_octave[step] += other.each_octave[step];
        }
    }

    #[inline]
    fn add_node(&mut self, scale: &StepScale, appears: i32, size: i32, first: i32, further: i32) {
        let add = |bins: &mut [i32; STEPS], code: i32, bits: i32| {
            if code >= scale.offset {
                bins[((code - scale.offset) as usize).min(STEPS - 1)] += bits;
            }
        };
        if appears >= scale.floor {
            add(&mut self.once, appears, first);
        }
        let second_bit = size - 7;
        if further > 0 && second_bit >= scale.floor {
            add(&mut self.each_octave, second_bit, further);
            // The band's step stops at its floor, and so must the octaves.
            add(&mut self.each_octave, scale.floor - 8 + (second_bit - scale.floor) % 8, -further);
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
