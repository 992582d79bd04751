//! A recording as lossless Ondine video, which keeps each picture's time and format.

use std::time::Duration;

use ondine_codec::{Backend, PictureRef, Rate, Syntax};

use super::Video;
use crate::cursor::milliseconds;
use crate::ffmpeg::{Extras, Muxer};
use crate::transcode::Lane;
use crate::{OutputFile, Result, VideoInfo};

/// A shorter wait after the last picture is the player closing, and not a screen standing still.
const SHORTEST_HOLD: Duration = Duration::from_millis(100);

pub struct Writer {
    backend: Backend,
    lane: Lane,
    /// The muxer waits for the first picture, which gives its format.
    muxer: Option<Muxer>,
    last_packet: Vec<u8>,
}

impl Writer {
    pub fn new(backend: &Backend) -> Self {
        let (lane, muxer, last_packet) = Default::default();
        Self { backend: backend.clone(), lane, muxer, last_packet }
    }

    pub(super) fn write(
        &mut self,
        file: &OutputFile,
        Video { rate, pixel_aspect, orientation }: Video,
        picture: &PictureRef,
        time: Duration,
    ) -> Result<()> {
        let (packet, parameters) =
            self.lane.code(picture, &self.backend, Syntax::Ondine, Rate::Lossless)?;
        let muxer = match &mut self.muxer {
            Some(muxer) => muxer,
            empty => {
                let info = VideoInfo::new("ondine", parameters.format, rate);
                let info = VideoInfo { pixel_aspect, orientation, ..info };
                empty.insert(Muxer::for_ondine(file, &parameters, &info, &Extras::default())?)
            }
        };
        self.last_packet = packet;
        muxer.write_video(&self.last_packet, milliseconds(time))
    }

    /// Players end a video one nominal frame after its last, so a picture that has stood still
    /// since `shown` is written again at `until`.
    pub fn finish(self, shown: Duration, until: Duration) -> Result<()> {
        let Some(mut muxer) = self.muxer else { return Ok(()) };
        if until >= shown + SHORTEST_HOLD {
            muxer.write_video(&self.last_packet, milliseconds(until))?;
        }
        muxer.finish()
    }
}
