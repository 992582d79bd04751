//! When to try Desktop Duplication again after it has failed.

use std::time::{Duration, Instant};

use crate::DuplicationError;

/// The first retry comes at once, the second after this, and each later one after twice as long.
const FIRST_DELAY: Duration = Duration::from_millis(50);
/// Each try makes a Direct3D device, which holds up a frame or two.
const LONGEST_DELAY: Duration = Duration::from_secs(15);
/// So many failures in a row take longer than a change of mode does, so the user is told.
const FAILURES_TO_REPORT: u32 = 8;
/// A duplication that is lost sooner than this counts as one more failure in a row.
const PROVEN_AFTER: Duration = Duration::from_secs(1);

pub struct Recovery {
    /// There is none if this system will never duplicate.
    next_try: Option<Instant>,
    failures: u32,
    /// When the present duplication was opened.
    opened: Option<Instant>,
}

impl Recovery {
    pub fn new(now: Instant) -> Self {
        Self { next_try: Some(now), failures: 0, opened: None }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.next_try.is_some_and(|time| time <= now)
    }

    pub fn opened(&mut self, now: Instant) {
        self.opened = Some(now);
    }

    /// What failed in one mode may work in the next.
    pub fn monitor_changed(&mut self, now: Instant) {
        (self.next_try, self.failures) = (self.next_try.and(Some(now)), 0);
    }

    /// Plans the next try. Returns whether the failure is a lasting one.
    pub fn failed(&mut self, error: DuplicationError, has_ever_worked: bool, now: Instant) -> bool {
        use DuplicationError::{NoOutput, NotImplemented, Unsupported};
        if self.opened.take().is_some_and(|opened| now - opened >= PROVEN_AFTER) {
            self.failures = 0;
        }
        self.failures = self.failures.saturating_add(1);
        // These two also come for a moment while the mode changes.
        let is_hopeless = matches!(error, Unsupported | NoOutput) && !has_ever_worked;
        let delay = match self.failures {
            _ if is_hopeless => LONGEST_DELAY,
            1 => Duration::ZERO,
            failures => (FIRST_DELAY * 2u32.saturating_pow(failures - 2)).min(LONGEST_DELAY),
        };
        self.next_try = (error != NotImplemented).then_some(now + delay);
        is_hopeless || error == NotImplemented || self.failures >= FAILURES_TO_REPORT
    }
}
