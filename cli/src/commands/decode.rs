//! `ondine decode`

use std::path::PathBuf;

use ondine_media::transcode;

use crate::common::Common;
use crate::job::{Destination, SpanArgs};

/// Decode an Ondine or PyroWave file to Y4M, PNG, or FFV1 with the audio, as the name of OUT says
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine decode capture.mkv -o for-editing.mkv
  ondine decode capture.mkv -o frames/%05d.png
  ondine decode capture.mkv -o moment.png --start 12:34.5
  ondine decode capture.mkv -o - | ffmpeg -i - -c:v libx264 small.mp4")]
pub struct Args {
    /// The Ondine file, or a .pwv or .wave file
    input: PathBuf,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    span: SpanArgs,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let backend = common.open_backend()?;
    args.destination.run(common, "decoded", Some(&backend), |job| {
        transcode::decode(&args.input, &backend, args.span.span(), job)
    })
}
