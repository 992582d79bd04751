//! Writing Matroska, a frame at a time, so that a file cut anywhere keeps its whole frames.

use std::io::Write;
use std::ptr;

use ffmpeg_next::codec::packet::{Flags, Mut};
use ffmpeg_next::codec::{Id, Parameters};
use ffmpeg_next::format::context::{Output, StreamIo};
use ffmpeg_next::media::Type;
use ffmpeg_next::{Packet, StreamMut, ffi};

use super::colour::{ColourTags, field_order};
use super::input::set_extradata;
use super::metadata::{Attachment, ICC_TYPE, MIRROR_TAG, ROTATE_TAG, Tags};
use super::time::MILLISECONDS;
use super::{
    CopiedPacket, FOURCC, Metadata, check, io_error, lacks_memory, log, rational, side_data,
};
use crate::container::matroska;
use crate::error::OutputError;
use crate::time::milliseconds;
use crate::{Error, Orientation, OutputFile, Result, VideoInfo};

/// FFmpeg will write a block of over 256 MiB, but cannot read it back. The 16 bytes leave room for
/// the block's header.
const MAX_PACKET_BYTES: usize = (256 << 20) - 16;
/// A block's time is a signed 16-bit offset from its cluster's, which cannot be negative.
const EARLIEST_MS: i64 = i16::MIN as i64;
/// Holds a usual frame, which then takes one system call.
pub const BUFFER_BYTES: usize = 1 << 20;

/// A Matroska file with one video track and the copied ones. Times are the container's.
pub(crate) struct Muxer {
    output: Output,
    file: OutputFile,
    frame_ms: i64,
    /// How long the last frame was delayed so that no two frames share a millisecond.
    lateness_ms: i64,
    /// For each track, the video first.
    clocks: Vec<Clock>,
}

#[derive(Clone, Copy)]
struct Clock {
    last_ms: i64,
    /// The codec delay, which readers subtract from every time. It is zero unless this version of
    /// FFmpeg's muxer fails to add it.
    delay_ms: i64,
}

impl Muxer {
    /// Starts a file of Ondine video whose first frame has `parameters`.
    pub fn for_ondine(
        file: &OutputFile,
        parameters: &ondine_codec::Parameters,
        info: &VideoInfo,
        metadata: &Metadata,
    ) -> Result<Self> {
        let mut video = with_extradata(Type::Video, &parameters.to_bytes());
        // SAFETY: the struct is ours.
        unsafe { (*video.as_mut_ptr()).codec_tag = FOURCC };
        Self::new(file, video, &VideoInfo { format: parameters.format, ..info.clone() }, metadata)
    }

    pub(super) fn new(
        file: &OutputFile,
        video: Parameters,
        info: &VideoInfo,
        metadata: &Metadata,
    ) -> Result<Self> {
        let (handle, is_seekable) = (file.clone(), file.is_seekable());
        let output = write_to(file, || {
            let stream = match is_seekable {
                true => StreamIo::from_write_seek_with_capacity(handle, BUFFER_BYTES),
                false => StreamIo::from_write_with_capacity(handle, BUFFER_BYTES),
            };
            let mut output =
                ffmpeg_next::format::output_to_stream(stream?, None, Some("matroska"))?;
            describe_video(&mut output.add_stream(None)?, video, info, metadata);
            write_header(&mut output, info, metadata, is_seekable).map(|()| output)
        })?;
        let clock = |stream| Clock { last_ms: EARLIEST_MS, delay_ms: unapplied_delay_ms(&stream) };
        let clocks = output.streams().map(clock).collect();
        let frame_ms = milliseconds(info.rate.time_of(1)).max(1);
        Ok(Self { output, file: file.clone(), frame_ms, lateness_ms: 0, clocks })
    }

    /// Adds a frame, and flushes everything so far to the operating system. No two frames get
    /// the same time, because a player would show only one of them.
    pub fn write_video(&mut self, bytes: &[u8], time_ms: i64) -> Result<()> {
        if bytes.len() > MAX_PACKET_BYTES {
            let cause = OutputError::FrameTooLarge { bytes: bytes.len() };
            return Err(Error::output(self.file.path(), cause));
        }
        let mut packet = Packet::empty();
        // Only an Ondine frame can say that it is predicted. Key frames also get a cue in the index.
        if ondine_codec::is_key_frame(bytes) {
            packet.set_flags(Flags::KEY);
        }
        packet.set_duration(self.frame_ms);
        // SAFETY: a packet with no buffer of its own is only read, and only during
        // `av_write_frame`.
        unsafe {
            let fields = &mut *packet.as_mut_ptr();
            (fields.data, fields.size) = (bytes.as_ptr().cast_mut(), bytes.len() as i32);
        }
        self.lateness_ms = (self.clocks[0].last_ms + 1 - time_ms).max(0);
        self.write(packet, 0, time_ms + self.lateness_ms)?;
        write_to(&self.file, || {
            // SAFETY: the header has been written, and a null packet asks for the cluster to be
            // ended.
            check(unsafe { ffi::av_write_frame(self.output.as_mut_ptr(), ptr::null_mut()) })
        })
    }

    /// Adds packets of the copied tracks, `shift_ms` later than their own times.
    pub fn write_copied(&mut self, packets: Vec<CopiedPacket>, shift_ms: i64) -> Result<()> {
        packets.into_iter().try_for_each(|CopiedPacket { track, time_ms, packet, .. }| {
            self.write(packet, track + 1, time_ms + shift_ms)
        })
    }

    /// How far frames less than a millisecond apart have pushed the last one from its own time.
    pub fn lateness_ms(&self) -> i64 {
        self.lateness_ms
    }

    /// Writes the index and the length, or in a pipe the mark that shows the file to be complete.
    pub fn finish(mut self) -> Result<()> {
        write_to(&self.file, || self.output.write_trailer())?;
        if self.file.is_seekable() {
            return Ok(());
        }
        // SAFETY: the context has a writer, which the trailer has flushed.
        let length = unsafe { ffi::avio_seek((*self.output.as_mut_ptr()).pb, 0, ffi::SEEK_CUR) };
        let mark = matroska::end_mark(length as u64);
        self.file.write_all(&mark).map_err(Error::writing(self.file.path()))
    }

    fn write(&mut self, mut packet: Packet, stream: usize, time_ms: i64) -> Result<()> {
        let clock = &mut self.clocks[stream];
        clock.last_ms = clock.last_ms.max(time_ms + clock.delay_ms);
        packet.set_stream(stream);
        packet.set_pts(Some(clock.last_ms));
        packet.set_dts(Some(clock.last_ms));
        write_to(&self.file, || {
            // SAFETY: the header has been written, and the packet is valid. ffmpeg-next's own
            // method would refuse an empty one.
            check(unsafe { ffi::av_write_frame(self.output.as_mut_ptr(), packet.as_mut_ptr()) })
        })
    }
}

/// Runs `call`, in which a muxer writes to `file`, and explains its failure by what it logged.
pub fn write_to<T>(
    file: &OutputFile,
    call: impl FnOnce() -> Result<T, ffmpeg_next::Error>,
) -> Result<T> {
    let (result, logged) = log::capture(call);
    result.map_err(|error| match &logged.first {
        _ if lacks_memory(error) => Error::OutOfMemory,
        Some(_) => Error::output(file.path(), OutputError::Ffmpeg(logged.explain(error))),
        None => Error::writing(file.path())(io_error(error)),
    })
}

fn describe_video(
    stream: &mut StreamMut,
    mut video: Parameters,
    info: &VideoInfo,
    metadata: &Metadata,
) {
    let aspect = rational(info.pixel_aspect).into();
    // SAFETY: both structs are valid, and these fields are the caller's to set before the header.
    unsafe {
        let fields = &mut *video.as_mut_ptr();
        (fields.width, fields.height) = (info.format.width as i32, info.format.height as i32);
        (fields.sample_aspect_ratio, fields.field_order) = (aspect, field_order(info.scan));
        ColourTags::new(&info.format, info.stated).write(fields);
        (*stream.as_mut_ptr()).sample_aspect_ratio = aspect;
        (*stream.as_mut_ptr()).disposition = ffi::AV_DISPOSITION_DEFAULT;
    }
    stream.set_parameters(video);
    stream.set_time_base(MILLISECONDS);
    stream.set_avg_frame_rate(rational(info.rate));
    metadata.video_side_data.iter().for_each(|data| side_data::add(stream, data));
    let mut tags = metadata.video_tags.clone();
    if info.orientation != Orientation::default() {
        side_data::add(stream, &side_data::display_matrix(info.orientation));
        tags.set(ROTATE_TAG, info.orientation.degrees());
    }
    if info.orientation.mirrored {
        tags.set(MIRROR_TAG, 1);
    }
    stream.set_metadata(tags.dictionary());
}

fn write_header(
    output: &mut Output,
    info: &VideoInfo,
    metadata: &Metadata,
    is_seekable: bool,
) -> Result<(), ffmpeg_next::Error> {
    for track in &metadata.tracks {
        let mut stream = output.add_stream(None)?;
        stream.set_parameters(track.parameters.clone());
        stream.set_time_base(MILLISECONDS);
        stream.set_metadata(track.tags.dictionary());
        // SAFETY: the stream is valid, and this field is the caller's to set before the header.
        unsafe { (*stream.as_mut_ptr()).disposition = track.disposition };
    }
    let profile = info.icc_profile.clone();
    let profile =
        profile.map(|bytes| Attachment::new(bytes, Tags::default(), "colour.icc", ICC_TYPE));
    for attachment in metadata.attachments.iter().chain(&profile) {
        let mut stream = output.add_stream(None)?;
        stream.set_parameters(with_extradata(Type::Attachment, &attachment.bytes));
        stream.set_metadata(attachment.tags.dictionary());
    }
    for chapter in &metadata.chapters {
        let (start, end) = (chapter.start_ms.max(0), chapter.end_ms.max(chapter.start_ms).max(0));
        let mut added = output.add_chapter(chapter.id, MILLISECONDS, start, end, "")?;
        chapter.tags.0.iter().for_each(|(name, value)| added.set_metadata(name, value));
    }
    let mut tags = metadata.tags.clone();
    if !is_seekable {
        // The muxer writes this tag as the WritingApp, which no copy inherits.
        tags.set("encoding_tool", matroska::STREAMING_APP);
    }
    output.set_metadata(tags.dictionary());
    let is_raw = output.stream(0).is_some_and(|video| video.parameters().id() == Id::RAWVIDEO);
    let settings = [
        // An audio encoder's priming keeps its negative times. By default the muxer would delay the
        // video instead.
        ("avoid_negative_ts", "disabled"),
        // A frame's own checksum covers neither its time, nor the sound, nor the header. Raw
        // video is chosen for speed, and checksums would take most of its time.
        ("write_crc32", if is_raw { "0" } else { "1" }),
        // FFmpeg reads every tag of raw video, but otherwise writes only the few that AVI has.
        ("strict", if is_raw { "unofficial" } else { "normal" }),
        ("flush_packets", "1"),
    ];
    output.write_header_with(settings.into_iter().collect()).map(drop)
}

fn with_extradata(medium: Type, bytes: &[u8]) -> Parameters {
    let mut parameters = Parameters::new();
    parameters.set_medium(medium);
    set_extradata(&mut parameters, bytes);
    parameters
}

/// FFmpeg 5 states Opus's delay without adding it to the times, so each copy would play earlier.
fn unapplied_delay_ms(stream: &ffmpeg_next::Stream) -> i64 {
    if cfg!(ffmpeg_6_0) || stream.parameters().id() != Id::OPUS {
        return 0;
    }
    // Opus always counts its delay in samples at 48 kHz.
    const SAMPLES_PER_MS: i64 = 48;
    let samples = i64::from(super::input::codec_parameters(stream).initial_padding);
    (samples + SAMPLES_PER_MS / 2) / SAMPLES_PER_MS
}
