//! Accepts connections, and bounds the memory and time that each can take. A connection carries one
//! request, so that its deadline never cuts into a later one.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::rt::{Read, Write};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::renewal::CurrentCertificate;
use super::site::{Response, Site};

/// A browser opens at most six at a time. Beyond this many, a new one displaces an old one.
pub const MAX_CONNECTIONS: usize = 128;
/// For all of a connection. The page's largest file takes this long at about 200 kbit/s.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest request. It leaves room for the cookies of other servers on this machine, which a
/// browser sends to every port.
const MAX_REQUEST_BYTES: usize = 32 << 10;
/// The pause after each new connection, which keeps a flood of handshakes from taking a whole core
/// from the encoder. It also keeps a lack of file descriptors from causing a busy loop.
const ACCEPT_PAUSE: Duration = Duration::from_millis(2);
/// In bytes a second, for all large responses together, so that asking for the WebAssembly module
/// over and over cannot take the network from the players.
pub const DOWNLOAD_RATE: f64 = 5e6;
/// A response up to this size never waits behind large ones, so a page that is open can reconnect.
const UNPACED_BYTES: u64 = 8 << 10;
/// The first byte that a TLS client sends (RFC 8446, section 5.1).
const TLS_HANDSHAKE: u8 = 22;

/// What every connection is served with.
pub struct Service {
    pub site: Site,
    /// For each of a connection's first byte, its TLS handshake and its request.
    pub step_timeout: Duration,
    pub download_turn: Mutex<()>,
}

struct Connection {
    peer: IpAddr,
    /// All of a peer's connections share this. Only the one that holds it waits for the download
    /// turn, so a peer that asks for many files delays another by one file at most.
    peer_turn: Arc<Mutex<()>>,
    task: JoinHandle<()>,
}

pub async fn accept(listener: TcpListener, service: Service, mut certificate: CurrentCertificate) {
    let (service, mut open) = (Arc::new(service), Vec::<Connection>::new());
    loop {
        if let Ok((stream, peer)) = listener.accept().await {
            open.retain(|connection| !connection.task.is_finished());
            if open.len() == MAX_CONNECTIONS {
                let peers: Vec<_> = open.iter().map(|connection| connection.peer).collect();
                open.remove(to_displace(&peers)).task.abort();
            }
            let earlier = open.iter().find(|connection| connection.peer == peer.ip());
            let peer_turn = earlier.map(|it| it.peer_turn.clone()).unwrap_or_default();
            let serving =
                service.clone().serve(stream, certificate.tls().into(), peer_turn.clone());
            let task = tokio::spawn(async { drop(timeout(CONNECTION_TIMEOUT, serving).await) });
            open.push(Connection { peer: peer.ip(), peer_turn, task });
        }
        sleep(ACCEPT_PAUSE).await;
    }
}

/// The oldest connection of the peer that has the most, so that one machine cannot crowd out another.
fn to_displace(oldest_first: &[IpAddr]) -> usize {
    let count =
        |index: &usize| oldest_first.iter().filter(|&&it| it == oldest_first[*index]).count();
    // Of equal ones, `max_by_key` takes the last.
    (0..oldest_first.len()).rev().max_by_key(count).unwrap_or(0)
}

impl Service {
    /// Failures are not reported, since every browser fails a handshake before its user accepts the
    /// certificate.
    async fn serve(
        self: Arc<Self>,
        stream: TcpStream,
        tls: TlsAcceptor,
        peer_turn: Arc<Mutex<()>>,
    ) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        let mut first = [0];
        timeout(self.step_timeout, stream.peek(&mut first)).await.ok()?.ok()?;
        if first != [TLS_HANDSHAKE] {
            return self.answer(TokioIo::new(stream), &peer_turn, Site::redirect_to_https).await;
        }
        let stream = timeout(self.step_timeout, tls.accept(stream)).await.ok()?.ok()?;
        self.answer(TokioIo::new(stream), &peer_turn, Site::respond).await
    }

    /// Holds a large response back until its turn has come and has lasted for its size.
    async fn pace(
        &self,
        response: Response,
        peer_turn: &Mutex<()>,
    ) -> Result<Response, Infallible> {
        let bytes = response.body().size_hint().lower();
        if bytes > UNPACED_BYTES {
            let _turns = (peer_turn.lock().await, self.download_turn.lock().await);
            sleep(Duration::from_secs_f64(bytes as f64 / DOWNLOAD_RATE)).await;
        }
        Ok(response)
    }

    async fn answer(
        &self,
        stream: impl Read + Write + Unpin,
        peer_turn: &Mutex<()>,
        respond: fn(&Site, &hyper::Request<Incoming>) -> Response,
    ) -> Option<()> {
        let service = service_fn(|request| self.pace(respond(&self.site, &request), peer_turn));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.step_timeout)
            .max_buf_size(MAX_REQUEST_BYTES)
            .keep_alive(false)
            .serve_connection(stream, service);
        connection.await.ok()
    }
}

#[test]
fn the_peer_with_the_most_connections_loses_its_oldest() {
    let [sofa, flood] = [1, 2].map(|last| IpAddr::from([192, 0, 2, last]));
    assert_eq!(to_displace(&[sofa, flood, flood, sofa, flood]), 1);
    assert_eq!(to_displace(&[sofa, flood]), 0);
}
