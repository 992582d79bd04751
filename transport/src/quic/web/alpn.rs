//! Chooses a connection's TLS settings by the protocol that its client asks for.
//!
//! A native player must be asked for a certificate, and a browser fails if it is. rustls can choose
//! its settings after reading the `ClientHello` only over TCP, so this does it for QUIC.

use std::{any::Any, sync::Arc};

use quinn_proto::{
    ConnectionId, Side, TransportError,
    crypto::{
        ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey, ServerConfig, Session,
        UnsupportedVersion, rustls::QuicServerConfig,
    },
    transport_parameters::TransportParameters,
};
use rustls::server::Acceptor;

pub(crate) const ALPN: &[u8] = b"h3";
/// What fits one TLS record. A browser's `ClientHello` takes about 2 kB.
const MAX_HELLO_BYTES: usize = 1 << 14;

pub(crate) struct ByAlpn {
    pub native: Arc<QuicServerConfig>,
    pub web: Arc<QuicServerConfig>,
}

impl ServerConfig for ByAlpn {
    fn initial_keys(&self, version: u32, id: &ConnectionId) -> Result<Keys, UnsupportedVersion> {
        self.native.initial_keys(version, id)
    }

    fn retry_tag(&self, version: u32, id: &ConnectionId, packet: &[u8]) -> [u8; 16] {
        self.native.retry_tag(version, id, packet)
    }

    fn start_session(
        self: Arc<Self>,
        version: u32,
        ours: &TransportParameters,
    ) -> Box<dyn Session> {
        let [inner, web] =
            [&self.native, &self.web].map(|config| config.clone().start_session(version, ours));
        Box::new(Chooser { inner, web: Some(web), hello: Vec::new() })
    }
}

/// A TLS session that is the native one unless the `ClientHello` offers HTTP/3.
struct Chooser {
    inner: Box<dyn Session>,
    /// It is `None` once the choice is made.
    web: Option<Box<dyn Session>>,
    /// Neither session sees these bytes until the choice is made.
    hello: Vec<u8>,
}

/// Whether a `ClientHello` offers HTTP/3, or `None` if more of it must come first.
pub(crate) fn offers_http3(hello: &[u8]) -> Option<bool> {
    // A handshake message starts with its type and a 24-bit length (RFC 8446, section 4).
    let length = 4 + (u32::from_be_bytes(*hello.first_chunk()?) & 0xff_ffff) as usize;
    if length > MAX_HELLO_BYTES {
        return Some(false);
    }
    // rustls reads it only from a TLS record, so it is given the header of a handshake record.
    let record = [&[22, 3, 1][..], &(length as u16).to_be_bytes(), hello.get(..length)?].concat();
    let (mut acceptor, mut unread) = (Acceptor::default(), &record[..]);
    while acceptor.read_tls(&mut unread).is_ok_and(|read| read > 0) && !unread.is_empty() {}
    let Ok(Some(accepted)) = acceptor.accept() else { return Some(false) };
    Some(accepted.client_hello().alpn().is_some_and(|mut names| names.any(|name| name == ALPN)))
}

impl Session for Chooser {
    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        if self.web.is_none() {
            return self.inner.read_handshake(bytes);
        }
        self.hello.extend_from_slice(bytes);
        let Some(is_browser) = offers_http3(&self.hello) else { return Ok(false) };
        if let Some(web) = self.web.take().filter(|_| is_browser) {
            self.inner = web;
        }
        self.inner.read_handshake(&std::mem::take(&mut self.hello))
    }

    fn initial_keys(&self, id: &ConnectionId, side: Side) -> Keys {
        self.inner.initial_keys(id, side)
    }

    fn handshake_data(&self) -> Option<Box<dyn Any>> {
        self.inner.handshake_data()
    }

    fn peer_identity(&self) -> Option<Box<dyn Any>> {
        self.inner.peer_identity()
    }

    fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)> {
        self.inner.early_crypto()
    }

    fn early_data_accepted(&self) -> Option<bool> {
        self.inner.early_data_accepted()
    }

    fn is_handshaking(&self) -> bool {
        self.inner.is_handshaking()
    }

    fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError> {
        self.inner.transport_parameters()
    }

    fn write_handshake(&mut self, buffer: &mut Vec<u8>) -> Option<Keys> {
        self.inner.write_handshake(buffer)
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        self.inner.next_1rtt_keys()
    }

    fn is_valid_retry(&self, id: &ConnectionId, header: &[u8], payload: &[u8]) -> bool {
        self.inner.is_valid_retry(id, header, payload)
    }

    fn export_keying_material(
        &self,
        output: &mut [u8],
        label: &[u8],
        context: &[u8],
    ) -> Result<(), ExportKeyingMaterialError> {
        self.inner.export_keying_material(output, label, context)
    }
}
