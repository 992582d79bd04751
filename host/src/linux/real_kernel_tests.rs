//! Input through uinput, read back through evdev as a compositor or a game would.
//! `scripts/test-kernel` runs these in a virtual machine.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use evdev::{
    Device, EventType, FFEffectData, FFEffectKind, FFEnvelope, FFReplay, FFTrigger, FFWaveform,
};
use ondine_stream::{Button, Input, Key, PAD_NAME, Pad, Rumble};
use ondine_tests::eventually;

use super::gamepads::Gamepads;
use super::uinput::KeyboardAndMouse;
use crate::input::Injector;

const PATIENCE: Duration = Duration::from_secs(60);

fn find(name: &str) -> Option<Device> {
    evdev::enumerate().map(|(_, device)| device).find(|device| device.name() == Some(name))
}

fn open(name: &str) -> Device {
    let device = eventually(|| find(name));
    device.set_nonblocking(true).unwrap();
    device
}

/// The type, code and value of each event that waits. The kernel queues them before uinput returns.
fn events(device: &mut Device) -> Vec<(u16, u16, i32)> {
    let events = device.fetch_events().unwrap();
    let events = events.filter(|event| event.event_type() != EventType::SYNCHRONIZATION);
    events.map(|event| (event.event_type().0, event.code(), event.value())).collect()
}

#[test]
#[ignore = "needs uinput; scripts/test-kernel runs it"]
fn keys_and_mouse_read_back() {
    let mut injector = KeyboardAndMouse::new().unwrap();
    let mut devices = ["Ondine keyboard", "Ondine mouse", "Ondine pointer"].map(open);
    let key = |usage, down| Input::Key { key: Key(usage), down };
    for (input, device, expected) in [
        (key(0x07_001a, true), 0, &[(1, 17, 1)][..]),
        (key(0x07_001a, false), 0, &[(1, 17, 0)]),
        (key(0x07_00e3, true), 0, &[(1, 125, 1)]),
        (Input::Button { button: Button::Left, down: true }, 1, &[(1, 0x110, 1)]),
        (Input::Button { button: Button::Forward, down: true }, 1, &[(1, 0x114, 1)]),
        (Input::MouseMotion { right: -3, down: 4 }, 1, &[(2, 0, -3), (2, 1, 4)]),
        (Input::Wheel { right: 0, up: -120 }, 1, &[(2, 8, -1), (2, 11, -120)]),
        (Input::PointerPosition { x: 65535, y: 6 }, 2, &[(3, 0, 65535), (3, 1, 6)]),
    ] {
        injector.inject(input).unwrap();
        assert_eq!(events(&mut devices[device]), expected, "{input:?}");
    }
}

#[test]
#[ignore = "needs uinput; scripts/test-kernel runs it"]
fn a_pad_is_the_first_joystick_and_reads_back_and_rumbles() {
    let _made_first = KeyboardAndMouse::new().unwrap();
    let (send, rumbles) = mpsc::channel();
    let mut pads = Gamepads::new(Arc::new(move |rumble| send.send(rumble).unwrap()));
    let mut set = |state| pads.inject(Input::Pad { index: 1, state }).unwrap();
    set(Pad::default());
    let mut pad = open(PAD_NAME);
    let first_joystick = std::fs::read_to_string("/sys/class/input/js0/device/name").unwrap();
    assert_eq!(first_joystick.trim(), PAD_NAME);

    let (south, west, up) = (1, 1 << 2, 1 << 11);
    set(Pad { buttons: south | west | up, sticks: [1, -32768, 32767, 0], triggers: [0, 255] });
    let buttons = [(1, 0x130, 1), (1, 0x133, 1)];
    let axes = [(3, 0, 1), (3, 1, -32768), (3, 3, 32767), (3, 5, 255), (3, 0x11, -1)];
    assert_eq!(events(&mut pad), [&buttons[..], &axes].concat());

    let effect = |strong_magnitude| FFEffectData {
        direction: 0,
        trigger: FFTrigger::default(),
        replay: FFReplay { length: 250, delay: 0 },
        kind: FFEffectKind::Rumble { strong_magnitude, weak_magnitude: 0x4000 },
    };
    let rumble = |strong| Ok(Rumble { pad: 1, strong, weak: 0x4000, milliseconds: 250 });
    let mut uploaded = pad.upload_ff_effect(effect(0xffff)).unwrap();
    uploaded.play(1).unwrap();
    assert_eq!(rumbles.recv_timeout(PATIENCE), rumble(0xffff));
    uploaded.update(effect(0x8000)).unwrap();
    assert_eq!(rumbles.recv_timeout(PATIENCE), rumble(0x8000));
    // A game that quits in mid-rumble erases its effect without stopping it.
    drop(uploaded);
    assert_eq!(rumbles.recv_timeout(PATIENCE), Ok(Rumble { pad: 1, ..Rumble::default() }));

    let envelope = FFEnvelope { attack_length: 0, attack_level: 0, fade_length: 0, fade_level: 0 };
    let kind = FFEffectKind::Periodic {
        waveform: FFWaveform::Sine,
        period: 10,
        magnitude: -0x4000,
        offset: 0,
        phase: 0,
        envelope,
    };
    pad.set_ff_gain(0x8000).unwrap();
    let mut wave = pad.upload_ff_effect(FFEffectData { kind, ..effect(0) }).unwrap();
    wave.play(1).unwrap();
    assert_eq!(rumbles.recv_timeout(PATIENCE), rumble(0x4000));
    drop(wave);

    drop(pads);
    eventually(|| find(PAD_NAME).is_none().then_some(()));
}
