//! Putting sound packets in the order in which the browser's Opus decoder must get them.

use bytes::Bytes;
use ondine_stream::sound::{ChannelLayout, Packet};

/// A packet that describes 5 ms of stereo and holds no data. It makes a decoder conceal that much
/// (RFC 6716, section 3.2.1), for which WebCodecs has no call of its own.
const LOST_PACKET: &[u8] = &[0xec];

#[derive(Default)]
pub struct Sequencer {
    expected: Option<u32>,
}

impl Sequencer {
    /// The Opus packets to decode now that `datagram` has come.
    pub fn accept(&mut self, datagram: &Bytes) -> Vec<Bytes> {
        let packet = Packet::parse(datagram).ok().filter(|it| it.layout == ChannelLayout::Stereo);
        let Some(packet) = packet else { return Vec::new() };
        let Some(gap) = packet.gap_before(self.expected) else { return Vec::new() };
        self.expected = Some(packet.number.wrapping_add(1));
        let lost = (0..gap).map(|_| Bytes::from_static(LOST_PACKET));
        lost.chain([datagram.slice_ref(packet.opus)]).collect()
    }
}
