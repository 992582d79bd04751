//! The player's side of authentication and pairing.

use crate::{
    Fingerprint, Pin, Refusal, Role,
    trust::pairing::{Binding, Credentials, Exchange, Secret},
    wire::control::Control,
};

/// Where a player keeps the hosts that it is paired with.
pub(crate) trait HostStore {
    fn own_key(&self) -> &Fingerprint;

    /// The name of this host, if it is paired.
    fn find_host(&self, host: &Fingerprint) -> Result<Option<String>, Refusal>;

    /// Returns the name that the host is stored under.
    fn add_host(&mut self, host: &Fingerprint, name: &str) -> Result<String, Refusal>;
}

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
    host: Credentials,
    step: Step,
}

pub(super) enum Progress {
    Continue {
        authentication: Authentication,
        reply: Option<Control>,
    },
    NeedsPin,
    /// `name` is the one that the host is stored under, which no other host has.
    Welcomed {
        name: String,
        key: Fingerprint,
    },
}

impl Authentication {
    /// Returns `None` if this is a paired host but not the one `expected`, as happens when another
    /// host has taken over its address.
    pub fn begin(
        host: Credentials,
        store: &impl HostStore,
        expected: Option<&Fingerprint>,
    ) -> Result<Option<Self>, Refusal> {
        let known_as = store.find_host(&host.fingerprint)?;
        if known_as.is_some() && expected.is_some_and(|expected| *expected != host.fingerprint) {
            return Ok(None);
        }
        Ok(Some(Self { host, step: Step::Answer { known_as } }))
    }

    /// What the hello is to say.
    pub fn trusts_host(&self) -> bool {
        matches!(self.step, Step::Answer { known_as: Some(_) })
    }

    /// The PIN is used up by one exchange, so that a false host gets one guess at it and no more.
    pub fn step(
        self,
        message: Control,
        store: &mut impl HostStore,
        pin: &mut Option<Pin>,
    ) -> Result<Progress, Refusal> {
        let Self { host, step } = self;
        let (step, reply) = match (step, message) {
            (Step::Answer { known_as: Some(name) }, Control::Welcome { .. }) => {
                return Ok(Progress::Welcomed { name, key: host.fingerprint });
            }
            (Step::Answer { .. }, Control::PinWanted) => {
                let Some(pin) = pin.take() else { return Ok(Progress::NeedsPin) };
                let binding = Binding {
                    player: store.own_key(),
                    host: &host.fingerprint,
                    session: host.session,
                };
                let (exchange, ours) = Exchange::start(Role::Player, &pin, &binding);
                (Step::KeyShare(Box::new(exchange)), Some(Control::KeyShare(ours)))
            }
            (Step::KeyShare(exchange), Control::KeyShare(theirs)) => {
                let secret = exchange.finish(&theirs).ok_or(Refusal::Protocol)?;
                let proof = secret.prove(Role::Player);
                (Step::Proof(Box::new(secret)), Some(Control::Proof(proof)))
            }
            (Step::Proof(secret), Control::Proof(proof)) => {
                if !secret.verify(Role::Host, &proof) {
                    return Err(Refusal::WrongPin);
                }
                (Step::Welcome, None)
            }
            (Step::Welcome, Control::Welcome { name }) => {
                let name = store.add_host(&host.fingerprint, &name)?;
                return Ok(Progress::Welcomed { name, key: host.fingerprint });
            }
            _ => return Err(Refusal::Protocol),
        };
        Ok(Progress::Continue { authentication: Self { host, step }, reply })
    }
}
