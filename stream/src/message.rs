//! The messages that travel reliably between a player and its host.
//!
//! Each is a kind and then its fields. So that a later release can add to the protocol, the parsers
//! ignore bytes after the last field, and their callers skip any message that does not parse.

use bytes::{Buf, BufMut};

use crate::sound::ChannelLayout;
use crate::{Button, Input, Key, Malformed, Pad, Rumble};

const READY: u8 = 0x01;
const LISTEN: u8 = 0x02;
const KEY: u8 = 0x10;
const BUTTON: u8 = 0x11;
const POINTER_POSITION: u8 = 0x12;
const MOUSE_MOTION: u8 = 0x13;
const WHEEL: u8 = 0x14;
const PAD: u8 = 0x15;
const RUMBLE: u8 = 0x80;

/// What a player tells its host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToHost {
    /// The player has shown a frame, so it has a decoder and can keep up with the rest.
    Ready,
    /// The player wants sound with these channels.
    Listen(ChannelLayout),
    /// The user did something.
    Input(Input),
}

impl ToHost {
    /// The message as it travels.
    pub fn to_bytes(&self) -> Vec<u8> {
        match *self {
            Self::Ready => vec![READY],
            Self::Listen(layout) => vec![LISTEN, layout as u8],
            Self::Input(input) => input_to_bytes(input),
        }
    }

    /// Reads a message.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, Malformed> {
        Ok(match bytes.try_get_u8()? {
            READY => Self::Ready,
            LISTEN => Self::Listen(ChannelLayout::parse(bytes.try_get_u8()?)?),
            kind => Self::Input(parse_input(kind, bytes)?),
        })
    }
}

fn input_to_bytes(input: Input) -> Vec<u8> {
    let mut out = Vec::new();
    match input {
        Input::Key { key, down } => {
            out.put_u8(KEY);
            out.put_u32(key.0);
            out.put_u8(down.into());
        }
        Input::Button { button, down } => out.put_slice(&[BUTTON, button as u8, down.into()]),
        Input::PointerPosition { x, y } => {
            out.put_u8(POINTER_POSITION);
            out.put_u16(x);
            out.put_u16(y);
        }
        Input::MouseMotion { right, down } => {
            out.put_u8(MOUSE_MOTION);
            out.put_i16(right);
            out.put_i16(down);
        }
        Input::Wheel { right, up } => {
            out.put_u8(WHEEL);
            out.put_i16(right);
            out.put_i16(up);
        }
        Input::Pad { index, state } => {
            out.put_slice(&[PAD, index]);
            out.put_u16(state.buttons);
            state.sticks.into_iter().for_each(|axis| out.put_i16(axis));
            out.put_slice(&state.triggers);
        }
    }
    out
}

fn parse_input(kind: u8, mut bytes: &[u8]) -> Result<Input, Malformed> {
    Ok(match kind {
        KEY => Input::Key { key: Key(bytes.try_get_u32()?), down: bytes.try_get_u8()? != 0 },
        BUTTON => {
            let number = bytes.try_get_u8()?;
            let button = Button::ALL.into_iter().find(|&button| button as u8 == number);
            let unknown = Malformed::OutOfRange { field: "button", value: number.into() };
            Input::Button { button: button.ok_or(unknown)?, down: bytes.try_get_u8()? != 0 }
        }
        POINTER_POSITION => {
            Input::PointerPosition { x: bytes.try_get_u16()?, y: bytes.try_get_u16()? }
        }
        MOUSE_MOTION => {
            Input::MouseMotion { right: bytes.try_get_i16()?, down: bytes.try_get_i16()? }
        }
        WHEEL => Input::Wheel { right: bytes.try_get_i16()?, up: bytes.try_get_i16()? },
        PAD => {
            let index = bytes.try_get_u8()?;
            let mut state = Pad { buttons: bytes.try_get_u16()?, ..Pad::default() };
            for axis in &mut state.sticks {
                *axis = bytes.try_get_i16()?;
            }
            bytes.try_copy_to_slice(&mut state.triggers)?;
            Input::Pad { index, state }
        }
        _ => return Err(Malformed::UnknownKind(kind)),
    })
}

/// What a host tells a player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToPlayer {
    /// A game makes a gamepad vibrate.
    Rumble(Rumble),
}

impl ToPlayer {
    /// The message as it travels.
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self::Rumble(Rumble { pad, strong, weak, milliseconds }) = *self;
        let mut out = vec![RUMBLE, pad];
        out.put_u16(strong);
        out.put_u16(weak);
        out.put_u16(milliseconds);
        out
    }

    /// Reads a message.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, Malformed> {
        match bytes.try_get_u8()? {
            RUMBLE => Ok(Self::Rumble(Rumble {
                pad: bytes.try_get_u8()?,
                strong: bytes.try_get_u16()?,
                weak: bytes.try_get_u16()?,
                milliseconds: bytes.try_get_u16()?,
            })),
            kind => Err(Malformed::UnknownKind(kind)),
        }
    }
}
