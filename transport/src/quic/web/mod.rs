//! WebTransport on the host's QUIC endpoint, which is how a browser connects.

mod alpn;
mod certificate;
mod request;
mod session;

#[cfg(feature = "harness")]
pub(crate) use self::{
    alpn::offers_http3,
    request::{check_request, stream_kind},
};
pub(crate) use self::{
    alpn::{ALPN, ByAlpn},
    certificate::ShortLivedCertificate,
    session::WebSession,
};
