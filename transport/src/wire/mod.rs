//! The wire formats of `docs/protocol.md`. The parsers accept any bytes without panicking, and
//! return only messages whose fields are within the protocol's limits.

pub mod bulk;
pub mod control;
pub mod downlink;
#[cfg(test)]
mod examples;
pub mod feedback;

use bytes::{Buf, BufMut, Bytes};

/// The version of the protocol. Peers of different versions refuse each other.
pub const PROTOCOL_VERSION: u16 = 2;

/// The largest value of a variable-length integer.
pub(crate) const MAX_VARINT: u64 = (1 << 62) - 1;

/// The bytes are not a valid message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the bytes are not a valid message")]
pub struct Malformed;

impl From<bytes::TryGetError> for Malformed {
    fn from(_: bytes::TryGetError) -> Self {
        Self
    }
}

fn require(condition: bool) -> Result<(), Malformed> {
    if condition { Ok(()) } else { Err(Malformed) }
}

/// Reads a QUIC variable-length integer (RFC 9000, section 16), whose top two bits give its length.
/// quinn has this too, but a browser's player does without quinn.
fn get_varint<T: TryFrom<u64>>(bytes: &mut Bytes) -> Result<T, Malformed> {
    let length = 1 << (bytes.first().ok_or(Malformed)? >> 6);
    let value = bytes.try_get_uint(length)? & (u64::MAX >> (66 - 8 * length));
    T::try_from(value).map_err(|_| Malformed)
}

/// Writes a QUIC variable-length integer in its shortest form. It saturates at [`MAX_VARINT`].
fn put_varint(out: &mut impl BufMut, value: u64) {
    match value {
        ..0x40 => out.put_u8(value as u8),
        0x40..0x4000 => out.put_u16(0b01 << 14 | value as u16),
        0x4000..0x4000_0000 => out.put_u32(0b10 << 30 | value as u32),
        _ => out.put_u64(0b11 << 62 | value.min(MAX_VARINT)),
    }
}

fn get_array<const N: usize>(bytes: &mut Bytes) -> Result<[u8; N], Malformed> {
    let mut array = [0; N];
    bytes.try_copy_to_slice(&mut array)?;
    Ok(array)
}

/// Recovers a whole sequence number from the low 16 bits that travel: it is the number with those
/// bits that lies nearest to `near`.
pub(crate) fn expand_sequence(low: u16, near: u64) -> Option<u64> {
    near.checked_add_signed(i64::from(low.wrapping_sub(near as u16) as i16))
}
