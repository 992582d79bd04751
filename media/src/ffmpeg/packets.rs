//! The Ondine packets of a Matroska file.

use std::time::Duration;

use ffmpeg_next::Packet;
use ondine_codec::{Format, Parameters, Sampling};

use super::Demuxer;
use super::colour::ColourTags;
use super::edits::is_hidden;
use super::input::{codec_parameters, extradata};
use crate::error::{Corruption, Unsupported};
use crate::info::ONDINE_CODEC;
use crate::time::milliseconds;
use crate::{Coded, Error, Result, Stated, VideoInfo};

/// Reads a demuxer's video as Ondine packets.
pub(crate) struct Packets {
    pub demuxer: Demuxer,
    /// The parameters of the last intact frame, or before that those in the track's header.
    parameters: Option<Parameters>,
    /// The time of the first frame that can be decoded, once it has been found.
    first_time: Option<Duration>,
    last_time: Option<Duration>,
    frame_duration: Duration,
}

struct Bytes(Packet);

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self.0.data().unwrap_or_default()
    }
}

/// The parameters in the track's header.
fn track_parameters(demuxer: &Demuxer) -> Result<Parameters, ondine_codec::Error> {
    Parameters::parse(extradata(codec_parameters(&demuxer.stream())))
}

impl Packets {
    pub fn open(demuxer: Demuxer) -> Result<Self> {
        if !demuxer.holds_ondine() {
            let codec = demuxer.stream().parameters().id().name().into();
            return Err(Error::NotOndine { path: demuxer.path, codec });
        }
        let (parameters, frame_duration) =
            (track_parameters(&demuxer).ok(), demuxer.rate().time_of(1));
        Ok(Self { demuxer, parameters, first_time: None, last_time: None, frame_duration })
    }

    /// What the container says about Ondine video whose first frame has `format`.
    pub fn info(demuxer: &Demuxer, format: Format) -> VideoInfo {
        let tags = ColourTags::of_stream(codec_parameters(&demuxer.stream()));
        let stated = match format.sampling {
            Sampling::Rgb => Stated::all(&format.colour),
            sampling => tags.colour(sampling).1,
        };
        demuxer.info(ONDINE_CODEC, format, stated)
    }

    fn time_of(&self, packet: &Packet) -> Option<Duration> {
        packet.pts().or(packet.dts()).map(|timestamp| self.demuxer.time(timestamp))
    }

    /// The next frame and its time. At the end, this fails if the file was not intact.
    pub fn read(&mut self) -> Result<Option<(Duration, Coded)>> {
        let mut left_out = 0u64;
        while let Some((time, coded)) = self.next_shown()? {
            // Another program may have cut the file between key frames. A frame that is damaged is not
            // left out, since its header cannot be believed and it must be reported.
            let is_before_start = self.first_time.is_none_or(|first| time < first);
            if is_before_start && !coded.is_key() && ondine_codec::verify(coded.bytes()).is_ok() {
                left_out += 1;
                continue;
            }
            if self.first_time.is_none() && left_out > 0 {
                tracing::warn!(
                    "{} starts between key frames, so its video starts {:.3} s later, at the first of them",
                    self.demuxer.path.display(),
                    time.as_secs_f64()
                );
            }
            self.first_time.get_or_insert(time);
            return Ok(Some((time, coded)));
        }
        self.demuxer.check_whole()?;
        if self.first_time.is_none() && left_out > 0 {
            return Err(Error::unsupported(&self.demuxer.path, Unsupported::NoKeyFrame));
        }
        Ok(None)
    }

    /// The next frame that an edit list does not hide.
    fn next_shown(&mut self) -> Result<Option<(Duration, Coded)>> {
        let mut hidden = None;
        while let Some(packet) = self.demuxer.read()? {
            let time = (!is_hidden(&packet)).then(|| self.advance_clock(&packet));
            let mut coded = self.describe(packet)?;
            if let Some(hidden) = hidden.take() {
                coded = coded.after_hidden(hidden);
            }
            match time {
                Some(time) => return Ok(Some((time, coded))),
                None => hidden = Some(coded),
            }
        }
        Ok(None)
    }

    /// The time of the next packet that is shown, which is never before the last one's.
    fn advance_clock(&mut self, packet: &Packet) -> Duration {
        let time = match (self.time_of(packet), self.last_time) {
            (Some(time), Some(last)) if time < last => {
                self.demuxer.note_damage(Corruption::TimestampsGoBack);
                last
            }
            (Some(time), _) => time,
            (None, last) => last.map_or(Duration::ZERO, |last| last + self.frame_duration),
        };
        self.last_time = Some(time);
        time
    }

    fn describe(&mut self, packet: Packet) -> Result<Coded> {
        let bytes = Bytes(packet);
        // A header that differs from the last one may be damaged, so it is accepted only if the
        // frame's checksum matches.
        let stated = Parameters::parse(bytes.as_ref()).ok();
        let is_usual = stated.is_some() && stated == self.parameters;
        if !is_usual || self.demuxer.damage.suspects(&bytes.0) {
            match ondine_codec::verify(bytes.as_ref()) {
                Ok(parameters) => self.parameters = Some(parameters),
                Err(newer @ ondine_codec::Error::Unsupported { .. }) => {
                    return Err(Error::picture_in(&self.demuxer.path)(newer));
                }
                Err(_) => self.demuxer.damage.blame(&bytes.0),
            }
        }
        let parameters = match self.parameters {
            Some(parameters) => parameters,
            // No frame has been intact yet, and this says why the track's header is of no use
            // either.
            None => {
                track_parameters(&self.demuxer).map_err(Error::picture_in(&self.demuxer.path))?
            }
        };
        let crop = self.demuxer.crop_for(&parameters.format);
        Ok(Coded::new(bytes, parameters, crop))
    }

    /// Moves to a key frame that shows at `time` or before it.
    pub fn seek(&mut self, time: Duration) -> Result<()> {
        self.demuxer.check_reachable(time, self.last_time.take())?;
        // The frame's own time has been rounded in the same way.
        self.demuxer.seek_by_frame_headers(Duration::from_millis(milliseconds(time) as u64))
    }
}
