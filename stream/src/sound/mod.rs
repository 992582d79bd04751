//! Sound, as Opus packets of 5 ms that each travel in a datagram.

#[cfg(feature = "opus")]
mod opus;

#[cfg(feature = "opus")]
pub use ::opus::Error;
use bytes::{Buf, BufMut};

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

    /// Reads a packet's header.
    pub fn parse(mut bytes: &'a [u8]) -> Result<Self, Malformed> {
        let layout = ChannelLayout::parse(bytes.try_get_u8()?)?;
        Ok(Self { layout, number: bytes.try_get_u32()?, opus: bytes })
    }
}
