//! Steps, and the arithmetic between coefficients and magnitudes.
//!
//! Steps are written as codes in eighths of an octave.

use crate::Sampling;
use crate::geometry::LEVELS;

/// 256 times two to the power of each eighth.
const EIGHTHS: [u32; 8] = [256, 279, 304, 332, 362, 395, 431, 470];

/// What each band adds to the frame's step code: luma's sixteen bands, then chroma's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weights(pub [[u8; 16]; 2]);

impl Weights {
    /// Weights that make an error about equally visible in every band.
    pub fn visual(sampling: Sampling) -> Self {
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
                    let sum = GAIN[level - first_level][highs] + SENSITIVITY[level][highs] + chroma;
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

/// How a frame's step code becomes one band's step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepScale {
    /// Added to the frame's code.
    pub offset: i32,
    /// The finest code, at which the largest coefficient's magnitude still fits 16 bits.
    pub floor: i32,
    /// Whether the band's coefficients are 16-bit.
    pub narrow: bool,
}

impl StepScale {
    pub fn new(weight: u8, precision: u8, split: usize) -> Self {
        let floor = match (precision, split) {
            (12, _) => 8,
            (_, 0 | 1) => 16,
            _ => 32,
        };
        let offset = i32::from(weight) - 64 + 8 * (i32::from(precision) - 12);
        Self { offset, floor, narrow: precision == 12 && split == 0 }
    }

    /// The band's step, in coefficient units, when the frame's step code is `frame_step`.
    pub fn step(&self, frame_step: u8) -> u32 {
        // At the ceilings every coefficient of a real picture is already zero.
        let ceiling = if self.narrow { 112 } else { 168 };
        let code = (i32::from(frame_step) + self.offset).clamp(self.floor, ceiling) as usize;
        ((EIGHTHS[code % 8] << (code / 8)) + 128) >> 8
    }
}

/// The coefficient that a decoder makes of a signed magnitude. The narrow bands then wrap to 16 bits.
pub fn rebuild(value: i32, step: u32) -> i32 {
    let size = value.unsigned_abs().wrapping_mul(step).wrapping_add(step / 8);
    (size as i32).wrapping_mul(value.signum())
}

/// The encoder's side of one step.
#[derive(Clone, Copy, Debug)]
pub struct Quantiser {
    /// 0.36 of a step: rounding down a little more than to nearest saves more bits than it costs.
    pub bias: u32,
    /// 2^32 over the step. In narrow bands its low half is zero, so 16-bit lanes give the same result.
    pub reciprocal: u32,
    /// A 2x2 quad with nothing this large is not worth its bits.
    pub quad_threshold: u32,
    /// Nor is a 4x4 group with nothing this large.
    pub group_threshold: u32,
}

impl Quantiser {
    pub fn new(scale: &StepScale, frame_step: u8) -> Self {
        let step = scale.step(frame_step);
        Self {
            bias: (23 * step + 32) / 64,
            reciprocal: if scale.narrow {
                ((65536 + step / 2) / step) << 16
            } else {
                u32::MAX / step + 1
            },
            quad_threshold: (3 * step).div_ceil(4),
            group_threshold: (7 * step).div_ceil(8),
        }
    }

    /// The magnitude for a coefficient of this absolute value.
    pub fn magnitude(&self, absolute: u32) -> u32 {
        ((u64::from(absolute + self.bias) * u64::from(self.reciprocal)) >> 32) as u32
    }
}
