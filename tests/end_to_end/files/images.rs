//! Images, folders, patterns and awkward names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use ondine_tests::{Run, Sandbox};

use super::{assert_mentions, frame_hashes, pattern, psnr};

#[test]
fn a_folder_is_read_in_natural_order_and_a_pattern_by_number() {
    let sandbox = Sandbox::without_vulkan();
    std::fs::create_dir(sandbox.path("shots")).unwrap();
    sandbox.ffmpeg(&format!("{} %d.png -start_number 7 shots/shot%d.png", pattern("10", 0.5)));
    let expected = frame_hashes(&sandbox, "%d.png", "");
    let decoded = |input: &str| {
        sandbox
            .ondine(&format!("encode {input} -o coded.mkv --lossless --fps 25 --force"))
            .succeeds();
        sandbox.ondine("decode coded.mkv -o back%03d.png --force").succeeds();
        frame_hashes(&sandbox, "back%03d.png", "")
    };
    assert_eq!(decoded("shots/shot%d.png"), expected);

    std::fs::rename(sandbox.path("shots/shot9.png"), sandbox.path("shots/Shot009.PNG")).unwrap();
    sandbox.write("shots/._shot7.png", "left by macOS");
    sandbox.write("shots/Thumbs.db", "left by Windows");
    assert_eq!(decoded("shots"), expected);
    assert_eq!(sandbox.ondine("info coded.mkv --json").succeeds().json()["duration"], 0.2);

    assert_mentions(
        &sandbox.ondine("decode coded.mkv -o back%03d.png").fails(),
        "back001.png exists",
    );
    let shorter = "decode coded.mkv -o back%03d.png --force --duration 0.1";
    assert_mentions(&sandbox.ondine(shorter).succeeds().stderr, "2 in all, from back004.png");
    let log = sandbox.ondine("encode shots/shot%d.png -o gap.mkv").succeeds().stderr;
    assert_mentions(&log, "shot9.png is missing");
    assert_mentions(&sandbox.ondine("encode none%d.png -o none.mkv").fails(), "no images");
}

#[test]
fn other_kinds_of_image_go_through_ffmpeg() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} %d.jpg %d.bmp -f apng moving.png", pattern("10", 0.2)));
    for (input, format) in [("%d.jpg", "yuvj420p"), ("%d.bmp", "rgb24"), ("moving.png", "rgb24")] {
        sandbox.ondine(&format!("encode {input} -o coded.mkv --lossless --force")).succeeds();
        sandbox.ondine("decode coded.mkv -o back.mkv --force").succeeds();
        let options = if format == "rgb24" { "-pix_fmt rgb24" } else { "" };
        assert_eq!(
            frame_hashes(&sandbox, "back.mkv", options),
            frame_hashes(&sandbox, input, options),
            "{input}"
        );
    }
}

#[test]
fn names_are_never_urls_or_patterns_by_accident() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!(
        "{} clip.mp4 -frames:v 1 still.jpg -frames:v 1 still.png",
        pattern("10", 0.2)
    ));
    let names: [(&[u8], &str, u64); 6] = [
        (b"Replay 12:30:05.mp4", "clip.mp4", 2),
        (b"concat:clip.mp4|clip.mp4", "clip.mp4", 2),
        ("録画 50%d*.mp4".as_bytes(), "clip.mp4", 2),
        (b"caf\xe9.mp4", "clip.mp4", 2),
        (b"at%d.jpg", "still.jpg", 1),
        (b"at%02d.png", "still.png", 1),
    ];
    for (name, content, frames) in names {
        let (name, output) = (OsStr::from_bytes(name), [name, b".mkv"].concat());
        std::fs::copy(sandbox.path(content), sandbox.path(name)).unwrap();
        sandbox.ondine("encode").arg(name).arg("-o").arg(OsStr::from_bytes(&output)).succeeds();
        let info = sandbox.ondine("info --json").arg(OsStr::from_bytes(&output)).succeeds().json();
        assert_eq!(info["frames"], frames, "{name:?}");
    }
    sandbox.ondine("decode at%d.jpg.mkv -o 50%done.png").succeeds();
    assert!(sandbox.path("50%done.png").exists());
    let message = sandbox.ondine("encode -o out.mkv").arg("gone\x1b[2J\n.mp4").fails();
    assert_mentions(&message, "gone\\u{1b}[2J\\n.mp4");
}

#[test]
fn png_has_the_colours_that_ffmpeg_shows_for_each_matrix_and_range() {
    let sandbox = Sandbox::without_vulkan();
    for (tags, format, png) in [
        ("", "yuv444p", "rgb24"),
        ("-colorspace bt709 -color_range pc", "yuv444p", "rgb24"),
        ("-colorspace bt2020nc -color_range tv", "yuv444p10le", "rgb48be"),
    ] {
        sandbox
            .ffmpeg(&format!("{} -pix_fmt {format} {tags} -c:v ffv1 in.mkv", pattern("10", 0.1)));
        sandbox.ondine("encode in.mkv -o coded.mkv --lossless --force").succeeds();
        sandbox.ondine("decode coded.mkv -o back.png --force").succeeds();
        assert_eq!(sandbox.ffprobe("-show_streams back.png")["streams"][0]["pix_fmt"], png);
        let shown = |file: &str| {
            sandbox.ffmpeg(&format!(
                "-i {file} -sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24 -f rawvideo -"
            ))
        };
        let quality = psnr(&shown("in.mkv"), &shown("back.png"));
        assert!(quality > 48.0, "{tags}: {quality} dB");
    }
}

#[test]
fn an_hdr_screenshot_keeps_its_colour_tags() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} plain.png", pattern("10", 0.1)));
    let (plain, chunk) = (sandbox.read("plain.png"), b"cICP\x09\x10\x00\x01");
    let (header, rest) = plain.split_at(33);
    let checksum = crc32fast::hash(chunk).to_be_bytes();
    sandbox.write("hdr.png", [header, &4u32.to_be_bytes(), chunk, &checksum, rest].concat());
    sandbox.ondine("encode hdr.png -o coded.mkv").succeeds();
    let video = &sandbox.ffprobe("-show_streams coded.mkv")["streams"][0];
    assert_eq!([&video["color_primaries"], &video["color_transfer"]], ["bt2020", "smpte2084"]);
}
