//! Records: one for each coded motion tile or slot, and one for each run of those that are not coded.

use std::ops::Range;

use crate::Damage;
use crate::geometry::Geometry;

/// The size of a record's head, and so of a run.
pub const HEAD_BYTES: usize = 2;
/// A run names its last slot in 13 bits, so it stays within one page of this many slots.
pub const PAGE_SLOTS: usize = 1 << 13;

/// What the payload of an exact block is relative to. Back ends get the number in place of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    /// Nothing: it holds the samples, differenced across and down.
    Alone = 0,
    /// The same, once the prediction has been taken from the parts that are copied.
    Partial = 1,
    /// It holds each sample less its prediction, and nothing is differenced.
    Difference = 2,
}

impl Coding {
    /// The coding with this number.
    pub fn of(number: u8) -> Self {
        [Self::Alone, Self::Partial, Self::Difference][usize::from(number)]
    }
}

/// What a record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A run of zero tiles, or of blocks that override nothing.
    Empty,
    /// A run of slots that show what the decoder holds for them.
    Held,
    /// A tile at the frame's first step.
    CoarseTile,
    /// A tile at the frame's second step.
    FineTile,
    /// A tile whose first byte is its step.
    SteppedTile,
    /// An exact block.
    Block(Coding),
    /// An exact block that the decoder holds but does not show yet.
    HiddenBlock,
    /// A run of motion tiles whose blocks are all copied from where they are.
    CopiedMotion,
    /// A run of motion tiles whose blocks all stay where they are, and take a residual.
    StillMotion,
    /// A motion tile.
    Motion,
}

impl Kind {
    /// The top three bits of the head. What they mean depends on what the record is for.
    fn code(self) -> u16 {
        match self {
            Self::Empty | Self::CopiedMotion => 0,
            Self::Held | Self::StillMotion => 1,
            Self::CoarseTile | Self::Block(Coding::Partial) => 2,
            Self::FineTile | Self::Block(Coding::Difference) => 3,
            Self::SteppedTile => 4,
            Self::Block(Coding::Alone) | Self::Motion => 5,
            Self::HiddenBlock => 6,
        }
    }

    /// Whether the record is a run, with no body.
    pub fn is_run(self) -> bool {
        self.code() < 2
    }

    /// Whether the record is for motion tiles, and not for slots.
    pub fn is_motion(self) -> bool {
        matches!(self, Self::CopiedMotion | Self::StillMotion | Self::Motion)
    }

    /// The head of a record. `value` is a run's last slot, or else the bytes that follow.
    pub fn head(self, value: usize) -> [u8; HEAD_BYTES] {
        (self.code() << 13 | (value % PAGE_SLOTS) as u16).to_le_bytes()
    }
}

/// One record, checked against the geometry.
#[derive(Clone, Debug)]
pub struct Record {
    pub kind: Kind,
    /// The slots, or the motion tiles, that it describes.
    pub slots: Range<usize>,
    /// The frame step of a tile, or the number of a block's [`Coding`].
    pub step: u8,
    /// Where the payload lies.
    pub payload: Range<usize>,
}

/// Iterates over records. Each one covers at least one position, so the iteration ends whatever the
/// bytes are.
///
/// A *position* counts the motion tiles, which only version 2 has, and then the slots.
#[derive(Clone)]
pub struct Records<'a> {
    geometry: &'a Geometry,
    bytes: &'a [u8],
    offset: usize,
    position: usize,
    steps: [u8; 2],
}

impl<'a> Records<'a> {
    /// Starts at the record for `position`, which is at the start of `bytes`.
    pub fn new(geometry: &'a Geometry, steps: [u8; 2], position: usize, bytes: &'a [u8]) -> Self {
        Self { geometry, bytes, offset: 0, position, steps }
    }

    /// The position of the next record, if there is one.
    pub fn next_position(&self) -> Option<usize> {
        (self.position < self.geometry.motion_tiles + self.geometry.slots).then_some(self.position)
    }

    /// Checks that the records are valid and end with the last slot and the last byte.
    pub fn check_whole(mut self) -> Result<(), Damage> {
        self.try_for_each(|record| record.map(drop))?;
        match self.bytes.len() - self.offset {
            0 => Ok(()),
            bytes => Err(Damage::TrailingBytes(bytes)),
        }
    }

    /// What a head's top bits mean at this position, if they are valid there.
    fn kind(&self, code: u16) -> Option<Kind> {
        let Some(slot) = self.position.checked_sub(self.geometry.motion_tiles) else {
            let kinds = [Kind::CopiedMotion, Kind::StillMotion, Kind::Motion];
            return kinds.into_iter().find(|kind| kind.code() == code);
        };
        let (is_tile, is_predicted) = (slot < self.geometry.tiles, self.geometry.motion_tiles > 0);
        Some(match code {
            0 => Kind::Empty,
            1 if !(is_tile && is_predicted) => Kind::Held,
            2 if is_tile => Kind::CoarseTile,
            3 if is_tile => Kind::FineTile,
            4 if is_tile => Kind::SteppedTile,
            5 if !is_tile => Kind::Block(Coding::Alone),
            2 if is_predicted => Kind::Block(Coding::Partial),
            3 if is_predicted => Kind::Block(Coding::Difference),
            6 if is_predicted && !is_tile => Kind::HiddenBlock,
            _ => return None,
        })
    }

    fn read(&self) -> Result<Record, Damage> {
        let invalid = Damage::Record(self.position as u32);
        let head = u16::from_le_bytes(*self.bytes[self.offset..].first_chunk().ok_or(Damage::Cut)?);
        let kind = self.kind(head >> 13).ok_or(invalid)?;
        let (slot, end) = match kind.is_motion() {
            true => (self.position, self.geometry.motion_tiles),
            false => (self.position - self.geometry.motion_tiles, self.geometry.slots),
        };
        let value = usize::from(head) % PAGE_SLOTS;
        let body = self.offset + HEAD_BYTES;
        let step = match kind {
            Kind::Block(coding) => coding as u8,
            _ => self.steps[usize::from(kind == Kind::FineTile)],
        };
        let mut record = Record { kind, slots: slot..slot + 1, step, payload: body..body };
        if kind.is_run() {
            let last = slot / PAGE_SLOTS * PAGE_SLOTS + value;
            record.slots.end = last + 1;
            return (slot..end).contains(&last).then_some(record).ok_or(invalid);
        }
        record.payload.end += value;
        let bytes = self.bytes.get(record.payload.clone()).ok_or(Damage::Cut)?;
        if kind == Kind::SteppedTile {
            record.step = *bytes.first().ok_or(invalid)?;
            record.payload.start += 1;
        }
        Ok(record)
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Record, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_position()?;
        let record = self.read();
        (self.position, self.offset) = match &record {
            Ok(record) => (self.position + record.slots.len(), record.payload.end),
            Err(_) => (usize::MAX, self.offset),
        };
        Some(record)
    }
}

/// The heads of the fewest runs that leave all of `slots` empty.
pub fn empty_runs(slots: Range<usize>) -> impl Iterator<Item = [u8; HEAD_BYTES]> {
    let first_page = slots.start / PAGE_SLOTS;
    let end_page = if slots.is_empty() { 0 } else { slots.end.div_ceil(PAGE_SLOTS) };
    (first_page..end_page)
        .map(move |page| Kind::Empty.head(slots.end.min((page + 1) * PAGE_SLOTS) - 1))
}

/// The bytes of those runs.
pub fn empty_run_bytes(slots: Range<usize>) -> usize {
    HEAD_BYTES * empty_runs(slots).count()
}
