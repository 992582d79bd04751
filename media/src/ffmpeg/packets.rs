//! The Ondine packets of a Matroska file.

use std::time::Duration;

use ffmpeg_next::Packet;
use ondine_codec::{Format, Parameters, Sampling};

use super::Demuxer;
use super::colour::ColourTags;
use super::edits::is_hidden;
use super::input::{codec_parameters, extradata};
use crate::error::Corruption;
use crate::info::ONDINE_CODEC;
use crate::{Coded, Error, Result, Stated, VideoInfo};

/// Rounding to the millisecond may put a frame this far after the time at which it shows.
const ROUNDING: Duration = Duration::from_micros(500);

/// Reads a demuxer's video as Ondine packets.
pub(crate) struct Packets {
    pub demuxer: Demuxer,
    /// The parameters of the last intact frame, or before that those in the track's header.
    parameters: Option<Parameters>,
    /// A packet that a seek has read.
    ahead: Option<Packet>,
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
        Ok(Self { demuxer, parameters, ahead: None, last_time: None, frame_duration })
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

    /// The next packet that an edit list does not hide.
    fn next_shown(&mut self) -> Result<Option<Packet>> {
        let mut next = self.ahead.take().map_or_else(|| self.demuxer.read(), |p| Ok(Some(p)))?;
        while next.as_ref().is_some_and(is_hidden) {
            next = self.demuxer.read()?;
        }
        Ok(next)
    }

    /// The next frame and its time. At the end, this fails if the file was not intact.
    pub fn read(&mut self) -> Result<Option<(Duration, Coded)>> {
        let Some(packet) = self.next_shown()? else {
            return self.demuxer.check_whole().map(|()| None);
        };
        let time = match (self.time_of(&packet), self.last_time) {
            (Some(time), Some(last)) if time < last => {
                self.demuxer.note_damage(Corruption::TimestampsGoBack);
                last
            }
            (Some(time), _) => time,
            (None, last) => last.map_or(Duration::ZERO, |last| last + self.frame_duration),
        };
        self.last_time = Some(time);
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
        Ok(Some((time, Coded { bytes: Box::new(bytes), parameters, crop })))
    }

    /// Moves to the frame that shows at `time`, or to one before it.
    pub fn seek(&mut self, time: Duration) -> Result<()> {
        self.demuxer.seek(time)?;
        self.last_time = None;
        self.ahead = self.demuxer.read()?;
        let shown = self.ahead.as_ref().and_then(|packet| self.time_of(packet));
        if shown.is_none_or(|shown| shown > time + ROUNDING) {
            self.ahead = None;
            self.demuxer.reopen()?;
        }
        Ok(())
    }
}
