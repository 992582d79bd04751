//! Which pictures an encoder has told its decoder to keep, and which of them it may predict from.
//!
//! A decoder has four places. One holds the reference, and the others hold frames that wait for their
//! confirmation. When a round trip spans more frames than that, only some frames are kept, so a long
//! round trip costs bytes and not memory.

use crate::rate::GOLDEN;
use crate::syntax::tag::{PictureId, REFERENCE_PLACES};

const MOST_WAITING: usize = REFERENCE_PLACES - 1;
/// When a round trip spans several frames, they form as many chains of prediction, each with its own
/// quantisation noise, which would flicker in areas that stand still. Passing over one frame in this
/// many ends its chain, so that they all keep merging.
const MERGE_PERIOD: u64 = 7;

/// A picture that the decoder has been told to keep.
#[derive(Clone, Copy, Debug)]
pub struct Kept {
    pub frame: u64,
    pub id: PictureId,
    /// Where the back end has it.
    pub buffer: usize,
}

#[derive(Default)]
pub struct References {
    reference: Option<Kept>,
    /// Those that are newer than the reference, oldest first.
    waiting: Vec<Kept>,
    /// The newest frame that is confirmed, whether it was kept or not.
    confirmed: Option<u64>,
    /// Whether a kept frame has been lost since the last one was confirmed.
    has_lost: bool,
    last_kept: u64,
    /// How many frames have been kept.
    count: u64,
}

impl References {
    /// The newest picture that the decoder is known to hold.
    pub fn reference(&self) -> Option<Kept> {
        self.reference
    }

    pub fn confirmed(&self) -> Option<u64> {
        self.confirmed
    }

    /// A decoder never goes back to an older frame, so those before `frame` that still wait are lost.
    pub fn confirm(&mut self, frame: u64) {
        self.confirmed = self.confirmed.max(Some(frame));
        let kept = self.waiting.iter().find(|it| it.frame == frame).copied();
        self.reference = kept.or(self.reference);
        self.has_lost =
            kept.is_none() && (self.has_lost || self.waiting.iter().any(|it| it.frame < frame));
        self.waiting.retain(|it| it.frame > frame);
    }

    /// Whether a stream should keep this frame. While the picture `is_still`, one kept frame in each
    /// round trip is enough, as long as those arrive.
    pub fn is_due(&self, frame: u64, is_still: bool) -> bool {
        if self.waiting.is_empty() {
            return true;
        }
        // The waiting places are spread evenly over the frames of a round trip.
        let unconfirmed = frame - self.confirmed.map_or(0, |confirmed| confirmed + 1);
        // The spacing is irregular, or a decoder that takes every other frame could miss all that are kept.
        let dither = (frame as u32).wrapping_mul(GOLDEN) >> 30;
        let spacing = (4 * (unconfirmed + 1) / MOST_WAITING as u64 + u64::from(dither)) / 4;
        (!is_still || self.has_lost)
            && self.waiting.len() < MOST_WAITING
            && frame - self.last_kept >= spacing
            && !frame.is_multiple_of(MERGE_PERIOD)
    }

    /// The id under which to keep the next frame.
    pub fn free_id(&self) -> PictureId {
        let is_free = |&place: &usize| self.kept().all(|it| it.id.place() != place);
        let place =
            (0..REFERENCE_PLACES).find(is_free).expect("a frame is due only with a free place");
        PictureId::new(place, self.count)
    }

    /// The first buffer that holds no kept picture, and is not `spared`.
    pub fn free_buffer(&self, spared: Option<usize>) -> usize {
        let is_free =
            |&buffer: &usize| Some(buffer) != spared && self.kept().all(|it| it.buffer != buffer);
        (0..).find(is_free).expect("only a few buffers are in use")
    }

    pub fn keep(&mut self, kept: Kept) {
        self.waiting.push(kept);
        self.last_kept = kept.frame;
        self.count += 1;
    }

    fn kept(&self) -> impl Iterator<Item = &Kept> {
        self.reference.iter().chain(&self.waiting)
    }
}
