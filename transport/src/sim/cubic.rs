//! An endless download under quinn's own CUBIC, to compete with.

use std::{net::SocketAddr, sync::Arc, time::Instant};

use quinn_proto::{
    ClientConfig, Connection, ConnectionHandle, DatagramEvent, Dir, Endpoint, EndpointConfig,
    ServerConfig, StreamId, Transmit, TransportConfig, congestion::CubicConfig,
};

use crate::{
    Keystore,
    quic::{Node, Packet},
    trust::tls,
};

/// Either end. The server sends.
pub(super) struct Download {
    endpoint: Endpoint,
    connection: Option<(ConnectionHandle, Connection)>,
    stream: Option<StreamId>,
}

impl Download {
    pub fn pair(now: Instant, keystore: &Keystore, server: SocketAddr) -> [Self; 2] {
        let mut transport = TransportConfig::default();
        transport
            .congestion_controller_factory(Arc::new(CubicConfig::default()))
            .initial_mtu(1452)
            .stream_receive_window((64u32 << 20).into())
            .send_window(16 << 20);
        let transport = Arc::new(transport);
        let mut serving = ServerConfig::with_crypto(tls::host_config(keystore.identity()));
        serving.transport_config(transport.clone());
        let mut asking = ClientConfig::new(tls::player_config(keystore.identity()));
        asking.transport_config(transport);
        let mut ends = [Some(Arc::new(serving)), None].map(|serving| Self {
            endpoint: Endpoint::new(
                Arc::new(EndpointConfig::default()),
                serving,
                false,
                Some([0; 32]),
            ),
            connection: None,
            stream: None,
        });
        ends[1].connection = ends[1].endpoint.connect(now, asking, server, tls::SERVER_NAME).ok();
        ends
    }
}

impl Node for Download {
    fn receive(&mut self, now: Instant, packet: Packet) {
        let reply = &mut Vec::new();
        let event = self.endpoint.handle(now, packet.from, None, None, packet.bytes, reply);
        match (event, &mut self.connection) {
            (Some(DatagramEvent::ConnectionEvent(_, event)), Some((_, connection))) => {
                connection.handle_event(event);
            }
            (Some(DatagramEvent::NewConnection(incoming)), _) => {
                self.connection = self.endpoint.accept(incoming, now, reply, None).ok();
            }
            _ => {}
        }
    }

    fn advance(&mut self, now: Instant) {
        let Some((handle, connection)) = &mut self.connection else { return };
        connection.handle_timeout(now);
        while let Some(event) = connection.poll_endpoint_events() {
            if let Some(reply) = self.endpoint.handle_event(*handle, event) {
                connection.handle_event(reply);
            }
        }
        while connection.poll().is_some() {}
        let is_server = connection.side().is_server();
        if self.stream.is_none() && !connection.is_handshaking() {
            let mut streams = connection.streams();
            self.stream = if is_server { streams.open(Dir::Uni) } else { streams.accept(Dir::Uni) };
        }
        let Some(stream) = self.stream else { return };
        if is_server {
            static ZEROS: [u8; 1 << 20] = [0; 1 << 20];
            let chunk = || [bytes::Bytes::from_static(&ZEROS)];
            while connection.send_stream(stream).write_chunks(&mut chunk()).is_ok() {}
        } else if let Ok(mut chunks) = connection.recv_stream(stream).read(false) {
            while let Ok(Some(_)) = chunks.next(usize::MAX) {}
            let _ = chunks.finalize();
        }
    }

    fn poll_transmit(
        &mut self,
        now: Instant,
        max: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        self.connection.as_mut()?.1.poll_transmit(now, max, buffer)
    }

    fn next_wake(&mut self) -> Option<Instant> {
        self.connection.as_mut()?.1.poll_timeout()
    }
}
