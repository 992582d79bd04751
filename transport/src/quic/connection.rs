//! One QUIC connection, which carries our streams and datagrams directly or, for a browser, within a
//! WebTransport session.

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use quinn_proto::{
    ConnectionError, ConnectionHandle, Dir, Endpoint, EndpointEvent, Event, ReadError, Side,
    StreamId, crypto::rustls::HandshakeData,
};
use rustls::pki_types::CertificateDer;

use super::{
    StatelessPackets,
    config::DATAGRAM_BUFFER,
    header_bytes,
    web::{self, WebSession},
};
use crate::{
    Fingerprint, MAX_MESSAGE_BYTES, PROTOCOL_VERSION,
    channel::{Channel, Connection, Stream},
    clock::earliest,
    send::Path,
    trust::pairing::Credentials,
    wire::{
        Malformed,
        control::{Close, Control},
    },
};

/// The UDP payload that every path must take (RFC 9000, section 14).
const MIN_PACKET_BYTES: usize = 1200;
/// What QUIC adds to a datagram: flags, a packet number, a datagram frame's header and the
/// authentication tag.
const PACKET_OVERHEAD: usize = 1 + 2 + 3 + 16;
/// Below the control stream's, which is 0.
const BULK_PRIORITY: i32 = -1;
/// How long a browser has to read why it is being closed, and to close the session itself.
const BROWSER_CLOSING_TIME: Duration = Duration::from_secs(3);
/// HTTP/3's code for closing a connection without a fault (RFC 9114, section 8.1).
const H3_NO_ERROR: u32 = 0x100;

pub(crate) struct QuicConnection {
    pub handle: ConnectionHandle,
    pub quic: quinn_proto::Connection,
    /// Why the peer or the network ended the connection.
    pub lost: Option<ConnectionError>,
    /// The hash of the certificate that the peer is shown if it is a browser. It is taken when the
    /// handshake has told whether it is one.
    pub web_certificate_hash: Option<[u8; 32]>,
    /// The session, if the peer is a browser.
    pub web: Option<Box<WebSession>>,
    control: Option<StreamId>,
    incoming_bulk: Option<StreamId>,
    /// With what has yet to be written of its header.
    outgoing_bulk: Option<(StreamId, &'static [u8])>,
    close_at: Option<Instant>,
}

impl QuicConnection {
    pub fn new(handle: ConnectionHandle, quic: quinn_proto::Connection) -> Self {
        Self {
            handle,
            quic,
            lost: None,
            web_certificate_hash: None,
            web: None,
            control: None,
            incoming_bulk: None,
            outgoing_bulk: None,
            close_at: None,
        }
    }

    /// Runs QUIC's timers and events, and finds the streams.
    pub fn advance(&mut self, now: Instant, endpoint: &mut Endpoint) {
        if self.quic.poll_timeout().is_some_and(|timeout| timeout <= now) {
            self.quic.handle_timeout(now);
        }
        while let Some(event) = self.quic.poll_endpoint_events() {
            if let Some(reply) = endpoint.handle_event(self.handle, event) {
                self.quic.handle_event(reply);
            }
        }
        while let Some(event) = self.quic.poll() {
            if let Event::ConnectionLost { reason } = event {
                self.lost = Some(reason);
            }
        }
        if self.is_established() {
            self.find_streams();
        }
        let is_due = self.close_at.take_if(|time| now >= *time).is_some();
        if is_due || self.web.as_ref().is_some_and(|session| session.is_over) {
            self.close(now, Close::Leaving);
        }
    }

    fn find_streams(&mut self) {
        if let Some(hash) = self.web_certificate_hash.take().filter(|_| self.speaks_http3()) {
            self.web = Some(Box::new(WebSession::new(&mut self.quic, hash)));
        }
        if let Some(session) = &mut self.web {
            session.advance(&mut self.quic);
            (self.control, self.incoming_bulk) = (session.control, session.bulk);
            return;
        }
        self.control = self.control.or_else(|| match self.quic.side() {
            Side::Client => self.quic.streams().open(Dir::Bi),
            Side::Server => self.quic.streams().accept(Dir::Bi),
        });
        self.incoming_bulk = self.incoming_bulk.or_else(|| self.quic.streams().accept(Dir::Uni));
    }

    fn speaks_http3(&self) -> bool {
        let data = self.quic.crypto_session().handshake_data();
        let protocol = data.and_then(|data| data.downcast::<HandshakeData>().ok()?.protocol);
        protocol.is_some_and(|protocol| protocol == web::ALPN)
    }

    pub fn is_established(&self) -> bool {
        !self.quic.is_handshaking() && !self.quic.is_closed()
    }

    /// The key that a native peer proved in the handshake, and a secret exported from this TLS
    /// session (RFC 5705).
    pub fn credentials(&self) -> Option<Credentials> {
        let tls = self.quic.crypto_session();
        let certificates = tls.peer_identity()?.downcast::<Vec<CertificateDer>>().ok()?;
        let mut session = [0; 32];
        tls.export_keying_material(&mut session, b"EXPORTER-ondine-pairing", &[]).ok()?;
        Some(Credentials { fingerprint: Fingerprint::of(certificates.first()?)?, session })
    }

    fn datagram_prefix(&self) -> &'static [u8] {
        if self.web.is_some() { WebSession::DATAGRAM_PREFIX } else { &[] }
    }

    pub fn overhead_bytes(&self) -> usize {
        header_bytes(self.quic.remote_address()) + PACKET_OVERHEAD + self.datagram_prefix().len()
    }

    /// What the path takes, or `None` if the peer accepts no datagrams.
    pub fn path(&mut self) -> Option<Path> {
        let room = self.quic.datagrams().max_size()?;
        let datagram_bytes = room.checked_sub(self.datagram_prefix().len())?;
        Some(Path { datagram_bytes, overhead_bytes: self.overhead_bytes() })
    }

    /// Called when packets of this size do not get through. Unless they were only probes for a
    /// larger size, QUIC restarts MTU discovery from the smallest. Its own black hole detection
    /// would be slow here: it needs several bursts of loss with no short packet among them, and a
    /// frame's last batch is refused together with its short last packet.
    pub fn on_too_large(&mut self, now: Instant, packet_bytes: usize) {
        if (MIN_PACKET_BYTES + 1..=self.quic.current_mtu().into()).contains(&packet_bytes) {
            self.quic.path_changed(now);
        }
    }

    /// Whether QUIC still holds datagrams, as it does while it validates a new address.
    pub fn has_queued_datagrams(&mut self) -> bool {
        self.quic.datagrams().send_buffer_space() + size_of::<quinn_proto::Datagram>()
            < DATAGRAM_BUFFER
    }

    pub fn next_datagram(&mut self) -> Option<Bytes> {
        let prefix = self.datagram_prefix();
        let mut datagram = std::iter::from_fn(|| self.quic.datagrams().recv())
            .find(|datagram| datagram.starts_with(prefix))?;
        datagram.advance(prefix.len());
        Some(datagram)
    }

    fn write_bulk(&mut self, bytes: &[u8]) -> usize {
        if self.outgoing_bulk.is_none() {
            let header = if self.web.is_some() { WebSession::STREAM_PREFIX } else { &[] };
            self.outgoing_bulk = self.quic.streams().open(Dir::Uni).map(|id| (id, header));
        }
        // A peer that allows no such stream does without these messages.
        let Some((id, header)) = &mut self.outgoing_bulk else { return bytes.len() };
        let mut stream = self.quic.send_stream(*id);
        if stream.set_priority(BULK_PRIORITY).is_err() {
            return 0;
        }
        if !header.is_empty() {
            header.advance(stream.write(header).unwrap_or(0));
        }
        if header.is_empty() { stream.write(bytes).unwrap_or(0) } else { 0 }
    }

    pub fn next_wake(&mut self) -> Option<Instant> {
        earliest([self.quic.poll_timeout(), self.close_at])
    }

    fn close(&mut self, now: Instant, close: Close) {
        let (code, reason) = match close {
            _ if self.web.is_some() => (H3_NO_ERROR, Bytes::new()),
            Close::Version => (close.code(), PROTOCOL_VERSION.to_be_bytes().to_vec().into()),
            _ => (close.code(), Bytes::new()),
        };
        self.quic.close(now, code.into(), reason);
    }

    /// Sends the closing packet once, and frees everything without waiting for an answer.
    pub fn abort(
        mut self,
        now: Instant,
        close: Close,
        endpoint: &mut Endpoint,
        stateless: &mut StatelessPackets,
    ) {
        if self.quic.is_drained() {
            return self.advance(now, endpoint);
        }
        self.close(now, close);
        let mut bytes = Vec::new();
        if let Some(transmit) = self.quic.poll_transmit(now, 1, &mut bytes) {
            stateless.push(transmit, bytes);
        }
        endpoint.handle_event(self.handle, EndpointEvent::drained());
    }
}

impl Connection for QuicConnection {
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> usize {
        match (stream, self.control) {
            (Stream::Control, Some(id)) => self.quic.send_stream(id).write(bytes).unwrap_or(0),
            (Stream::Control, None) => 0,
            (Stream::Bulk, _) => self.write_bulk(bytes),
        }
    }

    fn read(&mut self, stream: Stream) -> Result<Option<Bytes>, Malformed> {
        let id = if stream == Stream::Control { self.control } else { self.incoming_bulk };
        let Some(id) = id else { return Ok(None) };
        match (read_more(&mut self.quic, id, MAX_MESSAGE_BYTES), &mut self.web) {
            // A browser that leaves resets its streams, and that may come before the session's end.
            (Err(_), Some(session)) => {
                session.is_over = true;
                Ok(None)
            }
            (result, _) => result,
        }
    }

    /// A player's new datagram displaces the oldest that QUIC holds. A host never fills the buffer.
    fn send_datagram(&mut self, datagram: Bytes) -> bool {
        let datagram = match self.datagram_prefix() {
            [] => datagram,
            prefix => [prefix, &datagram].concat().into(),
        };
        self.quic.datagrams().send(datagram, true).is_ok()
    }
}

impl Channel<QuicConnection> {
    /// A page is not shown QUIC's closing code, and browsers often lose WebTransport's. So a browser
    /// is told the reason on the control stream, and the connection stays until it has read that.
    pub fn close(&mut self, now: Instant, close: Close) {
        if self.connection.web.is_some() && !self.connection.quic.is_closed() {
            self.send(&Control::Close { close, version: PROTOCOL_VERSION });
            self.connection.close_at = Some(now + BROWSER_CLOSING_TIME);
        } else {
            self.connection.close(now, close);
        }
    }
}

/// Up to `limit` more bytes of a stream, if any have come. It fails if the stream has ended.
pub(crate) fn read_more(
    quic: &mut quinn_proto::Connection,
    id: StreamId,
    limit: usize,
) -> Result<Option<Bytes>, Malformed> {
    let mut stream = quic.recv_stream(id);
    let mut chunks = stream.read(true).map_err(|_| Malformed)?;
    let chunk = chunks.next(limit);
    let _ = chunks.finalize();
    match chunk {
        Ok(Some(chunk)) => Ok(Some(chunk.bytes)),
        Err(ReadError::Blocked) => Ok(None),
        Ok(None) | Err(ReadError::Reset(_)) => Err(Malformed),
    }
}
