//! What a player in a window says to a stand-in host, and what it makes of the host's messages.

use std::time::Duration;

use ondine_codec::{Backend, BackendChoice, Colour, Format, Layout, Picture, Sampling};
use ondine_stream::{
    App, AppFailure, Button, ClipboardText, Fraction, Input, Key, Limits, Locks, NoPicture,
    NoSound, Offer, Pointer, PointerShape, Purpose, Sender, Size, SourceInfo, Status, ToHost,
    ToPlayer,
};
use ondine_tests::{Run, Running, Sandbox};
use ondine_transport::{Host, HostConfig, HostEvent, Keystore, Session, SessionEvent};
use x11rb::protocol::xfixes::ConnectionExt as _;
use x11rb::protocol::xproto::{
    BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ConnectionExt as _, GrabMode, GrabStatus,
};

use super::PIN;
use super::display::{Display, key};
use super::launcher::page_follower;

const SCREEN: Size = Size { width: 640, height: 400 };

/// In the order in which they must be dropped.
struct Rig {
    player: Running,
    session: Session,
    host: Host,
    keystore: Keystore,
    display: Display,
    sandbox: Sandbox,
}

impl Rig {
    fn new(words: &str, prepare: impl FnOnce(&Display)) -> Self {
        let (sandbox, keystore) = (Sandbox::new(), Keystore::in_memory().unwrap());
        let display = Display::new(&sandbox, SCREEN.width as u16, SCREEN.height as u16);
        prepare(&display);
        let host = listen("127.0.0.1:0", &keystore).unwrap();
        let words = format!("play {} --pin {PIN} --backend cpu -v {words}", host.local_addr());
        let mut player = display.with(sandbox.ondine(&words)).start();
        let session = admit(&host, &mut player);
        Self { player, session, host, keystore, display, sandbox }
    }

    /// The player's messages, up to the first that is `wanted`.
    #[track_caller]
    fn hear_until(&mut self, wanted: impl Fn(&ToHost) -> bool) -> Vec<ToHost> {
        let mut heard = Vec::new();
        self.player.wait_until(|_| {
            while let Some(SessionEvent::Message(bytes)) = self.session.next_event(Duration::ZERO) {
                heard.push(ToHost::parse(&bytes).unwrap());
                if heard.last().is_some_and(&wanted) {
                    return Some(());
                }
            }
            None
        });
        heard
    }

    #[track_caller]
    fn hear(&mut self, wanted: ToHost) -> Vec<ToHost> {
        self.hear_until(|message| *message == wanted)
    }

    fn say(&self, message: ToPlayer) {
        message.send(&self.session).unwrap();
    }

    /// Sends one white picture of half the screen's size.
    fn show_picture(&mut self) {
        let (width, height) = (SCREEN.width / 2, SCREEN.height / 2);
        let format =
            Format { width, height, depth: 8, sampling: Sampling::Rgb, colour: Colour::SRGB };
        let mut picture = Picture::new(format, Layout::Planar).unwrap();
        picture.bytes_mut().fill(255);
        let backend = Backend::open(BackendChoice::Cpu, None, None).unwrap();
        let source = SourceInfo::new(Fraction::whole(60));
        let mut sender = Sender::new(self.session.clone(), &backend, source);
        self.player.wait_until(|_| {
            let permit = sender.reserve(Purpose::NewPicture)?;
            permit.send_picture(0, &picture.view()).unwrap();
            Some(())
        });
        self.hear(ToHost::Ready);
    }

    fn is_keyboard_grabbed(&self) -> bool {
        let (Display { connection, root, .. }, mode) = (&self.display, GrabMode::ASYNC);
        let grab = connection.grab_keyboard(false, *root, x11rb::CURRENT_TIME, mode, mode);
        let status = grab.unwrap().reply().unwrap().status;
        connection.ungrab_keyboard(x11rb::CURRENT_TIME).unwrap().check().unwrap();
        status == GrabStatus::ALREADY_GRABBED
    }

    /// Has a program of its own hold `text` on the player's clipboard.
    fn copy(&mut self, text: &str) -> Running {
        self.sandbox.write("copied", text);
        let xclip = self.sandbox.command("xclip", "-selection clipboard -quiet copied");
        let holder = self.display.with(xclip).start();
        self.wait_for_clipboard(text);
        holder
    }

    #[track_caller]
    fn wait_for_clipboard(&mut self, text: &str) {
        self.player.wait_until(|_| {
            let xclip = self.sandbox.command("xclip", "-selection clipboard -out");
            (self.display.with(xclip).start().wait().text() == text).then_some(())
        });
    }
}

fn listen(address: &str, keystore: &Keystore) -> Option<Host> {
    let (listen, keystore, pin) = (address.parse().ok(), keystore.clone(), PIN.parse().ok());
    Host::listen(HostConfig { listen, keystore, name: "den".into(), bitrate: 20_000_000, pin }).ok()
}

/// Waits for the player, and offers it everything.
fn admit(host: &Host, player: &mut Running) -> Session {
    let session = player.wait_until(|_| match host.next_event(Duration::ZERO)? {
        HostEvent::Joined(session) => Some(session),
        _ => None,
    });
    let apps = vec![App { name: "Tux".parse().unwrap(), running: false }];
    let offer = Offer { input: true, sound: true, clipboard: true, apps, ..Offer::default() };
    ToPlayer::Offer(offer).send(&session).unwrap();
    session
}

fn text(text: &str) -> ClipboardText {
    ClipboardText::new(text.into()).unwrap()
}

fn press(x_code: u8) -> ToHost {
    ToHost::Input(Input::Key { key: Key::from_evdev(u16::from(x_code) - 8).unwrap(), down: true })
}

#[test]
fn a_player_says_its_state_on_each_connection_and_types_before_any_picture() {
    let mut rig = Rig::new("--bitrate 30M --chroma 420 --app Tux", |it| it.tap(key::CAPS_LOCK));
    let (bitrate, sampling) = (Some(30_000_000), Some(Sampling::Yuv420));
    let limits = Limits { bitrate, sampling, size: Some(SCREEN), ..Limits::default() };
    let is_play = |message: &ToHost| matches!(*message, ToHost::Play(asked) if Limits { refresh_rate: None, ..asked } == limits);
    let caps = ToHost::Locks(Locks { caps: true, num: false });
    let mut heard = rig.hear(caps.clone());
    rig.display.tap(key::W);
    heard.extend(rig.hear(press(key::W)));
    assert!(heard.iter().any(is_play), "{heard:?}");
    assert!(heard.contains(&ToHost::StartApp("Tux".parse().unwrap())), "{heard:?}");

    rig.display.open_window(1, 1);
    rig.display.tap(key::NUM_LOCK);
    rig.display.focus(rig.display.player_window().unwrap());
    let both = ToHost::Locks(Locks { caps: true, num: true });
    rig.hear(both.clone());

    let status = Status {
        picture: Some(NoPicture::Locked),
        sound: Some(NoSound::NoServer),
        ..Status::default()
    };
    rig.say(ToPlayer::Status(status));
    rig.player.wait_for_line("screen is locked");

    let Rig { mut player, session, host, keystore, display, sandbox } = rig;
    let address = host.local_addr().to_string();
    drop((session, host));
    player.wait_for_line("The host has quit");
    let host = player.wait_until(|_| listen(&address, &keystore));
    let session = admit(&host, &mut player);
    let mut rig = Rig { player, session, host, keystore, display, sandbox };
    rig.say(ToPlayer::Status(status));
    let mut heard = rig.hear(both);
    rig.display.tap(key::W);
    heard.extend(rig.hear(press(key::W)));
    assert!(heard.iter().any(is_play) && heard.contains(&ToHost::LocalPointer(true)), "{heard:?}");
    assert!(!heard.iter().any(|message| matches!(message, ToHost::StartApp(_))), "{heard:?}");

    rig.say(ToPlayer::AppFailed { name: "Tux".parse().unwrap(), failure: AppFailure::NotFound });
    let finished = rig.player.wait();
    assert!(finished.error().contains("cannot start Tux: its program was not found"));
    for state in ["screen is locked", "sound server is not running", "The host has quit"] {
        assert_eq!(finished.stderr.matches(state).count(), 1, "{finished:?}");
    }
}

#[test]
fn fullscreen_takes_the_keyboard_until_the_menu_opens_and_the_pointer_has_the_hosts_shape() {
    let mut rig = Rig::new("--fullscreen", |_| {});
    rig.show_picture();
    // The notice of the way out darkens the white picture.
    rig.display.wait_for(&mut rig.player, |shot| {
        shot.size == (640, 400) && shot.at(0, 0)[0] > 200 && shot.at(320, 350)[0] < 200
    });
    assert!(rig.is_keyboard_grabbed());

    let red = [255, 0, 0, 128].repeat(10 * 12);
    let shape = PointerShape::new(Size { width: 10, height: 12 }, (2, 3), 320, red).unwrap();
    rig.display.connection.xfixes_query_version(4, 0).unwrap().reply().unwrap();
    let mut wait_for_cursor = |pointer, is_right: &dyn Fn([u16; 4], &[u32]) -> bool| {
        rig.say(ToPlayer::Pointer(pointer));
        rig.player.wait_until(|_| {
            let it = rig.display.connection.xfixes_get_cursor_image().unwrap().reply().ok()?;
            is_right([it.width, it.height, it.xhot, it.yhot], &it.cursor_image).then_some(())
        });
    };
    wait_for_cursor(Pointer::Shape(shape), &|layout, pixels| {
        // X keeps a cursor with its alpha premultiplied.
        layout == [20, 24, 5, 7] && pixels.iter().all(|&pixel| pixel == 0x8080_0000)
    });
    wait_for_cursor(Pointer::Hidden, &|_, pixels| pixels.iter().all(|&pixel| pixel >> 24 == 0));

    rig.display.tap_chord(key::Z);
    rig.hear(ToHost::LocalPointer(false));
    rig.display.tap_chord(key::M);
    rig.player.wait_for_line("page \"menu\"");
    // The second row leads to the settings, of which the first is the bit rate.
    [key::DOWN, key::ENTER, key::RIGHT].into_iter().for_each(|key| rig.display.tap(key));
    let heard = rig.hear_until(|message| matches!(message, ToHost::Play(_)));
    assert!(matches!(heard.last(), Some(ToHost::Play(it)) if it.bitrate == Some(5_000_000)));
    assert!(!heard.contains(&press(key::DOWN)) && !rig.is_keyboard_grabbed());
}

#[test]
fn a_click_lands_where_the_pointer_went_while_the_menu_was_open() {
    let mut rig = Rig::new("", |_| {});
    rig.hear_until(|message| matches!(message, ToHost::Locks(_)));
    rig.show_picture();
    rig.display.wait_for(&mut rig.player, |shot| shot.size == (320, 200));
    rig.display.tap_chord(key::M);
    rig.player.wait_for_line("page \"menu\"");
    rig.display.point_to(80, 50);
    // The answer to this offer follows everything that the player sent before the menu opened.
    rig.say(ToPlayer::Offer(Offer::default()));
    rig.hear(ToHost::LocalPointer(false));
    rig.display.tap(key::ESCAPE);
    rig.say(ToPlayer::Offer(Offer { input: true, ..Offer::default() }));
    // The lock keys are sent when input goes to the host again.
    rig.hear_until(|message| matches!(message, ToHost::Locks(_)));
    rig.display.fake(BUTTON_PRESS_EVENT, 1, 0, 0);
    let heard = rig.hear_until(|message| matches!(message, ToHost::Input(Input::Button { .. })));
    let place = ToHost::Input(Input::PointerPosition { x: 16_486, y: 16_547 });
    assert!(heard.contains(&place), "{heard:?}");
}

#[test]
fn a_mouse_alone_opens_the_menu_whether_free_or_captured() {
    let mut rig = Rig::new("--fullscreen", |_| {});
    rig.hear_until(|message| matches!(message, ToHost::Locks(_)));
    rig.show_picture();
    let mut wait_for_page = page_follower();
    let click = |display: &Display, button| {
        display.fake(BUTTON_PRESS_EVENT, button, 0, 0);
        display.fake(BUTTON_RELEASE_EVENT, button, 0, 0);
    };
    // The pointer keeps stirring at the edge until the button is seen, since it shows only for a while.
    rig.display.wait_for(&mut rig.player, |shot| {
        rig.display.point_to(320, 1);
        rig.display.point_to(320, 0);
        shot.size == (640, 400) && shot.at(0, 0)[0] > 200 && shot.at(320, 42)[0] < 100
    });
    rig.display.point_to(320, 56);
    click(&rig.display, 1);
    wait_for_page(&mut rig.player, "menu");

    // The third row captures the mouse.
    rig.display.point_to(320, 196);
    click(&rig.display, 1);
    let heard = rig.hear(ToHost::LocalPointer(false));
    let left = ToHost::Input(Input::Button { button: Button::Left, down: true });
    assert!(!heard.contains(&left), "{heard:?}");
    (1..=3).for_each(|button| rig.display.fake(BUTTON_PRESS_EVENT, button, 0, 0));
    wait_for_page(&mut rig.player, "menu");
    rig.hear(ToHost::Input(Input::Button { button: Button::Left, down: false }));
}

#[test]
fn a_shared_clipboard_goes_both_ways_but_only_with_the_focus() {
    let mut rig = Rig::new("--clipboard", |_| {});
    rig.hear(ToHost::ShareClipboard(true));
    let _holder = rig.copy("grüße, 世界\n");
    rig.hear(ToHost::Clipboard(text("grüße, 世界\n")));
    rig.say(ToPlayer::Clipboard(text("from the host")));
    rig.wait_for_clipboard("from the host");

    rig.display.open_window(1, 1);
    let mut heard = rig.hear(ToHost::ShareClipboard(false));
    let _holders = [rig.copy("a password"), rig.copy("a greeting")];
    rig.display.focus(rig.display.player_window().unwrap());
    heard.extend(rig.hear(ToHost::Clipboard(text("a greeting"))));
    assert_eq!(heard.iter().filter(|message| matches!(message, ToHost::Clipboard(_))).count(), 1);
}

#[test]
fn an_unshared_clipboard_goes_only_by_the_chord_and_takes_nothing() {
    let mut rig = Rig::new("", |_| {});
    let mut heard = rig.hear_until(|message| matches!(message, ToHost::Locks(_)));
    let _holder = rig.copy("mine");
    rig.say(ToPlayer::Clipboard(text("unasked for")));
    // This follows the text on its stream, so the player has had the text when it answers.
    rig.say(ToPlayer::Offer(Offer::default()));
    heard.extend(rig.hear(ToHost::LocalPointer(false)));
    rig.say(ToPlayer::Offer(Offer { input: true, clipboard: true, ..Offer::default() }));
    heard.extend(rig.hear(ToHost::LocalPointer(true)));
    rig.display.tap_chord(key::V);
    heard.extend(rig.hear(ToHost::Paste(text("mine"))));
    let shares = |it: &ToHost| matches!(it, ToHost::Clipboard(_) | ToHost::ShareClipboard(_));
    assert!(!heard.iter().any(shares), "{heard:?}");
}
