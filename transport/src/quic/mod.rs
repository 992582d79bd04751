//! The parts of QUIC that hosts and players share.
//!
//! Each is a [`Node`]: a state machine that is given packets and the time, and touches no socket.
//! So the same code runs under the [`driver`] on a real socket, and on the simulated link.

pub(crate) mod config;
mod connection;
pub(crate) mod driver;
pub(crate) mod socket;
#[cfg(unix)]
mod unix;
pub(crate) mod web;
#[cfg(windows)]
mod windows;

use std::{
    collections::VecDeque,
    net::{IpAddr, SocketAddr},
    time::Instant,
};

use bytes::BytesMut;
use quinn_proto::Transmit;

#[cfg(unix)]
use self::unix as platform;
#[cfg(windows)]
use self::windows as platform;
pub(crate) use connection::QuicConnection;
#[cfg(test)]
pub(crate) use connection::read_more;

/// One UDP datagram that came in.
pub(crate) struct Packet {
    pub from: SocketAddr,
    /// The local address that it was sent to, where the system tells.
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

/// Work that is too slow to do while the node is locked, such as computing parity or reading files.
pub(crate) type Job = Box<dyn FnOnce() + Send>;

/// A host or a player. After any input, call `advance`, and then `poll_job` and `poll_transmit` by
/// turns until neither returns anything.
pub(crate) trait Node {
    fn receive(&mut self, now: Instant, packet: Packet);

    fn advance(&mut self, now: Instant);

    /// The caller runs the job with the node unlocked, and then calls `advance` again.
    fn poll_job(&mut self) -> Option<Job> {
        None
    }

    /// Fills the empty `buffer` with up to `max_packets` packets of one size.
    fn poll_transmit(
        &mut self,
        now: Instant,
        max_packets: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit>;

    /// When `advance` is next needed.
    fn next_wake(&mut self) -> Option<Instant>;

    /// The socket would not take what `poll_transmit` last returned.
    fn on_send_failed(&mut self, _now: Instant, _transmit: &Transmit, _cause: SendFailure) {}

    /// A number that grows when there is something new for the application.
    fn event_count(&self) -> usize {
        0
    }

    /// Closes the connections, unless a stream is still finishing and `at_once` is not set. Returns
    /// whether it did, after which only the closing packets remain to be sent.
    fn shut_down(&mut self, _now: Instant, _at_once: bool) -> bool {
        true
    }
}

/// Packets that belong to no live connection: QUIC's refusals, retries and stateless resets, and
/// the closing packets of aborted connections.
#[derive(Default)]
pub(crate) struct StatelessPackets(VecDeque<(Transmit, Vec<u8>)>);

impl StatelessPackets {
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
