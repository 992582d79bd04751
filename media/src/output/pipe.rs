//! Writing to a pipe whose reader may stall.
//!
//! A blocked write cannot be called off, and standard output cannot be made non-blocking without
//! changing it for the other programs that share it. So a thread writes, and the job waits for it.

use std::fs::File;
use std::io::{self, IoSlice, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::stop;

/// Large enough that waking the thread costs little, and small enough to stay in the cache.
const CHUNK_BYTES: usize = 256 << 10;

pub struct Pipe {
    to_write: Sender<Vec<u8>>,
    written: Receiver<(Vec<u8>, io::Result<()>)>,
    /// The buffer that goes to the thread and back. It is `None` once a write has been abandoned,
    /// after which every later write fails.
    buffer: Option<Vec<u8>>,
    stop: Arc<AtomicBool>,
}

impl Pipe {
    pub fn new(mut file: File, stop: Arc<AtomicBool>) -> io::Result<Self> {
        let ((to_write, chunks), (results, written)) = (channel::<Vec<u8>>(), channel());
        std::thread::Builder::new().name("pipe".into()).spawn(move || {
            chunks.into_iter().try_for_each(|chunk| {
                let result = file.write_all(&chunk);
                results.send((chunk, result))
            })
        })?;
        Ok(Self { to_write, written, buffer: Some(Vec::new()), stop })
    }

    /// Writes the start of `slices`, and says how many bytes that was.
    pub fn write(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let stalled = || io::Error::new(io::ErrorKind::TimedOut, "its reader has stalled");
        let mut chunk = self.buffer.take().ok_or_else(stalled)?;
        chunk.clear();
        for slice in slices {
            chunk.extend_from_slice(&slice[..slice.len().min(CHUNK_BYTES - chunk.len())]);
        }
        self.to_write.send(chunk).map_err(|_| stalled())?;
        let (chunk, result) = stop::receive(&self.written, &self.stop).ok_or_else(stalled)?;
        let count = self.buffer.insert(chunk).len();
        result.map(|()| count)
    }
}
