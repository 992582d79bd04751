//! The text on the host's clipboard.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::{Error, lock};

/// How long another program may keep the clipboard to itself. On Windows, each one that watches it does
/// so after every change.
const OCCUPIED_PATIENCE: Duration = Duration::from_secs(3);
const OCCUPIED_PAUSE: Duration = Duration::from_millis(10);

/// The desktop's clipboard. It lasts as long as the host, because on Linux copied text is gone once
/// the program that offers it lets go.
#[derive(Default)]
pub struct Clipboard {
    connection: Mutex<Option<arboard::Clipboard>>,
    #[cfg(windows)]
    last_read: crate::windows::LastRead,
}

impl Clipboard {
    /// The text on the clipboard, if that is what it holds.
    pub fn text(&self) -> Result<Option<String>, Error> {
        #[cfg(windows)]
        return self.last_read.get_or_read(|| self.read());
        #[cfg(not(windows))]
        self.read()
    }

    fn read(&self) -> Result<Option<String>, Error> {
        self.with(|clipboard| match clipboard.get_text() {
            Err(arboard::Error::ContentNotAvailable | arboard::Error::ConversionFailure) => {
                Ok(None)
            }
            text => text.map(Some),
        })
    }

    pub fn set_text(&self, text: &str) -> Result<(), Error> {
        self.with(|clipboard| clipboard.set_text(text))
    }

    /// Puts `text` wherever a program looks for it on Shift+Insert.
    pub fn prepare_paste(&self, text: &str) -> Result<(), Error> {
        self.with(|clipboard| {
            // Terminals paste the primary selection, which not every compositor has.
            #[cfg(target_os = "linux")]
            {
                use arboard::{LinuxClipboardKind, SetExtLinux};
                clipboard.set().clipboard(LinuxClipboardKind::Primary).text(text).ok();
            }
            clipboard.set_text(text)
        })
    }

    /// Connects if need be. A kept connection that fails is replaced, as its server may have restarted.
    fn with<T>(
        &self,
        action: impl Fn(&mut arboard::Clipboard) -> Result<T, arboard::Error>,
    ) -> Result<T, Error> {
        let attempt = |mut clipboard| {
            let deadline = Instant::now() + OCCUPIED_PATIENCE;
            loop {
                match action(&mut clipboard) {
                    Ok(value) => return Ok((value, clipboard)),
                    Err(arboard::Error::ClipboardOccupied) if Instant::now() < deadline => {
                        std::thread::sleep(OCCUPIED_PAUSE);
                    }
                    Err(error) => {
                        // On X11, arboard's handles share one connection, which is closed when it has three
                        // owners and one is dropped. This handle stands in for its thread, if that has died.
                        drop(arboard::Clipboard::new());
                        return Err(error);
                    }
                }
            }
        };
        let mut slot = lock(&self.connection);
        let result = match slot.take().map(attempt) {
            Some(Ok(done)) => Ok(done),
            _ => arboard::Clipboard::new().and_then(attempt),
        };
        let (value, clipboard) = result.map_err(|error| Error::Clipboard(error.into()))?;
        *slot = Some(clipboard);
        Ok(value)
    }
}
