//! The step that the motion search works to.
//!
//! The search weighs a vector's bits against the error that it saves, so it needs the quantiser's step.
//! Under a budget that is not known until the residual has been surveyed, so it is guessed from the
//! frames before.

use crate::Format;
use crate::geometry::MOTION_BLOCK;
use crate::quantiser::eighths_of_octave;

/// The frame step code at which the step in quarters of a code value is 1.
const UNIT_STEP: u8 = 56;
/// The one at which that is as large as it may be.
const COARSEST_STEP: u8 = UNIT_STEP + 95;
/// How fast the expected step may get finer, in codes a frame. A frame with little to code reports
/// the finest step of all, which says nothing of what the next can afford.
const STEP_DECAY: u8 = 4;
/// The search expects at least this step code when the budget has a bit for each block, and eight less
/// for each doubling. Otherwise the first moving frame after a still picture would be all vectors.
const STEP_AT_ONE_BIT: u32 = 140;
/// Under a budget, an unchanged block takes a residual while its errors sum to more than this many steps in
/// quarters, which is about twice what coding it afresh would leave. Refining better blocks than that
/// mostly codes the reference's noise again, and costs scrolling text 3 to 7 dB at 10 Mbit/s.
const REFRESH_ABOVE: u32 = 32;
/// While the motion takes more than this many eighths of the budget, the search's step is made coarser.
/// Between three and five eighths, the split hardly matters to the picture.
const MOST_MOTION_EIGHTHS: u64 = 5;
/// While it takes fewer than this many, the step goes back.
const LEAST_MOTION_EIGHTHS: u64 = 3;
/// The codes that the step moves by in a frame, each way.
const PENALTY_RISE: u8 = 6;
const PENALTY_FALL: u8 = 2;
/// Four octaves, at which next to no vector is coded.
const MOST_PENALTY: u8 = 32;

/// The step for a frame step code, in quarters of an 8-bit code value.
pub fn quarters(code: u8) -> u32 {
    eighths_of_octave((code.clamp(UNIT_STEP, COARSEST_STEP) - UNIT_STEP).into())
}

/// What the frames so far say about the next one's step.
pub struct StepEstimate {
    blocks: u64,
    /// The step code that the next frame will probably get.
    expected: u8,
    /// The codes that are added to the search's step because the motion has been too large.
    penalty: u8,
}

impl StepEstimate {
    pub fn new(format: &Format) -> Self {
        let [across, down] =
            [format.width, format.height].map(|it| it.div_ceil(MOTION_BLOCK as u32));
        Self { blocks: (across * down).into(), expected: UNIT_STEP, penalty: 0 }
    }

    /// The search's step for a frame of `budget` bytes, in quarters.
    pub fn search_step(&self, budget: u32) -> u32 {
        let doublings = (8 * u64::from(budget) / self.blocks).max(1).ilog2();
        let least = STEP_AT_ONE_BIT.saturating_sub(8 * doublings) as u8;
        quarters(self.expected.max(least) + self.penalty)
    }

    /// See [`Settings::refresh_above`](crate::motion::search::Settings::refresh_above).
    pub fn refresh_above(&self) -> u32 {
        REFRESH_ABOVE * quarters(self.expected)
    }

    /// Takes in the coarser step of a frame, and the bytes that its search wanted for motion.
    pub fn record(&mut self, step: u8, motion_bytes: u32, budget: u32) {
        self.expected = step.clamp(self.expected - STEP_DECAY, COARSEST_STEP).max(UNIT_STEP);
        match 8 * u64::from(motion_bytes) / u64::from(budget) {
            MOST_MOTION_EIGHTHS.. => self.penalty = MOST_PENALTY.min(self.penalty + PENALTY_RISE),
            LEAST_MOTION_EIGHTHS.. => {}
            _ => self.penalty = self.penalty.saturating_sub(PENALTY_FALL),
        }
    }
}
