//! Still pictures in a stream: saying "unchanged", and refining to exact blocks.
//!
//! Before a frame, [`History`] gives each slot an [`Order`], which holds if the slot turns out not to
//! have changed. The back end finds the changes and resolves the orders within the frame, and tells
//! the history each slot's [`SlotStatus`]. The history then writes the frame, from the back end's records
//! and those that it repeats.

mod blocks;
mod history;
pub(crate) mod resolve;
mod schedule;
mod tiles;
mod writer;

pub use history::History;

use crate::quantiser::{DEFAULT_QUALITY, step_of_quality};

/// What to do with a slot that has not changed since the last frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Code a tile afresh; offer a block as a refinement.
    Code,
    /// Leave it empty.
    Empty,
    /// The decoder is known to hold it.
    Keep,
    /// The decoder may not hold it yet: leave room for a body of this many bytes.
    Repeat(u16),
}

/// The orders for one frame. However they resolve, the frame fits its budget.
#[derive(Clone, Copy, Debug)]
pub struct Orders<'a> {
    pub slots: &'a [Order],
    /// The most bytes for exact blocks that changed. If they need more, all fall back to the wavelet.
    pub update_room: u32,
    /// The most bytes for those and for offered blocks together.
    pub block_room: u32,
}

/// What a back end found out about a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct SlotStatus(u32);

impl SlotStatus {
    pub const SAME: Self = Self(0);
    pub const CHANGED: Self = Self(1);
    /// A tile that was left empty because exact blocks cover all that it affects.
    pub const HIDDEN: Self = Self(2);
}

/// The frame step that is good enough for what moves: bytes beyond it go to exact blocks.
pub const AMPLE_STEP: u8 = step_of_quality(DEFAULT_QUALITY);
