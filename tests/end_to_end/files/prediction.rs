//! Files with `--keyframes`, whose other frames are predicted.

use std::ops::Range;

use ondine_tests::{Run, Sandbox};
use serde_json::{Value, json};

use super::{assert_mentions, packets, pattern, psnr, shell, tone};

/// The bytes of one frame of [`pattern`] in Y4M.
const FRAME_BYTES: usize = "FRAME\n".len() + 96 * 64 * 3 / 2;

/// `in.mkv` has fifty frames in five seconds, and sound. `coded.mkv` is its encode with these options.
fn encoded(options: &str) -> Sandbox {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!(
        "{} {} -c:v ffv1 -c:a flac in.mkv",
        pattern("10", 5.0),
        tone(440, 5.0)
    ));
    sandbox.ondine(&format!("encode in.mkv -o coded.mkv --backend cpu {options}")).succeeds();
    sandbox
}

fn frames(y4m: &[u8]) -> Vec<Vec<u8>> {
    let header = y4m.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    y4m[header..].chunks(FRAME_BYTES).map(Vec::from).collect()
}

#[track_caller]
fn decoded(sandbox: &Sandbox, words: &str) -> Vec<Vec<u8>> {
    frames(&sandbox.ondine(&format!("decode -o - --backend cpu {words}")).succeeds().stdout)
}

/// The numbers of the frames that the container flags as key frames.
fn flagged(sandbox: &Sandbox, file: &str) -> Vec<usize> {
    let listing = sandbox.ffprobe(&format!("-select_streams v -show_entries packet=flags {file}"));
    let is_key = |packet: &Value| packet["flags"].as_str().unwrap().starts_with('K');
    let packets = listing["packets"].as_array().unwrap().iter().enumerate();
    packets.filter_map(|(number, packet)| is_key(packet).then_some(number)).collect()
}

/// Where each frame starts in a file that Ondine wrote.
fn frame_offsets(file: &[u8]) -> Vec<usize> {
    let offsets = file.windows(5).enumerate().filter(|(_, bytes)| bytes == b"ONDN\x02");
    // The first is the track's header.
    offsets.map(|(offset, _)| offset).skip(1).collect()
}

#[test]
fn every_rate_is_flagged_and_gives_the_same_bytes_on_any_threads() {
    let sandbox = encoded("");
    let source = frames(&sandbox.ffmpeg("-i in.mkv -f yuv4mpegpipe -")).concat();
    let info = |file: &str| sandbox.ondine(&format!("info {file} --json")).succeeds().json();
    let alone = info("coded.mkv");
    assert_eq!((&alone["keyframes"], &alone["keyframe_interval"]), (&json!(50), &json!(1)));
    assert!(frame_offsets(&sandbox.read("coded.mkv")).is_empty());

    // Independent frames reach less than 25 dB at this bitrate.
    for (rate, least_psnr) in [("", 38.0), ("--bitrate 100k", 28.0), ("--lossless", f64::INFINITY)]
    {
        for threads in [1, 3] {
            let options = format!("--keyframes 20 --threads {threads} --backend cpu {rate}");
            sandbox.ondine(&format!("encode in.mkv -o {threads}.mkv --force {options}")).succeeds();
        }
        assert_eq!(packets(&sandbox, "1.mkv", "v"), packets(&sandbox, "3.mkv", "v"), "{rate}");
        assert_eq!(flagged(&sandbox, "1.mkv"), [0, 20, 40], "{rate}");
        let pictures = decoded(&sandbox, "1.mkv --threads 1");
        assert!(pictures == decoded(&sandbox, "1.mkv --threads 3"), "{rate}");
        assert!(psnr(&pictures.concat(), &source) >= least_psnr, "{rate}");
        let info = info("1.mkv");
        assert_eq!((&info["keyframes"], &info["keyframe_interval"]), (&json!(3), &json!(20)));
        match rate {
            "" => assert!(info["bytes"].as_u64() < alone["bytes"].as_u64()),
            "--lossless" => {}
            _ => assert!(info["largest_frame_bytes"].as_u64().unwrap() <= 1250),
        }
    }
    let text = String::from_utf8(sandbox.ondine("info 1.mkv").succeeds().stdout).unwrap();
    assert_mentions(&text, "key frames 3, at an interval of up to 20 frames");
    let scores = sandbox.ondine("compare in.mkv 1.mkv --json --backend cpu").succeeds().json();
    assert_eq!(scores["psnr_yuv"], 100.0);
}

#[test]
fn what_cannot_have_key_frames_is_refused() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", super::y4m(2));
    let message = sandbox.ondine("encode in.y4m -o out.pwv --keyframes 2").fails();
    assert_mentions(&message, "PyroWave cannot predict");
    assert_mentions(&message, "leave out --keyframes");
    assert!(!sandbox.path("out.pwv").exists());
    sandbox.ondine("encode in.y4m -o out.pwv --keyframes 1").succeeds();
    let finished = sandbox.ondine("encode in.y4m -o out.mkv --keyframes 0").start().wait();
    assert_eq!(finished.status.code(), Some(2));
}

#[test]
fn a_span_has_the_pictures_of_the_whole_whatever_the_container_flags() {
    let sandbox = encoded("--keyframes 22");
    let whole = decoded(&sandbox, "coded.mkv");
    // A block's flags are the byte before its frame. FFmpeg then makes the index from them.
    let all_keys: fn(usize) -> bool = |_| true;
    for (name, is_key) in [("all", all_keys), ("wrong", |number| number % 9 == 0)] {
        let mut file = sandbox.read("coded.mkv");
        for (number, offset) in frame_offsets(&file).into_iter().enumerate() {
            file[offset - 1] = u8::from(is_key(number)) << 7;
        }
        sandbox.write("flags.mkv", file);
        sandbox.ffmpeg(&format!("-i flags.mkv -c copy {name}.mkv"));
    }
    assert_eq!(flagged(&sandbox, "wrong.mkv"), [0, 9, 18, 27, 36, 45]);
    for (file, first) in
        [("coded", 5), ("coded", 22), ("coded", 43), ("all", 21), ("all", 43), ("wrong", 37)]
    {
        let span = format!("{file}.mkv --start {}ms --duration 0.3", 100 * first);
        assert!(decoded(&sandbox, &span) == whole[first..first + 3], "{span}");
    }
    let piped = shell(&sandbox, "cat coded.mkv | ondine decode - -o - --start 1.5").succeeds();
    assert!(frames(&piped.stdout) == whole[15..]);

    // These two also copy the sound, and so seek further back.
    sandbox.ondine("decode all.mkv -o ffv1.mkv --start 4.1").succeeds();
    assert!(frames(&sandbox.ffmpeg("-i ffv1.mkv -f yuv4mpegpipe -")) == whole[41..]);
    sandbox.ondine("encode coded.mkv -o again.mkv --start 3.5 --lossless --keyframes 4").succeeds();
    assert!(decoded(&sandbox, "again.mkv") == whole[35..]);
    assert_eq!(
        packets(&sandbox, "again.mkv", "a").last().unwrap().hash,
        packets(&sandbox, "in.mkv", "a").last().unwrap().hash
    );

    sandbox.ondine("decode coded.mkv -o %d.png").succeeds();
    sandbox.ondine("decode coded.mkv -o one.png --start 3").succeeds();
    assert!(sandbox.read("one.png") == sandbox.read("31.png"));
}

#[test]
fn predicted_and_independent_pieces_join() {
    let sandbox = encoded("--lossless");
    for (start, interval) in [(0, 8), (2, 1), (4, 6)] {
        let options = format!("--start {start} --duration 2 --keyframes {interval} --lossless");
        sandbox.ondine(&format!("encode in.mkv -o {start}.mkv {options}")).succeeds();
    }
    sandbox.ondine("join 4.mkv 0.mkv 2.mkv -o joined.mkv").succeeds();
    let keys = [0, 8, 16].into_iter().chain(20..=40).chain([46]);
    assert_eq!(flagged(&sandbox, "joined.mkv"), Vec::from_iter(keys));
    assert_eq!(packets(&sandbox, "joined.mkv", "a"), packets(&sandbox, "coded.mkv", "a"));
    let whole = decoded(&sandbox, "coded.mkv");
    for first in [0, 18, 39, 44] {
        assert!(
            decoded(&sandbox, &format!("joined.mkv --start {}ms", 100 * first)) == whole[first..]
        );
    }
}

#[test]
fn a_new_size_starts_with_a_key_frame() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} %d.png", pattern("10", 0.3)));
    sandbox.ffmpeg(&format!("{} -s 64x48 -start_number 4 %d.png", pattern("10", 0.6)));
    sandbox.ondine("encode %d.png -o coded.mkv --keyframes 5").succeeds();
    assert_eq!(flagged(&sandbox, "coded.mkv"), [0, 3, 8]);
    sandbox.ondine("decode coded.mkv -o out%d.png").succeeds();
}

/// Checks that `info` and `decode` report just the `damaged` frames of a file, and that a seek into them
/// gives the same pictures. Returns all the pictures.
#[track_caller]
fn check_damage(sandbox: &Sandbox, file: &str, damaged: Range<usize>) -> Vec<Vec<u8>> {
    let run = |words: &str| {
        let finished = sandbox.ondine(words).start().wait();
        assert_eq!(finished.status.code(), Some(1), "{words}: {}", finished.stderr);
        finished
    };
    let info: Value = serde_json::from_slice(&run(&format!("info {file} --json")).stdout).unwrap();
    assert_eq!(info["damaged_frames"], json!(Vec::from_iter(damaged.clone())));
    let finished = run(&format!("decode {file} -o - --threads 2"));
    assert_mentions(
        &finished.stderr,
        &format!("{} of {} frames are damaged", damaged.len(), info["frames"]),
    );
    let (pictures, late) = (
        frames(&finished.stdout),
        frames(&run(&format!("decode {file} -o - --threads 1 --start 2.8")).stdout),
    );
    assert!(pictures.ends_with(&late) && late.len() == 22);
    pictures
}

#[test]
fn damage_and_a_missing_frame_reach_no_further_than_the_next_key_frame() {
    let sandbox = encoded("--keyframes 10");
    let (whole, file) = (decoded(&sandbox, "coded.mkv"), sandbox.read("coded.mkv"));
    // The payload of a predicted frame, its signature, and the same two of a key frame.
    for (number, byte) in [(24, 70), (24, 0), (20, 70), (20, 0)] {
        let mut file = file.clone();
        let offset = frame_offsets(&file)[number];
        file[offset + byte] ^= 0x10;
        sandbox.write("damaged.mkv", file);
        let pictures = check_damage(&sandbox, "damaged.mkv", number..30);
        assert!(pictures[..number] == whole[..number] && pictures[30..] == whole[30..]);
        assert!(decoded(&sandbox, "damaged.mkv --start 3") == whole[30..]);
    }
    sandbox.ffmpeg("-i coded.mkv -c copy -bsf:v noise=drop=eq(n\\,24) gap.mkv");
    assert!(check_damage(&sandbox, "gap.mkv", 24..29)[29..] == whole[30..]);
    assert_mentions(&sandbox.ondine("join gap.mkv -o joined.mkv").fails(), "5 of 49 frames");
}

#[test]
fn a_file_that_is_cut_between_key_frames_starts_where_it_can() {
    let sandbox = encoded("--keyframes 20");
    let whole = decoded(&sandbox, "coded.mkv");
    sandbox.ffmpeg("-i coded.mkv -ss 0.5 -an -c copy -copyinkf late.mkv");
    let finished = sandbox.ondine("decode late.mkv -o -").succeeds();
    assert_mentions(&finished.stderr, "late.mkv starts between key frames");
    assert!(frames(&finished.stdout) == whole[20..]);
    assert!(decoded(&sandbox, "late.mkv --start 1.5") == whole[35..]);
    sandbox.ondine("join late.mkv late.mkv -o twice.mkv").succeeds();
    assert!(decoded(&sandbox, "twice.mkv") == [&whole[20..], &whole[20..]].concat());
    sandbox.ffmpeg("-i coded.mkv -ss 4.5 -c copy -copyinkf none.mkv");
    assert_mentions(&sandbox.ondine("decode none.mkv -o -").fails(), "no key frame");

    // These keep the frames from the key frame on, and hide those before the cut.
    sandbox.ffmpeg(
        "-i coded.mkv -c copy -output_ts_offset -0.7 -avoid_negative_ts disabled early.mkv",
    );
    sandbox.ffmpeg("-ss 0.7 -i coded.mkv -an -c copy edited.mov");
    for file in ["early.mkv", "edited.mov"] {
        assert!(decoded(&sandbox, file) == whole[7..], "{file}");
        assert!(decoded(&sandbox, &format!("{file} --start 1.2")) == whole[19..], "{file}");
        assert_eq!(sandbox.ondine(&format!("info {file} --json")).succeeds().json()["frames"], 43);
    }
    assert_mentions(&sandbox.ondine("join early.mkv -o joined.mkv").fails(), "apply the cut first");
}
