//! Keys, pointer and gamepads.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The most gamepads that one player may use.
pub const MAX_PADS: usize = 4;
/// What a host calls the gamepads that it makes.
pub const PAD_NAME: &str = "Ondine gamepad";

/// One thing that the user did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// A key moved. The host's layout gives it its meaning, and the host repeats it.
    Key {
        /// The key's position, numbered as in Linux's `input-event-codes.h`.
        code: u16,
        /// Whether it is now down.
        down: bool,
    },
    /// A mouse button moved.
    Button {
        /// Which button.
        button: Button,
        /// Whether it is now down.
        down: bool,
    },
    /// The pointer is at a place in the picture, in 65,536ths of its width and height.
    PointTo(u16, u16),
    /// The mouse moved right and down, in its own counts.
    MoveBy(i16, i16),
    /// The wheel turned right and up, in 120ths of a notch.
    Wheel(i16, i16),
    /// The gamepad with this index is in a new state.
    Pad(u8, Pad),
}

impl Input {
    /// One notch of [`Input::Wheel`].
    pub const NOTCH: i16 = 120;

    /// Whether a host may act on this.
    pub fn is_valid(&self) -> bool {
        // Power, sleep, wake, suspend and the radio switches would cut the player off for good.
        const SYSTEM_KEYS: [u16; 9] = [116, 142, 143, 205, 237, 238, 239, 246, 247];
        match *self {
            // X11 has room for no higher code.
            Self::Key { code, .. } => (1..=247).contains(&code) && !SYSTEM_KEYS.contains(&code),
            Self::Pad(index, _) => usize::from(index) < MAX_PADS,
            _ => true,
        }
    }
}

/// A mouse button.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Button {
    Left,
    Right,
    Middle,
    Back,
    Forward,
}

/// The whole state of a gamepad. The default is a pad at rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pad {
    /// From bit 0: south, east, west, north, left and right shoulder, select, start, mode, left and
    /// right stick, then up, down, left and right on the cross.
    pub buttons: u16,
    /// The left stick's right and down, then the right stick's.
    pub sticks: [i16; 4],
    /// The left and right trigger.
    pub triggers: [u8; 2],
}

/// A request to shake a gamepad. It replaces the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rumble {
    /// The pad's index.
    pub pad: u8,
    /// The speed of the heavy motor.
    pub strong: u16,
    /// The speed of the light motor.
    pub weak: u16,
    /// How long it lasts, or zero for until the next request.
    pub milliseconds: u16,
}

/// What is being held down, so that it can be let go.
#[derive(Clone, Debug, Default)]
pub struct Held {
    keys: BTreeSet<u16>,
    buttons: BTreeSet<Button>,
    pads: [Pad; MAX_PADS],
}

impl Held {
    /// Notes `input`. False if it is a key or button that was in that position already.
    pub fn note(&mut self, input: Input) -> bool {
        match input {
            Input::Key { code, down: true } => self.keys.insert(code),
            Input::Key { code, down: false } => self.keys.remove(&code),
            Input::Button { button, down: true } => self.buttons.insert(button),
            Input::Button { button, down: false } => self.buttons.remove(&button),
            Input::Pad(index, state) => {
                self.pads.get_mut(usize::from(index)).map(|pad| *pad = state).is_some()
            }
            Input::PointTo(..) | Input::MoveBy(..) | Input::Wheel(..) => true,
        }
    }

    /// Whether `input` lets go of something that is held.
    pub fn is_released_by(&self, input: Input) -> bool {
        match input {
            Input::Key { code, down: false } => self.keys.contains(&code),
            Input::Button { button, down: false } => self.buttons.contains(&button),
            Input::Pad(index, state) if state == Pad::default() => {
                self.pads.get(usize::from(index)).is_some_and(|pad| *pad != state)
            }
            _ => false,
        }
    }

    /// Forgets everything, and returns the input that lets go of it.
    pub fn release(&mut self) -> impl Iterator<Item = Input> + use<> {
        let Self { keys, buttons, pads } = std::mem::take(self);
        let keys = keys.into_iter().map(|code| Input::Key { code, down: false });
        let buttons = buttons.into_iter().map(|button| Input::Button { button, down: false });
        let pads = (0..).zip(pads).filter(|(_, pad)| *pad != Pad::default());
        keys.chain(buttons).chain(pads.map(|(index, _)| Input::Pad(index, Pad::default())))
    }
}
