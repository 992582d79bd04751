//! Files that `ondine` writes and GStreamer reads, and the other way round.

use ondine_tests::{Run, Sandbox};

use crate::pipeline::*;

/// The caps that the encoder offers to `matroskamux`.
const MUXER_CAPS: &str = "video/x-wmv,wmvversion=1,format=ONDN";

/// `matroskademux` rounds some chromaticities down by one unit, and these are ones that it does not.
const HDR_FIELDS: [(&str, &str); 2] = [
    ("mastering-display-info", "35400:12500:8500:39850:6550:2300:15625:16450:10000000:50"),
    ("content-light-level", "1000:400"),
];

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn decodebin_gives_the_pixels_of_ondine_decode() {
    let sandbox = Sandbox::new();
    for options in ["", "--keyframes 5", "--keyframes 5 --lossless", "--frame-bytes 900"] {
        encode(&sandbox, "coded.mkv", "-t 0.4", options);
        let words = "filesrc location=coded.mkv ! decodebin ! filesink location=out.yuv";
        tool(&sandbox, "launch", words).succeeds();
        let expected = decoded_by_ondine(&sandbox, "coded.mkv");
        assert_eq!(expected.len(), 12);
        assert!(sandbox.read("out.yuv") == expected.concat(), "{options}");
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn files_from_earlier_versions_open() {
    let sandbox = Sandbox::new();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored");
    for name in ["1/first.mkv", "1/second.mkv", "2/predicted.mkv"] {
        std::fs::copy(format!("{stored}/{name}"), sandbox.path("old.mkv")).unwrap();
        let frames = run(&format!("{} ! decodebin ! video/x-raw", file(&sandbox, "old.mkv")));
        assert!(all_pixels(&frames) == decoded_by_ondine(&sandbox, "old.mkv"), "{name}");
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn every_autoplugger_finds_the_decoder_and_the_shape() {
    let sandbox = Sandbox::new();
    let options = "-f lavfi -i sine -t 0.3 -vf setsar=4/3,setfield=tff -field_order tb -c:a flac";
    encode(&sandbox, "a%b.mkv", options, "--keyframes 4");
    let expected = decoded_by_ondine(&sandbox, "a%b.mkv");
    let uri = gst::glib::filename_to_uri(sandbox.path("a%b.mkv"), None).unwrap();
    // In GStreamer 1.22, `playbin3` now and then never finishes a short file, whatever its codec.
    for bin in ["decodebin", "decodebin3", "playbin"] {
        let pipeline = Pipeline::new(&match bin {
            "playbin" => format!(r#"{bin} uri={uri} flags=video+native-video video-sink="{SINK}""#),
            _ => format!("{} ! {bin} ! video/x-raw ! {SINK}", file(&sandbox, "a%b.mkv")),
        });
        let frames = pipeline.finish().clean();
        assert!(all_pixels(&frames) == expected, "{bin}");
        assert_eq!(frames.iter().map(time).take(4).collect::<Vec<_>>(), [0, 33, 67, 100]);
        let names = ["framerate", "pixel-aspect-ratio", "interlace-mode", "field-order"];
        let stated = names.map(|name| field(&frames[0], name));
        assert_eq!(stated, ["30/1", "4/3", "interleaved", "top-field-first"], "{bin}");
    }
    let report = tool(&sandbox, "discoverer", &format!("-v {uri}")).succeeds().text();
    for line in ["Width: 96", "Frame rate: 30/1", "Pixel aspect ratio: 4/3", "video codec: Ondine"]
    {
        assert!(report.contains(line), "{report}");
    }
    assert!(!report.contains("Missing"), "{report}");
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_pipe_and_copies_in_other_containers_open() {
    let sandbox = Sandbox::new();
    encode(&sandbox, "coded.mkv", "-t 0.3", "--keyframes 4");
    let expected = decoded_by_ondine(&sandbox, "coded.mkv");
    for name in ["copy.avi", "copy.mov"] {
        sandbox.ffmpeg(&format!("-i coded.mkv -c copy -r 30 {name}"));
        let frames = run(&format!("{} ! decodebin", file(&sandbox, name)));
        assert!(all_pixels(&frames) == expected, "{name}");
    }
    let script = "cat coded.mkv | gst-launch-1.0 -v filesrc location=/dev/stdin ! decodebin \
        ! filesink location=out.yuv";
    let log = sandbox.command("sh", "-c").arg(script).succeeds().text();
    assert!(sandbox.read("out.yuv") == expected.concat());
    assert!(log.contains("framerate=(fraction)30/1"), "{log}");
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn each_track_has_its_own_shape() {
    let sandbox = Sandbox::new();
    encode(&sandbox, "wide.mkv", "-frames 2 -vf setsar=2", "");
    encode(&sandbox, "narrow.mkv", "-frames 2 -vf setsar=1/2", "");
    sandbox.ffmpeg("-i wide.mkv -i narrow.mkv -map 0 -map 1 -c copy both.mkv");
    for (pad, aspect) in [("video_0", "2/1"), ("video_1", "1/2")] {
        let source = file(&sandbox, "both.mkv");
        let frames = run(&format!("{source} ! matroskademux name=d d.{pad} ! {DECODER}"));
        assert_eq!(field(&frames[0], "pixel-aspect-ratio"), aspect);
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_turned_picture_is_shown_upright() {
    let sandbox = Sandbox::new();
    encode(&sandbox, "coded.mkv", "-frames 1", "");
    sandbox.ondine("decode coded.mkv -o plain.y4m --backend cpu").succeeds();
    let cases = [
        ("ROTATE=90", "transpose=clock"),
        ("ROTATE=180", "hflip,vflip"),
        ("MIRROR=1", "hflip"),
        ("MIRROR=1 -metadata:s:v ROTATE=90", "hflip,transpose=clock"),
        ("MIRROR=1 -metadata:s:v ROTATE=270", "hflip,transpose=cclock"),
    ];
    for (tags, filters) in cases {
        sandbox.ffmpeg(&format!("-i coded.mkv -c copy -metadata:s:v {tags} turned.mkv"));
        let source = file(&sandbox, "turned.mkv");
        let frames = run(&format!("{source} ! decodebin ! videoflip video-direction=auto"));
        let expected = sandbox.ffmpeg(&format!("-i plain.y4m -vf {filters} -f rawvideo -"));
        assert!(pixels(&frames[0]) == expected, "{tags}");
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn the_decoder_claims_no_other_codec() {
    init();
    let factory = gst::ElementFactory::find("ondinedec").unwrap();
    for caps in [
        "video/x-unknown,codec-id=V_MS/VFW/FOURCC,fourcc=ABCD",
        "video/x-unknown,codec-id=V_SNOW",
        "video/x-avi-unknown,fourcc=1145258561",
        "video/x-wmv",
        "video/x-h264",
    ] {
        assert!(!factory.can_sink_any_caps(&caps.parse::<gst::Caps>().unwrap()), "{caps}");
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn what_matroskamux_writes_is_an_ondine_file() {
    let sandbox = Sandbox::new();
    let hdr = HDR_FIELDS.map(|(name, value)| format!("{name}=(string){value}")).join(",");
    let caps = format!(
        "video/x-raw,format=I420_10LE,width=96,height=64,framerate=30000/1001,\
        pixel-aspect-ratio=3/2,colorimetry=bt2100-pq,chroma-site=cosited,{hdr}"
    );
    let words = format!(
        "videotestsrc num-buffers=15 horizontal-speed=3 ! {caps} ! tee name=video \
        ! queue ! ondineenc lossless=true keyframes=6 ! matroskamux name=mux ! filesink location=out.mkv \
        audiotestsrc num-buffers=20 ! audio/x-raw,format=S16LE,rate=48000 ! tee name=sound \
        ! queue ! flacenc ! mux. \
        video. ! queue ! filesink location=video.raw sound. ! queue ! filesink location=sound.raw"
    );
    tool(&sandbox, "launch", &words).succeeds();

    let stream = &sandbox.ffprobe("-show_streams -select_streams v out.mkv")["streams"][0];
    assert_eq!(stream["codec_tag_string"], "ONDN");
    assert!(stream["codec_name"].is_null(), "{stream}");
    let info = sandbox.ondine("info out.mkv").succeeds().text();
    for text in
        ["96x64 4:2:0 10-bit", "bt2020", "topleft", "3, at an interval of up to 6", "all match"]
    {
        assert!(info.contains(text), "{text}: {info}");
    }

    sandbox.ondine("play out.mkv --headless --backend cpu --record played.y4m").succeeds();
    assert!(y4m_frames(&sandbox.read("played.y4m")).concat() == sandbox.read("video.raw"));
    sandbox.ondine("decode out.mkv -o back.mkv --backend cpu").succeeds();
    let back = |words| sandbox.ffmpeg(&format!("-i back.mkv {words} -"));
    assert!(back("-fps_mode passthrough -f rawvideo") == sandbox.read("video.raw"));
    assert!(back("-f s16le") == sandbox.read("sound.raw"));
    let report = sandbox.ffprobe("-show_streams -show_packets -select_streams v back.mkv");
    let stream = &report["streams"][0];
    let names = ["sample_aspect_ratio", "color_space", "color_transfer", "color_range"];
    assert_eq!(names.map(|name| stream[name].clone()), ["3:2", "bt2020nc", "smpte2084", "tv"]);
    assert!(stream["side_data_list"].to_string().contains(r#""max_content":1000"#), "{stream}");
    let expected_times: Vec<u64> = (0..15).map(|frame| (frame * 1001 + 15) / 30).collect();
    let times = report["packets"].as_array().unwrap().iter().map(|it| it["pts"].as_u64().unwrap());
    assert_eq!(times.collect::<Vec<_>>(), expected_times);

    // It opens in GStreamer again, and so does the file that `ondine` makes of it.
    sandbox.ondine("encode out.mkv -o again.mkv --lossless --backend cpu").succeeds();
    for name in ["out.mkv", "again.mkv"] {
        let frames = run(&format!("{} ! decodebin ! video/x-raw", file(&sandbox, name)));
        assert!(all_pixels(&frames).concat() == sandbox.read("video.raw"));
        assert_eq!(frames.iter().map(time).collect::<Vec<_>>(), expected_times);
        let colour = [("colorimetry", "bt2100-pq"), ("chroma-site", "cosited")];
        for (field_name, value) in HDR_FIELDS.into_iter().chain(colour) {
            assert_eq!(field(&frames[0], field_name), value, "{name}");
        }
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_change_of_size_goes_through_matroska() {
    let sandbox = Sandbox::new();
    let mut source = small_video(3);
    source.extend(video(6, "format=Y444,width=47,height=33").split_off(3));
    let path = sandbox.path("out.mkv");
    let elements = format!("{ENCODER} lossless=true keyframes=9 ! queue ! matroskamux");
    let pipeline =
        Pipeline::playing(&format!("{SOURCE} ! {elements} ! filesink location={}", path.display()));
    source.iter().for_each(|sample| pipeline.push(sample));
    pipeline.finish().clean();

    let frames = run(&format!("{} ! decodebin", file(&sandbox, "out.mkv")));
    assert!(all_pixels(&frames) == all_pixels(&source));
    let info = sandbox.ondine("info out.mkv").succeeds().text();
    assert!(info.contains("47x33 4:4:4 8-bit from frame 3"), "{info}");
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn a_muxer_that_would_name_another_codec_is_refused() {
    for downstream in [
        "avimux".to_owned(),
        format!("{MUXER_CAPS} ! queue ! avimux"),
        "video/x-wmv ! matroskamux".to_owned(),
    ] {
        let output = through(&small_video(1), &format!("{ENCODER} ! {downstream}"));
        assert!(output.error.unwrap().contains("use matroskamux"), "{downstream}");
    }
}

#[test]
#[ignore = "scripts/test-gstreamer runs it"]
fn the_muxer_may_be_inside_a_bin() {
    let sandbox = Sandbox::new();
    let path = sandbox.path("out.mkv");
    let record = |elements: &str| {
        let source = "videotestsrc num-buffers=3 ! video/x-raw,width=64,height=48";
        Pipeline::new(&format!("{source} ! {elements} location={}", path.display())).finish()
    };
    let encodebin = |container| format!("encodebin profile={container}:{MUXER_CAPS} ! filesink");
    // The sink that this bin makes by itself has the name that `Pipeline` keeps for an `appsink`.
    let splitmuxsink = format!("{ENCODER} ! splitmuxsink muxer=matroskamux sink=filesink");
    for elements in [encodebin("video/x-matroska"), splitmuxsink] {
        record(&elements).clean();
        assert_eq!(decoded_by_ondine(&sandbox, "out.mkv").len(), 3, "{elements}");
        std::fs::remove_file(&path).unwrap();
    }
    assert!(record(&encodebin("video/x-msvideo")).error.unwrap().contains("use matroskamux"));
}
