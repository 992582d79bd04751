//! Whether a part of hosting works, found by trying it.

use std::sync::Arc;
use std::time::Duration;

use ondine_stream::Size;

use crate::source::try_capture;
use crate::{Desktop, Error, POLL_INTERVAL};

const CAPTURE_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether one part of hosting works on this machine.
#[derive(Debug)]
pub struct Capability {
    /// The part.
    pub topic: &'static str,
    /// What provides it, or else why it is missing. That is [`Error::NotAsked`] if it could be tried
    /// only by asking the user.
    pub provider: Result<String, Error>,
}

impl Capability {
    pub(crate) fn new(topic: &'static str, provider: Result<impl Into<String>, Error>) -> Self {
        Self { topic, provider: provider.map(Into::into) }
    }
}

impl Desktop {
    /// Captures one picture, and returns its size.
    pub(crate) fn try_capture(&self) -> Result<Size, Error> {
        let mut screen = loop {
            match self.screen(false, Arc::new(drop)) {
                Err(Error::Starting) => std::thread::sleep(POLL_INTERVAL),
                screen => break screen?,
            }
        };
        try_capture(&mut *screen.source, CAPTURE_TIMEOUT)?.ok_or(Error::NoPicture)
    }
}
