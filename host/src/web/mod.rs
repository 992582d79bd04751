//! The HTTPS server that gives browsers the player. It listens on the TCP port that has the number
//! of the host's UDP port, so the page and its WebTransport session have one origin.
//!
//! It serves only the page's files and the hash of WebTransport's certificate. Neither is secret:
//! pairing, and all that needs it, happens in the transport.

mod addresses;
mod certificate;
mod connections;
mod renewal;
mod site;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use ondine_transport::Host;
use socket2::{Domain, Socket, Type};
use tokio::runtime::{self, Runtime};

pub use self::certificate::WebCertificate;
use self::connections::Service;
use self::renewal::CurrentCertificate;
use self::site::Site;

/// How many connections the system holds until they are accepted.
const BACKLOG: i32 = 128;
/// See [`Service::step_timeout`].
const STEP_TIMEOUT: Duration = Duration::from_secs(10);

/// Why the page cannot be served.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WebError {
    /// Another program has the port.
    #[error("TCP port {0} is in use")]
    PortBusy(u16),
    /// The system refused the socket or the thread.
    #[error("cannot serve browsers on {address} ({cause})")]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The config folder cannot be read or written.
    #[error(transparent)]
    Store(#[from] ondine_transport::Error),
    /// The file with the host's own certificate cannot be used.
    #[error("{0} in the config folder is damaged")]
    DamagedOwn(&'static str),
    /// The file of a certificate or a key cannot be read.
    #[error("cannot read {path:?} ({cause})")]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file is far larger than any chain of certificates.
    #[error("{0:?} is too large to be a certificate or a key")]
    TooLarge(PathBuf),
    /// The file has no certificate, or a damaged one.
    #[error("{0:?} holds no readable X.509 v3 certificate in PEM or DER")]
    NoCertificate(PathBuf),
    /// The file has no private key, or a damaged one.
    #[error("{0:?} holds no readable private key in PEM or DER")]
    NoKey(PathBuf),
    /// The key needs a passphrase.
    #[error("the private key in {0:?} is encrypted")]
    EncryptedKey(PathBuf),
    /// Browsers or the TLS library do not take a key of this kind.
    #[error("the private key in {0:?} is not RSA of 2048 to 4096 bits, P-256 or P-384")]
    UnsupportedKey(PathBuf),
    /// The key is not that of the file's first certificate.
    #[error(
        "the private key in {key:?} does not belong to the first certificate in {certificate:?}"
    )]
    WrongKey {
        /// The file of certificates.
        certificate: PathBuf,
        /// The file of the key.
        key: PathBuf,
    },
}

/// Serves the page from a thread of its own, until it is dropped.
pub struct WebServer {
    _runtime: Runtime,
    address: SocketAddr,
}

impl WebServer {
    /// Starts serving the page's `files`, given by name, and lets browsers connect to `host`.
    /// When the certificate's files change, new connections get the new one.
    pub fn start(
        host: &Host,
        files: &[(String, Cow<'static, [u8]>)],
        certificate: &WebCertificate,
    ) -> Result<Self, WebError> {
        Self::start_with_timeout(host, files, certificate, STEP_TIMEOUT)
    }

    fn start_with_timeout(
        host: &Host,
        files: &[(String, Cow<'static, [u8]>)],
        certificate: &WebCertificate,
        step_timeout: Duration,
    ) -> Result<Self, WebError> {
        let address = host.local_addr();
        let start = || {
            let listener = listen(address)?;
            let runtime = runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .thread_name("ondine-web")
                .enable_all()
                .build()?;
            let listener = {
                let _context = runtime.enter();
                tokio::net::TcpListener::from_std(listener)?
            };
            let site = Site::new(host.clone(), files);
            let service = Service { site, step_timeout, download_turn: Default::default() };
            let certificate = CurrentCertificate::new(certificate.clone());
            runtime.spawn(connections::accept(listener, service, certificate));
            Ok(Self { _runtime: runtime, address })
        };
        start().map_err(|cause: io::Error| match cause.kind() {
            io::ErrorKind::AddrInUse => WebError::PortBusy(address.port()),
            _ => WebError::Listen { address, cause },
        })
    }

    /// Where a browser finds the page, with the likeliest first. There is at least one.
    pub fn urls(&self) -> Vec<String> {
        let addresses = addresses::reachable(self.address.ip()).into_iter();
        addresses
            .map(|ip| format!("https://{}/", SocketAddr::new(ip, self.address.port())))
            .collect()
    }
}

/// An IPv6 socket takes IPv4 too, as the host's UDP socket does.
fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    // A host that restarts can then have its port at once. On Windows the option would instead let
    // another program take the port.
    socket.set_reuse_address(cfg!(unix))?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
