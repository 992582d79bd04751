//! Writing the packets of an MP4 or QuickTime file.
//!
//! Such a file cannot be played without its index, which is written last. So the disk's space for
//! the index is taken before each packet, and a job that fills the disk still leaves a valid file.

use std::ffi::CString;
use std::ops::Range;

use ffmpeg_next::codec::packet::Mut;
use ffmpeg_next::codec::packet::side_data::Type as SideDataType;
use ffmpeg_next::codec::{Id, Parameters};
use ffmpeg_next::format::context::{Output, StreamIo};
use ffmpeg_next::media::Type;
use ffmpeg_next::{Dictionary, Packet, Rational, StreamMut, ffi};

use super::{MovieCodec, tags};
use crate::container::mp4;
use crate::error::{Loss, OutputError};
use crate::ffmpeg::metadata::{Attachment, Chapter, Tags};
use crate::ffmpeg::mux::{BUFFER_BYTES, write_to};
use crate::ffmpeg::time::{MILLISECONDS, to_milliseconds};
use crate::ffmpeg::{Metadata, Track, check, rational, side_data};
use crate::{Error, Orientation, OutputFile, Result, VideoInfo};

pub const VIDEO_STREAM: usize = 0;

/// The longest time from one packet of a track to the next. The index could not hold much more, and
/// it keeps a damaged time from turning into days of silence.
const MAX_PAUSE_HOURS: u32 = 4;
// Bounds on what the index takes, beside the text and the covers that it holds.
const INDEX_BYTES_PER_TRACK: u64 = 2048;
const INDEX_BYTES_PER_PACKET: u64 = 48;
const INDEX_BYTES_PER_TAG: u64 = 64;

/// A track, and the unit of its packets' times.
pub struct MovieTrack {
    pub track: Track,
    pub time_base: Rational,
}

pub struct MovieMuxer {
    output: Output,
    file: OutputFile,
    time_bases: Vec<Rational>,
    /// They are written last, so that none lies past the end of a job that ended early.
    chapters: Vec<Chapter>,
    /// The most that the index of the packets so far can take.
    index_bytes: u64,
    /// How much of the disk the file has taken.
    reserved_bytes: u64,
    frames: u64,
    video_end_ms: i64,
    /// Once a packet is missing, later ones are left out too, since they may be predicted from it.
    has_failed: bool,
}

impl MovieMuxer {
    /// The first of the `tracks` is the video that `info` describes.
    pub fn new(
        file: &OutputFile,
        codec: MovieCodec,
        info: &VideoInfo,
        mut tracks: Vec<MovieTrack>,
        metadata: &Metadata,
        lost: &mut Vec<Loss>,
    ) -> Result<Self> {
        let is_mp4 = codec != MovieCodec::ProRes;
        for MovieTrack { track, .. } in &mut tracks {
            track.tags = tags::of_track(&track.tags, is_mp4, lost);
        }
        let (file_tags, needs_list) = tags::of_file(&metadata.tags, is_mp4);
        // FFmpeg writes a cover only among MP4's standard tags.
        let covers = covers(&metadata.attachments, is_mp4 && !needs_list, lost);
        let is_projection = |data: &side_data::SideData| {
            matches!(data.kind, SideDataType::Stereo3d | SideDataType::DataSpherical)
        };
        if !is_mp4 && metadata.video_side_data.iter().any(is_projection) {
            lost.push(Loss::Projection);
        }

        let output = write_to(file, || {
            let mut output = open(file, if is_mp4 { "mp4" } else { "mov" })?;
            for MovieTrack { track, time_base } in &tracks {
                add_stream(&mut output, track, *time_base)?;
            }
            describe_video(output.stream_mut(VIDEO_STREAM).expect("it was added"), info, metadata);
            for (cover, _) in &covers {
                add_stream(&mut output, cover, MILLISECONDS)?;
            }
            output.set_metadata(file_tags.dictionary());
            let unused = output.write_header_with(settings(is_mp4, needs_list)).map(drop);
            unused.map(|()| output)
        })?;

        let chapter_tags = metadata.chapters.iter().map(|chapter| &chapter.tags);
        let all_tags =
            tracks.iter().map(|it| &it.track.tags).chain(chapter_tags).chain([&file_tags]);
        // Chapters and a timecode take a track each.
        let index_bytes = INDEX_BYTES_PER_TRACK * (u64::from(output.nb_streams()) + 2)
            + all_tags.map(index_bytes_of).sum::<u64>()
            + covers.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        let mut time_bases: Vec<_> = tracks.iter().map(|track| track.time_base).collect();
        time_bases.resize(tracks.len() + covers.len(), MILLISECONDS);
        let mut muxer = Self {
            output,
            file: file.clone(),
            time_bases,
            chapters: metadata.chapters.clone(),
            index_bytes,
            reserved_bytes: 0,
            frames: 0,
            video_end_ms: 0,
            has_failed: false,
        };
        for (stream, (_, bytes)) in (tracks.len()..).zip(covers) {
            muxer.write(stream, Packet::copy(bytes), 0..1)?;
        }
        Ok(muxer)
    }

    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// Fails if a pause of `length` in the time base of `stream` is over the limit.
    pub fn check_pause(&self, stream: usize, length: i64) -> Result<()> {
        if to_milliseconds(length, self.time_bases[stream])
            <= i64::from(MAX_PAUSE_HOURS) * 3_600_000
        {
            return Ok(());
        }
        Err(Error::output(self.file.path(), OutputError::LongPause { hours: MAX_PAUSE_HOURS }))
    }

    /// Adds a packet that plays during `times`, which are in the time base of its track.
    pub fn write(&mut self, stream: usize, packet: Packet, times: Range<i64>) -> Result<()> {
        if self.has_failed {
            return Ok(());
        }
        let written = self.try_write(stream, packet, &times);
        self.has_failed = written.is_err();
        if stream == VIDEO_STREAM && !self.has_failed {
            self.frames += 1;
            self.video_end_ms = to_milliseconds(times.end, self.time_bases[stream]);
        }
        written
    }

    fn try_write(&mut self, stream: usize, mut packet: Packet, times: &Range<i64>) -> Result<()> {
        self.check_pause(stream, times.end - times.start)?;
        self.reserve(packet.size() as u64)?;
        packet.set_stream(stream);
        packet.set_pts(Some(times.start));
        packet.set_dts(Some(times.start));
        packet.set_duration(times.end - times.start);
        // The muxer may have chosen a finer time base.
        let chosen = self.output.stream(stream).expect("it was added").time_base();
        packet.rescale_ts(self.time_bases[stream], chosen);
        write_to(&self.file, || {
            // SAFETY: the header has been written, and the packet is valid.
            check(unsafe { ffi::av_write_frame(self.output.as_mut_ptr(), packet.as_mut_ptr()) })
        })
    }

    /// Takes the disk's space for a packet of that many `bytes`, and for the index with it.
    fn reserve(&mut self, bytes: u64) -> Result<()> {
        self.index_bytes += INDEX_BYTES_PER_PACKET;
        // SAFETY: the context has a writer, and asking for its position changes nothing.
        let position = unsafe { ffi::avio_seek((*self.output.as_mut_ptr()).pb, 0, ffi::SEEK_CUR) };
        // To put the index first, FFmpeg moves the packets in blocks of its size. The last block may
        // reach that far past them.
        let needed = position.max(0) as u64 + bytes + 2 * self.index_bytes;
        if needed > self.reserved_bytes {
            self.file.fill_to(needed).map_err(Error::writing(self.file.path()))?;
            self.reserved_bytes = needed;
        }
        Ok(())
    }

    /// Writes the chapters and the index, and gives back the space that they did not need.
    pub fn finish(&mut self) -> Result<()> {
        if self.frames == 0 {
            return Ok(());
        }
        let (mut chapters, end_ms) = (std::mem::take(&mut self.chapters), self.video_end_ms);
        chapters.sort_by_key(|chapter| chapter.start_ms);
        chapters.retain(|chapter| chapter.start_ms < end_ms);
        let starts: Vec<_> = chapters.iter().map(|chapter| chapter.start_ms.max(0)).collect();
        let output = &mut self.output;
        write_to(&self.file, || {
            // A movie's chapter lasts until the next.
            for (index, (chapter, &start)) in chapters.iter().zip(&starts).enumerate() {
                let end = starts.get(index + 1).copied().unwrap_or(end_ms);
                let title = chapter.tags.get("title").unwrap_or_default();
                if start < end {
                    output.add_chapter(index as i64, MILLISECONDS, start, end, title)?;
                }
            }
            output.write_trailer()
        })?;
        let location = self.file.location().expect("a movie is written to a regular file");
        let length = mp4::length_before_zeros(location);
        length
            .and_then(|length| self.file.truncate(length))
            .map_err(Error::writing(self.file.path()))
    }
}

fn open(file: &OutputFile, format: &str) -> Result<Output, ffmpeg_next::Error> {
    let stream = StreamIo::from_write_seek_with_capacity(file.clone(), BUFFER_BYTES)?;
    let mut output = ffmpeg_next::format::output_to_stream(stream, None, Some(format))?;
    // To put the index first, FFmpeg opens the file again by this name and reads it.
    let location = file.location().expect("a movie is written to a regular file");
    let url = CString::new([b"file:", location.as_os_str().as_encoded_bytes()].concat());
    let url = url.map_err(|_| ffmpeg_next::Error::InvalidData)?;
    // SAFETY: the context has no name yet, and frees the copy that it is given.
    let copy = unsafe {
        (*output.as_mut_ptr()).url = ffi::av_strdup(url.as_ptr());
        (*output.as_ptr()).url
    };
    if copy.is_null() { Err(ffmpeg_next::Error::Other { errno: ffi::ENOMEM }) } else { Ok(output) }
}

fn settings(is_mp4: bool, lists_tags: bool) -> Dictionary<'static> {
    // With its index first, a file can play while it downloads. ProRes is too large for that, and for
    // the second pass that it takes.
    let flags = [("+faststart", is_mp4), ("+use_metadata_tags", lists_tags), ("+write_colr", true)];
    let flags: String =
        flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
    // The boxes of 3D and spherical video count as unofficial.
    [("movflags", &*flags), ("strict", "unofficial")].into_iter().collect()
}

fn add_stream(
    output: &mut Output,
    track: &Track,
    time_base: Rational,
) -> Result<(), ffmpeg_next::Error> {
    let mut stream = output.add_stream(None)?;
    stream.set_parameters(track.parameters.clone());
    stream.set_time_base(time_base);
    stream.set_metadata(track.tags.dictionary());
    // SAFETY: the stream is valid, and this field is the caller's to set before the header.
    unsafe { (*stream.as_mut_ptr()).disposition = track.disposition };
    Ok(())
}

fn describe_video(mut stream: StreamMut, info: &VideoInfo, metadata: &Metadata) {
    // SAFETY: the stream is valid, and this field is the caller's to set before the header.
    unsafe { (*stream.as_mut_ptr()).sample_aspect_ratio = rational(info.pixel_aspect).into() };
    stream.set_avg_frame_rate(rational(info.rate));
    metadata.video_side_data.iter().for_each(|data| side_data::add(&mut stream, data));
    if info.orientation != Orientation::default() {
        side_data::add(&mut stream, &side_data::display_matrix(info.orientation));
    }
}

/// The attachments that become cover art, if the file `holds_covers`. The others are `lost`.
fn covers<'a>(
    attachments: &'a [Attachment],
    holds_covers: bool,
    lost: &mut Vec<Loss>,
) -> Vec<(Track, &'a [u8])> {
    let cover = |Attachment { bytes, tags }: &'a Attachment| {
        let codec = match tags.get("mimetype").filter(|_| holds_covers) {
            Some("image/jpeg") => Id::MJPEG,
            Some("image/png") => Id::PNG,
            _ => {
                lost.push(Loss::Attachment {
                    name: tags.get("filename").unwrap_or_default().into(),
                });
                return None;
            }
        };
        let mut parameters = Parameters::new();
        parameters.set_medium(Type::Video);
        parameters.set_id(codec);
        // SAFETY: the struct is ours. The muxer insists on a size, but does not write a cover's.
        unsafe { ((*parameters.as_mut_ptr()).width, (*parameters.as_mut_ptr()).height) = (1, 1) };
        let disposition = ffi::AV_DISPOSITION_ATTACHED_PIC;
        Some((Track { parameters, disposition, tags: Tags::default() }, &bytes[..]))
    };
    attachments.iter().filter_map(cover).collect()
}

/// Titles are written twice.
fn index_bytes_of(tags: &Tags) -> u64 {
    let text = tags.0.iter().map(|(name, value)| (name.len() + 2 * value.len()) as u64);
    INDEX_BYTES_PER_TAG * (tags.0.len() as u64 + 1) + text.sum::<u64>()
}
