//! The bytes of the messages that carry input.

use bytes::{Buf, BufMut};

use crate::{Button, Input, Key, Malformed, Pad};

const KEY: u8 = 0x10;
const BUTTON: u8 = 0x11;
const POINTER_POSITION: u8 = 0x12;
const MOUSE_MOTION: u8 = 0x13;
const WHEEL: u8 = 0x14;
const PAD: u8 = 0x15;

pub(super) fn write(input: Input, out: &mut Vec<u8>) {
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
}

pub(super) fn read(kind: u8, mut bytes: &[u8]) -> Result<Input, Malformed> {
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
