//! The part of the frame header that is the same for a whole stream.

use super::framing::Framing;
use crate::wavelet::Weights;
use crate::{Colour, Damage, Error, Field, Format, Matrix, Range, Rate, Sampling, Siting, Syntax};

pub(super) const SIGNATURE: [u8; 4] = *b"ONDN";

/// The versions of the format. An encoder writes the oldest one that has all the features that it
/// uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Version {
    /// Every frame is a picture.
    One = 1,
    /// Every frame is a residual, over a prediction or over mid-grey.
    Two = 2,
}

/// What a decoder must know before it can use any tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameters {
    /// The pictures' format.
    pub format: Format,
    pub(crate) syntax: Syntax,
    pub(crate) version: Version,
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
        // With fewer than two fraction bits, the transform's rounding would cost more than a
        // decibel.
        let precision = if format.depth <= 10 { 12 } else { 16 };
        let weights = Weights::visual(format.sampling);
        let parameters = Self { format, syntax, version: Version::One, precision, weights };
        parameters.check()?;
        Ok(parameters)
    }

    /// The parameters that the encoders of streams choose for `format`.
    pub fn predicted(format: Format) -> Result<Self, Error> {
        Ok(Self {
            version: Version::Two,
            weights: Weights::residual(format.sampling),
            ..Self::new(format)?
        })
    }

    /// The same for a file with key frames.
    ///
    /// A residual gives up one fraction bit, so with a precision of 12 its rounding limits a picture to
    /// about 61 dB. Where the rate could come near that, 16 is worth its slower transform.
    pub(crate) fn for_keyframes(format: Format, rate: Rate) -> Result<Self, Error> {
        /// The quality, and the bits for each sample, at which video reaches about 53 dB.
        const HIGH_QUALITY: u8 = 66;
        const HIGH_BITS: usize = 2;

        let parameters = Self::predicted(format)?;
        let planes = (0..format.sampling.planes()).map(|plane| format.plane_size(plane));
        let samples: usize = planes.map(|(width, height)| width * height).sum();
        let is_high = match rate {
            Rate::Budget(bytes) => bytes >= samples * HIGH_BITS / 8,
            Rate::Quality(quality) => quality >= HIGH_QUALITY,
            Rate::Lossless => false,
        };
        Ok(if is_high { Self { precision: 16, ..parameters } } else { parameters })
    }

    /// Whether frames may be predicted from earlier ones, so that decoding must start at a
    /// [key frame](crate::is_key_frame) and go in order.
    pub fn is_predicted(&self) -> bool {
        self.version == Version::Two
    }

    /// The bytes before a frame's first record, as the encoder writes them.
    pub(crate) fn header_bytes(&self) -> usize {
        Self::BYTES + if self.is_predicted() { 4 } else { 2 }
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
        bytes[..4].copy_from_slice(&self.framing().signature());
        bytes[4] = self.version as u8;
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
        let named = |syntax: &Syntax| bytes.starts_with(&syntax.framing().signature());
        match (Syntax::ALL.into_iter().find(named), bytes.first_chunk::<{ Self::BYTES }>()) {
            // Another syntax's parameters are laid out as Ondine's, and only their format counts.
            (Some(syntax), Some(&(mut fixed))) if syntax != Syntax::Ondine => {
                fixed[..4].copy_from_slice(&SIGNATURE);
                Self::with_syntax(syntax, Self::split(&fixed)?.0.format)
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
        let version = match (version, flags) {
            (1, 0) => Version::One,
            (2, _) => Version::Two,
            _ => return Err(Error::Unsupported { version, flags }),
        };
        let (fixed, rest) = bytes.split_first_chunk::<{ Self::BYTES }>().ok_or(Damage::Cut)?;
        let word = |at: usize| u16::from_le_bytes([fixed[at], fixed[at + 1]]);
        let colour = Colour {
            range: field(&[Range::Limited, Range::Full], fixed[13], Field::Range)?,
            matrix: Matrix::from_code(fixed[14])
                .ok_or(Damage::Field(Field::Matrix, fixed[14].into()))?,
            primaries: fixed[15],
            transfer: fixed[16],
            siting: field(&Siting::ALL, fixed[17], Field::Siting)?,
        };
        let format = Format {
            width: word(6).into(),
            height: word(8).into(),
            depth: fixed[10],
            sampling: field(&Sampling::ALL, fixed[12], Field::Sampling)?,
            colour,
        };
        let mut weights = Weights::default();
        weights.0.as_flattened_mut().copy_from_slice(&fixed[18..50]);
        let after_extensions = rest.get(word(50).into()..).ok_or(Damage::Cut)?;
        let parameters =
            Self { format, syntax: Syntax::Ondine, version, precision: fixed[11], weights };
        parameters.check()?;
        Ok((parameters, after_extensions))
    }

    /// Refuses a format outside the limits, or one that the syntax or the precision cannot hold.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.format.check()?;
        self.framing().check_format(&self.format)?;
        if !matches!(self.precision, 12 | 16) || self.precision < self.format.depth {
            return Err(Damage::Field(Field::Precision, self.precision.into()).into());
        }
        Ok(())
    }

    /// How far a sample is shifted up on its way into the transform.
    pub(crate) fn fraction_bits(&self) -> u32 {
        (self.precision - self.format.depth).into()
    }

    /// What is subtracted from a shifted sample to centre it on zero.
    pub(crate) fn mid_grey(&self) -> i32 {
        self.framing().mid_grey(self)
    }

    pub(crate) fn framing(&self) -> &'static dyn Framing {
        self.syntax.framing()
    }
}

fn field<T: Copy>(values: &[T], code: u8, name: Field) -> Result<T, Damage> {
    values.get(usize::from(code)).copied().ok_or(Damage::Field(name, code.into()))
}
