//! Writes a stream's frame from what is to be said of each slot.

use std::ops::Range;

use crate::geometry::Geometry;
use crate::syntax::frame::{CHECKSUM_BYTES, HEADER_BYTES};
use crate::syntax::record::{HEAD_BYTES, Kind, PAGE_SLOTS};

/// The kinds of run that are true of a slot. Where there is a choice, runs can be longer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Runs(u8);

impl Runs {
    pub const EMPTY: Self = Self(1);
    pub const UNCHANGED: Self = Self(2);
    pub const HIDDEN: Self = Self(4);
    /// For a tile that the decoder is known to hold as empty.
    pub const EMPTY_OR_UNCHANGED: Self = Self(Self::EMPTY.0 | Self::UNCHANGED.0);
    /// For a block that will never be shown as the decoder holds it.
    pub const EMPTY_OR_HIDDEN: Self = Self(Self::EMPTY.0 | Self::HIDDEN.0);

    fn common(self, other: Self) -> Option<Self> {
        Some(Self(self.0 & other.0)).filter(|both| both.0 != 0)
    }

    /// "Unchanged" tells concealment the most, and "empty" lets the decoder forget.
    fn kind(self) -> Kind {
        match self {
            Self::UNCHANGED | Self::EMPTY_OR_UNCHANGED => Kind::Unchanged,
            Self::HIDDEN => Kind::HiddenRun,
            _ => Kind::Empty,
        }
    }
}

/// What a frame says of one slot.
#[derive(Clone, Debug)]
pub enum Entry {
    Run(Runs),
    /// Unchanged, if the budget has room for the runs that this adds.
    Spliced,
    /// A payload that the back end has just written, and where.
    New(Kind, Range<usize>),
    /// A payload of the last frame, with a tile's step.
    Repeated(Option<u8>, Range<usize>),
}

pub struct Writer {
    pub entries: Vec<Entry>,
    tiles: usize,
    /// Spliced tiles from the first of these slots on are left empty, and spliced blocks from the
    /// second on are hidden.
    dropped_from: [usize; 2],
    frame: Vec<u8>,
    last_frame: Vec<u8>,
}

impl Writer {
    pub fn new(geometry: &Geometry, capacity: usize) -> Self {
        Self {
            entries: vec![Entry::Run(Runs::EMPTY); geometry.slots],
            tiles: geometry.tiles,
            dropped_from: [geometry.slots; 2],
            frame: Vec::with_capacity(capacity),
            last_frame: Vec::with_capacity(capacity),
        }
    }

    /// Whether the last frame had no room to call this spliced slot unchanged.
    pub fn is_dropped(&self, slot: usize) -> bool {
        slot >= self.dropped_from[usize::from(slot >= self.tiles)]
    }

    fn runs(&self, slot: usize) -> Option<Runs> {
        match self.entries[slot] {
            Entry::Run(runs) => Some(runs),
            Entry::Spliced if !self.is_dropped(slot) => Some(Runs::UNCHANGED),
            Entry::Spliced => Some(if slot < self.tiles { Runs::EMPTY } else { Runs::HIDDEN }),
            Entry::New(..) | Entry::Repeated(..) => None,
        }
    }

    /// The longest run that starts at `slot`, as its kind and its last slot.
    fn run_from(&self, slot: usize) -> Option<(Kind, usize)> {
        let section_end = if slot < self.tiles { self.tiles } else { self.entries.len() };
        let end = section_end.min((slot + 1).next_multiple_of(PAGE_SLOTS));
        let (mut runs, mut last) = (self.runs(slot)?, slot);
        while last + 1 < end
            && let Some(common) = self.runs(last + 1).and_then(|next| runs.common(next))
        {
            (runs, last) = (common, last + 1);
        }
        Some((runs.kind(), last))
    }

    /// The size of the records for the tiles or for the blocks, with spliced slots dropped from `cut` on.
    fn measure(&mut self, section: &Range<usize>, cut: usize) -> usize {
        self.dropped_from[usize::from(section.start >= self.tiles)] = cut;
        let (mut slot, mut bytes) = (section.start, 0);
        while slot < section.end {
            bytes += HEAD_BYTES;
            match &self.entries[slot] {
                Entry::New(_, payload) | Entry::Repeated(None, payload) => bytes += payload.len(),
                Entry::Repeated(Some(_), payload) => bytes += 1 + payload.len(),
                Entry::Run(_) | Entry::Spliced => {}
            }
            slot = self.run_from(slot).map_or(slot, |(_, last)| last) + 1;
        }
        bytes
    }

    /// Drops the last spliced slots of a section until it fits `limit`, and returns its size.
    fn fit_section(&mut self, section: &Range<usize>, limit: usize) -> usize {
        let (mut fitting, mut too_far) = (section.start, section.end + 1);
        while fitting + 1 < too_far {
            let cut = if too_far > section.end { section.end } else { fitting.midpoint(too_far) };
            *(if self.measure(section, cut) <= limit { &mut fitting } else { &mut too_far }) = cut;
        }
        self.measure(section, fitting)
    }

    /// Drops spliced slots until the records fit. With all of them dropped, the records are no
    /// larger than the back end's, so they do.
    fn fit(&mut self, budget: usize) {
        let (tiles, blocks) = (0..self.tiles, self.tiles..self.entries.len());
        let [all_tiles, all_blocks] = [&tiles, &blocks].map(|it| self.measure(it, it.end));
        if all_tiles + all_blocks <= budget {
            return;
        }
        let [least_tiles, least_blocks] = [&tiles, &blocks].map(|it| self.measure(it, it.start));
        // Exact blocks come first, but the coarse tiles must keep their few runs too.
        let slack = budget.saturating_sub(least_tiles + least_blocks);
        let for_tiles = all_tiles.min(least_tiles + slack / 4);
        let block_bytes = self.fit_section(&blocks, budget.saturating_sub(for_tiles));
        self.fit_section(&tiles, budget.saturating_sub(block_bytes));
    }

    /// Writes the records within `budget`, taking new payloads from `coded`. Each entry is left with
    /// its payload's place in the new frame.
    pub fn write(&mut self, coded: &[u8], budget: usize) {
        self.fit(budget);
        std::mem::swap(&mut self.frame, &mut self.last_frame);
        self.frame.clear();
        self.frame.resize(HEADER_BYTES, 0);
        let mut slot = 0;
        while slot < self.entries.len() {
            if let Some((kind, last)) = self.run_from(slot) {
                self.frame.extend(kind.head(last));
                slot = last;
            }
            let (kind, step, source, payload) = match &mut self.entries[slot] {
                Entry::New(kind, payload) => (*kind, None, coded, payload),
                Entry::Repeated(step, payload) => {
                    let kind = if step.is_some() { Kind::SteppedTile } else { Kind::Block };
                    (kind, *step, &self.last_frame[..], payload)
                }
                Entry::Run(_) | Entry::Spliced => {
                    slot += 1;
                    continue;
                }
            };
            self.frame.extend(kind.head(usize::from(step.is_some()) + payload.len()));
            self.frame.extend(step);
            let start = self.frame.len();
            self.frame.extend_from_slice(&source[payload.clone()]);
            *payload = start..self.frame.len();
            slot += 1;
        }
        self.frame.extend([0; CHECKSUM_BYTES]);
    }

    /// The last frame, with room for its header and its checksum.
    pub fn frame(&mut self) -> &mut [u8] {
        &mut self.frame
    }
}
