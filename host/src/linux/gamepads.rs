//! Virtual gamepads that pass for Xbox 360 controllers, which every game has a mapping for.

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, Weak};

use evdev::uinput::VirtualDevice;
use evdev::{
    AbsInfo, AbsoluteAxisCode as Axis, AbsoluteAxisEvent, AttributeSet, BusType, EventSummary,
    FFEffectCode, FFEffectData, FFEffectKind, InputEvent, InputId, KeyCode, KeyEvent, UInputCode,
    UinputAbsSetup,
};
use ondine_stream::{Input, MAX_PADS, Pad, Rumble};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::input::Injector;
use crate::{Error, VirtualDevices, lock};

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
/// What the real pad offers. Some games use waves, and some take a pad without them to have no motors.
const EFFECTS: [FFEffectCode; 6] = [
    FFEffectCode::FF_RUMBLE,
    FFEffectCode::FF_PERIODIC,
    FFEffectCode::FF_SQUARE,
    FFEffectCode::FF_TRIANGLE,
    FFEffectCode::FF_SINE,
    FFEffectCode::FF_GAIN,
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
        lock(device).emit(&events(state))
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
        .with_ff(&AttributeSet::from_iter(EFFECTS))?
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
    let mut motors = Motors { pad, effects: HashMap::new(), playing: None, gain: u16::MAX };
    loop {
        let ready =
            poll(&mut [PollFd::new(readable, PollFlags::IN)], Some(&UNPLUG_POLL_INTERVAL)) == Ok(1);
        let Some(device) = device.upgrade() else { return Ok(()) };
        if !ready {
            continue;
        }
        let mut device = lock(&device);
        let events: Vec<_> = device.fetch_events()?.collect();
        for event in events {
            let has_changed = match event.destructure() {
                EventSummary::UInput(request, UInputCode::UI_FF_UPLOAD, _) => {
                    let upload = device.process_ff_upload(request)?;
                    let id = upload.effect_id() as u16;
                    motors.effects.insert(id, upload.effect());
                    motors.playing == Some(id)
                }
                // The kernel stops an effect before it erases it.
                EventSummary::UInput(request, UInputCode::UI_FF_ERASE, _) => {
                    motors.effects.remove(&(device.process_ff_erase(request)?.effect_id() as u16));
                    false
                }
                EventSummary::ForceFeedback(_, FFEffectCode::FF_GAIN, gain) => {
                    motors.gain = gain.try_into().unwrap_or(u16::MAX);
                    // An effect with a length may be over, and sending it would start it again.
                    motors.effect().is_some_and(|effect| effect.replay.length == 0)
                }
                EventSummary::ForceFeedback(_, FFEffectCode(id), 0) => {
                    motors.playing.take_if(|playing| *playing == id).is_some()
                }
                EventSummary::ForceFeedback(_, FFEffectCode(id), _)
                    if motors.effects.contains_key(&id) =>
                {
                    motors.playing = Some(id);
                    true
                }
                _ => false,
            };
            if has_changed {
                send_rumble(motors.rumble());
            }
        }
    }
}

/// What a game has asked of one pad's motors.
struct Motors {
    pad: u8,
    effects: HashMap<u16, FFEffectData>,
    /// The effect that was started last, unless it has been stopped.
    playing: Option<u16>,
    /// Scales every effect, where 65,535 is in full.
    gain: u16,
}

impl Motors {
    fn effect(&self) -> Option<&FFEffectData> {
        self.effects.get(&self.playing?)
    }

    fn rumble(&self) -> Rumble {
        let speeds = match self.effect().map(|effect| effect.kind) {
            Some(FFEffectKind::Rumble { strong_magnitude, weak_magnitude }) => {
                [strong_magnitude, weak_magnitude]
            }
            // Motors cannot follow a wave, so both run at its amplitude, as on the real pad.
            Some(FFEffectKind::Periodic { magnitude, .. }) => {
                [magnitude.unsigned_abs().saturating_mul(2); 2]
            }
            _ => [0; 2],
        };
        let scale = |speed| (u32::from(speed) * u32::from(self.gain) / u32::from(u16::MAX)) as u16;
        let [strong, weak] = speeds.map(scale);
        let milliseconds = self.effect().map_or(0, |effect| effect.replay.length);
        Rumble { pad: self.pad, strong, weak, milliseconds }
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
