//! What a player is left with when the user at a Wayland desktop says no.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ondine_stream::sound::ChannelLayout;
use ondine_stream::{
    AppFailure, Input, Key, Limits, NoInput, NoPicture, NoSound, Pad, Status, ToHost, ToPlayer,
};
use ondine_tests::{Run, Sandbox};

use super::Host;
use super::client::Client;
use super::pipewire::Session;
use super::portal::{Desktop, start_desktop, wayland_host};

/// Serves a compositor with one monitor, of which it never says anything.
fn start_compositor(sandbox: &Sandbox) {
    let listener = UnixListener::bind(sandbox.path("wayland-0")).unwrap();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || serve_wayland(client));
        }
    });
}

/// A message is an object, a word with its size and its opcode, and then its arguments.
fn serve_wayland(mut client: UnixStream) -> std::io::Result<()> {
    const DISPLAY: u32 = 1;
    const SYNC: u32 = 0;
    let word = u32::to_ne_bytes;
    loop {
        let mut header = [[0; 4]; 2];
        client.read_exact(header.as_flattened_mut())?;
        let [object, size_and_opcode] = header.map(u32::from_ne_bytes);
        let mut arguments = vec![0; (size_and_opcode >> 16) as usize - 8];
        client.read_exact(&mut arguments)?;
        // The answer is the first event of the new callback or registry: `done` or `global`.
        let answer = match (object, size_and_opcode & 0xffff) {
            (DISPLAY, SYNC) => word(0).into(),
            (DISPLAY, _) => [&word(1)[..], &word(10), b"wl_output\0\0\0", &word(2)].concat(),
            _ => continue,
        };
        client.write_all(
            &[arguments, word((8 + answer.len() as u32) << 16).into(), answer].concat(),
        )?;
    }
}

fn start(session: &Session, desktop: impl FnOnce(&Desktop)) -> (Arc<Desktop>, Host) {
    let sandbox = &session.sandbox;
    let started = start_desktop(sandbox);
    desktop(&started);
    start_compositor(sandbox);
    std::fs::create_dir(sandbox.path("host")).unwrap();
    sandbox.write("host/settings.toml", "[apps.game]\ncommand = [\"true\"]\n");
    let mut command = wayland_host(sandbox, "");
    // Mesa's layer that chooses a device would wait for more than this compositor says.
    command.env("XDG_CURRENT_DESKTOP", "ubuntu:GNOME").env("NODEVICE_SELECT", "1");
    (started, Host::start(&mut command))
}

/// Checks that the player can neither act on the host nor read its clipboard.
#[track_caller]
fn assert_only_watches(session: &Session, client: &mut Client, host: &mut Host) {
    client.wait_until(host, |client| {
        let offer = client.offer.as_ref().unwrap();
        !(offer.input || offer.clipboard || offer.microphone) && offer.apps.is_empty()
    });
    let name = || "game".parse().unwrap();
    // This desktop has no clipboard, so the host would warn if it tried to read one.
    client.send(ToHost::ShareClipboard(true));
    client.send(ToHost::Microphone(true));
    client
        .send(ToHost::Input(Input::Pad { index: 0, state: Pad { buttons: 1, ..Pad::default() } }));
    client.send(ToHost::StartApp(name()));
    let end = Instant::now() + Duration::from_secs(1);
    client.wait_until(host, |client| {
        client.messages == [ToPlayer::AppFailed { name: name(), failure: AppFailure::ViewOnly }]
            && [client.status.input, client.status.gamepads] == [Some(NoInput::Refused); 2]
            && end < Instant::now()
    });
    assert!(!host.process.output().contains("clipboard"));
    assert!(!session.sandbox.command("pw-link", "-o").succeeds().text().contains("microphone"));
}

#[test]
fn closing_the_dialog_about_control_leaves_only_watching() {
    let session = Session::new();
    let (desktop, mut host) = start(&session, |it| it.dismisses_control.store(true, Relaxed));
    let mut client = Client::connect(&session.sandbox, &mut host);
    client.wait_until(&mut host, |client| !client.offer.as_ref().unwrap().input);
    client.send(ToHost::Play(Limits::default()));
    client.wait_until(&mut host, |client| client.picture.is_some());
    assert_only_watches(&session, &mut client, &mut host);
    host.process
        .wait_until(|_| desktop.calls("Notify ").first()?.ends_with("is watching").then_some(()));
    assert_eq!(desktop.calls("SelectDevices"), ["dialog"]);
}

#[test]
fn a_desktop_with_no_clipboard_gives_a_warning_and_the_keys_go_on() {
    let session = Session::new();
    let (desktop, mut host) = start(&session, |_| {});
    let mut client = Client::play(&session.sandbox, &mut host);
    client.send(ToHost::ShareClipboard(true));
    host.process.wait_for_line("cannot use the clipboard");
    client.tap(Key(0x07_001a));
    client.wait_until(&mut host, |_| !desktop.calls("NotifyKeyboardKeycode").is_empty());
}

#[test]
fn control_that_is_not_remembered_waits_for_the_first_player() {
    let session = Session::new();
    let (desktop, mut host) = start(&session, |it| it.allows_control_once.store(true, Relaxed));
    let has_started = || !desktop.control_daemons.lock().unwrap().is_empty();
    host.process.wait_until(|_| has_started().then_some(()));
    // A session that could be had again unasked would be closed by then.
    std::thread::sleep(Duration::from_secs(3));
    let mut client = Client::play(&session.sandbox, &mut host);
    client.wait_until(&mut host, |client| {
        client.tap(Key(0x07_001a));
        !desktop.calls("NotifyKeyboardKeycode").is_empty()
    });
    assert_eq!(desktop.calls("SelectDevices"), ["dialog"]);
}

#[test]
fn control_that_ends_with_pipewire_comes_back_unasked() {
    let session = Session::new();
    let (desktop, mut host) = start(&session, |_| {});
    let mut client = Client::play(&session.sandbox, &mut host);
    client.wait_until(&mut host, |_| {
        desktop.control_daemons.lock().unwrap().clear();
        desktop.calls("SelectDevices").len() > 3
    });
    assert!(!desktop.calls("SelectDevices")[1..].contains(&"dialog".into()));
}

#[test]
fn stopping_the_sharing_lasts_until_the_user_allows_a_new_player() {
    let session = Session::new();
    let (desktop, mut host) = start(&session, |_| {});
    let mut client = Client::play(&session.sandbox, &mut host);
    client.send(ToHost::Listen(ChannelLayout::Stereo));
    client.wait_until(&mut host, |client| {
        client.picture.is_some() && client.sound.is_some() && client.status == Status::default()
    });
    desktop.closes.store(true, Relaxed);
    client.wait_until(&mut host, |Client { status, .. }| {
        (status.picture, status.sound) == (Some(NoPicture::Stopped), Some(NoSound::NotShared))
    });
    assert_only_watches(&session, &mut client, &mut host);
    host.process.wait_until(|_| desktop.sessions.lock().unwrap().is_empty().then_some(()));
    assert_eq!(host.process.output().matches("sharing was stopped").count(), 1);
    drop(client);

    let dialogs = |call| desktop.calls(call).iter().filter(|token| *token == "dialog").count();
    assert_eq!([dialogs("SelectSources"), dialogs("SelectDevices")], [1, 1]);
    let mut client = Client::play(&session.sandbox, &mut host);
    client.wait_until(&mut host, |client| {
        client.picture.is_some() && client.offer.as_ref().unwrap().apps.len() == 1
    });
    assert_eq!([dialogs("SelectSources"), dialogs("SelectDevices")], [2, 2]);
    assert!(host.process.output().contains("asks to see this screen"));
}
