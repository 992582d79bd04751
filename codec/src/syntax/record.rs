//! Records: one for each coded slot, and one for each run of slots that are not coded.

use std::ops::Range;

use crate::Damage;
use crate::geometry::Geometry;

/// The size of a record's head, and so of a run.
pub const HEAD_BYTES: usize = 2;
/// A run names its last slot in 13 bits, so it stays within one page of this many slots.
pub const PAGE_SLOTS: usize = 1 << 13;

/// What a record says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A run of zero tiles, or of blocks that override nothing.
    Empty = 0,
    /// A run of slots that stay as the decoder holds them.
    Unchanged = 1,
    /// A tile at the frame's first step.
    CoarseTile = 2,
    /// A tile at the frame's second step.
    FineTile = 3,
    /// A tile whose first byte is its step.
    SteppedTile = 4,
    /// An exact block.
    Block = 5,
    /// An exact block that the decoder holds but does not show yet.
    HiddenBlock = 6,
    /// A run of blocks that stay as the decoder holds them, and are not shown.
    HiddenRun = 7,
}

impl Kind {
    const ALL: [Self; 8] = [
        Self::Empty,
        Self::Unchanged,
        Self::CoarseTile,
        Self::FineTile,
        Self::SteppedTile,
        Self::Block,
        Self::HiddenBlock,
        Self::HiddenRun,
    ];

    /// Whether the record is a run, with no body.
    pub fn is_run(self) -> bool {
        matches!(self, Self::Empty | Self::Unchanged | Self::HiddenRun)
    }

    /// Whether the record's slots are not to be shown.
    pub fn hides(self) -> bool {
        matches!(self, Self::HiddenBlock | Self::HiddenRun)
    }

    /// The head of a record. `value` is a run's last slot, or else the bytes that follow.
    pub fn head(self, value: usize) -> [u8; HEAD_BYTES] {
        ((self as u16) << 13 | (value % PAGE_SLOTS) as u16).to_le_bytes()
    }
}

/// One record, checked against the geometry.
#[derive(Clone, Debug)]
pub struct Record {
    pub kind: Kind,
    /// The slots that it describes.
    pub slots: Range<usize>,
    /// The frame step of a tile.
    pub step: u8,
    /// Where the tile's or block's bits lie.
    pub payload: Range<usize>,
}

/// Iterates over records. Each one covers at least one slot, so the iteration ends whatever the
/// bytes are.
pub struct Records<'a> {
    bytes: &'a [u8],
    offset: usize,
    slot: usize,
    tiles: usize,
    slots: usize,
    steps: [u8; 2],
}

impl<'a> Records<'a> {
    /// Starts at the record for `slot`, which is at the start of `bytes`.
    pub fn new(geometry: &Geometry, steps: [u8; 2], slot: usize, bytes: &'a [u8]) -> Self {
        Self { bytes, offset: 0, slot, tiles: geometry.tiles, slots: geometry.slots, steps }
    }

    /// Checks that the records are valid and end with the last slot and the last byte.
    pub fn check_whole(mut self, may_hide: bool) -> Result<(), Damage> {
        for record in self.by_ref() {
            let Record { kind, slots, .. } = record?;
            if kind.hides() && !may_hide {
                return Err(Damage::Record(slots.start as u32));
            }
        }
        match self.bytes.len() - self.offset {
            0 => Ok(()),
            bytes => Err(Damage::TrailingBytes(bytes)),
        }
    }

    fn read(&self) -> Result<Record, Damage> {
        let invalid = Damage::Record(self.slot as u32);
        let head = u16::from_le_bytes(*self.bytes[self.offset..].first_chunk().ok_or(Damage::Cut)?);
        let kind = Kind::ALL[usize::from(head >> 13)];
        let is_for_blocks = kind == Kind::Block || kind.hides();
        let is_for_either = matches!(kind, Kind::Empty | Kind::Unchanged);
        if !is_for_either && is_for_blocks != (self.slot >= self.tiles) {
            return Err(invalid);
        }
        let value = usize::from(head) % PAGE_SLOTS;
        let body = self.offset + HEAD_BYTES;
        let mut record = Record {
            kind,
            slots: self.slot..self.slot + 1,
            step: self.steps[usize::from(kind == Kind::FineTile)],
            payload: body..body,
        };
        if kind.is_run() {
            let last = self.slot / PAGE_SLOTS * PAGE_SLOTS + value;
            record.slots.end = last + 1;
            return (self.slot..self.slots).contains(&last).then_some(record).ok_or(invalid);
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
        if self.slot >= self.slots {
            return None;
        }
        let record = self.read();
        (self.slot, self.offset) = match &record {
            Ok(record) => (record.slots.end, record.payload.end),
            Err(_) => (self.slots, self.offset),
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
