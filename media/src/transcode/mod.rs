//! Whole jobs from file to file: [`encode`], [`decode`], [`cut`], [`join`] and [`inspect`].

mod constant_rate;
mod cut;
mod decode;
mod encode;
mod frame_threads;
mod inspect;
mod job;
mod join;
mod losses;
mod packet_copy;
mod piece;
mod report;
mod selection;

pub use cut::cut;
pub use decode::{Container, DecodeOptions, VideoCodec, decode};
pub use encode::{EncodeOptions, Target, encode};
pub use inspect::{ChapterSummary, Contents, FormatChange, FrameSummary, TrackSummary, inspect};
pub(crate) use job::check_matroska_name;
pub use job::{Job, Progress, Span};
pub use join::join;
pub use report::Report;
