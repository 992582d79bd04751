//! Reading a container's packets on one clock, which starts with the video.

mod damage;
mod header;
mod seek;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use damage::DamageLog;
use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Packet, Stream, ffi};
use ondine_codec::Format;

use super::discontinuity::Discontinuities;
use super::edits::Timeline;
use super::input::{self, Opened, codec_parameters};
use super::side_data::{self, SideData};
use super::stream_copy::StreamCopy;
use super::time::{NS_PER_MS, to_nanoseconds};
use super::{FOURCC, io_error, log};
use crate::container::{self, Edits, Validator, matroska};
use crate::crop::Crop;
use crate::error::{Corruption, FfmpegError, Unsupported};
use crate::read_options::OtherTracks;
use crate::{Error, ReadOptions, Result};

/// The greatest difference in time between packets of different tracks that are neighbours in a
/// file. Muxers keep it under a second.
const MAX_INTERLEAVE_DELTA: Duration = Duration::from_secs(2);
/// The most coded video that is held in memory, such as the packets since a key frame.
pub(super) const MAX_HELD_BYTES: usize = 128 << 20;
/// How far into a file FFmpeg looks for its tracks, with room to spare.
const PROBE_DURATION: Duration = Duration::from_secs(10);
const NUT_SIGNATURE: &[u8; 4] = b"nut/";

/// An open container, of which one stream is read and the others are kept or skipped.
pub(crate) struct Demuxer {
    pub path: PathBuf,
    options: ReadOptions,
    pub(super) input: Input,
    video: usize,
    /// The stream that [`Demuxer::read`] gives.
    wanted: usize,
    /// How many streams opening found. A transport stream may bring more later.
    listed_streams: usize,
    /// The container's time of the start of the video.
    pub origin_ms: i64,
    pub stream_copy: StreamCopy,
    pub(super) video_side_data: Vec<SideData>,
    edits: Edits,
    timeline: Timeline,
    validator: Validator,
    pub(super) damage: DamageLog,
    /// The files that a playlist names.
    listed: Vec<PathBuf>,
    /// Packets of the wanted stream that have been read ahead.
    held: VecDeque<Packet>,
    discontinuities: Option<Discontinuities>,
    /// The decoding time of the last packet of the wanted stream.
    last_time: Duration,
    /// When that packet ends, by the duration that the container gives it.
    pub last_end: Duration,
}

/// Opens `path` to read its video.
pub(crate) fn open(
    path: &Path,
    options: &ReadOptions,
    other_tracks: OtherTracks,
) -> Result<Demuxer> {
    start(path, input::open(path, options)?, options, other_tracks)
}

/// The same for a `pipe` whose `signature` has been read from it.
pub(crate) fn open_pipe(
    path: &Path,
    signature: Vec<u8>,
    pipe: crate::input::Input,
    options: &ReadOptions,
    other_tracks: OtherTracks,
) -> Result<Demuxer> {
    // Damage in any other container could not be noticed without a second look at its bytes.
    if ![&matroska::SIGNATURE, NUT_SIGNATURE].iter().any(|known| signature.starts_with(*known)) {
        return Err(Error::unsupported(path, Unsupported::PipeFormat));
    }
    start(path, input::open_from(path, signature, pipe, options)?, options, other_tracks)
}

fn start(
    path: &Path,
    Opened { input, video, validator, listed, logged_error }: Opened,
    options: &ReadOptions,
    other_tracks: OtherTracks,
) -> Result<Demuxer> {
    // SAFETY: an open input has a format.
    let restarts = unsafe { (*input.format().as_ptr()).flags } & ffi::AVFMT_TS_DISCONT != 0;
    let (timeline, origin_ms) = Timeline::new(&input, video, &validator, restarts);
    let mut demuxer = Demuxer {
        path: path.into(),
        options: options.clone(),
        stream_copy: StreamCopy::of(&input, video, other_tracks),
        video_side_data: side_data::kept(&input.stream(video).expect("it was just found"), None),
        listed_streams: input.nb_streams() as usize,
        input,
        video,
        wanted: video,
        origin_ms,
        edits: if listed.is_empty() { validator.edits() } else { container::shared_edits(&listed) },
        timeline,
        validator,
        damage: DamageLog::new(logged_error),
        listed,
        held: VecDeque::new(),
        discontinuities: restarts.then(Discontinuities::default),
        last_time: Duration::ZERO,
        last_end: Duration::ZERO,
    };
    demuxer.discard_unwanted();
    demuxer.read_audio_config()?;
    Ok(demuxer)
}

impl Demuxer {
    pub fn holds_ondine(&self) -> bool {
        let stream = self.stream();
        codec_parameters(&stream).codec_tag == FOURCC && stream.parameters().id() == Id::None
    }

    /// Whether the video starts with frames that have negative times. They are all read as starting
    /// at zero.
    pub fn has_pre_roll(&self) -> bool {
        self.validator.has_negative_video()
    }

    /// The stream that is read.
    pub(super) fn stream(&self) -> Stream<'_> {
        self.input.stream(self.wanted).expect("streams never go away")
    }

    /// Reads another stream in place of the video.
    pub(super) fn want(&mut self, stream: usize) {
        self.wanted = stream;
        self.discard_unwanted();
    }

    /// Nanoseconds from the start of the video to a `timestamp` of the stream that is read.
    pub(super) fn nanoseconds(&self, timestamp: i64) -> i64 {
        to_nanoseconds(timestamp, self.stream().time_base()) - self.origin_ms * NS_PER_MS
    }

    /// As [`Demuxer::nanoseconds`], with anything earlier counted as the start.
    pub(super) fn time(&self, timestamp: i64) -> Duration {
        Duration::from_nanos(self.nanoseconds(timestamp).max(0) as u64)
    }

    /// The time at which the video starts in a Matroska copy of the whole input.
    pub fn start_ms(&self) -> i64 {
        (self.origin_ms + self.timeline.lift_ms).max(0)
    }

    /// Moves the start of the video back to `timestamp`, that of the first decoded frame. The
    /// container's start time is that of the first packet, but with reordering a later packet may
    /// show before it.
    pub(super) fn start_at(&mut self, timestamp: i64) {
        let early_ms = match (-self.nanoseconds(timestamp) / NS_PER_MS).max(0) {
            early_ms if self.timeline.starts_at_zero => early_ms.min(self.origin_ms),
            early_ms => early_ms,
        };
        self.origin_ms -= early_ms;
        self.stream_copy.delay(early_ms);
    }

    /// The container's crop, if it is meant for pictures of `format`.
    pub(super) fn crop_for(&self, format: &Format) -> Option<Crop> {
        self.edits.crop.filter(|crop| crop.fits(format))
    }

    /// The next packet of the wanted stream. At the end, ask [`Demuxer::check_whole`] too.
    pub(super) fn read(&mut self) -> Result<Option<Packet>> {
        match self.held.pop_front() {
            Some(packet) => Ok(Some(packet)),
            None => self.read_from_file(),
        }
    }

    /// Reads ahead to the first packet of each track that describes itself only there.
    fn read_audio_config(&mut self) -> Result<()> {
        let mut held_bytes = 0;
        while self.stream_copy.awaits_config()
            && self.last_time < PROBE_DURATION
            && held_bytes < MAX_HELD_BYTES
        {
            let Some(packet) = self.read_from_file()? else { break };
            held_bytes += packet.size();
            self.held.push_back(packet);
        }
        Ok(())
    }

    fn read_from_file(&mut self) -> Result<Option<Packet>> {
        loop {
            let mut packet = Packet::empty();
            let (result, mut logged) = log::capture(|| packet.read(&mut self.input));
            self.note_logged_error(logged.container.take());
            match result {
                Ok(()) => {}
                Err(ffmpeg_next::Error::Eof) => return Ok(None),
                Err(error) => return self.handle_read_error(error, logged).map(|()| None),
            }
            self.check_up_to(&packet)?;
            let stream = self.input.stream(packet.stream()).expect("a packet has a stream");
            let (time_base, medium) = (stream.time_base(), stream.parameters().medium());
            if packet.stream() >= self.listed_streams {
                self.stream_copy.note_late_track(packet.stream(), medium);
                continue;
            }
            let is_video = packet.stream() == self.video;
            self.timeline.apply(&mut packet, time_base, is_video, &self.validator);
            if let Some(discontinuities) = &mut self.discontinuities {
                discontinuities.correct(&mut packet, time_base);
            }
            // A transport stream's packets are also marked as corrupt wherever two recordings were
            // joined, so there the validator decides instead.
            if packet.is_corrupt() && !["mpegts", "hls"].contains(&self.input.format().name()) {
                self.note_damage(Corruption::IncompletePacket);
                continue;
            }
            if packet.stream() == self.wanted {
                self.last_time = packet.dts().map_or(self.last_time, |dts| self.time(dts));
                let end = packet.pts().map(|pts| pts.saturating_add(packet.duration()));
                self.last_end = end.map_or(self.last_time, |end| self.time(end));
                return Ok(Some(packet));
            }
            self.stream_copy.push(packet, time_base, self.origin_ms);
        }
    }

    /// Turns a failure to read into an error. If it came at the very end, the file is merely
    /// truncated: that is noted for later, and this returns `Ok`.
    fn handle_read_error(
        &mut self,
        error: ffmpeg_next::Error,
        logged: log::LoggedErrors,
    ) -> Result<()> {
        if self.has_io_error() {
            return Err(Error::reading(&self.path)(io_error(error)));
        }
        if error == (ffmpeg_next::Error::Other { errno: ffmpeg_next::error::ENOMEM }) {
            return Err(Error::OutOfMemory);
        }
        input::check_readable(&self.listed)?;
        // For a playlist, the end of the playlist's own file says nothing about how much video is
        // left.
        if self.has_unread_bytes() || !self.listed.is_empty() {
            let cause = logged.explain(error).into();
            return Err(Error::Broken { path: self.path.clone(), cause });
        }
        self.note_damage(FfmpegError::from(error));
        Ok(())
    }

    /// Whether the system failed to read, as opposed to the bytes making no sense.
    fn has_io_error(&self) -> bool {
        // SAFETY: the context is open, and its reader is null or valid.
        unsafe { (*self.input.as_ptr()).pb.as_ref().is_some_and(|reader| reader.error < 0) }
    }

    fn has_unread_bytes(&self) -> bool {
        // SAFETY: the context is open, and its reader is null or valid.
        unsafe { (*self.input.as_ptr()).pb.as_ref().is_some_and(|reader| reader.eof_reached == 0) }
    }

    /// Reads on past `time`, for the other tracks' packets that lie later in the file than it does.
    pub fn read_other_tracks_to(&mut self, time: Duration) -> Result<()> {
        while self.stream_copy.has_tracks() && self.last_time < time + MAX_INTERLEAVE_DELTA {
            match self.read_from_file() {
                // Damage after the span does not count against the span.
                Ok(None) | Err(Error::Broken { .. }) => break,
                other => other?,
            };
        }
        Ok(())
    }

    /// Goes back to the first packet, which works even where seeking does not.
    pub(super) fn reopen(&mut self) -> Result<()> {
        let Opened { input, validator, logged_error, .. } = input::open(&self.path, &self.options)?;
        if input.nb_streams() as usize <= self.wanted.max(self.video) {
            return Err(Error::unsupported(&self.path, Unsupported::ChangedWhileRead));
        }
        self.reset();
        (self.input, self.validator, self.damage) =
            (input, validator, DamageLog::new(logged_error));
        self.discard_unwanted();
        Ok(())
    }

    fn reset(&mut self) {
        self.held.clear();
        self.stream_copy.restart();
        self.discontinuities = self.discontinuities.take().map(|_| Discontinuities::default());
        self.timeline.restart();
        self.damage.restart();
        self.last_time = Duration::ZERO;
    }

    fn discard_unwanted(&mut self) {
        for index in 0..self.input.nb_streams() as usize {
            let read = index == self.wanted || self.stream_copy.keeps(index);
            let discard = if read {
                ffi::AVDiscard::AVDISCARD_DEFAULT
            } else {
                ffi::AVDiscard::AVDISCARD_ALL
            };
            let mut stream = self.input.stream_mut(index).expect("the index is in range");
            // SAFETY: the stream is valid, and this field is the caller's to set.
            unsafe { (*stream.as_mut_ptr()).discard = discard };
        }
    }
}
