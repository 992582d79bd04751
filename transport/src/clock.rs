//! Timestamps on the wire, which are microseconds since an arbitrary origin, modulo 2^32.

use std::time::Duration;

use web_time::Instant;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    origin: Instant,
}

impl Clock {
    pub fn new(origin: Instant) -> Self {
        Self { origin }
    }

    pub fn stamp(&self, time: Instant) -> u32 {
        match time.checked_duration_since(self.origin) {
            Some(after) => after.as_micros() as u32,
            None => ((self.origin - time).as_micros() as u32).wrapping_neg(),
        }
    }

    /// The instant with this stamp, or `latest` if the stamp lies after it.
    pub fn instant(&self, stamp: u32, latest: Instant) -> Instant {
        let age = (self.stamp(latest).wrapping_sub(stamp) as i32).max(0);
        latest.checked_sub(Duration::from_micros(age as u64)).unwrap_or(latest)
    }
}

/// The earliest of some wake-up times.
pub(crate) fn earliest(times: impl IntoIterator<Item = Option<Instant>>) -> Option<Instant> {
    times.into_iter().flatten().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_survive_the_wrap_after_71_minutes() {
        let clock = Clock::new(Instant::now());
        let before = clock.origin + Duration::from_micros((1 << 32) - 500);
        let after = before + Duration::from_millis(3);
        assert!(clock.stamp(after) < clock.stamp(before));
        assert_eq!(clock.instant(clock.stamp(before), after), before);
        assert_eq!(clock.instant(clock.stamp(after), before), before);
    }
}
