//! Matroska's tags, as a movie holds them.

use crate::error::Loss;
use crate::ffmpeg::metadata::Tags;

/// The starts of names that describe an earlier file, and not the content.
const STALE: [&str; 9] = [
    "major_brand",
    "minor_version",
    "compatible_brands",
    "encoder",
    "encoding_tool",
    "vendor_id",
    "bps",
    "number_of_",
    "_statistics_",
];
/// What FFmpeg gives a box of its own in both containers.
const STANDARD: [&str; 11] = [
    "title",
    "artist",
    "album",
    "date",
    "comment",
    "genre",
    "copyright",
    "keywords",
    "location",
    "creation_time",
    "timecode",
];
/// What it also does in MP4.
const STANDARD_IN_MP4: [&str; 5] = ["album_artist", "composer", "description", "synopsis", "show"];
const OF_TRACKS: [&str; 5] = ["title", "language", "handler_name", "creation_time", "timecode"];

/// QuickTime has numbers for languages, and FFmpeg finds each by only one of its codes. These are the
/// other codes that ISO 639-2 has, with FFmpeg's.
const QUICKTIME_LANGUAGES: [(&str, &str); 16] = [
    ("cze", "ces"),
    ("deu", "ger"),
    ("ell", "gre"),
    ("fas", "per"),
    ("fre", "fra"),
    ("gle", "iri"),
    ("hrv", "hr "),
    ("isl", "ice"),
    ("mkd", "mac"),
    ("nld", "dut"),
    ("rum", "ron"),
    ("slo", "slk"),
    ("sqi", "alb"),
    ("srp", "sr "),
    ("swe", "sve"),
    ("zho", "chi"),
];

/// The file's tags, and whether they must be written as a list of names and values. That holds any
/// tag, but fewer programs show it than the standard boxes.
pub fn of_file(tags: &Tags, is_mp4: bool) -> (Tags, bool) {
    let (mut tags, mut needs_list) = (current(tags), false);
    for (name, _) in &mut tags.0 {
        let lower = name.to_ascii_lowercase();
        if STANDARD.contains(&&*lower) || is_mp4 && STANDARD_IN_MP4.contains(&&*lower) {
            *name = lower;
        } else {
            needs_list = true;
        }
    }
    (tags, needs_list)
}

pub fn of_track(tags: &Tags, is_mp4: bool, lost: &mut Vec<Loss>) -> Tags {
    let mut tags = current(tags);
    let names = tags.0.iter().map(|(name, _)| name);
    let others = names.filter(|name| !OF_TRACKS.contains(&&*name.to_ascii_lowercase()));
    lost.extend(others.map(|name| Loss::TrackTag { name: name.clone() }));
    // Most players show the handler's name as the track's.
    if let Some(title) = tags.get("title").map(String::from) {
        tags.set("handler_name", title);
    }
    let is_own = |(code, _): &(&str, &str)| !is_mp4 && tags.get("language") == Some(code);
    if let Some((_, known)) = QUICKTIME_LANGUAGES.into_iter().find(is_own) {
        tags.set("language", known);
    }
    tags
}

fn current(tags: &Tags) -> Tags {
    let is_stale =
        |name: &str| STALE.iter().any(|stale| name.to_ascii_lowercase().starts_with(stale));
    Tags(tags.0.iter().filter(|(name, _)| !is_stale(name)).cloned().collect())
}
