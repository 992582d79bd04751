//! Reading the packets of an Ondine or PyroWave file, and decoding them even when they are damaged.

use std::path::Path;
use std::time::Duration;

use ondine_codec::{Backend, Decoder, Parameters, PictureRef};

use crate::crop::Crop;
use crate::cursor::{Cursor, Source};
use crate::error::FrameDamage;
use crate::frame::{Pixels, Pool, Pooled, Samples};
use crate::packet::{Coded, CodedPacket, reportable};
use crate::read_options::{OtherTracks, ReadOptions};
use crate::{Error, Result, VideoInfo, demuxed, ffmpeg, pyrowave};

/// Reads the packets of an Ondine or PyroWave file.
pub struct CodedReader {
    pub(crate) info: VideoInfo,
    pub(crate) cursor: Cursor<Coded>,
}

impl CodedReader {
    /// Opens `path`. Video in another codec gives [`Error::NotOndine`].
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, &ReadOptions::default(), OtherTracks::Discard)
    }

    /// Opens `path` as whichever of the two kinds of file it is.
    pub(crate) fn open_with(
        path: &Path,
        options: &ReadOptions,
        other_tracks: OtherTracks,
    ) -> Result<Self> {
        if let Some((info, cursor)) = pyrowave::open(path, None)? {
            return Ok(Self { info, cursor });
        }
        Self::from_matroska(ffmpeg::open(path, options, other_tracks)?)
    }

    pub(crate) fn from_matroska(demuxer: ffmpeg::Demuxer) -> Result<Self> {
        let (info, cursor) = demuxed::packets(demuxer)?;
        Ok(Self { info, cursor })
    }

    /// What the file says about its video.
    pub fn info(&self) -> &VideoInfo {
        &self.info
    }

    /// Whether the container says to show only a part of the pictures. Ask before reading.
    pub fn is_cropped(&self) -> bool {
        self.cursor.peek().is_some_and(|coded| coded.crop.is_some())
    }

    /// The next packet. A file that is cut short gives its whole packets, then
    /// [`Error::Cut`], and damage that hides the rest gives
    /// [`Error::Broken`].
    pub fn read(&mut self) -> Result<Option<CodedPacket>> {
        self.cursor.read()
    }

    /// Makes the frame that shows at `time` the next one read. `pass` is given the packets on the way
    /// there, which [`PacketDecoder::skip`] needs if frames are predicted.
    pub fn seek<E: From<Error>>(
        &mut self,
        time: Duration,
        pass: impl FnMut(CodedPacket) -> Result<(), E>,
    ) -> Result<(), E> {
        self.cursor.seek_with(time, pass)
    }

    pub(crate) fn into_pictures(self, backend: &Backend) -> Result<(VideoInfo, Cursor<Pixels>)> {
        let (path, rate) = (self.cursor.path.clone(), self.cursor.rate);
        let (decoder, pool) = (PacketDecoder::new(backend), Pool::default());
        let source = Box::new(Decoding { packets: self.cursor, decoder, pool });
        Ok((self.info, Cursor::new(&path, source, rate)?))
    }
}

/// A decoder that follows a file's changes of format and gives a picture for every packet.
///
/// It must be given every packet from a key frame on, to decode or to skip.
pub struct PacketDecoder {
    backend: Backend,
    decoder: Option<Decoder>,
    /// The last packet's crop, and its picture once that has been asked for.
    crop: Option<Crop>,
    cropped: Option<Pooled>,
    pool: Pool,
}

impl PacketDecoder {
    /// Allocates nothing until the first packet.
    pub fn new(backend: &Backend) -> Self {
        let (decoder, crop, cropped, pool) = Default::default();
        Self { backend: backend.clone(), decoder, crop, cropped, pool }
    }

    /// Decodes `packet`. If it is damaged, decodes what can be saved and says what was wrong.
    pub fn decode(&mut self, packet: &CodedPacket) -> Result<Option<FrameDamage>> {
        let parameters = packet.parameters();
        (self.crop, self.cropped) = (packet.content.crop, None);
        for hidden in &packet.content.pre_roll {
            self.decoder_for(&hidden.parameters)?.recover(hidden.bytes())?;
        }
        Ok(self.decoder_for(parameters)?.recover(packet.bytes())?.and_then(reportable))
    }

    /// Passes over a packet whose picture is not wanted. It is decoded if later ones may need it.
    pub fn skip(&mut self, packet: &CodedPacket) -> Result<()> {
        if packet.parameters().is_predicted() {
            self.decode(packet)?;
        }
        Ok(())
    }

    /// Frees the decoder, and with it every earlier picture.
    pub(crate) fn reset(&mut self) {
        self.decoder = None;
    }

    /// The decoder that holds the last packet's picture, before any crop.
    ///
    /// # Panics
    ///
    /// If no packet has been decoded.
    pub fn decoder(&mut self) -> &mut Decoder {
        self.decoder.as_mut().expect("a packet has been decoded")
    }

    /// The last packet's picture. It panics as [`PacketDecoder::decoder`] does.
    pub fn picture(&mut self) -> Result<PictureRef<'_>> {
        let picture = self.decoder.as_mut().expect("a packet has been decoded").picture()?;
        Ok(match (self.crop, &mut self.cropped) {
            (None, _) => picture,
            (Some(_), Some(cropped)) => cropped.view(),
            (Some(crop), empty) => empty.insert(crop.copy(&picture, &self.pool)?).view(),
        })
    }

    fn decoder_for(&mut self, parameters: &Parameters) -> Result<&mut Decoder> {
        let reusable = self.decoder.take().filter(|decoder| decoder.parameters() == parameters);
        let decoder = reusable.map_or_else(|| Decoder::new(&self.backend, parameters), Ok)?;
        Ok(self.decoder.insert(decoder))
    }
}

/// The pictures of a file of packets.
struct Decoding {
    packets: Cursor<Coded>,
    decoder: PacketDecoder,
    pool: Pool,
}

impl Source<Pixels> for Decoding {
    fn read(&mut self) -> Result<Option<(Duration, Pixels)>> {
        let Some(packet) = self.packets.read()? else { return Ok(None) };
        let damage = self.decoder.decode(&packet)?;
        let copy = self.pool.copy(&self.decoder.picture()?)?;
        Ok(Some((packet.time, Pixels { damage, ..Pixels::new(copy) })))
    }

    fn seek(&mut self, time: Duration) -> Result<()> {
        self.packets.seek_with(time, |packet| self.decoder.skip(&packet))
    }

    #[cfg(feature = "ffmpeg")]
    fn demuxer(&mut self) -> Option<&mut ffmpeg::Demuxer> {
        self.packets.source.demuxer()
    }
}
