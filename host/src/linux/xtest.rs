//! Keys and mouse on X11, through the XTEST extension.

use ondine_stream::{Button, Input, Locks};
use x11rb::connection::Connection;
use x11rb::protocol::xkb::{ConnectionExt as _, Group, ID};
use x11rb::protocol::xproto::{
    BUTTON_PRESS_EVENT, BUTTON_RELEASE_EVENT, ConnectionExt as _, KEY_PRESS_EVENT,
    KEY_RELEASE_EVENT, MOTION_NOTIFY_EVENT, ModMask,
};
use x11rb::protocol::xtest::ConnectionExt as _;

use super::x11::Screen;
use crate::Error;
use crate::input::{Injector, Notches};

/// X numbers keys as Linux does, after eight reserved codes.
const KEYCODE_OFFSET: u16 = 8;

// X's numbers for the mouse's buttons, among which it counts the wheel's four directions.
const BUTTON_LEFT: u8 = 1;
const BUTTON_MIDDLE: u8 = 2;
const BUTTON_RIGHT: u8 = 3;
const WHEEL_UP: u8 = 4;
const WHEEL_DOWN: u8 = 5;
const WHEEL_LEFT: u8 = 6;
const WHEEL_RIGHT: u8 = 7;
const BUTTON_BACK: u8 = 8;
const BUTTON_FORWARD: u8 = 9;

/// The modifier that every layout of xkeyboard-config gives to Num Lock.
const NUM_LOCK: ModMask = ModMask::M2;

// The `detail` of a faked motion event.
const ABSOLUTE_MOTION: u8 = 0;
const RELATIVE_MOTION: u8 = 1;

pub struct Xtest {
    screen: Screen,
    notches: Notches,
}

impl Xtest {
    pub fn new(monitor: Option<&str>) -> Result<Self, Error> {
        let screen = Screen::connect(monitor)?;
        screen.connection.xtest_get_version(2, 2)?.reply()?;
        screen.connection.xkb_use_extension(1, 0)?.reply()?;
        Ok(Self { screen, notches: Notches::default() })
    }

    /// Waits for the server, which may discard the last requests of a client that disconnects.
    fn fake(&self, kind: u8, detail: u8, (x, y): (i16, i16)) -> Result<(), Error> {
        let Screen { connection, root, .. } = &self.screen;
        Ok(connection
            .xtest_fake_input(kind, detail, x11rb::CURRENT_TIME, *root, x, y, 0)?
            .check()?)
    }

    /// The player's desktop has swapped the buttons already if its user is left-handed, so the host's
    /// own mapping is undone.
    fn button(&self, meant: u8, down: bool) -> Result<(), Error> {
        let mapping = self.screen.connection.get_pointer_mapping()?.reply()?.map;
        let number =
            (1..=u8::MAX).zip(mapping).find(|&(_, to)| to == meant).map_or(meant, |it| it.0);
        self.fake(if down { BUTTON_PRESS_EVENT } else { BUTTON_RELEASE_EVENT }, number, (0, 0))
    }

    /// To X, each notch of the wheel is a click of a button.
    fn scroll(&self, notches: i32, forwards: u8, backwards: u8) -> Result<(), Error> {
        let number = if notches > 0 { forwards } else { backwards };
        (0..notches.abs())
            .try_for_each(|_| self.button(number, true).and(self.button(number, false)))
    }
}

impl Injector for Xtest {
    fn inject(&mut self, input: Input) -> Result<(), Error> {
        match input {
            Input::Key { key, down } => {
                let Some(code) = key.to_evdev() else { return Ok(()) };
                let kind = if down { KEY_PRESS_EVENT } else { KEY_RELEASE_EVENT };
                self.fake(kind, (code + KEYCODE_OFFSET) as u8, (0, 0))
            }
            Input::Button { button, down } => {
                let number = match button {
                    Button::Left => BUTTON_LEFT,
                    Button::Middle => BUTTON_MIDDLE,
                    Button::Right => BUTTON_RIGHT,
                    Button::Back => BUTTON_BACK,
                    Button::Forward => BUTTON_FORWARD,
                };
                self.button(number, down)
            }
            Input::PointerPosition { x, y } => {
                let area = match self.screen.area() {
                    // Keys and buttons go on working while the monitor is away.
                    Err(Error::NoMonitor { .. } | Error::MonitorOff) => return Ok(()),
                    area => area?,
                };
                let scale =
                    |share: u16, side: u16| ((u32::from(share) * u32::from(side)) >> 16) as i16;
                let place = (area.x + scale(x, area.width), area.y + scale(y, area.height));
                self.fake(MOTION_NOTIFY_EVENT, ABSOLUTE_MOTION, place)
            }
            Input::MouseMotion { right, down } => {
                self.fake(MOTION_NOTIFY_EVENT, RELATIVE_MOTION, (right, down))
            }
            Input::Wheel { right, up } => {
                let [right, up] = self.notches.turn([right, up]);
                self.scroll(right, WHEEL_RIGHT, WHEEL_LEFT)
                    .and(self.scroll(up, WHEEL_UP, WHEEL_DOWN))
            }
            Input::Pad { .. } => Ok(()),
        }
    }

    /// Reading shows whether the server has quit, so that the next key is not lost on a dead connection.
    fn flush(&mut self) -> Result<(), Error> {
        while self.screen.connection.poll_for_event()?.is_some() {}
        Ok(())
    }

    /// Sets the modifiers themselves, since their keys may have been given other jobs.
    fn set_locks(&mut self, Locks { caps, num }: Locks) -> Result<(), Error> {
        let none = ModMask::default();
        let on = |is_on, modifier| if is_on { modifier } else { none };
        let (both, locked) =
            (ModMask::LOCK | NUM_LOCK, on(caps, ModMask::LOCK) | on(num, NUM_LOCK));
        let (keyboard, connection) = (ID::USE_CORE_KBD.into(), &self.screen.connection);
        let request = connection.xkb_latch_lock_state(
            keyboard,
            both,
            locked,
            false,
            Group::M1,
            none,
            false,
            0,
        );
        Ok(request?.check()?)
    }
}
