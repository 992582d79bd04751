//! The pictures of a run of frames, kept so that stepping back need not decode from a key frame each time.

use std::collections::VecDeque;
use std::time::Duration;

use ondine_codec::{Backend, Decoder, Encoder, Format, Layout, Picture, Rate};
use ondine_media::{CodedPacket, PacketDecoder};

use crate::Error;
use crate::file_frame::{DecodedFrame, FrameTiming};

/// The memory for pictures. It holds 86 at 1080p in 4:2:0, and the oldest make way for others.
const MAX_BYTES: usize = 256 << 20;

pub struct History {
    backend: Backend,
    /// Frames that follow one another in the file.
    frames: VecDeque<Kept>,
    /// A window on the GPU shows only what a decoder holds, so a picture gets there as a lossless frame.
    lossless: Option<(Encoder, Decoder)>,
}

struct Kept {
    timing: FrameTiming,
    decoded: DecodedFrame,
    picture: Picture,
}

impl History {
    pub fn new(backend: &Backend) -> Self {
        Self { backend: backend.clone(), frames: VecDeque::new(), lossless: None }
    }

    /// Whether a packet's picture would still be there once the frame at `last` has been added.
    pub fn would_keep(packet: &CodedPacket, last: Duration) -> bool {
        let span = packet.duration.saturating_mul(capacity(&packet.format()) as u32);
        (last.saturating_sub(span)..=last).contains(&packet.time)
    }

    pub fn decode_and_keep(
        &mut self,
        packet: &CodedPacket,
        decoder: &mut PacketDecoder,
    ) -> Result<(), Error> {
        let decoded = DecodedFrame { bytes: packet.bytes().len(), damage: decoder.decode(packet)? };
        while self.frames.len() >= capacity(&packet.format()) {
            self.frames.pop_front();
        }
        let picture = decoder.picture()?.to_picture();
        self.frames.push_back(Kept { timing: FrameTiming::of(packet), decoded, picture });
        Ok(())
    }

    pub fn clear(&mut self) {
        self.frames.clear();
    }

    /// The index of the last frame that starts no later than `time`.
    pub fn index_at(&self, time: Duration) -> Option<usize> {
        self.frames.iter().rposition(|frame| frame.timing.start <= time)
    }

    pub fn timing(&self, index: usize) -> Option<FrameTiming> {
        Some(self.frames.get(index)?.timing)
    }

    /// Puts a frame's picture into the decoder that [`History::shown`] gives.
    pub fn show(&mut self, index: usize) -> Result<DecodedFrame, Error> {
        let Kept { decoded, picture, .. } = &self.frames[index];
        let format = *picture.format();
        self.lossless.take_if(|(encoder, _)| encoder.parameters().format != format);
        let (encoder, decoder) = match &mut self.lossless {
            Some(pair) => pair,
            empty => {
                let encoder = Encoder::new(&self.backend, format, Layout::Planar, Rate::Lossless)?;
                let decoder = Decoder::new(&self.backend, encoder.parameters())?;
                empty.insert((encoder, decoder))
            }
        };
        decoder.decode(encoder.encode(&picture.view())?.bytes())?;
        Ok(*decoded)
    }

    pub fn shown(&mut self) -> Option<&mut Decoder> {
        self.lossless.as_mut().map(|(_, decoder)| decoder)
    }
}

/// How many pictures of `format` are kept.
fn capacity(format: &Format) -> usize {
    let extents =
        (0..Layout::Planar.planes(format)).map(|plane| Layout::Planar.plane_extent(format, plane));
    (MAX_BYTES / extents.map(|(row_bytes, rows)| row_bytes * rows).sum::<usize>()).max(1)
}
