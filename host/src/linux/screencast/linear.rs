//! Reading dma-bufs with no GPU, which is possible if their rows lie one after another.

#![expect(unsafe_code, reason = "the buffer is another process's, and is synchronised by an ioctl")]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{SeekFrom, seek};
use rustix::io::Errno;
use rustix::ioctl::{Opcode, Setter, ioctl, opcode};

/// `DRM_FORMAT_MOD_LINEAR`.
pub const LINEAR: u64 = 0;

/// From `linux/dma-buf.h`.
const DMA_BUF_IOCTL_SYNC: Opcode = opcode::write::<u64>(b'b', 0);
const START_READING: u64 = 1;
const END_READING: u64 = 1 | 1 << 2;

/// A copy is slow if it takes longer than this for each byte. Cached memory is read several times faster
/// than that, and a graphics card's own or uncached memory several times slower.
const SLOW_NANOSECONDS_PER_BYTE: u128 = 1;
/// How much time slow copies may take in a row. A busy processor or a first touch makes only some slow.
const SLOW_ALLOWANCE: Duration = Duration::from_millis(250);

/// A linear dma-buf, mapped.
pub struct LinearBuffer(MmapRaw);

impl LinearBuffer {
    /// This fails with the drivers that do not let the processor read their buffers.
    pub fn map(dma_buf: BorrowedFd<'_>) -> io::Result<Self> {
        let size = seek(dma_buf, SeekFrom::End(0))? as usize;
        let pages = MmapOptions::new().len(size).map_raw_read_only(dma_buf.as_raw_fd())?;
        synchronise(dma_buf, START_READING)?;
        synchronise(dma_buf, END_READING)?;
        Ok(Self(pages))
    }
}

/// The newest picture, in ordinary memory. The encoder reads a picture many times.
#[derive(Default)]
pub struct PictureCopy {
    pub bytes: Vec<u8>,
    slow_time: Duration,
}

impl PictureCopy {
    /// # Safety
    ///
    /// `buffer` maps `dma_buf`, to which nothing writes meanwhile.
    pub unsafe fn read(
        &mut self,
        buffer: &LinearBuffer,
        dma_buf: BorrowedFd<'_>,
    ) -> io::Result<()> {
        let (LinearBuffer(pages), began) = (buffer, Instant::now());
        synchronise(dma_buf, START_READING)?;
        self.bytes.clear();
        // SAFETY: the pages are mapped, a dma-buf cannot shrink, and the caller vouches for the writer.
        self.bytes.extend(unsafe { std::slice::from_raw_parts(pages.as_ptr(), pages.len()) });
        synchronise(dma_buf, END_READING)?;
        self.note(pages.len(), began.elapsed());
        Ok(())
    }

    /// Whether the compositor would do better to copy its pictures into memory itself. That is said once.
    pub fn take_is_too_slow(&mut self) -> bool {
        let is_too_slow = self.slow_time > SLOW_ALLOWANCE;
        if is_too_slow {
            self.slow_time = Duration::ZERO;
        }
        is_too_slow
    }

    fn note(&mut self, bytes: usize, time: Duration) {
        let is_slow = time.as_nanos() > bytes as u128 * SLOW_NANOSECONDS_PER_BYTE;
        self.slow_time = if is_slow { self.slow_time + time } else { Duration::ZERO };
    }
}

/// Makes the processor's caches agree with what the GPU has written.
fn synchronise(dma_buf: BorrowedFd<'_>, flags: u64) -> io::Result<()> {
    loop {
        // SAFETY: this request takes a structure of one `u64`, and only reads it.
        match unsafe { ioctl(dma_buf, Setter::<DMA_BUF_IOCTL_SYNC, u64>::new(flags)) } {
            Err(Errno::INTR | Errno::AGAIN) => {}
            result => return Ok(result?),
        }
    }
}

#[test]
fn only_a_run_of_slow_copies_is_too_slow() {
    let mut copy = PictureCopy::default();
    let verdicts = [200, 2, 100, 100, 100, 100].map(|millis| {
        copy.note(8_000_000, Duration::from_millis(millis));
        copy.take_is_too_slow()
    });
    assert_eq!(verdicts, [false, false, false, false, true, false]);
}
