//! Checking that a Matroska file is complete and intact, and reading the fields that FFmpeg does
//! not pass on.
//!
//! A finished file states its size, and Ondine and FFmpeg give each top-level element a CRC-32.
//! Together these cover every byte. A file that is written to a pipe cannot state its size at the
//! start, so Ondine ends such a file with a mark that does. Ondine 0.1 wrote no CRC-32, so its
//! files are checked against their index, which lists every frame with its time.

use std::collections::BTreeMap;

use super::ebml::{Event, Leaf, Parser, id, variable_integer};
use super::{Damage, DisplaySize, Edits, End, Finding, Findings};
use crate::crop::Crop;

pub const SIGNATURE: [u8; 4] = id::EBML.to_be_bytes();
/// The `WritingApp` of a file that ends with [`end_mark`]. A copy by another program has its own.
pub const STREAMING_APP: &str = "Ondine, streaming";
const END_TEXT: &[u8] = b"Ondine: end at ";
/// Nanoseconds in a tick, by default and in everything that FFmpeg writes.
const MILLISECOND_SCALE: u64 = 1_000_000;
/// Times and offsets are clamped to this, so that their sums cannot overflow in a damaged file.
const MAX_VALUE: u64 = 1 << 56;
/// The end mark's ID and size take one byte each.
const END_MARK_HEADER_BYTES: usize = 2;

/// The last element of a file of `length` bytes so far. It is a Void, which all readers skip.
pub fn end_mark(length: u64) -> Vec<u8> {
    let size = 0x80 | (END_TEXT.len() + size_of::<u64>()) as u8;
    [&[id::VOID as u8, size], END_TEXT, &length.to_be_bytes()].concat()
}

#[derive(Default)]
struct Track {
    number: u64,
    delay_ns: u64,
    is_video: bool,
    /// The numbers in its Video element, by ID.
    picture: BTreeMap<u32, u64>,
}

/// A video block, as the index names it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Cue {
    cluster: u64,
    ticks: i64,
}

#[derive(Default)]
struct Cluster {
    start: u64,
    ticks: Option<i64>,
    has_checksum: bool,
}

/// Follows a Matroska file's bytes in order.
#[derive(Default)]
pub struct Matroska {
    pub(super) parser: Parser,
    pub(super) findings: Findings,
    /// The offset that the index counts from.
    segment_data: u64,
    segments: u32,
    scale: Option<u64>,
    is_by_ffmpeg: bool,
    has_seek_head: bool,
    has_ordered_chapters: bool,
    promises_end_mark: bool,
    has_end_mark: bool,
    tracks: Vec<Track>,
    cluster: Cluster,
    /// The times in nanoseconds of the blocks that lie before zero, by the offset of their data.
    negative_times: BTreeMap<u64, i64>,
    has_negative_video: bool,
    video_blocks: u64,
    /// Where the reading of clusters started.
    resumed_at: u64,
    /// The video blocks whose clusters have no checksum.
    without_checksum: Vec<Cue>,
    last_seek_id: u64,
    index_start: Option<u64>,
    index: Vec<Cue>,
    /// The time of the CuePoint that is being read.
    cue_ticks: i64,
    /// The track of the CueTrackPositions that is being read.
    cue_track: u64,
}

impl Matroska {
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(event) = self.parser.next(&mut bytes) {
            match event {
                Event::Enter { id, start, data } => self.enter(id, start, data),
                Event::Leaf(leaf) => self.read(&leaf),
                Event::Leave { id: id::INFO } if self.is_by_ffmpeg => {
                    if self.scale != Some(MILLISECOND_SCALE) {
                        self.findings.add(Damage::Header, self.parser.position());
                    }
                }
                Event::Leave { .. } => {}
                Event::Checksum { id, bytes } => {
                    let damage = match id {
                        id::CLUSTER => Damage::ClusterChecksum,
                        id::INFO | id::TRACKS => Damage::Header,
                        _ => Damage::MetadataChecksum,
                    };
                    self.findings.push(Finding { damage, bytes });
                }
                Event::Damage { damage, at } => self.findings.add(damage, at),
            }
        }
    }

    /// Whether a file that ends here is cut short.
    pub(super) fn is_cut(&self) -> bool {
        let lacks_end_mark =
            self.promises_end_mark && !self.has_end_mark && !self.parser.is_sized();
        self.parser.is_incomplete() || lacks_end_mark
    }

    /// Goes on from `position`, where a cluster or the index starts.
    pub(super) fn resume(&mut self, position: u64) {
        self.parser = self.parser.resume(position);
        (self.findings, self.without_checksum, self.index) = Default::default();
        self.resumed_at = position;
    }

    pub(super) fn end(&self) -> End {
        if self.parser.is_sized() || self.promises_end_mark {
            End::Stated
        } else if self.is_by_ffmpeg && !self.has_seek_head {
            // FFmpeg writes the seek head first in a pipe, and last in a file.
            End::NeverFinished
        } else {
            End::Unstated
        }
    }

    /// How many blocks the video has had, if the file has been followed from its start.
    pub(super) fn video_blocks(&self) -> Option<u64> {
        let is_alone = self.tracks.iter().filter(|track| track.is_video).count() == 1;
        (self.resumed_at == 0 && is_alone).then_some(self.video_blocks)
    }

    pub(super) fn negative_time(&self, block: u64) -> Option<i64> {
        self.negative_times.get(&block).copied()
    }

    pub(super) fn has_negative_video(&self) -> bool {
        self.has_negative_video
    }

    /// Where the index starts, if it is needed to check the blocks so far and has not been read.
    pub(super) fn unread_index(&self) -> Option<u64> {
        self.index_start.filter(|_| !self.without_checksum.is_empty() && self.index.is_empty())
    }

    /// A second parser of the same file, which starts at the index at offset `start`.
    pub(super) fn index_reader(&self, start: u64) -> Self {
        let video = self.video().map(|video| Track { number: video.number, ..Track::default() });
        Self {
            parser: self.parser.resume(start),
            segment_data: self.segment_data,
            tracks: Vec::from_iter(video.map(|video| Track { is_video: true, ..video })),
            ..Self::default()
        }
    }

    /// Looks through the index that `reader` has parsed for a frame that should be in the clusters
    /// read so far, but was not found there with the same time. Returns the earliest such time, in
    /// milliseconds.
    pub(super) fn first_missing(&self, reader: &Self) -> Option<i64> {
        if !self.is_by_ffmpeg || self.without_checksum.is_empty() {
            return None;
        }
        let mut found = self.without_checksum.clone();
        found.sort_unstable();
        // The cluster that is open may have blocks that are still to come.
        let is_past = |cue: &Cue| cue.cluster < self.cluster.start || !self.index.is_empty();
        let read = reader.index.iter().filter(|cue| cue.cluster >= self.resumed_at && is_past(cue));
        read.filter(|cue| found.binary_search(cue).is_err()).map(|cue| cue.ticks).min()
    }

    pub(super) fn edits(&self) -> Edits {
        let mut edits =
            Edits { has_ordered_chapters: self.has_ordered_chapters, ..Edits::default() };
        let Some(Track { picture, .. }) = self.video() else { return edits };
        let number = |id| picture.get(&id).map_or(0, |&value| value.min(u32::MAX.into()) as u32);
        let size = [id::PIXEL_WIDTH, id::PIXEL_HEIGHT].map(number);
        let across = [id::PIXEL_CROP_LEFT, id::PIXEL_CROP_RIGHT].map(number);
        edits.crop =
            Crop::new(size, across, [id::PIXEL_CROP_TOP, id::PIXEL_CROP_BOTTOM].map(number));
        let display = [id::DISPLAY_WIDTH, id::DISPLAY_HEIGHT].map(number);
        edits.display = edits.crop.map(|crop| DisplaySize { display, crop, whole: size });
        edits
    }

    fn video(&self) -> Option<&Track> {
        self.tracks.iter().find(|track| track.is_video)
    }

    fn enter(&mut self, id: u32, start: u64, data: u64) {
        match id {
            id::SEGMENT => (self.segment_data, self.segments) = (data, self.segments + 1),
            id::SEEK_HEAD => self.has_seek_head = true,
            id::TRACK_ENTRY if self.segments == 1 => self.tracks.push(Track::default()),
            id::VIDEO if self.segments == 1 => {
                self.tracks.last_mut().into_iter().for_each(|track| track.is_video = true);
            }
            id::CLUSTER => {
                (self.cluster, self.has_end_mark) =
                    (Cluster { start, ..Cluster::default() }, false);
            }
            _ => {}
        }
    }

    fn read(&mut self, leaf: &Leaf) {
        let value = leaf.unsigned();

        let bounded = value.min(MAX_VALUE);
        match (leaf.parent, leaf.id) {
            (id::CLUSTER, id::SIMPLE_BLOCK) | (id::BLOCK_GROUP, id::BLOCK) => self.read_block(leaf),
            (id::CLUSTER, id::TIMESTAMP) => self.cluster.ticks = Some(bounded as i64),
            (id::CLUSTER, id::CRC_32) => self.cluster.has_checksum = true,
            (id::CUE_POINT, id::CUE_TIME) => self.cue_ticks = bounded as i64,
            (id::CUE_TRACK_POSITIONS, id::CUE_TRACK) => self.cue_track = value,
            (id::CUE_TRACK_POSITIONS, id::CUE_CLUSTER_POSITION)
                if !self.cluster.has_checksum
                    && self.video().is_some_and(|video| video.number == self.cue_track) =>
            {
                self.index
                    .push(Cue { cluster: self.segment_data + bounded, ticks: self.cue_ticks });
            }
            (id::SEEK, id::SEEK_ID) => self.last_seek_id = value,
            (id::SEEK, id::SEEK_POSITION) if self.last_seek_id == id::CUES.into() => {
                self.index_start = Some(self.segment_data + bounded);
            }
            (id::INFO, id::TIMESTAMP_SCALE) => self.scale = Some(value),
            (id::INFO, id::MUXING_APP) => self.is_by_ffmpeg = leaf.start.starts_with(b"Lavf"),
            (id::INFO, id::WRITING_APP) => {
                self.promises_end_mark = leaf.start == STREAMING_APP.as_bytes();
            }
            (id::SEGMENT, id::VOID) => {
                let expected = end_mark(leaf.data.start - END_MARK_HEADER_BYTES as u64);
                self.has_end_mark |= leaf.start == expected[END_MARK_HEADER_BYTES..];
            }
            (id::EDITION_ENTRY, id::EDITION_FLAG_ORDERED) => {
                self.has_ordered_chapters |= value != 0
            }
            (id::TRACK_ENTRY | id::VIDEO, _) if self.segments == 1 => {
                let Some(track) = self.tracks.last_mut() else { return };
                match leaf.id {
                    id::TRACK_NUMBER => track.number = value,
                    id::CODEC_DELAY => track.delay_ns = bounded,
                    other if leaf.parent == id::VIDEO => {
                        track.picture.insert(other, value);
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// A block starts with its track's number, its time from the cluster's, and a byte of flags.
    fn read_block(&mut self, block: &Leaf) {
        let parsed = variable_integer(&block.start).and_then(|(number, length)| {
            let track = self.tracks.iter().find(|track| track.number == number)?;
            let (&[high, low, _], frame) = block.start[length..].split_first_chunk()?;
            let ticks = self.cluster.ticks? + i64::from(i16::from_be_bytes([high, low]));
            Some((track, ticks, frame.is_empty()))
        });
        let Some((track, ticks, is_empty)) = parsed else {
            return self.findings.add(Damage::Structure, block.data.start);
        };
        if ticks < 0 {
            let scale = self.scale.unwrap_or(MILLISECOND_SCALE).min(u32::MAX.into()) as i64;
            self.negative_times.insert(block.data.start, ticks * scale - track.delay_ns as i64);
        }
        if self.video().is_some_and(|video| video.number == track.number) {
            self.has_negative_video |= ticks < 0;
            self.video_blocks += u64::from(!is_empty);
            if !self.cluster.has_checksum && self.is_by_ffmpeg {
                self.without_checksum.push(Cue { cluster: self.cluster.start, ticks });
            }
        }
    }
}
