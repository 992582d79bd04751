//! Files and pipes on Linux and macOS.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// How often the stop flag is checked while a pipe is empty.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// What all the names of one file share. Terminals and devices such as `/dev/null` have none,
/// because any number of writers may use them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    /// It opens nothing, so a named pipe is left alone and thousands of images cost no descriptors.
    pub fn of_path(path: &Path) -> Option<Self> {
        Self::of(&path.metadata().ok()?)
    }

    pub fn of_file(file: &File) -> Option<Self> {
        Self::of(&file.metadata().ok()?)
    }

    /// The identity of a standard stream that has been redirected to a file.
    pub fn of_regular(file: &File) -> Option<Self> {
        Self::of_file(file).filter(|_| is_regular(file))
    }

    fn of(metadata: &Metadata) -> Option<Self> {
        let is_shared = metadata.file_type().is_char_device() || metadata.is_dir();
        (!is_shared).then(|| Self { device: metadata.dev(), inode: metadata.ino() })
    }
}

/// Whether `file` is neither a pipe, a device nor a folder.
pub fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|file| file.is_file())
}

/// Returns a standard stream as a file. This avoids Rust's line buffer, which would search every
/// frame for newlines.
pub fn unbuffered(stream: &impl std::os::fd::AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// Lets the same users read the file `new` as can read `old`.
pub fn copy_permissions(old: &Path, new: &Path) -> io::Result<()> {
    std::fs::set_permissions(new, old.metadata()?.permissions())
}

/// The system's errors come back from FFmpeg as they went in, so none need be remembered.
pub fn note_write_error(_: &io::Error) {}

/// The error for a value of the C library's `errno`.
#[cfg(feature = "ffmpeg")]
pub fn errno_error(errno: i32) -> Option<io::Error> {
    Some(io::Error::from_raw_os_error(errno))
}

/// Reads a pipe, which counts as ended if it has no data once `stop` is set.
pub struct PipeReader {
    file: File,
    stop: Arc<AtomicBool>,
}

impl PipeReader {
    pub fn new(file: File, stop: Arc<AtomicBool>) -> io::Result<Self> {
        Ok(Self { file, stop })
    }
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&POLL_INTERVAL))? == 0 {
            if self.stop.load(Ordering::Relaxed) {
                return Ok(0);
            }
        }
        self.file.read(buffer)
    }
}
