//! One QUIC connection with its streams.

use std::time::Instant;

use bytes::{Buf, Bytes, BytesMut};
use quinn_proto::{
    ConnectionError, ConnectionHandle, Dir, Endpoint, EndpointEvent, Event, StreamId,
};
use rustls::pki_types::CertificateDer;

use super::{
    StatelessPackets,
    bulk::{BulkStreams, read_more},
    config::DATAGRAM_BUFFER,
    control_copy::{Merger, SentTail},
    header_bytes,
};
use crate::{
    Error, Fingerprint, MAX_MESSAGE_BYTES, PROTOCOL_VERSION, Payload, Result,
    send::Path,
    wire::{
        Malformed,
        control::{Close, Control},
        downlink::ControlCopy,
    },
};

/// The most bytes of messages that wait for the peer to read them. Beyond it, sending fails.
const MAX_UNSENT_BYTES: usize = 256 << 10;
/// The UDP payload that every path must take (RFC 9000, section 14).
const MIN_PACKET_BYTES: usize = 1200;
/// What QUIC adds to a datagram: flags, a packet number, a datagram frame's header and the
/// authentication tag.
const PACKET_OVERHEAD: usize = 1 + 2 + 3 + 16;

pub(crate) struct Connection {
    pub handle: ConnectionHandle,
    pub quic: quinn_proto::Connection,
    /// When the peer's last authentic datagram came.
    pub last_heard: Instant,
    /// Why the peer or the network ended the connection.
    pub lost: Option<ConnectionError>,
    pub bulk: BulkStreams,
    control: Option<StreamId>,
    input: BytesMut,
    output: BytesMut,
    sent_tail: SentTail,
    merger: Merger,
}

impl Connection {
    pub fn new(now: Instant, handle: ConnectionHandle, quic: quinn_proto::Connection) -> Self {
        Self {
            handle,
            quic,
            last_heard: now,
            lost: None,
            bulk: BulkStreams::new(now),
            control: None,
            input: BytesMut::new(),
            output: BytesMut::new(),
            sent_tail: SentTail::default(),
            merger: Merger::default(),
        }
    }

    /// Runs QUIC's timers and events.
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
        if self.control.is_none() && self.is_established() {
            self.control = match self.quic.side() {
                quinn_proto::Side::Client => self.quic.streams().open(Dir::Bi),
                quinn_proto::Side::Server => self.quic.streams().accept(Dir::Bi),
            };
        }
        self.write();
    }

    pub fn is_established(&self) -> bool {
        !self.quic.is_handshaking() && !self.quic.is_closed()
    }

    /// The key that the peer proved in the handshake.
    pub fn peer(&self) -> Option<Fingerprint> {
        let identity = self.quic.crypto_session().peer_identity()?;
        Fingerprint::of(identity.downcast::<Vec<CertificateDer>>().ok()?.first()?)
    }

    /// A secret exported from this TLS session (RFC 5705), which ties a pairing to the connection.
    pub fn session_secret(&self) -> Option<[u8; 32]> {
        let mut secret = [0; 32];
        let session = self.quic.crypto_session();
        session.export_keying_material(&mut secret, b"EXPORTER-ondine-pairing", &[]).ok()?;
        Some(secret)
    }

    pub fn overhead_bytes(&self) -> usize {
        header_bytes(self.quic.remote_address()) + PACKET_OVERHEAD
    }

    /// What the path takes, or `None` if the peer accepts no datagrams.
    pub fn path(&mut self) -> Option<Path> {
        let datagram_bytes = self.quic.datagrams().max_size()?;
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

    pub fn send(&mut self, message: &Control) {
        let start = self.output.len();
        message.encode(&mut self.output);
        self.sent_tail.push(&self.output[start..]);
        self.write();
    }

    /// The newest bytes that were sent on the control stream.
    pub fn control_copy(&self) -> ControlCopy {
        self.sent_tail.copy()
    }

    /// Takes from the peer's copy whatever its control stream has yet to bring.
    pub fn on_control_copy(&mut self, copy: &ControlCopy) {
        self.merger.on_copy(copy.offset, &copy.bytes, &mut self.input);
    }

    #[cfg(test)]
    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.output.extend_from_slice(bytes);
    }

    /// Sends on the application's behalf, unless too much is waiting already.
    pub fn try_send(&mut self, what: Payload, bytes: usize, message: &Control) -> Result<()> {
        if bytes > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge { what, bytes, limit: MAX_MESSAGE_BYTES });
        }
        if self.output.len() > MAX_UNSENT_BYTES {
            return Err(Error::Backlog);
        }
        self.send(message);
        Ok(())
    }

    pub fn send_message(&mut self, message: &[u8]) -> Result<()> {
        self.try_send(
            Payload::Message,
            message.len(),
            &Control::Message(Bytes::copy_from_slice(message)),
        )
    }

    fn write(&mut self) {
        if let Some(control) = self.control
            && !self.output.is_empty()
            && let Ok(written) = self.quic.send_stream(control).write(&self.output)
        {
            self.output.advance(written);
        }
    }

    /// The next control message. It reads no further ahead than it must, so that QUIC's flow control
    /// holds back a peer that sends faster than the caller asks.
    pub fn next_message(&mut self) -> Result<Option<Control>, Malformed> {
        let Some(control) = self.control else { return Ok(None) };
        loop {
            if let Some(message) = Control::take(&mut self.input)? {
                return Ok(Some(message));
            }
            let Some(bytes) = read_more(&mut self.quic, control)? else { return Ok(None) };
            self.merger.on_stream(&bytes, &mut self.input);
        }
    }

    pub fn close(&mut self, now: Instant, close: Close) {
        let reason = match close {
            Close::Version => Bytes::copy_from_slice(&PROTOCOL_VERSION.to_be_bytes()),
            _ => Bytes::new(),
        };
        self.quic.close(now, close.code().into(), reason);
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
