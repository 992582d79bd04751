//! `ondine bench quality`

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::Context;
use ondine_bench::quality::{self, Curve, Sweep};
use ondine_codec::{Backend, Colour, Format, Sampling};
use ondine_scene::Scene;

use crate::common::{Chroma, Common};
use crate::results::Forms;
use crate::terminal::{SCORES_HEADING, print_json, printable, scores_row};
use crate::units;

/// Rate against PSNR, SSIM and PSNR-HVS-M, in dB
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine bench quality
  ondine bench quality --input shots/*.png --chroma 420 --plot quality.svg
  ondine bench quality --input capture.y4m --bits-per-pixel 0.5,1,2 --json")]
pub struct Args {
    /// Pictures or videos, a curve for each [default: a built-in 1080p scene]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    input: Vec<PathBuf>,
    /// The budgets to try
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = bits)]
    #[arg(default_value = "0.4,0.6,0.8,1.2,1.6,2,3,4")]
    bits_per_pixel: Vec<f64>,
    /// The most frames to take from each input
    #[arg(long, value_name = "N", default_value = "4")]
    frames: NonZeroU64,
    /// The chroma sampling [default: the input's, and 444 for RGB]
    #[arg(long)]
    chroma: Option<Chroma>,
    #[command(flatten)]
    forms: Forms,
}

fn bits(text: &str) -> Result<f64, &'static str> {
    let bits = text.trim().parse().ok().filter(|&bits| bits > 0.0 && bits <= 100.0);
    bits.ok_or("give numbers above 0 and up to 100, such as 0.5,1,2")
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let backend = common.open_backend()?;
    let inputs: Vec<&Path> = args.input.iter().map(PathBuf::as_path).collect();
    let plot = args.forms.start_plot(&inputs)?;
    let curves = match inputs.is_empty() {
        true => vec![of_scene(&args, &backend)?],
        false => {
            inputs.iter().map(|path| of_file(path, &args, &backend)).collect::<Result<_, _>>()?
        }
    };
    plot.draw_after(print(&curves, &backend, args.forms.json), || quality::charts(&curves))
}

fn print(curves: &[Curve], backend: &Backend, json: bool) -> anyhow::Result<()> {
    if json {
        return print_json(&serde_json::json!({"device": backend.to_string(), "curves": curves}));
    }
    for Curve { name, width, height, depth, sampling, frames, points } in curves {
        let frames = units::count(*frames, "frame");
        outln!("{}: {frames} of {width}x{height} {sampling} {depth}-bit", printable(name))?;
        outln!("{:>10} {:>9} {SCORES_HEADING}", "bits/pixel", "bytes")?;
        for point in points {
            outln!(
                "{:>10.3} {:>9.0} {}",
                point.bits_per_pixel,
                point.bytes,
                scores_row(&point.scores)
            )?;
        }
    }
    Ok(())
}

fn of_scene(args: &Args, backend: &Backend) -> anyhow::Result<Curve> {
    let sampling = args.chroma.map_or(Sampling::Yuv420, Chroma::sampling);
    let mut scene = Scene::new(Format {
        width: 1920,
        height: 1080,
        depth: 8,
        sampling,
        colour: Colour::BT709,
    })?;
    let mut sweep = Sweep::new(backend, &scene.frame(0), &args.bits_per_pixel)?;
    (0..args.frames.get()).try_for_each(|number| sweep.add(&scene.frame(number)))?;
    Ok(sweep.curve("built-in scene"))
}

fn of_file(path: &Path, args: &Args, backend: &Backend) -> anyhow::Result<Curve> {
    tracing::debug!("measuring {}", path.display());
    let mut reader = super::open_video(path, backend, args.chroma)?;
    let mut rest = super::whole_frames(&mut reader, path);
    let first = rest.next().expect("a reader opens only a file with a frame")?;
    let mut sweep = Sweep::new(backend, &first.picture(), &args.bits_per_pixel)?;
    for frame in std::iter::once(Ok(first)).chain(rest).take(args.frames.get() as usize) {
        sweep
            .add(&frame?.picture())
            .with_context(|| format!("cannot measure {}", path.display()))?;
    }
    Ok(sweep.curve(&path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()))
}
