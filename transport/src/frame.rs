//! Frames as the transport knows them: bytes, boundaries, a priority and times.

use std::time::Duration;

use bytes::Bytes;
use web_time::Instant;

/// The largest frame: more than a 60th of a second at 10 Gbit/s.
pub const MAX_FRAME_BYTES: usize = 32 << 20;
/// The largest reliable message, and the largest stream parameters.
pub const MAX_MESSAGE_BYTES: usize = 4096;
/// The largest message on a bulk stream: a mebibyte, with room for a header.
pub const MAX_BULK_BYTES: usize = (1 << 20) + 64;
/// The largest audio packet, which fits a datagram on any path.
pub const MAX_AUDIO_BYTES: usize = 1100;

/// What stays the same from frame to frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamConfig {
    /// What the player needs to make a decoder.
    pub parameters: Bytes,
    /// The usual time between the source's frames.
    pub frame_interval: Duration,
    /// The least budget that the encoder takes.
    pub minimum_bytes: usize,
    /// The budget below which it is better to lower the frame rate.
    pub usable_bytes: usize,
}

/// A place in a frame where decoding can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boundary {
    /// Bytes from the start of the frame.
    pub offset: u32,
    /// The tile that starts there.
    pub tile: u32,
}

/// A coded frame to send.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The source's count of frames. It rises within a session, and may leave gaps.
    pub number: u64,
    /// The coded frame.
    pub bytes: &'a [u8],
    /// Reaches the player with any part of the frame.
    pub tag: u32,
    /// Where tiles start, by rising offset.
    pub boundaries: &'a [Boundary],
    /// How many leading bytes matter most.
    pub coarse_bytes: usize,
    /// When the picture was taken.
    pub captured: Instant,
    /// When the encoder finished.
    pub encoded: Instant,
}

/// Contiguous bytes of a frame from a boundary on. They may end within a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fragment {
    /// The tile that the bytes start with.
    pub first_tile: u32,
    /// The bytes.
    pub bytes: Bytes,
}

/// What arrived of a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// Every byte.
    Whole(Bytes),
    /// The parts that can be decoded, in order.
    Fragments(Vec<Fragment>),
}

/// More of the bytes that have arrived without a gap from the start of a frame that is not whole yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeadingBytes {
    /// The frame's [epoch](ReceivedFrame::epoch).
    pub epoch: u64,
    /// Where they lie in the frame: at 0 for a new frame, and otherwise right after the last ones.
    pub offset: usize,
    /// The bytes.
    pub bytes: Vec<u8>,
}

/// When a frame passed each stage, on the player's clock. The times never run backwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameTimes {
    /// The picture was taken.
    pub captured: Instant,
    /// The encoder finished.
    pub encoded: Instant,
    /// The first slice left the host.
    pub sent: Instant,
    /// The last slice that was used arrived.
    pub arrived: Instant,
    /// The frame was put together, or given up on.
    pub assembled: Instant,
}

/// A frame at the player.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReceivedFrame {
    /// The source's count of frames.
    pub number: u64,
    /// Changes with the stream's parameters and with each new connection. Nothing decoded under
    /// one epoch may be used under another.
    pub epoch: u64,
    /// The stream's parameters.
    pub parameters: Bytes,
    /// The tag that the frame was sent with.
    pub tag: u32,
    /// The frame's size as sent, in bytes.
    pub length: usize,
    /// Whether parity or resending filled a gap.
    pub repaired: bool,
    /// What arrived.
    pub content: Content,
    /// When it passed each stage.
    pub times: FrameTimes,
}

impl ReceivedFrame {
    /// Whether every byte is there.
    pub fn is_whole(&self) -> bool {
        matches!(self.content, Content::Whole(_))
    }
}
