//! The real encoder and decoder at the two ends of a run.

use std::{collections::VecDeque, time::Duration};

use ondine_codec::{Backend, Decoder, Encoder, Error, Fragment, Parameters, PictureRef, Rate};
use ondine_transport::{
    Boundary, Bytes, Content, ReceivedFrame, StreamConfig,
    sim::{Coded, Media, Scenario},
};
use serde::Serialize;

use super::screen::{FRAME_INTERVAL, Pause, Screen, Source};
use crate::metrics::{self, Distortion};

/// Frames that wait for a confirmation. Older ones are forgotten.
const UNCONFIRMED: usize = 256;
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

/// A source with its encoder, and a decoder.
pub struct Pipeline {
    backend: Backend,
    screen: Screen,
    stream: StreamConfig,
    encoder: Encoder,
    /// The source's and the encoder's numbers for each frame.
    unconfirmed: VecDeque<(u64, u64)>,
    /// The picture that the encoder last had.
    encoded: Option<u64>,
    decoder: Decoder,
    /// For each pause of the screen, how long the picture took to become exact for good.
    exact_after: Vec<Option<Duration>>,
    /// The PSNR of whole, concealed and unconcealed frames, if they are measured.
    scores: Option<[Vec<f64>; 3]>,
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
        let mut screen = Screen::new(source, scenario.motion)?;
        let first = screen.picture(0);
        let (format, layout) = (*first.format(), first.layout());
        let minimum_bytes = Encoder::minimum_budget(&format);
        let usable_bytes = minimum_bytes.max(format.width as usize * format.height as usize / 100);
        let stream = StreamConfig {
            parameters: Bytes::copy_from_slice(&Parameters::new(format)?.to_bytes()),
            frame_interval: FRAME_INTERVAL,
            minimum_bytes,
            usable_bytes,
        };
        let budget = scenario.largest_budget(&stream);
        let encoder = match measure_concealment {
            true => Encoder::new(backend, format, layout, Rate::Budget(budget))?,
            false => Encoder::for_stream(backend, format, layout, budget)?,
        };
        Ok(Self {
            backend: backend.clone(),
            screen,
            stream,
            decoder: Decoder::new(backend, encoder.parameters())?,
            encoder,
            unconfirmed: VecDeque::new(),
            encoded: None,
            exact_after: Vec::new(),
            scores: measure_concealment.then(Default::default),
            failure: None,
        })
    }

    /// The source's picture with this number, and the picture that the decoder shows now.
    pub fn source_and_shown(&mut self, number: u64) -> Result<[PictureRef<'_>; 2], Error> {
        Ok([self.screen.picture(number), self.decoder.picture()?])
    }

    /// For each pause of the screen so far, the time from its start until the decoder held the
    /// picture exactly and kept it so, if it did.
    pub fn exact_after(&self) -> &[Option<Duration>] {
        &self.exact_after
    }

    /// The codec's first failure, or else what was measured.
    pub fn finish(self) -> Result<Option<Concealment>, Error> {
        let mean = |scores: &[f64]| scores.iter().sum::<f64>() / scores.len() as f64;
        let concealment = self.scores.map(|[whole, concealed, unconcealed]| Concealment {
            whole_db: mean(&whole),
            partial_frames: concealed.len(),
            concealed_db: mean(&concealed),
            unconcealed_db: mean(&unconcealed),
        });
        self.failure.map_or(Ok(concealment), Err)
    }

    fn confirm(&mut self, confirmed: &[u64]) {
        for (_, own) in self.unconfirmed.iter().filter(|(source, _)| confirmed.contains(source)) {
            self.encoder.confirm(*own);
        }
    }

    fn try_encode(&mut self, number: u64, budget: usize) -> Result<Coded, Error> {
        self.encoder.set_budget(budget)?;
        if self.unconfirmed.len() == UNCONFIRMED {
            self.unconfirmed.pop_front();
        }
        self.unconfirmed.push_back((number, self.encoder.next_frame()));
        self.encoded = Some(self.screen.position(number));
        let frame = self.encoder.encode(&self.screen.picture(number))?;
        let boundaries = frame.boundaries().map(|at| Boundary { offset: at.offset, tile: at.tile });
        Ok(Coded {
            bytes: frame.bytes().into(),
            tag: frame.tag(),
            boundaries: boundaries.collect(),
            coarse_bytes: frame.coarse_bytes(),
        })
    }

    fn try_decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> Result<(), Error> {
        decode(&mut self.decoder, frame)?;
        if let Some(Pause { index, start }) = self.screen.pause(frame.number) {
            self.exact_after.resize(self.exact_after.len().max(index + 1), None);
            let since = self.exact_after[index].unwrap_or(elapsed.saturating_sub(start));
            self.exact_after[index] = (self.decoder.exact_share() == 1.0).then_some(since);
        }
        let Some([whole, concealed, unconcealed]) = &mut self.scores else { return Ok(()) };
        let mut score = |decoder: &mut Decoder| {
            let source = self.screen.picture(frame.number);
            let distortion: Distortion =
                metrics::measure(&source, &decoder.picture()?).map_err(|_| Error::FormatChanged)?;
            Ok::<_, Error>(distortion.scores().psnr_yuv)
        };
        if !frame.is_whole() {
            concealed.push(score(&mut self.decoder)?);
            let mut without_past = Decoder::new(&self.backend, self.encoder.parameters())?;
            decode(&mut without_past, frame)?;
            unconcealed.push(score(&mut without_past)?);
        } else if frame.number % WHOLE_SAMPLING == WHOLE_SAMPLING - 1 {
            whole.push(score(&mut self.decoder)?);
        }
        Ok(())
    }

    fn noting<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.failure = self.failure.take().or(Some(error))).ok()
    }
}

fn decode(decoder: &mut Decoder, frame: &ReceivedFrame) -> Result<(), Error> {
    match &frame.content {
        Content::Whole(bytes) => decoder.decode(bytes),
        Content::Fragments(parts) => decoder.decode_fragments(
            frame.tag,
            parts.iter().map(|part| Fragment { first_tile: part.first_tile, bytes: &part.bytes }),
        ),
    }
}

impl Media for Pipeline {
    fn stream(&mut self) -> StreamConfig {
        self.stream.clone()
    }

    /// As a host does, it sends a still screen until the encoder has settled.
    fn is_idle(&mut self, number: u64, confirmed: &[u64]) -> bool {
        self.confirm(confirmed);
        self.screen.pause(number).is_some()
            && self.encoded == Some(self.screen.position(number))
            && self.encoder.settled()
    }

    fn encode(&mut self, number: u64, budget: usize, confirmed: &[u64]) -> Coded {
        self.confirm(confirmed);
        let coded = self.try_encode(number, budget);
        self.noting(coded).unwrap_or_else(|| Coded { bytes: vec![0], ..Coded::default() })
    }

    fn decode(&mut self, frame: &ReceivedFrame, elapsed: Duration) -> bool {
        let decoded = self.try_decode(frame, elapsed);
        self.noting(decoded).is_some() && frame.is_whole()
    }

    fn present(&mut self) {
        let picture = self.decoder.picture().map(drop);
        self.noting(picture);
    }
}
