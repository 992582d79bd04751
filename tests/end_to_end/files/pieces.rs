//! `--start`, `--duration` and `join`.

use ondine_tests::{Run, Sandbox};

use super::{assert_mentions, packets, pattern, tone, y4m};

/// Encodes `source` whole and in four pieces of `seconds`, and compares the two.
fn check_four_pieces(sandbox: &Sandbox, source: &str, seconds: f64) {
    sandbox.ondine(&format!("encode {source} -o whole.mkv")).succeeds();
    for index in 0..4 {
        let start = seconds * f64::from(index);
        sandbox
            .ondine(&format!("encode {source} --start {start} --duration {seconds} -o {index}.mkv"))
            .succeeds();
    }
    sandbox.ondine("join 2.mkv 0.mkv 3.mkv 1.mkv -o joined.mkv").succeeds();
    for streams in ["v", "a"] {
        assert_eq!(packets(sandbox, "joined.mkv", streams), packets(sandbox, "whole.mkv", streams));
    }
}

fn capture(name: &str, options: &str) -> Sandbox {
    let sandbox = Sandbox::without_vulkan();
    let chapter = |start, end| format!("[CHAPTER]\nTIMEBASE=1/10\nSTART={start}\nEND={end}\n");
    sandbox.write("notes", format!(";FFMETADATA1\n{}{}", chapter(0, 41), chapter(41, 60)));
    let inputs =
        format!("{} {} -i notes -map_chapters 2", pattern("12000/1001", 6.0), tone(440, 6.1));
    sandbox.ffmpeg(&format!("{inputs} -c:v libx264 -preset veryfast -g 11 {options} {name}"));
    sandbox
}

#[test]
fn four_pieces_of_mp4_are_one_run() {
    let sandbox = capture("in.mp4", "-x264-params open-gop=1");
    check_four_pieces(&sandbox, "in.mp4", 1.5);
    let chapters = |file: &str| sandbox.ffprobe(&format!("-show_chapters {file}"));
    let (joined, whole) =
        (chapters("joined.mkv")["chapters"].take(), chapters("whole.mkv")["chapters"].take());
    assert_eq!((&joined[0], &joined[1]["start"]), (&whole[0], &whole[1]["start"]));
    assert_eq!(
        (&joined[1]["end_time"], &joined[2]),
        (&"6.000000".into(), &serde_json::Value::Null)
    );
    assert_eq!(packets(&sandbox, "2.mkv", "v")[0].seconds, 0.0);

    assert_mentions(&sandbox.ondine("join 0.mkv 1.mkv 1.mkv -o bad.mkv").fails(), "overlap");
    let log = sandbox.ondine("join 0.mkv 2.mkv -o gap.mkv").succeeds().stderr;
    assert_mentions(&log, "no piece covers 1.500 s to 3.000 s");
    let message = sandbox.ondine("encode in.mp4 --start 1:00 -o late.mkv").fails();
    assert_mentions(&message, "in.mp4 ends before the start that was asked for");
    assert_mentions(&message, "give an earlier --start");
}

#[test]
fn four_pieces_of_a_transport_stream_are_one_run() {
    check_four_pieces(&capture("in.ts", ""), "in.ts", 1.5);
}

#[test]
fn four_pieces_of_matroska_with_a_piece_inside_a_pause_are_one_run() {
    let sandbox =
        capture("in.mkv", "-vf select=not(between(t\\,1.4\\,3.1)) -vsync passthrough -c:a libopus");
    check_four_pieces(&sandbox, "in.mkv", 1.5);
}

#[test]
fn spans_are_frame_exact_when_encoding_and_decoding() {
    let sandbox = Sandbox::without_vulkan();
    let source = y4m(80);
    sandbox.write("in.y4m", &source);
    sandbox.ondine("encode in.y4m -o whole.mkv --lossless").succeeds();
    let (header, stride) = (super::Y4M_HEADER.len(), super::Y4M_SAMPLES + 6);
    for (span, first, count) in [
        ("--start 0.0334 --duration 50ms", 2, 3),
        ("--start 1.1 --duration 0.1", 66, 6),
        ("--start 1.301", 79, 1),
    ] {
        let expected =
            [&source[..header], &source[header + first * stride..][..count * stride]].concat();
        sandbox.ondine(&format!("encode in.y4m -o part.mkv --lossless --force {span}")).succeeds();
        assert!(sandbox.ondine("decode part.mkv -o -").succeeds().stdout == expected, "{span}");
        assert!(
            sandbox.ondine(&format!("decode whole.mkv -o - {span}")).succeeds().stdout == expected,
            "{span}"
        );
    }
}

#[test]
fn a_piece_that_ended_early_is_named() {
    let sandbox = Sandbox::without_vulkan();
    for (frames, span) in [(3, "--duration 0.1 -o 0.mkv"), (9, "--start 0.1 -o 1.mkv")] {
        sandbox.write("in.y4m", y4m(frames));
        let source = std::fs::File::open(sandbox.path("in.y4m")).unwrap();
        sandbox.ondine(&format!("encode - {span}")).stdin(source).succeeds();
    }
    let log = sandbox.ondine("join 0.mkv 1.mkv -o joined.mkv").succeeds().stderr;
    assert_mentions(&log, "0.mkv ends 0.050 s before the next piece");
}

#[test]
fn whole_files_follow_one_another_if_their_tracks_agree() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("silent.y4m", y4m(3));
    sandbox.ffmpeg(&format!("{} {} loud.mp4", pattern("60", 0.1), tone(440, 0.1)));
    sandbox.ondine("encode silent.y4m -o silent.mkv").succeeds();
    sandbox.ondine("encode loud.mp4 -o loud.mkv").succeeds();
    sandbox.ondine("join silent.mkv silent.mkv -o twice.mkv").succeeds();
    let times = packets(&sandbox, "twice.mkv", "v").into_iter().map(|packet| packet.seconds);
    assert_eq!(Vec::from_iter(times), [0.0, 0.017, 0.033, 0.05, 0.067, 0.083]);
    assert_mentions(
        &sandbox.ondine("join silent.mkv loud.mkv -o bad.mkv").fails(),
        "tracks differ",
    );
    assert_mentions(&sandbox.ondine("join silent.mkv loud.mp4 -o bad.mkv").fails(), "not Ondine");
}

#[test]
fn pieces_of_different_sources_of_one_size_follow_one_another() {
    let sandbox = Sandbox::without_vulkan();
    for (name, filter) in [("a", "null"), ("b", "negate")] {
        let outputs = format!("-vf {filter} {name}.y4m -vf {filter} {name}%d.bmp");
        sandbox.ffmpeg(&format!("{} {outputs}", pattern("60", 0.1)));
    }
    for kind in [".y4m", "%d.bmp"] {
        for name in ["a", "b"] {
            sandbox
                .ondine(&format!("encode {name}{kind} --duration 0.05 -o {name}.mkv -f"))
                .succeeds();
        }
        sandbox.ondine("join a.mkv b.mkv -o joined.mkv --force").succeeds();
        assert_eq!(packets(&sandbox, "joined.mkv", "v").len(), 6);
    }
}

#[test]
fn joining_keeps_every_font_and_refuses_another_field_order() {
    let sandbox = Sandbox::without_vulkan();
    for (name, order) in [("a", "prog"), ("b", "prog"), ("c", "tff")] {
        sandbox.write(&format!("{name}.ttf"), name);
        let font = format!("-attach {name}.ttf -metadata:s:t mimetype=font/ttf");
        sandbox.ffmpeg(&format!(
            "{} {font} -vf setfield={order} -c:v ffv1 in.mkv",
            pattern("10", 0.1)
        ));
        sandbox.ondine(&format!("encode in.mkv -o {name}.mkv")).succeeds();
    }
    sandbox.ondine("join a.mkv b.mkv a.mkv -o joined.mkv").succeeds();
    assert_eq!(sandbox.ffprobe("-show_format joined.mkv")["format"]["nb_streams"], 3);
    assert_mentions(&sandbox.ondine("join a.mkv c.mkv -o bad.mkv").fails(), "field order");
}

#[test]
fn joined_hdr_clips_state_the_highest_light_levels() {
    let sandbox = Sandbox::without_vulkan();
    for (name, levels) in [("a", "1000,400"), ("b", "2000,300")] {
        let x265 = format!("-c:v libx265 -x265-params log-level=none:max-cll={levels}");
        sandbox.ffmpeg(&format!("{} {x265} in.mp4", pattern("10", 0.1)));
        sandbox.ondine(&format!("encode in.mp4 -o {name}.mkv")).succeeds();
    }
    sandbox.ondine("join a.mkv b.mkv -o joined.mkv").succeeds();
    let levels = &sandbox.ffprobe("-show_streams joined.mkv")["streams"][0]["side_data_list"][0];
    assert_eq!([&levels["max_content"], &levels["max_average"]], [2000, 400]);
}
