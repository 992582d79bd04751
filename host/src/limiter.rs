//! Holding a source to a frame rate.

use std::time::{Duration, Instant};

use ondine_media::Ratio;

/// Monitors sold as 60 Hz run at up to 60.1, so the limit is this much looser than was asked for.
const PERIOD_TOLERANCE: f64 = 0.998;

/// Holds a source to a rate without sampling it on a timer.
///
/// A timer that samples a 59.94 Hz screen at 60 Hz repeats a frame every 17 seconds. This lets each
/// frame through as it arrives, and delays only those of a source that is really faster.
#[derive(Debug)]
pub struct Limiter {
    rate: Ratio,
    period: Duration,
    opens: Instant,
}

impl Limiter {
    /// A limiter that is open at `now`.
    pub fn new(rate: Ratio, now: Instant) -> Self {
        Self { rate, period: rate.time_of(1).mul_f64(PERIOD_TOLERANCE), opens: now }
    }

    /// The rate that it holds a source to.
    pub fn rate(&self) -> Ratio {
        self.rate
    }

    /// The earliest time for the next frame.
    pub fn opens(&self) -> Instant {
        self.opens
    }

    /// Notes that a frame was taken. One that comes late lets the next come up to a period early.
    pub fn passed(&mut self, now: Instant) {
        self.opens = (self.opens + self.period).max(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEN_MINUTES: Duration = Duration::from_secs(600);

    fn rate(frames: i64, seconds: i64) -> Ratio {
        Ratio::new(frames, seconds).unwrap()
    }

    #[test]
    fn ten_minutes_hold_the_exact_number_of_frames() {
        for (rate, frames) in [(rate(60, 1), 36_000), (rate(60_000, 1001), 35_964)] {
            assert_eq!(rate.frame_at(TEN_MINUTES), frames);
            assert!(
                (0..=frames)
                    .all(|number| rate.frame_at(rate.time_of(number) + Duration::from_nanos(1))
                        == number)
            );
        }
    }

    /// How many frames of a jittery screen pass in ten minutes, and the longest that one waits.
    fn limited(screen: Ratio) -> (u64, Duration) {
        let start = Instant::now();
        let mut limiter = Limiter::new(Ratio::DEFAULT_RATE, start);
        let arrival = |n| start + screen.time_of(n) + Duration::from_micros(n * 7919 % 4000);
        let (mut number, mut passed, mut longest) = (0, 0, Duration::ZERO);
        while screen.time_of(number) < TEN_MINUTES {
            let now = arrival(number).max(limiter.opens());
            while arrival(number + 1) <= now {
                number += 1;
            }
            if passed > 1000 {
                longest = longest.max(now - arrival(number));
            }
            limiter.passed(now);
            (number, passed) = (number + 1, passed + 1);
        }
        (passed, longest)
    }

    #[test]
    fn a_screen_near_the_limit_loses_and_repeats_nothing() {
        for (rate, frames) in
            [(rate(60_000, 1001), 35_965), (rate(60, 1), 36_000), (rate(6005, 100), 36_030)]
        {
            assert_eq!(limited(rate), (frames, Duration::ZERO), "{rate:?}");
        }
    }

    #[test]
    fn a_faster_screen_is_held_to_the_limit() {
        assert!((36_000..36_100).contains(&limited(rate(144, 1)).0));
    }
}
