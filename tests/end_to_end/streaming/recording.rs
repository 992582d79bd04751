//! `ondine record`. How many frames a recording has depends on the machine's speed, so nothing here counts them.

use ondine_tests::{Finished, Run, Running, Sandbox};

use super::display::{Display, distance};
use super::pipewire::Session;
use super::portal::start_desktop;
use crate::faulty_driver::FaultyDriver;

const RED: [u8; 3] = [200, 30, 31];
const GREEN: [u8; 3] = [32, 200, 33];

/// A small screen of one colour, with the pointer in its middle.
struct Screen<'a> {
    sandbox: &'a Sandbox,
    display: Display,
    window: u32,
}

impl<'a> Screen<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        let display = Display::new(sandbox, 96, 64);
        let window = display.open_window(96, 64);
        display.paint(window, RED);
        Self { sandbox, display, window }
    }

    fn record(&self, words: &str) -> std::process::Command {
        self.display.with(self.sandbox.ondine(&format!("record --backend cpu {words}")))
    }

    /// Starts a recording, and waits until its clock runs.
    fn start(&self, words: &str) -> Running {
        let mut recorder = self.record(words).start();
        recorder.wait_for_line("Recording 96x64");
        recorder
    }

    fn paint(&self, colour: [u8; 3]) {
        self.display.paint(self.window, colour);
    }
}

#[track_caller]
fn stop(recorder: Running, signal: &str) -> Finished {
    recorder.signal(signal);
    let finished = recorder.wait();
    assert!(finished.status.success(), "{finished:?}");
    finished
}

/// The pixels of the last frame of a file, which must be whole.
#[track_caller]
fn last_picture(sandbox: &Sandbox, name: &str) -> Vec<[u8; 3]> {
    sandbox.ondine(&format!("decode {name} -o decoded.mkv --force --backend cpu")).succeeds();
    let size = &sandbox.ffprobe("-show_streams decoded.mkv")["streams"][0];
    let pixels = size["width"].as_u64().unwrap() * size["height"].as_u64().unwrap();
    let frames =
        sandbox.ffmpeg("-i decoded.mkv -an -vsync passthrough -f rawvideo -pix_fmt rgb24 -");
    frames[frames.len() - 3 * pixels as usize..].as_chunks().0.into()
}

/// The time in milliseconds of each frame of a file, and whether it is a key frame.
fn frames(sandbox: &Sandbox, name: &str) -> Vec<(u64, bool)> {
    let probe = sandbox.ffprobe(&format!("-select_streams v -show_packets {name}"));
    let frame = |packet: &serde_json::Value| {
        (packet["pts"].as_u64().unwrap(), packet["flags"].as_str().unwrap().starts_with('K'))
    };
    probe["packets"].as_array().unwrap().iter().map(frame).collect()
}

/// Waits until the file `name` has been seen to grow this many `times`.
fn wait_for_growth(sandbox: &Sandbox, recorder: &mut Running, name: &str, times: usize) {
    let mut sizes = std::collections::BTreeSet::new();
    recorder.wait_until(|_| {
        sizes.insert(sandbox.path(name).metadata().ok()?.len());
        (sizes.len() > times).then_some(())
    });
}

#[test]
fn a_still_screen_has_its_pixels_and_its_length_with_no_sound_server() {
    let sandbox = Sandbox::new();
    let screen = Screen::new(&sandbox);
    let finished = screen.record("-o - --duration 2.5 --fps 50 --no-pointer").succeeds();
    assert!(
        finished.stderr.contains("warning: recording without the desktop's sound"),
        "{finished:?}"
    );
    assert!(finished.stderr.contains("recorded 2.50 s"), "{finished:?}");
    sandbox.write("piped.mkv", finished.stdout);
    assert!(last_picture(&sandbox, "piped.mkv").iter().all(|&pixel| distance(pixel, RED) <= 2));
    let frames = frames(&sandbox, "piped.mkv");
    assert!(frames.len() <= 6 && frames.iter().all(|(time, _)| time % 20 == 0), "{frames:?}");
    assert_eq!((frames[0], frames.last().unwrap().0), ((0, true), 2480));
    assert!(frames[1..].iter().all(|&(_, is_key)| !is_key), "{frames:?}");
    assert!(!sandbox.path(".config/ondine").exists());
}

#[test]
fn a_signal_is_the_normal_end_and_only_that_replaces_a_file() {
    let sandbox = Sandbox::new();
    let screen = Screen::new(&sandbox);
    sandbox.write("out.mkv", "old");
    assert!(screen.record("-o out.mkv").fails().contains("--force"));
    assert!(screen.record("-o out.mp4").fails().contains(".mkv"));
    assert!(screen.record("-o new.mkv --monitor DP-9").fails().contains("--monitor one of"));
    assert!(!sandbox.path("new.mkv").exists());

    let mut killed = screen.start("-o out.mkv --force --no-sound");
    wait_for_growth(&sandbox, &mut killed, "out.partial.mkv", 2);
    drop(killed);
    assert_eq!(sandbox.read("out.mkv"), b"old");
    assert!(!frames(&sandbox, "out.partial.mkv").is_empty());

    for (signal, colour) in [("INT", GREEN), ("TERM", RED)] {
        let recorder = screen.start("-o out.mkv --force --no-sound --lossless");
        screen.paint(colour);
        stop(recorder, signal);
        let picture = last_picture(&sandbox, "out.mkv");
        assert_eq!(picture[0], colour);
        assert!(picture.iter().any(|&pixel| pixel != colour), "it has no pointer");
    }
}

#[test]
fn a_full_disk_ends_it_with_the_frames_that_fit() {
    let sandbox = Sandbox::new();
    let screen = Screen::new(&sandbox);
    let limited = r#"ulimit -f 4; exec "$0" record -o out.mkv --no-sound --lossless --keyframes 1 --backend cpu"#;
    let mut command = screen.display.with(sandbox.command("sh", "-c"));
    let message = command.arg(limited).arg(Sandbox::binary()).fails();
    assert!(
        message.contains("cannot write out.mkv") && message.ends_with("is in out.mkv"),
        "{message}"
    );
    assert!(!frames(&sandbox, "out.mkv").is_empty());
}

#[test]
fn replays_are_saved_under_free_names_while_the_capture_goes_on() {
    let sandbox = Sandbox::new();
    let screen = Screen::new(&sandbox);
    assert!(screen.record("-o - --replay 1s").fails().contains("give a name"));
    sandbox.write("clip-2.mkv", "old");
    let mut recorder =
        screen.start("-o clip.mkv --replay 1ms --keyframes 2 --no-sound --lossless -f");
    for (colour, name) in [(RED, "clip.mkv"), (GREEN, "clip-3.mkv")] {
        screen.paint(colour);
        recorder.signal("USR1");
        let is_saved = |line: &str| line.starts_with("saved ") && line.ends_with(name);
        recorder.wait_until(|recorder| recorder.output().lines().any(is_saved).then_some(()));
        assert_eq!(last_picture(&sandbox, name)[0], colour);
    }
    stop(recorder, "INT");
    let frames = frames(&sandbox, "clip-4.mkv");
    assert!(frames[0] == (0, true) && frames.len() <= 3, "{frames:?}");
    assert_eq!(sandbox.read("clip-2.mkv"), b"old");
}

#[test]
fn a_replay_of_a_still_screen_has_its_key_frames_every_two_seconds() {
    let sandbox = Sandbox::new();
    Screen::new(&sandbox).record("-o clip.mkv --replay 1m --duration 2.1 --no-sound").succeeds();
    let frames = frames(&sandbox, "clip.mkv");
    assert_eq!(frames.iter().find(|&&(time, _)| time >= 2000).map(|frame| frame.1), Some(true));
}

/// With no other input, the default microphone is the monitor of the speakers.
#[test]
fn sound_and_the_microphone_have_tracks_as_long_as_the_picture_through_a_restart() {
    let mut session = Session::with_speakers("FL,FR");
    let display = Display::new(&session.sandbox, 64, 64);
    let words = "record -o out.mkv --microphone --lossless --fps 50 --backend cpu";
    let mut recorder = display.with(session.sandbox.ondine(words)).start();
    recorder.wait_for_line("with desktop and microphone sound");
    session.restart_sound_server("FL,FR");
    recorder.wait_for_line("the desktop's sound is back");
    recorder.wait_for_line("the microphone is back");

    let (sandbox, _chord) = (&session.sandbox, session.play_chord("FL,FR"));
    let samples = |track: usize| {
        let words = format!("-v fatal -i out.mkv -map 0:a:{track} -ac 1 -f s16le -");
        let bytes = sandbox.command("ffmpeg", &words).start().wait().stdout;
        Vec::from_iter(bytes.as_chunks().0.iter().copied().map(i16::from_le_bytes))
    };
    while ![0, 1].iter().all(|&track| samples(track).iter().any(|&sample| sample > 2000)) {
        wait_for_growth(sandbox, &mut recorder, "out.mkv", 1);
        assert!(samples(0).len() < 180 * 48_000, "the chord is never heard");
    }
    stop(recorder, "INT");

    let length_ms = frames(sandbox, "out.mkv").last().unwrap().0 as usize + 20;
    let streams = &sandbox.ffprobe("-select_streams a -show_streams out.mkv")["streams"];
    for (track, title) in ["Desktop", "Microphone"].into_iter().enumerate() {
        assert_eq!(streams[track]["tags"]["title"], title);
        assert_eq!(streams[track]["bits_per_raw_sample"], "24");
        assert_eq!(streams[track]["disposition"]["default"], u8::from(track == 0));
        assert_eq!(samples(track).len(), 48 * length_ms);
    }
}

#[test]
fn on_wayland_it_asks_only_to_see_the_screen() {
    let session = Session::with_speakers("FL,FR");
    let (sandbox, desktop) = (&session.sandbox, start_desktop(&session.sandbox));
    let mut command = sandbox.ondine("record -o out.mkv --duration 0.1 --lossless --backend cpu");
    command.env("WAYLAND_DISPLAY", "wayland-0").succeeds();
    assert_eq!(last_picture(sandbox, "out.mkv")[3 * 320 + 10], [5, 6, 200]);
    assert!(desktop.calls("SelectDevices").is_empty());
}

#[test]
fn a_recording_outlives_its_gpu() {
    let sandbox = Sandbox::new();
    let (screen, driver) = (Screen::new(&sandbox), FaultyDriver::new(&sandbox, ""));
    let mut recorder =
        screen.display.with(driver.ondine("record -o out.mkv --lossless --no-sound")).start();
    recorder.wait_for_line("Recording 96x64");
    wait_for_growth(&sandbox, &mut recorder, "out.mkv", 1);
    driver.keep_device_away();
    driver.lose_device();
    screen.paint(GREEN);
    recorder.wait_for_line("so the CPU takes over");
    stop(recorder, "INT");
    assert_eq!(last_picture(&sandbox, "out.mkv")[0], GREEN);
}
