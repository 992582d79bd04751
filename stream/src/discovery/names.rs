//! Reaching a host by the name that it is listed or paired under.

use std::net::SocketAddr;
use std::time::Duration;

use ondine_transport::{Fingerprint, HostQuery, Peer, Player, PlayerConfig, Role};

use super::{Browser, DiscoveredHost};

/// Long enough for mDNS to ask twice.
const LOOKUP_TIME: Duration = Duration::from_millis(1500);

/// Like [`Player::connect`], but it also asks the hosts nearby for the name.
pub fn connect(config: PlayerConfig) -> ondine_transport::Result<Player> {
    Player::connect_with(config, look_up)
}

fn look_up(query: &HostQuery) -> Vec<SocketAddr> {
    // A host that has only just started may give an address of IPv6 first, which is the less likely
    // to be reachable.
    let is_best = |host: &DiscoveredHost| is_meant(query, host) && host.address.is_ipv4();
    let browser = Browser::start().inspect_err(|error| tracing::debug!("no mDNS: {error}"));
    candidates(query, browser.map(|mut it| it.wait_for(LOOKUP_TIME, is_best)).unwrap_or_default())
}

/// A paired name means the host with that key, whatever it and the others call themselves.
fn is_meant(query: &HostQuery, host: &DiscoveredHost) -> bool {
    has_port(query, host)
        && query.paired.as_ref().map_or(query.is_named(&host.name), |peer| has_key(host, peer))
}

fn has_port(query: &HostQuery, host: &DiscoveredHost) -> bool {
    query.port.is_none_or(|port| port == host.address.port())
}

/// The addresses to try. If a paired host is away they are those of its namesakes, which the player
/// does not take for it, but can tell the user of or pair with.
fn candidates(query: &HostQuery, mut hosts: Vec<DiscoveredHost>) -> Vec<SocketAddr> {
    if hosts.iter().any(|host| is_meant(query, host)) {
        hosts.retain(|host| is_meant(query, host));
    } else {
        hosts.retain(|host| has_port(query, host) && query.is_named(&host.name));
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
    /// Its key, if this player is paired with it.
    pub paired: Option<Fingerprint>,
    /// Whether it answers on the local network.
    pub nearby: bool,
}

/// The paired hosts among `peers`, and then the others that are `nearby`, each once.
pub fn list(peers: &[Peer], nearby: &[DiscoveredHost]) -> Vec<ListedHost> {
    let paired = || peers.iter().filter(|peer| peer.role == Role::Host);
    let known = paired().map(|peer| {
        let found = nearby.iter().find(|host| has_key(host, peer));
        ListedHost {
            name: peer.name.clone(),
            address: found.map(|host| host.address).or(peer.address),
            // A host chooses its own name, and one such as `localhost` leads to another machine.
            target: peer.fingerprint.to_string(),
            paired: Some(peer.fingerprint.clone()),
            nearby: found.is_some(),
        }
    });
    let others = nearby.iter().filter(|host| !paired().any(|peer| has_key(host, peer)));
    let others = others.map(|host| ListedHost {
        name: host.name.clone(),
        target: host.address.to_string(),
        address: Some(host.address),
        paired: None,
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
            is_browser: false,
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
        let listed: Vec<_> = listed
            .iter()
            .map(|it| (&*it.target, it.address, it.paired.is_some(), it.nearby))
            .collect();
        let keys = hosts.map(|host| host.fingerprint.to_string());
        assert_eq!(
            listed,
            [
                (&*keys[0], Some(address(1)), true, false),
                (&*keys[1], Some(address(3)), true, true),
                (&*keys[2], Some(address(1)), true, false),
                ("192.0.2.2:47820", Some(address(2)), false, true),
            ]
        );

        let asked = |name: &str, paired: Option<&Peer>| {
            let query = HostQuery { name: name.into(), port: None, paired: paired.cloned() };
            candidates(&query, nearby.to_vec())
        };
        assert_eq!(asked("den-2", Some(&peers[1])), [address(3)]);
        assert_eq!(asked("den", None), [address(2), address(3)]);
        assert_eq!(asked("attic", None), []);
    }
}
