//! What comes back is what a player shows and plays: crops, cuts and times.

use ondine_tests::{Run, Sandbox};

use super::{assert_mentions, frame_hashes, insert_box, packets, pattern, shell};

/// Three seconds with one key frame. The picture turns white and a tone starts at two seconds.
fn flash_and_beep(sandbox: &Sandbox, options: &str) {
    let video =
        "-f lavfi -i color=s=32x32:r=25:d=3,geq=lum=if(gte(T\\,2)\\,235\\,16+N):cb=128:cr=128";
    let sound = "-f lavfi -i aevalsrc=gte(t\\,2)*sin(3000*t)/2:duration=3";
    sandbox.ffmpeg(&format!("{video} {sound} -c:v libx264 -sc_threshold 0 {options}"));
}

/// Encodes and decodes `source`. Checks that the video has `count` frames at times of their own,
/// and that the last flash and the last beep start at `seconds` after the first frame.
#[track_caller]
fn check_in_step(sandbox: &Sandbox, source: &str, count: usize, seconds: f64) {
    sandbox.ondine(&format!("encode {source} -o coded.mkv --lossless --force")).succeeds();
    sandbox.ondine("decode coded.mkv -o back.mkv --force").succeeds();
    let times: Vec<_> =
        packets(sandbox, "back.mkv", "v").iter().map(|packet| packet.seconds).collect();
    assert_eq!(times.len(), count, "{source}");
    assert!(times.is_sorted_by(|a, b| b - a > 0.01), "{source}: {times:?}");

    let luma = sandbox.ffmpeg("-i back.mkv -vsync passthrough -s 1x1 -pix_fmt gray -f rawvideo -");
    let flash = times[luma.iter().rposition(|&luma| luma < 200).unwrap() + 1] - times[0];
    let timed = "-af aresample=async=1:min_hard_comp=0.01:first_pts=0";
    let sound = sandbox.ffmpeg(&format!("-copyts -i back.mkv {timed} -ar 8000 -f u8 -"));
    let is_silent = |stretch: &[u8]| stretch.iter().all(|sample| sample.abs_diff(128) < 20);
    let sound = &sound[..sound.len() - 4000];
    let beep = (sound.windows(80).rposition(is_silent).unwrap() + 80) as f64 / 8000.0 - times[0];
    assert!(
        (flash - seconds).abs() < 0.03 && (beep - flash).abs() < 0.025,
        "{source}: {flash} {beep}"
    );
    let first_sound = packets(sandbox, "back.mkv", "a")[0].seconds - times[0];
    assert!(first_sound > -0.11, "{source}: the sound starts at {first_sound}");
}

#[test]
fn what_lies_before_a_cut_is_neither_shown_nor_played() {
    let sandbox = Sandbox::without_vulkan();
    flash_and_beep(&sandbox, "-c:a pcm_s16le in.mkv -c:v libx264 -sc_threshold 0 in.mp4");
    sandbox.ffmpeg("-ss 1 -i in.mkv -c copy -avoid_negative_ts disabled cut.mkv");
    check_in_step(&sandbox, "cut.mkv", 50, 1.0);
    sandbox.ffmpeg("-ss 1 -i in.mp4 -c copy cut.mp4");
    check_in_step(&sandbox, "cut.mp4", 50, 1.0);

    sandbox.ondine("encode in.mkv -o ours.mkv --lossless").succeeds();
    sandbox
        .ffmpeg("-i ours.mkv -c copy -output_ts_offset -1 -avoid_negative_ts disabled early.mkv");
    check_in_step(&sandbox, "early.mkv", 50, 1.0);
    let piped = shell(&sandbox, "cat early.mkv | ondine info - --json").succeeds().json();
    assert_eq!(piped["frames"], 50);

    sandbox.write(
        "list.txt",
        "ffconcat version 1.0\nfile in.mkv\ninpoint 1\nfile in.mkv\ninpoint 1\n",
    );
    check_in_step(&sandbox, "list.txt", 100, 3.0);
}

#[test]
fn cuts_that_overlap_in_a_list_do_not_delay_the_picture() {
    let sandbox = Sandbox::without_vulkan();
    flash_and_beep(&sandbox, "-c:a pcm_s16le -x264-params b-adapt=0 in.mkv");
    let list =
        format!("ffconcat version 1.0\n{}file in.mkv\n", "file in.mkv\noutpoint 0.4\n".repeat(3));
    sandbox.write("list.txt", list);
    sandbox.ondine("encode list.txt -o coded.mkv").succeeds();
    assert_eq!(packets(&sandbox, "coded.mkv", "v").last().unwrap().seconds, 4.16);
}

#[test]
fn a_still_picture_from_before_the_cut_shows_until_the_next() {
    let sandbox = Sandbox::without_vulkan();
    let pause = "-vf select=not(between(n\\,2\\,7)) -vsync passthrough";
    sandbox.ffmpeg(&format!("{} {pause} -c:v ffv1 in.mkv", pattern("10", 1.0)));
    sandbox.ffmpeg("-i in.mkv -c copy -output_ts_offset -0.5 -avoid_negative_ts disabled cut.mkv");
    sandbox.ondine("encode cut.mkv -o coded.mkv --lossless").succeeds();
    sandbox.ondine("decode coded.mkv -o back.mkv").succeeds();
    let times = packets(&sandbox, "back.mkv", "v").into_iter().map(|packet| packet.seconds);
    assert_eq!(Vec::from_iter(times), [0.0, 0.3, 0.4]);
    assert_eq!(frame_hashes(&sandbox, "back.mkv", ""), frame_hashes(&sandbox, "in.mkv", "")[1..]);
}

#[test]
fn frames_within_a_millisecond_keep_times_of_their_own() {
    let sandbox = Sandbox::without_vulkan();
    let close = "-vf settb=1/10000,setpts=trunc(N/2)*1000+2*mod(N\\,2) -vsync passthrough -enc_time_base 1/10000";
    sandbox.ffmpeg(&format!("{} {close} -c:v ffv1 in.nut", pattern("10", 0.4)));
    sandbox.ondine("encode in.nut -o coded.mkv --lossless").succeeds();
    let times = packets(&sandbox, "coded.mkv", "v").into_iter().map(|packet| packet.seconds);
    assert_eq!(Vec::from_iter(times), [0.0, 0.001, 0.1, 0.101]);

    sandbox.ffmpeg(&format!("{} -s 16x16 fast.y4m", pattern("4000", 0.02)));
    let message = sandbox.ondine("encode fast.y4m -o fast.mkv --lossless").fails();
    assert_mentions(&message, "less than a millisecond apart");
    sandbox.ffmpeg("-i fast.y4m -f lavfi -i sine=d=0.1 -c:v ffv1 -c:a flac fast.nut");
    assert_mentions(&sandbox.ondine("encode fast.nut -o fast.mkv").fails(), "fall behind");
}

#[test]
fn a_crop_in_the_container_is_made() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} -c:v ffv1 in.mkv -c:v ffv1 in.mov", pattern("10", 0.2)));
    sandbox.ondine("encode in.mkv -o ours.mkv --lossless").succeeds();
    let aperture = [80, 1, 44, 1, 2, 1, -4, 1].map(i32::to_be_bytes).concat();
    let path = ["moov", "trak", "mdia", "minf", "stbl", "stsd", "FFV1"];
    sandbox.write("clap.mov", insert_box(&sandbox.read("in.mov"), &path, "clap", &aperture));
    for (recipe, filter) in [
        ("mkvmerge -q -o crop --cropping 0:0,10,0,10 in.mkv", "crop=96:44:0:10"),
        ("mkvmerge -q -o crop --cropping 0:4,2,7,1 ours.mkv", "crop=85:61:4:2:exact=1"),
        (
            "mkvmerge -q -o crop --cropping 0:3,1,0,0 in.mkv",
            "scale=flags=neighbor,format=yuv444p,crop=93:63:3:1",
        ),
        (
            "mkvmerge -q -o crop --cropping 0:0,10,0,10 --display-dimensions 0:96x44 in.mkv",
            "crop=96:44:0:10",
        ),
        ("cp clap.mov crop", "crop=80:44:10:6"),
    ] {
        shell(&sandbox, recipe).succeeds();
        sandbox.ondine("encode crop -o coded.mkv --lossless --force").succeeds();
        sandbox.ondine("decode coded.mkv -o back.mkv --force").succeeds();
        let expected = frame_hashes(&sandbox, "in.mkv", &format!("-vf {filter}"));
        assert_eq!(frame_hashes(&sandbox, "back.mkv", ""), expected, "{recipe}");
        let info = sandbox.ondine("info coded.mkv --json").succeeds().json();
        assert_eq!(info["pixel_aspect"], "1/1", "{recipe}");
    }

    shell(&sandbox, "mkvmerge -q -o crop.mkv --cropping 0:0,10,0,10 ours.mkv").succeeds();
    let expected = frame_hashes(&sandbox, "in.mkv", "-vf crop=96:44:0:10");
    sandbox.ondine("decode crop.mkv -o back.y4m").succeeds();
    assert_eq!(frame_hashes(&sandbox, "back.y4m", ""), expected);
    sandbox.ondine("play crop.mkv --headless --record shown.y4m").succeeds();
    assert_eq!(frame_hashes(&sandbox, "shown.y4m", "")[0], expected[0]);
    assert_mentions(&sandbox.ondine("join crop.mkv -o joined.mkv").fails(), "crop");
}

#[test]
fn a_list_of_cropped_files_is_cropped() {
    let sandbox = Sandbox::without_vulkan();
    sandbox.ffmpeg(&format!("{} -c:v ffv1 in.mkv", pattern("10", 0.2)));
    shell(&sandbox, "mkvmerge -q -o crop.mkv --cropping 0:0,10,0,10 in.mkv").succeeds();
    sandbox.write("alike.txt", "ffconcat version 1.0\nfile crop.mkv\nfile crop.mkv\n");
    sandbox.ondine("encode alike.txt -o coded.mkv --lossless").succeeds();
    sandbox.ondine("decode coded.mkv -o back.mkv").succeeds();
    let expected = frame_hashes(&sandbox, "in.mkv", "-vf crop=96:44:0:10");
    assert_eq!(frame_hashes(&sandbox, "back.mkv", ""), [expected.clone(), expected].concat());

    sandbox.write("mixed.txt", "ffconcat version 1.0\nfile crop.mkv\nfile in.mkv\n");
    assert_mentions(&sandbox.ondine("encode mixed.txt -o - --lossless").fails(), "crops");
}
