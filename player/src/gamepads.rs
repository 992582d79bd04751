//! Reading this machine's gamepads, and running their rumble motors.

use std::time::{Duration, Instant};

use gilrs::ff::{BaseEffect, BaseEffectType, Effect, EffectBuilder};
use gilrs::{Axis, Button, EventType, Gamepad, GamepadId, Gilrs};
use ondine_stream::{Input, MAX_PADS, Pad, Rumble};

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
/// In the order of [`Pad::sticks`], each with the sign that makes it count right or down.
const STICKS: [(Axis, f32); 4] = [
    (Axis::LeftStickX, 1.0),
    (Axis::LeftStickY, -1.0),
    (Axis::RightStickX, 1.0),
    (Axis::RightStickY, -1.0),
];

pub struct Gamepads {
    gilrs: Gilrs,
    slots: [Option<Slot>; MAX_PADS],
}

struct Slot {
    id: GamepadId,
    rumbling: Option<RunningEffect>,
}

struct RunningEffect {
    /// The motors stop when this is dropped.
    _effect: Effect,
    /// When that is due, unless it lasts until the next request.
    end: Option<Instant>,
}

impl Gamepads {
    pub fn open() -> Option<Self> {
        let gilrs =
            Gilrs::new().inspect_err(|error| tracing::debug!("no gamepads: {error}")).ok()?;
        let real = gilrs.gamepads().filter(|(_, pad)| pad.os_name() != ondine_stream::PAD_NAME);
        let mut present = real.map(|(id, _)| Slot { id, rumbling: None });
        let slots = std::array::from_fn(|_| present.next());
        Some(Self { gilrs, slots })
    }

    /// A pad at rest for each one here, which plugs it in at the host before a game looks for it.
    pub fn present(&self) -> impl Iterator<Item = Input> {
        let taken = (0..).zip(&self.slots).filter(|(_, slot)| slot.is_some());
        taken.map(|(index, _)| Input::Pad { index, state: Pad::default() })
    }

    /// Waits up to `timeout` for a pad to change.
    pub fn next(&mut self, timeout: Duration) -> Option<Input> {
        for slot in self.slots.iter_mut().flatten() {
            slot.rumbling.take_if(|effect| effect.end.is_some_and(|end| end <= Instant::now()));
        }
        let event = self.gilrs.next_event_blocking(Some(timeout))?;
        let known = self
            .slots
            .iter()
            .position(|slot| slot.as_ref().is_some_and(|slot| slot.id == event.id));
        if event.event == EventType::Disconnected {
            self.slots[known?] = None;
            return Some(Input::Pad { index: known? as u8, state: Pad::default() });
        }
        let pad = self.gilrs.gamepad(event.id);
        // A host on this machine would have its own pads sent back to it, without end.
        if pad.os_name() == ondine_stream::PAD_NAME {
            return None;
        }
        let index = known.or_else(|| self.slots.iter().position(Option::is_none))?;
        self.slots[index].get_or_insert(Slot { id: event.id, rumbling: None });
        Some(Input::Pad { index: index as u8, state: state(&pad) })
    }

    pub fn rumble(&mut self, Rumble { pad, strong, weak, milliseconds }: Rumble) {
        let Some(Some(slot)) = self.slots.get_mut(usize::from(pad)) else { return };
        slot.rumbling = None;
        if (strong, weak) == (0, 0) {
            return;
        }
        let motor = |kind| BaseEffect { kind, ..BaseEffect::default() };
        let effect = EffectBuilder::new()
            .add_effect(motor(BaseEffectType::Strong { magnitude: strong }))
            .add_effect(motor(BaseEffectType::Weak { magnitude: weak }))
            .gamepads(&[slot.id])
            .finish(&mut self.gilrs);
        let end =
            (milliseconds > 0).then(|| Instant::now() + Duration::from_millis(milliseconds.into()));
        // Many pads have no motors.
        slot.rumbling = effect
            .ok()
            .filter(|effect| effect.play().is_ok())
            .map(|_effect| RunningEffect { _effect, end });
    }

    pub fn stop_rumbling(&mut self) {
        self.slots.iter_mut().flatten().for_each(|slot| slot.rumbling = None);
    }
}

fn state(pad: &Gamepad<'_>) -> Pad {
    let trigger = |button| (pad.button_data(button).map_or(0.0, |data| data.value()) * 255.0) as u8;
    Pad {
        buttons: (0..)
            .zip(BUTTONS)
            .map(|(bit, button)| u16::from(pad.is_pressed(button)) << bit)
            .sum(),
        sticks: STICKS.map(|(axis, sign)| (pad.value(axis) * sign * 32767.0) as i16),
        triggers: [Button::LeftTrigger2, Button::RightTrigger2].map(trigger),
    }
}
