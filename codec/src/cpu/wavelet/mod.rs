//! The CDF 9/7 wavelet, a row at a time. It knows nothing of tiles or of how samples are stored.
//!
//! A row is held as its even and its odd samples, which become its low-pass and high-pass halves.
//! Down the columns the four steps are a pipeline, so each row passes through once.

mod analysis;
mod lifting;
mod row;
mod synthesis;

pub use analysis::Analyser;
pub use lifting::Coefficient;
pub use synthesis::{Bands, Synthesiser};

/// The row within `height` that `y` mirrors to. Mirroring the input rows is enough, since the results of
/// each lifting step are then mirrored too.
fn mirror(y: isize, height: usize) -> usize {
    let last = height - 1;
    last - last.abs_diff(y.unsigned_abs())
}
