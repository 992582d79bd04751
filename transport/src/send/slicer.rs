//! Cuts a frame into slices of one size, whatever its tiles' sizes.

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use bytes::Bytes;

use super::repair::Protection;
use crate::{
    Boundary, Error, Frame, InvalidInput, MAX_FRAME_BYTES, Payload, Result,
    clock::Clock,
    erasure,
    wire::MAX_VARINT,
    wire::downlink::{
        ANCHOR_BYTES, Anchor, FrameHeader, MAX_DATA_SLICES, MAX_HEADER_BYTES, MAX_STRIDE, MAX_TILE,
        Slice, SliceLayout,
    },
};

/// Any QUIC path takes slices of this stride, and even the largest frame can be cut into them.
const SAFE_STRIDE: usize = MAX_FRAME_BYTES / MAX_DATA_SLICES;

/// The most bytes of a frame in each slice, where a datagram may hold `datagram_bytes`.
pub(crate) fn stride_for(datagram_bytes: usize) -> usize {
    datagram_bytes.saturating_sub(MAX_HEADER_BYTES + ANCHOR_BYTES).clamp(SAFE_STRIDE, MAX_STRIDE)
        & !1
}

/// A checked copy of a frame. It is cut only when its turn comes, since the path's MTU may change.
pub(crate) struct OwnedFrame {
    pub number: u64,
    pub bytes: Vec<u8>,
    pub coarse_bytes: usize,
    pub encoded: Instant,
    tag: u32,
    boundaries: Vec<Boundary>,
    captured: Instant,
}

impl OwnedFrame {
    pub fn new(frame: &Frame) -> Result<Self> {
        let bytes = frame.bytes.len();
        if bytes > MAX_FRAME_BYTES {
            return Err(Error::TooLarge { what: Payload::Frame, bytes, limit: MAX_FRAME_BYTES });
        }
        if bytes == 0 {
            return Err(InvalidInput::EmptyFrame.into());
        }
        if frame.number > MAX_VARINT {
            return Err(InvalidInput::FrameNumberTooLarge(frame.number).into());
        }
        let mut previous = 0;
        for &boundary in frame.boundaries {
            if boundary.tile > MAX_TILE || !(previous..=bytes).contains(&(boundary.offset as usize))
            {
                return Err(InvalidInput::Boundary(boundary).into());
            }
            previous = boundary.offset as usize;
        }
        Ok(Self {
            number: frame.number,
            bytes: frame.bytes.to_vec(),
            coarse_bytes: frame.coarse_bytes.min(bytes),
            encoded: frame.encoded,
            tag: frame.tag,
            boundaries: frame.boundaries.to_vec(),
            captured: frame.captured,
        })
    }
}

pub(crate) struct SlicedFrame {
    pub header: FrameHeader,
    pub shards: Arc<Shards>,
}

impl SlicedFrame {
    pub fn new(
        now: Instant,
        clock: Clock,
        epoch: u32,
        frame: &OwnedFrame,
        stride: usize,
        protection: Protection,
    ) -> Self {
        let length = frame.bytes.len();
        let layout = SliceLayout {
            length,
            stride: stride.min(length.next_multiple_of(2)),
            parity: protection.parity,
            coarse: protection.coarse,
            coarse_parity: protection.coarse_parity,
        };
        let mut padded = Vec::with_capacity(layout.data() * layout.padded_bytes());
        let mut boundaries = frame.boundaries.iter().peekable();
        for (index, share) in frame.bytes.chunks(layout.stride).enumerate() {
            let start = index * layout.stride;
            while boundaries.next_if(|at| (at.offset as usize) < start).is_some() {}
            let anchor = boundaries
                .peek()
                .map(|at| Anchor { tile: at.tile, offset: at.offset as usize - start })
                .filter(|anchor| anchor.offset < share.len());
            padded.extend_from_slice(&Anchor::pack(anchor));
            padded.extend_from_slice(share);
        }
        padded.resize(layout.data() * layout.padded_bytes(), 0);
        let padded = Bytes::from(padded);
        let data = padded.chunks(layout.padded_bytes()).map(|at| padded.slice_ref(at)).collect();
        Self {
            header: FrameHeader {
                epoch,
                number: frame.number,
                tag: frame.tag,
                captured: clock.stamp(frame.captured),
                encoding: frame.encoded.saturating_duration_since(frame.captured),
                waiting: now.saturating_duration_since(frame.encoded),
                layout,
                resend_offered: protection.resend,
            },
            shards: Arc::new(Shards { layout, data, parity: OnceLock::new() }),
        }
    }

    /// The datagram of one slice, or `None` if that is parity which has not been computed yet.
    pub fn datagram(&self, index: usize, sequence: u16, resent: bool) -> Option<Bytes> {
        let shard = self.shards.get(index)?.slice(..self.header.layout.shard_bytes(index));
        Some(Slice { sequence, frame: self.header, index, resent, shard }.encode())
    }
}

/// A frame's shards. They are shared, so that the parity can be computed without the host's lock,
/// and only after the data has been sent.
pub(crate) struct Shards {
    layout: SliceLayout,
    /// Each is padded to the full size.
    data: Vec<Bytes>,
    parity: OnceLock<Vec<Bytes>>,
}

impl Shards {
    pub fn compute_parity(&self) {
        self.parity.get_or_init(|| {
            let groups = [self.layout.whole_group(), self.layout.coarse_group()];
            groups.iter().flat_map(|group| erasure::protect(group, &self.data)).collect()
        });
    }

    pub fn has(&self, index: usize) -> bool {
        self.get(index).is_some()
    }

    fn get(&self, index: usize) -> Option<&Bytes> {
        self.data.get(index).or_else(|| self.parity.get()?.get(index - self.data.len()))
    }
}
