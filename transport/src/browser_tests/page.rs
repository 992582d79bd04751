//! Stands in for a browser and its page: a WebTransport client that carries out the actions of
//! [`browser::Player`], and that a test can make misbehave.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::{Buf, Bytes};
use quinn_proto::{
    ClientConfig, ConnectionHandle, DatagramEvent, Dir, Endpoint, EndpointConfig, Side, StreamId,
    Transmit,
};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use rustls::pki_types::CertificateDer;
use sha2::{Digest, Sha256};
use web_transport_proto::{ConnectRequest, ConnectResponse, Settings, http::header::ORIGIN};

use crate::{
    Pin,
    browser::{self, Action, PairedHost},
    clock::earliest,
    quic::{Node, Packet, read_more},
    sim::stream::address,
    trust::tls,
};

pub const URL: &str = "https://desk.local:47820/play";
pub const OWN_ORIGIN: &str = "https://desk.local:47820";

/// The bytes of a request for a session.
pub fn request(url: &str, origins: &[&str]) -> Vec<u8> {
    let (mut request, mut bytes) = (ConnectRequest::new(url::Url::parse(url).unwrap()), Vec::new());
    for origin in origins {
        request = request.with_header(ORIGIN, origin.parse().unwrap());
    }
    request.encode(&mut bytes).unwrap();
    bytes
}

/// A P-256 key, in PKCS #8.
#[derive(Clone)]
pub struct Key(Vec<u8>);

impl Key {
    pub fn new() -> Self {
        let key =
            EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new());
        Self(key.unwrap().as_ref().into())
    }

    fn pair(&self) -> EcdsaKeyPair {
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &self.0, &SystemRandom::new())
            .unwrap()
    }

    pub fn public(&self) -> [u8; 65] {
        self.pair().public_key().as_ref().try_into().unwrap()
    }

    fn sign(&self, bytes: &[u8]) -> [u8; 64] {
        self.pair().sign(&SystemRandom::new(), bytes).unwrap().as_ref().try_into().unwrap()
    }
}

pub struct Session {
    handle: ConnectionHandle,
    pub quic: quinn_proto::Connection,
    request: Option<StreamId>,
    control: Option<StreamId>,
    bulk: Option<StreamId>,
    /// How much of the header of the host's bulk stream is still to come.
    bulk_header: &'static [u8],
    unsent: VecDeque<(StreamId, Bytes)>,
}

impl Session {
    /// Opens a stream that starts with these bytes.
    pub fn open(&mut self, direction: Dir, bytes: &[u8]) -> Option<StreamId> {
        let id = self.quic.streams().open(direction)?;
        self.unsent.push_back((id, Bytes::copy_from_slice(bytes)));
        Some(id)
    }
}

pub struct Page {
    pub player: browser::Player,
    pub signer: Key,
    /// What the page's server gives.
    pub certificate_hash: [u8; 32],
    /// What the player is told in its place, as when a relay has ended the browser's connection.
    pub relays_hash: Option<[u8; 32]>,
    pub request: Vec<u8>,
    pub response: Option<Result<(), String>>,
    /// What is written to the control stream in place of the player's bytes.
    pub script: Option<Vec<u8>>,
    /// All that the player has written to its control streams.
    pub written: Vec<u8>,
    pub stored: Option<PairedHost>,
    /// The one that the host has shown.
    pub certificate: Option<CertificateDer<'static>>,
    /// The time that the page needs for each datagram. The others wait in a queue without a limit.
    pub datagram_time: Duration,
    datagrams: VecDeque<(Instant, Bytes)>,
    endpoint: Endpoint,
    pub session: Option<Session>,
}

impl Page {
    pub fn new(
        now: Instant,
        key: &Key,
        host: Option<PairedHost>,
        pin: Option<Pin>,
        certificate_hash: [u8; 32],
    ) -> Self {
        let name = "Chrome on <b>Android</b>".into();
        let config = browser::Config { name, public_key: key.public(), host, pin };
        Self {
            player: browser::Player::new(now, config),
            signer: key.clone(),
            certificate_hash,
            relays_hash: None,
            request: request(URL, &[OWN_ORIGIN]),
            response: None,
            script: None,
            written: Vec::new(),
            stored: None,
            certificate: None,
            datagram_time: Duration::ZERO,
            datagrams: VecDeque::new(),
            endpoint: Endpoint::new(EndpointConfig::default().into(), None, false, None),
            session: None,
        }
    }

    /// Returns `None` once the session has failed.
    fn read(&mut self, now: Instant) -> Option<()> {
        let Some(session) = &mut self.session else { return Some(()) };
        session.quic.handle_timeout(now);
        while session.quic.poll().is_some() {}
        if session.quic.is_closed() {
            return None;
        }
        if session.request.is_none() && !session.quic.is_handshaking() {
            let chain = session.quic.crypto_session().peer_identity()?;
            let certificate = chain.downcast::<Vec<CertificateDer>>().ok()?.remove(0);
            let hash = Sha256::digest(self.certificate.insert(certificate));
            if hash[..] != self.certificate_hash {
                return None;
            }
            // A browser waits for the host's settings.
            let Some(id) = session.quic.streams().accept(Dir::Uni) else { return Some(()) };
            let mut settings = read_more(&mut session.quic, id, 4096).ok()??;
            assert_eq!(Settings::decode(&mut settings).unwrap().supports_webtransport(), 1);
            // These are its control stream with no settings, and QPACK's two streams.
            for start in [&[0, 4, 0][..], &[2], &[3]] {
                session.open(Dir::Uni, start);
            }
            session.request = session.open(Dir::Bi, &self.request);
        }
        if let Some(id) = session.request
            && let Some(mut response) = read_more(&mut session.quic, id, 4096).ok()?
        {
            let response = ConnectResponse::decode(&mut response).map(drop);
            self.response.insert(response.map_err(|error| error.to_string())).as_ref().ok()?;
            let start = [&[0x40, 0x41, 0], self.script.as_deref().unwrap_or_default()].concat();
            session.control = session.open(Dir::Bi, &start);
            self.player.on_connected(now, self.relays_hash.unwrap_or(self.certificate_hash));
        }
        let Some(control) = session.control else { return Some(()) };
        while let Some(bytes) = read_more(&mut session.quic, control, 4096).ok()? {
            self.player.on_control(bytes);
        }
        session.quic.streams().accept(Dir::Uni);
        let bulk = StreamId::new(Side::Server, Dir::Uni, 1);
        while let Ok(Some(mut bytes)) = read_more(&mut session.quic, bulk, 4096) {
            while !session.bulk_header.is_empty() && !bytes.is_empty() {
                assert_eq!(bytes.get_u8(), session.bulk_header.get_u8());
            }
            self.player.on_bulk(bytes);
        }
        while let Some(mut datagram) = session.quic.datagrams().recv() {
            assert_eq!(datagram.get_u8(), 0);
            let start = self.datagrams.back().map_or(now, |(due, _)| now.max(*due));
            self.datagrams.push_back((start + self.datagram_time, datagram));
        }
        while let Some((_, datagram)) = self.datagrams.pop_front_if(|(due, _)| *due <= now) {
            self.player.on_datagram(now, datagram);
        }
        Some(())
    }

    fn act(&mut self, now: Instant, action: Action) {
        match (action, &mut self.session) {
            (Action::Connect, _) => {
                let config = ClientConfig::new(tls::page_config());
                let (handle, quic) =
                    self.endpoint.connect(now, config, address(0), "desk").unwrap();
                self.datagrams.clear();
                self.session = Some(Session {
                    handle,
                    quic,
                    request: None,
                    control: None,
                    bulk: None,
                    bulk_header: &[0x40, 0x54, 0],
                    unsent: VecDeque::new(),
                });
            }
            // A browser ends the request's stream and resets the others.
            (Action::Close, Some(session)) => {
                session.request.take().map(|id| session.quic.send_stream(id).finish());
                session.control.take().map(|id| session.quic.send_stream(id).reset(0u8.into()));
            }
            (Action::Sign(bytes), _) => self.player.on_signature(self.signer.sign(&bytes)),
            (Action::Control(bytes), Some(session)) if self.script.is_none() => {
                self.written.extend(&bytes);
                session.unsent.extend(session.control.map(|id| (id, bytes)));
            }
            (Action::Bulk(bytes), Some(session)) => {
                session.bulk = session.bulk.or_else(|| session.open(Dir::Uni, &[0x40, 0x54, 0]));
                session.unsent.push_back((session.bulk.unwrap(), bytes));
            }
            (Action::Datagram(bytes), Some(session)) => {
                let _ = session.quic.datagrams().send([&[0], &bytes[..]].concat().into(), true);
            }
            (Action::Store(host), _) => self.stored = Some(host),
            _ => {}
        }
    }
}

impl Node for Page {
    fn receive(&mut self, now: Instant, packet: Packet) {
        let event =
            self.endpoint.handle(now, packet.from, None, None, packet.bytes, &mut Vec::new());
        if let Some(DatagramEvent::ConnectionEvent(handle, event)) = event
            && let Some(session) = self.session.as_mut().filter(|it| it.handle == handle)
        {
            session.quic.handle_event(event);
        }
    }

    fn advance(&mut self, now: Instant) {
        if self.read(now).is_none() {
            self.session = None;
            self.player.on_closed(now);
        }
        // The second turn takes the signature that the first may have asked for.
        for _ in 0..2 {
            self.player.advance(now);
            while let Some(action) = self.player.poll_action() {
                self.act(now, action);
            }
        }
        let Some(Session { quic, unsent, .. }) = &mut self.session else { return };
        while let Some((id, bytes)) = unsent.front_mut() {
            bytes.advance(quic.send_stream(*id).write(bytes).unwrap_or(0));
            if unsent.pop_front_if(|(_, bytes)| bytes.is_empty()).is_none() {
                break;
            }
        }
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        max: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        self.session.as_mut()?.quic.poll_transmit(now, max, buffer)
    }

    fn next_wake(&mut self) -> Option<Instant> {
        let quic = self.session.as_mut().and_then(|session| session.quic.poll_timeout());
        earliest([self.player.next_wake(), quic, self.datagrams.front().map(|(due, _)| *due)])
    }
}
