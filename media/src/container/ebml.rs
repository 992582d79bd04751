//! The element structure of Matroska (RFC 8794 and RFC 9559), checked as its bytes go by.
//!
//! The parser is given bytes and never asks for them, so it serves a pipe as well as a file.

use std::ops::Range;

use super::Damage;

/// Element IDs, with their length markers.
pub mod id {
    /// Stands for the parent of the elements that have none.
    pub const ROOT: u32 = 0;
    pub const EBML: u32 = 0x1a45_dfa3;
    pub const SEGMENT: u32 = 0x1853_8067;
    pub const VOID: u32 = 0xec;
    pub const CRC_32: u32 = 0xbf;

    pub const SEEK_HEAD: u32 = 0x114d_9b74;
    pub const SEEK: u32 = 0x4dbb;
    pub const SEEK_ID: u32 = 0x53ab;
    pub const SEEK_POSITION: u32 = 0x53ac;

    pub const INFO: u32 = 0x1549_a966;
    pub const TIMESTAMP_SCALE: u32 = 0x2a_d7b1;
    pub const MUXING_APP: u32 = 0x4d80;
    pub const WRITING_APP: u32 = 0x5741;

    pub const TRACKS: u32 = 0x1654_ae6b;
    pub const TRACK_ENTRY: u32 = 0xae;
    pub const TRACK_NUMBER: u32 = 0xd7;
    pub const CODEC_DELAY: u32 = 0x56aa;
    pub const VIDEO: u32 = 0xe0;
    pub const PIXEL_WIDTH: u32 = 0xb0;
    pub const PIXEL_HEIGHT: u32 = 0xba;
    pub const PIXEL_CROP_BOTTOM: u32 = 0x54aa;
    pub const PIXEL_CROP_TOP: u32 = 0x54bb;
    pub const PIXEL_CROP_LEFT: u32 = 0x54cc;
    pub const PIXEL_CROP_RIGHT: u32 = 0x54dd;
    pub const DISPLAY_WIDTH: u32 = 0x54b0;
    pub const DISPLAY_HEIGHT: u32 = 0x54ba;

    pub const CLUSTER: u32 = 0x1f43_b675;
    pub const TIMESTAMP: u32 = 0xe7;
    pub const SILENT_TRACKS: u32 = 0x5854;
    pub const POSITION: u32 = 0xa7;
    pub const PREV_SIZE: u32 = 0xab;
    pub const SIMPLE_BLOCK: u32 = 0xa3;
    pub const BLOCK_GROUP: u32 = 0xa0;
    pub const BLOCK: u32 = 0xa1;

    pub const CUES: u32 = 0x1c53_bb6b;
    pub const CUE_POINT: u32 = 0xbb;
    pub const CUE_TIME: u32 = 0xb3;
    pub const CUE_TRACK_POSITIONS: u32 = 0xb7;
    pub const CUE_TRACK: u32 = 0xf7;
    pub const CUE_CLUSTER_POSITION: u32 = 0xf1;

    pub const CHAPTERS: u32 = 0x1043_a770;
    pub const EDITION_ENTRY: u32 = 0x45b9;
    pub const EDITION_FLAG_ORDERED: u32 = 0x45dd;

    pub const ATTACHMENTS: u32 = 0x1941_a469;
    pub const TAGS: u32 = 0x1254_c367;

    /// The children of a segment. Their IDs are long so that a reader can search for them.
    pub const TOP_LEVEL: [u32; 8] =
        [SEEK_HEAD, INFO, TRACKS, CLUSTER, CUES, CHAPTERS, ATTACHMENTS, TAGS];
}

/// How much of each element's data is kept. It is enough for a number, a name or a block's header.
const KEPT_BYTES: usize = 64;
/// A CRC-32 element is a byte of ID, a byte of size and the four bytes of the checksum.
const CRC_ELEMENT_BYTES: u64 = 6;
/// The length of the ID of each of a segment's children.
const TOP_LEVEL_ID_BYTES: usize = 4;

/// What the parser has found.
pub enum Event {
    /// An element that holds others starts at `start`, and its first child at `data`.
    Enter {
        id: u32,
        start: u64,
        data: u64,
    },
    Leave {
        id: u32,
    },
    Leaf(Leaf),
    /// The checksum of the top-level element `id` does not match.
    Checksum {
        id: u32,
        bytes: Range<u64>,
    },
    Damage {
        damage: Damage,
        at: u64,
    },
}

/// An element whose children, if it has any, are of no interest.
pub struct Leaf {
    pub parent: u32,
    pub id: u32,
    pub data: Range<u64>,
    /// The first bytes of its data.
    pub start: Vec<u8>,
}

impl Leaf {
    pub fn unsigned(&self) -> u64 {
        self.start.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }
}

struct Master {
    id: u32,
    start: u64,
    data: u64,
    /// A segment or a cluster that was written to a pipe does not say where it ends.
    end: Option<u64>,
}

struct Checksum {
    /// The value in the file.
    stated: u32,
    /// The CRC of the element's bytes so far.
    hasher: crc32fast::Hasher,
}

#[derive(Default)]
pub struct Parser {
    /// The offset of the next byte.
    position: u64,
    open: Vec<Master>,
    /// The bytes so far of an element's ID and size.
    header: Vec<u8>,
    leaf: Option<Leaf>,
    /// Present while a top-level element with a CRC-32 is open.
    checksum: Option<Checksum>,
    /// Whether the structure is lost, and bytes are skipped up to the next top-level ID.
    searching: bool,
    had_segment: bool,
    /// Where the segment says that it ends.
    segment_end: Option<u64>,
}

impl Parser {
    /// A parser for the bytes from `position` on, where a top-level element starts.
    pub fn resume(&self, position: u64) -> Self {
        let segment_end = self.segment_end;
        let open = vec![Master { id: id::SEGMENT, start: 0, data: 0, end: segment_end }];
        Self { position, open, had_segment: true, segment_end, ..Self::default() }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// If `position` lies in an element whose checksum has yet to be verified, returns where that
    /// element ends.
    pub fn end_of_checksum(&self, position: u64) -> Option<u64> {
        self.open.get(1).filter(|top| self.checksum.is_some() && top.start < position)?.end
    }

    /// Whether the segment states its size, which a muxer fills in as it finishes.
    pub fn is_sized(&self) -> bool {
        self.segment_end.is_some()
    }

    /// Steps over the bytes before `limit` that need not be looked at.
    pub fn skip(&mut self, limit: u64) {
        let unneeded = |leaf: &&Leaf| leaf.start.len() == KEPT_BYTES && self.checksum.is_none();
        if let Some(leaf) = self.leaf.as_ref().filter(unneeded) {
            self.position = self.position.max(leaf.data.end.min(limit));
        }
    }

    /// Whether the bytes so far end in the middle of something.
    pub fn is_incomplete(&self) -> bool {
        let is_in_element = self.leaf.is_some() || !self.searching && !self.header.is_empty();
        is_in_element && !self.open.is_empty() || self.open.iter().any(|open| open.end.is_some())
    }

    /// Consumes `bytes` up to the next event. `None` means that more bytes are needed.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Option<Event> {
        loop {
            if self.leaf.is_some() {
                return self.read_leaf(bytes).map(Event::Leaf);
            }
            let start = self.position - self.header.len() as u64;
            if self.open.last().and_then(|master| master.end).is_some_and(|end| end <= start) {
                return Some(self.leave());
            }
            let event = if self.searching { self.search(start) } else { self.read_header(start) };
            if event.is_some() {
                return event;
            }
            if self.leaf.is_none() {
                self.header.push(*bytes.split_off_first()?);
                self.position += 1;
            }
        }
    }

    fn read_leaf(&mut self, bytes: &mut &[u8]) -> Option<Leaf> {
        let leaf = self.leaf.as_mut()?;
        let count = (leaf.data.end - self.position).min(bytes.len() as u64) as usize;
        let taken = bytes.split_off(..count)?;
        leaf.start.extend_from_slice(&taken[..count.min(KEPT_BYTES - leaf.start.len())]);
        if let Some(Checksum { hasher, .. }) = &mut self.checksum {
            hasher.update(taken);
        }
        self.position += count as u64;
        let leaf = self.leaf.take_if(|leaf| leaf.data.end == self.position)?;
        // A CRC-32 element must be its parent's first child, and it covers all of the later
        // children.
        if let ([_, top], id::CRC_32, &[a, b, c, d]) = (&self.open[..], leaf.id, &leaf.start[..])
            && top.data + CRC_ELEMENT_BYTES == leaf.data.end
        {
            self.checksum = Some(Checksum {
                stated: u32::from_le_bytes([a, b, c, d]),
                hasher: crc32fast::Hasher::new(),
            });
        }
        Some(leaf)
    }

    fn leave(&mut self) -> Event {
        let checksum = self.checksum.take_if(|_| self.open.len() == 2);
        let Master { id, start, .. } = self.open.pop().expect("an element is open");
        match checksum.is_some_and(|Checksum { stated, hasher }| stated != hasher.finalize()) {
            true => Event::Checksum { id, bytes: start..self.position },
            false => Event::Leave { id },
        }
    }

    /// Resynchronises after damage, as FFmpeg does, by dropping bytes until `header` holds a
    /// top-level ID.
    fn search(&mut self, start: u64) -> Option<Event> {
        if self.header.len() == TOP_LEVEL_ID_BYTES && !self.is_at_top_level_id() {
            self.header.remove(0);
        }
        self.searching = self.header.len() < TOP_LEVEL_ID_BYTES;
        if self.searching || !self.open.is_empty() {
            return None;
        }
        self.open.push(Master { id: id::SEGMENT, start, data: start, end: None });
        Some(Event::Damage { damage: Damage::Structure, at: start })
    }

    fn read_header(&mut self, start: u64) -> Option<Event> {
        let (id, size, length) = match parse_header(&self.header) {
            Header::Incomplete => return None,
            Header::Invalid => return self.lose_structure(start),
            Header::Whole { id, size, length } => (id, size, length),
        };
        let parent = self.open.last();
        let (parent_id, parent_end) = parent.map_or((id::ROOT, None), |open| (open.id, open.end));
        let ends_parent = match parent_id {
            id::CLUSTER => id == id::EBML || id::TOP_LEVEL.contains(&id),
            _ => id == id::EBML,
        };
        if parent.is_some() && parent_end.is_none() && ends_parent {
            return Some(self.leave());
        }
        let data = start + length as u64;
        let end = size.map(|size| data + size);
        let fits = match (end, parent_end) {
            (Some(end), Some(limit)) => end <= limit,
            (Some(_), None) => true,
            (None, _) => matches!(id, id::SEGMENT | id::CLUSTER),
        };
        if !fits || !may_hold(parent_id, id, size) {
            return self.lose_structure(start);
        }
        if let Some(Checksum { hasher, .. }) = &mut self.checksum {
            hasher.update(&self.header);
        }
        self.header.clear();
        if id == id::SEGMENT {
            (self.had_segment, self.segment_end) = (true, end);
        }
        if let Some(end) = end.filter(|_| !is_entered(parent_id, id)) {
            self.leaf = Some(Leaf { parent: parent_id, id, data: data..end, start: Vec::new() });
            return None;
        }
        self.open.push(Master { id, start, data, end });
        Some(Event::Enter { id, start, data })
    }

    fn is_at_top_level_id(&self) -> bool {
        self.header.first_chunk().is_some_and(|&id| id::TOP_LEVEL.contains(&u32::from_be_bytes(id)))
    }

    fn lose_structure(&mut self, at: u64) -> Option<Event> {
        // Bytes after the segment, such as a download's padding, matter only if they hold more of
        // it.
        let is_trailing = self.open.is_empty() && self.had_segment && !self.is_at_top_level_id();
        self.header.drain(..self.header.len().saturating_sub(TOP_LEVEL_ID_BYTES - 1));
        (self.searching, self.checksum) = (true, None);
        if is_trailing {
            return None;
        }
        self.open = vec![Master { id: id::SEGMENT, start: at, data: at, end: None }];
        Some(Event::Damage { damage: Damage::Structure, at })
    }
}

/// Whether `id` may be a child of `parent`. The check is strict only where a damaged ID would make
/// the demuxer skip a block.
fn may_hold(parent: u32, id: u32, size: Option<u64>) -> bool {
    use id::*;
    match (parent, id) {
        (_, VOID | CRC_32) | (ROOT, EBML | SEGMENT) => true,
        (SEGMENT, _) => TOP_LEVEL.contains(&id),
        (CLUSTER, SIMPLE_BLOCK | BLOCK_GROUP | SILENT_TRACKS) => true,
        (CLUSTER, TIMESTAMP | POSITION | PREV_SIZE) => size.is_some_and(|size| size <= 8),
        (ROOT | CLUSTER, _) => false,
        _ => !TOP_LEVEL.contains(&id) && id != SEGMENT,
    }
}

/// Whether the children of `id` are parsed.
fn is_entered(parent: u32, id: u32) -> bool {
    use id::*;
    let path = (parent, id);
    parent == SEGMENT && TOP_LEVEL.contains(&id)
        || matches!(path, (ROOT, SEGMENT) | (SEEK_HEAD, SEEK) | (CLUSTER, BLOCK_GROUP))
        || matches!(path, (TRACKS, TRACK_ENTRY) | (TRACK_ENTRY, VIDEO))
        || matches!(path, (CUES, CUE_POINT) | (CUE_POINT, CUE_TRACK_POSITIONS))
        || path == (CHAPTERS, EDITION_ENTRY)
}

enum Header {
    Incomplete,
    Invalid,
    Whole { id: u32, size: Option<u64>, length: usize },
}

fn parse_header(bytes: &[u8]) -> Header {
    // An ID has at most four bytes, so its length marker is among the first four bits.
    if bytes.first().is_some_and(|&first| first < 0x10) {
        return Header::Invalid;
    }
    let Some((id, id_length)) = variable_integer(bytes) else { return Header::Incomplete };
    if bytes.get(id_length) == Some(&0) {
        return Header::Invalid;
    }
    let Some((size, length)) = variable_integer(&bytes[id_length..]) else {
        return Header::Incomplete;
    };
    let (id, unknown) = ((id | 1 << (7 * id_length)) as u32, (1 << (7 * length)) - 1);
    Header::Whole { id, size: (size != unknown).then_some(size), length: id_length + length }
}

/// The number at the start of `bytes`, and its length, which its leading zeros give.
pub fn variable_integer(bytes: &[u8]) -> Option<(u64, usize)> {
    let length = bytes.first().filter(|&&first| first != 0)?.leading_zeros() as usize + 1;
    let marked = bytes.get(..length)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
    Some((marked ^ 1 << (7 * length), length))
}
