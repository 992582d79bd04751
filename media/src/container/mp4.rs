//! The boxes of MP4 and QuickTime (ISO/IEC 14496-12) that some versions of FFmpeg skip or misread.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use crate::crop::Crop;

/// The brands of AVIF and HEIF still pictures.
const STILL_BRANDS: [&[u8; 4]; 4] = [b"avif", b"heic", b"heix", b"mif1"];
/// The fixed fields of a sample entry, which come before its own boxes.
const VISUAL_ENTRY_BYTES: u64 = 78;
const AUDIO_ENTRY_BYTES: u64 = 28;
// The offsets of fields, from the start of the data of their boxes.
const VISUAL_ENTRY_WIDTH: u64 = 24;
const VISUAL_ENTRY_HEIGHT: u64 = 26;
const AUDIO_ENTRY_SAMPLE_SIZE: u64 = 18;
const PCMC_SAMPLE_SIZE: u64 = 5;
const HDLR_HANDLER_TYPE: u64 = 8;
const STSD_FIRST_ENTRY: u64 = 8;
/// The offset in the file of the major brand, which is the first field of the first box.
const MAJOR_BRAND: u64 = 8;
/// The most boxes that are searched in one parent. Real files have fewer, and this limits the work
/// on a file that only looks like MP4.
const MAX_SIBLINGS: usize = 1024;

/// Bytes to give FFmpeg in place of the file's own.
#[derive(Clone)]
pub struct Correction {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

struct Atom {
    kind: [u8; 4],
    data: Range<u64>,
}

/// A file that starts as MP4 does.
pub struct Mp4 {
    file: File,
    length: u64,
}

/// The length of the file at `path` without the zeros that follow its last box.
pub fn length_before_zeros(path: &Path) -> io::Result<u64> {
    let mp4 = Mp4::open(File::open(path)?).ok_or(io::ErrorKind::InvalidData)?;
    let boxes = mp4.boxes(0..mp4.length).take_while(|atom| atom.kind != [0; 4]);
    Ok(boxes.last().map_or(mp4.length, |last| last.data.end))
}

impl Mp4 {
    pub fn open(file: File) -> Option<Self> {
        let mp4 = Self { length: file.metadata().ok()?.len(), file };
        let first = mp4.boxes(0..mp4.length).next()?.kind;
        [b"ftyp", b"styp", b"moov", b"mdat", b"wide", b"free"].contains(&&first).then_some(mp4)
    }

    /// Whether the media data or its tables run past the end of the file. Other boxes do not count,
    /// because many files end with bytes that are not a box at all.
    pub fn is_cut(&self) -> bool {
        let last = self.boxes(0..self.length).last();
        last.is_some_and(|last| {
            last.data.end > self.length && [b"mdat", b"moov", b"moof"].contains(&&last.kind)
                || &last.kind == b"moof"
        })
    }

    pub fn is_still_picture(&self) -> bool {
        self.read::<4>(MAJOR_BRAND).is_some_and(|brand| STILL_BRANDS.contains(&&brand))
    }

    /// The clean aperture of the first video track.
    pub fn crop(&self) -> Option<Crop> {
        let entry = self.sample_entries(b"vide").into_iter().next()?;
        let side = |offset| self.read(entry.data.start + offset).map(u16::from_be_bytes);
        let size = [side(VISUAL_ENTRY_WIDTH)?, side(VISUAL_ENTRY_HEIGHT)?].map(u32::from);
        let aperture =
            self.child(entry.data.start + VISUAL_ENTRY_BYTES..entry.data.end, b"clap")?;
        // Four fractions: the width, the height, and the centre's offset across and down.
        let fraction = |index: u64| {
            let term = |offset| self.read(aperture.data.start + 8 * index + offset);
            let [above, below] = [term(0)?, term(4)?].map(i32::from_be_bytes).map(f64::from);
            Some(above / below).filter(|value| value.is_finite())
        };
        let margins = |axis: u64| {
            let (whole, kept) = (f64::from(size[axis as usize]), fraction(axis)?.round());
            let before = ((whole - kept) / 2.0 + fraction(axis + 2)?).floor();
            let margins = [before, whole - kept - before];
            margins.iter().all(|&margin| margin >= 0.0).then(|| margins.map(|side| side as u32))
        };
        Crop::new(size, margins(0)?, margins(1)?)
    }

    /// The patches that make FFmpeg read uncompressed sound (ISO/IEC 23003-5) correctly. The true
    /// sample size is in the `pcmC` box, but FFmpeg takes it from an older field that most
    /// recorders leave at 16. It would then read a 24-bit track as noise.
    pub fn corrections(&self) -> Vec<Correction> {
        let mut corrections = Vec::new();
        for Atom { kind, data } in self.sample_entries(b"soun") {
            let config = self.child(data.start + AUDIO_ENTRY_BYTES..data.end, b"pcmC");
            let Some([depth]) =
                config.and_then(|config| self.read(config.data.start + PCMC_SAMPLE_SIZE))
            else {
                continue;
            };
            let depth_field = data.start + AUDIO_ENTRY_SAMPLE_SIZE;
            if self.read(depth_field) != Some([0, depth]) {
                corrections.push(Correction { offset: depth_field, bytes: vec![0, depth] });
            }
            // Before 6.1, FFmpeg knows floating-point sound only by QuickTime's names.
            if &kind == b"fpcm" && !cfg!(ffmpeg_6_1) && [32, 64].contains(&depth) {
                let bytes = format!("fl{depth}").into();
                corrections.push(Correction { offset: data.start - 4, bytes });
            }
        }
        corrections
    }

    /// The first sample entry of each track whose handler is `handler`.
    fn sample_entries(&self, handler: &[u8; 4]) -> Vec<Atom> {
        let Some(movie) = self.child(0..self.length, b"moov") else { return Vec::new() };
        let entry = |track: Atom| {
            let media = self.child(track.data, b"mdia")?.data;
            let stated =
                self.read(self.child(media.clone(), b"hdlr")?.data.start + HDLR_HANDLER_TYPE)?;
            let path = [b"minf", b"stbl", b"stsd"];
            let table =
                path.iter().try_fold(media, |within, kind| Some(self.child(within, kind)?.data))?;

            self.boxes(table.start + STSD_FIRST_ENTRY..table.end)
                .next()
                .filter(|_| stated == *handler)
        };
        let tracks = self.boxes(movie.data).take(MAX_SIBLINGS).filter(|atom| &atom.kind == b"trak");
        tracks.filter_map(entry).collect()
    }

    fn child(&self, within: Range<u64>, kind: &[u8; 4]) -> Option<Atom> {
        self.boxes(within).take(MAX_SIBLINGS).find(|atom| atom.kind == *kind)
    }

    fn boxes(&self, mut within: Range<u64>) -> impl Iterator<Item = Atom> {
        std::iter::from_fn(move || {
            let start = Some(within.start).filter(|&start| start < within.end.min(self.length))?;
            let (size, kind) = (u32::from_be_bytes(self.read(start)?), self.read(start + 4)?);
            // A size of 0 runs to the end of the parent, and 1 means that a 64-bit size follows.
            let (header, size) = match size {
                0 => (8, within.end - start),
                1 => (16, u64::from_be_bytes(self.read(start + 8)?)),
                size => (8, size.into()),
            };
            within.start = start.checked_add(size).filter(|_| size >= header)?;
            Some(Atom { kind, data: start + header..within.start })
        })
    }

    fn read<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        let (mut file, mut bytes) = (&self.file, [0; N]);
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
        Some(bytes)
    }
}
