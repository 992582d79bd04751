//! The native player's handle.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    ops::ControlFlow,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use bytes::Bytes;

use super::{
    address,
    lookup::{self, HostQuery},
    node::{self, PlayerNode},
};
use crate::{
    Error, Keystore, LeadingBytes, LinkStats, Pin, ReceivedFrame, Result, State, erasure,
    quic::{driver::Driver, socket::Socket},
};

/// Where to play from, and as whom.
#[derive(Clone, Debug)]
pub struct PlayerConfig {
    /// `HOST`, `HOST:PORT`, an IPv6 address, `[ADDRESS]:PORT`, or a paired host's fingerprint.
    pub host: String,
    /// The player's identity and its paired hosts.
    pub keystore: Keystore,
    /// What the host calls this player.
    pub name: String,
    /// Used, once, if the two are not paired yet.
    pub pin: Option<Pin>,
}

/// Receives a stream on a thread of its own. Dropping the last clone tells the host.
#[derive(Clone)]
pub struct Player {
    driver: Arc<Driver<PlayerNode>>,
}

impl Player {
    /// Looks the host up and starts connecting, to all its addresses at once.
    /// A paired host's name also leads to where that host last was, and never to another paired host.
    pub fn connect(config: PlayerConfig) -> Result<Self> {
        Self::connect_with(config, |_| Vec::new())
    }

    /// The same, with a further way to find a name, such as mDNS. It may take a few seconds.
    pub fn connect_with(
        config: PlayerConfig,
        look_up: fn(&HostQuery) -> Vec<SocketAddr>,
    ) -> Result<Self> {
        let query = HostQuery::new(&config.host, &config.keystore)?;
        let paired = query.as_ref().and_then(|query| query.paired.clone());
        let typed = query.as_ref().map_or(config.host.clone(), HostQuery::for_resolver);
        let look_further = move || query.as_ref().map(look_up).unwrap_or_default();
        let addresses = match paired.as_ref().and_then(|peer| peer.address) {
            Some(address) => vec![address],
            None => address::resolve(&typed).or_else(|error| {
                Some(look_further()).filter(|found| !found.is_empty()).ok_or(error)
            })?,
        };
        let (socket, is_ipv6) = bind_for(&addresses).map_err(Error::System)?;
        let addresses = address::fit(addresses, is_ipv6);
        let buffer_bytes = socket.receive_buffer_bytes().map_err(Error::System)?;
        erasure::warm_up();
        let mut node = PlayerNode::new(Instant::now(), config, addresses, buffer_bytes, None);
        if let Some(host) = paired {
            node.accept_only(host);
        }
        let driver = Driver::start(node, socket).map_err(Error::System)?;
        let lookups: [Box<dyn Fn() -> _ + Send>; node::LOOKUPS] = [
            Box::new(move || address::resolve(&typed).unwrap_or_default()),
            Box::new(look_further),
        ];
        for (source, look_up) in lookups.into_iter().enumerate() {
            let shared = Arc::downgrade(&driver.shared);
            thread::Builder::new()
                .name("ondine-lookup".into())
                .spawn(move || lookup::refresh(&shared, source, is_ipv6, look_up))
                .map_err(Error::System)?;
        }
        Ok(Self { driver: Arc::new(driver) })
    }

    #[cfg(feature = "sim")]
    pub(crate) fn processor_time(&self) -> Option<Duration> {
        self.driver.shared.processor_time()
    }

    /// The present state.
    pub fn state(&self) -> State {
        self.driver.shared.lock().state().clone()
    }

    /// Waits until the state differs from `seen`, and returns it in any case.
    pub fn wait_state(&self, seen: &State, timeout: Duration) -> State {
        let other = |node: &mut PlayerNode| (node.state() != seen).then(|| node.state().clone());
        self.driver.shared.wait(timeout, other).unwrap_or_else(|| seen.clone())
    }

    /// How many times the host has admitted this player. Each is a new connection, on which the host
    /// remembers nothing that it was told before.
    pub fn connection_number(&self) -> u64 {
        self.driver.shared.lock().protocol.connection_number
    }

    /// Whether the host said that it was quitting, and has not come back.
    pub fn host_has_quit(&self) -> bool {
        self.driver.shared.lock().protocol.host_has_quit
    }

    /// Tries again with this PIN, after [`State::NeedsPin`] or a refusal.
    pub fn enter_pin(&self, pin: Pin) {
        self.driver.shared.change(|node, now| node.protocol.enter_pin(now, pin));
    }

    /// Waits for the newest frame. Within a connection, frame numbers only rise.
    pub fn next_frame(&self, timeout: Duration) -> Option<ReceivedFrame> {
        self.driver.shared.wait(timeout, |node| node.protocol.inbox.frame.take())
    }

    /// The same, and meanwhile gives `prepare` the start of the frame that is arriving, piece by piece.
    pub fn next_frame_with(
        &self,
        timeout: Duration,
        mut prepare: impl FnMut(&LeadingBytes),
    ) -> Option<ReceivedFrame> {
        let start = Instant::now();
        loop {
            let left = timeout.saturating_sub(start.elapsed());
            let next =
                self.driver.shared.wait(left, |node| match node.protocol.inbox.frame.take() {
                    Some(frame) => Some(ControlFlow::Break(frame)),
                    None if left.is_zero() => None,
                    None => node.protocol.take_leading_bytes().map(ControlFlow::Continue),
                });
            match next? {
                ControlFlow::Break(frame) => return Some(frame),
                ControlFlow::Continue(leading) => prepare(&leading),
            }
        }
    }

    /// Tells the host that this frame was decoded whole.
    pub fn confirm(&self, frame: &ReceivedFrame) {
        self.driver.shared.change(|node, now| node.confirm(now, frame));
    }

    /// Waits for the next audio packet. Only the newest 64 are kept.
    pub fn next_audio(&self, timeout: Duration) -> Option<Bytes> {
        self.driver.shared.wait(timeout, |node| node.protocol.inbox.audio.pop_front())
    }

    /// Waits for the host's next message. Only the newest 4096 are kept.
    pub fn next_message(&self, timeout: Duration) -> Option<Bytes> {
        self.driver.shared.wait(timeout, |node| node.protocol.messages.pop_front())
    }

    /// Sends a message reliably and in order, for as long as this connection lasts.
    pub fn send_message(&self, message: &[u8]) -> Result<()> {
        self.driver.shared.change(|node, _| node.protocol.admitted()?.send_message(message))
    }

    /// Sends a long message, as [`Session::send_bulk`](crate::Session::send_bulk) does.
    pub fn send_bulk(&self, topic: u8, message: &[u8]) -> Result<()> {
        self.driver.shared.change(|node, _| node.protocol.admitted()?.bulk.send(topic, message))
    }

    /// Sends a packet once. It may be lost or overtaken.
    pub fn send_audio(&self, packet: &[u8]) -> Result<()> {
        self.driver.shared.change(|node, _| node.protocol.send_audio(packet))
    }

    /// How the link is doing.
    pub fn stats(&self) -> LinkStats {
        self.driver.shared.lock().protocol.inbox.stats
    }
}

/// One socket for all the addresses, and whether it is an IPv6 socket.
fn bind_for(addresses: &[SocketAddr]) -> std::io::Result<(Socket, bool)> {
    if addresses.iter().any(SocketAddr::is_ipv6) {
        let socket = Socket::bind((Ipv6Addr::UNSPECIFIED, 0).into());
        // A machine without IPv6 can still use the other addresses.
        if socket.is_ok() || addresses.iter().all(SocketAddr::is_ipv6) {
            return Ok((socket?, true));
        }
    }
    Ok((Socket::bind((Ipv4Addr::UNSPECIFIED, 0).into())?, false))
}
