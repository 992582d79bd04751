//! The Ondine packets of a Matroska file.

use std::time::Duration;

use ffmpeg_next::Packet;
use ondine_codec::Parameters;

use super::Demuxer;
use super::colour::ColourTags;
use super::edits::{is_hidden, without_pre_roll};
use super::input::{codec_parameters, extradata};
use crate::cursor::{Cursor, Source};
use crate::error::Corruption;
use crate::info::ONDINE_CODEC;
use crate::{Coded, Error, Result, Stated, VideoInfo};

struct Packets {
    demuxer: Demuxer,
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

impl Demuxer {
    /// Reads the video as Ondine packets.
    pub fn into_packets(self) -> Result<(VideoInfo, Cursor<Coded>)> {
        let (path, stream) = (self.path.clone(), self.stream());
        if !self.holds_ondine() {
            return Err(Error::NotOndine { path, codec: stream.parameters().id().name().into() });
        }
        let track = codec_parameters(&stream);
        let tags = ColourTags::of_stream(track);
        let parameters = track_parameters(&self).ok();
        let rate = self.rate();
        let packets = Packets {
            demuxer: self,
            parameters,
            ahead: None,
            last_time: None,
            frame_duration: rate.time_of(1),
        };
        let mut source = without_pre_roll(packets, rate);
        let first = source.read()?.ok_or_else(|| Error::NoFrames { path: path.clone() })?;

        let format = first.1.parameters.format;
        let stated = match format.sampling {
            ondine_codec::Sampling::Rgb => Stated::all(&format.colour),
            sampling => tags.colour(sampling).1,
        };
        let info = source.demuxer().expect("packets have one").info(ONDINE_CODEC, format, stated);
        let cursor = Cursor::with_first(&path, source, info.rate, first);
        Ok((info, cursor))
    }
}

/// The parameters in the track's header.
fn track_parameters(demuxer: &Demuxer) -> Result<Parameters, ondine_codec::Error> {
    Parameters::parse(extradata(codec_parameters(&demuxer.stream())))
}

impl Packets {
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
}

impl Source<Coded> for Packets {
    fn read(&mut self) -> Result<Option<(Duration, Coded)>> {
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
            // No frame has been intact yet, and this says why the track's header is of no use either.
            None => {
                track_parameters(&self.demuxer).map_err(Error::picture_in(&self.demuxer.path))?
            }
        };
        let crop = self.demuxer.crop_for(&parameters.format);
        Ok(Some((time, Coded { bytes: Box::new(bytes), parameters, crop })))
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        self.demuxer.seek(time)?;
        self.last_time = None;
        self.ahead = self.demuxer.read()?;
        let shown = self.ahead.as_ref().and_then(|packet| self.time_of(packet));
        if shown.is_none_or(|shown| shown > time + Duration::from_micros(500)) {
            self.ahead = None;
            self.demuxer.reopen()?;
        }
        Ok(())
    }

    fn demuxer(&mut self) -> Option<&mut Demuxer> {
        Some(&mut self.demuxer)
    }
}
