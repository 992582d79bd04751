//! Following a connection's state, and getting a PIN from the terminal when one is needed.

use std::sync::Arc;
use std::thread::JoinHandle;

use ondine_transport::{Pin, Player, Refusal, State};

use crate::{Error, Warn};

const HOST_QUIT: &str =
    "The host has quit. Waiting for it to start again… Ctrl+Alt+Shift+Q gives up";
const HOST_LOST: &str = "Lost the host. Reconnecting… Ctrl+Alt+Shift+Q gives up";

/// Asks the user for the host's PIN, on a thread of its own. `None` gives up.
pub type AskPin = Arc<dyn Fn() -> Option<Pin> + Send + Sync>;

pub struct Admission {
    pub state: State,
    /// The name of the host, once it has admitted the player.
    pub host: String,
    has_host_quit: bool,
    ask_pin: Option<AskPin>,
    asking: Option<JoinHandle<Option<Pin>>>,
    warn: Warn,
}

impl Admission {
    pub fn new(ask_pin: Option<AskPin>, warn: Warn) -> Self {
        let (state, host) = (State::Connecting, String::new());
        Self { state, host, has_host_quit: false, ask_pin, asking: None, warn }
    }

    /// Catches up with `player`, and says each new state in the terminal.
    pub fn follow(&mut self, player: &Player) -> Result<(), Error> {
        if let Some(answered) = self.asking.take_if(|asking| asking.is_finished()) {
            player.enter_pin(answered.join().ok().flatten().ok_or(Error::NeedsPin)?);
            self.state = State::Connecting;
        }
        let state = player.state();
        let has_host_quit = state == State::Reconnecting && player.host_has_quit();
        if (&state, has_host_quit) == (&self.state, self.has_host_quit) {
            return Ok(());
        }
        match (&state, self.ask_pin.clone()) {
            (State::NeedsPin | State::Refused(Refusal::WrongPin), Some(ask)) => {
                if state != State::NeedsPin {
                    (self.warn)(Refusal::WrongPin.into());
                }
                self.asking.get_or_insert_with(|| std::thread::spawn(move || ask()));
            }
            (State::NeedsPin, None) => return Err(Error::NeedsPin),
            (State::Refused(refusal), _) => return Err(refusal.clone().into()),
            (State::Connected { host }, _) => {
                tracing::info!("Connected to {host}");
                self.host.clone_from(host);
            }
            (State::Reconnecting, _) if has_host_quit => {
                tracing::info!("The host has quit; reconnecting when it starts again");
            }
            (State::Reconnecting, _) => tracing::info!("Lost the host; reconnecting"),
            (State::Connecting | State::Ended, _) => {}
        }
        (self.state, self.has_host_quit) = (state, has_host_quit);
        Ok(())
    }

    /// What the window should say, unless all is well.
    pub fn notice(&self) -> Option<String> {
        let text = match self.state {
            State::Connecting => "Connecting…",
            State::Reconnecting if self.has_host_quit => HOST_QUIT,
            State::Reconnecting => HOST_LOST,
            State::NeedsPin | State::Refused(_) => "Type the host's PIN in the terminal",
            State::Connected { .. } | State::Ended => return None,
        };
        Some(text.into())
    }
}
