//! Players starting and ending the programs that a host lists.

use std::time::Instant;

use ondine_stream::{AppFailure, AppName, ToHost, ToPlayer};
use ondine_tests::Sandbox;

use super::Host;
use super::client::Client;

/// The launcher exits at once, and leaves behind a game that notes each start.
const APPS: &str = r#"
[apps.game]
command = ["sh", "-c", "sleep 600 & echo $! \"$0\" >> starts", "two words; $HOME"]
[apps.broken]
command = ["sh", "-c", "exit 3"]
[apps.absent]
command = ["./no such program"]
"#;

fn start(words: &str) -> (Client, Host, Sandbox) {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("host")).unwrap();
    sandbox.write("host/settings.toml", APPS);
    let mut host = Host::start(&mut Host::pairing(&sandbox, &format!("--source demo {words}")));
    (Client::connect(&sandbox, &mut host), host, sandbox)
}

fn name(name: &str) -> AppName {
    name.parse().unwrap()
}

#[track_caller]
fn failure(client: &mut Client, host: &mut Host, app: &str) -> AppFailure {
    client.send(ToHost::StartApp(name(app)));
    client.wait_until(host, |client| !client.messages.is_empty());
    match client.messages.remove(0) {
        ToPlayer::AppFailed { name, failure } if name.as_str() == app => failure,
        message => panic!("{message:?}"),
    }
}

fn is_listed_as_running(client: &Client) -> bool {
    client
        .offer
        .iter()
        .flat_map(|offer| &offer.apps)
        .any(|app| app.name == name("game") && app.running)
}

/// The processes of the games that were started.
fn games(sandbox: &Sandbox) -> Vec<String> {
    let starts = std::fs::read_to_string(sandbox.path("starts")).unwrap_or_default();
    starts.lines().map(|line| line.strip_suffix(" two words; $HOME").unwrap().into()).collect()
}

fn is_alive(process: &str) -> bool {
    std::fs::read(format!("/proc/{process}/cmdline")).is_ok_and(|words| !words.is_empty())
}

#[test]
fn an_app_starts_once_ends_with_its_children_and_outlives_the_host() {
    let (mut client, mut host, sandbox) = start("");
    let listed = client.offer.as_ref().unwrap().apps.iter().map(|app| app.name.as_str());
    assert!(listed.eq(["game", "broken", "absent"]));
    client.send(ToHost::StartApp(name("game")));
    client
        .wait_until(&mut host, |client| is_listed_as_running(client) && games(&sandbox).len() == 1);
    client.send(ToHost::StartApp(name("game")));

    assert_eq!(failure(&mut client, &mut host, "broken"), AppFailure::Exited(3));
    assert_eq!(failure(&mut client, &mut host, "absent"), AppFailure::NotFound);
    assert_eq!(failure(&mut client, &mut host, "sh"), AppFailure::NotListed);
    assert!(host.process.wait_for_line("cannot start absent").contains("settings.toml"));
    assert!(is_listed_as_running(&client) && games(&sandbox).len() == 1);

    client.send(ToHost::EndApp(name("game")));
    client.wait_until(&mut host, |client| {
        !is_listed_as_running(client) && !is_alive(&games(&sandbox)[0])
    });
    let children = format!("/proc/{0}/task/{0}/children", host.process.child.id());
    assert_eq!(std::fs::read_to_string(children).unwrap_or_default(), "", "zombies");
    assert!(client.epochs.is_empty() && !host.process.output().contains("connected from"));
    for request in ["asks to start game", "asks to end game"] {
        assert!(host.process.wait_for_line(request).starts_with("client at 127.0.0.1:"));
    }

    client.send(ToHost::StartApp(name("game")));
    client.wait_until(&mut host, |_| games(&sandbox).len() == 2);
    host.process.signal("INT");
    assert!(host.process.wait().status.success());
    let game = &games(&sandbox)[1];
    assert!(is_alive(game));
    sandbox.command("sh", "-c").arg(format!("kill {game}")).status().unwrap();
}

/// A slow machine only makes the tries fewer.
#[test]
fn a_flood_of_requests_starts_few_processes_and_does_not_hold_up_quitting() {
    let (mut client, mut host, _sandbox) = start("");
    let began = Instant::now();
    (0..2000).for_each(|_| client.send(ToHost::StartApp(name("absent"))));
    client.wait_until(&mut host, |client| client.messages.len() >= 3);
    host.process.signal("INT");
    let tries = host.process.wait().stderr.matches("cannot start absent").count();
    assert!(tries as f64 <= 1.0 + 4.0 * began.elapsed().as_secs_f64(), "{tries}");
}

#[test]
fn a_view_only_host_lists_and_starts_nothing() {
    let (mut client, mut host, sandbox) = start("--view-only");
    assert!(client.offer.as_ref().unwrap().apps.is_empty());
    assert_eq!(failure(&mut client, &mut host, "game"), AppFailure::ViewOnly);
    assert!(games(&sandbox).is_empty());
}
