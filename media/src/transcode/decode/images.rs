//! Decoding to PNG: every picture to a numbered file, or only the first to a single one.

use std::io::Write;

use super::frames::{Frames, Request, warn_of_lost_orientation};
use crate::image_files::Pattern;
use crate::info::is_hdr;
use crate::output::Sequence;
use crate::read_options::OtherTracks;
use crate::transcode::report::{EndReason, Report};
use crate::{CodedReader, Error, OutputFile, Result, png};

enum Destination {
    Single(OutputFile),
    Numbered(Sequence),
}

pub fn decode(request: Request) -> Result<Report> {
    let Request { input, job, .. } = request;
    let CodedReader { info, cursor } =
        CodedReader::open_with(input, &job.read_options(), OtherTracks::Discard)?;
    let mut outputs = job.outputs(&[input]);
    let mut destination = match Pattern::parse(job.output).filter(|_| !job.output.exists()) {
        Some(pattern) => Destination::Numbered(outputs.start_sequence(job.output, pattern)?),
        None => Destination::Single(outputs.create_binary(job.output)?),
    };
    let mut frames = Frames::new(request, &info, cursor)?;
    warn_of_lost_orientation(&info);
    if is_hdr(&info.format.colour) {
        tracing::warn!("the PNG holds HDR samples without saying so; .mkv keeps the colour tags");
    }

    let is_single = matches!(destination, Destination::Single(_));
    let (mut frames_read, mut last_number) = (0, 0);
    let written = frames.write_compressed(
        || {
            frames_read += 1;
            let is_surplus = is_single && frames_read > 1;
            if is_surplus {
                tracing::warn!(
                    "writing only the first frame; a name such as frame%05d.png gets them all"
                );
            }
            !is_surplus
        },
        |picture, converter| png::encode(picture, info.icc_profile.as_deref(), converter),
        |png| match &mut destination {
            Destination::Single(file) => file.write_all(png).map_err(Error::writing(job.output)),
            Destination::Numbered(sequence) => {
                // The first number is 1, as in FFmpeg.
                last_number += 1;
                outputs.write_image(sequence, last_number, png)
            }
        },
    );
    frames.finish(outputs, written, |_, ending, _| {
        if let (Destination::Numbered(sequence), EndReason::Complete) = (&destination, ending) {
            warn_of_older_images(&sequence.pattern, last_number);
        }
        Ok(())
    })
}

/// Images that an earlier job left are not ours to delete, but whatever reads the pattern would
/// take them for a part of this video.
fn warn_of_older_images(pattern: &Pattern, last_number: u64) {
    let mut numbers = pattern.existing().unwrap_or_default();
    numbers.retain(|number| !(1..=last_number).contains(number));
    if let Some(&first) = numbers.first() {
        tracing::warn!(
            "older images match the pattern too ({} in all, from {}); delete them before it is read",
            numbers.len(),
            pattern.path(first).display()
        );
    }
}
