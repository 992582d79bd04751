//! The Windows player: a Linux host's screen in its window, its input, its sound and its launcher.

use ondine_tests::{Run, Running, Sandbox};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT};

use super::Wine;
use crate::streaming::display::{Display, distance, key};
use crate::streaming::launcher::page_follower;
use crate::streaming::pipewire::{EACH_ITS_OWN, MIXED_TO_STEREO, MONITOR, SURROUND, Session};
use crate::streaming::{Host, PIN};

const TEAL: [u8; 3] = [20, 140, 160];
const ORANGE: [u8; 3] = [240, 130, 10];

/// Waits until the window has this size, and this colour away from the pointer and the notices.
#[track_caller]
fn shows(display: &Display, player: &mut Running, size: (usize, usize), colour: [u8; 3]) {
    display.wait_for(player, |shot| {
        shot.size == size && distance(shot.at(size.0 * 7 / 8, size.1 / 4), colour) <= 2
    });
}

/// No window manager is there to do it.
fn focus(display: &Display, player: &mut Running) {
    player.wait_for_line("the window has the focus: true");
    display.focus(display.player_window().unwrap());
}

#[track_caller]
fn arrives(display: &Display, player: &mut Running, wanted: impl Fn(&Event) -> bool) {
    player.wait_until(|_| display.connection.poll_for_event().unwrap().filter(&wanted));
}

#[track_caller]
fn types(here: &Display, there: &Display, player: &mut Running, key: u8) {
    here.tap(key);
    arrives(there, player, |event| matches!(event, Event::KeyPress(press) if press.detail == key));
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn a_linux_hosts_screen_is_shown_in_a_window_and_typed_on() {
    let sandbox = Sandbox::new();
    let (there, here) = (Display::new(&sandbox, 320, 200), Display::new(&sandbox, 640, 480));
    let game = there.open_window(320, 200);
    there.paint(game, TEAL);
    let host = Host::start(&mut there.with(Host::pairing(&sandbox, "--backend cpu")));
    let wine = Wine::on(&sandbox, &here);
    let words = format!("play {} --pin {PIN} --backend cpu --clipboard --mute -v", host.address);
    let mut player = wine.ondine(&words).start();
    shows(&here, &mut player, (320, 200), TEAL);
    there.paint(game, ORANGE);
    shows(&here, &mut player, (320, 200), ORANGE);
    focus(&here, &mut player);

    // Some letters and signs, and the keys that share their scan codes with others.
    const KEYPAD_ENTER: u8 = 104;
    const PRINT_SCREEN: u8 = 107;
    const RIGHT_ALT: u8 = 108;
    const PAUSE: u8 = 127;
    for key in [key::S, key::SEMICOLON, key::ENTER, KEYPAD_ENTER, key::HOME, RIGHT_ALT] {
        types(&here, &there, &mut player, key);
    }
    for key in [PRINT_SCREEN, PAUSE, key::NUM_LOCK] {
        types(&here, &there, &mut player, key);
    }

    here.tap_chord(key::F);
    shows(&here, &mut player, (640, 480), ORANGE);
    // These two now come through the hook that takes Windows' shortcuts.
    const LEFT_SUPER: u8 = 133;
    for key in [key::TAB, LEFT_SUPER] {
        types(&here, &there, &mut player, key);
    }
    player.wait_until(|_| there.keys_down().is_empty().then_some(()));
    // The picture has twice its size, between two bars of 40 pixels.
    here.point_to(2 * 37, 40 + 2 * 150);
    for button in [1, 3, 4, 5] {
        here.fake(BUTTON_PRESS_EVENT, button, 0, 0);
        here.fake(BUTTON_RELEASE_EVENT, button, 0, 0);
        arrives(
            &there,
            &mut player,
            |event| matches!(event, Event::ButtonPress(it) if (it.detail, it.event_x, it.event_y) == (button, 37, 150)),
        );
    }

    // Wine passes the clipboard on to X, and converts the line ends on the way.
    for (from, to, text) in [(&there, &here, "one\nдва"), (&here, &there, "три\nfour")] {
        let xclip = |words| sandbox.command("xclip", &format!("-selection clipboard {words}"));
        sandbox.write("copied", text);
        let _holder = from.with(xclip("-quiet copied")).start();
        player.wait_until(|_| (to.with(xclip("-out")).start().wait().text() == text).then_some(()));
    }

    here.tap_chord(key::Q);
    let finished = player.wait();
    assert!(finished.status.success(), "{finished:?}");
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn a_file_is_shown_through_a_vulkan_swapchain_at_any_size() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 480);
    sandbox
        .ffmpeg("-f lavfi -i color=0x148ca0:s=320x200:r=1,format=rgb24 -t 200 -c:v png plain.mkv");
    sandbox.ondine("encode plain.mkv -o clip.mkv --lossless --backend cpu").succeeds();
    let wine = Wine::on(&sandbox, &display);
    let mut player = wine.ondine("play clip.mkv --backend gpu -v").start();
    shows(&display, &mut player, (320, 200), TEAL);
    player.wait_for_line("swapchain [320, 200]");
    focus(&display, &mut player);
    display.tap(key::F);
    shows(&display, &mut player, (640, 480), TEAL);
    player.wait_for_line("swapchain [640, 480]");
    display.tap(key::Q);
    let finished = player.wait();
    assert!(finished.status.success() && !finished.stderr.contains("copied back"), "{finished:?}");
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn the_launcher_fits_a_small_screen_and_takes_text() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 400);
    let Some(wine) = Wine::offline_on(&sandbox, &display) else { return };
    let mut player = wine.ondine("play --backend cpu -v").start();
    let mut wait_for_page = page_follower();
    wait_for_page(&mut player, "no hosts");
    // Only a window that is wholly on the screen gives a screenshot.
    display.wait_for(&mut player, |shot| shot.at(0, 0) != [0; 3]);
    focus(&display, &mut player);
    display.tap(key::ENTER);
    wait_for_page(&mut player, "address");
    display.tap(key::Q);
    display.set_key(key::SHIFT, true);
    display.tap(key::SEMICOLON);
    display.set_key(key::SHIFT, false);
    [key::W, key::ENTER].into_iter().for_each(|key| display.tap(key));
    player.wait_for_line("“w” is not a port");
    display.tap_chord(key::Q);
    assert!(player.wait().status.success());
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn every_channel_reaches_its_speaker_or_is_mixed_down() {
    let there = Session::new();
    let display = Display::new(&there.sandbox, 64, 64);
    let _chord = there.play_chord(SURROUND);
    for (speakers, mix) in [(SURROUND, EACH_ITS_OWN), ("FL,FR", MIXED_TO_STEREO)] {
        let host = Host::start(&mut display.with(Host::pairing(&there.sandbox, "--backend cpu")));
        let here = Session::with_speakers(speakers);
        let _pulse = here.start_pulse();
        let wine = Wine::new(&here.sandbox);
        let words =
            format!("play {} --pin {PIN} --backend cpu --headless --surround", host.address);
        here.hears(&mut wine.ondine(&words).start(), MONITOR, speakers, mix);
    }
}
