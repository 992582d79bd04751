//! AVX2, with the bit instructions that came with it.
#![allow(unsafe_code)]

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Simd, deposit};

/// Exists only where the processor has every feature that [`Simd::enter`] enables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2 {
    pub(super) uses_pdep: bool,
}

impl Avx2 {
    /// With and without PDEP, the faster first, or nothing.
    pub(super) fn detect() -> impl Iterator<Item = Self> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt");
        let fast = has_fast_pdep();
        [fast, !fast].into_iter().filter(move |_| present).map(|uses_pdep| Self { uses_pdep })
    }
}

/// AMD's processors before Zen 3, and Hygon's, take hundreds of cycles over PDEP and PEXT.
fn has_fast_pdep() -> bool {
    const ZEN_3: u32 = 0x19;
    let (vendor, signature) = (__cpuid(0).ebx.to_le_bytes(), __cpuid(1).eax);
    let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    !matches!(&vendor, b"Auth" | b"Hygo") || family >= ZEN_3
}

macro_rules! binary {
    ($($name:ident = $intrinsic:ident;)*) => {
        operations!(V: $($name(a: V, b: V) = $intrinsic(a, b);)*);
    };
}

type V = __m256i;

/// Instructions that are written as assembly, because the optimiser would replace their intrinsics with
/// slower sequences of up to five instructions.
macro_rules! verbatim {
    ($($name:ident = $instruction:literal;)*) => {$(
        #[inline]
        #[target_feature(enable = "avx2")]
        fn $name(a: V, b: V) -> V {
            let result;
            // SAFETY: the instruction is AVX2, and touches only these registers.
            unsafe {
                asm!(concat!($instruction, " {}, {}, {}"), lateout(ymm_reg) result, in(ymm_reg) a,
                    in(ymm_reg) b, options(pure, nomem, nostack, preserves_flags));
            }
            result
        }
    )*};
}

verbatim! {
    mul_high = "vpmulhuw";
    shuffle = "vpshufb";
}

/// The sum of four 64-bit words, which fits 32 bits.
#[inline]
#[target_feature(enable = "avx2")]
fn total(words: V) -> u32 {
    let sums = _mm_add_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words));
    _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_unpackhi_epi64(sums, sums))) as u32
}

impl Simd for Avx2 {
    type V = V;

    #[inline(always)]
    fn enter<R>(self, kernel: impl FnOnce(Self) -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn enabled<R>(simd: Avx2, kernel: impl FnOnce(Avx2) -> R) -> R {
            kernel(simd)
        }
        // SAFETY: `self` proves that `detect` found these features.
        unsafe { enabled(self, kernel) }
    }

    binary! {
        and = _mm256_and_si256;
        or = _mm256_or_si256;
        add8 = _mm256_add_epi8;
        max_u8 = _mm256_max_epu8;
        equal8 = _mm256_cmpeq_epi8;
        greater_i8 = _mm256_cmpgt_epi8;
        saturating_sub_u8 = _mm256_subs_epu8;
        add16 = _mm256_add_epi16;
        sub16 = _mm256_sub_epi16;
        mul16 = _mm256_mullo_epi16;
        mul_high_u16 = mul_high;
        mul_q15 = _mm256_mulhrs_epi16;
        mul_add_i16 = _mm256_madd_epi16;
        mul_add_u8 = _mm256_maddubs_epi16;
        differences_u8 = _mm256_sad_epu8;
        max_i16 = _mm256_max_epi16;
        min_u16 = _mm256_min_epu16;
        max_u16 = _mm256_max_epu16;
        greater_i16 = _mm256_cmpgt_epi16;
        saturating_sub_u16 = _mm256_subs_epu16;
        add32 = _mm256_add_epi32;
        sub32 = _mm256_sub_epi32;
        mul32 = _mm256_mullo_epi32;
        max_i32 = _mm256_max_epi32;
        equal32 = _mm256_cmpeq_epi32;
        greater_i32 = _mm256_cmpgt_epi32;
        lookup = shuffle;
        narrow_i16 = _mm256_packs_epi16;
        narrow_i16_to_u8 = _mm256_packus_epi16;
        narrow_i32 = _mm256_packs_epi32;
        narrow_i32_to_u16 = _mm256_packus_epi32;
    }

    operations! { V:
        and_not(a: V, b: V) = _mm256_andnot_si256(b, a);
        mul_high_u32(a: V, b: V) = {
            let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
            _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<32>(_mm256_mul_epu32(a, b)), odd)
        };
        shift_in16(a: V, b: V) = _mm256_alignr_epi8::<14>(b, _mm256_permute2x128_si256::<0x21>(a, b));
        join(first: &[u8; 16], second: &[u8; 16]) =
            _mm256_setr_m128i(bytemuck::cast(*first), bytemuck::cast(*second));
        swap_middle64(a: V) = _mm256_permute4x64_epi64::<0xd8>(a);
        abs16(a: V) = _mm256_abs_epi16(a);
        abs32(a: V) = _mm256_abs_epi32(a);
        shift_right_u16(a: V, bits: u32) = _mm256_srl_epi16(a, _mm_cvtsi32_si128(bits as i32));
        shift_right_i16(a: V, bits: u32) = _mm256_sra_epi16(a, _mm_cvtsi32_si128(bits as i32));
        shift_right_i32(a: V, bits: u32) = _mm256_sra_epi32(a, _mm_cvtsi32_si128(bits as i32));
        splat8(value: u8) = _mm256_set1_epi8(value as i8);
        splat16(value: u16) = _mm256_set1_epi16(value as i16);
        splat32(value: u32) = _mm256_set1_epi32(value as i32);
        splat_words(words: [u64; 2]) = {
            let [first, second] = [words[0] as i64, words[1] as i64];
            _mm256_setr_epi64x(first, first, second, second)
        };
    }

    operations! { [V; 2]:
        zip8(a: V, b: V) = [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)];
        zip16(a: V, b: V) = [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)];
        zip32(a: V, b: V) = [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)];
        zip64(a: V, b: V) = [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)];
        unzip32(a: V, b: V) = {
            let (a, b) = (_mm256_castsi256_ps(a), _mm256_castsi256_ps(b));
            let (even, odd) = (_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xdd>(a, b));
            [_mm256_castps_si256(even), _mm256_castps_si256(odd)]
        };
        zip_halves(a: V, b: V) =
            [_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b)];
    }

    operations! { u32:
        mask8(a: V) = _mm256_movemask_epi8(a) as u32;
        sum_u8(a: V) = total(_mm256_sad_epu8(a, _mm256_setzero_si256()));
        sum_differences(a: V) = total(a);
    }

    operations!((): prefetch(line: *const u8) = _mm_prefetch::<_MM_HINT_T0>(line.cast()););

    #[inline(always)]
    fn extract_fields(self, lanes: u64, width: u32) -> u64 {
        if self.uses_pdep {
            self.extract(lanes, deposit::FIELDS[width as usize % 16])
        } else {
            deposit::extract_fields(lanes, width)
        }
    }

    #[inline(always)]
    fn deposit(self, bits: u64, mask: u64) -> u64 {
        // SAFETY: `self` proves that the instruction exists.
        if self.uses_pdep { unsafe { _pdep_u64(bits, mask) } } else { deposit::deposit(bits, mask) }
    }

    #[inline(always)]
    fn deposit32(self, bits: u32, mask: u32) -> u32 {
        self.deposit(bits.into(), mask.into()) as u32
    }

    #[inline(always)]
    fn extract(self, bits: u64, mask: u64) -> u64 {
        // SAFETY: `self` proves that the instruction exists.
        if self.uses_pdep { unsafe { _pext_u64(bits, mask) } } else { deposit::extract(bits, mask) }
    }
}
