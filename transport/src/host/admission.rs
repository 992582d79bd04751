//! Decides whether a player is served, pairing it if need be.

use std::time::{Instant, SystemTime};

use crate::{
    Error, Fingerprint, Keystore, PROTOCOL_VERSION, Pin, Refusal, Role,
    quic::Connection,
    trust::{
        Offer, PIN_LIFETIME,
        pairing::{Binding, Exchange, Secret},
    },
    wire::control::{Control, Proof},
};

/// What a host knows and offers.
pub(super) struct Doorkeeper {
    pub keystore: Keystore,
    pub name: String,
    own: Option<OwnOffer>,
}

/// The PIN that this host was started with. It is never stored, so it ends with the process.
struct OwnOffer {
    offer: Offer,
    /// On a clock that cannot be set back.
    ends: Instant,
    /// How many offers the store had seen by then. One more replaces this one.
    stored_offers: u64,
}

#[derive(Clone)]
pub(super) struct Applicant {
    pub name: String,
    pub fingerprint: Fingerprint,
    pub receive_buffer_bytes: u32,
}

/// What the host waits for.
#[derive(Default)]
pub(super) enum Step {
    #[default]
    Hello,
    KeyShare(Applicant),
    Proof(Applicant, Offer, Box<Secret>),
}

pub(super) enum Outcome {
    Continue(Step),
    Admit { applicant: Applicant, newly_paired: bool },
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl Doorkeeper {
    /// A PIN ends any that was offered before.
    pub fn new(
        now: Instant,
        keystore: Keystore,
        name: String,
        pin: Option<Pin>,
    ) -> Result<Self, Error> {
        let own = pin.map(|pin| {
            let (offer, ends) = (Offer::new(pin, SystemTime::now()), now + PIN_LIFETIME);
            keystore.withdraw().map(|stored_offers| OwnOffer { offer, ends, stored_offers })
        });
        Ok(Self { own: own.transpose()?, keystore, name })
    }

    /// The one open offer. Asking also ends those that have run out or been replaced.
    pub fn offer(&mut self, now: Instant) -> Result<Offer, Refusal> {
        let (stored, stored_offers) = self.keystore.offer()?;
        self.own.take_if(|own| {
            now >= own.ends
                || own.stored_offers != stored_offers
                || !own.offer.is_open(SystemTime::now())
        });
        self.own.as_ref().map(|own| own.offer.clone()).or(stored).ok_or(Refusal::NotPaired)
    }

    pub fn step(
        &mut self,
        now: Instant,
        step: Step,
        message: Control,
        connection: &mut Connection,
    ) -> Result<Outcome, Refusal> {
        match (step, message) {
            (Step::Hello, Control::ForeignHello { version }) => {
                Err(Refusal::Version { host: PROTOCOL_VERSION, player: version })
            }
            (Step::Hello, Control::Hello { trusts_host, receive_buffer_bytes, name }) => {
                let fingerprint = connection.peer().ok_or(Refusal::Protocol)?;
                let known_as = self.keystore.find(Role::Player, &fingerprint)?;
                let applicant = Applicant { name, fingerprint, receive_buffer_bytes };
                if let Some(name) = known_as.filter(|_| trusts_host) {
                    let applicant = Applicant { name, ..applicant };
                    return Ok(Outcome::Admit { applicant, newly_paired: false });
                }
                self.offer(now)?;
                connection.send(&Control::PinWanted);
                Ok(Outcome::Continue(Step::KeyShare(applicant)))
            }
            (Step::KeyShare(applicant), Control::KeyShare(theirs)) => {
                let offer = self.offer(now)?;
                let binding = Binding {
                    player: &applicant.fingerprint,
                    host: self.keystore.fingerprint(),
                    session: connection.session_secret().ok_or(Refusal::Protocol)?,
                };
                let (exchange, ours) = Exchange::start(Role::Host, &offer.pin, &binding);
                let secret = exchange.finish(&theirs).ok_or(Refusal::Protocol)?;
                connection.send(&Control::KeyShare(ours));
                Ok(Outcome::Continue(Step::Proof(applicant, offer, Box::new(secret))))
            }
            (Step::Proof(applicant, offer, secret), Control::Proof(proof)) => {
                self.offer(now)?;
                let name = self.pair(&applicant, &offer, &secret, &proof)?;
                connection.send(&Control::Proof(secret.prove(Role::Host)));
                let applicant = Applicant { name, ..applicant };
                Ok(Outcome::Admit { applicant, newly_paired: true })
            }
            _ => Err(Refusal::Protocol),
        }
    }

    /// Nothing about a player is stored before its proof has passed.
    fn pair(
        &mut self,
        applicant: &Applicant,
        offer: &Offer,
        secret: &Secret,
        proof: &Proof,
    ) -> Result<String, Refusal> {
        let correct = secret.verify(Role::Player, proof);
        let own = self.own.as_mut().map(|own| &mut own.offer);
        let is_own = own.is_some_and(|own| own.count_guess(offer, correct, SystemTime::now()));
        if !is_own && !self.keystore.count_guess(offer, correct)? {
            return Err(Refusal::NotPaired);
        }
        if !correct {
            return Err(Refusal::WrongPin);
        }
        let name = self.keystore.add(Role::Player, &applicant.fingerprint, &applicant.name)?;
        if !is_own {
            self.keystore.note_invited(&name)?;
        }
        Ok(name)
    }
}
