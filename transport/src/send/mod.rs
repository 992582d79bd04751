//! The sending half of one player's stream: frames and feedback in, datagrams out.

mod black_hole;
mod bucket;
mod budget;
mod delay;
mod drain;
mod estimate;
mod ledger;
mod pacer;
mod rate;
pub(crate) mod repair;
mod sizing;
pub(crate) mod slicer;
mod train;
mod trial;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use bytes::Bytes;

use self::{
    bucket::Dispatch,
    budget::Account,
    ledger::{Cargo, Ledger},
    pacer::Pacer,
    rate::{Load, RateController},
    repair::LossModel,
    slicer::{OwnedFrame, SlicedFrame, stride_for},
};
use crate::{
    Error, Result, SenderStats, StreamConfig,
    clock::Clock,
    wire::{
        downlink::{Status, encode_audio},
        feedback::Feedback,
    },
};
pub(crate) use rate::MIN_RATE;
pub(crate) use sizing::largest_budget;

/// With nothing else to send, a status goes this often, so that the end of an outage is noticed.
const PROBE_INTERVAL: Duration = Duration::from_millis(20);
/// A status follows a frame this closely when it may reveal a loss in time to resend.
const TAIL_PROBE: Duration = Duration::from_millis(1);
const STATUS_INTERVAL: Duration = Duration::from_millis(200);
/// However rare frames are, a player does not wait longer than this for resent slices.
const MAX_RESEND_TIME: Duration = Duration::from_millis(40);
/// A frame that has waited this long for its turn is not worth sending.
const STALE: Duration = Duration::from_millis(200);
/// A rate that has fallen this many times over leaves a frame made for the old one far too large.
const COLLAPSE: f64 = 4.0;
/// Audio packets that wait; the oldest is dropped.
const AUDIO_QUEUE: usize = 32;
/// Confirmations that wait to be taken; the oldest is dropped.
const CONFIRMATION_QUEUE: usize = 256;
/// A full packet on the wire, near enough.
const PACKET_BYTES: f64 = 1500.0;
/// How much of the path's capacity to use. The rest absorbs jitter.
const UTILISATION: f64 = 0.9;

/// What the path takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Path {
    pub datagram_bytes: usize,
    /// What QUIC, UDP and IP add to a datagram.
    pub overhead_bytes: usize,
}

struct Outgoing {
    frame: OwnedFrame,
    sliced: SlicedFrame,
    dispatch: Dispatch,
    next_index: usize,
    /// How many more losses its parity covers.
    spare: usize,
    /// The last moment at which a resent slice would be in time.
    resend_until: Instant,
}

impl Outgoing {
    fn unsent(&self) -> usize {
        self.sliced.header.cut.slices() - self.next_index
    }
}

pub(crate) struct Sender {
    clock: Clock,
    path: Path,
    /// The handshake's, until feedback gives a better one.
    first_round_trip: Duration,
    stream: Option<StreamConfig>,
    epoch: u32,
    /// The one frame that waits for its turn, with its epoch. A newer one replaces it.
    waiting: Option<(u32, OwnedFrame)>,
    /// The frame being sent, last, after those that may still need resending.
    outgoing: VecDeque<Outgoing>,
    resends: VecDeque<(u64, usize)>,
    audio: VecDeque<Bytes>,
    last_number: Option<u64>,
    /// Frames below this number are confirmed already, or of an earlier epoch.
    confirmable: u64,
    confirmed: VecDeque<u64>,
    ledger: Ledger,
    loss: LossModel,
    /// That model as it was when the rate was last known to suit the path.
    loss_within_capacity: LossModel,
    rate: RateController,
    pacer: Pacer,
    account: Account,
    /// The rate that the last budget was for.
    budgeted_rate: f64,
    last_feedback: Instant,
    probe_due: Instant,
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
            outgoing: VecDeque::new(),
            resends: VecDeque::new(),
            audio: VecDeque::new(),
            last_number: None,
            confirmable: 0,
            confirmed: VecDeque::new(),
            ledger: Ledger::new(clock),
            loss: LossModel::default(),
            loss_within_capacity: LossModel::default(),
            rate: RateController::new(now, ceiling, round_trip),
            pacer: Pacer::new(now, receive_buffer_bytes),
            account: Account::new(now),
            budgeted_rate: 0.0,
            last_feedback: now,
            probe_due: now,
            status_due: now,
            stats: SenderStats::default(),
        }
    }

    pub fn next_epoch(&self) -> u32 {
        // It then takes at most four bytes of a slice.
        (self.epoch + 1) % (1 << 30)
    }

    pub fn set_stream(&mut self, stream: StreamConfig) {
        self.stream = Some(stream);
        self.epoch = self.next_epoch();
        self.confirmable = self.last_number.map_or(0, |number| number + 1);
        self.confirmed.clear();
    }

    pub fn set_path(&mut self, now: Instant, path: Path) {
        let stride = stride_for(path.datagram_bytes);
        let has_shrunk = stride < stride_for(self.path.datagram_bytes);
        self.path = path;
        if !has_shrunk {
            return;
        }
        // What was lost for its size says nothing about the link. QUIC also takes some bursts of
        // ordinary loss for a shrinking path, and what was learnt then still holds.
        if self.loss.is_nearly_total() {
            (self.loss, self.loss_within_capacity) = Default::default();
        }
        // The rest of the frame under way no longer fits, so it is cut again.
        let is_stranded =
            |it: &mut Outgoing| it.unsent() > 0 && it.sliced.header.cut.stride > stride;
        if let Some(stranded) = self.outgoing.pop_back_if(is_stranded) {
            self.account.halve_credit();
            self.cut(now, stranded.sliced.header.epoch, stranded.frame);
        }
        self.outgoing.drain(..self.outgoing.len() - self.unsent_slices().min(1));
        self.resends.clear();
    }

    /// Whether the path has been seen to drop all packets of the present size, since this was last asked.
    pub fn take_black_hole(&mut self) -> bool {
        self.ledger.black_hole.take_verdict()
    }

    /// The player has a new address, so the path's delay may be any other.
    pub fn forget_delay(&mut self) {
        self.ledger.delay = None;
    }

    pub fn set_ceiling(&mut self, ceiling: f64, fair_share: f64) {
        self.rate.set_ceiling(ceiling, fair_share);
    }

    pub fn demand(&self) -> f64 {
        self.rate.demand()
    }

    fn frame_interval(&self) -> Duration {
        self.stream.as_ref().map_or(PROBE_INTERVAL, |stream| stream.frame_interval)
    }

    fn resend_time(&self) -> Duration {
        self.frame_interval().min(MAX_RESEND_TIME)
    }

    fn round_trip(&self) -> Duration {
        self.ledger.delay.as_ref().map_or(self.first_round_trip, |delay| delay.round_trip())
    }

    fn unsent_slices(&self) -> usize {
        self.outgoing.back().map_or(0, Outgoing::unsent)
    }

    pub fn push_frame(&mut self, now: Instant, frame: OwnedFrame) -> Result<()> {
        if self.stream.is_none() {
            return Err(Error::Invalid("no stream has been set"));
        }
        if self.last_number.is_some_and(|last| frame.number <= last) {
            return Err(Error::Invalid("frame numbers must rise"));
        }
        self.last_number = Some(frame.number);
        if !self.has_slices() {
            self.pacer.resume(now);
        }
        if self.waiting.replace((self.epoch, frame)).is_some() {
            self.stats.frames_dropped += 1;
        }
        Ok(())
    }

    pub fn push_audio(&mut self, now: Instant, packet: &[u8]) {
        // Video yields to audio, so only audio that alone passes the ceiling runs up such arrears.
        if self.account.arrears(now, self.rate.ceiling()) > 0.5 {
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
        self.confirmed.drain(..).collect()
    }

    pub fn on_feedback(&mut self, now: Instant, arrived: Instant, feedback: &Feedback) {
        self.last_feedback = now;
        for &number in &feedback.confirmed {
            if number >= self.confirmable && Some(number) <= self.last_number {
                self.confirmable = number + 1;
                if self.confirmed.len() == CONFIRMATION_QUEUE {
                    self.confirmed.pop_front();
                }
                self.confirmed.push_back(number);
            }
        }
        let news = self.ledger.settle(arrived, feedback);
        if news.counted > 0 {
            self.loss.record(now, news.counted, news.lost, news.bursts);
        }
        for train in news.trains {
            match self.rate.on_train(now, train, self.frame_interval()) {
                Load::Within => self.loss_within_capacity = self.loss,
                Load::Doubtful => {}
                // A lower rate has cured that loss, so it needs no parity, and what was lost is in no
                // queue that a pause would drain.
                Load::Beyond => {
                    self.loss = self.loss_within_capacity;
                    self.account.limit_debt(self.rate.rate());
                }
            }
        }
        self.stats.slices_lost += news.lost_slices.len() as u64;
        if !self.has_slices() {
            self.pacer.resume(now);
        }
        for (number, index) in news.lost_slices {
            let Some(frame) = find(&mut self.outgoing, number) else { continue };
            // An index past those sent belongs to an earlier cut of the frame.
            if index >= frame.next_index {
                continue;
            }
            if frame.spare > 0 {
                frame.spare -= 1;
            } else if frame.sliced.header.resend_offered {
                self.resends.push_back((number, index));
            }
        }
    }

    /// Charges what really left, QUIC's own packets included.
    pub fn on_wire(&mut self, bytes: usize) {
        self.account.charge(bytes);
        self.ledger.on_wire(bytes);
        self.stats.wire_bytes += bytes as u64;
    }

    pub fn on_dropped(&mut self, datagrams: usize) {
        self.stats.datagrams_dropped += datagrams as u64;
    }

    fn has_slices(&self) -> bool {
        self.waiting.is_some() || self.unsent_slices() > 0 || !self.resends.is_empty()
    }

    /// Whether the fate of every frame is known.
    pub fn is_flushed(&self) -> bool {
        !self.has_slices() && !self.ledger.has_slices_in_flight()
    }

    /// The next datagram, if one is due: audio, then resent slices, then the frame's.
    pub fn poll_datagram(&mut self, now: Instant) -> Option<Bytes> {
        if let Some(audio) = self.audio.pop_front() {
            self.account.note_audio(audio.len() + self.path.overhead_bytes);
            return Some(audio);
        }
        let is_between_frames = self.unsent_slices() == 0;
        if (is_between_frames && now >= self.status_due)
            || (self.is_idle() && now >= self.probe_due)
        {
            return self.status(now);
        }
        if self.is_idle() || !self.pacer.is_ready(now) {
            return None;
        }
        let (datagram, cargo) = self.resent_slice(now).or_else(|| self.new_slice(now))?;
        let bytes = datagram.len() + self.path.overhead_bytes;
        self.ledger.record(now, bytes, cargo);
        self.pacer.spend(bytes);
        self.stats.slices_sent += 1;
        let may_resend = self.outgoing.back().is_some_and(|frame| {
            frame.sliced.header.resend_offered
                && self.loss.threatens(frame.sliced.header.cut.slices())
        });
        self.probe_due = now + if may_resend { TAIL_PROBE } else { self.probe_interval(now) };
        Some(datagram)
    }

    /// A frame that always leaves just behind another stream's would take that for a standing queue.
    /// Statuses at other moments show that it is not.
    fn probe_interval(&self, now: Instant) -> Duration {
        if !self.rate.suspects_queue(now) {
            return PROBE_INTERVAL;
        }
        // A status is about 70 bytes on the wire, and they get 3% of the rate at most.
        Duration::from_secs_f64(70.0 / 0.03 / self.rate.rate().max(MIN_RATE))
            .clamp(PROBE_INTERVAL / 6, PROBE_INTERVAL)
    }

    fn is_idle(&self) -> bool {
        !self.has_slices() || self.ledger.is_full()
    }

    pub fn next_wake(&self) -> Instant {
        if self.is_idle() { self.probe_due } else { self.pacer.next_batch() }
    }

    fn status(&mut self, now: Instant) -> Option<Bytes> {
        self.probe_due = now + self.probe_interval(now);
        self.status_due = now + STATUS_INTERVAL;
        if self.ledger.is_overdrawn() {
            return None;
        }
        let stats = self.stats();
        let micros = |time: Duration| time.as_micros().try_into().unwrap_or(u32::MAX);
        let datagram = Status {
            sequence: self.ledger.next_sequence(),
            round_trip_us: micros(stats.round_trip),
            queue_us: micros(stats.queue_delay),
            target_kbits: (stats.target_bitrate / 1000) as u32,
            loss: (stats.loss * 65536.0) as u16,
            clock_offset: self.ledger.delay.as_ref().map(|delay| delay.clock_offset()),
        }
        .encode();
        self.ledger.record(now, datagram.len() + self.path.overhead_bytes, Cargo::Status);
        Some(datagram)
    }

    fn resent_slice(&mut self, now: Instant) -> Option<(Bytes, Cargo)> {
        if self.account.arrears(now, self.rate.peak_rate(now)) > STALE.as_secs_f64() {
            self.resends.clear();
        }
        while let Some((number, index)) = self.resends.pop_front() {
            if let Some(frame) = find(&mut self.outgoing, number)
                && now <= frame.resend_until
            {
                self.stats.slices_resent += 1;
                let datagram = frame.sliced.datagram(index, self.ledger.next_sequence(), true);
                return Some((datagram, Cargo::Resent { number, index }));
            }
        }
        None
    }

    fn new_slice(&mut self, now: Instant) -> Option<(Bytes, Cargo)> {
        if self.unsent_slices() == 0 {
            self.start_frame(now)?;
        }
        let frame = self.outgoing.back_mut()?;
        let index = frame.next_index;
        frame.next_index += 1;
        let datagram = frame.sliced.datagram(index, self.ledger.next_sequence(), false);
        let header = frame.sliced.header;
        if index >= header.cut.data() {
            self.stats.parity_bytes += (datagram.len() + self.path.overhead_bytes) as u64;
        }
        let (last, dispatch) = (frame.unsent() == 0, frame.dispatch);
        Some((datagram, Cargo::Slice { number: header.number, index, last, dispatch }))
    }

    fn start_frame(&mut self, now: Instant) -> Option<()> {
        let (epoch, frame) = self.waiting.take()?;
        let is_stale = now.saturating_duration_since(frame.encoded) > STALE;
        // The rate may have collapsed since the frame got its budget.
        let (rate, patience) = (self.rate.peak_rate(now), STALE.max(self.frame_interval()));
        let is_outsize = COLLAPSE * rate < self.budgeted_rate
            && frame.bytes.len() as f64 > rate * patience.as_secs_f64();
        if !self.outgoing.is_empty() && (is_stale || is_outsize) {
            self.stats.frames_dropped += 1;
            return None;
        }
        self.stats.frames_sent += 1;
        self.stats.frame_bytes += frame.bytes.len() as u64;
        self.cut(now, epoch, frame);
        Some(())
    }

    fn cut(&mut self, now: Instant, epoch: u32, frame: OwnedFrame) {
        let (protection, mut dispatch) = self.plan(now, &frame);
        let stride = stride_for(self.path.datagram_bytes);
        let sliced = SlicedFrame::new(now, self.clock, epoch, &frame, stride, protection);
        self.pacer.set_pace(dispatch.pace, self.rate.rate());
        dispatch.pace = self.pacer.pace();
        self.outgoing
            .retain(|frame| frame.sliced.header.resend_offered && now <= frame.resend_until);
        self.outgoing.push_back(Outgoing {
            frame,
            sliced,
            dispatch,
            next_index: 0,
            spare: protection.parity,
            resend_until: now + 2 * self.resend_time(),
        });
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

fn find(outgoing: &mut VecDeque<Outgoing>, number: u64) -> Option<&mut Outgoing> {
    outgoing.iter_mut().find(|frame| frame.sliced.header.number == number)
}
