//! Separates queueing delay from the path's own delay, and from the offset between the two clocks.
//!
//! A raw one-way delay is an arrival time on one clock minus a sending time on the other. The
//! queueing delay is the raw delay minus a baseline, which is the raw delay of an empty path.
//!
//! The minimum forward delay would be a poor baseline: over a short window it includes any standing
//! queue, and over a long one the clocks drift apart. So the baseline is the minimum round trip,
//! which drift does not affect, minus the minimum backward delay. The way back is nearly idle, so a
//! short window is enough for that.

use std::time::{Duration, Instant};

/// Long enough to include a moment with an empty queue, and short enough to follow a new route.
const ROUND_TRIP_WINDOW: Duration = Duration::from_secs(60);
/// Clocks 200 ppm apart drift by less than a millisecond in two such windows.
const BACKWARD_WINDOW: Duration = Duration::from_secs(2);

/// A windowed minimum, over the last one to two periods.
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
            round_trip_us: RecentMinimum::new(ROUND_TRIP_WINDOW, now, backward_us.max(0)),
            backward_us: RecentMinimum::new(BACKWARD_WINDOW, now, backward_us),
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
