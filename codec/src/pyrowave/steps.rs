//! PyroWave's floating-point steps, in the integer transform's units.
//!
//! A block's quant code `8e + f` stands for a step of `(8 + f) * 2^(1 - e)` of the full range of a
//! sample, and a subtile's scale `s` multiplies that by `(2 + s) / 8`.

use crate::Parameters;
use crate::geometry::Band;

/// The square of the filter's scale factor, with 24 fraction bits. The transform leaves this factor
/// out. It is the mean gain of the rounded lifting constants, not the ideal filter's 1.51333, which
/// would put black and white a third of a code value out.
const SCALE_FACTOR_SQUARED: u64 = 25_377_421;

/// The scale that leaves a block's step as it is.
pub const UNIT_SCALE: u8 = 6;

/// A coefficient of the band that PyroWave calls 1.0, with four fraction bits. It is below 2^23.
pub fn gain(parameters: &Parameters, band: &Band) -> u32 {
    let full_range = u64::from(parameters.format.max_sample()) << parameters.fraction_bits();
    let low_passes = band.split + 2 - band.orientation.count_ones() as usize;
    let finest = (full_range << 36) / SCALE_FACTOR_SQUARED;
    let gain = (0..low_passes).fold(finest, |gain, _| (gain * SCALE_FACTOR_SQUARED) >> 24);
    ((gain + 128) >> 8) as u32
}

/// What a decoder needs to know about a band to rebuild its coefficients.
#[derive(Clone, Copy)]
pub struct BandGain {
    /// See [`gain`].
    gain: u32,
    /// Whether the band's coefficients are 16-bit.
    narrow: bool,
}

impl BandGain {
    pub fn new(parameters: &Parameters, band: &Band) -> Self {
        Self { gain: gain(parameters, band), narrow: band.scale.narrow }
    }
}

/// The decoder's side of one subtile's step.
#[derive(Clone, Copy)]
pub struct Rebuilder {
    /// The step, with `shift` fraction bits.
    step: u32,
    shift: u32,
    limit: u32,
}

impl Rebuilder {
    #[inline(always)]
    pub fn new(BandGain { gain, narrow }: BandGain, quant_code: u8, scale: u8) -> Self {
        let shift = 6 + u32::from(quant_code >> 3);
        let step = gain * u32::from(8 + quant_code % 8) * u32::from(2 + scale);
        // Either limit is past the 4.0 at which the format lets a decoder saturate.
        let limit = if narrow { i16::MAX as u32 } else { 1 << 22 };
        Self { step: step >> shift.saturating_sub(31), shift: shift.min(31), limit }
    }

    /// The size of the coefficient for a magnitude that is not zero: half a step more than it.
    #[inline(always)]
    pub fn size(self, magnitude: u32) -> u32 {
        let twice = (u64::from(2 * magnitude + 1) * u64::from(self.step)) >> self.shift;
        twice.div_ceil(2).min(self.limit.into()) as u32
    }
}

/// The encoder's side of one block's step. The GPU looks these up in a table.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Quantiser {
    pub quant_code: u32,
    /// 2^28 over the step.
    reciprocal: u32,
}

impl Quantiser {
    /// The step nearest to the band's own at `frame_step`.
    pub fn new(parameters: &Parameters, band: &Band, frame_step: u8) -> Self {
        let gain = u64::from(gain(parameters, band));
        // As a share of the full range, with 32 fraction bits, and no coarser than quant code 7.
        let wanted = (u64::from(band.scale.step(frame_step)) << 36) / gain;
        let wanted = wanted.min(30 << 32);
        let rounded = wanted + (1 << (wanted.ilog2() - 4));
        let octave = rounded.ilog2() - 3;
        let mantissa = rounded >> octave;
        Self {
            quant_code: 8 * (33 - octave) + mantissa as u32 - 8,
            reciprocal: ((1 << (64 - octave)) / (mantissa * gain)) as u32,
        }
    }

    /// A coefficient's size, which is below 2^24, in sixteenths of a step.
    #[inline(always)]
    pub fn sixteenths(self, size: u32) -> u32 {
        ((u64::from(size << 8) * u64::from(self.reciprocal)) >> 32) as u32
    }
}
