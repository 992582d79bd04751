//! Virtual gamepads that pass for Xbox 360 controllers, which every game has a mapping for.

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use evdev::uinput::VirtualDevice;
use evdev::{
    AbsInfo, AbsoluteAxisCode as Axis, AbsoluteAxisEvent, AttributeSet, BusType, EventSummary,
    FFEffectCode, FFEffectKind, InputEvent, InputId, KeyCode, KeyEvent, UInputCode, UinputAbsSetup,
};
use ondine_stream::{Input, MAX_PADS, Pad, Rumble};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::input::Injector;
use crate::{Error, VirtualDevices};

/// In the order of [`Pad::buttons`]. The real pad's driver calls its west button north, and the reverse.
const BUTTONS: [KeyCode; 11] = [
    KeyCode::BTN_SOUTH,
    KeyCode::BTN_EAST,
    KeyCode::BTN_NORTH,
    KeyCode::BTN_WEST,
    KeyCode::BTN_TL,
    KeyCode::BTN_TR,
    KeyCode::BTN_SELECT,
    KeyCode::BTN_START,
    KeyCode::BTN_MODE,
    KeyCode::BTN_THUMBL,
    KeyCode::BTN_THUMBR,
];
const STICK: RangeInclusive<i32> = -32768..=32767;
const TRIGGER: RangeInclusive<i32> = 0..=255;
const D_PAD: RangeInclusive<i32> = -1..=1;
/// The sticks, the triggers and the D-pad, each with its range.
const AXES: [(Axis, RangeInclusive<i32>); 8] = [
    (Axis::ABS_X, STICK),
    (Axis::ABS_Y, STICK),
    (Axis::ABS_RX, STICK),
    (Axis::ABS_RY, STICK),
    (Axis::ABS_Z, TRIGGER),
    (Axis::ABS_RZ, TRIGGER),
    (Axis::ABS_HAT0X, D_PAD),
    (Axis::ABS_HAT0Y, D_PAD),
];
// The USB identity of a wired Xbox 360 controller, by which games choose their mapping.
const VENDOR_MICROSOFT: u16 = 0x045e;
const PRODUCT_XBOX_360: u16 = 0x028e;
const PRODUCT_VERSION: u16 = 0x0110;
/// How often the rumble thread checks whether its pad has been unplugged.
const UNPLUG_POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
/// How many force-feedback effects a game may upload. The real pad's driver allows as many.
const MAX_EFFECTS: u32 = 16;

type SendRumble = Arc<dyn Fn(Rumble) + Send + Sync>;

/// One player's gamepads, each plugged in when it is first mentioned.
pub struct Gamepads {
    devices: [Option<Arc<Mutex<VirtualDevice>>>; MAX_PADS],
    send_rumble: SendRumble,
}

impl Gamepads {
    pub fn new(send_rumble: SendRumble) -> Self {
        Self { devices: Default::default(), send_rumble }
    }

    fn update(&mut self, index: u8, state: Pad) -> io::Result<()> {
        let device = match &mut self.devices[usize::from(index)] {
            Some(device) => device,
            empty => {
                let device = create()?;
                let readable = device.as_fd().try_clone_to_owned()?;
                let device = Arc::new(Mutex::new(device));
                let (weak, send_rumble) = (Arc::downgrade(&device), self.send_rumble.clone());
                std::thread::spawn(move || {
                    if let Err(error) = relay_rumble(index, &weak, &readable, &*send_rumble) {
                        tracing::warn!("gamepad {index} will not rumble: {error}");
                    }
                });
                empty.insert(device)
            }
        };
        device.lock().unwrap_or_else(PoisonError::into_inner).emit(&events(state))
    }
}

impl Injector for Gamepads {
    fn inject(&mut self, input: Input) -> Result<(), Error> {
        let Input::Pad { index, state } = input else { return Ok(()) };
        self.update(index, state)
            .map_err(|cause| Error::Uinput { devices: VirtualDevices::Gamepads, cause })
    }
}

fn create() -> io::Result<VirtualDevice> {
    let mut builder = VirtualDevice::builder()?
        .name(ondine_stream::PAD_NAME)
        .input_id(InputId::new(
            BusType::BUS_USB,
            VENDOR_MICROSOFT,
            PRODUCT_XBOX_360,
            PRODUCT_VERSION,
        ))
        .with_keys(&AttributeSet::from_iter(BUTTONS))?
        .with_ff(&AttributeSet::from_iter([FFEffectCode::FF_RUMBLE]))?
        .with_ff_effects_max(MAX_EFFECTS);
    for (axis, range) in AXES {
        let setup =
            UinputAbsSetup::new(axis, AbsInfo::new(0, *range.start(), *range.end(), 0, 0, 0));
        builder = builder.with_absolute_axis(&setup)?;
    }
    builder.build()
}

/// The whole state, of which the kernel passes on only what changed.
fn events(pad: Pad) -> Vec<InputEvent> {
    let bit = |index: usize| i32::from(pad.buttons >> index & 1);
    let [up, down, left, right] = std::array::from_fn(|index| bit(BUTTONS.len() + index));
    let values = pad.sticks.map(i32::from).into_iter().chain(pad.triggers.map(i32::from));
    let axes = AXES.into_iter().zip(values.chain([right - left, down - up]));
    let buttons =
        BUTTONS.into_iter().enumerate().map(|(index, code)| *KeyEvent::new(code, bit(index)));
    buttons.chain(axes.map(|((axis, _), value)| *AbsoluteAxisEvent::new(axis, value))).collect()
}

/// Answers a game's requests until the pad is unplugged. The game blocks until each is
/// answered, so this has a thread of its own.
fn relay_rumble(
    pad: u8,
    device: &Weak<Mutex<VirtualDevice>>,
    readable: &OwnedFd,
    send_rumble: &dyn Fn(Rumble),
) -> io::Result<()> {
    let stop = Rumble { pad, ..Rumble::default() };
    let mut effects = HashMap::new();
    let mut playing = None;
    loop {
        let ready =
            poll(&mut [PollFd::new(readable, PollFlags::IN)], Some(&UNPLUG_POLL_INTERVAL)) == Ok(1);
        let Some(device) = device.upgrade() else { return Ok(()) };
        if !ready {
            continue;
        }
        let mut device = device.lock().unwrap_or_else(PoisonError::into_inner);
        let events: Vec<_> = device.fetch_events()?.collect();
        for event in events {
            match event.destructure() {
                EventSummary::UInput(request, UInputCode::UI_FF_UPLOAD, _) => {
                    let upload = device.process_ff_upload(request)?;
                    let (id, effect) = (upload.effect_id() as u16, upload.effect());
                    if let FFEffectKind::Rumble { strong_magnitude: strong, weak_magnitude: weak } =
                        effect.kind
                    {
                        let rumble =
                            Rumble { pad, strong, weak, milliseconds: effect.replay.length };
                        effects.insert(id, rumble);
                        if playing == Some(id) {
                            send_rumble(rumble);
                        }
                    }
                }
                EventSummary::UInput(request, UInputCode::UI_FF_ERASE, _) => {
                    effects.remove(&(device.process_ff_erase(request)?.effect_id() as u16));
                }
                EventSummary::ForceFeedback(_, FFEffectCode(id), 0) if playing == Some(id) => {
                    playing = None;
                    send_rumble(stop);
                }
                EventSummary::ForceFeedback(_, FFEffectCode(id), 1..)
                    if effects.contains_key(&id) =>
                {
                    playing = Some(id);
                    send_rumble(effects[&id]);
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_becomes_the_events_of_an_xbox_pad() {
        let (west, up) = (1 << 2, 1 << 11);
        let pad = Pad { buttons: west | up, sticks: [0, -5, 7, 0], triggers: [0, 255] };
        let moved = events(pad).into_iter().filter(|event| event.value() != 0);
        let moved: Vec<_> = moved.map(|event| (event.code(), event.value())).collect();
        assert_eq!(moved, [(0x133, 1), (0x01, -5), (0x03, 7), (0x05, 255), (0x11, -1)]);
    }
}
