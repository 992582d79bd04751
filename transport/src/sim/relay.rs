//! The modelled link between real sockets.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use quinn_proto::Transmit;

use super::link::{Congestion, Hop, Link};
use crate::{
    Error, InvalidInput, Result,
    quic::{Node, Packet, driver::Driver, header_bytes, socket::Socket},
};

/// Packets that fall due this close together leave in one system call.
const BATCH_TIME: Duration = Duration::from_micros(200);

struct RelayNode {
    host: SocketAddr,
    player: Option<SocketAddr>,
    /// To the player and to the host.
    hops: [Hop; 2],
    in_flight: BTreeMap<(Instant, u64), (SocketAddr, BytesMut)>,
    packets: u64,
    delivered_bytes: u64,
}

impl Node for RelayNode {
    fn receive(&mut self, _: Instant, packet: Packet) {
        let is_from_player = packet.from != self.host;
        if is_from_player {
            self.player = Some(packet.from);
        }
        let Some(to) = (if is_from_player { Some(self.host) } else { self.player }) else { return };
        let bytes = packet.bytes.len() + header_bytes(to);
        if let Some(due) = self.hops[usize::from(is_from_player)].carry(packet.arrived, bytes) {
            self.packets += 1;
            self.in_flight.insert((due, self.packets), (to, packet.bytes));
        }
    }

    fn advance(&mut self, _: Instant) {}

    fn poll_transmit(
        &mut self,
        now: Instant,
        max: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        let (destination, size) = self.in_flight.values().next().map(|(to, it)| (*to, it.len()))?;
        let mut count = 0;
        while count < max
            && let Some(entry) = self.in_flight.first_entry()
            && entry.key().0 <= now
            && (entry.get().0, entry.get().1.len()) == (destination, size)
        {
            buffer.extend_from_slice(&entry.remove().1);
            count += 1;
        }
        if destination != self.host {
            self.delivered_bytes += (count * (size + header_bytes(destination))) as u64;
        }
        let segment_size = (count > 1).then_some(size);
        let size = buffer.len();
        (count > 0).then_some(Transmit { destination, ecn: None, size, segment_size, src_ip: None })
    }

    fn next_wake(&mut self) -> Option<Instant> {
        self.in_flight.keys().next().map(|&(due, _)| due + BATCH_TIME)
    }
}

/// Carries one player's packets to a host on loopback and back, through a [`Link`].
pub struct Relay {
    driver: Driver<RelayNode>,
    address: SocketAddr,
}

impl Relay {
    /// Listens on the host's own loopback address, at a free port.
    pub fn start(host: SocketAddr, link: Link, seed: u64) -> Result<Self> {
        if !host.ip().is_loopback() {
            return Err(InvalidInput::NotLoopback(host).into());
        }
        let socket = Socket::bind((host.ip(), 0).into()).map_err(Error::System)?;
        let address = socket.udp.local_addr().map_err(Error::System)?;
        let node = RelayNode {
            host,
            player: None,
            hops: [seed, !seed].map(|seed| Hop::new(Instant::now(), link, seed)),
            in_flight: BTreeMap::new(),
            packets: 0,
            delivered_bytes: 0,
        };
        Ok(Self { driver: Driver::start(node, socket).map_err(Error::System)?, address })
    }

    /// Where the player must connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Changes the link.
    pub fn set_link(&self, link: Link) {
        for hop in &mut self.driver.shared.lock().hops {
            hop.link = link;
        }
    }

    /// The state of the bottleneck on the way to the player.
    pub(super) fn congestion(&self) -> Congestion {
        self.driver.shared.lock().hops[0].congestion(Instant::now())
    }

    /// All that has reached the player, with UDP and IP headers.
    pub(super) fn delivered_bytes(&self) -> u64 {
        self.driver.shared.lock().delivered_bytes
    }
}
