//! Gathers packets into frames.

use std::ops::Range;

use super::MAX_BLOCK_BYTES;
use super::frame::{Content, units};
use super::header::Header;
use crate::geometry::Geometry;
use crate::{Damage, Error, Format, Parameters};

/// What has arrived of one frame.
#[derive(Clone)]
struct Gathered {
    sequence: Option<u8>,
    /// Whether it began after the other frame that is held.
    is_later: bool,
    header: Option<Header>,
    /// How many times the header has come.
    headers: u64,
    /// By tile: where its block lies in `bytes`, or an empty range, and `headers` when it last came.
    places: Vec<(Range<usize>, u64)>,
    blocks: usize,
    bytes: Vec<u8>,
}

impl Gathered {
    fn restart(&mut self, sequence: Option<u8>) {
        (self.sequence, self.header, self.headers, self.blocks) = (sequence, None, 0, 0);
        // Every stray block can cause a restart, so a restart must not take time in proportion to
        // the number of tiles.
        for unit in units(&self.bytes).flatten() {
            if let Content::Block(tile) = unit.content {
                self.places[tile] = (0..0, 0);
            }
        }
        self.bytes.clear();
    }

    /// Whether `unit` is held already, or else something different in its place.
    fn holds(&self, content: Content, unit: &[u8]) -> Option<bool> {
        match content {
            Content::Header(header) => self.header.map(|held| held == header),
            Content::Block(tile) => {
                let held = &self.bytes[self.places[tile].0.clone()];
                (!held.is_empty()).then(|| held == unit)
            }
        }
    }

    fn add(&mut self, content: Content, unit: &[u8]) {
        let held = self.holds(content, unit);
        match (held, content) {
            (Some(false), Content::Block(tile)) if self.headers > 1 => self.keep_latest(tile),
            // A multiple of eight frames have gone by, and two frames must not mix.
            (Some(false), _) => self.restart(self.sequence),
            _ => {}
        }
        let start = self.bytes.len();
        if held != Some(true) {
            self.bytes.extend_from_slice(unit);
        }
        match content {
            Content::Header(header) => {
                self.header = Some(header);
                self.headers += 1;
            }
            Content::Block(tile) if held == Some(true) => self.places[tile].1 = self.headers,
            Content::Block(tile) => {
                self.places[tile] = (start..self.bytes.len(), self.headers);
                self.blocks += 1;
            }
        }
    }

    /// Sequence numbers repeat every eight frames, so a new frame's header can look like a repeat
    /// of the held one. A different block for the `changed` tile shows that this has happened. This
    /// keeps only what has arrived since that header.
    fn keep_latest(&mut self, changed: usize) {
        let both = self.bytes.clone();
        let stale = |tile: usize| tile == changed || self.places[tile].1 < self.headers;
        let mut latest: Vec<_> = units(&both).flatten().collect();
        latest.retain(|unit| !matches!(unit.content, Content::Block(tile) if stale(tile)));
        self.restart(self.sequence);
        latest.into_iter().for_each(|unit| self.add(unit.content, &both[unit.bytes]));
    }

    fn is_whole(&self) -> bool {
        self.header.is_some_and(|header| self.blocks >= header.blocks())
    }
}

/// Gathers the packets of a PyroWave stream, in any order and with any repeats, into frames.
///
/// It holds two frames at a time, so a late packet does not harm the frame after its own. A sequence
/// number has only three bits, so it is never taken as a sign of age: after any number of lost
/// frames, the next whole one comes out. Only a frame that lacks its header cannot be told from the
/// one eight later, so [clear](Self::clear) a frame that never becomes whole.
pub struct Assembler {
    format: Format,
    /// The frame of the latest packet comes first.
    frames: [Gathered; 2],
}

impl Assembler {
    /// An assembler for the stream that has these parameters.
    pub fn new(parameters: &Parameters) -> Self {
        let tiles = parameters.check().map_or(0, |()| Geometry::new(parameters).tiles);
        let places = vec![(0..0, 0); tiles];
        let empty = Gathered {
            sequence: None,
            is_later: false,
            header: None,
            headers: 0,
            places,
            blocks: 0,
            bytes: Vec::new(),
        };
        Self { format: parameters.format, frames: [empty.clone(), empty] }
    }

    /// Takes in a packet, up to any fault in it. A frame that was whole before is forgotten.
    pub fn push(&mut self, packet: &[u8]) -> Result<(), Error> {
        if let Some(whole) = self.frames.iter().find(|frame| frame.is_whole()) {
            let next = whole.sequence.map(|sequence| (sequence + 1) % 8);
            let has_overtaken = |frame: &Gathered| frame.is_later && frame.sequence == next;
            let finished = self.frames.iter_mut().filter(|frame| !has_overtaken(frame));
            finished.for_each(|frame| frame.restart(None));
        }
        for unit in units(packet) {
            let unit = unit?;
            match unit.content {
                Content::Header(header) if !header.fits(&self.format) => {
                    return Err(Error::FormatChanged);
                }
                Content::Block(tile) if tile >= self.frames[0].places.len() => continue,
                Content::Block(tile) if unit.bytes.len() > MAX_BLOCK_BYTES => {
                    return Err(Damage::Record(tile as u32).into());
                }
                _ => self.frame_of(unit.sequence).add(unit.content, &packet[unit.bytes]),
            }
        }
        Ok(())
    }

    /// Whether a frame has all its blocks, for [`Decoder::decode`](crate::Decoder::decode).
    pub fn is_whole(&self) -> bool {
        self.frames.iter().any(Gathered::is_whole)
    }

    /// The whole frame, or else the fuller one, for [`Decoder::salvage`](crate::Decoder::salvage).
    pub fn frame(&self) -> &[u8] {
        let [latest, other] = &self.frames;
        let rank = |frame: &Gathered| (frame.is_whole(), frame.blocks);
        if rank(other) > rank(latest) { &other.bytes } else { &latest.bytes }
    }

    /// Forgets every packet. Call it when a frame's time is up and it is not whole.
    pub fn clear(&mut self) {
        self.frames.iter_mut().for_each(|frame| frame.restart(None));
    }

    fn frame_of(&mut self, sequence: u8) -> &mut Gathered {
        if self.frames[0].sequence != Some(sequence) {
            self.frames.reverse();
        }
        let [frame, other] = &mut self.frames;
        if frame.sequence != Some(sequence) {
            frame.restart(Some(sequence));
            (frame.is_later, other.is_later) = (true, false);
        }
        frame
    }
}
