//! Concealment: deciding which slots that are missing from a frame may be shown as they last were.
//!
//! Old detail is better than none where the picture stands still, but is a ghost where it has moved.
//! So a missing tile is judged by the nearest coarser tile over the same place that did arrive: if that
//! is much as it was, the missing tile keeps its old coefficients, and otherwise the picture is left
//! soft there. A missing exact block is judged in the same way.
//!
//! `reference/conceal.rs` states the rule, and `cpu/conceal.rs` gives the same answers faster.

use crate::geometry::Geometry;
use crate::slots::{Arrival, Slots};

/// What concealment has to judge a frame by.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub geometry: &'a Geometry,
    /// What the frame said about each slot.
    pub arrivals: &'a [Arrival],
    /// What the decoder held before the frame.
    pub earlier: Slots<'a>,
    /// What it holds now. A missing slot still has its earlier payload.
    pub now: Slots<'a>,
    /// For each tile, whether it changed in the last frame before this one that it arrived in.
    pub was_changing: &'a [bool],
}

/// Sets the flag of each missing slot whose payload no longer fits the picture, so that it is hidden.
pub type Conceal = fn(Evidence<'_>, &mut [bool]);

/// Whether a coefficient has changed by more than quantising the same picture twice would explain.
/// That error is about a step, so the limit is a step and a quarter.
#[inline]
pub fn exceeds_noise(difference: u64, step: u64) -> bool {
    4 * difference > 5 * step
}

/// Whether an area has moved, given the sum of its coefficients' changes that exceed the noise and the
/// sum of their new magnitudes. Once a quarter of one level's detail has changed, the finer levels'
/// old detail does more harm than good.
#[inline]
pub fn has_moved(change: u64, detail: u64) -> bool {
    4 * change > detail
}
