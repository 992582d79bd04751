//! What is known about each frame that was shown.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ondine_stream::percentile;
use ondine_transport::FrameTimes;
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
    /// The times of a stream's frame that was decoded and then shown at these moments.
    pub(crate) fn timed(times: &FrameTimes, decoded: Instant, shown: Instant) -> Self {
        let FrameTimes { captured, encoded, assembled, .. } = *times;
        Self {
            latency_us: microseconds(shown - captured),
            encode_us: microseconds(encoded - captured),
            network_us: microseconds(assembled - encoded),
            decode_us: microseconds(decoded - assembled),
            present_us: microseconds(shown - decoded),
            ..Self::default()
        }
    }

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

/// Keeping only this many significant digits of each latency bounds the histogram's size.
const LATENCY_DIGITS: u32 = 3;

/// What a [`Summary`] needs, in memory that does not grow with the run.
#[derive(Default)]
pub struct SummaryBuilder {
    frames: usize,
    whole: usize,
    /// The bits of every frame but the first, since a run's span starts when the first is shown.
    bits: u64,
    /// How many frames had each latency, rounded down to [`LATENCY_DIGITS`] significant digits.
    latencies: BTreeMap<u32, usize>,
}

impl SummaryBuilder {
    pub fn add(&mut self, frame: &FrameStats) {
        self.bits += if self.frames == 0 { 0 } else { 8 * frame.bytes as u64 };
        self.frames += 1;
        self.whole += usize::from(frame.whole);
        let unit = 10u32.pow((frame.latency_us.max(1).ilog10() + 1).saturating_sub(LATENCY_DIGITS));
        *self.latencies.entry(frame.latency_us / unit * unit).or_default() += 1;
    }

    /// Sums up the frames, of which the last came `span` after the first.
    pub fn summary(&self, span: Duration) -> Summary {
        let counts = self.latencies.iter().map(|(&latency, &count)| (latency, count));
        let latency = |percent| percentile(percent, counts.clone()).unwrap_or(0);
        let rate =
            |count: u64| if span.is_zero() { 0.0 } else { count as f64 / span.as_secs_f64() };
        Summary {
            frames: self.frames,
            whole: self.whole,
            frames_a_second: rate(self.frames.saturating_sub(1) as u64),
            bits_a_second: rate(self.bits),
            latency_p50_us: latency(50),
            latency_p99_us: latency(99),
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
    let mut builder = SummaryBuilder::default();
    (1..=101).rev().for_each(|n| builder.add(&frame(n)));
    let summary = builder.summary(Duration::from_secs(2));
    assert_eq!((summary.whole, summary.frames_a_second, summary.bits_a_second), (100, 50.0, 4e5));
    assert_eq!((summary.latency_p50_us, summary.latency_p99_us), (51, 100));
    assert_eq!(SummaryBuilder::default().summary(Duration::ZERO), Summary::default());
}

#[test]
fn each_stage_lies_between_its_own_two_moments() {
    let start = Instant::now();
    let [captured, encoded, sent, arrived, assembled, decoded, shown] =
        [0, 1, 3, 7, 15, 31, 63].map(|micros| start + Duration::from_micros(micros));
    let times = FrameTimes { captured, encoded, sent, arrived, assembled };
    let stats = FrameStats::timed(&times, decoded, shown);
    assert_eq!((stats.stages_us(), stats.latency_us), ([1, 14, 16, 32], 63));
}
