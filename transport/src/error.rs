//! What can go wrong. The messages give only the cause, and the program adds any advice.

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use crate::Boundary;

/// The result of a transport operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A local failure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another program has the port.
    #[error("UDP port {} is in use, perhaps by another host", .0.port())]
    PortBusy(SocketAddr),
    /// The address cannot be listened on.
    #[error("cannot listen on {address} ({cause})")]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The host's name has no address.
    #[error("cannot find the host {name:?} ({cause})")]
    Resolve {
        /// The name as given.
        name: String,
        /// What the system said.
        cause: io::Error,
    },
    /// What follows the colon in a host's address is not a port.
    #[error("{0:?} is not a port")]
    Port(String),
    /// The system refused a socket or a thread.
    #[error("cannot start networking: {0}")]
    System(io::Error),
    /// A file in the config folder cannot be read or written.
    #[error("cannot use {path:?} ({cause})")]
    Store {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The key file in the config folder holds no key.
    #[error("{0:?} is damaged")]
    DamagedStore(PathBuf),
    /// The list of peers in the config folder cannot be parsed.
    #[cfg(feature = "quic")]
    #[error("cannot parse {path:?} ({cause})")]
    MalformedStore {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        cause: serde_json::Error,
    },
    /// A later release has written the config folder.
    #[error("{0:?} was written by a newer Ondine")]
    NewerStore(PathBuf),
    /// No paired peer has this name.
    #[error("no paired peer is called {0:?}")]
    UnknownPeer(String),
    /// The text is not a PIN. It is left out, since it may be a secret with one slip in it.
    #[error("a PIN is 6 to 32 digits")]
    Pin,
    /// The ceiling is below [`MIN_BITRATE`](crate::MIN_BITRATE).
    #[error("{0} bit/s cannot carry a stream")]
    Bitrate(u64),
    /// Something handed in is past its limit.
    #[error("{what} of {bytes} bytes is past the limit of {limit}")]
    TooLarge {
        /// What it was.
        what: Payload,
        /// Its size.
        bytes: usize,
        /// The largest size allowed.
        limit: usize,
    },
    /// The caller broke a documented rule.
    #[error(transparent)]
    Invalid(#[from] InvalidInput),
    /// Too many messages wait to be sent. Sending may work again later.
    #[error("the other side is not taking messages")]
    Backlog,
    /// There is no connection.
    #[error("the connection is closed")]
    Closed,
}

/// Refuses an audio packet that might not fit a datagram.
pub(crate) fn check_audio(packet: &[u8]) -> Result<()> {
    let (bytes, limit) = (packet.len(), crate::MAX_AUDIO_BYTES);
    if bytes > limit { Err(Error::TooLarge { what: Payload::Audio, bytes, limit }) } else { Ok(()) }
}

/// Something that has a size limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Payload {
    /// [`Frame::bytes`](crate::Frame::bytes).
    #[error("a frame")]
    Frame,
    /// [`StreamConfig::minimum_bytes`](crate::StreamConfig::minimum_bytes).
    #[error("a minimum budget")]
    MinimumBudget,
    /// [`StreamConfig::parameters`](crate::StreamConfig::parameters).
    #[error("a set of parameters")]
    Parameters,
    /// An audio packet.
    #[error("an audio packet")]
    Audio,
    /// A reliable message.
    #[error("a message")]
    Message,
}

/// The rule that a caller broke.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidInput {
    /// The stream's frame interval is zero, or over an hour.
    #[error("the time between frames is {0:?}, but must be above zero and at most an hour")]
    FrameInterval(Duration),
    /// A frame was sent before the stream was set.
    #[error("a frame cannot be sent before a stream has been set")]
    NoStream,
    /// The frame has no bytes.
    #[error("the frame is empty")]
    EmptyFrame,
    /// The frame's number does not fit a QUIC variable-length integer.
    #[error("frame number {0} is not below 2^62")]
    FrameNumberTooLarge(u64),
    /// The frame's number is not above the last one's.
    #[error("frame number {number} follows {last}, but frame numbers must rise")]
    FrameNumberNotRising {
        /// This frame's number.
        number: u64,
        /// The last frame's number.
        last: u64,
    },
    /// A boundary lies before the one that precedes it or past the frame's end, or its tile's
    /// number is too large.
    #[error("the boundary of tile {} at byte {} is out of order or out of range", .0.tile, .0.offset)]
    Boundary(Boundary),
    /// A scenario that needs the simulator was given real sockets.
    #[error("this scenario runs only on the virtual clock")]
    NeedsVirtualClock,
    /// A relay was asked to serve a host on another machine.
    #[error("a relay serves only hosts on loopback, and not {0}")]
    NotLoopback(SocketAddr),
}

/// Why a player is not being served.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Nothing answered.
    #[error("no host answered at {address}")]
    NoAnswer {
        /// The first address that was tried.
        address: SocketAddr,
    },
    /// A paired host was asked for by name, and only another machine answered to that name or at
    /// its address.
    #[error(
        "{wanted} does not answer, but {} does in its place",
        .found.as_deref().unwrap_or("a host with another key")
    )]
    OtherHost {
        /// The name that the host is paired under.
        wanted: String,
        /// The same for the other machine, if it is paired.
        found: Option<String>,
    },
    /// A page cannot open a session with the host that served it.
    #[error("the host cannot be reached over UDP")]
    Unreachable,
    /// A page that the host did not serve tried to open a session.
    #[error("a web page from another site tried to connect")]
    ForeignPage,
    /// The two sides are not paired and the host is not pairing.
    #[error("the player is not paired with the host, and pairing is closed")]
    NotPaired,
    /// The PINs differ.
    #[error("the PIN is wrong")]
    WrongPin,
    /// The pairing was removed.
    #[error("the pairing was removed")]
    Removed,
    /// The two sides speak different versions of the protocol.
    #[error("the host speaks version {host} of the protocol and the player version {player}")]
    Version {
        /// The host's version.
        host: u16,
        /// The player's version.
        player: u16,
    },
    /// The host has as many players as it takes.
    #[error("the host is full")]
    Full,
    /// This side cannot use its config folder.
    #[error("the pairing cannot be read or saved: {}", .0.error())]
    Store(StoreError),
    /// The host has told this player that it cannot use its config folder.
    #[error("the pairing cannot be read or saved: the host cannot use its config folder")]
    HostStore,
    /// The other side broke the protocol.
    #[error("the other side does not follow Ondine's protocol")]
    Protocol,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Store(StoreError(Arc::new(error)))
    }
}

/// An [`Error`] from the config folder, shared so that a [`Refusal`] can be cloned and compared.
/// It equals only its own clones.
#[derive(Clone, Debug)]
pub struct StoreError(Arc<Error>);

impl StoreError {
    /// The error itself.
    pub fn error(&self) -> &Error {
        &self.0
    }
}

impl PartialEq for StoreError {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for StoreError {}
