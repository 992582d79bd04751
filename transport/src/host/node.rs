//! The host's state machine: every connection, and the ceiling that they share.

use std::{
    collections::{BTreeMap, VecDeque},
    net::SocketAddr,
    time::{Duration, Instant},
};

use quinn_proto::{DatagramEvent, Endpoint, Incoming, Transmit};

use super::{
    admission::{Applicant, Doorkeeper, Outcome, Step},
    capacity::{self, Liveness, MAX_PLAYERS, Vacancy},
    served::Served,
};
use crate::{
    Error, HostConfig, MAX_AUDIO_BYTES, Refusal, Result, Role, SenderStats, SessionEvent,
    clock::earliest,
    quic::{Connection, LoosePackets, Node, Packet, SendFailure, config},
    send::Sender,
    trust::printable_name,
    wire::control::{Close, Control},
};

/// Connections that are not being served. A new one pushes out the oldest, so strangers cannot
/// keep a paired player out by staying.
const MAX_STRANGERS: usize = 32;
/// From this many on, a newcomer must first show that its address is real.
const STRANGERS_BEFORE_RETRY: usize = 8;
const ADMISSION_TIME: Duration = Duration::from_secs(10);
/// How often the store is read for players that were removed and PINs that have run out, and
/// dead sessions are looked for.
const REVIEW_INTERVAL: Duration = Duration::from_millis(250);
/// Notices that wait to be taken. Beyond it, refusals go unreported, and then the oldest.
const MAX_NOTICES: usize = 64;

/// Tells one connection from every other, past ones included.
pub(crate) type Id = u64;

pub(crate) enum Notice {
    Joined { id: Id, name: String, address: SocketAddr },
    Paired { name: String },
    Refused { address: SocketAddr, refusal: Refusal },
}

enum Standing {
    Applying {
        step: Step,
        deadline: Instant,
    },
    /// Admitted, but the host may be full.
    Waiting {
        player: Applicant,
        since: Instant,
    },
    Served(Box<Served>),
    Closing,
}

struct Guest {
    connection: Connection,
    standing: Standing,
}

/// What the application may still ask about a session that has ended.
struct Remains {
    events: VecDeque<SessionEvent>,
    stats: SenderStats,
}

pub(crate) struct HostNode {
    endpoint: Endpoint,
    loose: LoosePackets,
    doorkeeper: Doorkeeper,
    /// In bytes a second.
    pub ceiling: f64,
    guests: BTreeMap<Id, Guest>,
    next_id: Id,
    /// The guest after this one sends first.
    last_sender: Id,
    remains: BTreeMap<Id, Remains>,
    sessions_ended: usize,
    pub notices: VecDeque<Notice>,
    review_due: Instant,
}

impl HostNode {
    pub fn new(
        now: Instant,
        config: HostConfig,
        discover_mtu: bool,
        seed: Option<u64>,
    ) -> Result<Self> {
        super::check_bitrate(config.bitrate)?;
        let ceiling = config.bitrate as f64 / 8.0;
        Ok(Self {
            endpoint: config::host_endpoint(config.keystore.identity(), discover_mtu, seed),
            loose: LoosePackets::default(),
            doorkeeper: Doorkeeper::new(
                now,
                config.keystore,
                printable_name(&config.name),
                config.pin,
            )?,
            ceiling,
            guests: BTreeMap::new(),
            next_id: 0,
            last_sender: 0,
            remains: BTreeMap::new(),
            sessions_ended: 0,
            notices: VecDeque::new(),
            review_due: now,
        })
    }

    pub fn session(&mut self, id: Id) -> Result<(&mut Served, &mut Connection)> {
        match self.guests.get_mut(&id) {
            Some(Guest { connection, standing: Standing::Served(served) }) => {
                Ok((served, connection))
            }
            _ => Err(Error::Closed),
        }
    }

    pub fn session_event(&mut self, id: Id) -> Option<SessionEvent> {
        if let Ok((served, _)) = self.session(id) {
            return served.events.pop_front();
        }
        let event = self.remains.get_mut(&id).and_then(|remains| remains.events.pop_front());
        Some(event.unwrap_or(SessionEvent::Closed))
    }

    pub fn session_stats(&mut self, id: Id) -> SenderStats {
        match self.session(id) {
            Ok((served, _)) => served.sender.stats(),
            Err(_) => self.remains.get(&id).map(|remains| remains.stats).unwrap_or_default(),
        }
    }

    #[cfg(test)]
    pub fn connections(&self) -> usize {
        self.endpoint.open_connections().max(self.guests.len())
    }

    fn served(&self) -> impl Iterator<Item = (Id, &Served)> {
        self.guests.iter().filter_map(|(&id, guest)| match &guest.standing {
            Standing::Served(served) => Some((id, &**served)),
            _ => None,
        })
    }

    fn liveness(&self) -> Vec<Liveness<'_>> {
        let sessions = self.served().map(|(id, served)| Liveness {
            id,
            player: &served.player.fingerprint,
            admitted: served.admitted,
            last_heard: self.guests[&id].connection.last_heard,
            is_silent: served.is_silent,
        });
        sessions.collect()
    }

    fn notify(&mut self, notice: Notice) {
        if self.notices.len() >= MAX_NOTICES {
            if matches!(notice, Notice::Refused { .. }) {
                return;
            }
            self.notices.pop_front();
        }
        self.notices.push_back(notice);
    }

    fn accept(&mut self, now: Instant, incoming: Incoming, mut reply: Vec<u8>) {
        let strangers = self.guests.len() - self.served().count();
        if strangers >= STRANGERS_BEFORE_RETRY && incoming.may_retry() {
            if let Ok(transmit) = self.endpoint.retry(incoming, &mut reply) {
                self.loose.push(transmit, reply);
            }
            return;
        }
        match self.endpoint.accept(incoming, now, &mut reply, None) {
            Ok((handle, quic)) => {
                let standing =
                    Standing::Applying { step: Step::Hello, deadline: now + ADMISSION_TIME };
                let connection = Connection::new(now, handle, quic);
                self.guests.insert(self.next_id, Guest { connection, standing });
                self.next_id += 1;
            }
            Err(error) => {
                if let Some(transmit) = error.response {
                    self.loose.push(transmit, reply);
                }
                return;
            }
        }
        if strangers >= MAX_STRANGERS {
            let is_stranger =
                |_: &Id, guest: &mut Guest| !matches!(guest.standing, Standing::Served(_));
            if let Some((_, oldest)) = self.guests.extract_if(.., is_stranger).next() {
                oldest.connection.abandon(now, Close::Leaving, &mut self.endpoint, &mut self.loose);
            }
        }
    }

    fn advance_guest(&mut self, now: Instant, id: Id) -> Result<(), Refusal> {
        let Some(guest) = self.guests.get_mut(&id) else { return Ok(()) };
        let connection = &mut guest.connection;
        connection.advance(now, &mut self.endpoint);
        match &mut guest.standing {
            Standing::Served(served) => {
                served.advance(now, connection).map_err(|_| Refusal::Protocol)?;
            }
            Standing::Applying { deadline, .. } if now >= *deadline => {
                connection.close(now, Close::Leaving);
            }
            Standing::Applying { step, .. } => {
                while connection.is_established()
                    && let Some(message) =
                        connection.next_message().map_err(|_| Refusal::Protocol)?
                {
                    match self.doorkeeper.step(now, std::mem::take(step), message, connection)? {
                        Outcome::Continue(next) => *step = next,
                        Outcome::Admit { applicant, newly_paired } => {
                            let name = applicant.name.clone();
                            guest.standing = Standing::Waiting { player: applicant, since: now };
                            if newly_paired {
                                self.notify(Notice::Paired { name });
                            }
                            return self.advance_guest(now, id);
                        }
                    }
                }
            }
            Standing::Waiting { player, since } if !connection.quic.is_closed() => {
                let (player, since) = (player.clone(), *since);
                match capacity::vacancy(&self.liveness(), &player.fingerprint, since) {
                    Vacancy::Free => {}
                    Vacancy::Replace(dead) => self.close(now, dead, Close::Leaving),
                    Vacancy::Undecided => return Ok(()),
                    Vacancy::None => return Err(Refusal::Full),
                }
                self.admit(now, id, player)?;
                return self.advance_guest(now, id);
            }
            Standing::Waiting { .. } | Standing::Closing => {}
        }
        if connection.quic.is_drained() {
            self.close(now, id, Close::Leaving);
            self.guests.remove(&id);
        } else if connection.quic.is_closed() {
            self.close(now, id, Close::Leaving);
        }
        Ok(())
    }

    fn admit(&mut self, now: Instant, id: Id, player: Applicant) -> Result<(), Refusal> {
        let Some(guest) = self.guests.get_mut(&id) else { return Ok(()) };
        let connection = &mut guest.connection;
        let path = connection.path().filter(|path| path.datagram_bytes > MAX_AUDIO_BYTES);
        let path = path.ok_or(Refusal::Protocol)?;
        connection.send(&Control::Welcome { name: self.doorkeeper.name.clone() });
        connection.last_heard = now;
        let (name, address) = (player.name.clone(), connection.quic.remote_address());
        let sender = Sender::new(
            now,
            path,
            connection.quic.min_rtt(),
            self.ceiling,
            player.receive_buffer_bytes,
        );
        guest.standing = Standing::Served(Box::new(Served::new(now, player, sender, address)));
        self.notify(Notice::Joined { id, name, address: canonical(address) });
        Ok(())
    }

    fn refuse(&mut self, now: Instant, id: Id, refusal: Refusal) {
        let Some(guest) = self.guests.get(&id) else { return };
        let address = canonical(guest.connection.quic.remote_address());
        let close = match refusal {
            Refusal::NotPaired => Close::NotPaired,
            Refusal::WrongPin => Close::WrongPin,
            Refusal::Removed => Close::Removed,
            Refusal::Version { .. } => Close::Version,
            Refusal::Full => Close::Full,
            Refusal::Store(_) => Close::Store,
            Refusal::Protocol | Refusal::NoAnswer { .. } => Close::Protocol,
        };
        self.close(now, id, close);
        self.notify(Notice::Refused { address, refusal });
    }

    /// The connection stays for a few round trips, to repeat its farewell if that is lost.
    fn close(&mut self, now: Instant, id: Id, close: Close) {
        let Some(guest) = self.guests.get_mut(&id) else { return };
        guest.connection.close(now, close);
        if let Standing::Served(served) = std::mem::replace(&mut guest.standing, Standing::Closing)
        {
            // Nothing that a removed player has sent is acted on any more.
            let events = if close == Close::Leaving { served.events } else { VecDeque::new() };
            self.remains.insert(id, Remains { events, stats: served.sender.stats() });
            if self.remains.len() > MAX_PLAYERS {
                self.remains.pop_first();
            }
            self.sessions_ended += 1;
        }
    }

    /// A store that cannot be read vouches for no one.
    fn review(&mut self, now: Instant) {
        self.review_due = now + REVIEW_INTERVAL;
        // Asked only so that an offer ends on time, whether or not anyone knocks.
        let _ = self.doorkeeper.offer(now);
        let keystore = &self.doorkeeper.keystore;
        let verdict = |(id, served): (Id, &Served)| match keystore
            .find(Role::Player, &served.player.fingerprint)
        {
            Ok(Some(_)) => None,
            Ok(None) => Some((id, Refusal::Removed)),
            Err(error) => Some((id, error.into())),
        };
        for (id, refusal) in self.served().filter_map(verdict).collect::<Vec<_>>() {
            self.refuse(now, id, refusal);
        }
        for id in capacity::superseded(&self.liveness()).collect::<Vec<_>>() {
            self.close(now, id, Close::Leaving);
        }
    }

    /// Equal shares, with what a slow or silent player cannot use going to the others.
    fn share_ceiling(&mut self) {
        let demand = |served: &Served| if served.is_silent { 0.0 } else { served.sender.demand() };
        let mut demands: Vec<_> = self.served().map(|(id, served)| (demand(served), id)).collect();
        demands.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut left = self.ceiling;
        for (rank, &(demand, id)) in demands.iter().enumerate() {
            let fair = left / (demands.len() - rank) as f64;
            left -= demand.min(fair);
            let is_last = rank + 1 == demands.len();
            // A silent player keeps its rate for its return, since its full window stops it anyway.
            if demand > 0.0
                && let Ok((served, _)) = self.session(id)
            {
                served.sender.set_ceiling(if is_last { fair } else { demand.min(fair) }, fair);
            }
        }
    }
}

impl Node for HostNode {
    fn receive(&mut self, now: Instant, packet: Packet) {
        let mut reply = Vec::new();
        match self.endpoint.handle(now, packet.from, packet.to, None, packet.bytes, &mut reply) {
            Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                let mut guests = self.guests.values_mut();
                let Some(guest) = guests.find(|guest| guest.connection.handle == handle) else {
                    return;
                };
                guest.connection.quic.handle_event(event);
                match &mut guest.standing {
                    Standing::Served(served) => {
                        served.read_feedback(now, packet.arrived, &mut guest.connection);
                    }
                    _ => while guest.connection.quic.datagrams().recv().is_some() {},
                }
            }
            Some(DatagramEvent::NewConnection(incoming)) => self.accept(now, incoming, reply),
            Some(DatagramEvent::Response(transmit)) => self.loose.push(transmit, reply),
            None => {}
        }
    }

    fn advance(&mut self, now: Instant) {
        let mut next = 0;
        while let Some((&id, _)) = self.guests.range(next..).next() {
            next = id + 1;
            if let Err(refusal) = self.advance_guest(now, id) {
                self.refuse(now, id, refusal);
            }
        }
        if now >= self.review_due {
            self.review(now);
        }
        self.share_ceiling();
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
        let turn = self.last_sender + 1;
        for turns in [turn..Id::MAX, 0..turn] {
            for (&id, Guest { connection, standing }) in self.guests.range_mut(turns) {
                let transmit = match standing {
                    Standing::Served(served) => {
                        served.poll_transmit(now, connection, max_packets, buffer)
                    }
                    _ => connection.quic.poll_transmit(now, max_packets, buffer),
                };
                if transmit.is_some() {
                    self.last_sender = id;
                    return transmit;
                }
            }
        }
        None
    }

    fn next_wake(&mut self) -> Option<Instant> {
        let wakes = self.guests.values_mut().flat_map(|Guest { connection, standing }| {
            let own = match standing {
                Standing::Applying { deadline, .. } => Some(*deadline),
                Standing::Served(served) => served.next_wake(connection),
                Standing::Waiting { .. } | Standing::Closing => None,
            };
            [own, connection.quic.poll_timeout()]
        });
        earliest(wakes.chain([Some(self.review_due)]))
    }

    fn on_refused(&mut self, now: Instant, transmit: &Transmit, cause: SendFailure) {
        if let Ok((served, connection)) = self.session(self.last_sender)
            && connection.quic.remote_address() == transmit.destination
        {
            served.on_refused(now, connection, transmit, cause);
        }
    }

    fn news(&self) -> usize {
        let events: usize = self.served().map(|(_, served)| served.events.len()).sum();
        // An ended session takes its events out of the count, so it must outweigh them.
        self.notices.len() + events + (self.sessions_ended << 16)
    }

    fn leave(&mut self, now: Instant, at_once: bool) -> bool {
        if !at_once && self.served().any(|(_, served)| served.is_finishing()) {
            return false;
        }
        for id in self.guests.keys().copied().collect::<Vec<_>>() {
            self.close(now, id, Close::Leaving);
        }
        true
    }
}

/// An IPv4 address as people write it, though it came through an IPv6 socket.
fn canonical(mut address: SocketAddr) -> SocketAddr {
    address.set_ip(address.ip().to_canonical());
    address
}
