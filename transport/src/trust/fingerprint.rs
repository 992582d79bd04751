//! The name of a public key.

use std::fmt;

use sha2::{Digest, Sha256};

use crate::wire::control::{BrowserKey, HostKey};

/// What comes before the key itself in the DER `SubjectPublicKeyInfo` of an Ed25519 key (RFC 8410).
const ED25519_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
/// The same for an uncompressed P-256 key (RFC 5480).
const P256_PREFIX: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";

/// The SHA-256 of a public key, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "quic", derive(serde::Serialize, serde::Deserialize))]
pub struct Fingerprint(String);

impl Fingerprint {
    /// `key` is a DER `SubjectPublicKeyInfo`.
    fn of_key_info(key: &[u8]) -> Self {
        Self(Sha256::digest(key).iter().map(|byte| format!("{byte:02x}")).collect())
    }

    #[cfg(feature = "quic")]
    pub(crate) fn of(certificate: &rustls::pki_types::CertificateDer) -> Option<Self> {
        let certificate = rustls::server::ParsedCertificate::try_from(certificate).ok()?;
        Some(Self::of_key_info(&certificate.subject_public_key_info()))
    }

    pub(crate) fn of_host(key: &HostKey) -> Self {
        Self::of_key_info(&[ED25519_PREFIX, key].concat())
    }

    pub(crate) fn of_browser(key: &BrowserKey) -> Self {
        Self::of_key_info(&[P256_PREFIX, key].concat())
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

/// Reads back what was displayed. Any other text gives a fingerprint that no key has.
impl From<String> for Fingerprint {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // It may come from a file that was edited.
        f.pad(&self.0.replace(|letter: char| !letter.is_ascii_hexdigit(), ""))
    }
}
