//! The lifting steps, in 16 and in 32 bits.

use bytemuck::Pod;

use crate::cpu::simd::{Simd, VECTOR_BYTES};

/// Each step's factor, with 12 fraction bits.
const FACTORS: [i32; 4] = [-6497, -434, 3616, 1817];
/// The step whose neighbours are halved before they are added.
const HALVED_STEP: usize = 1;

/// What a split computes in: `i16` when it is narrow, and otherwise `i32`.
pub trait Coefficient: Pod + Ord + Into<i32> + Send + Sync {
    const LANES: usize = VECTOR_BYTES / size_of::<Self>();

    fn wrapped(value: i32) -> Self;
    fn add<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V;
    fn sub<S: Simd>(simd: S, a: S::V, b: S::V) -> S::V;
    fn shift_in<S: Simd>(simd: S, before: S::V, vector: S::V) -> S::V;
    /// What lifting step `step` adds to the value between these neighbours.
    fn lift<S: Simd>(simd: S, step: usize, before: S::V, after: S::V) -> S::V;
    /// The even and the odd values of two consecutive vectors.
    fn deinterleave<S: Simd>(simd: S, first: S::V, second: S::V) -> [S::V; 2];
    fn zip<S: Simd>(simd: S, a: S::V, b: S::V) -> [S::V; 2];
}

impl Coefficient for i16 {
    #[inline(always)]
    fn wrapped(value: i32) -> Self {
        value as i16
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
    fn shift_in<S: Simd>(simd: S, before: S::V, vector: S::V) -> S::V {
        simd.shift_in16(before, vector)
    }

    #[inline(always)]
    fn lift<S: Simd>(simd: S, step: usize, before: S::V, after: S::V) -> S::V {
        let shift = u32::from(step == HALVED_STEP);
        let sum =
            simd.add16(simd.shift_right_i16(before, shift), simd.shift_right_i16(after, shift));
        let fraction = simd.mul_q15(sum, simd.splat16((FACTORS[step] % 4096 * 8) as u16));
        if FACTORS[step] < -4096 { simd.sub16(fraction, sum) } else { fraction }
    }

    #[inline(always)]
    fn deinterleave<S: Simd>(simd: S, first: S::V, second: S::V) -> [S::V; 2] {
        let [a, b] = simd.zip_halves(first, second);
        simd.zip64(simd.evens_first16(a), simd.evens_first16(b))
    }

    #[inline(always)]
    fn zip<S: Simd>(simd: S, a: S::V, b: S::V) -> [S::V; 2] {
        simd.zip16(a, b)
    }
}

impl Coefficient for i32 {
    #[inline(always)]
    fn wrapped(value: i32) -> Self {
        value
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
    fn shift_in<S: Simd>(simd: S, before: S::V, vector: S::V) -> S::V {
        simd.shift_in32(before, vector)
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

    #[inline(always)]
    fn deinterleave<S: Simd>(simd: S, first: S::V, second: S::V) -> [S::V; 2] {
        let [a, b] = simd.zip_halves(first, second);
        simd.unzip32(a, b)
    }

    #[inline(always)]
    fn zip<S: Simd>(simd: S, a: S::V, b: S::V) -> [S::V; 2] {
        simd.zip32(a, b)
    }
}

/// The four delays of a lifting pipeline.
pub trait Delays<S: Simd> {
    /// Takes the values at some places, and returns those at the places before them.
    fn delay(&mut self, simd: S, stage: usize, vector: S::V) -> S::V;
}

/// Delays along a row: each stage's last vector.
pub struct Across<S: Simd, T>([S::V; 4], std::marker::PhantomData<T>);

impl<S: Simd, T> Across<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self([simd.zero(); 4], std::marker::PhantomData)
    }
}

impl<S: Simd, T: Coefficient> Delays<S> for Across<S, T> {
    #[inline(always)]
    fn delay(&mut self, simd: S, stage: usize, vector: S::V) -> S::V {
        T::shift_in(simd, std::mem::replace(&mut self.0[stage], vector), vector)
    }
}

/// Delays down one vector's columns: each stage's last row.
pub type Down = [[u8; VECTOR_BYTES]; 4];

impl<S: Simd> Delays<S> for Down {
    #[inline(always)]
    fn delay(&mut self, simd: S, stage: usize, vector: S::V) -> S::V {
        let earlier = simd.load(&self[stage]);
        simd.store(&mut self[stage], vector);
        earlier
    }
}

/// Takes samples `2n + 3` and `2n + 4`, and returns low-pass and high-pass coefficient `n`.
/// The first four results are not valid.
#[inline(always)]
pub fn analyse<S: Simd, T: Coefficient>(
    simd: S,
    delays: &mut impl Delays<S>,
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
    delays: &mut impl Delays<S>,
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
