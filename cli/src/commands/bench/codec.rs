//! `ondine bench codec`

use std::path::{Path, PathBuf};
use std::time::Duration;

use ondine_bench::codec::pyrowave::PyroWave;
use ondine_bench::codec::{self, AfterLastSlice, Case, Direction, Mode, Report};
use ondine_bench::percentiles::Percentiles;
use ondine_codec::{Backend, Colour, Format, Picture, Sampling};
use ondine_scene::Scene;

use super::read_pictures;
use crate::common::{BackendName, Chroma, Common};
use crate::results::Forms;
use crate::terminal::{print_json, printable};
use crate::units;

/// The default budget at 1080p, which is 200 Mbit/s at 60 frames a second. It scales with the area.
const BYTES_AT_1080P: u64 = 417_000;
pub(super) const SWEEP_SIZES: [(u32, u32); 5] =
    [(1280, 720), (1920, 1080), (2560, 1440), (3840, 2160), (7680, 4320)];
/// Different pictures to take turns with, so that none stays in a cache.
const PICTURES: usize = 4;
/// Prediction gets more, so that the motion seldom turns round.
const PREDICTED_PICTURES: usize = 10;

/// Time to encode and decode a frame, in total and a pass at a time
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine bench codec
  ondine bench codec --predicted
  ondine bench codec --size 3840x2160 --chroma 444 --depth 10
  ondine bench codec --input capture.y4m --pyrowave ./libpyrowave-shared.so --json
  ondine bench codec --sweep --plot codec.svg")]
pub struct Args {
    /// A video whose first frames are coded [default: a built-in scene]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["size", "depth", "sweep"])]
    input: Option<PathBuf>,
    /// The scene's size
    #[arg(long, value_name = "WxH", value_parser = units::picture_size, default_value = "1920x1080")]
    size: (u32, u32),
    /// The chroma sampling [default: 420, or the input's]
    #[arg(long)]
    chroma: Option<Chroma>,
    /// The scene's bits in a sample [default: 8]
    #[arg(long)]
    depth: Option<u8>,
    /// Every size from 720p to 8K, in 4:2:0 and 4:4:4 and at 8 and 10 bits unless one is chosen;
    /// the JSON is then an array
    #[arg(long, conflicts_with_all = ["size", "frame_bytes"])]
    sweep: bool,
    /// The budget [default: 417000 at 1080p, and in proportion at other sizes]
    #[arg(long, value_name = "N", value_parser = units::bytes)]
    frame_bytes: Option<usize>,
    /// Predict each frame from the one before, in turn with independent frames
    #[arg(long)]
    predicted: bool,
    /// Code a stream, which also refines what stands still, in turn with independent frames
    #[arg(long)]
    stream: bool,
    /// Time PyroWave too, from this libpyrowave-shared, on the same Vulkan device
    #[arg(long, value_name = "LIB")]
    pyrowave: Option<PathBuf>,
    /// About how long to time each case
    #[arg(long, value_name = "T", value_parser = units::time, default_value = "3")]
    duration: Duration,
    #[command(flatten)]
    forms: Forms,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let inputs: Vec<&Path> =
        args.input.iter().chain(&args.pyrowave).map(PathBuf::as_path).collect();
    let plot = args.forms.start_plot(&inputs)?;
    let on_vulkan = matches!(common.backend, BackendName::Auto | BackendName::Gpu);
    anyhow::ensure!(
        on_vulkan || args.pyrowave.is_none(),
        "PyroWave runs on Vulkan; use --backend gpu with --pyrowave"
    );
    let peer = args
        .pyrowave
        .as_ref()
        .map(|library| PyroWave::load(library, common.device.as_deref()))
        .transpose()?;
    let backend = peer.as_ref().map_or_else(|| common.open_backend(), |peer| Ok(peer.backend()))?;
    if matches!(&backend, Backend::Gpu(gpu) if gpu.device().adapter().is_software()) {
        tracing::warn!("this driver runs shaders on the CPU, so its times say nothing about a GPU");
    }

    let (mode, count) = match (args.stream, args.predicted) {
        (true, _) => (Mode::Stream, PREDICTED_PICTURES),
        (false, true) => (Mode::Predicted, PREDICTED_PICTURES),
        (false, false) => (Mode::Independent, PICTURES),
    };
    let mut reports = Vec::new();
    let mut measure = |name: String, pictures: &[Picture]| -> anyhow::Result<()> {
        let Format { width, height, .. } = *pictures[0].format();
        let budget = args.frame_bytes.unwrap_or(usual_budget(width, height));
        let case = Case { name, pictures, budget, mode, duration: args.duration };
        let mut codec = peer.as_ref().map(|peer| peer.codec(&case)).transpose()?;
        let report = codec::measure(&backend, &case, codec.as_mut().map(|codec| codec as _))?;
        if !args.forms.json {
            print(&report)?;
        }
        reports.push(report);
        Ok(())
    };
    match &args.input {
        Some(path) => {
            let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
            measure(name.into(), &read_pictures(path, &backend, args.chroma, count)?)?;
        }
        None => {
            for format in args.scene_formats() {
                let mut scene = Scene::new(format)?;
                let pictures: Vec<_> =
                    (0..count as u64).map(|n| scene.frame(n).to_picture()).collect();
                measure("built-in scene".into(), &pictures)?;
            }
        }
    }

    let printed = match (args.forms.json, args.sweep) {
        (true, true) => print_json(&reports),
        (true, false) => print_json(&reports[0]),
        (false, _) => Ok(()),
    };
    plot.draw_after(printed, || codec::charts(&reports))
}

pub(super) fn usual_budget(width: u32, height: u32) -> usize {
    (BYTES_AT_1080P * u64::from(width * height) / (1920 * 1080)).max(1000) as usize
}

impl Args {
    fn scene_formats(&self) -> Vec<Format> {
        fn choices<T: Copy>(chosen: Option<T>, sweep: bool, all: [T; 2]) -> Vec<T> {
            chosen.map_or_else(|| all[..1 + usize::from(sweep)].to_vec(), |one| vec![one])
        }
        let sizes = if self.sweep { &SWEEP_SIZES[..] } else { std::slice::from_ref(&self.size) };
        let mut formats = Vec::new();
        for sampling in choices(
            self.chroma.map(Chroma::sampling),
            self.sweep,
            [Sampling::Yuv420, Sampling::Yuv444],
        ) {
            for depth in choices(self.depth, self.sweep, [8, 10]) {
                let format = |&(width, height)| Format {
                    width,
                    height,
                    depth,
                    sampling,
                    colour: Colour::BT709,
                };
                formats.extend(sizes.iter().map(format));
            }
        }
        formats
    }
}

fn print(report: &Report) -> std::io::Result<()> {
    let Report { width, height, depth, sampling, budget, frames, .. } = report;
    let result = |bytes: usize, psnr: Option<f64>| {
        format!(
            "{bytes} bytes a frame{}",
            psnr.map(|psnr| format!(", luma {psnr:.2} dB")).unwrap_or_default()
        )
    };
    outln!(
        "{}: {width}x{height} {sampling} {depth}-bit, budget {budget}",
        printable(&report.input)
    )?;
    outln!(
        "{frames} frames on {}: {}",
        printable(&report.device),
        result(report.frame_bytes, report.psnr_y)
    )?;
    outln!("{:24}{:>11}{:>11}{:>11}", "microseconds", "p50", "p95", "p99")?;
    print_direction("encode", &report.encode)?;
    print_direction("decode", &report.decode)?;
    if let Some(AfterLastSlice { prepared_us, unprepared_us }) = report.after_last_slice {
        outln!(
            "  {prepared_us:.0} microseconds on the CPU after the last slice, or {unprepared_us:.0} for a frame that comes at once"
        )?;
    }
    for (name, peer) in [("PyroWave", &report.pyrowave), ("independent", &report.independent)] {
        let Some(peer) = peer else { continue };
        print_row(&format!("{name} encode"), &peer.encode_device_us)?;
        print_row(&format!("{name} decode"), &peer.decode_device_us)?;
        let shares = (report.encode_us / peer.encode_us, report.decode_us / peer.decode_us);
        outln!("  {}", result(peer.frame_bytes, peer.psnr_y))?;
        outln!(
            "  against that, encoding takes {:.2} of the time and decoding {:.2}",
            shares.0,
            shares.1
        )?;
    }
    outln!("")
}

fn print_direction(name: &str, direction: &Direction) -> std::io::Result<()> {
    print_row(name, &direction.device_us)?;
    for pass in &direction.passes {
        outln!("  {:22}{:>11.1}", pass.name, pass.us)?;
    }
    if !direction.passes.is_empty() {
        print_row("  wall clock", &direction.wall_us)?;
        let megabytes = direction.device_memory_bytes as f64 / 1e6;
        outln!("  {} dispatches, {megabytes:.1} MB of device memory", direction.passes.len())?;
    }
    outln!("  {:.0} frames a second with three in flight", direction.frames_per_second)
}

fn print_row(name: &str, Percentiles { p50, p95, p99 }: &Percentiles) -> std::io::Result<()> {
    outln!("{name:24}{p50:>11.1}{p95:>11.1}{p99:>11.1}")
}
