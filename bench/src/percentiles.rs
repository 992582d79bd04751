//! The spread of a set of times.

use std::time::Duration;

use ondine_stream::percentile;
use serde::Serialize;

/// Times in microseconds that half, 95% and 99% of the samples stay within.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Percentiles {
    /// The median.
    pub p50: f64,
    /// The 95th percentile.
    pub p95: f64,
    /// The 99th percentile.
    pub p99: f64,
}

impl FromIterator<Duration> for Percentiles {
    /// By nearest rank. No samples give zeros.
    fn from_iter<I: IntoIterator<Item = Duration>>(samples: I) -> Self {
        let mut sorted: Vec<Duration> = samples.into_iter().collect();
        sorted.sort_unstable();
        let [p50, p95, p99] = [50, 95, 99].map(|percent| {
            let time = percentile(percent, sorted.iter().map(|time| (time, 1)));
            time.map_or(0.0, |time| time.as_nanos() as f64 / 1000.0)
        });
        Self { p50, p95, p99 }
    }
}

#[test]
fn ranks_are_the_nearest() {
    let of = |count| (1..=count).rev().map(Duration::from_micros).collect::<Percentiles>();
    assert_eq!(of(200), Percentiles { p50: 100.0, p95: 190.0, p99: 198.0 });
    assert_eq!(of(3), Percentiles { p50: 2.0, p95: 3.0, p99: 3.0 });
    assert_eq!(of(0), Percentiles::default());
}
