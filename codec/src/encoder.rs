//! The encoder that callers use, whatever the back end.

use std::ops::Range;

use crate::backend::AnyEncoder;
use crate::geometry::Geometry;
use crate::job::{Goal, Job, Output, Setup};
use crate::quantiser;
use crate::still::History;
use crate::syntax::framing::{Framing, Margins, Unsealed, Written};
use crate::syntax::parameters::Version;
use crate::{Backend, CodedFrame, Error, Format, Layout, Parameters, PictureRef, Syntax};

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
    layout: Layout,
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
    history: Option<History>,
    /// How many frames have been made.
    frames: u64,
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
        Self::open(backend, &Parameters::with_syntax(syntax, format)?, layout, rate, false)
    }

    /// An encoder for one decoder that [confirms](Self::confirm) the frames that reach it whole.
    ///
    /// What that decoder is known to hold is not sent again, and the bytes that this frees refine
    /// still areas until they are exact. That takes budgets that can hold a block of 32x32 samples,
    /// at least now and then; 10 kB is enough for any. A new decoder needs a new encoder.
    pub fn for_stream(
        backend: &Backend,
        format: Format,
        layout: Layout,
        budget: usize,
    ) -> Result<Self, Error> {
        let parameters = Parameters { version: Version::Two, ..Parameters::new(format)? };
        Self::open(backend, &parameters, layout, Rate::Budget(budget), true)
    }

    fn open(
        backend: &Backend,
        parameters: &Parameters,
        layout: Layout,
        rate: Rate,
        stream: bool,
    ) -> Result<Self, Error> {
        let geometry = Geometry::new(parameters);
        layout.check(&parameters.format)?;
        let sequence = Sequence::new(geometry, rate, stream)?;
        let Sequence { ref geometry, capacity, .. } = sequence;
        let setup = Setup { geometry, layout, goal: sequence.goal(), stream, capacity };
        Ok(Self { backend: backend.encoder(&setup)?, sequence, layout })
    }

    /// The least budget for pictures of `format`, which must be valid. Such a frame is flat grey.
    pub fn minimum_budget(format: &Format) -> usize {
        Syntax::Ondine.minimum_budget(format)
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

    /// The number of the frame that a stream's encoder makes next, counted from 0.
    pub fn next_frame(&self) -> u64 {
        self.sequence.history.as_ref().map_or(0, History::frames)
    }

    /// Tells a stream's encoder that its decoder has decoded all of the frame with this number.
    /// Confirmations may be lost, late or repeated, but the decoder must never go back to an older frame.
    /// Pass on each one, since the exact blocks of a frame that is not confirmed are sent again.
    pub fn confirm(&mut self, frame: u64) {
        if let Some(history) = &mut self.sequence.history {
            history.confirm(frame);
        }
    }

    /// Whether a stream's decoder is known to hold the last picture exactly, so that nothing need be
    /// sent until the picture changes.
    pub fn settled(&self) -> bool {
        self.sequence.history.as_ref().is_some_and(History::settled)
    }

    /// What the last frame cost the GPU, on that back end.
    #[cfg(feature = "vulkan")]
    pub fn gpu_cost(&self) -> Option<crate::GpuCost> {
        let AnyEncoder::Gpu(encoder) = &self.backend else { return None };
        encoder.cost()
    }

    /// Codes a picture.
    pub fn encode(&mut self, picture: &PictureRef<'_>) -> Result<CodedFrame<'_>, Error> {
        if *picture.format() != self.parameters().format || picture.layout() != self.layout {
            return Err(Error::FormatChanged);
        }
        #[cfg(feature = "vulkan")]
        if let AnyEncoder::Gpu(encoder) = &self.backend {
            encoder.check_idle()?;
        }
        let output = self.backend.get().encode(picture, &self.sequence.job())?;
        Ok(self.sequence.finish(output))
    }
}

impl Sequence {
    fn new(geometry: Geometry, rate: Rate, stream: bool) -> Result<Self, Error> {
        let framing = geometry.parameters.framing();
        let (slots, ceiling) = match rate {
            Rate::Budget(budget) => {
                check_budget(&geometry, budget)?;
                (0..if stream { geometry.slots } else { geometry.tiles }, budget)
            }
            Rate::Quality(1..=100) => (0..geometry.tiles, usize::MAX),
            Rate::Quality(quality) => return Err(Error::Quality(quality)),
            Rate::Lossless => {
                framing.check_lossless()?;
                (geometry.blocks(), usize::MAX)
            }
        };
        let largest_record = |slot| framing.head_bytes() + geometry.max_payload_bytes(slot);
        let largest =
            framing.minimum_budget(&geometry) + slots.clone().map(largest_record).sum::<usize>();
        let capacity = largest.min(ceiling);
        let history = stream.then(|| History::new(&geometry, capacity));
        Ok(Self { geometry, rate, ceiling, capacity, slots, history, frames: 0 })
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
        let (goal, start) = (self.goal(), self.margins().before);
        let (goal, orders) = match (&mut self.history, goal) {
            (Some(history), Goal::Budget(budget)) => {
                let (orders, budget) = history.orders(budget);
                (Goal::Budget(budget), Some(orders))
            }
            _ => (goal, None),
        };
        Job { goal, slots: self.slots.clone(), start, orders }
    }

    pub fn finish<'a>(
        &'a mut self,
        Output { frame, written, statuses }: Output<'a>,
    ) -> CodedFrame<'a> {
        let Margins { after, .. } = self.margins();
        let (framing, number) = (self.framing(), self.frames);
        self.frames += 1;
        let (bytes, written) = match &mut self.history {
            Some(history) => {
                let bytes = history.record(frame, &written, statuses);
                let end = bytes.len() - after;
                (bytes, Written { end, ..written })
            }
            None => (frame, written),
        };
        let unsealed = Unsealed { bytes, slots: self.slots.clone(), written, number };
        CodedFrame { bytes: framing.seal(&self.geometry, unsealed), geometry: &self.geometry }
    }
}

fn check_budget(geometry: &Geometry, budget: usize) -> Result<(), Error> {
    let minimum = geometry.parameters.framing().minimum_budget(geometry);
    if budget < minimum { Err(Error::BudgetTooSmall { budget, minimum }) } else { Ok(()) }
}
