//! The launcher, as a new user meets it, in a network namespace that leads nowhere.

use std::process::Command;

use ondine_tests::{Run, Running, Sandbox, skip};

use super::PIN;
use super::display::{Display, distance, key};
use crate::faulty_driver::FaultyDriver;

const TEAL: [u8; 3] = [20, 140, 160];
/// The colour in which a page tells of something that went wrong.
const WARNING: [u8; 3] = [255, 176, 120];
const SCRIPT: &str = r#"
ip link set lo up
ip link add name near type veth peer name far
ip address add 192.0.2.1/24 dev near
ip link set near up
ip link set far up
DISPLAY=$THERE "$ONDINE" host --config-dir . --backend cpu --pin "$PIN" &
"$ONDINE" play --config-dir player --backend cpu --verbose
"#;
const APPS: &str = r#"
[apps."Игра"]
command = ["sh", "-c", "trap 'touch $FOLDER/ended' TERM; touch $FOLDER/started; sleep 600 & wait"]
"#;

/// A function that waits until a verbose player next shows the page with a name.
pub fn page_follower() -> impl FnMut(&mut Running, &str) {
    let mut seen = 0;
    move |player, name| {
        let line = format!("page \"{name}\"");
        seen += player.wait_until(|player| player.output()[seen..].find(&line)) + line.len();
    }
}

/// The launcher in a network with nothing in it, if this user can make one.
fn lone_launcher(sandbox: &Sandbox, display: &Display, backend: &str) -> Option<Command> {
    let isolated = || display.with(sandbox.command("unshare", "--map-root-user --net"));
    if !isolated().arg("true").start().wait().status.success() {
        skip("this user cannot make network namespaces");
        return None;
    }
    let mut command = isolated();
    let words = "play --config-dir player --verbose --backend".split(' ');
    command.arg(Sandbox::binary()).args(words).arg(backend);
    Some(command)
}

#[test]
fn what_keeps_the_launcher_from_starting_is_shown_in_a_window_until_it_is_mended() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 400);
    std::fs::create_dir(sandbox.path("player")).unwrap();
    sandbox.write("player/settings.toml", "[play]\n\nbitrat = '30M'\n");
    sandbox.write("player/peers.json", "{");
    let Some(mut launcher) = lone_launcher(&sandbox, &display, "cpu") else { return };
    let mut player = launcher.start();
    let mut wait_for_page = page_follower();
    for (file, cause, cure) in [
        ("player/settings.toml", "line 3: \"bitrat\" is not an option", "Correct that line"),
        ("player/peers.json", "Cannot parse \"player/peers.json\"", "Correct it in an editor"),
    ] {
        wait_for_page(&mut player, "stopped");
        let output = player.output();
        let said = output.lines().rfind(|line| line.contains("the window says")).unwrap();
        assert!(said.contains(cause) && said.contains(cure), "{said}");
        display.wait_for(&mut player, |shot| shot.has(WARNING) && display.has_player_focus());
        std::fs::remove_file(sandbox.path(file)).unwrap();
        display.tap(key::ENTER);
    }
    wait_for_page(&mut player, "no hosts");
}

#[test]
fn what_ends_an_open_launcher_is_shown_in_a_window_too() {
    let sandbox = Sandbox::new();
    let (display, driver) = (Display::new(&sandbox, 640, 400), FaultyDriver::new(&sandbox, ""));
    let Some(launcher) = lone_launcher(&sandbox, &display, "gpu") else { return };
    let mut player = driver.with(launcher).start();
    player.wait_for_line("page \"no hosts\"");
    display.wait_for(&mut player, |shot| shot.at(0, 0) != [0; 3] && display.has_player_focus());
    driver.keep_device_away();
    driver.lose_device();
    display.tap(key::DOWN);
    let said = player.wait_for_line("the window says");
    assert!(said.contains("GPU was lost"), "{said}");
    player.wait_for_line("page \"stopped\"");
    display.wait_for(&mut player, |shot| shot.has(WARNING) && display.has_player_focus());
    display.tap(key::DOWN);
    display.tap(key::ENTER);
    assert!(player.wait().error().contains("the GPU was lost"));
}

#[test]
fn a_bad_port_can_be_corrected_and_a_host_forgotten() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 400);
    let peer = |name: &str, role: &str, key: &str| serde_json::json!({"name": name, "role": role, "fingerprint": key.repeat(32)});
    let kept = [peer("attic", "host", "aa"), peer("den", "player", "bb")];
    let peers = [&kept[..], &[peer("den", "host", "bb")]].concat();
    std::fs::create_dir(sandbox.path("player")).unwrap();
    sandbox
        .write("player/peers.json", serde_json::json!({"version": 1, "peers": peers}).to_string());
    let Some(mut launcher) = lone_launcher(&sandbox, &display, "cpu") else { return };
    let mut player = launcher.start();
    let tap = |keys: &[u8]| keys.iter().for_each(|&key| display.tap(key));
    let mut wait_for_page = page_follower();

    wait_for_page(&mut player, "hosts");
    display.wait_for(&mut player, |shot| shot.at(0, 0) != [0; 3] && display.has_player_focus());
    tap(&[key::DOWN, key::DOWN, key::ENTER, key::Q]);
    display.set_key(key::SHIFT, true);
    tap(&[key::SEMICOLON]);
    display.set_key(key::SHIFT, false);
    tap(&[key::Q, key::ENTER]);
    player.wait_for_line("“q” is not a port");
    display.wait_for(&mut player, |shot| shot.has(WARNING));

    tap(&[key::ESCAPE, key::DOWN, key::DOWN, key::ENTER]);
    wait_for_page(&mut player, "forget");
    tap(&[key::DOWN, key::ENTER, key::DOWN, key::ENTER]);
    wait_for_page(&mut player, "hosts");
    let stored: serde_json::Value =
        serde_json::from_slice(&sandbox.read("player/peers.json")).unwrap();
    assert_eq!(stored["peers"].as_array().unwrap(), &kept);
}

#[test]
fn a_new_user_finds_a_host_pairs_plays_an_app_changes_the_rate_and_quits() {
    let sandbox = Sandbox::new();
    // With a namespace for processes too, the host and its app end with the script.
    let isolated = |words: &str| {
        sandbox.command("unshare", &format!("--map-root-user --net --pid --kill-child {words}"))
    };
    if !isolated("ip link add name near type veth peer name far").start().wait().status.success() {
        return skip("this user cannot make network namespaces");
    }
    let (there, here) = (Display::new(&sandbox, 320, 200), Display::new(&sandbox, 640, 400));
    there.paint(there.open_window(320, 200), TEAL);
    sandbox.write("settings.toml", APPS);
    let mut command = here.with(isolated("sh -ec"));
    command.arg(SCRIPT).env("ONDINE", Sandbox::binary()).env("FOLDER", sandbox.path(""));
    let mut both = command.env("THERE", &there.name).env("PIN", PIN).start();

    let tap = |keys: &[u8]| keys.iter().for_each(|&key| here.tap(key));
    let mut wait_for_page = page_follower();
    let wait_for_file = |both: &mut Running, name: &str, text: &str| {
        let holds = || std::fs::read_to_string(sandbox.path(name)).ok()?.find(text);
        both.wait_until(|_| holds());
    };
    // X's codes for the digits run from 10 for 1 to 19 for 0.
    let digits = |pin: &str| Vec::from_iter(pin.bytes().map(|digit| 10 + (digit - b'0' + 9) % 10));

    wait_for_page(&mut both, "hosts");
    here.wait_for(&mut both, |shot| shot.at(0, 0) != [0; 3] && here.has_player_focus());
    tap(&[key::ENTER]);
    for (page, pin) in [("pairing", "000000"), ("wrong PIN", PIN)] {
        wait_for_page(&mut both, page);
        tap(&[digits(pin), vec![key::ENTER]].concat());
    }
    wait_for_page(&mut both, "apps");
    tap(&[key::DOWN, key::ENTER]);
    wait_for_file(&mut both, "started", "");
    here.wait_for(&mut both, |shot| distance(shot.at(20, 20), TEAL) <= 2);

    here.tap_chord(key::M);
    wait_for_page(&mut both, "menu");
    tap(&[key::DOWN, key::ENTER, key::RIGHT, key::RIGHT]);
    wait_for_file(&mut both, "player/settings.toml", "bitrate = \"10M\"");
    tap(&[key::ESCAPE, key::DOWN, key::DOWN, key::ENTER]);
    wait_for_page(&mut both, "end");
    tap(&[key::DOWN, key::DOWN, key::ENTER]);
    wait_for_file(&mut both, "ended", "");

    wait_for_page(&mut both, "apps");
    here.tap_chord(key::Q);
    let finished = both.wait();
    assert!(finished.status.success(), "{finished:?}");
}
