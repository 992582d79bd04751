//! Messages on a bulk stream: each is a `u32` length and then that many bytes.

use bytes::{Buf, Bytes, BytesMut};

use super::{Malformed, require};
use crate::MAX_BULK_BYTES;

/// A message of at most [`MAX_BULK_BYTES`], with its length before it.
pub fn encode(message: &[u8]) -> Bytes {
    [&(message.len() as u32).to_be_bytes(), message].concat().into()
}

/// Takes the first message off `input`, if all of it is there.
pub fn take(input: &mut BytesMut) -> Result<Option<Bytes>, Malformed> {
    let Some(&prefix) = input.first_chunk() else { return Ok(None) };
    let length = u32::from_be_bytes(prefix) as usize;
    require(length <= MAX_BULK_BYTES)?;
    // A copy, so that a message that is kept does not hold on to the whole input.
    let message = input[prefix.len()..].get(..length).map(Bytes::copy_from_slice);
    Ok(message.inspect(|_| input.advance(prefix.len() + length)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_taken_once_it_is_whole_and_a_length_past_the_limit_is_refused_at_once() {
        let mut input = BytesMut::new();
        for &byte in &encode(b"text") {
            assert_eq!(take(&mut input), Ok(None));
            input.extend([byte]);
        }
        assert_eq!(input, &b"\0\0\0\x04text"[..]);
        assert_eq!(take(&mut input), Ok(Some(Bytes::from_static(b"text"))));
        input.extend((MAX_BULK_BYTES as u32 + 1).to_be_bytes());
        assert_eq!(take(&mut input), Err(Malformed));
    }
}
