//! Copying a span of an Ondine file without coding it again.
//!
//! A frame needs only those before it, back to a key frame. So a cut may end anywhere, but it starts
//! at the key frame that the span's first frame needs.

use std::path::Path;
use std::time::Duration;

use ondine_codec::Parameters;

use super::job::{Job, Span, check_matroska_name};
use super::losses::LossPolicy;
use super::packet_copy::{self, copy};
use super::piece::{self, Piece};
use super::report::{EndReason, Report};
use super::selection::{Selection, StartInPause};
use crate::error::Unsupported;
use crate::ffmpeg::Muxer;
use crate::read_options::OtherTracks;
use crate::time::milliseconds;
use crate::{Coded, CodedPacket, CodedReader, Error, Result, VideoInfo};

/// Copies the frames of the `span` of `input`, those that they are predicted from, and the other
/// tracks' packets for all of them. The result is a piece that [`join`](super::join) takes.
pub fn cut(input: &Path, span: Span, job: &Job) -> Result<Report> {
    check_matroska_name(job.output)?;
    let Start { info, mut selection, first_time, lead } = find_start(input, span, job)?;
    let mut outputs = job.outputs(&[input]);
    let file = outputs.create_binary(job.output)?;
    let mut metadata = selection.metadata();
    if span != Span::default() {
        let (from_ms, lead_ms) = (milliseconds(span.start), milliseconds(lead));
        metadata.tags.set(piece::TAG, Piece { from_ms, lead_ms, ..selection.piece()? });
    }
    LossPolicy::warn().apply_to_all(&metadata.dropped)?;

    let first = selection.peek().map(|first| (first.time, *first.parameters()));
    let parameters = first.map_or_else(|| Parameters::new(info.format), |(_, own)| Ok(own))?;
    let mut muxer = Muxer::for_ondine(&file, &parameters, &info, &metadata)?;
    let (mut report, shift_ms) = (Report::new(selection.length(info.duration)), selection.shift_ms);
    let mut ending = copy(selection, shift_ms, &mut muxer, &mut report, job);
    match first {
        Some((time, _)) => report_place(time - first_time, lead, &report),
        None if matches!(ending, EndReason::Complete) => {
            ending = ending.or_failure(packet_copy::mark_empty(&mut muxer));
        }
        None => {}
    }
    report.finish(outputs, job, ending.or_failure(muxer.finish()))
}

/// The input, ready to be read from where the cut starts.
struct Start {
    info: VideoInfo,
    selection: Selection<Coded>,
    /// The time of the input's first frame.
    first_time: Duration,
    /// How long before the span the cut starts.
    lead: Duration,
}

fn find_start(input: &Path, span: Span, job: &Job) -> Result<Start> {
    let open = || {
        packet_copy::check(CodedReader::open_with(input, &job.read_options(), OtherTracks::Copy)?)
    };
    let CodedReader { info, cursor } = open()?;
    let (first_time, mut key_time) = (cursor.first_time, cursor.first_time);
    let mut selection =
        Selection::passing(cursor, span, StartInPause::NextFrame, &job.stop, |frame| {
            key_time = if frame.is_key() { frame.time } else { key_time };
            Ok(())
        })?;
    if span.start.is_zero() || selection.peek().is_none_or(CodedPacket::is_key) {
        return Ok(Start { info, selection, first_time, lead: Duration::ZERO });
    }
    // The other tracks' packets from the key frame on have been passed by now.
    if input == "-" || !input.is_file() {
        return Err(Error::unsupported(input, Unsupported::PipeCannotRewind));
    }
    let start = key_time - first_time;
    let lead = span.start.saturating_sub(start);
    let widened = Span { start, duration: span.duration.map(|duration| duration + lead) };
    let selection = Selection::new(open()?.cursor, widened, &job.stop)?;
    Ok(Start { info, selection, first_time, lead })
}

fn report_place(start: Duration, lead: Duration, report: &Report) {
    let [start, end, lead] =
        [start, start + report.progress.done, lead].map(|time| time.as_secs_f64());
    let reason = format!("; it starts {lead:.3} s early, at the key frame before");
    let reason = if lead > 0.0 { &reason } else { "" };
    tracing::info!("the cut holds {start:.3} s to {end:.3} s{reason}");
}
