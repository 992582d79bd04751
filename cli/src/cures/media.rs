//! Advice for errors in reading and writing files.

use ondine_media::Error;

use super::Cure;

/// The allocator prints this too, when it has no memory to build a message with.
pub const OUT_OF_MEMORY: &str = "allow more memory, or use fewer --threads or smaller pictures";

pub fn cure(error: &Error) -> Option<Cure> {
    let advice = match error {
        Error::Exists { .. } => "add --force to replace it",
        Error::OutputIsInput { .. } => "name another output",
        Error::OutputTwice { .. } => "give each its own",
        Error::OutputIsTerminal { .. } => "pipe the video into a program, or name a file",
        Error::RecordingName { .. } => "end it with .y4m or .mkv, or give - for a Y4M pipe",
        Error::JoinCropped { .. } => "apply the crop first, with `ondine encode --lossless`",
        Error::OutOfMemory => OUT_OF_MEMORY,
        _ => return None,
    };
    Some(advice.into())
}
