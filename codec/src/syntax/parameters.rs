//! The part of the frame header that is the same for a whole stream.

use crate::quantiser::Weights;
use crate::{Colour, Damage, Error, Format, Matrix, Range, Sampling, Siting, Syntax, pyrowave};

const SIGNATURE: [u8; 4] = *b"ONDN";
/// Starts the parameters of a PyroWave stream, which travel beside its frames and never in them.
const PYROWAVE_SIGNATURE: [u8; 4] = *b"ONPW";
const VERSION: u8 = 1;

/// What a decoder must know before it can use any tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameters {
    /// The pictures' format.
    pub format: Format,
    pub(crate) syntax: Syntax,
    /// Bits in a sample as it enters the transform, fraction included: 12 or 16.
    pub(crate) precision: u8,
    pub(crate) weights: Weights,
}

impl Parameters {
    /// The size of [`Self::to_bytes`].
    pub const BYTES: usize = 52;

    /// The parameters that the encoder chooses for `format`.
    pub fn new(format: Format) -> Result<Self, Error> {
        Self::with_syntax(Syntax::Ondine, format)
    }

    /// The same in either syntax. A PyroWave frame has no depth, so a decoder gives that of `format`.
    pub fn with_syntax(syntax: Syntax, format: Format) -> Result<Self, Error> {
        // Under two fraction bits the transform's rounding would cost more than a decibel.
        let precision = if format.depth <= 10 { 12 } else { 16 };
        let parameters =
            Self { format, syntax, precision, weights: Weights::visual(format.sampling) };
        parameters.check()?;
        Ok(parameters)
    }

    /// What the header in a PyroWave frame or packet says, for decoding to `depth` bits.
    pub fn of_pyrowave_frame(frame: &[u8], depth: u8) -> Result<Self, Error> {
        let (header, _) = pyrowave::frame::find_header(frame).ok_or(Damage::Incomplete)?;
        Self::with_syntax(Syntax::PyroWave, header.format(depth))
    }

    /// The syntax of the stream's frames.
    pub fn syntax(&self) -> Syntax {
        self.syntax
    }

    /// The bytes that start every frame of an Ondine stream, and tell a decoder of either syntax
    /// all that it needs.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let Format { width, height, depth, sampling, colour } = self.format;
        let mut bytes = [0; Self::BYTES];
        bytes[..4].copy_from_slice(match self.syntax {
            Syntax::Ondine => &SIGNATURE,
            Syntax::PyroWave => &PYROWAVE_SIGNATURE,
        });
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

    /// Reads the parameters at the start of `bytes`, which may be a whole Ondine frame. Allocates nothing.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        match bytes.first_chunk::<{ Self::BYTES }>() {
            Some(&(mut fixed)) if fixed.starts_with(&PYROWAVE_SIGNATURE) => {
                fixed[..4].copy_from_slice(&SIGNATURE);
                Self::with_syntax(Syntax::PyroWave, Self::split(&fixed)?.0.format)
            }
            _ => Ok(Self::split(bytes)?.0),
        }
    }

    /// The parameters, and what follows them and their extensions.
    pub(crate) fn split(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        if bytes.iter().zip(SIGNATURE).any(|(&byte, expected)| byte != expected) {
            return Err(Damage::Signature.into());
        }
        let &[_, _, _, _, version, flags] = bytes.first_chunk().ok_or(Damage::Cut)?;
        if version != VERSION || flags != 0 {
            return Err(Error::Unsupported { version, flags });
        }
        let (fixed, rest) = bytes.split_first_chunk::<{ Self::BYTES }>().ok_or(Damage::Cut)?;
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
        let parameters = Self { format, syntax: Syntax::Ondine, precision: fixed[11], weights };
        parameters.check()?;
        Ok((parameters, after_extensions))
    }

    /// Refuses a format outside the limits, or one that the syntax or the precision cannot hold.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.format.check()?;
        if self.syntax == Syntax::PyroWave {
            pyrowave::header::check(&self.format)?;
        }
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
        match self.syntax {
            Syntax::Ondine => 1 << (self.precision - 1),
            // Halfway from the least code value to the greatest: 127.5 at 8 bits.
            Syntax::PyroWave => {
                ((i32::from(self.format.max_sample()) << self.fraction_bits()) + 1) / 2
            }
        }
    }
}

fn field<T: Copy>(values: &[T], code: u8, name: &'static str) -> Result<T, Damage> {
    values.get(usize::from(code)).copied().ok_or(Damage::Field(name))
}
