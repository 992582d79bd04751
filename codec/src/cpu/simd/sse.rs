//! SSE4.1, for thin clients and virtual machines without AVX2. A vector is two registers.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;

use super::Simd;

/// Exists only where the processor has every feature that [`Simd::enter`] enables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sse(());

impl Sse {
    pub(super) fn detect() -> Option<Self> {
        (is_x86_feature_detected!("sse4.1") && is_x86_feature_detected!("popcnt"))
            .then_some(Self(()))
    }
}

type V = [__m128i; 2];

/// Hides a shuffle's indices from the optimiser, which would otherwise replace the one instruction with
/// a slower sequence.
#[inline(always)]
fn opaque(mut half: __m128i) -> __m128i {
    // SAFETY: there is no instruction.
    unsafe {
        asm!("/* {} */", inout(xmm_reg) half, options(pure, nomem, nostack, preserves_flags))
    };
    half
}

impl Simd for Sse {
    type V = V;

    const PREFERS_LOOKUPS: bool = true;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce(Self) -> R) -> R {
        #[target_feature(enable = "sse4.1,popcnt")]
        fn enabled<R>(simd: Sse, kernel: impl FnOnce(Sse) -> R) -> R {
            kernel(simd)
        }
        // SAFETY: `self` proves that `detect` found these features.
        unsafe { enabled(self, kernel) }
    }

    by_halves! {
        and = _mm_and_si128;
        or = _mm_or_si128;
        add8 = _mm_add_epi8;
        max_u8 = _mm_max_epu8;
        equal8 = _mm_cmpeq_epi8;
        greater_i8 = _mm_cmpgt_epi8;
        saturating_sub_u8 = _mm_subs_epu8;
        add16 = _mm_add_epi16;
        sub16 = _mm_sub_epi16;
        mul16 = _mm_mullo_epi16;
        mul_q15 = _mm_mulhrs_epi16;
        mul_add_i16 = _mm_madd_epi16;
        mul_add_u8 = _mm_maddubs_epi16;
        differences_u8 = _mm_sad_epu8;
        max_i16 = _mm_max_epi16;
        min_u16 = _mm_min_epu16;
        max_u16 = _mm_max_epu16;
        greater_i16 = _mm_cmpgt_epi16;
        saturating_sub_u16 = _mm_subs_epu16;
        add32 = _mm_add_epi32;
        sub32 = _mm_sub_epi32;
        mul32 = _mm_mullo_epi32;
        max_i32 = _mm_max_epi32;
        equal32 = _mm_cmpeq_epi32;
        greater_i32 = _mm_cmpgt_epi32;
        narrow_i16 = _mm_packs_epi16;
        narrow_i16_to_u8 = _mm_packus_epi16;
        narrow_i32 = _mm_packs_epi32;
        narrow_i32_to_u16 = _mm_packus_epi32;
    }

    by_halves! {
        zip8 = _mm_unpacklo_epi8, _mm_unpackhi_epi8;
        zip16 = _mm_unpacklo_epi16, _mm_unpackhi_epi16;
        zip32 = _mm_unpacklo_epi32, _mm_unpackhi_epi32;
        zip64 = _mm_unpacklo_epi64, _mm_unpackhi_epi64;
    }

    operations! { V:
        and_not(a: V, b: V) = each_half!(a, b => _mm_andnot_si128(b, a));
        lookup(a: V, b: V) = each_half!(a, b => _mm_shuffle_epi8(a, opaque(b)));
        mul_high_u16(a: V, b: V) = each_half!(a, b => _mm_mulhi_epu16(a, b));
        mul_high_u32(a: V, b: V) = each_half!(a, b => {
            let odd = _mm_mul_epu32(_mm_srli_epi64::<32>(a), _mm_srli_epi64::<32>(b));
            _mm_blend_epi16::<0xcc>(_mm_srli_epi64::<32>(_mm_mul_epu32(a, b)), odd)
        });
        shift_in16(a: V, b: V) = [_mm_alignr_epi8::<14>(b[0], a[1]), _mm_alignr_epi8::<14>(b[1], b[0])];
        swap_middle64(a: V) = [_mm_unpacklo_epi64(a[0], a[1]), _mm_unpackhi_epi64(a[0], a[1])];
        abs16(a: V) = each_half!(a => _mm_abs_epi16(a));
        abs32(a: V) = each_half!(a => _mm_abs_epi32(a));
        shift_right_u16(a: V, bits: u32) = each_half!(a => _mm_srl_epi16(a, _mm_cvtsi32_si128(bits as i32)));
        shift_right_i16(a: V, bits: u32) = each_half!(a => _mm_sra_epi16(a, _mm_cvtsi32_si128(bits as i32)));
        shift_right_i32(a: V, bits: u32) = each_half!(a => _mm_sra_epi32(a, _mm_cvtsi32_si128(bits as i32)));
        splat8(value: u8) = [_mm_set1_epi8(value as i8); 2];
        splat16(value: u16) = [_mm_set1_epi16(value as i16); 2];
        splat32(value: u32) = [_mm_set1_epi32(value as i32); 2];
        splat_words(words: [u64; 2]) = [_mm_set1_epi64x(words[0] as i64), _mm_set1_epi64x(words[1] as i64)];
    }

    operations! { [V; 2]:
        unzip32(a: V, b: V) = [
            each_half!(a, b => _mm_shuffle_ps::<0x88>(a, b)),
            each_half!(a, b => _mm_shuffle_ps::<0xdd>(a, b)),
        ];
    }

    operations! { u32:
        mask8(a: V) = (_mm_movemask_epi8(a[0]) | _mm_movemask_epi8(a[1]) << 16) as u32;
        sum_differences(a: V) = {
            let sums = _mm_add_epi32(a[0], a[1]);
            _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_unpackhi_epi64(sums, sums))) as u32
        };
        sum_u8(a: V) = {
            let zero = _mm_setzero_si128();
            let sums = _mm_add_epi32(_mm_sad_epu8(a[0], zero), _mm_sad_epu8(a[1], zero));
            _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_unpackhi_epi64(sums, sums))) as u32
        };
    }

    operations!((): prefetch(line: *const u8) = _mm_prefetch::<_MM_HINT_T0>(line.cast()););

    #[inline(always)]
    fn zip_halves(self, a: V, b: V) -> [V; 2] {
        [[a[0], b[0]], [a[1], b[1]]]
    }
}
