//! What the slices of one frame reveal about the path.
//!
//! They are sent back to back, as a packet train. A bottleneck that is slower than their pace
//! spreads them out, and their dispersion gives its capacity.

use std::time::{Duration, Instant};

use super::{PACKET_BYTES, token_bucket::SendPlan};

/// Fewer bytes than this between two samples say nothing about the path's capacity.
const MIN_MEASURED_BYTES: f64 = 4000.0;
/// On a slow link frames are smaller than that, but their bytes take longer. So it is enough that they
/// take this many seconds at the frame's pace, which stands out from scheduling delays.
const MIN_MEASURED_TIME: f64 = 0.002;
/// Fewer bytes than this between two losses say nothing about a policer's rate, since each loss
/// shows its tokens only to within a packet.
const MIN_LOSSY_BYTES: u64 = 8000;
/// Loss counts as tail loss if it takes at least one in this many of the slices from the first loss
/// on.
const TAIL_LOSS_ONE_IN: usize = 4;

/// How the slices of one frame crossed the path. A "wait" is the time that a datagram spent in
/// queues.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameMeasurement {
    pub started: Instant,
    /// When its last slice was sent.
    pub finished: Instant,
    pub pace: f64,
    /// When it had passed the bottleneck, on the sender's clock and without the path's own delay.
    pub passed: Instant,
    /// Whether it was meant to overdraw a token bucket.
    pub is_probe: bool,
    pub bytes: u64,
    pub received_bytes: u64,
    /// What came between it and the last frame.
    gap: BetweenFrames,
    pub slices: usize,
    pub lost: usize,
    /// Runs of lost slices.
    pub runs: usize,
    /// Slices from its first loss on.
    pub slices_from_loss: usize,
    last_loss: Option<LostSlice>,
    /// Whether any slice of its largest size arrived. None does if the path takes only smaller ones.
    pub has_full_slice: bool,
    /// The shortest wait of any datagram since the last frame. This is the standing queue, as
    /// opposed to the one that the frame's own burst built.
    pub min_queue: Duration,
    pub max_queue: Duration,
    /// The waits of the first and the last of its slices that arrived.
    pub first_wait: Duration,
    pub last_wait: Duration,
    /// How fast its bytes arrived.
    pub throughput: Option<f64>,
    /// How fast they got through from its first loss to its last.
    pub lossy_throughput: Option<f64>,
    /// How much longer each byte waited than the one before, in seconds. It is `None` for a frame
    /// too small to tell.
    pub growth: Option<f64>,
    /// The bytes over which that was measured.
    pub growth_bytes: f64,
}

impl FrameMeasurement {
    /// The bytes other than its slices that got through since the last frame. Those that the player
    /// does not report are assumed to have been lost in the same share as the slices.
    pub fn other_bytes(&self) -> f64 {
        let delivered = self.received_bytes as f64 / self.bytes as f64;
        self.gap.received_bytes as f64 + delivered * self.gap.unreported_bytes as f64
    }

    /// All that passed since the last frame.
    pub fn passed_bytes(&self) -> f64 {
        self.received_bytes as f64 + self.other_bytes()
    }

    /// Whether it lost a slice, and after that got no more through than an empty token bucket with
    /// this rate would pass.
    pub fn is_limited_after_loss(&self, rate: f64) -> bool {
        self.last_loss.is_some_and(|LostSlice { sent, received_before }| {
            let allowed = rate * (self.finished - sent).as_secs_f64() + PACKET_BYTES;
            (self.received_bytes - received_before) as f64 <= allowed
        })
    }

    /// Whether it lost slices as a policer drops them: many, from some point to its end.
    pub fn has_tail_loss(&self) -> bool {
        self.lost > 1 && TAIL_LOSS_ONE_IN * self.lost >= self.slices_from_loss
    }
}

#[derive(Clone, Copy, Debug)]
struct LostSlice {
    sent: Instant,
    /// The bytes of the frame that arrived before it.
    received_before: u64,
}

/// When a datagram arrived.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    /// In microseconds on the player's clock.
    pub time: u32,
    /// How long it waited in queues.
    pub queue: Duration,
}

/// What came between two frames.
#[derive(Clone, Copy, Debug)]
pub(super) struct BetweenFrames {
    pub min_queue: Duration,
    /// Statuses and resent slices that arrived.
    pub received_bytes: u64,
    /// Audio and QUIC's own packets, which the player does not report.
    pub unreported_bytes: u64,
}

impl BetweenFrames {
    pub const EMPTY: Self =
        Self { min_queue: Duration::MAX, received_bytes: 0, unreported_bytes: 0 };
}

#[derive(Clone, Copy)]
struct SamplePoint {
    /// On the player's clock.
    arrived: u32,
    queue: Duration,
    sent_bytes: u64,
    received_bytes: u64,
}

/// Builds the measurement of one frame as its slices are reported on.
pub(super) struct FrameMeter {
    pub number: u64,
    frame: FrameMeasurement,
    in_run: bool,
    /// The size of its first slice, which no other exceeds by more than a few bytes.
    full_bytes: u64,
    first_loss: Option<LostSlice>,
    points: Vec<SamplePoint>,
}

impl FrameMeter {
    pub fn new(number: u64, plan: SendPlan, started: Instant, gap: BetweenFrames) -> Self {
        let frame = FrameMeasurement {
            started,
            finished: started,
            passed: started,
            pace: plan.pace,
            is_probe: plan.padding_bytes.is_some(),
            bytes: 0,
            received_bytes: 0,
            gap,
            slices: 0,
            lost: 0,
            runs: 0,
            slices_from_loss: 0,
            last_loss: None,
            has_full_slice: false,
            min_queue: gap.min_queue,
            max_queue: Duration::ZERO,
            first_wait: Duration::ZERO,
            last_wait: Duration::ZERO,
            throughput: None,
            lossy_throughput: None,
            growth: None,
            growth_bytes: 0.0,
        };
        Self { number, frame, in_run: false, full_bytes: 0, first_loss: None, points: Vec::new() }
    }

    /// What has come beside its slices since the last frame.
    pub fn gap(&mut self) -> &mut BetweenFrames {
        &mut self.frame.gap
    }

    /// Takes the next slice: whether it arrived, if known, and when and how late, if sampled.
    pub fn add(
        &mut self,
        sent: Instant,
        bytes: u64,
        received: Option<bool>,
        sample: Option<Arrival>,
    ) {
        let frame = &mut self.frame;
        if frame.bytes == 0 {
            self.full_bytes = bytes;
        }
        frame.finished = sent;
        frame.passed = frame.passed.max(sent);
        frame.bytes += bytes;
        frame.slices += usize::from(received.is_some());
        let is_lost = received == Some(false);
        if is_lost {
            frame.lost += 1;
            frame.runs += usize::from(!self.in_run);
            let loss = LostSlice { sent, received_before: frame.received_bytes };
            self.first_loss.get_or_insert(loss);
            frame.last_loss = Some(loss);
        } else {
            frame.received_bytes += bytes;
            frame.has_full_slice |= bytes >= self.full_bytes;
        }
        frame.slices_from_loss += usize::from(self.first_loss.is_some());
        self.in_run = is_lost;
        if let Some(Arrival { time: arrived, queue }) = sample {
            frame.min_queue = frame.min_queue.min(queue);
            frame.max_queue = frame.max_queue.max(queue);
            frame.passed = frame.passed.max(sent + queue);
            let (sent_bytes, received_bytes) = (frame.bytes, frame.received_bytes);
            self.points.push(SamplePoint { arrived, queue, sent_bytes, received_bytes });
        }
    }

    pub fn close(mut self) -> Option<FrameMeasurement> {
        let (first, last) = (self.points.first()?, self.points.last()?);
        (self.frame.first_wait, self.frame.last_wait) = (first.queue, last.queue);
        self.frame.lossy_throughput =
            self.first_loss.zip(self.frame.last_loss).and_then(|(from, to)| {
                let bytes = to.received_before - from.received_before;
                let is_measurable = bytes >= MIN_LOSSY_BYTES && to.sent > from.sent;
                is_measurable.then(|| bytes as f64 / (to.sent - from.sent).as_secs_f64())
            });
        let received = last.received_bytes - first.received_bytes;
        if received as f64 >= MIN_MEASURED_BYTES.min(MIN_MEASURED_TIME * self.frame.pace) {
            let span_us = (last.arrived.wrapping_sub(first.arrived) as i32).max(1);
            self.frame.throughput = Some(received as f64 * 1e6 / f64::from(span_us));
            // The growth is taken from delays, because arrival times include any pause of the
            // sending thread. It compares the shortest delay in the frame's first quarter with that in
            // its last, because a link that delivers in bunches, as Wi-Fi does, inflates the others.
            let quarter = (last.sent_bytes - first.sent_bytes) / 4;
            let points = self.points.iter();
            let head = points.clone().filter(|at| at.sent_bytes <= first.sent_bytes + quarter);
            let tail = points.filter(|at| at.sent_bytes >= last.sent_bytes - quarter);
            let (head, tail) = (head.min_by_key(|at| at.queue)?, tail.min_by_key(|at| at.queue)?);
            let growth = tail.queue.as_secs_f64() - head.queue.as_secs_f64();
            self.frame.growth_bytes = (tail.sent_bytes - head.sent_bytes) as f64;
            self.frame.growth = Some(growth / self.frame.growth_bytes);
        }
        Some(self.frame)
    }
}
