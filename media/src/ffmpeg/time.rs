//! Converting FFmpeg's timestamps.
//!
//! A damaged file can hold any timestamp. Every result here is clamped to a quarter of the range of
//! an `i64` of nanoseconds, which is 73 years, so that sums of a few of them cannot overflow.

use ffmpeg_next::{Rational, Rescale};

pub const MILLISECONDS: Rational = Rational(1, 1000);
pub const NANOSECONDS: Rational = Rational(1, 1_000_000_000);
pub const NS_PER_MS: i64 = 1_000_000;

const MAX_NS: i64 = i64::MAX / 4;
const MAX_MS: i64 = MAX_NS / NS_PER_MS;

pub fn clamp_ns(nanoseconds: i64) -> i64 {
    nanoseconds.clamp(-MAX_NS, MAX_NS)
}

pub fn clamp_ms(milliseconds: i64) -> i64 {
    milliseconds.clamp(-MAX_MS, MAX_MS)
}

pub fn to_nanoseconds(ticks: i64, time_base: Rational) -> i64 {
    clamp_ns(ticks.rescale(time_base, NANOSECONDS))
}

pub fn to_milliseconds(ticks: i64, time_base: Rational) -> i64 {
    clamp_ms(ticks.rescale(time_base, MILLISECONDS))
}

/// When a packet starts and ends.
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: i64,
    pub end: i64,
}
