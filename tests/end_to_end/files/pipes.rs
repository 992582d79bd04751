//! Pipes of Matroska and NUT, which carry the sound and the tags that Y4M cannot.

use std::io::Write;
use std::process::Stdio;

use ondine_tests::{Run, Sandbox};

use super::{all_packets, assert_mentions, convert_all, fields, pattern, shell, tone, y4m};

const TAGS: &str =
    "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 -color_range pc";
const COLOUR: &str = "pix_fmt color_range color_space color_primaries color_transfer";

/// Makes `source.mkv`, of deep video with colour tags, sound and a title, and the raw `source.nut`.
fn source() -> Sandbox {
    let sandbox = Sandbox::without_vulkan();
    let inputs = format!("{} {}", pattern("10", 2.0), tone(440, 2.0));
    let codecs = "-pix_fmt yuv422p10 -c:v ffv1 -c:a flac";
    let raw = "-pix_fmt yuv422p10 -c:v rawvideo -c:a pcm_s16le source.nut";
    sandbox.ffmpeg(&format!("{inputs} {codecs} {TAGS} -metadata title=Lap source.mkv {raw}"));
    sandbox
}

#[test]
fn everything_goes_through_ffmpeg_at_both_ends() {
    let sandbox = source();
    let ffmpeg = "ffmpeg -v error -i";
    let last = format!("{ffmpeg} - -c:v ffv1 -c:a copy -y out.mkv");
    let first = format!("{ffmpeg} source.mkv -c copy -f matroska");
    for line in [
        format!(
            "{first} - | ondine encode - -o - --lossless | ondine decode - -o - --format matroska | {last}"
        ),
        format!(
            "mkfifo a b c; {first} -y a & ondine encode a -o b --lossless --keyframes 4 &
            ondine decode b -o c --format matroska --codec ffv1 & {last} <c; wait"
        ),
    ] {
        let log = shell(&sandbox, &line).succeeds().stderr;
        assert!(!log.contains("error") && !log.contains("warning"), "{log}");
        let contents = |file| {
            [(file, "v", "-vsync passthrough -f rawvideo".into()), (file, "a", "-f s16le".into())]
        };
        let found = convert_all(&sandbox, ["out.mkv", "source.mkv"].into_iter().flat_map(contents));
        assert!(found[..2] == found[2..] && found.iter().all(|bytes| !bytes.is_empty()));
        let listing = sandbox.ffprobe("-show_streams -show_format out.mkv");
        assert_eq!(
            fields(&listing["streams"][0], COLOUR),
            "yuv422p10le pc bt2020nc bt2020 smpte2084"
        );
        assert_eq!(listing["format"]["tags"]["title"], "Lap");
    }
}

#[test]
fn raw_video_of_every_sampling_reaches_ffmpeg_and_ondine() {
    let sandbox = Sandbox::without_vulkan();
    let formats = ["yuv420p", "yuv444p", "gbrp", "gbrp16le", "gray12le"];
    let odd = formats.map(|it| format!("-vf scale=33:17,format={it} -c:v rawvideo {it}.nut"));
    sandbox.ffmpeg(&format!("{} {}", pattern("10", 0.2), odd.join(" ")));
    let files = formats.map(|format| (format, format!("{format}.nut"), format!("{format}.mkv")));
    let mut jobs = Vec::new();
    for (format, source, raw) in &files {
        let line = format!(
            "ondine encode - -o - --lossless <{source} | ondine decode - -o - --format mkv >{raw}"
        );
        shell(&sandbox, &line).succeeds();
        // If the file stated any other format, the last of these would convert it.
        let decoded = format!("-pix_fmt {format} -f rawvideo");
        let copied = || "-c copy -f rawvideo".to_owned();
        jobs.extend([(&**source, "v", copied()), (&**raw, "v", copied()), (&**raw, "v", decoded)]);
    }
    for ([source, packets, pictures], format) in
        convert_all(&sandbox, jobs).as_chunks().0.iter().zip(formats)
    {
        assert!(!source.is_empty() && packets == source && pictures == source, "{format}");
    }
    let scores =
        shell(&sandbox, "cat gray12le.mkv | ondine compare gray12le.nut - --json").succeeds();
    assert_mentions(&scores.text(), "100.0");
}

#[test]
fn a_span_of_a_pipe_is_that_of_the_file() {
    let sandbox = Sandbox::without_vulkan();
    let inputs = format!("{} {}", pattern("10", 2.0), tone(440, 2.0));
    sandbox.ffmpeg(&format!("{inputs} -c:v libx264 -preset ultrafast -c:a pcm_s16le source.nut"));
    let span = "--start 1.5 --duration 0.3";
    shell(&sandbox, &format!("cat source.nut | ondine encode - -o piped.mkv {span}")).succeeds();
    sandbox.ondine(&format!("encode source.nut -o whole.mkv {span}")).succeeds();
    let piped = all_packets(&sandbox, "piped.mkv");
    assert_eq!(piped, all_packets(&sandbox, "whole.mkv"));
    let count = |stream| piped.iter().filter(|packet| packet.stream == stream).count();
    assert!(count(0) >= 3 && count(1) >= 10);
}

#[test]
fn the_first_frames_come_out_while_the_pipe_is_still_open() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", y4m(8));
    let coded = sandbox.ondine("encode in.y4m -o - --lossless").succeeds().stdout;
    let raw = sandbox.ffmpeg("-i in.y4m -c:v rawvideo -f nut -");
    for (command, output, bytes) in [("decode", "out.y4m", coded), ("encode", "out.mkv", raw)] {
        let mut running =
            sandbox.ondine(&format!("{command} - -o {output}")).stdin(Stdio::piped()).start();
        let mut input = running.child.stdin.take().unwrap();
        let (first, rest) = bytes.split_at(bytes.len() * 3 / 4);
        input.write_all(first).unwrap();
        running
            .wait_until(|_| sandbox.path(output).metadata().ok().filter(|file| file.len() > 2048));
        input.write_all(rest).unwrap();
        drop(input);
        assert!(running.wait().status.success());
    }
}

#[test]
fn a_pipe_that_is_cut_short_or_closed_is_noticed() {
    let sandbox = source();
    for file in ["source.mkv", "source.nut"] {
        let line = format!("head -c 55555 {file} | ondine encode - -o cut.mkv --force");
        assert_mentions(&shell(&sandbox, &line).fails(), "cut short");
    }
    sandbox.ondine("encode source.mkv -o in.mkv").succeeds();
    let line = "{ ondine decode in.mkv -o - --format matroska; echo $? >status; } | head -c 1";
    assert_eq!(shell(&sandbox, line).succeeds().stderr, "");
    assert_eq!(sandbox.read("status"), b"141\n");
}
