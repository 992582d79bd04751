//! The host's state machine, which accepts, admits and closes its clients.

use std::{
    collections::{BTreeMap, VecDeque},
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use quinn_proto::{DatagramEvent, Endpoint, Incoming, Transmit};

use super::{
    authentication::{Authenticator, Response},
    capacity::{self, Availability, Liveness, MAX_PLAYERS},
    client::{Client, ClientId, ClientState},
    fair_share::{self, Demand},
    session::SessionState,
    store_jobs::{StoreJobs, StoreResult},
};
use crate::{
    Error, HostConfig, Keystore, Peer, Refusal, Result, Role, SenderStats, SessionEvent,
    channel::Channel,
    clock::earliest,
    name::printable_name,
    quic::{
        Job, Node, Packet, QuicConnection, SendFailure, StatelessPackets, config,
        web::ShortLivedCertificate,
    },
    wire::control::Close,
};

/// The most connections without a session. A new one replaces the oldest, so that idle
/// unauthenticated clients cannot keep a paired player out.
const MAX_PENDING: usize = 32;
/// From this many on, a new client must first prove its address (RFC 9000, section 8.1.2).
const PENDING_BEFORE_RETRY: usize = 8;
/// How often the host looks for removed pairings, expired PINs and dead sessions.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The most events that wait to be taken. Beyond it a refusal is not reported, and any other event
/// replaces the oldest.
const MAX_EVENTS: usize = 64;

/// What becomes a [`HostEvent`](super::HostEvent).
pub(crate) enum Event {
    Joined { id: ClientId, name: String, address: SocketAddr, default_bitrate: Option<u64> },
    Paired { name: String },
    Refused { address: SocketAddr, refusal: Refusal },
}

/// What the application may still ask about a session that has ended.
struct ClosedSession {
    events: VecDeque<SessionEvent>,
    stats: SenderStats,
}

pub(crate) struct HostNode {
    endpoint: Endpoint,
    stateless: StatelessPackets,
    keystore: Keystore,
    /// The host takes browsers only once it has this.
    web_certificate: Option<ShortLivedCertificate>,
    store: StoreJobs,
    name: String,
    /// In bytes a second.
    pub ceiling: f64,
    clients: BTreeMap<ClientId, Client>,
    next_id: ClientId,
    /// Clients send in round-robin order, and the one after this is next.
    last_sender: ClientId,
    closed: BTreeMap<ClientId, ClosedSession>,
    sessions_closed: usize,
    pub events: VecDeque<Event>,
    check_due: Instant,
}

impl HostNode {
    pub fn new(
        now: Instant,
        config: HostConfig,
        discover_mtu: bool,
        seed: Option<u64>,
    ) -> Result<Self> {
        super::check_bitrate(config.bitrate)?;
        Ok(Self {
            endpoint: config::host_endpoint(config.keystore.identity(), discover_mtu, seed),
            stateless: StatelessPackets::default(),
            keystore: config.keystore.clone(),
            web_certificate: None,
            store: StoreJobs::new(Authenticator::new(now, config.keystore, config.pin)?),
            name: printable_name(&config.name),
            ceiling: config.bitrate as f64 / 8.0,
            clients: BTreeMap::new(),
            next_id: 0,
            last_sender: 0,
            closed: BTreeMap::new(),
            sessions_closed: 0,
            events: VecDeque::new(),
            check_due: now,
        })
    }

    /// Renews the certificate if that is due. Connections that were made under the old one go on.
    pub fn web_certificate_hash(&mut self, now: SystemTime) -> [u8; 32] {
        self.web_certificate.take_if(|certificate| certificate.is_due_for_renewal(now));
        let certificate = self.web_certificate.get_or_insert_with(|| {
            let certificate = ShortLivedCertificate::new(now);
            let server = config::server_config(self.keystore.identity(), Some(&certificate));
            self.endpoint.set_server_config(Some(Arc::new(server)));
            certificate
        });
        certificate.hash
    }

    pub fn session(
        &mut self,
        id: ClientId,
    ) -> Result<(&mut SessionState, &mut Channel<QuicConnection>)> {
        match self.clients.get_mut(&id) {
            Some(Client { channel, state: ClientState::Active(session) }) => Ok((session, channel)),
            _ => Err(Error::Closed),
        }
    }

    pub fn session_event(&mut self, id: ClientId) -> Option<SessionEvent> {
        if let Ok((session, _)) = self.session(id) {
            return session.events.pop_front();
        }
        let event = self.closed.get_mut(&id).and_then(|closed| closed.events.pop_front());
        Some(event.unwrap_or(SessionEvent::Closed))
    }

    pub fn session_stats(&mut self, id: ClientId) -> SenderStats {
        match self.session(id) {
            Ok((session, _)) => session.sender.stats(),
            Err(_) => self.closed.get(&id).map(|closed| closed.stats).unwrap_or_default(),
        }
    }

    #[cfg(test)]
    pub fn connections(&self) -> usize {
        self.endpoint.open_connections().max(self.clients.len())
    }

    fn sessions(&self) -> impl Iterator<Item = (ClientId, &SessionState)> {
        self.clients.iter().filter_map(|(&id, client)| Some((id, client.session()?)))
    }

    fn liveness(&self) -> Vec<Liveness<'_>> {
        self.clients.iter().filter_map(|(&id, client)| client.liveness(id)).collect()
    }

    fn notify(&mut self, event: Event) {
        if self.events.len() >= MAX_EVENTS {
            if matches!(event, Event::Refused { .. }) {
                return;
            }
            self.events.pop_front();
        }
        self.events.push_back(event);
    }

    fn accept(&mut self, now: Instant, incoming: Incoming, mut reply: Vec<u8>) {
        let pending = self.clients.len() - self.sessions().count();
        if pending >= PENDING_BEFORE_RETRY && incoming.may_retry() {
            if let Ok(transmit) = self.endpoint.retry(incoming, &mut reply) {
                self.stateless.push(transmit, reply);
            }
            return;
        }
        match self.endpoint.accept(incoming, now, &mut reply, None) {
            Ok((handle, quic)) => {
                let mut connection = QuicConnection::new(handle, quic);
                connection.web_certificate_hash = self.web_certificate.as_ref().map(|it| it.hash);
                self.clients.insert(self.next_id, Client::new(now, connection));
                self.next_id += 1;
            }
            Err(error) => {
                if let Some(transmit) = error.response {
                    self.stateless.push(transmit, reply);
                }
                return;
            }
        }
        if pending >= MAX_PENDING
            && let Some((_, oldest)) =
                self.clients.extract_if(.., |_, client| client.session().is_none()).next()
        {
            oldest.channel.connection.abort(
                now,
                Close::Leaving,
                &mut self.endpoint,
                &mut self.stateless,
            );
        }
    }

    fn advance_client(&mut self, now: Instant, id: ClientId) -> Result<(), Refusal> {
        let Some(client) = self.clients.get_mut(&id) else { return Ok(()) };
        client.channel.connection.advance(now, &mut self.endpoint);
        if let Some(request) = client.advance(now)? {
            self.store.authenticate(now, id, request);
        }
        if client.channel.connection.quic.is_drained() {
            self.close(now, id, Close::Leaving);
            self.clients.remove(&id);
        } else if client.channel.connection.quic.is_closed() {
            self.close(now, id, Close::Leaving);
        } else if let ClientState::Waiting { player, since } = &client.state {
            let (player, since) = (player.clone(), *since);
            match capacity::availability(&self.liveness(), &player.fingerprint, since) {
                Availability::Free => {}
                Availability::Replace(dead) => self.close(now, dead, Close::Leaving),
                Availability::Undecided => return Ok(()),
                Availability::Full => return Err(Refusal::Full),
            }
            let Some(client) = self.clients.get_mut(&id) else { return Ok(()) };
            let (name, address) = (player.name.clone(), address_of(client));
            client.admit(now, player, &self.name, self.ceiling)?;
            let default_bitrate = client.default_bitrate();
            self.notify(Event::Joined { id, name, address, default_bitrate });
            return self.advance_client(now, id);
        }
        Ok(())
    }

    fn on_store_result(&mut self, now: Instant, result: StoreResult) {
        match result {
            StoreResult::Response(id, Ok(response)) => {
                if let Response::Paired { player, .. } = &response {
                    self.notify(Event::Paired { name: player.name.clone() });
                }
                if let Some(client) = self.clients.get_mut(&id) {
                    client.on_response(now, response);
                }
            }
            StoreResult::Response(id, Err(refusal)) => self.refuse(now, id, refusal),
            StoreResult::Peers(peers) => self.close_unpaired(now, peers),
        }
    }

    /// If the store cannot be read, no player counts as paired.
    fn close_unpaired(&mut self, now: Instant, peers: Result<Vec<Peer>, Refusal>) {
        let refusal = |(id, session): (ClientId, &SessionState)| {
            let key = &session.player.fingerprint;
            let is_its = |peer: &Peer| peer.role == Role::Player && peer.fingerprint == *key;
            match &peers {
                Ok(peers) if peers.iter().any(is_its) => None,
                Ok(_) => Some((id, Refusal::Removed)),
                Err(refusal) => Some((id, refusal.clone())),
            }
        };
        for (id, refusal) in self.sessions().filter_map(refusal).collect::<Vec<_>>() {
            self.refuse(now, id, refusal);
        }
    }

    fn refuse(&mut self, now: Instant, id: ClientId, refusal: Refusal) {
        let Some(address) = self.clients.get(&id).map(address_of) else { return };
        let close = match refusal {
            Refusal::NotPaired => Close::NotPaired,
            Refusal::WrongPin => Close::WrongPin,
            Refusal::Removed => Close::Removed,
            Refusal::Version { .. } => Close::Version,
            Refusal::Full => Close::Full,
            Refusal::Store(_) | Refusal::HostStore => Close::Store,
            Refusal::Protocol
            | Refusal::ForeignPage
            | Refusal::NoAnswer { .. }
            | Refusal::OtherHost { .. }
            | Refusal::Unreachable => Close::Protocol,
        };
        self.close(now, id, close);
        self.notify(Event::Refused { address, refusal });
    }

    fn close(&mut self, now: Instant, id: ClientId, close: Close) {
        let Some(session) = self.clients.get_mut(&id).and_then(|it| it.close(now, close)) else {
            return;
        };
        // Nothing that a removed player has sent is acted on any more.
        let is_trusted = matches!(close, Close::Leaving | Close::Quit);
        let events = if is_trusted { session.events } else { VecDeque::new() };
        self.closed.insert(id, ClosedSession { events, stats: session.sender.stats() });
        if self.closed.len() > MAX_PLAYERS {
            self.closed.pop_first();
        }
        self.sessions_closed += 1;
    }

    pub fn share_ceiling(&mut self) {
        let demands = self.sessions().map(|(id, session)| Demand {
            id,
            rate: if session.is_silent {
                0.0
            } else {
                session.sender.demand().min(session.ceiling)
            },
        });
        for allocation in fair_share::allocate(self.ceiling, demands.collect()) {
            if let Ok((session, _)) = self.session(allocation.id) {
                let own = session.ceiling;
                session
                    .sender
                    .set_ceiling(allocation.ceiling.min(own), allocation.fair_share.min(own));
            }
        }
    }
}

impl Node for HostNode {
    fn receive(&mut self, now: Instant, packet: Packet) {
        let mut reply = Vec::new();
        match self.endpoint.handle(now, packet.from, packet.to, None, packet.bytes, &mut reply) {
            Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                let mut clients = self.clients.values_mut();
                if let Some(client) =
                    clients.find(|client| client.channel.connection.handle == handle)
                {
                    client.channel.connection.quic.handle_event(event);
                    client.read_datagrams(now, packet.arrived);
                }
            }
            Some(DatagramEvent::NewConnection(incoming)) => self.accept(now, incoming, reply),
            Some(DatagramEvent::Response(transmit)) => self.stateless.push(transmit, reply),
            None => {}
        }
    }

    fn advance(&mut self, now: Instant) {
        while let Some(result) = self.store.poll_result() {
            self.on_store_result(now, result);
        }
        let mut next = 0;
        while let Some((&id, _)) = self.clients.range(next..).next() {
            next = id + 1;
            if let Err(refusal) = self.advance_client(now, id) {
                self.refuse(now, id, refusal);
            }
        }
        if now >= self.check_due {
            self.store.read_peers(now);
            for id in capacity::superseded(&self.liveness()).collect::<Vec<_>>() {
                self.close(now, id, Close::Leaving);
            }
            self.check_due = now + CHECK_INTERVAL;
        }
        self.share_ceiling();
    }

    fn poll_job(&mut self) -> Option<Job> {
        self.clients.values_mut().find_map(Client::poll_job).or_else(|| self.store.poll_job())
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
        let first = self.last_sender + 1;
        for ids in [first..ClientId::MAX, 0..first] {
            for (&id, client) in self.clients.range_mut(ids) {
                if let Some(transmit) = client.poll_transmit(now, max_packets, buffer) {
                    self.last_sender = id;
                    return Some(transmit);
                }
            }
        }
        None
    }

    fn next_wake(&mut self) -> Option<Instant> {
        earliest(self.clients.values_mut().map(Client::next_wake).chain([Some(self.check_due)]))
    }

    fn on_send_failed(&mut self, now: Instant, transmit: &Transmit, cause: SendFailure) {
        if let Ok((session, channel)) = self.session(self.last_sender)
            && channel.connection.quic.remote_address() == transmit.destination
        {
            session.on_send_failed(now, channel, transmit, cause);
        }
    }

    fn event_count(&self) -> usize {
        let waiting: usize =
            self.sessions().map(|(_, session)| session.events.len() + session.audio.len()).sum();
        // A session that closes takes its events out of that sum, so closing must count for more.
        self.events.len() + waiting + (self.sessions_closed << 16)
    }

    fn shut_down(&mut self, now: Instant, at_once: bool) -> bool {
        if !at_once && self.sessions().any(|(_, session)| session.is_finishing()) {
            return false;
        }
        for id in self.clients.keys().copied().collect::<Vec<_>>() {
            self.close(now, id, Close::Quit);
        }
        true
    }
}

/// A client's address, with an IPv4 one in its usual form even if it came through an IPv6 socket.
fn address_of(client: &Client) -> SocketAddr {
    let mut address = client.channel.connection.quic.remote_address();
    address.set_ip(address.ip().to_canonical());
    address
}
