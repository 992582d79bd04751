//! A movie's sound: AAC in MP4, and PCM in QuickTime.
//!
//! Browsers and editors play a track's samples one after another, whatever the packets' times say.
//! So a track starts with the movie, a gap is filled with silence, and an overlap is left out.

use ffmpeg_next::codec::{self, Id};
use ffmpeg_next::format::Sample;
use ffmpeg_next::frame::Audio;
use ffmpeg_next::{Packet, Rational, Rescale, decoder};

use super::MovieCodec;
use super::aac_copy::AacCopy;
use super::mux::{MovieMuxer, MovieTrack};
use super::resample::Resampler;
use crate::error::{ConversionError, Loss};
use crate::ffmpeg::channels::Channels;
use crate::ffmpeg::time::MILLISECONDS;
use crate::ffmpeg::{SoundCodec, SoundEncoder, SoundPacket, Track, lacks_memory, log};
use crate::{Error, Result, Sound};

/// Sound that is no further than this from its time is left where it is. The times of a live capture
/// waver, and each correction can be heard.
pub const MAX_DRIFT_MS: i64 = 20;
/// Matroska has rounded each time by up to this.
pub const ROUNDING_MS: i64 = 1;
/// The rates of AAC that every browser and phone plays.
const AAC_RATES: [u32; 9] = [8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000];
/// QuickTime's muxer has no limit, so this keeps a damaged header from asking for too much memory.
const MAX_PCM_RATE: u32 = 768_000;
/// Silence is encoded in runs of this many samples.
const SILENCE_SAMPLES: i64 = 4096;

#[allow(clippy::large_enum_variant, reason = "a file has few tracks")]
pub enum SoundTrack {
    Copied(AacCopy),
    Transcoded(Transcoder),
}

impl SoundTrack {
    /// Prepares to write `source` as the muxer's `stream`, unless FFmpeg cannot decode it.
    pub fn new(
        source: &Track,
        stream: usize,
        video: MovieCodec,
    ) -> Result<Option<(Self, MovieTrack)>> {
        let (opened, _) = log::capture(|| {
            let mut decoder = codec::Context::from_parameters(source.parameters.clone())?.decoder();
            decoder.set_packet_time_base(MILLISECONDS);
            decoder.open_as(decoder::find(source.parameters.id()))?.audio()
        });
        let decoder = match opened {
            Ok(decoder) => decoder,
            Err(error) if lacks_memory(error) => return Err(Error::OutOfMemory),
            Err(_) => return Ok(None),
        };
        // SAFETY: `Parameters` always holds a valid struct.
        let stated = unsafe { &*source.parameters.as_ptr() };
        let own = Channels::of(&stated.ch_layout);
        let Some((codec, rate, channels)) = stored_format(&decoder, own, video) else {
            return Ok(None);
        };
        let encoder = SoundEncoder::with_format(codec, rate, channels)?;
        let (disposition, tags) = (source.disposition, source.tags.clone());
        let track = Track { disposition, tags, ..encoder.track(false) };
        let is_same = source.parameters.id() == Id::AAC && AacCopy::can_copy(source, &track);
        let sound = if is_same {
            Self::Copied(AacCopy::new(encoder, stream, rate, channels)?)
        } else {
            let resampler = Resampler::new(rate, channels);
            let has_begun = false;
            Self::Transcoded(Transcoder { stream, decoder, resampler, encoder, has_begun })
        };
        Ok(Some((sound, MovieTrack { track, time_base: Rational(1, rate as i32) })))
    }

    /// Adds a packet of the source, whose times are in milliseconds.
    pub fn write(
        &mut self,
        packet: Packet,
        muxer: &mut MovieMuxer,
        lost: &mut Vec<Loss>,
    ) -> Result<()> {
        match self {
            Self::Copied(copy) => copy.write(&packet, muxer),
            Self::Transcoded(transcoder) => {
                if !transcoder.write(Some(&packet), muxer)? {
                    lost.push(Loss::UndecodableSound);
                }
                Ok(())
            }
        }
    }

    pub fn finish(&mut self, muxer: &mut MovieMuxer) -> Result<()> {
        match self {
            Self::Copied(_) => Ok(()),
            Self::Transcoded(transcoder) => transcoder.finish(muxer),
        }
    }
}

/// How a movie stores sound of `own` channels. `None` if they cannot be mixed to any that it holds.
fn stored_format(
    decoder: &decoder::Audio,
    own: Channels,
    video: MovieCodec,
) -> Option<(SoundCodec, u32, Channels)> {
    let rate = decoder.rate();
    if video == MovieCodec::ProRes {
        let is_shallow = matches!(decoder.format(), Sample::U8(_) | Sample::I16(_));
        let codec = if is_shallow { SoundCodec::Pcm16 } else { SoundCodec::Pcm24 };
        return (own.count() > 0).then_some((codec, rate.clamp(1, MAX_PCM_RATE), own));
    }
    // AAC describes other layouts inside the stream, where browsers do not look.
    let channels = match own.count() {
        1 | 2 => Channels::usual(own.count()),
        _ if !own.has_speakers() => return None,
        ..=6 => Channels::FIVE_POINT_ONE,
        _ => Channels::SEVEN_POINT_ONE,
    };
    Some((SoundCodec::Aac, if AAC_RATES.contains(&rate) { rate } else { Sound::RATE }, channels))
}

/// Decodes a track and encodes it again.
pub struct Transcoder {
    stream: usize,
    decoder: decoder::Audio,
    resampler: Resampler,
    encoder: SoundEncoder,
    /// Whether the last samples were kept. The first after a start or an overlap are placed exactly.
    has_begun: bool,
}

impl Transcoder {
    /// Takes a packet, or with `None` the end. Returns whether it could be decoded.
    fn write(&mut self, packet: Option<&Packet>, muxer: &mut MovieMuxer) -> Result<bool> {
        let (sent, _) = log::capture(|| match packet {
            Some(packet) => self.decoder.send_packet(packet),
            None => self.decoder.send_eof(),
        });
        let mut frame = Audio::empty();
        while log::capture(|| self.decoder.receive_frame(&mut frame)).0.is_ok() {
            let samples = self.resample(Some(&frame))?;
            self.place(&samples, frame.pts(), muxer)?;
        }
        Ok(sent.is_ok())
    }

    fn finish(&mut self, muxer: &mut MovieMuxer) -> Result<()> {
        self.write(None, muxer)?;
        let samples = self.resample(None)?;
        self.place(&samples, None, muxer)?;
        write_packets(self.encoder.finish()?, self.stream, muxer)
    }

    fn resample(&mut self, frame: Option<&Audio>) -> Result<Vec<f32>> {
        let (samples, logged) = log::capture(|| self.resampler.convert(frame));
        samples.map_err(|error| ConversionError::Audio(logged.explain(error)).into())
    }

    /// Encodes interleaved `samples` at their time, or without one after the last.
    fn place(
        &mut self,
        samples: &[f32],
        time_ms: Option<i64>,
        muxer: &mut MovieMuxer,
    ) -> Result<()> {
        let (rate, channels) = (self.resampler.rate(), self.resampler.channels().count());
        let in_samples = |time_ms: i64| time_ms.rescale(MILLISECONDS, Rational(1, rate as i32));
        let tolerance = in_samples(if self.has_begun { MAX_DRIFT_MS } else { ROUNDING_MS });
        let gap = time_ms.map(|time_ms| in_samples(time_ms) - self.encoder.position());
        let mut gap = gap.filter(|gap| gap.abs() > tolerance).unwrap_or(0);
        muxer.check_pause(self.stream, gap)?;
        while gap > 0 {
            let count = gap.min(SILENCE_SAMPLES);
            let silence = vec![0.0; count as usize * channels];
            write_packets(self.encoder.encode(&silence)?, self.stream, muxer)?;
            gap -= count;
        }
        let overlap = (gap.unsigned_abs() as usize).saturating_mul(channels);
        let kept = samples.get(overlap..).unwrap_or_default();
        self.has_begun = !kept.is_empty();
        write_packets(self.encoder.encode(kept)?, self.stream, muxer)
    }
}

fn write_packets(packets: Vec<SoundPacket>, stream: usize, muxer: &mut MovieMuxer) -> Result<()> {
    packets.into_iter().try_for_each(|SoundPacket { packet, .. }| {
        let start = packet.pts().unwrap_or(0);
        let times = start..start + packet.duration();
        muxer.write(stream, packet, times)
    })
}
