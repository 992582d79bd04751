//! MP4 and QuickTime movies, for the players and editors that do not know Ondine.
//!
//! The two are one container with different codecs. Each kind of track has a module that prepares
//! its packets, and `mux` writes them.

mod aac_copy;
mod frame_clock;
mod hdr;
mod mux;
mod pictures;
mod resample;
mod sound;
mod subtitles;
mod tags;
mod video;

use std::num::NonZeroUsize;

use ffmpeg_next::Rational;
use ffmpeg_next::media::Type;
use ondine_codec::{Format, PictureRef};

use self::frame_clock::FrameClock;
use self::mux::{MovieMuxer, MovieTrack};
use self::sound::SoundTrack;
use self::subtitles::SubtitleTrack;
use self::video::VideoTrack;
use super::{CopiedPacket, Metadata};
use crate::error::Loss;
use crate::{OutputFile, Result, VideoInfo};

/// The video's codec, which also decides the container and the sound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MovieCodec {
    /// In MP4, with AAC.
    H264,
    /// In MP4, with AAC.
    Hevc,
    /// In QuickTime, with PCM.
    ProRes,
}

/// How a movie's video is encoded.
#[derive(Clone, Copy)]
pub(crate) struct MovieOptions {
    pub codec: MovieCodec,
    /// The constant rate factor of H.264 or HEVC.
    pub crf: u8,
    /// One for each core unless given.
    pub threads: Option<NonZeroUsize>,
}

/// Writes a movie. Its times are in milliseconds from the movie's start, and sound before that is
/// not played.
pub(crate) struct MovieWriter {
    muxer: MovieMuxer,
    video: VideoTrack,
    /// One for each of the [`Metadata`]'s tracks.
    others: Vec<OtherTrack>,
    lost: Vec<Loss>,
}

#[allow(clippy::large_enum_variant, reason = "a file has few tracks")]
enum OtherTrack {
    Sound(SoundTrack),
    Subtitles(SubtitleTrack),
    Dropped,
}

impl MovieWriter {
    /// Starts a movie of video that has `info`'s format, in a `file` that must be seekable.
    pub fn new(
        file: &OutputFile,
        info: &VideoInfo,
        metadata: &Metadata,
        options: MovieOptions,
    ) -> Result<Self> {
        let (clock, mut lost) = (FrameClock::new(info.rate), Vec::new());
        let time_base = Rational(1, clock.ticks_per_second() as i32);
        let video = VideoTrack::new(info, metadata, options, clock, &mut lost)?;
        let mut tracks = vec![MovieTrack { track: video.describe(metadata), time_base }];
        let mut others = Vec::new();
        for (index, source) in metadata.tracks.iter().enumerate() {
            let stream = tracks.len();
            let opened = match source.parameters.medium() {
                Type::Audio => SoundTrack::new(source, stream, options.codec)?
                    .map(|(sound, track)| (OtherTrack::Sound(sound), track)),
                _ => SubtitleTrack::new(source, stream, &mut lost)?
                    .map(|(subtitles, track)| (OtherTrack::Subtitles(subtitles), track)),
            };
            let (other, track) = opened.unzip();
            if other.is_none() {
                let (kind, codec) = (source.kind(), source.codec());
                lost.push(Loss::Track { index: index + 1, kind, codec });
            }
            others.push(other.unwrap_or(OtherTrack::Dropped));
            tracks.extend(track);
        }
        let muxer = MovieMuxer::new(file, options.codec, info, tracks, metadata, &mut lost)?;
        Ok(Self { muxer, video, others, lost })
    }

    /// Adds a planar picture of any format. It is converted to the movie's.
    pub fn write_picture(&mut self, picture: &PictureRef, time_ms: i64) -> Result<()> {
        self.video.write(picture, time_ms, &mut self.muxer)
    }

    /// Adds packets of the other tracks, `shift_ms` later than their own times.
    pub fn write_copied(&mut self, packets: Vec<CopiedPacket>, shift_ms: i64) -> Result<()> {
        let Self { muxer, others, lost, .. } = self;
        packets.into_iter().try_for_each(|CopiedPacket { track, time_ms, mut packet, .. }| {
            packet.set_pts(Some(time_ms + shift_ms));
            packet.set_dts(Some(time_ms + shift_ms));
            match &mut others[track] {
                OtherTrack::Sound(sound) => sound.write(packet, muxer, lost),
                OtherTrack::Subtitles(subtitles) => subtitles.write(&packet, muxer, lost),
                OtherTrack::Dropped => Ok(()),
            }
        })
    }

    /// Ends the movie, whose last picture shows until `end_ms`. Even after a failure to write, this
    /// leaves a valid file of what came before.
    pub fn finish(&mut self, end_ms: i64) -> Result<()> {
        let Self { muxer, video, others, .. } = self;
        let drained = video.finish(end_ms, muxer).and_then(|()| {
            others.iter_mut().try_for_each(|other| match other {
                OtherTrack::Sound(sound) => sound.finish(muxer),
                OtherTrack::Subtitles(subtitles) => subtitles.finish(end_ms, muxer),
                OtherTrack::Dropped => Ok(()),
            })
        });
        drained.and(muxer.finish())
    }

    /// How many frames are in the file. The encoder holds the latest ones back.
    pub fn frames_written(&self) -> u64 {
        self.muxer.frames()
    }

    /// Takes what has been found since the last call that the movie cannot keep.
    pub fn take_lost(&mut self) -> Vec<Loss> {
        std::mem::take(&mut self.lost)
    }
}

impl MovieCodec {
    /// `format`, enlarged to the next size that this codec can hold.
    fn padded(self, format: &Format, is_interlaced: bool) -> Format {
        /// FFmpeg gives x265 no smaller picture.
        const MIN_HEVC_SIDE: u32 = 16;
        let (across, down) = format.sampling.shifts(1);
        let fields = if is_interlaced { 2 } else { 1 };
        let least = if self == Self::Hevc { MIN_HEVC_SIDE } else { 1 };
        Format {
            width: format.width.next_multiple_of(1 << across).max(least),
            height: format.height.next_multiple_of(fields << down).max(least),
            ..*format
        }
    }
}
