//! Decoding to FFV1 or raw video in Matroska, which keeps the times, the other tracks and the tags.

use ondine_codec::{Format, PictureRef};

use super::options::{DecodeOptions, VideoCodec};
use super::video::{SinkOptions, VideoSink};
use crate::ffmpeg::{CopiedPacket, Ffv1Writer, Muxer, RawWriter};
use crate::read_options::OtherTracks;
use crate::time::milliseconds;
use crate::transcode::selection::Tail;
use crate::{CodedPacket, Converter, Result, Stated, VideoInfo};

pub struct MatroskaSink {
    options: SinkOptions,
    converter: Converter,
    /// `None` until the first picture.
    writer: Option<Writer>,
}

enum Writer {
    Ffv1(Ffv1Writer),
    Raw(RawWriter),
}

impl VideoSink for MatroskaSink {
    const OTHER_TRACKS: OtherTracks = OtherTracks::Copy;

    fn stored_format(format: &Format, _: &DecodeOptions) -> Format {
        *format
    }

    /// The file keeps everything in a [`VideoInfo`].
    fn warn_of_losses(_: &VideoInfo, _: &DecodeOptions) {}

    fn new(options: SinkOptions) -> Self {
        Self { options, converter: Converter::default(), writer: None }
    }

    fn write(
        &mut self,
        picture: &PictureRef,
        format: Format,
        packet: &CodedPacket,
        copied: Vec<CopiedPacket>,
    ) -> Result<()> {
        let picture = self.converter.convert(picture, format)?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            empty => empty.insert(start(&self.options, format)?),
        };
        let time_ms = milliseconds(packet.time) + self.options.shift_ms;
        writer.muxer().write_copied(copied, self.options.shift_ms)?;
        match writer {
            Writer::Ffv1(writer) => writer.write(&picture, time_ms),
            Writer::Raw(writer) => writer.write(&picture, time_ms),
        }
    }

    fn finish(&mut self, tail: Tail) -> Result<()> {
        let (Some(Writer::Ffv1(Ffv1Writer { mut muxer, .. }))
        | Some(Writer::Raw(RawWriter { mut muxer, .. }))) = self.writer.take()
        else {
            return Ok(());
        };
        muxer.write_copied(tail.copied, self.options.shift_ms)?;
        muxer.finish()
    }
}

impl Writer {
    fn muxer(&mut self) -> &mut Muxer {
        let (Self::Ffv1(Ffv1Writer { muxer, .. }) | Self::Raw(RawWriter { muxer, .. })) = self;
        muxer
    }
}

fn start(options: &SinkOptions, format: Format) -> Result<Writer> {
    let SinkOptions { file, info, metadata, threads, decode, .. } = options;
    // The input's tags describe its first frame. If that was grey they state no matrix, which the
    // wider format needs.
    let is_widened = format.sampling != info.format.sampling;
    let stated = if is_widened { Stated::all(&format.colour) } else { info.stated };
    let info = VideoInfo { format, stated, ..info.clone() };
    match decode.codec {
        Some(VideoCodec::Raw) => RawWriter::new(file, &info, metadata).map(Writer::Raw),
        _ => {
            Ffv1Writer::new(file, &info, metadata, threads.map_or(0, usize::from)).map(Writer::Ffv1)
        }
    }
}
