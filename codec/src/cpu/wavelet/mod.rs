//! The CDF 9/7 wavelet, a row at a time. It knows nothing of tiles or of how samples are stored.
//!
//! Lifting runs as a pipeline with four delays. Across a row a delay is one lane, and down a column
//! it is one row, so either direction is a single pass. Mirroring the input mirrors every step.

mod analysis;
mod lifting;
mod synthesis;

pub use analysis::Analyser;
pub use lifting::Coefficient;
pub use synthesis::{Bands, Synthesiser};

/// Values kept before and after a row, for its mirrored ends and for vectors that overhang them.
const MARGIN: usize = 64;

/// The place within a line of `length` that `index` mirrors to.
fn mirror(index: isize, length: usize) -> usize {
    let last = length - 1;
    last - last.abs_diff(index.unsigned_abs())
}
