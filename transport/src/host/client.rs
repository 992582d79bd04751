//! One connection to a host, from its handshake until it is closed.

use std::time::{Duration, Instant};

use quinn_proto::Transmit;

use super::{
    authentication::{PlayerInfo, Request, Response, Step},
    capacity::Liveness,
    session::SessionState,
};
use crate::{
    MAX_AUDIO_BYTES, Refusal,
    clock::earliest,
    quic::{Connection, Job},
    send::Sender,
    wire::control::{Close, Control},
};

/// How long a client has to authenticate, pairing included.
const AUTHENTICATION_TIMEOUT: Duration = Duration::from_secs(10);

/// Tells one connection from every other, past ones included.
pub(crate) type ClientId = u64;

pub(super) enum ClientState {
    Authenticating {
        /// It is `None` while a job is answering the client's last message.
        step: Option<Step>,
        deadline: Instant,
    },
    /// The player is authenticated, but the host may be full.
    Waiting {
        player: PlayerInfo,
        since: Instant,
    },
    Active(Box<SessionState>),
    /// The connection stays for a few round trips, to repeat its closing packet if that is lost.
    Closing,
}

pub(super) struct Client {
    pub connection: Connection,
    pub state: ClientState,
}

impl Client {
    pub fn new(now: Instant, connection: Connection) -> Self {
        let deadline = now + AUTHENTICATION_TIMEOUT;
        Self {
            connection,
            state: ClientState::Authenticating { step: Some(Step::Hello), deadline },
        }
    }

    pub fn session(&self) -> Option<&SessionState> {
        match &self.state {
            ClientState::Active(session) => Some(session),
            _ => None,
        }
    }

    pub fn liveness(&self, id: ClientId) -> Option<Liveness<'_>> {
        self.session().map(|session| Liveness {
            id,
            player: &session.player.fingerprint,
            admitted: session.admitted,
            last_heard: self.connection.last_heard,
            is_silent: session.is_silent,
        })
    }

    /// Datagrams from a client that has not been admitted are dropped.
    pub fn read_datagrams(&mut self, now: Instant, arrived: Instant) {
        match &mut self.state {
            ClientState::Active(session) => {
                session.read_datagrams(now, arrived, &mut self.connection);
            }
            _ => while self.connection.quic.datagrams().recv().is_some() {},
        }
    }

    /// Reads the control stream and checks the timeouts. Returns a message for the authenticator,
    /// whose answer goes to [`Self::on_response`].
    pub fn advance(&mut self, now: Instant) -> Result<Option<Request>, Refusal> {
        let connection = &mut self.connection;
        match &mut self.state {
            ClientState::Active(session) => {
                session.advance(now, connection).map_err(|_| Refusal::Protocol)?;
            }
            ClientState::Authenticating { deadline, .. } if now >= *deadline => {
                connection.close(now, Close::Leaving);
            }
            ClientState::Authenticating { step, .. } => {
                if step.is_some()
                    && connection.is_established()
                    && let Some(message) =
                        connection.next_message().map_err(|_| Refusal::Protocol)?
                    && let Some(step) = step.take()
                {
                    let fingerprint = connection.peer().ok_or(Refusal::Protocol)?;
                    let session_secret = connection.session_secret().ok_or(Refusal::Protocol)?;
                    return Ok(Some(Request { step, message, fingerprint, session_secret }));
                }
            }
            ClientState::Waiting { .. } | ClientState::Closing => {}
        }
        Ok(None)
    }

    pub fn on_response(&mut self, now: Instant, response: Response) {
        let ClientState::Authenticating { step, .. } = &mut self.state else { return };
        match response {
            Response::Continue { reply, next } => {
                self.connection.send(&reply);
                *step = Some(next);
            }
            Response::Known(player) => self.state = ClientState::Waiting { player, since: now },
            Response::Paired { player, proof } => {
                self.connection.send(&Control::Proof(proof));
                self.state = ClientState::Waiting { player, since: now };
            }
        }
    }

    /// Welcomes the player and starts its session, under a ceiling in bytes a second.
    pub fn admit(
        &mut self,
        now: Instant,
        player: PlayerInfo,
        host_name: &str,
        ceiling: f64,
    ) -> Result<(), Refusal> {
        let connection = &mut self.connection;
        let path = connection.path().filter(|path| path.datagram_bytes > MAX_AUDIO_BYTES);
        let path = path.ok_or(Refusal::Protocol)?;
        connection.send(&Control::Welcome { name: host_name.into() });
        connection.last_heard = now;
        let (round_trip, address) = (connection.quic.min_rtt(), connection.quic.remote_address());
        let sender = Sender::new(now, path, round_trip, ceiling, player.receive_buffer_bytes);
        self.state = ClientState::Active(Box::new(SessionState::new(now, player, sender, address)));
        Ok(())
    }

    /// Returns the session, if there was one.
    pub fn close(&mut self, now: Instant, close: Close) -> Option<Box<SessionState>> {
        self.connection.close(now, close);
        match std::mem::replace(&mut self.state, ClientState::Closing) {
            ClientState::Active(session) => Some(session),
            _ => None,
        }
    }

    pub fn poll_job(&mut self) -> Option<Job> {
        let ClientState::Active(session) = &self.state else { return None };
        session.poll_job(&mut self.connection)
    }

    pub fn poll_transmit(
        &mut self,
        now: Instant,
        max_packets: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        match &mut self.state {
            ClientState::Active(session) => {
                session.poll_transmit(now, &mut self.connection, max_packets, buffer)
            }
            _ => self.connection.quic.poll_transmit(now, max_packets, buffer),
        }
    }

    pub fn next_wake(&mut self) -> Option<Instant> {
        let own = match &self.state {
            ClientState::Authenticating { deadline, .. } => Some(*deadline),
            ClientState::Active(session) => session.next_wake(&mut self.connection),
            ClientState::Waiting { .. } | ClientState::Closing => None,
        };
        earliest([own, self.connection.quic.poll_timeout()])
    }
}
