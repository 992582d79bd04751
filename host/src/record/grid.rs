//! The times at which a recording may have frames. Each is a *slot*, and they are numbered from 0.

use std::time::Duration;

use ondine_media::{Ratio, Sound};

/// Times are rounded to nanoseconds, which must not move one that lies on a slot to its neighbour.
const ROUNDING: Duration = Duration::from_nanos(1);

/// The slots of a frame rate.
#[derive(Clone, Copy, Debug)]
pub struct Grid(pub Ratio);

impl Grid {
    /// When `slot` starts.
    pub fn time(self, slot: u64) -> Duration {
        self.0.time_of(slot)
    }

    /// The slot that shows at `time`.
    pub fn slot_at(self, time: Duration) -> u64 {
        self.0.frame_at(time + ROUNDING)
    }

    /// The last slot that starts before `end`.
    pub fn last_before(self, end: Duration) -> u64 {
        self.0.frame_at(end.saturating_sub(ROUNDING))
    }

    /// Whether a multiple of `interval` lies after the slot `earlier` and no later than `slot`.
    pub fn crosses(self, interval: Duration, earlier: u64, slot: u64) -> bool {
        let count = |slot| (self.time(slot) + ROUNDING).as_nanos() / interval.as_nanos().max(1);
        count(slot) > count(earlier)
    }

    /// The sample of sound at which `slot` starts.
    pub fn sample(self, slot: u64) -> i64 {
        samples_in(self.time(slot))
    }
}

/// The nearest number of samples, in each channel.
pub fn samples_in(time: Duration) -> i64 {
    (time.as_secs_f64() * f64::from(Sound::RATE)).round() as i64
}

#[test]
fn slots_keep_their_places_at_rates_that_do_not_divide_a_second() {
    for (rate, in_a_day) in [((60, 1), 5_184_000), ((60_000, 1001), 5_178_822)] {
        let grid = Grid(Ratio::new(rate.0, rate.1).unwrap());
        assert!((0..1000).all(|slot| grid.slot_at(grid.time(slot)) == slot));
        assert_eq!(grid.last_before(Duration::from_secs(86_400)) + 1, in_a_day);
        let keys = (1..500).filter(|&slot| grid.crosses(Duration::from_secs(2), slot - 1, slot));
        assert_eq!(Vec::from_iter(keys), [120, 240, 360, 480]);
    }
}
