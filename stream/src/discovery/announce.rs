//! Making a host known on the local network.

use std::net::SocketAddr;

use mdns_sd::{IfKind, ServiceDaemon, ServiceInfo};
use ondine_transport::Host;

use super::{Error, FINGERPRINT_KEY, NAME_KEY, Responder, SERVICE};

/// A DNS label has at most 63 bytes, and the host's name shares them with a prefix and the port.
const LABEL_NAME_LETTERS: usize = 40;

/// Answers players' questions until dropped.
pub struct Announcement {
    _responder: Responder,
}

/// Announces `host` on the interfaces where it can be reached. One that listens on loopback is not
/// announced.
pub fn announce_host(host: &Host) -> Result<Option<Announcement>, Error> {
    register(host.name(), host.local_addr(), &host.fingerprint().to_string())
}

fn register(
    name: &str,
    listening: SocketAddr,
    fingerprint: &str,
) -> Result<Option<Announcement>, Error> {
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
    let text = [(NAME_KEY, name), (FINGERPRINT_KEY, fingerprint)];
    let mut service = ServiceInfo::new(SERVICE, &label, &machine, (), listening.port(), &text[..])?;
    service.set_interfaces(vec![match ip {
        _ if !ip.is_unspecified() => IfKind::Addr(ip),
        _ if ip.is_ipv4() => IfKind::IPv4,
        _ => IfKind::All,
    }]);
    responder.0.register(service.enable_addr_auto())?;
    Ok(Some(Announcement { _responder: responder }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_on_loopback_is_not_announced() {
        for address in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(register("den", address.parse().unwrap(), "").unwrap().is_none());
        }
    }
}
