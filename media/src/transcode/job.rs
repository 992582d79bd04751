//! What a job is asked to do, and how it tells of its progress.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::error::OutputError;
use crate::{Error, Outputs, ReadOptions, Result};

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
    /// How many threads to use, or one for each core if not given. With more than one, reading,
    /// coding and writing overlap.
    pub threads: Option<NonZeroUsize>,
    /// Once set, the job ends early and leaves a valid file.
    pub stop: Arc<AtomicBool>,
    /// Called after each frame.
    pub progress: &'a (dyn Fn(&Progress) + Sync),
}

impl Job<'_> {
    pub(super) fn outputs<P: AsRef<Path>>(&self, inputs: &[P]) -> Outputs {
        Outputs::new(inputs, self.force, self.stop.clone())
    }

    pub(super) fn read_options(&self) -> ReadOptions {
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

/// Refuses an output whose extension is that of some other kind of file than Matroska.
pub(crate) fn check_matroska_name(path: &Path) -> Result<()> {
    if path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("mkv")) {
        return Ok(());
    }
    Err(Error::output(path, OutputError::NotMatroska))
}
