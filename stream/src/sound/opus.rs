//! Coding sound packets with libopus.

use opus::{Application, Bitrate, MSDecoder, MSEncoder};

use super::{ChannelLayout, PACKET_SAMPLES, Packet, RATE};

/// Short packets code less well than Opus's usual 20 ms, so the rate is generous. It is still very
/// small beside the video's.
const BITS_A_SECOND_A_CHANNEL: i32 = 96_000;
/// With its header, a packet of this size fits the smallest datagram that QUIC allows.
const MAX_OPUS_BYTES: usize = 995;

/// How Opus's multistream API divides a layout's channels among its streams.
struct Streams {
    count: u8,
    /// How many of the streams hold two channels. These come first.
    coupled: u8,
    /// Each channel's place among the channels of all the streams.
    mapping: &'static [u8],
}

impl Streams {
    const fn of(layout: ChannelLayout) -> Self {
        match layout {
            ChannelLayout::Stereo => Self { count: 1, coupled: 1, mapping: &[0, 1] },
            ChannelLayout::Surround => Self { count: 4, coupled: 2, mapping: &[0, 1, 2, 3, 4, 5] },
        }
    }
}

/// Turns samples into packets.
pub struct Encoder {
    layout: ChannelLayout,
    opus: MSEncoder,
    /// Samples that do not fill a packet yet.
    pending: Vec<f32>,
    number: u32,
}

impl Encoder {
    /// An encoder whose first packet is number 0.
    pub fn new(layout: ChannelLayout) -> Result<Self, opus::Error> {
        let Streams { count, coupled, mapping } = Streams::of(layout);
        let mut opus = MSEncoder::new(RATE, count, coupled, mapping, Application::LowDelay)?;
        opus.set_bitrate(Bitrate::Bits(BITS_A_SECOND_A_CHANNEL * layout.channels() as i32))?;
        Ok(Self { layout, opus, pending: Vec::new(), number: 0 })
    }

    /// Takes any number of interleaved samples, and calls `send` with each packet that they complete.
    pub fn push(
        &mut self,
        samples: &[f32],
        mut send: impl FnMut(&[u8]),
    ) -> Result<(), opus::Error> {
        self.pending.extend_from_slice(samples);
        let packet_length = PACKET_SAMPLES * self.layout.channels();
        let mut coded = [0; MAX_OPUS_BYTES];
        for samples in self.pending.chunks_exact(packet_length) {
            let length = self.opus.encode_float(samples, &mut coded)?;
            let packet =
                Packet { layout: self.layout, number: self.number, opus: &coded[..length] };
            send(&packet.to_bytes());
            self.number = self.number.wrapping_add(1);
        }
        self.pending.drain(..self.pending.len() / packet_length * packet_length);
        Ok(())
    }
}

/// Turns packets into samples.
pub struct Decoder {
    opus: MSDecoder,
    samples: Vec<f32>,
}

impl Decoder {
    /// A decoder for packets that hold `layout`.
    pub fn new(layout: ChannelLayout) -> Result<Self, opus::Error> {
        let Streams { count, coupled, mapping } = Streams::of(layout);
        let opus = MSDecoder::new(RATE, count, coupled, mapping)?;
        Ok(Self { opus, samples: vec![0.0; PACKET_SAMPLES * layout.channels()] })
    }

    /// The 5 ms that `packet` holds, or Opus's guess at them if it is damaged.
    pub fn decode(&mut self, packet: &Packet<'_>) -> &[f32] {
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
        for layout in [ChannelLayout::Stereo, ChannelLayout::Surround] {
            let channels = layout.channels();
            for loud in 0..channels {
                let wave = |index: usize| (index / channels) as f32 * std::f32::consts::TAU / 120.0;
                let tone: Vec<f32> = (0..20 * PACKET_SAMPLES * channels)
                    .map(
                        |index| {
                            if index % channels == loud { wave(index).sin() / 2.0 } else { 0.0 }
                        },
                    )
                    .collect();
                let mut encoder = Encoder::new(layout).unwrap();
                let mut decoder = Decoder::new(layout).unwrap();
                let (mut last, mut count) = (Vec::new(), 0);
                for piece in tone.chunks(173 * channels) {
                    let receive = |bytes: &[u8]| {
                        let packet = Packet::parse(bytes).unwrap();
                        assert_eq!((packet.layout, packet.number), (layout, count));
                        last = decoder.decode(&packet).to_vec();
                        count += 1;
                    };
                    encoder.push(piece, receive).unwrap();
                }
                assert_eq!(count, 20);
                for channel in 0..channels {
                    let expected = if channel == loud { 0.354 } else { 0.0 };
                    assert!((loudness(&last, channel, channels) - expected).abs() < 0.03);
                }
                assert!(loudness(decoder.conceal(), loud, channels) > 0.2);
            }
        }
    }

    proptest::proptest! {
        #[test]
        fn any_packet_gives_five_milliseconds(rest: Vec<u8>) {
            let bytes = [&[2, 0, 0, 0, 0], &rest[..]].concat();
            let mut decoder = Decoder::new(ChannelLayout::Stereo).unwrap();
            let samples = decoder.decode(&Packet::parse(&bytes).unwrap());
            assert_eq!(samples.len(), 2 * PACKET_SAMPLES);
        }
    }
}
