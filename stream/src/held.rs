//! Tracking what the user holds down, so that no key is left pressed on the host.

use std::collections::BTreeSet;

use crate::{Button, Input, Key, MAX_PADS, Pad};

/// What is being held down, so that it can be let go.
#[derive(Clone, Debug, Default)]
pub struct HeldInputs {
    keys: BTreeSet<Key>,
    buttons: BTreeSet<Button>,
    pads: [Pad; MAX_PADS],
}

impl HeldInputs {
    /// Notes `input`. Returns false for a key or a button that was in that position already, and for
    /// a gamepad that cannot exist.
    pub fn note(&mut self, input: Input) -> bool {
        match input {
            Input::Key { key, down: true } => self.keys.insert(key),
            Input::Key { key, down: false } => self.keys.remove(&key),
            Input::Button { button, down: true } => self.buttons.insert(button),
            Input::Button { button, down: false } => self.buttons.remove(&button),
            Input::Pad { index, state } => {
                self.pads.get_mut(usize::from(index)).map(|pad| *pad = state).is_some()
            }
            Input::PointerPosition { .. } | Input::MouseMotion { .. } | Input::Wheel { .. } => true,
        }
    }

    /// Whether `input` lets go of something that is held.
    pub fn is_released_by(&self, input: Input) -> bool {
        match input {
            Input::Key { key, down: false } => self.keys.contains(&key),
            Input::Button { button, down: false } => self.buttons.contains(&button),
            Input::Pad { index, state } if state == Pad::default() => {
                self.pads.get(usize::from(index)).is_some_and(|pad| *pad != state)
            }
            _ => false,
        }
    }

    /// Forgets everything, and returns the input that lets go of it.
    pub fn release(&mut self) -> impl Iterator<Item = Input> + use<> {
        let Self { keys, buttons, pads } = std::mem::take(self);
        let keys = keys.into_iter().map(|key| Input::Key { key, down: false });
        let buttons = buttons.into_iter().map(|button| Input::Button { button, down: false });
        let pads = (0..).zip(pads).filter(|(_, pad)| *pad != Pad::default());
        keys.chain(buttons)
            .chain(pads.map(|(index, _)| Input::Pad { index, state: Pad::default() }))
    }
}
