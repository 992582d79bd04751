//! The messages that travel reliably between a player and its host.
//!
//! Each is a kind and then its fields. So that a later release can add to the protocol, the parsers
//! ignore bytes after the last field, and their callers skip any message that does not parse.

mod input;
mod to_host;
mod to_player;

pub use self::to_host::ToHost;
pub use self::to_player::ToPlayer;
use crate::Malformed;

/// Takes `length` bytes off the front of `bytes`.
pub(crate) fn take<'a>(bytes: &mut &'a [u8], length: usize) -> Result<&'a [u8], Malformed> {
    bytes.split_off(..length).ok_or(Malformed::TooShort)
}

/// Packs flags into a byte, from its least significant bit.
pub(crate) fn pack_flags<const N: usize>(flags: [bool; N]) -> u8 {
    flags.into_iter().rev().fold(0, |byte, flag| byte << 1 | u8::from(flag))
}

/// The reverse of [`pack_flags`]. Higher bits, which a later release may use, are ignored.
pub(crate) fn unpack_flags<const N: usize>(byte: u8) -> [bool; N] {
    std::array::from_fn(|bit| byte >> bit & 1 != 0)
}
