//! The receiving side. [`protocol`] is all that a player does on a connection, whatever its kind.
//! The native player runs it on QUIC and a thread, and [`browser`] on a page's WebTransport.

#[cfg(feature = "quic")]
mod address;
mod authentication;
pub mod browser;
#[cfg(feature = "quic")]
mod handle;
#[cfg(feature = "quic")]
mod lookup;
#[cfg(feature = "quic")]
pub(crate) mod node;
mod protocol;

pub use self::protocol::State;
#[cfg(feature = "quic")]
pub use self::{
    handle::{Player, PlayerConfig},
    lookup::HostQuery,
};
