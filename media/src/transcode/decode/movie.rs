//! Decoding to MP4 or QuickTime, in the formats that their players and editors take.

use ondine_codec::{Colour, Format, Matrix, PictureRef, Range, Sampling, Siting};

use super::options::{Container, DecodeOptions, VideoCodec};
use super::video::{SinkOptions, VideoSink};
use crate::error::Loss;
use crate::ffmpeg::{CopiedPacket, MovieCodec, MovieOptions, MovieWriter};
use crate::info::{UNSPECIFIED, is_hdr};
use crate::read_options::OtherTracks;
use crate::time::milliseconds;
use crate::transcode::losses::LossPolicy;
use crate::transcode::selection::Tail;
use crate::{CodedPacket, Result, Stated, VideoInfo};

/// Sound that starts no longer than this before the first frame is taken for its encoder's priming,
/// and is not played. That of AAC lasts up to 48 ms.
const MAX_PRIMING_MS: i64 = 50;

pub struct MovieSink {
    options: SinkOptions,
    /// `None` until the first picture.
    writer: Option<MovieWriter>,
    /// What to add to the input's times to get the movie's.
    shift_ms: i64,
    /// When the last frame ends at the nominal rate, in the input's time.
    nominal_end_ms: i64,
    losses: LossPolicy,
}

impl VideoSink for MovieSink {
    const OTHER_TRACKS: OtherTracks = OtherTracks::CopyWithPreRoll;

    fn stored_format(format: &Format, options: &DecodeOptions) -> Format {
        let is_prores = options.container == Some(Container::QuickTime);
        let sampling = match format.sampling {
            _ if !is_prores => Sampling::Yuv420,
            Sampling::Yuv444 | Sampling::Rgb => Sampling::Yuv444,
            _ => Sampling::Yuv422,
        };
        let is_deep = format.depth > 8 || is_hdr(&format.colour);
        let has_ten_bits = is_prores || is_deep && options.codec != Some(VideoCodec::H264);
        let mut colour = stated_colour(format);
        // ProRes has no flag for the range, and RGB gets the one that all players expect.
        if is_prores || format.sampling == Sampling::Rgb {
            colour.range = Range::Limited;
        }
        if sampling != format.sampling {
            colour.siting = Siting::Left;
        }
        Format { sampling, depth: if has_ten_bits { 10 } else { 8 }, colour, ..*format }
    }

    fn warn_of_losses(info: &VideoInfo, options: &DecodeOptions) {
        let (own, stored) = (info.format, Self::stored_format(&info.format, options));
        let has_finer_chroma =
            matches!(own.sampling, Sampling::Yuv422 | Sampling::Yuv444 | Sampling::Rgb);
        if has_finer_chroma && stored.sampling == Sampling::Yuv420 {
            tracing::warn!(
                "the chroma becomes 4:2:0, which is what players take; .mov keeps all of it"
            );
        }
        if own.depth > stored.depth {
            tracing::warn!("{} bits become {}; .mkv keeps all of them", own.depth, stored.depth);
        }
    }

    fn new(options: SinkOptions) -> Self {
        Self { options, writer: None, shift_ms: 0, nominal_end_ms: 0, losses: LossPolicy::warn() }
    }

    fn write(
        &mut self,
        picture: &PictureRef,
        format: Format,
        packet: &CodedPacket,
        copied: Vec<CopiedPacket>,
    ) -> Result<()> {
        let time_ms = milliseconds(packet.time);
        let writer = match self.writer.take() {
            Some(writer) => writer,
            None => self.start(format, time_ms, &copied)?,
        };
        let writer = self.writer.insert(writer);
        self.losses.apply_to_all(&writer.take_lost())?;
        writer.write_copied(copied, self.shift_ms)?;
        writer.write_picture(picture, time_ms + self.shift_ms)?;
        self.nominal_end_ms = milliseconds(packet.time + packet.duration);
        Ok(())
    }

    fn finish(&mut self, Tail { mut copied, shown_until, span_end_ms }: Tail) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        // A picture that stands still past the end of the span does not make the movie longer.
        let limit_ms = span_end_ms.max(self.nominal_end_ms);
        copied.retain(|packet| packet.time_ms < limit_ms);
        let end_ms = shown_until.map_or(self.nominal_end_ms, milliseconds).min(limit_ms);
        let written = writer.write_copied(copied, self.shift_ms);
        let finished = writer.finish(end_ms + self.shift_ms);
        self.losses.apply_to_all(&writer.take_lost())?;
        written.and(finished)
    }

    fn frames_written(&self) -> Option<u64> {
        self.writer.as_ref().map(MovieWriter::frames_written)
    }
}

impl MovieSink {
    /// Starts the movie with its first frame, or with the sound before that among the `copied` packets.
    fn start(
        &mut self,
        format: Format,
        time_ms: i64,
        copied: &[CopiedPacket],
    ) -> Result<MovieWriter> {
        let SinkOptions { file, info, metadata, shift_ms, threads, decode } = &mut self.options;
        // Sound at a negative time in Matroska is not played there either.
        let earliest_ms = copied.first().map_or(time_ms, |first| first.time_ms.max(-*shift_ms));
        self.shift_ms =
            if time_ms - earliest_ms > MAX_PRIMING_MS { -earliest_ms } else { -time_ms };
        for chapter in &mut metadata.chapters {
            chapter.start_ms += self.shift_ms - *shift_ms;
        }
        self.losses.apply_to_all(&metadata.dropped)?;
        if info.icc_profile.is_some() {
            self.losses.apply(&Loss::IccProfile)?;
        }
        let codec = match (decode.container, decode.codec) {
            (Some(Container::QuickTime), _) => MovieCodec::ProRes,
            (_, Some(VideoCodec::Hevc)) => MovieCodec::Hevc,
            _ if format.depth > 8 => MovieCodec::Hevc,
            _ => MovieCodec::H264,
        };
        let crf = decode.crf.unwrap_or(DecodeOptions::DEFAULT_CRF);
        let matrix = Some(matrix_code(info, &format, codec));
        let stated = Stated { matrix, ..Stated::all(&format.colour) };
        let info = VideoInfo { format, stated, ..info.clone() };
        MovieWriter::new(file, &info, metadata, MovieOptions { codec, crf, threads: *threads })
    }
}

/// The colour of `format` with nothing left unspecified. Players guess a missing tag from the
/// picture's size or from the other tags, and each in its own way. These are the tags with which
/// they show the picture as Ondine does.
fn stated_colour(format: &Format) -> Colour {
    let mut colour = format.colour;
    let is_wide = colour.matrix == Matrix::Bt2020 || colour.primaries == Colour::HDR10.primaries;
    let usual = match format.sampling {
        _ if is_wide => Colour { transfer: Colour::BT709.transfer, ..Colour::HDR10 },
        Sampling::Rgb => Colour::SRGB,
        _ => Colour::BT709,
    };
    if colour.primaries == UNSPECIFIED {
        colour.primaries = usual.primaries;
    }
    if colour.transfer == UNSPECIFIED {
        colour.transfer = usual.transfer;
    }
    if format.sampling == Sampling::Grey {
        colour.matrix = usual.matrix;
    }
    colour
}

/// The H.273 number to tag the matrix of `stored` with. The source's own is kept where its samples
/// are, since it may be one that [`Matrix`] lacks.
fn matrix_code(source: &VideoInfo, stored: &Format, codec: MovieCodec) -> u8 {
    let is_kept = source.format.colour.matrix == stored.colour.matrix
        && !matches!(source.format.sampling, Sampling::Grey | Sampling::Rgb);
    let stated = source.stated.matrix.filter(|_| is_kept);
    let code = stated.unwrap_or(stored.colour.matrix as u8);
    // BT.601 has two numbers. ProRes allows only this one, and more players know it.
    let is_free = stated.is_none() || codec == MovieCodec::ProRes;
    if is_free && code == Matrix::Bt470Bg as u8 { Matrix::Smpte170M as u8 } else { code }
}
