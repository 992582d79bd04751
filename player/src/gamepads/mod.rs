//! Reading this machine's gamepads, and running their rumble motors.

mod layout;
#[cfg(all(test, target_os = "linux"))]
mod real_kernel_tests;

use std::time::{Duration, Instant};

use gilrs::ev::filter::{Filter, axis_dpad_to_button};
use gilrs::ff::{BaseEffect, BaseEffectType, Effect, EffectBuilder};
use gilrs::{EventType, GamepadId, Gilrs, GilrsBuilder};
use ondine_stream::{Input, MAX_PADS, Pad, Rumble};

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
        // The default filters drop small moves and add a dead zone, to which the game adds its own.
        let builder = GilrsBuilder::new().with_default_filters(false).set_update_state(false);
        let gilrs =
            builder.build().inspect_err(|error| tracing::debug!("no gamepads: {error}")).ok()?;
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
        let event = self.gilrs.next_event_blocking(Some(timeout));
        let event =
            event.filter_ev(&axis_dpad_to_button, &mut self.gilrs).filter(|it| !it.is_dropped())?;
        self.gilrs.update(&event);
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
        Some(Input::Pad { index: index as u8, state: layout::read(&pad) })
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
