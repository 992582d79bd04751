//! The sender and the receiver that hosts and players use, at the two ends of a run.

use std::time::Duration;

use ondine_codec::{Backend, PictureRef};
use ondine_stream::{Decoded, Error, Fraction, Purpose, Receiver, Sender, SourceInfo};
use ondine_transport::sim::{Coded, Media, Scenario};
use ondine_transport::{ReceivedFrame, StreamConfig};

use super::link::{SimulatedHostLink, SimulatedPlayerLink};
use super::quality::{Concealment, QualityMeter};
use super::screen::{FRAME_RATE, Pause, Screen, Source};

/// How a [`Pipeline`] codes, and what it measures.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether motion search is off.
    pub independent: bool,
    /// Whether to measure the pictures that are shown, which takes much time.
    pub measures_quality: bool,
}

/// A source with its sender, and a receiver.
pub struct Pipeline {
    screen: Screen,
    sender: Sender<SimulatedHostLink>,
    /// The position in the source of the picture that was sent last.
    last_sent: Option<u64>,
    receiver: Receiver,
    /// For each pause of the screen, how long the picture took to become exact for good.
    exact_after: Vec<Option<Duration>>,
    quality: Option<QualityMeter>,
    /// The simulator cannot be told of errors, so the first is kept for [`Self::finish`].
    failure: Option<Error>,
}

impl Pipeline {
    /// Prepares for a scenario's ceiling and motion.
    pub fn new(
        backend: &Backend,
        source: Source,
        scenario: &Scenario,
        options: Options,
    ) -> Result<Self, Error> {
        let info = SourceInfo::new(Fraction::whole(FRAME_RATE));
        let sender = Sender::new(SimulatedHostLink::new(scenario), backend, info);
        let mut pipeline = Self {
            screen: Screen::new(source, scenario.motion)?,
            sender: if options.independent { sender.with_independent_frames() } else { sender },
            last_sent: None,
            receiver: Receiver::new(backend),
            exact_after: Vec::new(),
            quality: options.measures_quality.then(QualityMeter::default),
            failure: None,
        };
        // The simulator asks for the stream's description before the first frame.
        pipeline.start_epoch()?;
        Ok(pipeline)
    }

    /// The source's picture with this number.
    pub fn source(&mut self, number: u64) -> PictureRef<'_> {
        self.screen.picture(number)
    }

    /// The source's picture with this number, and the picture that the receiver shows now.
    ///
    /// # Panics
    ///
    /// If no frame has been received.
    pub fn source_and_shown(&mut self, number: u64) -> Result<[PictureRef<'_>; 2], Error> {
        let decoder = self.receiver.decoder().expect("a frame has been received");
        Ok([self.screen.picture(number), decoder.picture()?])
    }

    /// For each pause of the screen so far, the time from its start until the decoder held the
    /// picture exactly and kept it so, if it did.
    pub fn exact_after(&self) -> &[Option<Duration>] {
        &self.exact_after
    }

    /// The first failure, or else what was measured.
    pub fn finish(self) -> Result<Option<Concealment>, Error> {
        self.failure.map_or(Ok(self.quality.map(QualityMeter::finish)), Err)
    }

    fn start_epoch(&mut self) -> Result<(), Error> {
        self.last_sent = None;
        let first = self.screen.picture(0);
        self.sender.start_epoch(*first.format(), first.layout())
    }

    fn purpose(&self, number: u64) -> Purpose {
        match self.last_sent == Some(self.screen.position(number)) {
            true => Purpose::Refinement,
            false => Purpose::NewPicture,
        }
    }

    fn try_encode(&mut self, number: u64) -> Result<Option<Coded>, Error> {
        let purpose = self.purpose(number);
        self.last_sent = Some(self.screen.position(number));
        if let Some(permit) = self.sender.reserve(purpose) {
            permit.send_picture(number, &self.screen.picture(number))?;
        }
        Ok(self.sender.link().sent.take())
    }

    /// Returns whether the receiver confirmed the frame.
    fn try_decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> Result<bool, Error> {
        let link = SimulatedPlayerLink::default();
        let Decoded { decoder, whole, .. } = self.receiver.receive(frame, &link)?;
        if let Some(Pause { index, start }) = self.screen.pause(frame.number) {
            self.exact_after.resize(self.exact_after.len().max(index + 1), None);
            let since = self.exact_after[index].unwrap_or(elapsed.saturating_sub(start));
            self.exact_after[index] = (decoder.exact_share() == 1.0).then_some(since);
        }
        if let Some(quality) = &mut self.quality {
            quality.add(&self.screen.picture(frame.number), &decoder.picture()?, whole)?;
        }
        Ok(link.has_confirmed.get())
    }

    fn keep_failure<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.failure = self.failure.take().or(Some(error))).ok()
    }
}

impl Media for Pipeline {
    fn stream(&mut self) -> StreamConfig {
        self.sender.link().stream.clone().expect("an epoch was started with the pipeline")
    }

    fn is_idle(&mut self, number: u64, confirmed: &[u64]) -> bool {
        let now = self.sender.link().advance_to(number, confirmed);
        self.purpose(number) == Purpose::Refinement
            && self.sender.refinement_due().is_none_or(|due| now < due)
    }

    fn encode(&mut self, number: u64, budget: usize, confirmed: &[u64]) -> Coded {
        let link = self.sender.link();
        link.advance_to(number, confirmed);
        link.budget = Some(budget);
        let coded = self.try_encode(number);
        // The transport refuses an empty frame, so one that failed is replaced by a single byte.
        self.keep_failure(coded)
            .flatten()
            .unwrap_or_else(|| Coded { bytes: vec![0], ..Coded::default() })
    }

    fn decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> bool {
        let confirmed = self.try_decode(frame, elapsed);
        self.keep_failure(confirmed).unwrap_or(false)
    }

    fn present(&mut self) {
        let picture = self.receiver.decoder().map_or(Ok(()), |decoder| decoder.picture().map(drop));
        self.keep_failure(picture.map_err(Error::from));
    }

    fn restart(&mut self) {
        let started = self.start_epoch();
        self.keep_failure(started);
    }
}
