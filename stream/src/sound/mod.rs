//! Sound, as Opus packets of 5 ms that each travel in a datagram.

mod buffer;
#[cfg(feature = "opus")]
mod opus;

#[cfg(feature = "opus")]
pub use ::opus::Error;
use bytes::{Buf, BufMut};

pub use self::buffer::DriftBuffer;
#[cfg(feature = "opus")]
pub use self::opus::{Decoder, Encoder};
use crate::Malformed;

/// Samples a second in each channel.
pub const RATE: u32 = 48_000;
/// Samples of each channel in one packet.
pub const PACKET_SAMPLES: usize = 240;
/// How many samples to exchange with a sound device at a time. PipeWire rounds a request down to a
/// power of two, so asking for a packet's worth would give only 128.
pub const DEVICE_SAMPLES: u32 = 256;
/// How many lost packets in a row are concealed. Past these 20 ms, a guess sounds worse than silence.
pub const MOST_CONCEALED: u32 = 4;
/// A packet further behind than this was not merely reordered: the sender has started counting again.
const MOST_REORDERED: u32 = 50;

/// The channels of a stream, interleaved in the order given. On the wire it is their count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelLayout {
    /// Left and right.
    Stereo = 2,
    /// Front left and right, rear left and right, centre and bass: ALSA's order for 5.1.
    Surround = 6,
}

impl ChannelLayout {
    /// The number of channels.
    pub const fn channels(self) -> usize {
        self as usize
    }

    pub(crate) fn parse(channels: u8) -> Result<Self, Malformed> {
        [Self::Stereo, Self::Surround]
            .into_iter()
            .find(|&layout| layout as u8 == channels)
            .ok_or(Malformed::OutOfRange { field: "channels", value: channels.into() })
    }
}

/// Five milliseconds of sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    /// The channels that it holds.
    pub layout: ChannelLayout,
    /// Counts up by one a packet, and wraps.
    pub number: u32,
    /// One Opus multistream packet.
    pub opus: &'a [u8],
}

impl<'a> Packet<'a> {
    /// The packet as it travels.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = vec![self.layout as u8];
        out.put_u32(self.number);
        out.put_slice(self.opus);
        out
    }

    /// How many packets to conceal before this one, given the number that was `expected`. None means
    /// that it comes too late to be played.
    pub fn gap_before(&self, expected: Option<u32>) -> Option<u32> {
        let missing = self.number.wrapping_sub(expected.unwrap_or(self.number));
        let is_late = (1..=MOST_REORDERED).contains(&missing.wrapping_neg());
        (!is_late).then_some(missing.min(MOST_CONCEALED))
    }

    /// Reads a packet's header.
    pub fn parse(mut bytes: &'a [u8]) -> Result<Self, Malformed> {
        let layout = ChannelLayout::parse(bytes.try_get_u8()?)?;
        Ok(Self { layout, number: bytes.try_get_u32()?, opus: bytes })
    }
}
