//! Writing pictures to a file as they are shown by a player, or as they are captured.

mod capture;
#[cfg(feature = "ffmpeg")]
mod capture_file;
#[cfg(feature = "ffmpeg")]
mod matroska;
#[cfg(feature = "ffmpeg")]
mod replay;
#[cfg(feature = "ffmpeg")]
mod replay_buffer;

use std::path::Path;
use std::time::Duration;

use ondine_codec::{Backend, PictureRef};

pub use self::capture::{CaptureInfo, Captured, CapturedFrame};
#[cfg(feature = "ffmpeg")]
pub use self::{
    capture_file::CaptureFile,
    replay::{Replay, ReplayEvent, ReplayOptions},
};
use crate::fixed_format::FixedFormat;
use crate::{Error, Orientation, OutputFile, Outputs, Ratio, Result, Y4mWriter, y4m};

/// A Y4M recording that is shorter than the real time by at most this, or a tenth, gets no warning.
const MAX_UNREPORTED_SHORTFALL: Duration = Duration::from_millis(500);

/// A file of the pictures that a player shows: a plain list of them in Y4M or, if the name ends
/// with `.mkv`, lossless Ondine video with their times.
pub struct Recording {
    file: OutputFile,
    writer: Writer,
    video: Video,
    frames: u64,
    last_time: Duration,
}

/// What is known of the video before its first picture.
#[derive(Clone, Copy)]
struct Video {
    rate: Ratio,
    pixel_aspect: Ratio,
    orientation: Orientation,
}

#[allow(clippy::large_enum_variant, reason = "a player has one")]
enum Writer {
    Y4m(Option<Y4mWriter<OutputFile>>, FixedFormat),
    #[cfg(feature = "ffmpeg")]
    Matroska(matroska::Writer),
}

impl Recording {
    /// Starts the file `path` among a job's `outputs`. The `backend` codes a Matroska file's
    /// frames.
    #[cfg_attr(
        not(feature = "ffmpeg"),
        expect(unused_variables, reason = "only Matroska is coded")
    )]
    pub fn create(outputs: &mut Outputs, path: &Path, backend: &Backend) -> Result<Self> {
        let extension = path.extension().map(|extension| extension.to_ascii_lowercase());
        let writer = match extension.as_ref().map(|extension| extension.to_str()) {
            #[cfg(feature = "ffmpeg")]
            Some(Some("mkv")) => Writer::Matroska(matroska::Writer::new(backend)),
            #[cfg(not(feature = "ffmpeg"))]
            Some(Some("mkv")) => {
                return Err(Error::NoFfmpeg(crate::error::NeedsFfmpeg::WritingMatroska));
            }
            // A named pipe or a device may have any name.
            Some(other) if other != Some("y4m") && (path.is_file() || !path.exists()) => {
                return Err(Error::RecordingName { path: path.into() });
            }
            _ => Writer::Y4m(None, FixedFormat::new(None, "a .mkv recording keeps each as it is")),
        };
        let (rate, orientation) = (Ratio::DEFAULT_RATE, Orientation::default());
        let video = Video { rate, pixel_aspect: Ratio::ONE, orientation };
        let file = outputs.create_binary(path)?;
        Ok(Self { file, writer, video, frames: 0, last_time: Duration::ZERO })
    }

    /// Sets the nominal rate and the shape. The file takes those that its first picture has.
    pub fn describe(&mut self, rate: Ratio, pixel_aspect: Ratio, orientation: Orientation) {
        if self.frames == 0 {
            self.video = Video { rate, pixel_aspect, orientation };
        }
    }

    /// Adds a picture that was shown at `time` after the first.
    pub fn write(&mut self, picture: &PictureRef, time: Duration) -> Result<()> {
        match &mut self.writer {
            Writer::Y4m(writer, fixed_format) => {
                let Video { rate, pixel_aspect, .. } = self.video;
                let writer = writer
                    .get_or_insert_with(|| Y4mWriter::new(self.file.clone(), rate, pixel_aspect));
                let picture = fixed_format.convert(
                    picture,
                    y4m::stored_format(picture.format()),
                    self.frames,
                )?;
                writer.write(&picture).map_err(|error| error.naming(self.file.path()))?;
            }
            #[cfg(feature = "ffmpeg")]
            Writer::Matroska(writer) => writer.write(&self.file, self.video, picture, time)?,
        }
        (self.frames, self.last_time) = (self.frames + 1, time);
        Ok(())
    }

    /// Ends the file after the last picture has shown for `held`. One with no picture is removed.
    pub fn finish(self, outputs: &mut Outputs, held: Duration) -> Result<()> {
        let Self { file, writer, video, frames, last_time } = self;
        let end = last_time + held.max(video.rate.time_of(1));
        match writer {
            _ if frames == 0 => outputs.discard(file),
            Writer::Y4m(..) => {
                let listed = video.rate.time_of(frames);
                if end > listed + (listed / 10).max(MAX_UNREPORTED_SHORTFALL) {
                    tracing::warn!(
                        "Y4M has no times, so the frames of {:.1} s play in {:.1} s; a .mkv recording keeps them",
                        end.as_secs_f64(),
                        listed.as_secs_f64()
                    );
                }
            }
            #[cfg(feature = "ffmpeg")]
            Writer::Matroska(writer) => writer.finish(last_time, end - video.rate.time_of(1))?,
        }
        Ok(())
    }
}
