//! `encode`, `decode`, `join`, `info` and `compare`, on files that FFmpeg makes and judges.

mod bad_input;
mod captures;
mod cuts;
mod damage;
mod edits;
mod failures;
mod formats;
mod images;
mod lossless;
mod movie_sound;
mod movies;
mod outputs;
mod pieces;
mod pipes;
mod prediction;
mod pyrowave;
mod quality;
mod readers;
mod safety;
mod stored;

use std::process::Command;

use ondine_tests::Sandbox;
use serde_json::Value;

/// A line for the shell, in which `ondine` is the binary under test.
fn shell(sandbox: &Sandbox, line: &str) -> Command {
    let (binary, others) = (Sandbox::binary(), std::env::var_os("PATH").unwrap());
    let folders = binary.parent().map(Into::into).into_iter().chain(std::env::split_paths(&others));
    let mut command = sandbox.command("sh", "-c");
    command.arg(line).env("PATH", std::env::join_paths(folders).unwrap());
    command
}

/// The output of each of the `jobs`, from one run of FFmpeg, since starting it costs more than the
/// work. A job is a file, a stream of it such as `a:1`, and the options for its output. No picture is
/// turned.
fn convert_all<'a>(
    sandbox: &Sandbox,
    jobs: impl IntoIterator<Item = (&'a str, &'a str, String)>,
) -> Vec<Vec<u8>> {
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for (index, (file, stream, options)) in jobs.into_iter().enumerate() {
        inputs.push(format!("-threads 1 -noautorotate -i {file}"));
        outputs.push(format!("-map {index}:{stream} {options} {index}.converted"));
    }
    sandbox.ffmpeg(&format!("{} {}", inputs.join(" "), outputs.join(" ")));
    Vec::from_iter((0..outputs.len()).map(|index| sandbox.read(&format!("{index}.converted"))))
}

/// An MP4 `file` with one more box, at the end of the one that `path` leads to. Its `moov` must be
/// last, so that no sample moves.
fn insert_box(file: &[u8], path: &[&str], kind: &str, data: &[u8]) -> Vec<u8> {
    let added = [&(8 + data.len() as u32).to_be_bytes(), kind.as_bytes(), data].concat();
    let mut file = file.to_vec();
    let (mut start, mut end) = (file.windows(4).rposition(|name| name == b"moov").unwrap() - 4, 0);
    for parent in path {
        start += file[start + 4..].windows(4).position(|name| name == parent.as_bytes()).unwrap();
        let size = u32::from_be_bytes(*file[start..].first_chunk().unwrap());
        file[start..][..4].copy_from_slice(&(size + added.len() as u32).to_be_bytes());
        end = start + size as usize;
    }
    file.splice(end..end, added);
    file
}

/// An FFmpeg input of moving, colourful test pictures.
fn pattern(rate: &str, seconds: f64) -> String {
    format!("-f lavfi -i testsrc2=size=96x64:rate={rate}:duration={seconds}")
}

/// An FFmpeg input of a tone.
fn tone(hertz: u32, seconds: f64) -> String {
    format!("-f lavfi -i sine=frequency={hertz}:duration={seconds}")
}

/// A Y4M file of `frames` different, busy 64x48 pictures.
fn y4m(frames: usize) -> Vec<u8> {
    let frame = |number: usize| {
        let samples = (0..Y4M_SAMPLES).map(move |index| (index * index / 97 + 11 * number) as u8);
        b"FRAME\n".iter().copied().chain(samples)
    };
    Y4M_HEADER.bytes().chain((0..frames).flat_map(frame)).collect()
}

const Y4M_HEADER: &str = "YUV4MPEG2 W64 H48 F60:1 Ip A1:1 C420mpeg2 XCOLORRANGE=LIMITED\n";
const Y4M_SAMPLES: usize = 64 * 48 * 3 / 2;

#[derive(Debug, PartialEq)]
struct Packet {
    stream: u64,
    seconds: f64,
    hash: String,
}

/// The packets of the `streams` (`v`, `a` or `s`), a stream at a time, in the order of showing.
fn packets(sandbox: &Sandbox, file: &str, streams: &str) -> Vec<Packet> {
    all_packets(sandbox, &format!("-select_streams {streams} {file}"))
}

/// The same for every stream of `file`.
fn all_packets(sandbox: &Sandbox, file: &str) -> Vec<Packet> {
    let entries = "packet=stream_index,pts_time,data_hash";
    let listing = sandbox.ffprobe(&format!("-show_data_hash md5 -show_entries {entries} {file}"));
    let packet = |entry: &Value| Packet {
        stream: entry["stream_index"].as_u64().unwrap(),
        seconds: entry["pts_time"].as_str().unwrap().parse().unwrap(),
        hash: entry["data_hash"].as_str().unwrap().into(),
    };
    let mut packets: Vec<_> = listing["packets"].as_array().unwrap().iter().map(packet).collect();
    packets.sort_by(|a, b| a.stream.cmp(&b.stream).then(a.seconds.total_cmp(&b.seconds)));
    packets
}

/// What ffprobe says of each track of `file`.
fn streams(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    serde_json::from_value(sandbox.ffprobe(&format!("-show_streams {file}"))["streams"].take())
        .unwrap()
}

/// The values of the fields that `names` lists, as one line of words.
fn fields(entry: &Value, names: &str) -> String {
    let text = |name: &str| match entry.pointer(&format!("/{name}")).unwrap_or(&Value::Null) {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    Vec::from_iter(names.split(' ').map(text)).join(" ")
}

/// The hash of each picture as FFmpeg decodes it, after `options`.
fn frame_hashes(sandbox: &Sandbox, input: &str, options: &str) -> Vec<String> {
    let listing = sandbox
        .ffmpeg(&format!("-i {input} -map 0:v:0 -vsync passthrough {options} -f framemd5 -"));
    let lines = String::from_utf8(listing).unwrap();
    let frames = lines.lines().filter(|line| !line.starts_with('#'));
    let hashes: Vec<_> = frames.map(|line| line.rsplit(' ').next().unwrap().into()).collect();
    assert!(!hashes.is_empty());
    hashes
}

#[track_caller]
fn assert_mentions(message: &str, words: &str) {
    assert!(message.contains(words), "{message:?} does not mention {words:?}");
}

/// PSNR of 8-bit samples.
fn psnr(ours: &[u8], theirs: &[u8]) -> f64 {
    assert_eq!(ours.len(), theirs.len());
    let errors = ours.iter().zip(theirs).map(|(&a, &b)| f64::from(a.abs_diff(b)).powi(2));
    10.0 * (255.0 * 255.0 * ours.len() as f64 / errors.sum::<f64>()).log10()
}
