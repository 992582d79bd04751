//! A host on one X server and its player on another.

use ondine_tests::{Run, Running, Sandbox};
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::randr::{ConnectionExt as _, MonitorInfo};
use x11rb::protocol::xproto::{
    BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ChangeWindowAttributesAux, ConnectionExt as _,
    MOTION_NOTIFY_EVENT, Window,
};

use super::Host;
use super::display::{Display, distance, key};

const TEAL: [u8; 3] = [20, 140, 160];
const ORANGE: [u8; 3] = [240, 130, 10];

/// In the order in which they must be dropped.
struct Desk {
    player: Running,
    host: Host,
    /// The host's display, filled by the window of a stand-in for a game.
    there: Display,
    game: Window,
    here: Display,
    sandbox: Sandbox,
}

impl Desk {
    fn new(host_words: &str) -> Self {
        let sandbox = Sandbox::new();
        let (there, here) = (Display::new(&sandbox, 320, 200), Display::new(&sandbox, 640, 480));
        let game = there.open_window(320, 200);
        there.paint(game, TEAL);
        let host = Host::start(&mut there.with(Host::pairing(&sandbox, host_words)));
        let player = here.with(host.player(&sandbox, "")).start();
        let mut desk = Self { player, host, there, game, here, sandbox };
        desk.wait_for_colour(TEAL);
        desk
    }

    #[track_caller]
    fn wait_for_colour(&mut self, colour: [u8; 3]) {
        self.here.wait_for(&mut self.player, |shot| {
            shot.size == (320, 200) && distance(shot.at(300, 20), colour) <= 2
        });
    }

    #[track_caller]
    fn wait_there(&mut self, done: impl Fn(&Display) -> bool) {
        self.host.process.wait_until(|_| done(&self.there).then_some(()));
    }

    #[track_caller]
    fn game_receives(&mut self, wanted: impl Fn(Event) -> bool) {
        self.wait_there(|there| there.connection.poll_for_event().unwrap().is_some_and(&wanted));
    }

    fn hold_key(&mut self) {
        self.here.set_key(key::W, true);
        self.wait_there(|there| there.keys_down() == [key::W]);
    }

    #[track_caller]
    fn wait_for_release(&mut self) {
        self.wait_there(|there| there.keys_down().is_empty());
        self.here.set_key(key::W, false);
    }
}

#[test]
fn a_colour_comes_keys_and_the_mouse_go_and_a_killed_player_lets_go() {
    let mut desk = Desk::new("");
    desk.host.process.wait_for_line("sees and controls this screen");
    desk.there.paint(desk.game, ORANGE);
    desk.wait_for_colour(ORANGE);

    desk.here.tap(key::S);
    desk.game_receives(|event| matches!(event, Event::KeyPress(press) if press.detail == key::S));
    desk.here.point_to(37, 150);
    desk.wait_there(|there| there.pointer() == (37, 150));
    // The left and right buttons, and the wheel in all four directions.
    for button in [1, 3, 4, 5, 6, 7] {
        desk.here.fake(BUTTON_PRESS_EVENT, button, 0, 0);
        desk.here.fake(BUTTON_RELEASE_EVENT, button, 0, 0);
        desk.wait_there(|there| match there.connection.poll_for_event().unwrap() {
            Some(Event::ButtonPress(press)) => {
                assert_eq!((press.detail, press.event_x, press.event_y), (button, 37, 150));
                true
            }
            _ => false,
        });
    }

    desk.hold_key();
    desk.player.signal("KILL");
    desk.wait_for_release();
}

#[test]
fn keys_are_let_go_on_losing_the_focus_and_when_either_end_quits() {
    let mut desk = Desk::new("");
    desk.hold_key();
    desk.here.open_window(1, 1);
    desk.wait_for_release();

    desk.here.focus(desk.here.player_window().unwrap());
    desk.hold_key();
    desk.here.tap_chord(key::Q);
    desk.wait_for_release();
    assert!(desk.player.wait().status.success());

    desk.player = desk.here.with(desk.host.player(&desk.sandbox, "")).start();
    desk.wait_for_colour(TEAL);
    desk.hold_key();
    desk.host.process.signal("INT");
    desk.wait_for_release();
}

#[test]
fn keys_work_again_after_an_outage_on_a_still_screen() {
    let mut desk = Desk::new("");
    desk.host.process.signal("STOP");
    // The window says that it is reconnecting.
    desk.here.wait_for(&mut desk.player, |shot| distance(shot.at(160, 149), TEAL) > 50);
    desk.host.process.signal("CONT");
    desk.here.wait_for(&mut desk.player, |shot| shot.at(160, 149) == TEAL);
    desk.hold_key();
}

#[test]
fn a_captured_pointer_moves_by_steps_and_the_overlay_comes_and_goes() {
    let mut desk = Desk::new("--chroma 420");
    desk.here.point_to(100, 100);
    desk.wait_there(|there| there.pointer() == (100, 100));
    desk.here.tap_chord(key::Z);
    desk.here.tap_chord(key::S);
    desk.here.wait_for(&mut desk.player, |shot| distance(shot.at(14, 14), TEAL) > 50);
    // As a game does, which then wants the movement from there.
    desk.there.point_to(200, 50);
    (0..3).for_each(|_| desk.here.fake(MOTION_NOTIFY_EVENT, 1, 3, 2));
    desk.here.tap(key::W);
    desk.game_receives(|event| matches!(event, Event::KeyPress(press) if press.detail == key::W));
    assert_eq!(desk.there.pointer(), (209, 56));

    desk.here.tap_chord(key::Z);
    desk.here.tap_chord(key::S);
    desk.here.wait_for(&mut desk.player, |shot| distance(shot.at(14, 14), TEAL) <= 2);
    desk.here.point_to(10, 20);
    desk.wait_there(|there| there.pointer() == (10, 20));
}

#[test]
fn a_view_only_host_takes_no_input_and_shows_its_cursor_and_a_new_size() {
    let mut desk = Desk::new("--view-only");
    desk.here.set_key(key::W, true);
    desk.here.point_to(10, 10);

    let Display { connection, root, .. } = &desk.there;
    let [font, cursor] = [(); 2].map(|()| connection.generate_id().unwrap());
    const DOT: u16 = 38;
    connection.open_font(font, b"cursor").unwrap();
    connection.create_glyph_cursor(cursor, font, font, DOT, DOT + 1, !0, 0, 0, !0, 0, 0).unwrap();
    connection
        .change_window_attributes(desk.game, &ChangeWindowAttributesAux::new().cursor(cursor))
        .unwrap();
    for x in [50, 250] {
        desk.there.point_to(x, 100);
        let (at, away) = (x as usize, 300 - x as usize);
        desk.here.wait_for(&mut desk.player, |shot| {
            shot.at(at, 100) == [255, 0, 0] && shot.at(away, 100) == TEAL
        });
    }
    assert_eq!((desk.there.keys_down(), desk.there.pointer()), (vec![], (250, 100)));

    let name = connection.intern_atom(false, b"square").unwrap().reply().unwrap().atom;
    let square =
        MonitorInfo { name, primary: true, width: 200, height: 200, ..MonitorInfo::default() };
    connection.randr_set_monitor(*root, square).unwrap().check().unwrap();
    desk.here
        .wait_for(&mut desk.player, |shot| shot.at(59, 20) == [0; 3] && shot.at(60, 20) == TEAL);
    let message = desk.there.with(Host::command(&desk.sandbox, "--monitor round")).fails();
    assert!(message.contains("round") && message.contains("square"), "{message}");
}
