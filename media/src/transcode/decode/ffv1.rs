//! Decoding to FFV1 in Matroska, which keeps the times, the other tracks and the tags.

use ondine_codec::{Format, PictureRef};

use super::video::{SinkOptions, VideoSink};
use crate::ffmpeg::{CopiedPacket, Ffv1Writer};
use crate::read_options::OtherTracks;
use crate::time::milliseconds;
use crate::{CodedPacket, Result, Stated, VideoInfo};

pub struct Ffv1Sink {
    options: SinkOptions,
    /// `None` until the first picture.
    writer: Option<Ffv1Writer>,
}

impl VideoSink for Ffv1Sink {
    const OTHER_TRACKS: OtherTracks = OtherTracks::Copy;

    fn stored_format(format: &Format) -> Format {
        *format
    }

    /// The file keeps everything in a [`VideoInfo`].
    fn warn_of_losses(_: &VideoInfo) {}

    fn new(options: SinkOptions) -> Self {
        Self { options, writer: None }
    }

    fn write(
        &mut self,
        picture: &PictureRef,
        packet: &CodedPacket,
        copied: Vec<CopiedPacket>,
    ) -> Result<()> {
        let writer = match &mut self.writer {
            Some(writer) => writer,
            empty => empty.insert(start(&self.options, *picture.format())?),
        };
        writer.muxer.write_copied(copied, self.options.shift_ms)?;
        writer.write(picture, milliseconds(packet.time) + self.options.shift_ms)
    }

    fn finish(self, copied: Vec<CopiedPacket>) -> Result<()> {
        let Some(Ffv1Writer { mut muxer, .. }) = self.writer else { return Ok(()) };
        muxer.write_copied(copied, self.options.shift_ms)?;
        muxer.finish()
    }
}

fn start(options: &SinkOptions, format: Format) -> Result<Ffv1Writer> {
    let SinkOptions { file, info, metadata, threads, .. } = options;
    // The input's tags describe its first frame. If that was grey they state no matrix, which the
    // wider format needs.
    let is_widened = format.sampling != info.format.sampling;
    let stated = if is_widened { Stated::all(&format.colour) } else { info.stated };
    let info = VideoInfo { format, stated, ..info.clone() };
    Ffv1Writer::new(file, &info, metadata, threads.map_or(0, usize::from))
}
