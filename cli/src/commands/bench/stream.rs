//! `ondine bench stream`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;
use clap::builder::{PossibleValue, PossibleValuesParser};
use ondine_bench::stream::{self, Concealment, Options, Pipeline, Source, Summary};
use ondine_codec::{Backend, Colour, Format, Sampling};
use ondine_transport::sim::{self, Media, Motion, Noise, Report, Scenario};

use crate::common::{Chroma, Common};
use crate::results::Forms;
use crate::terminal::print_json;
use crate::units;

/// The start of an input is kept in memory, up to about this size.
const CLIP_BYTES: usize = 400 << 20;

/// Latency by stage and throughput over real QUIC, on loopback or through a simulated link
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine bench stream --plot stream.svg
  ondine bench stream --noise --bitrate 1.1G
  ondine bench stream --scenario all
  ondine bench stream --scenario policer,dip --size 1280x720
  ondine bench stream --scenario loss-5,rate-fall --relay --scale 0.1 --size 640x360
  ondine bench stream --scenario internet --input capture.mkv --psnr")]
pub struct Args {
    /// Links to simulate on a virtual clock [default: none, and real sockets on loopback]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = scenario_names())]
    scenario: Vec<String>,
    /// Run the scenarios in real time, through a relay on loopback
    #[arg(long, requires = "scenario")]
    relay: bool,
    /// Pictures to stream at 60 a second [default: a built-in scene, or noise in a scenario whose
    /// screen never stops]
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Let the screen move and stand still by turns, for these times, such as 2,0.5
    #[arg(long, value_name = "MOVING,STILL", value_parser = motion, conflicts_with = "noise")]
    motion: Option<Motion>,
    /// Send noise that fills each budget, to measure the transport without the codec
    #[arg(long, conflicts_with_all = ["input", "chroma", "independent"])]
    noise: bool,
    /// Search for no motion, as `host --independent`
    #[arg(long)]
    independent: bool,
    /// Measure the PSNR of whole frames, and of damaged ones with and without concealment
    #[arg(long, alias = "concealment", requires_all = ["input", "scenario"], conflicts_with = "relay")]
    psnr: bool,
    /// The size of the scene, or of the pictures that noise stands for
    #[arg(long, value_name = "WxH", default_value = "1920x1080", value_parser = units::picture_size)]
    #[arg(conflicts_with = "input")]
    size: (u32, u32),
    /// The chroma sampling [default: the input's, 444 for RGB and 420 for the scene]
    #[arg(long)]
    chroma: Option<Chroma>,
    /// The ceiling [default: 150M or the scenario's own, times the scale]
    #[arg(long, value_parser = units::bitrate)]
    bitrate: Option<u64>,
    /// Multiplies the scenarios' rates
    #[arg(long, value_name = "FACTOR", default_value = "1", value_parser = scale)]
    scale: f64,
    /// How long each run lasts [default: 60 on the virtual clock, otherwise 10]
    #[arg(long, value_name = "S", value_parser = units::time)]
    duration: Option<Duration>,
    /// Chooses the losses
    #[arg(long, value_name = "N", default_value = "1")]
    seed: u64,
    #[command(flatten)]
    forms: Forms,
}

fn scenario_names() -> PossibleValuesParser {
    let named = Scenario::NAMES.map(|(name, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(named.into_iter().chain([PossibleValue::new("all")]))
}

fn scale(text: &str) -> Result<f64, &'static str> {
    let factor = text.trim().parse().ok().filter(|factor| (0.01..=100.0).contains(factor));
    factor.ok_or("give a factor from 0.01 to 100, such as 0.1")
}

fn motion(text: &str) -> Result<Motion, String> {
    let (moving, still) = text.split_once(',').ok_or("give two times, such as 2,0.5")?;
    Ok(Motion { moving: units::time(moving)?, still: units::time(still)? })
}

impl Args {
    fn wants_codec(&self, scenario: &Scenario) -> bool {
        let has_pictures = self.input.is_some() || self.chroma.is_some() || self.independent;
        !self.noise && (has_pictures || self.scenario.is_empty() || scenario.motion.is_some())
    }

    fn is_virtual(&self) -> bool {
        !self.scenario.is_empty() && !self.relay
    }

    fn scenarios(&self) -> anyhow::Result<Vec<(&'static str, Scenario)>> {
        let asked = |name: &str| self.scenario.iter().any(|asked| asked == name);
        let mut chosen = Vec::new();
        for (name, _) in Scenario::NAMES {
            let scenario = Scenario::named(name).expect("every listed name has a scenario");
            let can_run = !self.relay || scenario.rival.is_none();
            ensure!(can_run || !asked(name), "{name} runs only on the virtual clock; drop --relay");
            if asked(name) || (asked("all") && can_run) {
                chosen.push((name, scenario));
            }
        }
        if self.scenario.is_empty() {
            chosen.push(("loopback", Scenario::default()));
        }
        let usual = Duration::from_secs(if self.is_virtual() { 60 } else { 10 });
        let duration = self.duration.unwrap_or(usual);
        ensure!(
            (0.1..=3600.0).contains(&duration.as_secs_f64()),
            "give a --duration from 0.1 s to an hour"
        );
        for (_, scenario) in &mut chosen {
            *scenario =
                Scenario { duration, seed: self.seed, ..scenario.clone().scaled(self.scale) };
            scenario.ceiling = self.bitrate.unwrap_or(scenario.ceiling);
            scenario.motion = self.motion.or(scenario.motion);
            ondine_transport::check_bitrate(scenario.ceiling)?;
        }
        Ok(chosen)
    }

    fn source(&self, backend: &Backend) -> anyhow::Result<Source> {
        let Some(path) = &self.input else {
            let sampling = self.chroma.map_or(Sampling::Yuv420, Chroma::sampling);
            let (width, height) = self.size;
            return Ok(Source::Scene(Format {
                width,
                height,
                depth: 8,
                sampling,
                colour: Colour::BT709,
            }));
        };
        let mut reader = super::open_video(path, backend, self.chroma)?;
        let (mut pictures, mut bytes) = (Vec::new(), 0);
        while bytes < CLIP_BYTES
            && let Some(frame) = reader.read()?
        {
            let picture = frame.picture().to_picture();
            bytes += picture.bytes().len();
            pictures.push(picture);
        }
        Ok(Source::Clip(pictures.into()))
    }

    /// Runs one scenario with ends that `make` gives, and returns the ends too.
    fn stream<M: Media + Send>(
        &self,
        scenario: &Scenario,
        make: impl Fn() -> anyhow::Result<M>,
    ) -> anyhow::Result<(Report, Vec<M>)> {
        let mut source = make()?;
        if self.is_virtual() {
            return Ok((sim::run(scenario, &mut source), vec![source]));
        }
        let mut sink = make()?;
        Ok((sim::run_on_sockets(scenario, self.relay, &mut source, &mut sink)?, vec![source, sink]))
    }

    fn with_noise(&self, name: &str, scenario: &Scenario) -> anyhow::Result<(Report, Summary)> {
        let (width, height) = self.size;
        ondine_codec::Parameters::new(Format {
            width,
            height,
            depth: 8,
            sampling: Sampling::Yuv420,
            colour: Colour::BT709,
        })?;
        let (report, ends) =
            self.stream(scenario, || Ok(Noise::new(width as usize, height as usize)))?;
        ensure!(
            ends.iter().all(|end| end.corrupt == 0),
            "frames arrived changed; please report this"
        );
        let summary = Summary::new(name, scenario, &report);
        Ok((report, summary))
    }

    fn with_codec(
        &self,
        name: &str,
        scenario: &Scenario,
        (backend, source): &(Backend, Source),
    ) -> anyhow::Result<(Report, Summary)> {
        let options = Options { independent: self.independent, measures_quality: self.psnr };
        let make = || Ok(Pipeline::new(backend, source.clone(), scenario, options)?);
        let (report, ends) = self.stream(scenario, make)?;
        let pauses = ends.iter().flat_map(Pipeline::exact_after);
        let exact_after_s = pauses.map(|time| time.map(|time| time.as_secs_f64())).collect();
        let measured: Vec<_> = ends.into_iter().map(Pipeline::finish).collect::<Result<_, _>>()?;
        let summary = Summary::new(name, scenario, &report);
        Ok((report, Summary { concealment: measured[0], exact_after_s, ..summary }))
    }
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let scenarios = args.scenarios()?;
    let inputs: Vec<&Path> = args.input.as_deref().into_iter().collect();
    let plot = args.forms.start_plot(&inputs)?;
    let codec = if scenarios.iter().any(|(_, scenario)| args.wants_codec(scenario)) {
        let backend = common.open_backend()?;
        let source = args.source(&backend)?;
        Some((backend, source))
    } else {
        None
    };
    let device = codec.as_ref().map(|(backend, _)| backend.to_string());
    let clock = if args.is_virtual() { "virtual" } else { "real" };
    let (mut runs, mut charts, mut heading) = (Vec::new(), Vec::new(), None);
    for (name, scenario) in &scenarios {
        let coder = device.as_deref().filter(|_| args.wants_codec(scenario));
        if !args.forms.json && heading.replace(coder) != Some(coder) {
            let gap = if runs.is_empty() { "" } else { "\n" };
            outln!("{gap}{}, on the {clock} clock", coder.unwrap_or("Frames of noise"))?;
        }
        let (report, summary) = match coder.and(codec.as_ref()) {
            Some(codec) => args.with_codec(name, scenario, codec)?,
            None => args.with_noise(name, scenario)?,
        };
        if !args.forms.json {
            print(&summary)?;
        }
        charts.extend(stream::charts(name, scenario, &report));
        runs.push(summary);
    }
    let printed = match args.forms.json {
        true => print_json(&serde_json::json!({"device": device, "clock": clock, "runs": runs})),
        false => Ok(()),
    };
    plot.draw_after(printed, || charts)
}

fn print(run: &Summary) -> anyhow::Result<()> {
    let Summary { name, frames, slices_sent, slices_lost, slices_resent, .. } = run;
    let [shown, whole, of_sent, parity, overhead] =
        [run.shown, run.whole, run.whole_of_sent, run.parity, run.overhead]
            .map(|share| 100.0 * share);
    let [wire, ceiling, payload] =
        [run.wire_bitrate, run.ceiling as f64, run.frame_bitrate].map(|rate| rate / 1e6);
    outln!(
        "\n{name}: {frames} frames, {shown:.2}% shown, {whole:.2}% whole ({of_sent:.2}% of those sent)"
    )?;
    outln!("  {wire:.1} of {ceiling:.1} Mbit/s on the wire, {payload:.1} in frames shown")?;
    outln!("  parity {parity:.1}% of the wire, with headers and resending {overhead:.1}%")?;
    outln!("  {slices_sent} slices, {slices_lost} lost, {slices_resent} resent")?;
    if let Some(rival) = run.rival_bitrate {
        let own = run.delivered_bitrate / 1e6;
        outln!("  the link carried {own:.1} Mbit/s for it and {:.1} for its rival", rival / 1e6)?;
    }
    for response in &run.responses {
        let [frame, queue, rate] = [response.whole_frame_ms, response.queue_ms, response.rate_ms]
            .map(|time| time.map_or("never".into(), |time| format!("after {time:.0} ms")));
        outln!(
            "  change at {} s: a whole frame {frame}, queue short {queue}, rate up {rate}",
            response.at_s
        )?;
    }
    if !run.exact_after_s.is_empty() {
        let seconds =
            |time: &Option<f64>| time.map_or("never".into(), |time| format!("{time:.2} s"));
        let times: Vec<String> = run.exact_after_s.iter().map(seconds).collect();
        outln!("  each pause was exact after {}", times.join(", "))?;
    }
    if let Some([host, player]) = run.cpu_s_per_gigabit {
        outln!("  processor seconds a gigabit: host {host:.2}, player {player:.2}")?;
    }
    if let Some(Concealment { whole_db, partial_frames, concealed_db, unconcealed_db }) =
        run.concealment
    {
        outln!("  PSNR of whole frames {whole_db:.1} dB")?;
        if partial_frames > 0 {
            outln!(
                "  of the other {partial_frames}, {concealed_db:.1} dB concealed, and {unconcealed_db:.1} with the last whole picture"
            )?;
        }
    }
    outln!("  {:<11} {:>8} {:>8} {:>8}", "ms", "p50", "p95", "p99")?;
    for stage in run.stages.iter().chain([&run.latency]) {
        let [p50, p95, p99] = [stage.p50_us, stage.p95_us, stage.p99_us].map(|us| us as f64 / 1e3);
        outln!("  {:<11} {p50:>8.2} {p95:>8.2} {p99:>8.2}", stage.name)?;
    }
    Ok(())
}
