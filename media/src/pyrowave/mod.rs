//! PyroWave's files: `.pwv` in and out, and the older `.wave` in.

mod reader;
#[cfg(feature = "ffmpeg")]
mod writer;

pub(crate) use reader::open;
#[cfg(feature = "ffmpeg")]
pub(crate) use writer::{Writer, coded_format, is_named};
