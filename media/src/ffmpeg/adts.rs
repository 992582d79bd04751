//! The ADTS header (ISO/IEC 14496-3) that AAC repeats in each packet of a transport stream.
//!
//! Matroska says the same once, in the track's header. FFmpeg's muxer can move it there, but only by
//! going back to the header at the end, which a pipe or a killed job never does.

/// What a header says about the sound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Setup {
    object_type: u8,
    rate_index: u8,
    /// Zero for a layout that has no number, and is described in the packet.
    channels: u8,
}

impl Setup {
    /// The header of `packet`, if it has one, and the frame that follows it.
    pub fn split(packet: &[u8]) -> Option<(Self, &[u8])> {
        let &[0xff, flags @ 0xf0..=0xff, first, second] = packet.first_chunk()? else {
            return None;
        };
        let setup = Self {
            object_type: (first >> 6) + 1,
            rate_index: first >> 2 & 0xf,
            channels: (first & 1) << 2 | second >> 6,
        };
        let has_checksum = flags & 1 == 0;
        Some((setup, packet.get(if has_checksum { 9 } else { 7 }..)?))
    }

    /// The AudioSpecificConfig that says the same, unless the layout has no number.
    pub fn config(self) -> Option<[u8; 2]> {
        let [object_type, rate_index, channels] =
            [self.object_type, self.rate_index, self.channels].map(u16::from);
        (channels > 0)
            .then_some((object_type << 11 | rate_index << 7 | channels << 3).to_be_bytes())
    }

    /// Whether a decoder that was set up for this plays `other`. They follow a change between mono
    /// and stereo by themselves.
    pub fn plays(self, other: Self) -> bool {
        let stereo = |setup: Self| Self { channels: setup.channels.max(2), ..setup };
        stereo(self) == stereo(other)
    }
}
