//! The player's side of authentication and pairing.

use crate::{
    Fingerprint, Keystore, Pin, Refusal, Role,
    quic::Connection,
    trust::pairing::{Binding, Exchange, Secret},
    wire::control::Control,
};

/// What the player waits for.
enum Step {
    /// The host's answer to the hello. `known_as` is the name that the host is stored under, if it
    /// is.
    Answer {
        known_as: Option<String>,
    },
    KeyShare(Box<Exchange>),
    Proof(Box<Secret>),
    Welcome,
}

pub(super) struct Authentication {
    host: Fingerprint,
    step: Step,
}

pub(super) enum Progress {
    Continue(Authentication),
    NeedsPin,
    /// `name` is the one that the host is stored under, which no other host has.
    Welcomed {
        name: String,
        key: Fingerprint,
    },
}

impl Authentication {
    /// Sends the hello. Returns `None` if this is a paired host but not the one `expected`, as
    /// happens when another host has taken over its address.
    pub fn begin(
        connection: &mut Connection,
        keystore: &Keystore,
        name: &str,
        receive_buffer_bytes: u32,
        expected: Option<&Fingerprint>,
    ) -> Result<Option<Self>, Refusal> {
        let host = connection.peer().ok_or(Refusal::Protocol)?;
        let known_as = keystore.find(Role::Host, &host)?;
        let trusts_host = known_as.is_some();
        if trusts_host && expected.is_some_and(|expected| *expected != host) {
            return Ok(None);
        }
        connection.send(&Control::Hello { trusts_host, receive_buffer_bytes, name: name.into() });
        Ok(Some(Self { host, step: Step::Answer { known_as } }))
    }

    /// The PIN is used up by one exchange, so that a false host gets one guess at it and no more.
    pub fn step(
        self,
        message: Control,
        connection: &mut Connection,
        keystore: &Keystore,
        pin: &mut Option<Pin>,
    ) -> Result<Progress, Refusal> {
        let step = match (self.step, message) {
            (Step::Answer { known_as: Some(name) }, Control::Welcome { .. }) => {
                return Ok(Progress::Welcomed { name, key: self.host });
            }
            (Step::Answer { .. }, Control::PinWanted) => {
                let Some(pin) = pin.take() else { return Ok(Progress::NeedsPin) };
                let binding = Binding {
                    player: keystore.fingerprint(),
                    host: &self.host,
                    session: connection.session_secret().ok_or(Refusal::Protocol)?,
                };
                let (exchange, ours) = Exchange::start(Role::Player, &pin, &binding);
                connection.send(&Control::KeyShare(ours));
                Step::KeyShare(Box::new(exchange))
            }
            (Step::KeyShare(exchange), Control::KeyShare(theirs)) => {
                let secret = exchange.finish(&theirs).ok_or(Refusal::Protocol)?;
                connection.send(&Control::Proof(secret.prove(Role::Player)));
                Step::Proof(Box::new(secret))
            }
            (Step::Proof(secret), Control::Proof(proof)) => {
                if !secret.verify(Role::Host, &proof) {
                    return Err(Refusal::WrongPin);
                }
                Step::Welcome
            }
            (Step::Welcome, Control::Welcome { name }) => {
                let name = keystore.add(Role::Host, &self.host, &name)?;
                return Ok(Progress::Welcomed { name, key: self.host });
            }
            _ => return Err(Refusal::Protocol),
        };
        Ok(Progress::Continue(Self { step, ..self }))
    }
}
