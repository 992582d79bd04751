//! What a player must know before the first frame of an epoch.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::{Buf, BufMut};
use ondine_codec::Parameters;

use crate::{Error, Malformed};

/// In the description's flags: the host acts on input.
const INTERACTIVE: u32 = 1 << 0;
/// In the description's flags: left and right are swapped.
const MIRRORED: u32 = 1 << 1;
/// The terms of a fraction fit a signed 32-bit number, as most media libraries require.
pub(crate) const TERMS: RangeInclusive<u32> = 1..=i32::MAX as u32;

/// A ratio of two numbers, each from 1 to 2^31 - 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fraction {
    /// The number above the line.
    pub numerator: u32,
    /// The number below the line.
    pub denominator: u32,
}

impl Fraction {
    /// A whole number.
    pub const fn whole(numerator: u32) -> Self {
        Self { numerator, denominator: 1 }
    }
}

/// How to turn and stretch the decoded pictures for display.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DisplayTransform {
    /// A pixel's width divided by its height.
    pub pixel_aspect: Fraction,
    /// Whether left and right are swapped, before turning.
    pub mirrored: bool,
    /// Clockwise quarter turns, from 0 to 3.
    pub quarter_turns: u8,
}

impl DisplayTransform {
    /// Upright, with square pixels.
    pub const IDENTITY: Self =
        Self { pixel_aspect: Fraction::whole(1), mirrored: false, quarter_turns: 0 };
}

/// How the numbers of frames on the wire relate to the source's pictures.
///
/// Each frame needs a higher number than the one before, even if it only refines the same picture.
/// So a frame's number has the picture's number in its high bits, and counts refinements in its low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Numbering {
    refinement_bits: u8,
}

impl Numbering {
    /// Every frame counts as a picture, refinements included. This suits a screen or a renderer.
    pub const BY_FRAME: Self = Self { refinement_bits: 0 };
    /// A refinement keeps its picture's number, so that a player can tell which frame of a file it
    /// shows. There is room for over four minutes of refinement at 60 frames a second.
    pub const BY_PICTURE: Self = Self { refinement_bits: 14 };

    /// The number of the next frame, which shows `picture` and follows the frame numbered `last`.
    pub(crate) fn next_frame(self, picture: u64, last: Option<u64>) -> u64 {
        (picture << self.refinement_bits).max(last.map_or(0, |last| last + 1))
    }

    /// The number of the picture that a frame shows.
    pub(crate) fn picture_of(self, frame: u64) -> u64 {
        frame >> self.refinement_bits
    }
}

/// What stays the same for one source, even if the size or the format of its pictures changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceInfo {
    /// The usual, or for a screen the highest, number of new pictures in a second.
    pub frame_rate: Fraction,
    /// How to show the pictures.
    pub transform: DisplayTransform,
    /// Whether the host acts on input, and draws its own cursor into the pictures.
    pub interactive: bool,
    /// How frames are numbered.
    pub numbering: Numbering,
}

impl SourceInfo {
    /// A live source of upright pictures with square pixels, which takes no input.
    pub const fn new(frame_rate: Fraction) -> Self {
        Self {
            frame_rate,
            transform: DisplayTransform::IDENTITY,
            interactive: false,
            numbering: Numbering::BY_FRAME,
        }
    }

    /// The time from one picture to the next.
    pub(crate) fn picture_interval(&self) -> Duration {
        Duration::from_secs(self.frame_rate.denominator.into()) / self.frame_rate.numerator.max(1)
    }

    /// Refuses values that the protocol does not allow.
    pub(crate) fn check(&self) -> Result<(), Malformed> {
        let DisplayTransform { pixel_aspect, quarter_turns, .. } = self.transform;
        let fields = [
            ("rate numerator", self.frame_rate.numerator, TERMS),
            ("rate denominator", self.frame_rate.denominator, TERMS),
            ("pixel width", pixel_aspect.numerator, TERMS),
            ("pixel height", pixel_aspect.denominator, TERMS),
            ("quarter turns", quarter_turns.into(), 0..=3),
            ("refinement bits", self.numbering.refinement_bits.into(), 0..=31),
        ];
        match fields.into_iter().find(|(_, value, allowed)| !allowed.contains(value)) {
            Some((field, value, _)) => Err(Malformed::OutOfRange { field, value }),
            None => Ok(()),
        }
    }
}

/// What a player must know before the first frame of an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Description {
    /// What the decoder is made from.
    pub parameters: Parameters,
    /// Everything else.
    pub source: SourceInfo,
}

impl Description {
    /// The description as it travels.
    pub fn to_bytes(&self) -> Vec<u8> {
        let SourceInfo { frame_rate, transform, interactive, numbering } = self.source;
        let parameters = self.parameters.to_bytes();
        let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
        let mut out = Vec::new();
        out.put_u16(parameters.len() as u16);
        out.put_slice(&parameters);
        for fraction in [frame_rate, transform.pixel_aspect] {
            out.put_u32(fraction.numerator);
            out.put_u32(fraction.denominator);
        }
        out.put_u32(flag(interactive, INTERACTIVE) | flag(transform.mirrored, MIRRORED));
        out.put_u8(transform.quarter_turns);
        out.put_u8(numbering.refinement_bits);
        out
    }

    /// Reads a description. Flags and trailing fields that a later release has added are ignored.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, Error> {
        let length = bytes.try_get_u16().map_err(Malformed::from)?;
        let (parameters, rest) =
            bytes.split_at_checked(length.into()).ok_or(Malformed::TooShort)?;
        Ok(Self { source: parse_source(rest)?, parameters: Parameters::parse(parameters)? })
    }
}

fn parse_source(mut bytes: &[u8]) -> Result<SourceInfo, Malformed> {
    let frame_rate =
        Fraction { numerator: bytes.try_get_u32()?, denominator: bytes.try_get_u32()? };
    let pixel_aspect =
        Fraction { numerator: bytes.try_get_u32()?, denominator: bytes.try_get_u32()? };
    let flags = bytes.try_get_u32()?;
    let quarter_turns = bytes.try_get_u8()?;
    let source = SourceInfo {
        frame_rate,
        transform: DisplayTransform {
            pixel_aspect,
            mirrored: flags & MIRRORED != 0,
            quarter_turns,
        },
        interactive: flags & INTERACTIVE != 0,
        numbering: Numbering { refinement_bits: bytes.try_get_u8()? },
    };
    source.check()?;
    Ok(source)
}
