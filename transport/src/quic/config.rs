//! How QUIC is set up for video.

use std::{
    any::Any,
    sync::Arc,
    time::{Duration, Instant},
};

use quinn_proto::{
    AckFrequencyConfig, ClientConfig, Endpoint, EndpointConfig, MtuDiscoveryConfig,
    RandomConnectionIdGenerator, ServerConfig, TransportConfig,
    congestion::{Controller, ControllerFactory},
};

use super::web::{ByAlpn, ShortLivedCertificate};
use crate::{
    channel::IDLE_TIMEOUT,
    trust::{Identity, tls},
};

/// What QUIC holds of all streams together in each direction.
const CONNECTION_WINDOW: u32 = 64 << 10;
/// What one stream may have in flight. It bounds the queue that a long message builds on a slow
/// path, where a key would wait behind it, and leaves the control stream room.
const STREAM_WINDOW: u32 = 16 << 10;
/// A browser opens three streams for HTTP/3 and one for long messages, and may add some that mean
/// nothing, to keep servers tolerant (RFC 9114, section 6.2.3).
const BROWSER_UNIDIRECTIONAL_STREAMS: u8 = 8;
/// Room for one batch of datagrams.
pub(super) const DATAGRAM_BUFFER: usize = 256 << 10;

/// A congestion controller for QUIC that never limits anything. QUIC's usual ones count every loss
/// as congestion, and back off for seconds after an outage. Our sender's rate control and pacer
/// take their place, and [`STREAM_WINDOW`] bounds the streams.
#[derive(Clone, Copy)]
struct OpenWindow;

impl Controller for OpenWindow {
    fn on_congestion_event(&mut self, _: Instant, _: Instant, _: bool, _: u64) {}

    fn on_mtu_update(&mut self, _: u16) {}

    /// With a window above 2^32, quinn also turns off its own pacing.
    fn window(&self) -> u64 {
        1 << 40
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(*self)
    }

    fn initial_window(&self) -> u64 {
        self.window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

impl ControllerFactory for OpenWindow {
    fn build(self: Arc<Self>, _: Instant, _: u16) -> Box<dyn Controller> {
        Box::new(*self)
    }
}

fn transport(streams_from_peer: u8) -> TransportConfig {
    // Feedback reports on video, so QUIC's acknowledgements can be few.
    let mut acknowledgements = AckFrequencyConfig::default();
    acknowledgements
        .ack_eliciting_threshold(31u8.into())
        .max_ack_delay(Some(Duration::from_millis(20)));
    let mut config = TransportConfig::default();
    config
        .congestion_controller_factory(Arc::new(OpenWindow))
        .ack_frequency_config(Some(acknowledgements))
        .initial_rtt(Duration::from_millis(40))
        .max_idle_timeout(IDLE_TIMEOUT.try_into().ok())
        .max_concurrent_bidi_streams(streams_from_peer.into())
        .max_concurrent_uni_streams(1u8.into())
        .stream_receive_window(STREAM_WINDOW.into())
        .receive_window(CONNECTION_WINDOW.into())
        .send_window(CONNECTION_WINDOW.into())
        .datagram_receive_buffer_size(Some(CONNECTION_WINDOW as usize))
        .datagram_send_buffer_size(DATAGRAM_BUFFER);
    config
}

fn endpoint_config(id_bytes: usize, seed: Option<u64>) -> EndpointConfig {
    let mut config = EndpointConfig::default();
    config
        .cid_generator(move || Box::new(RandomConnectionIdGenerator::new(id_bytes)))
        .rng_seed(seed.map(|seed| std::array::from_fn(|at| seed.to_le_bytes()[at % 8])));
    config
}

/// With a certificate for them, the host takes browsers too.
pub(crate) fn server_config(
    identity: &Identity,
    for_browsers: Option<&ShortLivedCertificate>,
) -> ServerConfig {
    // Heavy loss can be mistaken for a path that has shrunk, so look again soon.
    let mut discovery = MtuDiscoveryConfig::default();
    discovery.black_hole_cooldown(Duration::from_secs(1)).interval(Duration::from_secs(10));
    let mut transport = transport(1);
    transport.mtu_discovery_config(Some(discovery));
    let native = tls::host_config(identity);
    let mut server = match for_browsers {
        None => ServerConfig::with_crypto(native),
        Some(certificate) => {
            // The session's request has a stream beside the control stream.
            transport
                .max_concurrent_bidi_streams(2u8.into())
                .max_concurrent_uni_streams(BROWSER_UNIDIRECTIONAL_STREAMS.into());
            ServerConfig::with_crypto(Arc::new(ByAlpn { native, web: certificate.tls.clone() }))
        }
    };
    server.transport_config(Arc::new(transport));
    server
}

/// `seed` makes a simulation repeatable. Path MTU discovery needs a socket that does not fragment.
pub(crate) fn host_endpoint(
    identity: &Identity,
    discover_mtu: bool,
    seed: Option<u64>,
) -> Endpoint {
    let server = server_config(identity, None);
    let mut config = endpoint_config(8, seed);
    config.reset_key(Arc::new(identity.reset_key()));
    Endpoint::new(Arc::new(config), Some(Arc::new(server)), discover_mtu, None)
}

/// A player has a socket to itself, so the packets of video need no connection ID.
pub(crate) fn player_endpoint(identity: &Identity, seed: Option<u64>) -> (Endpoint, ClientConfig) {
    let mut client = ClientConfig::new(tls::player_config(identity));
    client.transport_config(Arc::new(transport(0)));
    (Endpoint::new(Arc::new(endpoint_config(0, seed)), None, false, None), client)
}
