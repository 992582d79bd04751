//! Steps, and the arithmetic between coefficients and magnitudes.
//!
//! Steps are written as codes in eighths of an octave.

/// 256 times two to the power of each eighth.
const EIGHTHS: [u32; 8] = [256, 279, 304, 332, 362, 395, 431, 470];

/// See [`Rate::DEFAULT_QUALITY`](crate::Rate::DEFAULT_QUALITY).
pub const DEFAULT_QUALITY: u8 = 60;

/// The frame's step code for a quality from 1 to 100.
pub const fn step_of_quality(quality: u8) -> u8 {
    140 - quality
}

/// Two to the power of `code` eighths, rounded.
pub fn eighths_of_octave(code: usize) -> u32 {
    ((EIGHTHS[code % 8] << (code / 8)) + 128) >> 8
}

/// How much the encoder rounds to zero. Decoders are not concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeadZone {
    Picture,
    /// Wider, since much of a residual is the reference's own noise, which is not worth coding again.
    Residual,
}

/// The fields of a [`Quantiser`] at any step. The first three are in 64ths of the step.
pub struct Thresholds {
    pub bias: u32,
    pub quad: u32,
    pub group: u32,
    /// A power of two, since the shaders compare bit lengths.
    pub least_tile_magnitude: u32,
}

impl DeadZone {
    pub fn thresholds(self) -> Thresholds {
        match self {
            Self::Picture => Thresholds { bias: 23, quad: 48, group: 56, least_tile_magnitude: 1 },
            Self::Residual => Thresholds { bias: 21, quad: 54, group: 64, least_tile_magnitude: 2 },
        }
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
    pub dead_zone: DeadZone,
}

impl StepScale {
    pub fn new(weight: u8, precision: u8, split: usize, dead_zone: DeadZone) -> Self {
        let floor = match (precision, split) {
            (12, _) => 8,
            (_, 0 | 1) => 16,
            _ => 32,
        };
        let offset = i32::from(weight) - 64 + 8 * (i32::from(precision) - 12);
        Self { offset, floor, narrow: precision == 12 && split == 0, dead_zone }
    }

    /// The band's step, in coefficient units, when the frame's step code is `frame_step`.
    pub fn step(&self, frame_step: u8) -> u32 {
        // At the ceilings every coefficient of a real picture is already zero.
        let ceiling = if self.narrow { 112 } else { 168 };
        eighths_of_octave((i32::from(frame_step) + self.offset).clamp(self.floor, ceiling) as usize)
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
    /// About a third of a step: rounding down a little more than to nearest saves more bits than it costs.
    pub bias: u32,
    /// 2^32 over the step. In narrow bands its low half is zero, so 16-bit lanes give the same result.
    pub reciprocal: u32,
    /// A 2x2 quad with nothing this large is not worth its bits.
    pub quad_threshold: u32,
    /// Nor is a 4x4 group with nothing this large.
    pub group_threshold: u32,
    /// Nor is a tile with no magnitude this large.
    pub least_tile_magnitude: u32,
}

impl Quantiser {
    pub fn new(scale: &StepScale, frame_step: u8) -> Self {
        let step = scale.step(frame_step);
        let Thresholds { bias, quad, group, least_tile_magnitude } = scale.dead_zone.thresholds();
        Self {
            bias: (bias * step + 32) / 64,
            reciprocal: if scale.narrow {
                ((65536 + step / 2) / step) << 16
            } else {
                u32::MAX / step + 1
            },
            quad_threshold: (quad * step).div_ceil(64),
            group_threshold: (group * step).div_ceil(64),
            least_tile_magnitude,
        }
    }

    /// The magnitude for a coefficient of this absolute value.
    pub fn magnitude(&self, absolute: u32) -> u32 {
        ((u64::from(absolute + self.bias) * u64::from(self.reciprocal)) >> 32) as u32
    }
}
