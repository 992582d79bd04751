//! Memory that a display server draws into, mapped here and imported on the GPU where that works.

#![expect(unsafe_code, reason = "another process writes the memory")]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;

use memmap2::{MmapOptions, MmapRaw};
use ondine_codec::vulkan::{Device, HostMemory};

pub struct SharedMemory {
    /// This field comes first so that it is dropped before the pages are unmapped.
    import: Option<HostMemory>,
    /// The device that importing was last tried on.
    device: Option<Arc<Device>>,
    /// Whole pages, as a GPU needs them.
    pages: MmapRaw,
    is_writable: bool,
    /// Where the bytes that were asked for lie in those pages.
    start: usize,
    size: usize,
}

impl SharedMemory {
    /// Maps `size` bytes of a file from `offset` on.
    pub fn map(file: BorrowedFd<'_>, offset: usize, size: usize) -> io::Result<Self> {
        // Touching a page past the file's end would kill the process.
        if offset.saturating_add(size) as u64 > rustix::fs::fstat(file)?.st_size as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let page = rustix::param::page_size();
        let start = offset % page;
        let mut options = MmapOptions::new();
        options.offset((offset - start) as u64).len((start + size).next_multiple_of(page));
        // Drivers pin pages for writing, even those that they will only read.
        let (pages, is_writable) = match options.map_raw(file.as_raw_fd()) {
            Ok(pages) => (pages, true),
            Err(_) => (options.map_raw_read_only(file.as_raw_fd())?, false),
        };
        Ok(Self { import: None, device: None, pages, is_writable, start, size })
    }

    /// Imports the memory on `device`, unless that has been tried. If it fails, pictures are uploaded.
    pub fn import_on(&mut self, device: Option<&Arc<Device>>) {
        if device.map(Arc::as_ptr) == self.device.as_ref().map(Arc::as_ptr) {
            return;
        }
        self.device = device.cloned();
        self.import = device.filter(|_| self.is_writable).and_then(|device| {
            // SAFETY: the import is dropped before the pages.
            unsafe { HostMemory::import(device, self.pages.as_mut_ptr(), self.pages.len()) }
                .inspect_err(|error| tracing::debug!("shared memory will be uploaded: {error}"))
                .ok()
        });
    }

    pub fn import(&self) -> Option<&HostMemory> {
        self.import.as_ref()
    }

    /// # Safety
    ///
    /// The server does not write to the memory while it is borrowed.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the range lies within the pages, and the caller vouches for the server.
        unsafe { std::slice::from_raw_parts(self.pages.as_ptr().add(self.start), self.size) }
    }

    /// The bytes to write to, if the server allows that.
    ///
    /// # Safety
    ///
    /// The server does not use the memory while it is borrowed.
    pub unsafe fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        // SAFETY: as in `bytes`.
        self.is_writable.then(|| unsafe {
            std::slice::from_raw_parts_mut(self.pages.as_mut_ptr().add(self.start), self.size)
        })
    }
}
