//! The sender and the receiver that hosts and players use, at the two ends of a run.

use std::time::Duration;

use ondine_codec::{Backend, Decoder, PictureRef};
use ondine_stream::{Error, Fraction, Purpose, Receiver, Sender, SourceInfo};
use ondine_transport::sim::{Coded, Media, Scenario};
use ondine_transport::{ReceivedFrame, StreamConfig};
use serde::Serialize;

use super::link::{SimulatedHostLink, SimulatedPlayerLink};
use super::screen::{FRAME_RATE, Pause, Screen, Source};
use crate::metrics;

/// One whole frame in this many is measured, to compare the others with.
const WHOLE_SAMPLING: u64 = 29;

/// What loss costs: PSNR weighted 6:1:1, in dB, as the mean over frames.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Concealment {
    /// Of a sample of the whole frames.
    pub whole_db: f64,
    /// How many frames were not whole.
    pub partial_frames: usize,
    /// Of those, as shown.
    pub concealed_db: f64,
    /// Of the same fragments in a decoder that has seen no earlier frame.
    pub unconcealed_db: f64,
}

/// The PSNR of each frame that was measured for a [`Concealment`].
#[derive(Default)]
struct Scores {
    whole: Vec<f64>,
    concealed: Vec<f64>,
    unconcealed: Vec<f64>,
}

/// A source with its sender, and a receiver.
pub struct Pipeline {
    backend: Backend,
    screen: Screen,
    sender: Sender<SimulatedHostLink>,
    /// The position in the source of the picture that was sent last.
    last_sent: Option<u64>,
    receiver: Receiver,
    /// For each pause of the screen, how long the picture took to become exact for good.
    exact_after: Vec<Option<Duration>>,
    scores: Option<Scores>,
    /// The simulator cannot be told of errors, so the first is kept for [`Self::finish`].
    failure: Option<Error>,
}

impl Pipeline {
    /// Prepares for a scenario's ceiling and motion. To `measure_concealment`, frames are coded
    /// independently, since a decoder with no past could not otherwise read them.
    pub fn new(
        backend: &Backend,
        source: Source,
        scenario: &Scenario,
        measure_concealment: bool,
    ) -> Result<Self, Error> {
        let info = SourceInfo::new(Fraction::whole(FRAME_RATE));
        let sender = Sender::new(SimulatedHostLink::new(scenario), backend, info);
        let mut pipeline = Self {
            backend: backend.clone(),
            screen: Screen::new(source, scenario.motion)?,
            sender: if measure_concealment { sender.with_independent_frames() } else { sender },
            last_sent: None,
            receiver: Receiver::new(backend),
            exact_after: Vec::new(),
            scores: measure_concealment.then(Scores::default),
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
        let mean = |scores: &[f64]| scores.iter().sum::<f64>() / scores.len() as f64;
        let concealment = self.scores.map(|Scores { whole, concealed, unconcealed }| Concealment {
            whole_db: mean(&whole),
            partial_frames: concealed.len(),
            concealed_db: mean(&concealed),
            unconcealed_db: mean(&unconcealed),
        });
        self.failure.map_or(Ok(concealment), Err)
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
        let decoder = self.receiver.receive(frame, &link)?.decoder;
        if let Some(Pause { index, start }) = self.screen.pause(frame.number) {
            self.exact_after.resize(self.exact_after.len().max(index + 1), None);
            let since = self.exact_after[index].unwrap_or(elapsed.saturating_sub(start));
            self.exact_after[index] = (decoder.exact_share() == 1.0).then_some(since);
        }
        if let Some(Scores { whole, concealed, unconcealed }) = &mut self.scores {
            if !frame.is_whole() {
                let source = self.screen.picture(frame.number);
                concealed.push(psnr(&source, decoder)?);
                let mut without_past = Receiver::new(&self.backend);
                unconcealed.push(psnr(&source, without_past.receive(frame, &link)?.decoder)?);
            } else if frame.number % WHOLE_SAMPLING == WHOLE_SAMPLING - 1 {
                whole.push(psnr(&self.screen.picture(frame.number), decoder)?);
            }
        }
        Ok(link.has_confirmed.get())
    }

    fn keep_failure<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.failure = self.failure.take().or(Some(error))).ok()
    }
}

fn psnr(source: &PictureRef<'_>, decoder: &mut Decoder) -> Result<f64, ondine_codec::Error> {
    let distortion = metrics::measure(source, &decoder.picture()?);
    Ok(distortion.map_err(|_| ondine_codec::Error::FormatChanged)?.scores().psnr_yuv)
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
