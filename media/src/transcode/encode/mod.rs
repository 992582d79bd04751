//! Any video to Ondine in Matroska, or to a PyroWave file.

mod matroska;
mod output_frame;
mod pyrowave;

use std::num::NonZeroU32;
use std::path::Path;

use ondine_codec::{Backend, Rate, Sampling};

use super::job::{Job, Span, check_matroska_name};
use super::report::Report;
use crate::{Ratio, ReadOptions, Result};

/// How many bytes the frames get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// What the codec's rate says.
    Rate(Rate),
    /// An equal share of these bits a second, at the video's nominal rate.
    Bitrate(u64),
}

impl Target {
    /// The codec's rate for video of `frame_rate`.
    pub fn rate(self, frame_rate: Ratio) -> Rate {
        match self {
            Self::Rate(rate) => rate,
            Self::Bitrate(bits) => {
                let bits = u128::from(bits) * u128::from(frame_rate.denominator);
                let bytes = bits / u128::from(frame_rate.numerator) / 8;
                Rate::Budget(bytes.try_into().unwrap_or(usize::MAX))
            }
        }
    }
}

/// How to encode.
#[derive(Clone, Debug)]
pub struct EncodeOptions {
    /// How many bytes the frames get.
    pub target: Target,
    /// The frames from one key frame to the next. With 1, every frame stands alone.
    pub keyframe_interval: NonZeroU32,
    /// The sampling to code. Without it the input's is kept, and lossy RGB becomes 4:4:4.
    pub chroma: Option<Sampling>,
    /// The part to encode.
    pub span: Span,
    /// Whether a lossless encode may leave out what cannot be kept, as a lossy one does.
    pub allow_dropping: bool,
    /// How to read the input.
    pub read: ReadOptions,
}

/// Encodes `input`, and copies its other tracks, chapters and tags. An output whose name ends with
/// `.pwv` is a PyroWave file, and gets only the pictures.
pub fn encode(
    input: &Path,
    backend: &Backend,
    options: &EncodeOptions,
    job: &Job,
) -> Result<Report> {
    let read =
        ReadOptions { threads: job.threads, stop: Some(job.stop.clone()), ..options.read.clone() };
    let options = &EncodeOptions { read, ..options.clone() };
    if crate::pyrowave::is_named(job.output) {
        return pyrowave::encode(input, backend, options, job);
    }
    check_matroska_name(job.output)?;
    matroska::encode(input, backend, options, job)
}
