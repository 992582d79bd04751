//! Opening a file or a pipe to read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::platform::{PipeReader, is_regular, unbuffered};
use crate::{Error, Result};

/// More than the signature of any format that is recognised without FFmpeg.
const SIGNATURE_BYTES: u64 = 16;

/// An open file or pipe.
pub(crate) struct Input {
    file: File,
    /// `None` for a pipe, which can be read only once.
    pub length: Option<u64>,
    /// Reads in place of `file`, if that is a pipe that must not hold up a stop.
    pipe: Option<PipeReader>,
}

impl Input {
    /// Opens `path`, or standard input for `-`. An empty file is refused. Once `stop` is set, a pipe
    /// that has no data counts as ended.
    pub fn open(path: &Path, stop: Option<Arc<AtomicBool>>) -> Result<Self> {
        let failed = Error::reading(path);
        let file = match &stop {
            _ if path == "-" => unbuffered(&io::stdin()).map_err(failed)?,
            _ if path.is_dir() => return Err(failed(io::ErrorKind::IsADirectory.into())),
            Some(stop) if !path.is_file() => {
                crate::stop::open(path, File::options().read(true), stop, failed)?
            }
            _ => File::open(path).map_err(failed)?,
        };
        let length = is_regular(&file).then(|| file.metadata().map(|file| file.len()));
        let length = length.transpose().map_err(Error::reading(path))?;
        if length == Some(0) {
            return Err(Error::Empty { path: path.into() });
        }
        let pipe =
            stop.filter(|_| length.is_none()).map(|stop| PipeReader::new(file.try_clone()?, stop));
        Ok(Self { pipe: pipe.transpose().map_err(Error::reading(path))?, file, length })
    }

    /// A file's first bytes, which tell its kind.
    pub fn signature(&mut self) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        self.take(SIGNATURE_BYTES).read_to_end(&mut start)?;
        self.rewind()?;
        Ok(start)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.pipe {
            Some(pipe) => pipe.read(buffer),
            None => self.file.read(buffer),
        }
    }
}

impl Seek for Input {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}
