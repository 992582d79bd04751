//! YUV4MPEG2: a line of text, then bare frames.

mod header;
mod reader;
mod writer;

pub(crate) use header::SIGNATURE;
pub(crate) use reader::open;
pub use writer::Y4mWriter;
pub(crate) use writer::stored_format;
