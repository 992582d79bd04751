//! One of the compositor's buffers, and what lets the encoder read it.

#![expect(unsafe_code, reason = "the safe wrapper cannot keep a buffer between calls")]

use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use ondine_codec::vulkan::ash::vk;
use ondine_codec::vulkan::{self, Device, DmaBuf, DmaBufPlane, OwnedImage};
use ondine_codec::{PictureRef, PlaneRef};
use pipewire::spa::sys::{self, spa_buffer, spa_chunk, spa_data};
use pipewire::sys::pw_buffer;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::linear::{LINEAR, LinearBuffer, PictureCopy};
use super::metadata;
use super::params::Agreed;
use crate::error::Cause;
use crate::linux::pipewire::PipeWireError;
use crate::linux::shared_memory::SharedMemory;
use crate::source::Pixels;

/// How long the compositor's GPU may take to finish a picture that has been handed over.
const DRAWING_TIMEOUT: Duration = Duration::from_secs(2);

/// A buffer that has been dequeued, which the compositor leaves alone until it gets it back.
pub struct Buffer(NonNull<pw_buffer>);

/// What was made to read a buffer. Making it is slow, so it is kept for as long as the buffer exists.
pub enum Import {
    /// PipeWire has mapped the buffer itself.
    Mapped,
    Memory(SharedMemory),
    Image(OwnedImage),
    Linear(LinearBuffer),
}

impl Buffer {
    /// # Safety
    ///
    /// `raw` has just been dequeued. This is dropped before it is queued again or removed.
    pub unsafe fn new(raw: *mut pw_buffer) -> Option<Self> {
        NonNull::new(raw).map(Self)
    }

    pub fn raw(&self) -> *mut pw_buffer {
        self.0.as_ptr()
    }

    fn spa(&self) -> &spa_buffer {
        // SAFETY: a dequeued buffer is valid, and always has this part.
        unsafe { &*self.0.as_ref().buffer }
    }

    /// Each block of data, with the part of it that was filled.
    fn blocks(&self) -> impl Iterator<Item = (&spa_data, spa_chunk)> {
        // SAFETY: the buffer has this many blocks, and a block's chunk is valid if it has one.
        unsafe { elements(self.spa().datas, self.spa().n_datas) }
            .iter()
            .map_while(|data| Some((data, *unsafe { data.chunk.as_ref() }?)))
    }

    /// The bytes of the metadata of this kind, or none.
    pub fn metadata(&self, kind: u32) -> &[u8] {
        // SAFETY: the buffer has this many entries, and each has as many bytes as it says.
        unsafe {
            let mut entries = elements(self.spa().metas, self.spa().n_metas).iter();
            entries.find(|it| it.type_ == kind).map_or(&[], |it| elements(it.data.cast(), it.size))
        }
    }

    /// Compositors send a buffer with no picture when only the cursor has changed.
    pub fn has_picture(&self) -> bool {
        let is_filled = |(_, chunk): (_, spa_chunk)| {
            chunk.size > 0 && chunk.flags & sys::SPA_CHUNK_FLAG_CORRUPTED as i32 == 0
        };
        self.blocks().next().is_some_and(is_filled)
            && !metadata::is_corrupted(self.metadata(sys::SPA_META_Header))
    }

    /// Maps a buffer that is not a dma-buf.
    pub fn map(&self) -> Result<Import, Cause> {
        let (data, _) = self.blocks().next().ok_or(PipeWireError::UnreadableBuffer)?;
        Ok(match (data.type_, descriptor(data)) {
            (sys::SPA_DATA_MemFd, Some(file)) => Import::Memory(SharedMemory::map(
                file,
                data.mapoffset as usize,
                data.maxsize as usize,
            )?),
            (sys::SPA_DATA_MemPtr, _) => Import::Mapped,
            _ => return Err(PipeWireError::UnreadableBuffer.into()),
        })
    }

    /// Maps a dma-buf with this modifier.
    pub fn map_dma_buf(&self, modifier: u64) -> Result<Import, Cause> {
        let dma_buf = self.dma_buf().ok().filter(|_| modifier == LINEAR);
        let dma_buf = dma_buf.ok_or(PipeWireError::UnreadableBuffer)?;
        wait_for_drawing(dma_buf)?;
        Ok(Import::Linear(LinearBuffer::map(dma_buf)?))
    }

    /// Copies the picture out of a dma-buf that has been mapped, once it has been drawn.
    pub fn copy_linear(&self, mapped: &LinearBuffer, copy: &mut PictureCopy) -> Result<(), Cause> {
        wait_for_drawing(self.dma_buf()?)?;
        // SAFETY: the drawing has ended, and the compositor leaves a dequeued buffer alone.
        Ok(unsafe { copy.read(mapped, self.dma_buf()?) }?)
    }

    fn dma_buf(&self) -> Result<BorrowedFd<'_>, PipeWireError> {
        let block = self.blocks().next().filter(|(data, _)| data.type_ == sys::SPA_DATA_DmaBuf);
        block.and_then(|(data, _)| descriptor(data)).ok_or(PipeWireError::UnreadableBuffer)
    }

    /// Imports a dma-buf of this format and modifier.
    pub fn import(
        &self,
        device: &Arc<Device>,
        (format, modifier): (vk::Format, u64),
        extent: vk::Extent2D,
    ) -> Result<Import, vulkan::Error> {
        let planes = self.blocks().filter(|(data, _)| data.type_ == sys::SPA_DATA_DmaBuf);
        let planes = planes.map(|(data, chunk)| {
            let stride = chunk.stride.try_into().ok()?;
            Some(DmaBufPlane { fd: descriptor(data)?, offset: chunk.offset, stride })
        });
        let planes = &planes.collect::<Option<Vec<_>>>().ok_or(vulkan::Error::Import)?;
        OwnedImage::import_dma_buf(device, &DmaBuf { format, extent, modifier, planes })
            .map(Import::Image)
    }

    /// The picture, once it has been drawn. `import` was made from this buffer, as was `copy`
    /// if that is linear.
    pub fn pixels<'a>(
        &'a self,
        import: &'a Import,
        copy: &'a PictureCopy,
        agreed: &Agreed,
    ) -> Result<Pixels<'a>, Cause> {
        let Agreed { format, layout, .. } = *agreed;
        let (data, chunk) = self.blocks().next().ok_or(PipeWireError::UnreadableBuffer)?;
        // SAFETY: a mapped block has `maxsize` bytes, and the compositor leaves a dequeued one alone.
        let (bytes, memory) = unsafe {
            match import {
                Import::Mapped => (elements(data.data.cast(), data.maxsize), None),
                Import::Memory(memory) => (memory.bytes(), memory.import()),
                Import::Linear(_) => (&copy.bytes[..], None),
                Import::Image(image) => {
                    wait_for_drawing(self.dma_buf()?)?;
                    return Ok(Pixels::Image(image, format, layout));
                }
            }
        };
        let stride = match chunk.stride {
            0 => layout.plane_extent(&format, 0).0,
            stride => stride.try_into()?,
        };
        let plane =
            PlaneRef { bytes: bytes.get(chunk.offset as usize..).unwrap_or_default(), stride };
        Ok(Pixels::Memory(PictureRef::new(format, layout, &[plane])?, memory))
    }
}

/// A compositor hands a dma-buf over while its GPU may still be drawing, and Vulkan does not wait for
/// that. The buffer polls as readable once every write has ended. Waiting here, and not on the GPU, keeps
/// a compositor that hangs from blocking the queue that other players share.
fn wait_for_drawing(dma_buf: BorrowedFd<'_>) -> Result<(), Cause> {
    let timeout = Timespec::try_from(DRAWING_TIMEOUT)?;
    let wait = || poll(&mut [PollFd::new(&dma_buf, PollFlags::IN)], Some(&timeout));
    match rustix::io::retry_on_intr(wait)? {
        0 => Err(PipeWireError::NeverDrawn.into()),
        _ => Ok(()),
    }
}

fn descriptor(data: &spa_data) -> Option<BorrowedFd<'_>> {
    let fd = i32::try_from(data.fd).ok().filter(|&fd| fd >= 0)?;
    // SAFETY: PipeWire keeps a block's descriptor open for as long as the buffer exists.
    Some(unsafe { BorrowedFd::borrow_raw(fd) })
}

/// # Safety
///
/// Unless it is null, `first` points to `count` values that nothing changes during `'a`.
unsafe fn elements<'a, T>(first: *const T, count: u32) -> &'a [T] {
    // SAFETY: this is the caller's promise.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count as usize) } }
}
