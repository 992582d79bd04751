//! Decides whether a block is copied, predicted with a residual, or flat, once it has its vector.
//!
//! The hard case is a block whose source has not changed. Each residual that it takes is rounded to whole
//! code values, which adds a little noise that is too faint for the quantiser to take out again. Over
//! hundreds of frames that noise grows into *dirt*. So such a block is copied unless a residual would
//! clearly improve it, and a smooth one that is dirty all the same starts again from a flat value.

use super::search::{Estimate, Matcher, Place, Settings};
use super::{BlockMode, Motion, Vector};
use crate::geometry::MOTION_BLOCK;

/// A flat block must beat its prediction by this many quarter steps, since changes of mode cost bits.
pub const FLAT_PENALTY: u32 = 5;
/// Errors that sum to less than this many quarter steps hardly survive the quantiser.
pub const GAIN_FLOOR: u32 = 32;
/// The gain of a copied block beyond that of its samples: it stays exact, and gathers no ringing.
pub const COPY_GAIN: i32 = 2;
/// The gain of a flat block, which is a loss: its level adds noise to the coarse bands.
pub const FLAT_GAIN: i32 = -4;
/// A block is smooth if its luma deviates by less than this. More detail than that hides dirt and stains.
pub const SMOOTH_BELOW: u32 = 4 * BLOCK_AREA;
/// A block is dirty if its errors exceed its own detail by this many quarter steps. The margin pays for
/// the edges of its neighbours, which flattening it blurs.
pub const DIRT_MARGIN: u32 = 3;
/// The detail of a block that stands still counts this many times. Otherwise, at coarse steps, the ringing
/// of its neighbours would have it flattened again and again.
pub const STILL_DETAIL_WEIGHT: u32 = 3;
/// An object that passes leaves thin lines, which add little to a sum. So a block whose errors sum to less
/// than this is also dirty if one sample stands out. In worse blocks that is only the quantiser's ringing.
pub const TRAIL_BELOW: u32 = 4 * BLOCK_AREA;
/// A sample stands out if its error exceeds twice the block's mean detail by this many code values, and a
/// sixteenth of the step.
pub const TRAIL_MARGIN: u32 = 2;
/// A block is stained if its errors in one plane, with their signs, sum to more than this many steps in
/// quarters, and to more than a code value a sample. Residuals for fainter stains add more noise than
/// they remove.
pub const STAIN_ABOVE: u32 = 4;
/// However coarse the step, a block that stands still is refined until its errors sum to no more than
/// this. It will probably stay in view for long, unlike one that moves. That gains a strategy game a decibel.
pub const MOST_STILL_SAD: u32 = 2 * BLOCK_AREA;

/// The samples in a block.
const BLOCK_AREA: u32 = (MOTION_BLOCK * MOTION_BLOCK) as u32;

/// What the search makes of a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    pub motion: Motion,
    /// How fast the squared error grows as the vector is moved across, and down.
    pub curvature: [u16; 2],
    /// Roughly the bits that predicting the block saves.
    pub gain: i32,
}

/// How a block compares in one plane. The sums of a subsampled plane are multiplied up to a full block's.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlaneErrors {
    /// The source's absolute differences from its own rounded mean.
    pub deviation: u32,
    /// Its absolute differences from the reference.
    pub sad: u32,
    /// The size of the sum of those differences with their signs.
    pub bias: u32,
    /// The largest absolute difference of one sample.
    pub peak: u32,
}

/// Decides the mode for the `best` vector, whose sum is against the reference itself.
#[inline(always)]
pub fn decide(matcher: &impl Matcher, block: Place, best: Estimate, settings: &Settings) -> Choice {
    let Estimate { vector, sad, curvature, .. } = best;
    if vector.is_whole((0, 0)) && matcher.is_unchanged(block, vector) {
        return unchanged(matcher, block, vector, sad, settings);
    }
    let deviation = matcher.deviation(block);
    let (mode, gain) = match 4 * deviation + FLAT_PENALTY * settings.step < 4 * sad {
        true => (BlockMode::Flat, FLAT_GAIN),
        false => (BlockMode::Inter, gain(deviation, sad, settings)),
    };
    Choice { motion: Motion { vector, mode }, curvature, gain }
}

/// Decides the mode with no search: a block takes from the reference only if it has not changed.
#[inline(always)]
pub fn decide_in_place(matcher: &impl Matcher, block: Place, settings: &Settings) -> Choice {
    if matcher.is_unchanged(block, Vector::ZERO) {
        let sad = matcher.reference_sad(block, Vector::ZERO);
        return unchanged(matcher, block, Vector::ZERO, sad, settings);
    }
    let motion = Motion { vector: Vector::ZERO, mode: BlockMode::Flat };
    Choice { motion, curvature: [0; 2], gain: FLAT_GAIN }
}

#[inline(always)]
fn unchanged(
    matcher: &impl Matcher,
    block: Place,
    vector: Vector,
    sad: u32,
    settings: &Settings,
) -> Choice {
    let Settings { step, refresh_above, .. } = *settings;
    let (refines, moves) = (refresh_above != u32::MAX, vector != Vector::ZERO);
    let deviation = matcher.deviation(block);
    // An odd vector gives subsampled chroma a residual in every frame, however good the luma is.
    let may_be_poor = 2 * sad > step || !vector.is_whole((1, 1));
    let (mut is_dirty, mut is_stained) = (false, false);
    if deviation < SMOOTH_BELOW && may_be_poor && (refines || moves) {
        let [a, b, c] = matcher.plane_errors(block, vector);
        let (detail, errors) = (a.deviation + b.deviation + c.deviation, a.sad + b.sad + c.sad);
        // At a constant quality, flattening costs bytes that faint dirt is not worth.
        let margin = DIRT_MARGIN * step + if refines { 0 } else { BLOCK_AREA };
        let has_grain = detail * if moves { 1 } else { STILL_DETAIL_WEIGHT } + margin < errors;
        let has_trail = errors < TRAIL_BELOW
            && a.peak.max(b.peak).max(c.peak) > TRAIL_MARGIN + (2 * detail + 4 * step) / BLOCK_AREA;
        is_dirty = has_grain || refines && has_trail;
        is_stained = refines && a.bias.max(b.bias).max(c.bias) > BLOCK_AREA.max(STAIN_ABOVE * step);
    }
    let is_coarse = sad > refresh_above || refines && !moves && sad > MOST_STILL_SAD;
    let (mode, gain) = if is_dirty {
        (BlockMode::Flat, FLAT_GAIN)
    } else if is_stained || is_coarse {
        (BlockMode::Inter, gain(deviation, sad, settings))
    } else {
        (BlockMode::Copy, gain(deviation, 0, settings) + COPY_GAIN)
    };
    Choice { motion: Motion { vector, mode }, curvature: [u16::MAX; 2], gain }
}

/// About a bit for each sample, times the share of its deviation that prediction removes.
#[inline(always)]
fn gain(deviation: u32, sad: u32, settings: &Settings) -> i32 {
    (BLOCK_AREA * deviation.saturating_sub(sad) / (deviation + GAIN_FLOOR * settings.step)) as i32
}
