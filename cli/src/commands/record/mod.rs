//! `ondine record`

mod replay;
mod report;
#[cfg(unix)]
mod signals;

use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::bail;
use ondine_codec::{Backend, Rate};
use ondine_host::Desktop;
use ondine_host::record::{
    Controls, KeyframeLimits, Options, Progress, Recorder, Sink, SoundDevice,
};
use ondine_media::{CaptureFile, Outputs, Ratio};
use ondine_stream::Size;

use super::encode::{RateArgs, keyframe_interval};
use crate::common::{Chroma, Common};
use crate::cures::record::Recording;
use crate::progress::Meter;
use crate::terminal::Interrupted;
use crate::{cures, interrupt, job, outputs, units};

/// Record this screen and its sound as Ondine in Matroska, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine record -o game.mkv
  ondine record -o talk.mkv --microphone --fps 30 --duration 20m
  ondine record -o exact.mkv --lossless --monitor DP-2
  ondine record -o clip.mkv --replay 30s          save the last 30 s at each Enter
  ondine decode game.mkv -o game.mp4              for other programs")]
pub struct Args {
    /// The file to write, or - for a pipe
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists, once the recording has ended well
    #[arg(short, long)]
    force: bool,
    /// Stop after this time, such as 90, 20m or 1:30:00
    #[arg(long, value_name = "T", value_parser = job::length)]
    duration: Option<Duration>,
    /// The monitor, as `ondine doctor` names it; on Wayland, a name to remember your choice by
    #[arg(long, value_name = "NAME")]
    monitor: Option<String>,
    /// The most frames a second; a screen that stands still gets two
    #[arg(long, value_name = "N", default_value = "60", value_parser = frame_rate)]
    fps: Ratio,
    /// Shrink a larger screen to fit, and keep its aspect
    #[arg(long, value_name = "WxH", conflicts_with = "lossless")]
    size: Option<Size>,
    /// The chroma sampling; 420 takes less time and fewer bytes, but blurs coloured text
    #[arg(long, default_value = "444")]
    chroma: Chroma,
    /// Make every Nth frame a key frame; 1 predicts none, which takes the least time [default: one
    /// every two seconds while the picture changes]
    #[arg(long, value_name = "N", value_parser = keyframe_interval)]
    keyframes: Option<NonZeroU32>,
    /// Record the default microphone too, as a track of its own
    #[arg(long)]
    microphone: bool,
    /// Leave out the desktop's sound
    #[arg(long)]
    no_sound: bool,
    /// Leave out the mouse pointer
    #[arg(long)]
    no_pointer: bool,
    #[command(flatten)]
    rate: RateArgs,
    #[command(flatten)]
    replay: replay::Args,
}

fn frame_rate(text: &str) -> Result<Ratio, String> {
    let rate = units::frame_rate(text)?;
    // Sound reaches the file only with a frame.
    if rate.as_f64() < 1.0 { Err("give at least 1 frame a second".into()) } else { Ok(rate) }
}

impl Args {
    fn options(&self) -> anyhow::Result<Options> {
        let rate = self.rate.target().rate(self.fps);
        let sampling = match (rate, self.chroma) {
            (Rate::Lossless, Chroma::Yuv444) => None,
            (Rate::Lossless, _) => bail!(ondine_media::Error::LosslessChroma),
            (_, chroma) => Some(chroma.sampling()),
        };
        let devices =
            [(SoundDevice::Desktop, !self.no_sound), (SoundDevice::Microphone, self.microphone)];
        Ok(Options {
            rate,
            frame_rate: self.fps,
            keyframes: self.keyframes.map(KeyframeLimits::every).unwrap_or_default(),
            size: self.size,
            sampling,
            duration: self.duration,
            shows_pointer: !self.no_pointer,
            sound: devices.into_iter().filter_map(|(it, is_on)| is_on.then_some(it)).collect(),
            keeps_awake: true,
        })
    }
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let options = args.options()?;
    let mark = Arc::<AtomicBool>::default();
    // A plain recording must not die of a key that was bound for replays.
    #[cfg(unix)]
    signals::set_on_request(&mark)?;
    if let Some(replay) = args.replay.options(&args) {
        return replay::run(&args, common, options, replay, mark);
    }

    CaptureFile::check(&args.output, args.force)?;
    let session = Session::open(&args, common, mark)?;
    let mut outputs = Outputs::new::<PathBuf>(&[], args.force, session.stop.clone());
    let output = outputs.create_binary(&args.output)?;
    let recorder = Recorder::new(options, report::warn);
    let mut file = CaptureFile::new(output, &recorder.info())?;
    let hint = if args.duration.is_some() { "" } else { "; Ctrl-C ends it" };
    let recorded = session.record(recorder, hint, &mut |piece| file.write(&piece));
    let finished = file.finish(&mut outputs);
    let progress = recorded.as_ref().ok().copied();
    outputs::settle(
        outputs,
        recorded.and_then(|_| Ok(finished?)).map_err(|error| session.blame(error)),
    )?;
    progress.inspect(|progress| report::summarise(progress, args.fps));
    Ok(())
}

/// What a recording to a file and a replay both run on.
struct Session {
    backend: Backend,
    desktop: Desktop,
    stop: Arc<AtomicBool>,
    mark: Arc<AtomicBool>,
}

impl Session {
    /// On Wayland this may wait for the user, so the output is checked before it.
    fn open(args: &Args, common: &Common, mark: Arc<AtomicBool>) -> anyhow::Result<Self> {
        let backend = common.open_backend()?;
        // The GPU's queue has its priority by now, and portals refuse a process that keeps the privilege.
        ondine_host::drop_privileges()?;
        let warn = |warning| match warning {
            ondine_host::Warning::Degraded(error) => {
                tracing::warn!("{}", cures::explain(Recording(error)));
            }
            other => super::host::warn(other),
        };
        let desktop = Desktop::open(args.monitor.as_deref(), &common.config_dir()?, true, warn);
        Ok(Self { backend, desktop: desktop.map_err(Recording)?, stop: interrupt::flag()?, mark })
    }

    /// After Ctrl-C a pipe is no longer waited for, which FFmpeg reports as a connection that has timed out.
    fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        match error.downcast_ref() {
            Some(ondine_media::Error::Write { source, .. })
                if source.kind() == ErrorKind::TimedOut && self.stop.load(Ordering::Relaxed) =>
            {
                Interrupted("the output has stalled, so the recording is cut short".into()).into()
            }
            _ => error,
        }
    }

    /// Records with a progress line. The `hint` ends the line that announces the start.
    fn record(&self, recorder: Recorder, hint: &str, sink: Sink<'_>) -> anyhow::Result<Progress> {
        let (meter, info) = (Meter::new(), recorder.info());
        let controls = Controls {
            stop: &self.stop,
            mark: &self.mark,
            on_start: &|format| report::announce(format, &info, &self.backend, hint),
            on_progress: &|progress| meter.show_text(|| report::progress_line(progress)),
        };
        recorder.run(&self.desktop, &self.backend, &controls, sink).map_err(|error| match error {
            ondine_host::Error::Media(error) => error.into(),
            other => Recording(other).into(),
        })
    }
}
