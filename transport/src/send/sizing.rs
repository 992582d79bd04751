//! How large each frame may be, and what it takes on the wire with its headers and its parity.

use std::time::{Duration, Instant};

use super::{
    PACKET_BYTES, Sender,
    budget::{FrameNeeds, MAX_SAVINGS_BYTES},
    repair::Protection,
    slicer::{OwnedFrame, stride_for},
    status::TAIL_PROBE,
    token_bucket::{PlannedFrame, SendPlan},
};
use crate::{MAX_FRAME_BYTES, StreamConfig, wire::downlink::SliceLayout};

/// Savings never take a budget past this size. A larger one loses little to tiles that do not fit.
const MAX_BUDGET_WITH_SAVINGS: usize = 4 * MAX_SAVINGS_BYTES;
/// A frame whose coarse part is no larger than this has only headers there. It refines or patches a
/// picture that the player already has, and the next frame makes up for its loss.
const NO_PICTURE_BYTES: usize = 64;
/// A link that carries less than this in a frame time cannot afford two parity slices for each
/// frame.
const SLOW_LINK_FRAME_BYTES: f64 = 8.0 * PACKET_BYTES;
/// The host aims at this share of its rate, so that uneven frames take no second over it.
const HEADROOM: f64 = 0.99;
/// How long the player may wait before it reports.
const FEEDBACK_DELAY: Duration = Duration::from_millis(5);
/// The longest time without feedback that is put down to its being lost.
const MAX_UNREPORTED: Duration = Duration::from_millis(400);
/// A slice's usual header and anchor.
const SLICE_OVERHEAD: usize = 35;
/// A frame's coarse part is taken to be this fraction of it when the overhead is estimated in
/// advance.
const USUAL_COARSE_DIVISOR: usize = 8;
/// On a bursty link, this many reports in a row may go missing for each slice in an average burst.
const REPORTS_PER_LOST_SLICE: f64 = 10.0;
/// The congestion window holds this many frames beyond what the path itself holds.
const WINDOW_FRAMES: u32 = 2;

impl Sender {
    fn slice_wire_bytes(&self) -> usize {
        stride_for(self.path.datagram_bytes) + SLICE_OVERHEAD + self.path.overhead_bytes
    }

    fn protection(&self, bytes: usize, coarse_bytes: usize) -> Protection {
        let stride = stride_for(self.path.datagram_bytes);
        // Resending takes the place of parity if there is time for two tries.
        let resend =
            2 * (self.round_trip() + self.rate.queue() + 2 * TAIL_PROBE) <= self.resend_time();
        // On a slow link, the usual minimum of parity would double or triple a small refining frame.
        let is_slow =
            self.rate.rate() * self.frame_interval().as_secs_f64() < SLOW_LINK_FRAME_BYTES;
        let may_lose = is_slow && coarse_bytes <= NO_PICTURE_BYTES;
        self.loss.protection(
            bytes.div_ceil(stride),
            coarse_bytes.div_ceil(stride),
            resend,
            may_lose,
        )
    }

    /// The bytes on the wire for each byte of a frame of about this size.
    fn wire_bytes_per_byte(&self, bytes: usize) -> f64 {
        let stride = stride_for(self.path.datagram_bytes);
        let data = bytes.div_ceil(stride).max(1);
        let protection =
            self.protection(bytes.max(1), (bytes / USUAL_COARSE_DIVISOR).max(NO_PICTURE_BYTES + 1));
        let slices = data + protection.parity + protection.coarse_parity;
        (slices * self.slice_wire_bytes()) as f64 / (data * stride) as f64
    }

    /// Whether more is in flight than the congestion window, which is what an uncongested path
    /// holds.
    fn is_window_full(&self, now: Instant) -> bool {
        // A link that loses bursts of slices loses bursts of reports too. What is in flight only for
        // want of a report is no reason to skip frames.
        let unreported = FEEDBACK_DELAY
            .mul_f64(REPORTS_PER_LOST_SLICE * self.loss.burst())
            .min(MAX_UNREPORTED)
            .min(now.saturating_duration_since(self.last_feedback));
        let queue = self.rate.tolerated_queue() + WINDOW_FRAMES * self.frame_interval();
        let time = self.round_trip() + FEEDBACK_DELAY + unreported + queue;
        self.history.in_flight_bytes() as f64 > self.rate.peak_rate(now) * time.as_secs_f64()
    }

    /// The next frame's budget in bytes, or none if it must be skipped.
    pub(crate) fn budget(&mut self, now: Instant) -> Option<usize> {
        let stream = self.stream.as_ref()?;
        let (interval, minimum) = (stream.frame_interval, stream.minimum_bytes);
        let usable = stream.usable_bytes;
        let on_wire = |bytes: usize| bytes as f64 * self.wire_bytes_per_byte(bytes);
        let waiting = self.waiting.as_ref().map_or(0, |it| it.frame.bytes.len());
        let unsent = (self.slices.unsent() * self.slice_wire_bytes()) as f64 + on_wire(waiting);
        let needs = FrameNeeds {
            unsent,
            usable: on_wire(usable),
            max_savings: on_wire(MAX_SAVINGS_BYTES),
            usual_share: HEADROOM * self.rate.rate() * interval.as_secs_f64(),
        };
        let rate = HEADROOM * self.rate.frame_rate(now, interval);
        let share = self.rate_budget.share(now, rate, interval, needs);
        let is_behind = unsent > self.pacer.pace() * interval.as_secs_f64();
        let Some(share) = share.filter(|_| !is_behind && !self.is_window_full(now)) else {
            self.stats.frames_skipped += 1;
            return None;
        };
        // The overhead depends on the frame's size, so the size is found by iteration.
        let mut bytes = share as usize;
        for _ in 0..2 {
            bytes = (share / self.wire_bytes_per_byte(bytes)) as usize;
        }
        self.budgeted_rate = rate;
        let largest = largest_budget(self.stream.as_ref()?, self.rate.ceiling());
        Some(bytes.clamp(minimum, largest))
    }

    /// A frame's parity, with any padding for a probe, and its pace.
    pub(super) fn plan(&mut self, now: Instant, frame: &OwnedFrame) -> (Protection, SendPlan) {
        let mut protection = self.protection(frame.bytes.len(), frame.coarse_bytes);
        let (length, stride) = (frame.bytes.len(), stride_for(self.path.datagram_bytes));
        let (data, overhead) = (length.div_ceil(stride), self.slice_wire_bytes() - stride);
        let parity_bytes = (stride.min(length) + overhead) as f64;
        let wire_bytes = (length + data * overhead) as f64
            + (protection.parity + protection.coarse_parity) as f64 * parity_bytes;
        let spare_parity = SliceLayout::max_parity(data).saturating_sub(protection.parity);
        let planned = PlannedFrame {
            bytes: wire_bytes,
            max_padding: spare_parity as f64 * parity_bytes,
            is_refining: frame.coarse_bytes <= NO_PICTURE_BYTES,
        };
        let plan = self.rate.plan(now, planned);
        let padding = plan.padding_bytes.map_or(0, |bytes| (bytes / parity_bytes).ceil() as usize);
        protection.parity += padding.min(spare_parity);
        (protection, plan)
    }
}

/// No budget under this ceiling, in bytes a second, is larger.
pub(crate) fn largest_budget(stream: &StreamConfig, ceiling: f64) -> usize {
    let share = (ceiling * stream.frame_interval.as_secs_f64()) as usize;
    let with_savings =
        share.saturating_add(MAX_SAVINGS_BYTES).min(MAX_BUDGET_WITH_SAVINGS).max(share);
    with_savings.max(stream.usable_bytes).max(stream.minimum_bytes).min(MAX_FRAME_BYTES)
}
