//! One admitted player's session, which passes data between its connection and its sender.

use std::{
    collections::VecDeque,
    net::SocketAddr,
    time::{Duration, Instant},
};

use bytes::Bytes;
use quinn_proto::Transmit;

use super::authentication::PlayerInfo;
use crate::{
    Error, InvalidInput, MAX_FRAME_BYTES, MIN_BITRATE, Payload, Result, SessionEvent, StreamConfig,
    channel::{Channel, Connection},
    error::check_audio,
    quic::{Job, QuicConnection, SendFailure, header_bytes, packet_count},
    send::Sender,
    wire::{Malformed, control::Control, downlink::parse_audio, feedback::Feedback},
};

/// A player reports at least every 50 ms, so this is eight reports missed.
const SILENCE: Duration = Duration::from_millis(400);
/// The most events that wait to be taken. Beyond it the player's messages are left unread, and
/// QUIC's flow control holds them back.
const MAX_EVENTS: usize = 1024;
/// The most packets of the player's audio that wait to be taken. Beyond it the oldest is dropped.
const MAX_AUDIO_PACKETS: usize = 64;
/// The share of the sending rate that long messages may take from video.
const BULK_SHARE: f64 = 0.25;
/// After `Stream`, the end of the control stream is sent again at these times. The second copy
/// outlasts a short burst of loss, and is still in time for the first frame.
const COPY_DELAYS: [Duration; 2] = [Duration::ZERO, Duration::from_millis(8)];
/// Keeps the times that are worked out from a frame interval far from overflowing.
const MAX_FRAME_INTERVAL: Duration = Duration::from_secs(3600);

/// How far the application's `finish` has got.
#[derive(PartialEq)]
enum Ending {
    No,
    /// The last frames are still being sent or reported on.
    Flushing,
    /// The player has been told, and will close the connection.
    Announced,
}

pub(crate) struct SessionState {
    pub(super) player: PlayerInfo,
    pub sender: Sender,
    pub events: VecDeque<SessionEvent>,
    pub audio: VecDeque<Bytes>,
    /// This player's own ceiling, in bytes a second.
    pub ceiling: f64,
    pub is_silent: bool,
    pub admitted: Instant,
    address: SocketAddr,
    ending: Ending,
    /// When the remaining copies of the control stream are due.
    copies_due: VecDeque<Instant>,
}

impl SessionState {
    pub(super) fn new(
        now: Instant,
        player: PlayerInfo,
        sender: Sender,
        address: SocketAddr,
    ) -> Self {
        Self {
            player,
            sender,
            events: VecDeque::new(),
            audio: VecDeque::new(),
            ceiling: f64::INFINITY,
            is_silent: false,
            admitted: now,
            address,
            ending: Ending::No,
            copies_due: VecDeque::new(),
        }
    }

    pub fn set_stream(
        &mut self,
        now: Instant,
        channel: &mut Channel<QuicConnection>,
        stream: StreamConfig,
    ) -> Result<()> {
        if stream.frame_interval.is_zero() || stream.frame_interval > MAX_FRAME_INTERVAL {
            return Err(InvalidInput::FrameInterval(stream.frame_interval).into());
        }
        if stream.minimum_bytes > MAX_FRAME_BYTES {
            let bytes = stream.minimum_bytes;
            return Err(Error::TooLarge {
                what: Payload::MinimumBudget,
                bytes,
                limit: MAX_FRAME_BYTES,
            });
        }
        let parameters = stream.parameters.clone();
        let message = Control::Stream { epoch: self.sender.next_epoch(), parameters };
        channel.try_send(Payload::Parameters, stream.parameters.len(), &message)?;
        self.copies_due = COPY_DELAYS.map(|delay| now + delay).into();
        self.sender.set_stream(stream);
        Ok(())
    }

    pub fn set_bitrate(&mut self, bitrate: Option<u64>) {
        self.ceiling = bitrate.map_or(f64::INFINITY, |rate| rate.max(MIN_BITRATE) as f64 / 8.0);
    }

    pub fn send_audio(&mut self, now: Instant, packet: &[u8]) -> Result<()> {
        check_audio(packet)?;
        if !self.is_silent {
            self.sender.push_audio(now, packet);
        }
        Ok(())
    }

    pub fn finish(&mut self) {
        if self.ending == Ending::No {
            self.ending = Ending::Flushing;
        }
    }

    pub fn is_finishing(&self) -> bool {
        self.ending != Ending::No
    }

    pub fn read_datagrams(
        &mut self,
        now: Instant,
        arrived: Instant,
        channel: &mut Channel<QuicConnection>,
    ) {
        let address = channel.connection.quic.remote_address();
        if std::mem::replace(&mut self.address, address).ip() != address.ip() {
            self.sender.forget_delay();
        }
        while let Some(datagram) = channel.connection.next_datagram() {
            if let Some(packet) = parse_audio(&datagram) {
                if self.audio.len() == MAX_AUDIO_PACKETS {
                    self.audio.pop_front();
                }
                self.audio.push_back(packet);
            } else if let Ok(feedback) = Feedback::parse(datagram) {
                channel.last_heard = now;
                self.sender.on_feedback(now, arrived, &feedback);
            }
        }
    }

    pub fn advance(
        &mut self,
        now: Instant,
        channel: &mut Channel<QuicConnection>,
    ) -> Result<(), Malformed> {
        let is_silent = now >= channel.last_heard + SILENCE;
        if is_silent != self.is_silent && self.events.len() < MAX_EVENTS {
            self.is_silent = is_silent;
            self.events.push_back(if is_silent {
                SessionEvent::Silent
            } else {
                SessionEvent::Heard
            });
        }
        // A message read during silence could press a key that nothing would then release.
        while !self.is_silent && self.events.len() < MAX_EVENTS {
            match channel.next_message()? {
                Some(Control::Message(message)) => {
                    self.events.push_back(SessionEvent::Message(message));
                }
                Some(_) => return Err(Malformed),
                None => match channel.bulk.next_message(&mut channel.connection, self.untaken())? {
                    Some(message) => self.events.push_back(SessionEvent::Message(message)),
                    None => break,
                },
            }
        }
        let bulk_rate = BULK_SHARE * self.sender.stats().target_bitrate as f64 / 8.0;
        channel.bulk.write(now, &mut channel.connection, bulk_rate);
        if self.sender.take_black_hole() {
            let packet_bytes = channel.connection.quic.current_mtu().into();
            channel.connection.on_too_large(now, packet_bytes);
        }
        self.update_path(now, channel);
        if self.ending == Ending::Flushing && self.sender.is_flushed() {
            self.ending = Ending::Announced;
            channel.send(&Control::End);
        }
        Ok(())
    }

    /// The messages that the application has yet to take.
    fn untaken(&self) -> impl Iterator<Item = &Bytes> {
        self.events.iter().filter_map(|event| match event {
            SessionEvent::Message(message) => Some(message),
            _ => None,
        })
    }

    /// Computing a frame's parity is put off until QUIC has sent all of the frame's data.
    pub fn poll_job(&self, connection: &mut QuicConnection) -> Option<Job> {
        let shards = self.sender.awaited_parity().filter(|_| !connection.has_queued_datagrams())?;
        Some(Box::new(move || shards.compute_parity()))
    }

    /// QUIC always sends datagrams before stream data. To keep video from starving the control
    /// stream, QUIC is given one batch of datagrams at a time, and only when it has nothing else.
    pub fn poll_transmit(
        &mut self,
        now: Instant,
        channel: &mut Channel<QuicConnection>,
        max_packets: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        let transmit =
            channel.connection.quic.poll_transmit(now, max_packets, buffer).or_else(|| {
                self.queue_datagrams(now, channel, max_packets);
                channel.connection.quic.poll_transmit(now, max_packets, buffer)
            })?;
        self.sender.on_wire(transmit.size + packet_count(&transmit) * header_bytes(self.address));
        Some(transmit)
    }

    pub fn on_send_failed(
        &mut self,
        now: Instant,
        channel: &mut Channel<QuicConnection>,
        transmit: &Transmit,
        cause: SendFailure,
    ) {
        self.sender.on_dropped(packet_count(transmit));
        if cause == SendFailure::TooLarge {
            channel.connection.on_too_large(now, transmit.segment_size.unwrap_or(transmit.size));
            self.update_path(now, channel);
        }
    }

    fn update_path(&mut self, now: Instant, channel: &mut Channel<QuicConnection>) {
        if let Some(path) = channel.connection.path() {
            self.sender.set_path(now, path);
        }
    }

    fn queue_datagrams(
        &mut self,
        now: Instant,
        channel: &mut Channel<QuicConnection>,
        max_packets: usize,
    ) {
        if channel.connection.has_queued_datagrams() {
            return;
        }
        if self.copies_due.pop_front_if(|due| *due <= now).is_some() {
            let copy = channel.control_copy().encode();
            if channel.connection.send_datagram(copy) {
                return;
            }
        }
        let room = channel.connection.path().map_or(0, |path| path.datagram_bytes);
        let mut queued = 0;
        while queued < max_packets
            && let Some(datagram) = self.sender.poll_datagram(now)
        {
            // QUIC would put two short datagrams into one packet, and a single loss would then take
            // both a slice and its parity. So a short one ends the batch.
            let is_short = datagram.len() <= room / 2;
            match channel.connection.send_datagram(datagram) {
                true if is_short => break,
                true => queued += 1,
                false => self.sender.on_dropped(1),
            }
        }
    }

    pub fn next_wake(&self, channel: &mut Channel<QuicConnection>) -> Option<Instant> {
        // While QUIC holds datagrams back, only a packet or its own timer will release them.
        let sending = (!channel.connection.has_queued_datagrams()).then(|| self.sender.next_wake());
        let watching = !self.is_silent && self.events.len() < MAX_EVENTS;
        let silence = watching.then(|| channel.last_heard + SILENCE);
        crate::clock::earliest([sending, silence, channel.bulk.next_wake()])
    }
}
