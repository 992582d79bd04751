//! Rate control, which every back end repeats to the byte.
//!
//! A [`Survey`] of the coefficients estimates the frame's size at every quantiser step, and picks
//! three candidate steps around the budget. These are the *ladder*, and each is a *rung*. Every
//! tile's exact size is counted at each rung. [`allocate`] then moves tiles to the next finer rung,
//! a batch at a time, for as long as the frame fits, so that the frame uses two neighbouring rungs.

mod allocate;
mod survey;

pub use allocate::{Mode, Placement, Request, allocate};
#[cfg(feature = "vulkan")]
pub use survey::{RESIDUAL_LAG, RESIDUAL_TILE_LAG};
pub use survey::{Samples, Size, Survey, sampled_index};

/// Steps in a ladder, coarsest first.
pub const RUNGS: usize = 3;

/// Spreads consecutive numbers evenly over the top bits: 2^32 over the golden ratio.
pub const GOLDEN: u32 = 0x9e37_79b9;
