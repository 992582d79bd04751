//! The calls to Windows that capture a screen. What is done with them is decided in `windows_screen`.

#![expect(unsafe_code, reason = "calls Windows")]

mod compose;
mod cursor;
mod direct3d;
mod duplication;
mod gdi;
mod monitors;
mod output;
mod priority;
mod target;
#[cfg(test)]
mod tests;
mod white_level;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use windows::Win32::UI::Input::KeyboardAndMouse::{GetLastInputInfo, LASTINPUTINFO};

use self::cursor::CursorReader;
use self::duplication::Viewer;
use self::gdi::Dib;
pub use self::monitors::monitors;
use self::output::Output;
use super::input_desktop;
use crate::lock;
use crate::screen::Screen;
use crate::source::PointerSink;
use crate::windows_screen::sharing::OutputPool;
pub use crate::windows_screen::{Area, Monitor};
use crate::windows_screen::{Capture, PointerState, System};
use crate::{DuplicationError, Error, Warn, Warning};

/// Opens captures of one monitor, and holds what they have in common.
pub struct Capturer {
    monitor: Option<String>,
    shared: Arc<Shared>,
}

struct Shared {
    outputs: OutputPool<Output>,
    warn: Warn,
    /// The warnings that have been given. Each player's capture meets the same troubles.
    said: Mutex<HashSet<String>>,
}

impl Capturer {
    /// With no `monitor` named, whichever is the primary one is meant.
    pub fn new(monitor: Option<&str>, warn: Warn) -> Self {
        let shared = Shared { outputs: OutputPool::new(), warn, said: Mutex::default() };
        Self { monitor: monitor.map(str::to_owned), shared: Arc::new(shared) }
    }

    /// A capture, for use on the calling thread.
    pub fn screen(&self, on_pointer: PointerSink) -> Result<Screen, Error> {
        let system =
            Windows { shared: self.shared.clone(), cursor: CursorReader::default(), dib: None };
        Capture::new(system, self.monitor.as_deref(), on_pointer).map(Screen::new)
    }

    /// Fails with the reason if captures would have to use GDI.
    pub fn check_duplication(&self) -> Result<(), DuplicationError> {
        let monitor = monitor(self.monitor.as_deref()).map_err(|_| DuplicationError::NoOutput)?;
        Viewer::join(&self.shared.outputs, &monitor).map(drop)
    }
}

/// The monitor with this name, or the primary one.
pub fn monitor(name: Option<&str>) -> Result<Monitor, Error> {
    Monitor::choose(monitors(), name)
}

struct Windows {
    shared: Arc<Shared>,
    cursor: CursorReader,
    dib: Option<Dib>,
}

impl System for Windows {
    type Duplication = Viewer;

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    fn attach_to_desktop(&self) -> Result<(), Error> {
        input_desktop::attach()
    }

    fn monitors(&self) -> Vec<Monitor> {
        monitors()
    }

    fn pointer(&mut self) -> PointerState {
        self.cursor.read()
    }

    fn last_input(&self) -> u32 {
        let mut info = LASTINPUTINFO { cbSize: size_of::<LASTINPUTINFO>() as u32, dwTime: 0 };
        // SAFETY: the structure gives its size. A failure leaves it as it is.
        let _ = unsafe { GetLastInputInfo(&mut info) };
        info.dwTime
    }

    fn copy_screen(&mut self, area: Area) -> Result<&[u8], Error> {
        let failed = |error: windows::core::Error| Error::WindowsScreen(error.into());
        let dib = match self.dib.take().filter(|dib| dib.size() == area.size()) {
            Some(dib) => dib,
            None => Dib::new(area.size()).map_err(failed)?,
        };
        self.dib.insert(dib).copy_screen(area.left, area.top).map_err(failed)
    }

    fn duplicate(&self, monitor: &Monitor) -> Result<Viewer, DuplicationError> {
        Viewer::join(&self.shared.outputs, monitor)
    }

    fn has_duplicated(&self) -> bool {
        self.shared.outputs.has_opened()
    }

    fn warn(&self, warning: Warning) {
        if lock(&self.shared.said).insert(warning.to_string()) {
            (self.shared.warn)(warning);
        }
    }
}

/// The text of a field that ends with a zero.
fn text(field: &[u16]) -> String {
    String::from_utf16_lossy(field.split(|&unit| unit == 0).next().unwrap_or_default())
}
