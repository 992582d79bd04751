//! Ondine to Y4M, PNG or FFV1.

use std::io::Write;
use std::path::Path;

use ondine_codec::{Backend, Format, PictureRef, Sampling};

use super::cadence::Cadence;
use super::selection::{Selected, Selection};
use super::{Job, Outcome, Span, lanes};
use crate::cursor::milliseconds;
use crate::error::OutputError;
use crate::ffmpeg::{Companion, Extras, Ffv1Writer};
use crate::fit::{Fitter, widened};
use crate::frame::{Pool, Pooled, Samples};
use crate::images::Pattern;
use crate::output::Sequence;
use crate::{
    Coded, CodedPacket, CodedReader, Converter, Error, Orientation, OutputFile, Outputs,
    PacketDecoder, Result, Stated, VideoInfo, Y4mWriter, png, y4m,
};

/// H.273's numbers for PQ and HLG.
const HDR_TRANSFERS: [u8; 2] = [16, 18];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Y4m,
    Png,
    Ffv1,
}

impl Kind {
    fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().map(|extension| extension.to_ascii_lowercase());
        match extension.as_ref().map(|extension| extension.to_str()) {
            Some(Some("y4m")) => Ok(Self::Y4m),
            Some(Some("png")) => Ok(Self::Png),
            Some(Some("mkv")) => Ok(Self::Ffv1),
            // Standard output, a named pipe or a device.
            None if path == "-" || path.exists() && !path.is_file() => Ok(Self::Y4m),
            _ => Err(Error::output(path, OutputError::UnknownKind)),
        }
    }

    /// What a picture of `format` is in a file of this kind.
    fn stored_format(self, format: &Format) -> Format {
        if self == Self::Y4m { y4m::stored_format(format) } else { *format }
    }
}

/// Decodes the `span` of `input` into the kind of file that the output's name says.
///
/// Y4M and FFV1 have one format, which must hold every frame's chroma and depth. Finding it takes a
/// pass over the input, and nearly always it is the first frame's. So the job starts with that, and
/// starts again if it meets a wider one.
pub fn decode(input: &Path, backend: &Backend, span: Span, job: &Job) -> Result<Outcome> {
    let kind = Kind::of(job.output)?;
    match decode_as(input, backend, span, job, kind, None) {
        Err(Error::FormatWidens) => {
            let format = widest_format(input, span, job, kind)?;
            decode_as(input, backend, span, job, kind, format)
        }
        result => result,
    }
}

fn is_file(input: &Path) -> bool {
    input != "-" && input.is_file()
}

/// The size of the span's first frame, with the most chroma and depth that any of its frames has.
fn widest_format(input: &Path, span: Span, job: &Job, kind: Kind) -> Result<Option<Format>> {
    let cursor = CodedReader::open_with(input, &job.read_options(), false)?.cursor;
    let mut selection = Selection::new(cursor, span, &job.stop)?;
    let formats =
        std::iter::from_fn(|| Some(kind.stored_format(&selection.read()?.frame.format())));
    Ok(formats.reduce(|widest, format| widened(widest, &format)))
}

/// Decodes to `format`, or else to the first frame's.
fn decode_as(
    input: &Path,
    backend: &Backend,
    span: Span,
    job: &Job,
    kind: Kind,
    mut format: Option<Format>,
) -> Result<Outcome> {
    let CodedReader { info, cursor } =
        CodedReader::open_with(input, &job.read_options(), kind == Kind::Ffv1)?;
    let mut outputs = job.outputs(&[input]);
    let pattern = Pattern::parse(job.output).filter(|_| kind == Kind::Png && !job.output.exists());
    let (file, sequence) = match pattern {
        Some(pattern) => (None, Some(outputs.start_sequence(job.output, pattern)?)),
        None => (Some(outputs.create_binary(job.output)?), None),
    };
    // A pipe cannot be started again, and losing all colour is worth a pass to prevent.
    let is_piped = file.as_ref().is_some_and(|file| !file.is_seekable());
    if is_piped && is_file(input) && kind != Kind::Png && info.format.sampling == Sampling::Grey {
        format = widest_format(input, span, job, kind)?;
    }
    let mut selection = Selection::new(cursor, span, &job.stop)?;
    if format.is_none() || is_piped {
        name_what_is_lost(kind, &info);
    }

    let (mut outcome, shift_ms) =
        (Outcome::new(selection.length(info.duration)), selection.shift_ms);
    let mut sink = match (kind, &file) {
        (Kind::Y4m, Some(file)) => {
            let writer = Y4mWriter::new(file.clone(), info.rate, info.pixel_aspect);
            Sink::Y4m(writer.with_scan(info.scan), Cadence::new(info.rate, "Y4M"))
        }
        (Kind::Ffv1, _) => Sink::Ffv1(None, selection.extras()),
        _ => Sink::Png(sequence),
    };
    let one_picture = matches!(sink, Sink::Png(None));
    let mut fitter = Fitter::new(format, "a name such as frame%05d.png keeps each as it is");
    let can_restart = format.is_none() && is_file(input) && !is_piped;
    let spare = Pool::default();
    let mut count = 0;
    let context = Context { job, file: file.as_ref(), info: &info, shift_ms };
    let (lanes, backend) = &lanes::plan(backend, job.threads);
    let written = lanes::run(
        (0..*lanes).map(|_| (PacketDecoder::new(backend), Converter::default())),
        || {
            let selected = selection.read()?;
            count += 1;
            if one_picture && count > 1 {
                tracing::warn!(
                    "writing only the first frame; a name such as frame%05d.png gets them all"
                );
                return None;
            }
            Some(selected)
        },
        |(decoder, converter), selected: Selected<Coded>| {
            let damage = decoder.decode(&selected.frame)?;
            let profile = info.icc_profile.as_deref();
            let image = match kind {
                Kind::Png => Image::Png(png::encode(&decoder.picture()?, profile, converter)?),
                _ => Image::InDecoder,
            };
            Ok((selected, damage, image))
        },
        |(decoder, _), (selected, damage, image)| match image {
            Image::InDecoder => {
                Ok((selected, damage, Image::Copy(spare.copy(&decoder.picture()?)?)))
            }
            own => Ok((selected, damage, own)),
        },
        |(decoder, _), (Selected { frame, companions, .. }, damage, image)| {
            if let Image::Png(png) = &image {
                sink.write_png(&context, &mut outputs, outcome.progress.frames, png)?;
            } else {
                let picture = match &image {
                    Image::Copy(copy) => copy.view(),
                    _ => decoder.picture()?,
                };
                if *lanes > 1 && spare.is_unused() {
                    // So that the job's memory does not depend on when a frame is first early.
                    spare.copy(&picture)?;
                }
                let own = kind.stored_format(picture.format());
                if can_restart && fitter.is_too_narrow(&own) {
                    return Err(Error::FormatWidens);
                }
                let picture = fitter.fit(&picture, own, frame.number)?;
                sink.write_picture(&context, &picture, &frame, companions)?;
            }
            outcome.count(&frame, frame.format(), frame.bytes().len(), damage.as_deref());
            (job.progress)(&outcome.progress);
            Ok(())
        },
    );

    let (companions, ending) = selection.finish(written, |_| Ok(()));
    if let (Sink::Png(Some(sequence)), super::Ending::Whole) = (&sink, &ending) {
        warn_of_older_images(&sequence.pattern, outcome.progress.frames);
    }
    let finished = match sink {
        Sink::Ffv1(Some(Ffv1Writer { mut muxer, .. }), _) => {
            muxer.write_companions(companions, shift_ms).and_then(|()| muxer.finish())
        }
        _ if outcome.progress.frames > 0 || !matches!(ending, super::Ending::Whole) => Ok(()),
        _ => Err(Error::EmptySpan { path: input.into() }),
    };
    outcome.conclude(outputs, job, ending.unless(finished))
}

/// They are the user's to delete, but would pass for a part of this video.
fn warn_of_older_images(pattern: &Pattern, written: u64) {
    let mut numbers = pattern.existing().unwrap_or_default();
    numbers.retain(|number| !(1..=written).contains(number));
    if let Some(&first) = numbers.first() {
        tracing::warn!(
            "older images match the pattern too ({} in all, from {}); delete them before it is read",
            numbers.len(),
            pattern.path(first).display()
        );
    }
}

fn name_what_is_lost(kind: Kind, info: &VideoInfo) {
    if kind != Kind::Ffv1 && info.orientation != Orientation::default() {
        tracing::warn!(
            "the pictures are written as coded; only .mkv keeps the turn that they are shown with"
        );
    }
    if kind == Kind::Y4m && info.format.sampling == Sampling::Rgb {
        tracing::warn!(
            "Y4M has no RGB, so this becomes 4:4:4; .mkv and .png keep the very samples"
        );
    }
    if kind == Kind::Png && HDR_TRANSFERS.contains(&info.format.colour.transfer) {
        tracing::warn!("the PNG holds HDR samples without saying so; .mkv keeps the colour tags");
    }
}

/// Where a decoded frame is until its turn to be written.
enum Image {
    InDecoder,
    Copy(Pooled),
    Png(Vec<u8>),
}

struct Context<'a> {
    job: &'a Job<'a>,
    /// `None` only for a numbered pattern.
    file: Option<&'a OutputFile>,
    info: &'a VideoInfo,
    shift_ms: i64,
}

#[allow(clippy::large_enum_variant, reason = "a job has one")]
enum Sink {
    Y4m(Y4mWriter<OutputFile>, Cadence),
    Png(Option<Sequence>),
    /// The writer waits for the first picture, which gives its format.
    Ffv1(Option<Ffv1Writer>, Extras),
}

impl Sink {
    fn write_png(
        &self,
        context: &Context,
        outputs: &mut Outputs,
        earlier: u64,
        png: &[u8],
    ) -> Result<()> {
        match (self, context.file) {
            // From 1, as FFmpeg numbers its images.
            (Self::Png(Some(sequence)), _) => outputs.write_image(sequence, earlier + 1, png),
            (_, file) => {
                let file = file.expect("only a pattern has no file");
                file.clone().write_all(png).map_err(Error::writing(file.path()))
            }
        }
    }

    fn write_picture(
        &mut self,
        context: &Context,
        picture: &PictureRef,
        packet: &CodedPacket,
        companions: Vec<Companion>,
    ) -> Result<()> {
        let file = context.file.expect("only a pattern has no file");
        match self {
            Self::Y4m(writer, cadence) => {
                cadence.check(packet);
                writer.write(picture).map_err(|error| error.naming(file.path()))
            }
            Self::Ffv1(started, extras) => {
                let writer = match started {
                    Some(writer) => writer,
                    None => {
                        let info = VideoInfo { format: *picture.format(), ..context.info.clone() };
                        // Grey states no matrix, and the first frame may have been grey.
                        let is_widened = info.format.sampling != context.info.format.sampling;
                        let stated =
                            if is_widened { Stated::all(&info.format.colour) } else { info.stated };
                        let info = VideoInfo { stated, ..info };
                        let threads = context.job.threads.map_or(0, usize::from);
                        started.insert(Ffv1Writer::new(file, &info, extras, threads)?)
                    }
                };
                writer.muxer.write_companions(companions, context.shift_ms)?;
                writer.write(picture, milliseconds(packet.time) + context.shift_ms)
            }
            Self::Png(_) => unreachable!("PNG files are made in the lanes"),
        }
    }
}
