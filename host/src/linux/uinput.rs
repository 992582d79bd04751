//! A virtual keyboard and mouse, which any Wayland compositor takes for real ones.

use std::io;

use evdev::uinput::VirtualDevice;
use evdev::{
    AbsInfo, AbsoluteAxisCode as Absolute, AbsoluteAxisEvent, AttributeSet, InputEvent, KeyCode,
    KeyEvent, RelativeAxisCode as Relative, RelativeAxisEvent, UinputAbsSetup,
};
use ondine_stream::{Input, Key};

use crate::input::{Injector, Notches};
use crate::{Error, VirtualDevices};

/// In the order of [`ondine_stream::Button::ALL`].
const BUTTONS: [KeyCode; 5] = [
    KeyCode::BTN_LEFT,
    KeyCode::BTN_RIGHT,
    KeyCode::BTN_MIDDLE,
    KeyCode::BTN_SIDE,
    KeyCode::BTN_EXTRA,
];
const RELATIVE_AXES: [Relative; 6] = [
    Relative::REL_X,
    Relative::REL_Y,
    Relative::REL_HWHEEL,
    Relative::REL_WHEEL,
    Relative::REL_HWHEEL_HI_RES,
    Relative::REL_WHEEL_HI_RES,
];

/// Whether this user may make virtual devices.
pub fn check(devices: VirtualDevices) -> Result<(), Error> {
    VirtualDevice::builder().map(drop).map_err(|cause| Error::Uinput { devices, cause })
}

/// libinput gives a device one role, so each role has its own.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Keyboard,
    Mouse,
    AbsolutePointer,
}

pub struct KeyboardAndMouse {
    /// In the order of [`Role`].
    devices: [VirtualDevice; 3],
    notches: Notches,
}

impl KeyboardAndMouse {
    pub fn new() -> Result<Self, Error> {
        Ok(Self { devices: create().map_err(failure)?, notches: Notches::default() })
    }
}

impl Injector for KeyboardAndMouse {
    fn inject(&mut self, input: Input) -> Result<(), Error> {
        let Some((role, events)) = translate(input, &mut self.notches) else { return Ok(()) };
        self.devices[role as usize].emit(&events).map_err(failure)
    }
}

fn failure(cause: io::Error) -> Error {
    Error::Uinput { devices: VirtualDevices::KeyboardAndMouse, cause }
}

fn create() -> io::Result<[VirtualDevice; 3]> {
    let is_allowed = |key| Input::Key { key, down: true }.is_valid();
    // Codes from the first button's on are not a keyboard's.
    let codes = 0..KeyCode::BTN_0.code();
    let keys = codes.filter(|&code| Key::from_evdev(code).is_some_and(is_allowed)).map(KeyCode);
    let buttons = AttributeSet::from_iter(BUTTONS);
    let axis = |code| UinputAbsSetup::new(code, AbsInfo::new(0, 0, u16::MAX.into(), 0, 0, 0));
    let named = |name| VirtualDevice::builder().map(|builder| builder.name(name));
    Ok([
        named("Ondine keyboard")?.with_keys(&AttributeSet::from_iter(keys))?.build()?,
        named("Ondine mouse")?
            .with_keys(&buttons)?
            .with_relative_axes(&AttributeSet::from_iter(RELATIVE_AXES))?
            .build()?,
        // Without buttons, udev would not class it as a pointer. With any but these three, the kernel
        // takes it for a joystick, and games then take it for the first player's pad.
        named("Ondine pointer")?
            .with_keys(&AttributeSet::from_iter(BUTTONS.into_iter().take(3)))?
            .with_absolute_axis(&axis(Absolute::ABS_X))?
            .with_absolute_axis(&axis(Absolute::ABS_Y))?
            .build()?,
    ])
}

fn translate(input: Input, notches: &mut Notches) -> Option<(Role, Vec<InputEvent>)> {
    let press = |code, down: bool| vec![*KeyEvent::new(code, down.into())];
    let relative = |values: [i32; 6]| {
        let moved = RELATIVE_AXES.into_iter().zip(values).filter(|&(_, value)| value != 0);
        moved.map(|(axis, value)| *RelativeAxisEvent::new(axis, value)).collect()
    };
    Some(match input {
        Input::Key { key, down } => (Role::Keyboard, press(KeyCode(key.to_evdev()?), down)),
        Input::Button { button, down } => (Role::Mouse, press(BUTTONS[button as usize - 1], down)),
        Input::MouseMotion { right, down } => {
            (Role::Mouse, relative([right.into(), down.into(), 0, 0, 0, 0]))
        }
        Input::Wheel { right, up } => {
            let [across, along] = notches.turn([right, up]);
            (Role::Mouse, relative([0, 0, across, along, right.into(), up.into()]))
        }
        Input::PointerPosition { x, y } => {
            let axes = [(Absolute::ABS_X, x), (Absolute::ABS_Y, y)];
            let events = axes.map(|(axis, value)| *AbsoluteAxisEvent::new(axis, value.into()));
            (Role::AbsolutePointer, events.into())
        }
        Input::Pad { .. } => return None,
    })
}

#[cfg(test)]
mod tests {
    use ondine_stream::Button;

    use super::*;

    #[test]
    fn input_becomes_the_kernels_events() {
        let mut notches = Notches::default();
        let mut check = |input, role, expected: &[(u16, u16, i32)]| {
            let (device, events) = translate(input, &mut notches).unwrap();
            let events =
                events.iter().map(|event| (event.event_type().0, event.code(), event.value()));
            assert_eq!((device, &events.collect::<Vec<_>>()[..]), (role, expected));
        };
        check(Input::Key { key: Key(0x07_001a), down: true }, Role::Keyboard, &[(1, 17, 1)]);
        check(Input::Button { button: Button::Right, down: false }, Role::Mouse, &[(1, 0x111, 0)]);
        check(Input::MouseMotion { right: -3, down: 4 }, Role::Mouse, &[(2, 0, -3), (2, 1, 4)]);
        check(
            Input::PointerPosition { x: 5, y: 6 },
            Role::AbsolutePointer,
            &[(3, 0, 5), (3, 1, 6)],
        );
        check(Input::Wheel { right: 0, up: 60 }, Role::Mouse, &[(2, 11, 60)]);
        check(Input::Wheel { right: 0, up: 60 }, Role::Mouse, &[(2, 8, 1), (2, 11, 60)]);
    }
}
