//! The vector operations that the kernels are written in, once for every instruction set.
//!
//! A vector is 32 bytes in two halves. Shuffles stay within each half, which is what AVX2 does
//! cheaply and lets NEON hold a vector as two registers.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64", target_feature = "simd128"))]
#[macro_use]
mod macros;

#[cfg(target_arch = "x86_64")]
mod avx2;
mod deposit;
#[cfg(target_arch = "aarch64")]
mod neon;
// Nothing could fall back on it in a module that needs SIMD128, and every page would have to load it.
#[cfg(not(target_feature = "simd128"))]
mod portable;
#[cfg(target_feature = "simd128")]
mod simd128;
#[cfg(target_arch = "x86_64")]
mod sse;
mod window;

use std::fmt;

use bytemuck::Pod;
pub use window::{Window, WindowMut};

const _: () = assert!(cfg!(target_endian = "little"), "kernels view lanes at several widths");

/// The bytes in a vector.
pub const VECTOR_BYTES: usize = 32;

/// The bytes in a cache line.
pub const LINE_BYTES: usize = 64;

/// A vector in memory.
pub type Stored = [u8; VECTOR_BYTES];

/// The first `count` vectors of `values`. Cutting slices to one length before a loop lets the compiler
/// drop the bounds checks inside it.
#[inline(always)]
pub fn vectors<T: Pod>(values: &[T], count: usize) -> &[Stored] {
    &bytemuck::cast_slice(values).as_chunks().0[..count]
}

/// The first `count` vectors of `values`, to write to.
#[inline(always)]
pub fn vectors_mut<T: Pod>(values: &mut [T], count: usize) -> &mut [Stored] {
    &mut bytemuck::cast_slice_mut(values).as_chunks_mut().0[..count]
}

/// An instruction set that this processor has. All of them give the same bytes and pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionSet(pub(crate) Token);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "x86_64")]
    Sse(sse::Sse),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    #[cfg(target_feature = "simd128")]
    Simd128(simd128::Simd128),
    #[cfg(not(target_feature = "simd128"))]
    Portable(portable::Portable),
}

impl InstructionSet {
    /// The one that works wherever this build runs.
    #[cfg(not(target_feature = "simd128"))]
    const BASELINE: Self = Self(Token::Portable(portable::Portable));
    #[cfg(target_feature = "simd128")]
    const BASELINE: Self = Self(Token::Simd128(simd128::Simd128::NEW));

    /// Every one that this processor can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let native =
            avx2::Avx2::detect().map(Token::Avx2).chain(sse::Sse::detect().map(Token::Sse));
        #[cfg(target_arch = "aarch64")]
        let native = neon::Neon::detect().into_iter().map(Token::Neon);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let native = std::iter::empty();
        native.map(Self).chain([Self::BASELINE])
    }

    /// The fastest one.
    pub fn best() -> Self {
        // Asking the processor is slow under a hypervisor.
        static BEST: std::sync::OnceLock<InstructionSet> = std::sync::OnceLock::new();
        *BEST.get_or_init(|| Self::available().next().unwrap_or(Self::BASELINE))
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(avx2) if avx2.uses_pdep => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(_) => "AVX2 without PDEP",
            #[cfg(target_arch = "x86_64")]
            Token::Sse(_) => "SSE4.1",
            #[cfg(target_arch = "aarch64")]
            Token::Neon(_) => "NEON",
            #[cfg(target_feature = "simd128")]
            Token::Simd128(_) => "SIMD128",
            #[cfg(not(target_feature = "simd128"))]
            Token::Portable(_) => "portable",
        })
    }
}

/// Compiles `body` for each instruction set, and runs the copy for `set` with its [`Simd`].
///
/// Only inlined code gets the instructions, so whatever `body` calls is `#[inline(always)]`, and
/// vector operations go in `for` loops, not in closures. Plain loops are vectorised too.
macro_rules! vectorised {
    ($set:expr, |$simd:pat_param| $body:expr) => {{
        use $crate::cpu::simd::{Simd as _, Token};
        match $set.0 {
            #[cfg(target_arch = "x86_64")]
            Token::Avx2(simd) => simd.enter(
                #[inline(always)]
                move |$simd| $body,
            ),
            #[cfg(target_arch = "x86_64")]
            Token::Sse(simd) => simd.enter(
                #[inline(always)]
                move |$simd| $body,
            ),
            #[cfg(target_arch = "aarch64")]
            Token::Neon(simd) => simd.enter(
                #[inline(always)]
                move |$simd| $body,
            ),
            #[cfg(target_feature = "simd128")]
            Token::Simd128(simd) => simd.enter(
                #[inline(always)]
                move |$simd| $body,
            ),
            #[cfg(not(target_feature = "simd128"))]
            Token::Portable(simd) => simd.enter(
                #[inline(always)]
                move |$simd| $body,
            ),
        }
    }};
}
pub(crate) use vectorised;

/// Declares operations that take two vectors.
macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident),* => $result:ty) => {
        $($(#[$doc])* fn $name(self, a: Self::V, b: Self::V) -> $result;)*
    };
}

/// Proof that an instruction set is present, and its operations. A name ends with its lanes' bits,
/// after `u` or `i` where the sign matters. Arithmetic wraps, and comparisons give all ones or zero.
pub trait Simd: Copy {
    type V: Pod;

    /// Whether a few [lookups](Self::lookup) take less time than a [deposit](Self::deposit) of 64 bits.
    const PREFERS_LOOKUPS: bool = false;

    /// Calls `kernel` in a function of its own that may use the instructions.
    fn enter<R>(self, kernel: impl FnOnce(Self) -> R) -> R;

    binary!(and, or, add8, max_u8, equal8, greater_i8, saturating_sub_u8 => Self::V);
    binary!(add16, sub16, mul16, mul_high_u16, max_u16, greater_i16, saturating_sub_u16 => Self::V);
    binary!(max_i16, min_u16 => Self::V);
    binary!(add32, sub32, mul32, mul_high_u32, max_i32, equal32, greater_i32 => Self::V);
    binary!(
        /// `a & !b`.
        and_not,
        /// `(a * b + 0x4000) >> 15`, where `a` and `b` are not both -32768.
        mul_q15,
        /// For each 32 bits, the sum of the products of their two 16-bit lanes.
        mul_add_i16,
        /// For each 16 bits, the sum of the products of two unsigned bytes of `a` and two signed bytes
        /// of `b`. The sum must fit.
        mul_add_u8,
        /// The absolute differences of the bytes, added into 16-bit lanes in whatever way is fastest.
        /// Up to eight results may be added with `add16` before [`Self::sum_differences`] totals them.
        differences_u8,
        /// For each byte of `b`, the byte with that index in the same half of `a`. An index of 128 or more
        /// gives zero, and those from 16 to 127 are not allowed.
        lookup,
        /// In each half, the lanes of `a` and then of `b`, saturated to half their width.
        narrow_i16, narrow_i16_to_u8, narrow_i32, narrow_i32_to_u16,
        /// `b` moved up a lane, across the halves, with the last lane of `a` coming in.
        shift_in16
        => Self::V
    );
    binary!(
        /// In each half, lanes of `a` and `b` in turn.
        zip8, zip16, zip32, zip64,
        /// In each half, the even lanes of `a` and of `b`; and the odd lanes.
        unzip32,
        /// The first halves of `a` and `b`; and the second halves.
        zip_halves
        => [Self::V; 2]
    );

    fn abs16(self, a: Self::V) -> Self::V;
    fn abs32(self, a: Self::V) -> Self::V;
    fn shift_right_u16(self, a: Self::V, bits: u32) -> Self::V;
    fn shift_right_i16(self, a: Self::V, bits: u32) -> Self::V;
    fn shift_right_i32(self, a: Self::V, bits: u32) -> Self::V;
    fn splat8(self, value: u8) -> Self::V;
    fn splat16(self, value: u16) -> Self::V;
    fn splat32(self, value: u32) -> Self::V;
    /// The first word twice, and then the second word twice.
    fn splat_words(self, words: [u64; 2]) -> Self::V;
    /// One bit for each byte of a comparison's result.
    fn mask8(self, a: Self::V) -> u32;
    fn sum_u8(self, a: Self::V) -> u32;
    /// The sum of absolute differences, from results of `differences_u8`.
    fn sum_differences(self, a: Self::V) -> u32;

    /// A vector of these two halves.
    #[inline(always)]
    fn join(self, first: &[u8; 16], second: &[u8; 16]) -> Self::V {
        bytemuck::cast([*first, *second])
    }

    /// Drops from 1 to 14 `bits` of signed 16-bit lanes, rounding halves up. Adding a half must not overflow.
    #[inline(always)]
    fn round_i16(self, a: Self::V, bits: u32) -> Self::V {
        self.mul_q15(a, self.splat16(1 << (15 - bits)))
    }

    /// For each of the first eight bytes of two rows, a 16-bit lane in that row's half: the sum of that byte
    /// and the next three, each times its tap. `taps` hold the first two and the last two as signed bytes, in
    /// every lane. Each two products' sum must fit.
    #[inline(always)]
    fn filter_u8(self, [first, second]: [&[u8; 16]; 2], taps: [Self::V; 2]) -> Self::V {
        const EARLY: [u8; 16] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8];
        const LATE: [u8; 16] = [2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 9, 10];
        let bytes = self.join(first, second);
        let early = self.mul_add_u8(self.lookup(bytes, self.table(EARLY)), taps[0]);
        self.add16(early, self.mul_add_u8(self.lookup(bytes, self.table(LATE)), taps[1]))
    }

    /// Swaps the middle two of the four 64-bit words. After a narrowing, that puts all the lanes of
    /// its first vector before those of its second.
    fn swap_middle64(self, a: Self::V) -> Self::V;

    /// Spreads the low bits of `bits` over the ones of `mask`.
    #[inline(always)]
    fn deposit(self, bits: u64, mask: u64) -> u64 {
        deposit::deposit(bits, mask)
    }

    /// The same for half as many bits.
    #[inline(always)]
    fn deposit32(self, bits: u32, mask: u32) -> u32 {
        deposit::deposit32(bits, mask)
    }

    /// Gathers the bits that `mask` selects at the low end.
    #[inline(always)]
    fn extract(self, bits: u64, mask: u64) -> u64 {
        deposit::extract(bits, mask)
    }

    /// Gathers the low `width` bits, at most 15, of each 16-bit lane at the low end.
    #[inline(always)]
    fn extract_fields(self, lanes: u64, width: u32) -> u64 {
        deposit::extract_fields(lanes, width)
    }

    /// Asks for a cache line that will soon be needed. Any address is safe.
    #[inline(always)]
    fn prefetch(self, _line: *const u8) {}

    /// Asks for `bytes` that start `distance` bytes on from the start of `values`.
    #[inline(always)]
    fn prefetch_ahead<T>(self, values: &[T], distance: usize, bytes: usize) {
        let start = values.as_ptr().cast::<u8>().wrapping_add(distance);
        for line in 0..bytes / LINE_BYTES {
            self.prefetch(start.wrapping_add(line * LINE_BYTES));
        }
    }

    #[inline(always)]
    fn zero(self) -> Self::V {
        self.splat8(0)
    }

    /// The first 32 bytes of `values`.
    #[inline(always)]
    fn load<T: Pod>(self, values: &[T]) -> Self::V {
        bytemuck::pod_read_unaligned(&bytemuck::cast_slice(values)[..VECTOR_BYTES])
    }

    /// Writes over the first 32 bytes of `values`.
    #[inline(always)]
    fn store<T: Pod>(self, values: &mut [T], vector: Self::V) {
        bytemuck::cast_slice_mut(values)[..VECTOR_BYTES]
            .copy_from_slice(bytemuck::bytes_of(&vector));
    }

    /// The same sixteen bytes in both halves.
    #[inline(always)]
    fn table(self, bytes: [u8; 16]) -> Self::V {
        bytemuck::cast([bytes; 2])
    }

    /// In each half, the even bytes and then the odd ones.
    #[inline(always)]
    fn evens_first8(self, a: Self::V) -> Self::V {
        self.lookup(a, self.table([0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15]))
    }

    /// In each half, takes the bytes of four vectors as one row. Returns every fourth byte from the first
    /// on, every fourth from the second on, and so on.
    #[inline(always)]
    fn deal_bytes(self, [a, b, c, d]: [Self::V; 4]) -> [Self::V; 4] {
        let order = self.table([0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]);
        let early = self.zip32(self.lookup(a, order), self.lookup(b, order));
        let late = self.zip32(self.lookup(c, order), self.lookup(d, order));
        let ([first, second], [third, fourth]) =
            (self.zip64(early[0], late[0]), self.zip64(early[1], late[1]));
        [first, second, third, fourth]
    }

    /// In each half, the even lanes and then the odd ones.
    #[inline(always)]
    fn evens_first16(self, a: Self::V) -> Self::V {
        self.lookup(a, self.table([0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15]))
    }

    /// Bytes below sixteen as one word of nibbles for each half.
    #[inline(always)]
    fn pack_nibbles(self, bytes: Self::V) -> [u64; 2] {
        let pairs = self.and(self.or(bytes, self.shift_right_u16(bytes, 4)), self.splat16(0xff));
        let words: [u64; 4] = bytemuck::cast(self.narrow_i16_to_u8(pairs, pairs));
        [words[0], words[2]]
    }

    /// Undoes [`Self::pack_nibbles`].
    #[inline(always)]
    fn unpack_nibbles(self, words: [u64; 2]) -> Self::V {
        let words = self.splat_words(words);
        self.and(self.zip8(words, self.shift_right_u16(words, 4))[0], self.splat8(15))
    }

    /// Undoes [`Self::mask8`].
    #[inline(always)]
    fn unmask8(self, mask: u32) -> Self::V {
        let owners = const { repeat_each::<8>() };
        let bits = self.splat_words([0x8040_2010_0804_0201; 2]);
        self.equal8(self.and(self.lookup(self.splat32(mask), self.load(&owners)), bits), bits)
    }
}

/// The indices for a lookup that repeats each leading byte `TIMES` times.
pub const fn repeat_each<const TIMES: usize>() -> [u8; VECTOR_BYTES] {
    let mut indices = [0; VECTOR_BYTES];
    let mut index = 0;
    while index < VECTOR_BYTES {
        indices[index] = (index / TIMES) as u8;
        index += 1;
    }
    indices
}

/// The places of the ones in a mask, lowest first.
pub struct Ones(pub u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let place = std::num::NonZeroU64::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(place as usize)
    }
}
