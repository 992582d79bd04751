//! TLS that proves only that each side holds the key of its certificate. Whether that key is trusted
//! is decided on the control stream, before anything else is sent.

use std::sync::Arc;

use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, verify_tls13_signature},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
    sign::{CertifiedKey, SingleCertAndKey},
};

use super::Identity;

pub(crate) const SERVER_NAME: &str = "ondine";
/// The same in every version, so that a peer of another version can be told so.
const ALPN: &[u8] = b"ondine";
const SUPPORTED: &str = "ring supports TLS 1.3 for QUIC with Ed25519 and P-256 keys";

pub(crate) fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    let mut provider = rustls::crypto::ring::default_provider();
    // The cheapest cipher where the processor has AES.
    provider
        .cipher_suites
        .sort_by_key(|suite| suite.suite() != rustls::CipherSuite::TLS13_AES_128_GCM_SHA256);
    Arc::new(provider)
}

pub(crate) fn host_config(identity: &Identity) -> Arc<QuicServerConfig> {
    let mut config = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect(SUPPORTED)
        .with_client_cert_verifier(Arc::new(KeyHolder(provider())))
        .with_single_cert(vec![identity.certificate.clone()], identity.key.clone_key().into())
        .expect(SUPPORTED);
    config.alpn_protocols = vec![ALPN.into()];
    // Every connection proves its key afresh.
    config.send_tls13_tickets = 0;
    Arc::new(config.try_into().expect(SUPPORTED))
}

/// A browser has no certificate. It proves its key on the control stream.
pub(crate) fn browser_config(
    certificate: CertificateDer<'static>,
    key: PrivatePkcs8KeyDer<'static>,
    alpn: &[u8],
) -> Arc<QuicServerConfig> {
    let mut config = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect(SUPPORTED)
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key.into())
        .expect(SUPPORTED);
    config.alpn_protocols = vec![alpn.into()];
    config.send_tls13_tickets = 0;
    Arc::new(config.try_into().expect(SUPPORTED))
}

pub(crate) fn player_config(identity: &Identity) -> Arc<QuicClientConfig> {
    borrowed_config(identity, identity)
}

/// Signs as `signer` under the certificate of `owner`. They differ only in a test of the host.
pub(crate) fn borrowed_config(signer: &Identity, owner: &Identity) -> Arc<QuicClientConfig> {
    let key = provider().key_provider.load_private_key(signer.key.clone_key().into());
    let key = CertifiedKey::new(vec![owner.certificate.clone()], key.expect(SUPPORTED));
    let mut config = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect(SUPPORTED)
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(KeyHolder(provider())))
        .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key)));
    config.alpn_protocols = vec![ALPN.into()];
    config.resumption = Resumption::disabled();
    Arc::new(config.try_into().expect(SUPPORTED))
}

/// A browser's settings, but for the check of the certificate's hash.
#[cfg(test)]
pub(crate) fn page_config() -> Arc<QuicClientConfig> {
    let mut config = rustls::ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect(SUPPORTED)
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(KeyHolder(provider())))
        .with_no_client_auth();
    // The long names spread the `ClientHello` over two packets, as a post-quantum key share does.
    config.alpn_protocols = [vec![vec![b'x'; 255]; 6], vec![b"h3".into()]].concat();
    Arc::new(config.try_into().expect(SUPPORTED))
}

#[derive(Debug)]
struct KeyHolder(Arc<CryptoProvider>);

/// The methods that the two verifier traits have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &self.0.signature_verification_algorithms;
            verify_tls13_signature(message, certificate, signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519, SignatureScheme::ECDSA_NISTP256_SHA256]
        }
    };
}

impl ServerCertVerifier for KeyHolder {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    verify_signatures!();
}

impl ClientCertVerifier for KeyHolder {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    verify_signatures!();
}
