//! What can go wrong with a file.
//!
//! An error says what happened, and carries the cause and the bad value. It gives no advice, which
//! is left to the program that knows what its user can change.

#![allow(missing_docs, reason = "each variant's message documents it")]

mod input;
mod loss;
mod output;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use input::{
    ContainerDamage, Corruption, FrameDamage, NotVideo, Unsupported, Y4mExpected, Y4mHeaderError,
};
pub use loss::Loss;
pub use output::{ConversionError, JoinMismatch, OutputError};

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of a library whose types are not a part of this crate's interface.
pub type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// A failure to read or write video.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot read {}: {source}", input_name(path))]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}", output_name(path))]
    Write { path: PathBuf, source: io::Error },
    #[error("cannot write the video: {0}")]
    Io(#[from] io::Error),
    #[error("{} is empty", input_name(path))]
    Empty { path: PathBuf },
    #[error(
        "{} is not a video or an image that can be read, or its start is damaged or cut short ({cause})",
        input_name(path)
    )]
    NotVideo { path: PathBuf, cause: NotVideo },
    #[error("{} has no video, only {}", input_name(path), if *has_audio { "audio" } else { "text or data" })]
    NoVideo { path: PathBuf, has_audio: bool },
    #[error("{} has no frames", input_name(path))]
    NoFrames { path: PathBuf },
    #[error("{} holds {codec} video, not Ondine", input_name(path))]
    NotOndine { path: PathBuf, codec: String },
    #[error("{}: {cause}", input_name(path))]
    Unsupported { path: PathBuf, cause: Unsupported },
    #[error("{}: {source}", input_name(path))]
    Picture { path: PathBuf, source: ondine_codec::Error },
    /// The file is truncated or has lost data, but all that remains of it could be read. A reader
    /// returns this instead of the end of the file, after every frame that it could recover.
    #[error("{} is cut short or damaged: {cause}{}", input_name(path), time_clause(*after))]
    Cut {
        path: PathBuf,
        cause: Corruption,
        /// The time of the last frame before the damage, where that is known.
        after: Option<Duration>,
    },
    /// Reading cannot get past the damage, so some of the file has not been read.
    #[error("{} is damaged, and what follows cannot be reached: {cause}", input_name(path))]
    Broken { path: PathBuf, cause: Corruption },
    #[error("{} exists", path.display())]
    Exists { path: PathBuf },
    #[error("{} is also the input, as {}", output_name(path), input_name(input))]
    OutputIsInput { path: PathBuf, input: PathBuf },
    #[error("{} and {} are the same file", output_name(other), output_name(path))]
    OutputTwice { path: PathBuf, other: PathBuf },
    #[error("cannot write video to {}, which is a terminal", output_name(path))]
    OutputIsTerminal { path: PathBuf },
    #[error("cannot replace {}: {source}; the new file is {}", path.display(), kept.display())]
    Replace { path: PathBuf, kept: PathBuf, source: io::Error },
    #[error("cannot tell what to record from the name {}", path.display())]
    RecordingName { path: PathBuf },
    #[error(
        "{} has frames less than a millisecond apart for so long that, in Matroska's whole milliseconds, they would fall behind its other tracks",
        input_name(path)
    )]
    FramesTooClose { path: PathBuf },
    #[error("{} has a crop in its container, which a copy of its frames cannot keep", path.display())]
    CopyCropped { path: PathBuf },
    #[error("{} is cut between key frames, and a copy cannot hide the frames before the cut", path.display())]
    CopyPreRoll { path: PathBuf },
    /// A frame has more chroma or depth than the output was started with.
    #[error("the video's format widens in mid-file")]
    FormatWidens,
    #[error("out of memory")]
    OutOfMemory,
    #[error("cannot write {}: {cause}", output_name(path))]
    Output { path: PathBuf, cause: OutputError },
    #[error("the picture's size or format changed, which a Y4M file cannot hold")]
    SizeChanged,
    #[error(transparent)]
    Conversion(#[from] ConversionError),
    #[error("a lossless copy cannot keep {0}")]
    WouldDrop(Loss),
    #[error("another chroma sampling would resample the picture, which is not lossless")]
    LosslessChroma,
    #[error("{} ends before the start that was asked for: its last frame is at {:.3} s", input_name(path), last.as_secs_f64())]
    StartPastEnd { path: PathBuf, last: Duration },
    #[error("{}: no frame starts in that span", input_name(path))]
    EmptySpan { path: PathBuf },
    #[error("cannot join {} and {}: {mismatch}", first.display(), second.display())]
    Join { first: PathBuf, second: PathBuf, mismatch: JoinMismatch },
    #[error("{0} needs FFmpeg, which this build leaves out")]
    NoFfmpeg(NeedsFfmpeg),
    #[error("this FFmpeg was built without the encoder {name}")]
    NoEncoder { name: &'static str },
    #[error("FFmpeg's encoder {name} failed: {cause}")]
    Encoder { name: &'static str, cause: FfmpegError },
    #[error("interrupted before the first frame; nothing was written")]
    Stopped,
    #[error(transparent)]
    Codec(#[from] ondine_codec::Error),
}

/// A failure inside FFmpeg's libraries.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct FfmpegError {
    /// The `AVERROR` code, unless FFmpeg only logged the failure and went on.
    pub code: Option<i32>,
    /// What FFmpeg logged about it, or else its description of the code.
    pub message: String,
}

/// What a build without FFmpeg was asked to do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NeedsFfmpeg {
    #[error("{}, being neither Y4M nor PNG,", .0.display())]
    Reading(PathBuf),
    #[error("resampling a picture")]
    Resampling,
    #[error("Matroska")]
    WritingMatroska,
}

impl Error {
    pub(crate) fn cut(path: &Path, cause: impl Into<Corruption>) -> Self {
        Self::Cut { path: path.into(), cause: cause.into(), after: None }
    }

    pub(crate) fn unsupported(path: &Path, cause: impl Into<Unsupported>) -> Self {
        Self::Unsupported { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn output(path: &Path, cause: OutputError) -> Self {
        Self::Output { path: path.into(), cause }
    }

    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Read { path: path.into(), source }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Write { path: path.into(), source }
    }

    /// Adds the file's name to an error from a writer that did not know it.
    pub(crate) fn naming(self, path: &Path) -> Self {
        match self {
            Self::Io(source) => Self::writing(path)(source),
            other => other,
        }
    }

    pub(crate) fn picture_in(path: &Path) -> impl Fn(ondine_codec::Error) -> Self {
        |source| Self::Picture { path: path.into(), source }
    }
}

fn time_clause(after: Option<Duration>) -> String {
    after.map_or(String::new(), |time| format!(", after {:.3} s", time.as_secs_f64()))
}

fn output_name(path: &Path) -> std::borrow::Cow<'_, str> {
    if path == "-" { "standard output".into() } else { path.to_string_lossy() }
}

fn input_name(path: &Path) -> std::borrow::Cow<'_, str> {
    if path == "-" { "standard input".into() } else { path.to_string_lossy() }
}
