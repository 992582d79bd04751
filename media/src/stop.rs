//! Waiting for the other end of a pipe, but not once the job has been told to stop.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use crate::{Error, Result};

/// After a stop, the other end has this long to respond before it counts as stalled.
const STALL_TIMEOUT: Duration = Duration::from_millis(500);

/// Waits for the next message. Once `stop` is set, it returns `None` if none comes within
/// [`STALL_TIMEOUT`].
pub fn receive<T>(receiver: &Receiver<T>, stop: &AtomicBool) -> Option<T> {
    loop {
        let was_stopped = stop.load(Ordering::Relaxed);
        match receiver.recv_timeout(STALL_TIMEOUT) {
            Err(RecvTimeoutError::Timeout) if !was_stopped => {}
            other => return other.ok(),
        }
    }
}

/// Opens a path that may be a named pipe. That blocks until another program opens the other end, so
/// it is done on a thread, which is abandoned if `stop` is set.
pub fn open(
    path: &Path,
    options: &OpenOptions,
    stop: &AtomicBool,
    failed: impl Fn(io::Error) -> Error,
) -> Result<File> {
    let ((sender, opened), path, options) = (channel(), path.to_owned(), options.clone());
    std::thread::Builder::new().spawn(move || sender.send(options.open(path))).map_err(&failed)?;
    receive(&opened, stop).ok_or(Error::Stopped)?.map_err(failed)
}
