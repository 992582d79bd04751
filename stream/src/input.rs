//! Keys, pointer and gamepads.

use crate::Key;

/// The most gamepads that one player may use.
pub const MAX_PADS: usize = 4;
/// What a host calls the gamepads that it makes.
pub const PAD_NAME: &str = "Ondine gamepad";

/// One thing that the user did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// A key moved. The host's layout gives it its meaning, and the host repeats it.
    Key {
        /// The key's position.
        key: Key,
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
    /// The pointer is at a place in the picture as it is shown.
    PointerPosition {
        /// From the left edge, in 65,536ths of the width.
        x: u16,
        /// From the top edge, in 65,536ths of the height.
        y: u16,
    },
    /// The mouse moved, in its own counts.
    MouseMotion {
        /// How far to the right.
        right: i16,
        /// How far down.
        down: i16,
    },
    /// The wheel turned, in 120ths of a notch.
    Wheel {
        /// How far to the right.
        right: i16,
        /// How far up.
        up: i16,
    },
    /// A gamepad is in a new state.
    Pad {
        /// Which gamepad, below [`MAX_PADS`].
        index: u8,
        /// All of its state.
        state: Pad,
    },
}

impl Input {
    /// One notch of [`Input::Wheel`].
    pub const NOTCH: i16 = 120;

    /// Whether a host may act on this.
    pub fn is_valid(&self) -> bool {
        /// X11 has no room for a higher evdev code.
        const HIGHEST_CODE: u16 = 247;
        /// The evdev codes of power, sleep, wake, suspend and the radio switches, any of which could
        /// cut the player off for good.
        const SYSTEM_KEYS: [u16; 9] = [116, 142, 143, 205, 237, 238, 239, 246, 247];
        match *self {
            Self::Key { key, .. } => key
                .to_evdev()
                .is_some_and(|code| code <= HIGHEST_CODE && !SYSTEM_KEYS.contains(&code)),
            Self::Pad { index, .. } => usize::from(index) < MAX_PADS,
            _ => true,
        }
    }
}

/// Which of a keyboard's locks are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Locks {
    /// Caps Lock.
    pub caps: bool,
    /// Num Lock.
    pub num: bool,
}

/// A mouse button, numbered as on the Button page of USB HID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Button {
    Left = 1,
    Right = 2,
    Middle = 3,
    Back = 4,
    Forward = 5,
}

impl Button {
    /// Every button, in the order of their numbers.
    pub const ALL: [Self; 5] = [Self::Left, Self::Right, Self::Middle, Self::Back, Self::Forward];
}

/// The whole state of a gamepad. The default is a pad at rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pad {
    /// From bit 0: south, east, west, north, left and right shoulder, select, start, mode, left and
    /// right stick, then up, down, left and right on the D-pad.
    pub buttons: u16,
    /// The left stick's deflection to the right and downwards, then the right stick's.
    pub sticks: [i16; 4],
    /// The left and right trigger.
    pub triggers: [u8; 2],
}

/// A request to make a gamepad vibrate. It replaces the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
