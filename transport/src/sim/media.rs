//! What a run encodes and decodes with.

use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::{Boundary, Content, Frame, ReceivedFrame, StreamConfig};

/// An encoder's output.
#[derive(Clone, Debug, Default)]
pub struct Coded {
    /// See [`Frame::bytes`].
    pub bytes: Vec<u8>,
    /// See [`Frame::tag`].
    pub tag: u32,
    /// See [`Frame::boundaries`].
    pub boundaries: Vec<Boundary>,
    /// See [`Frame::coarse_bytes`].
    pub coarse_bytes: usize,
}

impl Coded {
    /// The frame to send.
    pub fn frame(&self, number: u64, captured: Instant, encoded: Instant) -> Frame<'_> {
        let Self { bytes, tag, boundaries, coarse_bytes } = self;
        Frame {
            number,
            bytes,
            tag: *tag,
            boundaries,
            coarse_bytes: *coarse_bytes,
            captured,
            encoded,
        }
    }
}

/// A source with its encoder, and a decoder.
pub trait Media {
    /// Asked before each frame. A different answer starts a new epoch.
    fn stream(&mut self) -> StreamConfig;

    /// Whether a source frame need not be sent, since the screen is still and the player is known
    /// to hold it exactly. `confirmed` is what [`Self::encode`] would get.
    fn is_idle(&mut self, _number: u64, _confirmed: &[u64]) -> bool {
        false
    }

    /// Codes a source frame. `confirmed` holds the confirmations that came since the last call.
    /// The numbers of skipped frames never appear.
    fn encode(&mut self, number: u64, budget: usize, confirmed: &[u64]) -> Coded;

    /// Decodes a frame that came `elapsed` after the first capture. Returns whether to confirm it.
    fn decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> bool;

    /// Makes the frame just decoded ready to be looked at. It is timed apart, on real sockets.
    fn present(&mut self) {}

    /// The player has joined again, so the encoder must forget what was confirmed.
    fn restart(&mut self) {}
}

const TILE_BYTES: usize = 211;
/// A prime, so that no two nearby frames have the same bytes at the same place.
const PATTERN_BYTES: usize = 65_521;

/// Frames of noise at 60 a second that fill their budget. Decoding checks every byte.
#[derive(Clone)]
pub struct Noise {
    /// What it answers for [`Media::stream`].
    pub stream: StreamConfig,
    /// Frames are no larger than this, whatever their budget.
    pub limit_bytes: usize,
    /// Frames that held a byte that was not sent at that place.
    pub corrupt: u64,
    /// One period of the noise, twice.
    pattern: Vec<u8>,
}

impl Noise {
    /// Stands in for pictures of this size.
    pub fn new(width: usize, height: usize) -> Self {
        let mut pattern = vec![0; PATTERN_BYTES];
        fastrand::Rng::with_seed(7).fill(&mut pattern);
        let stream = StreamConfig {
            parameters: Bytes::from(format!("{width}x{height}")),
            frame_interval: Duration::from_secs(1) / 60,
            minimum_bytes: 100,
            usable_bytes: width * height / 100,
        };
        Self { stream, limit_bytes: usize::MAX, corrupt: 0, pattern: pattern.repeat(2) }
    }

    /// Any whole period of a frame, counted from this offset.
    fn period(&self, number: u64, offset: usize) -> &[u8] {
        &self.pattern[(number as usize * 977 + offset) % PATTERN_BYTES..][..PATTERN_BYTES]
    }

    fn holds(&self, number: u64, offset: usize, bytes: &[u8]) -> bool {
        bytes.chunks(PATTERN_BYTES).all(|chunk| self.period(number, offset).starts_with(chunk))
    }
}

impl Media for Noise {
    fn stream(&mut self) -> StreamConfig {
        self.stream.clone()
    }

    fn encode(&mut self, number: u64, budget: usize, _: &[u64]) -> Coded {
        let length = budget.min(self.limit_bytes);
        let mut bytes = self.period(number, 0).repeat(length / PATTERN_BYTES);
        bytes.extend_from_slice(&self.period(number, 0)[..length % PATTERN_BYTES]);
        let boundary = |tile| Boundary { offset: tile * TILE_BYTES as u32, tile };
        let boundaries = (0..length.div_ceil(TILE_BYTES) as u32).map(boundary).collect();
        Coded { bytes, tag: number as u32, boundaries, coarse_bytes: length / 12 }
    }

    fn decode(&mut self, frame: &ReceivedFrame, _: Duration) -> bool {
        let is_right = frame.tag == frame.number as u32
            && match &frame.content {
                Content::Whole(bytes) => {
                    bytes.len() == frame.length && self.holds(frame.number, 0, bytes)
                }
                Content::Fragments(fragments) => fragments.iter().all(|fragment| {
                    let offset = fragment.first_tile as usize * TILE_BYTES;
                    self.holds(frame.number, offset, &fragment.bytes)
                }),
            };
        self.corrupt += u64::from(!is_right);
        is_right && frame.is_whole()
    }
}
