//! WebAssembly's SIMD128, with a vector's halves in two registers.
//!
//! A module cannot ask what its engine supports: an engine without these instructions refuses the whole
//! module. So they are chosen when the crate is built, and none of them is unsafe.

use std::arch::wasm32::*;

use super::Simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd128 {
    /// A zero that the compiler cannot see, which is mixed into every constant vector. An engine builds a
    /// constant anew wherever it is used, in three or four instructions. What it takes for a variable is made
    /// once before a loop, and then stays in a register.
    zero: u32,
}

impl Simd128 {
    pub(super) const NEW: Self = Self { zero: 0 };
}

type V = [v128; 2];

/// Gives names to shuffles of two registers.
macro_rules! shuffles {
    ($($name:ident = $shuffle:ident<$($lane:literal),*>;)*) => {$(
        #[inline(always)]
        fn $name(a: v128, b: v128) -> v128 {
            $shuffle::<$($lane),*>(a, b)
        }
    )*};
}

shuffles! {
    zip_low8 = u8x16_shuffle<0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23>;
    zip_high8 = u8x16_shuffle<8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31>;
    zip_low16 = u16x8_shuffle<0, 8, 1, 9, 2, 10, 3, 11>;
    zip_high16 = u16x8_shuffle<4, 12, 5, 13, 6, 14, 7, 15>;
    zip_low32 = u32x4_shuffle<0, 4, 1, 5>;
    zip_high32 = u32x4_shuffle<2, 6, 3, 7>;
    zip_low64 = u64x2_shuffle<0, 2>;
    zip_high64 = u64x2_shuffle<1, 3>;
    evens32 = u32x4_shuffle<0, 2, 4, 6>;
    odds32 = u32x4_shuffle<1, 3, 5, 7>;
    odds16 = u16x8_shuffle<1, 3, 5, 7, 9, 11, 13, 15>;
    last_and_seven16 = u16x8_shuffle<7, 8, 9, 10, 11, 12, 13, 14>;
}

/// The sum of the 16-bit lanes.
#[inline(always)]
fn sum_u16(lanes: v128) -> u32 {
    let words: [u32; 4] = bytemuck::cast(u32x4_extadd_pairwise_u16x8(lanes));
    words.into_iter().sum()
}

impl Simd for Simd128 {
    type V = V;

    const PREFERS_LOOKUPS: bool = true;

    #[inline(never)]
    fn enter<R>(self, kernel: impl FnOnce(Self) -> R) -> R {
        kernel(Self { zero: std::hint::black_box(0) })
    }

    by_halves! {
        and = v128_and;
        or = v128_or;
        and_not = v128_andnot;
        add8 = u8x16_add;
        max_u8 = u8x16_max;
        equal8 = u8x16_eq;
        greater_i8 = i8x16_gt;
        saturating_sub_u8 = u8x16_sub_sat;
        add16 = u16x8_add;
        sub16 = u16x8_sub;
        mul16 = u16x8_mul;
        mul_q15 = i16x8_q15mulr_sat;
        mul_add_i16 = i32x4_dot_i16x8;
        max_i16 = i16x8_max;
        min_u16 = u16x8_min;
        max_u16 = u16x8_max;
        greater_i16 = i16x8_gt;
        saturating_sub_u16 = u16x8_sub_sat;
        add32 = u32x4_add;
        sub32 = u32x4_sub;
        mul32 = u32x4_mul;
        max_i32 = i32x4_max;
        equal32 = u32x4_eq;
        greater_i32 = i32x4_gt;
        lookup = u8x16_swizzle;
        narrow_i16 = i8x16_narrow_i16x8;
        narrow_i16_to_u8 = u8x16_narrow_i16x8;
        narrow_i32 = i16x8_narrow_i32x4;
        narrow_i32_to_u16 = u16x8_narrow_i32x4;
    }

    by_halves! {
        zip8 = zip_low8, zip_high8;
        zip16 = zip_low16, zip_high16;
        zip32 = zip_low32, zip_high32;
        zip64 = zip_low64, zip_high64;
        unzip32 = evens32, odds32;
    }

    operations! { V:
        mul_high_u16(a: V, b: V) = each_half!(a, b => {
            odds16(u32x4_extmul_low_u16x8(a, b), u32x4_extmul_high_u16x8(a, b))
        });
        mul_high_u32(a: V, b: V) = each_half!(a, b => {
            odds32(u64x2_extmul_low_u32x4(a, b), u64x2_extmul_high_u32x4(a, b))
        });
        mul_add_u8(a: V, b: V) = each_half!(a, b => {
            let even = i16x8_mul(v128_and(a, u16x8_splat(0xff)), i16x8_shr(i16x8_shl(b, 8), 8));
            i16x8_add(even, i16x8_mul(u16x8_shr(a, 8), i16x8_shr(b, 8)))
        });
        differences_u8(a: V, b: V) = each_half!(a, b => {
            u16x8_extadd_pairwise_u8x16(v128_or(u8x16_sub_sat(a, b), u8x16_sub_sat(b, a)))
        });
        shift_in16(a: V, b: V) = [last_and_seven16(a[1], b[0]), last_and_seven16(b[0], b[1])];
        swap_middle64(a: V) = [zip_low64(a[0], a[1]), zip_high64(a[0], a[1])];
        abs16(a: V) = each_half!(a => i16x8_abs(a));
        abs32(a: V) = each_half!(a => i32x4_abs(a));
        shift_right_u16(a: V, bits: u32) = each_half!(a => u16x8_shr(a, bits));
        shift_right_i16(a: V, bits: u32) = each_half!(a => i16x8_shr(a, bits));
        shift_right_i32(a: V, bits: u32) = each_half!(a => i32x4_shr(a, bits));
        splat_words(words: [u64; 2]) = [u64x2_splat(words[0]), u64x2_splat(words[1])];
    }

    operations! { u32:
        mask8(a: V) = u32::from(u8x16_bitmask(a[0])) | u32::from(u8x16_bitmask(a[1])) << 16;
        sum_differences(a: V) = sum_u16(u16x8_add(a[0], a[1]));
        sum_u8(a: V) = {
            let pairs: V = each_half!(a => u16x8_extadd_pairwise_u8x16(a));
            sum_u16(u16x8_add(pairs[0], pairs[1]))
        };
    }

    #[inline(always)]
    fn zero(self) -> V {
        [u32x4_splat(0); 2]
    }

    #[inline(always)]
    fn splat8(self, value: u8) -> V {
        [u8x16_splat(value ^ self.zero as u8); 2]
    }

    #[inline(always)]
    fn splat16(self, value: u16) -> V {
        [u16x8_splat(value ^ self.zero as u16); 2]
    }

    #[inline(always)]
    fn splat32(self, value: u32) -> V {
        [u32x4_splat(value ^ self.zero); 2]
    }

    #[inline(always)]
    fn table(self, bytes: [u8; 16]) -> V {
        [v128_xor(bytemuck::cast(bytes), u32x4_splat(self.zero)); 2]
    }

    /// On x86 the rounding multiplication takes five instructions, since it must also saturate.
    #[inline(always)]
    fn round_i16(self, a: V, bits: u32) -> V {
        self.shift_right_i16(self.add16(a, self.splat16(1 << bits >> 1)), bits)
    }

    /// No instruction multiplies bytes, but a load can widen them.
    #[inline(always)]
    fn filter_u8(self, rows: [&[u8; 16]; 2], taps: [V; 2]) -> V {
        let mut sums = self.zero();
        for (sum, row) in sums.iter_mut().zip(rows) {
            for tap in 0..4 {
                let bytes = u64x2(bytemuck::pod_read_unaligned(&row[tap..][..8]), 0);
                let factor = i16x8_shr(i16x8_shl(taps[tap / 2][0], [8, 0][tap % 2]), 8);
                *sum = i16x8_add(*sum, i16x8_mul(u16x8_extend_low_u8x16(bytes), factor));
            }
        }
        sums
    }

    #[inline(always)]
    fn zip_halves(self, a: V, b: V) -> [V; 2] {
        [[a[0], b[0]], [a[1], b[1]]]
    }
}
