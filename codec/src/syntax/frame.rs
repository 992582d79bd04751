//! A whole frame: parameters, two steps, records and a checksum.

use super::parameters::Version;
use super::record::Records;
use crate::geometry::Geometry;
use crate::{Damage, Error, Parameters};

/// The bytes before the first record, as the encoder writes them.
pub const HEADER_BYTES: usize = Parameters::BYTES + 2;
/// The bytes after the last record.
pub const CHECKSUM_BYTES: usize = 4;

/// A frame split into its parts, with nothing checked beyond the header.
pub struct Parts<'a> {
    pub parameters: Parameters,
    pub steps: [u8; 2],
    /// The records and whatever follows them.
    pub rest: &'a [u8],
}

impl<'a> Parts<'a> {
    /// Splits whatever is left of a frame.
    pub fn lenient(frame: &'a [u8]) -> Result<Self, Error> {
        let (parameters, rest) = Parameters::split(frame)?;
        let (&steps, rest) = rest.split_first_chunk().ok_or(Damage::Cut)?;
        Ok(Self { parameters, steps, rest })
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
        let may_hide = self.parameters.version >= Version::Two;
        Records::new(geometry, self.steps, 0, self.rest).check_whole(may_hide)
    }
}

/// Writes the header and the checksum around the records that `frame` already holds.
pub fn seal(frame: &mut [u8], parameters: &Parameters, steps: [u8; 2]) {
    frame[..Parameters::BYTES].copy_from_slice(&parameters.to_bytes());
    frame[Parameters::BYTES..HEADER_BYTES].copy_from_slice(&steps);
    let (covered, checksum) = frame.split_at_mut(frame.len() - CHECKSUM_BYTES);
    checksum.copy_from_slice(&crc32fast::hash(covered).to_le_bytes());
}

/// Checks an Ondine frame's checksum and structure without decoding it.
pub fn verify(frame: &[u8]) -> Result<Parameters, Error> {
    let parts = Parts::checked(frame)?;
    parts.check_records(&Geometry::new(&parts.parameters))?;
    Ok(parts.parameters)
}

impl Parameters {
    /// Checks the checksum, if the syntax has one, and the structure of a frame of this stream, without
    /// decoding it. It finds the same damage as [`Decoder::recover`](crate::Decoder::recover) does.
    pub fn find_damage(&self, frame: &[u8]) -> Result<Option<Damage>, Error> {
        self.check()?;
        let geometry = Geometry::new(self);
        let opened = self.framing().open(&geometry, frame, &mut vec![false; geometry.tiles]);
        opened.err().map(Error::into_damage).transpose()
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
}

impl<'a> CodedFrame<'a> {
    /// The whole frame.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// What a decoder needs beside the [`Parameters`] to use any fragment of this frame.
    pub fn tag(&self) -> u32 {
        self.geometry.parameters.framing().tag(self.bytes).into()
    }

    /// Every place where decoding can start, in order.
    pub fn boundaries(&self) -> impl Iterator<Item = Boundary> + use<'a> {
        let Self { bytes, geometry } = *self;
        let next = move |last| geometry.parameters.framing().next_boundary(geometry, bytes, last);
        std::iter::successors(next(None), move |&last| next(Some(last)))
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

    /// How many leading bytes hold the three coarsest levels, whose loss hurts most.
    pub fn coarse_bytes(&self) -> usize {
        let coarse = self.geometry.bands.iter().filter(|band| band.level >= 2);
        let coarse_tiles: usize = coarse.map(|band| band.tiles().len()).sum();
        let first_fine = self.boundaries().find(|at| at.tile as usize >= coarse_tiles);
        first_fine.map_or(self.bytes.len(), |at| at.offset as usize)
    }
}
