//! A lost or concealed frame is always noticed, and a sound file raises no alarm.

use std::path::Path;
use std::time::Duration;

use ondine_codec::Verifier;
use ondine_media::CodedReader;
use ondine_tests::{Run, Sandbox, test_data};
use serde_json::Value;

use super::{assert_mentions, packets, pattern, shell, tone, y4m};

const CLUSTER: [u8; 4] = [0x1f, 0x43, 0xb6, 0x75];
const STORED: &[u8] = include_bytes!("../../stored/1/second.mkv");

/// Every frame with its time, or `None` where a command would exit with 1.
fn frames(path: &Path) -> Option<Vec<(Duration, Vec<u8>)>> {
    let (mut reader, mut frames) = (CodedReader::open(path).ok()?, Vec::new());
    let mut verifier = Verifier::default();
    while let Some(packet) = reader.read().ok()? {
        frames.push(
            packet.damage(&mut verifier).is_none().then(|| (packet.time, packet.bytes().into()))?,
        );
    }
    Some(frames)
}

fn flipped(file: &[u8], bit: usize) -> Vec<u8> {
    let mut file = file.to_vec();
    file[bit / 8] ^= 1 << (bit % 8);
    file
}

fn clusters(file: &[u8]) -> Vec<usize> {
    file.windows(4).enumerate().filter(|(_, id)| *id == CLUSTER).map(|(at, _)| at).collect()
}

/// Makes `file.mkv` and `piped.mkv`, of three tiny frames with sound.
fn small_files() -> Sandbox {
    let sandbox = Sandbox::without_vulkan();
    let sound = "-f lavfi -i sine=sample_rate=200:duration=0.1:samples_per_frame=8 -c:a pcm_u8";
    sandbox.ffmpeg(&format!("{} {sound} -s 8x8 -c:v ffv1 in.mkv", pattern("30", 0.1)));
    sandbox.ondine("encode in.mkv -o file.mkv --frame-bytes 90").succeeds();
    sandbox.write(
        "piped.mkv",
        sandbox.ondine("encode in.mkv -o - --frame-bytes 90").succeeds().stdout,
    );
    sandbox
}

fn check_every_bit(sandbox: &Sandbox, name: &str) {
    let (file, expected) = (sandbox.read(name), frames(&sandbox.path(name)).unwrap());
    let mut noticed = 0;
    for bit in 0..8 * file.len() {
        sandbox.write("flipped.mkv", flipped(&file, bit));
        match frames(&sandbox.path("flipped.mkv")) {
            Some(found) => assert!(found == expected, "bit {} of byte {}", bit % 8, bit / 8),
            None => noticed += 1,
        }
    }
    println!("{name}: {noticed} of {} flips were noticed, and the rest harmless", 8 * file.len());
}

#[test]
fn any_flipped_bit_is_noticed_or_harmless() {
    check_every_bit(&small_files(), "file.mkv");
}

#[test]
fn any_flipped_bit_of_a_piped_file_is_noticed_or_harmless() {
    check_every_bit(&small_files(), "piped.mkv");
}

#[test]
fn any_flipped_bit_of_a_file_without_cluster_checksums_is_noticed_or_harmless() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("stored.mkv", STORED);
    check_every_bit(&sandbox, "stored.mkv");
}

#[test]
fn flipped_bits_around_a_frame_fail_the_commands() {
    let sandbox = small_files();
    sandbox.write("stored.mkv", STORED);
    for name in ["file.mkv", "piped.mkv", "stored.mkv"] {
        let file = sandbox.read(name);
        let second = clusters(&file)[1];
        let time =
            second + file[second..].windows(2).position(|id| id == [0xe7, 0x81]).unwrap() + 2;
        for (byte, command) in [
            (second + 3, "info flipped.mkv"),
            (second + 1, "decode - -o - <flipped.mkv"),
            (second + 4, "decode flipped.mkv -o -"),
            (time, "encode flipped.mkv -o -"),
            (time, "decode flipped.mkv -o - --start 1ms --duration 1"),
            (time + 1, "info - <flipped.mkv"),
        ] {
            sandbox.write("flipped.mkv", flipped(&file, 8 * byte));
            let message = shell(&sandbox, &format!("ondine {command}")).fails();
            assert_mentions(&message, "damaged");
        }
    }
}

#[test]
fn a_file_that_lacks_a_whole_cluster_is_noticed() {
    let sandbox = small_files();
    for name in ["file.mkv", "piped.mkv"] {
        let file = sandbox.read(name);
        let starts = clusters(&file);
        for short in [file[..starts[2]].to_vec(), [&file[..starts[1]], &file[starts[2]..]].concat()]
        {
            sandbox.write("short.mkv", short);
            assert_mentions(&sandbox.ondine("info short.mkv").fails(), "cut short");
            assert_mentions(&shell(&sandbox, "ondine info - <short.mkv").fails(), "cut short");
        }
    }
}

#[test]
fn damage_fails_only_the_spans_that_it_lies_in() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(40));
    sandbox.ondine("encode in.y4m -o coded.mkv --fps 10 --frame-bytes 200").succeeds();
    let file = sandbox.read("coded.mkv");
    sandbox.write("coded.mkv", flipped(&file, 8 * clusters(&file)[20] + 8));
    let decode = |span: &str| sandbox.ondine(&format!("decode coded.mkv -o - {span}"));
    decode("--duration 1.5").succeeds();
    decode("--start 2.5").succeeds();
    assert_mentions(&decode("--start 1.5 --duration 1").fails(), "9 frames");

    let tracks = file.windows(4).position(|name| name == b"V_MS").unwrap();
    sandbox.write("coded.mkv", flipped(&file, 8 * (tracks - 4)));
    assert_mentions(&decode("--start 2.5").fails(), "header");
}

#[test]
fn copies_and_cuts_by_other_programs_raise_no_alarm() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} {} in.mp4", pattern("5", 4.0), tone(440, 4.0)));
    sandbox.ondine("encode in.mp4 -o coded.mkv --frame-bytes 300").succeeds();
    let ffmpeg = "ffmpeg -v error -nostdin -y";
    for (recipe, count) in [
        (format!("{ffmpeg} -i coded.mkv -c copy copy.mkv"), 20),
        (format!("{ffmpeg} -ss 1 -i coded.mkv -frames:v 10 -c copy -write_crc32 0 copy.mkv"), 10),
        (format!("{ffmpeg} -i coded.mkv -ss 2 -an -c copy -f matroska - >copy.mkv"), 10),
        (format!("ondine encode in.mp4 -o - | {ffmpeg} -i - -t 2 -c copy -f matroska - >copy.mkv"), 10),
        ("mkvmerge -q -o copy.mkv coded.mkv + coded.mkv".into(), 40),
        ("cp coded.mkv copy.mkv; mkvpropedit -q copy.mkv -s title=Lap --add-track-statistics-tags".into(), 20),
        ("cp coded.mkv copy.mkv; head -c 4096 /dev/zero >>copy.mkv".into(), 20),
        ("ondine encode in.mp4 -o - >copy.mkv".into(), 20),
    ] {
        shell(&sandbox, &recipe).succeeds();
        assert_eq!(sandbox.ondine("info copy.mkv --json").succeeds().json()["frames"], count, "{recipe}");
        sandbox.ondine("decode copy.mkv -o - --start 1.3 --duration 0.4").succeeds();
        sandbox.ondine("encode copy.mkv -o - --start 1.3").succeeds();
    }
}

/// The offset and the size of each video packet.
fn places(sandbox: &Sandbox, file: &str) -> Vec<[usize; 2]> {
    let listing =
        sandbox.ffprobe(&format!("-select_streams v -show_entries packet=pos,size {file}"));
    let place =
        |packet: &Value| ["pos", "size"].map(|key| packet[key].as_str().unwrap().parse().unwrap());
    listing["packets"].as_array().unwrap().iter().map(place).collect()
}

/// Checks that encoding `file` fails in the same way at each number of threads.
#[track_caller]
fn assert_fails_alike(sandbox: &Sandbox, file: &str) {
    let messages = [1, 2, 8].map(|threads| {
        sandbox.ondine(&format!("encode {file} -o - --lossless --threads {threads}")).fails()
    });
    assert_mentions(&messages[0], "damaged");
    assert!(messages.iter().all(|message| *message == messages[0]), "{messages:#?}");
}

#[test]
fn a_frame_that_ffmpeg_conceals_fails_the_job_at_any_number_of_threads() {
    let sandbox = Sandbox::without_vulkan();
    for (file, codec) in [
        ("h264.mp4", "libx264 -x264-params b-adapt=0"),
        ("hevc.mp4", "libx265 -x265-params log-level=none"),
        ("mpeg4.avi", "mpeg4 -bf 2"),
        ("mjpeg.avi", "mjpeg"),
        ("ffv1.avi", "ffv1 -level 3"),
        ("raw.mkv", "rawvideo"),
    ] {
        sandbox.ffmpeg(&format!("{} -c:v {codec} {file}", pattern("25", 0.6)));
        sandbox.ondine(&format!("encode {file} -o -")).succeeds();
        let ([start, size], mut bytes) = (places(&sandbox, file)[1], sandbox.read(file));
        match file {
            // The decoder can tell only from a slice's header.
            "hevc.mp4" => bytes[start + 6..][..4].fill(0x01),
            "mjpeg.avi" => bytes[start + size / 2..][..2].copy_from_slice(b"\xff\xd9"),
            _ => bytes[start + size / 2..][..size / 4].fill(0xff),
        }
        sandbox.write(file, bytes);
        assert_fails_alike(&sandbox, file);
    }
    // The frames of this span are whole, but are predicted from the damaged one.
    sandbox.ondine("encode h264.mp4 -o - --start 0.4").fails();
    assert_mentions(&sandbox.ondine("bench quality --input mjpeg.avi").fails(), "frame 1");
}

#[test]
fn h264_keeps_its_threads_until_damage_and_then_agrees_with_one_thread() {
    let sandbox = Sandbox::without_vulkan();
    for (file, gop) in [("closed.mp4", "open-gop=0"), ("open.mp4", "open-gop=1")] {
        let settings = format!("-x264-params {gop}:keyint=10:b-adapt=0:scenecut=0");
        sandbox.ffmpeg(&format!("{} -c:v libx264 {settings} {file}", pattern("25", 1.6)));
        let log = sandbox
            .ondine(&format!("-v encode {file} -o whole.mkv --threads 4 --force"))
            .succeeds()
            .stderr;
        assert!(!log.contains("one thread"), "{log}");
        let (whole, expected) = (sandbox.read(file), packets(&sandbox, "whole.mkv", "v"));
        for [start, size] in [1, 11, 21, 25, 38].map(|packet| places(&sandbox, file)[packet]) {
            let mut bytes = whole.clone();
            bytes[start + 12..start + size].fill(0xff);
            sandbox.write("damaged.mp4", bytes);
            let [one, four] = [1, 4].map(|threads| {
                let message = sandbox
                    .ondine(&format!("encode damaged.mp4 -o out.mkv --threads {threads}"))
                    .fails();
                let frames = packets(&sandbox, "out.mkv", "v");
                std::fs::remove_file(sandbox.path("out.mkv")).unwrap();
                // What FFmpeg paints over damage depends on its history, so only its place is compared.
                let exact = frames.iter().map(|frame| (frame.seconds, expected.contains(frame)));
                (message, Vec::from_iter(exact))
            });
            assert_eq!(one, four, "{file}, at byte {start}");
            assert_eq!(four.1.len(), 40, "{file}, at byte {start}");
            assert!(four.1.iter().filter(|(_, is_exact)| *is_exact).count() >= 25);
        }
    }
}

#[test]
fn damage_before_a_cut_fails_the_frames_that_are_predicted_from_it() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} -c:v libx264 -x264-params b-adapt=0 in.mp4", pattern("25", 1.0)));
    sandbox.ffmpeg("-ss 0.4 -i in.mp4 -c copy cut.mp4");
    assert_mentions(&sandbox.ondine("encode cut.mp4 -o -").succeeds().stderr, "encoded 15 frames");
    let ([start, size], mut bytes) = (places(&sandbox, "cut.mp4")[1], sandbox.read("cut.mp4"));
    bytes[start + 12..start + size].fill(0xff);
    sandbox.write("cut.mp4", bytes);
    assert_fails_alike(&sandbox, "cut.mp4");
}

#[test]
fn a_broken_chunk_header_loses_no_frame_in_silence() {
    let sandbox = Sandbox::without_vulkan();
    // FFmpeg gives the place of an AVI chunk's data, and of an FLV tag's header.
    for (file, codecs, before, length) in
        [("in.avi", "-c:v mjpeg -c:a pcm_u8", 8, 8), ("in.flv", "-c:v flv -g 1 -c:a pcm_u8", 0, 4)]
    {
        sandbox.ffmpeg(&format!("{} {} {codecs} {file}", pattern("10", 1.0), tone(440, 1.0)));
        let (whole, start) = (sandbox.read(file), places(&sandbox, file)[4][0] - before);
        for bit in (8 * start..8 * (start + length)).step_by(4) {
            sandbox.write(file, flipped(&whole, bit));
            let run = sandbox.ondine(&format!("encode {file} -o -")).start().wait();
            let is_whole = run.status.success() && run.stderr.contains("encoded 10 frames");
            assert!(is_whole || run.status.code() == Some(1), "{file}, bit {bit}: {}", run.stderr);
        }
        sandbox.write(file, flipped(&whole, 8 * start + 6));
        sandbox.ondine(&format!("encode {file} -o - --duration 0.2")).succeeds();
        sandbox.write("list.txt", format!("ffconcat version 1.0\nfile {file}\n"));
        assert_mentions(&sandbox.ondine("encode list.txt -o -").fails(), "structure is broken");
    }
}

#[test]
fn the_damaged_samples_fail() {
    let Some(faults) = test_data("faults") else { return };
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.mp4", std::fs::read(faults.join("damaged.mp4")).unwrap());
    assert_fails_alike(&sandbox, "in.mp4");
    let message = sandbox.ondine("info").arg(faults.join("flipped.mkv")).fails();
    assert_mentions(&message, "11 frames");
}

#[test]
fn a_transport_stream_that_lacks_packets_fails_and_one_that_starts_late_does_not() {
    let sandbox = Sandbox::without_vulkan();
    for codec in ["libx264", "libx265 -x265-params log-level=none:scenecut=0"] {
        sandbox.ffmpeg(&format!(
            "{} {} -c:v {codec} -g 10 in.ts",
            pattern("25", 1.0),
            tone(440, 1.0)
        ));
        let (file, places) = (sandbox.read("in.ts"), places(&sandbox, "in.ts"));
        sandbox.write("cut.ts", &file[..places[20][0] + 100]);
        sandbox.write("lossy.ts", [&file[..places[13][0]], &file[places[14][0]..]].concat());
        let start_code = file[places[13][0]..].windows(4).position(|code| code == [0, 0, 1, 0xe0]);
        sandbox.write("headless.ts", flipped(&file, 8 * (places[13][0] + start_code.unwrap())));
        assert_fails_alike(&sandbox, "headless.ts");
        assert_fails_alike(&sandbox, "cut.ts");
        assert_fails_alike(&sandbox, "lossy.ts");
        sandbox.write("late.ts", &file[places[3][0] - 100..]);
        for threads in [1, 8] {
            let log = sandbox
                .ondine(&format!("encode late.ts -o - --threads {threads}"))
                .succeeds()
                .stderr;
            assert_mentions(&log, "encoded 15 frames");
        }
    }
}

#[test]
fn a_file_that_is_cut_between_two_frames_fails() {
    let sandbox = Sandbox::without_vulkan();
    let outputs =
        "-movflags faststart a.mp4 -c:v ffv1 a.avi a.mkv a.flv -g 1 a.ogv -pix_fmt yuv411p a.y4m";
    sandbox.ffmpeg(&format!("{} {outputs}", pattern("25", 0.4)));
    sandbox.write("list.ffconcat", "ffconcat version 1.0\nfile a.mkv\n");
    for (file, header_bytes) in
        [("a.mp4", 0), ("a.avi", 8), ("a.mkv", 3), ("a.flv", 2), ("a.ogv", 2), ("a.y4m", 3)]
    {
        let end = places(&sandbox, file)[7][0] - header_bytes;
        sandbox.write(file, &sandbox.read(file)[..end]);
        assert_mentions(&sandbox.ondine(&format!("encode {file} -o -")).fails(), "cut short");
    }
    assert_mentions(&sandbox.ondine("encode list.ffconcat -o -").fails(), "cut short");

    // A recorder may leave the size of the media at zero, which means "to the end of the file".
    let mut unsized_media = sandbox.read("a.mp4");
    let media = unsized_media.windows(4).position(|name| name == b"mdat").unwrap();
    unsized_media[media - 4..media].fill(0);
    sandbox.write("a.mp4", unsized_media);
    assert_mentions(&sandbox.ondine("encode a.mp4 -o -").fails(), "cut short");

    sandbox.ffmpeg(&format!("{} -g 2 -hls_time 0.1 list.m3u8", pattern("10", 0.6)));
    std::fs::remove_file(sandbox.path("list1.ts")).unwrap();
    assert_mentions(&sandbox.ondine("encode list.m3u8 -o -").fails(), "list1.ts");
}
