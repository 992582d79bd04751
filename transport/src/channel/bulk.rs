//! Long messages, on a QUIC stream of their own in each direction, so that input never waits for
//! them. They are paced, because QUIC's own congestion control is off.

use std::{collections::VecDeque, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use web_time::Instant;

use super::{Connection, Stream};
use crate::{
    Error, MAX_BULK_BYTES, MAX_MESSAGE_BYTES, Payload, Result,
    wire::{Malformed, bulk},
};

/// The highest pace, in bytes a second. The longest message then takes about a second.
const MAX_RATE: f64 = 1e6;
/// How much is handed to QUIC at a time. It holds the usual shape of a pointer.
const PIECE_BYTES: usize = 4200;

pub(crate) struct BulkStreams {
    /// Messages that have not begun to leave, at most one for each topic.
    waiting: VecDeque<(u8, Bytes)>,
    /// What is left of the message that is leaving.
    output: Bytes,
    write_at: Instant,
    input: BytesMut,
}

impl BulkStreams {
    pub fn new(now: Instant) -> Self {
        Self {
            waiting: VecDeque::new(),
            output: Bytes::new(),
            write_at: now,
            input: BytesMut::new(),
        }
    }

    pub fn send(&mut self, topic: u8, message: &[u8]) -> Result<()> {
        if message.len() > MAX_BULK_BYTES {
            let (bytes, limit) = (message.len(), MAX_BULK_BYTES);
            return Err(Error::TooLarge { what: Payload::Message, bytes, limit });
        }
        self.waiting.retain(|(waiting, _)| *waiting != topic);
        self.waiting.push_back((topic, bulk::encode(message)));
        Ok(())
    }

    /// Hands QUIC the next piece if it is due, at a pace of up to `rate` bytes a second.
    pub fn write(&mut self, now: Instant, connection: &mut impl Connection, rate: f64) {
        if self.next_wake().is_none_or(|due| now < due) {
            return;
        }
        if self.output.is_empty() {
            self.output = self.waiting.pop_front().unwrap_or_default().1;
        }
        let piece = &self.output[..self.output.len().min(PIECE_BYTES)];
        // The time passes even if the peer has no room, so that trying again is no busy loop.
        self.write_at = now + Duration::from_secs_f64(piece.len() as f64 / rate.min(MAX_RATE));
        let written = connection.write(Stream::Bulk, piece);
        self.output.advance(written);
    }

    pub fn next_wake(&self) -> Option<Instant> {
        (!self.output.is_empty() || !self.waiting.is_empty()).then_some(self.write_at)
    }

    /// The next message that has arrived whole. Nothing is read while a long one is among the
    /// `untaken`, so that a peer cannot fill the memory faster than the application empties it.
    pub fn next_message<'a>(
        &mut self,
        connection: &mut impl Connection,
        mut untaken: impl Iterator<Item = &'a Bytes>,
    ) -> Result<Option<Bytes>, Malformed> {
        if untaken.any(|message| message.len() > MAX_MESSAGE_BYTES) {
            return Ok(None);
        }
        loop {
            if let Some(message) = bulk::take(&mut self.input)? {
                return Ok(Some(message));
            }
            let Some(bytes) = connection.read(Stream::Bulk)? else { return Ok(None) };
            self.input.extend_from_slice(&bytes);
        }
    }
}
