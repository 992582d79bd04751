//! Ondine or PyroWave video to the files that other programs read.
//!
//! `frames` decodes, and knows nothing of the output. `images` writes one file for each picture.
//! `video` writes all of the pictures to one file, through a `VideoSink` for each kind of file.

mod frames;
mod images;
mod matroska;
mod movie;
mod options;
mod video;
mod y4m;

use std::path::Path;

use frames::Request;
use ondine_codec::Backend;
pub use options::{Container, DecodeOptions, VideoCodec};

use super::job::Job;
use super::report::Report;
use crate::{Error, Result};

/// Decodes `input` into the kind of file that the `options` or the output's name says.
pub fn decode(
    input: &Path,
    backend: &Backend,
    options: DecodeOptions,
    job: &Job,
) -> Result<Report> {
    let (container, options) =
        options.resolved(job.output).map_err(|cause| Error::output(job.output, cause))?;
    let request = Request { input, backend, options, job };
    match container {
        Container::Png => images::decode(request),
        Container::Y4m => video::decode::<y4m::Y4mSink>(request),
        Container::Matroska => video::decode::<matroska::MatroskaSink>(request),
        Container::Mp4 | Container::QuickTime => video::decode::<movie::MovieSink>(request),
    }
}
