//! A frame: its header and its blocks, in any order, each saying how long it is.

use std::ops::Range;

use super::header::{self, Header};
use super::{MAX_BLOCK_BYTES, read};
use crate::geometry::Geometry;
use crate::{Boundary, Damage, Error, Format, Parameters, Syntax};

/// Sequence numbers wrap at this.
const SEQUENCES: u8 = 8;

/// What a [`Unit`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Header(Header),
    /// The block of this tile, which may be one that the picture does not have.
    Block(usize),
}

/// A header or a block.
#[derive(Clone, Debug)]
pub struct Unit {
    pub content: Content,
    /// The number of its frame, modulo eight.
    pub sequence: u8,
    pub bytes: Range<usize>,
}

impl Unit {
    /// The unit that starts at `offset`. It takes at least eight bytes, so any walk ends.
    fn at(bytes: &[u8], offset: usize) -> Result<Self, Damage> {
        let head = *bytes[offset..].first_chunk().ok_or(Damage::Cut)?;
        let fields = u64::from_le_bytes(head);
        let (content, length) = if fields >> 31 & 1 == 1 {
            (Content::Header(Header::parse(head)?), header::BYTES)
        } else {
            (Content::Block((fields >> 40) as usize), 4 * (fields >> 16 & 0xfff) as usize)
        };
        if length < header::BYTES {
            return Err(Damage::Record((fields >> 40) as u32));
        }
        if length > bytes.len() - offset {
            return Err(Damage::Cut);
        }
        Ok(Self { content, sequence: head[3] >> 4 & 7, bytes: offset..offset + length })
    }
}

/// Walks a frame or a packet up to its first invalid unit.
pub fn units(bytes: &[u8]) -> impl Iterator<Item = Result<Unit, Damage>> {
    let at = |offset: usize| (offset < bytes.len()).then(|| Unit::at(bytes, offset));
    std::iter::successors(at(0), move |unit| at(unit.as_ref().ok()?.bytes.end))
}

/// The first header among the valid units, and its sequence number.
pub fn find_header(bytes: &[u8]) -> Option<(Header, u8)> {
    units(bytes).flatten().find_map(|unit| match unit.content {
        Content::Header(header) => Some((header, unit.sequence)),
        Content::Block(_) => None,
    })
}

impl Parameters {
    /// What the header in a PyroWave frame or packet says, for decoding to `depth` bits.
    pub fn of_pyrowave_frame(frame: &[u8], depth: u8) -> Result<Self, Error> {
        let (header, _) = find_header(frame).ok_or(Damage::Incomplete)?;
        Self::with_syntax(Syntax::PyroWave, header.format(depth))
    }
}

/// Which frame the bytes are of: their header's, or without one their first block's.
pub fn sequence(bytes: &[u8], format: &Format) -> Result<u8, Error> {
    match find_header(bytes) {
        Some((header, sequence)) if header.fits(format) => Ok(sequence),
        Some(_) => Err(Error::FormatChanged),
        None => Ok(units(bytes).flatten().next().map_or(0, |unit| unit.sequence)),
    }
}

/// The tile and the bytes of each valid block that has this sequence number and one of these tiles.
pub fn blocks(bytes: &[u8], sequence: u8, tiles: usize) -> impl Iterator<Item = (usize, &[u8])> {
    units(bytes).flatten().filter_map(move |unit| match unit.content {
        Content::Block(tile) if tile < tiles && unit.sequence == sequence % SEQUENCES => {
            Some((tile, &bytes[unit.bytes.start..][..unit.bytes.len().min(MAX_BLOCK_BYTES)]))
        }
        _ => None,
    })
}

/// Checks that a frame is valid and has all its blocks. `seen` has room for a mark for each tile.
pub fn check(frame: &[u8], format: &Format, seen: &mut [bool]) -> Result<(), Error> {
    let sequence = sequence(frame, format)?;
    units(frame).try_for_each(|unit| unit.map(drop))?;
    seen.fill(false);
    let mut count = 0;
    for (tile, block) in blocks(frame, sequence, seen.len()) {
        if !read::holds_its_planes(block) {
            return Err(Damage::Record(tile as u32).into());
        }
        count += usize::from(!std::mem::replace(&mut seen[tile], true));
    }
    match find_header(frame) {
        Some((header, _)) if count >= header.blocks() => Ok(()),
        _ => Err(Damage::Incomplete.into()),
    }
}

/// Checks a frame's structure without decoding it. The format has no checksum.
///
/// A frame that is sound but lacks packets gives [`Damage::Incomplete`].
pub fn verify(parameters: &Parameters, frame: &[u8]) -> Result<(), Error> {
    parameters.check()?;
    check(frame, &parameters.format, &mut vec![false; Geometry::new(parameters).tiles])
}

/// Gives a frame the sequence number of the stream's `number`th frame.
///
/// An encoder counts its own frames, so this is for a stream that several encoders share.
pub fn renumber(frame: &mut [u8], number: u64) {
    let sequence = (number % u64::from(SEQUENCES)) as u8;
    let mut offset = 0;
    while let Ok(unit) = Unit::at(frame, offset) {
        frame[offset + 3] = frame[offset + 3] & 0x8f | sequence << 4;
        offset = unit.bytes.end;
    }
}

/// Writes the header before the blocks that `frame` already holds, and numbers them all.
pub fn seal(frame: &mut [u8], format: &Format, number: u64) {
    let (header, blocks) = frame.split_at_mut(header::BYTES);
    header.copy_from_slice(&Header::of_frame(format, units(blocks).count()).0.to_le_bytes());
    renumber(frame, number);
}

/// Where each block starts.
pub fn boundaries(frame: &[u8]) -> impl Iterator<Item = Boundary> {
    units(frame).flatten().filter_map(|unit| match unit.content {
        Content::Block(tile) => {
            Some(Boundary { offset: unit.bytes.start as u32, tile: tile as u32 })
        }
        Content::Header(_) => None,
    })
}
