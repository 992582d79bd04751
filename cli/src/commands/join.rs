//! `ondine join`

use std::path::PathBuf;

use ondine_media::transcode;

use crate::common::Common;
use crate::job::Destination;

/// Put Ondine files together without encoding them again
#[derive(clap::Args)]
#[command(after_help = "Example: an hour in ten-minute pieces, encoded side by side
  seq 0 600 3000 | parallel ondine encode capture.mp4 --start {} --duration 600 -o piece{}.mkv
  ondine join piece*.mkv -o capture.mkv

Windows does not expand `*`. In PowerShell, name the pieces with (dir piece*.mkv).FullName")]
pub struct Args {
    /// Pieces of one source, in any order; or whole files, in the order that they should play
    #[arg(value_name = "PIECE", required = true)]
    pieces: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    args.destination.run(common, "joined", None, |job| transcode::join(&args.pieces, job))
}
