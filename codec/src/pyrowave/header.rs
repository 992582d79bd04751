//! The header that starts a frame, and which pictures it can describe.

use super::Limit;
use crate::{Colour, Damage, Field, Format, Matrix, Range, Sampling, Siting};

/// The size of a frame's header, and of a block's.
pub const BYTES: usize = 8;

// The numbers of ITU-T H.273.
const PRIMARIES_BT709: u8 = 1;
const PRIMARIES_BT2020: u8 = 9;
const TRANSFER_SRGB: u8 = 13;
const TRANSFER_PQ: u8 = 16;

/// Refuses a format that the header cannot describe, or would describe misleadingly.
pub fn check(&Format { width, height, sampling, colour, .. }: &Format) -> Result<(), Limit> {
    match sampling {
        Sampling::Grey | Sampling::Yuv422 | Sampling::Rgb => return Err(Limit::Sampling(sampling)),
        Sampling::Yuv420 if (width | height) % 2 == 1 => return Err(Limit::OddSize(width, height)),
        Sampling::Yuv420 | Sampling::Yuv444 => {}
    }
    if !matches!(colour.matrix, Matrix::Bt709 | Matrix::Bt2020) {
        return Err(Limit::Matrix(colour.matrix));
    }
    // The primaries and curves of ordinary television pass for sRGB's, as they do on any desktop.
    if !matches!(colour.primaries, PRIMARIES_BT709 | 2 | 5..=7 | PRIMARIES_BT2020) {
        return Err(Limit::Primaries(colour.primaries));
    }
    if !matches!(colour.transfer, 1 | 2 | 4..=7 | TRANSFER_SRGB..=TRANSFER_PQ) {
        return Err(Limit::Transfer(colour.transfer));
    }
    Ok(())
}

/// A frame's header, as one little-endian number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header(pub u64);

impl Header {
    /// The header of a file of pictures in `format`, which has passed [`check`].
    pub fn of_file(&Format { width, height, sampling, colour, .. }: &Format) -> Self {
        let flags = [
            sampling == Sampling::Yuv444,
            colour.primaries == PRIMARIES_BT2020,
            colour.transfer == TRANSFER_PQ,
            colour.matrix == Matrix::Bt2020,
            colour.range == Range::Limited,
            colour.siting.half_samples().0 == 0,
        ];
        let flags = flags.iter().rfold(0, |flags, &flag| flags << 1 | u64::from(flag));
        Self(u64::from(width - 1) | u64::from(height - 1) << 14 | flags << 58)
    }

    /// The header of a frame of this many blocks, with sequence number 0.
    pub fn of_frame(format: &Format, blocks: usize) -> Self {
        Self(Self::of_file(format).0 | 1 << 31 | (blocks as u64) << 32)
    }

    /// Refuses the kinds of header that the format keeps for later.
    pub fn parse(bytes: [u8; BYTES]) -> Result<Self, Damage> {
        let header = u64::from_le_bytes(bytes);
        let kind = (header >> 56 & 3) as u32;
        if kind == 0 { Ok(Self(header)) } else { Err(Damage::Field(Field::HeaderKind, kind)) }
    }

    /// How many different blocks the frame has.
    pub fn blocks(self) -> usize {
        (self.0 >> 32 & 0xff_ffff) as usize
    }

    /// The pictures' format, unchecked. The header states no depth.
    pub fn format(self, depth: u8) -> Format {
        let flag = |index: u32| self.0 >> (58 + index) & 1 == 1;
        Format {
            width: (self.0 & 0x3fff) as u32 + 1,
            height: (self.0 >> 14 & 0x3fff) as u32 + 1,
            depth,
            sampling: if flag(0) { Sampling::Yuv444 } else { Sampling::Yuv420 },
            colour: Colour {
                primaries: if flag(1) { PRIMARIES_BT2020 } else { PRIMARIES_BT709 },
                transfer: if flag(2) { TRANSFER_PQ } else { TRANSFER_SRGB },
                matrix: if flag(3) { Matrix::Bt2020 } else { Matrix::Bt709 },
                range: if flag(4) { Range::Limited } else { Range::Full },
                siting: if flag(5) { Siting::Left } else { Siting::Centre },
            },
        }
    }

    /// Whether a decoder for `format` can take the frame. Colour does not bear on decoding, and
    /// encoders may leave it to their container.
    pub fn fits(self, format: &Format) -> bool {
        Format { colour: format.colour, ..self.format(format.depth) } == *format
    }
}
