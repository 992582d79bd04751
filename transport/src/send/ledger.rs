//! Remembers what is in flight, and turns the player's feedback into measurements.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{
    black_hole::BlackHoleDetector,
    bucket::Dispatch,
    delay::PathDelay,
    train::{Gap, OpenTrain, Train},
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
    Slice { number: u64, index: usize, last: bool, dispatch: Dispatch },
    Resent { number: u64, index: usize },
}

struct Sent {
    time: Instant,
    bytes: u64,
    /// What was sent before it that the player does not report: audio, and QUIC's own packets.
    unreported_bytes: u64,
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
    /// The other datagrams since the last train began.
    gap: Gap,
    /// What has left, less what has been recorded. It is negative while a batch waits to leave.
    unrecorded_bytes: i64,
    /// When the present run of losses began, and its length.
    run: Option<(Instant, usize)>,
    pub delay: Option<PathDelay>,
    pub(super) black_hole: BlackHoleDetector,
}

impl Ledger {
    pub fn new(clock: Clock) -> Self {
        Self {
            clock,
            first: 0,
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            open: None,
            gap: Gap::EMPTY,
            unrecorded_bytes: 0,
            run: None,
            delay: None,
            black_hole: BlackHoleDetector::default(),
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
        let unreported_bytes = self.unrecorded_bytes.max(0) as u64;
        self.unrecorded_bytes = self.unrecorded_bytes.min(0) - bytes as i64;
        self.in_flight.push_back(Sent { time: now, bytes: bytes as u64, unreported_bytes, cargo });
    }

    /// Notes what really left, recorded or not.
    pub fn on_wire(&mut self, bytes: usize) {
        self.unrecorded_bytes += bytes as i64;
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
            if let Some(received) = received {
                self.black_hole.observe(sent.bytes, received);
            }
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
                // A probe's losses are meant, and foretell no others.
                if !matches!(sent.cargo, Cargo::Slice { dispatch, .. } if dispatch.padding_bytes.is_some())
                {
                    self.run.get_or_insert((sent.time, 0)).1 += 1;
                }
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
        self.gap.unreported_bytes += sent.unreported_bytes;
        let Cargo::Slice { number, last, dispatch, .. } = sent.cargo else {
            self.gap.least_queue =
                self.gap.least_queue.min(sample.map_or(Duration::MAX, |it| it.1));
            // What went between a frame's slices took its tokens before that frame ended.
            let gap = self.open.as_mut().map_or(&mut self.gap, OpenTrain::gap);
            gap.received_bytes += if received == Some(false) { 0 } else { sent.bytes };
            return;
        };
        news.trains
            .extend(self.open.take_if(|open| open.number != number).and_then(OpenTrain::close));
        self.open
            .get_or_insert_with(|| {
                let gap = std::mem::replace(&mut self.gap, Gap::EMPTY);
                OpenTrain::new(number, dispatch, sent.time, gap)
            })
            .add(sent.time, sent.bytes, received, sample);
        news.trains.extend(self.open.take_if(|_| last).and_then(OpenTrain::close));
    }
}
