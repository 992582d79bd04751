//! A Windows host: its controls, its clipboard and its apps, and what it says of the parts that it lacks.

use ondine_stream::sound::ChannelLayout;
use ondine_stream::{
    AppFailure, Button, ClipboardText, Input, Key, Locks, NoInput, NoSound, Pad, ToHost, ToPlayer,
};
use ondine_tests::{Run, Running, Sandbox};
use x11rb::protocol::xproto::{BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT};

use super::Wine;
use crate::streaming::client::Client;
use crate::streaming::display::{Display, distance, key};
use crate::streaming::pipewire::Session;
use crate::streaming::{Host, PIN};

/// The colours of the stand-in game.
const TEAL: [u8; 3] = [20, 140, 160];
const ORANGE: [u8; 3] = [240, 130, 10];

const KEY_A: Key = Key(0x07_0004);
const KEY_C: Key = Key(0x07_0006);
const KEY_H: Key = Key(0x07_000b);
const KEY_O: Key = Key(0x07_0012);
const KEYPAD_1: Key = Key(0x07_0059);
const LEFT_SHIFT: Key = Key(0x07_00e1);

/// `tests/wine/game.c`, which prints the input that it gets.
struct Game {
    process: Running,
    /// How much of its output has been matched.
    seen: usize,
}

impl Game {
    fn start(wine: &Wine<'_>) -> Self {
        let program = wine.compile("tests/wine/game.c", "-municode -lgdi32");
        let mut game = Self { process: wine.command(program, "").start(), seen: 0 };
        game.prints("ready");
        game
    }

    /// Waits for a line that starts with the words of `text`, after the last that was waited for.
    #[track_caller]
    fn prints(&mut self, text: &str) {
        let is_match = |line: &str| {
            line.strip_prefix(text).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        self.seen += self.process.wait_until(|process| {
            let output = String::from_utf8(process.stdout()).unwrap();
            output.lines().skip(self.seen).position(is_match)
        }) + 1;
    }
}

fn start_host(wine: &Wine<'_>, words: &str) -> Host {
    let common = "host --listen 127.0.0.1:0 --config-dir host --backend cpu";
    Host::start(&mut wine.ondine(&format!("{common} --pin {PIN} {words}")))
}

fn click(client: &Client, button: Button) {
    for down in [true, false] {
        client.send(ToHost::Input(Input::Button { button, down }));
    }
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn a_linux_player_shows_a_window_and_a_key_and_a_click_arrive() {
    let session = Session::with_speakers("FL,FR");
    let (sandbox, _pulse) = (&session.sandbox, session.start_pulse());
    let (there, here) = (Display::new(sandbox, 320, 200), Display::new(sandbox, 640, 480));
    let wine = Wine::on(sandbox, &there);
    let mut game = Game::start(&wine);
    let mut host = start_host(&wine, "");
    let mut player = here.with(host.player(sandbox, "--backend cpu")).start();
    let shows = |player: &mut Running, colour| {
        here.wait_for(player, |shot| {
            shot.size == (320, 200) && distance(shot.at(300, 20), colour) <= 2
        });
    };
    shows(&mut player, TEAL);
    // Wine has the speakers, but no loopback.
    let warning = host.process.wait_for_line("there will be no sound");
    assert!(warning.contains("Windows returned an error"), "{warning}");
    player.wait_for_line("The host cannot capture its sound");

    here.tap(key::O);
    game.prints("text 6f");
    shows(&mut player, ORANGE);
    here.point_to(37, 150);
    here.fake(BUTTON_PRESS_EVENT, 1, 0, 0);
    here.fake(BUTTON_RELEASE_EVENT, 1, 0, 0);
    game.prints("button left at 37,150");

    here.set_key(key::W, true);
    game.prints("key down 11");
    game.prints("key repeat 11");
    player.signal("KILL");
    game.prints("key up 11");
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn every_kind_of_input_arrives_and_missing_parts_are_named_while_the_picture_goes_on() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 320, 200);
    let wine = Wine::on(&sandbox, &display);
    let mut game = Game::start(&wine);
    let mut host = start_host(&wine, "");
    let mut client = Client::play(&sandbox, &mut host);
    client.wait_for_colour(&mut host, TEAL);
    keys_arrive(&client, &mut game);
    the_mouse_arrives(&client, &mut game);
    the_clipboard_goes_both_ways(&mut client, &mut host, &mut game);

    client.send(ToHost::Listen(ChannelLayout::Surround));
    client.send(ToHost::Microphone(true));
    client.send(ToHost::Input(Input::Pad { index: 0, state: Pad::default() }));
    client.wait_until(&mut host, |Client { status, .. }| {
        (status.sound, status.gamepads) == (Some(NoSound::Other), Some(NoInput::NoViGEm))
            && status.microphone.is_some()
    });
    assert!(host.process.wait_for_line("there will be no gamepads").contains("ViGEmBus/releases"));
    host.process.wait_for_line("there will be no microphone");
    client.tap(KEY_O);
    client.wait_for_colour(&mut host, ORANGE);
    assert_eq!((client.status.picture, client.status.input), (None, None));

    client.send(ToHost::Input(Input::Key { key: LEFT_SHIFT, down: true }));
    game.prints("key down 2a");
    host.process.signal("INT");
    game.prints("key up 2a");
    let finished = host.process.wait();
    assert!(finished.status.success(), "{finished:?}");
    assert_eq!(finished.stderr.matches("there will be no").count(), 3, "{finished:?}");
}

fn keys_arrive(client: &Client, game: &mut Game) {
    // Each key's usage, and the scan code and virtual key that a keyboard would give. Wine's layouts
    // have no virtual keys for media keys.
    for (usage, codes) in [
        (0x07_0004, "1e as 41"),   // A
        (0x07_0028, "1c as d"),    // Enter
        (0x07_0058, "e01c as d"),  // the keypad's Enter
        (0x07_0050, "e04b as 25"), // Left
        (0x07_004c, "e053 as 2e"), // Delete
        (0x07_00e4, "e01d as 11"), // right Ctrl
        (0x07_00e5, "36 as 10"),   // right Shift
        (0x07_00e3, "e05b as 5b"), // the Windows key
        (0x07_0048, "45 as 13"),   // Pause
        (0x07_0046, "e037 as 2c"), // Print Screen
        (0x0c_00cd, "e022"),       // Play/Pause
    ] {
        client.tap(Key(usage));
        game.prints(&format!("key up {codes}"));
    }
    for (is_on, letter) in [(true, "41"), (true, "41"), (false, "61")] {
        client.send(ToHost::Locks(Locks { caps: is_on, num: is_on }));
        client.tap(KEY_A);
        game.prints(&format!("text {letter}"));
        client.tap(KEYPAD_1);
        game.prints("key up 4f");
    }
    let presses = |code| game.process.output().matches(&format!("key down {code}")).count();
    assert_eq!(
        ["3a as 14", "e045 as 90"].map(presses),
        [2, 2],
        "a lock that was right was pressed"
    );
}

/// The steps keep away from the top, where Wine shows the notification.
fn the_mouse_arrives(client: &Client, game: &mut Game) {
    let send = |input| client.send(ToHost::Input(input));
    for (x, y, place) in
        [(u16::MAX, u16::MAX, "319,199"), (0, 0xc000, "0,150"), (0x8000, 0xc000, "160,150")]
    {
        send(Input::PointerPosition { x, y });
        click(client, Button::Left);
        game.prints(&format!("button left at {place}"));
    }
    // The step is too small for Windows to accelerate.
    send(Input::MouseMotion { right: 3, down: -2 });
    let names = ["left", "right", "middle", "back", "forward"];
    for (button, name) in Button::ALL.into_iter().zip(names) {
        click(client, button);
        game.prints(&format!("button {name} at 163,148"));
    }
    send(Input::Wheel { right: 30, up: -240 });
    game.prints("wheel right 30");
    game.prints("wheel up -240");
}

fn the_clipboard_goes_both_ways(client: &mut Client, host: &mut Host, game: &mut Game) {
    let text = |text: &str| ClipboardText::new(text.into()).unwrap();
    client.send(ToHost::ShareClipboard(true));
    client.send(ToHost::Clipboard(text("один\ntwo\r\n")));
    game.prints("clipboard <43e><434><438><43d><d><a>two<d><a>");
    client.tap(KEY_C);
    client.wait_until(host, |client| !client.messages.is_empty());
    assert_eq!(client.messages, [ToPlayer::Clipboard(text("grüße\n世界"))]);

    client.tap(KEY_H);
    game.prints("holding");
    client.send(ToHost::Paste(text("once")));
    game.prints("clipboard once");
    game.prints("key up e052 as 2d");
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn what_a_killed_host_left_down_is_released_by_the_next() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 320, 200);
    let wine = Wine::on(&sandbox, &display);
    let mut game = Game::start(&wine);
    let mut host = start_host(&wine, "");
    let client = Client::play(&sandbox, &mut host);
    client.send(ToHost::Input(Input::PointerPosition { x: 0x8000, y: 0xc000 }));
    client.send(ToHost::Input(Input::Key { key: KEY_A, down: true }));
    client.send(ToHost::Input(Input::Button { button: Button::Left, down: true }));
    game.prints("button left at");
    host.process.signal("KILL");
    host.process.wait();

    let mut host = start_host(&wine, "");
    let _client = Client::play(&sandbox, &mut host);
    game.prints("key up 1e");
    game.prints("button left up");
}

#[test]
#[ignore = "needs Wine; run scripts/test-windows"]
fn an_app_gets_its_words_as_they_are_and_ends_with_its_children() {
    // The first process of the game exits at once. `ping` has no window to close.
    const APPS: &str = r#"
[apps.game]
command = ['.\game.exe', "launch", "words", 'two "words" %OS% & \', "", "игра"]
[apps.stubborn]
command = ["ping", "-n", "600", "127.0.0.1"]
[apps.broken]
command = ["cmd", "/c", "exit", "3"]
[apps.absent]
command = ['C:\no such\program.exe']
"#;
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 320, 200);
    let wine = Wine::on(&sandbox, &display);
    wine.compile("tests/wine/game.c", "-municode -lgdi32");
    std::fs::create_dir(sandbox.path("host")).unwrap();
    sandbox.write("host/settings.toml", APPS);
    let mut host = start_host(&wine, "");
    let mut client = Client::play(&sandbox, &mut host);
    for app in ["game", "stubborn", "broken", "absent"] {
        client.send(ToHost::StartApp(app.parse().unwrap()));
    }
    let running = |client: &Client| {
        let apps = client.offer.iter().flat_map(|offer| &offer.apps);
        apps.filter(|app| app.running).map(|app| app.name.to_string()).collect::<Vec<_>>()
    };
    client
        .wait_until(&mut host, |it| it.messages.len() == 2 && running(it) == ["game", "stubborn"]);
    for (app, failure) in [("broken", AppFailure::Exited(3)), ("absent", AppFailure::NotFound)] {
        let failed = ToPlayer::AppFailed { name: app.parse().unwrap(), failure };
        assert!(client.messages.contains(&failed), "{:?}", client.messages);
    }
    client.wait_for_colour(&mut host, TEAL);
    assert_eq!(sandbox.read("words"), b"two \"words\" %OS% & \\\n\n<438><433><440><430>\n");

    host.process.wait_until(|_| is_running(&sandbox, "ping").then_some(()));
    for app in ["game", "stubborn"] {
        client.send(ToHost::EndApp(app.parse().unwrap()));
    }
    client.wait_until(&mut host, |client| running(client).is_empty());
    assert!(sandbox.path("closed").exists(), "the game was not asked to close");
    host.process.wait_until(|_| (!is_running(&sandbox, "ping")).then_some(()));
}

/// Whether a program runs in the sandbox. Wine gives its processes their Windows command lines.
fn is_running(sandbox: &Sandbox, program: &str) -> bool {
    let folder = sandbox.path("").canonicalize().unwrap();
    std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).any(|process| {
        process.join("cwd").read_link().is_ok_and(|current| current == folder)
            && std::fs::read_to_string(process.join("cmdline")).is_ok_and(|it| it.contains(program))
    })
}
