//! The player's state machine: it authenticates, receives, and says when to connect again.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use web_time::Instant;

use super::authentication::{Authentication, HostStore, Progress};
use crate::{
    Error, Fingerprint, LeadingBytes, PROTOCOL_VERSION, Pin, ReceivedFrame, Refusal, Result,
    channel::{Channel, Connection},
    clock::earliest,
    error::check_audio,
    name::printable_name,
    receive::{Inbox, Receiver},
    trust::pairing::Credentials,
    wire::{
        control::{Close, Control},
        downlink::{ControlCopy, encode_audio},
    },
};

/// Keeps a host that closes every connection from causing a busy loop.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
const AUTHENTICATION_TIMEOUT: Duration = Duration::from_secs(10);
/// A host sends at least every 20 ms. After this long without a datagram, the state is
/// `Reconnecting`.
const SILENCE: Duration = Duration::from_millis(500);
/// The most messages that wait to be taken. Beyond it the oldest is dropped. Leaving them unread
/// would also block new stream parameters, which share the control stream.
const MAX_MESSAGES: usize = 4096;

/// The state of a player's connection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// Not admitted yet.
    Connecting,
    /// The host is pairing: call the player's `enter_pin`.
    NeedsPin,
    /// Admitted, and hearing from the host.
    Connected {
        /// The name that the host is paired under.
        host: String,
    },
    /// The host has gone quiet or away. The player keeps trying.
    Reconnecting,
    /// The player has stopped trying.
    Refused(Refusal),
    /// The host's source has ended.
    Ended,
}

/// What differs between the kinds of player.
pub(super) struct Settings {
    pub name: String,
    pub receive_buffer_bytes: u32,
    /// How long a host that has never answered is tried.
    pub connect_timeout: Duration,
}

enum LinkState {
    Authenticating { authentication: Authentication, deadline: Instant },
    Welcomed { host: String },
}

/// A connection on which each side has proved its key.
struct Link<C> {
    channel: Channel<C>,
    /// Exists from the start, since slices may overtake the welcome. It gives out nothing until the
    /// host has set a stream, which only a trusted host gets to do.
    receiver: Receiver,
    /// It is `None` only during `advance_link`, which takes it apart.
    state: Option<LinkState>,
}

/// Why a connection ends.
pub(super) enum Disconnect {
    /// The player connects again.
    Lost,
    /// The host has quit. The player connects again, in case it comes back.
    HostQuit,
    /// The player stops in this state.
    Stop(State),
}

impl Disconnect {
    /// What follows when the host closes the connection, and perhaps tells its version.
    pub fn closed_by_host(close: Close, version: Option<u16>) -> Self {
        Self::from(match close {
            Close::Leaving => return Self::Lost,
            Close::Quit => return Self::HostQuit,
            Close::Version => match version {
                Some(host) => Refusal::Version { host, player: PROTOCOL_VERSION },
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
}

impl From<Refusal> for Disconnect {
    fn from(refusal: Refusal) -> Self {
        Self::Stop(State::Refused(refusal))
    }
}

/// A player on connections of the kind `C`, which its owner makes and closes.
pub(crate) struct Protocol<C, S> {
    pub store: S,
    settings: Settings,
    pub pin: Option<Pin>,
    /// The host that last welcomed this player.
    pub host_key: Option<Fingerprint>,
    /// When the owner is to start its next attempt to connect.
    pub connect_at: Option<Instant>,
    give_up_at: Option<Instant>,
    link: Option<Box<Link<C>>>,
    /// A connection that has ended, for the owner to close with this code.
    pub ended: Option<(C, Close)>,
    state: State,
    state_changes: usize,
    pub connection_number: u64,
    pub host_has_quit: bool,
    pub inbox: Inbox,
    pub messages: VecDeque<Bytes>,
}

impl<C: Connection, S: HostStore> Protocol<C, S> {
    pub(super) fn new(now: Instant, store: S, settings: Settings, pin: Option<Pin>) -> Self {
        Self {
            store,
            pin,
            host_key: None,
            connect_at: Some(now),
            give_up_at: Some(now + settings.connect_timeout),
            settings,
            link: None,
            ended: None,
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

    pub fn enter_pin(&mut self, now: Instant, pin: Pin) {
        self.pin = Some(pin);
        if self.state != State::Ended {
            self.retry(now);
        }
    }

    /// Starts again, if the player has stopped.
    pub fn retry(&mut self, now: Instant) {
        if matches!(self.state, State::NeedsPin | State::Refused(_) | State::Ended) {
            self.set_state(State::Connecting);
            self.connect_at = Some(now);
            self.give_up_at = Some(now + self.settings.connect_timeout);
        }
    }

    /// Whether a host that has never answered has been tried for long enough.
    pub fn is_out_of_time(&self, now: Instant) -> bool {
        self.give_up_at.is_some_and(|time| now >= time)
    }

    /// Whether it is time for a new attempt to connect, which then has until `timeout` is over.
    pub fn start_attempt(&mut self, now: Instant, timeout: Duration) -> bool {
        let is_due = self.connect_at.is_some_and(|time| now >= time);
        if is_due {
            self.connect_at = Some(now + timeout);
        }
        is_due
    }

    /// Takes over a connection on which the host has proved its key, and asks to be admitted.
    pub fn attach(
        &mut self,
        now: Instant,
        channel: Channel<C>,
        host: Credentials,
        round_trip: Duration,
    ) {
        self.connect_at = None;
        let receiver = Receiver::new(now, round_trip);
        let mut link = Box::new(Link { channel, receiver, state: None });
        match Authentication::begin(host, &self.store, self.host_key.as_ref()) {
            Ok(None) => self.end_link(now, *link, Disconnect::Lost),
            Ok(Some(authentication)) => {
                link.channel.send(&Control::Hello {
                    trusts_host: authentication.trusts_host(),
                    receive_buffer_bytes: self.settings.receive_buffer_bytes,
                    name: printable_name(&self.settings.name),
                });
                let deadline = now + AUTHENTICATION_TIMEOUT;
                link.state = Some(LinkState::Authenticating { authentication, deadline });
                self.link = Some(link);
            }
            Err(refusal) => self.end_link(now, *link, refusal.into()),
        }
    }

    /// The present connection, whether or not the host has admitted this player on it.
    pub fn channel(&mut self) -> Option<&mut Channel<C>> {
        Some(&mut self.link.as_mut()?.channel)
    }

    /// The connection to a host that has admitted this player. The host may be silent, since it may
    /// still hear us and be holding a key down.
    pub fn admitted(&mut self) -> Result<&mut Channel<C>> {
        match self.link.as_deref_mut() {
            Some(Link { channel, state: Some(LinkState::Welcomed { .. }), .. }) => Ok(channel),
            _ => Err(Error::Closed),
        }
    }

    pub fn take_leading_bytes(&mut self) -> Option<LeadingBytes> {
        self.link.as_mut()?.receiver.take_leading_bytes()
    }

    pub fn confirm(&mut self, now: Instant, frame: &ReceivedFrame) {
        if let Some(link) = &mut self.link {
            link.receiver.confirm(now, frame);
        }
    }

    pub fn send_audio(&mut self, packet: &[u8]) -> Result<()> {
        check_audio(packet)?;
        self.admitted()?.connection.send_datagram(encode_audio(packet));
        Ok(())
    }

    /// See [`Receiver::on_datagram`].
    pub fn on_datagram(
        &mut self,
        now: Instant,
        arrived: Instant,
        datagram: Bytes,
        overhead_bytes: usize,
    ) {
        let Some(link) = &mut self.link else { return };
        link.channel.last_heard = now;
        match ControlCopy::parse(&datagram) {
            Some(copy) => link.channel.on_control_copy(&copy),
            None => {
                link.receiver.on_datagram(now, arrived, datagram, overhead_bytes, &mut self.inbox);
            }
        }
    }

    /// Sends feedback if any is due.
    pub fn send_feedback(&mut self, now: Instant) {
        if let Some(link) = &mut self.link
            && let Some(feedback) = link.receiver.poll_feedback(now)
        {
            link.channel.connection.send_datagram(feedback.encode());
        }
    }

    /// Reads the streams and checks the timeouts. If the connection is `lost`, what it brought before
    /// is still read.
    pub(super) fn advance(&mut self, now: Instant, lost: Option<Disconnect>) {
        let Some(mut link) = self.link.take() else { return };
        match self.advance_link(now, &mut link, lost) {
            Ok(()) => self.link = Some(link),
            Err(reason) => self.end_link(now, *link, reason),
        }
    }

    fn advance_link(
        &mut self,
        now: Instant,
        link: &mut Link<C>,
        lost: Option<Disconnect>,
    ) -> Result<(), Disconnect> {
        link.channel.flush();
        while let Some(message) = link.channel.next_message().map_err(|_| Refusal::Protocol)? {
            link.state = Some(self.on_message(now, link, message)?);
        }
        if let Some(reason) = lost {
            return Err(reason);
        }
        link.receiver.advance(now, &mut self.inbox);
        match &link.state {
            Some(LinkState::Welcomed { host }) => {
                let Channel { bulk, connection, .. } = &mut link.channel;
                bulk.write(now, connection, f64::INFINITY);
                while let Some(message) = bulk
                    .next_message(connection, self.messages.iter())
                    .map_err(|_| Refusal::Protocol)?
                {
                    self.keep_message(message);
                }
                if now >= link.channel.last_heard + SILENCE {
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

    /// Returns the link's next state.
    fn on_message(
        &mut self,
        now: Instant,
        link: &mut Link<C>,
        message: Control,
    ) -> Result<LinkState, Disconnect> {
        match (link.state.take(), message) {
            (_, Control::Close { close, version }) => {
                Err(Disconnect::closed_by_host(close, Some(version)))
            }
            (Some(LinkState::Authenticating { authentication, deadline }), message) => {
                match authentication.step(message, &mut self.store, &mut self.pin)? {
                    Progress::Continue { authentication, reply } => {
                        reply.inspect(|reply| link.channel.send(reply));
                        Ok(LinkState::Authenticating { authentication, deadline })
                    }
                    Progress::NeedsPin => Err(Disconnect::Stop(State::NeedsPin)),
                    Progress::Welcomed { name, key } => {
                        self.host_key = Some(key);
                        (self.pin, self.give_up_at) = (None, None);
                        self.connection_number += 1;
                        self.host_has_quit = false;
                        self.messages.clear();
                        link.channel.last_heard = now;
                        Ok(LinkState::Welcomed { host: name })
                    }
                }
            }
            (Some(welcomed), Control::Stream { epoch, parameters }) => {
                link.receiver.on_stream(epoch, parameters, &mut self.inbox);
                Ok(welcomed)
            }
            (Some(welcomed), Control::Message(message)) => {
                self.keep_message(message);
                Ok(welcomed)
            }
            (_, Control::End) => Err(Disconnect::Stop(State::Ended)),
            _ => Err(Refusal::Protocol.into()),
        }
    }

    fn keep_message(&mut self, message: Bytes) {
        if self.messages.len() == MAX_MESSAGES {
            self.messages.pop_front();
        }
        self.messages.push_back(message);
    }

    fn end_link(&mut self, now: Instant, mut link: Link<C>, reason: Disconnect) {
        link.receiver.flush(now, &mut self.inbox);
        let is_at_fault = matches!(reason, Disconnect::Stop(State::Refused(Refusal::Protocol)));
        let close = if is_at_fault { Close::Protocol } else { Close::Leaving };
        self.ended = Some((link.channel.connection, close));
        self.disconnect(now, reason);
    }

    /// Ends the connection, or the owner's attempt at one.
    pub(super) fn disconnect(&mut self, now: Instant, reason: Disconnect) {
        if let Some(link) = self.link.take() {
            return self.end_link(now, *link, reason);
        }
        match reason {
            Disconnect::Stop(state) => {
                (self.connect_at, self.give_up_at) = (None, None);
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

    pub fn next_wake(&self) -> Option<Instant> {
        match &self.link {
            // The receiver wakes at least every 50 ms, which is often enough for this module's timeouts.
            Some(link) => {
                earliest([Some(link.receiver.next_wake()), link.channel.bulk.next_wake()])
            }
            None => earliest([self.connect_at, self.give_up_at]),
        }
    }

    /// A number that grows when there is something new for the application.
    #[cfg(feature = "quic")]
    pub fn event_count(&self) -> usize {
        let waiting = self.inbox.audio.len() + self.messages.len();
        // A frame counts twice, because its leading bytes stop counting when it is finished.
        let has_leading_bytes =
            self.link.as_ref().is_some_and(|it| it.receiver.has_leading_bytes());
        let video = 2 * usize::from(self.inbox.frame.is_some()) + usize::from(has_leading_bytes);
        self.state_changes + waiting + video
    }
}
