//! The player for a web page, which owns the WebTransport session and the key.
//!
//! It is a state machine with no socket, thread or clock. The page passes in what arrives. After
//! that, after any other change and at [`Player::next_wake`], it calls [`Player::advance`] and then
//! carries out each [`Action`] that [`Player::poll_action`] returns.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use web_time::Instant;

use super::{
    authentication::HostStore,
    protocol::{Disconnect, Protocol, Settings},
};
use crate::{
    Fingerprint, LeadingBytes, LinkStats, Pin, ReceivedFrame, Refusal, Result, Role, State,
    channel::{Channel, Connection, IDLE_TIMEOUT, Stream},
    name::printable_name,
    trust::{
        self,
        pairing::Credentials,
        transcript::{Transcript, verify_host},
    },
    wire::{
        Malformed,
        control::{BrowserKey, Control, Nonce, Signature},
    },
};

/// The path of the WebTransport session, under the page's own origin.
pub const SESSION_PATH: &str = "/play";
/// The path at which the page's server gives the 32 bytes of the present certificate's hash.
pub const CERTIFICATE_HASH_PATH: &str = "/certificate-hash";

/// How long an attempt may take, and how long a host that has never answered is tried. A browser
/// makes two TLS handshakes for each attempt, and delays them after recent failures.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// While the host is away an attempt fails at once, so the next one waits for this long.
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// A page cannot see its socket, so it names the size that Linux grants by default.
const RECEIVE_BUFFER_BYTES: u32 = 212_992;
/// What IPv4, UDP, QUIC and HTTP/3 add to a datagram. Only the statistics use it.
const OVERHEAD_BYTES: usize = 28 + 22 + 1;

/// Who the browser is.
#[derive(Clone, Debug)]
pub struct Config {
    /// What the host calls this browser.
    pub name: String,
    /// The public half of the browser's ECDSA P-256 key, as WebCrypto exports it in the `raw` format.
    pub public_key: BrowserKey,
    /// What the last [`Action::Store`] gave.
    pub host: Option<PairedHost>,
    /// Used, once, if the two are not paired yet.
    pub pin: Option<Pin>,
}

/// The host that this browser is paired with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PairedHost {
    /// The name that it gave.
    pub name: String,
    /// Its lasting key.
    pub fingerprint: Fingerprint,
}

/// Something that the page must do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Fetch the hash at [`CERTIFICATE_HASH_PATH`] afresh, open a session at [`SESSION_PATH`] that
    /// is pinned to it, and open a bidirectional stream. Then call [`Player::on_connected`], or
    /// [`Player::on_closed`] if any of that fails.
    Connect,
    /// Close the session or abandon the attempt, and pass in nothing more that belongs to it.
    Close,
    /// Sign these bytes with ECDSA and SHA-256, and call [`Player::on_signature`].
    Sign(Bytes),
    /// Write to the bidirectional stream.
    Control(Bytes),
    /// Write to the page's one unidirectional stream, which is opened when it is first needed.
    Bulk(Bytes),
    /// Send a datagram.
    Datagram(Bytes),
    /// Pairing has succeeded: keep this for the next [`Config`].
    Store(PairedHost),
}

/// What has come from the page's session, and what is to go to it.
#[derive(Default)]
struct Session {
    control: VecDeque<Bytes>,
    bulk: VecDeque<Bytes>,
    actions: VecDeque<Action>,
}

impl Connection for Session {
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> usize {
        let copy = Bytes::copy_from_slice(bytes);
        self.actions.push_back(match stream {
            Stream::Control => Action::Control(copy),
            Stream::Bulk => Action::Bulk(copy),
        });
        bytes.len()
    }

    fn read(&mut self, stream: Stream) -> Result<Option<Bytes>, Malformed> {
        Ok(match stream {
            Stream::Control => self.control.pop_front(),
            Stream::Bulk => self.bulk.pop_front(),
        })
    }

    fn send_datagram(&mut self, datagram: Bytes) -> bool {
        self.actions.push_back(Action::Datagram(datagram));
        true
    }
}

struct Store {
    own_key: Fingerprint,
    host: Option<PairedHost>,
    /// Whether the page has yet to be told of `host`.
    is_new: bool,
}

impl HostStore for Store {
    fn own_key(&self) -> &Fingerprint {
        &self.own_key
    }

    fn find_host(&self, key: &Fingerprint) -> Result<Option<String>, Refusal> {
        let host = self.host.as_ref().filter(|host| host.fingerprint == *key);
        Ok(host.map(|host| printable_name(&host.name)))
    }

    fn add_host(&mut self, key: &Fingerprint, name: &str) -> Result<String, Refusal> {
        self.host = Some(PairedHost { name: name.into(), fingerprint: key.clone() });
        self.is_new = true;
        Ok(name.into())
    }
}

/// What an attempt to connect waits for. These steps prove both keys, as TLS does for a native player.
enum Attempt {
    /// The page is opening the session.
    Session,
    /// The host's answer to the challenge that was sent at `sent`.
    HostKey { channel: Channel<Session>, certificate_hash: [u8; 32], nonce: Nonce, sent: Instant },
    /// The page is signing.
    Signature {
        channel: Channel<Session>,
        host: Credentials,
        round_trip: Duration,
        signature: Option<Signature>,
    },
}

/// Receives a stream in a web page. It lasts through all of the page's connections.
pub struct Player {
    protocol: Protocol<Session, Store>,
    public_key: BrowserKey,
    attempt: Option<Attempt>,
    /// These come before any that the present session holds.
    actions: VecDeque<Action>,
    holds_feedback: bool,
}

impl Player {
    /// A player whose first action is to connect.
    pub fn new(now: Instant, config: Config) -> Self {
        let Config { name, public_key, host, pin } = config;
        let store = Store { own_key: Fingerprint::of_browser(&public_key), host, is_new: false };
        let settings = Settings {
            name,
            receive_buffer_bytes: RECEIVE_BUFFER_BYTES,
            connect_timeout: CONNECT_TIMEOUT,
        };
        let protocol = Protocol::new(now, store, settings, pin);
        Self {
            protocol,
            public_key,
            attempt: None,
            holds_feedback: false,
            actions: VecDeque::new(),
        }
    }

    /// The session and its bidirectional stream are open, under the certificate with this hash.
    pub fn on_connected(&mut self, now: Instant, certificate_hash: [u8; 32]) {
        if let Some(attempt @ Attempt::Session) = &mut self.attempt {
            let (mut channel, nonce) = (Channel::new(now, Session::default()), trust::random());
            channel.send(&Control::Challenge { key: self.public_key, nonce });
            *attempt = Attempt::HostKey { channel, certificate_hash, nonce, sent: now };
        }
    }

    /// The answer to [`Action::Sign`], as WebCrypto gives it.
    pub fn on_signature(&mut self, signed: Signature) {
        if let Some(Attempt::Signature { signature, .. }) = &mut self.attempt {
            *signature = Some(signed);
        }
    }

    /// Bytes from the bidirectional stream.
    pub fn on_control(&mut self, bytes: Bytes) {
        if let Some(session) = self.session() {
            session.control.push_back(bytes);
        }
    }

    /// Bytes from the host's one unidirectional stream.
    pub fn on_bulk(&mut self, bytes: Bytes) {
        if let Some(session) = self.session() {
            session.bulk.push_back(bytes);
        }
    }

    /// The host counts any wait before `now` as a queue, and lowers its rate until that is gone.
    pub fn on_datagram(&mut self, now: Instant, datagram: Bytes) {
        self.protocol.on_datagram(now, now, datagram, OVERHEAD_BYTES);
    }

    /// The session has ended or could not be opened, for whatever reason.
    pub fn on_closed(&mut self, now: Instant) {
        if self.attempt.is_some() {
            self.disconnect(now, Disconnect::Lost);
            self.protocol.connect_at = Some(now + RETRY_PAUSE);
        } else {
            self.protocol.advance(now, Some(Disconnect::Lost));
            self.close_ended();
        }
    }

    /// Holds feedback back while the browser has not taken the last datagram. A busy browser takes them
    /// slowly, and reports that queued there would hide its trouble from the host for seconds. The next
    /// report covers all that has arrived meanwhile.
    pub fn hold_feedback(&mut self, holds: bool) {
        self.holds_feedback = holds;
    }

    /// Acts on what has come, and on the time.
    pub fn advance(&mut self, now: Instant) {
        if let Some(attempt) = self.attempt.take()
            && let Err(reason) = self.advance_attempt(now, attempt)
        {
            self.actions.push_back(Action::Close);
            self.protocol.disconnect(now, reason);
        }
        if let Some(channel) = self.protocol.channel() {
            // Browsers differ in how long they keep a session whose host is gone.
            let lost = (now >= channel.last_heard + IDLE_TIMEOUT).then_some(Disconnect::Lost);
            self.protocol.advance(now, lost);
            if !self.holds_feedback {
                self.protocol.send_feedback(now);
            }
        } else if self.protocol.is_out_of_time(now) {
            self.disconnect(now, Refusal::Unreachable.into());
        } else if self.protocol.start_attempt(now, CONNECT_TIMEOUT) {
            self.actions.extend(self.attempt.replace(Attempt::Session).map(|_| Action::Close));
            self.actions.push_back(Action::Connect);
        }
        self.close_ended();
    }

    fn advance_attempt(&mut self, now: Instant, attempt: Attempt) -> Result<(), Disconnect> {
        self.attempt = match attempt {
            Attempt::HostKey { mut channel, certificate_hash, nonce, sent } => {
                match channel.next_message().map_err(|_| Refusal::Protocol)? {
                    None => Some(Attempt::HostKey { channel, certificate_hash, nonce, sent }),
                    Some(Control::HostKey { key, nonce: host_nonce, signature }) => {
                        let transcript = Transcript {
                            certificate_hash,
                            browser_key: self.public_key,
                            browser_nonce: nonce,
                            host_key: key,
                            host_nonce,
                        };
                        let host = verify_host(&transcript, &signature).ok_or(Refusal::Protocol)?;
                        let statement = transcript.statement(Role::Player);
                        self.actions.push_back(Action::Sign(statement.into()));
                        let round_trip = now.saturating_duration_since(sent);
                        Some(Attempt::Signature { channel, host, round_trip, signature: None })
                    }
                    Some(Control::Close { close, version }) => {
                        return Err(Disconnect::closed_by_host(close, Some(version)));
                    }
                    Some(_) => return Err(Refusal::Protocol.into()),
                }
            }
            Attempt::Signature { mut channel, host, round_trip, signature: Some(signature) } => {
                channel.send(&Control::Signature(signature));
                channel.last_heard = now;
                self.protocol.attach(now, channel, host, round_trip);
                None
            }
            waiting => Some(waiting),
        };
        Ok(())
    }

    fn session(&mut self) -> Option<&mut Session> {
        let channel = match &mut self.attempt {
            Some(Attempt::HostKey { channel, .. } | Attempt::Signature { channel, .. }) => channel,
            _ => self.protocol.channel()?,
        };
        Some(&mut channel.connection)
    }

    fn disconnect(&mut self, now: Instant, reason: Disconnect) {
        self.actions.extend(self.attempt.take().map(|_| Action::Close));
        self.protocol.disconnect(now, reason);
        self.close_ended();
    }

    fn close_ended(&mut self) {
        if let Some((session, _)) = self.protocol.ended.take() {
            self.actions.extend(session.actions);
            self.actions.push_back(Action::Close);
        }
    }

    /// The next thing for the page to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        if std::mem::take(&mut self.protocol.store.is_new) {
            return self.protocol.store.host.clone().map(Action::Store);
        }
        self.actions.pop_front().or_else(|| self.session()?.actions.pop_front())
    }

    /// When [`Self::advance`] is next needed.
    pub fn next_wake(&self) -> Option<Instant> {
        self.protocol.next_wake()
    }

    /// The present state.
    pub fn state(&self) -> &State {
        self.protocol.state()
    }

    /// How many times the host has admitted this player. Each is a new connection, on which the host
    /// remembers nothing that it was told before.
    pub fn connection_number(&self) -> u64 {
        self.protocol.connection_number
    }

    /// Whether the host said that it was quitting, and has not come back.
    pub fn host_has_quit(&self) -> bool {
        self.protocol.host_has_quit
    }

    /// Tries again with this PIN, after [`State::NeedsPin`] or a refusal.
    pub fn enter_pin(&mut self, now: Instant, pin: Pin) {
        self.protocol.enter_pin(now, pin);
    }

    /// Connects again, if the player has stopped for any reason.
    pub fn retry(&mut self, now: Instant) {
        self.protocol.retry(now);
    }

    /// Closes the session, and stops in [`State::Ended`].
    pub fn leave(&mut self, now: Instant) {
        self.disconnect(now, Disconnect::Stop(State::Ended));
    }

    /// The newest frame. Within a connection, frame numbers only rise.
    pub fn take_frame(&mut self) -> Option<ReceivedFrame> {
        self.protocol.inbox.frame.take()
    }

    /// More of the start of the frame that is arriving, for a decoder to work on meanwhile.
    pub fn take_leading_bytes(&mut self) -> Option<LeadingBytes> {
        self.protocol.take_leading_bytes()
    }

    /// Tells the host that this frame was decoded whole.
    pub fn confirm(&mut self, now: Instant, frame: &ReceivedFrame) {
        self.protocol.confirm(now, frame);
    }

    /// The next audio packet. Only the newest 64 are kept.
    pub fn take_audio(&mut self) -> Option<Bytes> {
        self.protocol.inbox.audio.pop_front()
    }

    /// The host's next message. Only the newest 4096 are kept.
    pub fn take_message(&mut self) -> Option<Bytes> {
        self.protocol.messages.pop_front()
    }

    /// Sends a message reliably and in order, for as long as this connection lasts.
    pub fn send_message(&mut self, message: &[u8]) -> Result<()> {
        self.protocol.admitted()?.send_message(message)
    }

    /// Sends a long message behind all else. It replaces one of its `topic` that has not begun to leave.
    pub fn send_bulk(&mut self, topic: u8, message: &[u8]) -> Result<()> {
        self.protocol.admitted()?.bulk.send(topic, message)
    }

    /// Sends a packet once. It may be lost or overtaken.
    pub fn send_audio(&mut self, packet: &[u8]) -> Result<()> {
        self.protocol.send_audio(packet)
    }

    /// How the link is doing.
    pub fn stats(&self) -> LinkStats {
        self.protocol.inbox.stats
    }
}
