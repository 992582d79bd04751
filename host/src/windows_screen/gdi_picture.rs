//! The picture that GDI gives. GDI tells of no changes, so the screen is copied on a timer and compared.

use std::time::{Duration, Instant};

use ondine_codec::{Layout, PictureRef, PlaneRef};

use super::{Area, PlacedPointer, System};
use crate::Error;
use crate::source::{Pixels, screen_format};

/// A screen is idle once neither it nor the keyboard and mouse have changed for this long.
const IDLE_AFTER: Duration = Duration::from_secs(2);
/// How often an idle screen is copied. Input ends the wait at once, so no key is answered later for it.
const IDLE_PERIOD: Duration = Duration::from_millis(100);

pub struct GdiPicture {
    area: Area,
    bytes: Vec<u8>,
    /// The rows that the pointer has been drawn over, as they were before, and where they start.
    covered: Vec<u8>,
    covered_start: usize,
    /// When the last copy was due.
    copied: Instant,
    /// When the screen last changed, or there was input.
    active: Instant,
    last_input: u32,
}

impl GdiPicture {
    pub fn new(system: &mut impl System, area: Area) -> Result<Self, Error> {
        let now = system.now();
        Ok(Self {
            area,
            bytes: system.copy_screen(area)?.to_vec(),
            covered: Vec::new(),
            covered_start: 0,
            copied: now,
            active: now,
            last_input: system.last_input(),
        })
    }

    /// When the screen is next copied, for a stream that has a frame each `period`.
    pub fn due(&self, period: Duration) -> Instant {
        let is_idle = self.copied.saturating_duration_since(self.active) >= IDLE_AFTER;
        self.copied + if is_idle { period.max(IDLE_PERIOD) } else { period }
    }

    /// Copies the screen if that is due, and returns whether it has changed.
    pub fn poll(&mut self, system: &mut impl System, period: Duration) -> Result<bool, Error> {
        let (now, last_input) = (system.now(), system.last_input());
        if std::mem::replace(&mut self.last_input, last_input) != last_input {
            self.active = now;
        }
        let due = self.due(period);
        if now < due {
            return Ok(false);
        }
        // Counting from when it was due keeps the rate, though every sleep is a little long.
        self.copied = if now - due < period { due } else { now };
        self.erase_pointer();
        let screen = system.copy_screen(self.area)?;
        let has_changed = screen != self.bytes;
        if has_changed {
            self.bytes.copy_from_slice(screen);
            self.active = now;
        }
        Ok(has_changed)
    }

    pub fn pixels(&mut self, pointer: Option<&PlacedPointer>) -> Result<Pixels<'_>, Error> {
        let format = screen_format(self.area.size(), Layout::Bgra);
        let stride = 4 * self.area.width as usize;
        self.erase_pointer();
        if let Some(PlacedPointer { cursor, corner: (x, y) }) = pointer {
            let row_start = |y: i32| y.clamp(0, self.area.height as i32) as usize * stride;
            self.covered_start = row_start(*y);
            let end = row_start(y + cursor.height() as i32);
            self.covered.extend_from_slice(&self.bytes[self.covered_start..end]);
            let hotspot = (x + cursor.hotspot.0 as i32, y + cursor.hotspot.1 as i32);
            cursor.draw(&mut self.bytes, &format, Layout::Bgra, hotspot);
        }
        let plane = PlaneRef { bytes: &self.bytes, stride };
        Ok(Pixels::Memory(PictureRef::new(format, Layout::Bgra, &[plane])?, None))
    }

    fn erase_pointer(&mut self) {
        self.bytes[self.covered_start..][..self.covered.len()].copy_from_slice(&self.covered);
        self.covered.clear();
    }
}
