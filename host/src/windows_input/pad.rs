//! A gamepad's state as an Xbox 360 controller reports it.

use ondine_stream::Pad;

/// The bits of XInput's `wButtons`, in the order of [`Pad::buttons`].
const BUTTONS: [u16; 15] = [
    0x1000, // A
    0x2000, // B
    0x4000, // X
    0x8000, // Y
    0x0100, // left shoulder
    0x0200, // right shoulder
    0x0020, // Back
    0x0010, // Start
    0x0400, // Guide
    0x0040, // left stick
    0x0080, // right stick
    0x0001, // up
    0x0002, // down
    0x0004, // left
    0x0008, // right
];

pub fn xinput_buttons(pad: Pad) -> u16 {
    let held = BUTTONS.into_iter().enumerate().filter(|(bit, _)| pad.buttons >> bit & 1 != 0);
    held.map(|(_, button)| button).sum()
}

/// XInput counts a stick's deflection upwards.
pub fn xinput_sticks(pad: Pad) -> [i16; 4] {
    let [left_x, left_y, right_x, right_y] = pad.sticks;
    [left_x, left_y.saturating_neg(), right_x, right_y.saturating_neg()]
}

#[test]
fn a_state_becomes_the_report_of_an_xbox_pad() {
    let (west, start, up, unknown) = (1 << 2, 1 << 7, 1 << 11, 1 << 15);
    let buttons = west | start | up | unknown;
    let pad = Pad { buttons, sticks: [-5, i16::MIN, 7, i16::MAX], triggers: [0; 2] };
    assert_eq!(xinput_buttons(pad), 0x4011);
    assert_eq!(xinput_sticks(pad), [-5, 32767, 7, -32767]);
    assert_eq!(xinput_buttons(Pad { buttons: u16::MAX, ..pad }), 0xf7ff, "each has its own bit");
}
