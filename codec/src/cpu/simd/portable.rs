//! Plain Rust on arrays, which also defines what each operation means.
//!
//! The operations stay out of line, where each is vectorised alone. Inlined, they become scalar
//! code that takes minutes to compile.

use std::array::from_fn;

use bytemuck::cast;

use super::Simd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portable;

type V = [u16; 16];

macro_rules! lanes {
    ($vector:expr, $lane:ty) => {
        cast::<V, [$lane; 32 / size_of::<$lane>()]>($vector)
    };
}

/// A vector whose lane `index` is `value`.
macro_rules! vector {
    ($lane:ty, |$index:ident| $value:expr) => {{
        let mut lanes = [0; 32 / size_of::<$lane>()];
        for ($index, lane) in lanes.iter_mut().enumerate() {
            *lane = $value as $lane;
        }
        cast(lanes)
    }};
}

macro_rules! lanewise {
    ($($name:ident: $lane:ty = |$a:ident, $b:ident| $value:expr;)*) => {$(
        #[inline(never)]
        fn $name(self, a: V, b: V) -> V {
            let (a, b) = (lanes!(a, $lane), lanes!(b, $lane));
            vector!($lane, |index| {
                let ($a, $b) = (a[index], b[index]);
                $value
            })
        }
    )*};
}

macro_rules! unary {
    ($($name:ident($($bits:ident)?): $lane:ty = |$a:ident| $value:expr;)*) => {$(
        #[inline(never)]
        fn $name(self, a: V $(, $bits: u32)?) -> V {
            let a = lanes!(a, $lane);
            vector!($lane, |index| {
                let $a = a[index];
                $value
            })
        }
    )*};
}

macro_rules! narrowings {
    ($($name:ident: $from:ty => $to:ty;)*) => {$(
        #[inline(never)]
        fn $name(self, a: V, b: V) -> V {
            let wide: [$from; 64 / size_of::<$from>()] = cast(self.zip_halves(a, b));
            vector!($to, |index| wide[index].clamp(<$to>::MIN.into(), <$to>::MAX.into()))
        }
    )*};
}

macro_rules! zips {
    ($($name:ident: $lane:ty;)*) => {$(
        #[inline(never)]
        fn $name(self, a: V, b: V) -> [V; 2] {
            const HALF: usize = 16 / size_of::<$lane>();
            let inputs = [lanes!(a, $lane), lanes!(b, $lane)];
            let pick = |index: usize, start: usize| {
                inputs[index % 2][index / HALF * HALF + start + index % HALF / 2]
            };
            [vector!($lane, |index| pick(index, 0)), vector!($lane, |index| pick(index, HALF / 2))]
        }
    )*};
}

impl Simd for Portable {
    type V = V;

    #[inline(never)]
    fn enter<R>(self, kernel: impl FnOnce(Self) -> R) -> R {
        kernel(self)
    }

    lanewise! {
        and: u16 = |a, b| a & b;
        or: u16 = |a, b| a | b;
        and_not: u16 = |a, b| a & !b;
        add8: u8 = |a, b| a.wrapping_add(b);
        max_u8: u8 = |a, b| a.max(b);
        equal8: i8 = |a, b| if a == b { -1 } else { 0 };
        greater_i8: i8 = |a, b| if a > b { -1 } else { 0 };
        saturating_sub_u8: u8 = |a, b| a.saturating_sub(b);
        add16: u16 = |a, b| a.wrapping_add(b);
        sub16: u16 = |a, b| a.wrapping_sub(b);
        mul16: u16 = |a, b| a.wrapping_mul(b);
        mul_high_u16: u16 = |a, b| (u32::from(a) * u32::from(b)) >> 16;
        mul_q15: i16 = |a, b| (i32::from(a) * i32::from(b) + 0x4000) >> 15;
        mul_add_u8: i16 = |a, b| ((a & 0xff) * (b << 8 >> 8)).wrapping_add((a >> 8 & 0xff) * (b >> 8));
        differences_u8: u16 = |a, b| (a & 0xff).abs_diff(b & 0xff) + (a >> 8).abs_diff(b >> 8);
        max_i16: i16 = |a, b| a.max(b);
        min_u16: u16 = |a, b| a.min(b);
        max_u16: u16 = |a, b| a.max(b);
        greater_i16: i16 = |a, b| if a > b { -1 } else { 0 };
        saturating_sub_u16: u16 = |a, b| a.saturating_sub(b);
        add32: u32 = |a, b| a.wrapping_add(b);
        sub32: u32 = |a, b| a.wrapping_sub(b);
        mul32: u32 = |a, b| a.wrapping_mul(b);
        mul_high_u32: u32 = |a, b| (u64::from(a) * u64::from(b)) >> 32;
        max_i32: i32 = |a, b| a.max(b);
        equal32: i32 = |a, b| if a == b { -1 } else { 0 };
        greater_i32: i32 = |a, b| if a > b { -1 } else { 0 };
    }

    unary! {
        abs16(): i16 = |a| a.wrapping_abs();
        abs32(): i32 = |a| a.wrapping_abs();
        shift_right_u16(bits): u16 = |a| a >> bits;
        shift_right_i16(bits): i16 = |a| a >> bits;
        shift_right_i32(bits): i32 = |a| a >> bits;
    }

    narrowings! {
        narrow_i16: i16 => i8;
        narrow_i16_to_u8: i16 => u8;
        narrow_i32: i32 => i16;
        narrow_i32_to_u16: i32 => u16;
    }

    zips! {
        zip8: u8;
        zip16: u16;
        zip32: u32;
        zip64: u64;
    }

    #[inline(never)]
    fn shift_in16(self, a: V, b: V) -> V {
        from_fn(|index| if index == 0 { a[15] } else { b[index - 1] })
    }

    #[inline(never)]
    fn mul_add_i16(self, a: V, b: V) -> V {
        let product = |index: usize| i32::from(a[index] as i16) * i32::from(b[index] as i16);
        vector!(i32, |index| product(2 * index).wrapping_add(product(2 * index + 1)))
    }

    #[inline(never)]
    fn lookup(self, a: V, b: V) -> V {
        let (table, picks) = (lanes!(a, u8), lanes!(b, u8));
        let found = vector!(u8, |index| table[index / 16 * 16 + usize::from(picks[index] % 16)]);
        self.and_not(found, self.greater_i8(self.zero(), b))
    }

    #[inline(never)]
    fn unzip32(self, a: V, b: V) -> [V; 2] {
        let (a, b) = (lanes!(a, u32), lanes!(b, u32));
        from_fn(|i| cast([a[i], a[i + 2], b[i], b[i + 2], a[i + 4], a[i + 6], b[i + 4], b[i + 6]]))
    }

    #[inline(always)]
    fn zip_halves(self, a: V, b: V) -> [V; 2] {
        let [a, b]: [[[u16; 8]; 2]; 2] = cast([a, b]);
        cast([[a[0], b[0]], [a[1], b[1]]])
    }

    #[inline(always)]
    fn swap_middle64(self, a: V) -> V {
        let [first, second, third, fourth] = lanes!(a, u64);
        cast([first, third, second, fourth])
    }

    #[inline(always)]
    fn splat8(self, value: u8) -> V {
        cast([value; 32])
    }

    #[inline(always)]
    fn splat16(self, value: u16) -> V {
        [value; 16]
    }

    #[inline(always)]
    fn splat32(self, value: u32) -> V {
        cast([value; 8])
    }

    #[inline(always)]
    fn splat_words(self, [first, second]: [u64; 2]) -> V {
        cast([first, first, second, second])
    }

    #[inline(never)]
    fn mask8(self, a: V) -> u32 {
        // The product adds the bytes, each reduced to its own bit, in its top byte.
        let gather = |word: u64| (word & 0x8040_2010_0804_0201).wrapping_mul(u64::MAX / 255) >> 56;
        lanes!(a, u64).into_iter().rfold(0, |mask, word| mask << 8 | gather(word) as u32)
    }

    #[inline(never)]
    fn sum_differences(self, a: V) -> u32 {
        a.into_iter().fold(0, |sum, lane| sum.wrapping_add(lane.into()))
    }

    #[inline(never)]
    fn sum_u8(self, a: V) -> u32 {
        lanes!(a, u8).into_iter().fold(0, |sum, byte| sum.wrapping_add(byte.into()))
    }
}
