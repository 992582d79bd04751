//! Decoding the frames of a span on several threads, for any kind of output.

use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use ondine_codec::{Backend, PictureRef};

use super::options::DecodeOptions;
use crate::cursor::Cursor;
use crate::error::FrameDamage;
use crate::ffmpeg::CopiedPacket;
use crate::frame::{Pool, Pooled, Samples};
use crate::transcode::frame_threads::{self, Plan};
use crate::transcode::job::Job;
use crate::transcode::report::{EndReason, Report};
use crate::transcode::selection::{Selected, Selection, Tail};
use crate::{
    Coded, CodedPacket, Converter, Error, Orientation, Outputs, PacketDecoder, Result, VideoInfo,
};

/// The arguments of [`decode`](super::decode).
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub input: &'a Path,
    pub backend: &'a Backend,
    pub options: DecodeOptions,
    pub job: &'a Job<'a>,
}

/// The frames of a request, and the count of those that have been written.
pub struct Frames<'a> {
    request: Request<'a>,
    pub selection: Selection<Coded>,
    plan: Plan,
    /// Decodes every frame of a predicted part of the file, whichever worker has that frame.
    shared: Mutex<PacketDecoder>,
    report: Report,
}

/// A frame that has been decoded and is waiting for its turn to be written.
struct Decoded<T> {
    packet: CodedPacket,
    copied: Vec<CopiedPacket>,
    damage: Option<FrameDamage>,
    /// What the output needs of the picture.
    image: T,
}

impl<'a> Frames<'a> {
    /// Moves `cursor` to the start of the span.
    pub fn new(request: Request<'a>, info: &VideoInfo, cursor: Cursor<Coded>) -> Result<Self> {
        let mut shared = PacketDecoder::new(request.backend);
        let (span, in_pause) = (request.options.span, request.options.start_in_pause());
        let selection = Selection::passing(cursor, span, in_pause, &request.job.stop, |packet| {
            shared.skip(&packet)
        })?;
        let report = Report::new(selection.length(info.duration));
        let plan = Plan::new(request.backend, request.job.threads);
        Ok(Self { request, selection, plan, shared: Mutex::new(shared), report })
    }

    /// Calls `write` with each picture in order, its packet, and the other tracks' packets that go
    /// before it. The picture is usually the decoder's own, and not a copy.
    pub fn write_pictures(
        &mut self,
        mut write: impl FnMut(&PictureRef, &CodedPacket, Vec<CopiedPacket>) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { request, selection, plan, shared, report } = self;
        let copies = Pool::default();
        frame_threads::run(
            plan.workers(PacketDecoder::new),
            || take_turn(selection.read()?, shared),
            |decoder, (Selected { frame: packet, copied, .. }, shared)| {
                let (damage, image) = decode(&packet, decoder, shared, &copies)?;
                Ok(Decoded { packet, copied, damage, image })
            },
            // The decoder is about to move on, so an early frame needs a copy of its picture.
            |decoder, early| match early.image {
                Some(_) => Ok(early),
                None => Ok(Decoded { image: Some(copies.copy(&decoder.picture()?)?), ..early }),
            },
            |decoder, Decoded { packet, copied, damage, image }| {
                let picture = picture_of(image.as_ref(), decoder)?;
                if plan.workers > 1 && copies.is_unused() {
                    // Allocate that copy at once. Otherwise the job's peak memory would depend on
                    // whether any frame happens to be early.
                    copies.copy(&picture)?;
                }
                write(&picture, &packet, copied)?;
                count(report, request.job, &packet, damage);
                Ok(())
            },
        )
    }

    /// Calls `compress` with each picture on the thread that decoded it, and `write` with the
    /// results in order. The job ends at the first frame for which `is_wanted` returns false.
    pub fn write_compressed(
        &mut self,
        mut is_wanted: impl FnMut() -> bool + Send,
        compress: impl Fn(&PictureRef, &mut Converter) -> Result<Vec<u8>> + Sync,
        mut write: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { request, selection, plan, shared, report } = self;
        let copies = Pool::default();
        frame_threads::run(
            plan.workers(|backend| (PacketDecoder::new(backend), Converter::default())),
            || take_turn(selection.read().filter(|_| is_wanted())?, shared),
            |(decoder, converter), (Selected { frame: packet, copied, .. }, shared)| {
                let (damage, copy) = decode(&packet, decoder, shared, &copies)?;
                let image = compress(&picture_of(copy.as_ref(), decoder)?, converter)?;
                Ok(Decoded { packet, copied, damage, image })
            },
            |_, early| Ok(early),
            |_, Decoded { packet, damage, image, .. }| {
                write(&image)?;
                count(report, request.job, &packet, damage);
                Ok(())
            },
        )
    }

    /// Ends the job, given the result of writing. `close` ends the output. It is called after a
    /// failure too, with what follows the last frame and the reason for the end. It may lower the
    /// count of frames, if some that it was given did not reach the file.
    pub fn finish(
        self,
        outputs: Outputs,
        written: Result<()>,
        close: impl FnOnce(Tail, &EndReason, &mut u64) -> Result<()>,
    ) -> Result<Report> {
        let Self { request, selection, mut report, .. } = self;
        let (tail, ending) = selection.finish(written, |_| Ok(()));
        let closed = match ending {
            EndReason::Complete if report.progress.frames == 0 => {
                Err(Error::EmptySpan { path: request.input.into() })
            }
            _ => close(tail, &ending, &mut report.progress.frames),
        };
        report.finish(outputs, request.job, ending.or_failure(closed))
    }
}

/// The lock on the shared decoder, for a frame that needs it.
type Turn<'a> = Option<MutexGuard<'a, PacketDecoder>>;

/// Waits until the frame before has left the `shared` decoder. Returns `None` if its worker panicked.
fn take_turn(
    selected: Selected<Coded>,
    shared: &Mutex<PacketDecoder>,
) -> Option<(Selected<Coded>, Turn<'_>)> {
    let (mut decoder, is_predicted) =
        (shared.lock().ok()?, selected.frame.parameters().is_predicted());
    if !is_predicted {
        decoder.reset();
    }
    Some((selected, is_predicted.then_some(decoder)))
}

/// Decodes with the worker's `own` decoder, which keeps the picture, or else with the shared one. The
/// picture is then copied, so that the next frame can start.
fn decode(
    packet: &CodedPacket,
    own: &mut PacketDecoder,
    turn: Turn<'_>,
    copies: &Pool,
) -> Result<(Option<FrameDamage>, Option<Pooled>)> {
    let Some(mut shared) = turn else { return Ok((own.decode(packet)?, None)) };
    Ok((shared.decode(packet)?, Some(copies.copy(&shared.picture()?)?)))
}

fn picture_of<'a>(copy: Option<&'a Pooled>, own: &'a mut PacketDecoder) -> Result<PictureRef<'a>> {
    copy.map_or_else(|| own.picture(), |copy| Ok(copy.view()))
}

fn count(report: &mut Report, job: &Job, packet: &CodedPacket, damage: Option<FrameDamage>) {
    report.count(packet, packet.format(), packet.bytes().len(), damage);
    (job.progress)(&report.progress);
}

/// The warning of an output that cannot say how its pictures are to be turned.
pub fn warn_of_lost_orientation(info: &VideoInfo) {
    if info.orientation != Orientation::default() {
        tracing::warn!(
            "the pictures are written as coded; .mkv, .mp4 and .mov keep the turn that they are shown with"
        );
    }
}
