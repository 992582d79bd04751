//! `--lossless` gives back the very samples.

use ondine_tests::{Run, Sandbox};

use super::{assert_mentions, frame_hashes, pattern, tone};

/// Two noisy pictures of an odd size, with every bit of a deep format in use.
const NOISE: &str = "-f lavfi -i testsrc2=size=128x96:rate=60 -frames:v 2";
const ODD: &str = "noise=alls=60:allf=t,format=yuv444p16le,scale=67:45";

/// Checks each `source` pixel format, with the pictures compared as `compared`.
fn check(cases: &[(&str, &str)], output: &str) {
    let sandbox = Sandbox::without_vulkan();
    let outputs = cases.iter().map(|(source, _)| {
        format!("-frames:v 2 -vf {ODD} -pix_fmt {source} -c:v rawvideo {source}.nut")
    });
    sandbox.ffmpeg(&format!("{NOISE} {}", Vec::from_iter(outputs).join(" ")));
    for (source, compared) in cases {
        sandbox.ondine(&format!("encode {source}.nut -o coded.mkv --lossless --force")).succeeds();
        sandbox.ondine(&format!("decode coded.mkv -o {output} --force")).succeeds();
        let hashes = |file: &str| frame_hashes(&sandbox, file, &format!("-pix_fmt {compared}"));
        assert_eq!(hashes(output), hashes(&format!("{source}.nut")), "{source}");
    }
}

fn same<const N: usize>(formats: [&str; N]) -> [(&str, &str); N] {
    formats.map(|format| (format, format))
}

#[test]
fn every_sampling_at_8_bits_through_ffv1() {
    check(&same(["yuv420p", "yuv422p", "yuv444p", "gray", "gbrp"]), "back.mkv");
}

#[test]
fn every_sampling_at_10_bits_through_ffv1() {
    check(&same(["yuv420p10le", "yuv422p10le", "yuv444p10le", "gray10le", "gbrp10le"]), "back.mkv");
}

#[test]
fn packed_paletted_and_big_endian_samples() {
    check(
        &[("nv12", "yuv420p"), ("uyvy422", "yuv422p"), ("yuv444p12be", "yuv444p12le")],
        "back.y4m",
    );
    check(&[("rgb24", "rgb24"), ("bgra", "rgb24"), ("pal8", "rgb24"), ("monow", "gray")], "%d.png");
    check(&same(["rgb48be", "gray16be"]), "%d.png");
}

#[test]
fn y4m_of_every_kind_comes_back_byte_for_byte_through_pipes() {
    let sandbox = Sandbox::without_vulkan();
    for (kind, samples, bytes) in [
        ("420jpeg", 15 + 12, 1),
        ("422", 15 + 18, 1),
        ("mono", 15, 1),
        ("444p16", 45, 2),
        ("mono16", 15, 2),
    ] {
        let header = format!("YUV4MPEG2 W5 H3 F24:1 It A4:3 C{kind} XCOLORRANGE=FULL\n");
        let frame = |seed: usize| {
            b"FRAME\n"
                .iter()
                .copied()
                .chain((0..samples * bytes).map(move |index| (index * seed) as u8))
        };
        let source: Vec<u8> = header.bytes().chain(frame(101)).chain(frame(59)).collect();
        sandbox.write("in.y4m", &source);
        let pipeline = r#"cat in.y4m | "$0" encode - -o - --lossless | "$0" decode - -o -"#;
        let back =
            sandbox.command("sh", "-c").arg(pipeline).arg(Sandbox::binary()).succeeds().stdout;
        assert!(back == source, "{kind}: {}", String::from_utf8_lossy(&back));
    }
}

#[test]
fn raw_frames_need_their_size_and_format() {
    let sandbox = Sandbox::without_vulkan();
    let frames: Vec<u8> = (0..3 * 6 * 4 * 3).map(|index| (index * 7) as u8).collect();
    sandbox.write("dump.yuv", &frames);
    assert_mentions(&sandbox.ondine("encode dump.yuv -o coded.mkv").fails(), "--size");
    let encode = "encode dump.yuv -o coded.mkv --lossless --fps 59.94 --pixel-format";
    assert_mentions(
        &sandbox.ondine(&format!("{encode} nonsense --size 6x4")).fails(),
        "pixel format",
    );
    sandbox.ondine(&format!("{encode} bgr24 --size 6x4")).succeeds();
    assert_eq!(
        sandbox.ondine("info coded.mkv --json").succeeds().json()["frame_rate"],
        "60000/1001"
    );
    sandbox.ondine("decode coded.mkv -o back.mkv").succeeds();
    assert_eq!(sandbox.ffmpeg("-i back.mkv -pix_fmt bgr24 -f rawvideo -"), frames);
    assert_mentions(
        &sandbox.ondine(&format!("{encode} bgr24 --size 7x4 --force")).fails(),
        "2 frames could be read",
    );
}

#[test]
fn what_cannot_be_kept_is_named_and_lossless_refuses_to_drop_it() {
    let sandbox = Sandbox::without_vulkan();
    let veil = "-vf format=rgba,geq=r=X:g=Y:b=0:a=255-gte(N\\,1)";
    let outputs = format!(
        "{veil} -c:v ffv1 late.mkv -frames:v 2 {veil} %d.png -frames:v 2 -map 0 -map 0 -t 0.03 two.mkv"
    );
    sandbox.ffmpeg(&format!("{NOISE} {outputs}"));
    for (source, lost) in [("late.mkv", "alpha"), ("2.png", "alpha"), ("two.mkv", "track 1 (video")]
    {
        let encode = format!("encode {source} -o {source}.mkv");
        assert_mentions(&sandbox.ondine(&format!("{encode} --lossless")).fails(), lost);
        assert_mentions(&sandbox.ondine(&encode).succeeds().stderr, lost);
        sandbox.ondine(&format!("{encode} --lossless --allow-dropping --force")).succeeds();
    }
    assert_mentions(&sandbox.ondine("info 2.png").succeeds().text(), "alpha");
    sandbox.ondine("encode 1.png -o opaque.mkv --lossless").succeeds();
}

#[test]
fn losses_that_no_header_shows_are_named_too() {
    let sandbox = Sandbox::without_vulkan();
    let video = pattern("10", 0.3);
    sandbox.write("words.srt", "1\n00:00:00,100 --> 00:00:00,250\n<i>Go</i>\n");
    sandbox.ffmpeg(&format!("{video} -i words.srt -c:s mov_text styled.mp4"));
    sandbox.ffmpeg(&format!("{video} -pix_fmt yuva420p -c:v libvpx-vp9 veiled.webm"));
    sandbox.ffmpeg(&format!("{video} -metadata title=cafe latin.avi -frames:v 1 1.png"));
    sandbox.ffmpeg(&format!("{video} -f apng 2.png"));
    let mut avi = sandbox.read("latin.avi");
    let title = avi.windows(4).position(|word| word == b"cafe").unwrap();
    avi[title + 3] = 0xe9;
    sandbox.write("latin.avi", avi);
    // Longer than FFmpeg looks ahead.
    let others = "-vf setsar=2 wide.ts -mpegts_start_pid 512 moved.ts";
    sandbox.ffmpeg(&format!("{} first.ts {others}", pattern("4", 10.0)));
    for second in ["wide.ts", "moved.ts"] {
        sandbox.write(second, [sandbox.read("first.ts"), sandbox.read(second)].concat());
    }
    sandbox
        .ffmpeg(&format!("{video} {} -c:a aac high.ts -c:a aac -ar 22050 low.ts", tone(440, 0.3)));
    sandbox.write("both.ts", [sandbox.read("high.ts"), sandbox.read("low.ts")].concat());
    for (source, lost) in [
        ("both.ts", "rate or channels"),
        ("styled.mp4", "styles"),
        ("veiled.webm", "alpha"),
        ("latin.avi", "UTF-8"),
        ("%d.png", "animated"),
        ("wide.ts", "shape of the pixels"),
        ("moved.ts", "track 1 (video"),
    ] {
        let encode = format!("encode {source} -o out.mkv --force");
        assert_mentions(&sandbox.ondine(&format!("{encode} --lossless")).fails(), lost);
        assert_mentions(&sandbox.ondine(&encode).succeeds().stderr, lost);
    }
    for span in ["--duration 0.1", "--start 0.2"] {
        sandbox.ondine(&format!("encode styled.mp4 -o out.mkv -f --lossless {span}")).succeeds();
    }
}
