//! `ondine bench exactness`

use std::path::PathBuf;

use ondine_bench::codec::exactness::{self, Check};

use super::read_pictures;
use crate::common::Common;
use crate::terminal::{print_json, printable};

/// Check that a back end gives the reference's bytes and pixels, in every mode and format
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine bench exactness --backend gpu
  ondine bench exactness --backend gpu --input capture.y4m")]
pub struct Args {
    /// A video whose first frame is checked too
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Check only 8-bit 4:2:0, the commonest format
    #[arg(long)]
    quick: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let backend = common.open_backend()?;
    let mut pictures = exactness::pictures()?;
    if args.quick {
        pictures.truncate(1);
    }
    if let Some(path) = &args.input {
        pictures.extend(read_pictures(path, &backend, None, 1)?);
    }
    let mut checks = Vec::new();
    for picture in &pictures {
        checks.extend(exactness::check(&backend, picture)?);
    }
    if args.json {
        print_json(&serde_json::json!({"device": backend.to_string(), "checks": checks}))?;
    } else {
        outln!("{}", printable(&backend.to_string()))?;
        let verdict = |same: bool| if same { "same" } else { "DIFFER" };
        for Check { name, same_bytes, same_pixels } in &checks {
            outln!("{name:60} bytes {:6} pixels {}", verdict(*same_bytes), verdict(*same_pixels))?;
        }
    }
    let failed = checks.iter().filter(|check| !check.same_bytes || !check.same_pixels).count();
    anyhow::ensure!(
        failed == 0,
        "{failed} of {} checks differ from the reference on {backend}; use another back end, and report this output",
        checks.len()
    );
    Ok(())
}
