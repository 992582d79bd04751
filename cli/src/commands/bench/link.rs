//! `ondine bench link`

use std::time::Duration;

use anyhow::Context;
use ondine_stream::{Size, ToHost, ToPlayer, discovery};
use ondine_transport::measure::{self, LinkMeasurement};
use ondine_transport::{Keystore, MIN_BITRATE, Pin, Player, PlayerConfig, State, machine_name};

use crate::common::Common;
use crate::terminal::print_json;

/// A player gives up on a host that does not answer long before this.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A rate this near the host's ceiling was held down by it, and says little of the path.
const CEILING_SHARE: f64 = 0.93;
/// With this many bits for each pixel of each frame, the games in `docs/network.md` reach about 42 dB.
const BITS_PER_PIXEL: f64 = 0.35;
/// The sizes to choose from, largest first.
const SIZES: [(u32, u32); 6] =
    [(3840, 2160), (2560, 1440), (1920, 1080), (1280, 720), (960, 540), (640, 360)];
/// The size is the largest that the path carries at this rate. What is left over raises the rate.
const USUAL_FPS: u32 = 60;
const FRAME_RATES: [u32; 5] = [120, 90, USUAL_FPS, 30, 15];

/// Capacity, loss, jitter and latency of the path to a host, and the stream that it will carry
#[derive(clap::Args)]
#[command(after_help = "The host sends filler for six seconds, at no more than its own --bitrate.

Examples:
  ondine bench link den
  ondine bench link 192.168.1.20 --pin 482913 --json")]
pub struct Args {
    /// A machine that runs `ondine host`
    #[arg(value_name = "HOST[:PORT]")]
    host: String,
    /// The PIN that the host shows, if the two are not paired yet
    #[arg(long)]
    pin: Option<Pin>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Report {
    host: String,
    capacity_mbit_s: f64,
    /// Whether the host's ceiling held the rate down, so that the path may carry more.
    at_ceiling: bool,
    received_mbit_s: f64,
    loss: f64,
    whole: f64,
    round_trip_ms: f64,
    latency_ms: f64,
    latency_p99_ms: f64,
    jitter_ms: f64,
    carries: Stream,
}

#[derive(Debug, PartialEq, serde::Serialize)]
struct Stream {
    width: u32,
    height: u32,
    fps: u32,
    /// In bit/s, as `--bitrate` takes it.
    bitrate: u64,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let keystore = Keystore::open(&common.config_dir()?)?;
    let config = PlayerConfig { host: args.host, keystore, name: machine_name(), pin: args.pin };
    let player = discovery::connect(config)?;
    let host = await_admission(&player)?;
    tracing::info!("Measuring the path to {host}");
    ToHost::MeasureLink.send(&player)?;
    let measured = measure::receive_filler(&player).context(
        "too little came from the host to measure; check that it still runs, and the same version of Ondine",
    )?;
    let messages = std::iter::from_fn(|| player.next_message(Duration::ZERO));
    let ceiling = messages.filter_map(|bytes| match ToPlayer::parse(&bytes) {
        Ok(ToPlayer::Offer(offer)) => offer.limits.bitrate,
        _ => None,
    });
    let report = Report::new(host, &measured, ceiling.last());
    if args.json { print_json(&report) } else { report.print() }
}

/// The name that the host is paired under.
fn await_admission(player: &Player) -> anyhow::Result<String> {
    match player.wait_state(&State::Connecting, CONNECT_TIMEOUT) {
        State::Connected { host } => Ok(host),
        State::NeedsPin => Err(ondine_player::Error::NeedsPin.into()),
        State::Refused(refusal) => Err(refusal.into()),
        _ => Err(ondine_transport::Error::Closed.into()),
    }
}

impl Report {
    fn new(host: String, measured: &LinkMeasurement, ceiling: Option<u64>) -> Self {
        let at_ceiling =
            ceiling.is_some_and(|it| measured.bitrate as f64 >= CEILING_SHARE * it as f64);
        let ms = |time: Duration| time.as_secs_f64() * 1e3;
        let capacity = if at_ceiling { measured.bitrate } else { measured.capacity() };
        Self {
            host,
            capacity_mbit_s: capacity as f64 / 1e6,
            at_ceiling,
            received_mbit_s: measured.bitrate as f64 / 1e6,
            loss: measured.loss,
            whole: measured.whole,
            round_trip_ms: ms(measured.round_trip),
            latency_ms: ms(measured.latency),
            latency_p99_ms: ms(measured.latency_p99),
            jitter_ms: ms(measured.jitter),
            carries: Stream::within(measured.bitrate, measured.frame_bitrate),
        }
    }

    fn print(&self) -> anyhow::Result<()> {
        let Self { capacity_mbit_s, round_trip_ms, latency_ms, latency_p99_ms, jitter_ms, .. } =
            self;
        let bound =
            if self.at_ceiling { " or more; the host's --bitrate was the limit" } else { "" };
        outln!("capacity    {capacity_mbit_s:.1} Mbit/s{bound}")?;
        outln!(
            "loss        {:.2}%, with {:.1}% of frames whole",
            100.0 * self.loss,
            100.0 * self.whole
        )?;
        outln!("round trip  {round_trip_ms:.1} ms")?;
        outln!(
            "latency     {latency_ms:.1} ms for a frame to cross, {latency_p99_ms:.1} ms at p99"
        )?;
        outln!("jitter      {jitter_ms:.1} ms")?;
        let Stream { width, height, fps, bitrate } = self.carries;
        let (size, megabits) = (Size { width, height }, bitrate as f64 / 1e6);
        Ok(outln!("carries     --size {size} --fps {fps} --bitrate {megabits}M")?)
    }
}

impl Stream {
    /// The best stream for a path that took `bitrate`, of which `frame_bitrate` was frames.
    fn within(bitrate: u64, frame_bitrate: u64) -> Self {
        let fits = |(width, height): (u32, u32), fps: u32| {
            f64::from(width * height * fps) * BITS_PER_PIXEL <= frame_bitrate as f64
        };
        let ([.., smallest], [.., slowest]) = (SIZES, FRAME_RATES);
        let (width, height) = SIZES.into_iter().find(|&it| fits(it, USUAL_FPS)).unwrap_or(smallest);
        let fps = FRAME_RATES.into_iter().find(|&it| fits((width, height), it)).unwrap_or(slowest);
        let step = if bitrate < 10_000_000 { 100_000 } else { 1_000_000 };
        Self { width, height, fps, bitrate: (bitrate / step * step).max(MIN_BITRATE) }
    }
}

#[test]
fn the_size_comes_before_the_frame_rate() {
    for (measured, width, height, fps, bitrate) in [
        (900_400_000, 3840, 2160, 120, 900_000_000),
        (148_300_000, 2560, 1440, 90, 148_000_000),
        (45_000_000, 1920, 1080, 60, 45_000_000),
        (2_560_000, 640, 360, 30, 2_500_000),
        (300_000, 640, 360, 15, 500_000),
    ] {
        assert_eq!(Stream::within(measured, measured), Stream { width, height, fps, bitrate });
    }
}
