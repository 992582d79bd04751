//! The control stream and the bulk streams of one connection, as messages. Hosts, native players and
//! browsers all use this, each over its own kind of [`Connection`].

mod bulk;
mod control_copy;

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use web_time::Instant;

use self::{
    bulk::BulkStreams,
    control_copy::{Merger, SentTail},
};
use crate::{
    Error, MAX_MESSAGE_BYTES, Payload, Result,
    wire::{Malformed, control::Control, downlink::ControlCopy},
};

/// A connection survives an outage up to this long.
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(6);
/// The most bytes of messages that wait for the peer to read them. Beyond it, sending fails.
const MAX_UNSENT_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Control,
    Bulk,
}

/// Streams and datagrams to one peer: QUIC's, or those of a browser's WebTransport.
pub(crate) trait Connection {
    /// Returns how many of the bytes it has taken.
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> usize;

    /// The next few bytes, if any have come.
    fn read(&mut self, stream: Stream) -> Result<Option<Bytes>, Malformed>;

    /// Returns false if the datagram was dropped, as it is when the path has become too small for it.
    fn send_datagram(&mut self, datagram: Bytes) -> bool;
}

pub(crate) struct Channel<C> {
    pub connection: C,
    /// When the peer's last authentic datagram came.
    pub last_heard: Instant,
    pub bulk: BulkStreams,
    input: BytesMut,
    output: BytesMut,
    sent_tail: SentTail,
    merger: Merger,
}

impl<C: Connection> Channel<C> {
    pub fn new(now: Instant, connection: C) -> Self {
        Self {
            connection,
            last_heard: now,
            bulk: BulkStreams::new(now),
            input: BytesMut::new(),
            output: BytesMut::new(),
            sent_tail: SentTail::default(),
            merger: Merger::default(),
        }
    }

    pub fn send(&mut self, message: &Control) {
        let start = self.output.len();
        message.encode(&mut self.output);
        self.sent_tail.push(&self.output[start..]);
        self.flush();
    }

    /// Hands the connection as much of the control stream as it has room for.
    pub fn flush(&mut self) {
        if !self.output.is_empty() {
            let written = self.connection.write(Stream::Control, &self.output);
            self.output.advance(written);
        }
    }

    /// The newest bytes that were sent on the control stream.
    #[cfg(feature = "quic")]
    pub fn control_copy(&self) -> ControlCopy {
        self.sent_tail.copy()
    }

    /// Takes from the peer's copy whatever its control stream has yet to bring.
    pub fn on_control_copy(&mut self, copy: &ControlCopy) {
        self.merger.on_copy(copy.offset, &copy.bytes, &mut self.input);
    }

    #[cfg(test)]
    pub fn send_raw(&mut self, bytes: &[u8]) {
        self.output.extend_from_slice(bytes);
    }

    /// Sends on the application's behalf, unless too much is waiting already.
    pub fn try_send(&mut self, what: Payload, bytes: usize, message: &Control) -> Result<()> {
        if bytes > MAX_MESSAGE_BYTES {
            return Err(Error::TooLarge { what, bytes, limit: MAX_MESSAGE_BYTES });
        }
        if self.output.len() > MAX_UNSENT_BYTES {
            return Err(Error::Backlog);
        }
        self.send(message);
        Ok(())
    }

    pub fn send_message(&mut self, message: &[u8]) -> Result<()> {
        self.try_send(
            Payload::Message,
            message.len(),
            &Control::Message(Bytes::copy_from_slice(message)),
        )
    }

    /// The next control message. It reads no further ahead than it must, so that QUIC's flow control
    /// holds back a peer that sends faster than the caller asks.
    pub fn next_message(&mut self) -> Result<Option<Control>, Malformed> {
        loop {
            if let Some(message) = Control::take(&mut self.input)? {
                return Ok(Some(message));
            }
            let Some(bytes) = self.connection.read(Stream::Control)? else { return Ok(None) };
            self.merger.on_stream(&bytes, &mut self.input);
        }
    }
}
