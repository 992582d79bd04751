//! A movie's video, encoded by x264, x265 or FFmpeg's ProRes encoder.
//!
//! There are no B-frames. MP4 gives durations to frames in the order of decoding, so reordering
//! would move the long duration of a still picture to another frame, and players would disagree on
//! where the video ends.

use std::collections::VecDeque;

use ffmpeg_next::codec::{self, Parameters};
use ffmpeg_next::frame::Video;
use ffmpeg_next::{Dictionary, Packet, encoder, ffi};
use ondine_codec::{Format, PictureRef, Sampling};

use super::frame_clock::FrameClock;
use super::mux::{MovieMuxer, VIDEO_STREAM};
use super::pictures::FrameFiller;
use super::{MovieCodec, MovieOptions, hdr};
use crate::error::Loss;
use crate::ffmpeg::colour::{ColourTags, mark_scan};
use crate::ffmpeg::encoder::{call, find, receive};
use crate::ffmpeg::pixel_format::planar_pixel;
use crate::ffmpeg::{Metadata, Track, check, new_frame, rational};
use crate::{Result, Scan, VideoInfo};

/// Seconds of frames from one key frame to the next, at most. A seek decodes up to this much.
const KEY_FRAME_SECONDS: f64 = 4.0;
/// Slower presets of x264 and x265 save a few percent of the bytes, in up to twice the time.
const PRESET: &str = "fast";

pub struct VideoTrack {
    codec: MovieCodec,
    encoder: encoder::Video,
    scan: Scan,
    filler: FrameFiller,
    frame: Video,
    clock: FrameClock,
    /// The times of the frames that have not been written. The encoder only counts the frames, so
    /// that the video's own headers state the nominal rate.
    times: VecDeque<i64>,
    /// A packet waits here until the next frame's time gives its duration.
    packets: VecDeque<Packet>,
}

impl VideoTrack {
    pub fn new(
        info: &VideoInfo,
        metadata: &Metadata,
        options: MovieOptions,
        clock: FrameClock,
        lost: &mut Vec<Loss>,
    ) -> Result<Self> {
        let (codec, mut scan) = (options.codec, info.scan);
        if codec == MovieCodec::Hevc && scan != Scan::Progressive {
            // HEVC codes each field as a picture, which few players put together again.
            lost.push(Loss::FieldOrder);
            scan = Scan::Progressive;
        }
        let format = codec.padded(&info.format, scan != Scan::Progressive);
        if format != info.format {
            lost.push(Loss::Size { width: format.width, height: format.height });
        }
        let pixel = planar_pixel(format.sampling, format.depth).expect("a movie's format is usual");
        let tags = ColourTags::new(&format, info.stated);
        let context = codec::Context::new_with_codec(find(encoder_name(codec))?);
        let encoder = call(encoder_name(codec), || {
            let mut encoder = context.encoder().video()?;
            encoder.set_width(format.width);
            encoder.set_height(format.height);
            encoder.set_format(pixel);
            encoder.set_aspect_ratio(rational(info.pixel_aspect));
            encoder.set_time_base(rational(info.rate).invert());
            encoder.set_frame_rate(Some(rational(info.rate)));
            encoder.set_gop((KEY_FRAME_SECONDS * info.rate.as_f64()).ceil() as u32);
            encoder.set_max_b_frames(0);
            let mut flags = codec::Flags::GLOBAL_HEADER;
            flags.set(codec::Flags::INTERLACED_DCT, scan != Scan::Progressive);
            encoder.set_flags(flags);
            // SAFETY: the context is ours and not yet open.
            tags.write_to_encoder(unsafe { &mut *encoder.as_mut_ptr() });
            encoder.open_with(settings(options, &format, metadata))
        })?;
        let mut frame = new_frame(pixel, &format)?;
        mark_scan(&mut frame, scan);
        // SAFETY: the frame is valid and ours. ProRes takes the tags from each frame.
        tags.write_to_frame(unsafe { &mut *frame.as_mut_ptr() });
        frame.set_pts(Some(0));
        let filler = FrameFiller::new(info.format, info.scan != Scan::Progressive);
        let (times, packets) = Default::default();
        Ok(Self { codec, encoder, scan, filler, frame, clock, times, packets })
    }

    pub fn describe(&self, metadata: &Metadata) -> Track {
        let mut parameters = Parameters::from(&self.encoder);
        // SAFETY: the struct is ours.
        let fields = unsafe { &mut *parameters.as_mut_ptr() };
        if self.codec == MovieCodec::Hevc {
            // Apple's players refuse FFmpeg's default, which is `hev1`.
            fields.codec_tag = u32::from_le_bytes(*b"hvc1");
        }
        // These are QuickTime's orders for fields that are interleaved in one frame.
        fields.field_order = match self.scan {
            Scan::Progressive => ffi::AVFieldOrder::AV_FIELD_PROGRESSIVE,
            Scan::TopFirst => ffi::AVFieldOrder::AV_FIELD_TB,
            Scan::BottomFirst => ffi::AVFieldOrder::AV_FIELD_BT,
        };
        let (disposition, tags) = (ffi::AV_DISPOSITION_DEFAULT, metadata.video_tags.clone());
        Track { parameters, disposition, tags }
    }

    pub fn write(
        &mut self,
        picture: &PictureRef,
        time_ms: i64,
        muxer: &mut MovieMuxer,
    ) -> Result<()> {
        let name = encoder_name(self.codec);
        // SAFETY: the frame is valid. The encoder may still hold a reference to its buffers.
        call(name, || check(unsafe { ffi::av_frame_make_writable(self.frame.as_mut_ptr()) }))?;
        self.filler.fill(&mut self.frame, picture)?;
        call(name, || self.encoder.send_frame(&self.frame))?;
        let next_number = self.frame.pts().map(|number| number + 1);
        self.frame.set_pts(next_number);
        self.times.push_back(self.clock.next(time_ms));
        self.write_packets(muxer)
    }

    pub fn finish(&mut self, end_ms: i64, muxer: &mut MovieMuxer) -> Result<()> {
        call(encoder_name(self.codec), || self.encoder.send_eof())?;
        self.times.push_back(self.clock.end(end_ms));
        self.write_packets(muxer)
    }

    fn write_packets(&mut self, muxer: &mut MovieMuxer) -> Result<()> {
        while let Some(packet) = call(encoder_name(self.codec), || receive(&mut self.encoder))? {
            self.packets.push_back(packet);
        }
        while let (Some(&time), Some(&next)) = (self.times.front(), self.times.get(1))
            && let Some(packet) = self.packets.pop_front()
        {
            self.times.pop_front();
            muxer.write(VIDEO_STREAM, packet, time..next)?;
        }
        Ok(())
    }
}

fn encoder_name(codec: MovieCodec) -> &'static str {
    match codec {
        MovieCodec::H264 => "libx264",
        MovieCodec::Hevc => "libx265",
        // Unlike FFmpeg's other ProRes encoder, this one keeps every colour tag.
        MovieCodec::ProRes => "prores_ks",
    }
}

fn settings(options: MovieOptions, format: &Format, metadata: &Metadata) -> Dictionary<'static> {
    let MovieOptions { codec, crf, threads } = options;
    let mut own: Vec<_> = hdr::settings(&metadata.video_side_data, codec).collect();
    let (crf, count) = (crf.to_string(), threads.map_or(0, usize::from).to_string());
    match codec {
        MovieCodec::H264 => [
            ("preset", PRESET),
            ("crf", &crf),
            ("threads", &count),
            ("x264-params", &own.join(":")),
        ]
        .into_iter()
        .collect(),
        MovieCodec::Hevc => {
            // x265 prints its log itself. It also reads `threads` as the frames in flight, and sizes
            // its pool of threads separately.
            own.push("log-level=none".into());
            own.extend(threads.map(|count| format!("pools={count}")));
            [("preset", PRESET), ("crf", &crf), ("threads", "0"), ("x265-params", &own.join(":"))]
                .into_iter()
                .collect()
        }
        MovieCodec::ProRes => {
            let profile = if format.sampling == Sampling::Yuv444 { "4444" } else { "hq" };
            [("profile", profile), ("threads", &count), ("thread_type", "slice")]
                .into_iter()
                .collect()
        }
    }
}
