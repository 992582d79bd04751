//! The encoder that callers use, whatever the back end.

use std::num::NonZeroU32;
use std::ops::Range;

use crate::backend::AnyEncoder;
use crate::geometry::{Geometry, MAX_MOTION_BYTES};
use crate::job::{Goal, Job, Output, Setup};
use crate::prediction::{Predictor, Structure};
use crate::quantiser;
use crate::scale::Scaling;
use crate::software::scaler::Scaler;
use crate::syntax::framing::{Framing, Margins, Unsealed};
use crate::{Backend, Boundary, CodedFrame, Error, Format, Layout, Parameters, PictureRef, Syntax};

/// How many bytes a frame gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// At most this many, everything included, and nearly all of them if the picture can use them.
    Budget(usize),
    /// As many as this quality takes, from 1 to 100. Eight more halves the quantiser's step.
    Quality(u8),
    /// As many as it takes to keep every sample exactly.
    Lossless,
}

impl Rate {
    /// A quality that keeps every plane of games, desktops and photographs above 40 dB.
    pub const DEFAULT_QUALITY: u8 = quantiser::DEFAULT_QUALITY;
}

/// Turns pictures of one format and layout into frames.
pub struct Encoder {
    pub(crate) backend: AnyEncoder,
    pub(crate) sequence: Sequence,
    /// What it was made on.
    origin: Backend,
    /// The format of the pictures that it takes, and their layout.
    pub(crate) source: (Format, Layout),
    /// What scales those for a software back end, if they need it.
    scaler: Option<Scaler>,
}

/// The part of an encoder that is the same on every back end. It makes each frame's job, and turns
/// the back end's output into a whole frame.
pub(crate) struct Sequence {
    geometry: Geometry,
    rate: Rate,
    /// The budget that the encoder was made with.
    ceiling: usize,
    capacity: usize,
    /// The slots that frames can use. The others are always empty.
    slots: Range<usize>,
    predictor: Option<Predictor>,
    /// How many frames have been made.
    frames: u64,
    /// Those of the last frame.
    boundaries: Vec<Boundary>,
}

impl Encoder {
    /// An encoder whose frames each decode alone. It allocates all its memory now.
    pub fn new(
        backend: &Backend,
        format: Format,
        layout: Layout,
        rate: Rate,
    ) -> Result<Self, Error> {
        Self::with_syntax(backend, Syntax::Ondine, format, layout, rate)
    }

    /// The same in either syntax. PyroWave's has [limits](crate::pyrowave::Limit) of its own.
    pub fn with_syntax(
        backend: &Backend,
        syntax: Syntax,
        format: Format,
        layout: Layout,
        rate: Rate,
    ) -> Result<Self, Error> {
        Self::open(backend, &Parameters::with_syntax(syntax, format)?, layout, rate, None)
    }

    /// An encoder for a file. Every `interval`th frame, from the first, is a key frame, and each of the
    /// others is predicted from the frame before. With an interval of 1 this is [`Self::new`].
    ///
    /// A quality gives about the same picture as without prediction, in a fraction of the bytes. Text and
    /// drawings come out lossless where that takes little more.
    pub fn with_keyframes(
        backend: &Backend,
        format: Format,
        layout: Layout,
        rate: Rate,
        interval: NonZeroU32,
    ) -> Result<Self, Error> {
        if interval == NonZeroU32::MIN {
            return Self::new(backend, format, layout, rate);
        }
        let parameters = Parameters::for_keyframes(format, rate)?;
        Self::open(backend, &parameters, layout, rate, Some(Structure::Keyframes(interval)))
    }

    /// An encoder for one decoder that [confirms](Self::confirm) the frames that reach it whole.
    ///
    /// Frames are predicted only from what that decoder has confirmed, so no loss outlasts a whole frame.
    /// Bytes that the moving parts do not need refine still areas until they are exact. That takes
    /// budgets that can hold a block of 32x32 samples, at least now and then; 10 kB is enough for any.
    ///
    /// It allocates pictures as the round trip calls for them, up to six of the source and six of its own.
    /// A new decoder needs a new encoder.
    pub fn for_stream(
        backend: &Backend,
        format: Format,
        layout: Layout,
        budget: usize,
    ) -> Result<Self, Error> {
        let structure = Some(Structure::Stream { is_moving: true });
        Self::open(
            backend,
            &Parameters::predicted(format)?,
            layout,
            Rate::Budget(budget),
            structure,
        )
    }

    /// The same with no motion search: whatever changes is coded afresh. That takes less time and
    /// several times the bytes. Areas that stand still turn exact and then cost nothing, as they do with it.
    pub fn for_independent_stream(
        backend: &Backend,
        format: Format,
        layout: Layout,
        budget: usize,
    ) -> Result<Self, Error> {
        let structure = Some(Structure::Stream { is_moving: false });
        Self::open(
            backend,
            &Parameters::predicted(format)?,
            layout,
            Rate::Budget(budget),
            structure,
        )
    }

    pub(crate) fn open(
        backend: &Backend,
        parameters: &Parameters,
        layout: Layout,
        rate: Rate,
        structure: Option<Structure>,
    ) -> Result<Self, Error> {
        let geometry = Geometry::new(parameters);
        layout.check(&parameters.format)?;
        let sequence = Sequence::new(geometry, rate, structure)?;
        let Sequence { ref geometry, capacity, .. } = sequence;
        let setup = Setup { geometry, layout, goal: sequence.goal(), capacity };
        let origin = backend.for_encoder(&setup)?;
        Ok(Self {
            backend: origin.encoder(&setup)?,
            sequence,
            origin,
            source: (parameters.format, layout),
            scaler: None,
        })
    }

    /// Takes pictures and images of this format from now on, and scales them to the one that is coded.
    /// It may differ from that in size, by any ratio, and in how its chroma is subsampled.
    ///
    /// The stream goes on as it was, so a decoder notices nothing. A change allocates memory and, on a
    /// GPU, waits for work on its queue. The same format again costs nothing.
    pub fn set_source_format(&mut self, source: Format) -> Result<(), Error> {
        let (coded, (old, layout)) = (self.parameters().format, self.source);
        if source == old {
            return Ok(());
        }
        let scaling = Scaling::new(&source, &coded, layout)?;
        match &mut self.backend {
            #[cfg(feature = "vulkan")]
            AnyEncoder::Gpu(encoder) => encoder.set_source(source, scaling.as_ref())?,
            AnyEncoder::Software(_) => {
                let scaler = scaling.map(|it| Scaler::new(&self.origin, it, coded, layout));
                self.scaler = scaler.transpose()?;
            }
        }
        self.source.0 = source;
        Ok(())
    }

    /// The format of the pictures that it takes. At first that is the one that is coded.
    pub fn source_format(&self) -> &Format {
        &self.source.0
    }

    /// A budget that every encoder accepts for pictures of `format`, which must be valid. It holds little
    /// more than a frame's header.
    pub fn minimum_budget(format: &Format) -> usize {
        Parameters::predicted(*format)
            .map_or(usize::MAX, |it| it.framing().minimum_budget(&Geometry::new(&it)))
    }

    /// What a decoder needs to know about the stream.
    pub fn parameters(&self) -> &Parameters {
        &self.sequence.geometry.parameters
    }

    /// Changes the budget of an encoder that was made with one, up to that first budget.
    pub fn set_budget(&mut self, budget: usize) -> Result<(), Error> {
        let Rate::Budget(current) = &mut self.sequence.rate else { return Err(Error::NoBudget) };
        check_budget(&self.sequence.geometry, budget)?;
        *current = budget.min(self.sequence.ceiling);
        Ok(())
    }

    /// The number of the frame that the encoder makes next, counted from 0.
    pub fn next_frame(&self) -> u64 {
        self.sequence.frames
    }

    /// Tells a stream's encoder that its decoder has decoded all of the frame with this number.
    /// Confirmations may be lost, late or repeated, but the decoder must never go back to an older frame.
    /// Pass on each one, since only some frames can be predicted from.
    pub fn confirm(&mut self, frame: u64) {
        if let Some(predictor) = &mut self.sequence.predictor {
            predictor.confirm(frame);
        }
    }

    /// Makes the next frame of an encoder [with key frames](Self::with_keyframes) one of those, and counts
    /// the interval from there.
    pub fn request_keyframe(&mut self) {
        if let Some(predictor) = &mut self.sequence.predictor {
            predictor.request_keyframe();
        }
    }

    /// Whether a stream's decoder is known to hold the last picture exactly, so that nothing need be
    /// sent until the picture changes.
    pub fn settled(&self) -> bool {
        self.sequence.predictor.as_ref().is_some_and(Predictor::settled)
    }

    /// What the last frame cost the GPU, on that back end.
    #[cfg(feature = "vulkan")]
    pub fn gpu_cost(&self) -> Option<crate::GpuCost> {
        let AnyEncoder::Gpu(encoder) = &self.backend else { return None };
        encoder.cost()
    }

    /// Codes a picture.
    pub fn encode(&mut self, picture: &PictureRef<'_>) -> Result<CodedFrame<'_>, Error> {
        self.check_source(picture)?;
        #[cfg(feature = "vulkan")]
        if let AnyEncoder::Gpu(encoder) = &self.backend {
            encoder.check_idle()?;
        }
        let coded = self.parameters().format;
        let picture = match &mut self.scaler {
            Some(scaler) => scaler.scale(picture)?,
            None if matches!(self.backend, AnyEncoder::Software(_)) => {
                // An RGB source may name another sampling than the one that it is coded in.
                PictureRef::new(coded, picture.layout(), picture.planes())?
            }
            None => *picture,
        };
        let output = self.backend.get().encode(&picture, &self.sequence.job())?;
        Ok(self.sequence.finish(output))
    }

    pub(crate) fn check_source(&self, picture: &PictureRef<'_>) -> Result<(), Error> {
        let is_source = (*picture.format(), picture.layout()) == self.source;
        if is_source { Ok(()) } else { Err(Error::FormatChanged) }
    }
}

impl Sequence {
    fn new(geometry: Geometry, rate: Rate, structure: Option<Structure>) -> Result<Self, Error> {
        let lossy_slots = 0..if structure.is_some() { geometry.slots } else { geometry.tiles };
        let framing = geometry.parameters.framing();
        let (slots, ceiling) = match rate {
            Rate::Budget(budget) => {
                check_budget(&geometry, budget)?;
                (lossy_slots, budget)
            }
            Rate::Quality(1..=100) => (lossy_slots, usize::MAX),
            Rate::Quality(quality) => return Err(Error::Quality(quality)),
            Rate::Lossless => {
                framing.check_lossless()?;
                (geometry.blocks(), usize::MAX)
            }
        };
        let largest_record = |slot| framing.head_bytes() + geometry.max_payload_bytes(slot);
        let largest =
            framing.minimum_budget(&geometry) + slots.clone().map(largest_record).sum::<usize>();
        let largest_motion = geometry.motion_tiles * (framing.head_bytes() + MAX_MOTION_BYTES);
        let capacity = (largest + largest_motion).min(ceiling);
        let predictor = structure.map(|it| Predictor::new(&geometry, it));
        let boundaries = Vec::new();
        Ok(Self { geometry, rate, ceiling, capacity, slots, predictor, frames: 0, boundaries })
    }

    fn framing(&self) -> &'static dyn Framing {
        self.geometry.parameters.framing()
    }

    fn margins(&self) -> Margins {
        self.framing().margins(&self.geometry, self.slots.clone())
    }

    fn goal(&self) -> Goal {
        match self.rate {
            Rate::Budget(budget) => {
                let Margins { before, after } = self.margins();
                // To the shaders a budget of zero means that there is no limit. A budget of one
                // byte holds no record either, so it stands in for zero.
                Goal::Budget((budget.min(self.capacity) - before - after).max(1) as u32)
            }
            Rate::Quality(quality) => {
                Goal::Step(self.framing().equivalent_step(quantiser::step_of_quality(quality)))
            }
            Rate::Lossless => Goal::Lossless,
        }
    }

    pub fn job(&mut self) -> Job<'_> {
        let (goal, slots, start) = (self.goal(), self.slots.clone(), self.margins().before);
        match &mut self.predictor {
            Some(predictor) => predictor.job(goal, slots),
            None => Job { goal, slots, start, prediction: None },
        }
    }

    pub fn finish<'a>(&'a mut self, output: Output<'a>) -> CodedFrame<'a> {
        let (framing, slots, number) = (self.framing(), self.slots.clone(), self.frames);
        self.frames += 1;
        let Self { geometry, predictor, boundaries, .. } = self;
        boundaries.clear();
        let bytes = match predictor {
            Some(predictor) => predictor.finish(output, slots, boundaries),
            None => {
                let Output { frame: bytes, written, .. } = output;
                let bytes = framing.seal(geometry, Unsealed { bytes, slots, written, number });
                let next = |last| framing.next_boundary(geometry, bytes, last);
                boundaries.extend(std::iter::successors(next(None), |&last| next(Some(last))));
                bytes
            }
        };
        CodedFrame { bytes, geometry, boundaries }
    }
}

fn check_budget(geometry: &Geometry, budget: usize) -> Result<(), Error> {
    let minimum = geometry.parameters.framing().minimum_budget(geometry);
    if budget < minimum { Err(Error::BudgetTooSmall { budget, minimum }) } else { Ok(()) }
}
