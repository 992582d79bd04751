//! Cuts a frame into slices of one size, whatever its tiles' sizes.

use std::time::Instant;

use bytes::Bytes;

use super::repair::Protection;
use crate::{
    Boundary, Error, Frame, MAX_FRAME_BYTES, Result,
    clock::Clock,
    erasure,
    wire::downlink::{
        ANCHOR_BYTES, Anchor, Cut, FrameHeader, MAX_HEADER_BYTES, MAX_STRIDE, MAX_TILE, MIN_STRIDE,
        Slice,
    },
};

/// Bytes of a frame in each slice, where a datagram may hold `datagram_bytes`.
pub(crate) fn stride_for(datagram_bytes: usize) -> usize {
    datagram_bytes.saturating_sub(MAX_HEADER_BYTES + ANCHOR_BYTES).clamp(MIN_STRIDE, MAX_STRIDE)
        & !1
}

/// A checked copy of a frame. It is cut only when its turn comes, since the path may change.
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
            return Err(Error::TooLarge { what: "a frame", bytes, limit: MAX_FRAME_BYTES });
        }
        if bytes == 0 {
            return Err(Error::Invalid("the frame is empty"));
        }
        if frame.number >= 1 << 62 {
            return Err(Error::Invalid("the frame's number is past 2^62"));
        }
        if !frame.boundaries.is_sorted_by_key(|boundary| boundary.offset)
            || frame.boundaries.iter().any(|at| at.tile > MAX_TILE || at.offset as usize > bytes)
        {
            return Err(Error::Invalid("the frame's boundaries are out of order or out of range"));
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
    /// Padded data shards, followed by parity once it is asked for.
    shards: Vec<Bytes>,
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
        let cut = Cut {
            length,
            stride: stride.min(length.next_multiple_of(2)),
            parity: protection.parity,
            coarse: protection.coarse,
            coarse_parity: protection.coarse_parity,
        };
        let mut padded = Vec::with_capacity(cut.data() * cut.padded_bytes());
        let mut boundaries = frame.boundaries.iter().peekable();
        for (index, share) in frame.bytes.chunks(cut.stride).enumerate() {
            let start = index * cut.stride;
            while boundaries.next_if(|at| (at.offset as usize) < start).is_some() {}
            let anchor = boundaries
                .peek()
                .map(|at| Anchor { tile: at.tile, offset: at.offset as usize - start })
                .filter(|anchor| anchor.offset < share.len());
            padded.extend_from_slice(&Anchor::pack(anchor));
            padded.extend_from_slice(share);
        }
        padded.resize(cut.data() * cut.padded_bytes(), 0);
        let padded = Bytes::from(padded);
        Self {
            header: FrameHeader {
                epoch,
                number: frame.number,
                tag: frame.tag,
                captured: clock.stamp(frame.captured),
                encoding: frame.encoded.saturating_duration_since(frame.captured),
                waiting: now.saturating_duration_since(frame.encoded),
                cut,
                resend_offered: protection.resend,
            },
            shards: padded.chunks(cut.padded_bytes()).map(|at| padded.slice_ref(at)).collect(),
        }
    }

    /// The datagram of one slice. Parity is computed only here, once the data is on its way.
    pub fn datagram(&mut self, index: usize, sequence: u16, resent: bool) -> Bytes {
        let cut = self.header.cut;
        if index >= self.shards.len() {
            for group in [cut.whole_group(), cut.coarse_group()] {
                let parity = erasure::protect(&group, &self.shards);
                self.shards.extend(parity);
            }
        }
        let shard = self.shards[index].slice(..cut.shard_bytes(index));
        Slice { sequence, frame: self.header, index, resent, shard }.encode()
    }
}
