//! Separates queueing from the path's own delay and from the offset between two clocks.
//!
//! A raw delay is an arrival time on one clock minus a sending time on the other. The least
//! forward one cannot serve as the baseline: over a short window it forgets that a queue is
//! standing, and over a long one the clocks drift. The least round trip does not drift, and the
//! least delay on the nearly idle way back can be had from a short window. Their difference is the
//! baseline.

use std::time::{Duration, Instant};

/// The least value of the last one to two periods.
struct RecentMinimum {
    period: Duration,
    started: Instant,
    previous: i64,
    current: i64,
}

impl RecentMinimum {
    fn new(period: Duration, now: Instant, value: i64) -> Self {
        Self { period, started: now, previous: value, current: value }
    }

    fn add(&mut self, now: Instant, value: i64) {
        if now.saturating_duration_since(self.started) > self.period {
            (self.started, self.previous, self.current) = (now, self.current, value);
        }
        self.current = self.current.min(value);
    }

    fn get(&self) -> i64 {
        self.previous.min(self.current)
    }
}

pub(crate) struct PathDelay {
    /// The first raw forward delay. Others are kept relative to it, so that they do not wrap.
    reference: u32,
    round_trip_us: RecentMinimum,
    backward_us: RecentMinimum,
    latest_backward_us: i64,
}

impl PathDelay {
    pub fn new(now: Instant, forward: u32, backward: u32) -> Self {
        let backward_us = i64::from(backward.wrapping_add(forward) as i32);
        Self {
            reference: forward,
            round_trip_us: RecentMinimum::new(Duration::from_secs(60), now, backward_us.max(0)),
            // Clocks 200 ppm apart drift by less than a millisecond in two periods.
            backward_us: RecentMinimum::new(Duration::from_secs(2), now, backward_us),
            latest_backward_us: backward_us,
        }
    }

    /// Takes a raw delay each way, and returns how long the forward datagram queued.
    pub fn measure(&mut self, now: Instant, forward: u32, backward: u32) -> Duration {
        let forward_us = i64::from(forward.wrapping_sub(self.reference) as i32);
        self.latest_backward_us = i64::from(backward.wrapping_add(self.reference) as i32);
        self.backward_us.add(now, self.latest_backward_us);
        self.round_trip_us.add(now, (forward_us + self.latest_backward_us).max(0));
        micros(forward_us - self.baseline_us())
    }

    fn baseline_us(&self) -> i64 {
        self.round_trip_us.get() - self.backward_us.get()
    }

    /// The round trip with an empty queue on the way out.
    pub fn round_trip(&self) -> Duration {
        micros(self.baseline_us() + self.latest_backward_us)
    }

    /// The player's clock minus the host's, if both ways take equally long.
    pub fn clock_offset(&self) -> u32 {
        self.reference.wrapping_add(((self.baseline_us() - self.backward_us.get()) / 2) as u32)
    }
}

fn micros(value: i64) -> Duration {
    Duration::from_micros(value.max(0) as u64)
}
