//! The frames of an Ondine or PyroWave file. They stay on the GPU, and are decoded only when they are
//! shown or later ones are predicted from them.

use std::time::Duration;

use ondine_codec::{Backend, Decoder};
use ondine_media::{CodedPacket, CodedReader, PacketDecoder, VideoInfo};

use crate::Error;
use crate::file_frame::{DecodedFrame, FrameTiming};
use crate::history::History;

pub struct CodedFile {
    reader: CodedReader,
    decoder: PacketDecoder,
    /// The last packet read, until the decoder has been given it.
    unused: Option<CodedPacket>,
    /// The frames just before that packet, after a step back.
    history: History,
    next: Next,
    /// `None` until a frame has been decoded.
    shown: Option<Shown>,
    /// Whether the last packet read belongs to frames that may be predicted.
    is_predicted: bool,
}

/// Where the frame is that [`CodedFile::advance`] last gave.
#[derive(Clone, Copy)]
enum Next {
    Packet,
    Kept(usize),
    /// There has been a step back, and the frame to give is the one at this index in the history.
    BeforeKept(usize),
}

#[derive(Clone, Copy)]
enum Shown {
    Decoded,
    Kept,
}

impl CodedFile {
    pub fn new(reader: CodedReader, backend: &Backend) -> Self {
        let (decoder, history) = (PacketDecoder::new(backend), History::new(backend));
        Self {
            reader,
            decoder,
            unused: None,
            history,
            next: Next::Packet,
            shown: None,
            is_predicted: false,
        }
    }

    pub fn info(&self) -> &VideoInfo {
        self.reader.info()
    }

    /// Makes the frame that shows at `time` the next.
    pub fn seek(&mut self, time: Duration) -> Result<(), Error> {
        self.history.clear();
        (self.unused, self.next) = (None, Next::Packet);
        Ok(self.reader.seek(time, |packet| self.decoder.skip(&packet))?)
    }

    /// The same, for a `time` just before the frame that shows. Reaching a predicted frame means decoding
    /// from its key frame, so the pictures on the way are kept for the steps that are likely to follow.
    pub fn step_back(&mut self, time: Duration) -> Result<(), Error> {
        if self.history.index_at(time).is_none() {
            if !self.is_predicted {
                return self.seek(time);
            }
            self.fill_history(time)?;
        }
        self.next = Next::BeforeKept(self.history.index_at(time).unwrap_or(0));
        Ok(())
    }

    fn fill_history(&mut self, time: Duration) -> Result<(), Error> {
        let Self { reader, decoder, history, unused, .. } = self;
        history.clear();
        *unused = None;
        reader.seek(time, |packet| match History::would_keep(&packet, time) {
            true => history.decode_and_keep(&packet, decoder),
            false => {
                history.clear();
                Ok(decoder.skip(&packet)?)
            }
        })?;
        reader.read()?.map_or(Ok(()), |packet| history.decode_and_keep(&packet, decoder))
    }

    /// Moves to the next frame.
    pub fn advance(&mut self) -> Result<Option<FrameTiming>, Error> {
        let index = match self.next {
            Next::BeforeKept(index) => index,
            Next::Kept(index) => index + 1,
            Next::Packet => {
                // The last frame came too late to be shown, but the next may be predicted from it.
                if let Some(packet) = self.unused.take() {
                    self.history.clear();
                    self.decoder.skip(&packet)?;
                }
                return self.read();
            }
        };
        match self.history.timing(index) {
            Some(timing) => {
                self.next = Next::Kept(index);
                Ok(Some(timing))
            }
            None => self.read(),
        }
    }

    /// Moves to the packet after those that the decoder has been given.
    fn read(&mut self) -> Result<Option<FrameTiming>, Error> {
        self.next = Next::Packet;
        if self.unused.is_none() {
            self.unused = self.reader.read()?;
        }
        let Some(packet) = &self.unused else { return Ok(None) };
        self.is_predicted = packet.parameters().is_predicted();
        Ok(Some(FrameTiming::of(packet)))
    }

    /// Makes the frame that it has moved to the one to show.
    pub fn decode(&mut self) -> Result<DecodedFrame, Error> {
        if let Next::Kept(index) = self.next {
            self.shown = Some(Shown::Kept);
            return self.history.show(index);
        }
        let Some(packet) = self.unused.take() else { return Ok(DecodedFrame::default()) };
        self.history.clear();
        let damage = self.decoder.decode(&packet)?;
        self.shown = Some(Shown::Decoded);
        Ok(DecodedFrame { bytes: packet.bytes().len(), damage })
    }

    /// The decoder that holds the frame to show.
    pub fn shown(&mut self) -> Option<&mut Decoder> {
        match self.shown? {
            Shown::Decoded => Some(self.decoder.decoder()),
            Shown::Kept => self.history.shown(),
        }
    }
}
