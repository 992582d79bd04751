//! The slices that have yet to be sent or resent.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use bytes::Bytes;

use super::{
    history::{Contents, SliceId},
    slicer::{OwnedFrame, Shards, SlicedFrame},
    token_bucket::SendPlan,
};
use crate::wire::downlink::FrameHeader;

/// A frame that has been cut into slices.
struct Outgoing {
    /// It is kept to be cut again if the path's MTU falls.
    frame: OwnedFrame,
    sliced: SlicedFrame,
    plan: SendPlan,
    next_index: usize,
    /// How many more losses its parity can repair.
    spare_parity: usize,
    /// The last moment at which a resent slice would be in time.
    resend_until: Instant,
}

impl Outgoing {
    fn unsent(&self) -> usize {
        self.sliced.header.layout.slices() - self.next_index
    }

    /// Whether the next slice is parity that has not been computed yet.
    fn awaits_parity(&self) -> bool {
        self.unsent() > 0 && !self.sliced.shards.has(self.next_index)
    }
}

/// A frame, and the epoch that it was coded in.
pub(super) struct QueuedFrame {
    pub epoch: u32,
    pub frame: OwnedFrame,
}

/// A datagram that holds a slice.
pub(super) struct SliceDatagram {
    pub bytes: Bytes,
    pub contents: Contents,
    /// Whether it is parity that is sent for the first time.
    pub is_new_parity: bool,
}

#[derive(Default)]
pub(super) struct SliceQueue {
    /// The last is the frame being sent. Those before it may still need slices resent.
    frames: VecDeque<Outgoing>,
    resends: VecDeque<SliceId>,
}

impl SliceQueue {
    /// The header of the frame that is being sent, or else of the last one sent.
    pub fn newest(&self) -> Option<&FrameHeader> {
        self.frames.back().map(|frame| &frame.sliced.header)
    }

    /// The slices of that frame which have not been sent once.
    pub fn unsent(&self) -> usize {
        self.frames.back().map_or(0, Outgoing::unsent)
    }

    pub fn has_resends(&self) -> bool {
        !self.resends.is_empty()
    }

    pub fn clear_resends(&mut self) {
        self.resends.clear();
    }

    /// The shards of the frame being sent, if its parity must be computed before it can go on.
    pub fn awaited_parity(&self) -> Option<Arc<Shards>> {
        self.frames.back().filter(|it| it.awaits_parity()).map(|it| it.sliced.shards.clone())
    }

    /// Starts a frame, and forgets those that are too old to resend.
    pub fn push(
        &mut self,
        now: Instant,
        frame: OwnedFrame,
        sliced: SlicedFrame,
        plan: SendPlan,
        resend_until: Instant,
    ) {
        self.frames.retain(|old| old.sliced.header.resend_offered && now <= old.resend_until);
        let spare_parity = sliced.header.layout.parity;
        let outgoing = Outgoing { frame, sliced, plan, next_index: 0, spare_parity, resend_until };
        self.frames.push_back(outgoing);
    }

    /// The path now takes only slices up to this stride, so nothing older can be resent. Returns the
    /// frame being sent if it must be cut again. One that is more than half sent is given up instead,
    /// since sending so much twice would take the host over its ceiling.
    pub fn shrink(&mut self, stride: usize) -> Option<QueuedFrame> {
        let is_too_wide =
            |it: &mut Outgoing| it.unsent() > 0 && it.sliced.header.layout.stride > stride;
        let too_wide = self.frames.pop_back_if(is_too_wide);
        self.frames.drain(..self.frames.len() - self.unsent().min(1));
        self.resends.clear();
        too_wide
            .filter(|it| it.next_index <= it.unsent())
            .map(|it| QueuedFrame { epoch: it.sliced.header.epoch, frame: it.frame })
    }

    /// Queues a lost slice to be resent, unless the frame's parity makes up for it.
    pub fn on_lost(&mut self, slice: SliceId) {
        let Some(frame) = self.find(slice.number) else { return };
        // An index past those sent belongs to the frame as it was before it was cut again.
        if slice.index >= frame.next_index {
            return;
        }
        if frame.spare_parity > 0 {
            frame.spare_parity -= 1;
        } else if frame.sliced.header.resend_offered {
            self.resends.push_back(slice);
        }
    }

    /// The next lost slice that can still arrive in time.
    pub fn next_resend(&mut self, now: Instant, sequence: u16) -> Option<SliceDatagram> {
        while let Some(slice) = self.resends.pop_front() {
            if let Some(frame) = self.find(slice.number)
                && now <= frame.resend_until
            {
                let bytes = frame.sliced.datagram(slice.index, sequence, true)?;
                let contents = Contents::Resent(slice);
                return Some(SliceDatagram { bytes, contents, is_new_parity: false });
            }
        }
        None
    }

    /// The next slice of the frame being sent, unless that waits for its parity.
    pub fn next_slice(&mut self, sequence: u16) -> Option<SliceDatagram> {
        let frame = self.frames.back_mut()?;
        let slice = SliceId { number: frame.sliced.header.number, index: frame.next_index };
        let bytes = frame.sliced.datagram(slice.index, sequence, false)?;
        frame.next_index += 1;
        Some(SliceDatagram {
            bytes,
            contents: Contents::Slice { slice, is_last: frame.unsent() == 0, plan: frame.plan },
            is_new_parity: slice.index >= frame.sliced.header.layout.data(),
        })
    }

    fn find(&mut self, number: u64) -> Option<&mut Outgoing> {
        self.frames.iter_mut().find(|frame| frame.sliced.header.number == number)
    }
}
