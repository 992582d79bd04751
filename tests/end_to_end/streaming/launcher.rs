//! The launcher, as a new user meets it, in a network namespace that leads nowhere.

use ondine_tests::{Run, Running, Sandbox, skip};

use super::PIN;
use super::display::{Display, distance, key};

const TEAL: [u8; 3] = [20, 140, 160];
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
    let mut seen = 0;
    let mut wait_for_page = |both: &mut Running, name: &str| {
        let line = format!("page \"{name}\"");
        seen += both.wait_until(|both| both.output()[seen..].find(&line)) + line.len();
    };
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
