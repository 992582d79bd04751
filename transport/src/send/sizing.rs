//! How large each frame may be, and what it takes on the wire with its headers and its parity.

use std::time::{Duration, Instant};

use super::{
    PACKET_BYTES, Sender, TAIL_PROBE,
    bucket::{Dispatch, Outbound},
    budget::{MAX_SAVINGS_BYTES, Needs},
    repair::Protection,
    slicer::{OwnedFrame, stride_for},
};
use crate::{MAX_FRAME_BYTES, StreamConfig, wire::downlink::Cut};

/// A budget this large wastes little on parts that do not fit, so savings never take it past the
/// ceiling's share of a frame.
const AMPLE_BYTES: usize = 4 * MAX_SAVINGS_BYTES;
/// A frame whose coarse part is no larger than this has next to nothing but headers there. It
/// refines or patches a picture that the player holds, and the next frame makes good its loss.
const NO_PICTURE_BYTES: usize = 64;
/// A link that carries less than this in a frame time is too slow for two parity slices a frame to be cheap.
const SLOW_LINK_SLOT_BYTES: f64 = 8.0 * PACKET_BYTES;
/// The host aims a little under its rate, so that no second goes over it.
const HEADROOM: f64 = 0.99;
/// How long the player may wait before it reports.
const FEEDBACK_DELAY: Duration = Duration::from_millis(5);
/// The longest time without feedback that is put down to its being lost.
const MAX_UNHEARD: Duration = Duration::from_millis(400);
/// A slice's usual header and anchor.
const SLICE_OVERHEAD: usize = 35;

impl Sender {
    fn slice_wire_bytes(&self) -> usize {
        stride_for(self.path.datagram_bytes) + SLICE_OVERHEAD + self.path.overhead_bytes
    }

    fn protection(&self, bytes: usize, coarse_bytes: usize) -> Protection {
        let stride = stride_for(self.path.datagram_bytes);
        // Sending takes up to one of the two frame times that a frame has, and the other must
        // hold two tries.
        let resend =
            2 * (self.round_trip() + self.rate.queue() + 2 * TAIL_PROBE) <= self.resend_time();
        // On a slow link, doubling or tripling the frames that only refine would take most of it.
        let is_slow = self.rate.rate() * self.frame_interval().as_secs_f64() < SLOW_LINK_SLOT_BYTES;
        let is_expendable = is_slow && coarse_bytes <= NO_PICTURE_BYTES;
        self.loss.protection(
            bytes.div_ceil(stride),
            coarse_bytes.div_ceil(stride),
            resend,
            is_expendable,
        )
    }

    /// The bytes on the wire for each byte of a frame of about this size.
    fn expansion(&self, bytes: usize) -> f64 {
        let stride = stride_for(self.path.datagram_bytes);
        let data = bytes.div_ceil(stride).max(1);
        let protection = self.protection(bytes.max(1), (bytes / 8).max(NO_PICTURE_BYTES + 1));
        let slices = data + protection.parity + protection.coarse_parity;
        (slices * self.slice_wire_bytes()) as f64 / (data * stride) as f64
    }

    /// Whether more is in flight than a path that keeps up would hold.
    fn is_window_full(&self, now: Instant) -> bool {
        // A link that loses runs of slices loses runs of reports too, which is no cause to stop.
        let unheard = FEEDBACK_DELAY
            .mul_f64(10.0 * self.loss.burst())
            .min(MAX_UNHEARD)
            .min(now.saturating_duration_since(self.last_feedback));
        let queue = self.rate.tolerated_queue() + 2 * self.frame_interval();
        let time = self.round_trip() + FEEDBACK_DELAY + unheard + queue;
        self.ledger.in_flight_bytes() as f64 > self.rate.peak_rate(now) * time.as_secs_f64()
    }

    /// The next frame's budget in bytes, or none if it must be skipped.
    pub(crate) fn budget(&mut self, now: Instant) -> Option<usize> {
        let stream = self.stream.as_ref()?;
        let (interval, minimum) = (stream.frame_interval, stream.minimum_bytes);
        let usable = stream.usable_bytes;
        let on_wire = |bytes: usize| bytes as f64 * self.expansion(bytes);
        let waiting = self.waiting.as_ref().map_or(0, |(_, frame)| frame.bytes.len());
        let unsent = (self.unsent_slices() * self.slice_wire_bytes()) as f64 + on_wire(waiting);
        let needs = Needs {
            unsent,
            usable: on_wire(usable),
            most_savings: on_wire(MAX_SAVINGS_BYTES),
            usual_slot: HEADROOM * self.rate.rate() * interval.as_secs_f64(),
        };
        let rate = HEADROOM * self.rate.frame_rate(now, interval);
        let allowance = self.account.allowance(now, rate, interval, needs);
        let is_behind = unsent > self.pacer.pace() * interval.as_secs_f64();
        let Some(allowance) = allowance.filter(|_| !is_behind && !self.is_window_full(now)) else {
            self.stats.frames_skipped += 1;
            return None;
        };
        let mut bytes = allowance as usize;
        for _ in 0..2 {
            bytes = (allowance / self.expansion(bytes)) as usize;
        }
        self.budgeted_rate = rate;
        let largest = largest_budget(self.stream.as_ref()?, self.rate.ceiling());
        Some(bytes.clamp(minimum, largest))
    }

    /// A frame's parity, with any padding for a probe, and its pace.
    pub(super) fn plan(&mut self, now: Instant, frame: &OwnedFrame) -> (Protection, Dispatch) {
        let mut protection = self.protection(frame.bytes.len(), frame.coarse_bytes);
        let (length, stride) = (frame.bytes.len(), stride_for(self.path.datagram_bytes));
        let (data, overhead) = (length.div_ceil(stride), self.slice_wire_bytes() - stride);
        let parity_bytes = (stride.min(length) + overhead) as f64;
        let wire_bytes = (length + data * overhead) as f64
            + (protection.parity + protection.coarse_parity) as f64 * parity_bytes;
        let spare_parity = Cut::most_parity(data).saturating_sub(protection.parity);
        let outbound = Outbound {
            bytes: wire_bytes,
            most_padding: spare_parity as f64 * parity_bytes,
            is_refining: frame.coarse_bytes <= NO_PICTURE_BYTES,
        };
        let dispatch = self.rate.dispatch(now, outbound);
        let padding =
            dispatch.padding_bytes.map_or(0, |bytes| (bytes / parity_bytes).ceil() as usize);
        protection.parity += padding.min(spare_parity);
        (protection, dispatch)
    }
}

/// No budget under this ceiling, in bytes a second, is larger.
pub(crate) fn largest_budget(stream: &StreamConfig, ceiling: f64) -> usize {
    let share = (ceiling * stream.frame_interval.as_secs_f64()) as usize;
    let with_savings = share.saturating_add(MAX_SAVINGS_BYTES).min(AMPLE_BYTES).max(share);
    with_savings.max(stream.usable_bytes).max(stream.minimum_bytes).min(MAX_FRAME_BYTES)
}
