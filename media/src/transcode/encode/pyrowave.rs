//! Any video to a `.pwv` file, which holds pictures of one format at one rate, and nothing else.

use std::path::Path;

use ondine_codec::pyrowave::Limit;
use ondine_codec::{Backend, Format, Parameters, PictureRef, Rate, Sampling, Syntax};

use super::EncodeOptions;
use super::output_frame::OutputFrame;
use crate::error::{Loss, OutputError};
use crate::ffmpeg::Metadata;
use crate::frame::relabel_rgb;
use crate::frame_encoder::FrameEncoder;
use crate::pyrowave::{Writer, coded_format};
use crate::read_options::OtherTracks;
use crate::transcode::constant_rate::ConstantRateCheck;
use crate::transcode::frame_threads::{self, Plan};
use crate::transcode::job::Job;
use crate::transcode::losses::LossPolicy;
use crate::transcode::report::Report;
use crate::transcode::selection::{Selected, Selection};
use crate::{Converter, Error, Orientation, Ratio, Result, Scan, VideoInfo, reader};

pub fn encode(
    input: &Path,
    backend: &Backend,
    options: &EncodeOptions,
    job: &Job,
) -> Result<Report> {
    if options.keyframe_interval.get() > 1 {
        return Err(Error::output(job.output, OutputError::PredictedPyroWave));
    }
    let (info, cursor) = reader::open(input, backend, &options.read, OtherTracks::Discard)?;
    let (format, rate) = (coded_format(&info, options.chroma), options.target.rate(info.rate));
    let parameters = check(format, rate)
        .map_err(|error| Error::output(job.output, OutputError::PyroWave(error)))?;
    let mut outputs = job.outputs(&[input]);
    let file = outputs.create_binary(job.output)?;
    let mut selection = Selection::new(cursor, options.span, &job.stop)?;
    let mut policy = LossPolicy::warn();
    policy.apply_to_all(&lost(&info, &selection.metadata()))?;

    let mut report = Report::new(selection.length(info.duration));
    let mut writer = Writer::new(&file, parameters, info.rate)?;
    let mut rate_check = ConstantRateCheck::new(info.rate, "a .pwv file");
    let new_worker = |backend: &Backend| {
        (FrameEncoder::new(backend, Syntax::PyroWave, rate), Converter::default())
    };
    let written = frame_threads::run(
        Plan::new(backend, job.threads).workers(new_worker),
        || selection.read(),
        |(encoder, converter), Selected { frame, mut lost, .. }| {
            if *frame.picture().format() != info.format {
                lost.push(Loss::FormatChanges);
            }
            let picture =
                convert(&frame.picture(), format, info.stated.matrix.is_some(), converter)?;
            let encoded = encoder.encode(&picture)?;
            Ok(OutputFrame::replacing(frame, encoded, lost))
        },
        |_, frame| Ok(frame),
        |_, mut frame| {
            policy.apply_to_all(&frame.content.lost)?;
            rate_check.check(&frame);
            writer.write(&mut frame.content.encoded.packet)?;
            let OutputFrame { encoded, damage, .. } = &frame.content;
            report.count(&frame, format, encoded.packet.len(), *damage);
            (job.progress)(&report.progress);
            Ok(())
        },
    );
    let (_, ending) = selection.finish(written, |loss| policy.apply(loss));
    report.finish(outputs, job, ending)
}

fn check(format: Format, rate: Rate) -> Result<Parameters, ondine_codec::Error> {
    if rate == Rate::Lossless {
        return Err(Limit::Lossless.into());
    }
    Parameters::with_syntax(Syntax::PyroWave, format)
}

/// What the input has that the file cannot hold.
fn lost(info: &VideoInfo, metadata: &Metadata) -> Vec<Loss> {
    let lost = [
        (!metadata.tracks.is_empty(), Loss::TracksInPwv),
        (!metadata.chapters.is_empty(), Loss::Chapters),
        (metadata.has_hdr_levels(), Loss::HdrLevels),
        (info.icc_profile.is_some(), Loss::IccProfile),
        (info.orientation != Orientation::default(), Loss::Orientation),
        (info.pixel_aspect != Ratio::ONE, Loss::PixelAspect),
        (info.scan != Scan::Progressive, Loss::FieldOrder),
    ];
    let own = lost.into_iter().filter_map(|(is_there, what)| is_there.then_some(what));
    own.chain(metadata.dropped.iter().cloned()).collect()
}

/// Converts `picture` to `format`. If the input does not state its matrix, the samples are only
/// labelled with the file's. RGB samples are left as they are, for the encoder to convert.
fn convert<'a>(
    picture: &PictureRef<'a>,
    format: Format,
    states_matrix: bool,
    converter: &'a mut Converter,
) -> Result<PictureRef<'a>> {
    let mut own = *picture.format();
    if own.sampling == Sampling::Rgb
        && (own.width, own.height, own.depth) == (format.width, format.height, format.depth)
    {
        return Ok(relabel_rgb(picture, format));
    }
    if !states_matrix || own.sampling == Sampling::Grey {
        own.colour.matrix = format.colour.matrix;
    }
    converter.convert(&PictureRef::new(own, picture.layout(), picture.planes())?, format)
}
