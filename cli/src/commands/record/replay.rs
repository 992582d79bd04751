//! `ondine record --replay`

use std::io::{self, BufRead, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use anyhow::ensure;
use ondine_host::record::{KeyframeLimits, Options, Recorder};
use ondine_media::{Replay, ReplayEvent, ReplayOptions};

use super::{Session, report};
use crate::common::Common;
use crate::terminal::Kept;
use crate::{cures, job, units};

/// The buffer loses whole runs from one key frame to the next, so none may be longer than this.
const MOST_KEYFRAME_TIME: Duration = Duration::from_secs(10);
/// Nor may one take more than the memory divided by this.
const FEWEST_KEYFRAMES: usize = 4;
/// Twice what the sound of the longest such run takes, with both tracks, and as much again for the rest.
const LEAST_MEMORY: usize = 32_000_000;
/// How often a process in the background tries its terminal again.
const TERMINAL_RETRY_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[group(id = "replay_options")]
#[command(next_help_heading = "Replay")]
pub struct Args {
    /// Keep only the last T, and save it at each Enter, at SIGUSR1 on Linux, and at the end: as OUT,
    /// then as OUT-2, OUT-3 and so on, passing over names that are taken
    #[arg(long, value_name = "T", value_parser = job::length)]
    replay: Option<Duration>,
    /// The most memory to keep it in; beyond that it gets shorter
    #[arg(long, value_name = "BYTES", default_value = "1G", value_parser = memory)]
    #[arg(requires = "replay")]
    replay_memory: usize,
}

fn memory(text: &str) -> Result<usize, String> {
    let bytes = units::bytes(text).ok().filter(|&bytes| bytes >= LEAST_MEMORY);
    bytes.ok_or_else(|| format!("give at least {}M, such as 500M or 4G", LEAST_MEMORY / 1_000_000))
}

impl Args {
    /// There are none unless a replay was asked for.
    pub fn options(&self, record: &super::Args) -> Option<ReplayOptions> {
        let (path, force) = (record.output.clone(), record.force);
        Some(ReplayOptions { path, force, length: self.replay?, most_bytes: self.replay_memory })
    }
}

pub fn run(
    args: &super::Args,
    common: &Common,
    options: Options,
    replay: ReplayOptions,
    mark: Arc<AtomicBool>,
) -> anyhow::Result<()> {
    let first_name = replay.check()?;
    let session = Session::open(args, common, mark.clone())?;
    let keyframes = KeyframeLimits {
        time: options.keyframes.time.or(Some(MOST_KEYFRAME_TIME)),
        // A file starts at a key frame, so on a still screen it would be up to a minute too long.
        still_time: None,
        bytes: Some(replay.most_bytes / FEWEST_KEYFRAMES),
        ..options.keyframes
    };
    // A replay may run all day, and the desktop must still lock when its user walks away.
    let recorder =
        Recorder::new(Options { keyframes, keeps_awake: false, ..options }, report::warn);

    let mut ways = Vec::new();
    // Where there are signals, input that is not a terminal is left for whoever else reads it.
    if io::stdin().is_terminal() || cfg!(not(unix)) {
        ways.push("Enter".into());
        std::thread::spawn(move || set_on_enter(&mark));
    }
    if cfg!(unix) {
        ways.push(format!("`kill -USR1 {}`", std::process::id()));
    }
    let hint = format!(
        "; {} saves the last {} s as {}, and Ctrl-C saves them and ends",
        ways.join(" or "),
        replay.length.as_secs_f64(),
        first_name.display()
    );

    let failures = Arc::new(AtomicU64::new(0));
    let counted = failures.clone();
    let mut replay = Replay::new(replay, recorder.info(), move |event| tell(event, &counted));
    let recorded = session.record(recorder, &hint, &mut |piece| {
        replay.write(piece);
        Ok(())
    });
    replay.finish();
    report::summarise(&recorded?, args.fps);
    let failures = failures.load(Ordering::Relaxed);
    ensure!(failures == 0, "{} could not be saved", units::count(failures, "replay"));
    Ok(())
}

fn set_on_enter(mark: &AtomicBool) {
    loop {
        match io::stdin().lock().skip_until(b'\n') {
            Ok(0) => return,
            Ok(_) => mark.store(true, Ordering::Relaxed),
            Err(_) => std::thread::sleep(TERMINAL_RETRY_INTERVAL),
        }
    }
}

fn tell(event: ReplayEvent, failures: &AtomicU64) {
    match event {
        ReplayEvent::Saved { path, length } => {
            tracing::info!("saved {:.2} s as {}", length.as_secs_f64(), path.display());
        }
        ReplayEvent::Failed { error, kept } => {
            failures.fetch_add(1, Ordering::Relaxed);
            let kept = if kept.is_empty() { String::new() } else { format!("; {}", Kept(kept)) };
            tracing::warn!("{}{kept}", cures::explain(error));
        }
        ReplayEvent::Shortened { length } => tracing::warn!(
            "the replay's memory holds only {:.1} s of this; give more with --replay-memory, or choose a lower --quality",
            length.as_secs_f64()
        ),
    }
}
