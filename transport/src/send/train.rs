//! What one frame's slices, sent back to back, reveal about the path.

use std::time::{Duration, Instant};

/// Fewer bytes than this between two samples say nothing about the path's capacity.
const MIN_MEASURED_BYTES: u64 = 4000;

/// How the slices of one frame fared. Rates are in bytes a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Train {
    pub started: Instant,
    pub pace: f64,
    pub bytes: u64,
    pub slices: usize,
    pub lost: usize,
    /// Runs of lost slices.
    pub runs: usize,
    /// The shortest wait of any datagram since the last frame: the queue that no frame built alone.
    pub least_queue: Duration,
    pub most_queue: Duration,
    /// The wait of its first slice.
    pub first_wait: Duration,
    /// How fast its bytes arrived.
    pub throughput: Option<f64>,
    /// How much the queue grew with each byte, in seconds.
    pub growth: Option<f64>,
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
    received_bytes: u64,
    in_run: bool,
    points: Vec<Point>,
}

impl OpenTrain {
    pub fn new(number: u64, pace: f64, started: Instant, least_queue: Duration) -> Self {
        let train = Train {
            started,
            pace,
            bytes: 0,
            slices: 0,
            lost: 0,
            runs: 0,
            least_queue,
            most_queue: Duration::ZERO,
            first_wait: Duration::ZERO,
            throughput: None,
            growth: None,
        };
        Self { number, train, received_bytes: 0, in_run: false, points: Vec::new() }
    }

    /// Takes the next slice: whether it arrived, if known, and when and how late, if sampled.
    pub fn add(&mut self, bytes: u64, received: Option<bool>, sample: Option<(u32, Duration)>) {
        let train = &mut self.train;
        train.bytes += bytes;
        train.slices += usize::from(received.is_some());
        let is_lost = received == Some(false);
        if is_lost {
            train.lost += 1;
            train.runs += usize::from(!self.in_run);
        } else {
            self.received_bytes += bytes;
        }
        self.in_run = is_lost;
        if let Some((arrived, queue)) = sample {
            train.least_queue = train.least_queue.min(queue);
            train.most_queue = train.most_queue.max(queue);
            let (sent_bytes, received_bytes) = (train.bytes, self.received_bytes);
            self.points.push(Point { arrived, queue, sent_bytes, received_bytes });
        }
    }

    pub fn close(mut self) -> Option<Train> {
        let (first, last) = (self.points.first()?, self.points.last()?);
        self.train.first_wait = first.queue;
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
