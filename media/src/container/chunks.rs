//! AVI, FLV and Ogg, each of which is a sequence of chunks that state their own size.
//!
//! FFmpeg's demuxers search for the next chunk when they meet a broken one, and report success.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use super::{Damage, Findings};

/// A chunk starts with its ID and its size.
const RIFF_HEADER_BYTES: u64 = 8;
/// A list has its type after those.
const RIFF_LIST_HEADER_BYTES: u64 = 12;
/// Where the main header of an AVI file has its number of streams.
const AVI_STREAM_COUNT: usize = 56;
/// The size of a tag is repeated after it.
const FLV_TRAILER_BYTES: u64 = 4;
const FLV_TAG_HEADER_BYTES: u64 = 11;
// The types of FLV's tags.
const FLV_SOUND: u8 = 8;
const FLV_VIDEO: u8 = 9;
const FLV_SCRIPT_AMF3: u8 = 15;
const FLV_SCRIPT: u8 = 18;
/// Where an FLV file's header states its own length.
const FLV_DATA_OFFSET: usize = 5;
/// In place of a sound tag's codec, this says that a longer header follows.
const FLV_EXTENDED: u8 = 9;
const OGG_PAGE_HEADER_BYTES: u64 = 27;

/// Follows a file from one chunk's header to the next.
pub struct Chunks {
    pub(super) findings: Findings,
    format: Format,
    file: BufReader<File>,
    /// The offset that `file` is at. Asking it would cost a system call.
    cursor: u64,
    /// Where the next chunk starts.
    position: u64,
    /// Whether the structure is lost, and bytes are skipped up to the next header that makes sense.
    searching: bool,
    /// The kind of each stream's first chunk: for AVI whether it was sound, and for FLV the sound's
    /// codec. Later chunks must match, because one flipped bit can make a video frame look like
    /// sound.
    kinds: HashMap<u32, u8>,
}

#[derive(Clone, Copy)]
enum Format {
    /// A file over a gigabyte has several RIFF chunks in a row, each with a list of media.
    Avi {
        streams: u32,
        riff_end: Option<u64>,
        media_end: u64,
    },
    /// Each tag is followed by a copy of its size. Some old recorders write wrong copies, so they
    /// are checked only if the first one is right.
    Flv {
        has_trailers: Option<bool>,
    },
    Ogg,
}

impl Chunks {
    /// `None` unless the file's `start` is that of one of these containers.
    pub fn open(file: File, start: &[u8]) -> Option<Self> {
        let number = |at: usize| start.get(at..)?.first_chunk().copied();
        let (format, position) = match start {
            [b'R', b'I', b'F', b'F', _, _, _, _, b'A', b'V', b'I', b' ', ..] => {
                let streams = u32::from_le_bytes(number(AVI_STREAM_COUNT)?);
                (Format::Avi { streams, riff_end: Some(0), media_end: 0 }, 0)
            }
            [b'F', b'L', b'V', ..] => {
                let header_bytes = u64::from(u32::from_be_bytes(number(FLV_DATA_OFFSET)?));
                (Format::Flv { has_trailers: None }, header_bytes + FLV_TRAILER_BYTES)
            }
            [b'O', b'g', b'g', b'S', ..] => (Format::Ogg, 0),
            _ => return None,
        };
        let mut file = BufReader::new(file);
        file.seek(SeekFrom::Start(0)).ok()?;
        let (findings, kinds) = Default::default();
        Some(Self { findings, format, file, cursor: 0, position, searching: false, kinds })
    }

    /// Whether this finds every chunk that the demuxer would drop. Ogg's checksums are not checked.
    pub fn is_thorough(&self) -> bool {
        !matches!(self.format, Format::Ogg)
    }

    /// Checks the chunks that start before `end`.
    pub fn read_to(&mut self, end: u64) -> io::Result<()> {
        while self.position < end {
            let next = match self.next_chunk() {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                next => next?,
            };
            if next.is_none() && !self.searching {
                self.findings.add(Damage::Structure, self.position);
            }
            (self.searching, self.position) = (next.is_none(), next.unwrap_or(self.position + 1));
        }
        Ok(())
    }

    /// Whether the file, all of which has been checked, is cut short.
    pub fn is_cut(&self) -> io::Result<bool> {
        let length = self.file.get_ref().metadata()?.len();
        Ok(match self.format {
            Format::Avi { riff_end: Some(end), .. } => length < end,
            // The last chunk of an AVI file may lack its padding.
            Format::Avi { .. } => length.abs_diff(self.position) > 1 && !self.searching,
            _ => length != self.position && !self.searching,
        })
    }

    /// Where the chunk after the present one starts, or `None` if the present one makes no sense.
    fn next_chunk(&mut self) -> io::Result<Option<u64>> {
        match self.format {
            Format::Avi { streams, riff_end, media_end } => {
                self.next_in_avi(streams, riff_end, media_end)
            }
            Format::Flv { has_trailers } => self.next_in_flv(has_trailers),
            Format::Ogg => self.next_in_ogg(),
        }
    }

    fn next_in_avi(
        &mut self,
        streams: u32,
        riff_end: Option<u64>,
        media_end: u64,
    ) -> io::Result<Option<u64>> {
        let (id, size) = (self.read::<4>(0)?, u32::from_le_bytes(self.read(4)?));
        let (end, first_child) = (
            self.position + RIFF_HEADER_BYTES + u64::from(size),
            self.position + RIFF_LIST_HEADER_BYTES,
        );
        // A writer that could not seek back leaves a list's size at zero or at its maximum.
        let stated_end = (![0, u32::MAX].contains(&size)).then_some(end);
        let is_valid = match id {
            [b'R', b'I', b'F', b'F'] => {
                self.format = Format::Avi { streams, riff_end: stated_end, media_end: 0 };
                return Ok(Some(first_child));
            }
            // What follows the last RIFF chunk is no part of the video.
            _ if riff_end.is_some_and(|end| self.position >= end) => return Ok(Some(u64::MAX)),
            [b'L', b'I', b'S', b'T'] => match &self.read(RIFF_HEADER_BYTES)? {
                b"movi" => {
                    let media_end = stated_end.unwrap_or(u64::MAX);
                    self.format = Format::Avi { streams, riff_end, media_end };
                    return Ok(Some(first_child));
                }
                b"rec " => return Ok(Some(first_child)),
                _ => true,
            },
            // Chunks outside the `movi` list hold no frames, so they need no check.
            _ if self.position >= media_end => true,
            [b'J', b'U', b'N', b'K' | b'Q'] | [b'i', b'x', ..] | [b'i', b'd', b'x', b'1'] => true,
            [b'i', b'n', b'd', b'x'] => true,
            [tens @ b'0'..=b'9', units @ b'0'..=b'9', letter, _] => {
                let stream = u32::from(tens - b'0') * 10 + u32::from(units - b'0');
                let is_index = id.ends_with(b"ix");
                stream < streams
                    && id.iter().all(u8::is_ascii_graphic)
                    && (is_index || self.keeps_its_kind(stream, (letter == b'w').into()))
            }
            _ => false,
        };
        let fits = self.position >= media_end || end <= media_end.max(riff_end.unwrap_or(0));
        Ok((is_valid && fits).then_some(end.next_multiple_of(2)))
    }

    fn next_in_flv(&mut self, has_trailers: Option<bool>) -> io::Result<Option<u64>> {
        // The type is sound, video or a script, and the stream's number is always zero.
        let [
            kind @ (FLV_SOUND | FLV_VIDEO | FLV_SCRIPT_AMF3 | FLV_SCRIPT),
            high,
            middle,
            low,
            _,
            _,
            _,
            _,
            0,
            0,
            0,
            first,
        ] = self.read(0)?
        else {
            return Ok(None);
        };
        let size = FLV_TAG_HEADER_BYTES + u64::from(u32::from_be_bytes([0, high, middle, low]));
        let is_repeated = u64::from(u32::from_be_bytes(self.read(size)?)) == size;
        let codec = first >> 4;
        let names_codec = kind == FLV_SOUND && size > FLV_TAG_HEADER_BYTES && codec != FLV_EXTENDED;
        if names_codec && !self.keeps_its_kind(0, codec) {
            return Ok(None);
        }
        let has_trailers = has_trailers.unwrap_or(is_repeated);
        self.format = Format::Flv { has_trailers: Some(has_trailers) };
        Ok((is_repeated || !has_trailers).then_some(self.position + size + FLV_TRAILER_BYTES))
    }

    fn next_in_ogg(&mut self) -> io::Result<Option<u64>> {
        if self.read(0)? != *b"OggS" {
            return Ok(None);
        }
        // The header ends with a count of segments, whose sizes follow it.
        let [segments] = self.read(OGG_PAGE_HEADER_BYTES - 1)?;
        let mut end = self.position + OGG_PAGE_HEADER_BYTES;
        for index in 0..segments.into() {
            let [size] = self.read(OGG_PAGE_HEADER_BYTES + index)?;
            end += 1 + u64::from(size);
        }
        Ok(Some(end))
    }

    fn keeps_its_kind(&mut self, stream: u32, kind: u8) -> bool {
        *self.kinds.entry(stream).or_insert(kind) == kind
    }

    /// The bytes at `offset` from the start of the present chunk.
    fn read<const N: usize>(&mut self, offset: u64) -> io::Result<[u8; N]> {
        let (start, mut bytes) = (self.position + offset, [0; N]);
        self.file.seek_relative(start.wrapping_sub(self.cursor) as i64)?;
        let read = self.file.read_exact(&mut bytes);
        self.cursor = if read.is_ok() { start + N as u64 } else { self.file.stream_position()? };
        read.map(|()| bytes)
    }
}
