//! What a container's header says about the video, and about everything beside it.

use std::time::Duration;

use ffmpeg_next::codec::packet::side_data::Type as SideDataType;
use ffmpeg_next::{Stream, ffi};
use ondine_codec::Format;

use super::Demuxer;
use crate::error::Loss;
use crate::ffmpeg::input::codec_parameters;
use crate::ffmpeg::metadata::{
    self, Chapter, MIRROR_TAG, Metadata, ROTATE_TAG, Tags, attachments, is_icc_profile,
};
use crate::ffmpeg::time::{clamp_ms, to_milliseconds};
use crate::ffmpeg::{colour, ratio, side_data};
use crate::{Orientation, Ratio, Stated, VideoInfo};

/// Video tags that describe the old coding, or that are written anew.
const STALE_TAGS: [&str; 7] =
    ["ENCODER", "BPS", "NUMBER_OF_", "_STATISTICS_", "ALPHA_MODE", ROTATE_TAG, MIRROR_TAG];

impl Demuxer {
    /// What the container says about video whose first frame is coded in `format`.
    pub fn info(&self, codec: &str, format: Format, stated: Stated) -> VideoInfo {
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
            icc_profile: metadata::icc_profile(&self.input),
            ..VideoInfo::new(codec, format, self.rate())
        }
    }

    /// The nominal frame rate.
    pub fn rate(&self) -> Ratio {
        let stream = self.stream();
        // SAFETY: it only reads the context and the stream, and accepts a null frame.
        let guessed = ratio(unsafe {
            let (context, stream) = (self.input.as_ptr().cast_mut(), stream.as_ptr().cast_mut());
            ffi::av_guess_frame_rate(context, stream, std::ptr::null_mut())
        });
        // In our own files the declared rate is exact. FFmpeg's guess comes from a few rounded
        // timestamps, and may differ.
        let declared = ratio(stream.avg_frame_rate());
        let rate = if self.holds_ondine() { declared.or(guessed) } else { guessed.or(declared) };
        rate.map_or(Ratio::DEFAULT_RATE, Ratio::snapped)
    }

    fn duration(&self) -> Option<Duration> {
        let stream = self.stream();
        let milliseconds = match (stream.duration(), self.input.duration()) {
            (own @ 1.., _) => to_milliseconds(own, stream.time_base()),
            // Matroska has only the time at which the file ends.
            (_, end_us @ 1..) => end_us / 1000 - self.origin_ms.max(0),
            _ => return None,
        };
        Some(Duration::from_millis(clamp_ms(milliseconds).try_into().ok()?))
    }

    pub fn metadata(&self) -> Metadata {
        let video = self.stream();
        let mut video_tags = Tags::of(video.metadata());
        let mut dropped = self.stream_copy.dropped.clone();
        // WebM keeps it beside each frame, where FFmpeg's own decoders do not look.
        if video_tags.get("ALPHA_MODE") == Some("1") {
            dropped.push(Loss::WebmAlpha);
        }
        video_tags.0.retain(|(name, _)| {
            !STALE_TAGS.iter().any(|stale| name.to_ascii_uppercase().starts_with(stale))
        });
        let mut dictionaries = vec![self.input.metadata()];
        let streams: Vec<_> = self.input.streams().collect();
        dictionaries.extend(streams.iter().map(Stream::metadata));
        let is_utf8 = |(_, value): (&str, &str)| str::from_utf8(value.as_bytes()).is_ok();
        if !dictionaries.iter().all(|dictionary| dictionary.iter().all(is_utf8)) {
            dropped.push(Loss::TagEncoding);
        }
        if self.edits.has_ordered_chapters {
            dropped.push(Loss::OrderedChapters);
        }
        if self.edits.has_differing_crops {
            dropped.push(Loss::PlaylistCrops);
        }
        if self.orientation().is_none() {
            dropped.push(Loss::OddRotation);
        }
        let chapters = self.input.chapters().map(|chapter| {
            let [start_ms, end_ms] = [chapter.start(), chapter.end()]
                .map(|ticks| to_milliseconds(ticks, chapter.time_base()) - self.origin_ms);
            // An Ondine file's chapter IDs are kept, so that `join` can merge a chapter that was
            // split between pieces.
            let id = if self.holds_ondine() { chapter.id() } else { chapter.index() as i64 + 1 };
            Chapter { id, start_ms, end_ms, tags: Tags::of(chapter.metadata()) }
        });
        Metadata {
            tags: Tags::of(self.input.metadata()),
            video_tags,
            tracks: self.stream_copy.tracks.clone(),
            chapters: chapters.collect(),
            attachments: attachments(&self.input).filter(|file| !is_icc_profile(file)).collect(),
            video_side_data: self.video_side_data.clone(),
            dropped,
        }
    }

    /// `None` if the video is turned by an odd angle.
    pub fn orientation(&self) -> Option<Orientation> {
        let video = self.stream();
        if let Some(matrix) = side_data::of_stream(&video, SideDataType::DisplayMatrix) {
            return side_data::orientation(&matrix);
        }
        let tags = Tags::of(video.metadata());
        let degrees: f64 = tags.get(ROTATE_TAG).and_then(|text| text.parse().ok()).unwrap_or(0.0);
        let quarter_turns = (degrees / 90.0).rem_euclid(4.0) as u8;
        let mirrored = tags.get(MIRROR_TAG) == Some("1");
        (degrees % 90.0 == 0.0).then_some(Orientation { quarter_turns, mirrored })
    }
}
