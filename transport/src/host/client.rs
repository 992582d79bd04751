//! One connection to a host, from its handshake until it is closed.

use std::time::{Duration, Instant};

use quinn_proto::Transmit;

use super::{
    authentication::{PlayerInfo, Request, Response, Step},
    capacity::Liveness,
    session::SessionState,
};
use crate::{
    BROWSER_BITRATE, MAX_AUDIO_BYTES, Refusal,
    channel::Channel,
    clock::earliest,
    quic::{Job, QuicConnection},
    send::Sender,
    wire::control::{Close, Control},
};

/// How long a client has to authenticate, pairing included.
const AUTHENTICATION_TIMEOUT: Duration = Duration::from_secs(10);

/// Tells one connection from every other, past ones included.
pub(crate) type ClientId = u64;

pub(super) enum ClientState {
    Handshaking {
        deadline: Instant,
    },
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
    pub channel: Channel<QuicConnection>,
    pub state: ClientState,
}

impl Client {
    pub fn new(now: Instant, connection: QuicConnection) -> Self {
        let state = ClientState::Handshaking { deadline: now + AUTHENTICATION_TIMEOUT };
        Self { channel: Channel::new(now, connection), state }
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
            last_heard: self.channel.last_heard,
            is_silent: session.is_silent,
        })
    }

    /// Datagrams from a client that has not been admitted are dropped.
    pub fn read_datagrams(&mut self, now: Instant, arrived: Instant) {
        match &mut self.state {
            ClientState::Active(session) => {
                session.read_datagrams(now, arrived, &mut self.channel);
            }
            _ => while self.channel.connection.next_datagram().is_some() {},
        }
    }

    /// Reads the control stream and checks the timeouts. Returns a message for the authenticator,
    /// whose answer goes to [`Self::on_response`].
    pub fn advance(&mut self, now: Instant) -> Result<Option<Request>, Refusal> {
        let channel = &mut self.channel;
        channel.flush();
        match &mut self.state {
            ClientState::Active(session) => {
                session.advance(now, channel).map_err(|_| Refusal::Protocol)?;
            }
            ClientState::Handshaking { deadline }
            | ClientState::Authenticating { deadline, .. }
                if now >= *deadline =>
            {
                self.close(now, Close::Leaving);
            }
            ClientState::Handshaking { deadline } if channel.connection.is_established() => {
                let step = Some(match &channel.connection.web {
                    Some(web) => Step::Challenge { certificate_hash: web.certificate_hash },
                    None => Step::Hello {
                        credentials: channel.connection.credentials().ok_or(Refusal::Protocol)?,
                        is_browser: false,
                    },
                });
                self.state = ClientState::Authenticating { step, deadline: *deadline };
                return self.advance(now);
            }
            ClientState::Authenticating { step, .. } => {
                if let Some(web) = &mut channel.connection.web {
                    web.refusal.take().map_or(Ok(()), Err)?;
                }
                if step.is_some()
                    && channel.connection.is_established()
                    && let Some(message) = channel.next_message().map_err(|_| Refusal::Protocol)?
                {
                    return Ok(step.take().map(|step| Request { step, message }));
                }
            }
            ClientState::Handshaking { .. }
            | ClientState::Waiting { .. }
            | ClientState::Closing => {}
        }
        Ok(None)
    }

    pub fn on_response(&mut self, now: Instant, response: Response) {
        let ClientState::Authenticating { step, .. } = &mut self.state else { return };
        match response {
            Response::Continue { reply, next } => {
                reply.inspect(|reply| self.channel.send(reply));
                *step = Some(next);
            }
            Response::Known(player) => self.state = ClientState::Waiting { player, since: now },
            Response::Paired { player, proof } => {
                self.channel.send(&Control::Proof(proof));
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
        let channel = &mut self.channel;
        let path = channel.connection.path().filter(|path| path.datagram_bytes > MAX_AUDIO_BYTES);
        let path = path.ok_or(Refusal::Protocol)?;
        channel.send(&Control::Welcome { name: host_name.into() });
        channel.last_heard = now;
        let quic = &channel.connection.quic;
        let sender = Sender::new(now, path, quic.min_rtt(), ceiling, player.receive_buffer_bytes);
        let mut session = SessionState::new(now, player, sender, quic.remote_address());
        session.set_bitrate(self.default_bitrate());
        self.state = ClientState::Active(Box::new(session));
        Ok(())
    }

    /// The player's own ceiling in bit/s, until the application sets another.
    pub fn default_bitrate(&self) -> Option<u64> {
        self.channel.connection.web.is_some().then_some(BROWSER_BITRATE)
    }

    /// Returns the session, if there was one.
    pub fn close(&mut self, now: Instant, close: Close) -> Option<Box<SessionState>> {
        let state = std::mem::replace(&mut self.state, ClientState::Closing);
        if !matches!(state, ClientState::Closing) {
            self.channel.close(now, close);
        }
        match state {
            ClientState::Active(session) => Some(session),
            _ => None,
        }
    }

    pub fn poll_job(&mut self) -> Option<Job> {
        let ClientState::Active(session) = &self.state else { return None };
        session.poll_job(&mut self.channel.connection)
    }

    pub fn poll_transmit(
        &mut self,
        now: Instant,
        max_packets: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        match &mut self.state {
            ClientState::Active(session) => {
                session.poll_transmit(now, &mut self.channel, max_packets, buffer)
            }
            _ => self.channel.connection.quic.poll_transmit(now, max_packets, buffer),
        }
    }

    pub fn next_wake(&mut self) -> Option<Instant> {
        let own = match &self.state {
            ClientState::Handshaking { deadline }
            | ClientState::Authenticating { deadline, .. } => Some(*deadline),
            ClientState::Active(session) => session.next_wake(&mut self.channel),
            ClientState::Waiting { .. } | ClientState::Closing => None,
        };
        earliest([own, self.channel.connection.next_wake()])
    }
}
