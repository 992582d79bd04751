//! The part of the frame header that is the same for a whole stream.

use crate::quantiser::Weights;
use crate::{Colour, Damage, Error, Format, Matrix, Range, Sampling, Siting};

const SIGNATURE: [u8; 4] = *b"ONDN";
const VERSION: u8 = 1;

/// What a decoder must know before it can use any tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameters {
    /// The pictures' format.
    pub format: Format,
    /// Bits in a sample as it enters the transform, fraction included: 12 or 16.
    pub(crate) precision: u8,
    pub(crate) weights: Weights,
}

impl Parameters {
    /// The size of [`Self::to_bytes`].
    pub const BYTES: usize = 52;

    /// The parameters that the encoder chooses for `format`.
    pub fn new(format: Format) -> Result<Self, Error> {
        format.check()?;
        // Under two fraction bits the transform's rounding would cost more than a decibel.
        let precision = if format.depth <= 10 { 12 } else { 16 };
        Ok(Self { format, precision, weights: Weights::visual(format.sampling) })
    }

    /// The bytes that start every frame of the stream.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let Format { width, height, depth, sampling, colour } = self.format;
        let mut bytes = [0; Self::BYTES];
        bytes[..4].copy_from_slice(&SIGNATURE);
        bytes[4] = VERSION;
        bytes[6..8].copy_from_slice(&(width as u16).to_le_bytes());
        bytes[8..10].copy_from_slice(&(height as u16).to_le_bytes());
        bytes[10..18].copy_from_slice(&[
            depth,
            self.precision,
            sampling as u8,
            colour.range as u8,
            colour.matrix as u8,
            colour.primaries,
            colour.transfer,
            colour.siting as u8,
        ]);
        bytes[18..50].copy_from_slice(self.weights.0.as_flattened());
        bytes
    }

    /// Reads the parameters at the start of `bytes`, which may be a whole frame. Allocates nothing.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self::split(bytes)?.0)
    }

    /// The parameters, and what follows them and their extensions.
    pub(crate) fn split(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        if bytes.iter().zip(SIGNATURE).any(|(&byte, expected)| byte != expected) {
            return Err(Damage::Signature.into());
        }
        let (fixed, rest) = bytes.split_first_chunk::<{ Self::BYTES }>().ok_or(Damage::Cut)?;
        let (version, flags) = (fixed[4], fixed[5]);
        if version != VERSION || flags != 0 {
            return Err(Error::Unsupported { version, flags });
        }
        let word = |at: usize| u16::from_le_bytes([fixed[at], fixed[at + 1]]);
        let colour = Colour {
            range: field(&[Range::Limited, Range::Full], fixed[13], "range")?,
            matrix: Matrix::from_code(fixed[14]).ok_or(Damage::Field("matrix"))?,
            primaries: fixed[15],
            transfer: fixed[16],
            siting: field(&Siting::ALL, fixed[17], "siting")?,
        };
        let format = Format {
            width: word(6).into(),
            height: word(8).into(),
            depth: fixed[10],
            sampling: field(&Sampling::ALL, fixed[12], "sampling")?,
            colour,
        };
        let mut weights = Weights::default();
        weights.0.as_flattened_mut().copy_from_slice(&fixed[18..50]);
        let after_extensions = rest.get(word(50).into()..).ok_or(Damage::Cut)?;
        let parameters = Self { format, precision: fixed[11], weights };
        parameters.check()?;
        Ok((parameters, after_extensions))
    }

    /// Refuses a format outside the limits, or one that the precision cannot hold.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.format.check()?;
        if !matches!(self.precision, 12 | 16) || self.precision < self.format.depth {
            return Err(Damage::Field("precision").into());
        }
        Ok(())
    }

    /// How far a sample is shifted up on its way into the transform.
    pub(crate) fn fraction_bits(&self) -> u32 {
        (self.precision - self.format.depth).into()
    }

    /// What is subtracted from a shifted sample to centre it on zero.
    pub(crate) fn mid_grey(&self) -> i32 {
        1 << (self.precision - 1)
    }
}

fn field<T: Copy>(values: &[T], code: u8, name: &'static str) -> Result<T, Damage> {
    values.get(usize::from(code)).copied().ok_or(Damage::Field(name))
}
