//! The sound of MP4 and QuickTime files, heard as their players do: one sample after another.

use ondine_tests::{Run, Sandbox};

use super::{convert_all, fields, packets, streams};

const VIDEO: &str = "-f lavfi -i color=size=16x16:rate=10:duration=2";

/// An FFmpeg input with beeps that start at 0.5 s and 1.5 s, in the last channel of `layout`.
fn beeps(rate: u32, layout: &str, channels: usize) -> String {
    let beep = "0.5*cos(6000*t)*between(mod(t\\,1)\\,0.5\\,0.6)";
    let silent = "0|".repeat(channels - 1);
    format!("-f lavfi -i aevalsrc={silent}{beep}:c={layout}:s={rate}:d=2")
}

/// A job for [`convert_all`] that takes the last of the `channels` of a `track`.
fn last_channel<'a>(file: &'a str, track: &'a str, channels: usize) -> (&'a str, &'a str, String) {
    (file, track, format!("-af pan=mono|c0=c{} -ar 48000 -f s16le", channels - 1))
}

/// When each beep starts in the `bytes` of a [`last_channel`], in milliseconds.
fn onsets(bytes: &[u8]) -> Vec<usize> {
    let samples = bytes.as_chunks().0.iter().map(|&sample| i16::from_le_bytes(sample));
    let loud = samples.enumerate().filter(|(_, sample)| sample.unsigned_abs() > 8000);
    let mut times = Vec::from_iter(loud.map(|(index, _)| (index + 24) / 48));
    times.dedup_by(|later, first| *later < *first + 200);
    times
}

#[track_caller]
fn assert_near(found: &[usize], expected: &[usize], tolerance: usize, what: &str) {
    let is_near = found.iter().zip(expected).all(|(a, b)| a.abs_diff(*b) <= tolerance);
    assert!(found.len() == expected.len() && is_near, "{what}: beeps at {found:?}");
}

#[test]
fn every_track_stays_in_step_and_only_aac_is_copied() {
    let sandbox = Sandbox::without_vulkan();
    let inputs = [beeps(44100, "mono", 1), beeps(48000, "stereo", 2), beeps(96000, "5.1(side)", 6)]
        .join(" ");
    let codecs = "-c:v ffv1 -c:a:0 aac -aac_coder fast -c:a:1 ac3 -c:a:2 flac";
    sandbox.ffmpeg(&format!("{VIDEO} {inputs} -map 0 -map 1 -map 2 -map 3 {codecs} source.mkv"));
    sandbox.ondine("encode source.mkv -o in.mkv").succeeds();
    for (file, formats) in [
        ("out.mp4", ["aac 44100 mono", "aac 48000 stereo", "aac 48000 5.1"]),
        (
            "out.mov",
            ["pcm_s24le 44100 mono", "pcm_s24le 48000 stereo", "pcm_s24le 96000 5.1(side)"],
        ),
    ] {
        sandbox.ondine(&format!("decode in.mkv -o {file}")).succeeds();
        let tracks = streams(&sandbox, file);
        assert_eq!(tracks[0]["start_pts"], 0);
        let jobs = [("a:0", 1), ("a:1", 2), ("a:2", 6)]
            .map(|(track, channels)| last_channel(file, track, channels));
        for (track, heard) in convert_all(&sandbox, jobs).iter().enumerate() {
            assert_eq!(
                fields(&tracks[track + 1], "codec_name sample_rate channel_layout"),
                formats[track]
            );
            assert_near(&onsets(heard), &[500, 1500], 1, formats[track]);
        }
    }
    let packets = ["out.mp4", "source.mkv"].map(|file| (file, "a:0", "-c copy -f data".into()));
    let samples = ["out.mov", "source.mkv"].map(|file| (file, "a:2", "-f s24le".into()));
    for [ours, source] in convert_all(&sandbox, [packets, samples].concat()).as_chunks().0 {
        assert!(!source.is_empty() && ours == source);
    }
}

#[test]
fn a_late_start_a_gap_and_a_span_do_not_move_the_sound() {
    let sandbox = Sandbox::without_vulkan();
    // These packets hold about 0.3 s to 0.8 s, and the sound from 1.2 s on.
    let (sound, kept) = (beeps(48000, "mono", 1), "between(n\\,14\\,37)+gte(n\\,57)");
    let codecs = format!(
        "-c:v ffv1 -c:a:0 aac -aac_coder fast -c:a:1 pcm_s16le -bsf:a noise=drop=not({kept})"
    );
    sandbox.ffmpeg(&format!("{VIDEO} {sound} -map 0 -map 1 -map 1 {codecs} source.mkv"));
    sandbox.ondine("encode source.mkv -o in.mkv").succeeds();
    sandbox.ondine("join in.mkv in.mkv -o twice.mkv").succeeds();
    let second_ms = (packets(&sandbox, "twice.mkv", "v")[20].seconds * 1000.0).round() as usize;
    for (command, file, expected) in [
        ("in.mkv", "a.mp4", &[500, 1500][..]),
        ("in.mkv", "b.mov", &[500, 1500]),
        ("twice.mkv --start 1.3 --duration 1.5", "c.mp4", &[200, second_ms + 500 - 1300]),
    ] {
        sandbox.ondine(&format!("decode {command} -o {file}")).succeeds();
        let heard = convert_all(&sandbox, ["a:0", "a:1"].map(|track| last_channel(file, track, 1)));
        // Copied AAC can be moved only by whole packets of 21 ms.
        assert_near(&onsets(&heard[0]), expected, 11, file);
        assert_near(&onsets(&heard[1]), expected, 1, file);
    }
}

#[test]
fn sound_that_starts_before_the_video_or_reaches_into_a_span_is_kept() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!(
        "-itsoffset 0.7 {VIDEO} {} -c:v ffv1 -c:a flac source.mkv",
        beeps(48000, "mono", 1)
    ));
    sandbox.ondine("encode source.mkv -o in.mkv").succeeds();
    sandbox.ondine("decode in.mkv -o out.mp4").succeeds();
    assert_eq!(packets(&sandbox, "out.mp4", "v")[0].seconds, 0.7);
    // This span starts with the second beep, within one of FLAC's long packets.
    sandbox.ondine("decode in.mkv -o span.mov --start 0.8").succeeds();
    let heard =
        convert_all(&sandbox, ["out.mp4", "span.mov"].map(|file| last_channel(file, "a", 1)));
    assert_near(&onsets(&heard[0]), &[500, 1500], 1, "out.mp4");
    assert_near(&onsets(&heard[1]), &[0], 1, "span.mov");
}
