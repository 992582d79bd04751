//! What the commands that turn files into files share: their options, progress and summary.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::bail;
use ondine_media::transcode::{Job, Outcome, Progress, Span};

use crate::common::Common;
use crate::progress::Meter;
use crate::terminal::Interrupted;
use crate::units;

/// The most damaged frames that the closing message lists.
const MOST_LISTED: usize = 10;

/// Where the result goes.
#[derive(clap::Args)]
pub struct Destination {
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists, once the new file is complete
    #[arg(short, long)]
    force: bool,
}

/// The part of the input to take.
#[derive(clap::Args)]
pub struct Part {
    /// Begin with the first frame at or after this time, such as 90, 1.5s or 1:02:03.5
    #[arg(long, value_name = "T", value_parser = units::time)]
    start: Option<Duration>,
    /// Take the frames that begin within this time from the start
    #[arg(long, value_name = "T", value_parser = length)]
    duration: Option<Duration>,
}

fn length(text: &str) -> Result<Duration, String> {
    let length = units::time(text)?;
    if length < Duration::from_millis(1) { Err("give at least 1ms".into()) } else { Ok(length) }
}

impl Part {
    pub fn span(&self) -> Span {
        Span { start: self.start.unwrap_or_default(), duration: self.duration }
    }
}

impl Destination {
    /// Runs `work` with progress and Ctrl-C, then sums up what was `done`, and `how`.
    pub fn run(
        &self,
        common: &Common,
        (done, how): (&str, &str),
        work: impl FnOnce(&Job) -> ondine_media::Result<Outcome>,
    ) -> anyhow::Result<()> {
        let (began, meter) = (Instant::now(), Meter::new());
        let outcome = work(&Job {
            output: &self.output,
            force: self.force,
            threads: common.threads,
            stop: crate::interrupt::flag()?,
            progress: &|progress| meter.show(progress.frames, progress.done, progress.total),
        });
        drop(meter);
        let outcome = match outcome {
            Err(error @ ondine_media::Error::Stopped) => bail!(Interrupted(error.to_string())),
            other => other?,
        };
        if outcome.unfinished.is_none() {
            tracing::info!("{done} {}{how}", summary(&outcome, began.elapsed()));
        }
        verdict(outcome)
    }
}

fn summary(outcome: &Outcome, elapsed: Duration) -> String {
    let Progress { frames, coded_bytes, done, .. } = outcome.progress;
    let Some(format) = &outcome.format else { return "no frames".into() };
    let (seconds, took) = (done.as_secs_f64(), elapsed.as_secs_f64());
    format!(
        "{} of {} ({seconds:.2} s, {}, {:.1} Mbit/s) in {took:.2} s at {:.1} fps",
        units::count(frames, "frame"),
        ondine_media::describe(format),
        indicatif::DecimalBytes(coded_bytes),
        coded_bytes as f64 * 8e-6 / seconds,
        frames as f64 / took,
    )
}

/// Fails with one message unless the job dealt with all of a sound input.
pub fn verdict(outcome: Outcome) -> anyhow::Result<()> {
    let frames = units::count(outcome.progress.frames, "frame");
    match (outcome.trouble, outcome.unfinished) {
        (None, Some(path)) => {
            bail!(Interrupted(format!(
                "interrupted; {} is valid, and holds the first {frames}",
                path.display()
            )))
        }
        (Some(error @ ondine_media::Error::Write { .. }), Some(path)) if !path.is_file() => {
            Err(error.into())
        }
        (Some(error), Some(path)) => {
            bail!("{error}; the first {frames} can be read from {}", path.display())
        }
        (Some(error), None) => bail!("{error}; {frames} could be read"),
        (None, None) => match &outcome.damaged[..] {
            [] => Ok(()),
            [number] => bail!("frame {number} is damaged; the rest are whole"),
            damaged => {
                let listed: Vec<_> = damaged.iter().take(MOST_LISTED).map(u64::to_string).collect();
                let more = if damaged.len() > MOST_LISTED { ", ..." } else { "" };
                bail!("{} of {frames} are damaged: {}{more}", damaged.len(), listed.join(", "))
            }
        },
    }
}
