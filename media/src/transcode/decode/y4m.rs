//! Decoding to Y4M, which holds only the pictures, at a constant rate.

use std::path::PathBuf;

use ondine_codec::{Format, PictureRef, Sampling};

use super::frames::warn_of_lost_orientation;
use super::options::DecodeOptions;
use super::video::{SinkOptions, VideoSink};
use crate::ffmpeg::CopiedPacket;
use crate::read_options::OtherTracks;
use crate::transcode::constant_rate::ConstantRateCheck;
use crate::transcode::selection::Tail;
use crate::{CodedPacket, Converter, OutputFile, Result, VideoInfo, Y4mWriter, y4m};

pub struct Y4mSink {
    path: PathBuf,
    writer: Y4mWriter<OutputFile>,
    converter: Converter,
    rate_check: ConstantRateCheck,
}

impl VideoSink for Y4mSink {
    const OTHER_TRACKS: OtherTracks = OtherTracks::Discard;

    fn stored_format(format: &Format, _: &DecodeOptions) -> Format {
        y4m::stored_format(format)
    }

    fn warn_of_losses(info: &VideoInfo, _: &DecodeOptions) {
        warn_of_lost_orientation(info);
        if info.format.sampling == Sampling::Rgb {
            tracing::warn!(
                "Y4M has no RGB, so this becomes 4:4:4; .mkv and .png keep the very samples"
            );
        }
    }

    fn new(SinkOptions { file, info, .. }: SinkOptions) -> Self {
        Self {
            path: file.path().into(),
            writer: Y4mWriter::new(file, info.rate, info.pixel_aspect).with_scan(info.scan),
            converter: Converter::default(),
            rate_check: ConstantRateCheck::new(info.rate, "Y4M"),
        }
    }

    fn write(
        &mut self,
        picture: &PictureRef,
        format: Format,
        packet: &CodedPacket,
        _: Vec<CopiedPacket>,
    ) -> Result<()> {
        self.rate_check.check(packet);
        let picture = self.converter.convert(picture, format)?;
        self.writer.write(&picture).map_err(|error| error.naming(&self.path))
    }

    /// Y4M has no end of its own, and the file holds nothing back.
    fn finish(&mut self, _: Tail) -> Result<()> {
        Ok(())
    }
}
