//! A key and its self-signed certificate.

use std::fmt;

use ring::{digest, hkdf, hmac};
use rustls::{
    pki_types::{CertificateDer, PrivatePkcs8KeyDer},
    server::ParsedCertificate,
};
use serde::{Deserialize, Serialize};

/// The SHA-256 of a public key, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub(crate) fn of(certificate: &CertificateDer) -> Option<Self> {
        let key = ParsedCertificate::try_from(certificate).ok()?.subject_public_key_info();
        let hash = digest::digest(&digest::SHA256, &key);
        Some(Self(hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // It may come from a file that was edited.
        f.pad(&self.0.replace(|letter: char| !letter.is_ascii_hexdigit(), ""))
    }
}

pub(crate) struct Identity {
    pub key: PrivatePkcs8KeyDer<'static>,
    pub certificate: CertificateDer<'static>,
    pub fingerprint: Fingerprint,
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
        Some(Self { key, fingerprint: Fingerprint::of(&certificate)?, certificate })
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
