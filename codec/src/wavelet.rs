//! The wavelet's levels, and how finely each of their bands is quantised.

use crate::Sampling;

/// Levels of the transform. Level 0 is the finest.
pub const LEVELS: usize = 5;

/// What each band adds to the frame's step code: luma's sixteen bands, then chroma's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weights(pub [[u8; 16]; 2]);

impl Weights {
    /// Weights that make an error about equally visible in every band.
    pub fn visual(sampling: Sampling) -> Self {
        Self::new(sampling, 17, 0)
    }

    /// Weights for residuals. They are flatter, since detail that a reference lacks is paid for again
    /// in every frame that is predicted from it. A residual is halved, so the steps are an octave finer.
    pub fn residual(sampling: Sampling) -> Self {
        Self::new(sampling, 6, -64)
    }

    /// The eye's sensitivity is raised to the power of this many `twentieths`, and `offset` 64ths of an
    /// octave are added to every weight.
    fn new(sampling: Sampling, twentieths: i32, offset: i32) -> Self {
        // All in 64ths of an octave. The inverse of each split's synthesis gain, for the bands with
        // no, one and two high-pass directions.
        const GAIN: [[i32; 3]; LEVELS] =
            [[0, -1, 22], [0, -26, 3], [0, -56, -29], [-108, -83, -58], [-134, -109, -85]];
        // The inverse of the eye's contrast sensitivity at each level, to the power 0.85, at 65
        // pixels a degree.
        const SENSITIVITY: [[i32; 3]; LEVELS] = [[0, 97, 172], [0, 14, 37], [2; 3], [2; 3], [2; 3]];
        // Chroma counts for 0.55 of luma, except at the coarsest level, where errors show as stains.
        const CHROMA: i32 = 55;
        // Keeps every weight positive.
        const BASE: i32 = 192;

        let mut weights = Self::default();
        for plane in 0..sampling.planes().min(2) {
            let first_level = sampling.shifts(plane).0 as usize;
            for level in first_level..LEVELS {
                for orientation in usize::from(level < LEVELS - 1)..4 {
                    let highs = orientation.count_ones() as usize;
                    let chroma = if plane > 0 && level < LEVELS - 1 { CHROMA } else { 0 };
                    let sensitivity = SENSITIVITY[level][highs] * twentieths / 17;
                    let sum = GAIN[level - first_level][highs] + sensitivity + chroma + offset;
                    weights.0[plane][Self::index(level, orientation)] =
                        ((BASE + sum + 4) / 8) as u8;
                }
            }
        }
        weights
    }

    /// The weight of one band.
    pub fn get(&self, plane: usize, level: usize, orientation: usize) -> u8 {
        self.0[plane.min(1)][Self::index(level, orientation)]
    }

    fn index(level: usize, orientation: usize) -> usize {
        3 * (LEVELS - 1 - level) + orientation
    }
}
