//! Any video to Ondine in Matroska, with its other tracks copied.

use std::path::Path;
use std::sync::Mutex;

use ondine_codec::{Backend, Parameters, PictureRef, Rate, Sampling, Syntax};

use super::EncodeOptions;
use super::output_frame::OutputFrame;
use crate::error::Loss;
use crate::ffmpeg::{CopiedPacket, Metadata, Muxer};
use crate::frame_encoder::{EncodedFrame, FrameEncoder};
use crate::read_options::OtherTracks;
use crate::time::milliseconds;
use crate::transcode::frame_threads::{self, Plan};
use crate::transcode::job::{Job, Span};
use crate::transcode::losses::LossPolicy;
use crate::transcode::report::{EndReason, Report};
use crate::transcode::selection::{Selected, Selection};
use crate::transcode::{packet_copy, piece};
use crate::{Converter, Error, Frame, OutputFile, Result, Timed, VideoInfo, reader};

/// Matroska gives each frame a millisecond of its own, which delays frames that are closer than
/// that. An odd pair needs this much delay at most, so only a longer one counts as a loss.
const MAX_UNREPORTED_LATENESS_MS: i64 = 2;
/// Viewers notice a picture that is this far behind its sound.
const NOTICEABLE_LATENESS_MS: i64 = 40;

pub fn encode(
    input: &Path,
    backend: &Backend,
    options: &EncodeOptions,
    job: &Job,
) -> Result<Report> {
    let (info, cursor) = reader::open(input, backend, &options.read, OtherTracks::Copy)?;
    let mut outputs = job.outputs(&[input]);
    let file = outputs.create_binary(job.output)?;
    let mut selection = Selection::new(cursor, options.span, &job.stop)?;
    let mut metadata = selection.metadata();
    if options.span != Span::default() {
        metadata.tags.set(piece::TAG, selection.piece()?);
    }
    let rate = options.target.rate(info.rate);
    let must_keep_all = rate == Rate::Lossless && !options.allow_dropping;
    let mut policy = if must_keep_all { LossPolicy::Refuse } else { LossPolicy::warn() };
    policy.apply_to_all(&metadata.dropped)?;
    warn_of_unknown_matrix(&info);

    let mut report = Report::new(selection.length(info.duration));
    let has_other_tracks = !metadata.tracks.is_empty();
    let mut writer = Writer { file, info, metadata, shift_ms: selection.shift_ms, muxer: None };
    let interval = options.keyframe_interval;
    let shared = (interval.get() > 1)
        .then(|| Mutex::new(FrameEncoder::with_keyframes(backend, rate, interval)));
    let written = frame_threads::run(
        Plan::new(backend, job.threads)
            .workers(|backend| Worker::new(backend, rate, options.chroma)),
        || Some((selection.read()?, shared.as_ref().map(Mutex::lock).transpose().ok()?)),
        |worker, (Selected { mut frame, copied, lost }, mut shared)| {
            let encoded = worker.encode(&mut frame, shared.as_deref_mut())?;
            Ok((OutputFrame::replacing(frame, encoded, lost), copied))
        },
        |_, output| Ok(output),
        |_, (frame, copied)| {
            let OutputFrame { encoded, damage, lost } = &frame.content;
            policy.apply_to_all(lost)?;
            let lateness_ms = writer.write(&frame, copied)?;
            report.count(&frame, encoded.parameters.format, encoded.packet.len(), *damage);
            (job.progress)(&report.progress);
            match lateness_ms {
                ..=MAX_UNREPORTED_LATENESS_MS => Ok(()),
                NOTICEABLE_LATENESS_MS.. if has_other_tracks => {
                    Err(Error::FramesTooClose { path: input.into() })
                }
                _ => policy.apply(&Loss::CloseTimestamps),
            }
        },
    );

    let (tail, ending) = selection.finish(written, |loss| policy.apply(loss));
    if writer.muxer.is_none() && matches!(ending, EndReason::Complete) {
        writer.start_without_frames()?;
    }
    report.finish(outputs, job, ending.or_failure(writer.finish(tail.copied)))
}

fn warn_of_unknown_matrix(info: &VideoInfo) {
    let used = info.format.colour.matrix as u8;
    if let Some(matrix) = info.stated.matrix.filter(|&stated| stated != used) {
        tracing::warn!(
            "colour matrix {matrix} is kept as a tag, but Ondine itself shows it wrongly"
        );
    }
}

/// The state of one encoding thread.
struct Worker {
    encoder: FrameEncoder,
    converter: Converter,
    rate: Rate,
    chroma: Option<Sampling>,
}

impl Worker {
    fn new(backend: &Backend, rate: Rate, chroma: Option<Sampling>) -> Self {
        let encoder = FrameEncoder::new(backend, Syntax::Ondine, rate);
        Self { encoder, converter: Converter::default(), rate, chroma }
    }

    /// Uses the `shared` encoder if there is one, and otherwise its own.
    fn encode(
        &mut self,
        frame: &mut Frame,
        shared: Option<&mut FrameEncoder>,
    ) -> Result<EncodedFrame> {
        let sampling = coded_sampling(frame.picture().format().sampling, self.rate, self.chroma)?;
        if exceeds_depth(&frame.picture()) {
            frame.content.dropped.push(Loss::StrayBits);
        }
        self.converter.set_chroma(frame, sampling)?;
        shared.unwrap_or(&mut self.encoder).encode(&frame.picture())
    }
}

/// The output. Its header is written with the first frame, whose parameters it holds.
struct Writer {
    file: OutputFile,
    info: VideoInfo,
    metadata: Metadata,
    /// What to add to the input's times to get the output's.
    shift_ms: i64,
    muxer: Option<Muxer>,
}

impl Writer {
    /// Writes `copied` and then `frame`. Returns the frame's [`Muxer::lateness_ms`].
    fn write(&mut self, frame: &Timed<OutputFrame>, copied: Vec<CopiedPacket>) -> Result<i64> {
        let (EncodedFrame { packet, parameters }, shift_ms) =
            (&frame.content.encoded, self.shift_ms);
        let muxer = self.muxer(parameters)?;
        muxer.write_copied(copied, shift_ms)?;
        muxer.write_video(packet, milliseconds(frame.time) + shift_ms)?;
        Ok(muxer.lateness_ms())
    }

    fn start_without_frames(&mut self) -> Result<()> {
        packet_copy::mark_empty(self.muxer(&Parameters::new(self.info.format)?)?)
    }

    fn finish(self, copied: Vec<CopiedPacket>) -> Result<()> {
        let Some(mut muxer) = self.muxer else { return Ok(()) };
        muxer.write_copied(copied, self.shift_ms)?;
        muxer.finish()
    }

    fn muxer(&mut self, parameters: &Parameters) -> Result<&mut Muxer> {
        Ok(match &mut self.muxer {
            Some(muxer) => muxer,
            empty => {
                // The muxer copies it, and attachments may be too large to hold twice.
                let metadata = std::mem::take(&mut self.metadata);
                empty.insert(Muxer::for_ondine(&self.file, parameters, &self.info, &metadata)?)
            }
        })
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
