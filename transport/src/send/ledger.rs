//! Remembers what is in flight, and turns the player's feedback into measurements.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{
    delay::PathDelay,
    train::{OpenTrain, Train},
};
use crate::{
    clock::Clock,
    wire::{feedback::Feedback, widen},
};

/// Slices in flight, at most. With the statuses of an outage they stay under half the range of a
/// sequence number.
const MAX_IN_FLIGHT: usize = 30_000;
/// A run of losses this long is an outage, which neither parity nor a lower rate would cure.
const OUTAGE: Duration = Duration::from_millis(120);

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
    /// The shortest wait of any other datagram since the last train began.
    least_between: Duration,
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
            least_between: Duration::MAX,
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
        let Cargo::Slice { number, last, pace, .. } = sent.cargo else {
            self.least_between = self.least_between.min(sample.map_or(Duration::MAX, |it| it.1));
            return;
        };
        news.trains
            .extend(self.open.take_if(|open| open.number != number).and_then(OpenTrain::close));
        self.open
            .get_or_insert_with(|| {
                let least = std::mem::replace(&mut self.least_between, Duration::MAX);
                OpenTrain::new(number, pace, sent.time, least)
            })
            .add(sent.bytes, received, sample);
        news.trains.extend(self.open.take_if(|_| last).and_then(OpenTrain::close));
    }
}
