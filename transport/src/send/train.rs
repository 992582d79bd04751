//! What one frame's slices, sent back to back, reveal about the path.

use std::time::{Duration, Instant};

use super::{PACKET_BYTES, bucket::Dispatch};

/// Fewer bytes than this between two samples say nothing about the path's capacity.
const MIN_MEASURED_BYTES: u64 = 4000;
/// The same between two losses, each of which fixes a policer's tokens only to within a packet.
const MIN_LOSSY_BYTES: u64 = 8000;

/// How the slices of one frame fared. Rates are in bytes a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Train {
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
    gap: Gap,
    pub slices: usize,
    pub lost: usize,
    /// Runs of lost slices.
    pub runs: usize,
    /// Slices from its first loss on.
    pub slices_from_loss: usize,
    /// When its last lost slice was sent, and the bytes received before that.
    last_loss: Option<(Instant, u64)>,
    /// Whether any slice of its largest size arrived. None does if the path takes only smaller ones.
    pub has_full_slice: bool,
    /// The shortest wait of any datagram since the last frame: the queue that no frame built alone.
    pub least_queue: Duration,
    pub most_queue: Duration,
    /// The waits of the first and the last of its slices that arrived.
    pub first_wait: Duration,
    pub last_wait: Duration,
    /// How fast its bytes arrived.
    pub throughput: Option<f64>,
    /// How fast they got through from its first loss to its last.
    pub lossy_throughput: Option<f64>,
    /// How much the queue grew with each byte, in seconds.
    pub growth: Option<f64>,
}

impl Train {
    /// What else passed since the last frame. What is not reported is taken to have been lost as
    /// the slices were.
    pub fn other_bytes(&self) -> f64 {
        let delivered = self.received_bytes as f64 / self.bytes as f64;
        self.gap.received_bytes as f64 + delivered * self.gap.unreported_bytes as f64
    }

    /// All that passed since the last frame.
    pub fn passed_bytes(&self) -> f64 {
        self.received_bytes as f64 + self.other_bytes()
    }

    /// Whether it lost a slice, and no more came after that than an empty bucket with this rate lets by.
    pub fn is_limited_after_loss(&self, rate: f64) -> bool {
        self.last_loss.is_some_and(|(sent, before)| {
            let allowed = rate * (self.finished - sent).as_secs_f64() + PACKET_BYTES;
            (self.received_bytes - before) as f64 <= allowed
        })
    }

    /// Whether it lost slices as a policer drops them: many, from some point to its end.
    pub fn has_lost_its_tail(&self) -> bool {
        self.lost > 1 && 4 * self.lost >= self.slices_from_loss
    }
}

/// What came between two frames.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gap {
    pub least_queue: Duration,
    /// Statuses and resent slices that arrived.
    pub received_bytes: u64,
    /// Audio and QUIC's own packets, which the player does not report.
    pub unreported_bytes: u64,
}

impl Gap {
    pub const EMPTY: Self =
        Self { least_queue: Duration::MAX, received_bytes: 0, unreported_bytes: 0 };
}

#[derive(Clone, Copy)]
struct Point {
    /// On the player's clock.
    arrived: u32,
    queue: Duration,
    sent_bytes: u64,
    received_bytes: u64,
}

pub(super) struct OpenTrain {
    pub number: u64,
    train: Train,
    in_run: bool,
    /// The size of its first slice, which no other exceeds by more than a few bytes.
    full_bytes: u64,
    /// When its first and its last lost slice were sent, each with the bytes received before it.
    losses: Option<[(Instant, u64); 2]>,
    points: Vec<Point>,
}

impl OpenTrain {
    pub fn new(number: u64, dispatch: Dispatch, started: Instant, gap: Gap) -> Self {
        let train = Train {
            started,
            finished: started,
            passed: started,
            pace: dispatch.pace,
            is_probe: dispatch.padding_bytes.is_some(),
            bytes: 0,
            received_bytes: 0,
            gap,
            slices: 0,
            lost: 0,
            runs: 0,
            slices_from_loss: 0,
            last_loss: None,
            has_full_slice: false,
            least_queue: gap.least_queue,
            most_queue: Duration::ZERO,
            first_wait: Duration::ZERO,
            last_wait: Duration::ZERO,
            throughput: None,
            lossy_throughput: None,
            growth: None,
        };
        Self { number, train, in_run: false, full_bytes: 0, losses: None, points: Vec::new() }
    }

    /// What has come beside its slices since the last frame.
    pub fn gap(&mut self) -> &mut Gap {
        &mut self.train.gap
    }

    /// Takes the next slice: whether it arrived, if known, and when and how late, if sampled.
    pub fn add(
        &mut self,
        sent: Instant,
        bytes: u64,
        received: Option<bool>,
        sample: Option<(u32, Duration)>,
    ) {
        let train = &mut self.train;
        if train.bytes == 0 {
            self.full_bytes = bytes;
        }
        train.finished = sent;
        train.passed = train.passed.max(sent);
        train.bytes += bytes;
        train.slices += usize::from(received.is_some());
        let is_lost = received == Some(false);
        if is_lost {
            train.lost += 1;
            train.runs += usize::from(!self.in_run);
            let loss = (sent, train.received_bytes);
            self.losses.get_or_insert([loss; 2])[1] = loss;
            train.last_loss = Some(loss);
        } else {
            train.received_bytes += bytes;
            train.has_full_slice |= bytes >= self.full_bytes;
        }
        train.slices_from_loss += usize::from(self.losses.is_some());
        self.in_run = is_lost;
        if let Some((arrived, queue)) = sample {
            train.least_queue = train.least_queue.min(queue);
            train.most_queue = train.most_queue.max(queue);
            train.passed = train.passed.max(sent + queue);
            let (sent_bytes, received_bytes) = (train.bytes, train.received_bytes);
            self.points.push(Point { arrived, queue, sent_bytes, received_bytes });
        }
    }

    pub fn close(mut self) -> Option<Train> {
        let (first, last) = (self.points.first()?, self.points.last()?);
        (self.train.first_wait, self.train.last_wait) = (first.queue, last.queue);
        self.train.lossy_throughput = self.losses.and_then(|[(from, before), (to, after)]| {
            let is_measurable = after - before >= MIN_LOSSY_BYTES && to > from;
            is_measurable.then(|| (after - before) as f64 / (to - from).as_secs_f64())
        });
        let received = last.received_bytes - first.received_bytes;
        if received >= MIN_MEASURED_BYTES {
            let span_us = (last.arrived.wrapping_sub(first.arrived) as i32).max(1);
            self.train.throughput = Some(received as f64 * 1e6 / f64::from(span_us));
            // Delays, unlike arrival times, do not hold the pauses of the sending thread. The least
            // of each end are compared, since a link that delivers in bunches adds to the others.
            let quarter = (last.sent_bytes - first.sent_bytes) / 4;
            let points = self.points.iter();
            let head = points.clone().filter(|at| at.sent_bytes <= first.sent_bytes + quarter);
            let tail = points.filter(|at| at.sent_bytes >= last.sent_bytes - quarter);
            let (head, tail) = (head.min_by_key(|at| at.queue)?, tail.min_by_key(|at| at.queue)?);
            let growth = tail.queue.as_secs_f64() - head.queue.as_secs_f64();
            self.train.growth = Some(growth / (tail.sent_bytes - head.sent_bytes) as f64);
        }
        Some(self.train)
    }
}
