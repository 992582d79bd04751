//! Finding hosts on the local network, by mDNS.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use mdns_sd::{IfKind, ResolvedService, ScopedIp, ServiceDaemon, ServiceEvent, ServiceInfo};

pub use mdns_sd::Error;

const SERVICE: &str = "_ondine._udp.local.";
/// A DNS label has at most 63 bytes, and the host's name shares them with a prefix and the port.
const LABEL_NAME_LETTERS: usize = 40;
/// The longest wait for the responder to withdraw its records.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(200);

/// A responder thread, stopped when dropped.
struct Responder(ServiceDaemon);

impl Drop for Responder {
    fn drop(&mut self) {
        // Waiting lets it withdraw its records, so that players' caches forget the host at once.
        if let Ok(stopped) = self.0.shutdown() {
            stopped.recv_timeout(SHUTDOWN_TIMEOUT).ok();
        }
    }
}

/// Answers players' questions until dropped.
pub struct Announcement {
    _responder: Responder,
}

/// Announces the host called `name` on the interfaces where `listening` can be reached. A host that
/// listens on loopback is not announced.
pub fn announce(name: &str, listening: SocketAddr) -> Result<Option<Announcement>, Error> {
    let ip = listening.ip().to_canonical();
    if ip.is_loopback() {
        return Ok(None);
    }
    let responder = Responder(ServiceDaemon::new()?);
    // The label includes the port, since two hosts on one machine have the same name.
    let plain =
        name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' });
    let label =
        format!("{}-{}", plain.take(LABEL_NAME_LETTERS).collect::<String>(), listening.port());
    let machine = format!("ondine-{label}.local.");
    let text = [("name", name)];
    let mut service = ServiceInfo::new(SERVICE, &label, &machine, (), listening.port(), &text[..])?;
    service.set_interfaces(vec![match ip {
        _ if !ip.is_unspecified() => IfKind::Addr(ip),
        _ if ip.is_ipv4() => IfKind::IPv4,
        _ => IfKind::All,
    }]);
    responder.0.register(service.enable_addr_auto())?;
    Ok(Some(Announcement { _responder: responder }))
}

/// A host that answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiscoveredHost {
    /// What it calls itself. Anyone on the network can put anything here.
    pub name: String,
    /// Where it listens.
    pub address: SocketAddr,
}

/// The hosts that answer within `wait`.
pub fn browse(wait: Duration) -> Result<Vec<DiscoveredHost>, Error> {
    let responder = Responder(ServiceDaemon::new()?);
    let events = responder.0.browse(SERVICE)?;
    let deadline = Instant::now() + wait;
    let mut hosts = BTreeMap::new();
    while Instant::now() < deadline
        && let Ok(event) = events.recv_deadline(deadline)
    {
        if let ServiceEvent::ServiceResolved(service) = event {
            hosts.extend(discovered_host(&service).map(|host| (service.fullname, host)));
        }
    }
    Ok(hosts.into_values().collect())
}

fn discovered_host(service: &ResolvedService) -> Option<DiscoveredHost> {
    let addresses = service.addresses.iter().map(|ip| match ip {
        ScopedIp::V6(ip) if ip.addr().is_unicast_link_local() => {
            std::net::SocketAddrV6::new(*ip.addr(), service.port, 0, ip.scope_id().index).into()
        }
        _ => SocketAddr::new(ip.to_ip_addr(), service.port),
    });
    // IPv4 sorts first, and is the easier to read and type.
    let address = addresses.min_by_key(|address| (address.ip().is_loopback(), *address))?;
    Some(DiscoveredHost { name: service.get_property_val_str("name")?.to_owned(), address })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_on_loopback_is_not_announced() {
        for address in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(announce("den", address.parse().unwrap()).unwrap().is_none());
        }
    }
}
