//! Finding a host's addresses by its name: from the pairings, the system's resolver and the caller.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Weak,
    thread,
    time::Duration,
};

use super::{address, node::PlayerNode};
use crate::{Keystore, Peer, Result, Role, State, quic::driver::Shared};

/// A host that answers at its first addresses does so within this time, and is not looked up further.
const FIRST_LOOKUP_DELAY: Duration = Duration::from_millis(200);
/// How often the host's name is looked up again while the player is reconnecting.
const LOOKUP_INTERVAL: Duration = Duration::from_secs(2);

/// A host that was asked for by name.
#[derive(Clone, Debug)]
pub struct HostQuery {
    /// The name as typed, without its port.
    pub name: String,
    /// The port, if one was typed.
    pub port: Option<u16>,
    /// The paired host of that name.
    pub paired: Option<Peer>,
}

impl HostQuery {
    /// Returns `None` for an address, and for the names that RFC 6761 keeps off the network.
    pub(super) fn new(typed: &str, keystore: &Keystore) -> Result<Option<Self>> {
        let (name, port) = match typed.trim().split_once(':') {
            None => (typed.trim(), None),
            Some((name, port)) => match port.parse() {
                Ok(port) => (name, Some(port)),
                Err(_) => return Ok(None),
            },
        };
        let name = name.trim_end_matches('.');
        let domain = name.rsplit('.').next().unwrap_or(name).to_lowercase();
        if name.parse::<IpAddr>().is_ok() || ["", "localhost", "invalid"].contains(&&*domain) {
            return Ok(None);
        }
        let mut query = Self { name: name.into(), port, paired: None };
        let is_meant = |peer: &Peer| {
            let has_port = port.zip(peer.address).is_none_or(|(port, last)| port == last.port());
            peer.role == Role::Host && query.is_named(&peer.name) && has_port
        };
        let meant = keystore.peers()?.into_iter().filter(is_meant);
        query.paired = meant.min_by_key(|peer| peer.name != name);
        Ok(Some(query))
    }

    /// Whether this asks for a host of that name, in any case and with or without `.local`.
    pub fn is_named(&self, name: &str) -> bool {
        let plain = |name: &str| name.to_lowercase().trim_end_matches(".local").to_owned();
        plain(&self.name) == plain(name)
    }
}

/// Calls `look_up` for as long as the host is away, since it may be at another address, and gives
/// the node the result as its list number `source`. A lookup can take seconds, so nothing waits for
/// the thread that runs this.
pub(super) fn refresh(
    shared: &Weak<Shared<PlayerNode>>,
    source: usize,
    is_ipv6: bool,
    look_up: impl Fn() -> Vec<SocketAddr>,
) {
    thread::sleep(FIRST_LOOKUP_DELAY);
    while let Some(state) = shared.upgrade().map(|shared| shared.lock().state().clone()) {
        if matches!(state, State::Connecting | State::Reconnecting) {
            let addresses = address::fit(look_up(), is_ipv6);
            if let Some(shared) = shared.upgrade().filter(|_| !addresses.is_empty()) {
                shared.change(|node, now| node.set_addresses(now, source, addresses));
            }
        }
        thread::sleep(LOOKUP_INTERVAL);
    }
}
