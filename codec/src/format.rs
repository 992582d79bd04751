//! What a coded picture is: its size, depth, sampling and colour.

use crate::Error;

/// Which planes a picture has, and how densely each is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampling {
    /// Luma alone.
    Grey = 0,
    /// Y, Cb and Cr, with chroma halved across and down.
    Yuv420 = 1,
    /// Y, Cb and Cr, with chroma halved across.
    Yuv422 = 2,
    /// Y, Cb and Cr at full size.
    Yuv444 = 3,
    /// Full-range R, G and B. Exact blocks keep these very samples; the wavelet codes them as YCbCr.
    Rgb = 4,
}

impl std::fmt::Display for Sampling {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Grey => "grey",
            Self::Yuv420 => "4:2:0",
            Self::Yuv422 => "4:2:2",
            Self::Yuv444 => "4:4:4",
            Self::Rgb => "RGB",
        })
    }
}

impl Sampling {
    /// Every sampling, in the order of its code in the stream.
    pub const ALL: [Self; 5] = [Self::Grey, Self::Yuv420, Self::Yuv422, Self::Yuv444, Self::Rgb];

    /// The number of planes.
    pub const fn planes(self) -> usize {
        if matches!(self, Self::Grey) { 1 } else { 3 }
    }

    /// How many times `plane` is halved across and down.
    pub const fn shifts(self, plane: usize) -> (u32, u32) {
        match (self, plane) {
            (Self::Yuv420, 1..) => (1, 1),
            (Self::Yuv422, 1..) => (1, 0),
            _ => (0, 0),
        }
    }
}

/// Which code values stand for black and white.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Range {
    /// 16 to 235 at 8 bits, and 16 to 240 for chroma.
    Limited = 0,
    /// Every code value.
    Full = 1,
}

/// The matrix between RGB and YCbCr, numbered as in ITU-T H.273.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Matrix {
    /// BT.709.
    Bt709 = 1,
    /// The FCC's matrix for NTSC.
    Fcc = 4,
    /// BT.601, as 625-line video and JPEG name it.
    Bt470Bg = 5,
    /// BT.601, as 525-line video names it.
    Smpte170M = 6,
    /// SMPTE 240M.
    Smpte240M = 7,
    /// BT.2020 with non-constant luminance.
    Bt2020 = 9,
}

impl Matrix {
    /// Every matrix.
    pub const ALL: [Self; 6] =
        [Self::Bt709, Self::Fcc, Self::Bt470Bg, Self::Smpte170M, Self::Smpte240M, Self::Bt2020];

    /// The matrix with this H.273 number.
    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|&matrix| matrix as u8 == code)
    }

    /// The shares of red and of blue in luma, in ten-thousandths.
    pub const fn red_and_blue(self) -> (i32, i32) {
        match self {
            Self::Bt709 => (2126, 722),
            Self::Fcc => (3000, 1100),
            Self::Bt470Bg | Self::Smpte170M => (2990, 1140),
            Self::Smpte240M => (2120, 870),
            Self::Bt2020 => (2627, 593),
        }
    }
}

/// Where a subsampled chroma sample lies among its luma samples, numbered as in ITU-T H.273.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Siting {
    /// On the left column, between the rows.
    Left = 0,
    /// Between the columns and between the rows.
    Centre = 1,
    /// On the top left sample.
    TopLeft = 2,
    /// On the top row, between the columns.
    Top = 3,
    /// On the bottom left sample.
    BottomLeft = 4,
    /// On the bottom row, between the columns.
    Bottom = 5,
}

impl Siting {
    /// Every siting, in the order of its code in the stream.
    pub const ALL: [Self; 6] =
        [Self::Left, Self::Centre, Self::TopLeft, Self::Top, Self::BottomLeft, Self::Bottom];

    /// The distance right of and below the top left luma sample, in half samples.
    pub const fn half_samples(self) -> (u32, u32) {
        match self {
            Self::Left => (0, 1),
            Self::Centre => (1, 1),
            Self::TopLeft => (0, 0),
            Self::Top => (1, 0),
            Self::BottomLeft => (0, 2),
            Self::Bottom => (1, 2),
        }
    }
}

/// How samples become light.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Colour {
    /// The range of YCbCr and grey samples. RGB samples always use every code value.
    pub range: Range,
    /// The matrix between RGB and YCbCr.
    pub matrix: Matrix,
    /// ITU-T H.273 `ColourPrimaries`: 1 is BT.709, 2 unspecified, 9 BT.2020.
    pub primaries: u8,
    /// ITU-T H.273 `TransferCharacteristics`: 1 is BT.709, 2 unspecified, 13 sRGB, 16 PQ, 18 HLG.
    pub transfer: u8,
    /// Where chroma samples lie.
    pub siting: Siting,
}

impl Colour {
    /// Ordinary HD video.
    pub const BT709: Self = Self {
        range: Range::Limited,
        matrix: Matrix::Bt709,
        primaries: 1,
        transfer: 1,
        siting: Siting::Left,
    };
    /// Screens and still pictures.
    pub const SRGB: Self = Self { range: Range::Full, transfer: 13, ..Self::BT709 };
    /// HDR10 video.
    pub const HDR10: Self = Self {
        range: Range::Limited,
        matrix: Matrix::Bt2020,
        primaries: 9,
        transfer: 16,
        siting: Siting::TopLeft,
    };
}

/// Everything about a picture but its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// Luma samples across.
    pub width: u32,
    /// Luma samples down.
    pub height: u32,
    /// Bits in a sample, from 8 to 16.
    pub depth: u8,
    /// The planes.
    pub sampling: Sampling,
    /// The meaning of the samples.
    pub colour: Colour,
}

impl Format {
    /// The longest side.
    pub const MAX_SIDE: u32 = 16384;
    /// The most pixels, those of 8192x4320.
    pub const MAX_AREA: u64 = 8192 * 4320;

    /// Refuses a size or depth outside the format's limits. Allocates nothing.
    pub fn check(&self) -> Result<(), Error> {
        let sides = 1..=Self::MAX_SIDE;
        let area = u64::from(self.width) * u64::from(self.height);
        if !sides.contains(&self.width) || !sides.contains(&self.height) || area > Self::MAX_AREA {
            return Err(Error::Size { width: self.width, height: self.height });
        }
        if !(8..=16).contains(&self.depth) {
            return Err(Error::Depth(self.depth));
        }
        Ok(())
    }

    /// Samples across and down in `plane`. Halved sides round up.
    pub const fn plane_size(&self, plane: usize) -> (usize, usize) {
        let (across, down) = self.sampling.shifts(plane);
        (self.width.div_ceil(1 << across) as usize, self.height.div_ceil(1 << down) as usize)
    }

    /// Bytes that hold one sample in memory.
    pub const fn sample_bytes(&self) -> usize {
        if self.depth > 8 { 2 } else { 1 }
    }

    /// The largest code value.
    pub const fn max_sample(&self) -> u16 {
        (((1u32) << self.depth) - 1) as u16
    }
}
