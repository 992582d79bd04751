//! What the page asks of its connection.

use ondine_codec::Sampling;
use ondine_stream::sound::ChannelLayout;
use ondine_stream::{Button, Fraction, Input, Key, Limits, Pad, Size, Wishes};
use serde::Deserialize;
use tsify::Tsify;

/// What the page asks of its connection.
#[derive(Deserialize, Tsify)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Command {
    /// Pairs with the PIN as the user typed it.
    Pair {
        pin: String,
    },
    /// Connects again after a refusal, or after leaving.
    Retry,
    Leave,
    Wish {
        wishes: PageWishes,
    },
    Input {
        input: PageInput,
    },
    /// Lets go of every key, button and gamepad.
    Release,
    Locks {
        caps: bool,
        num: bool,
    },
    Paste {
        text: String,
    },
    StartApp {
        name: String,
    },
    EndApp {
        name: String,
    },
}

/// What the page wants of the stream. A limit of 0 sets none.
#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct PageWishes {
    megabits: u32,
    frame_rate: u32,
    refresh_rate: u32,
    width: u32,
    height: u32,
    /// 420 or 444.
    chroma: u32,
    plays_sound: bool,
    draws_pointer: bool,
}

impl From<PageWishes> for Wishes {
    fn from(page: PageWishes) -> Self {
        let limit = |value: u32| (value > 0).then_some(value);
        let limits = Limits {
            bitrate: limit(page.megabits).map(|megabits| u64::from(megabits) * 1_000_000),
            frame_rate: limit(page.frame_rate).map(Fraction::whole),
            refresh_rate: limit(page.refresh_rate).map(Fraction::whole),
            size: limit(page.width).map(|width| Size { width, height: page.height }),
            sampling: match page.chroma {
                420 => Some(Sampling::Yuv420),
                444 => Some(Sampling::Yuv444),
                _ => None,
            },
        };
        let sound = page.plays_sound.then_some(ChannelLayout::Stereo);
        Self { limits, sound, draws_pointer: page.draws_pointer, ..Self::default() }
    }
}

/// One thing that the user did, in the browser's terms.
#[derive(Deserialize, Tsify)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum PageInput {
    /// `code` is that of a `KeyboardEvent`.
    Key {
        code: String,
        down: bool,
    },
    /// `bit` is the button's place in a `MouseEvent`'s `buttons`.
    Button {
        bit: usize,
        down: bool,
    },
    /// From 0 to 1, across and down the picture.
    Position {
        x: f64,
        y: f64,
    },
    Motion {
        right: f64,
        down: f64,
    },
    /// In 120ths of a notch.
    Wheel {
        right: f64,
        up: f64,
    },
    /// `buttons` has the protocol's bits. Sticks go from -1 to 1, and triggers from 0 to 1.
    Pad {
        index: u8,
        buttons: u16,
        sticks: (f64, f64, f64, f64),
        triggers: (f64, f64),
    },
}

impl PageInput {
    /// None for a key or a button that the protocol lacks. A number out of range stops at the range's end.
    pub fn to_input(&self) -> Option<Input> {
        let share = |value: f64| (value * 65536.0) as u16;
        Some(match *self {
            Self::Key { ref code, down } => Input::Key { key: Key::from_web_code(code)?, down },
            Self::Button { bit, down } => Input::Button { button: *Button::ALL.get(bit)?, down },
            Self::Position { x, y } => Input::PointerPosition { x: share(x), y: share(y) },
            Self::Motion { right, down } => {
                Input::MouseMotion { right: right as i16, down: down as i16 }
            }
            Self::Wheel { right, up } => Input::Wheel { right: right as i16, up: up as i16 },
            Self::Pad { index, buttons, sticks, triggers } => {
                let sticks = <[f64; 4]>::from(sticks).map(|axis| (axis * 32768.0) as i16);
                let triggers = <[f64; 2]>::from(triggers).map(|pull| (pull * 255.0).round() as u8);
                Input::Pad { index, state: Pad { buttons, sticks, triggers } }
            }
        })
    }
}
