//! The bytes of `docs/protocol.md`. Parsers take anything, and return only what is consistent.

pub(crate) mod control;
pub(crate) mod downlink;
#[cfg(test)]
mod examples;
pub(crate) mod feedback;

use bytes::{Buf, BufMut, Bytes};
use quinn_proto::{VarInt, coding::Codec};

/// The version of the protocol. Peers of different versions refuse each other.
pub const PROTOCOL_VERSION: u16 = 2;

/// The bytes are not a valid message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

impl From<bytes::TryGetError> for Malformed {
    fn from(_: bytes::TryGetError) -> Self {
        Self
    }
}

fn require(condition: bool) -> Result<(), Malformed> {
    if condition { Ok(()) } else { Err(Malformed) }
}

fn get_varint<T: TryFrom<u64>>(bytes: &mut Bytes) -> Result<T, Malformed> {
    let value = VarInt::decode(bytes).map_err(|_| Malformed)?;
    T::try_from(value.into_inner()).map_err(|_| Malformed)
}

/// Saturates at 2^62 - 1.
fn put_varint(out: &mut impl BufMut, value: u64) {
    VarInt::from_u64(value).unwrap_or(VarInt::MAX).encode(out);
}

fn get_array<const N: usize>(bytes: &mut Bytes) -> Result<[u8; N], Malformed> {
    let mut array = [0; N];
    bytes.try_copy_to_slice(&mut array)?;
    Ok(array)
}

/// The number nearest to `near` whose low 16 bits are `low`.
pub(crate) fn widen(low: u16, near: u64) -> Option<u64> {
    near.checked_add_signed(i64::from(low.wrapping_sub(near as u16) as i16))
}
