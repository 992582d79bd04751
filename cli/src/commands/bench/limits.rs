//! `ondine bench limits`

use std::time::Duration;

use ondine_bench::codec::limits::{self, Limit, Setting, SizeLimits};
use ondine_bench::codec::{Case, Mode};
use ondine_codec::{Colour, Format, Layout, Picture, Sampling, convert};
use ondine_scene::Scene;

use super::codec::{SWEEP_SIZES, usual_budget};
use crate::common::Common;
use crate::terminal::{print_json, printable};
use crate::units;

/// Few, because at 8K each takes 130 MB.
const PICTURES: u64 = 4;

/// The largest size and rate that this machine can stream at, as a host and as a player
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine bench limits
  ondine bench limits --size 3440x1440 --backend cpu")]
pub struct Args {
    /// The only size to try [default: from 720p upwards, until one is too slow]
    #[arg(long, value_name = "WxH", value_parser = units::picture_size)]
    size: Option<(u32, u32)>,
    /// About how long to time each size
    #[arg(long, value_name = "T", value_parser = units::time, default_value = "2")]
    duration: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let backend = common.open_backend()?;
    let mut sizes = Vec::new();
    for (width, height) in args.size.map_or(SWEEP_SIZES.to_vec(), |size| vec![size]) {
        let pictures = &screens(width, height)?;
        let (name, budget) = (String::new(), usual_budget(width, height));
        let case = Case { name, pictures, budget, mode: Mode::Stream, duration: args.duration };
        let size = match limits::measure(&backend, &case) {
            // A size that does not fit in the GPU's memory is a limit too.
            Err(error) if error.is_out_of_memory() && !sizes.is_empty() => break,
            size => size?,
        };
        sizes.push(size);
        if size.encode.frames_per_second.or(size.decode.frames_per_second).is_none() {
            break;
        }
    }
    let host = limits::best_setting(&sizes, |size| size.encode);
    let player = limits::best_setting(&sizes, |size| size.decode);
    if args.json {
        let device = backend.to_string();
        return print_json(
            &serde_json::json!({"device": device, "sizes": sizes, "host": host, "player": player}),
        );
    }

    outln!("A stream of a moving screen on {}", printable(&backend.to_string()))?;
    outln!("{:12}{:>24}{:>24}", "", "encoding", "decoding")?;
    for SizeLimits { width, height, encode, decode } in &sizes {
        outln!("{:12}{:>24}{:>24}", format!("{width}x{height}"), cell(encode), cell(decode))?;
    }
    outln!("Times are at p95. A rate is held if they take at most half of each frame.\n")?;
    outln!("As a host, it {}", verdict(host, "host"))?;
    Ok(outln!("As a player, it {}", verdict(player, "play HOST"))?)
}

/// The built-in scene, laid out as a captured screen is.
fn screens(width: u32, height: u32) -> anyhow::Result<Vec<Picture>> {
    let format = Format { width, height, depth: 8, sampling: Sampling::Rgb, colour: Colour::SRGB };
    let mut scene = Scene::new(format)?;
    let screen = |number| {
        let mut picture = Picture::new(format, Layout::Bgra)?;
        convert(&scene.frame(number), &mut picture)?;
        Ok(picture)
    };
    (0..PICTURES).map(screen).collect()
}

fn cell(Limit { us, frames_per_second }: &Limit) -> String {
    let rate = frames_per_second.map_or("too slow".into(), |rate| format!("{rate} fps"));
    format!("{:.1} ms, {rate:>8}", us / 1e3)
}

fn verdict(setting: Option<Setting>, command: &str) -> String {
    match setting {
        Some(Setting { width, height, frames_per_second: rate }) => format!(
            "holds {width}x{height} at {rate} fps: ondine {command} --size {width}x{height} --fps {rate}"
        ),
        None => {
            "holds none of these sizes at 30 fps; try a smaller --size, or another --backend".into()
        }
    }
}
