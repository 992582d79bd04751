//! The lifting steps, in 16 and in 32 bits.

use bytemuck::{Pod, Zeroable};

use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{Simd, Stored, VECTOR_BYTES};

/// Each step's factor, with 12 fraction bits.
const FACTORS: [i32; 4] = [-6497, -434, 3616, 1817];
/// The step whose neighbours are halved before they are added.
const HALVED_STEP: usize = 1;

/// What a split computes in: `i16` when it is narrow, and otherwise `i32`.
pub trait Coefficient: Pod + Ord + Into<i32> + Send + Sync {
    const LANES: usize = VECTOR_BYTES / size_of::<Self>();

    fn wrapped(value: i32) -> Self;
    /// `(sample << fraction) - offset`.
    fn from_sample(sample: u16, fraction: u32, offset: Self) -> Self;
    /// `(self + offset) >> fraction`, where the sum is first brought within `0..=largest`.
    fn to_sample(self, offset: Self, largest: Self, fraction: u32) -> u16;
    fn add<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V;
    fn sub<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V;
    /// What lifting step `step` adds to the value between these neighbours.
    fn lift<S: Simd>(simd: S, step: usize, before: S::V, after: S::V) -> S::V;
}

impl Coefficient for i16 {
    #[inline(always)]
    fn wrapped(value: i32) -> Self {
        value as i16
    }

    #[inline(always)]
    fn from_sample(sample: u16, fraction: u32, offset: Self) -> Self {
        (sample.wrapping_shl(fraction) as i16).wrapping_sub(offset)
    }

    #[inline(always)]
    fn to_sample(self, offset: Self, largest: Self, fraction: u32) -> u16 {
        (self.saturating_add(offset).max(0).min(largest) as u16).wrapping_shr(fraction)
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V {
        simd.add16(a, b)
    }

    #[inline(always)]
    fn sub<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V {
        simd.sub16(a, b)
    }

    #[inline(always)]
    fn lift<S: Simd>(simd: S, step: usize, before: S::V, after: S::V) -> S::V {
        let shift = u32::from(step == HALVED_STEP);
        let sum =
            simd.add16(simd.shift_right_i16(before, shift), simd.shift_right_i16(after, shift));
        let fraction = simd.mul_q15(sum, simd.splat16((FACTORS[step] % 4096 * 8) as u16));
        if FACTORS[step] < -4096 { simd.sub16(fraction, sum) } else { fraction }
    }
}

impl Coefficient for i32 {
    #[inline(always)]
    fn wrapped(value: i32) -> Self {
        value
    }

    #[inline(always)]
    fn from_sample(sample: u16, fraction: u32, offset: Self) -> Self {
        i32::from(sample).wrapping_shl(fraction).wrapping_sub(offset)
    }

    #[inline(always)]
    fn to_sample(self, offset: Self, largest: Self, fraction: u32) -> u16 {
        let sum = self.min(largest.wrapping_sub(offset)).wrapping_add(offset);
        sum.max(0).wrapping_shr(fraction) as u16
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V {
        simd.add32(a, b)
    }

    #[inline(always)]
    fn sub<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V {
        simd.sub32(a, b)
    }

    #[inline(always)]
    fn lift<S: Simd>(simd: S, step: usize, before: S::V, after: S::V) -> S::V {
        let shift = u32::from(step == HALVED_STEP);
        let sum =
            simd.add32(simd.shift_right_i32(before, shift), simd.shift_right_i32(after, shift));
        // The product needs 45 bits, but only that of the sum's low 12 bits and the factor's
        // fraction is rounded, and that fits a 16-bit multiplication.
        let (whole, fraction) = (FACTORS[step] >> 12, (FACTORS[step] & 4095) as u32);
        let high = simd.mul32(simd.shift_right_i32(sum, 12), simd.splat32(fraction));
        let low = simd.mul_q15(simd.and(sum, simd.splat32(4095)), simd.splat32(8 * fraction));
        let mut product = simd.add32(high, low);
        for _ in whole..0 {
            product = simd.sub32(product, sum);
        }
        product
    }
}

/// The pipeline down one vector's columns: the last row that each of its stages saw.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Delays([Stored; 4]);

impl Delays {
    /// Room for the delays of either half of rows of `width` samples.
    pub fn buffers(width: usize) -> [Buffer; 2] {
        [(); 2].map(|()| Buffer::new((width / 2).div_ceil(i32::LANES) * size_of::<Self>()))
    }

    #[inline(always)]
    pub fn of(buffer: &mut Buffer, count: usize) -> &mut [Self] {
        &mut buffer.values_mut()[..count]
    }

    #[inline(always)]
    fn delay<S: Simd>(&mut self, simd: S, stage: usize, vector: S::V) -> S::V {
        let earlier = simd.load(&self.0[stage]);
        simd.store(&mut self.0[stage], vector);
        earlier
    }
}

/// Takes samples `2n + 3` and `2n + 4`, and returns low-pass and high-pass coefficient `n`.
/// The first four results are not valid.
#[inline(always)]
pub fn analyse<S: Simd, T: Coefficient>(
    simd: S,
    delays: &mut Delays,
    [odd, next_even]: [S::V; 2],
) -> [S::V; 2] {
    let even = delays.delay(simd, 0, next_even);
    let odd = T::add(simd, odd, T::lift(simd, 0, even, next_even));
    let last_odd = delays.delay(simd, 1, odd);
    let even = T::add(simd, even, T::lift(simd, 1, last_odd, odd));
    let last_even = delays.delay(simd, 2, even);
    let high = T::add(simd, last_odd, T::lift(simd, 2, last_even, even));
    let last_high = delays.delay(simd, 3, high);
    [T::add(simd, last_even, T::lift(simd, 3, last_high, high)), high]
}

/// Takes low-pass and high-pass coefficient `n + 2`, and returns samples `2n` and `2n + 1`.
/// The first four results are not valid.
#[inline(always)]
pub fn synthesise<S: Simd, T: Coefficient>(
    simd: S,
    delays: &mut Delays,
    [low, high]: [S::V; 2],
) -> [S::V; 2] {
    let last_high = delays.delay(simd, 0, high);
    let even = T::sub(simd, low, T::lift(simd, 3, last_high, high));
    let last_even = delays.delay(simd, 1, even);
    let odd = T::sub(simd, last_high, T::lift(simd, 2, last_even, even));
    let last_odd = delays.delay(simd, 2, odd);
    let next_even = T::sub(simd, last_even, T::lift(simd, 1, last_odd, odd));
    let even = delays.delay(simd, 3, next_even);
    [even, T::sub(simd, last_odd, T::lift(simd, 0, even, next_even))]
}
