//! A UDP socket with large buffers, segmentation offload and the kernel's arrival times.

use std::{
    io::{self, IoSliceMut},
    net::{SocketAddr, UdpSocket},
    time::{Duration, Instant, SystemTime},
};

use quinn_proto::Transmit;
use quinn_udp::{RecvMeta, UdpSocketState};
use socket2::{Domain, SockRef, Type};

use super::{Packet, SendFailure, platform};

/// What we ask for. Most kernels grant much less, and the host then paces to fit.
const BUFFER_BYTES: usize = 4 << 20;
/// A batch must stay under UDP's 64 kB, or the kernel refuses all of it.
const MAX_BATCH: usize = 32;
/// Each holds one packet, or as many as the kernel has joined.
const READ_BUFFERS: usize = 16;
const READ_BUFFER_BYTES: usize = 1 << 16;
/// A packet that seems older than this shows that the wall clock was stepped.
const MAX_PACKET_AGE: Duration = Duration::from_millis(250);

pub(crate) struct Socket {
    pub udp: UdpSocket,
    /// Without this, packets are sent and read one at a time, by the plain calls.
    state: Option<UdpSocketState>,
    storage: Vec<u8>,
}

impl Socket {
    /// An IPv6 socket takes IPv4 too.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_recv_buffer_size(BUFFER_BYTES)?;
        socket.set_send_buffer_size(BUFFER_BYTES)?;
        platform::prepare_to_bind(&socket)?;
        socket.bind(&address.into())?;
        let udp = UdpSocket::from(socket);
        let state = platform::socket_state(&udp)?;
        Ok(Self { udp, state, storage: vec![0; READ_BUFFERS * READ_BUFFER_BYTES] })
    }

    /// The receive buffer that was really granted.
    pub fn receive_buffer_bytes(&self) -> io::Result<u32> {
        Ok(SockRef::from(&self.udp).recv_buffer_size()?.try_into().unwrap_or(u32::MAX))
    }

    pub fn may_fragment(&self) -> bool {
        self.state.as_ref().is_none_or(UdpSocketState::may_fragment)
    }

    pub fn max_batch(&self) -> usize {
        self.state.as_ref().map_or(1, |state| state.max_gso_segments().min(MAX_BATCH))
    }

    /// Packets go out unmarked, since the rate controller does not read congestion marks.
    pub fn send(&self, transmit: &Transmit, bytes: &[u8]) -> io::Result<()> {
        let transmit = quinn_udp::Transmit {
            destination: transmit.destination,
            ecn: None,
            contents: &bytes[..transmit.size],
            segment_size: transmit.segment_size,
            src_ip: transmit.src_ip,
        };
        match &self.state {
            Some(state) => state.try_send((&self.udp).into(), &transmit),
            None => self.udp.send_to(transmit.contents, transmit.destination).map(drop),
        }
    }

    /// Passes some waiting packets to `take`, with the time of reading, and returns whether there
    /// may be more.
    pub fn receive(&mut self, mut take: impl FnMut(Instant, Packet)) -> bool {
        let mut chunks = self.storage.chunks_mut(READ_BUFFER_BYTES);
        let mut buffers: [_; READ_BUFFERS] =
            std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); READ_BUFFERS];
        let read = match &self.state {
            Some(state) => state.recv((&self.udp).into(), &mut buffers, &mut metas),
            None => self.udp.recv_from(&mut buffers[0]).map(|(length, from)| {
                (metas[0].len, metas[0].stride, metas[0].addr) = (length, length, from);
                1
            }),
        };
        let Ok(count) = read else { return false };
        // The clocks are read in this order so that a pause between the two readings makes a packet
        // seem late. One that seemed early would spoil the minimum delay for a long time.
        let (wall, now) = (SystemTime::now(), Instant::now());
        for (meta, buffer) in metas.iter().zip(&buffers).take(count) {
            // The kernel's time is on the wall clock, which may have been stepped.
            let age = meta
                .timestamp
                .and_then(|stamp| wall.duration_since(SystemTime::UNIX_EPOCH + stamp).ok())
                .filter(|&age| age < MAX_PACKET_AGE);
            let arrived = age.and_then(|age| now.checked_sub(age)).unwrap_or(now);
            for bytes in buffer[..meta.len].chunks(meta.stride.max(1)) {
                take(
                    now,
                    Packet { from: meta.addr, to: meta.dst_ip, arrived, bytes: bytes.into() },
                );
            }
        }
        count == READ_BUFFERS.min(quinn_udp::BATCH_SIZE)
    }
}

/// What an error from [`Socket::send`] means.
pub(super) fn failure(error: &io::Error) -> SendFailure {
    if platform::is_too_large(error) { SendFailure::TooLarge } else { SendFailure::Other }
}
