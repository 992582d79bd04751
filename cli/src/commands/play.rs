//! `ondine play`.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, ensure};
use ondine_codec::{Backend, Sampling};
use ondine_media::{Outputs, Ratio, Recording};
use ondine_player::{
    AskPin, ChannelLayout, Launcher, Log, Options, Settings, play_file, play_stream, run_launcher,
};
use ondine_stream::{AppName, Fraction, Limits, Size, discovery};
use ondine_transport::{Keystore, Pin, PlayerConfig, machine_name};

use crate::common::{Chroma, Common};
use crate::outputs::settle;
use crate::terminal::printable;
use crate::{cures, interrupt, units};

/// Long enough for mDNS to ask twice.
const BROWSING: Duration = Duration::from_millis(1500);

/// Play a host's stream, or a file
#[derive(clap::Args)]
#[command(after_help = "Keys, with Ctrl+Alt+Shift in a stream:
  Q quit   F fullscreen   S statistics
  In a stream only: M menu   Z capture or free the mouse   V paste once
Keys for a file:
  Space pause   Left Right 5 s   Down Up 1 min   , . one frame   Home start

Examples:
  ondine play                                     open the launcher
  ondine play den --pin 482913 --fullscreen
  ondine play den --app SuperTux --bitrate 30M --size 1280x720
  ondine play capture.mkv")]
pub struct Args {
    /// What to play [default: open the launcher, or with no display list the hosts nearby]
    #[arg(value_name = "FILE | HOST[:PORT]")]
    target: Option<PathBuf>,
    /// The PIN that the host shows, needed the first time only
    #[arg(long)]
    pin: Option<Pin>,
    #[command(flatten)]
    streaming: Streaming,
    #[command(flatten)]
    viewing: Viewing,
}

/// What to ask of a host. A file ignores these.
#[derive(clap::Args)]
struct Streaming {
    /// The most bits a second, such as 30M, within the host's own limit
    #[arg(long, value_name = "RATE", value_parser = units::bitrate)]
    bitrate: Option<u64>,
    /// The most pictures a second [default: this screen's refresh rate]
    #[arg(long, value_name = "N", value_parser = units::frame_rate)]
    fps: Option<Ratio>,
    /// Have the host shrink its picture to fit this [default: this screen's size]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// The most colour detail [default: the host's]
    #[arg(long, value_enum)]
    chroma: Option<Chroma>,
    /// Start this app from the host's list, or return to it if it runs
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    /// Share copied text both ways, while the window has the focus
    #[arg(long)]
    clipboard: bool,
    /// Send this machine's microphone to the host
    #[arg(long)]
    microphone: bool,
}

/// The options that `play` and `demo` share.
#[derive(clap::Args)]
pub struct Viewing {
    /// Decode without a window
    #[arg(long)]
    pub headless: bool,
    /// Stop this long after the first frame
    #[arg(long, value_name = "S", value_parser = units::time)]
    pub duration: Option<Duration>,
    /// Write each shown frame: to .mkv with its time, or to .y4m as a plain list
    #[arg(long, value_name = "OUT")]
    record: Option<PathBuf>,
    /// Write each shown frame's size and times, and a summary
    #[arg(long, value_name = "OUT.json")]
    stats: Option<PathBuf>,
    /// Replace the files of --record and --stats if they exist, and playing succeeds
    #[arg(short, long)]
    force: bool,
    /// Fill the screen
    #[arg(long)]
    fullscreen: bool,
    /// Wait for the display: no tearing, and up to a frame more delay
    #[arg(long)]
    vsync: bool,
    /// Start with the figures and the latency graph shown
    #[arg(long)]
    pub overlay: bool,
    /// Ask the host for 5.1 sound
    #[arg(long, conflicts_with = "mute")]
    surround: bool,
    /// Play no sound
    #[arg(long)]
    mute: bool,
}

impl Args {
    pub fn opens_launcher(&self) -> bool {
        self.target.is_none() && !self.viewing.headless && has_display()
    }
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let has_window = !args.viewing.headless;
    let target = match &args.target {
        Some(target) => Some(target.clone()),
        None if args.opens_launcher() => return launch(&args, common),
        None => choose_host(common)?,
    };
    let Some(target) = target else { return Ok(()) };
    let title = printable(&target.to_string_lossy()).into_owned();
    let backend = common.open_player_backend(has_window)?;
    let Some(host) = host_name(&target) else {
        let inputs = std::slice::from_ref(&target);
        return args.viewing.watch(title, backend, inputs, |options, log| {
            use ondine_media::Error::{Cut, Empty, NoFrames, Stopped};
            match play_file(&target, options, log) {
                // A stop ends a stalled pipe, which then seems to be empty or cut.
                Err(ondine_player::Error::Media(
                    Cut { .. } | Empty { .. } | NoFrames { .. } | Stopped,
                )) if !target.is_file() && options.stop.load(Ordering::Relaxed) => Ok(()),
                result => Ok(result?),
            }
        });
    };
    let folder = common.config_dir()?;
    let keystore = Keystore::open(&folder)?;
    let ask_pin = (args.pin.is_none() && can_ask()).then(|| Arc::new(ask_pin) as AskPin);
    let (name, pin) = (machine_name(), args.pin.clone());
    let config = PlayerConfig { host: host.into(), keystore, name, pin };
    args.viewing.watch(title, backend, &files_in(&folder), |options, log| {
        let options = args.streaming.apply(options);
        Ok(play_stream(&discovery::connect(config)?, ask_pin, &options, log)?)
    })
}

fn launch(args: &Args, common: &Common) -> anyhow::Result<()> {
    let folder = common.config_dir()?;
    let save = |old: &Settings, new: &Settings| {
        crate::settings::save_play(&folder, &changes(old, new)).map_err(|error| error.to_string())
    };
    let (keystore, pin) = (Keystore::open(&folder)?, args.pin.clone());
    let launcher = Launcher { keystore, name: machine_name(), pin, save: &save };
    let backend = common.open_player_backend(true)?;
    args.viewing.watch(String::new(), backend, &files_in(&folder), |options, log| {
        Ok(run_launcher(&launcher, &args.streaming.apply(options), log)?)
    })
}

/// What to save. The file may hold one of the two options for sound although the command line has set
/// it aside, and may not hold both, so they are saved together.
fn changes(old: &Settings, new: &Settings) -> Vec<(&'static str, Option<toml_edit::Value>)> {
    let text = |value: &Option<toml_edit::Value>| value.as_ref().map(ToString::to_string);
    let pairs = as_options(new).into_iter().zip(as_options(old));
    let changed = pairs.filter(|((name, value), (_, old_value))| match *name {
        "mute" | "surround" => new.sound != old.sound,
        _ => text(value) != text(old_value),
    });
    changed.map(|(option, _)| option).collect()
}

/// Each setting as `settings.toml` holds it, where it holds none for a default.
fn as_options(settings: &Settings) -> [(&'static str, Option<toml_edit::Value>); 11] {
    let Settings { limits, sound, clipboard, microphone, fullscreen, vsync, overlay } = *settings;
    let flag = |is_set: bool| is_set.then(|| true.into());
    let chroma = |sampling| match sampling {
        Sampling::Yuv420 => 420,
        Sampling::Yuv422 => 422,
        _ => 444,
    };
    let fps = |Fraction { numerator, denominator }| match denominator {
        1 => i64::from(numerator).into(),
        _ => format!("{numerator}/{denominator}").into(),
    };
    [
        ("bitrate", limits.bitrate.map(|rate| format!("{}M", rate as f64 / 1e6).into())),
        ("fps", limits.frame_rate.map(fps)),
        ("size", limits.size.map(|size| size.to_string().into())),
        ("chroma", limits.sampling.map(|sampling| chroma(sampling).into())),
        ("mute", flag(sound.is_none())),
        ("surround", flag(sound == Some(ChannelLayout::Surround))),
        ("clipboard", flag(clipboard)),
        ("microphone", flag(microphone)),
        ("fullscreen", flag(fullscreen)),
        ("vsync", flag(vsync)),
        ("overlay", flag(overlay)),
    ]
}

pub fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    cfg!(windows) || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// The keys and the settings, which no output may replace.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|file| file.path()).collect()
}

impl Streaming {
    fn apply<'a>(&self, options: &Options<'a>) -> Options<'a> {
        let Self { bitrate, size, clipboard, microphone, .. } = *self;
        let frame_rate =
            self.fps.map(|Ratio { numerator, denominator }| Fraction { numerator, denominator });
        let sampling = self.chroma.map(Chroma::sampling);
        let limits = Limits { bitrate, frame_rate, size, sampling, ..Limits::default() };
        let settings = Settings { limits, clipboard, microphone, ..options.settings };
        Options { settings, app: self.app.clone(), ..options.clone() }
    }
}

impl Viewing {
    /// Runs `play`, and keeps what it showed even if it then fails. The launcher has no `title`.
    pub fn watch(
        &self,
        title: String,
        backend: Backend,
        inputs: &[PathBuf],
        play: impl FnOnce(&Options<'_>, &mut Log<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let stop = interrupt::flag()?;
        let mut outputs = Outputs::new(inputs, self.force, stop.clone());
        let record = |path| Recording::create(&mut outputs, path, &backend);
        let mut recording = self.record.as_deref().map(record).transpose()?;
        let stats = self.stats.as_deref().map(|path| outputs.create(path)).transpose()?;
        let Self { fullscreen, vsync, overlay, duration, .. } = *self;
        let is_launcher = title.is_empty();
        let title = (!self.headless).then_some(title);
        let sound = (!self.mute).then_some(if self.surround {
            ChannelLayout::Surround
        } else {
            ChannelLayout::Stereo
        });

        let mut log = Log::new(recording.as_mut(), stats.is_some());
        let warn = |error| tracing::warn!("{}", cures::explain(error));
        let settings = Settings { sound, fullscreen, vsync, overlay, ..Settings::default() };
        let options = Options { backend, title, settings, app: None, duration, stop: &stop, warn };
        let played = play(&options, &mut log);
        let (summary, held) = (log.summary(), log.held());
        if summary.frames == 0 && played.is_err() {
            return played;
        }
        let listed = stats.map_or(Ok(()), |file| {
            #[derive(serde::Serialize)]
            struct Stats<'a> {
                summary: ondine_player::Summary,
                frames: &'a [ondine_player::FrameStats],
            }
            let json = serde_json::to_vec(&Stats { summary, frames: log.frames() })?;
            anyhow::Ok(outputs.write_whole(file, &json)?)
        });
        let recorded = recording.map_or(Ok(()), |recording| recording.finish(&mut outputs, held));
        if summary.frames > 0 || !is_launcher {
            tracing::info!("{summary}");
        }
        let result = played.and(recorded.map_err(Into::into)).and(listed);
        if summary.frames == 0 && result.is_ok() {
            // The user left before the first frame, and figures of nothing should replace none.
            outputs
                .keep()
                .iter()
                .for_each(|file| tracing::warn!("{} lists no frames", file.display()));
            return Ok(());
        }
        settle(outputs, result)
    }
}

/// `target` as a host, unless it is a file or was clearly meant to be one.
fn host_name(target: &Path) -> Option<&str> {
    const VIDEO_ENDINGS: [&str; 9] =
        ["mkv", "pwv", "y4m", "mp4", "mov", "ts", "webm", "avi", "png"];
    let ending = target.extension().unwrap_or_default().to_ascii_lowercase();
    let is_file = target.is_file() || VIDEO_ENDINGS.iter().any(|video| ending == *video);
    target
        .to_str()
        .filter(|name| !is_file && *name != "-" && !name.contains(std::path::is_separator))
}

/// Lists the hosts nearby, and lets a user at a terminal pick one.
fn choose_host(common: &Common) -> anyhow::Result<Option<PathBuf>> {
    let hosts =
        discovery::browse(BROWSING).context("cannot look for hosts; name one: ondine play HOST")?;
    ensure!(
        !hosts.is_empty(),
        "no host answers on this network; start `ondine host` there, or name it: ondine play HOST"
    );
    // A paired host is listed under the name that leads to it, which may not be the one that it gives.
    let peers = || anyhow::Ok(Keystore::open(&common.config_dir()?)?.peers()?);
    let peers = peers().unwrap_or_default();
    let listed = discovery::list(&peers, &hosts).into_iter().filter(|host| host.nearby);
    let hosts: Vec<_> = listed.filter_map(|host| Some((host.address?, host.name))).collect();
    for (number, (address, name)) in (1..).zip(&hosts) {
        outln!("{number}  {address}  {}", printable(name))?;
    }
    if !can_ask() {
        return Ok(None);
    }
    let choose = |answer: &str| {
        hosts.get(if answer.is_empty() {
            0
        } else {
            answer.parse::<usize>().ok()?.checked_sub(1)?
        })
    };
    Ok(ask("Which host? [1] ", choose).map(|(address, _)| address.to_string().into()))
}

fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

fn ask_pin() -> Option<Pin> {
    ask("The PIN that the host shows: ", |answer| {
        answer.parse().inspect_err(|error| tracing::warn!("{error}")).ok()
    })
}

/// Asks until `understand` makes sense of an answer, or the input ends.
fn ask<T>(question: &str, understand: impl Fn(&str) -> Option<T>) -> Option<T> {
    loop {
        write!(std::io::stderr(), "{question}").ok()?;
        if let Some(answer) = understand(std::io::stdin().lines().next()?.ok()?.trim()) {
            return Some(answer);
        }
    }
}

#[test]
fn saving_surround_sound_removes_mute_and_touches_nothing_else() {
    let old = Settings { sound: Some(ChannelLayout::Stereo), vsync: true, ..Settings::default() };
    let new = Settings { sound: Some(ChannelLayout::Surround), ..old };
    let saved = changes(&old, &new).into_iter().map(|(name, value)| (name, value.is_some()));
    assert_eq!(Vec::from_iter(saved), [("mute", false), ("surround", true)]);
}

#[test]
fn hosts_are_told_from_files() {
    for host in ["den", "den.local:47820", "192.0.2.7", "[::1]:9", "fe80::1"] {
        assert_eq!(host_name(Path::new(host)), Some(host));
    }
    for file in ["missing.MKV", "./den", "Cargo.toml", "-"] {
        assert_eq!(host_name(Path::new(file)), None);
    }
}
