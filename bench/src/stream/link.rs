//! The simulator as the link under a sender and a receiver.
//!
//! A real connection is called by the sender and the receiver, but the simulator does the calling
//! itself. These links hold what it has passed in, and what is to be returned to it.

use std::cell::Cell;
use std::time::Instant;

use ondine_stream::{HostLink, PlayerLink};
use ondine_transport::sim::{Coded, Scenario};
use ondine_transport::{Frame, ReceivedFrame, Result, StreamConfig};

use super::screen::FRAME_INTERVAL;

pub(super) struct SimulatedHostLink {
    scenario: Scenario,
    /// When frame 0 was captured. Only the time since then has a meaning.
    origin: Instant,
    now: Instant,
    confirmed: Vec<u64>,
    /// The budget of the frame that is being captured.
    pub budget: Option<usize>,
    /// The stream that the sender has set.
    pub stream: Option<StreamConfig>,
    /// The frame that the sender has sent.
    pub sent: Option<Coded>,
}

impl SimulatedHostLink {
    pub fn new(scenario: &Scenario) -> Self {
        let origin = Instant::now();
        Self {
            scenario: scenario.clone(),
            origin,
            now: origin,
            confirmed: Vec::new(),
            budget: None,
            stream: None,
            sent: None,
        }
    }

    /// Moves the clock to the capture of the source frame with this number, and returns that time.
    pub fn advance_to(&mut self, number: u64, confirmed: &[u64]) -> Instant {
        self.confirmed = confirmed.into();
        self.now = self.origin + FRAME_INTERVAL * number as u32;
        self.now
    }
}

impl HostLink for SimulatedHostLink {
    fn now(&self) -> Instant {
        self.now
    }

    fn set_stream(&mut self, stream: StreamConfig) -> Result<usize> {
        Ok(self.scenario.largest_budget(self.stream.insert(stream)))
    }

    fn budget(&mut self) -> Option<usize> {
        self.budget
    }

    fn take_confirmations(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.confirmed)
    }

    fn send_frame(&mut self, frame: &Frame<'_>) -> Result<()> {
        self.sent = Some(Coded {
            bytes: frame.bytes.into(),
            tag: frame.tag,
            boundaries: frame.boundaries.into(),
            coarse_bytes: frame.coarse_bytes,
        });
        Ok(())
    }
}

/// The link for one received frame.
#[derive(Default)]
pub(super) struct SimulatedPlayerLink {
    pub has_confirmed: Cell<bool>,
}

impl PlayerLink for SimulatedPlayerLink {
    fn confirm(&self, _: &ReceivedFrame) {
        self.has_confirmed.set(true);
    }

    /// The simulator carries no messages.
    fn send_message(&self, _: &[u8]) -> Result<()> {
        Err(ondine_transport::Error::Closed)
    }
}
