//! The player's side of admission and pairing.

use crate::{
    Fingerprint, Keystore, Pin, Refusal, Role,
    quic::Connection,
    trust::pairing::{Binding, Exchange, Secret},
    wire::control::Control,
};

/// What the player waits for.
enum Step {
    Verdict { trusts_host: bool },
    KeyShare(Box<Exchange>),
    Proof(Box<Secret>),
    Welcome,
}

pub(super) struct Greeting {
    host: Fingerprint,
    step: Step,
}

pub(super) enum Outcome {
    Continue(Greeting),
    NeedsPin,
    Welcomed { name: String },
}

impl Greeting {
    pub fn begin(
        connection: &mut Connection,
        keystore: &Keystore,
        name: &str,
        receive_buffer_bytes: u32,
    ) -> Result<Self, Refusal> {
        let host = connection.peer().ok_or(Refusal::Protocol)?;
        let trusts_host = keystore.find(Role::Host, &host)?.is_some();
        connection.send(&Control::Hello { trusts_host, receive_buffer_bytes, name: name.into() });
        Ok(Self { host, step: Step::Verdict { trusts_host } })
    }

    /// The PIN is used up by one exchange, so that a false host gets one guess at it and no more.
    pub fn step(
        self,
        message: Control,
        connection: &mut Connection,
        keystore: &Keystore,
        pin: &mut Option<Pin>,
    ) -> Result<Outcome, Refusal> {
        let step = match (self.step, message) {
            (Step::Verdict { trusts_host: true }, Control::Welcome { name }) => {
                return Ok(Outcome::Welcomed { name });
            }
            (Step::Verdict { .. }, Control::PinWanted) => {
                let Some(pin) = pin.take() else { return Ok(Outcome::NeedsPin) };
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
                keystore.add(Role::Host, &self.host, &name)?;
                return Ok(Outcome::Welcomed { name });
            }
            _ => return Err(Refusal::Protocol),
        };
        Ok(Outcome::Continue(Self { step, ..self }))
    }
}
