//! `play FILE`.

use ondine_tests::{Run, Sandbox};
use x11rb::protocol::screensaver::{ConnectionExt as _, State};
use x11rb::protocol::xproto::{Blanking, ConnectionExt as _, Exposures};

use super::display::{Display, key};
use super::{make_clip, shown_frames};

#[test]
fn a_file_is_shown_as_it_decodes_and_ends() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    sandbox.ondine("encode clip.y4m -o coded.mkv --lossless").succeeds();
    sandbox.ondine("encode clip.y4m -o predicted.mkv --lossless --keyframes 6").succeeds();
    let source = sandbox.ffmpeg("-i clip.y4m -f rawvideo -");
    let source: Vec<_> = source.chunks(source.len() / 10).collect();
    for file in ["coded.mkv", "predicted.mkv", "clip.y4m"] {
        sandbox
            .ondine(&format!("play {file} --headless --record out.y4m --stats out.json --force"))
            .succeeds();
        let frames = shown_frames(&sandbox, "out.json");
        let expected: Vec<_> =
            frames.iter().map(|frame| source[frame["number"].as_u64().unwrap() as usize]).collect();
        assert!(sandbox.ffmpeg("-i out.y4m -f rawvideo -") == expected.concat());
        assert!(frames[0]["number"] == 0 && frames[frames.len() - 1]["number"] == 9);
    }
    sandbox.ondine("play clip.y4m --headless --record clip.y4m --force").fails();
}

#[test]
fn a_matroska_recording_has_the_shown_frames_at_their_times() {
    let sandbox = Sandbox::new();
    let pause = "-vf setpts=PTS+gte(N\\,2)/2/TB -vsync passthrough";
    sandbox.ffmpeg(&format!("-f lavfi -i testsrc2=s=64x48:r=10:d=0.4 {pause} -c:v ffv1 in.mkv"));
    sandbox.ondine("play in.mkv --headless --record out.mkv --stats out.json").succeeds();
    sandbox.ondine("decode out.mkv -o back.mkv").succeeds();
    // Each line has a frame's time and its hash.
    let lines = |file: &str| {
        let listing = sandbox.ffmpeg(&format!("-i {file} -vsync passthrough -f framemd5 -"));
        let text = String::from_utf8(listing).unwrap();
        Vec::from_iter(text.lines().filter(|line| !line.starts_with('#')).map(String::from))
    };
    let (source, shown) = (lines("in.mkv"), shown_frames(&sandbox, "out.json"));
    let expected = shown.iter().map(|frame| &*source[frame["number"].as_u64().unwrap() as usize]);
    assert_eq!(lines("back.mkv"), Vec::from_iter(expected));
    assert!(sandbox.ondine("play in.mkv --headless --record out.mp4").fails().contains(".mkv"));
}

#[test]
fn keys_pause_step_and_seek() {
    check_keys("", "");
}

#[test]
fn keys_step_and_seek_between_key_frames() {
    check_keys("--keyframes 4", "--backend gpu");
}

fn check_keys(encode_options: &str, play_options: &str) {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    // Each frame is a grey of its own number.
    sandbox.ffmpeg(
        "-f lavfi -i color=s=256x32:r=1,format=gray,geq=N -frames 250 -color_range pc count.y4m",
    );
    sandbox
        .ondine(&format!("encode count.y4m -o count.mkv --lossless {encode_options}"))
        .succeeds();
    let mut player =
        display.with(sandbox.ondine(&format!("play count.mkv {play_options}"))).start();
    display.wait_for(&mut player, |shot| shot.size == (256, 32) && shot.at(0, 0)[0] > 0);
    display.tap(key::SPACE);
    for (key, frame) in [
        (key::HOME, 0),
        (key::RIGHT, 5),
        (key::PERIOD, 6),
        (key::PERIOD, 7),
        (key::COMMA, 6),
        (key::COMMA, 5),
        (key::COMMA, 4),
        (key::COMMA, 3),
        (key::COMMA, 2),
        (key::PERIOD, 3),
        (key::COMMA, 2),
        (key::PERIOD, 3),
        (key::PERIOD, 4),
        (key::PERIOD, 5),
        (key::RIGHT, 10),
        (key::COMMA, 9),
        (key::COMMA, 8),
    ] {
        display.tap(key);
        // The notice that says "Paused" darkens the middle.
        display.wait_for(&mut player, |shot| {
            shot.at(0, 0) == [frame; 3] && shot.at(128, 8) != [frame; 3]
        });
    }
    display.tap(key::SPACE);
    display.wait_for(&mut player, |shot| shot.at(0, 0)[0] > 9 && shot.at(128, 8) == shot.at(0, 0));
    display.tap(key::Q);
    assert!(player.wait().status.success());
}

#[test]
fn the_figures_show_on_a_paused_file_and_the_screen_stays_awake_only_while_it_plays() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    sandbox.ffmpeg("-f lavfi -i color=white:s=400x320:r=1/100 -frames 9 -c:v ffv1 white.mkv");
    let mut player = display.with(sandbox.ondine("play white.mkv --backend cpu")).start();
    display.wait_for(&mut player, |shot| shot.size == (400, 320) && shot.at(14, 14)[0] > 200);
    let (server, default) = (&display.connection, Blanking::DEFAULT);
    server.set_screen_saver(1, 0, default, Exposures::DEFAULT).unwrap().check().unwrap();
    let saver = || server.screensaver_query_info(display.root).unwrap().reply().unwrap();
    // The X server counts on, but starts no screen saver at the second that was set.
    player.wait_until(|_| (saver().ms_since_user_input > 2000).then_some(()));
    assert_eq!(saver().state, u8::from(State::OFF));

    display.tap(key::SPACE);
    display.wait_for(&mut player, |shot| shot.at(200, 252)[0] < 200);
    display.tap(key::S);
    display.wait_for(&mut player, |shot| shot.at(14, 14)[0] < 200 && shot.at(200, 252)[0] < 200);
    player.wait_until(|_| (saver().state == u8::from(State::ON)).then_some(()));
}

#[test]
fn a_player_whose_window_is_destroyed_ends_without_a_panic() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    sandbox.ffmpeg("-f lavfi -i color=white:s=256x32:r=240:d=30 -c:v ffv1 white.mkv");
    let mut player = display.with(sandbox.ondine("play white.mkv --backend cpu")).start();
    display.wait_for(&mut player, |shot| shot.size == (256, 32) && shot.at(0, 0)[0] > 0);
    display.destroy_player_window();
    let finished = player.wait();
    assert!(matches!(finished.status.code(), Some(0 | 1)), "{finished:?}");
}

#[test]
fn a_phone_clip_is_shown_upright() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    sandbox.ffmpeg("-f lavfi -i testsrc=s=256x144:r=1/100 -frames 2 -c:v png flat.mov");
    sandbox.ffmpeg("-i flat.mov -c copy -metadata:s:v rotate=90 phone.mov");
    let upright = sandbox.ffmpeg("-i phone.mov -frames 1 -pix_fmt rgb24 -f rawvideo -");
    sandbox.ondine("encode phone.mov -o phone.mkv --lossless").succeeds();
    for backend in ["gpu", "reference"] {
        let mut player =
            display.with(sandbox.ondine(&format!("play phone.mkv --backend {backend}"))).start();
        display.wait_for(&mut player, |shot| {
            shot.size == (144, 256) && shot.pixels.as_flattened() == upright
        });
    }
}
