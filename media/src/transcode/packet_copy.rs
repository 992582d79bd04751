//! Copying the packets of an Ondine file into another, as `cut` and `join` do.

use std::path::Path;
use std::time::Duration;

use ondine_codec::Verifier;

use super::job::Job;
use super::report::{EndReason, Report};
use super::selection::{Selected, Selection};
use crate::ffmpeg::Muxer;
use crate::info::ONDINE_CODEC;
use crate::time::milliseconds;
use crate::{Coded, CodedReader, Error, Result};

/// Refuses PyroWave, and a container that changes how the video shows in a way that a copy would lose.
pub fn check(reader: CodedReader) -> Result<CodedReader> {
    let path = &reader.cursor.path;
    if reader.info.codec != ONDINE_CODEC {
        return Err(Error::NotOndine { path: path.clone(), codec: reader.info.codec });
    } else if reader.is_cropped() {
        return Err(Error::CopyCropped { path: path.clone() });
    }
    reader.cursor.peek().map_or(Ok(()), |first| check_shows_all(path, first))?;
    Ok(reader)
}

/// Refuses a frame that is predicted from hidden ones.
fn check_shows_all(path: &Path, frame: &Coded) -> Result<()> {
    if frame.pre_roll.is_empty() { Ok(()) } else { Err(Error::CopyPreRoll { path: path.into() }) }
}

/// Writes all of `selection`, `shift_ms` later than its own times, and checks each frame on the way.
pub fn copy(
    mut selection: Selection<Coded>,
    shift_ms: i64,
    muxer: &mut Muxer,
    report: &mut Report,
    job: &Job,
) -> EndReason {
    let (path, mut verifier) = (selection.path().to_owned(), Verifier::default());
    let written = std::iter::from_fn(|| selection.read()).try_for_each(|selected| {
        let Selected { mut frame, copied, .. } = selected;
        check_shows_all(&path, &frame.content)?;
        let time_ms = milliseconds(frame.time) + shift_ms;
        muxer.write_copied(copied, shift_ms)?;
        muxer.write_video(frame.bytes(), time_ms)?;
        (frame.number, frame.time) =
            (report.progress.frames, Duration::from_millis(time_ms.max(0) as u64));
        let damage =
            frame.damage(&mut verifier).map(|damage| format!("{damage}, in {}", path.display()));
        report.count(&frame, frame.parameters().format, frame.bytes().len(), damage);
        (job.progress)(&report.progress);
        Ok(())
    });
    let (tail, ending) = selection.finish(written, |_| Ok(()));
    ending.or_failure(muxer.write_copied(tail.copied, shift_ms))
}

/// Completes a piece in whose span no frame starts. That is no error: a script that cuts a
/// variable-rate capture into pieces of equal length may put one wholly within a pause, and `join`
/// still needs that piece.
pub fn mark_empty(muxer: &mut Muxer) -> Result<()> {
    tracing::warn!("no frame starts in that span, so the piece is empty");
    // FFmpeg cannot open a file with no block at all, but it skips a block that is empty.
    muxer.write_video(&[], 0)
}
