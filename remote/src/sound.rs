//! Sound as Opus packets of 5 ms: a byte for the speakers, a 32-bit number, then the Opus data.

use opus::{Application, Bitrate, MSDecoder, MSEncoder};
use serde::{Deserialize, Serialize};

pub use opus::Error;

/// Samples a second in each channel.
pub const RATE: u32 = 48_000;
/// Samples of each channel in one packet.
pub const PACKET_SAMPLES: usize = 240;
/// What to ask of a sound device at a time. PipeWire would round a packet's worth down to half.
pub const DEVICE_SAMPLES: u32 = 256;
/// Short packets code less well than Opus's usual 20 ms, and next to the video this is nothing.
const BITS_A_SECOND_A_CHANNEL: i32 = 96_000;
const HEADER_BYTES: usize = 5;
/// Fits the smallest datagram that QUIC allows.
const MAX_PACKET_BYTES: usize = 1000;

/// The channels of a stream, interleaved in the order given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Speakers {
    /// Left and right.
    Stereo = 2,
    /// Front left and right, rear left and right, centre and bass: ALSA's order for 5.1.
    Surround = 6,
}

impl Speakers {
    /// The number of channels.
    pub const fn channels(self) -> usize {
        self as usize
    }

    /// Opus's streams, how many of them are pairs, and each channel's place among them.
    const fn streams(self) -> (u8, u8, &'static [u8]) {
        match self {
            Self::Stereo => (1, 1, &[0, 1]),
            Self::Surround => (4, 2, &[0, 1, 2, 3, 4, 5]),
        }
    }
}

/// Turns samples into packets.
pub struct Packer {
    speakers: Speakers,
    opus: MSEncoder,
    pending: Vec<f32>,
    number: u32,
}

impl Packer {
    /// A packer whose first packet is number 0.
    pub fn new(speakers: Speakers) -> Result<Self, Error> {
        let (streams, pairs, mapping) = speakers.streams();
        let mut opus = MSEncoder::new(RATE, streams, pairs, mapping, Application::LowDelay)?;
        opus.set_bitrate(Bitrate::Bits(BITS_A_SECOND_A_CHANNEL * speakers as i32))?;
        Ok(Self { speakers, opus, pending: Vec::new(), number: 0 })
    }

    /// Takes any number of interleaved samples, and calls `send` with each packet that they complete.
    pub fn push(&mut self, samples: &[f32], mut send: impl FnMut(&[u8])) -> Result<(), Error> {
        self.pending.extend_from_slice(samples);
        let packet_length = PACKET_SAMPLES * self.speakers.channels();
        let mut packet = [0; MAX_PACKET_BYTES];
        packet[0] = self.speakers as u8;
        for samples in self.pending.chunks_exact(packet_length) {
            packet[1..HEADER_BYTES].copy_from_slice(&self.number.to_le_bytes());
            let length = self.opus.encode_float(samples, &mut packet[HEADER_BYTES..])?;
            send(&packet[..HEADER_BYTES + length]);
            self.number = self.number.wrapping_add(1);
        }
        self.pending.drain(..self.pending.len() / packet_length * packet_length);
        Ok(())
    }
}

/// A received packet.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// The channels that it holds.
    pub speakers: Speakers,
    /// Counts up by one a packet, and wraps.
    pub number: u32,
    opus: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Reads a packet's header.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&[channels, number @ ..], opus) = bytes.split_first_chunk::<HEADER_BYTES>()?;
        let known = [Speakers::Stereo, Speakers::Surround];
        let speakers = known.into_iter().find(|&speakers| speakers as u8 == channels)?;
        Some(Self { speakers, number: u32::from_le_bytes(number), opus })
    }
}

/// Turns packets into samples.
pub struct Unpacker {
    opus: MSDecoder,
    samples: Vec<f32>,
}

impl Unpacker {
    /// An unpacker for packets that hold `speakers`.
    pub fn new(speakers: Speakers) -> Result<Self, Error> {
        let (streams, pairs, mapping) = speakers.streams();
        let opus = MSDecoder::new(RATE, streams, pairs, mapping)?;
        Ok(Self { opus, samples: vec![0.0; PACKET_SAMPLES * speakers.channels()] })
    }

    /// The 5 ms that `packet` holds, or Opus's guess at them if it is damaged.
    pub fn unpack(&mut self, packet: &Packet<'_>) -> &[f32] {
        match self.opus.decode_float(packet.opus, &mut self.samples, false) {
            Ok(PACKET_SAMPLES) => &self.samples,
            _ => self.conceal(),
        }
    }

    /// Opus's guess at the 5 ms of a packet that did not come.
    pub fn conceal(&mut self) -> &[f32] {
        if self.opus.decode_float(&[], &mut self.samples, false).is_err() {
            self.samples.fill(0.0);
        }
        &self.samples
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loudness(samples: &[f32], channel: usize, channels: usize) -> f32 {
        let power: f32 = samples.iter().skip(channel).step_by(channels).map(|s| s * s).sum();
        (power / (samples.len() / channels) as f32).sqrt()
    }

    #[test]
    fn each_channel_keeps_its_place_and_a_lost_packet_is_filled() {
        for speakers in [Speakers::Stereo, Speakers::Surround] {
            let channels = speakers.channels();
            for loud in 0..channels {
                let wave = |index: usize| (index / channels) as f32 * std::f32::consts::TAU / 120.0;
                let tone: Vec<f32> = (0..20 * PACKET_SAMPLES * channels)
                    .map(
                        |index| {
                            if index % channels == loud { wave(index).sin() / 2.0 } else { 0.0 }
                        },
                    )
                    .collect();
                let mut packer = Packer::new(speakers).unwrap();
                let mut unpacker = Unpacker::new(speakers).unwrap();
                let (mut last, mut count) = (Vec::new(), 0);
                for piece in tone.chunks(173 * channels) {
                    let receive = |bytes: &[u8]| {
                        let packet = Packet::parse(bytes).unwrap();
                        assert_eq!((packet.speakers, packet.number), (speakers, count));
                        last = unpacker.unpack(&packet).to_vec();
                        count += 1;
                    };
                    packer.push(piece, receive).unwrap();
                }
                assert_eq!(count, 20);
                for channel in 0..channels {
                    let expected = if channel == loud { 0.354 } else { 0.0 };
                    assert!((loudness(&last, channel, channels) - expected).abs() < 0.03);
                }
                assert!(loudness(unpacker.conceal(), loud, channels) > 0.2);
            }
        }
    }

    proptest::proptest! {
        #[test]
        fn any_packet_gives_five_milliseconds(rest: Vec<u8>) {
            let bytes = [&[2, 0, 0, 0, 0], &rest[..]].concat();
            let mut unpacker = Unpacker::new(Speakers::Stereo).unwrap();
            let samples = unpacker.unpack(&Packet::parse(&bytes).unwrap());
            assert_eq!(samples.len(), 2 * PACKET_SAMPLES);
        }
    }
}
