//! Knows which strips of an encoder's pictures are equal, so that work on them can be left out.
//!
//! On a desktop most rows stay as they are from one frame to the next. Reading them again in every pass
//! would take most of the time between a key and its pixels.

use crate::Format;
use crate::geometry::MOTION_BLOCK;
use crate::motion::search::LEVELS;

/// The rows of the picture in a strip. They make whole rows in the smallest copy of the luma, and whole
/// exact blocks in subsampled planes.
pub const STRIP_ROWS: usize = 4 << LEVELS;
/// The rows of motion blocks in a strip.
pub const STRIP_BLOCKS: usize = STRIP_ROWS / MOTION_BLOCK;

/// Names the samples of a strip. Strips in the same place that have the same version are equal in every
/// plane, whether they are of sources or of the decoder's pictures. Others may be equal too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version(u64);

impl Version {
    /// One for each strip of a picture that has not been written.
    pub fn unwritten(format: &Format) -> Vec<Self> {
        vec![Self::default(); (format.height as usize).div_ceil(STRIP_ROWS)]
    }

    /// Moves on to a version that no strip has yet, and returns it.
    pub fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}
