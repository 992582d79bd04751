//! The native player on QUIC: it tries all of the host's addresses, and runs the protocol on the
//! first connection that succeeds.

use std::{
    collections::BTreeSet,
    net::SocketAddr,
    time::{Duration, Instant},
};

use quinn_proto::{ClientConfig, ConnectionError, DatagramEvent, Endpoint, Transmit};

use super::{
    address::canonical,
    authentication::HostStore,
    protocol::{Disconnect, Protocol, Settings},
};
use crate::{
    Fingerprint, Keystore, Peer, PlayerConfig, ReceivedFrame, Refusal, Role, State,
    channel::Channel,
    clock::earliest,
    quic::{Node, Packet, QuicConnection, StatelessPackets, config},
    trust::tls,
    wire::control::Close,
};

/// How long a host that has never answered is tried.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A handshake is started afresh after this long. QUIC's own retries come ever more slowly, and
/// would be late to find a host that has returned.
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(1500);
/// How many ways there are of looking up a name.
pub(super) const LOOKUPS: usize = 2;

pub(crate) struct PlayerNode {
    pub protocol: Protocol<QuicConnection, Keystore>,
    endpoint: Endpoint,
    client: ClientConfig,
    stateless: StatelessPackets,
    /// The addresses that the player began with. There is at least one.
    addresses: Vec<SocketAddr>,
    /// The paired host that was asked for by name. Another machine may have been given its address
    /// or may call itself by its name, and must not be taken for it.
    wanted: Option<Peer>,
    /// The last such machine that answered.
    other_host: Option<Fingerprint>,
    /// What each way of looking up the host's name has found since.
    looked_up: [Vec<SocketAddr>; LOOKUPS],
    /// One handshake to each address.
    attempts: Vec<QuicConnection>,
}

impl PlayerNode {
    pub fn new(
        now: Instant,
        config: PlayerConfig,
        addresses: Vec<SocketAddr>,
        receive_buffer_bytes: u32,
        seed: Option<u64>,
    ) -> Self {
        let (endpoint, client) = config::player_endpoint(config.keystore.identity(), seed);
        let settings =
            Settings { name: config.name, receive_buffer_bytes, connect_timeout: CONNECT_TIMEOUT };
        Self {
            protocol: Protocol::new(now, config.keystore, settings, config.pin),
            endpoint,
            client,
            stateless: StatelessPackets::default(),
            addresses,
            wanted: None,
            other_host: None,
            looked_up: Default::default(),
            attempts: Vec::new(),
        }
    }

    pub fn state(&self) -> &State {
        self.protocol.state()
    }

    pub fn confirm(&mut self, now: Instant, frame: &ReceivedFrame) {
        self.protocol.confirm(now, frame);
    }

    pub fn accept_only(&mut self, host: Peer) {
        self.wanted = Some(host);
    }

    /// A player that is trying to connect tries a new address at once.
    pub fn set_addresses(&mut self, now: Instant, source: usize, addresses: Vec<SocketAddr>) {
        if addresses.iter().any(|address| !self.all_addresses().contains(address)) {
            self.protocol.connect_at = self.protocol.connect_at.map(|_| now);
        }
        self.looked_up[source] = addresses;
    }

    fn all_addresses(&self) -> BTreeSet<SocketAddr> {
        self.looked_up.iter().flatten().chain(&self.addresses).copied().collect()
    }

    /// Whether a handshake has finished with a machine that may be the host.
    fn has_found_host(&self, attempt: &QuicConnection) -> bool {
        let Some(wanted) = &self.wanted else { return attempt.is_established() };
        let Some(key) = proven_key(attempt) else { return false };
        let Protocol { store, pin, host_key, .. } = &self.protocol;
        // A host that was set up afresh has a new key. The user vouches for it by giving its PIN.
        let is_new_host = || {
            let address = attempt.quic.remote_address();
            pin.is_some()
                && self.looked_up.iter().any(|found| found.contains(&address))
                && matches!(store.find_host(&key), Ok(None))
        };
        key == *host_key.as_ref().unwrap_or(&wanted.fingerprint) || is_new_host()
    }

    fn why_not_found(&self) -> Refusal {
        match (&self.wanted, &self.other_host) {
            (Some(wanted), Some(key)) => Refusal::OtherHost {
                wanted: wanted.name.clone(),
                found: self.protocol.store.find_host(key).ok().flatten(),
            },
            _ => Refusal::NoAnswer { address: canonical(self.addresses[0]) },
        }
    }

    fn abort(&mut self, now: Instant, connection: QuicConnection, close: Close) {
        connection.abort(now, close, &mut self.endpoint, &mut self.stateless);
    }

    fn drop_attempts(&mut self, now: Instant) {
        for attempt in std::mem::take(&mut self.attempts) {
            self.abort(now, attempt, Close::Leaving);
        }
    }

    fn close_ended(&mut self, now: Instant) {
        if let Some((connection, close)) = self.protocol.ended.take() {
            self.abort(now, connection, close);
        }
    }

    fn connect(&mut self, now: Instant) {
        for attempt in &mut self.attempts {
            attempt.advance(now, &mut self.endpoint);
            self.other_host = proven_key(attempt).or(self.other_host.take());
        }
        if let Some(winner) = self.attempts.iter().position(|it| self.has_found_host(it)) {
            let connection = self.attempts.swap_remove(winner);
            self.other_host = None;
            self.drop_attempts(now);
            let Some(host) = connection.credentials() else {
                self.abort(now, connection, Close::Protocol);
                return self.protocol.disconnect(now, Refusal::Protocol.into());
            };
            let round_trip = connection.quic.rtt();
            self.protocol.attach(now, Channel::new(now, connection), host, round_trip);
        } else if self.protocol.is_out_of_time(now) {
            self.drop_attempts(now);
            self.protocol.disconnect(now, self.why_not_found().into());
        } else if self.protocol.start_attempt(now, ATTEMPT_TIMEOUT) {
            self.drop_attempts(now);
            for address in self.all_addresses() {
                let made =
                    self.endpoint.connect(now, self.client.clone(), address, tls::SERVER_NAME);
                self.attempts.extend(made.map(|(handle, quic)| QuicConnection::new(handle, quic)));
            }
        }
    }

    fn remember_address(&self, address: SocketAddr) {
        // A folder that cannot be written is no reason not to play.
        if let Some(key) = &self.protocol.host_key
            && let Err(error) = self.protocol.store.remember_address(key, canonical(address))
        {
            tracing::debug!("cannot remember the host's address: {error}");
        }
    }
}

/// The key of the machine that has answered, once the handshake has finished.
fn proven_key(attempt: &QuicConnection) -> Option<Fingerprint> {
    attempt.credentials().filter(|_| attempt.is_established()).map(|host| host.fingerprint)
}

fn disconnect_for(reason: ConnectionError) -> Disconnect {
    let ConnectionError::ApplicationClosed(close) = reason else { return Disconnect::Lost };
    let version = close.reason.first_chunk().copied().map(u16::from_be_bytes);
    Disconnect::closed_by_host(Close::from_code(close.error_code.into()), version)
}

impl HostStore for Keystore {
    fn own_key(&self) -> &Fingerprint {
        self.fingerprint()
    }

    fn find_host(&self, host: &Fingerprint) -> Result<Option<String>, Refusal> {
        Ok(self.find(Role::Host, host)?)
    }

    fn add_host(&mut self, host: &Fingerprint, name: &str) -> Result<String, Refusal> {
        Ok(self.add(Role::Host, host, name)?)
    }
}

impl Node for PlayerNode {
    fn receive(&mut self, now: Instant, packet: Packet) {
        // The player's own address is left to the system, so that it follows a change of network.
        let event =
            self.endpoint.handle(now, packet.from, None, None, packet.bytes, &mut Vec::new());
        let Some(DatagramEvent::ConnectionEvent(handle, event)) = event else { return };
        if let Some(channel) = self.protocol.channel().filter(|it| it.connection.handle == handle) {
            channel.connection.quic.handle_event(event);
            let overhead = channel.connection.overhead_bytes();
            while let Some(datagram) =
                self.protocol.channel().and_then(|it| it.connection.next_datagram())
            {
                self.protocol.on_datagram(now, packet.arrived, datagram, overhead);
            }
        } else if let Some(attempt) = self.attempts.iter_mut().find(|it| it.handle == handle) {
            attempt.quic.handle_event(event);
        }
    }

    fn advance(&mut self, now: Instant) {
        let admissions = self.protocol.connection_number;
        if let Some(Channel { connection, .. }) = self.protocol.channel() {
            connection.advance(now, &mut self.endpoint);
            let (lost, address) = (connection.lost.take(), connection.quic.remote_address());
            self.protocol.advance(now, lost.map(disconnect_for));
            if self.protocol.connection_number != admissions {
                self.remember_address(address);
            }
        } else {
            self.connect(now);
        }
        self.close_ended(now);
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        max_packets: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        if let Some(transmit) = self.stateless.pop(buffer) {
            return Some(transmit);
        }
        self.protocol.send_feedback(now);
        let link = self.protocol.channel().map(|channel| &mut channel.connection);
        let mut connections = link.into_iter().chain(&mut self.attempts);
        connections.find_map(|it| it.quic.poll_transmit(now, max_packets, buffer))
    }

    fn next_wake(&mut self) -> Option<Instant> {
        let own = self.protocol.next_wake();
        let link = self.protocol.channel().map(|channel| &mut channel.connection);
        let connections = link.into_iter().chain(&mut self.attempts);
        earliest(connections.map(QuicConnection::next_wake).chain([own]))
    }

    fn event_count(&self) -> usize {
        self.protocol.event_count()
    }

    fn shut_down(&mut self, now: Instant, _at_once: bool) -> bool {
        self.drop_attempts(now);
        if self.protocol.channel().is_some() {
            self.protocol.disconnect(now, Disconnect::Stop(State::Ended));
            self.close_ended(now);
        }
        true
    }
}
