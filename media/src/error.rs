//! What can go wrong with a file.

use std::io;
use std::path::{Path, PathBuf};

/// The result of reading or writing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or write video. Each message gives the cause and, where there is one, the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it")]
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
        "{} is not a video or an image that can be read, or its start is damaged or cut short ({detail}); raw frames need --size and --pixel-format",
        input_name(path)
    )]
    NotVideo { path: PathBuf, detail: String },
    #[error("{} has no video, only {holds}", input_name(path))]
    NoVideo { path: PathBuf, holds: &'static str },
    #[error("{} has no frames", input_name(path))]
    NoFrames { path: PathBuf },
    #[error(
        "{} holds {codec} video, not Ondine; make an Ondine file with `ondine encode`",
        input_name(path)
    )]
    NotOndine { path: PathBuf, codec: String },
    #[error("{}: {detail}", input_name(path))]
    Unsupported { path: PathBuf, detail: String },
    #[error("{}: {source}", input_name(path))]
    Picture { path: PathBuf, source: ondine_codec::Error },
    /// Readers give this in place of the end, after every whole frame.
    #[error("{} is cut short or damaged: {detail}", input_name(path))]
    Cut { path: PathBuf, detail: String },
    /// Unlike a cut, this leaves some of the input unread.
    #[error("{} is damaged, and what follows cannot be reached: {detail}", input_name(path))]
    Broken { path: PathBuf, detail: String },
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
    #[error("{} has a crop in its container, which a joined file cannot keep", path.display())]
    JoinCropped { path: PathBuf },
    /// A frame has more chroma or depth than the output was started with.
    #[error("the video's format widens in mid-file")]
    FormatWidens,
    #[error("out of memory")]
    OutOfMemory,
    #[error("cannot write {}: {detail}", output_name(path))]
    Output { path: PathBuf, detail: String },
    #[error("the picture's size or format changed, which a Y4M file cannot hold")]
    SizeChanged,
    #[error("cannot convert {0}")]
    Conversion(String),
    #[error("a lossless copy cannot keep {0}; add --allow-dropping to go on without")]
    WouldDrop(String),
    #[error(
        "--chroma would resample the picture, which is not lossless; leave out one of the two options"
    )]
    LosslessChroma,
    #[error("{} ends before --start; its last frame is at {:.3} s", input_name(path), last.as_secs_f64())]
    StartPastEnd { path: PathBuf, last: std::time::Duration },
    #[error("cannot join {} and {}: {detail}", first.display(), second.display())]
    Join { first: PathBuf, second: PathBuf, detail: &'static str },
    #[error("{0} needs FFmpeg, which this build leaves out; build with the default features")]
    NoFfmpeg(String),
    #[error("interrupted before the first frame; nothing was written")]
    Stopped,
    #[error(transparent)]
    Codec(#[from] ondine_codec::Error),
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Read { path: path.into(), source }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        |source| Self::Write { path: path.into(), source }
    }

    /// Gives a failure to write to an unnamed stream the name of its file.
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

fn output_name(path: &Path) -> std::borrow::Cow<'_, str> {
    if path == "-" { "standard output".into() } else { path.to_string_lossy() }
}

fn input_name(path: &Path) -> std::borrow::Cow<'_, str> {
    if path == "-" { "standard input".into() } else { path.to_string_lossy() }
}
