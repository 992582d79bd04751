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
use crate::{
    MAX_FRAME_BYTES, StreamConfig,
    wire::downlink::{MIN_STRIDE, SliceLayout},
};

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
/// How long the player may wait before it reports a frame of many slices, or a whole one.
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
/// A probe's padding cannot take the host over a ceiling that is this many times its rate.
const UNCHARGED_PADDING_RATIO: f64 = 2.0;
/// A frame that needs parity and has fewer data slices than this is cut into smaller ones, since
/// each parity slice is as large as they are. With more, their headers would outweigh the saving.
const MAX_SMALL_SLICES: usize = 6;

/// How a frame is cut and protected.
#[derive(Clone, Copy)]
pub(super) struct Slicing {
    pub stride: usize,
    pub protection: Protection,
    /// What the frame takes on the wire, with its headers and its parity.
    wire_bytes: usize,
}

impl Sender {
    /// What each slice takes on the wire beside its bytes of the frame.
    fn slice_overhead(&self) -> usize {
        SLICE_OVERHEAD + self.path.overhead_bytes
    }

    /// Cuts a frame into `slices` of about equal size.
    fn slicing_into(&self, slices: usize, bytes: usize, coarse_bytes: usize) -> Slicing {
        let stride = bytes.div_ceil(slices).next_multiple_of(2);
        let data = bytes.div_ceil(stride);
        // Resending takes the place of parity if there is time for two tries.
        let resend =
            2 * (self.round_trip() + self.rate.queue() + 2 * TAIL_PROBE) <= self.resend_time();
        // On a slow link, the usual minimum of parity would double or triple a small refining frame.
        let is_slow =
            self.rate.rate() * self.frame_interval().as_secs_f64() < SLOW_LINK_FRAME_BYTES;
        let may_lose = is_slow && coarse_bytes <= NO_PICTURE_BYTES;
        let protection =
            self.loss.protection(data, coarse_bytes.div_ceil(stride), resend, may_lose);
        let parity = protection.parity + protection.coarse_parity;
        let wire_bytes = bytes + parity * stride + (data + parity) * self.slice_overhead();
        Slicing { stride, protection, wire_bytes }
    }

    /// The slicing that takes the fewest bytes on the wire, of those that protect a frame well enough.
    fn slicing(&self, bytes: usize, coarse_bytes: usize) -> Slicing {
        let fewest = bytes.div_ceil(stride_for(self.path.datagram_bytes));
        let smaller = (fewest + 1..=MAX_SMALL_SLICES.min(bytes / MIN_STRIDE))
            .map(|slices| (slices, self.slicing_into(slices, bytes, coarse_bytes)))
            .filter(|(slices, it)| self.loss.is_enough_parity(*slices, it.protection.parity));
        smaller.fold(self.slicing_into(fewest, bytes, coarse_bytes), |best, (_, other)| {
            if other.wire_bytes < best.wire_bytes { other } else { best }
        })
    }

    /// What a frame of this size is expected to take on the wire.
    fn wire_bytes(&self, bytes: usize) -> f64 {
        let coarse_bytes = (bytes / USUAL_COARSE_DIVISOR).max(NO_PICTURE_BYTES + 1).min(bytes);
        if bytes == 0 { 0.0 } else { self.slicing(bytes, coarse_bytes).wire_bytes as f64 }
    }

    /// The largest frame that takes no more than this on the wire, found by bisection.
    fn frame_bytes(&self, wire_bytes: f64) -> usize {
        let (mut fits, mut too_large) = (0, (wire_bytes as usize).min(MAX_FRAME_BYTES) + 1);
        while fits + 1 < too_large {
            let middle = fits.midpoint(too_large);
            if self.wire_bytes(middle) <= wire_bytes { fits = middle } else { too_large = middle }
        }
        fits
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
        let waiting = self.waiting.as_ref().map_or(0, |it| it.frame.bytes.len());
        let stride = self.slices.newest().map_or(0, |frame| frame.layout.stride);
        let unsent = (self.slices.unsent() * (stride + self.slice_overhead())) as f64
            + self.wire_bytes(waiting);
        let needs = FrameNeeds {
            unsent,
            usable: self.wire_bytes(usable),
            max_savings: self.wire_bytes(MAX_SAVINGS_BYTES),
            usual_share: HEADROOM * self.rate.rate() * interval.as_secs_f64(),
        };
        let rate = HEADROOM * self.rate.frame_rate(now, interval);
        let share = self.rate_budget.share(now, rate, interval, needs);
        let is_behind = unsent > self.pacer.pace() * interval.as_secs_f64();
        let Some(share) = share.filter(|_| !is_behind && !self.is_window_full(now)) else {
            // What a skipped frame leaves would make a burst of the next, on a path that is full.
            self.rate_budget.drop_credit();
            self.stats.frames_skipped += 1;
            return None;
        };
        let bytes = self.frame_bytes(share);
        self.budgeted_rate = rate;
        let largest = largest_budget(self.stream.as_ref()?, self.rate.ceiling());
        Some(bytes.clamp(minimum, largest))
    }

    /// A frame's slicing, with any padding for a probe, and its pace.
    pub(super) fn plan(&mut self, now: Instant, frame: &OwnedFrame) -> (Slicing, SendPlan) {
        let mut slicing = self.slicing(frame.bytes.len(), frame.coarse_bytes);
        let slice_bytes = slicing.stride + self.slice_overhead();
        let data = frame.bytes.len().div_ceil(slicing.stride);
        let spare_parity = SliceLayout::max_parity(data).saturating_sub(slicing.protection.parity);
        let planned = PlannedFrame {
            bytes: slicing.wire_bytes as f64,
            max_padding: (spare_parity * slice_bytes) as f64,
            is_refining: frame.coarse_bytes <= NO_PICTURE_BYTES,
        };
        let plan = self.rate.plan(now, planned);
        let padding =
            (plan.padding_bytes.unwrap_or(0.0) as usize).div_ceil(slice_bytes).min(spare_parity);
        slicing.protection.parity += padding;
        // The model of the bucket already counts the padding, and lowers the next budgets for it. On a
        // slow link it is several frames' worth, and charging it again would make as many skip.
        if self.rate.ceiling() > UNCHARGED_PADDING_RATIO * self.rate.rate() {
            self.rate_budget.refund(padding * slice_bytes);
        }
        (slicing, plan)
    }
}

/// No budget under this ceiling, in bytes a second, is larger.
pub(crate) fn largest_budget(stream: &StreamConfig, ceiling: f64) -> usize {
    let share = (ceiling * stream.frame_interval.as_secs_f64()) as usize;
    let with_savings =
        share.saturating_add(MAX_SAVINGS_BYTES).min(MAX_BUDGET_WITH_SAVINGS).max(share);
    with_savings.max(stream.usable_bytes).max(stream.minimum_bytes).min(MAX_FRAME_BYTES)
}
