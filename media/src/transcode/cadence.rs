//! Notices when frames leave the constant rate that is all some files can say.

use std::time::Duration;

use crate::{Ratio, Timed};

pub struct Cadence {
    rate: Ratio,
    container: &'static str,
    first: Option<Duration>,
    /// `None` once the warning has been given.
    count: Option<u64>,
}

impl Cadence {
    pub fn new(rate: Ratio, container: &'static str) -> Self {
        Self { rate, container, first: None, count: Some(0) }
    }

    pub fn check<T>(&mut self, frame: &Timed<T>) {
        let Some(count) = self.count else { return };
        let expected = *self.first.get_or_insert(frame.time) + self.rate.time_of(count);
        let steady = frame.time.abs_diff(expected) < frame.duration.max(Duration::from_millis(2));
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
