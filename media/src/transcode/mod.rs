//! Whole jobs from file to file: [`encode`], [`decode`], [`join`] and [`inspect`].

mod cadence;
mod decode;
mod encode;
mod inspect;
mod join;
mod lanes;
mod piece;
mod pyrowave;
mod selection;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use decode::decode;
pub(crate) use encode::Lane;
pub use encode::{EncodeOptions, Target, encode};
pub use inspect::{ChapterSummary, Contents, FrameSummary, TrackSummary, inspect};
pub use join::join;
use ondine_codec::Format;

use crate::error::OutputError;
use crate::{Error, Outputs, ReadOptions, Result, Timed};

/// Damaged frames past this many are counted, and named only in the debug log.
const MOST_DAMAGE_WARNINGS: usize = 20;

/// A stretch of video: the frames that start within it, counted from the first frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// Where it starts.
    pub start: Duration,
    /// Its length, unless it runs to the end.
    pub duration: Option<Duration>,
}

/// What every job that writes a file is told.
pub struct Job<'a> {
    /// The file to write.
    pub output: &'a Path,
    /// Whether it may replace a file.
    pub force: bool,
    /// One thread does everything in turn. More overlap reading, coding and writing.
    pub threads: Option<NonZeroUsize>,
    /// Once set, the job ends early and leaves a valid file.
    pub stop: Arc<AtomicBool>,
    /// Called after each frame.
    pub progress: &'a (dyn Fn(&Progress) + Sync),
}

impl Job<'_> {
    fn outputs<P: AsRef<Path>>(&self, inputs: &[P]) -> Outputs {
        Outputs::new(inputs, self.force, self.stop.clone())
    }

    fn read_options(&self) -> ReadOptions {
        ReadOptions {
            threads: self.threads,
            stop: Some(self.stop.clone()),
            ..ReadOptions::default()
        }
    }
}

/// How far a job has got.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// Frames done.
    pub frames: u64,
    /// The size of their Ondine packets.
    pub coded_bytes: u64,
    /// The length of video done.
    pub done: Duration,
    /// The length of video to do, if it is known.
    pub total: Option<Duration>,
}

/// What came of a job that wrote something.
#[derive(Debug, Default)]
pub struct Outcome {
    /// How much was done.
    pub progress: Progress,
    /// The first frame's format.
    pub format: Option<Format>,
    /// The numbers of the frames that were damaged in the input.
    pub damaged: Vec<u64>,
    /// Why the job ended early or the input was not whole.
    pub trouble: Option<Error>,
    /// Whether the job was stopped, or failed, before the input's end.
    pub ended_early: bool,
    /// Where the frames are, if the job did not succeed and its output is not a pipe. An older file
    /// of the output's name is then unchanged.
    pub kept: Option<PathBuf>,
    first_time: Option<Duration>,
}

impl Outcome {
    fn new(total: Option<Duration>) -> Self {
        Self { progress: Progress { total, ..Progress::default() }, ..Self::default() }
    }

    /// Counts a frame that has been dealt with.
    fn count<T>(&mut self, frame: &Timed<T>, format: Format, bytes: usize, damage: Option<&str>) {
        if let Some(damage) = damage {
            self.damaged.push(frame.number);
            let (number, seconds) = (frame.number, frame.time.as_secs_f64());
            if self.damaged.len() <= MOST_DAMAGE_WARNINGS {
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

    /// Settles the `outputs`, given how the job ended. A file with no frames is removed, and only a
    /// job that converted all of a sound input replaces an older one.
    fn conclude(mut self, outputs: Outputs, job: &Job, ending: Ending) -> Result<Self> {
        (self.ended_early, self.trouble) = match ending {
            Ending::Whole if self.damaged.is_empty() => return outputs.commit().map(|()| self),
            Ending::Whole => (false, None),
            Ending::Stopped => (true, None),
            // A write to a stalled pipe is given up only because of a stop.
            Ending::Failed(Error::Write { source, .. })
                if source.kind() == std::io::ErrorKind::TimedOut
                    && job.stop.load(Ordering::Relaxed) =>
            {
                (true, None)
            }
            // Alpha that turns up late must not leave a file that passes for a lossless copy.
            Ending::Failed(error @ (Error::WouldDrop(_) | Error::FormatWidens)) => {
                return Err(error);
            }
            Ending::Failed(error) => (true, Some(error)),
            Ending::InputCut(error) => (false, Some(error)),
        };
        if self.progress.frames == 0 {
            return Err(self.trouble.unwrap_or(Error::Stopped));
        }
        self.kept = outputs.keep().pop();
        Ok(self)
    }
}

/// Why a job has no more frames.
enum Ending {
    Whole,
    Stopped,
    /// The input is cut short or damaged, and all that it holds has been read.
    InputCut(Error),
    Failed(Error),
}

impl Ending {
    /// This ending, unless writing failed. The first failure is the cause of any later one.
    fn unless(self, written: Result<()>) -> Self {
        match (self, written) {
            (failed @ Self::Failed(_), _) | (failed, Ok(())) => failed,
            (_, Err(error)) => Self::Failed(error),
        }
    }
}

/// Refuses a name for coded video that promises some other kind of file.
fn check_matroska_name(path: &Path) -> Result<()> {
    if path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("mkv")) {
        return Ok(());
    }
    Err(Error::output(path, OutputError::NotMatroska))
}
