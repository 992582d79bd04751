//! Finding a host's addresses by its name: from the pairings, the system's resolver and the caller.

use std::{
    net::{IpAddr, SocketAddr},
    num::NonZeroU16,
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
        let mut hosts = keystore.peers()?;
        hosts.retain(|peer| peer.role == Role::Host);
        if let Some(host) = hosts.iter().find(|host| host.fingerprint.to_string() == typed.trim()) {
            let (name, paired) = (host.name.clone(), Some(host.clone()));
            return Ok(Some(Self { name, port: None, paired }));
        }
        let (name, port) = match typed.trim().split_once(':') {
            None => (typed.trim(), None),
            Some((name, port)) => match port.parse::<NonZeroU16>() {
                Ok(port) => (name, Some(port.get())),
                Err(_) => return Ok(None),
            },
        };
        // A final dot stays in the name, since it stops the resolver from adding its search domains.
        let bare = name.trim_end_matches('.');
        let domain = bare.rsplit('.').next().unwrap_or(bare).to_lowercase();
        if bare.parse::<IpAddr>().is_ok() || ["", "localhost", "invalid"].contains(&&*domain) {
            return Ok(None);
        }
        let mut query = Self { name: name.into(), port, paired: None };
        let is_meant = |peer: &Peer| {
            let has_port = port.zip(peer.address).is_none_or(|(port, last)| port == last.port());
            query.is_named(&peer.name) && has_port
        };
        // Names that differ only in case or by `.local` are those of different hosts.
        let distance = |peer: &Peer| (peer.name != name, peer.name != without_local(name));
        query.paired = hosts.into_iter().filter(is_meant).min_by_key(distance);
        Ok(Some(query))
    }

    /// The name with its port.
    pub(super) fn for_resolver(&self) -> String {
        self.port.map_or(self.name.clone(), |port| format!("{}:{port}", self.name))
    }

    /// Whether this asks for a host of that name, in any case and with or without `.local`.
    pub fn is_named(&self, name: &str) -> bool {
        let plain = |name: &str| without_local(&name.to_lowercase()).to_owned();
        plain(&self.name) == plain(name)
    }
}

fn without_local(name: &str) -> &str {
    name.trim_end_matches('.').trim_end_matches(".local")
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
