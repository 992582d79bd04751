//! The Ondine packets of a Matroska file.

use std::time::Duration;

use ffmpeg_next::Packet;
use ondine_codec::Parameters;

use super::Demuxer;
use super::colour::ColourTags;
use super::input::{codec_parameters, extradata};
use crate::cursor::{Cursor, Source};
use crate::{Coded, Error, Result, Stated, VideoInfo};

struct Packets {
    demuxer: Demuxer,
    /// Those of the last sound frame, or of the track's header.
    parameters: Result<Parameters, String>,
    /// A packet that a seek has read.
    ahead: Option<Packet>,
    last_time: Duration,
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
        let parameters = Parameters::parse(extradata(track)).map_err(|error| error.to_string());
        let mut source =
            Packets { demuxer: self, parameters, ahead: None, last_time: Duration::ZERO };
        let first = source.read()?.ok_or_else(|| Error::NoFrames { path: path.clone() })?;

        let format = first.1.parameters.format;
        let stated = match format.sampling {
            ondine_codec::Sampling::Rgb => Stated::all(&format.colour),
            sampling => tags.colour(sampling).1,
        };
        let info = source.demuxer.info("ondine", format, stated);
        let cursor = Cursor::with_first(&path, Box::new(source), info.rate, first);
        Ok((info, cursor))
    }
}

impl Packets {
    fn time_of(&self, packet: &Packet) -> Option<Duration> {
        packet.pts().or(packet.dts()).map(|timestamp| self.demuxer.time(timestamp))
    }
}

impl Source<Coded> for Packets {
    fn read(&mut self) -> Result<Option<(Duration, Coded)>> {
        let Some(packet) =
            self.ahead.take().map_or_else(|| self.demuxer.read(), |p| Ok(Some(p)))?
        else {
            return self.demuxer.check_whole().map(|()| None);
        };
        let time = self.time_of(&packet).unwrap_or(self.last_time);
        if time < self.last_time {
            // No checksum covers the times.
            self.demuxer.complain("its timestamps go back");
        }
        self.last_time = time.max(self.last_time);
        let bytes = Bytes(packet);
        // A frame is believed to change the format only if its checksum holds.
        let stated = Parameters::parse(bytes.as_ref()).ok();
        if stated.is_none() || stated != self.parameters.as_ref().ok().copied() {
            match ondine_codec::verify(bytes.as_ref()) {
                Ok(parameters) => self.parameters = Ok(parameters),
                Err(newer @ ondine_codec::Error::Unsupported { .. }) => {
                    return Err(Error::picture_in(&self.demuxer.path)(newer));
                }
                Err(_) => {}
            }
        }
        let unreadable = |detail| Error::Unsupported { path: self.demuxer.path.clone(), detail };
        let parameters = self.parameters.clone().map_err(unreadable)?;
        Ok(Some((self.last_time, Coded { bytes: Box::new(bytes), parameters })))
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        self.demuxer.seek(time)?;
        self.last_time = Duration::ZERO;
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
