//! The receiving half of one connection: datagrams in, frames and feedback out.
//!
//! It is a state machine that is told the time, and it has no socket or thread. A
//! player passes each datagram to [`Receiver::on_datagram`] and each
//! [`Control::Stream`](crate::wire::control::Control::Stream) to [`Receiver::on_stream`]. After
//! those, and at [`Receiver::next_wake`], it calls [`Receiver::advance`], sends what
//! [`Receiver::poll_feedback`] returns, and takes what has been put into its [`Inbox`].
//!
//! Times are [`web_time::Instant`]s, which outside a browser are the standard library's.

mod arrivals;
mod reassembly;

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use web_time::Instant;

use self::{
    arrivals::Arrivals,
    reassembly::{Assembled, Reassembler, Timeouts},
};
use crate::{
    Content, FrameTimes, LeadingBytes, LinkStats, ReceivedFrame,
    clock::Clock,
    wire::{
        downlink::{Downlink, Status},
        feedback::Feedback,
    },
};

/// Audio packets that wait to be taken, 320 ms of them; the oldest is dropped.
const AUDIO_QUEUE: usize = 64;
/// Parameters are kept for this many epochs, since a new epoch's can arrive before the last frames
/// of the old one.
const EPOCHS: usize = 4;
/// An incomplete frame is held for as long as the host needs to resend a slice this many times.
const RESEND_TRIES: u32 = 3;
/// What the player's report and the host's pacer add to the round trip of each try.
const RESEND_DELAY: Duration = Duration::from_millis(2);
/// After three frame times at 60 a second, a concealed frame is better than a later whole one.
const MAX_RESEND_WAIT: Duration = Duration::from_millis(50);
/// The received bitrate is averaged over this long.
const METER_PERIOD: Duration = Duration::from_millis(500);

/// What waits for the application. One inbox serves a player through all its connections.
#[derive(Default)]
pub struct Inbox {
    /// The newest frame. A newer one replaces it.
    pub frame: Option<ReceivedFrame>,
    /// Audio packets, oldest first.
    pub audio: VecDeque<Bytes>,
    /// How the link is doing.
    pub stats: LinkStats,
    /// The last epoch given to the application.
    epoch: u64,
}

struct Epoch {
    on_wire: u32,
    local: u64,
    parameters: Bytes,
}

struct RateMeter {
    since: Instant,
    bytes: usize,
    parity_bytes: usize,
}

/// The receiving state of one connection.
pub struct Receiver {
    clock: Clock,
    /// Our clock minus the host's.
    clock_offset: Option<u32>,
    round_trip: Duration,
    /// The sequence number of the newest status.
    status_sequence: u64,
    arrivals: Arrivals,
    reassembler: Reassembler,
    epochs: VecDeque<Epoch>,
    /// The newest frame that came before its parameters.
    early: Option<Assembled>,
    meter: RateMeter,
}

impl Receiver {
    /// `round_trip` is a first estimate, such as the handshake gives.
    pub fn new(now: Instant, round_trip: Duration) -> Self {
        let clock = Clock::new(now);
        Self {
            clock,
            clock_offset: None,
            round_trip,
            status_sequence: 0,
            arrivals: Arrivals::new(now, clock),
            reassembler: Reassembler::default(),
            epochs: VecDeque::new(),
            early: None,
            meter: RateMeter { since: now, bytes: 0, parity_bytes: 0 },
        }
    }

    /// Takes a datagram that reached this machine at `arrived`. `overhead_bytes` is what QUIC, UDP
    /// and IP added to it. One that is malformed is ignored.
    pub fn on_datagram(
        &mut self,
        now: Instant,
        arrived: Instant,
        datagram: Bytes,
        overhead_bytes: usize,
        inbox: &mut Inbox,
    ) {
        let wire_bytes = datagram.len() + overhead_bytes;
        self.meter.bytes += wire_bytes;
        match Downlink::parse(datagram) {
            Ok(Downlink::Slice(slice)) => {
                let frame = &slice.frame;
                let sequence = self.arrivals.record(arrived, slice.sequence, frame.resend_offered);
                if slice.index >= frame.layout.data() {
                    self.meter.parity_bytes += wire_bytes;
                }
                inbox.stats.slices_received += 1;
                inbox.stats.slices_resent += u64::from(slice.resent);
                // Until a status brings the measured offset, assume that this took half a round trip.
                self.clock_offset.get_or_insert_with(|| {
                    let age = frame.encoding + frame.waiting + self.round_trip / 2;
                    let captured = self.clock.stamp(arrived).wrapping_sub(age.as_micros() as u32);
                    captured.wrapping_sub(frame.captured)
                });
                self.reassembler.insert(now, arrived, sequence, slice);
                self.collect(inbox);
            }
            Ok(Downlink::Status(status)) => self.on_status(now, arrived, status, &mut inbox.stats),
            // Only a host that has been accepted gets to set a stream.
            Ok(Downlink::Audio(packet)) if !self.epochs.is_empty() => {
                if inbox.audio.len() == AUDIO_QUEUE {
                    inbox.audio.pop_front();
                }
                inbox.audio.push_back(packet);
            }
            Ok(Downlink::Audio(_)) | Err(_) => {}
        }
    }

    fn on_status(&mut self, now: Instant, arrived: Instant, status: Status, stats: &mut LinkStats) {
        let sequence = self.arrivals.record(arrived, status.sequence, true);
        self.reassembler.end_before(now, sequence);
        if sequence < self.status_sequence {
            return;
        }
        self.status_sequence = sequence;
        if status.clock_offset.is_some() {
            self.clock_offset = status.clock_offset;
            self.round_trip = Duration::from_micros(status.round_trip_us.into());
        }
        stats.round_trip = self.round_trip;
        stats.queue_delay = Duration::from_micros(status.queue_us.into());
        stats.target_bitrate = u64::from(status.target_kbits) * 1000;
        stats.loss = f32::from(status.loss) / 65536.0;
    }

    /// Starts an epoch. Nothing is put into the inbox before the first, so call it only for a host
    /// that is trusted.
    pub fn on_stream(&mut self, epoch: u32, parameters: Bytes, inbox: &mut Inbox) {
        if self.epochs.len() == EPOCHS {
            self.epochs.pop_front();
        }
        inbox.epoch += 1;
        self.epochs.push_back(Epoch { on_wire: epoch, local: inbox.epoch, parameters });
        if let Some(frame) = self.early.take() {
            self.deliver(frame, inbox);
        }
    }

    /// Notes for the next feedback that this frame was decoded whole. A frame of an earlier
    /// connection is ignored, since its number now means another frame.
    pub fn confirm(&mut self, now: Instant, frame: &ReceivedFrame) {
        if frame.is_whole() && self.epochs.iter().any(|epoch| epoch.local == frame.epoch) {
            self.arrivals.confirm(now, frame.number);
        }
    }

    fn timeouts(&self) -> Timeouts {
        let resending = RESEND_TRIES * (self.round_trip + RESEND_DELAY);
        Timeouts {
            reordering: self.arrivals.reordering(),
            resending: resending.min(MAX_RESEND_WAIT),
        }
    }

    /// Gives up on the frames whose deadlines have passed, and updates the statistics.
    pub fn advance(&mut self, now: Instant, inbox: &mut Inbox) {
        self.arrivals.decay_reordering(now);
        self.reassembler.expire(now, self.timeouts());
        self.collect(inbox);
        let elapsed = now.saturating_duration_since(self.meter.since);
        if elapsed >= METER_PERIOD {
            let RateMeter { bytes, parity_bytes, .. } = self.meter;
            inbox.stats.bitrate = (bytes as f64 * 8.0 / elapsed.as_secs_f64()) as u64;
            inbox.stats.parity = parity_bytes as f32 / bytes.max(1) as f32;
            self.meter = RateMeter { since: now, bytes: 0, parity_bytes: 0 };
        }
    }

    /// Hands over what there is of every frame, since no more will come.
    pub fn flush(&mut self, now: Instant, inbox: &mut Inbox) {
        self.reassembler.finish_through(now, u64::MAX);
        self.collect(inbox);
    }

    /// Whether [`Self::take_leading_bytes`] has any to give.
    pub fn has_leading_bytes(&self) -> bool {
        self.leading_epoch().is_some()
    }

    /// More of the start of the frame that is arriving, each time that some tens of kilobytes have come.
    /// A decoder can work on them meanwhile. The frame still comes to the inbox with all its bytes.
    pub fn take_leading_bytes(&mut self) -> Option<LeadingBytes> {
        let epoch = self.leading_epoch()?;
        let (offset, bytes) = self.reassembler.take_leading()?;
        Some(LeadingBytes { epoch, offset, bytes })
    }

    fn leading_epoch(&self) -> Option<u64> {
        let on_wire = self.reassembler.leading_epoch()?;
        self.epochs.iter().rfind(|epoch| epoch.on_wire == on_wire).map(|epoch| epoch.local)
    }

    /// The memory that unfinished frames hold.
    pub fn held_bytes(&self) -> usize {
        self.reassembler.bytes()
    }

    /// The feedback to send, if any is due.
    pub fn poll_feedback(&mut self, now: Instant) -> Option<Feedback> {
        self.arrivals.poll_report(now)
    }

    /// When [`Self::advance`] and [`Self::poll_feedback`] are next needed.
    pub fn next_wake(&self) -> Instant {
        let report = self.arrivals.due();
        self.reassembler.deadline(self.timeouts()).map_or(report, |frame| frame.min(report))
    }

    fn collect(&mut self, inbox: &mut Inbox) {
        while let Some(frame) = self.reassembler.pop() {
            if let Content::Whole(_) = frame.content {
                inbox.stats.frames_whole += 1;
                inbox.stats.frames_repaired += u64::from(frame.repaired);
            } else {
                inbox.stats.frames_partial += 1;
            }
            inbox.stats.frames_dropped += u64::from(self.early.take().is_some());
            self.deliver(frame, inbox);
        }
    }

    fn deliver(&mut self, frame: Assembled, inbox: &mut Inbox) {
        let header = frame.header;
        let Some(epoch) = self.epochs.iter().rfind(|epoch| epoch.on_wire == header.epoch) else {
            self.early = Some(frame);
            return;
        };
        let arrived = frame.arrived.min(frame.assembled);
        let stamp = header.captured.wrapping_add(self.clock_offset.unwrap_or(0));
        let captured = self.clock.instant(stamp, arrived);
        let encoded = (captured + header.encoding).min(arrived);
        let sent = (encoded + header.waiting).min(arrived);
        let replaced = inbox.frame.replace(ReceivedFrame {
            number: header.number,
            epoch: epoch.local,
            parameters: epoch.parameters.clone(),
            tag: header.tag,
            length: header.layout.length,
            repaired: frame.repaired,
            content: frame.content,
            times: FrameTimes { captured, encoded, sent, arrived, assembled: frame.assembled },
        });
        inbox.stats.frames_dropped += u64::from(replaced.is_some());
    }
}
