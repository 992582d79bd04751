//! The handle through which an output is written.

use std::fs::File;
use std::io::{self, IoSlice, IsTerminal, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};

use super::pipe::Pipe;
use crate::{Error, Result};

/// A file, a pipe or a device that [`Outputs`](super::Outputs) has opened. Clones share one
/// position.
#[derive(Clone)]
pub struct OutputFile {
    path: PathBuf,
    sink: Sink,
}

#[derive(Clone)]
enum Sink {
    /// A file that the job made, in which a writer may seek.
    Own {
        file: Arc<File>,
        location: PathBuf,
    },
    /// A file that the shell opened, perhaps for appending.
    Redirected(Arc<File>),
    Pipe {
        pipe: Arc<Mutex<Pipe>>,
        is_terminal: bool,
    },
}

impl OutputFile {
    pub(super) fn regular(path: PathBuf, location: PathBuf, file: File) -> Self {
        Self { path, sink: Sink::Own { file: file.into(), location } }
    }

    /// Standard output, a named pipe or a device.
    pub(super) fn stream(path: &Path, file: File, stop: &Arc<AtomicBool>) -> Result<Self> {
        let sink = if crate::platform::is_regular(&file) {
            Sink::Redirected(file.into())
        } else {
            let is_terminal = file.is_terminal();
            let pipe = Pipe::new(file, stop.clone()).map_err(Error::writing(path))?;
            Sink::Pipe { pipe: Arc::new(Mutex::new(pipe)), is_terminal }
        };
        Ok(Self { path: path.into(), sink })
    }

    /// The name that was asked for.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether a writer may go back over what it has written.
    pub(crate) fn is_seekable(&self) -> bool {
        matches!(self.sink, Sink::Own { .. })
    }

    /// Where a file that the job made is until the job ends.
    pub(crate) fn location(&self) -> Option<&Path> {
        match &self.sink {
            Sink::Own { location, .. } => Some(location),
            _ => None,
        }
    }

    /// Adds zeros up to `length`, and leaves the position as it is. Unlike a hole, they take their
    /// space on the disk.
    pub(crate) fn fill_to(&mut self, length: u64) -> io::Result<()> {
        static ZEROS: [u8; 1 << 16] = [0; _];
        let (position, end) = (self.stream_position()?, self.seek(SeekFrom::End(0))?);
        let mut starts = (end..length).step_by(ZEROS.len());
        let filled = starts.try_for_each(|start| {
            self.write_all(&ZEROS[..(length - start).min(ZEROS.len() as u64) as usize])
        });
        self.seek(SeekFrom::Start(position)).and(filled)
    }

    pub(crate) fn truncate(&self, length: u64) -> io::Result<()> {
        match &self.sink {
            Sink::Own { file, .. } => file.set_len(length),
            _ => Err(io::ErrorKind::NotSeekable.into()),
        }
    }

    pub(super) fn is_terminal(&self) -> bool {
        matches!(self.sink, Sink::Pipe { is_terminal: true, .. })
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::Own { file, .. } | Sink::Redirected(file) => file.write_vectored(slices),
            Sink::Pipe { pipe, .. } => {
                pipe.lock().unwrap_or_else(PoisonError::into_inner).write(slices)
            }
        }
        .inspect_err(crate::platform::note_write_error)
    }

    /// Nothing is held back.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for OutputFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        match &mut self.sink {
            Sink::Own { file, .. } => file.seek(position),
            _ => Err(io::ErrorKind::NotSeekable.into()),
        }
    }
}
