//! A link of constant rate on a virtual clock, and pictures to send over it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ondine_codec::{
    Backend, BackendChoice, Colour, Format, Layout, Picture, PictureRef, PlaneRef, Sampling,
};
use ondine_stream::{HostLink, PlayerLink};
use ondine_transport::{Bytes, Content, Frame, FrameTimes, ReceivedFrame, Result, StreamConfig};

pub const DELAY: Duration = Duration::from_millis(5);

pub fn cpu() -> Backend {
    Backend::open(BackendChoice::Cpu, None, Some(1.try_into().unwrap())).unwrap()
}

/// A grainy gradient, which differs with `seed`.
pub fn picture(width: u32, seed: u32) -> Picture {
    let format =
        Format { width, height: 96, depth: 8, sampling: Sampling::Rgb, colour: Colour::SRGB };
    let sample = |at: u32| {
        let grain =
            (at + seed).wrapping_mul(2_654_435_761).rotate_left(9).wrapping_mul(40_503) >> 29;
        if at % 4 == 3 { 255 } else { (at / 4 % width / 2 + 16 * (seed % 4) + grain) as u8 }
    };
    let bytes: Vec<u8> = (0..4 * width * format.height).map(sample).collect();
    let plane = PlaneRef { bytes: &bytes, stride: 4 * width as usize };
    let mut planar = Picture::new(format, Layout::Planar).unwrap();
    ondine_codec::convert(&PictureRef::new(format, Layout::Rgba, &[plane]).unwrap(), &mut planar)
        .unwrap();
    planar
}

/// The host's end. Frames leave one after another, and arrive [`DELAY`] after their last byte left.
pub struct Link {
    pub now: Instant,
    pub bytes_a_second: f64,
    pub busy: bool,
    stream: Option<StreamConfig>,
    pub epoch: u64,
    /// When all that has been sent will have left.
    free_at: Instant,
    in_flight: VecDeque<ReceivedFrame>,
    pub player: PlayerEnd,
}

#[derive(Default)]
pub struct PlayerEnd {
    pub confirmed: RefCell<Vec<u64>>,
    pub messages: RefCell<Vec<Vec<u8>>>,
}

impl Link {
    pub fn new(bytes_a_second: f64) -> Self {
        let now = Instant::now();
        Self {
            now,
            bytes_a_second,
            busy: false,
            stream: None,
            epoch: 0,
            free_at: now,
            in_flight: VecDeque::new(),
            player: PlayerEnd::default(),
        }
    }

    /// The oldest frame in flight, if it has arrived.
    pub fn arrived(&mut self) -> Option<ReceivedFrame> {
        self.in_flight.pop_front_if(|frame| frame.times.arrived <= self.now)
    }

    /// Waits for the oldest frame in flight.
    pub fn next_frame(&mut self) -> ReceivedFrame {
        let frame = self.in_flight.pop_front().expect("no frame was sent");
        self.now = self.now.max(frame.times.arrived);
        frame
    }

    fn share(&self) -> Option<usize> {
        Some((self.bytes_a_second * self.stream.as_ref()?.frame_interval.as_secs_f64()) as usize)
    }
}

impl HostLink for Link {
    fn now(&self) -> Instant {
        self.now
    }

    fn set_stream(&mut self, stream: StreamConfig) -> Result<usize> {
        (self.stream, self.epoch) = (Some(stream), self.epoch + 1);
        Ok(self.share().unwrap())
    }

    fn budget(&mut self) -> Option<usize> {
        self.share().filter(|_| !self.busy)
    }

    fn take_confirmations(&mut self) -> Vec<u64> {
        self.player.confirmed.take()
    }

    fn send_frame(&mut self, frame: &Frame<'_>) -> Result<()> {
        let Frame { number, bytes, tag, captured, encoded, .. } = *frame;
        let sent = self.now.max(self.free_at);
        self.free_at = sent + Duration::from_secs_f64(bytes.len() as f64 / self.bytes_a_second);
        let arrived = self.free_at + DELAY;
        self.in_flight.push_back(ReceivedFrame {
            number,
            epoch: self.epoch,
            parameters: self.stream.as_ref().unwrap().parameters.clone(),
            tag,
            length: bytes.len(),
            repaired: false,
            content: Content::Whole(Bytes::copy_from_slice(bytes)),
            times: FrameTimes { captured, encoded, sent, arrived, assembled: arrived },
        });
        Ok(())
    }
}

impl PlayerLink for PlayerEnd {
    fn confirm(&self, frame: &ReceivedFrame) {
        self.confirmed.borrow_mut().push(frame.number);
    }

    fn send_message(&self, message: &[u8]) -> Result<()> {
        self.messages.borrow_mut().push(message.into());
        Ok(())
    }
}
