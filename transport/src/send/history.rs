//! The datagrams in flight. It matches the player's feedback against them, which gives the losses,
//! the delays and a measurement of each frame.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{
    black_hole::BlackHoleDetector,
    delay::PathDelay,
    measurement::{Arrival, BetweenFrames, FrameMeasurement, FrameMeter},
    token_bucket::SendPlan,
};
use crate::{
    clock::Clock,
    wire::{expand_sequence, feedback::Feedback},
};

/// The most datagrams in flight before slices stop. The statuses of an outage come on top, and
/// together they must stay under half the range of a 16-bit sequence number.
const MAX_IN_FLIGHT: usize = 30_000;
/// A run of losses this long is an outage, which neither parity nor a lower rate would cure.
const OUTAGE: Duration = Duration::from_millis(120);

/// What a datagram held.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Contents {
    Status,
    Slice { slice: SliceId, is_last: bool, plan: SendPlan },
    Resent(SliceId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SliceId {
    /// Its frame's number.
    pub number: u64,
    pub index: usize,
}

/// Datagrams in a row that were lost.
struct LossBurst {
    started: Instant,
    length: usize,
}

struct SentDatagram {
    time: Instant,
    bytes: u64,
    /// What was sent before it that the player does not report: audio, and QUIC's own packets.
    unreported_bytes: u64,
    contents: Contents,
}

/// What one feedback told.
#[derive(Default)]
pub(crate) struct FeedbackSummary {
    pub frames: Vec<FrameMeasurement>,
    pub lost_slices: Vec<SliceId>,
    /// How many datagrams it reported on. This and the next two leave outages out.
    pub counted: usize,
    /// How many of those were lost.
    pub lost: usize,
    /// In how many bursts they were lost.
    pub bursts: usize,
}

pub(crate) struct SendHistory {
    clock: Clock,
    /// The sequence number of the oldest datagram in flight.
    first: u64,
    in_flight: VecDeque<SentDatagram>,
    in_flight_bytes: u64,
    /// The frame whose slices are being reported on.
    open: Option<FrameMeter>,
    /// The datagrams other than new slices since the last frame began.
    gap: BetweenFrames,
    /// The bytes that have left, less those that have been recorded here. What remains is audio and
    /// QUIC's own packets. It is negative while a recorded batch waits to leave.
    unrecorded_bytes: i64,
    /// The burst of losses that has not ended yet.
    burst: Option<LossBurst>,
    pub delay: Option<PathDelay>,
    pub(super) black_hole: BlackHoleDetector,
}

impl SendHistory {
    pub fn new(clock: Clock) -> Self {
        Self {
            clock,
            first: 0,
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            open: None,
            gap: BetweenFrames::EMPTY,
            unrecorded_bytes: 0,
            burst: None,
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
    pub fn is_near_sequence_wrap(&self) -> bool {
        self.in_flight.len() >= i16::MAX as usize
    }

    pub fn has_slices_in_flight(&self) -> bool {
        self.in_flight.iter().any(|sent| !matches!(sent.contents, Contents::Status))
    }

    pub fn record(&mut self, now: Instant, bytes: usize, contents: Contents) {
        self.in_flight_bytes += bytes as u64;
        let unreported_bytes = self.unrecorded_bytes.max(0) as u64;
        self.unrecorded_bytes = self.unrecorded_bytes.min(0) - bytes as i64;
        self.in_flight.push_back(SentDatagram {
            time: now,
            bytes: bytes as u64,
            unreported_bytes,
            contents,
        });
    }

    /// Notes what really left, recorded or not.
    pub fn on_wire(&mut self, bytes: usize) {
        self.unrecorded_bytes += bytes as i64;
    }

    pub fn on_feedback(&mut self, arrived: Instant, feedback: &Feedback) -> FeedbackSummary {
        let mut summary = FeedbackSummary::default();
        let Some(end) =
            expand_sequence(feedback.end, self.next()).filter(|&end| end <= self.next())
        else {
            return summary;
        };
        let backward = self.clock.stamp(arrived).wrapping_sub(feedback.clock);
        let mut samples = feedback.samples.iter().peekable();
        while self.first < end {
            let Some(sent) = self.in_flight.pop_front() else { break };
            let back = (end - self.first) as usize;
            self.first += 1;
            self.in_flight_bytes -= sent.bytes;

            // This is `None` if every report that covered the datagram was lost.
            let received =
                feedback.received.len().checked_sub(back).map(|at| feedback.received[at]);
            while samples.next_if(|sample| usize::from(sample.back) > back).is_some() {}
            let sample = samples.next_if(|sample| usize::from(sample.back) == back).map(|sample| {
                let stamp = feedback.clock.wrapping_sub(sample.age_us);
                let forward = stamp.wrapping_sub(self.clock.stamp(sent.time));
                let delay =
                    self.delay.get_or_insert_with(|| PathDelay::new(arrived, forward, backward));
                Arrival { time: stamp, queue: delay.measure(arrived, forward, backward) }
            });
            if let Some(received) = received {
                self.black_hole.observe(sent.bytes, received);
            }
            self.count_loss(&sent, received, &mut summary);
            self.measure_frame(&sent, received, sample, &mut summary);
        }
        summary
    }

    fn count_loss(
        &mut self,
        sent: &SentDatagram,
        received: Option<bool>,
        summary: &mut FeedbackSummary,
    ) {
        match received {
            Some(true) => {
                summary.counted += 1;
                if let Some(LossBurst { started, length }) = self.burst.take()
                    && sent.time - started < OUTAGE
                {
                    summary.counted += length;
                    summary.lost += length;
                    summary.bursts += 1;
                }
            }
            Some(false) => {
                // A probe causes its own losses on purpose, so they say nothing about the link's.
                if !matches!(sent.contents, Contents::Slice { plan, .. } if plan.padding_bytes.is_some())
                {
                    self.burst.get_or_insert(LossBurst { started: sent.time, length: 0 }).length +=
                        1;
                }
                if let Contents::Slice { slice, .. } | Contents::Resent(slice) = sent.contents {
                    summary.lost_slices.push(slice);
                }
            }
            None => {}
        }
    }

    fn measure_frame(
        &mut self,
        sent: &SentDatagram,
        received: Option<bool>,
        sample: Option<Arrival>,
        summary: &mut FeedbackSummary,
    ) {
        self.gap.unreported_bytes += sent.unreported_bytes;
        let Contents::Slice { slice: SliceId { number, .. }, is_last, plan } = sent.contents else {
            self.gap.min_queue =
                self.gap.min_queue.min(sample.map_or(Duration::MAX, |it| it.queue));
            // A datagram in the middle of a frame counts with that frame, since it used up a token
            // bucket's tokens before the frame ended.
            let gap = self.open.as_mut().map_or(&mut self.gap, FrameMeter::gap);
            gap.received_bytes += if received == Some(false) { 0 } else { sent.bytes };
            return;
        };
        summary
            .frames
            .extend(self.open.take_if(|open| open.number != number).and_then(FrameMeter::close));
        self.open
            .get_or_insert_with(|| {
                let gap = std::mem::replace(&mut self.gap, BetweenFrames::EMPTY);
                FrameMeter::new(number, plan, sent.time, gap)
            })
            .add(sent.time, sent.bytes, received, sample);
        summary.frames.extend(self.open.take_if(|_| is_last).and_then(FrameMeter::close));
    }
}
