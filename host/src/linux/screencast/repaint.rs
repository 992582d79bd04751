//! When to ask a compositor for its picture again, because the last one may have been lost.
//!
//! A compositor sends a still screen only once, and that picture can be lost in three ways:
//!
//! - A PipeWire link holds one buffer at a time. So one with only the cursor replaces a picture that this
//!   process has not woken up for yet.
//! - The compositor takes its buffers in turn, and skips a frame when it comes to the one that the capture
//!   holds. That happens only after a run of buffers with no picture.
//! - It also skips a frame when all of its buffers are waiting here.

use std::time::{Duration, Instant};

/// How long a doubt lasts before a picture is asked for. Any picture that comes meanwhile settles it.
const FIRST_DELAY: Duration = Duration::from_millis(500);
/// The delay doubles up to this, since asking again makes a slow compositor start afresh.
const LONGEST_DELAY: Duration = Duration::from_secs(8);
/// A repaint may itself be followed by a buffer with only the cursor, which must not lead to another.
const AFTERMATH: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub struct RepaintTimer {
    due: Option<Instant>,
    /// The delay since the last request, until a picture answers it.
    backoff: Option<Duration>,
    trusted_until: Option<Instant>,
}

impl RepaintTimer {
    pub fn picture_arrived(&mut self, now: Instant) {
        self.due = None;
        if self.backoff.take().is_some() {
            self.trusted_until = Some(now + AFTERMATH);
        }
    }

    /// Notes that the screen may show something else than the newest picture.
    pub fn doubt(&mut self, now: Instant) {
        if self.trusted_until.is_none_or(|time| time <= now) {
            self.due.get_or_insert(now + FIRST_DELAY);
        }
    }

    /// Whether to ask for a picture now.
    pub fn take_due(&mut self, now: Instant) -> bool {
        let is_due = self.due.is_some_and(|time| time <= now);
        if is_due {
            let delay = LONGEST_DELAY.min(2 * self.backoff.unwrap_or(FIRST_DELAY));
            (self.due, self.backoff) = (Some(now + delay), Some(delay));
        }
        is_due
    }
}

#[test]
fn a_doubt_is_followed_up_ever_more_slowly_until_a_picture_settles_it() {
    let (mut timer, start) = (RepaintTimer::default(), Instant::now());
    let at = |millis| start + Duration::from_millis(millis);
    timer.doubt(at(0));
    timer.picture_arrived(at(10));
    timer.doubt(at(20));
    let requests: Vec<_> = (0..25_000).filter(|&time| timer.take_due(at(time))).collect();
    assert_eq!(requests, [520, 1520, 3520, 7520, 15_520, 23_520]);

    timer.picture_arrived(at(25_000));
    timer.doubt(at(25_010));
    assert!(!timer.take_due(at(40_000)));
    timer.doubt(at(40_000));
    assert!(timer.take_due(at(40_500)));
}
