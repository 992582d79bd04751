//! How a browser and a host prove their keys to each other.
//!
//! A page has no client certificate and no TLS exporter, and the certificate that it pins lasts only
//! days. So both sides sign a transcript that holds that certificate's hash, both keys and a nonce
//! from each. A relay in the middle has a certificate of its own, so the two transcripts would differ.

use ed25519_dalek::VerifyingKey;
use sha2::{Digest, Sha256};

use super::{Fingerprint, Role, pairing::Credentials};
use crate::wire::control::{BrowserKey, HostKey, Nonce, Signature};

pub(crate) struct Transcript {
    pub certificate_hash: [u8; 32],
    pub browser_key: BrowserKey,
    pub browser_nonce: Nonce,
    pub host_key: HostKey,
    pub host_nonce: Nonce,
}

impl Transcript {
    fn hash(&self) -> [u8; 32] {
        Sha256::new()
            .chain_update(self.certificate_hash)
            .chain_update(self.browser_key)
            .chain_update(self.browser_nonce)
            .chain_update(self.host_key)
            .chain_update(self.host_nonce)
            .finalize()
            .into()
    }

    /// What `signer` signs. The label sets it apart from all that the host's key signs for TLS.
    pub fn statement(&self, signer: Role) -> Vec<u8> {
        let label: &[u8] = match signer {
            Role::Player => b"ondine webtransport player",
            Role::Host => b"ondine webtransport host",
        };
        [label, &self.hash()].concat()
    }
}

pub(crate) fn verify_host(transcript: &Transcript, signature: &Signature) -> Option<Credentials> {
    let key = VerifyingKey::from_bytes(&transcript.host_key).ok()?;
    key.verify_strict(&transcript.statement(Role::Host), &signature.into()).ok()?;
    let fingerprint = Fingerprint::of_host(&transcript.host_key);
    Some(Credentials { fingerprint, session: transcript.hash() })
}

#[cfg(feature = "quic")]
pub(crate) fn verify_browser(
    transcript: &Transcript,
    signature: &Signature,
) -> Option<Credentials> {
    use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
    let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, &transcript.browser_key);
    key.verify(&transcript.statement(Role::Player), signature).ok()?;
    let fingerprint = Fingerprint::of_browser(&transcript.browser_key);
    Some(Credentials { fingerprint, session: transcript.hash() })
}
