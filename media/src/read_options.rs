//! What the caller can tell a reader about a file.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::Ratio;

/// The format of a file of raw frames, which has no header to state it.
#[derive(Clone, Debug)]
pub struct RawVideo {
    /// Pixels across.
    pub width: u32,
    /// Pixels down.
    pub height: u32,
    /// FFmpeg's name for the pixel format, such as `yuv420p` or `bgra`.
    pub pixel_format: String,
}

/// How to read a file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The file is raw frames.
    pub raw: Option<RawVideo>,
    /// The rate of images, raw frames and Y4M. A file with timestamps refuses it.
    pub rate: Option<Ratio>,
    /// Threads for FFmpeg's decoder; one for each core unless given.
    pub threads: Option<NonZeroUsize>,
    /// Once set, a pipe that has stalled counts as ended.
    pub stop: Option<Arc<AtomicBool>>,
}

/// What a demuxer does with the audio and subtitle packets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OtherTracks {
    Discard,
    /// They are queued, for the caller to take and write to its output.
    Copy,
    /// The same, but a span also gets the packets that start before it and that it needs in order to
    /// play from its first moment.
    CopyWithPreRoll,
}
