//! When a still picture is refined, and with how many bytes.
//!
//! Refinement runs on its own clock, as fast as the link carries it, but must never hold up a new
//! picture. So it stops shortly before the source's next picture is expected, and goes on only once
//! that picture is clearly not coming. A source of 20 pictures a second or more leaves no gap that is
//! long enough, and is refined only when it stands still.

use std::time::Duration;

use web_time::Instant;

use super::Purpose;

/// The least time between refinements, unless the source itself is faster.
const REFINEMENT_INTERVAL: Duration = Duration::from_nanos(1_000_000_000 / 60);
/// A refinement starts only if the next picture is further away than this. It leaves one interval for
/// the refinement, and one to spare for a picture that comes early.
const LEAST_GAP: Duration = Duration::from_millis(35);
/// However slow the source is, one frame gets no more than this much of the link's time.
const LONGEST_BUDGET_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Schedule {
    /// The usual time between the source's pictures.
    picture_interval: Duration,
    /// The last frame that had a new picture.
    last_picture: Option<Transmission>,
    /// The last frame of either purpose.
    last_frame: Option<Transmission>,
}

/// One frame's use of the link.
#[derive(Clone, Copy)]
struct Transmission {
    start: Instant,
    /// How long its bytes take at the rate that its budget was set for.
    duration: Duration,
    /// Whether it left much of its budget unused, so that the encoder had nothing more to send.
    had_bytes_to_spare: bool,
}

/// The size of one frame.
pub(super) struct FrameSize {
    /// The budget that the transport offered.
    pub offered: usize,
    /// The part of it that the encoder was given.
    pub allowed: usize,
    /// What the encoder made.
    pub used: usize,
}

impl Schedule {
    pub fn new(picture_interval: Duration) -> Self {
        Self { picture_interval, last_picture: None, last_frame: None }
    }

    /// The span of the link's time that the transport's budgets are sized for.
    pub fn budget_interval(&self) -> Duration {
        self.picture_interval.min(LONGEST_BUDGET_INTERVAL)
    }

    fn refinement_interval(&self) -> Duration {
        self.picture_interval.min(REFINEMENT_INTERVAL)
    }

    pub fn retry_delay(&self) -> Duration {
        self.refinement_interval() / 2
    }

    /// Notes a frame that has been sent.
    pub fn record(&mut self, start: Instant, purpose: Purpose, size: FrameSize) {
        let whole = self.budget_interval();
        let duration = whole.mul_f64(size.used as f64 / size.offered.max(1) as f64).min(whole);
        let had_bytes_to_spare = size.used < size.allowed / 2;
        self.last_frame = Some(Transmission { start, duration, had_bytes_to_spare });
        if purpose == Purpose::NewPicture {
            self.last_picture = self.last_frame;
        }
    }

    pub fn source_resumed(&mut self, now: Instant) {
        if let Some(picture) = &mut self.last_picture {
            picture.start = now;
        }
    }

    /// The time for the next refinement, which is `now` if it is due already. `unconfirmed` is what
    /// the player has yet to confirm.
    pub fn refinement_due(&self, now: Instant, unconfirmed: Option<Purpose>) -> Option<Instant> {
        let (picture, frame) = (self.last_picture?, self.last_frame?);
        // Frames are predicted only from confirmed ones, so until the picture is confirmed a
        // refinement has to code it afresh. And an encoder that has sent every exact block sends those
        // in flight again.
        let recodes_picture = unconfirmed == Some(Purpose::NewPicture);
        let would_repeat = recodes_picture || (unconfirmed.is_some() && frame.had_bytes_to_spare);
        // Rather than repeat a long frame, wait for its confirmation, for as long as the copy would take.
        let awaits_confirmation = would_repeat && frame.duration > REFINEMENT_INTERVAL;
        let spacing = frame.duration * if awaits_confirmation { 2 } else { 1 };
        let link_free = now.max(frame.start + spacing.max(self.refinement_interval()));
        let gap = (picture.start + self.picture_interval).saturating_duration_since(link_free);
        // Coding the picture afresh with a smaller budget than it had would make it worse.
        let time_to_recode = if recodes_picture { 2 * picture.duration } else { Duration::ZERO };
        if gap >= LEAST_GAP.max(time_to_recode) {
            return Some(link_free);
        }
        // Pictures come a little early or late, so one is given up only half an interval late.
        Some(link_free.max(picture.start + self.picture_interval + self.picture_interval / 2))
    }

    /// How much of the transport's `budget` a frame may use. A refinement in the gap before the next
    /// picture gets only what the link can carry before that is expected.
    pub fn allowed_bytes(&self, now: Instant, purpose: Purpose, budget: usize) -> usize {
        let expected = self.last_picture.map(|picture| picture.start + self.picture_interval);
        match expected.filter(|&expected| purpose == Purpose::Refinement && now < expected) {
            Some(expected) => {
                let time = (expected - now).saturating_sub(REFINEMENT_INTERVAL);
                let share = time.max(REFINEMENT_INTERVAL).div_duration_f64(self.budget_interval());
                (budget as f64 * share.min(1.0)) as usize
            }
            None => budget,
        }
    }
}
