//! Why pictures cannot be converted, or a file cannot be made of them.

use ondine_codec::Sampling;

use super::{BoxedError, FfmpegError};

/// Why an output cannot be made, when the system is not at fault.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OutputError {
    #[error("its name does not say what kind of file to decode to")]
    UnknownKind,
    #[error("its name says another kind of file than the one that was asked for")]
    OtherKind,
    #[error("that kind of file does not take the codec that was asked for")]
    CodecNotHeld,
    #[error("only MP4 has a constant rate factor")]
    NoRateFactor,
    #[error("MP4 and QuickTime need a regular file, since their index is written last")]
    MovieInPipe,
    #[error("a track pauses for more than {hours} hours, which MP4 and QuickTime cannot hold")]
    LongPause { hours: u32 },
    #[error("Ondine video is kept in Matroska")]
    NotMatroska,
    #[error("a frame of {bytes} bytes is over Matroska's limit of 256 MiB")]
    FrameTooLarge { bytes: usize },
    #[error("FFV1 refuses {depth}-bit {sampling:?} ({cause})")]
    Ffv1Format { depth: u8, sampling: Sampling, cause: FfmpegError },
    #[error("PyroWave cannot predict one frame from another")]
    PredictedPyroWave,
    #[error("a replay is saved as files, and this is not one")]
    ReplayNeedsFile,
    /// A `.pwv` file cannot hold this format or rate.
    #[error(transparent)]
    PyroWave(ondine_codec::Error),
    #[error(transparent)]
    Ffmpeg(FfmpegError),
}

/// Why pictures or sound cannot be brought to another format.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConversionError {
    /// FFmpeg has no pixel format for such pictures.
    #[error("cannot convert {depth}-bit {sampling:?} pictures")]
    NoPixelFormat { depth: u8, sampling: Sampling },
    /// The two names are those of FFmpeg's pixel formats.
    #[error("cannot convert {from} to {to}: {cause}")]
    Scaling { from: &'static str, to: &'static str, cause: FfmpegError },
    #[error("cannot convert the picture to PNG: {0}")]
    Png(BoxedError),
    #[error("cannot convert the sound: {0}")]
    Audio(FfmpegError),
}

/// Why two files cannot become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JoinMismatch {
    #[error("they overlap in their source")]
    Overlap,
    #[error("their audio or subtitle tracks differ")]
    Tracks,
    #[error("their rotation or pixel aspect differs")]
    Shape,
    #[error("their field order, ICC profile or mastering display differs")]
    Display,
}
