//! Opening a file or a pipe to read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::{Error, Result};

/// More than the signature of any format that is recognised without FFmpeg.
const SIGNATURE_BYTES: u64 = 16;

/// An open file or pipe.
pub(crate) struct Input {
    file: File,
    /// `None` for a pipe, which can be read only once.
    pub length: Option<u64>,
    /// Once this is set, a pipe that has no data counts as ended.
    stop: Option<Arc<AtomicBool>>,
}

impl Input {
    /// Opens `path`, or standard input for `-`. An empty file is refused.
    pub fn open(path: &Path, stop: Option<Arc<AtomicBool>>) -> Result<Self> {
        let failed = Error::reading(path);
        let file = match &stop {
            _ if path == "-" => unbuffered(&io::stdin()).map_err(failed)?,
            Some(stop) if !path.is_file() => {
                crate::stop::open(path, File::options().read(true), stop, failed)?
            }
            _ => File::open(path).map_err(failed)?,
        };
        let metadata = file.metadata().map_err(Error::reading(path))?;
        if metadata.is_dir() {
            return Err(Error::reading(path)(io::ErrorKind::IsADirectory.into()));
        }
        let length = metadata.is_file().then_some(metadata.len());
        if length == Some(0) {
            return Err(Error::Empty { path: path.into() });
        }
        Ok(Self { file, length, stop })
    }

    /// A file's first bytes, which tell its kind.
    pub fn signature(&mut self) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.take(SIGNATURE_BYTES).read_to_end(&mut start)?;
        self.rewind()?;
        Ok(start)
    }

    /// Whether there is something to read, or the stop flag was set first.
    #[cfg(unix)]
    fn wait_for_bytes(&self) -> io::Result<bool> {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        let Some(stop) = self.stop.as_ref().filter(|_| self.length.is_none()) else {
            return Ok(true);
        };
        /// How often the stop flag is checked while the pipe is empty.
        const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        while poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&POLL_INTERVAL))? == 0 {
            if stop.load(std::sync::atomic::Ordering::Relaxed) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        if !self.wait_for_bytes()? {
            return Ok(0);
        }
        self.file.read(buffer)
    }
}

impl Seek for Input {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

/// Returns a standard stream as a file. This avoids Rust's line buffer, which would search every
/// frame for newlines.
#[cfg(unix)]
pub(crate) fn unbuffered(stream: &impl std::os::fd::AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

#[cfg(windows)]
pub(crate) fn unbuffered(stream: &impl std::os::windows::io::AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}
