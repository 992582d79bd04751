//! Ondine's streaming transport: frames in QUIC datagrams, with repair, pacing, rate control and
//! pairing. `docs/protocol.md` has the bytes and `docs/network.md` the behaviour.
//!
//! It knows a frame only as bytes, boundaries and a priority. [`Host`] and [`Player`] each run a
//! thread of their own, and their handles can be used from any other.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | none | [`wire`], [`receive`] and [`browser`], which use no socket, thread or clock, and build for wasm32 |
//! | `quic` (default) | [`Host`], [`Player`] and [`Keystore`] |
//! | `sim` (default) | [`sim`], the simulated link |
//! | `harness` | entry points for this crate's own fuzzing, tests and benchmarks |
//!
//! ```
//! use std::time::{Duration, Instant};
//! use ondine_transport::*;
//!
//! let (pin, patience) = (Pin::random(), Duration::from_secs(30));
//! let host = Host::listen(HostConfig {
//!     listen: Some("127.0.0.1:0".parse()?),
//!     keystore: Keystore::in_memory()?,
//!     name: "desk".into(),
//!     bitrate: 50_000_000,
//!     pin: Some(pin.clone()),
//! })?;
//! let player = Player::connect(PlayerConfig {
//!     host: host.local_addr().to_string(),
//!     keystore: Keystore::in_memory()?,
//!     name: "sofa".into(),
//!     pin: Some(pin),
//! })?;
//! let session = loop {
//!     if let HostEvent::Joined(session) = host.next_event(patience).ok_or("no player")? {
//!         break session;
//!     }
//! };
//! session.set_stream(StreamConfig {
//!     parameters: Bytes::from_static(b"what a decoder needs"),
//!     frame_interval: Duration::from_secs(1) / 60,
//!     minimum_bytes: 100,
//!     usable_bytes: 10_000,
//! })?;
//! let bytes = vec![7; session.budget().ok_or("skipped")?];
//! let now = Instant::now();
//! session.send_frame(&Frame {
//!     number: 0,
//!     bytes: &bytes,
//!     tag: 0,
//!     boundaries: &[Boundary { offset: 0, tile: 0 }],
//!     coarse_bytes: 1000,
//!     captured: now,
//!     encoded: now,
//! })?;
//! assert_eq!(player.next_frame(patience).ok_or("no frame")?.length, bytes.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(test)]
mod browser_tests;
mod channel;
mod clock;
#[cfg(test)]
mod connection_tests;
mod erasure;
mod error;
mod frame;
#[cfg(feature = "harness")]
pub mod harness;
#[cfg(feature = "quic")]
mod host;
#[cfg(feature = "quic")]
pub mod measure;
mod name;
mod percentile;
mod player;
#[cfg(feature = "quic")]
mod quic;
pub mod receive;
#[cfg(feature = "quic")]
mod send;
#[cfg(feature = "sim")]
pub mod sim;
mod stats;
mod trust;
pub mod wire;

pub use bytes::Bytes;
pub use error::{Error, InvalidInput, Payload, Refusal, Result, StoreError};
pub use frame::{
    Boundary, Content, Fragment, Frame, FrameTimes, LeadingBytes, MAX_AUDIO_BYTES, MAX_BULK_BYTES,
    MAX_FRAME_BYTES, MAX_MESSAGE_BYTES, ReceivedFrame, StreamConfig,
};
#[cfg(feature = "quic")]
pub use host::{Host, HostConfig, HostEvent, Session, SessionEvent, check_bitrate};
pub use name::printable_name;
pub use percentile::percentile;
#[cfg(feature = "quic")]
pub use player::{HostQuery, Player, PlayerConfig};
pub use player::{State, browser};
pub use stats::{LinkStats, SenderStats};
pub use trust::{Fingerprint, Pin, Role};
#[cfg(feature = "quic")]
pub use trust::{Invitation, Keystore, Peer, machine_name};
pub use wire::PROTOCOL_VERSION;

/// The UDP port that a host listens on unless told otherwise.
pub const DEFAULT_PORT: u16 = 47820;
/// The most that a browser is sent unless it asks for more, in bit/s. Above it, browsers have been
/// measured to lose datagrams between their network process and the page.
pub const BROWSER_BITRATE: u64 = 100_000_000;
/// The lowest ceiling that a host takes, in bit/s. Congestion control never goes below it either.
pub const MIN_BITRATE: u64 = 500_000;
