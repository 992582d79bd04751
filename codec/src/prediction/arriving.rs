//! A frame of version 2 whose leading bytes have arrived.
//!
//! Its records are checked, summed and given to the [`Assembler`] as they come, so that only the last few
//! are left when the frame is whole.

use super::Assembler;
use crate::geometry::Geometry;
use crate::store::Store;
use crate::syntax::frame::{CHECKSUM_BYTES, Parts, first_position};
use crate::syntax::record::Records;
use crate::syntax::tag::Tag;
use crate::{Boundary, Fragment};

#[derive(Default)]
pub struct ArrivingFrame {
    /// The bytes that have arrived but are not a whole header or a whole record yet.
    unread: Vec<u8>,
    /// Of the bytes before those.
    checksum: crc32fast::Hasher,
    /// The frame's tag and where `unread` starts, once the header has been read.
    progress: Option<(Tag, Boundary)>,
}

impl ArrivingFrame {
    /// How many bytes have arrived.
    pub fn length(&self) -> usize {
        self.progress.map_or(0, |(_, next)| next.offset as usize) + self.unread.len()
    }

    /// Takes the next bytes. An invalid header or record stays unread, with all that follows it.
    pub fn extend(
        &mut self,
        bytes: &[u8],
        assembler: &mut Assembler,
        store: &mut Store,
        geometry: &Geometry,
    ) {
        self.unread.extend_from_slice(bytes);
        if self.progress.is_none()
            && let Ok(Parts { parameters, tag, rest }) = Parts::lenient(&self.unread)
            && parameters == geometry.parameters
        {
            let header_bytes = self.unread.len() - rest.len();
            assembler.start(store, tag);
            self.advance(tag, header_bytes, first_position(geometry, tag) as u32);
        }
        if let Some((tag, next)) = self.progress {
            let fragment = Fragment { first_tile: next.tile, bytes: &self.unread };
            let end = assembler.take(store, geometry, tag, fragment);
            self.advance(tag, end.offset as usize, end.tile);
        }
    }

    fn advance(&mut self, tag: Tag, bytes: usize, tile: u32) {
        let offset = self.progress.map_or(0, |(_, next)| next.offset) + bytes as u32;
        self.checksum.update(&self.unread[..bytes]);
        self.unread.drain(..bytes);
        self.progress = Some((tag, Boundary { offset, tile }));
    }

    /// The tag and the records that are left, if `frame` is the one that has been arriving, and is whole
    /// and valid. Its checksum vouches for the bytes that were read, so they are not compared.
    pub fn rest_of<'a>(
        mut self,
        frame: &'a [u8],
        geometry: &Geometry,
    ) -> Option<(Tag, Fragment<'a>)> {
        let (tag, next) = self.progress?;
        let (covered, &checksum) = frame.split_last_chunk::<CHECKSUM_BYTES>()?;
        let bytes = covered.get(next.offset as usize..)?;
        self.checksum.update(bytes);
        let is_sound = self.checksum.finalize() == u32::from_le_bytes(checksum)
            && Records::new(geometry, tag.steps, next.tile as usize, bytes).check_whole().is_ok();
        is_sound.then_some((tag, Fragment { first_tile: next.tile, bytes }))
    }
}
