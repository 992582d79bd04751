//! `ondine encode`

use std::num::NonZeroU32;
use std::path::PathBuf;

use ondine_codec::Rate;
use ondine_media::transcode::{self, EncodeOptions, Target};
use ondine_media::{Ratio, RawVideo, ReadOptions};

use crate::common::{Chroma, Common};
use crate::job::{Destination, SpanArgs};
use crate::units;

/// Encode video or images as Ondine in Matroska, keeping audio, subtitles, chapters and tags,
/// or as PyroWave if OUT ends with .pwv
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine encode capture.mp4 -o capture.mkv
  ondine encode capture.mp4 -o small.mkv --keyframes 120
  ondine encode capture.avi -o archive.mkv --lossless
  ondine encode capture.mp4 -o clip.mkv --start 1:30 --duration 20 --bitrate 200M
  ondine encode capture.mp4 -o capture.pwv --bitrate 200M
  ondine encode shots/ -o shots.mkv --fps 30
  ondine encode dump.bgra -o dump.mkv --size 1920x1080 --pixel-format bgra
  ffmpeg -i capture.mp4 -vf scale=1280:-2 -c:v rawvideo -c:a copy -f nut - | ondine encode - -o small.mkv")]
pub struct Args {
    /// Anything that FFmpeg decodes, a folder of images, a pattern such as frame%04d.png, or - for
    /// a pipe of Y4M, Matroska or NUT
    input: PathBuf,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    span: SpanArgs,
    /// The chroma sampling [default: the input's, and 444 for RGB]
    #[arg(long)]
    chroma: Option<Chroma>,
    /// Make every Nth frame a key frame and predict the others, which takes far fewer bytes
    #[arg(long, value_name = "N", default_value = "1", value_parser = keyframe_interval)]
    keyframes: NonZeroU32,
    /// With --lossless, go on without what cannot be kept, such as alpha
    #[arg(long, requires = "lossless")]
    allow_dropping: bool,
    #[command(flatten)]
    rate: RateArgs,
    #[command(flatten)]
    raw: RawArgs,
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Rate (one at most)")]
pub struct RateArgs {
    /// A constant quality from 1 to 100; higher is better and larger
    #[arg(long, value_name = "Q", default_value_t = Rate::DEFAULT_QUALITY)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=100))]
    quality: u8,
    /// The most bits a second of video, such as 200M, 200Mbps or 0.2G
    #[arg(long, value_name = "RATE", value_parser = units::bitrate)]
    bitrate: Option<u64>,
    /// The most bytes in a frame
    #[arg(long, value_name = "N", value_parser = units::bytes)]
    frame_bytes: Option<usize>,
    /// Keep every sample exactly
    #[arg(long)]
    lossless: bool,
}

impl RateArgs {
    pub fn target(&self) -> Target {
        match *self {
            Self { lossless: true, .. } => Target::Rate(Rate::Lossless),
            Self { bitrate: Some(bits), .. } => Target::Bitrate(bits),
            Self { frame_bytes: Some(bytes), .. } => Target::Rate(Rate::Budget(bytes)),
            Self { quality, .. } => Target::Rate(Rate::Quality(quality)),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Images and raw frames")]
struct RawArgs {
    /// Frames a second, such as 60, 59.94 or 30000/1001 [default: 60]
    #[arg(long, value_parser = units::frame_rate)]
    fps: Option<Ratio>,
    /// The size of raw frames, such as 1920x1080
    #[arg(long, value_name = "WxH", value_parser = units::picture_size, requires = "pixel_format")]
    size: Option<(u32, u32)>,
    /// FFmpeg's name for the layout of raw frames, such as yuv420p, nv12, rgb24 or bgra
    #[arg(long, alias = "pix-fmt", value_name = "NAME", requires = "size")]
    pixel_format: Option<String>,
}

pub fn keyframe_interval(text: &str) -> Result<NonZeroU32, String> {
    text.parse().map_err(|_| format!("give a number of frames, from 1 to {}", u32::MAX))
}

pub fn run(args: Args, common: &Common) -> anyhow::Result<()> {
    let raw = args.raw.size.zip(args.raw.pixel_format);
    let raw = raw.map(|((width, height), pixel_format)| RawVideo { width, height, pixel_format });
    let options = EncodeOptions {
        target: args.rate.target(),
        keyframe_interval: args.keyframes,
        chroma: args.chroma.map(Chroma::sampling),
        span: args.span.span(),
        allow_dropping: args.allow_dropping,
        read: ReadOptions { raw, rate: args.raw.fps, ..ReadOptions::default() },
    };
    let backend = common.open_backend()?;
    args.destination.run(common, "encoded", Some(&backend), |job| {
        transcode::encode(&args.input, &backend, &options, job)
    })
}
