//! The encoder's properties, and the events and queries of live pipelines.

use gst::prelude::*;
use ondine_tests::Sandbox;

use crate::pipeline::*;

fn is_key(frame: &gst::Sample) -> bool {
    let is_key = !has_flag(frame, gst::BufferFlags::DELTA_UNIT);
    assert_eq!(is_key, ondine_codec::is_key_frame(&bytes(frame)));
    is_key
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn each_rate_gives_the_frames_of_ondine_encode() {
    let sandbox = Sandbox::new();
    let colour =
        "-frames 7 -colorspace bt709 -color_primaries bt709 -color_trc bt709 -color_range tv";
    encode(&sandbox, "exact.mkv", colour, "--lossless");
    let source = run(&format!("{} ! decodebin", file(&sandbox, "exact.mkv")));
    for (properties, options) in [
        ("", ""),
        ("quality=30 keyframes=3", "--quality 30 --keyframes 3"),
        ("quality=30 bitrate=200000", "--bitrate 200k"),
        ("bitrate=200000 frame-bytes=700 keyframes=4", "--frame-bytes 700 --keyframes 4"),
        ("frame-bytes=700 lossless=true", "--lossless"),
    ] {
        encode(&sandbox, "coded.mkv", colour, options);
        let expected = run(&format!("{} ! matroskademux", file(&sandbox, "coded.mkv")));
        let coded = through(&source, &format!("{ENCODER} {properties}")).clean();
        assert!(coded.iter().map(bytes).eq(expected.iter().map(bytes)), "{properties}");
        assert!(coded.iter().map(is_key).eq(expected.iter().map(is_key)), "{properties}");
        assert!(coded.iter().map(time).eq(source.iter().map(time)));
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn the_rate_changes_while_playing() {
    let source = small_video(7);
    let pipeline = Pipeline::playing(&format!("{SOURCE} ! {ENCODER} keyframes=100 ! {SINK}"));
    // A budget changes in place up to the first one. Anything else starts with a key frame.
    let steps = [
        ("frame-bytes", "900", 900, true),
        ("frame-bytes", "300", 300, false),
        ("frame-bytes", "900", 900, false),
        ("frame-bytes", "1200", 1200, true),
        ("quality", "10", 1200, false),
        ("frame-bytes", "0", 900, true),
        ("lossless", "true", usize::MAX, true),
    ];
    let mut coded = Vec::new();
    for (picture, (name, value, most_bytes, starts_afresh)) in source.iter().zip(steps) {
        pipeline.element("encoder").set_property_from_str(name, value);
        let frame = pipeline.exchange(picture);
        assert!(bytes(&frame).len() <= most_bytes, "{name}={value}");
        assert_eq!(is_key(&frame), starts_afresh, "{name}={value}");
        coded.push(frame);
    }
    assert!(pixels(&through(&coded, DECODER).clean()[6]) == pixels(&source[6]));

    pipeline.element("encoder").set_property("lossless", false);
    pipeline.element("encoder").set_property("frame-bytes", 10u32);
    pipeline.push(&source[6]);
    assert!(pipeline.finish().error.unwrap().contains("10 bytes cannot hold a frame"));
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_key_frame_comes_when_it_is_forced_and_after_a_flush() {
    let source = small_video(5);
    let pipeline = Pipeline::playing(&format!("{SOURCE} ! {ENCODER} keyframes=100 ! {SINK}"));
    let next_is_key = |index: usize| is_key(&pipeline.exchange(&source[index]));
    assert_eq!([0, 1].map(next_is_key), [true, false]);
    let event = gst_video::UpstreamForceKeyUnitEvent::builder().build();
    assert!(pipeline.element("sink").send_event(event));
    assert_eq!([2, 3].map(next_is_key), [true, false]);
    assert!(pipeline.element("input").send_event(gst::event::FlushStart::new()));
    assert!(pipeline.element("input").send_event(gst::event::FlushStop::new(true)));
    assert!(next_is_key(4));
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn neither_element_adds_latency() {
    let source = "videotestsrc is-live=true ! video/x-raw,width=32,height=32,framerate=25/1";
    let pipeline =
        Pipeline::playing(&format!("{source} ! {ENCODER} keyframes=9 ! {DECODER} ! {SINK}"));
    pipeline.element("sink").emit_by_name::<gst::Sample>("pull-sample", &[]);
    let [before, after] = [("encoder", "sink"), ("sink", "sink")].map(|(element, pad)| {
        let mut query = gst::query::Latency::new();
        assert!(pipeline.element(element).static_pad(pad).unwrap().peer_query(&mut query));
        query.result()
    });
    assert!(before.0);
    assert_eq!(before, after);
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn late_frames_are_dropped_and_the_rest_stay_exact() {
    let source = small_video(12);
    for (encoder, decoder) in
        [("qos=true keyframes=100", "qos=false"), ("keyframes=1", ""), ("keyframes=100", "")]
    {
        let elements = format!("{ENCODER} lossless=true {encoder} ! {DECODER} {decoder}");
        let pipeline = Pipeline::playing(&format!("{SOURCE} ! {elements} ! {SINK}"));
        pipeline.exchange(&source[0]);
        // The sink says that nothing before 0.15 s can still be shown.
        let late = gst::event::Qos::new(
            gst::QOSType::Underflow,
            1.0,
            0,
            gst::ClockTime::from_mseconds(150),
        );
        pipeline.element("sink").static_pad("sink").unwrap().push_event(late);
        source[1..].iter().for_each(|sample| pipeline.push(sample));
        let output = pipeline.finish();
        assert_eq!(output.dropped_as_late, 4, "{encoder}");
        assert!(all_pixels(&output.clean()) == all_pixels(&source[5..]), "{encoder}");
    }
}
