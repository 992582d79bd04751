//! What a decode is asked for, and the kind of file that follows from it.

use std::path::Path;

use crate::error::OutputError;
use crate::transcode::job::Span;
use crate::transcode::selection::StartInPause;

/// How to decode.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecodeOptions {
    /// The part to decode.
    pub span: Span,
    /// The kind of file, for an output whose name does not say. A pipe is otherwise Y4M.
    pub container: Option<Container>,
    /// The video's codec, in place of the one that the container usually gets.
    pub codec: Option<VideoCodec>,
    /// The constant rate factor of H.264 or HEVC, in place of [`DecodeOptions::DEFAULT_CRF`].
    pub crf: Option<u8>,
}

/// A kind of file that video is decoded to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// Only the pictures, at a constant rate.
    Y4m,
    /// FFV1 or raw video, with everything else.
    Matroska,
    /// H.264 or HEVC, with AAC.
    Mp4,
    /// ProRes, with PCM.
    QuickTime,
    /// One image, or numbered ones.
    Png,
}

/// A codec for a container that holds more than one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VideoCodec {
    /// In MP4, where it is usual for video of 8 bits that is not HDR.
    H264,
    /// In MP4, where it is usual for any other video.
    Hevc,
    /// In Matroska, where it is usual for a name that ends with `.mkv`.
    Ffv1,
    /// In Matroska, where it is usual for any other pipe.
    Raw,
}

impl DecodeOptions {
    /// At this constant rate factor, a loss is hard to see.
    pub const DEFAULT_CRF: u8 = 18;

    /// Returns the container for `output`, and these options with their defaults filled in.
    pub(super) fn resolved(self, output: &Path) -> Result<(Container, Self), OutputError> {
        // Standard output, a named pipe or a device.
        let is_stream = output == "-" || output.exists() && !output.is_file();
        let container = match (Container::named_by(output), self.container) {
            (Some(named), Some(given)) if named != given => return Err(OutputError::OtherKind),
            (Some(container), _) | (_, Some(container)) => container,
            _ if is_stream && output.extension().is_none() => Container::Y4m,
            _ => return Err(OutputError::UnknownKind),
        };
        if self.codec.is_some_and(|codec| codec.container() != container) {
            return Err(OutputError::CodecNotHeld);
        } else if self.crf.is_some() && container != Container::Mp4 {
            return Err(OutputError::NoRateFactor);
        } else if is_stream && !output.is_dir() && container.is_movie() {
            return Err(OutputError::MovieInPipe);
        }
        let wants_speed = is_stream && self.container == Some(Container::Matroska);
        let codec = self.codec.or(wants_speed.then_some(VideoCodec::Raw));
        Ok((container, Self { container: Some(container), codec, ..self }))
    }

    /// A movie is made to be watched and not to be joined, so it shows the whole of its span.
    pub(super) fn start_in_pause(&self) -> StartInPause {
        match self.container.is_some_and(Container::is_movie) {
            true => StartInPause::ShowingFrame,
            false => StartInPause::NextFrame,
        }
    }
}

impl Container {
    fn is_movie(self) -> bool {
        matches!(self, Self::Mp4 | Self::QuickTime)
    }

    fn named_by(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_ascii_lowercase().to_str()? {
            "y4m" => Self::Y4m,
            "mkv" => Self::Matroska,
            "mp4" => Self::Mp4,
            "mov" => Self::QuickTime,
            "png" => Self::Png,
            _ => return None,
        })
    }
}

impl VideoCodec {
    fn container(self) -> Container {
        match self {
            Self::H264 | Self::Hevc => Container::Mp4,
            Self::Ffv1 | Self::Raw => Container::Matroska,
        }
    }
}
