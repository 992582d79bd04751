//! A whole frame: parameters, a tag, records and a checksum.

use super::flags::{self, Flags};
use super::record::Records;
use super::tag::Tag;
use crate::geometry::Geometry;
use crate::{Damage, Error, Parameters};

/// The bytes after the last record.
pub const CHECKSUM_BYTES: usize = 4;

/// A frame split into its parts, with nothing checked beyond the header.
pub struct Parts<'a> {
    pub parameters: Parameters,
    pub tag: Tag,
    /// The records and whatever follows them.
    pub rest: &'a [u8],
}

impl<'a> Parts<'a> {
    /// Splits whatever is left of a frame.
    pub fn lenient(frame: &'a [u8]) -> Result<Self, Error> {
        let (parameters, rest) = Parameters::split(frame)?;
        let (tag, rest) = split_tag(&parameters, rest).ok_or(Damage::Cut)?;
        Ok(Self { parameters, tag, rest })
    }

    /// Splits a frame whose checksum matches, leaving only the records in `rest`.
    pub fn checked(frame: &'a [u8]) -> Result<Self, Error> {
        let (covered, &checksum) = frame.split_last_chunk().ok_or(Damage::Cut)?;
        match Self::lenient(covered) {
            Err(error @ Error::Damaged(Damage::Signature | Damage::Cut)) => Err(error),
            // The checksum is tested before the header is believed. Otherwise a flipped bit in the
            // version would be reported as a frame from a newer Ondine.
            _ if u32::from_le_bytes(checksum) != crc32fast::hash(covered) => {
                Err(Damage::Checksum.into())
            }
            parts => parts,
        }
    }

    /// Checks that a checked frame's records are valid in its version, and are all that it holds.
    pub fn check_records(&self, geometry: &Geometry) -> Result<(), Damage> {
        Records::new(geometry, self.tag.steps, first_position(geometry, self.tag), self.rest)
            .check_whole()
    }
}

/// The tag at the start of `bytes`, and what follows it.
pub fn split_tag<'a>(parameters: &Parameters, bytes: &'a [u8]) -> Option<(Tag, &'a [u8])> {
    let (tag, rest) = bytes.split_at_checked(parameters.header_bytes() - Parameters::BYTES)?;
    Some((tag.iter().rfold(0u32, |bits, &byte| bits << 8 | u32::from(byte)).into(), rest))
}

/// The position of a frame's first record. Only a frame with a reference has motion tiles.
pub fn first_position(geometry: &Geometry, tag: Tag) -> usize {
    if tag.reference.is_some() { 0 } else { geometry.motion_tiles }
}

/// Writes the header and the checksum around the records that `frame` already holds.
pub fn seal(frame: &mut [u8], parameters: &Parameters, tag: Tag, flags: Flags) {
    let (fixed, tag_bytes) = frame[..parameters.header_bytes()].split_at_mut(Parameters::BYTES);
    fixed.copy_from_slice(&parameters.to_bytes());
    fixed[flags::OFFSET] = flags.to_byte();
    tag_bytes.copy_from_slice(&u32::from(tag).to_le_bytes()[..tag_bytes.len()]);
    let (covered, checksum) = frame.split_at_mut(frame.len() - CHECKSUM_BYTES);
    checksum.copy_from_slice(&crc32fast::hash(covered).to_le_bytes());
}

/// Checks an Ondine frame's checksum and structure without decoding it.
pub fn verify(frame: &[u8]) -> Result<Parameters, Error> {
    let parts = Parts::checked(frame)?;
    parts.check_records(&Geometry::new(&parts.parameters))?;
    Ok(parts.parameters)
}

/// Whether a frame says that decoding can start at it. Only frames that were made with prediction can
/// say otherwise. The checksum is not tested, so the answer for a damaged frame may be wrong.
pub fn is_key_frame(frame: &[u8]) -> bool {
    !Parameters::split(frame).is_ok_and(|(it, _)| it.is_predicted() && !Flags::of(frame).is_key)
}

impl Parameters {
    /// Checks the checksum, if the syntax has one, and the structure of a frame of this stream, without
    /// decoding it. It finds the same damage as [`Decoder::recover`](crate::Decoder::recover) does, except
    /// for a missing reference.
    pub fn find_damage(&self, frame: &[u8]) -> Result<Option<Damage>, Error> {
        self.check()?;
        let geometry = Geometry::new(&self.of_other_version(frame).unwrap_or(*self));
        let opened = self.framing().open(&geometry, frame, &mut vec![false; geometry.tiles]);
        opened.err().map(Error::into_damage).transpose()
    }

    /// Whether [`Decoder::recover`](crate::Decoder::recover) starts afresh at a frame of this stream.
    /// Unlike [`is_key_frame`], it does not take a damaged header for a key frame's.
    pub fn is_key_frame(&self, frame: &[u8]) -> bool {
        !self.is_predicted()
            || Self::parse(frame).is_ok_and(|it| it == *self) && is_key_frame(frame)
    }

    /// The parameters of a frame whose checksum matches, if it has these pictures in another version.
    pub(crate) fn of_other_version(&self, frame: &[u8]) -> Option<Self> {
        let (other, _) = Self::split(frame).ok()?;
        let is_other = (other.syntax, other.format) == (self.syntax, self.format)
            && other.version != self.version;
        (is_other && Parts::checked(frame).is_ok()).then_some(other)
    }
}

/// A place in a frame where decoding can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boundary {
    /// Bytes from the start of the frame.
    pub offset: u32,
    /// The index of the first tile coded from there on.
    pub tile: u32,
}

/// Bytes of a frame that arrived together. They start at a [`Boundary`] and may end anywhere.
#[derive(Clone, Copy, Debug)]
pub struct Fragment<'a> {
    /// The boundary's [`Boundary::tile`].
    pub first_tile: u32,
    /// The bytes from the boundary on.
    pub bytes: &'a [u8],
}

/// A frame that an [`Encoder`](crate::Encoder) has just made.
#[derive(Clone, Copy)]
pub struct CodedFrame<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) geometry: &'a Geometry,
    pub(crate) boundaries: &'a [Boundary],
}

impl<'a> CodedFrame<'a> {
    /// The whole frame.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// What a decoder needs beside the [`Parameters`] to use any fragment of this frame.
    pub fn tag(&self) -> u32 {
        self.geometry.parameters.framing().tag(self.geometry, self.bytes)
    }

    /// Whether decoding can start at this frame: neither it nor any later frame depends on an earlier one.
    pub fn is_key(&self) -> bool {
        !self.geometry.parameters.is_predicted() || is_key_frame(self.bytes)
    }

    /// Every place where decoding can start, in order.
    pub fn boundaries(&self) -> impl Iterator<Item = Boundary> + use<'a> {
        self.boundaries.iter().copied()
    }

    /// The frame cut at its boundaries into the fewest pieces of at most `max_bytes`, which are the
    /// packets of the PyroWave format. A block that is larger than that, at most 2.4 kB, goes alone.
    pub fn packets(&self, max_bytes: usize) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (bytes, mut start) = (self.bytes, 0);
        let mut ends =
            self.boundaries().map(|at| at.offset as usize).chain([bytes.len()]).peekable();
        std::iter::from_fn(move || {
            let mut end = ends.next()?;
            while let Some(further) = ends.next_if(|&further| further - start <= max_bytes) {
                end = further;
            }
            Some(&bytes[std::mem::replace(&mut start, end)..end])
        })
    }

    /// How many leading bytes hold the motion and the three coarsest levels, whose loss hurts most.
    pub fn coarse_bytes(&self) -> usize {
        let coarse = self.geometry.bands.iter().filter(|band| band.level >= 2);
        let end = self.geometry.motion_tiles + coarse.map(|band| band.tiles().len()).sum::<usize>();
        let first_fine = self.boundaries().find(|at| at.tile as usize >= end);
        first_fine.map_or(self.bytes.len(), |at| at.offset as usize)
    }
}
