//! When to look at the screen, and which slot a picture belongs to.
//!
//! The screen is looked at a quarter of a period into each slot. If it was changing and has not changed yet,
//! its picture is awaited for half a period more. A game that runs at the recording's own rate therefore
//! loses no frame to jitter, and a change shows within three quarters of a period of its true time.

use std::time::{Duration, Instant};

use super::grid::Grid;

/// A still screen gets a frame at each multiple of this. A file that is cut short then has its last second,
/// and a player or a cut finds a frame near any time.
const REPEAT_INTERVAL: Duration = Duration::from_millis(500);
/// A screen that is gone for less than this, as at a change of mode, keeps its last picture. Then it is black.
const BLANK_DELAY: Duration = Duration::from_millis(350);

/// The time, which tests replace.
pub trait Clock {
    fn now(&self) -> Instant;
    fn sleep_until(&self, time: Instant);
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep_until(&self, time: Instant) {
        std::thread::sleep(time.saturating_duration_since(Instant::now()));
    }
}

/// The capture's way through the slots. The first and the last always get a frame.
pub struct Schedule<'a> {
    clock: &'a dyn Clock,
    grid: Grid,
    /// The time of the look in slot 0.
    first_look: Instant,
    /// The next slot to look at.
    next: u64,
    last: u64,
    /// The newest slot that has a frame.
    filled: Option<u64>,
}

impl<'a> Schedule<'a> {
    /// It has the slots that start within `duration`.
    pub fn starting_now(clock: &'a dyn Clock, grid: Grid, duration: Option<Duration>) -> Self {
        let last = duration.map_or(u64::MAX, |end| grid.last_before(end));
        Self { clock, grid, first_look: clock.now(), next: 0, last, filled: None }
    }

    /// When slot 0 starts.
    pub fn origin(&self) -> Instant {
        self.first_look.checked_sub(self.grid.time(1) / 4).unwrap_or(self.first_look)
    }

    /// Sleeps until the next look is due, or returns false if the last slot has its frame.
    pub fn wait_for_slot(&self) -> bool {
        let is_open = self.filled != Some(self.last);
        if is_open {
            self.clock.sleep_until(self.first_look + self.grid.time(self.next));
        }
        is_open
    }

    /// How much longer the next slot's picture may be awaited.
    pub fn patience(&self) -> Duration {
        self.deadline(self.next).saturating_duration_since(self.clock.now())
    }

    /// The slot for a picture that is taken now. It is past the next one if the capture has been held up.
    pub fn current(&self) -> u64 {
        let elapsed = self.clock.now().saturating_duration_since(self.first_look);
        self.filled.map_or(0, |_| self.grid.slot_at(elapsed).clamp(self.next, self.last))
    }

    /// Whether the look in `slot` has been held up for over half a period.
    pub fn is_late(&self, slot: u64) -> bool {
        self.clock.now() > self.deadline(slot)
    }

    fn deadline(&self, slot: u64) -> Instant {
        self.first_look + self.grid.time(slot) + self.grid.time(1) / 2
    }

    /// Makes the current slot the last.
    pub fn end_now(&mut self) {
        self.last = self.current();
    }

    pub fn is_last(&self, slot: u64) -> bool {
        slot == self.last
    }

    /// Whether `slot` needs a frame even if the screen has not changed.
    pub fn is_due(&self, slot: u64) -> bool {
        self.is_last(slot)
            || self.filled.is_none_or(|filled| self.grid.crosses(REPEAT_INTERVAL, filled, slot))
    }

    /// Whether `slot` may be black, if the screen was last seen in the slot `seen`.
    pub fn may_blank(&self, seen: u64, slot: u64) -> bool {
        slot == 0 || self.is_last(slot) || self.grid.time(slot - seen) >= BLANK_DELAY
    }

    /// Moves on past `slot`, and returns how many slots before it were never looked at.
    pub fn pass(&mut self, slot: u64, has_frame: bool) -> u64 {
        if has_frame {
            self.filled = Some(slot);
        }
        slot - std::mem::replace(&mut self.next, self.last.min(slot + 1))
    }
}
