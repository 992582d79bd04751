//! Who is served, as the commands decide it.

use std::io::Write;
use std::process::{Command, Stdio};

use ondine_tests::{Run, Sandbox, skip};

use super::{Host, make_clip};

const SOURCE: &str = "--source clip.y4m --loop";
const BRIEFLY: &str = "--headless --duration 0.01";

#[test]
fn a_player_is_served_from_peers_add_until_peers_remove() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    let mut host = Host::start(&mut Host::command(&sandbox, SOURCE));
    host.process.wait_for_line("ondine peers add");
    assert!(!host.process.output().contains("PIN:"));
    assert!(host.player_without_pin(&sandbox, BRIEFLY).fails().contains("peers add"));
    assert!(host.player(&sandbox, BRIEFLY).fails().contains("peers add"));

    let added = sandbox.ondine("peers add --config-dir host").succeeds().text();
    let pin = added.trim().strip_prefix("PIN: ").unwrap();
    assert!(
        host.player_without_pin(&sandbox, &format!("{BRIEFLY} --pin {pin}0"))
            .fails()
            .contains("PIN")
    );
    host.player_without_pin(&sandbox, &format!("{BRIEFLY} --pin {pin}")).succeeds();
    let stranger = format!("play {} {BRIEFLY} --pin {pin} --config-dir stranger", host.address);
    sandbox.ondine(&stranger).fails();

    let mut player = host.player_without_pin(&sandbox, "--headless").start();
    player.wait_for_line("Connected to");
    assert!(sandbox.ondine("peers --config-dir player").succeeds().text().contains(" host "));
    let listed = sandbox.ondine("peers --config-dir host").succeeds().text();
    let (name, _) = listed.split_once("  player  ").unwrap();
    sandbox.ondine("peers remove --config-dir host").arg(name).succeeds();
    player.wait().error();
    host.player_without_pin(&sandbox, BRIEFLY).fails();
    assert!(sandbox.ondine("peers remove nobody --config-dir host").fails().contains("nobody"));
}

#[test]
fn a_player_finds_a_restarted_host_again() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    let mut host = Host::start(&mut Host::pairing(&sandbox, SOURCE));
    let mut player = host.player(&sandbox, "--headless").start();
    host.process.wait_for_line("is watching");
    player.wait_for_line("Connected to");
    host.process.signal("TERM");
    assert!(host.process.wait().status.success());
    player.wait_for_line("reconnecting");
    let again = format!("host --source clip.y4m --config-dir host --listen {}", host.address);
    let _host = Host::start(&mut sandbox.ondine(&again));
    assert!(player.wait().status.success());
}

/// A host's folder with the players `sofa` and `settee`, and a PIN that ran out long ago.
fn write_peers(sandbox: &Sandbox, after_the_last: &str) {
    sandbox.ondine("peers --config-dir host").succeeds();
    let peer = |name: &str| {
        let key = format!("{:064}", name.len());
        format!(r#"{{"name": "{name}", "role": "player", "fingerprint": "{key}"}}"#)
    };
    let opened = r#"{"secs_since_epoch": 1, "nanos_since_epoch": 0}"#;
    let offer = format!(r#"{{"pin": "577720", "opened": {opened}, "guesses": 3}}"#);
    let peers = format!("[\n{},\n{}{after_the_last}\n]", peer("sofa"), peer("settee"));
    sandbox.write(
        "host/peers.json",
        format!(r#"{{"version": 1, "offer": {offer}, "peers": {peers}}}"#),
    );
}

#[test]
fn a_slip_in_the_list_of_peers_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    for (slip, cause) in
        [(",", "trailing comma at line 4"), (r#", {"name": "x"}"#, "`role` at line 3")]
    {
        let _ = std::fs::remove_file(sandbox.path("host/peers.json"));
        write_peers(&sandbox, slip);
        let message = sandbox.ondine("peers --config-dir host").fails();
        assert!(message.contains(cause) && !message.contains("delete"), "{message}");
    }
}

#[test]
fn a_browser_is_listed_as_one_whatever_it_calls_itself() {
    let sandbox = Sandbox::new();
    let browser = r#"{"name": "den", "role": "player", "fingerprint": "0", "is_browser": true}"#;
    write_peers(&sandbox, &format!(", {browser}"));
    sandbox.ondine("peers remove settee --config-dir host").succeeds();
    let listed = sandbox.ondine("peers --config-dir host").succeeds().text();
    let kinds: Vec<_> = listed.lines().filter_map(|line| line.split_whitespace().nth(1)).collect();
    assert_eq!(kinds, ["player", "browser"]);
}

#[test]
fn a_player_can_be_removed_though_the_hosts_key_is_damaged() {
    let sandbox = Sandbox::new();
    write_peers(&sandbox, "");
    sandbox.write("host/identity.key", "");
    sandbox.ondine("peers remove sofa --config-dir host").succeeds();
    let left = String::from_utf8(sandbox.read("host/peers.json")).unwrap();
    assert!(left.contains("settee") && !left.contains("sofa"), "{left}");
}

#[test]
fn on_a_full_disk_a_host_starts_and_a_player_can_be_removed() {
    let sandbox = Sandbox::new();
    write_peers(&sandbox, "");
    let in_own_mounts = |script: &str| {
        let mount = "mkdir -p full && mount -t tmpfs -o size=64k disk full";
        let fill = "cp host/* full && { cat /dev/zero > full/ballast 2> /dev/null; true; }";
        let mut command = sandbox.command("unshare", "--map-root-user --mount sh -c");
        command.arg(format!("{mount} && {fill} && {script}")).env("ONDINE", Sandbox::binary());
        command
    };
    if !in_own_mounts("true").status().is_ok_and(|status| status.success()) {
        return skip("this user cannot mount a small disk in a namespace of its own");
    }
    let removal = r#""$ONDINE" peers remove sofa --config-dir full"#;
    let listing = format!(r#"{removal} && "$ONDINE" peers --config-dir full"#);
    let listed = in_own_mounts(&listing).succeeds().text();
    assert!(listed.contains("settee") && !listed.contains("sofa"), "{listed}");

    let hosting = "host --source demo --backend cpu --listen 127.0.0.1:0 --config-dir full";
    Host::start(&mut in_own_mounts(&format!(r#"exec "$ONDINE" {hosting} --pin 123456"#)));

    let message = in_own_mounts(r#"rm full/peers.json full/identity.key && { cat /dev/zero >> full/ballast 2> /dev/null; exec "$ONDINE" peers add --config-dir full; }"#).fails();
    assert!(message.contains("free some space") && !message.contains("permissions"), "{message}");
}

/// `ondine` on a terminal that types what is written to the command's input.
fn on_a_terminal(sandbox: &Sandbox, words: &str) -> Command {
    let mut command = sandbox.command("script", "--quiet --return --flush /dev/null --command");
    command.arg(format!("exec \"$ONDINE\" {words}")).env("ONDINE", Sandbox::binary());
    command.env("SHELL", "/bin/sh").stdin(Stdio::piped());
    command
}

#[test]
fn on_terminals_a_new_host_shows_a_pin_and_the_player_asks_for_it() {
    let sandbox = Sandbox::new();
    make_clip(&sandbox);
    let hosting = format!("host --listen 127.0.0.1:0 --config-dir host {SOURCE}");
    let mut host = Host::start(&mut on_a_terminal(&sandbox, &hosting));
    let shown = host.process.wait_for_line("PIN: ");
    let pin = shown.split(' ').nth(1).unwrap();

    let mut player = on_a_terminal(&sandbox, &format!("play {} {BRIEFLY}", host.address)).start();
    for (asked, answer) in [(1, &format!("{pin}0")[..]), (2, pin)] {
        player.wait_until(|player| {
            (player.output().matches("host shows: ").count() == asked).then_some(())
        });
        writeln!(player.child.stdin.as_ref().unwrap(), "{answer}").unwrap();
    }
    assert!(player.wait().status.success());

    let again = Host::start(&mut on_a_terminal(&sandbox, &hosting));
    again.process.signal("TERM");
    assert!(!again.process.wait().text().contains("PIN"));
}
