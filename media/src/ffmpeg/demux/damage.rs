//! What is wrong with a container, noted while it is read and reported after its last frame.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use ffmpeg_next::{Packet, ffi};

use super::Demuxer;
use crate::container::{self, End, Finding, Validator};
use crate::error::{ContainerDamage as Damage, Corruption, FfmpegError};
use crate::ffmpeg::input::check_readable;
use crate::{Error, Result, playlist};

/// A single entry fails a job that reads the whole file. More are kept because a job that reads
/// only a span must know whether any of them lies in that span.
const MAX_ENTRIES: usize = 1024;
/// The byte range that is given to damage in the header or the tags, because it affects every
/// frame.
const EVERYWHERE: Range<u64> = 0..u64::MAX;

struct Entry {
    cause: Corruption,
    /// The time of the last frame before it.
    after: Duration,
    /// Where it lies in the file.
    bytes: Range<u64>,
}

/// The damage found since the file was opened or the last seek.
pub struct DamageLog {
    entries: Vec<Entry>,
    /// An error that the demuxer logged while it probed the file. It may lie past the span that is
    /// wanted, so it counts only if the whole file is read.
    at_opening: Option<FfmpegError>,
    /// Where the last packet that has a place in the file ends.
    position: u64,
    video_packets: u64,
    /// Whether the demuxer of a playlist has logged an error, which is a reason to check its files.
    must_check_listed: bool,
}

impl DamageLog {
    pub fn new(at_opening: Option<FfmpegError>) -> Self {
        Self {
            entries: Vec::new(),
            at_opening,
            position: 0,
            video_packets: 0,
            must_check_listed: false,
        }
    }

    /// Prepares for packets from another place in the file.
    pub fn restart(&mut self) {
        self.entries.retain(|entry| entry.bytes == EVERYWHERE);
        (self.at_opening, self.position, self.video_packets) = (None, 0, 0);
    }

    /// Forgets the damage before `key_frame`, which is where decoding will start.
    pub fn forget_before(&mut self, key_frame: &Packet) {
        let start = u64::try_from(key_frame.position()).unwrap_or(self.position);
        self.entries.retain(|entry| entry.bytes.end > start);
    }

    /// Whether `packet` lies in a cluster whose checksum does not match.
    pub fn suspects(&self, packet: &Packet) -> bool {
        self.entries.iter().any(|entry| entry.covers(packet))
    }

    /// Forgets the failed checksum of the cluster that holds `packet`. That packet's own damage
    /// explains it, and is reported with its frame number.
    pub fn blame(&mut self, packet: &Packet) {
        self.entries.retain(|entry| !entry.covers(packet));
    }

    fn add(&mut self, entry: Entry) {
        if self.entries.len() < MAX_ENTRIES {
            self.entries.push(entry);
        }
    }
}

impl Entry {
    /// Whether it is only a cluster's checksum, which a more exact finding may explain.
    fn is_checksum(&self) -> bool {
        matches!(self.cause, Corruption::Container(Damage::ClusterChecksum))
    }

    fn covers(&self, packet: &Packet) -> bool {
        self.is_checksum() && self.bytes.contains(&(packet.position() as u64))
    }
}

impl Demuxer {
    /// Whether the file says where it ends.
    pub fn end(&self) -> End {
        self.validator.end()
    }

    /// Notes that the file is not whole at the place that has been reached.
    pub fn note_damage(&mut self, cause: impl Into<Corruption>) {
        self.note_damage_after(self.last_time, cause);
    }

    /// Notes that something is lost after the frame at `after`.
    pub fn note_damage_after(&mut self, after: Duration, cause: impl Into<Corruption>) {
        let bytes = self.damage.position..self.damage.position;
        self.damage.add(Entry { cause: cause.into(), after, bytes });
    }

    /// Handles an error that the demuxer logged. If our validator can check this container, the log
    /// is ignored and the validator decides. For other containers, such as NUT, the log is the only
    /// sign that the demuxer has skipped damage.
    pub fn note_logged_error(&mut self, logged_error: Option<FfmpegError>) {
        let Some(logged_error) = logged_error else { return };
        if self.damage.must_check_listed || self.validator.is_thorough() {
            return;
        }
        let is_checked = |path: &PathBuf| {
            path.is_file()
                && Validator::of_file(path).is_ok_and(|validator| validator.is_thorough())
        };
        let mut media = self.listed.iter().filter(|path| playlist::files(path).is_empty());
        if !self.listed.is_empty() && media.all(is_checked) {
            self.damage.must_check_listed = true;
        } else {
            self.note_damage(logged_error);
        }
    }

    /// Checks the container up to the end of a `packet` that has just been read.
    pub fn check_up_to(&mut self, packet: &Packet) -> Result<()> {
        self.damage.video_packets += u64::from(packet.stream() == self.video);
        let Ok(start) = u64::try_from(packet.position()) else { return Ok(()) };
        self.damage.position = start + packet.size() as u64;
        let found = self.validator.advance(self.damage.position);
        self.note(found.map_err(Error::reading(&self.path))?);
        Ok(())
    }

    /// Fails if the file, whose end has been reached, was cut short or damaged.
    pub fn check_whole(&mut self) -> Result<()> {
        let found = self.validator.finish();
        self.note(found.map_err(Error::reading(&self.path))?);
        let at_opening = self.damage.at_opening.take();
        self.note_logged_error(at_opening);
        // FFmpeg's demuxer of Y4M takes half a frame for the end.
        let length = self.path.metadata().map_or(0, |file| file.len());
        if self.input.format().name() == "yuv4mpegpipe" && length > self.damage.position + 1 {
            self.note_damage(Damage::Cut);
        }
        // Its demuxer of MP4 takes a sample past the end of the file for the end of the video.
        if self.validator.is_mp4() && self.indexed_end() > length {
            self.note_damage(Damage::Cut);
        }
        // Its demuxer of Matroska skips a block that it has no memory for.
        if self.validator.video_packets().is_some_and(|count| self.damage.video_packets < count) {
            self.note_damage(Damage::Unread);
        }
        if self.holds_ondine() && self.end() == End::NeverFinished {
            self.note_damage(Damage::NeverFinished);
        }
        self.check_before(Duration::MAX)?;
        self.check_listed()
    }

    /// Fails if a file that the playlist names is missing or damaged.
    fn check_listed(&self) -> Result<()> {
        // HLS skips a segment that is missing.
        check_readable(&self.listed)?;
        for path in self.listed.iter().filter(|path| path.is_file()) {
            if let Some(damage) = container::first_damage(path).map_err(Error::reading(path))? {
                return Err(Error::cut(path, damage));
            }
        }
        Ok(())
    }

    /// Fails if anything was lost on the way to the frame at `end`.
    pub fn check_before(&mut self, end: Duration) -> Result<()> {
        if std::mem::take(&mut self.damage.must_check_listed) {
            self.check_listed()?;
        }
        // Only our own files are compared with their index. Other muxers do not always index a
        // frame by the time of its block.
        if self.holds_ondine()
            && let Some(time_ms) =
                self.validator.first_not_as_indexed().map_err(Error::reading(&self.path))?
        {
            let before_ms = (time_ms - self.origin_ms - 1).max(0);
            self.note_damage_after(Duration::from_millis(before_ms as u64), Damage::NotAsIndexed);
        }
        let entries = std::mem::take(&mut self.damage.entries).into_iter();
        let first = entries.filter(|entry| entry.after < end).min_by_key(Entry::is_checksum);
        first.map_or(Ok(()), |Entry { cause, after, .. }| {
            Err(Error::Cut { path: self.path.clone(), cause, after: Some(after) })
        })
    }

    /// Where the packets in the demuxer's index of the video end.
    fn indexed_end(&self) -> u64 {
        let stream = self.stream();
        // SAFETY: the stream is valid, neither call changes it, and each entry is read at once.
        unsafe {
            let stream = stream.as_ptr().cast_mut();
            let count = ffi::avformat_index_get_entries_count(stream);
            let entries = (0..count)
                .filter_map(|index| ffi::avformat_index_get_entry(stream, index).as_ref());
            entries
                .map(|entry| entry.pos.saturating_add(entry.size().into()).max(0) as u64)
                .max()
                .unwrap_or(0)
        }
    }

    fn note(&mut self, found: Vec<Finding>) {
        for Finding { damage, bytes } in found {
            // Tag editors change other programs' files in place, and leave the checksum as it was.
            if damage == Damage::MetadataChecksum && !self.holds_ondine() {
                continue;
            }
            let is_global = matches!(damage, Damage::Header | Damage::MetadataChecksum);
            let bytes = if is_global { EVERYWHERE } else { bytes };
            self.damage.add(Entry { cause: damage.into(), after: self.last_time, bytes });
        }
    }
}
