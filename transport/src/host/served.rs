//! One admitted player: joins its connection to its sender.

use std::{
    collections::VecDeque,
    net::SocketAddr,
    time::{Duration, Instant},
};

use quinn_proto::Transmit;

use super::admission::Applicant;
use crate::{
    Error, MAX_AUDIO_BYTES, MAX_FRAME_BYTES, Result, SessionEvent, StreamConfig,
    quic::{Connection, SendFailure, header_bytes, packet_count},
    send::Sender,
    wire::{Malformed, control::Control, feedback::Feedback},
};

/// A player reports at least every 50 ms, so this is eight reports missed.
const SILENCE: Duration = Duration::from_millis(400);
/// Events that wait to be taken. Beyond it, the player's messages wait in the player.
const MAX_EVENTS: usize = 1024;

#[derive(PartialEq)]
enum Ending {
    No,
    Flushing,
    Announced,
}

pub(crate) struct Served {
    pub(super) player: Applicant,
    pub sender: Sender,
    pub events: VecDeque<SessionEvent>,
    pub is_silent: bool,
    pub admitted: Instant,
    address: SocketAddr,
    ending: Ending,
}

impl Served {
    pub(super) fn new(
        now: Instant,
        player: Applicant,
        sender: Sender,
        address: SocketAddr,
    ) -> Self {
        let (events, is_silent, ending) = (VecDeque::new(), false, Ending::No);
        Self { player, sender, events, is_silent, admitted: now, address, ending }
    }

    pub fn set_stream(&mut self, connection: &mut Connection, stream: StreamConfig) -> Result<()> {
        if stream.frame_interval.is_zero() || stream.frame_interval > Duration::from_secs(3600) {
            return Err(Error::Invalid("the time between frames must be from nothing to an hour"));
        }
        if stream.minimum_bytes > MAX_FRAME_BYTES {
            let bytes = stream.minimum_bytes;
            return Err(Error::TooLarge { what: "a least budget", bytes, limit: MAX_FRAME_BYTES });
        }
        let parameters = stream.parameters.clone();
        let message = Control::Stream { epoch: self.sender.next_epoch(), parameters };
        connection.try_send("a set of parameters", stream.parameters.len(), &message)?;
        self.sender.set_stream(stream);
        Ok(())
    }

    pub fn send_audio(&mut self, now: Instant, packet: &[u8]) -> Result<()> {
        if packet.len() > MAX_AUDIO_BYTES {
            let (bytes, limit) = (packet.len(), MAX_AUDIO_BYTES);
            return Err(Error::TooLarge { what: "an audio packet", bytes, limit });
        }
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

    pub fn read_feedback(&mut self, now: Instant, arrived: Instant, connection: &mut Connection) {
        let address = connection.quic.remote_address();
        if std::mem::replace(&mut self.address, address).ip() != address.ip() {
            self.sender.forget_delay();
        }
        while let Some(datagram) = connection.quic.datagrams().recv() {
            if let Ok(feedback) = Feedback::parse(datagram) {
                connection.last_heard = now;
                self.sender.on_feedback(now, arrived, &feedback);
            }
        }
    }

    pub fn advance(&mut self, now: Instant, connection: &mut Connection) -> Result<(), Malformed> {
        let is_silent = now >= connection.last_heard + SILENCE;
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
            match connection.next_message()? {
                Some(Control::Message(message)) => {
                    self.events.push_back(SessionEvent::Message(message));
                }
                Some(_) => return Err(Malformed),
                None => break,
            }
        }
        if self.sender.take_black_hole() {
            let packet_bytes = connection.quic.current_mtu().into();
            connection.on_too_large(now, packet_bytes);
        }
        self.follow_path(now, connection);
        if self.ending == Ending::Flushing && self.sender.is_flushed() {
            self.ending = Ending::Announced;
            connection.send(&Control::End);
        }
        Ok(())
    }

    /// QUIC sends datagrams before stream data, so it gets one batch at a time, and only once it
    /// has nothing else.
    pub fn poll_transmit(
        &mut self,
        now: Instant,
        connection: &mut Connection,
        max_packets: usize,
        buffer: &mut Vec<u8>,
    ) -> Option<Transmit> {
        let transmit = connection.quic.poll_transmit(now, max_packets, buffer).or_else(|| {
            self.feed(now, connection, max_packets);
            connection.quic.poll_transmit(now, max_packets, buffer)
        })?;
        self.sender.on_wire(transmit.size + packet_count(&transmit) * header_bytes(self.address));
        Some(transmit)
    }

    pub fn on_refused(
        &mut self,
        now: Instant,
        connection: &mut Connection,
        transmit: &Transmit,
        cause: SendFailure,
    ) {
        self.sender.on_dropped(packet_count(transmit));
        if cause == SendFailure::TooLarge {
            connection.on_too_large(now, transmit.segment_size.unwrap_or(transmit.size));
            self.follow_path(now, connection);
        }
    }

    fn follow_path(&mut self, now: Instant, connection: &mut Connection) {
        if let Some(path) = connection.path() {
            self.sender.set_path(now, path);
        }
    }

    fn feed(&mut self, now: Instant, connection: &mut Connection, max_packets: usize) {
        if connection.has_queued_datagrams() {
            return;
        }
        let mut datagrams = connection.quic.datagrams();
        let room = datagrams.max_size().unwrap_or(0);
        let mut fed = 0;
        while fed < max_packets
            && let Some(datagram) = self.sender.poll_datagram(now)
        {
            // Two short ones would share a packet, and a slice would be lost with its parity.
            let is_short = datagram.len() <= room / 2;
            match datagrams.send(datagram, false) {
                Ok(()) if is_short => break,
                Ok(()) => fed += 1,
                Err(_) => self.sender.on_dropped(1),
            }
        }
    }

    pub fn next_wake(&self, connection: &mut Connection) -> Option<Instant> {
        // QUIC moves again only on a packet or on its own timer.
        let sending = (!connection.has_queued_datagrams()).then(|| self.sender.next_wake());
        let watching = !self.is_silent && self.events.len() < MAX_EVENTS;
        crate::clock::earliest([sending, watching.then(|| connection.last_heard + SILENCE)])
    }
}
