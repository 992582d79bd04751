//! Checking a container's bytes in step with the demuxer that reads them.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::chunks::Chunks;
use super::matroska::{self, Matroska};
use super::mp4::Mp4;
use super::transport_stream::{self, TransportStream};
use super::{Damage, Edits, End, Finding, Findings};

/// Small enough that little is read of a block that has no checksum and can be skipped.
const CHUNK_BYTES: usize = 32 << 10;
/// Enough of a file to tell its container.
const START_BYTES: u64 = 64;
/// Muxers describe the tracks within this much of a Matroska file.
const HEADER_BYTES: u64 = 64 << 10;

/// A check of one container.
#[derive(Default)]
pub struct Validator {
    format: Format,
    /// The validator's own handle on the file. It is `None` for a pipe, whose bytes come through a
    /// [`Tee`].
    file: Option<File>,
    buffer: Vec<u8>,
}

#[derive(Default)]
enum Format {
    Matroska(Arc<Mutex<Matroska>>),
    TransportStream(TransportStream),
    Mp4(Mp4),
    Chunks(Chunks),
    #[default]
    Other,
}

/// A reader of a pipe that also gives every byte to a [`Validator`].
pub struct Tee<R> {
    pipe: R,
    matroska: Arc<Mutex<Matroska>>,
}

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.pipe.read(buffer)?;
        // If the pipe turns out not to hold Matroska, the validator is dropped and this is the only
        // owner.
        if Arc::strong_count(&self.matroska) > 1 {
            lock(&self.matroska).feed(&buffer[..count]);
        }
        Ok(count)
    }
}

fn lock(matroska: &Mutex<Matroska>) -> MutexGuard<'_, Matroska> {
    matroska.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Checks the whole of a file.
pub fn first_damage(path: &Path) -> io::Result<Option<Damage>> {
    let mut validator = Validator::of_file(path)?;
    let found = validator.finish()?.into_iter().map(|finding| finding.damage);
    Ok(found.into_iter().find(|&damage| damage != Damage::MetadataChecksum))
}

/// The edits of a playlist's `files`, which FFmpeg reads as one video.
pub fn shared_edits(files: &[PathBuf]) -> Edits {
    // A file that cannot be read is reported when its turn comes.
    let edits = |path: &PathBuf| {
        let mut validator = Validator::of_file(path).ok()?;
        validator.read_to(HEADER_BYTES).ok()?;
        Some(validator.edits())
    };
    let all: Vec<_> = files.iter().filter(|path| path.is_file()).filter_map(edits).collect();
    let first = all.first().copied().unwrap_or_default();
    let has_differing_crops = all.iter().any(|edits| edits.crop != first.crop);
    Edits {
        has_ordered_chapters: all.iter().any(|edits| edits.has_ordered_chapters),
        has_differing_crops,
        ..if has_differing_crops { Edits::default() } else { first }
    }
}

impl Validator {
    /// Checks a file that FFmpeg has found to be a transport stream. Such a file may start in the
    /// middle of a packet, so its first bytes would not show what it is.
    pub fn of_transport_stream(path: &Path) -> io::Result<Self> {
        let format = Format::TransportStream(TransportStream::default());
        Ok(Self { format, file: Some(File::open(path)?), buffer: Vec::new() })
    }

    /// Checks a file, whose container is recognised by its first bytes.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        let (file, mut start) = (File::open(path)?, Vec::new());
        (&file).take(START_BYTES).read_to_end(&mut start)?;
        let format = if start.starts_with(&matroska::SIGNATURE) {
            Format::Matroska(Arc::default())
        } else if let Some(chunks) = Chunks::open(File::open(path)?, &start) {
            Format::Chunks(chunks)
        } else if start.first() == Some(&transport_stream::SYNC) {
            Format::TransportStream(TransportStream::default())
        } else {
            Mp4::open(File::open(path)?).map_or(Format::Other, Format::Mp4)
        };
        Ok(Self { format, file: Some(file), buffer: Vec::new() })
    }

    /// Prepares for a pipe of Matroska, which must then be read through the [`Tee`].
    pub fn of_pipe<R>(pipe: R) -> (Self, Tee<R>) {
        let matroska = Arc::<Mutex<Matroska>>::default();
        (
            Self { format: Format::Matroska(matroska.clone()), ..Self::default() },
            Tee { pipe, matroska },
        )
    }

    pub fn is_matroska(&self) -> bool {
        matches!(self.format, Format::Matroska(_))
    }

    pub fn is_mp4(&self) -> bool {
        matches!(self.format, Format::Mp4(_))
    }

    /// Whether this finds all of the damage that the demuxer would skip without an error.
    pub fn is_thorough(&self) -> bool {
        match &self.format {
            Format::Chunks(chunks) => chunks.is_thorough(),
            format => !matches!(format, Format::Other),
        }
    }

    /// What the container's header, which must have been read, says about showing the video.
    pub fn edits(&self) -> Edits {
        match &self.format {
            Format::Matroska(matroska) => lock(matroska).edits(),
            Format::Mp4(mp4) => Edits { crop: mp4.crop(), ..Edits::default() },
            _ => Edits::default(),
        }
    }

    /// The time in nanoseconds of the Matroska block whose data is at `position`, if it is
    /// negative.
    pub fn negative_time(&self, position: u64) -> Option<i64> {
        self.matroska()?.negative_time(position)
    }

    pub fn has_negative_video(&self) -> bool {
        self.matroska().is_some_and(|matroska| matroska.has_negative_video())
    }

    pub fn end(&self) -> End {
        self.matroska().map_or(End::Stated, |matroska| matroska.end())
    }

    /// How many video packets the demuxer should have given at least, where that is known.
    pub fn video_packets(&self) -> Option<u64> {
        self.matroska()?.video_blocks()
    }

    /// Follows a demuxer that has jumped to `position`.
    pub fn resume(&mut self, position: u64) {
        self.matroska().into_iter().for_each(|mut matroska| matroska.resume(position));
    }

    /// Checks the bytes before `end`, and takes the damage that starts in them.
    pub fn advance(&mut self, end: u64) -> io::Result<Vec<Finding>> {
        self.read_to(end)?;
        let checked_end = self.matroska().and_then(|matroska| matroska.parser.end_of_checksum(end));
        checked_end.map_or(Ok(()), |end| self.read_to(end))?;
        let take = |Findings(found): &mut Findings| {
            std::iter::from_fn(|| found.pop_front_if(|first| first.bytes.start < end)).collect()
        };
        Ok(match &mut self.format {
            Format::Matroska(matroska) => take(&mut lock(matroska).findings),
            Format::TransportStream(stream) => take(&mut stream.findings),
            Format::Chunks(chunks) => take(&mut chunks.findings),
            _ => Vec::new(),
        })
    }

    /// Checks the rest of the file, and takes all the damage that is left.
    pub fn finish(&mut self) -> io::Result<Vec<Finding>> {
        self.read_to(u64::MAX)?;
        let is_cut = match &self.format {
            Format::Matroska(matroska) => lock(matroska).is_cut(),
            Format::TransportStream(stream) => stream.is_cut(),
            Format::Mp4(mp4) => mp4.is_cut(),
            Format::Chunks(chunks) => chunks.is_cut()?,
            Format::Other => false,
        };
        let mut found = self.advance(u64::MAX)?;
        found.extend(is_cut.then_some(Finding { damage: Damage::Cut, bytes: u64::MAX..u64::MAX }));
        Ok(found)
    }

    /// Compares the frames read so far with a Matroska file's index. Returns the container's time,
    /// in milliseconds, of the first indexed frame that was not found. This is needed only for
    /// clusters that have no checksum.
    pub fn first_not_as_indexed(&self) -> io::Result<Option<i64>> {
        let Some(matroska) = self.matroska() else { return Ok(None) };
        let Some((start, mut file)) = matroska.unread_index().zip(self.file.as_ref()) else {
            return Ok(matroska.first_missing(&matroska));
        };
        let (mut reader, mut buffer) = (matroska.index_reader(start), vec![0; CHUNK_BYTES]);
        file.seek(SeekFrom::Start(start.min(file.metadata()?.len())))?;
        while let count @ 1.. = file.read(&mut buffer)? {
            reader.feed(&buffer[..count]);
        }
        Ok(matroska.first_missing(&reader))
    }

    fn matroska(&self) -> Option<MutexGuard<'_, Matroska>> {
        match &self.format {
            Format::Matroska(matroska) => Some(lock(matroska)),
            _ => None,
        }
    }

    /// Checks at least the bytes before `end`, or all that there are.
    pub fn read_to(&mut self, end: u64) -> io::Result<()> {
        if let Format::Chunks(chunks) = &mut self.format {
            return chunks.read_to(end);
        }
        let Some(mut file) = self.file.as_ref() else { return Ok(()) };
        self.buffer.resize(CHUNK_BYTES, 0);
        loop {
            let position = match &self.format {
                Format::Matroska(matroska) => {
                    let parser = &mut lock(matroska).parser;
                    parser.skip(file.metadata()?.len());
                    parser.position()
                }
                Format::TransportStream(stream) => stream.position(),
                _ => return Ok(()),
            };
            if position >= end {
                return Ok(());
            }
            file.seek(SeekFrom::Start(position))?;
            let count = file.read(&mut self.buffer)?;
            match &mut self.format {
                Format::Matroska(matroska) => lock(matroska).feed(&self.buffer[..count]),
                Format::TransportStream(stream) => stream.feed(&self.buffer[..count]),
                _ => {}
            }
            if count == 0 {
                return Ok(());
            }
        }
    }
}
