//! What the commands that turn files into files share: their options, progress and summary.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::bail;
use ondine_codec::Backend;
use ondine_media::Error;
use ondine_media::transcode::{Job, Progress, Report, Span};

use crate::common::Common;
use crate::progress::Meter;
use crate::terminal::Interrupted;
use crate::{cures, units};

/// The most damaged frames that the closing message lists.
const MAX_LISTED: usize = 10;

/// Where the result goes.
#[derive(clap::Args)]
pub struct Destination {
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists, if the job succeeds
    #[arg(short, long)]
    force: bool,
}

/// The part of the input to take.
#[derive(clap::Args)]
pub struct SpanArgs {
    /// Begin with the first frame at or after this time, such as 90, 1.5s or 1:02:03.5
    #[arg(long, value_name = "T", value_parser = units::time)]
    start: Option<Duration>,
    /// Take the frames that begin within this time from the start
    #[arg(long, value_name = "T", value_parser = length)]
    duration: Option<Duration>,
}

pub fn length(text: &str) -> Result<Duration, String> {
    let length = units::time(text)?;
    if length < Duration::from_millis(1) { Err("give at least 1ms".into()) } else { Ok(length) }
}

impl SpanArgs {
    pub fn span(&self) -> Span {
        Span { start: self.start.unwrap_or_default(), duration: self.duration }
    }
}

impl Destination {
    /// Runs `work` with a progress line and Ctrl-C handling. Then it prints a summary, which starts
    /// with `verb` and names the `backend`, if the job used one.
    pub fn run(
        &self,
        common: &Common,
        verb: &str,
        backend: Option<&Backend>,
        work: impl FnOnce(&Job) -> ondine_media::Result<Report>,
    ) -> anyhow::Result<()> {
        let (began, meter) = (Instant::now(), Meter::new());
        let stop = crate::interrupt::flag()?;
        let result = work(&Job {
            output: &self.output,
            force: self.force,
            threads: common.threads,
            stop: stop.clone(),
            progress: &|progress| meter.show(progress.frames, progress.done, progress.total),
        });
        drop(meter);
        let report = match result {
            Err(error @ Error::Replace { .. }) => bail!(error),
            // After Ctrl-C a stalled pipe counts as ended, so the input may seem empty or
            // truncated. The interruption is the real cause.
            Err(_) if stop.load(Ordering::Relaxed) => {
                bail!(Interrupted(Error::Stopped.to_string()))
            }
            other => other?,
        };
        if !report.ended_early {
            let place = backend.map_or(String::new(), |backend| format!(" on {backend}"));
            tracing::info!("{verb} {}{place}", summary(&report, began.elapsed()));
        }
        check(report)
    }
}

fn summary(report: &Report, elapsed: Duration) -> String {
    let Progress { frames, coded_bytes, done, .. } = report.progress;
    let Some(format) = &report.format else { return "no frames".into() };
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

/// Succeeds if the job read all of its input and found no damage. Otherwise it fails with one
/// message that says what went wrong and where the frames are.
pub fn check(report: Report) -> anyhow::Result<()> {
    let Report { progress, damaged, error, ended_early, kept, .. } = report;
    let frames = units::count(progress.frames, "frame");
    let kept = kept.map(|path| path.display().to_string());
    let mut clauses = Vec::new();
    match (error, &kept) {
        (None, Some(path)) if ended_early => {
            bail!(Interrupted(format!(
                "interrupted; {path} is valid, and holds the first {frames}"
            )))
        }
        (None, None) if ended_early => bail!(Interrupted(format!("interrupted after {frames}"))),
        (None, _) if damaged.is_empty() => return Ok(()),
        (None, _) => {}
        (Some(error @ Error::Write { .. }), None) => bail!(error),
        (Some(error), _) => {
            clauses.push(error.to_string());
            clauses.extend(cures::media::cure(&error).map(String::from));
            clauses.push(match &kept {
                Some(path) if ended_early => format!("the first {frames} can be read from {path}"),
                _ => format!("{frames} could be read"),
            });
        }
    }
    match &damaged[..] {
        [] => {}
        [number] if clauses.is_empty() => {
            clauses.push(format!("frame {number} is damaged; the rest are whole"));
        }
        [number] => clauses.push(format!("frame {number} is damaged")),
        _ => {
            let listed: Vec<_> = damaged.iter().take(MAX_LISTED).map(u64::to_string).collect();
            let more = if damaged.len() > MAX_LISTED { ", ..." } else { "" };
            let (count, listed) = (damaged.len(), listed.join(", "));
            clauses.push(format!("{count} of {frames} are damaged: {listed}{more}"));
        }
    }
    clauses.extend(kept.filter(|_| !ended_early).map(|path| format!("the result is in {path}")));
    bail!(clauses.join("; "))
}
