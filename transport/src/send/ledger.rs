//! Remembers what is in flight, and turns the player's feedback into measurements.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::delay::PathDelay;
use crate::{
    clock::Clock,
    wire::{feedback::Feedback, widen},
};

/// Slices in flight, at most. With the statuses of an outage they stay under half the range of a
/// sequence number.
const MAX_IN_FLIGHT: usize = 30_000;
/// A run of losses this long is an outage, which neither parity nor a lower rate would cure.
const OUTAGE: Duration = Duration::from_millis(120);
/// Fewer bytes than this between two samples say nothing about the path's capacity.
const MIN_MEASURED_BYTES: u64 = 4000;

/// What a datagram held.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cargo {
    Status,
    Slice { number: u64, index: usize, last: bool, pace: f64 },
    Resent { number: u64, index: usize },
}

struct Sent {
    time: Instant,
    bytes: u64,
    cargo: Cargo,
}

/// How the slices of one frame fared. Rates are in bytes a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Train {
    pub started: Instant,
    pub bytes: u64,
    pub slices: usize,
    pub lost: usize,
    /// The shortest wait of any slice: the queue that the frame did not build itself.
    pub least_queue: Duration,
    pub most_queue: Duration,
    /// How fast its bytes arrived.
    pub throughput: Option<f64>,
    /// The pace at which it would have built no queue, up to a little over the pace that it had.
    pub capacity: Option<f64>,
}

#[derive(Clone, Copy)]
struct Point {
    arrived: u32,
    queue: Duration,
    sent_bytes: u64,
    received_bytes: u64,
}

struct OpenTrain {
    number: u64,
    pace: f64,
    train: Train,
    received_bytes: u64,
    ends: Option<(Point, Point)>,
}

impl OpenTrain {
    fn new(number: u64, pace: f64, started: Instant) -> Self {
        let train = Train {
            started,
            bytes: 0,
            slices: 0,
            lost: 0,
            least_queue: Duration::MAX,
            most_queue: Duration::ZERO,
            throughput: None,
            capacity: None,
        };
        Self { number, pace, train, received_bytes: 0, ends: None }
    }

    fn add(&mut self, bytes: u64, received: Option<bool>, sample: Option<(u32, Duration)>) {
        let train = &mut self.train;
        train.bytes += bytes;
        train.slices += usize::from(received.is_some());
        match received {
            Some(false) => train.lost += 1,
            _ => self.received_bytes += bytes,
        }
        if let Some((arrived, queue)) = sample {
            train.least_queue = train.least_queue.min(queue);
            train.most_queue = train.most_queue.max(queue);
            let (sent_bytes, received_bytes) = (train.bytes, self.received_bytes);
            let point = Point { arrived, queue, sent_bytes, received_bytes };
            self.ends = Some((self.ends.map_or(point, |(first, _)| first), point));
        }
    }

    fn close(mut self) -> Option<Train> {
        let (first, last) = self.ends?;
        let received = last.received_bytes - first.received_bytes;
        if received >= MIN_MEASURED_BYTES {
            let span_us = (last.arrived.wrapping_sub(first.arrived) as i32).max(1);
            self.train.throughput = Some(received as f64 * 1e6 / f64::from(span_us));
            // From the queue's growth and not from the arrival times, which would also hold any
            // pause of the sending thread.
            let sent = (last.sent_bytes - first.sent_bytes) as f64;
            let paced = sent / self.pace;
            let growth = last.queue.as_secs_f64() - first.queue.as_secs_f64();
            self.train.capacity = Some(sent / (paced + growth.max(-0.2 * paced)));
        }
        Some(self.train)
    }
}

/// What one feedback told.
#[derive(Default)]
pub(crate) struct News {
    pub trains: Vec<Train>,
    /// The frame number and index of each lost slice.
    pub lost_slices: Vec<(u64, usize)>,
    /// Datagrams, those of them lost, and their runs, outages apart.
    pub counted: usize,
    pub lost: usize,
    pub bursts: usize,
}

pub(crate) struct Ledger {
    clock: Clock,
    /// The sequence number of the oldest datagram in flight.
    first: u64,
    in_flight: VecDeque<Sent>,
    in_flight_bytes: u64,
    open: Option<OpenTrain>,
    /// When the present run of losses began, and its length.
    run: Option<(Instant, usize)>,
    pub delay: Option<PathDelay>,
}

impl Ledger {
    pub fn new(clock: Clock) -> Self {
        Self {
            clock,
            first: 0,
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            open: None,
            run: None,
            delay: None,
        }
    }

    fn next(&self) -> u64 {
        self.first + self.in_flight.len() as u64
    }

    pub fn next_sequence(&self) -> u16 {
        self.next() as u16
    }

    pub fn in_flight_bytes(&self) -> u64 {
        self.in_flight_bytes
    }

    pub fn is_full(&self) -> bool {
        self.in_flight.len() >= MAX_IN_FLIGHT
    }

    /// Whether so much has gone unreported that sequence numbers would soon be ambiguous.
    pub fn is_overdrawn(&self) -> bool {
        self.in_flight.len() >= i16::MAX as usize
    }

    pub fn has_slices_in_flight(&self) -> bool {
        self.in_flight.iter().any(|sent| !matches!(sent.cargo, Cargo::Status))
    }

    pub fn record(&mut self, now: Instant, bytes: usize, cargo: Cargo) {
        self.in_flight_bytes += bytes as u64;
        self.in_flight.push_back(Sent { time: now, bytes: bytes as u64, cargo });
    }

    pub fn settle(&mut self, arrived: Instant, feedback: &Feedback) -> News {
        let mut news = News::default();
        let Some(end) = widen(feedback.end, self.next()).filter(|&end| end <= self.next()) else {
            return news;
        };
        let backward = self.clock.stamp(arrived).wrapping_sub(feedback.clock);
        let mut samples = feedback.samples.iter().peekable();
        while self.first < end {
            let Some(sent) = self.in_flight.pop_front() else { break };
            let back = (end - self.first) as usize;
            self.first += 1;
            self.in_flight_bytes -= sent.bytes;

            // Unknown when all the feedback that covered it was lost.
            let received =
                feedback.received.len().checked_sub(back).map(|at| feedback.received[at]);
            while samples.next_if(|sample| usize::from(sample.back) > back).is_some() {}
            let sample = samples.next_if(|sample| usize::from(sample.back) == back).map(|sample| {
                let stamp = feedback.clock.wrapping_sub(sample.age_us);
                let forward = stamp.wrapping_sub(self.clock.stamp(sent.time));
                let delay =
                    self.delay.get_or_insert_with(|| PathDelay::new(arrived, forward, backward));
                (stamp, delay.measure(arrived, forward, backward))
            });
            self.count_loss(&sent, received, &mut news);
            self.follow_train(&sent, received, sample, &mut news);
        }
        news
    }

    fn count_loss(&mut self, sent: &Sent, received: Option<bool>, news: &mut News) {
        match received {
            Some(true) => {
                news.counted += 1;
                if let Some((since, length)) = self.run.take()
                    && sent.time - since < OUTAGE
                {
                    news.counted += length;
                    news.lost += length;
                    news.bursts += 1;
                }
            }
            Some(false) => {
                self.run.get_or_insert((sent.time, 0)).1 += 1;
                if let Cargo::Slice { number, index, .. } | Cargo::Resent { number, index } =
                    sent.cargo
                {
                    news.lost_slices.push((number, index));
                }
            }
            None => {}
        }
    }

    fn follow_train(
        &mut self,
        sent: &Sent,
        received: Option<bool>,
        sample: Option<(u32, Duration)>,
        news: &mut News,
    ) {
        let Cargo::Slice { number, last, pace, .. } = sent.cargo else { return };
        news.trains
            .extend(self.open.take_if(|open| open.number != number).and_then(OpenTrain::close));
        self.open
            .get_or_insert_with(|| OpenTrain::new(number, pace, sent.time))
            .add(sent.bytes, received, sample);
        news.trains.extend(self.open.take_if(|_| last).and_then(OpenTrain::close));
    }
}
