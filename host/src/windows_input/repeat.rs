//! Repeating a key that is held. Windows does that for a keyboard, but not for the keys that a program sends.

use std::time::{Duration, Instant};

use ondine_stream::Key;

/// As on a keyboard, only the key that was pressed last repeats.
pub struct KeyRepeat {
    delay: Duration,
    interval: Duration,
    next: Option<(Key, Instant)>,
}

impl KeyRepeat {
    /// Takes the user's settings as Windows gives them. A `delay` of 0 to 3 means a quarter of a second to a
    /// whole one, and a `speed` of 0 to 31 means 2.5 to 30 repeats a second.
    pub fn new(delay: u32, speed: u32) -> Self {
        let rate = 2.5 + (30.0 - 2.5) * f64::from(speed.min(31)) / 31.0;
        let delay = Duration::from_millis(250) * (delay.min(3) + 1);
        Self { delay, interval: Duration::from_secs_f64(1.0 / rate), next: None }
    }

    pub fn note(&mut self, key: Key, down: bool, now: Instant) {
        if down {
            self.next = Some((key, now + self.delay));
        } else {
            self.next.take_if(|(repeating, _)| *repeating == key);
        }
    }

    pub fn due(&self) -> Option<Instant> {
        self.next.map(|(_, due)| due)
    }

    /// The key to press again now, if any. A late call keeps the rate, but a stall is not made up for.
    pub fn take_due(&mut self, now: Instant) -> Option<Key> {
        let (key, due) = self.next.as_mut().filter(|(_, due)| *due <= now)?;
        *due = (*due + self.interval).max(now + self.interval / 2);
        Some(*key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: Key = Key(0x07_0004);
    const B: Key = Key(0x07_0005);

    #[test]
    fn a_held_key_repeats_as_the_user_has_set() {
        for (delay, speed, first, count) in [(1, 31, 500, 300), (3, 0, 1000, 25)] {
            let (mut repeat, start) = (KeyRepeat::new(delay, speed), Instant::now());
            repeat.note(A, true, start);
            let repeats = |&ms: &u64| repeat.take_due(start + Duration::from_millis(ms)).is_some();
            let times: Vec<_> = (0..first + 9990).step_by(10).filter(repeats).collect();
            assert_eq!((times[0], times.len()), (first, count));
        }
    }

    #[test]
    fn only_the_last_key_repeats_and_a_stall_gives_no_burst() {
        let (mut repeat, start) = (KeyRepeat::new(0, 31), Instant::now());
        let later = start + Duration::from_secs(5);
        repeat.note(A, true, start);
        repeat.note(B, true, start);
        repeat.note(A, false, start);
        assert_eq!([repeat.take_due(later), repeat.take_due(later)], [Some(B), None]);
        repeat.note(B, false, later);
        assert_eq!(repeat.due(), None);
    }
}
