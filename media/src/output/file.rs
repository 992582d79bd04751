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
    Own(Arc<File>),
    /// A file that the shell opened, perhaps for appending.
    Redirected(Arc<File>),
    Pipe {
        pipe: Arc<Mutex<Pipe>>,
        is_terminal: bool,
    },
}

impl OutputFile {
    pub(super) fn regular(path: PathBuf, file: File) -> Self {
        Self { path, sink: Sink::Own(file.into()) }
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
        matches!(self.sink, Sink::Own(_))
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
            Sink::Own(file) | Sink::Redirected(file) => file.write_vectored(slices),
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
            Sink::Own(file) => file.seek(position),
            _ => Err(io::ErrorKind::NotSeekable.into()),
        }
    }
}
