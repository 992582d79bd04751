//! What can go wrong.

use std::{io, net::SocketAddr, path::PathBuf};

/// The result of a transport operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A local failure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another program has the port.
    #[error(
        "UDP port {} is in use, perhaps by another host; stop that program or choose another port with --listen",
        .0.port()
    )]
    PortBusy(SocketAddr),
    /// The address cannot be listened on.
    #[error(
        "cannot listen on {address} ({cause}); give --listen an address of this machine and a port above 1023"
    )]
    Listen {
        /// The address asked for.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
    /// The host's name has no address.
    #[error("cannot find the host {name:?} ({cause}); check the name, or give its IP address")]
    Resolve {
        /// The name as given.
        name: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The system refused a socket or a thread.
    #[error("cannot start networking: {0}")]
    System(io::Error),
    /// A file in the config folder cannot be read or written.
    #[error("cannot use {path:?} ({cause}); {}choose another --config-dir", store_cure(.cause))]
    Store {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The key file in the config folder holds no key.
    #[error("{0:?} is damaged; restore it from a backup, or delete it and pair again")]
    DamagedStore(PathBuf),
    /// The list of peers in the config folder cannot be parsed.
    #[error("cannot parse {path:?} ({cause}); correct it in an editor, as JSON in UTF-8")]
    MalformedStore {
        /// The file.
        path: PathBuf,
        /// What is wrong, and where.
        cause: serde_json::Error,
    },
    /// A later release has written the config folder.
    #[error("{0:?} was written by a newer Ondine; upgrade, or choose another --config-dir")]
    NewerStore(PathBuf),
    /// No paired peer has this name.
    #[error("no paired peer is called {0:?}; `ondine peers` lists them")]
    UnknownPeer(String),
    /// The text is not a PIN.
    #[error("a PIN is 6 to 32 digits")]
    Pin,
    /// The ceiling cannot carry a stream.
    #[error("{0} bit/s cannot carry a stream; give a --bitrate of at least 500k")]
    Bitrate(u64),
    /// Something handed in is past its limit.
    #[error("{what} of {bytes} bytes is past the limit of {limit}")]
    TooLarge {
        /// What it was.
        what: &'static str,
        /// Its size.
        bytes: usize,
        /// The largest size allowed.
        limit: usize,
    },
    /// The caller broke a documented rule.
    #[error("cannot send this: {0}")]
    Invalid(&'static str),
    /// Too many messages wait to be sent.
    #[error("the other side is not taking messages; try again later")]
    Backlog,
    /// There is no connection.
    #[error("the connection is closed")]
    Closed,
}

fn store_cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "fix its permissions or ",
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space there or ",
        _ => "",
    }
}

/// Why a player is not being served.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// Nothing answered.
    #[error(
        "no host answered at {address}; check that `ondine host` runs there and that no firewall blocks UDP port {}",
        .address.port()
    )]
    NoAnswer {
        /// The first address that was tried.
        address: SocketAddr,
    },
    /// The two sides are not paired and the host is not pairing.
    #[error(
        "the player is not paired with the host, and pairing is closed; run `ondine peers add` on the host and give the player the PIN that it shows"
    )]
    NotPaired,
    /// The PINs differ.
    #[error(
        "the PIN is wrong; give the one that the host shows (after three wrong guesses, run `ondine peers add` on the host for a new one)"
    )]
    WrongPin,
    /// The pairing was removed.
    #[error("the pairing was removed; run `ondine peers add` on the host to pair again")]
    Removed,
    /// The two sides speak different versions of the protocol.
    #[error(
        "the host speaks version {host} of the protocol and the player version {player}; update the older one"
    )]
    Version {
        /// The host's version.
        host: u16,
        /// The player's version.
        player: u16,
    },
    /// The host has as many players as it takes.
    #[error("the host is full; close another player first")]
    Full,
    /// A side cannot use its config folder.
    #[error("the pairing cannot be read or saved: {0}")]
    Store(String),
    /// The other side broke the protocol.
    #[error("the other side does not follow Ondine's protocol; check the address and port")]
    Protocol,
}
