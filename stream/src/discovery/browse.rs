//! Listening for the hosts nearby.

use std::collections::BTreeMap;
use std::net::{SocketAddr, SocketAddrV6};
use std::time::Duration;

use mdns_sd::{Receiver, ResolvedService, ScopedIp, ServiceDaemon, ServiceEvent};
use ondine_transport::printable_name;
use web_time::Instant;

use super::{Error, FINGERPRINT_KEY, NAME_KEY, Responder, SERVICE};

/// Anyone on the network can announce any number of hosts. Those beyond this many are ignored.
const MAX_HOSTS: usize = 256;

/// A host that answered. Anyone on the network can claim any name or fingerprint here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiscoveredHost {
    /// What it calls itself, cut down to what is safe to show.
    pub name: String,
    /// Where it listens.
    pub address: SocketAddr,
    /// The fingerprint of its key, if it gave one.
    pub fingerprint: Option<String>,
}

/// Follows the hosts nearby as they come and go, until it is dropped.
pub struct Browser {
    // The responder blocks while its queue of events is full, so the queue is dropped first.
    events: Receiver<ServiceEvent>,
    _responder: Responder,
    hosts: BTreeMap<String, DiscoveredHost>,
}

impl Browser {
    /// Starts asking.
    pub fn start() -> Result<Self, Error> {
        let responder = Responder(ServiceDaemon::new()?);
        let events = responder.0.browse(SERVICE)?;
        Ok(Self { events, _responder: responder, hosts: BTreeMap::new() })
    }

    /// The hosts that are there now. It does not wait.
    pub fn hosts(&mut self) -> Vec<DiscoveredHost> {
        while let Ok(event) = self.events.try_recv() {
            self.note(event);
        }
        self.hosts.values().cloned().collect()
    }

    /// Listens until a host `is_wanted`, or for `wait` at most, and returns all that are there.
    pub(super) fn wait_for(
        &mut self,
        wait: Duration,
        is_wanted: impl Fn(&DiscoveredHost) -> bool,
    ) -> Vec<DiscoveredHost> {
        let deadline = Instant::now() + wait;
        while Instant::now() < deadline
            && !self.hosts.values().any(&is_wanted)
            && let Ok(event) = self.events.recv_deadline(deadline)
        {
            self.note(event);
        }
        self.hosts()
    }

    fn note(&mut self, event: ServiceEvent) {
        match event {
            ServiceEvent::ServiceResolved(service) => {
                self.hosts.remove(&service.fullname);
                let host = discovered_host(&service).filter(|_| self.hosts.len() < MAX_HOSTS);
                self.hosts.extend(host.map(|host| (service.fullname, host)));
            }
            ServiceEvent::ServiceRemoved(_, name) => drop(self.hosts.remove(&name)),
            _ => {}
        }
    }
}

/// The hosts that answer within `wait`.
pub fn browse(wait: Duration) -> Result<Vec<DiscoveredHost>, Error> {
    Ok(Browser::start()?.wait_for(wait, |_| false))
}

fn discovered_host(service: &ResolvedService) -> Option<DiscoveredHost> {
    let addresses = service.addresses.iter().map(|ip| match ip {
        ScopedIp::V6(ip) if ip.addr().is_unicast_link_local() => {
            SocketAddrV6::new(*ip.addr(), service.port, 0, ip.scope_id().index).into()
        }
        _ => SocketAddr::new(ip.to_ip_addr(), service.port),
    });
    Some(DiscoveredHost {
        name: printable_name(service.get_property_val_str(NAME_KEY)?),
        // IPv4 sorts first, and is the easier to read and type.
        address: addresses.min_by_key(|address| (address.ip().is_loopback(), *address))?,
        fingerprint: service.get_property_val_str(FINGERPRINT_KEY).map(String::from),
    })
}
