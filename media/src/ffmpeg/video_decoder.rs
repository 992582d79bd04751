//! A video decoder that reports the same damage with any number of threads.
//!
//! With frame threading, FFmpeg may return a reordered frame from a copy that was made before the
//! thread that decoded it had flagged it as concealed. The flag is then lost. FFmpeg 6.1 fixes this
//! for H.264. Slice threading is no alternative, because it turns off H.264's check altogether.
//!
//! Before 6.1, H.264 therefore runs on threads only while nothing is unusual. At the first error,
//! flag or log line of any kind, one thread decodes again from the last key frame and carries on.
//! Only that thread's flags and error codes say what is damaged.

use std::collections::VecDeque;

use ffmpeg_next::codec::Id;
use ffmpeg_next::decoder::Opened;
use ffmpeg_next::error::EAGAIN;
use ffmpeg_next::frame::Video;
use ffmpeg_next::{Discard, Error, Packet};

use super::decoder::{self, salvage_jpeg};
use super::demux::MAX_HELD_BYTES;
use super::{Demuxer, log};

/// It has the same send and receive interface as FFmpeg's own decoders.
pub struct VideoDecoder {
    active: Opened,
    /// Present while the active decoder has threads that might hide damage.
    fallback: Option<Fallback>,
    /// The packets that the one thread has yet to decode again. An empty one ends the stream.
    replay: VecDeque<Packet>,
    /// The time of the last frame that the threads gave out, until the replay has passed it.
    given_until: Option<i64>,
}

/// What it takes to carry on with one thread.
struct Fallback {
    /// A single-threaded decoder. Until it takes over, it parses only the headers of released
    /// packets, so that it knows their parameter sets.
    decoder: Opened,
    /// The packets from the last key frame that has been given out.
    packets: VecDeque<Packet>,
    bytes: usize,
    /// How many lines the codecs had logged when decoding began.
    log_lines: u64,
}

impl VideoDecoder {
    /// No `threads` means one for each core.
    pub fn open(demuxer: &Demuxer, threads: usize) -> crate::Result<Self> {
        let codec = demuxer.stream().parameters().id();
        // These decoders lose their flags in the same way, but are fast enough to run on one
        // thread.
        let threads = if matches!(codec, Id::MPEG4 | Id::RV30 | Id::RV40) { 1 } else { threads };
        let (active, mut fallback) = (decoder::open(demuxer, threads)?, None);
        if codec == Id::H264 && threads != 1 && !cfg!(ffmpeg_6_1) {
            let mut decoder = decoder::open(demuxer, 1)?;
            decoder.skip_frame(Discard::All);
            let log_lines = log::codec_lines();
            fallback = Some(Fallback { decoder, packets: VecDeque::new(), bytes: 0, log_lines });
        }
        Ok(Self { active, fallback, replay: VecDeque::new(), given_until: None })
    }

    pub fn id(&self) -> Id {
        self.active.id()
    }

    /// Says whether the packet could be decoded only at a second, lenient attempt. An empty packet
    /// ends the stream.
    pub fn send(&mut self, packet: Packet) -> Result<bool, Error> {
        let sent = self.active.send_packet(&packet);
        if let Some(fallback) = &mut self.fallback {
            // A replay recognises the frames that were already returned by their timestamps, so
            // threads cannot be used without those.
            let is_timed = packet.pts().is_some() || packet.size() == 0;
            fallback.bytes += packet.size();
            fallback.packets.push_back(packet);
            if sent.is_err() || !is_timed || fallback.bytes > MAX_HELD_BYTES {
                self.fall_back();
            }
            return Ok(false);
        }
        match sent {
            Err(_) if self.id() == Id::MJPEG && packet.size() > 0 => {
                salvage_jpeg(&mut self.active, &packet).map(|()| true)
            }
            sent => sent.map(|()| false),
        }
    }

    pub fn receive(&mut self, frame: &mut Video) -> Result<(), Error> {
        let Some(fallback) = &mut self.fallback else { return self.receive_unseen(frame) };
        let received = self.active.receive_frame(frame);
        // A frame's thread has logged all that it will by the time that the frame comes out.
        let is_quiet = log::codec_lines() == fallback.log_lines;
        let is_flagged = frame.has_decode_errors() || frame.is_corrupt();
        match received {
            Ok(()) if is_quiet && !is_flagged && frame.pts() > self.given_until => {
                self.given_until = frame.pts();
                let is_its_packet =
                    |packet: &Packet| packet.is_key() && packet.pts() == frame.pts();
                if frame.is_key() {
                    fallback.release(fallback.packets.iter().position(is_its_packet).unwrap_or(0));
                }
                received
            }
            Err(Error::Eof | Error::Other { errno: EAGAIN }) if is_quiet => received,
            _ => {
                self.fall_back();
                self.receive_unseen(frame)
            }
        }
    }

    /// Prepares for packets from another place in the file.
    pub fn flush(&mut self) {
        self.active.flush();
        (self.replay, self.given_until) = Default::default();
        if let Some(fallback) = &mut self.fallback {
            fallback.packets.retain(|packet| packet.size() > 0);
            fallback.release(fallback.packets.len());
        }
    }

    fn fall_back(&mut self) {
        let Some(Fallback { mut decoder, packets, .. }) = self.fallback.take() else { return };
        tracing::debug!("decoding goes on with one thread, which cannot miss damage");
        decoder.flush();
        decoder.skip_frame(Discard::Default);
        (self.active, self.replay) = (decoder, packets);
    }

    /// The next frame that has not been given out, for which it replays packets if there are any.
    fn receive_unseen(&mut self, frame: &mut Video) -> Result<(), Error> {
        loop {
            match self.active.receive_frame(frame) {
                Ok(()) => {
                    let times = frame.pts().zip(self.given_until.take());
                    match times.filter(|(time, last)| time <= last) {
                        Some((time, last)) => self.given_until = (time < last).then_some(last),
                        None => return Ok(()),
                    }
                }
                Err(wants_more @ Error::Other { errno: EAGAIN }) => {
                    let packet = self.replay.pop_front().ok_or(wants_more)?;
                    let sent = self.active.send_packet(&packet);
                    // A frame that was given out whole may now lack a reference from before the key
                    // frame.
                    if packet.pts().is_none_or(|time| Some(time) > self.given_until) {
                        sent?;
                    }
                }
                failed => return failed,
            }
        }
    }
}

impl Fallback {
    /// Forgets the first `count` packets.
    fn release(&mut self, count: usize) {
        for packet in self.packets.drain(..count) {
            self.bytes -= packet.size();
            // The threads have already decoded it, and would have reported any fault.
            let _ = self.decoder.send_packet(&packet);
        }
    }
}
