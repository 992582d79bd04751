//! Decides whether a player may be served, and pairs it if need be.
//!
//! This reads and writes the config folder, so the host runs it in jobs, outside its lock.

use std::time::{Instant, SystemTime};

use crate::{
    Error, Fingerprint, Keystore, PROTOCOL_VERSION, Pin, Refusal, Role,
    trust::{
        self, Offer, PIN_LIFETIME,
        pairing::{Binding, Credentials, Exchange, Secret},
        transcript::{Transcript, verify_browser},
    },
    wire::control::{Control, Proof},
};

pub(super) struct Authenticator {
    pub keystore: Keystore,
    own: Option<OwnOffer>,
}

/// The PIN that this host was started with. It is never stored, so it ends with the process.
struct OwnOffer {
    offer: Offer,
    /// When it expires, on a clock that cannot be set back.
    expires: Instant,
    /// The store's count of offers when the host started. A later offer there replaces this one.
    stored_offers: u64,
}

#[derive(Clone)]
pub(super) struct PlayerInfo {
    pub name: String,
    pub fingerprint: Fingerprint,
    pub receive_buffer_bytes: u32,
    is_browser: bool,
}

/// The message that the host waits for.
pub(super) enum Step {
    /// A browser proves its key in these two steps, and a native player has done so in TLS.
    Challenge {
        certificate_hash: [u8; 32],
    },
    Signature(Box<Transcript>),
    Hello {
        credentials: Credentials,
        is_browser: bool,
    },
    KeyShare {
        player: PlayerInfo,
        session: [u8; 32],
    },
    Proof {
        player: PlayerInfo,
        offer: Offer,
        secret: Box<Secret>,
    },
}

/// A player's message, with all that is needed to answer it without its connection.
pub(super) struct Request {
    pub step: Step,
    pub message: Control,
}

pub(super) enum Response {
    /// Send any `reply`, and wait for the next message.
    Continue { reply: Option<Box<Control>>, next: Step },
    /// The two sides were paired already.
    Known(PlayerInfo),
    /// The player gave the right PIN, and must be sent the host's proof.
    Paired { player: PlayerInfo, proof: Proof },
}

impl Authenticator {
    /// A PIN ends any that was offered before.
    pub fn new(now: Instant, keystore: Keystore, pin: Option<Pin>) -> Result<Self, Error> {
        let own = pin.map(|pin| {
            let (offer, expires) = (Offer::new(pin, SystemTime::now()), now + PIN_LIFETIME);
            keystore.withdraw().map(|stored_offers| OwnOffer { offer, expires, stored_offers })
        });
        Ok(Self { own: own.transpose()?, keystore })
    }

    /// The one open offer. Asking also ends those that have expired or been replaced.
    pub fn offer(&mut self, now: Instant) -> Result<Offer, Refusal> {
        let stored = self.keystore.offer()?;
        self.own.take_if(|own| {
            now >= own.expires
                || own.stored_offers != stored.count
                || !own.offer.is_open(SystemTime::now())
        });
        self.own.as_ref().map(|own| own.offer.clone()).or(stored.open).ok_or(Refusal::NotPaired)
    }

    pub fn respond(&mut self, now: Instant, request: Request) -> Result<Response, Refusal> {
        match (request.step, request.message) {
            (Step::Challenge { certificate_hash }, Control::Challenge { key, nonce }) => {
                let identity = self.keystore.identity();
                let transcript = Box::new(Transcript {
                    certificate_hash,
                    browser_key: key,
                    browser_nonce: nonce,
                    host_key: identity.public_key(),
                    host_nonce: trust::random(),
                });
                let reply = Some(Box::new(Control::HostKey {
                    key: transcript.host_key,
                    nonce: transcript.host_nonce,
                    signature: identity.sign(&transcript.statement(Role::Host)),
                }));
                Ok(Response::Continue { reply, next: Step::Signature(transcript) })
            }
            (Step::Signature(transcript), Control::Signature(signature)) => {
                let credentials =
                    verify_browser(&transcript, &signature).ok_or(Refusal::Protocol)?;
                let next = Step::Hello { credentials, is_browser: true };
                Ok(Response::Continue { reply: None, next })
            }
            (Step::Hello { .. }, Control::ForeignHello { version }) => {
                Err(Refusal::Version { host: PROTOCOL_VERSION, player: version })
            }
            (
                Step::Hello { credentials, is_browser },
                Control::Hello { trusts_host, receive_buffer_bytes, name },
            ) => {
                let Credentials { fingerprint, session } = credentials;
                let known_as = self.keystore.find(Role::Player, &fingerprint)?;
                let player = PlayerInfo { name, fingerprint, receive_buffer_bytes, is_browser };
                if let Some(name) = known_as.filter(|_| trusts_host) {
                    return Ok(Response::Known(PlayerInfo { name, ..player }));
                }
                self.offer(now)?;
                let next = Step::KeyShare { player, session };
                Ok(Response::Continue { reply: Some(Control::PinWanted.into()), next })
            }
            (Step::KeyShare { player, session }, Control::KeyShare(theirs)) => {
                let offer = self.offer(now)?;
                let binding = Binding {
                    player: &player.fingerprint,
                    host: self.keystore.fingerprint(),
                    session,
                };
                let (exchange, ours) = Exchange::start(Role::Host, &offer.pin, &binding);
                let secret = Box::new(exchange.finish(&theirs).ok_or(Refusal::Protocol)?);
                let next = Step::Proof { player, offer, secret };
                Ok(Response::Continue { reply: Some(Control::KeyShare(ours).into()), next })
            }
            (Step::Proof { player, offer, secret }, Control::Proof(proof)) => {
                self.offer(now)?;
                let name = self.pair(&player, &offer, &secret, &proof)?;
                let player = PlayerInfo { name, ..player };
                Ok(Response::Paired { player, proof: secret.prove(Role::Host) })
            }
            _ => Err(Refusal::Protocol),
        }
    }

    /// Nothing about a player is stored before its proof has passed.
    fn pair(
        &mut self,
        player: &PlayerInfo,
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
        let name = if player.is_browser {
            self.keystore.add_browser(&player.fingerprint, &player.name)?
        } else {
            self.keystore.add(Role::Player, &player.fingerprint, &player.name)?
        };
        if !is_own {
            self.keystore.note_invited(&name)?;
        }
        Ok(name)
    }
}
