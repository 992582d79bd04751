//! The files that a playlist leads FFmpeg to read: an ffconcat list, HLS or DASH.
//!
//! FFmpeg opens them one by one as it gets to them, and has no way to list them beforehand.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// Enough of a file to find the signature of each kind, which in DASH follows an XML prologue.
const SIGNATURE_BYTES: u64 = 2048;

/// Every file that the playlist `path` names, directly or through other playlists, once each. The
/// result is empty if `path` is not a playlist.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let (mut found, mut visited) = (Vec::new(), HashSet::new());
    let mut pending = vec![path.to_owned()];
    while let Some(list) = pending.pop() {
        if !visited.insert(list.canonicalize().unwrap_or(list.clone())) {
            continue;
        }
        // Opening a named pipe would take its bytes from the reader that they are meant for.
        if list.is_file() {
            pending.extend(entries(&list).unwrap_or_default().into_iter().rev());
        }
        found.push(list);
    }
    found.split_off(1)
}

fn entries(list: &Path) -> Option<Vec<PathBuf>> {
    let (mut file, mut start) = (File::open(list).ok()?, Vec::new());
    (&mut file).take(SIGNATURE_BYTES).read_to_end(&mut start).ok()?;
    let text = String::from_utf8_lossy(&start).into_owned();
    let is_dash =
        text.trim_start_matches('\u{feff}').trim_start().starts_with('<') && text.contains("<MPD");
    let names_in: fn(&str) -> Vec<String> = match text {
        text if text.starts_with("ffconcat") => concat_names,
        text if text.starts_with("#EXTM3U") => hls_names,
        _ if is_dash => dash_names,
        _ => return None,
    };
    let folder = list.parent()?;
    let mut paths = Vec::new();
    for bytes in BufReader::new(start.chain(file)).split(b'\n') {
        // FFmpeg ends a line at a carriage return or a zero too.
        for line in String::from_utf8_lossy(&bytes.ok()?).split(['\r', '\0']) {
            // URLs are skipped, because FFmpeg is only allowed to open local files.
            for name in names_in(line.trim()).into_iter().filter(|name| !name.contains("://")) {
                paths.extend(matching(folder.join(name.strip_prefix("file:").unwrap_or(&name))));
            }
        }
    }
    // A DASH name may be only a part of a path, such as a base URL, so it need not exist.
    paths.retain(|path| !is_dash || path.is_file());
    Some(paths)
}

/// The name of a `file` directive. It ends at a space, unless quotes or a backslash protect that.
fn concat_names(line: &str) -> Vec<String> {
    let Some(("file", argument)) = line.split_once([' ', '\t']) else { return Vec::new() };
    let (mut name, mut quoted) = (String::new(), false);
    let mut characters = argument.trim_start().chars();
    while let Some(character) = characters.next() {
        match character {
            '\'' => quoted = !quoted,
            '\\' if !quoted => name.extend(characters.next()),
            ' ' | '\t' if !quoted => break,
            other => name.push(other),
        }
    }
    vec![name]
}

/// A line is a name, or a tag that may hold one in its `URI` attribute.
fn hls_names(line: &str) -> Vec<String> {
    match line.starts_with('#') || line.is_empty() {
        true => between(line, "URI=\"", '"').collect(),
        false => vec![line.into()],
    }
}

fn dash_names(line: &str) -> Vec<String> {
    let attributes = [" media=\"", " initialization=\"", " sourceURL=\""];
    let line = format!(" {line}");
    let in_attributes = attributes.into_iter().flat_map(|name| between(&line, name, '"'));
    in_attributes.chain(between(&line, "<BaseURL>", '<')).collect()
}

fn between(line: &str, before: &str, after: char) -> impl Iterator<Item = String> {
    line.split(before).skip(1).filter_map(move |rest| Some(rest.split_once(after)?.0.into()))
}

/// The file itself, or those that fit a DASH template such as `chunk-$Number$.m4s`.
fn matching(path: PathBuf) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ends =
        name.split_once('$').and_then(|(start, rest)| Some((start, rest.rsplit_once('$')?.1)));
    let Some((start, end)) = ends.filter(|_| !path.exists()) else { return vec![path] };
    let mut files = crate::image_files::list(path.parent().unwrap_or(&path)).unwrap_or_default();
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(start) && name.ends_with(end)
    });
    files
}

#[test]
fn names_are_read_as_ffmpeg_reads_them() {
    for line in ["file a.mkv", "file\t'a.mkv'  # first", "file  a\\.'mkv'"] {
        assert_eq!(concat_names(line), ["a.mkv"], "{line}");
    }
    assert_eq!(concat_names("file 'lap 1.mkv'"), ["lap 1.mkv"]);
    assert!(concat_names("# file a.mkv").is_empty() && concat_names("duration 3").is_empty());
    assert_eq!(hls_names("#EXT-X-MAP:URI=\"init.mp4\",BYTERANGE=\"9@0\""), ["init.mp4"]);
    assert_eq!(dash_names("<BaseURL>a.mkv</BaseURL><SegmentURL media=\"b\"/>"), ["b", "a.mkv"]);
}
