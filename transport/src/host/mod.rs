//! The sending side's handles.

mod authentication;
mod capacity;
pub(crate) mod client;
mod fair_share;
pub(crate) mod node;
mod session;
mod store_jobs;

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use bytes::Bytes;

use self::{
    client::ClientId,
    node::{Event, HostNode},
};
use crate::{
    DEFAULT_PORT, Error, Fingerprint, Frame, Keystore, MIN_BITRATE, Pin, Refusal, Result,
    SenderStats, StreamConfig, erasure, printable_name,
    quic::{
        driver::{Driver, Shared},
        socket::Socket,
    },
    send::{largest_budget, slicer::OwnedFrame},
};

/// How to host.
#[derive(Clone, Debug)]
pub struct HostConfig {
    /// Where to listen. By default, every IPv4 and IPv6 address at [`DEFAULT_PORT`].
    pub listen: Option<SocketAddr>,
    /// The host's identity and its paired players.
    pub keystore: Keystore,
    /// What players call this host.
    pub name: String,
    /// The ceiling on all that is sent to all players, in bit/s with UDP and IP headers.
    pub bitrate: u64,
    /// Opens pairing with this PIN, which is never stored.
    pub pin: Option<Pin>,
}

/// Something that happened at a host.
#[derive(Debug)]
pub enum HostEvent {
    /// A player is ready for a stream.
    Joined(Session),
    /// A player gave the right PIN. It joins next.
    Paired {
        /// The name that it is stored under.
        name: String,
    },
    /// A player was refused, or disconnected for a fault.
    Refused {
        /// Where it came from.
        address: SocketAddr,
        /// Why.
        refusal: Refusal,
    },
}

/// Something that happened in a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionEvent {
    /// The player sent this.
    Message(Bytes),
    /// Nothing has come for 400 ms: release its keys. No message follows before [`Self::Heard`].
    Silent,
    /// The silence is over.
    Heard,
    /// The session has ended. This is the only event from now on.
    Closed,
}

/// Serves paired players from a thread of its own. Dropping the last clone closes every session,
/// and tells the players that the host has quit.
#[derive(Clone)]
pub struct Host {
    driver: Arc<Driver<HostNode>>,
    address: SocketAddr,
    name: String,
    fingerprint: Fingerprint,
}

impl Host {
    /// Starts listening.
    pub fn listen(config: HostConfig) -> Result<Self> {
        let socket = match config.listen {
            Some(address) => bind(address),
            None => match bind((Ipv6Addr::UNSPECIFIED, DEFAULT_PORT).into()) {
                // This machine has no IPv6.
                Err(Error::Listen { .. }) => bind((Ipv4Addr::UNSPECIFIED, DEFAULT_PORT).into()),
                result => result,
            },
        }?;
        let address = socket.udp.local_addr().map_err(Error::System)?;
        erasure::warm_up();
        let (name, fingerprint) =
            (printable_name(&config.name), config.keystore.fingerprint().clone());
        let node = HostNode::new(Instant::now(), config, !socket.may_fragment(), None)?;
        let driver = Arc::new(Driver::start(node, socket).map_err(Error::System)?);
        Ok(Self { driver, address, name, fingerprint })
    }

    #[cfg(feature = "sim")]
    pub(crate) fn processor_time(&self) -> Option<Duration> {
        self.driver.shared.processor_time()
    }

    /// What players call this host.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The key by which players know this host.
    pub fn fingerprint(&self) -> &Fingerprint {
        &self.fingerprint
    }

    /// The address listened on.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The SHA-256 of the certificate that a browser must pin to open a WebTransport session. The host
    /// takes browsers from the first call on. Ask before each connection, since it changes daily.
    pub fn web_certificate_hash(&self) -> [u8; 32] {
        self.driver.shared.lock().web_certificate_hash(SystemTime::now())
    }

    /// Waits for the next event.
    pub fn next_event(&self, timeout: Duration) -> Option<HostEvent> {
        let shared = &self.driver.shared;
        Some(match shared.wait(timeout, |node| node.events.pop_front())? {
            Event::Joined { id, name, address, default_bitrate } => HostEvent::Joined(Session {
                shared: shared.clone(),
                id,
                name: name.into(),
                address,
                default_bitrate,
            }),
            Event::Paired { name } => HostEvent::Paired { name },
            Event::Refused { address, refusal } => HostEvent::Refused { address, refusal },
        })
    }
}

/// Refuses a ceiling, in bit/s, that is too low for a host.
pub fn check_bitrate(bitrate: u64) -> Result<()> {
    if bitrate < MIN_BITRATE { Err(Error::Bitrate(bitrate)) } else { Ok(()) }
}

fn bind(address: SocketAddr) -> Result<Socket> {
    Socket::bind(address).map_err(|cause| match cause.kind() {
        io::ErrorKind::AddrInUse => Error::PortBusy(address),
        _ => Error::Listen { address, cause },
    })
}

/// The stream to one player. Only the methods with a timeout wait for the network.
#[derive(Clone)]
pub struct Session {
    shared: Arc<Shared<HostNode>>,
    id: ClientId,
    name: Arc<str>,
    address: SocketAddr,
    default_bitrate: Option<u64>,
}

impl Session {
    /// The name that the player is paired under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where the player joined from.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Whether the session has ended.
    pub fn is_closed(&self) -> bool {
        self.shared.lock().session(self.id).is_err()
    }

    /// How the link is doing.
    pub fn stats(&self) -> SenderStats {
        self.shared.lock().session_stats(self.id)
    }

    /// The ceiling of its own that this player starts with, in bit/s. Only a browser has one:
    /// [`BROWSER_BITRATE`](crate::BROWSER_BITRATE).
    pub fn default_bitrate(&self) -> Option<u64> {
        self.default_bitrate
    }

    /// Sets this player's own ceiling in bit/s, or lifts it. The host's still holds, and one below
    /// [`MIN_BITRATE`] counts as that.
    pub fn set_bitrate(&self, bitrate: Option<u64>) {
        self.shared.change(|node, _| {
            if let Ok((session, _)) = node.session(self.id) {
                session.set_bitrate(bitrate);
                node.share_ceiling();
            }
        });
    }

    /// Starts a stream, or a new epoch of it. Returns the largest budget that a frame will get.
    pub fn set_stream(&self, stream: StreamConfig) -> Result<usize> {
        self.shared.change(|node, now| {
            let largest = largest_budget(&stream, node.ceiling);
            let (session, channel) = node.session(self.id)?;
            session.set_stream(now, channel, stream).map(|()| largest)
        })
    }

    /// The next frame's budget in bytes, or none if it must be skipped. Ask once for each source
    /// frame, just before encoding it.
    pub fn budget(&self) -> Option<usize> {
        self.shared.lock().session(self.id).ok()?.0.sender.budget(Instant::now())
    }

    /// Copies the frame and sends it. It replaces an older one that has not begun to leave.
    pub fn send_frame(&self, frame: &Frame) -> Result<()> {
        let frame = OwnedFrame::new(frame)?;
        self.shared.change(|node, now| node.session(self.id)?.0.sender.push_frame(now, frame))
    }

    /// The frames of this epoch that the player has decoded whole since the last call, in order.
    /// Some may be missing, but none is false.
    pub fn take_confirmations(&self) -> Vec<u64> {
        let mut node = self.shared.lock();
        node.session(self.id).map_or(Vec::new(), |(session, _)| session.sender.take_confirmations())
    }

    /// Sends a packet once, ahead of video. It may be lost or overtaken.
    pub fn send_audio(&self, packet: &[u8]) -> Result<()> {
        self.shared.change(|node, now| node.session(self.id)?.0.send_audio(now, packet))
    }

    /// Sends a message reliably and in order.
    pub fn send_message(&self, message: &[u8]) -> Result<()> {
        self.shared.change(|node, _| node.session(self.id)?.1.send_message(message))
    }

    /// Sends a message of up to [`MAX_BULK_BYTES`](crate::MAX_BULK_BYTES) reliably, behind all else.
    /// Such messages keep their order among themselves, and each replaces one of the same `topic`
    /// that has not begun to leave.
    pub fn send_bulk(&self, topic: u8, message: &[u8]) -> Result<()> {
        self.shared.change(|node, _| node.session(self.id)?.1.bulk.send(topic, message))
    }

    /// Waits for the player's next audio packet. Only the newest 64 are kept.
    pub fn next_audio(&self, timeout: Duration) -> Option<Bytes> {
        self.shared.wait(timeout, |node| node.session(self.id).ok()?.0.audio.pop_front())
    }

    /// Waits for the next event.
    pub fn next_event(&self, timeout: Duration) -> Option<SessionEvent> {
        self.shared.wait(timeout, |node| node.session_event(self.id))
    }

    /// Sends what is queued, then tells the player that the stream has ended. Dropping the host
    /// waits up to a second for that.
    pub fn finish(&self) {
        self.shared
            .change(|node, _| node.session(self.id).map(|(session, _)| session.finish()).ok());
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Session").field(&self.name).field(&self.address).finish()
    }
}
