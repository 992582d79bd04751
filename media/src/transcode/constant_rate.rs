//! Notices when frames leave the constant rate that is all some files can say.

use std::time::Duration;

use crate::{Ratio, Timed};

/// Times are rounded to the millisecond, so at very high rates a frame's duration is too strict.
const MIN_TOLERANCE: Duration = Duration::from_millis(2);

/// Warns once, at the first frame that is a whole frame away from its place at the constant rate.
pub struct ConstantRateCheck {
    rate: Ratio,
    container: &'static str,
    first: Option<Duration>,
    /// `None` once the warning has been given.
    count: Option<u64>,
}

impl ConstantRateCheck {
    pub fn new(rate: Ratio, container: &'static str) -> Self {
        Self { rate, container, first: None, count: Some(0) }
    }

    pub fn check<T>(&mut self, frame: &Timed<T>) {
        let Some(count) = self.count else { return };
        let expected = *self.first.get_or_insert(frame.time) + self.rate.time_of(count);
        let steady = frame.time.abs_diff(expected) < frame.duration.max(MIN_TOLERANCE);
        self.count = steady.then_some(count + 1);
        if !steady {
            tracing::warn!(
                "the frame rate varies from frame {}, which {} cannot say; .mkv keeps every time",
                frame.number,
                self.container
            );
        }
    }
}
