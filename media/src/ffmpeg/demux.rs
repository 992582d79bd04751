//! Reading a container's packets on one clock, which starts with the video.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ffmpeg_next::codec::Id;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Packet, Rational, Rescale, Stream, ffi};
use ondine_codec::Format;

use super::companions::Companions;
use super::input::{self, Opened, codec_parameters};
use super::side_data::{self, SideData};
use super::{FOURCC, MILLISECONDS, NANOSECONDS, colour, extras, io_error, log, ratio};
use crate::{Error, Ratio, ReadOptions, Result, Stated, VideoInfo};

/// How far a file's tracks may lie apart. Muxers keep them within a second.
const INTERLEAVE: Duration = Duration::from_secs(2);
/// The most coded video held back while looking for the last key frame before a time.
const MOST_HELD_BYTES: usize = 128 << 20;
/// How far a track may run into the next recording's time and still be taken as part of that splice.
const SPLICE_TOLERANCE_NS: i64 = 500_000_000;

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
    /// Packets of the wanted stream that a seek has read ahead.
    held: VecDeque<Packet>,
    splices: Option<Splices>,
    /// The first sign that what has been read is cut or damaged.
    complaint: Option<String>,
    /// The same from the read-ahead at opening, which may lie past the part that is wanted.
    early_complaint: Option<String>,
    last_time: Duration,
}

/// Opens `path` to read its video. With `companions`, the other tracks' packets are kept.
pub(crate) fn open(path: &Path, options: &ReadOptions, companions: bool) -> Result<Demuxer> {
    let Opened { input, video, complaint } = input::open(path, options)?;
    let stream = input.stream(video).expect("the video stream was just found");
    let start = Some(stream.start_time()).filter(|&start| start != ffi::AV_NOPTS_VALUE);
    let origin_ms =
        bounded(start.unwrap_or(0).rescale(stream.time_base(), MILLISECONDS), 1_000_000);
    // SAFETY: an open input has a format.
    let restarts = unsafe { (*input.format().as_ptr()).flags } & ffi::AVFMT_TS_DISCONT != 0;
    let mut demuxer = Demuxer {
        path: path.into(),
        options: options.clone(),
        companions: Companions::of(&input, video, companions),
        video_side_data: side_data::kept(&stream, None),
        listed_streams: input.nb_streams() as usize,
        input,
        video,
        wanted: video,
        origin_ms,
        held: VecDeque::new(),
        splices: restarts.then(Splices::default),
        complaint: None,
        early_complaint: complaint,
        last_time: Duration::ZERO,
    };
    demuxer.discard_unwanted();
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

    /// What the container says about video whose first frame has `format`.
    pub(super) fn info(&self, codec: &str, format: Format, stated: Stated) -> VideoInfo {
        let stream = self.stream();
        // SAFETY: both functions only read the context and the stream, and accept a null frame.
        let (rate, aspect) = unsafe {
            let context = self.input.as_ptr().cast_mut();
            let (stream, frame) = (stream.as_ptr().cast_mut(), std::ptr::null_mut());
            let rate = ffi::av_guess_frame_rate(context, stream, frame);
            (rate, ffi::av_guess_sample_aspect_ratio(context, stream, frame))
        };
        // Ours is the rate that we wrote. FFmpeg would guess another from a few rounded times.
        let declared = ratio(stream.avg_frame_rate());
        let rate = match self.holds_ondine() {
            true => declared.or(ratio(rate)),
            false => ratio(rate).or(declared),
        };
        VideoInfo {
            stated,
            pixel_aspect: ratio(aspect).unwrap_or(Ratio::ONE),
            orientation: extras::orientation(&stream).unwrap_or_default(),
            scan: colour::scan(codec_parameters(&stream).field_order),
            duration: self.duration(),
            icc_profile: extras::icc_profile(&self.input),
            ..VideoInfo::new(codec, format, rate.map_or(Ratio::DEFAULT_RATE, Ratio::snapped))
        }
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

    /// Fails if the file, whose end has been reached, was cut short or damaged.
    pub(super) fn check_whole(&mut self) -> Result<()> {
        self.complaint = self.early_complaint.take().or(self.complaint.take());
        self.check_read_so_far()
    }

    /// Fails if damage was skipped on the way here.
    pub fn check_read_so_far(&mut self) -> Result<()> {
        let complaint = self.complaint.take();
        complaint.map_or(Ok(()), |detail| Err(Error::Cut { path: self.path.clone(), detail }))
    }

    /// Notes that the file is not whole, to be reported after its last frame.
    pub(super) fn complain(&mut self, fault: impl std::fmt::Display) {
        let seconds = self.last_time.as_secs_f64();
        self.complaint.get_or_insert_with(|| format!("{fault}, after {seconds:.3} s"));
    }

    fn read_from_file(&mut self) -> Result<Option<Packet>> {
        loop {
            let mut packet = Packet::empty();
            let (result, complaints) = log::capture(|| packet.read(&mut self.input));
            if let Some(complaint) = complaints.container {
                self.complain(complaint);
            }
            match result {
                Ok(()) => {}
                Err(ffmpeg_next::Error::Eof) => return Ok(None),
                Err(error) if self.file_failed() => {
                    return Err(Error::reading(&self.path)(io_error(error)));
                }
                Err(error) if self.file_goes_on() => {
                    let detail = complaints.first.unwrap_or(error.to_string());
                    return Err(Error::Broken { path: self.path.clone(), detail });
                }
                Err(error) => {
                    self.complain(error);
                    return Ok(None);
                }
            }
            let stream = self.input.stream(packet.stream()).expect("a packet has a stream");
            let (time_base, medium) = (stream.time_base(), stream.parameters().medium());
            if packet.stream() >= self.listed_streams {
                self.companions.note_late_track(packet.stream(), medium);
                continue;
            }
            if let Some(splices) = &mut self.splices {
                splices.straighten(&mut packet, time_base);
            } else if packet.is_corrupt() {
                // Outside a transport stream, which survives losses, this is a packet cut short.
                self.complain("a packet is incomplete");
                continue;
            }
            if packet.stream() == self.wanted {
                self.last_time = packet.dts().map_or(self.last_time, |dts| self.time(dts));
                return Ok(Some(packet));
            }
            self.companions.push(packet, time_base, self.origin_ms);
        }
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
        // What is wrong with the file out there is no fault of the part that was asked for.
        let complaint = self.complaint.take();
        while self.companions.has_tracks() && self.last_time < time + INTERLEAVE {
            match self.read_from_file() {
                Ok(None) | Err(Error::Broken { .. }) => break,
                other => other?,
            };
        }
        self.complaint = complaint;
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
        result >= 0
    }

    /// Goes back to the first packet, which works even where seeking does not.
    pub(super) fn reopen(&mut self) -> Result<()> {
        let changed = "it changed while it was being read".into();
        let Opened { input, complaint, .. } = input::open(&self.path, &self.options)?;
        if input.nb_streams() as usize <= self.wanted.max(self.video) {
            return Err(Error::Unsupported { path: self.path.clone(), detail: changed });
        }
        self.forget();
        (self.input, self.early_complaint) = (input, complaint);
        self.discard_unwanted();
        Ok(())
    }

    fn forget(&mut self) {
        self.held.clear();
        self.companions.restart();
        self.splices = self.splices.take().map(|_| Splices::default());
        (self.complaint, self.early_complaint, self.last_time) = (None, None, Duration::ZERO);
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

/// Transport streams may be put end to end, and their clock then starts again. This makes it go on.
#[derive(Default)]
struct Splices {
    tracks: Vec<SplicedTrack>,
    /// The offset chosen by the first track to cross the latest splice, which keeps the rest in step.
    latest_ns: i64,
}

#[derive(Clone, Copy, Default)]
struct SplicedTrack {
    offset_ns: i64,
    /// The last packet's decoding time and its end, with the offset.
    last: Option<(i64, i64)>,
}

impl Splices {
    fn straighten(&mut self, packet: &mut Packet, time_base: Rational) {
        if self.tracks.len() <= packet.stream() {
            self.tracks.resize(packet.stream() + 1, SplicedTrack::default());
        }
        let track = &mut self.tracks[packet.stream()];
        if let Some(dts) = packet.dts() {
            let [time, duration] = [dts, packet.duration()]
                .map(|ticks| bounded(ticks.rescale(time_base, NANOSECONDS), 1));
            if let Some((_, end)) = track.last.filter(|&(last, _)| time + track.offset_ns < last) {
                let follows = track.offset_ns != self.latest_ns
                    && time + self.latest_ns > end - SPLICE_TOLERANCE_NS;
                if !follows {
                    self.latest_ns = bounded(end - time, 1);
                }
                track.offset_ns = self.latest_ns;
            }
            track.last = Some((time + track.offset_ns, time + track.offset_ns + duration));
        }
        let offset = track.offset_ns.rescale(NANOSECONDS, time_base);
        packet.set_pts(packet.pts().map(|pts| pts.saturating_add(offset)));
        packet.set_dts(packet.dts().map(|dts| dts.saturating_add(offset)));
    }
}
