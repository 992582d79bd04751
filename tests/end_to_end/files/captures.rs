//! Captures as recorders save them come back with their colours, times and other tracks.

use ondine_tests::{Run, Sandbox};
use serde_json::Value;

use super::{Packet, assert_mentions, packets, pattern, psnr, tone};

const BT709: &str = "-colorspace bt709 -color_primaries bt709 -color_trc bt709 -color_range tv";
const X264: &str = "-c:v libx264 -preset veryfast";

/// Makes `source` with FFmpeg, encodes and decodes it, and checks all that every file must keep.
fn round_trip(source: &str, recipe: &str) -> Sandbox {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{recipe} {source}"));
    check_round_trip(&sandbox, source);
    sandbox
}

fn check_round_trip(sandbox: &Sandbox, source: &str) {
    let log =
        sandbox.ondine(&format!("encode {source} -o coded.mkv --quality 80")).succeeds().stderr;
    assert_eq!(log.lines().count(), 1, "only the summary: {log}");
    sandbox.ondine("decode coded.mkv -o back.mkv").succeeds();

    // What FFmpeg shows, which takes in the matrix, the range and the siting.
    let shown = |file: &str| {
        let scale = "scale=flags=accurate_rnd+full_chroma_int";
        sandbox.ffmpeg(&format!(
            "-noautorotate -i {file} -vsync passthrough -vf {scale} -pix_fmt rgb24 -f rawvideo -"
        ))
    };
    let quality = psnr(&shown(source), &shown("back.mkv"));
    assert!(quality > 42.0, "{quality} dB");

    assert_same_times(&packets(sandbox, source, "v"), &packets(sandbox, "back.mkv", "v"));
    let (sent, received) = (packets(sandbox, source, "a"), packets(sandbox, "back.mkv", "a"));
    assert_same_times(&sent, &received);
    // Matroska holds AAC without the headers that a transport stream repeats in each packet.
    if !source.ends_with(".ts") {
        assert!(
            sent.iter().map(|packet| &packet.hash).eq(received.iter().map(|packet| &packet.hash))
        );
    }

    let (before, after) = (video_stream(sandbox, source), video_stream(sandbox, "back.mkv"));
    let rgb = before["pix_fmt"] == "gbrp";
    for tag in
        ["width", "height", "color_primaries", "color_transfer", "color_space", "color_range"]
    {
        if !(rgb && matches!(tag, "color_space" | "color_range")) {
            assert_eq!(before[tag], after[tag], "{tag}");
        }
    }
}

#[track_caller]
fn assert_same_times(ours: &[Packet], theirs: &[Packet]) {
    assert_eq!(ours.len(), theirs.len());
    for (ours, theirs) in ours.iter().zip(theirs) {
        assert!((ours.seconds - theirs.seconds).abs() <= 0.001001, "{ours:?} became {theirs:?}");
    }
}

fn video_stream(sandbox: &Sandbox, file: &str) -> Value {
    sandbox.ffprobe(&format!("-select_streams v:0 -show_streams {file}"))["streams"][0].take()
}

fn with_sound(video: &str, sound: &str) -> String {
    format!("{} {} {video} {sound}", pattern("60", 0.3), tone(440, 0.3))
}

#[test]
fn h264_in_matroska_with_opus() {
    round_trip("in.mkv", &with_sound(&format!("{X264} {BT709}"), "-c:a libopus"));
}

#[test]
fn h264_in_mp4_is_not_delayed_by_the_lead_in_of_aac() {
    let sandbox = round_trip("in.mp4", &with_sound(&format!("{X264} {BT709}"), "-c:a aac"));
    assert_eq!(packets(&sandbox, "coded.mkv", "v")[0].seconds, 0.0);
}

#[test]
fn untagged_h264_in_a_transport_stream() {
    let sandbox = round_trip("in.ts", &with_sound(X264, "-c:a aac"));
    let sound = |file: &str| sandbox.ffmpeg(&format!("-i {file} -vn -f s16le -"));
    assert!(sound("in.ts") == sound("back.mkv"));
}

#[test]
fn hevc_10_bit_pq_keeps_its_hdr_levels() {
    let levels = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=1000,400";
    let tags = "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 -color_range tv";
    let x265 =
        format!("-c:v libx265 -preset ultrafast -x265-params log-level=none:chromaloc=2:{levels}");
    let sandbox =
        round_trip("in.mp4", &format!("{} -pix_fmt yuv420p10le {x265} {tags}", pattern("60", 0.1)));
    let stream = video_stream(&sandbox, "back.mkv");
    assert_eq!(
        (&stream["pix_fmt"], &stream["chroma_location"]),
        (&"yuv420p10le".into(), &"topleft".into())
    );
    let side_data = stream["side_data_list"].to_string();
    assert_mentions(&side_data, r#""max_content":1000"#);
    assert_mentions(&side_data, r#""max_luminance":"1000/1""#);
}

#[test]
fn prores_422_with_a_timecode() {
    let video = format!("-c:v prores -pix_fmt yuv422p10le {BT709} -timecode 01:00:00:00");
    let sandbox = round_trip("in.mov", &with_sound(&video, "-c:a pcm_s24le"));
    let stream = video_stream(&sandbox, "back.mkv");
    assert_eq!(
        (&stream["pix_fmt"], &stream["tags"]["TIMECODE"]),
        (&"yuv422p10le".into(), &"01:00:00:00".into())
    );
}

#[test]
fn ut_video_rgb_becomes_444() {
    let sandbox = round_trip("in.avi", &with_sound("-c:v utvideo -pix_fmt gbrp", "-c:a pcm_s16le"));
    assert_eq!(video_stream(&sandbox, "back.mkv")["pix_fmt"], "yuv444p");
}

#[test]
fn full_range_mjpeg() {
    let sandbox =
        round_trip("in.avi", &format!("{} -c:v mjpeg -pix_fmt yuvj420p", pattern("30", 0.2)));
    assert_eq!(video_stream(&sandbox, "back.mkv")["chroma_location"], "center");
}

#[test]
fn interlaced_bt601_with_wide_pixels() {
    let tags =
        "-colorspace smpte170m -color_primaries smpte170m -color_trc smpte170m -color_range tv";
    let video = format!("-vf setsar=32/27,setfield=bff -flags +ildct {X264} {tags}");
    let sandbox = round_trip("in.mp4", &format!("{} {video}", pattern("30", 0.2)));
    let stream = video_stream(&sandbox, "back.mkv");
    assert_eq!(
        (&stream["sample_aspect_ratio"], &stream["field_order"]),
        (&"32:27".into(), &"bb".into())
    );
}

#[test]
fn ntsc_rate_stays_exact() {
    let sandbox = round_trip("in.mkv", &format!("{} {X264}", pattern("60000/1001", 0.6)));
    let y4m = sandbox.ondine("decode coded.mkv -o -").succeeds().stdout;
    assert!(y4m.starts_with(b"YUV4MPEG2 W96 H64 F60000:1001 "));
}

#[test]
fn a_one_second_gap_keeps_its_timestamps() {
    let video = format!("-vf setpts=PTS+gte(N\\,6)/TB -vsync passthrough {X264}");
    let sandbox =
        round_trip("in.mp4", &format!("{} {} {video}", pattern("60", 0.2), tone(440, 1.2)));
    assert_eq!(packets(&sandbox, "coded.mkv", "v")[6].seconds, 1.1);
    assert_mentions(
        &sandbox.ondine("decode coded.mkv -o back.y4m").succeeds().stderr,
        "varies from frame 6",
    );
}

#[test]
fn two_audio_tracks_subtitles_chapters_and_tags() {
    for (source, subtitles) in
        [("in.mkv", "srt -attach font.ttf -metadata:s:t mimetype=font/ttf"), ("in.mp4", "mov_text")]
    {
        let sandbox = Sandbox::without_vulkan();
        sandbox.write("font.ttf", "not really a font");
        sandbox.write("words.srt", "1\n00:00:00,100 --> 00:00:00,250\nÇa va?\n");
        let chapter = |start, end, title| {
            format!("[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle={title}\n")
        };
        sandbox.write(
            "notes",
            format!(
                ";FFMETADATA1\ntitle=Lap\x1b[2J\ncomment=\u{9b}\u{202e}\n{}{}",
                chapter(0, 200, "Grid"),
                chapter(200, 300, "Go")
            ),
        );
        let inputs = format!(
            "{} {} {} -i words.srt -i notes",
            pattern("60", 0.3),
            tone(440, 0.3),
            tone(660, 0.3)
        );
        let tracks = "-map 0 -map 1 -map 2 -map 3 -map_metadata 4 -metadata:s:a:1 language=fra -c:a:0 aac -c:a:1 ac3";
        sandbox.ffmpeg(&format!("{inputs} {tracks} {X264} -c:s {subtitles} {source}"));
        check_round_trip(&sandbox, source);

        let cues = |file: &str| {
            String::from_utf8(sandbox.ffmpeg(&format!("-copyts -i {file} -map 0:s -f srt -")))
                .unwrap()
        };
        assert_mentions(&cues("back.mkv"), "Ça va?");
        assert_eq!(cues("back.mkv").lines().nth(1), cues(source).lines().nth(1));
        let chapters = |file: &str| {
            sandbox.ffprobe(&format!("-show_entries chapter=start_time:chapter_tags=title {file}"))
        };
        assert_eq!(chapters("back.mkv"), chapters(source));
        let back = sandbox.ffprobe("-show_streams -show_format back.mkv");
        assert_eq!(back["streams"][2]["tags"]["language"], "fra");
        assert_eq!(back["format"]["tags"]["title"], "Lap\x1b[2J");
        assert_eq!(back["streams"][4]["tags"]["filename"] == "font.ttf", source == "in.mkv");
        assert_mentions(&sandbox.ondine("info coded.mkv").succeeds().text(), "title=Lap\\u{1b}[2J");
        let json = sandbox.ondine("info coded.mkv --json").succeeds().text();
        assert_mentions(&json, r#""\u009b\u202e""#);
    }
}

#[test]
fn a_rotated_phone_clip() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} in.mp4", with_sound(X264, "-c:a aac")));
    // The first track header's matrix, as a phone held upright writes it.
    let mut file = sandbox.read("in.mp4");
    let matrix = file.windows(4).position(|name| name == b"tkhd").unwrap() + 44;
    file[matrix..][..20]
        .copy_from_slice(&[0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes).concat());
    sandbox.write("in.mp4", file);
    assert_eq!(video_stream(&sandbox, "in.mp4")["side_data_list"][0]["rotation"], -90);
    check_round_trip(&sandbox, "in.mp4");
    for file in ["in.mp4", "coded.mkv", "back.mkv"] {
        assert_eq!(
            sandbox.ondine(&format!("info {file} --json")).succeeds().json()["rotation"],
            90
        );
    }
}

#[test]
fn a_change_of_size_and_a_restart_of_the_clock_are_carried() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} first.ts -s 48x32 {X264} second.ts", with_sound(X264, "")));
    sandbox.write("in.ts", [sandbox.read("first.ts"), sandbox.read("second.ts")].concat());
    sandbox.ondine("encode in.ts -o coded.mkv").succeeds();
    let info = sandbox.ondine("info coded.mkv --json").succeeds().json();
    let change = &info["format_changes"][0];
    assert_eq!(
        (&info["frames"], &change["frame"], &change["width"]),
        (&36.into(), &18.into(), &48.into())
    );
    for (streams, longest_step) in [("v", 0.06), ("a", 0.06)] {
        let packets = packets(&sandbox, "coded.mkv", streams);
        assert!(packets.windows(2).all(|pair| pair[1].seconds - pair[0].seconds < longest_step));
        assert!(packets.last().unwrap().seconds - packets[0].seconds > 0.55);
    }

    sandbox.ondine("decode coded.mkv -o %02d.png").succeeds();
    assert_eq!(
        [18, 19].map(|number| video_stream(&sandbox, &format!("{number}.png"))["width"].take()),
        [96, 48]
    );
    assert_mentions(
        &sandbox.ondine("decode coded.mkv -o all.y4m").succeeds().stderr,
        "changes at frame 18",
    );
    assert_eq!(packets(&sandbox, "all.y4m", "v").len(), 36);
}

#[test]
fn budgets_bound_every_packet() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.write("in.y4m", super::y4m(3));
    for rate in ["--frame-bytes 1001", "--bitrate 480.5kbps"] {
        sandbox.ondine(&format!("encode in.y4m -o coded.mkv --force {rate}")).succeeds();
        let listing =
            sandbox.ffprobe("-show_entries packet=size:stream=codec_tag_string coded.mkv");
        assert_eq!(listing["streams"][0]["codec_tag_string"], "ONDN");
        for packet in listing["packets"].as_array().unwrap() {
            assert!(
                (800..=1001).contains(&packet["size"].as_str().unwrap().parse().unwrap()),
                "{packet}"
            );
        }
    }
    assert_mentions(
        &sandbox.ondine("encode in.y4m -o tiny.mkv --frame-bytes 9").fails(),
        "at least",
    );
    assert!(!sandbox.path("tiny.mkv").exists());
}

#[test]
fn chroma_is_resampled_only_when_asked_and_edges_stay_put() {
    let sandbox = Sandbox::without_vulkan();
    // Chroma that climbs four codes a pixel, so that half a pixel's shift shows as two.
    let ramp = |across: bool| {
        (0..32 * 32).map(move |index| 64 + 4 * if across { index % 32 } else { index / 32 } as u8)
    };
    let samples = std::iter::repeat_n(128, 32 * 32).chain(ramp(true)).chain(ramp(false));
    sandbox.write(
        "in.y4m",
        b"YUV4MPEG2 W32 H32 C444\nFRAME\n".iter().copied().chain(samples).collect::<Vec<_>>(),
    );
    sandbox.ondine("encode in.y4m -o coded.mkv --chroma 420 --quality 100").succeeds();
    let back = sandbox.ondine("decode coded.mkv -o -").succeeds().stdout;
    assert_mentions(&String::from_utf8_lossy(&back[..70]), "C420mpeg2");
    let (cb, cr) = back[back.len() - 512..].split_at(256);
    // Sited left: on luma column 16, and between rows 16 and 17.
    assert_eq!((cb[8 * 16 + 8], cr[8 * 16 + 8]), (64 + 4 * 16, 64 + 4 * 16 + 2));
    assert_mentions(
        &sandbox.ondine("encode in.y4m -o no.mkv --chroma 420 --lossless").fails(),
        "not lossless",
    );
}
