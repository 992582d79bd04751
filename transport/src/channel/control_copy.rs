//! Copies of the control stream's newest bytes, in datagrams. QUIC takes over a round trip to resend
//! a lost packet, and no frame can be shown until `Welcome` and `Stream` have come.

use std::collections::VecDeque;

use bytes::BytesMut;

#[cfg(feature = "quic")]
use crate::wire::downlink::ControlCopy;

/// This holds `Welcome`, `Stream` and the few short messages between them.
const TAIL_BYTES: usize = 512;

/// The end of what has been sent.
#[derive(Default)]
pub(super) struct SentTail {
    bytes: VecDeque<u8>,
    offset: u64,
}

impl SentTail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(TAIL_BYTES);
        self.bytes.drain(..excess);
        self.offset += excess as u64;
    }

    #[cfg(feature = "quic")]
    pub fn copy(&self) -> ControlCopy {
        ControlCopy { offset: self.offset, bytes: self.bytes.iter().copied().collect() }
    }
}

/// Joins the stream and its copies, so that each byte is taken once, from whichever has it first.
#[derive(Default)]
pub(super) struct Merger {
    /// How much has come by the stream itself.
    streamed: u64,
    /// How much has come by either way.
    merged: u64,
}

impl Merger {
    pub fn on_stream(&mut self, bytes: &[u8], input: &mut BytesMut) {
        self.on_copy(self.streamed, bytes, input);
        self.streamed += bytes.len() as u64;
    }

    /// Bytes that would leave a gap are ignored.
    pub fn on_copy(&mut self, offset: u64, bytes: &[u8], input: &mut BytesMut) {
        let known = self.merged.checked_sub(offset).and_then(|known| usize::try_from(known).ok());
        let new = known.and_then(|known| bytes.get(known..)).unwrap_or_default();
        input.extend_from_slice(new);
        self.merged += new.len() as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_taken_once_and_in_order() {
        let sent: Vec<u8> = (0..600).map(|at| at as u8).collect();
        let (mut tail, mut merger, mut input) =
            (SentTail::default(), Merger::default(), BytesMut::new());
        tail.push(&sent);
        let ControlCopy { offset, bytes } = tail.copy();
        merger.on_copy(offset, &bytes, &mut input);
        assert!(input.is_empty());
        merger.on_stream(&sent[..100], &mut input);
        merger.on_copy(offset, &bytes, &mut input);
        assert_eq!(input, sent);
        merger.on_copy(offset, &bytes, &mut input);
        merger.on_stream(&[&sent[100..], b"more"].concat(), &mut input);
        assert_eq!(input, [&sent[..], b"more"].concat());
    }
}
