//! SPAKE2 on the PIN, bound to both keys and to the connection.
//!
//! The player proves itself first, so the host knows of every guess before anyone learns whether it
//! was right. A relay in the middle has two connections, and fails both proofs.

use hmac::{Hmac, Mac};
use sha2::Sha256;
use spake2::{Ed25519Group, Identity, Password, Spake2};

use super::{Fingerprint, Pin, Role};
use crate::wire::control::{KeyShare, Proof};

/// What the peer has proved on one connection.
#[derive(Clone)]
pub(crate) struct Credentials {
    /// The key that it holds.
    pub fingerprint: Fingerprint,
    /// A value that the two ends of this connection share, and no other connection has. It comes
    /// from TLS's exporter, or with a browser from the [transcript](super::transcript).
    pub session: [u8; 32],
}

/// What both sides must agree on for a pairing to succeed, besides the PIN.
pub(crate) struct Binding<'a> {
    pub player: &'a Fingerprint,
    pub host: &'a Fingerprint,
    /// See [`Credentials::session`].
    pub session: [u8; 32],
}

pub(crate) struct Exchange {
    spake: Spake2<Ed25519Group>,
    session: [u8; 32],
}

impl Exchange {
    pub fn start(role: Role, pin: &Pin, binding: &Binding) -> (Self, KeyShare) {
        let start = match role {
            Role::Player => Spake2::start_a,
            Role::Host => Spake2::start_b,
        };
        let (spake, share) = start(
            &Password::new(pin.as_bytes()),
            &Identity::new(binding.player.as_bytes()),
            &Identity::new(binding.host.as_bytes()),
        );
        let share = share.try_into().expect("a share is a side and a compressed point");
        (Self { spake, session: binding.session }, share)
    }

    /// Fails only if the share is not a point; a wrong PIN shows in the proofs.
    pub fn finish(self, share: &KeyShare) -> Option<Secret> {
        let key = Hmac::new_from_slice(&self.spake.finish(share).ok()?).ok()?;
        Some(Secret { key, session: self.session })
    }
}

pub(crate) struct Secret {
    key: Hmac<Sha256>,
    session: [u8; 32],
}

impl Secret {
    fn tag(&self, prover: Role) -> Hmac<Sha256> {
        let label: &[u8] = match prover {
            Role::Player => b"player",
            Role::Host => b"host",
        };
        self.key.clone().chain_update(label).chain_update(self.session)
    }

    pub fn prove(&self, prover: Role) -> Proof {
        self.tag(prover).finalize().into_bytes().into()
    }

    pub fn verify(&self, prover: Role, proof: &Proof) -> bool {
        self.tag(prover).verify_slice(proof).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Keystore;

    #[test]
    fn proofs_hold_only_for_one_pin_one_session_and_two_keys() {
        let [player, host, relay] =
            [(); 3].map(|()| Keystore::in_memory().unwrap().fingerprint().clone());
        let pin: Pin = "123456".parse().unwrap();
        let accepts = |host_pin: &Pin, seen_player, session| {
            let binding = Binding { player: &player, host: &host, session: [0; 32] };
            let (at_player, to_host) = Exchange::start(Role::Player, &pin, &binding);
            let binding = Binding { player: seen_player, host: &host, session };
            let (at_host, to_player) = Exchange::start(Role::Host, host_pin, &binding);
            let at_player = at_player.finish(&to_player).unwrap();
            let at_host = at_host.finish(&to_host).unwrap();
            let proof = at_player.prove(Role::Player);
            assert!(!at_player.verify(Role::Host, &proof), "a proof must not be reflected");
            let accepted = at_host.verify(Role::Player, &proof);
            assert_eq!(at_player.verify(Role::Host, &at_host.prove(Role::Host)), accepted);
            accepted
        };
        assert!(accepts(&pin, &player, [0; 32]));
        assert!(!accepts(&"123457".parse().unwrap(), &player, [0; 32]));
        assert!(!accepts(&pin, &relay, [0; 32]));
        assert!(!accepts(&pin, &player, [1; 32]));
    }
}
