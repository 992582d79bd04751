//! What a file holds, and whether it is whole.

use std::path::Path;
use std::time::Duration;

use ondine_codec::{Backend, Format, Verifier};

use super::job::Progress;
use super::report::Report;
use crate::container::End;
use crate::error::Loss;
use crate::ffmpeg::Metadata;
use crate::read_options::OtherTracks;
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
    pub report: Report,
    /// The largest packet.
    pub largest_bytes: usize,
    /// How many frames decoding can start at.
    pub keyframes: u64,
    /// The most frames from one key frame to the next, or to the end.
    pub keyframe_interval: u64,
    /// Where the format changes.
    pub format_changes: Vec<FormatChange>,
}

/// A frame whose format differs from that of the one before.
#[derive(Clone, Copy, Debug)]
pub struct FormatChange {
    /// The frame's number.
    pub number: u64,
    /// Its format.
    pub format: Format,
}

/// Describes any video file. With `verify`, it also checks every frame of an Ondine file.
pub fn inspect(path: &Path, verify: bool, progress: &dyn Fn(&Progress)) -> Result<Contents> {
    let coded = (path == "-" || path.is_file()).then(|| CodedReader::open(path));
    let (video, metadata, frames) = match coded {
        Some(Ok(mut reader)) => {
            let metadata = reader.cursor.source.demuxer().map(|demuxer| demuxer.metadata());
            let frames = verify.then(|| read_all(&mut reader, progress));
            (reader.info, metadata, frames)
        }
        Some(Err(error)) if path == "-" => return Err(error),
        // It is some other kind of video, or it cannot be read. In that case the general reader
        // gives an error that is at least as clear.
        _ => {
            let (info, mut cursor) = reader::open(
                path,
                &Backend::Reference,
                &ReadOptions::default(),
                OtherTracks::Discard,
            )?;
            let mut metadata =
                cursor.source.demuxer().map(|demuxer| demuxer.metadata()).unwrap_or_default();
            let in_frame = cursor.read()?.into_iter().flat_map(|first| first.content.dropped);
            metadata.dropped.extend(in_frame);
            (info, Some(metadata), None)
        }
    };
    let metadata: Metadata = metadata.unwrap_or_default();
    let tracks = metadata.tracks.iter().map(|track| TrackSummary {
        kind: track.kind(),
        codec: track.codec(),
        language: track.tags.get("language").map(String::from),
        title: track.tags.get("title").map(String::from),
    });
    let chapters = metadata.chapters.iter().map(|chapter| ChapterSummary {
        start: Duration::from_millis(chapter.start_ms.max(0) as u64),
        title: chapter.tags.get("title").map(String::from),
    });
    Ok(Contents {
        video,
        hdr_levels: metadata.has_hdr_levels(),
        tracks: tracks.collect(),
        chapters: chapters.collect(),
        tags: metadata.tags.into_pairs(),
        dropped: metadata.dropped,
        frames,
    })
}

fn read_all(reader: &mut CodedReader, progress: &dyn Fn(&Progress)) -> FrameSummary {
    let mut report = Report::new(reader.info.duration);
    let (mut largest_bytes, mut format_changes, mut format) = (0, Vec::new(), reader.info.format);
    let (mut verifier, mut keyframes, mut run, mut keyframe_interval) =
        (Verifier::default(), 0, 0, 0);
    report.error = loop {
        let packet = match reader.read() {
            Ok(Some(packet)) => packet,
            other => break other.err(),
        };
        if std::mem::replace(&mut format, packet.format()) != format {
            format_changes.push(FormatChange { number: packet.number, format });
        }
        largest_bytes = largest_bytes.max(packet.bytes().len());
        (keyframes, run) = if packet.is_key() { (keyframes + 1, 1) } else { (keyframes, run + 1) };
        keyframe_interval = keyframe_interval.max(run);
        report.count(&packet, format, packet.bytes().len(), packet.damage(&mut verifier));
        progress(&report.progress);
    };
    let end = reader.cursor.source.demuxer().map(|demuxer| demuxer.end());
    if end == Some(End::Unstated) && report.error.is_none() {
        tracing::warn!(
            "the file was written to a pipe and states no length, so its end cannot be checked"
        );
    }
    FrameSummary { report, largest_bytes, keyframes, keyframe_interval, format_changes }
}
