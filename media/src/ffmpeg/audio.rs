//! A file's sound, decoded for playing.

use std::path::Path;
use std::time::Duration;

use ffmpeg_next::format::Sample;
use ffmpeg_next::format::sample::Type::Packed;
use ffmpeg_next::frame::Audio;
use ffmpeg_next::software::resampling::{self, context::Definition};
use ffmpeg_next::{ChannelLayout, decoder, media};
use ondine_codec::pyrowave::FileHeader;

use super::Demuxer;
use crate::error::ConversionError;
use crate::input::Input;
use crate::read_options::OtherTracks;
use crate::{Error, ReadOptions, Result, Sound};

const SAMPLE: Sample = Sample::F32(Packed);
const CHANNELS: usize = 2;
/// How far before its target a seek starts to decode. A decoder needs some packets before its
/// output is right, and Opus asks for 80 ms.
const PRE_ROLL: Duration = Duration::from_millis(200);

/// Containers round their times and resampling adds a short delay, so a timestamp within 5 ms of
/// where the last samples ended is taken to follow them without a gap.
const MAX_JITTER_SAMPLES: i64 = Sound::RATE as i64 / 200;
/// The most input samples that the resampler's filter holds back from one frame for the next.
const MAX_RESAMPLER_DELAY: usize = 256;

/// Reads a file's main sound track as 48 kHz stereo, on the clock of the video readers.
pub struct AudioReader {
    demuxer: Demuxer,
    decoder: decoder::Opened,
    resampler: Option<resampling::Context>,
    samples: Vec<f32>,
    /// Where the next samples start, counted in samples from the start of the video.
    position: i64,
    /// Samples before this are skipped.
    start: i64,
}

impl AudioReader {
    /// Opens `path` a second time, for its sound. Gives `None` if it has none.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        // Folders and patterns hold images, and a pipe's bytes belong to the video reader.
        if path == "-" || !path.is_file() {
            return Ok(None);
        }
        // FFmpeg does not know PyroWave's files, and might take their bytes for some kind of sound.
        if FileHeader::recognises(
            &Input::open(path, None)?.signature().map_err(Error::reading(path))?,
        ) {
            return Ok(None);
        }
        let mut demuxer = match super::open(path, &ReadOptions::default(), OtherTracks::Discard) {
            // What FFmpeg cannot open has no sound, and the video reader says whether it is a
            // fault.
            Err(Error::NotVideo { .. }) => return Ok(None),
            opened => opened?,
        };
        let best = demuxer.input.streams().best(media::Type::Audio).map(|stream| stream.index());
        let Some(stream) = best else { return Ok(None) };
        demuxer.want(stream);
        let decoder = super::decoder::open(&demuxer, 1)?;
        Ok(Some(Self {
            demuxer,
            decoder,
            resampler: None,
            samples: Vec::new(),
            position: 0,
            start: 0,
        }))
    }

    /// The next stretch of sound. A damaged packet leaves a gap in the times.
    pub fn read(&mut self) -> Result<Option<Sound<'_>>> {
        while let Some(frame) = self.decode()? {
            if let Some(timestamp) = frame.timestamp() {
                let stated = to_samples(self.demuxer.nanoseconds(timestamp));

                if (stated - self.position).abs() > MAX_JITTER_SAMPLES {
                    self.position = stated;
                }
            }
            self.resample(frame).map_err(|error| ConversionError::Audio(error.into()))?;
            let (first, count) = (self.position, (self.samples.len() / CHANNELS) as i64);
            self.position += count;
            let skipped = (self.start - first).max(0);
            if skipped < count {
                let time = Duration::from_secs((first + skipped) as u64) / Sound::RATE;
                return Ok(Some(Sound {
                    time,
                    samples: &self.samples[skipped as usize * CHANNELS..],
                }));
            }
        }
        Ok(None)
    }

    /// Makes the next stretch start at `time`, or as soon after it as there is sound.
    pub fn seek(&mut self, time: Duration) -> Result<()> {
        let time = time.min(Duration::from_nanos(i64::MAX as u64 / 4));
        self.decoder.flush();
        (self.resampler, self.start) = (None, to_samples(time.as_nanos() as i64));
        if time <= PRE_ROLL {
            self.position = 0;
            return self.demuxer.reopen();
        }
        // This is far from any real time, so the first frame's timestamp will count as a jump and
        // replace it.
        self.position = i64::MIN / 2;
        self.demuxer.seek(time - PRE_ROLL)
    }

    fn decode(&mut self) -> Result<Option<Audio>> {
        let (mut frame, mut ended) = (Audio::empty(), false);
        while self.decoder.receive_frame(&mut frame).is_err() {
            if ended {
                return Ok(None);
            }
            let packet = self.demuxer.read()?;
            ended = packet.is_none();
            let sent = match packet {
                Some(packet) if packet.size() == 0 => Ok(()),
                Some(packet) => self.decoder.send_packet(&packet),
                None => self.decoder.send_eof(),
            };
            if let Err(error) = sent {
                tracing::debug!("skipping a packet of sound: {error}");
            }
        }
        Ok(Some(frame))
    }

    fn resample(&mut self, mut frame: Audio) -> Result<(), ffmpeg_next::Error> {
        if frame.channel_layout().is_empty() {
            frame.set_channel_layout(ChannelLayout::default(frame.channels().into()));
        }
        let (format, channel_layout, rate) = (frame.format(), frame.channel_layout(), frame.rate());
        let input = Definition { format, channel_layout, rate };
        let stereo = ChannelLayout::STEREO;
        let resampler = match self.resampler.take().filter(|resampler| *resampler.input() == input)
        {
            Some(resampler) => resampler,
            None => {
                // Without this, a loud surround track would mix down to more than full scale.
                let settings = [("rematrix_maxval", "1")].into_iter().collect();
                resampling::Context::get_with(
                    format,
                    channel_layout,
                    rate,
                    SAMPLE,
                    stereo,
                    Sound::RATE,
                    settings,
                )?
            }
        };

        let room = (frame.samples() + MAX_RESAMPLER_DELAY) * Sound::RATE as usize
            / rate.max(1) as usize
            + 1;
        let mut resampled = Audio::new(SAMPLE, room, stereo);
        self.resampler.insert(resampler).run(&frame, &mut resampled)?;
        let pairs = resampled.plane::<(f32, f32)>(0);
        self.samples.clear();
        self.samples.extend(pairs.iter().flat_map(|&(left, right)| [left, right]));
        Ok(())
    }
}

fn to_samples(nanoseconds: i64) -> i64 {
    (i128::from(nanoseconds) * i128::from(Sound::RATE) / 1_000_000_000) as i64
}
