//! Where the gamepads' input goes: to the host, to a page, or to the chord that opens the menu.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use ondine_stream::{Input, MAX_PADS, Pad};

use crate::controls::{Controls, Target};
use crate::gamepads::Gamepads;
use crate::ui::input::PadKeys;
use crate::window::{Command, Request};

/// Both shoulders, select and start, as bits of [`Pad::buttons`].
const MENU_CHORD: u16 = 0b1111 << 4;
/// How soon a rumble or a change of focus is acted on while no pad moves.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// No more of a stall than this counts towards repeating a direction, whose release may be waiting to be read.
const LONGEST_STEP: Duration = Duration::from_millis(40);

/// Serves this machine's gamepads until `finished` is set.
pub fn serve(controls: &Controls, commands: &Sender<Command>, finished: &AtomicBool) {
    let Some(mut gamepads) = Gamepads::open() else { return };
    tracing::debug!("gamepads: {}", gamepads.present().count());
    let mut routers: [Router; MAX_PADS] = Default::default();
    let mut announced = None;
    let mut last_read = Instant::now();
    let mut now = last_read;
    while !finished.load(Ordering::Relaxed) {
        let activation = controls.activation();
        if activation != std::mem::replace(&mut announced, activation) {
            gamepads.present().for_each(|input| controls.send(input));
        }
        let input = gamepads.next(POLL_INTERVAL);
        now += std::mem::replace(&mut last_read, Instant::now()).elapsed().min(LONGEST_STEP);
        let target = controls.is_focused().then(|| controls.target());
        let mut command = None;
        if let Some(Input::Pad { index, mut state }) = input {
            command = routers[usize::from(index)].route(&mut state, target, now);
            controls.send(Input::Pad { index, state });
        }
        let repeats = routers.iter_mut().filter_map(|router| router.keys.repeat(now));
        let repeats = repeats.filter(|_| target == Some(Target::Page)).map(Command::Page);
        command.into_iter().chain(repeats).for_each(|command| _ = commands.send(command));
        controls.take_rumbles().for_each(|rumble| gamepads.rumble(rumble));
        if activation.is_none() {
            gamepads.stop_rumbling();
        }
    }
}

#[derive(Default)]
struct Router {
    keys: PadKeys,
    holds_chord: bool,
    /// The buttons that were pressed for something else, which the host must not get while they stay down.
    withheld: u16,
}

impl Router {
    /// Leaves in `pad` what the host may get. `target` is none while the window lacks the focus.
    fn route(&mut self, pad: &mut Pad, target: Option<Target>, now: Instant) -> Option<Command> {
        let key = self.keys.update(pad, now);
        let holds_chord = pad.buttons & MENU_CHORD == MENU_CHORD;
        let is_chord = !std::mem::replace(&mut self.holds_chord, holds_chord) && holds_chord;
        let is_for_host = target == Some(Target::Host) && !is_chord;
        self.withheld = if is_for_host { self.withheld & pad.buttons } else { pad.buttons };
        pad.buttons &= !self.withheld;
        match target? {
            _ if is_chord => Some(Command::Request(Request::ToggleMenu)),
            Target::Page => key.map(Command::Page),
            Target::Host | Target::Nobody => None,
        }
    }
}

#[test]
fn the_chord_opens_the_menu_and_the_press_that_closes_it_stays_here() {
    let mut router = Router::default();
    let mut route = |buttons, target| {
        let mut pad = Pad { buttons, ..Pad::default() };
        (router.route(&mut pad, target, Instant::now()), pad.buttons)
    };
    let (host, page) = (Some(Target::Host), Some(Target::Page));
    assert!(matches!(route(0b0111_0000, host), (None, 0b0111_0000)));
    assert!(matches!(route(MENU_CHORD, host), (Some(Command::Request(Request::ToggleMenu)), 0)));
    assert!(matches!(route(MENU_CHORD, page), (None, 0)));
    assert!(matches!(route(0b01, page), (Some(Command::Page(_)), 0)));
    assert!(matches!(route(0b11, host), (None, 0b10)));
    assert!(matches!(route(0, host), (None, 0)));
    assert!(matches!(route(0b01, host), (None, 0b01)));
    assert!(matches!(route(MENU_CHORD | 0b10, None), (None, 0)));
}
