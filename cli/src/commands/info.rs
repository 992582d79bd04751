//! `ondine info`

use std::path::PathBuf;

use indicatif::DecimalBytes;
use ondine_codec::{Range, Sampling};
use ondine_media::transcode::{self, Contents, FormatChange, FrameSummary};
use ondine_media::{Orientation, Ratio, Scan, VideoInfo, describe, sampling_name};
use serde_json::{Value, json};

use crate::progress::Meter;
use crate::terminal::{print_json, printable};
use crate::{job, units};

// Code points of ITU-T H.273.
const RGB_MATRIX: u8 = 0;
const UNSPECIFIED: u8 = 2;

/// Describe a video file, and check every frame of an Ondine or PyroWave file
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ondine info capture.mkv
  ondine info capture.mkv --quick --json | jq .width")]
pub struct Args {
    /// The file
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Count the frames and verify every checksum, which reads the whole file [default]
    #[arg(long, overrides_with = "quick")]
    verify: bool,
    /// Read only the start of the file
    #[arg(long)]
    quick: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let meter = Meter::new();
    let contents = transcode::inspect(&args.file, !args.quick, &|progress| {
        meter.show(progress.frames, progress.done, progress.total);
    })?;
    drop(meter);
    if args.json {
        print_json(&as_json(&contents))?;
    } else {
        for (name, text) in as_lines(&contents) {
            outln!("{name:<10} {}", printable(&text))?;
        }
    }
    contents.frames.map_or(Ok(()), |frames| job::check(frames.report))
}

fn seconds(contents: &Contents) -> Option<f64> {
    let counted = contents.frames.as_ref().map(|frames| frames.report.progress.done);
    counted.or(contents.video.duration).map(|length| length.as_secs_f64())
}

fn bitrate(frames: &FrameSummary) -> f64 {
    8.0 * frames.report.progress.coded_bytes as f64 / frames.report.progress.done.as_secs_f64()
}

/// Range, matrix, primaries, transfer and siting, under FFmpeg's names.
fn colour_names(video: &VideoInfo) -> [(&'static str, String); 5] {
    let colour = video.format.colour;
    let name = |names: &[(u8, &str)], code: u8| match names.iter().find(|known| known.0 == code) {
        Some(known) => known.1.to_owned(),
        None if code == UNSPECIFIED => "unspecified".into(),
        None => format!("H.273 number {code}"),
    };
    let shared = [(1, "bt709"), (5, "bt470bg"), (6, "smpte170m"), (7, "smpte240m")];
    let with = |own: &[(u8, &'static str)]| [own, &shared].concat();
    let matrices = with(&[(0, "rgb"), (4, "fcc"), (8, "ycgco"), (9, "bt2020nc"), (10, "bt2020c")]);
    let primaries = with(&[(9, "bt2020"), (11, "dci-p3"), (12, "display-p3")]);
    let transfers = with(&[(8, "linear"), (13, "srgb"), (14, "bt2020"), (16, "pq"), (18, "hlg")]);
    let matrix =
        if video.format.sampling == Sampling::Rgb { Some(RGB_MATRIX) } else { video.stated.matrix };
    [
        ("range", if colour.range == Range::Full { "full" } else { "limited" }.into()),
        ("matrix", name(&matrices, matrix.unwrap_or(UNSPECIFIED))),
        ("primaries", name(&primaries, colour.primaries)),
        ("transfer", name(&transfers, colour.transfer)),
        ("siting", format!("{:?}", colour.siting).to_lowercase()),
    ]
}

fn as_json(contents: &Contents) -> Value {
    let Contents { video, frames, .. } = contents;
    let tracks = contents.tracks.iter().map(|track| {
        json!({"kind": track.kind, "codec": track.codec, "language": track.language, "title": track.title})
    });
    let chapters = contents.chapters.iter();
    let chapters = chapters
        .map(|chapter| json!({"start": chapter.start.as_secs_f64(), "title": chapter.title}));
    let changes = frames.iter().flat_map(|frames| &frames.format_changes).map(|FormatChange { number, format }| {
        json!({"frame": number, "width": format.width, "height": format.height, "depth": format.depth,
               "chroma": sampling_name(format.sampling)})
    });
    let frames = frames.as_ref();
    json!({
        "codec": video.codec,
        "width": video.format.width,
        "height": video.format.height,
        "depth": video.format.depth,
        "chroma": sampling_name(video.format.sampling),
        "colour": Value::from_iter(colour_names(video)),
        "hdr_levels": contents.hdr_levels,
        "frame_rate": video.rate.to_string(),
        "fps": video.rate.as_f64(),
        "duration": seconds(contents),
        "pixel_aspect": video.pixel_aspect.to_string(),
        "rotation": video.orientation.degrees(),
        "mirrored": video.orientation.mirrored,
        "interlaced": video.scan != Scan::Progressive,
        "frames": frames.map(|frames| frames.report.progress.frames),
        "bytes": frames.map(|frames| frames.report.progress.coded_bytes),
        "largest_frame_bytes": frames.map(|frames| frames.largest_bytes),
        "keyframes": frames.map(|frames| frames.keyframes),
        "keyframe_interval": frames.map(|frames| frames.keyframe_interval),
        "bitrate": frames.map(|frames| bitrate(frames).round()),
        "damaged_frames": frames.map(|frames| &frames.report.damaged),
        "cut": frames.map(|frames| frames.report.error.is_some()),
        "format_changes": Value::from_iter(changes),
        "tracks": Value::from_iter(tracks),
        "chapters": Value::from_iter(chapters),
        "tags": Value::from_iter(contents.tags.iter().cloned()),
        "not_kept": Value::from_iter(contents.dropped.iter().map(ToString::to_string)),
    })
}

fn as_lines(contents: &Contents) -> Vec<(&'static str, String)> {
    let video = &contents.video;
    let fps = (video.rate.as_f64() * 1000.0).round() / 1000.0;
    let mut colour = colour_names(video).map(|(name, value)| format!("{name} {value}")).to_vec();
    colour.extend(contents.hdr_levels.then(|| "with HDR levels".into()));
    let mut lines = vec![
        ("video", format!("{}, {}, {fps} fps", video.codec, describe(&video.format))),
        ("colour", colour.join(", ")),
    ];
    let Orientation { quarter_turns, mirrored } = video.orientation;
    let display = [
        (video.scan != Scan::Progressive).then(|| "interlaced".into()),
        (video.pixel_aspect != Ratio::ONE).then(|| format!("pixel aspect {}", video.pixel_aspect)),
        mirrored.then(|| "mirrored".into()),
        (quarter_turns > 0).then(|| format!("turned {}° clockwise", video.orientation.degrees())),
    ];
    lines.extend(display.into_iter().flatten().map(|text| ("display", text)));
    lines.extend(seconds(contents).map(|seconds| ("length", format!("{seconds:.3} s"))));
    if let Some(frames) = &contents.frames {
        let (progress, damaged) = (frames.report.progress, frames.report.damaged.len() as u64);
        let (all, largest) = (DecimalBytes(progress.coded_bytes), frames.largest_bytes);
        let rate = bitrate(frames) / 1e6;
        lines.push((
            "frames",
            format!("{}, {all}, {rate:.1} Mbit/s, the largest {largest} bytes", progress.frames),
        ));
        let keyframes = match frames.keyframe_interval {
            1 => "every frame".into(),
            interval => format!("{}, at an interval of up to {interval} frames", frames.keyframes),
        };
        lines.push(("key frames", keyframes));
        for FormatChange { number, format } in &frames.format_changes {
            lines.push(("change", format!("{} from frame {number}", describe(format))));
        }
        let (check, passed) =
            if video.has_checksums() { ("checksums", "all match") } else { ("structure", "sound") };
        let state = match damaged {
            0 if frames.report.error.is_some() => "the file is cut short or damaged".into(),
            0 => passed.into(),
            _ => units::count(damaged, "damaged frame"),
        };
        lines.push((check, state));
    }
    for track in &contents.tracks {
        let words = [Some(track.codec), track.language.as_deref(), track.title.as_deref()];
        lines.push((track.kind, Vec::from_iter(words.into_iter().flatten()).join(", ")));
    }
    for chapter in &contents.chapters {
        let title = chapter.title.as_deref().unwrap_or_default();
        lines.push(("chapter", format!("{:.3} s {title}", chapter.start.as_secs_f64())));
    }
    lines.extend(contents.tags.iter().map(|(name, value)| ("tag", format!("{name}={value}"))));
    lines.extend(contents.dropped.iter().map(|what| ("not kept", what.to_string())));
    lines
}
