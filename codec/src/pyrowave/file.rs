//! The headers of `.pwv` files and of the older `.wave` files.

use super::header::Header;
use super::{MAX_BLOCK_BYTES, header};
use crate::geometry::Geometry;
use crate::{Colour, Damage, Error, Field, Format, Parameters, Range, Sampling, Siting, Syntax};

const PWV_SIGNATURE: &[u8] = b"PWV1";
const PWV_BYTES: usize = 24;
const PWV_VERSION: u8 = 1;
const WAVE_SIGNATURE: &[u8] = b"PYROWAVE";
const WAVE_BYTES: usize = 40;

/// What a PyroWave file says before its frames. Each of those is a little-endian `u32` size and
/// that many bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileHeader {
    /// What a decoder for the frames needs.
    pub parameters: Parameters,
    /// Frames a second as a numerator and a denominator, unless the pictures are unrelated.
    pub rate: Option<(u32, u32)>,
}

impl FileHeader {
    /// The most bytes that [`Self::parse`] reads.
    pub const MAX_BYTES: usize = WAVE_BYTES;

    /// Whether a file that starts with these bytes, eight or more, is a `.pwv` or a `.wave`.
    pub fn recognises(start: &[u8]) -> bool {
        start.starts_with(PWV_SIGNATURE) || start.starts_with(WAVE_SIGNATURE)
    }

    /// Reads the header of either kind of file, and says how long it is. Allocates nothing.
    pub fn parse(start: &[u8]) -> Result<(Self, usize), Error> {
        let ((format, rate), length) = if start.starts_with(PWV_SIGNATURE) {
            (parse_pwv(start.first_chunk().ok_or(Damage::Cut)?)?, PWV_BYTES)
        } else if start.starts_with(WAVE_SIGNATURE) {
            (parse_wave(start.first_chunk().ok_or(Damage::Cut)?)?, WAVE_BYTES)
        } else {
            return Err(Damage::FileSignature.into());
        };
        let parameters = Parameters::with_syntax(Syntax::PyroWave, format)?;
        Ok((Self { parameters, rate: (rate.0 > 0 && rate.1 > 0).then_some(rate) }, length))
    }

    /// The header of a `.pwv` file. It states the least of 8, 10 and 16 bits that holds the depth.
    pub fn to_bytes(&self) -> [u8; PWV_BYTES] {
        let format = &self.parameters.format;
        let (numerator, denominator) = self.rate.unwrap_or_default();
        let mut bytes = [0; PWV_BYTES];
        bytes[..4].copy_from_slice(PWV_SIGNATURE);
        bytes[4..12].copy_from_slice(&Header::of_file(format).0.to_le_bytes());
        bytes[12..16].copy_from_slice(&numerator.to_le_bytes());
        bytes[16..20].copy_from_slice(&denominator.to_le_bytes());
        bytes[20] = [8, 10].into_iter().find(|&depth| format.depth <= depth).unwrap_or(16);
        bytes[21] = PWV_VERSION;
        bytes
    }

    /// A size past this is damage: it would hold the largest frame with every block sent twice.
    pub fn max_frame_bytes(&self) -> usize {
        2 * (header::BYTES + Geometry::new(&self.parameters).tiles * MAX_BLOCK_BYTES)
    }
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

fn parse_pwv(bytes: &[u8; PWV_BYTES]) -> Result<(Format, (u32, u32)), Damage> {
    if bytes[21] != PWV_VERSION {
        return Err(Damage::Field(Field::Version, bytes[21].into()));
    }
    let header = Header::parse(std::array::from_fn(|index| bytes[4 + index]))?;
    let depth = match bytes[20] {
        // No depth is stated, and PQ would show bands at eight bits.
        0 if header.format(0).colour.transfer == Colour::HDR10.transfer => 10,
        0 => 8,
        depth @ 8..=16 => depth,
        depth => return Err(Damage::Field(Field::Depth, depth.into())),
    };
    Ok((header.format(depth), (word(bytes, 12), word(bytes, 16))))
}

fn parse_wave(bytes: &[u8; WAVE_BYTES]) -> Result<(Format, (u32, u32)), Damage> {
    let [width, height, kind, chroma, full_range, numerator, denominator] =
        std::array::from_fn(|index| word(bytes, WAVE_SIGNATURE.len() + 4 * index));
    if kind > 3 {
        return Err(Damage::Field(Field::SampleFormat, kind));
    }
    // The sample format also says how chroma is sampled, and the two must agree.
    if kind % 2 != chroma {
        return Err(Damage::Field(Field::Sampling, chroma));
    }
    let range = if full_range == 0 { Range::Limited } else { Range::Full };
    let format = Format {
        width,
        height,
        depth: if kind < 2 { 8 } else { 16 },
        sampling: if chroma == 0 { Sampling::Yuv420 } else { Sampling::Yuv444 },
        colour: Colour { range, siting: Siting::Centre, ..Colour::BT709 },
    };
    // These fields are signed.
    let positive = |field: u32| field.cast_signed().max(0).cast_unsigned();
    Ok((format, (positive(numerator), positive(denominator))))
}
