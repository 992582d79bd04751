//! Calls on the user's D-Bus, each bounded in time.

use std::time::Duration;

use ashpd::zbus::export::serde::Serialize;
use ashpd::zbus::wire::Type;
use ashpd::zbus::{self, Connection, Message, block_on, connection};

/// Enough for a service that the call itself has to start. A host that is quitting may wait this long.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// A new connection. Services take back what they granted to it when its last clone is dropped.
pub fn connect() -> zbus::Result<Connection> {
    block_on(async { connection::Builder::session().method_timeout(CALL_TIMEOUT).build().await })
}

/// Calls a method of `service`, which by convention also names its object and its interface.
pub fn call(
    bus: &Connection,
    service: &str,
    method: &str,
    arguments: &(impl Serialize + Type),
) -> zbus::Result<Message> {
    let path = format!("/{}", service.replace('.', "/"));
    block_on(bus.call_method(Some(service), path.as_str(), Some(service), method, arguments))
}
