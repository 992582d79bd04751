//! The launcher and the menu by gamepad alone, through a real kernel's uinput, udev and evdev.
//! `scripts/test-player` runs this in a virtual machine, which has only its own loopback.

use evdev::uinput::VirtualDevice;
use evdev::{
    AbsInfo, AbsoluteAxisCode as Axis, AbsoluteAxisEvent, AttributeSet, BusType, InputEvent,
    InputId, KeyCode, KeyEvent, SynchronizationCode, SynchronizationEvent, UinputAbsSetup,
};
use ondine_tests::{Run, Running, Sandbox};

use self::Move::{Buttons, Push};
use super::Host;
use super::display::Display;

#[derive(Clone, Copy)]
enum Move {
    Buttons(&'static [KeyCode]),
    Push(Axis, i32),
}

const A: Move = Buttons(&[KeyCode::BTN_SOUTH]);
const B: Move = Buttons(&[KeyCode::BTN_EAST]);
/// The driver of Xbox pads gives the button marked X this code.
const X: Move = Buttons(&[KeyCode::BTN_NORTH]);
const MENU: Move =
    Buttons(&[KeyCode::BTN_TL, KeyCode::BTN_TR, KeyCode::BTN_SELECT, KeyCode::BTN_START]);
const DOWN: Move = Push(Axis::ABS_HAT0Y, 1);
const RIGHT: Move = Push(Axis::ABS_HAT0X, 1);
const STICK_DOWN: Move = Push(Axis::ABS_Y, 30_000);

/// An Xbox 360 pad.
fn plug_in() -> VirtualDevice {
    let buttons = [0x130, 0x131, 0x133, 0x134, 0x136, 0x137, 0x13a, 0x13b, 0x13c, 0x13d, 0x13e];
    let mut builder = VirtualDevice::builder()
        .and_then(|it| it.with_keys(&AttributeSet::from_iter(buttons.map(KeyCode))))
        .unwrap()
        .name("A pad")
        .input_id(InputId::new(BusType::BUS_USB, 0x045e, 0x028e, 0x0110));
    for (axes, least, most) in [
        (&[Axis::ABS_X, Axis::ABS_Y, Axis::ABS_RX, Axis::ABS_RY][..], -32768, 32767),
        (&[Axis::ABS_Z, Axis::ABS_RZ], 0, 255),
        (&[Axis::ABS_HAT0X, Axis::ABS_HAT0Y], -1, 1),
    ] {
        for &axis in axes {
            let setup = UinputAbsSetup::new(axis, AbsInfo::new(0, least, most, 0, 0, 0));
            builder = builder.with_absolute_axis(&setup).unwrap();
        }
    }
    builder.build().unwrap()
}

/// Presses and lets go in one write, so that no stall between the two makes a direction repeat.
fn make(pad: &mut VirtualDevice, moves: &[Move]) {
    for &movement in moves {
        let events = |is_down: bool| -> Vec<InputEvent> {
            let down = i32::from(is_down);
            match movement {
                Buttons(codes) => codes.iter().map(|&code| *KeyEvent::new(code, down)).collect(),
                Push(axis, value) => vec![*AbsoluteAxisEvent::new(axis, value * down)],
            }
        };
        let report = *SynchronizationEvent::new(SynchronizationCode::SYN_REPORT, 0);
        pad.emit(&[events(true), vec![report], events(false)].concat()).unwrap();
    }
}

#[test]
#[ignore = "needs uinput, udev and a loopback of its own; scripts/test-player runs it"]
fn a_gamepad_alone_pairs_plays_changes_the_rate_and_quits() {
    let sandbox = Sandbox::new();
    let display = Display::new(&sandbox, 640, 400);
    let mut pad = plug_in();
    sandbox.command("udevadm", "settle").succeeds();
    let words = "host --listen 127.0.0.1:47820 --config-dir host --pin 111111 --backend cpu --source demo --size 64x64 --fps 1";
    let _host = Host::start(&mut sandbox.ondine(words));
    let words = "play --config-dir player --backend cpu --mute --verbose";
    let mut player = display.with(sandbox.ondine(words)).start();
    player.wait_for_line("page \"no hosts\"");
    player.wait_for_line("gamepads: 1");
    // A pad's events do not queue behind the X server's, so the player must have heard of its focus.
    player.wait_for_line("the window has the focus: true");

    // The address 0 is this machine. A 1 is typed first, and erased.
    let address = [&[A, X][..], &[RIGHT; 9], &[A], &[DOWN; 4], &[A]].concat();
    let pin = [&[A; 6][..], &[STICK_DOWN; 3], &[RIGHT; 2], &[A]].concat();
    let (mut seen, mut failures) = (0, 0);
    let mut press_until = |player: &mut Running, moves: &[Move], line: &str| {
        make(&mut pad, moves);
        seen += player.wait_until(|player| {
            let output = player.output();
            // An emulated host on a busy machine may answer too late, and then the user tries again.
            if output.matches("page \"failure\"").count() > failures {
                failures += 1;
                make(&mut pad, &[A]);
            }
            Some(output[seen..].find(line)? + line.len())
        });
    };
    for (moves, page) in [(&[A][..], "address"), (&address, "pairing"), (&pin, "apps")] {
        press_until(&mut player, moves, &format!("page \"{page}\""));
    }
    press_until(&mut player, &[A], "Connected to");
    for (moves, page) in [
        (&[MENU][..], "menu"),
        (&[DOWN, A, RIGHT, RIGHT, B], "menu"),
        (&[DOWN, A], "apps"),
        (&[B], "hosts"),
    ] {
        press_until(&mut player, moves, &format!("page \"{page}\""));
    }
    let saved = String::from_utf8(sandbox.read("player/settings.toml")).unwrap();
    assert!(saved.contains("bitrate = \"10M\""), "{saved}");
    make(&mut pad, &[DOWN, DOWN, DOWN, DOWN, A]);
    assert!(player.wait().status.success());
}
