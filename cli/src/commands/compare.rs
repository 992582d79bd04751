//! `ondine compare`

use std::path::PathBuf;

use ondine_bench::compare;
use ondine_media::{ReadOptions, VideoReader};

use crate::common::Common;
use crate::progress::Meter;
use crate::results::Forms;
use crate::terminal::{SCORES_HEADING, print_json, scores_row};

/// Measure one video against another, frame by frame: PSNR, SSIM and PSNR-HVS-M in dB
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine compare capture.mp4 capture.mkv
  ondine compare capture.mp4 capture.mkv --plot quality.svg --json | jq .psnr_yuv")]
pub struct Args {
    /// The original: anything that `encode` reads
    reference: PathBuf,
    /// The copy, with the same size and number of frames
    other: PathBuf,
    #[command(flatten)]
    forms: Forms,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    anyhow::ensure!(
        args.reference != *"-" || args.other != *"-",
        "only one video can come from the pipe"
    );
    let (backend, paths) = (common.open_backend()?, [&*args.reference, &*args.other]);
    let options = ReadOptions { threads: common.threads, ..ReadOptions::default() };
    let mut reference = VideoReader::open_with(&args.reference, &backend, &options)?;
    let mut other = VideoReader::open_with(&args.other, &backend, &options)?;
    let plot = args.forms.start_plot(&paths)?;

    let (meter, total) = (Meter::new(), reference.info().duration);
    let comparison = compare::compare(&mut reference, &mut other, |frames, done| {
        meter.show(frames, done, total)
    })?;
    drop(meter);
    let title = format!("{} against {}", args.other.display(), args.reference.display());
    let whole = comparison.trouble.clone().map_or(Ok(()), |trouble| Err(anyhow::anyhow!(trouble)));
    let result = print(&comparison, args.forms.json).and(whole);
    plot.draw_after(result, || comparison.charts(&title))
}

fn print(comparison: &compare::Comparison, json: bool) -> anyhow::Result<()> {
    if json {
        return print_json(comparison);
    }
    outln!("{:>7} {:>9} {SCORES_HEADING}", "frame", "seconds")?;
    for frame in &comparison.frames {
        outln!("{:>7} {:>9.3} {}", frame.number, frame.seconds, scores_row(&frame.scores))?;
    }
    Ok(outln!("{:>7} {:>9} {}", "all", "", scores_row(&comparison.overall))?)
}
