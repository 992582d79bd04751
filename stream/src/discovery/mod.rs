//! Finding hosts on the local network, by mDNS. It needs no help from the system's resolver.

mod announce;
mod browse;
mod names;

use std::time::Duration;

pub use mdns_sd::Error;
use mdns_sd::ServiceDaemon;

pub use self::announce::{Announcement, announce_host};
pub use self::browse::{Browser, DiscoveredHost, browse};
pub use self::names::{ListedHost, connect, list};

const SERVICE: &str = "_ondine._udp.local.";
/// The keys of the service's TXT record.
const NAME_KEY: &str = "name";
const FINGERPRINT_KEY: &str = "fingerprint";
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
