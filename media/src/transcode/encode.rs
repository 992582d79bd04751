//! Any video to Ondine.

use std::path::Path;

use ondine_codec::{Backend, Encoder, Layout, Parameters, PictureRef, Rate, Sampling, Syntax};

use super::selection::{Selected, Selection};
use super::{Job, Outcome, Span, check_matroska_name, lanes, piece};
use crate::cursor::milliseconds;
use crate::error::Loss;
use crate::ffmpeg::Muxer;
use crate::{Converter, Error, Frame, Ratio, ReadOptions, Result, Timed, reader};

/// Two frames within a millisecond need this much room. More means that many are that close.
const UNNOTICED_LATENESS_MS: i64 = 2;
/// A picture this far behind its sound is seen to be late.
const MOST_LATENESS_MS: i64 = 40;

/// How many bytes the frames get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// What the codec's rate says.
    Rate(Rate),
    /// An equal share of these bits a second, at the video's nominal rate.
    Bitrate(u64),
}

impl Target {
    pub(super) fn rate(self, frame_rate: Ratio) -> Rate {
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
) -> Result<Outcome> {
    let pyrowave = crate::pyrowave::is_named(job.output);
    if !pyrowave {
        check_matroska_name(job.output)?;
    }
    let read =
        ReadOptions { threads: job.threads, stop: Some(job.stop.clone()), ..options.read.clone() };
    let (info, cursor) = reader::open(input, backend, &read, !pyrowave)?;
    if pyrowave {
        return super::pyrowave::encode((input, info, cursor), backend, options, job);
    }
    let mut outputs = job.outputs(&[input]);
    let file = outputs.create_binary(job.output)?;
    let mut selection = Selection::new(cursor, options.span, &job.stop)?;
    let mut extras = selection.extras();
    if let Some(piece) = selection.piece()? {
        extras.tags.set(piece::TAG, piece);
    }
    let rate = options.target.rate(info.rate);
    let mut dropped =
        Dropped { refuse: rate == Rate::Lossless && !options.allow_dropping, named: Vec::new() };
    dropped.name_all(&extras.dropped)?;
    if let Some(matrix) = info.stated.matrix.filter(|&code| code != info.format.colour.matrix as u8)
    {
        tracing::warn!(
            "colour matrix {matrix} is kept as a tag, but Ondine itself shows it wrongly"
        );
    }

    let (mut outcome, shift_ms) =
        (Outcome::new(selection.length(info.duration)), selection.shift_ms);
    let (mut muxer, has_tracks) = (None, !extras.tracks.is_empty());
    let (output, header, started) = (&file, &mut extras, &mut muxer);
    let (lanes, backend) = &lanes::plan(backend, job.threads);
    let written = lanes::run(
        (0..*lanes).map(|_| Lane::default()),
        || selection.read(),
        |lane, Selected { mut frame, companions, lost }| {
            let coded = lane.encode(&mut frame, backend, rate, options.chroma)?;
            Ok((Encoded::of(frame, coded, lost), companions))
        },
        |_, output| Ok(output),
        |_, (frame, companions)| {
            let Encoded { packet, parameters, damage, lost } = &frame.content;
            dropped.name_all(lost)?;
            let muxer = match started {
                Some(muxer) => muxer,
                None => started.insert(Muxer::for_ondine(
                    output,
                    parameters,
                    &info,
                    &std::mem::take(header),
                )?),
            };
            muxer.write_companions(companions, shift_ms)?;
            muxer.write_video(packet, milliseconds(frame.time) + shift_ms)?;
            outcome.count(&frame, parameters.format, packet.len(), damage.as_deref());
            (job.progress)(&outcome.progress);
            match muxer.lateness_ms() {
                ..=UNNOTICED_LATENESS_MS => Ok(()),
                MOST_LATENESS_MS.. if has_tracks => {
                    Err(Error::FramesTooClose { path: input.into() })
                }
                _ => dropped.name(&Loss::CloseTimestamps),
            }
        },
    );

    let (companions, ending) = selection.finish(written, |what| dropped.name(what));
    if muxer.is_none() && matches!(ending, super::Ending::Whole) {
        // A batch that cuts by the clock may put a piece within a pause of a variable-rate capture.
        tracing::warn!("no frame starts in that span, so the piece is empty");
        let mut empty = Muxer::for_ondine(&file, &Parameters::new(info.format)?, &info, &extras)?;
        // FFmpeg cannot open a file with no block at all, and skips an empty one.
        empty.write_video(&[], 0)?;
        muxer = Some(empty);
    }
    let finished = muxer.map_or(Ok(()), |mut muxer| {
        muxer.write_companions(companions, shift_ms)?;
        muxer.finish()
    });
    outcome.conclude(outputs, job, ending.unless(finished))
}

/// One frame in flight.
#[derive(Default)]
pub(crate) struct Lane {
    encoder: Option<(Encoder, Layout)>,
    converter: Converter,
}

/// A frame that is ready to be written. Its picture has gone back to the reader.
pub(super) struct Encoded {
    pub packet: Vec<u8>,
    pub parameters: Parameters,
    pub damage: Option<String>,
    /// What the input holds here that the output cannot.
    pub lost: Vec<Loss>,
}

impl Encoded {
    pub fn of(
        Timed { number, time, duration, content }: Frame,
        (packet, parameters): (Vec<u8>, Parameters),
        mut lost: Vec<Loss>,
    ) -> Timed<Self> {
        lost.extend(content.dropped);
        let content = Self { packet, parameters, damage: content.damage, lost };
        Timed { number, time, duration, content }
    }
}

impl Lane {
    fn encode(
        &mut self,
        frame: &mut Frame,
        backend: &Backend,
        rate: Rate,
        chroma: Option<Sampling>,
    ) -> Result<(Vec<u8>, Parameters)> {
        let sampling = coded_sampling(frame.picture().format().sampling, rate, chroma)?;
        if exceeds_depth(&frame.picture()) {
            frame.content.dropped.push(Loss::StrayBits);
        }
        self.converter.set_chroma(frame, sampling)?;
        self.code(&frame.picture(), backend, Syntax::Ondine, rate)
    }

    pub fn code(
        &mut self,
        picture: &PictureRef<'_>,
        backend: &Backend,
        syntax: Syntax,
        rate: Rate,
    ) -> Result<(Vec<u8>, Parameters)> {
        let (format, layout) = (*picture.format(), picture.layout());
        let fits = |(encoder, made_for): &(Encoder, Layout)| {
            encoder.parameters().format == format && *made_for == layout
        };
        let (encoder, _) = match self.encoder.take().filter(fits) {
            Some(encoder) => self.encoder.insert(encoder),
            None => self
                .encoder
                .insert((Encoder::with_syntax(backend, syntax, format, layout, rate)?, layout)),
        };
        Ok((encoder.encode(picture)?.bytes().to_vec(), *encoder.parameters()))
    }
}

/// Whether any sample is larger than its depth allows. The codec takes such a one as the largest.
fn exceeds_depth(picture: &PictureRef) -> bool {
    let format = picture.format();
    let used_bits = |row: &[u8]| {
        row.as_chunks().0.iter().fold(0, |used, &word| used | u16::from_le_bytes(word))
    };
    let mut rows = (0..picture.planes().len()).flat_map(|plane| picture.rows(plane));
    (9..16).contains(&format.depth) && rows.any(|row| used_bits(row) > format.max_sample())
}

fn coded_sampling(source: Sampling, rate: Rate, chroma: Option<Sampling>) -> Result<Sampling> {
    match (source, chroma) {
        (Sampling::Grey, _) => Ok(source),
        (Sampling::Rgb, None | Some(Sampling::Yuv444)) if rate == Rate::Lossless => Ok(source),
        (Sampling::Rgb, None) => Ok(Sampling::Yuv444),
        (_, Some(other)) if other != source && rate == Rate::Lossless => Err(Error::LosslessChroma),
        _ => Ok(chroma.unwrap_or(source)),
    }
}

/// What the output lacks that the input had.
#[derive(Default)]
pub(super) struct Dropped {
    refuse: bool,
    named: Vec<Loss>,
}

impl Dropped {
    pub fn name_all(&mut self, all: &[Loss]) -> Result<()> {
        all.iter().try_for_each(|what| self.name(what))
    }

    pub fn name(&mut self, what: &Loss) -> Result<()> {
        if self.refuse {
            return Err(Error::WouldDrop(what.clone()));
        }
        if !self.named.contains(what) {
            tracing::warn!("not keeping {what}");
            self.named.push(what.clone());
        }
        Ok(())
    }
}
