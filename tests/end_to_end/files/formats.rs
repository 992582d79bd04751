//! Samples, formats and headers are read as they were meant, or refused with the cause.

use ondine_tests::{Run, Sandbox};
use serde_json::json;

use super::{assert_mentions, frame_hashes, insert_box, pattern, shell, tone};

#[test]
fn samples_that_do_not_fit_their_depth_are_not_called_lossless() {
    let sandbox = Sandbox::without_vulkan();
    let words = |last: [u8; 2]| [[0, 0].repeat(23), last.into()].concat();
    sandbox
        .write("in.y4m", [b"YUV4MPEG2 W4 H4 F1:1 C420p10\nFRAME\n".into(), words([0, 4])].concat());
    sandbox.write("high", words([4, 0]));
    sandbox.write("low", words([1, 0]));
    for input in [
        "in.y4m",
        "high --size 4x4 --pixel-format yuv420p10be",
        "low --size 4x4 --pixel-format p010le",
    ] {
        let message = sandbox.ondine(&format!("encode {input} -o out.mkv --lossless")).fails();
        assert_mentions(&message, "do not fit their stated depth");
        assert!(!sandbox.path("out.mkv").exists());
        let log = sandbox.ondine(&format!("encode {input} -o -")).succeeds().stderr;
        assert_mentions(&log, "do not fit their stated depth");
    }
    sandbox.ondine("encode high --size 4x4 --pixel-format yuv420p10le -o - --lossless").succeeds();
    sandbox.ondine("encode low --size 4x4 --pixel-format p010be -o - --lossless").succeeds();
}

#[test]
fn uncompressed_sound_in_mp4_has_the_depth_that_its_own_box_states() {
    let sandbox = Sandbox::without_vulkan();
    for (format, entry, depth) in
        [("s24le", "ipcm", 24), ("s32be", "ipcm", 32), ("f32le", "fpcm", 32)]
    {
        // FFmpeg 5 cannot write such a track, so a QuickTime one of the same bytes is relabelled.
        sandbox.ffmpeg(&format!("{} -ac 2 -f {format} sound", tone(440, 0.2)));
        let as_bytes = format!("-f s16le -ar 44100 -ac {} -i sound", depth / 8);
        sandbox
            .ffmpeg(&format!("{as_bytes} {} -map 0 -map 1 -c:a copy in.mov", pattern("10", 0.2)));
        let mut file = sandbox.read("in.mov");
        let name = file.windows(4).rposition(|name| name == b"sowt").unwrap();
        file[name..][..4].copy_from_slice(entry.as_bytes());
        file[name + 21] = 2;
        let layout = name + file[name..].windows(4).position(|name| name == b"chan").unwrap();
        file[layout..][..4].copy_from_slice(b"free");
        let config = [0, 0, 0, 0, format.ends_with("le").into(), depth];
        let path = ["moov", "trak", "mdia", "minf", "stbl", "stsd", entry];
        sandbox.write("in.mp4", insert_box(&file, &path, "pcmC", &config));

        sandbox.ondine("encode in.mp4 -o coded.mkv --lossless --force").succeeds();
        let kept = sandbox.ffmpeg(&format!("-i coded.mkv -vn -f {format} -"));
        assert!(kept == sandbox.read("sound"), "{format}");
    }
    sandbox.write("list.txt", "ffconcat version 1.0\nfile in.mp4\n");
    assert_mentions(&sandbox.ondine("encode list.txt -o list.mkv").fails(), "uncompressed sound");
}

#[test]
fn colour_and_depth_that_come_in_mid_file_are_kept() {
    let sandbox = Sandbox::without_vulkan();
    for (first, second, shown) in [("gray", "rgb24", "rgb24"), ("rgb24", "rgb48be", "rgb48be")] {
        let outputs = format!("-pix_fmt {first} 1.png -pix_fmt {second} 2.png");
        sandbox.ffmpeg(&format!("{} {outputs}", pattern("10", 0.1)));
        sandbox.ondine("encode %d.png -o coded.mkv --lossless --force").succeeds();
        sandbox.ondine("decode coded.mkv -o back.mkv --force").succeeds();
        assert_eq!(
            sandbox.ondine("compare %d.png back.mkv --json").succeeds().json()["psnr_yuv"],
            100.0
        );
        let options = format!("-pix_fmt {shown}");
        assert_eq!(
            frame_hashes(&sandbox, "back.mkv", &options)[1..],
            frame_hashes(&sandbox, "2.png", &options)
        );
    }

    sandbox.ffmpeg(&format!("{} -pix_fmt gray 1.png -pix_fmt rgb24 2.png", pattern("10", 0.1)));
    sandbox.ondine("encode %d.png -o coded.mkv --quality 95 --force").succeeds();
    shell(&sandbox, "ondine decode coded.mkv -o - >piped.y4m").succeeds();
    assert_eq!(
        sandbox.ondine("compare coded.mkv piped.y4m --json").succeeds().json()["psnr_yuv"],
        100.0
    );
    // What comes from a pipe cannot be looked through first.
    for command in ["decode - -o - <coded.mkv", "play coded.mkv --headless --record -"] {
        let log = shell(&sandbox, &format!("ondine {command}")).succeeds().stderr;
        assert_mentions(&log, "loses its colour");
    }
}

#[test]
fn compare_hides_no_difference_by_converting() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} colour.png", pattern("10", 0.1)));
    sandbox.ffmpeg("-i colour.png -pix_fmt gray grey.png");
    let frame = |header: &str, planes: &[&[u8]]| {
        let header = format!("YUV4MPEG2 W4 H4 F1:1 {header}\nFRAME\n");
        [header.as_bytes(), &planes.concat()].concat()
    };
    let (flat, stripes) = ([128; 16], [[28; 4], [228; 4]].concat().repeat(2));
    sandbox.write("mono.y4m", frame("Cmono XCOLORRANGE=LIMITED", &[&flat]));
    sandbox.write("420.y4m", frame("C420", &[&flat, &flat[..8]]));
    sandbox.write("444.y4m", frame("C444", &[&flat, &stripes, &stripes]));
    sandbox.write("white.y4m", frame("Cmono XCOLORRANGE=FULL", &[&[255; 16]]));
    sandbox.write("whiter.y4m", frame("Cmono XCOLORRANGE=LIMITED", &[&[255; 16]]));
    let score = |pair: [&str; 2], plane: &str| {
        let scores = sandbox.ondine("compare --json").args(pair).succeeds().json();
        scores[plane].as_f64().unwrap()
    };
    for (a, b, plane) in [
        ("colour.png", "grey.png", "psnr_cb"),
        ("mono.y4m", "444.y4m", "psnr_cr"),
        ("420.y4m", "444.y4m", "psnr_cb"),
        ("white.y4m", "whiter.y4m", "psnr_y"),
    ] {
        assert!(score([a, b], plane) < 25.0 && score([b, a], plane) < 25.0, "{a} and {b}");
    }
    assert_eq!(score(["mono.y4m", "420.y4m"], "psnr_yuv"), 100.0);
}

#[test]
fn a_y4m_header_is_read_as_meant_or_refused() {
    let sandbox = Sandbox::without_vulkan();
    let describe = |words: &str| {
        sandbox.write("in.y4m", format!("YUV4MPEG2 W2 H2 {words}\nFRAME\n123456"));
        sandbox.ondine("info in.y4m --json")
    };
    for (words, field, expected) in [
        ("F30", "/frame_rate", json!("30/1")),
        ("F29.97:1", "/frame_rate", json!("30000/1001")),
        ("F30000/1001", "/frame_rate", json!("30000/1001")),
        ("f12.5", "/frame_rate", json!("25/2")),
        ("F1:1 A4/3", "/pixel_aspect", json!("4/3")),
        ("F1:1 XCOLORRANGE=full", "/colour/range", json!("full")),
        ("F1:1 xcolor_range=pc", "/colour/range", json!("full")),
        ("F1:1 IT", "/interlaced", json!(true)),
        ("F1:1 XYSCSS=420PALDV XOTHER=1", "/colour/siting", json!("topleft")),
    ] {
        assert_eq!(describe(words).succeeds().json().pointer(field), Some(&expected), "{words}");
    }
    for (words, cause) in [
        ("F30:0", "F30:0"),
        ("F29,97", "F29,97"),
        ("F 30:1", "30:1"),
        ("F30:1 F25:1", "both F30:1 and F25:1"),
        ("A-1:1", "A-1:1"),
        ("Im", "field order"),
        ("Ix", "Ix"),
        ("XCOLORRANGE=wide", "XCOLORRANGE=wide"),
        ("XH273=1,1", "XH273=1,1"),
        ("C420p10be", "C420p10be"),
        ("C411 F30", "F30"),
        ("30fps", "30fps"),
    ] {
        assert_mentions(&describe(words).fails(), cause);
    }
    assert_mentions(&describe("Ip").succeeds().stderr, "states no frame rate");
}
