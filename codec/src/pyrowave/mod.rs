//! PyroWave v1: a second block syntax over Ondine's transform, geometry and rate control.
//!
//! Choose it with [`Syntax::PyroWave`](crate::Syntax::PyroWave). This module has what only that
//! format needs: its packets and its file headers.
//!
//! ```
//! use ondine_codec::pyrowave::Assembler;
//! use ondine_codec::{Backend, Colour, Decoder, Encoder, Format, Layout, Picture, Rate, Sampling, Syntax};
//!
//! let backend = Backend::Reference;
//! let format =
//!     Format { width: 320, height: 180, depth: 8, sampling: Sampling::Yuv420, colour: Colour::SRGB };
//! let rate = Rate::Budget(12_000);
//! let mut encoder = Encoder::with_syntax(&backend, Syntax::PyroWave, format, Layout::Planar, rate)?;
//! let mut decoder = Decoder::new(&backend, encoder.parameters())?;
//! let mut assembler = Assembler::new(encoder.parameters());
//!
//! let picture = Picture::from_fn(format, Layout::Planar, |_plane, x, y| (x ^ y) as u16 % 256)?;
//! for packet in encoder.encode(&picture.view())?.packets(1200) {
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

pub use crate::error::Limit;

/// The 8x8 subtiles in a tile, which go row by row.
const SUBTILES: usize = 16;
/// The 4x2 cells in a subtile, and also the values in a cell. Both go column by column.
const CELLS: usize = 8;

/// The most bytes of a block that can mean anything: its header, three bytes for each subtile, and
/// eighteen bit planes and the signs for each cell.
pub(crate) const MAX_BLOCK_BYTES: usize = header::BYTES + SUBTILES * (3 + CELLS * (18 + 1));

/// The column and row in its tile of one value of one cell of one subtile.
#[inline(always)]
pub(crate) const fn position(subtile: usize, cell: usize, value: usize) -> (usize, usize) {
    (subtile % 4 * 8 + cell / 4 * 4 + value / 2, subtile / 4 * 8 + cell % 4 * 2 + value % 2)
}
