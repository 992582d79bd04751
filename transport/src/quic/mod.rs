//! QUIC without input or output. The same nodes run on a socket and on the simulated link.

pub(crate) mod config;
mod connection;
pub(crate) mod driver;
pub(crate) mod socket;

use std::{
    collections::VecDeque,
    net::{IpAddr, SocketAddr},
    time::Instant,
};

use bytes::BytesMut;
use quinn_proto::Transmit;

pub(crate) use connection::Connection;

/// One UDP datagram that came in.
pub(crate) struct Packet {
    pub from: SocketAddr,
    pub to: Option<IpAddr>,
    /// When the machine got it, which may be well before it is read.
    pub arrived: Instant,
    pub bytes: BytesMut,
}

/// Why this machine would not send a batch of packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendFailure {
    /// They are larger than its interface takes.
    TooLarge,
    Other,
}

/// A host or a player. After any input, call `advance`, then `poll_transmit` until it gives nothing.
pub(crate) trait Node {
    fn receive(&mut self, now: Instant, packet: Packet);

    fn advance(&mut self, now: Instant);

    /// Fills the empty `buffer` with up to `max_packets` packets of one size.
    fn poll_transmit(
        &mut self,
        now: Instant,
        max_packets: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit>;

    /// When `advance` is next needed.
    fn next_wake(&mut self) -> Option<Instant>;

    /// The socket would not take this.
    fn on_refused(&mut self, _now: Instant, _transmit: &Transmit, _cause: SendFailure) {}

    /// A number that grows when there is something new for the application.
    fn news(&self) -> usize {
        0
    }

    /// Begins to take leave. Returns whether only a last transmission remains.
    fn leave(&mut self, _now: Instant, _at_once: bool) -> bool {
        true
    }
}

/// Packets that belong to no connection: refusals, retries, resets and farewells.
#[derive(Default)]
pub(crate) struct LoosePackets(VecDeque<(Transmit, Vec<u8>)>);

impl LoosePackets {
    /// More are dropped, since each answers a packet that will be sent again.
    const LIMIT: usize = 64;

    pub fn push(&mut self, transmit: Transmit, bytes: Vec<u8>) {
        if self.0.len() < Self::LIMIT {
            self.0.push_back((transmit, bytes));
        }
    }

    pub fn pop(&mut self, buffer: &mut Vec<u8>) -> Option<Transmit> {
        let (transmit, bytes) = self.0.pop_front()?;
        buffer.extend_from_slice(&bytes[..transmit.size]);
        Some(transmit)
    }
}

pub(crate) fn packet_count(transmit: &Transmit) -> usize {
    transmit.segment_size.map_or(1, |size| transmit.size.div_ceil(size))
}

/// The IP and UDP headers of a packet to this address.
pub(crate) fn header_bytes(address: SocketAddr) -> usize {
    if address.ip().to_canonical().is_ipv4() { 28 } else { 48 }
}
