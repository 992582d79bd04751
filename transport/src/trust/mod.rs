//! Authentication: this side's key, the store of paired peers, and pairing by PIN.

mod fingerprint;
#[cfg(feature = "quic")]
mod folder;
#[cfg(feature = "quic")]
mod identity;
#[cfg(feature = "quic")]
mod keystore;
#[cfg(feature = "quic")]
mod offer;
pub(crate) mod pairing;
mod pin;
#[cfg(feature = "quic")]
pub(crate) mod tls;
pub(crate) mod transcript;

pub use self::{fingerprint::Fingerprint, pin::Pin};
#[cfg(feature = "quic")]
pub(crate) use self::{
    identity::Identity,
    offer::{LIFETIME as PIN_LIFETIME, Offer},
};
#[cfg(feature = "quic")]
pub use keystore::{Invitation, Keystore, Peer};

/// What a peer is to us. To be paired with a host gives it no right to play here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "quic", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "quic", serde(rename_all = "lowercase"))]
pub enum Role {
    /// We may play from it.
    Host,
    /// It may play from us.
    Player,
}

/// This machine's name, to go by among peers.
#[cfg(feature = "quic")]
pub fn machine_name() -> String {
    crate::printable_name(&gethostname::gethostname().to_string_lossy())
}

/// Bytes from the system's source of randomness.
pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::getrandom(&mut bytes).expect("the system has a source of randomness");
    bytes
}
