//! The packets of an Ondine or PyroWave file, and turning them into pictures even when they are damaged.

use std::path::Path;
use std::time::Duration;

use ondine_codec::{Backend, Damage, Decoder, Format, Parameters, PictureRef};

use crate::crop::Crop;
use crate::cursor::{Cursor, Source};
use crate::frame::{Pixels, Pool, Pooled, Samples};
use crate::{ReadOptions, Result, Timed, VideoInfo, ffmpeg, pyrowave};

/// A coded frame and its time.
pub type CodedPacket = Timed<Coded>;

/// The content of a [`CodedPacket`].
pub struct Coded {
    pub(crate) bytes: Box<dyn AsRef<[u8]> + Send>,
    pub(crate) parameters: Parameters,
    /// The part of the picture that the container says to show.
    pub(crate) crop: Option<Crop>,
}

impl CodedPacket {
    /// The frame as the encoder made it, unless the file is damaged.
    pub fn bytes(&self) -> &[u8] {
        (*self.content.bytes).as_ref()
    }

    /// What its decoder must be made for. A damaged frame has the parameters of the one before.
    pub fn parameters(&self) -> &Parameters {
        &self.content.parameters
    }

    /// The format of the picture that it shows, after any crop in the container.
    pub fn format(&self) -> Format {
        let coded = self.parameters().format;
        self.content.crop.map_or(coded, |crop| crop.format(&coded))
    }

    /// Checks the checksum and the structure, without decoding, and says what is wrong.
    pub fn damage(&self) -> Option<String> {
        self.parameters().find_damage(self.bytes()).ok()?.and_then(describe)
    }
}

/// What to tell the user about a frame's damage, if anything.
fn describe(damage: Damage) -> Option<String> {
    // A recording of a PyroWave stream may lack packets, and the format says what it then shows.
    (damage != Damage::Incomplete).then(|| damage.to_string())
}

/// Reads the packets of an Ondine or PyroWave file.
pub struct CodedReader {
    pub(crate) info: VideoInfo,
    pub(crate) cursor: Cursor<Coded>,
}

impl CodedReader {
    /// Opens `path`. Video in another codec gives [`Error::NotOndine`](crate::Error::NotOndine).
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, &ReadOptions::default(), false)
    }

    /// Picks the container. With `companions`, the other tracks' packets are kept for copying.
    pub(crate) fn open_with(path: &Path, options: &ReadOptions, companions: bool) -> Result<Self> {
        if let Some(reader) = pyrowave::open(path, None)? {
            return Ok(reader);
        }
        Self::from_matroska(ffmpeg::open(path, options, companions)?)
    }

    pub(crate) fn from_matroska(demuxer: ffmpeg::Demuxer) -> Result<Self> {
        let (info, cursor) = demuxer.into_packets()?;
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
    /// [`Error::Cut`](crate::Error::Cut), and damage that hides the rest gives
    /// [`Error::Broken`](crate::Error::Broken).
    pub fn read(&mut self) -> Result<Option<CodedPacket>> {
        self.cursor.read()
    }

    /// Makes the frame that shows at `time` the next one read.
    pub fn seek(&mut self, time: Duration) -> Result<()> {
        self.cursor.seek(time)
    }

    pub(crate) fn into_pictures(self, backend: &Backend) -> Result<(VideoInfo, Cursor<Pixels>)> {
        let (path, rate) = (self.cursor.path.clone(), self.cursor.rate);
        let (decoder, pool) = (PacketDecoder::new(backend), Pool::default());
        let source = Box::new(Decoding { packets: self.cursor, decoder, pool });
        Ok((self.info, Cursor::new(&path, source, rate)?))
    }
}

/// A decoder that follows a file's changes of format and gives a picture for every packet.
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
    pub fn decode(&mut self, packet: &CodedPacket) -> Result<Option<String>> {
        let parameters = packet.parameters();
        (self.crop, self.cropped) = (packet.content.crop, None);
        Ok(self.decoder_for(parameters)?.recover(packet.bytes())?.and_then(describe))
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
        let fitting = self.decoder.take().filter(|decoder| decoder.parameters() == parameters);
        let decoder = fitting.map_or_else(|| Decoder::new(&self.backend, parameters), Ok)?;
        Ok(self.decoder.insert(decoder))
    }
}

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
        self.packets.seek(time)
    }

    #[cfg(feature = "ffmpeg")]
    fn demuxer(&mut self) -> Option<&mut ffmpeg::Demuxer> {
        self.packets.source.demuxer()
    }
}
