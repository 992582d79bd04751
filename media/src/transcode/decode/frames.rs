//! Decoding the frames of a span on several threads, for any kind of output.

use std::path::Path;

use ondine_codec::{Backend, PictureRef};

use crate::cursor::Cursor;
use crate::error::FrameDamage;
use crate::ffmpeg::CopiedPacket;
use crate::frame::{Pool, Pooled, Samples};
use crate::transcode::frame_threads::{self, Plan};
use crate::transcode::job::{Job, Span};
use crate::transcode::report::{EndReason, Report};
use crate::transcode::selection::{Selected, Selection};
use crate::{
    Coded, CodedPacket, Converter, Error, Orientation, Outputs, PacketDecoder, Result, VideoInfo,
};

/// The arguments of [`decode`](super::decode).
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub input: &'a Path,
    pub backend: &'a Backend,
    pub span: Span,
    pub job: &'a Job<'a>,
}

/// The frames of a request, and the count of those that have been written.
pub struct Frames<'a> {
    request: Request<'a>,
    pub selection: Selection<Coded>,
    plan: Plan,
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
        let selection = Selection::new(cursor, request.span, &request.job.stop)?;
        let report = Report::new(selection.length(info.duration));
        let plan = Plan::new(request.backend, request.job.threads);
        Ok(Self { request, selection, plan, report })
    }

    /// Calls `write` with each picture in order, its packet, and the other tracks' packets that go
    /// before it. The picture is usually the decoder's own, and not a copy.
    pub fn write_pictures(
        &mut self,
        mut write: impl FnMut(&PictureRef, &CodedPacket, Vec<CopiedPacket>) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { request, selection, plan, report } = self;
        let copies = Pool::default();
        frame_threads::run(
            plan.workers(PacketDecoder::new),
            || selection.read(),
            |decoder, Selected { frame: packet, copied, .. }| {
                let damage = decoder.decode(&packet)?;
                Ok(Decoded { packet, copied, damage, image: None::<Pooled> })
            },
            // The decoder is about to move on, so an early frame needs a copy of its picture.
            |decoder, early| {
                Ok(Decoded { image: Some(copies.copy(&decoder.picture()?)?), ..early })
            },
            |decoder, Decoded { packet, copied, damage, image }| {
                let picture = match &image {
                    Some(copy) => copy.view(),
                    None => decoder.picture()?,
                };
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
        let Self { request, selection, plan, report } = self;
        frame_threads::run(
            plan.workers(|backend| (PacketDecoder::new(backend), Converter::default())),
            || selection.read().filter(|_| is_wanted()),
            |(decoder, converter), Selected { frame: packet, copied, .. }| {
                let damage = decoder.decode(&packet)?;
                let image = compress(&decoder.picture()?, converter)?;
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
    /// failure too, with the other tracks' last packets and the reason for the end.
    pub fn finish(
        self,
        outputs: Outputs,
        written: Result<()>,
        close: impl FnOnce(Vec<CopiedPacket>, &EndReason) -> Result<()>,
    ) -> Result<Report> {
        let Self { request, selection, report, .. } = self;
        let (copied, ending) = selection.finish(written, |_| Ok(()));
        let closed = match ending {
            EndReason::Complete if report.progress.frames == 0 => {
                Err(Error::EmptySpan { path: request.input.into() })
            }
            _ => close(copied, &ending),
        };
        report.finish(outputs, request.job, ending.or_failure(closed))
    }
}

fn count(report: &mut Report, job: &Job, packet: &CodedPacket, damage: Option<FrameDamage>) {
    report.count(packet, packet.format(), packet.bytes().len(), damage);
    (job.progress)(&report.progress);
}

/// The warning of an output that cannot say how its pictures are to be turned.
pub fn warn_of_lost_orientation(info: &VideoInfo) {
    if info.orientation != Orientation::default() {
        tracing::warn!(
            "the pictures are written as coded; only .mkv keeps the turn that they are shown with"
        );
    }
}
