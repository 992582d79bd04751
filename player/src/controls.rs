//! The one way for input to reach the host.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ondine_stream::{HeldInputs, Input, ToHost};
use ondine_transport::Player;

/// Sends input while the window has focus and the host takes it, and lets go when either ends.
pub struct Controls {
    player: Player,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    held: HeldInputs,
    focused: bool,
    wanted: bool,
}

impl Controls {
    pub fn new(player: Player) -> Self {
        Self { player, state: Mutex::default() }
    }

    pub fn send(&self, input: Input) {
        let mut state = self.state();
        if state.focused && state.wanted && input.is_valid() && state.held.note(input) {
            self.transmit(input);
        }
    }

    pub fn is_active(&self) -> bool {
        let state = self.state();
        state.focused && state.wanted
    }

    pub fn set_focused(&self, focused: bool) {
        self.update(|state| state.focused = focused);
    }

    /// Says whether the host takes input. One that does not is never told what is typed.
    pub fn set_wanted(&self, wanted: bool) {
        self.update(|state| state.wanted = wanted);
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        if !(state.focused && state.wanted) {
            state.held.release().for_each(|input| self.transmit(input));
        }
    }

    fn transmit(&self, input: Input) {
        // This fails only when the connection has, and then the host lets go by itself.
        self.player.send_message(&ToHost::Input(input).to_bytes()).ok();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
