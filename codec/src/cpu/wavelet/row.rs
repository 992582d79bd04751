//! Lifting across a row.

use super::Coefficient;
use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{LINE_BYTES, Simd, vectors, vectors_mut};

/// The even and the odd samples of a row, each with a cache line before it and two after.
pub struct Row([Buffer; 2]);

impl Row {
    /// Room for `width` samples.
    pub fn new(width: usize) -> Self {
        Self([(); 2].map(|()| Buffer::new(width / 2 * size_of::<i32>() + 3 * LINE_BYTES)))
    }

    #[inline(always)]
    pub fn halves<T: Coefficient>(&mut self) -> Halves<'_, T> {
        let [even, odd] = &mut self.0;
        Halves([even.values_mut(), odd.values_mut()])
    }
}

pub struct Halves<'a, T>([&'a mut [T]; 2]);

impl<T: Coefficient> Halves<'_, T> {
    const START: usize = LINE_BYTES / size_of::<T>();

    /// The first `length` values of both.
    #[inline(always)]
    pub fn values(&mut self, length: usize) -> [&mut [T]; 2] {
        let [even, odd] = &mut self.0;
        [&mut even[Self::START..][..length], &mut odd[Self::START..][..length]]
    }

    /// Applies or undoes a lifting step on halves of `length` values.
    ///
    /// A pass for each step is faster than keeping all four in registers, where every vector waits
    /// on a chain of fifty cycles.
    #[inline(always)]
    pub fn lift<S: Simd, const STEP: usize, const UNDO: bool>(&mut self, simd: S, length: usize) {
        let [even, odd] = &mut self.0;
        let (start, count) = (Self::START, length.div_ceil(T::LANES));
        let (target, neighbours) = if STEP.is_multiple_of(2) {
            even[start + length] = even[start + length - 1];
            (odd, &even[start..])
        } else {
            odd[start - 1] = odd[start];
            (even, &odd[start - 1..])
        };
        let neighbours = vectors(neighbours, count).iter().zip(vectors(&neighbours[1..], count));
        for (target, (before, after)) in
            vectors_mut(&mut target[start..], count).iter_mut().zip(neighbours)
        {
            let (value, lift) =
                (simd.load(target), T::lift(simd, STEP, simd.load(before), simd.load(after)));
            simd.store(
                target,
                if UNDO { T::sub(simd, value, lift) } else { T::add(simd, value, lift) },
            );
        }
    }
}
