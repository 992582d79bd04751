//! `ondine decode`

use std::path::PathBuf;

use ondine_media::transcode::{self, Container, DecodeOptions, VideoCodec};

use crate::common::Common;
use crate::job::{Destination, SpanArgs};

/// Decode an Ondine or PyroWave file to .mp4, .mov (ProRes), .mkv (FFV1), .y4m or .png, as the name
/// of OUT says
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine decode capture.mkv -o to-share.mp4
  ondine decode capture.mkv -o for-editing.mov
  ondine decode capture.mkv -o lossless.mkv
  ondine decode capture.mkv -o frames/%05d.png
  ondine decode capture.mkv -o moment.png --start 12:34.5
  ondine decode capture.mkv -o - --format matroska | ffmpeg -i - small.webm")]
pub struct Args {
    /// The Ondine file, - for a pipe of one, or a .pwv or .wave file
    input: PathBuf,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    span: SpanArgs,
    /// What to write to a pipe [default: y4m]
    #[arg(long)]
    format: Option<PipeFormat>,
    /// The video's codec, in place of the usual one
    #[arg(long)]
    codec: Option<Codec>,
    /// The constant rate factor of an MP4, from 1 to 51; 6 more about halves the size [default: 18]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=51))]
    crf: Option<u8>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PipeFormat {
    /// Only the pictures, at a constant rate
    Y4m,
    /// The pictures with their times and colour tags, and all the other tracks
    #[value(alias = "mkv")]
    Matroska,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Codec {
    /// In .mp4: plays everywhere; usual for 8-bit video
    H264,
    /// In .mp4: usual for deeper and HDR video
    #[value(alias = "h265")]
    Hevc,
    /// In Matroska: usual for .mkv
    Ffv1,
    /// In Matroska: usual with --format matroska in a pipe
    Raw,
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let options = DecodeOptions {
        span: args.span.span(),
        container: args.format.map(|format| match format {
            PipeFormat::Y4m => Container::Y4m,
            PipeFormat::Matroska => Container::Matroska,
        }),
        codec: args.codec.map(|codec| match codec {
            Codec::H264 => VideoCodec::H264,
            Codec::Hevc => VideoCodec::Hevc,
            Codec::Ffv1 => VideoCodec::Ffv1,
            Codec::Raw => VideoCodec::Raw,
        }),
        crf: args.crf,
    };
    let backend = common.open_backend()?;
    args.destination.run(common, "decoded", Some(&backend), |job| {
        transcode::decode(&args.input, &backend, options, job)
    })
}
