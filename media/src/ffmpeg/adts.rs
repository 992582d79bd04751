//! The ADTS header (ISO/IEC 14496-3) that AAC repeats in each packet of a transport stream.
//!
//! Matroska holds the same facts once, in the track's header. FFmpeg's muxer can move them there,
//! but it does so by rewriting the header when the file is finished. That never happens in a pipe
//! or when the job is killed, so we do it before the header is written.

const HEADER_BYTES: usize = 7;
const CHECKSUM_BYTES: usize = 2;

/// What a header says about the sound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AudioConfig {
    object_type: u8,
    rate_index: u8,
    /// Zero for a layout that has no number, and is described in the packet.
    channels: u8,
}

impl AudioConfig {
    /// The header of `packet`, if it has one, and the frame that follows it.
    pub fn split(packet: &[u8]) -> Option<(Self, &[u8])> {
        let &[0xff, flags @ 0xf0..=0xff, first, second] = packet.first_chunk()? else {
            return None;
        };
        let config = Self {
            object_type: (first >> 6) + 1,
            rate_index: first >> 2 & 0xf,
            channels: (first & 1) << 2 | second >> 6,
        };
        let has_checksum = flags & 1 == 0;
        Some((config, packet.get(HEADER_BYTES + if has_checksum { CHECKSUM_BYTES } else { 0 }..)?))
    }

    /// The same facts as an AudioSpecificConfig, which Matroska's track header holds. There is none
    /// for a channel layout that has no number.
    pub fn to_bytes(self) -> Option<[u8; 2]> {
        let [object_type, rate_index, channels] =
            [self.object_type, self.rate_index, self.channels].map(u16::from);
        (channels > 0)
            .then_some((object_type << 11 | rate_index << 7 | channels << 3).to_be_bytes())
    }

    /// Whether a decoder that was set up with this configuration can decode frames that have
    /// `other`. Decoders follow a change between mono and stereo by themselves.
    pub fn can_decode(self, other: Self) -> bool {
        let stereo = |config: Self| Self { channels: config.channels.max(2), ..config };
        stereo(self) == stereo(other)
    }
}
