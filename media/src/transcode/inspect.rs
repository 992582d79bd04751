//! What a file holds, and whether it is whole.

use std::path::Path;
use std::time::Duration;

use ondine_codec::{Backend, Format};

use super::{Outcome, Progress};
use crate::container::End;
use crate::error::Loss;
use crate::ffmpeg::Extras;
use crate::{CodedReader, ReadOptions, Result, VideoInfo, reader};

/// What a file holds.
#[derive(Debug)]
pub struct Contents {
    /// The video.
    pub video: VideoInfo,
    /// Whether it states a mastering display or light levels.
    pub hdr_levels: bool,
    /// The audio and subtitle tracks.
    pub tracks: Vec<TrackSummary>,
    /// The chapters.
    pub chapters: Vec<ChapterSummary>,
    /// The file's tags.
    pub tags: Vec<(String, String)>,
    /// What an encode of it would leave out.
    pub dropped: Vec<Loss>,
    /// What reading every packet of an Ondine file found.
    pub frames: Option<FrameSummary>,
}

/// An audio or subtitle track.
#[derive(Debug)]
pub struct TrackSummary {
    /// `audio` or `subtitle`.
    pub kind: &'static str,
    /// FFmpeg's name for its codec.
    pub codec: &'static str,
    /// Its language, if stated.
    pub language: Option<String>,
    /// Its name, if it has one.
    pub title: Option<String>,
}

/// A chapter.
#[derive(Debug)]
pub struct ChapterSummary {
    /// From the start of the video.
    pub start: Duration,
    /// Its name, if it has one.
    pub title: Option<String>,
}

/// What reading every packet found.
#[derive(Debug)]
pub struct FrameSummary {
    /// The count, the bytes, the length, and what was damaged.
    pub outcome: Outcome,
    /// The largest packet.
    pub largest_bytes: usize,
    /// Each later frame whose format differs from the one before, by number.
    pub format_changes: Vec<(u64, Format)>,
}

/// Describes any video file. With `verify`, it also checks every frame of an Ondine file.
pub fn inspect(path: &Path, verify: bool, progress: &dyn Fn(&Progress)) -> Result<Contents> {
    let coded = (path == "-" || path.is_file()).then(|| CodedReader::open(path));
    let (video, extras, frames) = match coded {
        Some(Ok(mut reader)) => {
            let extras = reader.cursor.source.demuxer().map(|demuxer| demuxer.extras());
            let frames = verify.then(|| read_all(&mut reader, progress));
            (reader.info, extras, frames)
        }
        Some(Err(error)) if path == "-" => return Err(error),
        // Whatever is wrong with it, the general reader says it as well or better.
        _ => {
            let (info, mut cursor) =
                reader::open(path, &Backend::Reference, &ReadOptions::default(), false)?;
            let mut extras =
                cursor.source.demuxer().map(|demuxer| demuxer.extras()).unwrap_or_default();
            let in_frame = cursor.read()?.into_iter().flat_map(|first| first.content.dropped);
            extras.dropped.extend(in_frame);
            (info, Some(extras), None)
        }
    };
    let extras: Extras = extras.unwrap_or_default();
    let tracks = extras.tracks.iter().map(|track| TrackSummary {
        kind: track.kind(),
        codec: track.codec(),
        language: track.tags.get("language").map(String::from),
        title: track.tags.get("title").map(String::from),
    });
    let chapters = extras.chapters.iter().map(|chapter| ChapterSummary {
        start: Duration::from_millis(chapter.start_ms.max(0) as u64),
        title: chapter.tags.get("title").map(String::from),
    });
    Ok(Contents {
        video,
        hdr_levels: extras.has_hdr_levels(),
        tracks: tracks.collect(),
        chapters: chapters.collect(),
        tags: extras.tags.into_pairs(),
        dropped: extras.dropped,
        frames,
    })
}

fn read_all(reader: &mut CodedReader, progress: &dyn Fn(&Progress)) -> FrameSummary {
    let mut outcome = Outcome::new(reader.info.duration);
    let (mut largest_bytes, mut format_changes, mut format) = (0, Vec::new(), reader.info.format);
    outcome.trouble = loop {
        let packet = match reader.read() {
            Ok(Some(packet)) => packet,
            other => break other.err(),
        };
        if std::mem::replace(&mut format, packet.format()) != format {
            format_changes.push((packet.number, format));
        }
        largest_bytes = largest_bytes.max(packet.bytes().len());
        outcome.count(&packet, format, packet.bytes().len(), packet.damage().as_deref());
        progress(&outcome.progress);
    };
    let end = reader.cursor.source.demuxer().map(|demuxer| demuxer.end());
    if end == Some(End::Unstated) && outcome.trouble.is_none() {
        tracing::warn!(
            "the file was written to a pipe and states no length, so its end cannot be checked"
        );
    }
    FrameSummary { outcome, largest_bytes, format_changes }
}
