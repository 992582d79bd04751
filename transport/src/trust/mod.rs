//! Authentication: this side's key, the store of paired peers, and pairing by PIN.

mod folder;
mod identity;
mod keystore;
pub(crate) mod pairing;
mod pin;
pub(crate) mod tls;

pub use identity::Fingerprint;
pub(crate) use identity::Identity;
pub use keystore::{Invitation, Keystore, Peer, Role};
pub use pin::Pin;
pub(crate) use pin::{LIFETIME as PIN_LIFETIME, Offer};

use crate::name::printable_name;

/// This machine's name, to go by among peers.
pub fn machine_name() -> String {
    printable_name(&gethostname::gethostname().to_string_lossy())
}
