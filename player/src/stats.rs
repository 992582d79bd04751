//! What is known about each frame that was shown.

use std::time::Duration;

use serde::Serialize;

/// The stages between capture and the screen, as [`FrameStats::stages_us`] orders them.
pub const STAGES: [&str; 4] = ["encode", "network", "decode", "present"];

/// One shown frame. The stages add up to the latency.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct FrameStats {
    /// Its place in the source, from 0.
    pub number: u64,
    /// Its coded size.
    pub bytes: usize,
    /// Whether nothing had to be concealed.
    pub whole: bool,
    /// Whether lost slices were made good.
    pub repaired: bool,
    /// From capture to present, or to decoded when there is no window.
    pub latency_us: u32,
    /// Capturing and encoding.
    pub encode_us: u32,
    /// From encoded to reassembled.
    pub network_us: u32,
    /// Waiting for the decoder, and decoding.
    pub decode_us: u32,
    /// Converting, scaling and presenting.
    pub present_us: u32,
}

impl FrameStats {
    pub(crate) fn stages_us(&self) -> [u32; 4] {
        [self.encode_us, self.network_us, self.decode_us, self.present_us]
    }
}

pub fn microseconds(time: Duration) -> u32 {
    time.as_micros().try_into().unwrap_or(u32::MAX)
}

/// A run of shown frames in brief.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Summary {
    /// How many were shown.
    pub frames: usize,
    /// How many of those needed no concealing.
    pub whole: usize,
    /// How many were shown each second.
    pub frames_a_second: f64,
    /// Their bytes, as a rate.
    pub bits_a_second: f64,
    /// The median latency.
    pub latency_p50_us: u32,
    /// The latency that 99% of frames stayed within.
    pub latency_p99_us: u32,
}

impl Summary {
    /// Sums up `frames`, of which the last came `span` after the first.
    pub(crate) fn new(frames: &[FrameStats], span: Duration) -> Self {
        let mut latencies: Vec<_> = frames.iter().map(|frame| frame.latency_us).collect();
        latencies.sort_unstable();
        let rank = |percent: usize| (latencies.len() * percent).div_ceil(100).saturating_sub(1);
        let percentile = |percent| latencies.get(rank(percent)).copied().unwrap_or(0);
        let rate =
            |count: usize| if span.is_zero() { 0.0 } else { count as f64 / span.as_secs_f64() };
        Self {
            frames: frames.len(),
            whole: frames.iter().filter(|frame| frame.whole).count(),
            frames_a_second: rate(frames.len().saturating_sub(1)),
            bits_a_second: rate(frames.iter().skip(1).map(|frame| 8 * frame.bytes).sum()),
            latency_p50_us: percentile(50),
            latency_p99_us: percentile(99),
        }
    }
}

impl std::fmt::Display for Summary {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{} frames shown, {} whole; {:.1} fps, {:.1} Mbit/s; latency {:.1} ms, {:.1} ms at p99",
            self.frames,
            self.whole,
            self.frames_a_second,
            self.bits_a_second / 1e6,
            f64::from(self.latency_p50_us) / 1e3,
            f64::from(self.latency_p99_us) / 1e3,
        )
    }
}

#[test]
fn a_summary_gives_rates_and_percentiles() {
    let frame =
        |n: u32| FrameStats { bytes: 1000, whole: n > 1, latency_us: n, ..FrameStats::default() };
    let frames: Vec<_> = (1..=101).rev().map(frame).collect();
    let summary = Summary::new(&frames, Duration::from_secs(2));
    assert_eq!((summary.whole, summary.frames_a_second, summary.bits_a_second), (100, 50.0, 4e5));
    assert_eq!((summary.latency_p50_us, summary.latency_p99_us), (51, 100));
    assert_eq!(Summary::new(&[], Duration::ZERO), Summary::default());
}
