//! Reaching a host by the name that it is listed or paired under.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ondine_transport::{HostQuery, Peer, Player, PlayerConfig, Role};

use super::{Browser, DiscoveredHost};

/// Long enough for mDNS to ask twice.
const LOOKUP_TIME: Duration = Duration::from_millis(1500);

/// Like [`Player::connect`], but it also asks the hosts nearby for the name.
pub fn connect(config: PlayerConfig) -> ondine_transport::Result<Player> {
    Player::connect_with(config, look_up)
}

fn look_up(query: &HostQuery) -> Vec<SocketAddr> {
    let is_wanted = |host: &DiscoveredHost| {
        query.port.is_none_or(|port| port == host.address.port())
            && (query.is_named(&host.name) || query.paired.iter().any(|peer| has_key(host, peer)))
    };
    let browser = Browser::start().inspect_err(|error| tracing::debug!("no mDNS: {error}"));
    // A host that has only just started may give an address of IPv6 first, which is the less likely
    // to be reachable.
    let is_best = |host: &DiscoveredHost| is_wanted(host) && host.address.is_ipv4();
    let mut hosts = browser.map(|mut it| it.wait_for(LOOKUP_TIME, is_best)).unwrap_or_default();
    hosts.retain(is_wanted);
    // Of two hosts with one name, the paired one is meant.
    let is_paired = |host: &DiscoveredHost| query.paired.iter().any(|peer| has_key(host, peer));
    if hosts.iter().any(is_paired) {
        hosts.retain(is_paired);
    }
    hosts.into_iter().map(|host| host.address).collect()
}

fn has_key(host: &DiscoveredHost, peer: &Peer) -> bool {
    host.fingerprint == Some(peer.fingerprint.to_string())
}

/// A host that a user can choose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedHost {
    /// Its name, which is safe to show.
    pub name: String,
    /// What to give [`connect`] as the host.
    pub target: String,
    /// Where it is, or else where it last was.
    pub address: Option<SocketAddr>,
    /// Whether this player is paired with it.
    pub paired: bool,
    /// Whether it answers on the local network.
    pub nearby: bool,
}

/// The paired hosts among `peers`, and then the others that are `nearby`, each once.
pub fn list(peers: &[Peer], nearby: &[DiscoveredHost]) -> Vec<ListedHost> {
    let paired = || peers.iter().filter(|peer| peer.role == Role::Host);
    let known = paired().map(|peer| {
        let found = nearby.iter().find(|host| has_key(host, peer));
        let address = found.map(|host| host.address).or(peer.address);
        // A host chooses its own name, and one such as `localhost` leads to another machine.
        let misleads =
            peer.name.eq_ignore_ascii_case("localhost") || peer.name.parse::<IpAddr>().is_ok();
        ListedHost {
            name: peer.name.clone(),
            target: address.filter(|_| misleads).map_or(peer.name.clone(), |it| it.to_string()),
            address,
            paired: true,
            nearby: found.is_some(),
        }
    });
    let others = nearby.iter().filter(|host| !paired().any(|peer| has_key(host, peer)));
    let others = others.map(|host| ListedHost {
        name: host.name.clone(),
        target: host.address.to_string(),
        address: Some(host.address),
        paired: false,
        nearby: true,
    });
    known.chain(others).collect()
}

#[cfg(test)]
mod tests {
    use ondine_transport::Keystore;

    use super::*;

    #[test]
    fn a_paired_host_is_matched_by_its_key_and_not_by_its_name() {
        let address = |last| SocketAddr::from(([192, 0, 2, last], 47820));
        let peer = |name: &str, role| Peer {
            name: name.into(),
            role,
            fingerprint: Keystore::in_memory().unwrap().fingerprint().clone(),
            address: Some(address(1)),
        };
        let hosts = ["den", "den-2", "localhost"].map(|name| peer(name, Role::Host));
        let peers = [&hosts[..], &[peer("tv", Role::Player)]].concat();
        let found = |last, fingerprint| DiscoveredHost {
            name: "den".into(),
            address: address(last),
            fingerprint,
        };
        let nearby = [found(2, None), found(3, Some(peers[1].fingerprint.to_string()))];
        let listed = list(&peers, &nearby);
        let listed: Vec<_> =
            listed.iter().map(|it| (&*it.target, it.address, it.paired, it.nearby)).collect();
        assert_eq!(
            listed,
            [
                ("den", Some(address(1)), true, false),
                ("den-2", Some(address(3)), true, true),
                ("192.0.2.1:47820", Some(address(1)), true, false),
                ("192.0.2.2:47820", Some(address(2)), false, true),
            ]
        );
    }
}
