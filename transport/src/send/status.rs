//! When the sender sends a status datagram, and what it says.
//!
//! Besides informing the player, a status probes the path: the player reports its arrival like a
//! slice's, which measures the queue and reveals the loss of the slices before it.

use std::time::{Duration, Instant};

use bytes::Bytes;

use super::{MIN_RATE, Sender, history::Contents};
use crate::wire::downlink::Status;

/// With nothing else to send, a status goes this often, so that the end of an outage is noticed.
pub(super) const PROBE_INTERVAL: Duration = Duration::from_millis(20);
/// The most statuses in that time while a standing queue is suspected.
const MAX_PROBES_PER_INTERVAL: u32 = 6;
/// The largest share of the rate that those statuses take.
const MAX_PROBE_SHARE: f64 = 0.03;
/// A status's usual size on the wire.
const STATUS_BYTES: f64 = 70.0;
/// A status follows a frame this closely if its last slices may be lost and could be resent in time.
/// It works like TCP's tail loss probe (RFC 8985).
pub(super) const TAIL_PROBE: Duration = Duration::from_millis(1);
/// Even a busy stream has a status this often, for the player's statistics and clock offset.
const STATUS_INTERVAL: Duration = Duration::from_millis(200);

impl Sender {
    /// No status is due in the middle of a frame that can go on.
    pub(super) fn is_status_due(&self, now: Instant) -> bool {
        (self.slices.unsent() == 0 && now >= self.status_due)
            || (self.is_idle() && now >= self.probe_due)
    }

    /// Sets the time of the status that follows if the slice just sent is the last for a while.
    pub(super) fn schedule_probe(&mut self, now: Instant) {
        let may_resend = self.slices.newest().is_some_and(|frame| {
            frame.resend_offered && self.loss.is_loss_likely(frame.layout.slices())
        });
        self.probe_due = now + if may_resend { TAIL_PROBE } else { self.probe_interval(now) };
    }

    /// If our frames always leave just behind those of another stream, every frame finds a queue,
    /// though the link is empty for the rest of the time. Frequent statuses show the difference.
    fn probe_interval(&self, now: Instant) -> Duration {
        if !self.rate.suspects_queue(now) {
            return PROBE_INTERVAL;
        }
        Duration::from_secs_f64(STATUS_BYTES / MAX_PROBE_SHARE / self.rate.rate().max(MIN_RATE))
            .clamp(PROBE_INTERVAL / MAX_PROBES_PER_INTERVAL, PROBE_INTERVAL)
    }

    pub(super) fn send_status(&mut self, now: Instant) -> Option<Bytes> {
        self.probe_due = now + self.probe_interval(now);
        self.status_due = now + STATUS_INTERVAL;
        if self.history.is_near_sequence_wrap() {
            return None;
        }
        let stats = self.stats();
        let micros = |time: Duration| time.as_micros().try_into().unwrap_or(u32::MAX);
        let datagram = Status {
            sequence: self.history.next_sequence(),
            round_trip_us: micros(stats.round_trip),
            queue_us: micros(stats.queue_delay),
            target_kbits: (stats.target_bitrate / 1000) as u32,
            loss: (stats.loss * 65536.0) as u16,
            clock_offset: self.history.delay.as_ref().map(|delay| delay.clock_offset()),
        }
        .encode();
        self.history.record(now, datagram.len() + self.path.overhead_bytes, Contents::Status);
        Some(datagram)
    }
}
