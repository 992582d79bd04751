//! The server and its certificates, on loopback.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ondine_transport::{HostConfig, Keystore};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::*;

const PATIENCE: Duration = Duration::from_secs(120);
static LARGE: [u8; 200_000] = [0; _];
const DAY: Duration = Duration::from_secs(24 * 3600);

struct Fixture {
    server: WebServer,
    host: Host,
    /// It trusts the host's own certificate, and checks its names and dates.
    client: Arc<rustls::ClientConfig>,
    folder: tempfile::TempDir,
}

impl Fixture {
    fn new(step_timeout: Duration) -> Self {
        let folder = tempfile::tempdir().unwrap();
        own(folder.path(), SystemTime::now());
        let file = folder.path().join("web.pem");
        let certificate = WebCertificate::from_files(&file, &file).unwrap();
        let client = client_of(folder.path());
        let files = [("index.html", &b"<p>page"[..]), ("ondine.wasm", b"\0asm"), ("large", &LARGE)]
            .map(|(name, bytes)| (name.into(), bytes.into()));
        loop {
            let host = Host::listen(HostConfig {
                listen: Some(([127, 0, 0, 1], 0).into()),
                keystore: Keystore::in_memory().unwrap(),
                name: "desk".into(),
                bitrate: 1_000_000,
                pin: None,
            });
            let host = host.unwrap();
            match WebServer::start_with_timeout(&host, &files, &certificate, step_timeout) {
                Err(WebError::PortBusy(_)) => {}
                server => return Self { server: server.unwrap(), host, client, folder },
            }
        }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.server.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    fn connect_tls(&self) -> impl Read + Write + use<> {
        let tls =
            rustls::ClientConnection::new(self.client.clone(), "localhost".try_into().unwrap());
        rustls::StreamOwned::new(tls.unwrap(), self.connect())
    }

    /// The head and the body of the response to a request that starts with these lines.
    fn ask(&self, lines: &str) -> (String, Vec<u8>) {
        let response = exchange(self.connect_tls(), format!("{lines}\r\nhost: desk\r\n\r\n"));
        let end = response.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4;
        (String::from_utf8_lossy(&response[..end]).into(), response[end..].into())
    }
}

/// Trusts only the certificate that is in this config folder now.
fn client_of(folder: &Path) -> Arc<rustls::ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(folder.join("web.pem")).unwrap()).unwrap();
    let client = rustls::ClientConfig::builder_with_provider(certificate::provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    client.into()
}

/// All that comes until the server closes the connection, as it must.
fn exchange(mut stream: impl Read + Write, request: impl AsRef<[u8]>) -> Vec<u8> {
    let mut response = Vec::new();
    let _ = stream.write_all(request.as_ref());
    if let Err(error) = stream.read_to_end(&mut response) {
        assert!(!matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut));
    }
    response
}

fn own(folder: &Path, now: SystemTime) -> WebCertificate {
    WebCertificate::own(&Keystore::open(folder).unwrap(), now).unwrap()
}

#[test]
fn the_page_and_the_hash_are_served_and_nothing_else() {
    let fixture = Fixture::new(PATIENCE);
    let hash = fixture.host.web_certificate_hash();
    for (request, status, header, body) in [
        ("GET /", 200, "content-type: text/html; charset=utf-8", Some(&b"<p>page"[..])),
        ("GET /?from=qr", 200, "cache-control: no-cache", Some(b"<p>page")),
        ("HEAD /", 200, "content-length: 7", Some(b"")),
        ("GET /ondine.wasm", 200, "content-type: application/wasm", Some(b"\0asm")),
        ("GET /certificate-hash", 200, "cache-control: no-store", Some(&hash)),
        ("GET /../web.pem", 404, "text/plain", None),
        ("GET //etc/passwd", 404, "text/plain", None),
        ("POST /", 405, "allow: GET, HEAD", None),
    ] {
        let (head, received) = fixture.ask(&format!("{request} HTTP/1.1"));
        assert!(head.starts_with(&format!("HTTP/1.1 {status}")) && head.contains(header), "{head}");
        assert!(body.is_none_or(|body| body == received), "{request}");
        for always in ["opener-policy: same-origin", "require-corp", "default-src 'none'"] {
            assert!(head.contains(always), "{head}");
        }
        assert!(!head.contains("access-control-allow"));
    }

    let (head, _) = fixture.ask("GET / HTTP/1.1");
    let tag = head.lines().find_map(|line| line.strip_prefix("etag: ")).unwrap();
    let again = |path| fixture.ask(&format!("GET {path} HTTP/1.1\r\nif-none-match: {tag}")).0;
    assert!(again("/").starts_with("HTTP/1.1 304"));
    assert!(again("/ondine.wasm").starts_with("HTTP/1.1 200"));
}

#[test]
fn plain_http_leads_to_https_and_gives_nothing() {
    let fixture = Fixture::new(PATIENCE);
    let request = "GET /certificate-hash HTTP/1.1\r\nHost: [::1]:47820\r\n\r\n";
    let response = String::from_utf8(exchange(fixture.connect(), request)).unwrap();
    assert!(response.starts_with("HTTP/1.1 307"), "{response}");
    assert!(response.contains("location: https://[::1]:47820/\r\n"), "{response}");
}

#[test]
fn a_browser_that_opens_localhost_is_sent_to_the_address_that_has_the_stream() {
    let fixture = Fixture::new(PATIENCE);
    for (host, mode, is_moved) in [
        ("localhost", "navigate", true),
        ("localhost", "cors", false),
        ("127.0.0.1", "navigate", false),
    ] {
        let request =
            format!("GET /?a=b HTTP/1.1\r\nhost: {host}:9\r\nsec-fetch-mode: {mode}\r\n\r\n");
        let response = String::from_utf8(exchange(fixture.connect_tls(), request)).unwrap();
        let expected = if is_moved { "location: https://127.0.0.1:9/?a=b\r\n" } else { "<p>page" };
        assert!(response.contains(expected), "{response}");
    }
}

#[test]
fn a_running_server_takes_up_a_new_certificate() {
    let (mut fixture, other) = (Fixture::new(PATIENCE), tempfile::tempdir().unwrap());
    own(other.path(), SystemTime::now());
    fixture.client = client_of(other.path());
    let is_served = || !exchange(fixture.connect_tls(), "GET / HTTP/1.1\r\n\r\n").is_empty();
    assert!(!is_served());
    std::fs::copy(other.path().join("web.pem"), fixture.folder.path().join("web.pem")).unwrap();
    let start = Instant::now();
    while !is_served() {
        assert!(start.elapsed() < PATIENCE);
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn a_users_certificate_is_renewed_once_both_of_its_files_are() {
    let (folder, now) = (tempfile::tempdir().unwrap(), SystemTime::now());
    let [certificate, key] = ["certificate", "key"].map(|name| folder.path().join(name));
    let issue = || {
        let key = rcgen::KeyPair::generate().unwrap();
        let issued = rcgen::CertificateParams::default().self_signed(&key).unwrap();
        std::fs::write(&certificate, issued.pem()).unwrap();
        key.serialize_pem()
    };
    std::fs::write(&key, issue()).unwrap();
    let old = WebCertificate::from_files(&certificate, &key).unwrap();
    assert!(matches!(old.renewed(now), Ok(None)));
    let new_key = issue();
    assert!(matches!(old.renewed(now), Err(WebError::WrongKey { .. })));
    std::fs::write(&key, new_key).unwrap();
    assert_ne!(old.renewed(now).unwrap().unwrap().fingerprint(), old.fingerprint());
}

#[test]
fn huge_malformed_and_many_requests_are_cut_off_and_keep_nobody_out() {
    let fixture = Fixture::new(10 * PATIENCE);
    let endless = format!("GET / HTTP/1.1\r\ncookie: {}", "a".repeat(1 << 20));
    let upload = "PUT / HTTP/1.1\r\ncontent-length: 1000000000000\r\n\r\n";
    for request in [&endless, upload, "\0\r\n\r\n", "\x16\x03\x01\0\x04junk"] {
        assert!(!exchange(fixture.connect(), request).starts_with(b"HTTP/1.1 200"));
        assert!(!exchange(fixture.connect_tls(), request).starts_with(b"HTTP/1.1 200"));
    }
    let mut idle: Vec<_> = (0..connections::MAX_CONNECTIONS).map(|_| fixture.connect()).collect();
    assert_eq!(fixture.ask("GET / HTTP/1.1").1, b"<p>page");
    assert_eq!(exchange(idle.remove(0), ""), b"");
}

#[test]
fn downloads_side_by_side_share_one_rate() {
    let (fixture, start) = (Fixture::new(PATIENCE), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| assert!(fixture.ask("GET /large HTTP/1.1").1 == LARGE));
        }
    });
    // A slow machine only lengthens the time.
    assert!(start.elapsed().as_secs_f64() >= 5.0 * LARGE.len() as f64 / connections::DOWNLOAD_RATE);
}

#[test]
fn a_client_that_stalls_at_any_step_is_cut_off() {
    let fixture = Fixture::new(Duration::from_millis(200));
    for start in ["", "\x16\x03", "GET / HT"] {
        assert_eq!(exchange(fixture.connect(), start), b"");
    }
    assert_eq!(exchange(fixture.connect_tls(), "GET / HT"), b"");
}

#[test]
fn the_hosts_own_certificate_is_private_and_lasts_until_it_nearly_expires() {
    let (folder, now) = (tempfile::tempdir().unwrap(), SystemTime::now());
    let fingerprint = |time| own(folder.path(), time).fingerprint();
    let (first, file) = (fingerprint(now), folder.path().join("web.pem"));
    assert_eq!([fingerprint(now + 780 * DAY), fingerprint(now - 60 * DAY)], [&*first; 2]);
    let running = own(folder.path(), now);
    assert!(matches!(running.renewed(now + 780 * DAY), Ok(None)));
    let second = running.renewed(now + 790 * DAY).unwrap().unwrap().fingerprint();
    assert_ne!(second, first);
    assert_eq!(fingerprint(now + 800 * DAY), second);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);

    let key = rcgen::KeyPair::generate().unwrap();
    let mut parameters = rcgen::CertificateParams::default();
    parameters.not_after = (now - DAY).into();
    let users = parameters.self_signed(&key).unwrap().pem() + &key.serialize_pem();
    for (contents, is_expired) in [(&*users, Some(true)), ("damaged", None)] {
        std::fs::write(&file, contents).unwrap();
        let loaded = WebCertificate::own(&Keystore::open(folder.path()).unwrap(), now);
        assert_eq!(loaded.ok().map(|it| it.is_expired(now)), is_expired);
        assert_eq!(std::fs::read_to_string(&file).unwrap(), contents);
    }
}

#[test]
fn a_users_certificate_is_read_however_it_was_saved_or_its_fault_is_named() {
    let make = |algorithm| {
        let key = rcgen::KeyPair::generate_for(algorithm).unwrap();
        (rcgen::CertificateParams::default().self_signed(&key).unwrap(), key)
    };
    let folder = tempfile::tempdir().unwrap();
    let load = |certificate: &[u8], key: &[u8]| {
        let paths = ["certificate", "key"].map(|name| folder.path().join(name));
        std::fs::write(&paths[0], certificate).unwrap();
        std::fs::write(&paths[1], key).unwrap();
        let loaded = WebCertificate::from_files(&paths[0], &paths[1]);
        loaded.map(|it| it.fingerprint()).map_err(|error| error.to_string())
    };
    let (certificate, key) = make(&rcgen::PKCS_ECDSA_P256_SHA256);
    let expected = load(certificate.der(), &key.serialize_der());
    assert_eq!(expected.as_ref().map(String::len), Ok(95));
    let (certificate, key) = (certificate.pem(), key.serialize_pem());
    let both = format!("Bag Attributes\n{key}{certificate}");
    for saved in [
        both.clone().into_bytes(),
        format!("\u{feff}{certificate}{key}").replace('\n', " \r\n  ").into_bytes(),
        format!("\u{feff}{both}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        assert_eq!(load(&saved, &saved), expected);
    }

    let other_key = make(&rcgen::PKCS_ECDSA_P256_SHA256).1.serialize_pem();
    let (edwards, edwards_key) = make(&rcgen::PKCS_ED25519);
    for (certificate, key, cause) in [
        (&*key, &*certificate, "certificate\" holds no readable X.509"),
        ("", &key, "no readable X.509"),
        (&certificate[..200], &key, "no readable X.509"),
        (&certificate, &certificate, "key\" holds no readable private key"),
        (&certificate, &other_key, "does not belong"),
        (&certificate, &key.replace("PRIVATE", "ENCRYPTED PRIVATE"), "is encrypted"),
        (&edwards.pem(), &edwards_key.serialize_pem(), "is not RSA"),
        (&" ".repeat(2 << 20), &key, "too large"),
    ] {
        let error = load(certificate.as_bytes(), key.as_bytes()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
