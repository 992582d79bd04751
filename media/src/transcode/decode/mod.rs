//! Ondine or PyroWave video to the files that other programs read.
//!
//! `frames` decodes, and knows nothing of the output. `images` writes one file for each picture.
//! `video` writes all of the pictures to one file, through a `VideoSink` for each kind of file.

mod ffv1;
mod frames;
mod images;
mod video;
mod y4m;

use std::path::Path;

use frames::Request;
use ondine_codec::Backend;

use super::job::{Job, Span};
use super::report::Report;
use crate::error::OutputError;
use crate::{Error, Result};

/// Decodes the `span` of `input` into the kind of file that the output's name says.
pub fn decode(input: &Path, backend: &Backend, span: Span, job: &Job) -> Result<Report> {
    let (request, output) = (Request { input, backend, span, job }, job.output);
    let extension = output.extension().map(|extension| extension.to_ascii_lowercase());
    let is_stream = || output == "-" || output.exists() && !output.is_file();
    match extension.as_ref().map(|extension| extension.to_str()) {
        Some(Some("png")) => images::decode(request),
        Some(Some("mkv")) => video::decode::<ffv1::Ffv1Sink>(request),
        Some(Some("y4m")) => video::decode::<y4m::Y4mSink>(request),
        // Standard output, a named pipe or a device.
        None if is_stream() => video::decode::<y4m::Y4mSink>(request),
        _ => Err(Error::output(output, OutputError::UnknownKind)),
    }
}
