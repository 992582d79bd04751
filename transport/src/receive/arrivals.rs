//! Notes which datagrams arrived and when, and reports it to the host.

use std::{collections::VecDeque, time::Duration};

use web_time::Instant;

use crate::{
    clock::Clock,
    wire::{
        expand_sequence,
        feedback::{Feedback, MAX_CONFIRMED, MAX_REPORTED, MAX_SAMPLES, Sample},
    },
};

/// An arrival is reported within this time, together with those that follow it.
const REPORT_DELAY: Duration = Duration::from_millis(4);
/// On a slow link that would be a report for each slice. So while fewer than this many datagrams wait
/// to be reported, and nothing is urgent, they wait for [`SLOW_REPORT_DELAY`].
const FEW_DATAGRAMS: u64 = 8;
/// By then the frame is usually whole, and they go with its confirmation.
const SLOW_REPORT_DELAY: Duration = Duration::from_millis(12);
/// A loss that the host may resend is reported at once, but no more often than this.
const URGENT_GAP: Duration = Duration::from_micros(500);
/// With nothing to report, the host still hears this often that the player is alive.
const KEEP_ALIVE: Duration = Duration::from_millis(50);
/// Each datagram and each confirmation is in this many reports, since reports get lost too.
const REPEATS: usize = 4;
/// Arrivals that are kept, reported or not. Older ones are never reported.
const HISTORY: usize = 2 * MAX_REPORTED;
/// The next datagram that is overtaken may lag this many times as much as the worst so far.
const REORDERING_MARGIN: f32 = 1.5;
/// A datagram that lags by more than about a frame time is not waited for.
const MAX_REORDERING: Duration = Duration::from_millis(20);
/// The time over which reordering that does not recur is mostly forgotten.
const REORDERING_MEMORY: Duration = Duration::from_secs(10);
/// A report's arrivals are split into at most about this many intervals, with two samples from each.
const SAMPLED_INTERVALS: u32 = 8;

pub(crate) struct Arrivals {
    clock: Clock,
    /// The sequence number of `times[0]`.
    first: u64,
    /// When each datagram arrived, or `None` if it has not. The last one always has.
    times: VecDeque<Option<Instant>>,
    /// Where each of the last reports ended, the newest last.
    ends: [u64; REPEATS],
    /// Frame numbers, and how many more reports each goes in.
    confirmed: VecDeque<(u64, usize)>,
    /// How long a datagram has lately been seen to lag behind its successor.
    reordering: Duration,
    last_report: Instant,
    due: Instant,
}

impl Arrivals {
    pub fn new(now: Instant, clock: Clock) -> Self {
        Self {
            clock,
            first: 0,
            times: VecDeque::new(),
            ends: [0; REPEATS],
            confirmed: VecDeque::new(),
            reordering: Duration::ZERO,
            last_report: now,
            due: now,
        }
    }

    pub fn reordering(&self) -> Duration {
        self.reordering
    }

    /// Lets the reordering estimate decay by the time since the last report, if the next one is
    /// due. That brings frames' deadlines forward, so call it before checking them.
    pub fn decay_reordering(&mut self, now: Instant) {
        if now >= self.due {
            let elapsed = now.saturating_duration_since(self.last_report);
            let kept = (-elapsed.div_duration_f64(REORDERING_MEMORY)).exp();
            self.reordering = self.reordering.mul_f64(kept);
        }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    fn end(&self) -> u64 {
        self.first + self.times.len() as u64
    }

    /// Notes an arrival, and returns its whole sequence number. If it reveals a gap and `urgent` is
    /// set, the next report goes at once, because the host could still resend in time.
    pub fn record(&mut self, arrived: Instant, sequence: u16, urgent: bool) -> u64 {
        let sequence = expand_sequence(sequence, self.end()).unwrap_or(0);
        let may_wait = !urgent && sequence + 1 < self.ends[REPEATS - 1] + FEW_DATAGRAMS;
        self.due = self.due.min(arrived + if may_wait { SLOW_REPORT_DELAY } else { REPORT_DELAY });
        if sequence >= self.end() {
            if sequence > self.end() && urgent {
                let soonest = (arrived + self.reordering).max(self.last_report + URGENT_GAP);
                self.due = self.due.min(soonest);
            }
            let first = self.first.max((sequence + 1).saturating_sub(HISTORY as u64));
            self.times.drain(..self.times.len().min((first - self.first) as usize));
            self.first = first;
            self.times.resize((sequence - first) as usize, None);
            self.times.push_back(Some(arrived));
        } else if let Some(at) = sequence.checked_sub(self.first).map(|at| at as usize)
            && self.times[at].is_none()
        {
            if let Some(&successor) = self.times.range(at..).flatten().next() {
                let lag = arrived.saturating_duration_since(successor);
                self.reordering =
                    self.reordering.max(lag.mul_f32(REORDERING_MARGIN)).min(MAX_REORDERING);
            }
            self.times[at] = Some(arrived);
        }
        sequence
    }

    pub fn confirm(&mut self, now: Instant, number: u64) {
        if self.confirmed.len() == MAX_CONFIRMED {
            self.confirmed.pop_front();
        }
        self.confirmed.push_back((number, REPEATS));
        // The sooner the encoder knows, the newer is the picture that it predicts from.
        self.due = self.due.min(now);
    }

    pub fn poll_report(&mut self, now: Instant) -> Option<Feedback> {
        if now < self.due {
            return None;
        }
        let index = |sequence: u64| sequence.saturating_sub(self.first) as usize;
        let fresh = index(self.ends[REPEATS - 1]);
        let end = self.settled_from(now, fresh);
        let start = index(self.ends[0]).max(end.saturating_sub(MAX_REPORTED));
        let feedback = Feedback {
            clock: self.clock.stamp(now),
            end: (self.first + end as u64) as u16,
            received: self.times.range(start..end).map(Option::is_some).collect(),
            samples: self.samples(now, fresh, end),
            confirmed: self.confirmed.iter().map(|&(number, _)| number).collect(),
        };
        self.confirmed.retain_mut(|(_, repeats)| {
            *repeats -= 1;
            *repeats > 0
        });
        self.ends.rotate_left(1);
        self.ends[REPEATS - 1] = self.first + end as u64;
        self.last_report = now;
        self.due = now + if end < self.times.len() { REPORT_DELAY / 2 } else { KEEP_ALIVE };
        Some(feedback)
    }

    /// Where a report must end: before the first gap that a reordered datagram may yet fill. The
    /// host takes whatever is reported missing as lost.
    fn settled_from(&self, now: Instant, start: usize) -> usize {
        let limit = self.times.len().min(start + MAX_REPORTED);
        let mut gap = None;
        for (at, time) in (start..).zip(self.times.range(start..limit)) {
            match (time, gap) {
                (None, None) => gap = Some(at),
                (Some(time), Some(gap)) if *time + self.reordering > now => return gap,
                (Some(_), _) => gap = None,
                (None, Some(_)) => {}
            }
        }
        limit
    }

    /// Picks the arrival times to report: the first and the last of each short interval. That
    /// includes both ends of a frame, which the host needs to measure the path's capacity.
    fn samples(&self, now: Instant, start: usize, end: usize) -> Vec<Sample> {
        let arrivals: Vec<(usize, Instant)> = (start..)
            .zip(self.times.range(start..end))
            .filter_map(|(at, time)| Some((at, (*time)?)))
            .collect();
        let (Some(first), Some(last)) = (arrivals.first(), arrivals.last()) else { return vec![] };
        let interval =
            (last.1.saturating_duration_since(first.1) / SAMPLED_INTERVALS).max(REPORT_DELAY / 4);
        let mut samples = Vec::new();
        let mut rest = &arrivals[..];
        while let Some(&(_, opened)) = rest.first() {
            let length = rest.iter().take_while(|&&(_, time)| time <= opened + interval).count();
            for (at, time) in [rest[0], rest[length - 1]] {
                let age_us = now.saturating_duration_since(time).as_micros() as u32;
                samples.push(Sample { back: (end - at) as u16, age_us });
            }
            rest = &rest[length..];
        }
        samples.dedup();
        samples.truncate(MAX_SAMPLES);
        samples
    }
}
