//! `ondine bench`: one file a measurement.

mod codec;
mod exactness;
mod limits;
#[cfg(feature = "streaming")]
mod link;
mod quality;
mod shaders;
mod stream;

use std::path::Path;

use clap::Subcommand;
use ondine_codec::{Backend, Picture, Sampling};
use ondine_media::{Frame, VideoReader};

use crate::common::{Chroma, Common};

/// Measure the codec, the stream and the path to a host
#[derive(Subcommand)]
pub enum Command {
    Codec(codec::Args),
    Quality(quality::Args),
    Exactness(exactness::Args),
    Limits(limits::Args),
    Shaders(shaders::Args),
    Stream(stream::Args),
    #[cfg(feature = "streaming")]
    Link(link::Args),
}

impl Command {
    pub fn run(self, common: &Common) -> anyhow::Result<()> {
        match self {
            Self::Codec(args) => codec::run(args, common),
            Self::Quality(args) => quality::run(args, common),
            Self::Exactness(args) => exactness::run(args, common),
            Self::Limits(args) => limits::run(args, common),
            Self::Shaders(args) => shaders::run(args, common),
            Self::Stream(args) => stream::run(args, common),
            #[cfg(feature = "streaming")]
            Self::Link(args) => link::run(args, common),
        }
    }
}

/// Opens a video in `chroma`, or else as `encode` would code it.
fn open_video(
    path: &Path,
    backend: &Backend,
    chroma: Option<Chroma>,
) -> anyhow::Result<VideoReader> {
    let mut reader = VideoReader::open(path, backend)?;
    let from_rgb = (reader.info().format.sampling == Sampling::Rgb).then_some(Sampling::Yuv444);
    if let Some(sampling) = chroma.map(Chroma::sampling).or(from_rgb) {
        reader.set_chroma(sampling);
    }
    Ok(reader)
}

/// The frames of the video at `path`. A damaged one is an error, since it would be measured wrongly.
fn whole_frames(
    reader: &mut VideoReader,
    path: &Path,
) -> impl Iterator<Item = anyhow::Result<Frame>> {
    std::iter::from_fn(|| reader.read().transpose()).map(|frame| {
        let frame = frame?;
        if let Some(damage) = frame.damage() {
            anyhow::bail!("frame {} of {} is damaged: {damage}", frame.number, path.display());
        }
        Ok(frame)
    })
}

/// The first pictures of a video: at least one, and at most `count`.
fn read_pictures(
    path: &Path,
    backend: &Backend,
    chroma: Option<Chroma>,
    count: usize,
) -> anyhow::Result<Vec<Picture>> {
    let mut reader = open_video(path, backend, chroma)?;
    whole_frames(&mut reader, path)
        .take(count)
        .map(|frame| Ok(frame?.picture().to_picture()))
        .collect()
}
