//! Advice for errors in reading and writing files.

use ondine_media::Error;
use ondine_media::error::{
    ContainerDamage, Corruption, JoinMismatch, OutputError, Unsupported, Y4mHeaderError,
};

use super::Cure;

/// The allocator prints this too, when it has no memory to build a message with.
pub const OUT_OF_MEMORY: &str = "allow more memory, or use fewer --threads or smaller pictures";

pub fn cure(error: &Error) -> Option<Cure> {
    let advice = match error {
        Error::NotVideo { .. } => {
            "if it holds raw frames, give it to `ondine encode` with --size and --pixel-format"
        }
        Error::NotOndine { .. } => "make an Ondine file with `ondine encode`",
        Error::Unsupported { cause, .. } => unsupported(cause)?,
        Error::Cut {
            cause: Corruption::Container(ContainerDamage::NeverFinished),
            after: None,
            ..
        } => "encode it again",
        Error::StartPastEnd { .. } => "give an earlier --start",
        Error::WouldDrop(_) => "add --allow-dropping to go on without",
        Error::LosslessChroma => "leave out either --chroma or --lossless",
        Error::Output { cause, .. } => output(cause)?,
        Error::Join { mismatch: JoinMismatch::Overlap, .. } => "leave one out",
        Error::NoFfmpeg(_) => "build with the default features",
        Error::Exists { .. } => "add --force to replace it",
        Error::OutputIsInput { .. } => "name another output",
        Error::OutputTwice { .. } => "give each its own",
        Error::OutputIsTerminal { .. } => "pipe the video into a program, or name a file",
        Error::RecordingName { .. } => "end it with .y4m or .mkv, or give - for a Y4M pipe",
        Error::JoinCropped { .. } => "apply the crop first, with `ondine encode --lossless`",
        Error::JoinPreRoll { .. } => "apply the cut first, with `ondine encode --lossless`",
        Error::OutOfMemory => OUT_OF_MEMORY,
        _ => return None,
    };
    Some(advice.into())
}

fn unsupported(cause: &Unsupported) -> Option<&'static str> {
    Some(match cause {
        Unsupported::AvifOrHeif => "convert it to PNG",
        Unsupported::PixelFormat(_) => "`ffmpeg -pix_fmts` lists them",
        Unsupported::PcmInPlaylist => "encode each file alone, and join them",
        Unsupported::PipeIsNotY4m => {
            "make it with `ffmpeg -i FILE -f yuv4mpegpipe -`, or name the file"
        }
        Unsupported::NoKeyFrame => "cut it from its source again, with `ondine encode --start`",
        Unsupported::PipeCannotRewind => "name a file",
        Unsupported::Y4mHeader(Y4mHeaderError::MixedFields) => "change it to It, Ib or Ip",
        _ => return None,
    })
}

fn output(cause: &OutputError) -> Option<&'static str> {
    Some(match cause {
        OutputError::UnknownKind => {
            "end the name with .y4m, .png or .mkv, or give - for a Y4M pipe"
        }
        OutputError::NotMatroska => "end the name with .mkv",
        OutputError::FrameTooLarge { .. } => "choose a lossy rate",
        OutputError::Ffv1Format { .. } => "decode to .y4m or .png",
        OutputError::PredictedPyroWave => "leave out --keyframes, or end the name with .mkv",
        OutputError::ReplayNeedsFile => "give a name such as clip.mkv",
        OutputError::PyroWave(_) => "a .mkv file can hold it",
        _ => return None,
    })
}
