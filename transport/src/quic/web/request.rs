//! What a browser sends over HTTP/3 before the bytes of our own protocol: the request that opens
//! the session, and the header of each stream.

use web_transport_proto::{
    ConnectError, ConnectRequest, Frame, StreamUni, VarInt,
    http::{StatusCode, header::ORIGIN},
};

use crate::browser::SESSION_PATH;

/// A browser's request takes a few hundred bytes.
const MAX_REQUEST_BYTES: usize = 8 << 10;

/// The answer to the request that starts with these bytes, or `None` if more of it must come first.
///
/// Only a page from the very name and port that it connects to is let in. That rule needs no list of
/// the host's names, so it holds for every address, alias and forwarded port. Another site cannot meet
/// it by pointing its own name at the host (DNS rebinding), as it must pin the certificate's hash, and
/// the server that gives the hash has no certificate for that name.
pub(crate) fn check_request(bytes: &[u8]) -> Option<StatusCode> {
    let may_grow = bytes.len() < MAX_REQUEST_BYTES;
    let mut bytes = bytes.get(..MAX_REQUEST_BYTES).unwrap_or(bytes);
    let request = match ConnectRequest::decode(&mut bytes) {
        Ok(request) => request,
        Err(ConnectError::UnexpectedEnd) if may_grow => return None,
        Err(_) => return Some(StatusCode::BAD_REQUEST),
    };
    let own_origin = request.url.origin().ascii_serialization();
    Some(if !request.headers.get_all(ORIGIN).iter().eq([&own_origin]) {
        StatusCode::FORBIDDEN
    } else if request.url.path() != SESSION_PATH {
        StatusCode::NOT_FOUND
    } else {
        StatusCode::OK
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamKind {
    /// The page opened it in the session.
    Session,
    /// HTTP/3's own, or anything else.
    Other,
}

/// The kind of the stream that starts with these bytes, or `None` if more must come first. It
/// decides within 16 bytes, and at the last byte of a session's header.
pub(crate) fn stream_kind(mut header: &[u8], is_bidirectional: bool) -> Option<StreamKind> {
    let expected = if is_bidirectional { Frame::WEBTRANSPORT.0 } else { StreamUni::WEBTRANSPORT.0 };
    // A session is named by its request's stream, and ours is the connection's first.
    let is_ours = VarInt::decode(&mut header).ok()? == expected
        && VarInt::decode(&mut header).ok()?.into_inner() == 0;
    Some(if is_ours { StreamKind::Session } else { StreamKind::Other })
}
