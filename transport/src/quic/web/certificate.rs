//! The certificate that a browser pins by its hash. Browsers take only one that has a P-256 key and
//! is valid for at most two weeks (WebTransport, "custom certificate requirements"). It is never
//! stored, since the page asks for its hash before each connection.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use quinn_proto::crypto::rustls::QuicServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use sha2::{Digest, Sha256};

use crate::trust::tls;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// It is valid for this long on both sides of the moment when it is made. Together with the daily
/// renewal, that lets a browser's clock be five days wrong in either direction.
const VALIDITY_EACH_WAY: Duration = DAY.saturating_mul(6);
const RENEWAL_AGE: Duration = DAY;

pub(crate) struct ShortLivedCertificate {
    pub hash: [u8; 32],
    pub tls: Arc<QuicServerConfig>,
    made: SystemTime,
}

impl ShortLivedCertificate {
    pub fn new(now: SystemTime) -> Self {
        let make = || {
            let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
            let mut parameters = rcgen::CertificateParams::new([tls::SERVER_NAME.into()])?;
            parameters.not_before = (now - VALIDITY_EACH_WAY).into();
            parameters.not_after = (now + VALIDITY_EACH_WAY).into();
            parameters.self_signed(&key).map(|certificate| (certificate.der().clone(), key))
        };
        let (certificate, key) = make().expect("the system has a source of randomness");
        let (hash, key) = (Sha256::digest(&certificate).into(), key.serialize_der());
        let tls = tls::browser_config(certificate, PrivatePkcs8KeyDer::from(key), super::ALPN);
        Self { hash, tls, made: now }
    }

    /// It is also due when the clock has been set back.
    pub fn is_due_for_renewal(&self, now: SystemTime) -> bool {
        !now.duration_since(self.made).is_ok_and(|age| age < RENEWAL_AGE)
    }
}
