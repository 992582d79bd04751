//! Putting Ondine files together without coding them again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ondine_codec::Parameters;

use super::job::{Job, Span, check_matroska_name};
use super::packet_copy;
use super::piece::{self, Piece};
use super::report::{EndReason, Report};
use super::selection::Selection;
use crate::error::{ContainerDamage, JoinMismatch};
use crate::ffmpeg::{self, Metadata, Muxer};
use crate::read_options::OtherTracks;
use crate::time::milliseconds;
use crate::{CodedReader, Error, Result, VideoInfo};

/// A file's header. The files are opened again one at a time, since there may be thousands.
struct Part<'a> {
    path: &'a Path,
    piece: Option<Piece>,
    origin_ms: i64,
    metadata: Metadata,
    /// `None` for a piece with no frames.
    video: Option<Video>,
    /// What to add to its times, counted from the start of its video, to get the output's.
    shift_ms: i64,
}

struct Video {
    info: VideoInfo,
    /// Those of the first frame.
    parameters: Parameters,
}

/// Joins `inputs`. Pieces of one source get the order and the times that they had in it; any other
/// files follow one another as given.
pub fn join(inputs: &[PathBuf], job: &Job) -> Result<Report> {
    check_matroska_name(job.output)?;
    let mut parts = inputs.iter().map(|path| Part::open(path, job)).collect::<Result<Vec<_>>>()?;
    let source = parts.first().and_then(|part| part.piece).map(|piece| piece.source);
    let one_source =
        parts.iter().all(|part| part.piece.is_some_and(|piece| Some(piece.source) == source));
    if one_source {
        parts.sort_by_key(|part| part.piece.map(|piece| piece.from_ms));
        parts.array_windows().try_for_each(|[earlier, later]| check_spans_meet(earlier, later))?;
    }
    parts.retain(|part| part.video.is_some());
    let no_frames = || Error::NoFrames { path: inputs.first().cloned().unwrap_or_default() };
    let first = parts.first().ok_or_else(no_frames)?;
    parts.iter().try_for_each(|part| check_alike(first, part, one_source))?;
    let length = place(&mut parts, one_source);
    parts.array_windows().for_each(|[earlier, later]| warn_of_pause(earlier, later));

    let mut outputs = job.outputs(inputs);
    let file = outputs.create_binary(job.output)?;
    let Video { info, parameters } = parts[0].video.as_ref().expect("empty pieces are gone");
    let mut muxer =
        Muxer::for_ondine(&file, parameters, info, &merged_metadata(&parts, one_source))?;
    let mut report = Report::new(Some(length));
    let mut ending = EndReason::Complete;
    for (index, part) in parts.iter().enumerate() {
        let later = if one_source { &parts[index + 1..] } else { &[] };
        ending =
            copy_part(part, later, &mut muxer, &mut report, job).unwrap_or_else(EndReason::Failed);
        if !matches!(ending, EndReason::Complete) {
            break;
        }
    }
    // A truncated part ends the job before the later parts are read, so it counts as a failure and
    // not as the end of the input.
    if let EndReason::InputCut(error) = ending {
        ending = EndReason::Failed(error);
    }
    report.finish(outputs, job, ending.or_failure(muxer.finish()))
}

impl<'a> Part<'a> {
    fn open(path: &'a Path, job: &Job) -> Result<Self> {
        let demuxer = ffmpeg::open(path, &job.read_options(), OtherTracks::Copy)?;
        let (mut metadata, origin_ms) = (demuxer.metadata(), demuxer.origin_ms);
        let piece = metadata.tags.take(piece::TAG).and_then(|tag| Piece::parse(&tag));
        let video = match CodedReader::from_matroska(demuxer).and_then(packet_copy::check) {
            Err(Error::NoFrames { .. }) if piece.is_some() => None,
            Ok(CodedReader { info, .. }) if info.duration.is_none() => {
                return Err(Error::cut(path, ContainerDamage::NeverFinished));
            }
            reader => {
                let mut reader = reader?;
                reader
                    .read()?
                    .map(|first| Video { info: reader.info, parameters: *first.parameters() })
            }
        };
        Ok(Self { path, piece, origin_ms, metadata, video, shift_ms: origin_ms })
    }
}

fn check_spans_meet(earlier: &Part, later: &Part) -> Result<()> {
    let (Some(first), Some(second)) = (earlier.piece, later.piece) else { return Ok(()) };
    let start_ms = second.from_ms - second.lead_ms;
    match first.to_ms {
        Some(end) if (start_ms..=second.from_ms).contains(&end) => {}
        Some(end) if end < start_ms => tracing::warn!(
            "no piece covers {:.3} s to {:.3} s, so the picture stands still there",
            end as f64 / 1000.0,
            start_ms as f64 / 1000.0
        ),
        _ => return Err(mismatch(earlier, later, JoinMismatch::Overlap)),
    }
    Ok(())
}

fn check_alike(first: &Part, other: &Part, one_source: bool) -> Result<()> {
    let (ours, theirs) = (&first.metadata.tracks, &other.metadata.tracks);
    if ours.len() != theirs.len() || !ours.iter().zip(theirs).all(|(a, b)| a.can_be_followed_by(b))
    {
        return Err(mismatch(first, other, JoinMismatch::Tracks));
    }
    let shape = |part: &Part| {
        part.video.as_ref().map(|Video { info, .. }| (info.orientation, info.pixel_aspect))
    };
    if shape(first) != shape(other) {
        return Err(mismatch(first, other, JoinMismatch::Shape));
    }
    let (Some(Video { info: ours, .. }), Some(Video { info: theirs, .. })) =
        (&first.video, &other.video)
    else {
        return Ok(());
    };
    // Pieces of one source may differ in these, because each takes them from its own first frame.
    // The first piece's are then used, which is what a single encode of the source would have.
    let alike = (ours.scan, &ours.icc_profile) == (theirs.scan, &theirs.icc_profile)
        && first.metadata.has_same_display(&other.metadata);
    if !one_source && !alike {
        return Err(mismatch(first, other, JoinMismatch::Display));
    }
    Ok(())
}

/// Warns of a pause between pieces. It may be the source's own, or a piece may have been
/// interrupted.
fn warn_of_pause(earlier: &Part, later: &Part) {
    let Some(Video { info, .. }) = &earlier.video else { return };
    let pause_ms = later.shift_ms - earlier.shift_ms - info.duration.map_or(0, milliseconds);
    let meet =
        earlier.piece.and_then(|piece| piece.to_ms) == later.piece.map(|piece| piece.from_ms);
    if meet && pause_ms > milliseconds(info.rate.time_of(1)) {
        tracing::warn!(
            "{} ends {:.3} s before the next piece; unless the source pauses there, encode it again",
            earlier.path.display(),
            pause_ms as f64 / 1000.0
        );
    }
}

fn mismatch(first: &Part, second: &Part, mismatch: JoinMismatch) -> Error {
    Error::Join { first: first.path.into(), second: second.path.into(), mismatch }
}

/// Gives each part its place in time, and returns the length of the whole.
fn place(parts: &mut [Part], one_source: bool) -> Duration {
    let (start_ms, first_shift_ms) =
        (parts[0].origin_ms, parts[0].piece.map_or(0, |piece| piece.shift_ms));
    let mut end_ms = start_ms;
    for part in parts {
        part.shift_ms = match part.piece.filter(|_| one_source) {
            Some(piece) => part.origin_ms + piece.shift_ms - first_shift_ms,
            None => end_ms,
        };
        end_ms = part.shift_ms
            + part.video.as_ref().and_then(|video| video.info.duration).map_or(0, milliseconds);
    }
    Duration::from_millis((end_ms - start_ms).max(0) as u64)
}

/// The first part's metadata, with every part's chapters and attachments.
fn merged_metadata(parts: &[Part], one_source: bool) -> Metadata {
    let mut metadata = parts[0].metadata.clone();
    metadata.chapters.clear();
    for part in parts {
        metadata.merge(&part.metadata);
        for mut chapter in part.metadata.chapters.iter().cloned() {
            chapter.start_ms += part.shift_ms;
            chapter.end_ms += part.shift_ms;
            if !one_source {
                chapter.id = metadata.chapters.len() as i64 + 1;
            }
            match metadata.chapters.iter_mut().rfind(|earlier| earlier.id == chapter.id) {
                Some(begun) => begun.end_ms = chapter.end_ms,
                None => metadata.chapters.push(chapter),
            }
        }
    }
    metadata
}

/// Copies `part`, up to where a `later` piece of its source takes over.
fn copy_part(
    part: &Part,
    later: &[Part],
    muxer: &mut Muxer,
    report: &mut Report,
    job: &Job,
) -> Result<EndReason> {
    // A cut that starts early repeats the end of the pieces before it. Its own frames are the ones to
    // keep, since its later ones are predicted from them.
    let repeats = |next: &&Part| next.piece.is_some_and(|piece| piece.lead_ms > 0);
    let length_ms = later.iter().find(repeats).map(|next| (next.shift_ms - part.shift_ms).max(0));
    let duration = length_ms.map(|length_ms| Duration::from_millis(length_ms as u64));
    if duration == Some(Duration::ZERO) {
        return Ok(EndReason::Complete);
    }
    let cursor = CodedReader::open_with(part.path, &job.read_options(), OtherTracks::Copy)?.cursor;
    let selection = Selection::new(cursor, Span { duration, ..Span::default() }, &job.stop)?;
    Ok(packet_copy::copy(selection, part.shift_ms, muxer, report, job))
}
