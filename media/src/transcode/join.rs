//! Putting Ondine files together without coding them again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ondine_codec::Parameters;

use super::piece::{self, Piece};
use super::selection::{Selected, Selection};
use super::{Ending, Job, Outcome, Span, check_matroska_name};
use crate::cursor::milliseconds;
use crate::error::{ContainerDamage, JoinMismatch};
use crate::ffmpeg::{self, Extras, Muxer};
use crate::{CodedReader, Error, Result, VideoInfo};

/// A file's header. The files are opened again one at a time, since there may be thousands.
struct Part<'a> {
    path: &'a Path,
    piece: Option<Piece>,
    origin_ms: i64,
    extras: Extras,
    /// `None` for a piece with no frames.
    video: Option<(VideoInfo, Parameters)>,
    /// What to add to its times, counted from the start of its video, to get the output's.
    shift_ms: i64,
}

/// Joins `inputs`. Pieces of one source get the order and the times that they had in it; any other
/// files follow one another as given.
pub fn join(inputs: &[PathBuf], job: &Job) -> Result<Outcome> {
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
    let (info, parameters) = parts[0].video.as_ref().expect("empty pieces are gone");
    let mut muxer = Muxer::for_ondine(&file, parameters, info, &merged_extras(&parts, one_source))?;
    let mut outcome = Outcome::new(Some(length));
    let mut ending = Ending::Whole;
    for part in &parts {
        ending = copy(part, &mut muxer, &mut outcome, job).unwrap_or_else(Ending::Failed);
        if !matches!(ending, Ending::Whole) {
            break;
        }
    }
    // The later parts have not been read, so this is not all that the input could give.
    if let Ending::InputCut(error) = ending {
        ending = Ending::Failed(error);
    }
    outcome.conclude(outputs, job, ending.unless(muxer.finish()))
}

impl<'a> Part<'a> {
    fn open(path: &'a Path, job: &Job) -> Result<Self> {
        let demuxer = ffmpeg::open(path, &job.read_options(), true)?;
        let (mut extras, origin_ms) = (demuxer.extras(), demuxer.origin_ms);
        let piece = extras.tags.take(piece::TAG).and_then(|tag| Piece::parse(&tag));
        let video = match CodedReader::from_matroska(demuxer) {
            Err(Error::NoFrames { .. }) if piece.is_some() => None,
            Ok(CodedReader { info, .. }) if info.duration.is_none() => {
                return Err(Error::cut(path, ContainerDamage::NeverFinished));
            }
            Ok(reader) if reader.is_cropped() => {
                return Err(Error::JoinCropped { path: path.into() });
            }
            reader => {
                let mut reader = reader?;
                reader.read()?.map(|first| (reader.info, *first.parameters()))
            }
        };
        Ok(Self { path, piece, origin_ms, extras, video, shift_ms: origin_ms })
    }
}

fn check_spans_meet(earlier: &Part, later: &Part) -> Result<()> {
    let (Some(first), Some(second)) = (earlier.piece, later.piece) else { return Ok(()) };
    match first.to_ms {
        Some(end) if end == second.from_ms => {}
        Some(end) if end < second.from_ms => tracing::warn!(
            "no piece covers {:.3} s to {:.3} s, so the picture stands still there",
            end as f64 / 1000.0,
            second.from_ms as f64 / 1000.0
        ),
        _ => return Err(mismatch(earlier, later, JoinMismatch::Overlap)),
    }
    Ok(())
}

fn check_alike(first: &Part, other: &Part, one_source: bool) -> Result<()> {
    let (ours, theirs) = (&first.extras.tracks, &other.extras.tracks);
    if ours.len() != theirs.len() || !ours.iter().zip(theirs).all(|(a, b)| a.continues_as(b)) {
        return Err(mismatch(first, other, JoinMismatch::Tracks));
    }
    let shape =
        |part: &Part| part.video.as_ref().map(|(info, _)| (info.orientation, info.pixel_aspect));
    if shape(first) != shape(other) {
        return Err(mismatch(first, other, JoinMismatch::Shape));
    }
    let (Some((ours, _)), Some((theirs, _))) = (&first.video, &other.video) else { return Ok(()) };
    // Pieces of one source take these from their own first frames, and one run from the first piece's.
    let alike = (ours.scan, &ours.icc_profile) == (theirs.scan, &theirs.icc_profile)
        && first.extras.shows_like(&other.extras);
    if !one_source && !alike {
        return Err(mismatch(first, other, JoinMismatch::Display));
    }
    Ok(())
}

/// Warns of a pause between pieces. It may be the source's own, or a piece may have been interrupted.
fn warn_of_pause(earlier: &Part, later: &Part) {
    let Some((info, _)) = &earlier.video else { return };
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
            + part.video.as_ref().and_then(|video| video.0.duration).map_or(0, milliseconds);
    }
    Duration::from_millis((end_ms - start_ms).max(0) as u64)
}

/// The first part's extras, with every part's chapters and attachments.
fn merged_extras(parts: &[Part], one_source: bool) -> Extras {
    let mut extras = parts[0].extras.clone();
    extras.chapters.clear();
    for part in parts {
        extras.absorb(&part.extras);
        for mut chapter in part.extras.chapters.iter().cloned() {
            chapter.start_ms += part.shift_ms;
            chapter.end_ms += part.shift_ms;
            if !one_source {
                chapter.id = extras.chapters.len() as i64 + 1;
            }
            match extras.chapters.iter_mut().rfind(|earlier| earlier.id == chapter.id) {
                Some(begun) => begun.end_ms = chapter.end_ms,
                None => extras.chapters.push(chapter),
            }
        }
    }
    extras
}

fn copy(part: &Part, muxer: &mut Muxer, outcome: &mut Outcome, job: &Job) -> Result<Ending> {
    let cursor = CodedReader::open_with(part.path, &job.read_options(), true)?.cursor;
    let mut selection = Selection::new(cursor, Span::default(), &job.stop)?;
    while let Some(Selected { mut frame, companions, .. }) = selection.read() {
        let time_ms = milliseconds(frame.time) + part.shift_ms;
        muxer.write_companions(companions, part.shift_ms)?;
        muxer.write_video(frame.bytes(), time_ms)?;
        (frame.number, frame.time) =
            (outcome.progress.frames, Duration::from_millis(time_ms.max(0) as u64));
        let damage = frame.damage().map(|damage| format!("{damage}, in {}", part.path.display()));
        outcome.count(&frame, frame.parameters().format, frame.bytes().len(), damage.as_deref());
        (job.progress)(&outcome.progress);
    }
    let (companions, ending) = selection.finish(Ok(()), |_| Ok(()));
    muxer.write_companions(companions, part.shift_ms)?;
    Ok(ending)
}
