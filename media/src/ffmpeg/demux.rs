//! Reading a container's packets on one clock, which starts with the video.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Packet, Rescale, Stream, ffi};
use ondine_codec::Format;

use super::companions::Companions;
use super::damage::DamageLog;
use super::edits::Timeline;
use super::input::{self, Opened, codec_parameters};
use super::side_data::{self, SideData};
use super::splices::Splices;
use super::{FOURCC, MILLISECONDS, NANOSECONDS, colour, extras, io_error, log, ratio};
use crate::container::{self, Audit, Edits};
use crate::error::{Corruption, FfmpegError, Unsupported};
use crate::{Error, Ratio, ReadOptions, Result, Stated, VideoInfo};

/// How far a file's tracks may lie apart. Muxers keep them within a second.
const INTERLEAVE: Duration = Duration::from_secs(2);
/// The most coded video that is held in memory, such as the packets since a key frame.
pub(super) const MOST_HELD_BYTES: usize = 128 << 20;
/// How far into a file FFmpeg looks for its tracks, with room to spare.
const PROBED: Duration = Duration::from_secs(10);

/// An open container, of which one stream is read and the others are kept or skipped.
pub(crate) struct Demuxer {
    pub(super) path: PathBuf,
    options: ReadOptions,
    pub(super) input: Input,
    pub(super) video: usize,
    /// The stream that [`Demuxer::read`] gives.
    wanted: usize,
    /// How many streams opening found. A transport stream may bring more later.
    listed_streams: usize,
    /// The container's time of the start of the video.
    pub origin_ms: i64,
    pub companions: Companions,
    pub(super) video_side_data: Vec<SideData>,
    pub(super) edits: Edits,
    pub(super) timeline: Timeline,
    pub(super) audit: Audit,
    pub(super) damage: DamageLog,
    /// The files that a playlist names.
    pub(super) listed: Vec<PathBuf>,
    /// Packets of the wanted stream that have been read ahead.
    held: VecDeque<Packet>,
    splices: Option<Splices>,
    /// The decoding time of the last packet of the wanted stream.
    pub(super) last_time: Duration,
}

/// Opens `path` to read its video. With `companions`, the other tracks' packets are kept.
pub(crate) fn open(path: &Path, options: &ReadOptions, companions: bool) -> Result<Demuxer> {
    let Opened { input, video, audit, listed, complaint } = input::open(path, options)?;
    // SAFETY: an open input has a format.
    let restarts = unsafe { (*input.format().as_ptr()).flags } & ffi::AVFMT_TS_DISCONT != 0;
    let (timeline, origin_ms) = Timeline::new(&input, video, &audit, restarts);
    let mut demuxer = Demuxer {
        path: path.into(),
        options: options.clone(),
        companions: Companions::of(&input, video, companions),
        video_side_data: side_data::kept(&input.stream(video).expect("it was just found"), None),
        listed_streams: input.nb_streams() as usize,
        input,
        video,
        wanted: video,
        origin_ms,
        edits: if listed.is_empty() { audit.edits() } else { container::shared_edits(&listed) },
        timeline,
        audit,
        damage: DamageLog::new(complaint),
        listed,
        held: VecDeque::new(),
        splices: restarts.then(Splices::default),
        last_time: Duration::ZERO,
    };
    demuxer.discard_unwanted();
    demuxer.read_audio_setup()?;
    Ok(demuxer)
}

/// Keeps an absurd timestamp, in units of `nanoseconds`, from overflowing the sums made with it.
pub(super) fn bounded(time: i64, nanoseconds: i64) -> i64 {
    let limit = i64::MAX / 4 / nanoseconds;
    time.clamp(-limit, limit)
}

impl Demuxer {
    pub fn holds_ondine(&self) -> bool {
        let stream = self.stream();
        codec_parameters(&stream).codec_tag == FOURCC && stream.parameters().id() == Id::None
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

    /// What the container says about video whose first frame is coded in `format`.
    pub(super) fn info(&self, codec: &str, format: Format, stated: Stated) -> VideoInfo {
        let stream = self.stream();
        // SAFETY: it only reads the context and the stream, and accepts a null frame.
        let aspect = unsafe {
            let (context, stream) = (self.input.as_ptr().cast_mut(), stream.as_ptr().cast_mut());
            ffi::av_guess_sample_aspect_ratio(context, stream, std::ptr::null_mut())
        };
        let scan = colour::scan(codec_parameters(&stream).field_order);
        let crop = self.crop_for(&format);
        let format = crop.map_or(format, |crop| crop.format(&format));
        VideoInfo {
            stated,
            pixel_aspect: match self.edits.display {
                Some(display) => {
                    display.pixel_aspect(ratio(codec_parameters(&stream).sample_aspect_ratio))
                }
                None => ratio(aspect).unwrap_or(Ratio::ONE),
            },
            orientation: self.orientation().unwrap_or_default(),
            scan: crop.map_or(scan, |crop| crop.scan(scan)),
            duration: self.duration(),
            icc_profile: extras::icc_profile(&self.input),
            ..VideoInfo::new(codec, format, self.rate())
        }
    }

    /// The nominal frame rate.
    pub(super) fn rate(&self) -> Ratio {
        let stream = self.stream();
        // SAFETY: it only reads the context and the stream, and accepts a null frame.
        let guessed = ratio(unsafe {
            let (context, stream) = (self.input.as_ptr().cast_mut(), stream.as_ptr().cast_mut());
            ffi::av_guess_frame_rate(context, stream, std::ptr::null_mut())
        });
        // Ours is the rate that we wrote. FFmpeg would guess another from a few rounded times.
        let declared = ratio(stream.avg_frame_rate());
        let rate = if self.holds_ondine() { declared.or(guessed) } else { guessed.or(declared) };
        rate.map_or(Ratio::DEFAULT_RATE, Ratio::snapped)
    }

    fn duration(&self) -> Option<Duration> {
        let stream = self.stream();
        let milliseconds = match (stream.duration(), self.input.duration()) {
            (own @ 1.., _) => own.rescale(stream.time_base(), MILLISECONDS),
            // Matroska has only the time at which the file ends.
            (_, whole @ 1..) => whole / 1000 - self.origin_ms.max(0),
            _ => return None,
        };
        Some(Duration::from_millis(bounded(milliseconds, 1_000_000).try_into().ok()?))
    }

    /// Nanoseconds from the start of the video to a `timestamp` of the stream that is read.
    pub(super) fn nanoseconds(&self, timestamp: i64) -> i64 {
        let time = timestamp.rescale(self.stream().time_base(), NANOSECONDS);
        bounded(time, 1) - self.origin_ms * 1_000_000
    }

    /// As [`Demuxer::nanoseconds`], with anything earlier counted as the start.
    pub(super) fn time(&self, timestamp: i64) -> Duration {
        Duration::from_nanos(self.nanoseconds(timestamp).max(0) as u64)
    }

    /// The next packet of the wanted stream. At the end, ask [`Demuxer::check_whole`] too.
    pub(super) fn read(&mut self) -> Result<Option<Packet>> {
        match self.held.pop_front() {
            Some(packet) => Ok(Some(packet)),
            None => self.read_from_file(),
        }
    }

    /// Reads ahead to the first packet of each track that describes itself only there.
    fn read_audio_setup(&mut self) -> Result<()> {
        let mut held_bytes = 0;
        while self.companions.awaits_setup()
            && self.last_time < PROBED
            && held_bytes < MOST_HELD_BYTES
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
            let (result, mut complaints) = log::capture(|| packet.read(&mut self.input));
            self.note_complaint(complaints.container.take());
            match result {
                Ok(()) => {}
                Err(ffmpeg_next::Error::Eof) => return Ok(None),
                Err(error) => return self.explain(error, complaints).map(|()| None),
            }
            self.check_up_to(&packet)?;
            let stream = self.input.stream(packet.stream()).expect("a packet has a stream");
            let (time_base, medium) = (stream.time_base(), stream.parameters().medium());
            if packet.stream() >= self.listed_streams {
                self.companions.note_late_track(packet.stream(), medium);
                continue;
            }
            let is_video = packet.stream() == self.video;
            self.timeline.apply(&mut packet, time_base, is_video, &self.audit);
            if let Some(splices) = &mut self.splices {
                splices.straighten(&mut packet, time_base);
            }
            // A transport stream has this flag wherever two recordings meet, and the audit judges it.
            if packet.is_corrupt() && !["mpegts", "hls"].contains(&self.input.format().name()) {
                self.complain(Corruption::IncompletePacket);
                continue;
            }
            if packet.stream() == self.wanted {
                self.last_time = packet.dts().map_or(self.last_time, |dts| self.time(dts));
                return Ok(Some(packet));
            }
            self.companions.push(packet, time_base, self.origin_ms);
        }
    }

    /// Finds the cause of a failure to read. One at the very end only shows that the file is cut.
    fn explain(&mut self, error: ffmpeg_next::Error, complaints: log::Complaints) -> Result<()> {
        if self.file_failed() {
            return Err(Error::reading(&self.path)(io_error(error)));
        }
        if error == (ffmpeg_next::Error::Other { errno: ffmpeg_next::error::ENOMEM }) {
            return Err(Error::OutOfMemory);
        }
        input::check_readable(&self.listed)?;
        // A playlist has been read to its own end long before its files have.
        if self.file_goes_on() || !self.listed.is_empty() {
            let cause = complaints.explain(error).into();
            return Err(Error::Broken { path: self.path.clone(), cause });
        }
        self.complain(FfmpegError::from(error));
        Ok(())
    }

    /// Whether the system failed to read, as opposed to the bytes making no sense.
    fn file_failed(&self) -> bool {
        // SAFETY: the context is open, and its reader is null or valid.
        unsafe { (*self.input.as_ptr()).pb.as_ref().is_some_and(|reader| reader.error < 0) }
    }

    fn file_goes_on(&self) -> bool {
        // SAFETY: the context is open, and its reader is null or valid.
        unsafe { (*self.input.as_ptr()).pb.as_ref().is_some_and(|reader| reader.eof_reached == 0) }
    }

    /// Reads on past `time`, for the other tracks' packets that lie later in the file than it does.
    pub fn gather_companions(&mut self, time: Duration) -> Result<()> {
        while self.companions.has_tracks() && self.last_time < time + INTERLEAVE {
            match self.read_from_file() {
                // What is wrong with the file out there is no fault of the part that was asked for.
                Ok(None) | Err(Error::Broken { .. }) => break,
                other => other?,
            };
        }
        Ok(())
    }

    /// Moves to the last key frame at or before `time`, or failing that somewhere near.
    pub(super) fn seek(&mut self, time: Duration) -> Result<()> {
        let alone = self.wanted == self.video && !self.companions.has_tracks();
        let early = if alone { time } else { time.saturating_sub(INTERLEAVE) };
        self.companions.forget_before(crate::cursor::milliseconds(time));
        // In a pipe the only way is on. Where the clock may restart, a time does not tell the place.
        let forward = self.path == *"-" || !self.path.is_file();
        if !forward && (self.splices.is_some() || !alone && early.is_zero() || !self.jump(early)) {
            self.reopen()?;
        }
        let mut held_bytes = 0;
        while let Some(packet) = self.read_from_file()? {
            let shown = packet.pts().map(|pts| self.time(pts));
            if packet.is_key() && shown.is_some_and(|shown| shown <= time) {
                self.held.clear();
                held_bytes = 0;
                self.damage.forget_before(&packet);
            }
            held_bytes += packet.size();
            self.held.push_back(packet);
            if shown.is_none_or(|shown| shown >= time) || held_bytes > MOST_HELD_BYTES {
                break;
            }
        }
        Ok(())
    }

    /// Asks the container's index for `time`.
    fn jump(&mut self, time: Duration) -> bool {
        let time_base = self.input.stream(self.video).expect("streams never go away").time_base();
        let nanoseconds = bounded(time.as_nanos() as i64, 1) + self.origin_ms * 1_000_000;
        let target = nanoseconds.rescale(NANOSECONDS, time_base);
        self.forget();
        // SAFETY: the context is open and has this stream.
        let (result, _) = log::capture(|| unsafe {
            let (context, backward) = (self.input.as_mut_ptr(), ffi::AVSEEK_FLAG_BACKWARD);
            ffi::av_seek_frame(context, self.video as i32, target, backward)
        });
        self.audit.resume(input::position(&self.input));
        result >= 0
    }

    /// Goes back to the first packet, which works even where seeking does not.
    pub(super) fn reopen(&mut self) -> Result<()> {
        let Opened { input, audit, complaint, .. } = input::open(&self.path, &self.options)?;
        if input.nb_streams() as usize <= self.wanted.max(self.video) {
            return Err(Error::unsupported(&self.path, Unsupported::ChangedWhileRead));
        }
        self.forget();
        (self.input, self.audit, self.damage) = (input, audit, DamageLog::new(complaint));
        self.discard_unwanted();
        Ok(())
    }

    fn forget(&mut self) {
        self.held.clear();
        self.companions.restart();
        self.splices = self.splices.take().map(|_| Splices::default());
        self.timeline.restart();
        self.damage.restart();
        self.last_time = Duration::ZERO;
    }

    fn discard_unwanted(&mut self) {
        for index in 0..self.input.nb_streams() as usize {
            let read = index == self.wanted || self.companions.keeps(index);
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
