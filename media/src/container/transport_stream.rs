//! Lost packets in an MPEG transport stream (ITU-T H.222.0), found by their continuity counters.
//!
//! FFmpeg marks such packets as corrupt too, but that mark cannot be used. It also appears wherever
//! two intact recordings were joined, and it does not appear when a file ends in the middle of a
//! packet.

use std::collections::HashMap;

use super::{Damage, Findings};

pub const SYNC: u8 = 0x47;
const PACKET_BYTES: usize = 188;
/// The distances at which packets repeat: plain, with Blu-ray's timestamp before each, and with
/// DVB's parity after each.
const STRIDES: [usize; 3] = [PACKET_BYTES, 192, 204];
/// This many sync bytes at a regular distance are taken to be the starts of packets.
const SYNC_BYTES_NEEDED: usize = 4;
/// The packet identifier of the programme association table, with which a recording starts.
const PAT_PID: u16 = 0;

/// An audio or video stream.
struct ElementaryStream {
    counter: u8,
    /// Whether the programme association table has come since its last packet.
    after_table: bool,
}

/// The fields of a transport packet (H.222.0, section 2.4.3.2).
struct Packet<'a> {
    /// `PID`.
    identifier: u16,
    /// `transport_error_indicator`.
    has_error: bool,
    /// `payload_unit_start_indicator`.
    starts_unit: bool,
    has_payload: bool,
    /// `continuity_counter`, which has four bits.
    counter: u8,
    /// The adaptation field's `discontinuity_indicator`, which allows the counter to jump.
    declares_break: bool,
    /// `None` if it is scrambled, or the adaptation field overruns the packet.
    payload: Option<&'a [u8]>,
}

impl<'a> Packet<'a> {
    fn parse(bytes: &'a [u8; PACKET_BYTES]) -> Self {
        let (is_scrambled, has_adaptation) = (bytes[3] & 0xc0 != 0, bytes[3] & 0x20 != 0);
        // The adaptation field follows the header's four bytes, and starts with its length.
        let payload_start = if has_adaptation { 5 + usize::from(bytes[4]) } else { 4 };
        Self {
            identifier: u16::from_be_bytes([bytes[1], bytes[2]]) & 0x1fff,
            has_error: bytes[1] & 0x80 != 0,
            starts_unit: bytes[1] & 0x40 != 0,
            has_payload: bytes[3] & 0x10 != 0,
            counter: bytes[3] & 0xf,
            declares_break: payload_start > 5 && bytes[5] & 0x80 != 0,
            payload: bytes.get(payload_start..).filter(|_| !is_scrambled),
        }
    }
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
    streams: HashMap<u16, ElementaryStream>,
}

impl TransportStream {
    pub fn position(&self) -> u64 {
        self.offset + self.pending.len() as u64
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let mut rest = &pending[..];
        while rest.len() >= self.stride.unwrap_or(SYNC_BYTES_NEEDED * STRIDES[2]) {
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
        let repeats =
            |stride: &usize| (0..SYNC_BYTES_NEEDED).all(|index| bytes[index * stride] == SYNC);
        self.stride = STRIDES.into_iter().find(repeats);
        // Finding the sync for the first time is normal, since a recording may start in mid-packet,
        // and so is losing it in padding at the end. Only finding it a second time shows damage.
        if self.stride.is_some() && std::mem::replace(&mut self.was_in_sync, true) {
            self.findings.add(Damage::Structure, self.offset);
        }
        self.stride.is_none().into()
    }

    fn read_packet(&mut self, packet: &[u8; PACKET_BYTES]) {
        let Packet {
            identifier,
            has_error,
            starts_unit,
            has_payload,
            counter,
            declares_break,
            payload,
        } = Packet::parse(packet);
        if identifier == PAT_PID {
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
            self.streams.insert(identifier, ElementaryStream { counter, after_table: false });
        }
    }
}

/// Whether a payload starts a packetised elementary stream of MPEG audio or video, or a private
/// one.
fn is_audio_or_video(payload: Option<&[u8]>) -> bool {
    matches!(payload, Some([0, 0, 1, 0xc0..=0xef | 0xbd | 0xfd, ..]))
}
