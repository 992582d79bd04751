//! Reads a short field for each byte of a vector, with lookups in place of PDEP.
//!
//! Running sums of the fields' widths say where each starts. A lookup then fetches the eight bits that start
//! at the multiple of four below that, and a multiplication shifts them the rest of the way.

use super::Reader;
use crate::cpu::simd::Simd;

/// The index for which a lookup gives zero.
const NONE: u8 = 128;

/// Reads fields of up to four bits for the bytes of the first `HALVES` halves, in order. Each byte of the
/// result starts with its field, and its other bits mean nothing.
#[inline(always)]
pub fn take_fields<S: Simd, const HALVES: usize>(
    simd: S,
    bits: &mut Reader<'_>,
    widths: S::V,
) -> S::V {
    const FOURS: [u8; 16] =
        [NONE, NONE, NONE, NONE, 3, 3, 3, 3, NONE, NONE, NONE, NONE, 11, 11, 11, 11];
    const EIGHTS: [u8; 16] =
        [NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE, 7, 7, 7, 7, 7, 7, 7, 7];
    let mut ends = simd.mul32(widths, simd.splat8(1));
    ends = simd.add8(ends, simd.lookup(ends, simd.table(FOURS)));
    ends = simd.add8(ends, simd.lookup(ends, simd.table(EIGHTS)));
    let starts = simd.saturating_sub_u8(ends, widths);

    let (ends, mut words): ([[u8; 16]; 2], _) = (bytemuck::cast(ends), [0; 2]);
    for half in 0..HALVES {
        words[half] = bits.take(ends[half][15].into());
    }
    let later = simd.splat_words([words[0] >> 4, words[1] >> 4]);
    let windows = simd.zip8(simd.splat_words(words), later)[0];
    let bytes = simd.lookup(windows, simd.and(simd.shift_right_u16(starts, 2), simd.splat8(15)));

    // No instruction shifts each byte by a count of its own, so the even and the odd ones are multiplied
    // to bring every field to bit 3.
    let factors = simd.lookup(simd.splat32(0x0102_0408), simd.and(starts, simd.splat8(3)));
    let low = simd.splat16(0xff);
    let even = simd.and(simd.mul16(bytes, factors), low);
    let odd = simd.mul16(simd.and_not(bytes, low), simd.shift_right_u16(factors, 8));
    simd.shift_right_u16(simd.or(even, odd), 3)
}
