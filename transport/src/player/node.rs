//! The player's state machine: finds the host, is admitted, receives, and starts over when it must.

use std::{
    collections::VecDeque,
    net::SocketAddr,
    time::{Duration, Instant},
};

use bytes::Bytes;
use quinn_proto::{ClientConfig, ConnectionError, DatagramEvent, Endpoint, Transmit};

use super::greeting::{Greeting, Outcome};
use crate::{
    Error, Fingerprint, Keystore, PROTOCOL_VERSION, Pin, PlayerConfig, ReceivedFrame, Refusal,
    Result, State,
    clock::earliest,
    quic::{Connection, LoosePackets, Node, Packet, config},
    receive::{Inbox, Receiver},
    trust::{printable_name, tls},
    wire::control::{Close, Control},
};

/// How long a host that has never answered is tried.
const FIRST_CONTACT: Duration = Duration::from_secs(5);
/// QUIC's retries back off, so a fresh attempt finds a returning host sooner.
const ATTEMPT_TIME: Duration = Duration::from_millis(1500);
const REDIAL_PAUSE: Duration = Duration::from_millis(100);
const ADMISSION_TIME: Duration = Duration::from_secs(10);
/// A host sends at least every 20 ms. After this long the user is told.
const SILENCE: Duration = Duration::from_millis(500);
/// Messages that wait to be taken. The oldest is dropped: to hold them back in the host would hold
/// back new stream parameters too.
const MAX_MESSAGES: usize = 4096;

enum Standing {
    Greeting { greeting: Greeting, deadline: Instant },
    Welcomed { host: String },
}

struct Link {
    connection: Connection,
    /// Exists from the start, since slices may overtake the welcome. It gives out nothing until the
    /// host has set a stream, which only a trusted host gets to do.
    receiver: Receiver,
    /// None only while it is being advanced.
    standing: Option<Standing>,
}

/// Why a link ends.
enum Parting {
    Lost,
    For(State),
}

impl From<Refusal> for Parting {
    fn from(refusal: Refusal) -> Self {
        Self::For(State::Refused(refusal))
    }
}

pub(crate) struct PlayerNode {
    endpoint: Endpoint,
    client: ClientConfig,
    loose: LoosePackets,
    keystore: Keystore,
    name: String,
    pin: Option<Pin>,
    /// The host that last welcomed this player.
    host_key: Option<Fingerprint>,
    receive_buffer_bytes: u32,
    /// Never empty.
    pub addresses: Vec<SocketAddr>,
    /// One handshake to each address. The first to finish becomes the link.
    attempts: Vec<Connection>,
    dial_at: Option<Instant>,
    give_up_at: Option<Instant>,
    link: Option<Box<Link>>,
    state: State,
    state_changes: usize,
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
            loose: LoosePackets::default(),
            keystore: config.keystore,
            name: printable_name(&config.name),
            pin: config.pin,
            host_key: None,
            receive_buffer_bytes,
            addresses,
            attempts: Vec::new(),
            dial_at: Some(now),
            give_up_at: Some(now + FIRST_CONTACT),
            link: None,
            state: State::Connecting,
            state_changes: 0,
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

    pub fn enter_pin(&mut self, now: Instant, pin: Pin) {
        self.pin = Some(pin);
        if matches!(self.state, State::NeedsPin | State::Refused(_)) {
            self.set_state(State::Connecting);
            self.dial_at = Some(now);
            self.give_up_at = Some(now + FIRST_CONTACT);
        }
    }

    pub fn confirm(&mut self, now: Instant, frame: &ReceivedFrame) {
        if let Some(link) = &mut self.link {
            link.receiver.confirm(now, frame);
        }
    }

    pub fn send_message(&mut self, message: &[u8]) -> Result<()> {
        // Also while the host is unheard: it may still hear us, and be holding a key down.
        match self.link.as_deref_mut() {
            Some(Link { connection, standing: Some(Standing::Welcomed { .. }), .. }) => {
                connection.send_message(message)
            }
            _ => Err(Error::Closed),
        }
    }

    fn drop_attempts(&mut self, now: Instant) {
        for attempt in self.attempts.drain(..) {
            attempt.abandon(now, Close::Leaving, &mut self.endpoint, &mut self.loose);
        }
    }

    fn dial(&mut self, now: Instant) {
        for attempt in &mut self.attempts {
            attempt.advance(now, &mut self.endpoint);
        }
        if let Some(winner) = self.attempts.iter().position(Connection::is_established) {
            let mut connection = self.attempts.swap_remove(winner);
            self.drop_attempts(now);
            self.dial_at = None;
            let buffer = self.receive_buffer_bytes;
            let greeting = Greeting::begin(
                &mut connection,
                &self.keystore,
                &self.name,
                buffer,
                self.host_key.as_ref(),
            );
            let receiver = Receiver::new(now, connection.quic.rtt());
            let mut link = Box::new(Link { connection, receiver, standing: None });
            match greeting {
                Ok(None) => self.part(now, *link, Parting::Lost),
                Ok(Some(greeting)) => {
                    let deadline = now + ADMISSION_TIME;
                    link.standing = Some(Standing::Greeting { greeting, deadline });
                    self.link = Some(link);
                }
                Err(refusal) => self.part(now, *link, refusal.into()),
            }
        } else if self.give_up_at.is_some_and(|time| now >= time) {
            self.drop_attempts(now);
            (self.dial_at, self.give_up_at) = (None, None);
            let mut address = self.addresses[0];
            address.set_ip(address.ip().to_canonical());
            self.set_state(State::Refused(Refusal::NoAnswer { address }));
        } else if self.dial_at.is_some_and(|time| now >= time) {
            self.drop_attempts(now);
            self.dial_at = Some(now + ATTEMPT_TIME);
            for &address in &self.addresses {
                let made =
                    self.endpoint.connect(now, self.client.clone(), address, tls::SERVER_NAME);
                self.attempts.extend(made.map(|(handle, quic)| Connection::new(now, handle, quic)));
            }
        }
    }

    fn advance_link(&mut self, now: Instant, link: &mut Link) -> Result<(), Parting> {
        link.connection.advance(now, &mut self.endpoint);
        while let Some(message) = link.connection.next_message().map_err(|_| Refusal::Protocol)? {
            link.standing = Some(match (link.standing.take(), message) {
                (Some(Standing::Greeting { greeting, deadline }), message) => {
                    let connection = &mut link.connection;
                    match greeting.step(message, connection, &self.keystore, &mut self.pin)? {
                        Outcome::Continue(greeting) => Standing::Greeting { greeting, deadline },
                        Outcome::NeedsPin => return Err(Parting::For(State::NeedsPin)),
                        Outcome::Welcomed { name, key } => {
                            self.host_key = Some(key);
                            (self.pin, self.give_up_at) = (None, None);
                            connection.last_heard = now;
                            Standing::Welcomed { host: name }
                        }
                    }
                }
                (Some(welcomed), Control::Stream { epoch, parameters }) => {
                    link.receiver.on_stream(epoch, parameters, &mut self.inbox);
                    welcomed
                }
                (Some(welcomed), Control::Message(message)) => {
                    if self.messages.len() == MAX_MESSAGES {
                        self.messages.pop_front();
                    }
                    self.messages.push_back(message);
                    welcomed
                }
                (_, Control::End) => return Err(Parting::For(State::Ended)),
                _ => return Err(Refusal::Protocol.into()),
            });
        }
        if let Some(reason) = link.connection.lost.take() {
            return Err(parting(reason));
        }
        link.receiver.advance(now, &mut self.inbox);
        match &link.standing {
            Some(Standing::Welcomed { host }) => {
                if now >= link.connection.last_heard + SILENCE {
                    self.set_state(State::Reconnecting);
                } else if !matches!(self.state, State::Connected { .. }) {
                    self.set_state(State::Connected { host: host.clone() });
                }
            }
            Some(Standing::Greeting { deadline, .. }) if now < *deadline => {}
            _ => return Err(Parting::Lost),
        }
        Ok(())
    }

    fn part(&mut self, now: Instant, mut link: Link, parting: Parting) {
        link.receiver.flush(now, &mut self.inbox);
        let is_at_fault = matches!(parting, Parting::For(State::Refused(Refusal::Protocol)));
        let close = if is_at_fault { Close::Protocol } else { Close::Leaving };
        link.connection.abandon(now, close, &mut self.endpoint, &mut self.loose);
        match parting {
            Parting::For(state) => {
                self.give_up_at = None;
                self.set_state(state);
            }
            Parting::Lost => {
                self.dial_at = Some(now + REDIAL_PAUSE);
                if self.give_up_at.is_none() {
                    self.set_state(State::Reconnecting);
                }
            }
        }
    }
}

fn parting(reason: ConnectionError) -> Parting {
    let ConnectionError::ApplicationClosed(close) = reason else { return Parting::Lost };
    Parting::from(match Close::from_code(close.error_code) {
        Close::Leaving => return Parting::Lost,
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
        Close::Store => {
            Refusal::Store("the host cannot use its config folder; see its messages".into())
        }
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
                Err(parting) => self.part(now, *link, parting),
            }
        } else {
            self.dial(now);
        }
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        max_packets: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        if let Some(transmit) = self.loose.pop(buffer) {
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
            return earliest(timeouts.chain([self.dial_at, self.give_up_at]));
        };
        // The receiver wakes often enough for the slow timers here.
        earliest([Some(link.receiver.next_wake()), link.connection.quic.poll_timeout()])
    }

    fn news(&self) -> usize {
        let waiting = self.inbox.audio.len() + self.messages.len();
        self.state_changes + waiting + usize::from(self.inbox.frame.is_some())
    }

    fn leave(&mut self, now: Instant, _at_once: bool) -> bool {
        self.drop_attempts(now);
        if let Some(link) = self.link.take() {
            self.part(now, *link, Parting::For(State::Ended));
        }
        true
    }
}
