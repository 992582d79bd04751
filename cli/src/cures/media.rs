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
        Error::CopyCropped { .. } => "apply the crop first, with `ondine encode --lossless`",
        Error::CopyPreRoll { .. } => "apply the cut first, with `ondine encode --lossless`",
        Error::NoEncoder { name } => missing_encoder(name),
        Error::OutOfMemory => OUT_OF_MEMORY,
        _ => return None,
    };
    Some(advice.into())
}

fn missing_encoder(name: &str) -> &'static str {
    match name {
        _ if cfg!(windows) => {
            "decode to .mov or .mkv, or see docs/windows.md for DLLs that have it"
        }
        "libx265" => "use an FFmpeg that has it, add --codec h264, or decode to .mov",
        "libx264" => "use an FFmpeg that has it, or decode to .mov",
        _ => "use an FFmpeg that has it",
    }
}

fn unsupported(cause: &Unsupported) -> Option<&'static str> {
    Some(match cause {
        Unsupported::AvifOrHeif => "convert it to PNG",
        Unsupported::PixelFormat(_) => "`ffmpeg -pix_fmts` lists them",
        Unsupported::PcmInPlaylist => "encode each file alone, and join them",
        Unsupported::PipeFormat => {
            "make it with `ffmpeg -i FILE -c copy -f matroska -`, or name the file"
        }
        Unsupported::NoKeyFrame => "cut it from its source again, with `ondine cut`",
        Unsupported::PipeCannotRewind => "name a file",
        Unsupported::Y4mHeader(Y4mHeaderError::MixedFields) => "change it to It, Ib or Ip",
        _ => return None,
    })
}

fn output(cause: &OutputError) -> Option<&'static str> {
    Some(match cause {
        OutputError::UnknownKind => {
            "end the name with .mp4, .mov, .mkv, .y4m or .png, or give - for a pipe"
        }
        OutputError::OtherKind => "leave out --format, or change the name",
        OutputError::CodecNotHeld => "h264 and hevc go in .mp4, and ffv1 and raw in Matroska",
        OutputError::NoRateFactor => "leave out --crf, or end the name with .mp4",
        OutputError::MovieInPipe => "name a file, or give a pipe --format matroska",
        OutputError::LongPause { .. } => "decode each side of it, with --start and --duration",
        OutputError::NotMatroska => "end the name with .mkv",
        OutputError::FrameTooLarge { .. } => "choose a lossy rate",
        OutputError::Ffv1Format { .. } => "decode to .y4m or .png",
        OutputError::PredictedPyroWave => "leave out --keyframes, or end the name with .mkv",
        OutputError::ReplayNeedsFile => "give a name such as clip.mkv",
        OutputError::PyroWave(_) => "a .mkv file can hold it",
        _ => return None,
    })
}
