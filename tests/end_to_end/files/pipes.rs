//! Pipes of Matroska and NUT, which carry the sound and the tags that Y4M cannot.

use ondine_tests::{Run, Sandbox};

use super::{assert_mentions, fields, frame_hashes, packets, pattern, shell, streams, tone};

const TAGS: &str =
    "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 -color_range pc";
const COLOUR: &str = "pix_fmt color_range color_space color_primaries color_transfer";

fn sound(sandbox: &Sandbox, file: &str) -> Vec<u8> {
    sandbox.ffmpeg(&format!("-i {file} -vn -f s16le -"))
}

/// Makes `source.mkv`, of deep video with colour tags, sound and a title.
fn source() -> Sandbox {
    let sandbox = Sandbox::new();
    let inputs = format!("{} {}", pattern("10", 2.0), tone(440, 2.0));
    let codecs = "-pix_fmt yuv422p10 -c:v ffv1 -c:a flac";
    sandbox.ffmpeg(&format!("{inputs} {codecs} {TAGS} -metadata title=Lap source.mkv"));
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
        assert_eq!(frame_hashes(&sandbox, "out.mkv", ""), frame_hashes(&sandbox, "source.mkv", ""));
        assert!(sound(&sandbox, "out.mkv") == sound(&sandbox, "source.mkv"));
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
    let sandbox = Sandbox::new();
    for format in ["yuv420p", "yuv444p", "gbrp", "gbrp16le", "gray12le"] {
        let odd = format!("-vf scale=33:17,format={format} -c:v rawvideo");
        sandbox.ffmpeg(&format!("{} {odd} source.nut", pattern("10", 0.2)));
        let line = "ondine encode - -o - --lossless <source.nut | ondine decode - -o - --format mkv >raw.mkv";
        shell(&sandbox, line).succeeds();
        assert_eq!(
            fields(&streams(&sandbox, "raw.mkv")[0], "codec_name pix_fmt"),
            format!("rawvideo {format}")
        );
        assert_eq!(frame_hashes(&sandbox, "raw.mkv", ""), frame_hashes(&sandbox, "source.nut", ""));
    }
    let scores = shell(&sandbox, "cat raw.mkv | ondine compare source.nut - --json").succeeds();
    assert_mentions(&scores.text(), "100.0");
}

#[test]
fn a_span_of_a_pipe_is_that_of_the_file() {
    let sandbox = Sandbox::new();
    let inputs = format!("{} {}", pattern("10", 2.0), tone(440, 2.0));
    sandbox.ffmpeg(&format!("{inputs} -c:v libx264 -preset ultrafast -c:a pcm_s16le source.nut"));
    let span = "--start 1.5 --duration 0.3";
    shell(&sandbox, &format!("cat source.nut | ondine encode - -o piped.mkv {span}")).succeeds();
    sandbox.ondine(&format!("encode source.nut -o whole.mkv {span}")).succeeds();
    for (streams, least) in [("v", 3), ("a", 10)] {
        let piped = packets(&sandbox, "piped.mkv", streams);
        assert!(piped.len() >= least && piped == packets(&sandbox, "whole.mkv", streams));
    }
}

#[test]
fn a_pipe_that_is_cut_short_or_closed_is_noticed() {
    let sandbox = source();
    sandbox.ffmpeg("-i source.mkv -c:v rawvideo -c:a pcm_s16le source.nut");
    for file in ["source.mkv", "source.nut"] {
        let line = format!("head -c 55555 {file} | ondine encode - -o cut.mkv --force");
        assert_mentions(&shell(&sandbox, &line).fails(), "cut short");
    }
    sandbox.ondine("encode source.mkv -o in.mkv").succeeds();
    let line = "{ ondine decode in.mkv -o - --format matroska; echo $? >status; } | head -c 1";
    assert_eq!(shell(&sandbox, line).succeeds().stderr, "");
    assert_eq!(sandbox.read("status"), b"141\n");
}
