//! Any video to a `.pwv` file, which holds pictures of one format at one rate, and nothing else.

use std::path::Path;

use ondine_codec::pyrowave::Limit;
use ondine_codec::{Backend, Format, Parameters, PictureRef, Rate, Sampling, Syntax};

use super::cadence::Cadence;
use super::encode::{Dropped, Encoded, Lane};
use super::selection::{Selected, Selection};
use super::{EncodeOptions, Job, Outcome, lanes};
use crate::cursor::Cursor;
use crate::error::{Loss, OutputError};
use crate::ffmpeg::Extras;
use crate::frame::relabel_rgb;
use crate::pyrowave::{Writer, coded_format};
use crate::{Converter, Error, Orientation, Pixels, Ratio, Result, Scan, VideoInfo};

pub fn encode(
    (input, info, cursor): (&Path, VideoInfo, Cursor<Pixels>),
    backend: &Backend,
    options: &EncodeOptions,
    job: &Job,
) -> Result<Outcome> {
    let (format, rate) = (coded_format(&info, options.chroma), options.target.rate(info.rate));
    let parameters = check(format, rate)
        .map_err(|error| Error::output(job.output, OutputError::PyroWave(error)))?;
    let mut outputs = job.outputs(&[input]);
    let file = outputs.create_binary(job.output)?;
    let mut selection = Selection::new(cursor, options.span, &job.stop)?;
    let mut dropped = Dropped::default();
    dropped.name_all(&lost(&info, &selection.extras()))?;

    let mut outcome = Outcome::new(selection.length(info.duration));
    let mut writer = Writer::new(&file, parameters, info.rate)?;
    let mut cadence = Cadence::new(info.rate, "a .pwv file");
    let (lanes, backend) = &lanes::plan(backend, job.threads);
    let written = lanes::run(
        (0..*lanes).map(|_| (Lane::default(), Converter::default())),
        || selection.read(),
        |(lane, converter), Selected { frame, mut lost, .. }| {
            if *frame.picture().format() != info.format {
                lost.push(Loss::FormatChanges);
            }
            let picture = fit(&frame.picture(), format, info.stated.matrix.is_some(), converter)?;
            let coded = lane.code(&picture, backend, Syntax::PyroWave, rate)?;
            Ok(Encoded::of(frame, coded, lost))
        },
        |_, frame| Ok(frame),
        |_, mut frame| {
            dropped.name_all(&frame.content.lost)?;
            cadence.check(&frame);
            writer.write(&mut frame.content.packet)?;
            let Encoded { packet, damage, .. } = &frame.content;
            outcome.count(&frame, format, packet.len(), damage.as_deref());
            (job.progress)(&outcome.progress);
            Ok(())
        },
    );
    let (_, ending) = selection.finish(written, |what| dropped.name(what));
    outcome.conclude(outputs, job, ending)
}

fn check(format: Format, rate: Rate) -> Result<Parameters, ondine_codec::Error> {
    if rate == Rate::Lossless {
        return Err(Limit::Lossless.into());
    }
    Parameters::with_syntax(Syntax::PyroWave, format)
}

/// What the input has that the file cannot hold.
fn lost(info: &VideoInfo, extras: &Extras) -> Vec<Loss> {
    let lost = [
        (!extras.tracks.is_empty(), Loss::TracksInPwv),
        (!extras.chapters.is_empty(), Loss::Chapters),
        (extras.has_hdr_levels(), Loss::HdrLevels),
        (info.icc_profile.is_some(), Loss::IccProfile),
        (info.orientation != Orientation::default(), Loss::Orientation),
        (info.pixel_aspect != Ratio::ONE, Loss::PixelAspect),
        (info.scan != Scan::Progressive, Loss::FieldOrder),
    ];
    let own = lost.into_iter().filter_map(|(is_there, what)| is_there.then_some(what));
    own.chain(extras.dropped.iter().cloned()).collect()
}

/// `picture` as one of `format`. Samples whose matrix is not `stated` stay as they are, and RGB ones
/// are left for the encoder to convert.
fn fit<'a>(
    picture: &PictureRef<'a>,
    format: Format,
    stated: bool,
    converter: &'a mut Converter,
) -> Result<PictureRef<'a>> {
    let mut own = *picture.format();
    if own.sampling == Sampling::Rgb
        && (own.width, own.height, own.depth) == (format.width, format.height, format.depth)
    {
        return Ok(relabel_rgb(picture, format));
    }
    if !stated || own.sampling == Sampling::Grey {
        own.colour.matrix = format.colour.matrix;
    }
    converter.convert(&PictureRef::new(own, picture.layout(), picture.planes())?, format)
}
