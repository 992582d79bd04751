//! Pads made with uinput, read as real ones are. `scripts/test-kernel` runs these in a virtual machine.

use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use evdev::uinput::VirtualDevice;
use evdev::{
    AbsInfo, AbsoluteAxisCode as Axis, AbsoluteAxisEvent, AttributeSet, BusType, EventSummary,
    FFEffectCode, FFEffectKind, InputEvent, InputId, KeyCode, KeyEvent, UInputCode, UinputAbsSetup,
};
use gilrs::MappingSource;
use ondine_stream::{Input, Pad, Rumble};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Gamepads;

const PATIENCE: Duration = Duration::from_secs(60);
/// The vendor and the product of a pad that is in gilrs's database, and of one that is not.
const XBOX_360: (u16, u16) = (0x045e, 0x028e);
const UNKNOWN: (u16, u16) = (0x1209, 0x0001);
/// The right stick's axes, and then the triggers'.
const XBOX_AXES: [Axis; 4] = [Axis::ABS_RX, Axis::ABS_RY, Axis::ABS_Z, Axis::ABS_RZ];
const ANDROID_AXES: [Axis; 4] = [Axis::ABS_Z, Axis::ABS_RZ, Axis::ABS_BRAKE, Axis::ABS_GAS];
/// What the kernel offers for any pad with motors. gilrs rumbles only a pad that has them all.
const EFFECTS: [FFEffectCode; 6] = [
    FFEffectCode::FF_RUMBLE,
    FFEffectCode::FF_PERIODIC,
    FFEffectCode::FF_SQUARE,
    FFEffectCode::FF_TRIANGLE,
    FFEffectCode::FF_SINE,
    FFEffectCode::FF_GAIN,
];

fn plug_in((vendor, product): (u16, u16), [x, y, left, right]: [Axis; 4]) -> VirtualDevice {
    let buttons = [0x130, 0x131, 0x133, 0x134, 0x136, 0x137, 0x13a, 0x13b, 0x13c, 0x13d, 0x13e];
    let mut builder = VirtualDevice::builder()
        .and_then(|it| it.with_keys(&AttributeSet::from_iter(buttons.map(KeyCode))))
        .and_then(|it| it.with_ff(&AttributeSet::from_iter(EFFECTS)))
        .unwrap()
        .with_ff_effects_max(16)
        .name("A pad")
        .input_id(InputId::new(BusType::BUS_USB, vendor, product, 0x0110));
    for (axes, least, most) in [
        (&[Axis::ABS_X, Axis::ABS_Y, x, y][..], -32768, 32767),
        (&[left, right], 0, 255),
        (&[Axis::ABS_HAT0X, Axis::ABS_HAT0Y], -1, 1),
    ] {
        for &axis in axes {
            let setup = UinputAbsSetup::new(axis, AbsInfo::new(0, least, most, 0, 0, 0));
            builder = builder.with_absolute_axis(&setup).unwrap();
        }
    }
    builder.build().unwrap()
}

#[track_caller]
fn await_state(pads: &mut Gamepads, expected: Pad) {
    let (deadline, mut last) = (Instant::now() + PATIENCE, None);
    while last != Some(Input::Pad { index: 0, state: expected }) {
        assert!(Instant::now() < deadline, "{last:?} never became {expected:?}");
        last = pads.next(Duration::from_millis(10)).or(last);
    }
}

/// Does a driver's part until the pad is unplugged: it answers each request about an effect, which
/// gilrs waits for. The motors' speeds of each upload come out of the channel.
fn drive(device: &Arc<Mutex<VirtualDevice>>) -> mpsc::Receiver<(u16, u16)> {
    let (device, (report, speeds)) = (Arc::downgrade(device), mpsc::channel());
    let answer = move |device: &mut VirtualDevice| {
        for event in device.fetch_events().unwrap().collect::<Vec<_>>() {
            match event.destructure() {
                EventSummary::UInput(request, UInputCode::UI_FF_UPLOAD, _) => {
                    let kind = device.process_ff_upload(request).unwrap().effect().kind;
                    if let FFEffectKind::Rumble { strong_magnitude, weak_magnitude } = kind {
                        report.send((strong_magnitude, weak_magnitude)).ok();
                    }
                }
                EventSummary::UInput(request, UInputCode::UI_FF_ERASE, _) => {
                    device.process_ff_erase(request).unwrap();
                }
                _ => {}
            }
        }
    };
    std::thread::spawn(move || {
        while let Some(device) = device.upgrade() {
            let mut device = device.lock().unwrap();
            if poll(&mut [PollFd::new(&*device, PollFlags::IN)], Some(&Timespec::default()))
                == Ok(1)
            {
                answer(&mut device);
            }
            drop(device);
            std::thread::sleep(Duration::from_millis(5));
        }
    });
    speeds
}

#[test]
#[ignore = "needs uinput and udev; scripts/test-kernel runs it"]
fn known_and_unknown_pads_read_alike_and_rumble() {
    for (identity, axes) in [(XBOX_360, XBOX_AXES), (UNKNOWN, XBOX_AXES), (UNKNOWN, ANDROID_AXES)] {
        let device = Arc::new(Mutex::new(plug_in(identity, axes)));
        let emit = |events: &[InputEvent]| device.lock().unwrap().emit(events).unwrap();
        let speeds = drive(&device);
        assert!(Command::new("udevadm").arg("settle").status().unwrap().success());
        let mut pads = Gamepads::open().unwrap();
        assert_eq!(
            pads.present().collect::<Vec<_>>(),
            [Input::Pad { index: 0, state: Pad::default() }]
        );
        let source = pads.gilrs.gamepads().next().unwrap().1.mapping_source();
        assert_eq!(source == MappingSource::SdlMappings, identity == XBOX_360);

        let axis = |axis, value| -> InputEvent { *AbsoluteAxisEvent::new(axis, value) };
        let x_button = *KeyEvent::new(KeyCode::BTN_NORTH, 1);
        let moves = axes.into_iter().zip([32767, 5000, 128, 255]).map(|(code, to)| axis(code, to));
        let others = [x_button, axis(Axis::ABS_HAT0Y, -1), axis(Axis::ABS_X, 100)];
        emit(&moves.chain(others).collect::<Vec<_>>());
        let (west, up) = (1 << 2, 1 << 11);
        let moved = Pad { buttons: west | up, sticks: [100, 0, 32767, 5000], triggers: [128, 255] };
        await_state(&mut pads, moved);
        emit(&[axis(Axis::ABS_X, 101), axis(axes[3], 0), axis(Axis::ABS_HAT0Y, 0)]);
        await_state(
            &mut pads,
            Pad { buttons: west, sticks: [101, 0, 32767, 5000], triggers: [128, 0] },
        );

        pads.rumble(Rumble { pad: 0, strong: 0xffff, weak: 0x4000, milliseconds: 0 });
        let mut speeds = std::iter::from_fn(|| speeds.recv_timeout(PATIENCE).ok());
        assert_eq!(speeds.find(|&it| it != (0, 0)), Some((0xffff, 0x4000)));
        drop(device);
        await_state(&mut pads, Pad::default());
    }
}
