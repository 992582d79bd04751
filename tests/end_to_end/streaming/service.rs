//! A host on X11 as a service: what it gives a player that asks, and what it outlives.

use std::time::{Duration, Instant};

use ondine_codec::Sampling;
use ondine_stream::sound::ChannelLayout;
use ondine_stream::{
    Button, ClipboardText, Fraction, Input, Key, Limits, Locks, NoInput, NoPicture, NoSound,
    Pointer, ToHost, ToPlayer,
};
use ondine_tests::{Run, Running, Sandbox};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::randr::{ConnectionExt as _, MonitorInfo};
use x11rb::protocol::screensaver::ConnectionExt as _;
use x11rb::protocol::xproto::{ChangeWindowAttributesAux, ConnectionExt as _, KeyButMask, Window};

use super::Host;
use super::client::Client;
use super::display::{Display, key};
use super::pipewire::Session;

const TEAL: [u8; 3] = [20, 140, 160];
const ORANGE: [u8; 3] = [240, 130, 10];
const KEY_W: Key = Key(0x07_001a);

/// In the order in which they must be dropped.
struct Service {
    client: Client,
    host: Host,
    display: Display,
    game: Window,
    sandbox: Sandbox,
}

impl Service {
    /// A host that shares the monitor `tv`, and a client that has yet to ask for the stream.
    fn new(words: &str) -> Self {
        let sandbox = Sandbox::new();
        let display = Display::new(&sandbox, 128, 64);
        let game = display.open_window(128, 64);
        display.paint(game, TEAL);
        set_monitor(&display, true);
        let words = format!("--monitor tv {words}");
        let mut host = Host::start(&mut display.with(Host::pairing(&sandbox, &words)));
        Self { client: Client::connect(&sandbox, &mut host), host, display, game, sandbox }
    }

    fn playing(words: &str) -> Self {
        let mut service = Self::new(words);
        service.client.send(ToHost::Play(Limits::default()));
        service.client.wait_for_colour(&mut service.host, TEAL);
        service
    }

    #[track_caller]
    fn wait_until(&mut self, is_done: impl FnMut(&Client) -> bool) {
        self.client.wait_until(&mut self.host, is_done);
    }

    #[track_caller]
    fn game_receives<T>(&mut self, pick: impl Fn(Event) -> Option<T>) -> T {
        let connection = &self.display.connection;
        self.host.process.wait_until(|_| connection.poll_for_event().unwrap().and_then(&pick))
    }

    /// Types a key, and returns the modifiers that the game sees with it.
    #[track_caller]
    fn modifiers(&mut self) -> KeyButMask {
        self.client.tap(KEY_W);
        self.game_receives(|event| match event {
            Event::KeyPress(press) if press.detail == key::W => Some(press.state),
            _ => None,
        })
    }

    /// Starts a program on the host that offers `text` until something else is copied.
    fn copy(&mut self, text: &str) -> Running {
        self.sandbox.write("copied", text);
        let words = "-quiet -selection clipboard copied";
        let mut owner = self.display.with(self.sandbox.command("xclip", words)).start();
        owner.wait_until(|_| (self.selection("clipboard") == text).then_some(()));
        owner
    }

    fn selection(&self, name: &str) -> String {
        selection(&self.sandbox, &self.display, name)
    }

    /// Takes in messages for as long as the host takes to read its clipboard several times.
    fn let_time_pass(&mut self) {
        let end = Instant::now() + Duration::from_secs(1);
        self.wait_until(|_| end < Instant::now());
    }
}

fn set_monitor(Display { connection, root, .. }: &Display, is_present: bool) {
    let name = connection.intern_atom(false, b"tv").unwrap().reply().unwrap().atom;
    let monitor = MonitorInfo { name, width: 128, height: 64, ..MonitorInfo::default() };
    let request = match is_present {
        true => connection.randr_set_monitor(*root, monitor),
        false => connection.randr_delete_monitor(*root, name),
    };
    request.unwrap().check().unwrap();
}

pub fn selection(sandbox: &Sandbox, display: &Display, name: &str) -> String {
    display.with(sandbox.command("xclip", &format!("-out -selection {name}"))).start().wait().text()
}

fn text(text: &str) -> ClipboardText {
    ClipboardText::new(text.into()).unwrap()
}

#[test]
fn the_picture_returns_with_the_monitor_and_keys_work_meanwhile() {
    let mut service = Service::playing("");
    service.client.send(ToHost::ShareClipboard(true));
    set_monitor(&service.display, false);
    service.wait_until(|client| client.status.picture == Some(NoPicture::NoMonitor));
    service.client.send(ToHost::Input(Input::PointerPosition { x: 1, y: 1 }));
    service.modifiers();

    service.display.paint(service.game, ORANGE);
    set_monitor(&service.display, true);
    service.client.wait_for_colour(&mut service.host, ORANGE);
    service.wait_until(|client| client.status == Default::default());
    assert_eq!(service.host.process.output().matches("there is no monitor").count(), 1);

    drop(service.display);
    service.client.wait_until(&mut service.host, |client| {
        client.status.picture == Some(NoPicture::CaptureFailed) && client.status.input.is_some()
    });
    service.host.process.signal("INT");
    service.client.wait_until(&mut service.host, |client| client.player.host_has_quit());
    assert!(service.host.process.wait().status.success());
}

#[test]
fn the_first_text_after_a_restart_of_the_x_server_reaches_the_clipboard() {
    let sandbox = Sandbox::new();
    let mut display = Display::with_own_name(&sandbox, 128, 64);
    let mut host = Host::start(&mut display.with(Host::pairing(&sandbox, "")));
    let mut client = Client::play(&sandbox, &mut host);
    for copied in ["before", "after"] {
        client.wait_until(&mut host, |it| it.picture.is_some() && it.status == Default::default());
        client.send(ToHost::Paste(text(copied)));
        client.wait_until(&mut host, |_| selection(&sandbox, &display, "clipboard") == copied);
        drop(display);
        client.wait_until(&mut host, |client| client.status.input.is_some());
        display = Display::with_own_name(&sandbox, 128, 64);
    }
}

#[test]
fn an_absent_monitor_is_an_error_at_a_terminal_and_is_waited_for_by_a_service() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 128, 64);
    let mut command = display.with(Host::pairing(&sandbox, "--monitor tv"));
    // A terminal may have inherited this from its own service.
    assert!(command.env("SYSTEMD_EXEC_PID", "1").fails().contains("give --monitor one of"));

    let mut service = display.with(sandbox.command("sh", "-c"));
    service.arg(r#"SYSTEMD_EXEC_PID=$$ exec "$0" "$@""#).arg(command.get_program());
    let mut host = Host::start(service.args(command.get_args()));
    assert!(host.process.output().contains(r#"no monitor "tv", so players get no picture"#));
    let mut client = Client::play(&sandbox, &mut host);
    client.wait_until(&mut host, |client| client.status.picture == Some(NoPicture::NoMonitor));
    set_monitor(&display, true);
    client.wait_until(&mut host, |client| client.picture.is_some());
}

#[test]
fn a_monitor_that_lies_beside_the_screen_is_not_replaced_by_the_screen() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 128, 64);
    let name = display.connection.intern_atom(false, b"tv").unwrap().reply().unwrap().atom;
    let monitor = MonitorInfo { name, x: 128, width: 128, height: 64, ..MonitorInfo::default() };
    display.connection.randr_set_monitor(display.root, monitor).unwrap().check().unwrap();
    let record = sandbox.ondine("record --monitor tv -o out.mkv --duration 0.1 --no-sound");
    for command in [record, Host::pairing(&sandbox, "--monitor tv")] {
        assert!(display.with(command).fails().contains("monitor is off"));
    }
}

#[test]
fn sound_follows_the_players_channels_and_returns_with_its_server_as_does_the_microphone() {
    let mut service = Service::playing("");
    service.client.send(ToHost::Listen(ChannelLayout::Stereo));
    for _ in 0..2 {
        service.client.send(ToHost::Microphone(true));
        service.wait_until(|Client { status, .. }| {
            status.sound == Some(NoSound::NoServer) && status.microphone.is_some()
        });
        let (server, socket) = (Session::new(), service.sandbox.path("pipewire-0"));
        std::os::unix::fs::symlink(server.sandbox.path("pipewire-0"), &socket).unwrap();
        for layout in [ChannelLayout::Surround, ChannelLayout::Stereo] {
            service.client.send(ToHost::Listen(layout));
            service
                .wait_until(|client| client.status.sound.is_none() && client.sound == Some(layout));
        }
        let has_source = || {
            server.sandbox.command("pw-cli", "ls Node").succeeds().text().contains("Audio/Source")
        };
        service.wait_until(|client| client.status.microphone.is_none() && has_source());
        service.client.send(ToHost::Microphone(false));
        service.wait_until(|_| !has_source());
        std::fs::remove_file(socket).unwrap();
    }
}

#[test]
fn a_players_limits_hold_from_the_first_frame_and_under_the_hosts() {
    let mut service = Service::new("--fps 100 --size 96x96");
    let (size, rate) = (|size: &str| size.parse().ok(), |rate| Some(Fraction::whole(rate)));
    let none = Limits::default();
    let small = Limits { size: size("64x64"), sampling: Some(Sampling::Yuv420), ..none };
    let greedy = Limits { size: size("4000x4000"), refresh_rate: rate(144), ..none };
    let slow = Limits { frame_rate: rate(30), refresh_rate: rate(144), ..small };
    for (limits, size, rate, sampling) in [
        (Limits { refresh_rate: rate(75), ..small }, (64, 32), 75, Sampling::Yuv420),
        (greedy, (96, 48), 100, Sampling::Rgb),
        (slow, (64, 32), 30, Sampling::Yuv420),
    ] {
        service.client.epochs.clear();
        service.client.send(ToHost::Play(limits));
        service.wait_until(|client| !client.epochs.is_empty());
        let (got_size, source) = service.client.epochs[0];
        let got_sampling = service.client.picture.as_ref().unwrap().format().sampling;
        assert_eq!(
            (got_size, source.frame_rate, got_sampling),
            (size, Fraction::whole(rate), sampling)
        );
    }
}

#[test]
fn locks_and_buttons_mean_what_the_player_meant_and_the_host_stays_awake() {
    let mut service = Service::playing("");
    for (caps, num, expected) in [
        (true, false, KeyButMask::LOCK),
        (true, true, KeyButMask::LOCK | KeyButMask::MOD2),
        (false, false, KeyButMask::default()),
    ] {
        service.client.send(ToHost::Locks(Locks { caps, num }));
        assert_eq!(service.modifiers(), expected);
    }

    let Display { connection, root, .. } = &service.display;
    let mut left_handed = connection.get_pointer_mapping().unwrap().reply().unwrap().map;
    left_handed.swap(0, 2);
    connection.set_pointer_mapping(&left_handed).unwrap().reply().unwrap();
    let idle_time =
        || connection.screensaver_query_info(*root).unwrap().reply().unwrap().ms_since_user_input;
    // With no input, the server's idle time would only ever rise.
    let mut before = 0;
    service
        .host
        .process
        .wait_until(|_| (std::mem::replace(&mut before, idle_time()) > before).then_some(()));

    service.client.send(ToHost::Input(Input::Button { button: Button::Left, down: true }));
    let pressed = service.game_receives(|event| match event {
        Event::ButtonPress(press) => Some(press.detail),
        _ => None,
    });
    assert_eq!(pressed, 1);
}

#[test]
fn the_pointer_is_in_the_picture_unless_the_player_draws_it() {
    const RED: [u8; 3] = [255, 0, 0];
    const DOT: u16 = 38;
    let mut service = Service::playing("");
    let connection = &service.display.connection;
    let [font, cursor] = [(); 2].map(|()| connection.generate_id().unwrap());
    connection.open_font(font, b"cursor").unwrap();
    connection.create_glyph_cursor(cursor, font, font, DOT, DOT + 1, !0, 0, 0, !0, 0, 0).unwrap();
    let dot = ChangeWindowAttributesAux::new().cursor(cursor);
    connection.change_window_attributes(service.game, &dot).unwrap();
    service.display.point_to(20, 20);

    for is_local in [false, true, false] {
        service.client.send(ToHost::LocalPointer(is_local));
        service.wait_until(|client| match &client.pointer {
            Pointer::Shape(shape) => {
                is_local
                    && shape.rgba().as_chunks().0.contains(&[255, 0, 0, 255])
                    && client.colour_at(20, 20) == Some(TEAL)
            }
            Pointer::InPicture => !is_local && client.colour_at(20, 20) == Some(RED),
            Pointer::Hidden => false,
        });
    }
}

#[test]
fn copied_text_passes_only_while_it_is_shared_or_when_it_is_pasted() {
    const INSERT: u8 = 118;
    let mut service = Service::playing("");
    let _owner = service.copy("private");
    service.client.send(ToHost::Paste(text("once")));
    let modifiers = service.game_receives(|event| match event {
        Event::KeyPress(press) if press.detail == INSERT => Some(press.state),
        _ => None,
    });
    assert_eq!(modifiers, KeyButMask::SHIFT);
    assert_eq!([service.selection("clipboard"), service.selection("primary")], ["once", "once"]);

    service.client.send(ToHost::ShareClipboard(true));
    let long = "ü \u{1b}[2J\n".repeat(50_000);
    service.client.send(ToHost::Clipboard(text(&long)));
    service.host.process.wait_until(|_| {
        (selection(&service.sandbox, &service.display, "clipboard") == long).then_some(())
    });
    let _owner = service.copy("from the host ✓");
    service.wait_until(|client| !client.messages.is_empty());

    service.client.send(ToHost::ShareClipboard(false));
    service.modifiers();
    let _owner = service.copy("private again");
    service.client.send(ToHost::Clipboard(text("unfocused")));
    service.let_time_pass();
    assert_eq!(service.client.messages, [ToPlayer::Clipboard(text("from the host ✓"))]);
    assert_eq!(service.selection("clipboard"), "private again");
}

#[test]
fn a_view_only_host_says_so_and_shares_nothing_but_the_stream() {
    let mut service = Service::playing("--view-only");
    let _owner = service.copy("private");
    for message in [
        ToHost::LocalPointer(true),
        ToHost::ShareClipboard(true),
        ToHost::Clipboard(text("set")),
        ToHost::Paste(text("pasted")),
        ToHost::Microphone(true),
    ] {
        service.client.send(message);
    }
    service.wait_until(|client| client.status.input == Some(NoInput::ViewOnly));
    service.let_time_pass();
    assert_eq!(service.selection("clipboard"), "private");
    assert!(service.client.messages.is_empty() && service.client.pointer == Pointer::InPicture);
    assert!(!service.host.process.output().contains("microphone"));
}

#[test]
fn the_doctor_captures_a_picture() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 128, 64);
    let mut doctor = display.with(sandbox.ondine("doctor"));
    let report = doctor.env("VK_ICD_FILENAMES", "none").succeeds().text();
    let line = report.lines().find(|line| line.starts_with("host screen: ready")).expect(&report);
    assert!(line.ends_with("captured 128x64"), "{line}");
}

#[test]
fn a_player_on_the_hosts_own_desktop_gets_no_sound() {
    let service = Service::new("");
    let mut player = service.host.player(&service.sandbox, "--headless").start();
    player.wait_for_line("would echo");
    assert!(!service.host.process.output().contains("no sound"));
}
