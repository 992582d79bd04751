//! Which of a gamepad's controls is which.

use gilrs::{Axis, Button, Gamepad, MappingSource};
use ondine_stream::Pad;

/// In the order of [`Pad::buttons`].
const BUTTONS: [Button; 15] = [
    Button::South,
    Button::East,
    Button::West,
    Button::North,
    Button::LeftTrigger,
    Button::RightTrigger,
    Button::Select,
    Button::Start,
    Button::Mode,
    Button::LeftThumb,
    Button::RightThumb,
    Button::DPadUp,
    Button::DPadDown,
    Button::DPadLeft,
    Button::DPadRight,
];
/// The vendors whose Linux drivers name the four buttons by their places: Sony and Nintendo.
const POSITIONAL_VENDORS: [u16; 2] = [0x054c, 0x057e];
/// gilrs's numbers for evdev's `ABS_BRAKE` and `ABS_GAS`, for which it has no names.
const BRAKE_AND_GAS: [u32; 2] = [0x3_000a, 0x3_0009];

/// The whole state of `pad`.
pub fn read(pad: &Gamepad<'_>) -> Pad {
    let mut buttons = BUTTONS;
    let mut right_stick = [pad.value(Axis::RightStickX), -pad.value(Axis::RightStickY)];
    let mut triggers = [Button::LeftTrigger2, Button::RightTrigger2]
        .map(|button| pad.button_data(button).map_or(0.0, |data| data.value()));
    // For a pad that its database lacks, gilrs assumes the layout of the kernel's documentation,
    // which most drivers do not follow.
    if cfg!(target_os = "linux") && pad.mapping_source() != MappingSource::SdlMappings {
        // They report the button marked X, on the left, as `BTN_X`, which is the same code as north.
        if !pad.vendor_id().is_some_and(|vendor| POSITIONAL_VENDORS.contains(&vendor)) {
            buttons.swap(2, 3);
        }
        // The Z axes are the triggers of an Xbox pad, and the right stick of one made for Android.
        let z_axes =
            [Axis::LeftZ, Axis::RightZ].map(|axis| pad.axis_data(axis).map(|it| it.value()));
        let has_right_stick = pad.axis_code(Axis::RightStickX).is_some();
        if !has_right_stick {
            right_stick = z_axes.map(|value| value.unwrap_or(0.0));
        }
        for ((trigger, z_axis), code) in triggers.iter_mut().zip(z_axes).zip(BRAKE_AND_GAS) {
            let pedal = pad.state().axes().find(|(axis, _)| axis.into_u32() == code);
            let travel = pedal.map(|(_, data)| data.value()).or(z_axis.filter(|_| has_right_stick));
            // An axis rests at -1, and has no value until it first moves.
            *trigger = travel.map_or(*trigger, |travel| (travel + 1.0) / 2.0);
        }
    }
    let sticks =
        [pad.value(Axis::LeftStickX), -pad.value(Axis::LeftStickY), right_stick[0], right_stick[1]];
    Pad {
        buttons: (0..).zip(buttons).map(|(bit, it)| u16::from(pad.is_pressed(it)) << bit).sum(),
        sticks: sticks.map(|value| (value * f32::from(i16::MAX)) as i16),
        triggers: triggers.map(|value| (value * f32::from(u8::MAX)) as u8),
    }
}
