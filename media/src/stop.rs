//! Waiting for the other end of a pipe, but not once the job has been told to stop.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use crate::{Error, Result};

/// After a stop, the other end has this long to respond before it counts as stalled.
const PATIENCE: Duration = Duration::from_millis(500);

/// The next message, unless `stop` is set and none comes in time.
pub fn receive<T>(receiver: &Receiver<T>, stop: &AtomicBool) -> Option<T> {
    loop {
        let was_stopped = stop.load(Ordering::Relaxed);
        match receiver.recv_timeout(PATIENCE) {
            Err(RecvTimeoutError::Timeout) if !was_stopped => {}
            other => return other.ok(),
        }
    }
}

/// Opens what may be a named pipe, which blocks until another program opens its other end.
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
