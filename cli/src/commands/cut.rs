//! `ondine cut`

use std::path::PathBuf;

use ondine_media::transcode;

use crate::common::Common;
use crate::job::{Destination, SpanArgs};

/// Copy a part of an Ondine file without encoding it again, from the key frame that it needs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine cut capture.mkv -o lap.mkv --start 1:30 --duration 45
  ondine cut capture.mkv -o rest.mkv --start 10:00")]
pub struct Args {
    /// The Ondine file
    input: PathBuf,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    span: SpanArgs,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    args.destination
        .run(common, "copied", None, |job| transcode::cut(&args.input, args.span.span(), job))
}
