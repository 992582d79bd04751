//! A key and its self-signed certificate.

use ring::{
    hkdf, hmac,
    signature::{Ed25519KeyPair, KeyPair},
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

use super::Fingerprint;
use crate::wire::control::{HostKey, Signature};

pub(crate) struct Identity {
    pub key: PrivatePkcs8KeyDer<'static>,
    pub certificate: CertificateDer<'static>,
    pub fingerprint: Fingerprint,
    signer: Ed25519KeyPair,
}

impl Identity {
    /// A new key in PKCS #8.
    pub fn generate_key() -> Vec<u8> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519);
        key.expect("the system has a source of randomness").serialize_der()
    }

    pub fn from_key(key: Vec<u8>) -> Option<Self> {
        let key = PrivatePkcs8KeyDer::from(key);
        let pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&key, &rcgen::PKCS_ED25519).ok()?;
        let parameters = rcgen::CertificateParams::new([super::tls::SERVER_NAME.into()]).ok()?;
        let certificate = parameters.self_signed(&pair).ok()?.der().clone();
        let signer = Ed25519KeyPair::from_pkcs8_maybe_unchecked(key.secret_pkcs8_der()).ok()?;
        Some(Self { key, fingerprint: Fingerprint::of(&certificate)?, certificate, signer })
    }

    pub fn public_key(&self) -> HostKey {
        self.signer.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes")
    }

    pub fn sign(&self, statement: &[u8]) -> Signature {
        self.signer.sign(statement).as_ref().try_into().expect("its signature has 64 bytes")
    }

    /// The key of QUIC's stateless resets. It is the same after a restart, so that a restarted host
    /// can tell its players at once that their connections are gone.
    pub fn reset_key(&self) -> hmac::Key {
        hkdf::Salt::new(hkdf::HKDF_SHA256, b"ondine stateless reset")
            .extract(self.key.secret_pkcs8_der())
            .expand(&[], hmac::HMAC_SHA256)
            .expect("one hash is within HKDF's limit")
            .into()
    }
}
