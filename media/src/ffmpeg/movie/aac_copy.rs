//! Copying AAC into MP4, with the exact times that Matroska has rounded.

use ffmpeg_next::codec::packet::Flags;
use ffmpeg_next::{Packet, Rational, Rescale};

use super::mux::MovieMuxer;
use super::sound::{MAX_DRIFT_MS, ROUNDING_MS};
use crate::Result;
use crate::ffmpeg::channels::Channels;
use crate::ffmpeg::input::extradata;
use crate::ffmpeg::time::MILLISECONDS;
use crate::ffmpeg::{SoundEncoder, Track};

/// The samples of each channel in a packet of AAC-LC.
const FRAME_SAMPLES: i64 = 1024;
/// The start of AAC's header, which gives the profile, the rate, the channels and the frame's length.
const CONFIG_BYTES: usize = 2;

pub struct AacCopy {
    stream: usize,
    time_base: Rational,
    /// A packet to fill gaps with.
    silence: Vec<u8>,
    /// The time of the next packet, in samples.
    position: Option<i64>,
}

impl AacCopy {
    /// Whether `source` is the same kind of AAC as `encoded`, which is one that all players take.
    pub fn can_copy(source: &Track, encoded: &Track) -> bool {
        // SAFETY: `Parameters` always holds a valid struct.
        let [source, encoded] =
            [source, encoded].map(|track| unsafe { &*track.parameters.as_ptr() });
        source.codec_id == encoded.codec_id
            && extradata(source).get(..CONFIG_BYTES) == extradata(encoded).get(..CONFIG_BYTES)
    }

    /// Takes its silence from an `encoder` of the track's kind of AAC.
    pub fn new(
        mut encoder: SoundEncoder,
        stream: usize,
        rate: u32,
        channels: Channels,
    ) -> Result<Self> {
        // The first packet also holds the encoder's name.
        let packets = encoder.encode(&vec![0.0; 4 * FRAME_SAMPLES as usize * channels.count()])?;
        let silence = packets.last().and_then(|last| last.packet.data());
        let silence = silence.expect("AAC holds back only one frame").into();
        Ok(Self { stream, time_base: Rational(1, rate as i32), silence, position: None })
    }

    pub fn write(&mut self, packet: &Packet, muxer: &mut MovieMuxer) -> Result<()> {
        let in_samples = |time_ms: i64| time_ms.rescale(MILLISECONDS, self.time_base);
        let in_frames = |samples: i64| (samples + FRAME_SAMPLES / 2).div_euclid(FRAME_SAMPLES);
        let mut time = in_samples(packet.pts().unwrap_or(0));
        let mut position = self.position.unwrap_or_else(|| {
            // An encoder's priming is whole frames, so such a time has only been rounded.
            let whole = in_frames(time) * FRAME_SAMPLES;
            time = if (whole - time).abs() <= in_samples(ROUNDING_MS) { whole } else { time };
            // A track that starts late gets whole frames of silence, and the edit list hides the part of
            // the first that lies before the start.
            time.min(-(-time).rem_euclid(FRAME_SAMPLES))
        });
        let gap = time - position;
        muxer.check_pause(self.stream, gap)?;
        let missing = if gap.abs() > in_samples(MAX_DRIFT_MS) { in_frames(gap) } else { 0 };
        let silence = std::iter::repeat_n(&self.silence[..], missing.max(0) as usize);
        for bytes in silence.chain(packet.data().filter(|_| missing >= 0)) {
            // The source's packet may also say to skip samples, which now is the edit list's job.
            let mut copy = Packet::copy(bytes);
            copy.set_flags(Flags::KEY);
            muxer.write(self.stream, copy, position..position + FRAME_SAMPLES)?;
            position += FRAME_SAMPLES;
        }
        self.position = Some(position);
        Ok(())
    }
}
