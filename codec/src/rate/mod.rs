//! Rate control, which every back end repeats to the byte.
//!
//! A [`Survey`] of the coefficients estimates the frame's size at every step and picks a ladder of
//! three. Each tile is counted exactly at those, and [`allocate`] then gives each tile one of two
//! neighbouring rungs so as to fill the budget.

mod allocate;
mod survey;

pub use allocate::{Mode, Placement, Request, allocate};
pub use survey::{Samples, Size, Survey, sampled_index};

/// Steps in a ladder, coarsest first.
pub const RUNGS: usize = 3;

/// Spreads consecutive numbers evenly over the top bits: 2^32 over the golden ratio.
const GOLDEN: u32 = 0x9e37_79b9;
