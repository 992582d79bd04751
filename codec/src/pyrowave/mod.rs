//! PyroWave v1: a second block syntax over Ondine's transform, geometry and rate control.
//!
//! Choose it with [`Syntax::PyroWave`](crate::Syntax::PyroWave). This module has what only that
//! format needs: its packets and its file headers.
//!
//! ```
//! use ondine_codec::pyrowave::Assembler;
//! use ondine_codec::scene::Scene;
//! use ondine_codec::{Backend, Colour, Decoder, Encoder, Format, Layout, Rate, Sampling, Syntax};
//!
//! let backend = Backend::Reference;
//! let format =
//!     Format { width: 320, height: 180, depth: 8, sampling: Sampling::Yuv420, colour: Colour::SRGB };
//! let rate = Rate::Budget(12_000);
//! let mut encoder = Encoder::with_syntax(&backend, Syntax::PyroWave, format, Layout::Planar, rate)?;
//! let mut decoder = Decoder::new(&backend, encoder.parameters())?;
//! let mut assembler = Assembler::new(encoder.parameters());
//!
//! for packet in encoder.encode(&Scene::new(format)?.frame(0))?.packets(1200) {
//!     assembler.push(packet)?;
//! }
//! assert!(assembler.is_whole());
//! decoder.decode(assembler.frame())?;
//! # Ok::<(), ondine_codec::Error>(())
//! ```

mod assembler;
mod file;
pub(crate) mod frame;
pub(crate) mod framing;
pub(crate) mod header;
pub(crate) mod read;
pub(crate) mod steps;
pub(crate) mod write;

pub use assembler::Assembler;
pub use file::FileHeader;
pub use frame::{renumber, verify};
pub use header::Limit;

/// The 8x8 patches in a tile, which go row by row.
const PATCHES: usize = 16;
/// The 4x2 cells in a patch, and also the values in a cell. Both go column by column.
const CELLS: usize = 8;

/// The most bytes of a block that can mean anything: its header, three bytes for each patch, and
/// eighteen bit planes and the signs for each cell.
pub(crate) const MAX_BLOCK_BYTES: usize = header::BYTES + PATCHES * (3 + CELLS * (18 + 1));

/// The column and row in its tile of one value of one cell of one patch.
#[inline(always)]
pub(crate) const fn position(patch: usize, cell: usize, value: usize) -> (usize, usize) {
    (patch % 4 * 8 + cell / 4 * 4 + value / 2, patch / 4 * 8 + cell % 4 * 2 + value % 2)
}
