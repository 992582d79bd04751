//! Streams without a window: what is recorded, what is counted, and how they end.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use ondine_tests::{Run, Sandbox};
use ondine_transport::sim::{Link, Relay};

use super::{Host, make_clip, psnr, shown_frames};

const FRAME_BYTES: usize = 160 * 96 * 3 / 2;

/// Checks each recorded frame against the source's frame of its number, and returns the numbers.
fn recorded_numbers(sandbox: &Sandbox) -> Vec<usize> {
    let [source, recorded] =
        ["clip", "out"].map(|name| sandbox.ffmpeg(&format!("-i {name}.y4m -f rawvideo -")));
    let frames = shown_frames(sandbox, "out.json");
    assert_eq!(recorded.len(), frames.len() * FRAME_BYTES);
    let numbers: Vec<_> =
        frames.iter().map(|frame| frame["number"].as_u64().unwrap() as usize).collect();
    assert!(numbers.is_sorted_by(|a, b| a < b), "{numbers:?}");
    for ((frame, number), picture) in frames.iter().zip(&numbers).zip(recorded.chunks(FRAME_BYTES))
    {
        let time = |name: &str| frame[name].as_u64().unwrap();
        assert!(time("decode_us") > 0 && time("present_us") == 0, "there is no window: {frame}");
        let quality = psnr(picture, &source[number % 10 * FRAME_BYTES..][..FRAME_BYTES]);
        assert!(frame["whole"] == false || quality > 35.0, "frame {number} has {quality} dB");
    }
    numbers
}

#[test]
fn a_file_plays_from_its_first_frame_to_its_last_for_each_player() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    let host = Host::start(&mut Host::pairing(&sandbox, "--source clip.y4m"));
    for _ in 0..2 {
        host.player(&sandbox, "--headless --record out.y4m --stats out.json --force").succeeds();
        let numbers = recorded_numbers(&sandbox);
        assert_eq!((numbers[0], numbers[numbers.len() - 1]), (0, 9));
    }
    assert!(host.player(&sandbox, "--headless --record out.y4m").fails().contains("--force"));
}

#[test]
fn a_predicted_file_is_served() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    sandbox.ondine("encode clip.y4m -o coded.mkv --lossless --keyframes 4").succeeds();
    let host = Host::start(&mut Host::pairing(&sandbox, "--source coded.mkv"));
    host.player(&sandbox, "--headless --record out.y4m --stats out.json").succeeds();
    assert_eq!(recorded_numbers(&sandbox).last(), Some(&9));
}

#[test]
fn a_host_without_motion_search_plays_a_file_too() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    let host = Host::start(&mut Host::pairing(&sandbox, "--source clip.y4m --independent"));
    host.player(&sandbox, "--headless --record out.y4m --stats out.json").succeeds();
    assert_eq!(recorded_numbers(&sandbox).last(), Some(&9));
}

#[test]
fn numbers_go_on_through_a_loop_and_a_frozen_player_holds_back_no_other() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    let mut host = Host::start(&mut Host::pairing(&sandbox, "--source clip.y4m --loop"));
    let mut frozen = host.player(&sandbox, "--headless").start();
    host.process.wait_for_line("is watching");
    frozen.wait_for_line("Connected to");
    frozen.signal("STOP");
    let mut player = host.player(&sandbox, "--headless --record - --stats out.json").start();
    player.wait_until(|player| (player.output().matches("FRAME\n").count() > 12).then_some(()));
    player.signal("INT");
    let finished = player.wait();
    assert!(finished.status.success(), "{finished:?}");
    sandbox.write("out.y4m", finished.stdout);
    assert!(recorded_numbers(&sandbox).last() > Some(&10));
}

/// A relay holds every packet back for a known time, so no frame can take less. A busy machine only
/// makes frames later, and cannot fail this test.
#[test]
fn a_delay_on_the_link_is_counted_as_the_networks_part_of_the_latency() {
    const DELAY_US: u64 = 100_000;
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    let mut host =
        Host::start(&mut Host::pairing(&sandbox, "--source clip.y4m --loop --bitrate 5M"));
    let link = Link { round_trip: Duration::from_micros(2 * DELAY_US), ..Link::default() };
    let relay = Relay::start(host.address.parse().unwrap(), link, 1).unwrap();
    host.address = relay.address().to_string();
    let started = Instant::now();
    let mut player = host.player(&sandbox, "--headless --record - --stats out.json").start();
    player.wait_until(|player| (player.output().matches("FRAME\n").count() > 20).then_some(()));
    player.signal("INT");
    assert!(player.wait().status.success());
    let lifetime_us = started.elapsed().as_micros() as u64;

    // The host's clock is matched to the player's by the quickest packets in each direction. Half of
    // the delay allows for the two directions to differ, and the first frames come before the match.
    for frame in &shown_frames(&sandbox, "out.json")[10..] {
        let time = |name: &str| frame[name].as_u64().unwrap();
        assert!(time("network_us") > DELAY_US / 2 && time("encode_us") > 0, "{frame}");
        assert!((time("network_us")..lifetime_us).contains(&time("latency_us")), "{frame}");
    }
}

#[test]
fn one_signal_ends_a_host_whose_source_is_a_stalled_pipe() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    let clip = sandbox.read("clip.y4m");
    // The pipe stalls before its header, within its first frame, and within its second.
    for length in [0, FRAME_BYTES / 2, FRAME_BYTES * 3 / 2] {
        let mut host = Host::start(Host::pairing(&sandbox, "--source -").stdin(Stdio::piped()));
        host.process.child.stdin.as_mut().unwrap().write_all(&clip[..length]).unwrap();
        let _player = host.player(&sandbox, "--headless").start();
        host.process.wait_for_line("is watching");
        host.process.signal("INT");
        let finished = host.process.wait();
        assert!(finished.status.success(), "{finished:?}");
    }
}

#[test]
fn the_refinements_of_a_slow_file_are_not_recorded_as_frames_of_their_own() {
    let sandbox = Sandbox::new();
    sandbox
        .ffmpeg("-f lavfi -i testsrc2=s=160x96:r=4,hue=h=36*n -frames 3 -pix_fmt yuv420p clip.y4m");
    let host = Host::start(&mut Host::pairing(&sandbox, "--source clip.y4m"));
    host.player(&sandbox, "--headless --record out.y4m --stats out.json").succeeds();
    assert_eq!(recorded_numbers(&sandbox).last(), Some(&2));
}

#[test]
fn a_player_that_cannot_be_served_stops_no_other() {
    let sandbox = Sandbox::new();
    sandbox.ffmpeg("-f lavfi -i color=s=16x16:r=1/1000 -frames 2 slow.y4m");
    let mut host = Host::start(&mut Host::pairing(&sandbox, "--source slow.y4m"));
    let mut first = host.player(&sandbox, "--headless --record -").start();
    first.wait_for_line("FRAME");
    std::fs::remove_file(sandbox.path("slow.y4m")).unwrap();
    assert!(host.player(&sandbox, "--headless").fails().contains("no picture"));
    assert!(host.process.wait_for_line("cannot serve").contains("slow.y4m"));
    host.process.signal("INT");
    assert!(host.process.wait().status.success());
}

#[test]
fn a_matroska_recording_of_a_still_picture_lasts_as_long_as_it_was_shown() {
    let sandbox = Sandbox::new();
    sandbox.ffmpeg("-f lavfi -i testsrc2=s=64x48:r=25 -frames 2 -vf setpts=N*1000/TB -vsync passthrough -c:v ffv1 still.mkv");
    sandbox.ondine("encode still.mkv -o coded.mkv --lossless").succeeds();
    let host = Host::start(&mut Host::pairing(&sandbox, "--source coded.mkv"));
    host.player(&sandbox, "--headless --duration 1 --record out.mkv").succeeds();
    let info = sandbox.ondine("info out.mkv --json").succeeds().json();
    assert!(info["codec"] == "ondine" && info["duration"].as_f64().unwrap() > 0.95, "{info}");
    let log = host.player(&sandbox, "--headless --duration 1 --record out.y4m").succeeds().stderr;
    assert!(log.contains("Y4M has no times"), "{log}");

    let key = sandbox.path("player").read_dir().unwrap().next().unwrap().unwrap().path();
    let message = host.player(&sandbox, "--headless --duration 1 --force --stats").arg(key).fails();
    assert!(message.contains("also the input"), "{message}");
}

#[test]
fn the_demo_runs_without_a_display_and_stores_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ondine("demo --duration 0.3 --record out.y4m --stats out.json").succeeds();
    assert!(sandbox.read("out.y4m").starts_with(b"YUV4MPEG2 W1280 H720 F60:1"));
    let frames = shown_frames(&sandbox, "out.json");
    assert_eq!(frames[0]["number"], 0);
    assert!(frames.iter().all(|frame| frame["bytes"].as_u64().unwrap() <= 60_000_000 / 8 / 60));
    assert!(!sandbox.path(".config").exists());
}

#[test]
fn what_is_missing_is_named_with_its_cure() {
    let sandbox = Sandbox::new();
    assert!(Host::command(&sandbox, "").fails().contains("--source demo"));
    assert!(Host::command(&sandbox, "--source gone.mkv").fails().contains("gone.mkv"));
    assert!(sandbox.ondine("play gone.mkv --headless").fails().contains("gone.mkv"));
    let host = Host::start(&mut Host::pairing(&sandbox, "--source demo"));
    assert!(host.player(&sandbox, "").fails().contains("--headless"));
    let second = format!("host --source demo --listen {}", host.address);
    assert!(sandbox.ondine(&second).fails().contains("--listen"));
}

#[test]
fn a_host_that_does_not_answer_is_named_and_leaves_no_files() {
    let sandbox = Sandbox::new();
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let message = sandbox.ondine(&format!("play {address} --headless --record out.y4m")).fails();
    assert!(message.contains(&address) && message.contains("ondine host"), "{message}");
    assert!(!sandbox.path("out.y4m").exists());
}
