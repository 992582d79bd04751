//! Nodes, links and packets on a virtual clock.

use std::{
    any::Any,
    collections::{BTreeMap, VecDeque},
    net::SocketAddr,
    time::{Duration, Instant},
};

use super::link::{Congestion, Hop, Link};
use crate::{
    clock::earliest,
    quic::{Node, Packet, SendFailure, header_bytes},
};

const BATCH: usize = 32;
const STALL_PERIOD: Duration = Duration::from_millis(20);
/// What Linux charges a socket's buffer for a full packet.
const KERNEL_PACKET_BYTES: usize = 2304;
/// A timer fires no sooner than this after it is set, as on a real machine.
const TIMER_STEP: Duration = Duration::from_micros(20);

pub(crate) trait AnyNode: Node + Any {}
impl<N: Node + Any> AnyNode for N {}

/// A machine with one socket.
pub(crate) struct Machine {
    pub address: SocketAddr,
    pub node: Box<dyn AnyNode>,
    /// The link that joins it to the hosts, which have no link of their own.
    pub link: Option<usize>,
    pub stall: Duration,
    pub buffer_bytes: usize,
    /// The largest IP packet that its own interface takes.
    pub mtu: usize,
    /// How much faster its clock runs, as a fraction.
    pub drift: f64,
    pub sent_bytes: u64,
    pub delivered_bytes: u64,
    pub overflows: u64,
    unread: VecDeque<Packet>,
    wake: Option<Instant>,
}

impl Machine {
    pub fn new(address: SocketAddr, node: impl AnyNode, link: Option<usize>) -> Self {
        Self {
            address,
            node: Box::new(node),
            link,
            stall: Duration::ZERO,
            buffer_bytes: usize::MAX,
            mtu: usize::MAX,
            drift: 0.0,
            sent_bytes: 0,
            delivered_bytes: 0,
            overflows: 0,
            unread: VecDeque::new(),
            wake: None,
        }
    }

    fn local(&self, origin: Instant, time: Instant) -> Instant {
        if self.drift == 0.0 { time } else { origin + (time - origin).mul_f64(1.0 + self.drift) }
    }

    /// The first moment from `time` on at which its thread runs.
    fn after_stall(&self, origin: Instant, time: Instant) -> Instant {
        let phase = (time - origin).as_nanos() as u64 % STALL_PERIOD.as_nanos() as u64;
        time + self.stall.saturating_sub(Duration::from_nanos(phase))
    }
}

pub(crate) struct World {
    origin: Instant,
    pub now: Instant,
    pub machines: Vec<Machine>,
    /// Towards a machine on the link, and away from it.
    links: Vec<[Hop; 2]>,
    /// By arrival and then by sending order, with where each is going.
    in_flight: BTreeMap<(Instant, u64), (SocketAddr, Packet)>,
    packets: u64,
    buffer: Vec<u8>,
}

impl World {
    pub fn new() -> Self {
        let origin = Instant::now();
        Self {
            origin,
            now: origin,
            machines: Vec::new(),
            links: Vec::new(),
            in_flight: BTreeMap::new(),
            packets: 0,
            buffer: Vec::new(),
        }
    }

    pub fn add_link(&mut self, link: Link, seed: u64) -> usize {
        self.links.push([seed, !seed].map(|seed| Hop::new(self.now, link, seed)));
        self.links.len() - 1
    }

    pub fn set_link(&mut self, index: usize, link: Link) {
        for hop in &mut self.links[index] {
            hop.link = link;
        }
    }

    /// The state of a link's bottleneck, on the way to the player.
    pub fn congestion(&self, index: usize) -> Congestion {
        self.links[index][0].congestion(self.now)
    }

    pub fn add(&mut self, mut machine: Machine) -> usize {
        machine.wake = Some(self.now);
        self.machines.push(machine);
        self.machines.len() - 1
    }

    /// A machine's node, to read, and the time on its clock.
    pub fn node<N: Node + 'static>(&mut self, index: usize) -> (&mut N, Instant) {
        let machine = &mut self.machines[index];
        let now = machine.local(self.origin, self.now);
        let node: &mut dyn Any = &mut *machine.node;
        (node.downcast_mut().expect("the caller knows what it put at this machine"), now)
    }

    /// The same, for a change that the node must then act on. It is woken at once.
    pub fn node_to_change<N: Node + 'static>(&mut self, index: usize) -> (&mut N, Instant) {
        let machine = &mut self.machines[index];
        machine.wake = Some(machine.after_stall(self.origin, self.now));
        self.node(index)
    }

    /// Runs until `limit`, or until a node has something new for its application.
    pub fn run_until(&mut self, limit: Instant) {
        loop {
            let arrival = self.in_flight.keys().next().map(|&(time, _)| time);
            let next = earliest(self.machines.iter().map(|machine| machine.wake).chain([arrival]));
            let Some(next) = next.filter(|&next| next <= limit) else {
                self.now = self.now.max(limit);
                return;
            };
            self.now = self.now.max(next);
            self.deliver();
            let mut has_events = false;
            for index in 0..self.machines.len() {
                if self.machines[index].wake.is_some_and(|wake| wake <= self.now) {
                    has_events |= self.step(index);
                }
            }
            if has_events {
                return;
            }
        }
    }

    fn deliver(&mut self) {
        while let Some(entry) = self.in_flight.first_entry().filter(|it| it.key().0 <= self.now) {
            let (to, mut packet) = entry.remove();
            let Some(machine) = self.machines.iter_mut().find(|it| it.address == to) else {
                continue;
            };
            machine.delivered_bytes += (packet.bytes.len() + header_bytes(to)) as u64;
            if (machine.unread.len() + 1) * KERNEL_PACKET_BYTES > machine.buffer_bytes {
                machine.overflows += 1;
                continue;
            }
            packet.arrived = machine.local(self.origin, self.now);
            machine.unread.push_back(packet);
            machine.wake = Some(machine.after_stall(self.origin, self.now));
        }
    }

    fn step(&mut self, index: usize) -> bool {
        let machine = &mut self.machines[index];
        let now = machine.local(self.origin, self.now);
        let before = machine.node.event_count();
        for packet in machine.unread.drain(..) {
            machine.node.receive(now, packet);
        }
        machine.node.advance(now);
        loop {
            self.buffer.clear();
            let Machine { node, mtu, .. } = &mut self.machines[index];
            if let Some(job) = node.poll_job() {
                job();
                node.advance(now);
                continue;
            }
            let Some(transmit) = node.poll_transmit(now, BATCH, &mut self.buffer) else { break };
            let size = transmit.segment_size.unwrap_or(transmit.size);
            // Linux refuses the whole batch, a short last packet included.
            if size + header_bytes(transmit.destination) > *mtu {
                node.on_send_failed(now, &transmit, SendFailure::TooLarge);
                continue;
            }
            for start in (0..transmit.size).step_by(size) {
                self.send(index, transmit.destination, start..transmit.size.min(start + size));
            }
        }
        let machine = &mut self.machines[index];
        machine.wake = machine.node.next_wake().map(|wake| {
            let wait = wake.saturating_duration_since(now).max(TIMER_STEP);
            machine.after_stall(self.origin, self.now + wait)
        });
        machine.node.event_count() != before
    }

    fn send(&mut self, index: usize, to: SocketAddr, bytes: std::ops::Range<usize>) {
        let wire_bytes = bytes.len() + header_bytes(to);
        self.machines[index].sent_bytes += wire_bytes as u64;
        let from = &self.machines[index];
        let hop = match (from.link, self.machines.iter().find(|it| it.address == to)) {
            (Some(link), _) => &mut self.links[link][1],
            (None, Some(&Machine { link: Some(link), .. })) => &mut self.links[link][0],
            _ => return,
        };
        if let Some(arrived) = hop.carry(self.now, wire_bytes) {
            let bytes = self.buffer[bytes].into();
            let packet = Packet { from: from.address, to: None, arrived, bytes };
            self.packets += 1;
            self.in_flight.insert((arrived, self.packets), (to, packet));
        }
    }
}
