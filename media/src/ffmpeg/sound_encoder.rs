//! Encoding sound, for recordings and for files that cannot take a copy of it.

use ffmpeg_next::codec::{self, Parameters};
use ffmpeg_next::format::Sample;
use ffmpeg_next::format::sample::Type::{Packed, Planar};
use ffmpeg_next::frame::Audio;
use ffmpeg_next::{Packet, Rational, encoder, ffi};

use super::channels::Channels;
use super::encoder::{call, find, receive};
use super::metadata::{Tags, Track};
use super::time::to_milliseconds;
use super::{CopiedPacket, check};
use crate::{Result, Sound};

/// At this rate FFmpeg's AAC encoder is hard to tell from its source.
const AAC_BITS_PER_CHANNEL: i64 = 96_000;
/// For a codec that lets us choose. Packets of 20 ms have exact times in Matroska's milliseconds, and
/// let a cut fall near its frame.
const PACKETS_PER_SECOND: u32 = 50;

/// How sound is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SoundCodec {
    /// AAC-LC, which every browser and phone plays.
    Aac,
    Flac16,
    Flac24,
    Pcm16,
    Pcm24,
}

impl SoundCodec {
    /// FFmpeg's name for the encoder, and the samples that it takes.
    fn encoder(self) -> (&'static str, Sample) {
        match self {
            Self::Aac => ("aac", Sample::F32(Planar)),
            Self::Flac16 => ("flac", Sample::I16(Packed)),
            Self::Flac24 => ("flac", Sample::I32(Packed)),
            Self::Pcm16 => ("pcm_s16le", Sample::I16(Packed)),
            Self::Pcm24 => ("pcm_s24le", Sample::I32(Packed)),
        }
    }
}

/// A packet of encoded sound.
pub(crate) struct SoundPacket {
    /// Its times count samples from the first that was encoded. Those of priming are negative.
    pub(super) packet: Packet,
    time_base: Rational,
}

impl SoundPacket {
    /// The packet as a Matroska muxer takes it, for the `track`th of its other tracks.
    pub fn into_copied(self, track: usize) -> CopiedPacket {
        let Self { mut packet, time_base } = self;
        packet.set_duration(to_milliseconds(packet.duration(), time_base));
        CopiedPacket::new(track, to_milliseconds(packet.pts().unwrap_or(0), time_base), packet)
    }
}

/// Encodes one track, whose samples follow one another with no gaps.
pub(crate) struct SoundEncoder {
    encoder: encoder::Audio,
    codec: SoundCodec,
    channels: Channels,
    /// Interleaved samples that do not fill a frame yet.
    pending: Vec<f32>,
    /// How many samples of each channel have gone to the encoder.
    sent: i64,
}

impl SoundEncoder {
    /// An encoder of sound at [`Sound::RATE`], in the usual layout for that many `channels`.
    pub fn new(codec: SoundCodec, channels: usize) -> Result<Self> {
        Self::with_format(codec, Sound::RATE, Channels::usual(channels))
    }

    pub(super) fn with_format(codec: SoundCodec, rate: u32, channels: Channels) -> Result<Self> {
        let (name, sample) = codec.encoder();
        let context = codec::Context::new_with_codec(find(name)?);
        let encoder = call(name, || {
            let mut encoder = context.encoder().audio()?;
            encoder.set_rate(rate as i32);
            encoder.set_time_base(Rational(1, rate as i32));
            encoder.set_format(sample);
            encoder.set_flags(codec::Flags::GLOBAL_HEADER);
            // SAFETY: the context is ours and not yet open, and the layout owns no memory.
            let fields = unsafe { &mut *encoder.as_mut_ptr() };
            fields.ch_layout = channels.layout();
            match codec {
                SoundCodec::Aac => fields.bit_rate = AAC_BITS_PER_CHANNEL * channels.count() as i64,
                _ => fields.frame_size = rate.div_ceil(PACKETS_PER_SECOND) as i32,
            }
            encoder.open()
        })?;
        Ok(Self { encoder, codec, channels, pending: Vec::new(), sent: 0 })
    }

    /// Describes the track for a muxer. Players choose the one that `is_default`.
    pub fn track(&self, is_default: bool) -> Track {
        let disposition = if is_default { ffi::AV_DISPOSITION_DEFAULT } else { 0 };
        Track { parameters: Parameters::from(&self.encoder), disposition, tags: Tags::default() }
    }

    /// How many samples of each channel it has been given.
    pub fn position(&self) -> i64 {
        self.sent + (self.pending.len() / self.channels.count()) as i64
    }

    /// Takes interleaved samples, and returns the packets that are complete.
    pub fn encode(&mut self, samples: &[f32]) -> Result<Vec<SoundPacket>> {
        let frame_samples = match self.encoder.frame_size() {
            0 => self.encoder.rate().div_ceil(PACKETS_PER_SECOND),
            size => size,
        } as usize;
        let (mut pending, mut packets) = (std::mem::take(&mut self.pending), Vec::new());
        // AAC's encoder fails for good at a sample that is not a number.
        pending.extend(samples.iter().map(|&sample| if sample.is_finite() { sample } else { 0.0 }));
        let mut frames = pending.chunks_exact(frame_samples * self.channels.count());
        frames.try_for_each(|frame| self.send(Some(frame), &mut packets))?;
        self.pending = frames.remainder().into();
        Ok(packets)
    }

    /// Returns the last packets. Nothing can be encoded afterwards.
    pub fn finish(&mut self) -> Result<Vec<SoundPacket>> {
        let (pending, mut packets) = (std::mem::take(&mut self.pending), Vec::new());
        if pending.len() >= self.channels.count() {
            self.send(Some(&pending), &mut packets)?;
        }
        self.send(None, &mut packets)?;
        Ok(packets)
    }

    /// Gives the encoder a frame, or with `None` the end, and adds what comes out to `packets`.
    fn send(&mut self, samples: Option<&[f32]>, packets: &mut Vec<SoundPacket>) -> Result<()> {
        let time_base = Rational(1, self.encoder.rate() as i32);
        call(self.codec.encoder().0, || {
            match samples {
                Some(samples) => {
                    let frame = self.frame(samples)?;
                    self.sent += frame.samples() as i64;
                    self.encoder.send_frame(&frame)?;
                }
                None => self.encoder.send_eof()?,
            }
            while let Some(packet) = receive(&mut self.encoder)? {
                // FLAC ends with a packet that has only a new header, which no reader needs.
                packets.extend((packet.size() > 0).then_some(SoundPacket { packet, time_base }));
            }
            Ok(())
        })
    }

    fn frame(&self, samples: &[f32]) -> Result<Audio, ffmpeg_next::Error> {
        let (mut frame, channels) = (Audio::empty(), self.channels.count());
        frame.set_format(self.codec.encoder().1);
        frame.set_samples(samples.len() / channels);
        frame.set_rate(self.encoder.rate());
        frame.set_pts(Some(self.sent));
        // SAFETY: the frame is ours and has no buffers yet, and the layout owns no memory. The
        // buffers then hold that many samples of each channel, in the format that is written.
        unsafe {
            (*frame.as_mut_ptr()).ch_layout = self.channels.layout();
            check(ffi::av_frame_get_buffer(frame.as_mut_ptr(), 0))?;
            let planes = (*frame.as_ptr()).extended_data;
            for (index, &sample) in samples[..frame.samples() * channels].iter().enumerate() {
                match self.codec {
                    SoundCodec::Aac => {
                        let plane = planes.add(index % channels).read();
                        plane.cast::<f32>().add(index / channels).write(sample);
                    }
                    SoundCodec::Flac16 | SoundCodec::Pcm16 => {
                        planes.read().cast::<i16>().add(index).write(quantise(sample, 16) as i16);
                    }
                    // The encoders take the upper 24 bits of each word.
                    SoundCodec::Flac24 | SoundCodec::Pcm24 => {
                        planes.read().cast::<i32>().add(index).write(quantise(sample, 24) << 8);
                    }
                }
            }
        }
        Ok(frame)
    }
}

/// The nearest signed integer of that many `bits`. One that was made a float comes back exactly.
fn quantise(sample: f32, bits: u32) -> i32 {
    let scale = 1 << (bits - 1);
    ((sample * scale as f32).round() as i32).clamp(-scale, scale - 1)
}

#[test]
fn packets_follow_one_another_from_the_priming_to_the_last_sample() {
    let mut encoder = SoundEncoder::new(SoundCodec::Aac, 2).unwrap();
    let mut packets = encoder.encode(&[f32::NAN; 2 * 1500]).unwrap();
    packets.extend(encoder.encode(&[0.5; 2 * 900]).unwrap());
    assert_eq!(encoder.position(), 2400);
    packets.extend(encoder.finish().unwrap());
    let times = packets.into_iter().map(|packet| packet.into_copied(0).time_ms);
    assert_eq!(Vec::from_iter(times), [-21, 0, 21, 43]);
}
