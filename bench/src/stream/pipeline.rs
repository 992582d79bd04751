//! The real encoder and decoder at the two ends of a run.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use ondine_codec::{
    Backend, Decoder, Encoder, Error, Format, Fragment, Picture, PictureRef, Rate, scene::Scene,
};
use ondine_transport::{
    Boundary, Bytes, Content, MAX_FRAME_BYTES, ReceivedFrame, StreamConfig,
    sim::{Coded, Media},
};
use serde::Serialize;

use crate::metrics::{self, Distortion};

const FRAME_INTERVAL: Duration = Duration::from_nanos(1_000_000_000 / 60);
/// Frames that wait for a confirmation. Older ones are forgotten.
const UNCONFIRMED: usize = 256;
/// One whole frame in this many is measured, to compare the others with.
const WHOLE_SAMPLING: u64 = 29;

/// The pictures to stream, at 60 a second.
#[derive(Clone)]
pub enum Source {
    /// The built-in scene.
    Scene(Format),
    /// One or more pictures of one format, played forwards and backwards so that there is no cut.
    Clip(Arc<[Picture]>),
}

enum Pictures {
    Scene(Box<Scene>),
    Clip(Arc<[Picture]>),
}

impl Pictures {
    fn get(&mut self, number: u64) -> PictureRef<'_> {
        match self {
            Self::Scene(scene) => scene.frame(number),
            Self::Clip(clip) => {
                let period = (2 * clip.len() - 2).max(1);
                let phase = number as usize % period;
                clip[phase.min(period - phase)].view()
            }
        }
    }
}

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
    pictures: Pictures,
    stream: StreamConfig,
    encoder: Encoder,
    /// The source's and the encoder's numbers for each frame.
    unconfirmed: VecDeque<(u64, u64)>,
    decoder: Decoder,
    /// The PSNR of whole, concealed and unconcealed frames, if they are measured.
    scores: Option<[Vec<f64>; 3]>,
    failure: Option<Error>,
}

impl Pipeline {
    /// Prepares for a ceiling in bit/s. To `measure_concealment`, frames are coded independently,
    /// since a decoder with no past could not otherwise read them.
    pub fn new(
        backend: &Backend,
        source: Source,
        ceiling: u64,
        measure_concealment: bool,
    ) -> Result<Self, Error> {
        let mut pictures = match source {
            Source::Scene(format) => Pictures::Scene(Box::new(Scene::new(format)?)),
            Source::Clip(clip) => Pictures::Clip(clip),
        };
        let first = pictures.get(0);
        let (format, layout) = (*first.format(), first.layout());
        let minimum_bytes = Encoder::minimum_budget(&format);
        let usable_bytes = minimum_bytes.max(format.width as usize * format.height as usize / 100);
        let share = (ceiling as f64 / 8.0 * FRAME_INTERVAL.as_secs_f64()) as usize;
        let budget = share.clamp(usable_bytes, MAX_FRAME_BYTES);
        let encoder = match measure_concealment {
            true => Encoder::new(backend, format, layout, Rate::Budget(budget))?,
            false => Encoder::for_stream(backend, format, layout, budget)?,
        };
        let parameters = Bytes::copy_from_slice(&encoder.parameters().to_bytes());
        Ok(Self {
            backend: backend.clone(),
            pictures,
            stream: StreamConfig {
                parameters,
                frame_interval: FRAME_INTERVAL,
                minimum_bytes,
                usable_bytes,
            },
            decoder: Decoder::new(backend, encoder.parameters())?,
            encoder,
            unconfirmed: VecDeque::new(),
            scores: measure_concealment.then(Default::default),
            failure: None,
        })
    }

    /// The source's picture with this number, and the picture that the decoder shows now.
    pub fn source_and_shown(&mut self, number: u64) -> Result<[PictureRef<'_>; 2], Error> {
        Ok([self.pictures.get(number), self.decoder.picture()?])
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

    fn try_encode(&mut self, number: u64, budget: usize) -> Result<Coded, Error> {
        self.encoder.set_budget(budget)?;
        if self.unconfirmed.len() == UNCONFIRMED {
            self.unconfirmed.pop_front();
        }
        self.unconfirmed.push_back((number, self.encoder.next_frame()));
        let frame = self.encoder.encode(&self.pictures.get(number))?;
        let boundaries = frame.boundaries().map(|at| Boundary { offset: at.offset, tile: at.tile });
        Ok(Coded {
            bytes: frame.bytes().into(),
            tag: frame.tag(),
            boundaries: boundaries.collect(),
            coarse_bytes: frame.coarse_bytes(),
        })
    }

    fn try_decode(&mut self, frame: &ReceivedFrame) -> Result<(), Error> {
        decode(&mut self.decoder, frame)?;
        let Some([whole, concealed, unconcealed]) = &mut self.scores else { return Ok(()) };
        let mut score = |decoder: &mut Decoder| {
            let source = self.pictures.get(frame.number);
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

    fn encode(&mut self, number: u64, budget: usize, confirmed: &[u64]) -> Coded {
        for (_, own) in self.unconfirmed.iter().filter(|(source, _)| confirmed.contains(source)) {
            self.encoder.confirm(*own);
        }
        let coded = self.try_encode(number, budget);
        self.noting(coded).unwrap_or_else(|| Coded { bytes: vec![0], ..Coded::default() })
    }

    fn decode(&mut self, frame: &ReceivedFrame, _: Duration) -> bool {
        let decoded = self.try_decode(frame);
        self.noting(decoded).is_some() && frame.is_whole()
    }

    fn present(&mut self) {
        let picture = self.decoder.picture().map(drop);
        self.noting(picture);
    }
}
