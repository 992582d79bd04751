//! The sending half of one player's stream: frames and feedback in, datagrams out.
//!
//! A frame gets its budget from [`sizing`], is cut by [`slicer`] with the parity that [`repair`]
//! asks for, waits in [`queue`], and leaves as the [`pacer`] allows. [`history`] turns the player's
//! feedback into a [`measurement`] of each frame, from which [`rate`] chooses the sending rate.
//!
//! Throughout, rates are in bytes a second on the wire.

mod black_hole;
mod budget;
mod confirmations;
mod delay;
mod drain;
mod estimate;
mod history;
mod loss_classifier;
mod measurement;
mod pacer;
mod queue;
mod rate;
pub(crate) mod repair;
mod sizing;
pub(crate) mod slicer;
mod status;
mod token_bucket;

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;

use self::{
    budget::RateBudget,
    confirmations::Confirmations,
    history::SendHistory,
    pacer::Pacer,
    queue::{QueuedFrame, SliceDatagram, SliceQueue},
    rate::{Load, MIN_RATE, RateController},
    repair::LossModel,
    sizing::Slicing,
    slicer::{OwnedFrame, Shards, SlicedFrame, stride_for},
};
use crate::{
    InvalidInput, Result, SenderStats, StreamConfig,
    clock::Clock,
    wire::{downlink::encode_audio, feedback::Feedback},
};
pub(crate) use sizing::largest_budget;

/// Epochs wrap here, so that one takes at most four bytes of a slice's header.
const EPOCHS: u32 = 1 << 30;
/// Resending may delay a frame by one frame time, but by no more than this at a low frame rate.
const MAX_RESEND_TIME: Duration = Duration::from_millis(40);
/// A frame that has waited this long for its turn is not worth sending.
const STALE: Duration = Duration::from_millis(200);
/// If the rate has fallen by this factor since a frame got its budget, the frame may be dropped.
const RATE_COLLAPSE: f64 = 4.0;
/// The most audio packets that wait. Beyond it the oldest is dropped.
const AUDIO_QUEUE: usize = 32;
/// Audio is dropped once the sender is this many seconds over its ceiling. Video yields to audio, so
/// that happens only if the audio alone exceeds the ceiling.
const MAX_AUDIO_DEBT: f64 = 0.5;
/// The size of a full packet on the wire, near enough.
const PACKET_BYTES: f64 = 1500.0;
/// The share of the path's capacity to use. The rest absorbs jitter.
pub(crate) const UTILISATION: f64 = 0.9;

/// What the path takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Path {
    /// The largest QUIC datagram.
    pub datagram_bytes: usize,
    /// What QUIC, UDP and IP add to a datagram.
    pub overhead_bytes: usize,
}

pub(crate) struct Sender {
    clock: Clock,
    path: Path,
    /// The handshake's round trip, which is used until feedback gives a better one.
    first_round_trip: Duration,
    stream: Option<StreamConfig>,
    epoch: u32,
    /// The one frame that waits for its turn. A newer one replaces it.
    waiting: Option<QueuedFrame>,
    slices: SliceQueue,
    audio: VecDeque<Bytes>,
    confirmations: Confirmations,
    history: SendHistory,
    loss: LossModel,
    /// The loss model as it was when the rate was last known to be within the path's capacity.
    loss_within_capacity: LossModel,
    rate: RateController,
    pacer: Pacer,
    rate_budget: RateBudget,
    /// The rate that the last budget was for.
    budgeted_rate: f64,
    last_feedback: Instant,
    /// When a status goes if there is nothing else to send.
    probe_due: Instant,
    /// When one goes at the next gap between frames in any case.
    status_due: Instant,
    stats: SenderStats,
}

impl Sender {
    pub fn new(
        now: Instant,
        path: Path,
        round_trip: Duration,
        ceiling: f64,
        receive_buffer_bytes: u32,
    ) -> Self {
        let clock = Clock::new(now);
        Self {
            clock,
            path,
            first_round_trip: round_trip,
            stream: None,
            epoch: 0,
            waiting: None,
            slices: SliceQueue::default(),
            audio: VecDeque::new(),
            confirmations: Confirmations::default(),
            history: SendHistory::new(clock),
            loss: LossModel::default(),
            loss_within_capacity: LossModel::default(),
            rate: RateController::new(now, ceiling, round_trip),
            pacer: Pacer::new(now, receive_buffer_bytes),
            rate_budget: RateBudget::new(now),
            budgeted_rate: 0.0,
            last_feedback: now,
            probe_due: now,
            status_due: now,
            stats: SenderStats::default(),
        }
    }

    pub fn next_epoch(&self) -> u32 {
        (self.epoch + 1) % EPOCHS
    }

    pub fn set_stream(&mut self, stream: StreamConfig) {
        self.stream = Some(stream);
        self.epoch = self.next_epoch();
        self.confirmations.on_new_epoch();
    }

    pub fn set_path(&mut self, now: Instant, path: Path) {
        let stride = stride_for(path.datagram_bytes);
        let has_shrunk = stride < stride_for(self.path.datagram_bytes);
        self.path = path;
        if !has_shrunk {
            return;
        }
        // Packets that were lost for being too large say nothing about the link's loss. But QUIC also
        // mistakes some bursts of ordinary loss for a smaller MTU, and the model then still holds.
        if self.loss.is_nearly_total() {
            (self.loss, self.loss_within_capacity) = Default::default();
        }
        if let Some(frame) = self.slices.shrink(stride) {
            self.rate_budget.halve_credit();
            self.cut(now, frame);
        }
    }

    /// Whether the path has been seen to drop all full-sized packets since this was last asked.
    pub fn take_black_hole(&mut self) -> bool {
        self.history.black_hole.take_detection()
    }

    /// Called when the player has a new address, since the new path may have any other delay.
    pub fn forget_delay(&mut self) {
        self.history.delay = None;
    }

    pub fn set_ceiling(&mut self, ceiling: f64, fair_share: f64) {
        self.rate.set_ceiling(ceiling, fair_share);
    }

    pub fn demand(&self) -> f64 {
        self.rate.demand()
    }

    fn frame_interval(&self) -> Duration {
        self.stream.as_ref().map_or(status::PROBE_INTERVAL, |stream| stream.frame_interval)
    }

    fn resend_time(&self) -> Duration {
        self.frame_interval().min(MAX_RESEND_TIME)
    }

    fn round_trip(&self) -> Duration {
        self.history.delay.as_ref().map_or(self.first_round_trip, |delay| delay.round_trip())
    }

    pub fn push_frame(&mut self, now: Instant, frame: OwnedFrame) -> Result<()> {
        if self.stream.is_none() {
            return Err(InvalidInput::NoStream.into());
        }
        self.confirmations.on_frame(frame.number)?;
        if !self.has_slices() {
            self.pacer.resume(now);
        }
        if self.waiting.replace(QueuedFrame { epoch: self.epoch, frame }).is_some() {
            self.stats.frames_dropped += 1;
        }
        Ok(())
    }

    pub fn push_audio(&mut self, now: Instant, packet: &[u8]) {
        if self.rate_budget.debt_seconds(now, self.rate.ceiling()) > MAX_AUDIO_DEBT {
            self.stats.datagrams_dropped += 1;
            return;
        }
        if self.audio.len() == AUDIO_QUEUE {
            self.audio.pop_front();
            self.stats.datagrams_dropped += 1;
        }
        self.audio.push_back(encode_audio(packet));
    }

    pub fn take_confirmations(&mut self) -> Vec<u64> {
        self.confirmations.take()
    }

    pub fn on_feedback(&mut self, now: Instant, arrived: Instant, feedback: &Feedback) {
        self.last_feedback = now;
        for &number in &feedback.confirmed {
            self.confirmations.on_confirmed(number);
        }
        let summary = self.history.on_feedback(arrived, feedback);
        if summary.counted > 0 {
            self.loss.record(now, summary.counted, summary.lost, summary.bursts);
        }
        for frame in summary.frames {
            match self.rate.on_frame(now, frame, self.frame_interval()) {
                Load::WithinCapacity => self.loss_within_capacity = self.loss,
                Load::Unknown => {}
                // That loss was our own doing and has ended with the lower rate, so it calls for no
                // parity. And the lost bytes are in no queue, so no pause is needed to drain them.
                Load::OverCapacity => {
                    self.loss = self.loss_within_capacity;
                    self.rate_budget.limit_debt(self.rate.rate());
                }
            }
        }
        self.stats.slices_lost += summary.lost_slices.len() as u64;
        if !self.has_slices() {
            self.pacer.resume(now);
        }
        for slice in summary.lost_slices {
            self.slices.on_lost(slice);
        }
    }

    /// Counts bytes that have really left, QUIC's own packets included.
    pub fn on_wire(&mut self, bytes: usize) {
        self.rate_budget.charge(bytes);
        self.history.on_wire(bytes);
        self.stats.wire_bytes += bytes as u64;
    }

    pub fn on_dropped(&mut self, datagrams: usize) {
        self.stats.datagrams_dropped += datagrams as u64;
    }

    fn has_slices(&self) -> bool {
        self.waiting.is_some() || self.slices.unsent() > 0 || self.slices.has_resends()
    }

    fn is_idle(&self) -> bool {
        !self.has_slices() || self.history.is_full()
    }

    /// Whether every slice has been sent, and reported as received or lost.
    pub fn is_flushed(&self) -> bool {
        !self.has_slices() && !self.history.has_slices_in_flight()
    }

    /// The shards of a frame that cannot go on until the caller has computed its parity.
    pub fn awaited_parity(&self) -> Option<Arc<Shards>> {
        self.slices.awaited_parity()
    }

    /// The next datagram, if one is due: audio, then a status, then resent slices, then new ones.
    pub fn poll_datagram(&mut self, now: Instant) -> Option<Bytes> {
        if let Some(audio) = self.audio.pop_front() {
            self.rate_budget.note_audio(audio.len() + self.path.overhead_bytes);
            return Some(audio);
        }
        if self.is_status_due(now) {
            return self.send_status(now);
        }
        if self.is_idle() || !self.pacer.is_ready(now) {
            return None;
        }
        let slice = self.resent_slice(now).or_else(|| self.new_slice(now))?;
        let wire_bytes = slice.bytes.len() + self.path.overhead_bytes;
        self.history.record(now, wire_bytes, slice.contents);
        self.pacer.spend(wire_bytes);
        self.stats.slices_sent += 1;
        if slice.is_new_parity {
            self.stats.parity_bytes += wire_bytes as u64;
        }
        self.schedule_probe(now);
        Some(slice.bytes)
    }

    pub fn next_wake(&self) -> Instant {
        if self.is_idle() { self.probe_due } else { self.pacer.next_batch() }
    }

    fn resent_slice(&mut self, now: Instant) -> Option<SliceDatagram> {
        // Resending to a player that reports everything lost must not take the sender over its rate.
        if self.rate_budget.debt_seconds(now, self.rate.peak_rate(now)) > STALE.as_secs_f64() {
            self.slices.clear_resends();
        }
        let slice = self.slices.next_resend(now, self.history.next_sequence())?;
        self.stats.slices_resent += 1;
        Some(slice)
    }

    fn new_slice(&mut self, now: Instant) -> Option<SliceDatagram> {
        if self.slices.unsent() == 0 {
            let waiting = self.waiting.take()?;
            if self.should_drop(now, &waiting.frame) {
                self.stats.frames_dropped += 1;
                return None;
            }
            self.stats.frames_sent += 1;
            self.stats.frame_bytes += waiting.frame.bytes.len() as u64;
            self.cut(now, waiting);
        }
        self.slices.next_slice(self.history.next_sequence())
    }

    /// Whether a frame has waited too long, or would take too long at a rate that has collapsed since
    /// it got its budget. The first frame is always sent, so that the player has a picture.
    fn should_drop(&self, now: Instant, frame: &OwnedFrame) -> bool {
        let is_stale = now.saturating_duration_since(frame.encoded) > STALE;
        let (rate, longest) = (self.rate.peak_rate(now), STALE.max(self.frame_interval()));
        let is_too_large = RATE_COLLAPSE * rate < self.budgeted_rate
            && frame.bytes.len() as f64 > rate * longest.as_secs_f64();
        self.slices.newest().is_some() && (is_stale || is_too_large)
    }

    /// Cuts a frame into slices, and makes it the one being sent.
    fn cut(&mut self, now: Instant, QueuedFrame { epoch, frame }: QueuedFrame) {
        let (Slicing { stride, protection, .. }, mut plan) = self.plan(now, &frame);
        let sliced = SlicedFrame::new(now, self.clock, epoch, &frame, stride, protection);
        self.pacer.set_pace(plan.pace, self.rate.rate());
        plan.pace = self.pacer.pace();
        // One frame time is for sending the frame, and one for resending.
        self.slices.push(now, frame, sliced, plan, now + 2 * self.resend_time());
    }

    pub fn stats(&self) -> SenderStats {
        SenderStats {
            round_trip: self.round_trip() + self.rate.queue(),
            queue_delay: self.rate.queue(),
            target_bitrate: (self.rate.rate() * 8.0) as u64,
            loss: self.loss.loss() as f32,
            ..self.stats
        }
    }
}
