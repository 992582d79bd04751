//! The player's state machine: it connects, authenticates, receives, and reconnects when need be.

use std::{
    collections::{BTreeSet, VecDeque},
    net::SocketAddr,
    time::{Duration, Instant},
};

use bytes::Bytes;
use quinn_proto::{ClientConfig, ConnectionError, DatagramEvent, Endpoint, Transmit};

use super::{
    address::canonical,
    authentication::{Authentication, Progress},
};
use crate::{
    Error, Fingerprint, Keystore, PROTOCOL_VERSION, Peer, Pin, PlayerConfig, ReceivedFrame,
    Refusal, Result, Role, State,
    clock::earliest,
    error::check_audio,
    name::printable_name,
    quic::{Connection, Node, Packet, StatelessPackets, config},
    receive::{Inbox, Receiver},
    trust::tls,
    wire::{
        control::{Close, Control},
        downlink::{ControlCopy, encode_audio},
    },
};

/// How long a host that has never answered is tried.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A handshake is started afresh after this long. QUIC's own retries come ever more slowly, and
/// would be late to find a host that has returned.
const ATTEMPT_TIMEOUT: Duration = Duration::from_millis(1500);
/// Keeps a host that closes every connection from causing a busy loop.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
const AUTHENTICATION_TIMEOUT: Duration = Duration::from_secs(10);
/// A host sends at least every 20 ms. After this long without a datagram, the state is
/// `Reconnecting`.
const SILENCE: Duration = Duration::from_millis(500);
/// The most messages that wait to be taken. Beyond it the oldest is dropped. Leaving them unread
/// would also block new stream parameters, which share the control stream.
const MAX_MESSAGES: usize = 4096;
/// How many ways there are of looking up a name.
pub(super) const LOOKUPS: usize = 2;

enum LinkState {
    Authenticating { authentication: Authentication, deadline: Instant },
    Welcomed { host: String },
}

/// A connection whose QUIC handshake has finished.
struct Link {
    connection: Connection,
    /// Exists from the start, since slices may overtake the welcome. It gives out nothing until the
    /// host has set a stream, which only a trusted host gets to do.
    receiver: Receiver,
    /// It is `None` only during `advance_link`, which takes it apart.
    state: Option<LinkState>,
}

/// Why a link ends.
enum Disconnect {
    /// The player connects again.
    Lost,
    /// The host has quit. The player connects again, in case it comes back.
    HostQuit,
    /// The player stops in this state.
    Stop(State),
}

impl From<Refusal> for Disconnect {
    fn from(refusal: Refusal) -> Self {
        Self::Stop(State::Refused(refusal))
    }
}

pub(crate) struct PlayerNode {
    endpoint: Endpoint,
    client: ClientConfig,
    stateless: StatelessPackets,
    keystore: Keystore,
    name: String,
    pin: Option<Pin>,
    /// The host that last welcomed this player.
    host_key: Option<Fingerprint>,
    receive_buffer_bytes: u32,
    /// The addresses that the player began with. There is at least one.
    addresses: Vec<SocketAddr>,
    /// The paired host that was asked for by name. Another machine may have been given its address
    /// or may call itself by its name, and must not be taken for it.
    wanted: Option<Peer>,
    /// The last such machine that answered.
    other_host: Option<Fingerprint>,
    /// What each way of looking up the host's name has found since.
    looked_up: [Vec<SocketAddr>; LOOKUPS],
    /// One handshake to each address. The first to finish becomes the link.
    attempts: Vec<Connection>,
    connect_at: Option<Instant>,
    give_up_at: Option<Instant>,
    link: Option<Box<Link>>,
    state: State,
    state_changes: usize,
    pub connection_number: u64,
    pub host_has_quit: bool,
    pub inbox: Inbox,
    pub messages: VecDeque<Bytes>,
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
        Self {
            endpoint,
            client,
            stateless: StatelessPackets::default(),
            keystore: config.keystore,
            name: printable_name(&config.name),
            pin: config.pin,
            host_key: None,
            receive_buffer_bytes,
            addresses,
            wanted: None,
            other_host: None,
            looked_up: Default::default(),
            attempts: Vec::new(),
            connect_at: Some(now),
            give_up_at: Some(now + CONNECT_TIMEOUT),
            link: None,
            state: State::Connecting,
            state_changes: 0,
            connection_number: 0,
            host_has_quit: false,
            inbox: Inbox::default(),
            messages: VecDeque::new(),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    fn set_state(&mut self, state: State) {
        self.state_changes += usize::from(state != self.state);
        self.state = state;
    }

    pub fn accept_only(&mut self, host: Peer) {
        self.wanted = Some(host);
    }

    /// A player that is trying to connect tries a new address at once.
    pub fn set_addresses(&mut self, now: Instant, source: usize, addresses: Vec<SocketAddr>) {
        if addresses.iter().any(|address| !self.all_addresses().contains(address)) {
            self.connect_at = self.connect_at.map(|_| now);
        }
        self.looked_up[source] = addresses;
    }

    fn all_addresses(&self) -> BTreeSet<SocketAddr> {
        self.looked_up.iter().flatten().chain(&self.addresses).copied().collect()
    }

    /// Whether a handshake has finished with a machine that may be the host.
    fn has_found_host(&self, attempt: &Connection) -> bool {
        let Some(wanted) = &self.wanted else { return attempt.is_established() };
        let Some(key) = attempt.peer().filter(|_| attempt.is_established()) else { return false };
        // A host that was set up afresh has a new key. The user vouches for it by giving its PIN.
        let is_new_host = || {
            let address = attempt.quic.remote_address();
            self.pin.is_some()
                && self.looked_up.iter().any(|found| found.contains(&address))
                && matches!(self.keystore.find(Role::Host, &key), Ok(None))
        };
        key == *self.host_key.as_ref().unwrap_or(&wanted.fingerprint) || is_new_host()
    }

    fn why_not_found(&self) -> Refusal {
        match (&self.wanted, &self.other_host) {
            (Some(wanted), Some(key)) => Refusal::OtherHost {
                wanted: wanted.name.clone(),
                found: self.keystore.find(Role::Host, key).ok().flatten(),
            },
            _ => Refusal::NoAnswer { address: canonical(self.addresses[0]) },
        }
    }

    pub fn enter_pin(&mut self, now: Instant, pin: Pin) {
        self.pin = Some(pin);
        if matches!(self.state, State::NeedsPin | State::Refused(_)) {
            self.set_state(State::Connecting);
            self.connect_at = Some(now);
            self.give_up_at = Some(now + CONNECT_TIMEOUT);
        }
    }

    pub fn take_leading_bytes(&mut self) -> Option<crate::LeadingBytes> {
        self.link.as_mut()?.receiver.take_leading_bytes()
    }

    pub fn confirm(&mut self, now: Instant, frame: &ReceivedFrame) {
        if let Some(link) = &mut self.link {
            link.receiver.confirm(now, frame);
        }
    }

    pub fn send_audio(&mut self, packet: &[u8]) -> Result<()> {
        check_audio(packet)?;
        // It fails only with a host that takes no datagrams, and a packet may be lost anyway.
        let _ = self.connection()?.quic.datagrams().send(encode_audio(packet), true);
        Ok(())
    }

    /// The connection to a host that has admitted this player. The host may be silent, since it may
    /// still hear us and be holding a key down.
    pub fn connection(&mut self) -> Result<&mut Connection> {
        match self.link.as_deref_mut() {
            Some(Link { connection, state: Some(LinkState::Welcomed { .. }), .. }) => {
                Ok(connection)
            }
            _ => Err(Error::Closed),
        }
    }

    fn drop_attempts(&mut self, now: Instant) {
        for attempt in self.attempts.drain(..) {
            attempt.abort(now, Close::Leaving, &mut self.endpoint, &mut self.stateless);
        }
    }

    fn connect(&mut self, now: Instant) {
        for attempt in &mut self.attempts {
            attempt.advance(now, &mut self.endpoint);
            if attempt.is_established() {
                self.other_host = attempt.peer();
            }
        }
        if let Some(winner) = self.attempts.iter().position(|it| self.has_found_host(it)) {
            let mut connection = self.attempts.swap_remove(winner);
            self.other_host = None;
            self.drop_attempts(now);
            self.connect_at = None;
            let buffer = self.receive_buffer_bytes;
            let authentication = Authentication::begin(
                &mut connection,
                &self.keystore,
                &self.name,
                buffer,
                self.host_key.as_ref(),
            );
            let receiver = Receiver::new(now, connection.quic.rtt());
            let mut link = Box::new(Link { connection, receiver, state: None });
            match authentication {
                Ok(None) => self.disconnect(now, *link, Disconnect::Lost),
                Ok(Some(authentication)) => {
                    let deadline = now + AUTHENTICATION_TIMEOUT;
                    link.state = Some(LinkState::Authenticating { authentication, deadline });
                    self.link = Some(link);
                }
                Err(refusal) => self.disconnect(now, *link, refusal.into()),
            }
        } else if self.give_up_at.is_some_and(|time| now >= time) {
            self.set_state(State::Refused(self.why_not_found()));
            self.drop_attempts(now);
            (self.connect_at, self.give_up_at) = (None, None);
        } else if self.connect_at.is_some_and(|time| now >= time) {
            self.drop_attempts(now);
            self.connect_at = Some(now + ATTEMPT_TIMEOUT);
            for address in self.all_addresses() {
                let made =
                    self.endpoint.connect(now, self.client.clone(), address, tls::SERVER_NAME);
                self.attempts.extend(made.map(|(handle, quic)| Connection::new(now, handle, quic)));
            }
        }
    }

    fn advance_link(&mut self, now: Instant, link: &mut Link) -> Result<(), Disconnect> {
        link.connection.advance(now, &mut self.endpoint);
        while let Some(message) = link.connection.next_message().map_err(|_| Refusal::Protocol)? {
            link.state = Some(match (link.state.take(), message) {
                (Some(LinkState::Authenticating { authentication, deadline }), message) => {
                    let connection = &mut link.connection;
                    match authentication.step(message, connection, &self.keystore, &mut self.pin)? {
                        Progress::Continue(authentication) => {
                            LinkState::Authenticating { authentication, deadline }
                        }
                        Progress::NeedsPin => return Err(Disconnect::Stop(State::NeedsPin)),
                        Progress::Welcomed { name, key } => {
                            let address = canonical(connection.quic.remote_address());
                            // A folder that cannot be written is no reason not to play.
                            if let Err(error) = self.keystore.remember_address(&key, address) {
                                tracing::debug!("cannot remember the host's address: {error}");
                            }
                            self.host_key = Some(key);
                            (self.pin, self.give_up_at) = (None, None);
                            self.connection_number += 1;
                            self.host_has_quit = false;
                            self.messages.clear();
                            connection.last_heard = now;
                            LinkState::Welcomed { host: name }
                        }
                    }
                }
                (Some(welcomed), Control::Stream { epoch, parameters }) => {
                    link.receiver.on_stream(epoch, parameters, &mut self.inbox);
                    welcomed
                }
                (Some(welcomed), Control::Message(message)) => {
                    self.keep_message(message);
                    welcomed
                }
                (_, Control::End) => return Err(Disconnect::Stop(State::Ended)),
                _ => return Err(Refusal::Protocol.into()),
            });
        }
        if let Some(reason) = link.connection.lost.take() {
            return Err(disconnect_for(reason));
        }
        link.receiver.advance(now, &mut self.inbox);
        match &link.state {
            Some(LinkState::Welcomed { host }) => {
                let Connection { bulk, quic, .. } = &mut link.connection;
                bulk.write(now, quic, f64::INFINITY);
                while let Some(message) =
                    bulk.next_message(quic, self.messages.iter()).map_err(|_| Refusal::Protocol)?
                {
                    self.keep_message(message);
                }
                if now >= link.connection.last_heard + SILENCE {
                    self.set_state(State::Reconnecting);
                } else if !matches!(self.state, State::Connected { .. }) {
                    self.set_state(State::Connected { host: host.clone() });
                }
            }
            Some(LinkState::Authenticating { deadline, .. }) if now < *deadline => {}
            _ => return Err(Disconnect::Lost),
        }
        Ok(())
    }

    fn keep_message(&mut self, message: Bytes) {
        if self.messages.len() == MAX_MESSAGES {
            self.messages.pop_front();
        }
        self.messages.push_back(message);
    }

    fn disconnect(&mut self, now: Instant, mut link: Link, reason: Disconnect) {
        link.receiver.flush(now, &mut self.inbox);
        let is_at_fault = matches!(reason, Disconnect::Stop(State::Refused(Refusal::Protocol)));
        let close = if is_at_fault { Close::Protocol } else { Close::Leaving };
        link.connection.abort(now, close, &mut self.endpoint, &mut self.stateless);
        match reason {
            Disconnect::Stop(state) => {
                self.give_up_at = None;
                self.set_state(state);
            }
            Disconnect::Lost | Disconnect::HostQuit => {
                self.host_has_quit |= matches!(reason, Disconnect::HostQuit);
                self.connect_at = Some(now + RECONNECT_PAUSE);
                if self.give_up_at.is_none() {
                    self.set_state(State::Reconnecting);
                }
            }
        }
    }
}

fn disconnect_for(reason: ConnectionError) -> Disconnect {
    let ConnectionError::ApplicationClosed(close) = reason else { return Disconnect::Lost };
    Disconnect::from(match Close::from_code(close.error_code.into()) {
        Close::Leaving => return Disconnect::Lost,
        Close::Quit => return Disconnect::HostQuit,
        Close::Version => match close.reason.first_chunk() {
            Some(&host) => {
                Refusal::Version { host: u16::from_be_bytes(host), player: PROTOCOL_VERSION }
            }
            None => Refusal::Protocol,
        },
        Close::Protocol => Refusal::Protocol,
        Close::NotPaired => Refusal::NotPaired,
        Close::WrongPin => Refusal::WrongPin,
        Close::Removed => Refusal::Removed,
        Close::Full => Refusal::Full,
        Close::Store => Refusal::HostStore,
    })
}

impl Node for PlayerNode {
    fn receive(&mut self, now: Instant, packet: Packet) {
        // The player's own address is left to the system, so that it follows a change of network.
        let event =
            self.endpoint.handle(now, packet.from, None, None, packet.bytes, &mut Vec::new());
        let Some(DatagramEvent::ConnectionEvent(handle, event)) = event else { return };
        if let Some(link) = self.link.as_mut().filter(|link| link.connection.handle == handle) {
            let connection = &mut link.connection;
            connection.quic.handle_event(event);
            while let Some(datagram) = connection.quic.datagrams().recv() {
                connection.last_heard = now;
                if let Some(copy) = ControlCopy::parse(&datagram) {
                    connection.on_control_copy(&copy);
                    continue;
                }
                let overhead = connection.overhead_bytes();
                link.receiver.on_datagram(now, packet.arrived, datagram, overhead, &mut self.inbox);
            }
        } else if let Some(attempt) = self.attempts.iter_mut().find(|it| it.handle == handle) {
            attempt.quic.handle_event(event);
        }
    }

    fn advance(&mut self, now: Instant) {
        if let Some(mut link) = self.link.take() {
            match self.advance_link(now, &mut link) {
                Ok(()) => self.link = Some(link),
                Err(reason) => self.disconnect(now, *link, reason),
            }
        } else {
            self.connect(now);
        }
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
        let Some(link) = &mut self.link else {
            let mut attempts = self.attempts.iter_mut();
            return attempts
                .find_map(|attempt| attempt.quic.poll_transmit(now, max_packets, buffer));
        };
        if let Some(feedback) = link.receiver.poll_feedback(now) {
            // It fails only with a host that takes no datagrams, which then hears nothing.
            let _ = link.connection.quic.datagrams().send(feedback.encode(), true);
        }
        link.connection.quic.poll_transmit(now, max_packets, buffer)
    }

    fn next_wake(&mut self) -> Option<Instant> {
        let Some(link) = &mut self.link else {
            let timeouts = self.attempts.iter_mut().map(|attempt| attempt.quic.poll_timeout());
            return earliest(timeouts.chain([self.connect_at, self.give_up_at]));
        };
        // The receiver wakes at least every 50 ms, which is often enough for this module's timeouts.
        let Connection { bulk, quic, .. } = &mut link.connection;
        earliest([Some(link.receiver.next_wake()), bulk.next_wake(), quic.poll_timeout()])
    }

    fn event_count(&self) -> usize {
        let waiting = self.inbox.audio.len() + self.messages.len();
        // A frame counts twice, because its leading bytes stop counting when it is finished.
        let has_leading_bytes =
            self.link.as_ref().is_some_and(|it| it.receiver.has_leading_bytes());
        let video = 2 * usize::from(self.inbox.frame.is_some()) + usize::from(has_leading_bytes);
        self.state_changes + waiting + video
    }

    fn shut_down(&mut self, now: Instant, _at_once: bool) -> bool {
        self.drop_attempts(now);
        if let Some(link) = self.link.take() {
            self.disconnect(now, *link, Disconnect::Stop(State::Ended));
        }
        true
    }
}
