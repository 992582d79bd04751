//! A recording as lossless Ondine video, which keeps each picture's time and format.

use std::time::Duration;

use ondine_codec::{Backend, PictureRef, Rate, Syntax};

use super::Video;
use crate::ffmpeg::{Metadata, Muxer};
use crate::frame_encoder::{EncodedFrame, FrameEncoder};
use crate::info::ONDINE_CODEC;
use crate::time::milliseconds;
use crate::{OutputFile, Result, VideoInfo};

/// If the last picture showed for less than this, the player was simply closing, and the picture is
/// not repeated.
const MIN_HOLD: Duration = Duration::from_millis(100);

pub struct Writer {
    encoder: FrameEncoder,
    /// The muxer waits for the first picture, which gives its format.
    muxer: Option<Muxer>,
    last_packet: Vec<u8>,
}

impl Writer {
    pub fn new(backend: &Backend) -> Self {
        let encoder = FrameEncoder::new(backend, Syntax::Ondine, Rate::Lossless);
        Self { encoder, muxer: None, last_packet: Vec::new() }
    }

    pub(super) fn write(
        &mut self,
        file: &OutputFile,
        Video { rate, pixel_aspect, orientation }: Video,
        picture: &PictureRef,
        time: Duration,
    ) -> Result<()> {
        let EncodedFrame { packet, parameters } = self.encoder.encode(picture)?;
        let muxer = match &mut self.muxer {
            Some(muxer) => muxer,
            empty => {
                let info = VideoInfo::new(ONDINE_CODEC, parameters.format, rate);
                let info = VideoInfo { pixel_aspect, orientation, ..info };
                empty.insert(Muxer::for_ondine(file, &parameters, &info, &Metadata::default())?)
            }
        };
        self.last_packet = packet;
        muxer.write_video(&self.last_packet, milliseconds(time))
    }

    /// Players end a video one nominal frame after its last, so a picture that has stood still
    /// since `shown` is written again at `until`.
    pub fn finish(self, shown: Duration, until: Duration) -> Result<()> {
        let Some(mut muxer) = self.muxer else { return Ok(()) };
        if until >= shown + MIN_HOLD {
            muxer.write_video(&self.last_packet, milliseconds(until))?;
        }
        muxer.finish()
    }
}
