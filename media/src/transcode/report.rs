//! What a job did, and why it ended.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ondine_codec::Format;

use super::job::{Job, Progress};
use crate::{Error, Outputs, Result, Timed};

/// Damaged frames past this many are counted, and named only in the debug log.
const MAX_DAMAGE_WARNINGS: usize = 20;

/// The result of a job that wrote something, even if it then failed.
#[derive(Debug, Default)]
pub struct Report {
    /// How much was done.
    pub progress: Progress,
    /// The first frame's format.
    pub format: Option<Format>,
    /// The numbers of the frames that were damaged in the input.
    pub damaged: Vec<u64>,
    /// Why the job ended early or the input was not whole.
    pub error: Option<Error>,
    /// Whether the job was stopped, or failed, before the input's end.
    pub ended_early: bool,
    /// Where the frames are, if the job did not succeed and its output is not a pipe. An older file
    /// of the output's name is then unchanged.
    pub kept: Option<PathBuf>,
    first_time: Option<Duration>,
}

impl Report {
    pub(super) fn new(total: Option<Duration>) -> Self {
        Self { progress: Progress { total, ..Progress::default() }, ..Self::default() }
    }

    /// Counts a frame that has been dealt with.
    pub(super) fn count<T>(
        &mut self,
        frame: &Timed<T>,
        format: Format,
        bytes: usize,
        damage: Option<impl Display>,
    ) {
        if let Some(damage) = damage {
            self.damaged.push(frame.number);
            let (number, seconds) = (frame.number, frame.time.as_secs_f64());
            if self.damaged.len() <= MAX_DAMAGE_WARNINGS {
                tracing::warn!("frame {number}, at {seconds:.3} s, is damaged: {damage}");
            } else {
                tracing::debug!("frame {number}, at {seconds:.3} s, is damaged: {damage}");
            }
        }
        self.format.get_or_insert(format);
        let first_time = *self.first_time.get_or_insert(frame.time);
        self.progress.frames += 1;
        self.progress.coded_bytes += bytes as u64;
        self.progress.done = frame.time.saturating_sub(first_time) + frame.duration;
    }

    /// Commits, keeps or removes the `outputs`, according to how the job ended. A file with no
    /// frames is removed. An older file is replaced only if the whole input was converted and had
    /// no damage.
    pub(super) fn finish(mut self, outputs: Outputs, job: &Job, ending: EndReason) -> Result<Self> {
        (self.ended_early, self.error) = match ending {
            EndReason::Complete if self.damaged.is_empty() => {
                return outputs.commit().map(|()| self);
            }
            EndReason::Complete => (false, None),
            EndReason::Stopped => (true, None),
            // A write to a stalled pipe times out only after a stop, so the stop is the real
            // reason.
            EndReason::Failed(Error::Write { source, .. })
                if source.kind() == std::io::ErrorKind::TimedOut
                    && job.stop.load(Ordering::Relaxed) =>
            {
                (true, None)
            }
            // These leave no file. A lossless encode that meets a loss in mid-file must not leave
            // something that looks like a lossless copy, and a decode whose format widens starts
            // again.
            EndReason::Failed(error @ (Error::WouldDrop(_) | Error::FormatWidens)) => {
                return Err(error);
            }
            EndReason::Failed(error) => (true, Some(error)),
            EndReason::InputCut(error) => (false, Some(error)),
        };
        if self.progress.frames == 0 {
            return Err(self.error.unwrap_or(Error::Stopped));
        }
        self.kept = outputs.keep().pop();
        Ok(self)
    }
}

/// Why a job has no more frames.
pub(super) enum EndReason {
    /// Every frame of the span has been read.
    Complete,
    /// The job's stop flag was set.
    Stopped,
    /// The input is cut short or damaged, and all that it holds has been read.
    InputCut(Error),
    Failed(Error),
}

impl EndReason {
    /// Replaces this reason with the error in `written`, if there is one. An earlier failure is
    /// kept, because it is the cause of any later one.
    pub(super) fn or_failure(self, written: Result<()>) -> Self {
        match (self, written) {
            (failed @ Self::Failed(_), _) | (failed, Ok(())) => failed,
            (_, Err(error)) => Self::Failed(error),
        }
    }
}
