//! Committing or keeping a command's files, once it has succeeded or failed.

use ondine_media::Outputs;

use crate::terminal::{Kept, is_closed_pipe};

/// Replaces the old files if `result` is success. Otherwise its error says where the new ones are.
pub fn settle(outputs: Outputs, result: anyhow::Result<()>) -> anyhow::Result<()> {
    let Err(error) = result else { return Ok(outputs.commit()?) };
    let files = outputs.keep();
    if files.is_empty() {
        return Err(error);
    }
    let kept = Kept(files);
    // A closed pipe ends the command without an error message, so the files are named in a warning
    // instead.
    if is_closed_pipe(&error) {
        tracing::warn!("the pipe was closed; {kept}");
    }
    Err(error.context(kept))
}
