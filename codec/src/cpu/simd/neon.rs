//! NEON, with a vector's halves in two registers.
#![allow(unsafe_code)]

use std::arch::aarch64::*;

use bytemuck::cast;

use super::Simd;

/// Exists only where the processor has NEON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neon(());

impl Neon {
    pub(super) fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

type V = [uint8x16_t; 2];

impl Simd for Neon {
    type V = V;

    const PREFERS_LOOKUPS: bool = true;

    #[inline(never)]
    fn enter<R>(self, kernel: impl FnOnce(Self) -> R) -> R {
        kernel(self)
    }

    by_halves! {
        and = vandq_u8;
        or = vorrq_u8;
        and_not = vbicq_u8;
        add8 = vaddq_u8;
        max_u8 = vmaxq_u8;
        equal8 = vceqq_u8;
        greater_i8 = vcgtq_s8;
        saturating_sub_u8 = vqsubq_u8;
        add16 = vaddq_u16;
        sub16 = vsubq_u16;
        mul16 = vmulq_u16;
        mul_q15 = vqrdmulhq_s16;
        max_i16 = vmaxq_s16;
        min_u16 = vminq_u16;
        max_u16 = vmaxq_u16;
        greater_i16 = vcgtq_s16;
        saturating_sub_u16 = vqsubq_u16;
        add32 = vaddq_u32;
        sub32 = vsubq_u32;
        mul32 = vmulq_u32;
        max_i32 = vmaxq_s32;
        equal32 = vceqq_u32;
        greater_i32 = vcgtq_s32;
        lookup = vqtbl1q_u8;
    }

    by_halves! {
        zip8 = vzip1q_u8, vzip2q_u8;
        zip16 = vzip1q_u16, vzip2q_u16;
        zip32 = vzip1q_u32, vzip2q_u32;
        zip64 = vzip1q_u64, vzip2q_u64;
        unzip32 = vuzp1q_u32, vuzp2q_u32;
    }

    operations! { V:
        mul_high_u16(a: V, b: V) = each_half!(a, b => {
            vuzp2q_u16(cast(vmull_u16(vget_low_u16(a), vget_low_u16(b))), cast(vmull_high_u16(a, b)))
        });
        mul_high_u32(a: V, b: V) = each_half!(a, b => {
            vuzp2q_u32(cast(vmull_u32(vget_low_u32(a), vget_low_u32(b))), cast(vmull_high_u32(a, b)))
        });
        mul_add_i16(a: V, b: V) = each_half!(a, b => {
            vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b))
        });
        mul_add_u8(a: V, b: V) = each_half!(a, b => {
            let even = vmulq_s16(cast(vandq_u16(a, vdupq_n_u16(0xff))), vshrq_n_s16::<8>(vshlq_n_s16::<8>(b)));
            vmlaq_s16(even, cast(vshrq_n_u16::<8>(a)), vshrq_n_s16::<8>(b))
        });
        differences_u8(a: V, b: V) = each_half!(a, b => vpaddlq_u8(vabdq_u8(a, b)));
        narrow_i16(a: V, b: V) = each_half!(a, b => vqmovn_high_s16(vqmovn_s16(a), b));
        narrow_i16_to_u8(a: V, b: V) = each_half!(a, b => vqmovun_high_s16(vqmovun_s16(a), b));
        narrow_i32(a: V, b: V) = each_half!(a, b => vqmovn_high_s32(vqmovn_s32(a), b));
        narrow_i32_to_u16(a: V, b: V) = each_half!(a, b => vqmovun_high_s32(vqmovun_s32(a), b));
        shift_in16(a: V, b: V) = [vextq_u8::<14>(a[1], b[0]), vextq_u8::<14>(b[0], b[1])];
        swap_middle64(a: V) = [vcombine_u8(vget_low_u8(a[0]), vget_low_u8(a[1])), vcombine_u8(vget_high_u8(a[0]), vget_high_u8(a[1]))];
        abs16(a: V) = each_half!(a => vabsq_s16(a));
        abs32(a: V) = each_half!(a => vabsq_s32(a));
        shift_right_u16(a: V, bits: u32) = each_half!(a => vshlq_u16(a, vdupq_n_s16(-(bits as i16))));
        shift_right_i16(a: V, bits: u32) = each_half!(a => vshlq_s16(a, vdupq_n_s16(-(bits as i16))));
        shift_right_i32(a: V, bits: u32) = each_half!(a => vshlq_s32(a, vdupq_n_s32(-(bits as i32))));
        splat8(value: u8) = [vdupq_n_u8(value); 2];
        splat16(value: u16) = [cast(vdupq_n_u16(value)); 2];
        splat32(value: u32) = [cast(vdupq_n_u32(value)); 2];
        splat_words(words: [u64; 2]) = [cast(vdupq_n_u64(words[0])), cast(vdupq_n_u64(words[1]))];
    }

    operations! { u32:
        mask8(a: V) = {
            let bits = cast(vdupq_n_u64(0x8040_2010_0804_0201));
            let pairs = vpaddq_u8(vandq_u8(a[0], bits), vandq_u8(a[1], bits));
            let fours = vpaddq_u8(pairs, pairs);
            vgetq_lane_u32::<0>(cast(vpaddq_u8(fours, fours)))
        };
        sum_differences(a: V) = vaddlvq_u16(vaddq_u16(cast(a[0]), cast(a[1])));
        sum_u8(a: V) = vaddvq_u16(vpadalq_u8(vpaddlq_u8(a[0]), a[1])).into();
    }

    #[inline(always)]
    fn zip_halves(self, a: V, b: V) -> [V; 2] {
        [[a[0], b[0]], [a[1], b[1]]]
    }
}
