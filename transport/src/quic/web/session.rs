//! The host's end of one WebTransport session (draft-ietf-webtrans-http3).
//!
//! A browser that pins a certificate makes a connection for that session alone. So the request is
//! on the first stream, whose ID of 0 names the session, and there is never a second one.

use bytes::{Buf, Bytes};
use quinn_proto::{Connection, Dir, StreamId};
use web_transport_proto::{ConnectResponse, Setting, Settings, VarInt, http::StatusCode};

use super::request::{StreamKind, check_request, stream_kind};
use crate::{Refusal, quic::connection::read_more};

/// Settings of drafts 13 and 14, with their values. Safari opens no session without the first, and no
/// stream without the others. QUIC's own flow control sets the real limits.
const SAFARI_SETTINGS: [(u32, u64); 4] = [
    (0x14e9_cd29, 1),  // WT_MAX_SESSIONS
    (0x2b61, 1 << 60), // WT_INITIAL_MAX_DATA
    (0x2b64, 16),      // WT_INITIAL_MAX_STREAMS_UNI
    (0x2b65, 16),      // WT_INITIAL_MAX_STREAMS_BIDI
];
/// How much of a stream is read at a time.
const READ_BYTES: usize = 4096;

enum Request {
    /// What has come of it.
    Arriving(Vec<u8>),
    Accepted,
    Refused,
}

/// A stream that the browser has opened, and that our protocol does not read.
struct Incoming {
    id: StreamId,
    /// What has come of its header, or `None` once it is known not to be the page's.
    header: Option<Vec<u8>>,
}

pub(crate) struct WebSession {
    /// Of the certificate that this connection was made under.
    pub certificate_hash: [u8; 32],
    /// The page's control stream and bulk stream, once their headers have been read.
    pub control: Option<StreamId>,
    pub bulk: Option<StreamId>,
    /// Why the request was refused, until the host has taken note.
    pub refusal: Option<Refusal>,
    /// Whether the browser has ended the session.
    pub is_over: bool,
    request_stream: Option<StreamId>,
    request: Request,
    /// QUIC's limit on open streams bounds this.
    incoming: Vec<Incoming>,
    /// What flow control has not yet let through of the settings and the response.
    unsent: Vec<(StreamId, Bytes)>,
}

impl WebSession {
    /// What comes before each datagram: the session's ID, divided by four (RFC 9297, section 2.1).
    pub const DATAGRAM_PREFIX: &[u8] = &[0];
    /// What starts a unidirectional stream of the session: the type 0x54 and the session's ID.
    pub const STREAM_PREFIX: &[u8] = &[0x40, 0x54, 0];

    /// Sends HTTP/3's settings, for which a browser waits before it sends its request.
    pub fn new(quic: &mut Connection, certificate_hash: [u8; 32]) -> Self {
        let (mut settings, mut bytes) = (Settings::default(), Vec::new());
        settings.enable_webtransport(1);
        for (setting, value) in SAFARI_SETTINGS {
            let value = VarInt::from_u64(value).expect("each value is below 2^62");
            settings.insert(Setting(VarInt::from_u32(setting)), value);
        }
        settings.encode(&mut bytes);
        Self {
            certificate_hash,
            control: None,
            bulk: None,
            refusal: None,
            is_over: false,
            request_stream: None,
            request: Request::Arriving(Vec::new()),
            incoming: Vec::new(),
            unsent: quic
                .streams()
                .open(Dir::Uni)
                .map(|id| (id, bytes.into()))
                .into_iter()
                .collect(),
        }
    }

    pub fn advance(&mut self, quic: &mut Connection) {
        self.request_stream = self.request_stream.or_else(|| quic.streams().accept(Dir::Bi));
        if let Some(id) = self.request_stream {
            self.read_request(quic, id);
        }
        if matches!(self.request, Request::Accepted) {
            for direction in [Dir::Bi, Dir::Uni] {
                while let Some(id) = quic.streams().accept(direction) {
                    self.incoming.push(Incoming { id, header: Some(Vec::new()) });
                }
            }
            let mut incoming = std::mem::take(&mut self.incoming);
            incoming.retain_mut(|stream| self.read_incoming(quic, stream));
            self.incoming = incoming;
        }
        self.unsent.retain_mut(|(id, bytes)| {
            bytes.advance(quic.send_stream(*id).write(bytes).unwrap_or(0));
            !bytes.is_empty()
        });
    }

    /// After the request, its stream brings only capsules. None of them matters here, since the one
    /// that closes the session is followed by the stream's end.
    fn read_request(&mut self, quic: &mut Connection, id: StreamId) {
        let mut has_grown = false;
        while let Some(bytes) = read_more(quic, id, READ_BYTES).unwrap_or_else(|_| {
            self.is_over = true;
            None
        }) {
            if let Request::Arriving(request) = &mut self.request {
                request.extend_from_slice(&bytes);
                has_grown = true;
            }
        }
        // One packet can bring hundreds of pieces. Parsing the request anew after each of them
        // would hold up the thread that sends every player's video.
        if has_grown
            && let Request::Arriving(request) = &self.request
            && let Some(status) = check_request(request)
        {
            self.respond(id, status);
        }
    }

    fn respond(&mut self, id: StreamId, status: StatusCode) {
        let mut response = Vec::new();
        ConnectResponse::new(status).encode(&mut response).expect("a status fits a response");
        self.unsent.push((id, response.into()));
        self.refusal = match status {
            StatusCode::OK => None,
            StatusCode::FORBIDDEN => Some(Refusal::ForeignPage),
            _ => Some(Refusal::Protocol),
        };
        self.request = if self.refusal.is_some() { Request::Refused } else { Request::Accepted };
    }

    /// Hands the stream to our protocol if it is the page's first in its direction, and otherwise
    /// discards what it brings. The host allows QPACK no dynamic table, and answers every browser
    /// alike, so it needs nothing from HTTP/3's own streams. Returns whether to go on reading it here.
    fn read_incoming(&mut self, quic: &mut Connection, stream: &mut Incoming) -> bool {
        let is_bidirectional = stream.id.dir() == Dir::Bi;
        loop {
            // A header is read byte by byte, so that what follows it stays in the stream.
            let limit = if stream.header.is_some() { 1 } else { READ_BYTES };
            let Ok(bytes) = read_more(quic, stream.id, limit) else { return false };
            let Some(bytes) = bytes else { return true };
            let Some(header) = &mut stream.header else { continue };
            header.extend_from_slice(&bytes);
            let slot = if is_bidirectional { &mut self.control } else { &mut self.bulk };
            match stream_kind(header, is_bidirectional) {
                None => {}
                Some(StreamKind::Session) if slot.is_none() => {
                    *slot = Some(stream.id);
                    return false;
                }
                Some(_) => stream.header = None,
            }
        }
    }
}
