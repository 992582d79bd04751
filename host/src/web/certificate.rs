//! The certificate that the page is served under: the host's own, or one of the user's.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ondine_transport::{Keystore, machine_name};
use ring::digest::{SHA256, digest};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, RootCertStore, ServerConfig, SignatureAlgorithm};

use super::{WebError, addresses};

/// The host's own certificate and its key, in the config folder.
const OWN_FILE: &str = "web.pem";
/// Its common name is this and then the machine's name.
const OWN_NAME_PREFIX: &str = "Ondine on ";
const DAY: Duration = Duration::from_secs(24 * 3600);
/// Apple's systems refuse a certificate that is valid for more than 825 days in all.
const VALID_AFTER: Duration = DAY.saturating_mul(815);
/// This allows for a browser whose clock is behind.
const VALID_BEFORE: Duration = DAY.saturating_mul(7);
/// With less than this left, the host makes a new certificate.
const RENEWAL_MARGIN: Duration = DAY.saturating_mul(30);
/// A long chain takes about 10 kB.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone)]
enum Source {
    Own(Keystore),
    Files { certificate: PathBuf, key: PathBuf },
}

/// A certificate for HTTPS, with its key.
#[derive(Clone)]
pub struct WebCertificate {
    pub(super) tls: Arc<ServerConfig>,
    /// The server's own certificate is the first.
    chain: Vec<CertificateDer<'static>>,
    source: Source,
}

impl WebCertificate {
    /// The host's self-signed certificate. A browser remembers that its user accepted this very one,
    /// so it is kept in the config folder, and is replaced only when it is about to expire.
    pub fn own(keystore: &Keystore, now: SystemTime) -> Result<Self, WebError> {
        let parse = |pem: &[u8]| {
            let path = OWN_FILE.as_ref();
            Self::parse(Source::Own(keystore.clone()), path, pem, path, pem)
        };
        // A certificate that the user has put in its place is never overwritten.
        let is_stale = |pem: &[u8]| {
            parse(pem).is_ok_and(|it| it.is_own() && it.is_expired(now + RENEWAL_MARGIN))
        };
        let pem = keystore.secret_file(OWN_FILE, is_stale, || generate(now).into_bytes())?;
        parse(&pem).map_err(|_| WebError::DamagedOwn(OWN_FILE))
    }

    /// A chain of certificates that starts with the server's, and its key. They may share one file.
    pub fn from_files(certificate: &Path, key: &Path) -> Result<Self, WebError> {
        let chain = read(certificate)?;
        let key_bytes = if key == certificate { chain.clone() } else { read(key)? };
        let source = Source::Files { certificate: certificate.into(), key: key.into() };
        Self::parse(source, certificate, &chain, key, &key_bytes)
    }

    /// What is to replace it: the host's next one, or what the user's files hold if that has changed.
    pub(super) fn renewed(&self, now: SystemTime) -> Result<Option<Self>, WebError> {
        // A pipe has nothing more to give, and opening it again may wait for ever.
        let is_pipe = |path: &Path| path.metadata().is_ok_and(|it| !it.is_file());
        let latest = match &self.source {
            Source::Own(_) if !self.is_expired(now + RENEWAL_MARGIN) => return Ok(None),
            Source::Own(keystore) => Self::own(keystore, now)?,
            Source::Files { certificate, key } if is_pipe(certificate) || is_pipe(key) => {
                return Ok(None);
            }
            Source::Files { certificate, key } => Self::from_files(certificate, key)?,
        };
        Ok((latest.chain != self.chain).then_some(latest))
    }

    /// The SHA-256 of the certificate, as browsers show it.
    pub fn fingerprint(&self) -> String {
        let hash = digest(&SHA256, &self.chain[0]);
        hash.as_ref().iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
    }

    /// Whether its validity ends before `time`.
    pub fn is_expired(&self, time: SystemTime) -> bool {
        // rustls tells of dates only when it checks a certificate, and looks at them before the issuer.
        let check = || {
            let time = time.duration_since(SystemTime::UNIX_EPOCH).ok()?;
            let (leaf, roots) =
                (ParsedCertificate::try_from(&self.chain[0]).ok()?, RootCertStore::empty());
            let time = UnixTime::since_unix_epoch(time);
            verify_server_cert_signed_by_trust_anchor(&leaf, &roots, &[], time, &[]).err()
        };
        matches!(
            check(),
            Some(rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { .. }))
        )
    }

    fn is_own(&self) -> bool {
        self.chain[0]
            .windows(OWN_NAME_PREFIX.len())
            .any(|bytes| bytes == OWN_NAME_PREFIX.as_bytes())
    }

    fn parse(
        source: Source,
        chain_path: &Path,
        chain: &[u8],
        key_path: &Path,
        key: &[u8],
    ) -> Result<Self, WebError> {
        let chain = parse_chain(chain).ok_or_else(|| WebError::NoCertificate(chain_path.into()))?;
        let key = provider().key_provider.load_private_key(parse_key(key_path, key)?).ok();
        // No browser takes Ed25519 for HTTPS.
        let key = key.filter(|key| key.algorithm() != SignatureAlgorithm::ED25519);
        let key = key.ok_or_else(|| WebError::UnsupportedKey(key_path.into()))?;
        let certified = CertifiedKey::new(chain.clone(), key);
        certified.keys_match().map_err(|_| WebError::WrongKey {
            certificate: chain_path.into(),
            key: key_path.into(),
        })?;
        let mut tls = ServerConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified)));
        tls.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Self { tls: Arc::new(tls), chain, source })
    }
}

pub(super) fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in seconds")]
    rustls::crypto::ring::default_provider()
}

/// A new certificate and its key, in PEM. Its names matter only to a user who installs it as trusted,
/// since a browser's warning can be accepted under any name.
fn generate(now: SystemTime) -> String {
    let machine = machine_name().to_lowercase();
    let machine = machine.trim_end_matches(".local");
    let mut names = vec![machine.into(), format!("{machine}.local")];
    names.extend(["localhost", "127.0.0.1"].map(String::from));
    let addresses = addresses::reachable(std::net::Ipv6Addr::UNSPECIFIED.into());
    names.extend(addresses.iter().map(ToString::to_string));
    names.dedup();
    names.retain(|name| name.is_ascii());
    let make = || {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let mut parameters = rcgen::CertificateParams::new(names)?;
        parameters
            .distinguished_name
            .push(rcgen::DnType::CommonName, format!("{OWN_NAME_PREFIX}{machine}"));
        parameters.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth];
        parameters.not_before = (now - VALID_BEFORE).into();
        parameters.not_after = (now + VALID_AFTER).into();
        parameters.self_signed(&key).map(|certificate| certificate.pem() + &key.serialize_pem())
    };
    make().expect("the system has a source of randomness")
}

fn read(path: &Path) -> Result<Vec<u8>, WebError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| WebError::Unreadable { path: path.into(), cause })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        Err(WebError::TooLarge(path.into()))
    } else {
        Ok(bytes)
    }
}

/// The file's text, if it is PEM. That is all ASCII, so dropping every other byte and every zero
/// undoes both a byte order mark and UTF-16. Indentation goes too.
fn pem_text(file: &[u8]) -> Option<String> {
    let ascii = file.iter().filter(|byte| (1..0x80).contains(*byte));
    let text: String = ascii.map(|&byte| char::from(byte)).collect();
    let lines: Vec<_> = text.split(['\r', '\n']).map(str::trim).collect();
    text.contains("-----BEGIN ").then(|| lines.join("\n"))
}

/// It has at least one certificate, and the first can be read.
fn parse_chain(file: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let chain: Vec<_> = match pem_text(file) {
        Some(text) => {
            CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<_, _>>().ok()?
        }
        None => vec![file.to_vec().into()],
    };
    ParsedCertificate::try_from(chain.first()?).ok()?;
    Some(chain)
}

fn parse_key(path: &Path, file: &[u8]) -> Result<PrivateKeyDer<'static>, WebError> {
    let key = match pem_text(file) {
        // These are the marks of PKCS #8 and of OpenSSL's older format.
        Some(text) if text.contains("BEGIN ENCRYPTED") || text.contains("4,ENCRYPTED") => {
            return Err(WebError::EncryptedKey(path.into()));
        }
        Some(text) => PrivateKeyDer::from_pem_slice(text.as_bytes()).ok(),
        None => PrivateKeyDer::try_from(file.to_vec()).ok(),
    };
    key.ok_or_else(|| WebError::NoKey(path.into()))
}
