//! Lost packets in an MPEG transport stream (ITU-T H.222.0), found by their continuity counters.
//!
//! FFmpeg flags these too, but it raises the same flag wherever two whole recordings meet, and none
//! for a file that ends in the middle of a packet.

use std::collections::HashMap;

use super::{Damage, Findings};

pub const SYNC: u8 = 0x47;
const PACKET_BYTES: usize = 188;
/// The distance between packets: alone, after Blu-ray's timestamp, and before DVB's parity.
const STRIDES: [usize; 3] = [PACKET_BYTES, 192, 204];
/// This many sync bytes at one stride are not chance.
const PROOF: usize = 4;
/// The packet identifier of the programme association table, with which a recording starts.
const PROGRAMME_TABLE: u16 = 0;

/// An audio or video stream.
struct Elementary {
    counter: u8,
    /// Whether the programme association table has come since its last packet.
    after_table: bool,
}

/// Follows a transport stream's bytes in order.
#[derive(Default)]
pub struct TransportStream {
    pub(super) findings: Findings,
    /// The bytes that are not yet a whole packet, and the offset of the first.
    pending: Vec<u8>,
    offset: u64,
    stride: Option<usize>,
    was_in_sync: bool,
    streams: HashMap<u16, Elementary>,
}

impl TransportStream {
    pub fn position(&self) -> u64 {
        self.offset + self.pending.len() as u64
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let mut rest = &pending[..];
        while rest.len() >= self.stride.unwrap_or(PROOF * STRIDES[2]) {
            let step = match self.stride {
                Some(stride) if rest[0] == SYNC => {
                    self.read_packet(rest.first_chunk().expect("a stride holds a packet"));
                    stride
                }
                Some(_) => {
                    self.stride = None;
                    0
                }
                None => self.find_sync(rest),
            };
            (rest, self.offset) = (&rest[step..], self.offset + step as u64);
        }
        self.pending = rest.into();
    }

    /// Whether a file that ends here is cut short.
    pub(super) fn is_cut(&self) -> bool {
        let is_packet = self.stride.is_some() && self.pending.first() == Some(&SYNC);
        is_packet && self.pending.len() < PACKET_BYTES
    }

    /// Looks for packets at the start of `bytes`, and says how many bytes to skip.
    fn find_sync(&mut self, bytes: &[u8]) -> usize {
        let repeats = |stride: &usize| (0..PROOF).all(|index| bytes[index * stride] == SYNC);
        self.stride = STRIDES.into_iter().find(repeats);
        // A recording may start in mid-packet, and end with padding.
        if self.stride.is_some() && std::mem::replace(&mut self.was_in_sync, true) {
            self.findings.add(Damage::Structure, self.offset);
        }
        self.stride.is_none().into()
    }

    fn read_packet(&mut self, packet: &[u8; PACKET_BYTES]) {
        let identifier = u16::from_be_bytes([packet[1], packet[2]]) & 0x1fff;
        let (has_error, starts_unit) = (packet[1] & 0x80 != 0, packet[1] & 0x40 != 0);
        let (has_adaptation, has_payload) = (packet[3] & 0x20 != 0, packet[3] & 0x10 != 0);
        let counter = packet[3] & 0xf;
        let payload_start = if has_adaptation { 5 + usize::from(packet[4]) } else { 4 };
        let declares_break = payload_start > 5 && packet[5] & 0x80 != 0;
        let is_scrambled = packet[3] & 0xc0 != 0;
        let payload = packet.get(payload_start..).filter(|_| !is_scrambled);
        if identifier == PROGRAMME_TABLE {
            self.streams.values_mut().for_each(|stream| stream.after_table = true);
        }
        if let Some(last) = self.streams.get(&identifier) {
            // A packet may be sent twice.
            let follows = counter.wrapping_sub(last.counter) & 0xf <= 1;
            let starts_recording = starts_unit && last.after_table && counter == 0;
            if has_error || has_payload && !(follows || declares_break || starts_recording) {
                self.findings.add(Damage::LostPackets, self.offset);
            }
            // FFmpeg skips a frame whose header lacks its start code.
            let lacks_start_code =
                matches!(payload, Some(&[a, b, c, ..]) if [a, b, c] != [0, 0, 1]);
            if starts_unit && has_payload && lacks_start_code {
                // The next recording may have another use for the identifier.
                if !starts_recording {
                    self.findings.add(Damage::Structure, self.offset);
                }
                self.streams.remove(&identifier);
                return;
            }
        } else if !starts_unit || !is_audio_or_video(payload) {
            return;
        }
        if has_payload {
            self.streams.insert(identifier, Elementary { counter, after_table: false });
        }
    }
}

/// Whether a payload starts a packetised elementary stream of MPEG audio or video, or a private one.
fn is_audio_or_video(payload: Option<&[u8]>) -> bool {
    matches!(payload, Some([0, 0, 1, 0xc0..=0xef | 0xbd | 0xfd, ..]))
}
