//! Where the user's input goes. The window's, the gamepads' and the clipboard's threads share this.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ondine_stream::{HeldInputs, Input, MAX_PADS, Rumble, ToHost};
use ondine_transport::Player;

/// What takes input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// The host is away or takes no input, so it is never told what is typed.
    #[default]
    Nobody,
    /// The launcher or the menu.
    Page,
    Host,
}

/// Names one unbroken spell in which input goes to the host. Anything may have changed at either end
/// between two of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activation(u64);

/// Sends input while the window has the focus and the host takes it, and lets go when either ends.
#[derive(Default)]
pub struct Controls {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    player: Option<Player>,
    held: HeldInputs,
    is_focused: bool,
    target: Target,
    activation: Activation,
    /// The host's latest request for each pad, until the gamepads' thread takes it.
    rumbles: [Option<Rumble>; MAX_PADS],
}

impl Controls {
    /// Names the connection that input goes to. Call it again each time that it is made anew.
    pub fn attach(&self, player: Option<Player>) {
        let mut state = self.state();
        state.interrupt();
        state.player = player;
    }

    pub fn set_focused(&self, is_focused: bool) {
        let mut state = self.state();
        if std::mem::replace(&mut state.is_focused, is_focused) != is_focused {
            state.interrupt();
        }
    }

    /// Returns whether that is a change.
    pub fn set_target(&self, target: Target) -> bool {
        let mut state = self.state();
        let is_change = std::mem::replace(&mut state.target, target) != target;
        if is_change {
            state.interrupt();
        }
        is_change
    }

    pub fn target(&self) -> Target {
        self.state().target
    }

    pub fn is_focused(&self) -> bool {
        self.state().is_focused
    }

    /// The present spell of control, if input goes to the host.
    pub fn activation(&self) -> Option<Activation> {
        let state = self.state();
        state.is_active().then_some(state.activation)
    }

    pub fn send(&self, input: Input) {
        let mut state = self.state();
        if state.is_active() && input.is_valid() && state.held.note(input) {
            state.transmit(&ToHost::Input(input));
        }
    }

    /// Sends `message` only if input goes to the host, and returns whether it did.
    pub fn send_message(&self, message: &ToHost) -> bool {
        let state = self.state();
        state.is_active() && state.transmit(message)
    }

    pub fn request_rumble(&self, rumble: Rumble) {
        if let Some(latest) = self.state().rumbles.get_mut(usize::from(rumble.pad)) {
            *latest = Some(rumble);
        }
    }

    pub fn take_rumbles(&self) -> impl Iterator<Item = Rumble> + use<> {
        std::mem::take(&mut self.state().rumbles).into_iter().flatten()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn is_active(&self) -> bool {
        self.is_focused && self.target == Target::Host
    }

    fn interrupt(&mut self) {
        self.activation.0 += 1;
        for input in self.held.release() {
            self.transmit(&ToHost::Input(input));
        }
    }

    /// This fails only when the connection has, and then the host lets go by itself.
    fn transmit(&self, message: &ToHost) -> bool {
        self.player.as_ref().is_some_and(|player| message.send(player).is_ok())
    }
}
