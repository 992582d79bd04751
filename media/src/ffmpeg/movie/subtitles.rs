//! Text subtitles as 3GPP timed text, the only kind that a movie's players show.

use std::ops::Range;

use ffmpeg_next::codec::packet::{Flags, Ref};
use ffmpeg_next::codec::{self, Id, Parameters};
use ffmpeg_next::{Packet, decoder, encoder, ffi};

use super::mux::{MovieMuxer, MovieTrack};
use crate::Result;
use crate::error::Loss;
use crate::ffmpeg::encoder::{call, find};
use crate::ffmpeg::time::MILLISECONDS;
use crate::ffmpeg::{Track, log};

const ENCODER: &str = "mov_text";
const TEXT_CODECS: [Id; 5] = [Id::SUBRIP, Id::TEXT, Id::WEBVTT, Id::ASS, Id::SSA];
/// A sample states the length of its text in 16 bits.
const MAX_SAMPLE_BYTES: usize = 1 << 16;

pub struct SubtitleTrack {
    stream: usize,
    decoder: decoder::Opened,
    encoder: encoder::subtitle::Encoder,
    /// The last subtitle and its times. Only one can show at a time, so the next may cut it short.
    held: Option<(Packet, Range<i64>)>,
}

impl SubtitleTrack {
    /// Prepares to write `source` as the muxer's `stream`, unless its subtitles are pictures.
    pub fn new(
        source: &Track,
        stream: usize,
        lost: &mut Vec<Loss>,
    ) -> Result<Option<(Self, MovieTrack)>> {
        let id = source.parameters.id();
        let (opened, _) = log::capture(|| {
            let mut decoder = codec::Context::from_parameters(source.parameters.clone())?.decoder();
            decoder.set_packet_time_base(MILLISECONDS);
            decoder.open_as(decoder::find(id).filter(|_| TEXT_CODECS.contains(&id)))
        });
        let Ok(decoder) = opened else { return Ok(None) };
        if matches!(id, Id::ASS | Id::SSA) {
            lost.push(Loss::SubtitleLayout);
        }
        let context = codec::Context::new_with_codec(find(ENCODER)?);
        let encoder = call(ENCODER, || {
            let mut encoder = context.encoder().subtitle()?;
            encoder.set_time_base(MILLISECONDS);
            // SAFETY: a decoder's header of styles is null or ends with a zero, and the encoder frees
            // its copy.
            unsafe {
                let (header, fields) =
                    ((*decoder.as_ptr()).subtitle_header, &mut *encoder.as_mut_ptr());
                fields.subtitle_header = ffi::av_strdup(header.cast()).cast();
                if !fields.subtitle_header.is_null() {
                    let copy = std::ffi::CStr::from_ptr(fields.subtitle_header.cast());
                    fields.subtitle_header_size = copy.count_bytes() as i32;
                }
            }
            encoder.open()
        })?;
        let track = Track { parameters: Parameters::from(&encoder), ..source.clone() };
        let subtitles = Self { stream, decoder, encoder, held: None };
        Ok(Some((subtitles, MovieTrack { track, time_base: MILLISECONDS })))
    }

    /// Adds a packet of the source, whose times are in milliseconds.
    pub fn write(
        &mut self,
        packet: &Packet,
        muxer: &mut MovieMuxer,
        lost: &mut Vec<Loss>,
    ) -> Result<()> {
        let (Some(sample), _) = log::capture(|| self.convert(packet)) else {
            lost.push(Loss::UndecodableSubtitle);
            return Ok(());
        };
        let start = packet.pts().unwrap_or(0);
        if self.held.as_ref().is_some_and(|(_, times)| times.end > start) {
            lost.push(Loss::SubtitleOverlap);
        }
        self.finish(start, muxer)?;
        self.held = Some((sample, start.max(0)..start + packet.duration()));
        Ok(())
    }

    /// Writes the subtitle that is held, and ends it by `end_ms`.
    pub fn finish(&mut self, end_ms: i64, muxer: &mut MovieMuxer) -> Result<()> {
        let Some((sample, times)) = self.held.take() else { return Ok(()) };
        let times = times.start..times.end.min(end_ms);
        if times.is_empty() { Ok(()) } else { muxer.write(self.stream, sample, times) }
    }

    fn convert(&mut self, packet: &Packet) -> Option<Packet> {
        let (mut bytes, mut is_decoded) = (vec![0; MAX_SAMPLE_BYTES], 0);
        // SAFETY: all zeros is an empty subtitle, which the decoder fills and we free. The packet is
        // only read, and the encoder is told the size of the buffer.
        let size = unsafe {
            let mut subtitle = std::mem::zeroed();
            let (decoder, packet) = (self.decoder.as_mut_ptr(), packet.as_ptr().cast_mut());
            ffi::avcodec_decode_subtitle2(decoder, &mut subtitle, &mut is_decoded, packet);
            let (encoder, room) = (self.encoder.as_mut_ptr(), bytes.len() as i32);
            let size = (is_decoded != 0).then(|| {
                ffi::avcodec_encode_subtitle(encoder, bytes.as_mut_ptr(), room, &subtitle)
            });
            ffi::avsubtitle_free(&mut subtitle);
            size?
        };
        // An empty text still has its length, which is zero.
        let mut sample = Packet::copy(&bytes[..usize::try_from(size).ok()?.max(size_of::<u16>())]);
        sample.set_flags(Flags::KEY);
        Some(sample)
    }
}
