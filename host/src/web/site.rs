//! The answer to each request.

use std::borrow::Cow;
use std::collections::HashMap;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, ETAG, HOST, IF_NONE_MATCH, LOCATION};
use hyper::http::HeaderValue;
use hyper::http::response::Builder;
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};
use ondine_transport::Host;
use ondine_transport::browser::CERTIFICATE_HASH_PATH;
use ring::digest::{SHA256, digest};

/// Every response has these, since a worker is ruled by the headers of its own script.
const SECURITY_HEADERS: [(&str, &str); 6] = [
    // The page can load nothing from elsewhere, send nothing there, and be framed by nobody.
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; \
         connect-src 'self'; style-src 'self'; img-src 'self' data: blob:; font-src 'self'; \
         manifest-src 'self'; media-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'",
    ),
    // These two isolate the page, which it must be to share memory between threads.
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-embedder-policy", "require-corp"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

type Request = hyper::Request<Incoming>;
pub type Response = hyper::Response<Full<Bytes>>;

struct File {
    contents: Bytes,
    media_type: &'static str,
    entity_tag: String,
}

pub struct Site {
    host: Host,
    /// By their paths. No request is ever turned into the name of a file on disk.
    files: HashMap<String, File>,
}

impl Site {
    pub fn new(host: Host, files: &[(String, Cow<'static, [u8]>)]) -> Self {
        // The host takes browsers from now on.
        host.web_certificate_hash();
        let files = files.iter().map(|(name, contents)| {
            let hash = digest(&SHA256, contents);
            let tag: String =
                hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect();
            let file = File {
                contents: Bytes::from_owner(contents.clone()),
                media_type: media_type(name),
                entity_tag: format!("\"{tag}\""),
            };
            (format!("/{name}"), file)
        });
        Self { host, files: files.collect() }
    }

    /// hyper leaves out the body of the answer to `HEAD`.
    pub fn respond(&self, request: &Request) -> Response {
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return plain(start(StatusCode::METHOD_NOT_ALLOWED).header(ALLOW, "GET, HEAD"), "");
        }
        if let Some(address) = self.in_place_of_localhost(request) {
            return redirect(request, Some(address));
        }
        let path = request.uri().path();
        if path == CERTIFICATE_HASH_PATH {
            let response = start(StatusCode::OK)
                .header(CONTENT_TYPE, "application/octet-stream")
                .header(CACHE_CONTROL, "no-store");
            return finish(response, self.host.web_certificate_hash().to_vec());
        }
        let Some(file) = self.files.get(if path == "/" { "/index.html" } else { path }) else {
            return plain(start(StatusCode::NOT_FOUND), "There is no such page.\n");
        };
        // The names stay the same in every release, so a browser must ask whether its copy is current.
        let response =
            |status| start(status).header(CACHE_CONTROL, "no-cache").header(ETAG, &file.entity_tag);
        if request.headers().get(IF_NONE_MATCH).is_some_and(|tag| tag == &file.entity_tag) {
            return finish(response(StatusCode::NOT_MODIFIED), "");
        }
        let response = response(StatusCode::OK).header(CONTENT_TYPE, file.media_type);
        finish(response, file.contents.clone())
    }

    /// A browser tries plain HTTP when its user types only the address and the port.
    pub fn redirect_to_https(&self, request: &Request) -> Response {
        let named = || Some(authority(request)?.to_string());
        redirect(request, self.in_place_of_localhost(request).or_else(named))
    }

    /// Where to send a browser that opens `localhost` on a host without IPv6. For WebTransport,
    /// Chromium tries only `::1` under that name, so the page would load and never connect.
    fn in_place_of_localhost(&self, request: &Request) -> Option<String> {
        let authority = authority(request)?;
        let needs_address = self.host.local_addr().is_ipv4()
            && authority.host() == "localhost"
            && request.headers().get("sec-fetch-mode").is_some_and(|mode| mode == "navigate");
        needs_address.then(|| authority.as_str().replace("localhost", "127.0.0.1"))
    }
}

fn authority(request: &Request) -> Option<Authority> {
    request.headers().get(HOST)?.as_bytes().try_into().ok()
}

/// Leads to the page at `authority`. It is temporary, since another program may have the port later.
fn redirect(request: &Request, authority: Option<String>) -> Response {
    let query = request.uri().query().map(|query| format!("?{query}")).unwrap_or_default();
    let location = authority.map(|authority| format!("https://{authority}/{query}"));
    let response = match location.and_then(|it| HeaderValue::try_from(it).ok()) {
        Some(location) => start(StatusCode::TEMPORARY_REDIRECT).header(LOCATION, location),
        None => start(StatusCode::BAD_REQUEST),
    };
    plain(response, "Open the https:// address that the host has printed.\n")
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("wasm") => "application/wasm",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        Some("webmanifest") => "application/manifest+json",
        _ => "application/octet-stream",
    }
}

fn start(status: StatusCode) -> Builder {
    let response = hyper::Response::builder().status(status);
    SECURITY_HEADERS
        .into_iter()
        .fold(response, |response, (name, value)| response.header(name, value))
}

fn plain(response: Builder, text: &'static str) -> Response {
    finish(response.header(CONTENT_TYPE, "text/plain; charset=utf-8"), text)
}

fn finish(response: Builder, body: impl Into<Bytes>) -> Response {
    response.body(Full::new(body.into())).expect("every header is valid")
}
