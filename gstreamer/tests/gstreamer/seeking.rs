//! Seeks, reverse play and restarts.

use gst::prelude::*;
use gst::{ClockTime, SeekFlags, SeekType};
use ondine_tests::{Run, Sandbox};

use crate::pipeline::*;

const FRAMES: usize = 45;
const INTERVAL: usize = 10;

/// A paused pipeline, and the frames that `ondine decode` finds in its file.
fn open(sandbox: &Sandbox, name: &str) -> (Pipeline, Vec<Vec<u8>>) {
    let pipeline =
        Pipeline::new(&format!("{} ! decodebin ! video/x-raw ! {SINK}", file(sandbox, name)));
    pipeline.preroll();
    (pipeline, decoded_by_ondine(sandbox, name))
}

/// Files with their key frame intervals: from `ondine` without and with prediction, and from `matroskamux`.
fn files(sandbox: &Sandbox) -> [(&'static str, usize); 3] {
    let length = format!("-frames {FRAMES}");
    encode(sandbox, "independent.mkv", &length, "");
    encode(sandbox, "predicted.mkv", &length, &format!("--keyframes {INTERVAL}"));
    // `matroskademux` snaps only to key frames that start a cluster.
    let words = format!(
        "videotestsrc num-buffers={FRAMES} pattern=ball ! video/x-raw,width=96,height=64 \
        ! ondineenc keyframes={INTERVAL} ! matroskamux min-cluster-duration=0 ! filesink location=muxed.mkv"
    );
    tool(sandbox, "launch", &words).succeeds();
    [("independent.mkv", 1), ("predicted.mkv", INTERVAL), ("muxed.mkv", INTERVAL)]
}

fn number_of(frame: &gst::Sample, frames: &[Vec<u8>]) -> usize {
    let pixels = pixels(frame);
    frames.iter().position(|frame| *frame == pixels).expect("the picture is not in the file")
}

fn start_of(frame: usize) -> ClockTime {
    ClockTime::SECOND * frame as u64 / 30
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_seek_lands_on_the_right_frame() {
    let sandbox = Sandbox::new();
    for (name, interval) in files(&sandbox) {
        let (pipeline, frames) = open(&sandbox, name);
        let seek = |flags, time| {
            pipeline.0.seek_simple(SeekFlags::FLUSH | flags, time).unwrap();
            pipeline.shown().map(|frame| number_of(&frame, &frames))
        };
        // Every frame, in an order that jumps both ways.
        for frame in (0..FRAMES).map(|step| step * 17 % FRAMES) {
            let (start, middle) = (start_of(frame), start_of(frame) + start_of(1) / 2);
            let in_file = ClockTime::from_mseconds((start.useconds() + 500) / 1000);
            for time in [start, in_file, middle] {
                assert_eq!(seek(SeekFlags::ACCURATE, time), Some(frame), "{name} at {time}");
            }
            let key_frame = seek(SeekFlags::KEY_UNIT | SeekFlags::SNAP_BEFORE, middle);
            assert_eq!(key_frame, Some(frame / interval * interval), "{name} at {middle}");
        }
        assert_eq!(seek(SeekFlags::ACCURATE, start_of(FRAMES + 30)), None);
        assert_eq!(seek(SeekFlags::ACCURATE, start_of(23)), Some(23));
        assert!(all_pixels(&pipeline.finish().clean()) == frames[23..], "{name}");
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_span_plays_forwards_backwards_and_by_key_frames() {
    let sandbox = Sandbox::new();
    for (name, interval) in files(&sandbox) {
        let play = |rate, flags| {
            let (pipeline, frames) = open(&sandbox, name);
            let [start, stop] = [5, 36].map(|frame| start_of(frame) + start_of(1) / 2);
            let flags = SeekFlags::FLUSH | SeekFlags::ACCURATE | flags;
            pipeline.0.seek(rate, flags, SeekType::Set, start, SeekType::Set, stop).unwrap();
            let played = pipeline.finish().clean();
            played.iter().map(|frame| number_of(frame, &frames)).collect::<Vec<_>>()
        };
        assert_eq!(play(1.0, SeekFlags::empty()), Vec::from_iter(5..=36), "{name}");
        assert_eq!(play(-1.0, SeekFlags::empty()), Vec::from_iter((5..=36).rev()), "{name}");
        let key_frames = play(4.0, SeekFlags::TRICKMODE | SeekFlags::TRICKMODE_KEY_UNITS);
        assert_eq!(
            key_frames,
            Vec::from_iter(5 / interval..=36 / interval)
                .iter()
                .map(|key| key * interval)
                .collect::<Vec<_>>(),
            "{name}"
        );
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_seek_into_a_still_stretch_shows_the_frame_before() {
    let sandbox = Sandbox::new();
    for (sound, options) in [("", ""), ("-f lavfi -i sine -c:a flac", "--keyframes 10")] {
        // There are no frames from 0.1 s to 1.9 s.
        let filter = "-vf select=not(between(n\\,3\\,56)) -fps_mode passthrough";
        encode(&sandbox, "still.mkv", &format!("{sound} -t 2 {filter}"), options);
        let frames =
            all_pixels(&run(&format!("{} ! decodebin ! video/x-raw", file(&sandbox, "still.mkv"))));
        assert_eq!(frames.len(), 6);
        let (pipeline, _) = open(&sandbox, "still.mkv");
        let flags = SeekFlags::FLUSH | SeekFlags::ACCURATE;
        let [start, stop] = [1200, 1300].map(ClockTime::from_mseconds);
        for stop in [None, Some(stop)] {
            pipeline.0.seek(1.0, flags, SeekType::Set, Some(start), SeekType::Set, stop).unwrap();
            let shown = pipeline.shown().unwrap();
            assert_eq!((number_of(&shown, &frames), time(&shown)), (2, 1200), "{options}");
        }
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_stopped_pipeline_starts_afresh() {
    let source = "videotestsrc num-buffers=7 pattern=ball ! video/x-raw,width=64,height=48";
    let pipeline = Pipeline::new(&format!("{source} ! {ENCODER} keyframes=5 ! {DECODER} ! {SINK}"));
    let first = all_pixels(&pipeline.finish().clean());
    assert_eq!(first.len(), 7);
    for state in [gst::State::Ready, gst::State::Null] {
        pipeline.0.set_state(state).unwrap();
        assert!(all_pixels(&pipeline.finish().clean()) == first);
    }
}
