//! The encoder that callers use, whatever the back end.

use std::ops::Range;

use crate::backend::{EncodeBackend, Goal, Job, Output, Setup};
use crate::geometry::Geometry;
use crate::still::History;
use crate::syntax::frame::{self, CHECKSUM_BYTES, HEADER_BYTES};
use crate::syntax::record::{HEAD_BYTES, empty_runs};
use crate::{Backend, CodedFrame, Error, Format, Layout, Parameters, PictureRef, Syntax, pyrowave};

/// How many bytes a frame gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// At most this many, everything included, and nearly all of them if the picture can use them.
    Budget(usize),
    /// As many as this quality takes, from 1 to 100. Eight more halves the quantiser's step.
    Quality(u8),
    /// As many as the very samples take.
    Lossless,
}

impl Rate {
    /// A quality that keeps every plane of games, desktops and photographs above 40 dB.
    pub const DEFAULT_QUALITY: u8 = 60;

    pub(crate) const fn step_of_quality(quality: u8) -> u8 {
        140 - quality
    }
}

/// Turns pictures of one format and layout into frames.
pub struct Encoder {
    pub(crate) backend: Box<dyn EncodeBackend>,
    pub(crate) framing: Framing,
    layout: Layout,
}

/// Everything about a frame that lies outside the back end's job.
pub(crate) struct Framing {
    geometry: Geometry,
    rate: Rate,
    /// The budget that the encoder was made with.
    ceiling: usize,
    capacity: usize,
    /// The slots that frames can use. The others are always empty.
    slots: Range<usize>,
    history: Option<History>,
    /// How many PyroWave frames have been made.
    sequence: u64,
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

    /// The same in either syntax. PyroWave's has [limits](pyrowave::Limit) of its own.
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
        Self::open(backend, &Parameters::new(format)?, layout, Rate::Budget(budget), true)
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
        let framing = Framing::new(geometry, rate, stream)?;
        let Framing { ref geometry, capacity, .. } = framing;
        let setup = Setup { geometry, layout, goal: framing.goal(), stream, capacity };
        Ok(Self { backend: backend.encoder(&setup)?, framing, layout })
    }

    /// The least budget for pictures of `format`, which must be valid. Such a frame is flat grey.
    pub fn minimum_budget(format: &Format) -> usize {
        Syntax::Ondine.minimum_budget(format)
    }

    /// What a decoder needs to know about the stream.
    pub fn parameters(&self) -> &Parameters {
        &self.framing.geometry.parameters
    }

    /// Changes the budget of an encoder that was made with one, up to that first budget.
    pub fn set_budget(&mut self, budget: usize) -> Result<(), Error> {
        let Rate::Budget(current) = &mut self.framing.rate else { return Err(Error::NoBudget) };
        check_budget(&self.framing.geometry, budget)?;
        *current = budget.min(self.framing.ceiling);
        Ok(())
    }

    /// The number of the frame that a stream's encoder makes next, counted from 0.
    pub fn next_frame(&self) -> u64 {
        self.framing.history.as_ref().map_or(0, History::frames)
    }

    /// Tells a stream's encoder that its decoder has decoded all of the frame with this number.
    /// Confirmations may be lost, late or repeated, but the decoder must never go back to an older frame.
    /// Pass on each one, since the exact blocks of a frame that is not confirmed are sent again.
    pub fn confirm(&mut self, frame: u64) {
        if let Some(history) = &mut self.framing.history {
            history.confirm(frame);
        }
    }

    /// Whether a stream's decoder is known to hold the last picture exactly, so that nothing need be
    /// sent until the picture changes.
    pub fn settled(&self) -> bool {
        self.framing.history.as_ref().is_some_and(History::settled)
    }

    /// What the last frame cost the GPU, on that back end.
    #[cfg(feature = "vulkan")]
    pub fn gpu_cost(&self) -> Option<crate::GpuCost> {
        self.backend.gpu_cost()
    }

    /// Codes a picture.
    pub fn encode(&mut self, picture: &PictureRef<'_>) -> Result<CodedFrame<'_>, Error> {
        if *picture.format() != self.parameters().format || picture.layout() != self.layout {
            return Err(Error::FormatChanged);
        }
        #[cfg(feature = "vulkan")]
        self.backend.gpu().map_or(Ok(()), |gpu| gpu.check_idle())?;
        let output = self.backend.encode(picture, &self.framing.job())?;
        Ok(self.framing.finish(output))
    }
}

impl Framing {
    fn new(geometry: Geometry, rate: Rate, stream: bool) -> Result<Self, Error> {
        let (slots, ceiling) = match rate {
            Rate::Budget(budget) => {
                check_budget(&geometry, budget)?;
                (0..if stream { geometry.slots } else { geometry.tiles }, budget)
            }
            Rate::Quality(1..=100) => (0..geometry.tiles, usize::MAX),
            Rate::Quality(quality) => return Err(Error::Quality(quality)),
            Rate::Lossless if geometry.parameters.syntax == Syntax::PyroWave => {
                return Err(pyrowave::Limit::Lossless.into());
            }
            Rate::Lossless => (geometry.blocks(), usize::MAX),
        };
        let largest_record = |slot| HEAD_BYTES + geometry.max_payload_bytes(slot);
        let largest = minimum_budget(&geometry) + slots.clone().map(largest_record).sum::<usize>();
        let capacity = largest.min(ceiling);
        let history = stream.then(|| History::new(&geometry, capacity));
        Ok(Self { geometry, rate, ceiling, capacity, slots, history, sequence: 0 })
    }

    /// The bytes of a frame before the back end's job, and after it.
    fn margins(&self) -> (usize, usize) {
        match self.geometry.parameters.syntax {
            Syntax::Ondine => (
                HEADER_BYTES + run_bytes(0..self.slots.start),
                run_bytes(self.slots.end..self.geometry.slots) + CHECKSUM_BYTES,
            ),
            Syntax::PyroWave => (pyrowave::header::BYTES, 0),
        }
    }

    fn goal(&self) -> Goal {
        match self.rate {
            Rate::Budget(budget) => {
                let (head, tail) = self.margins();
                // Passes take a budget of zero for none at all, and one byte holds no record either.
                Goal::Budget((budget.min(self.capacity) - head - tail).max(1) as u32)
            }
            // PyroWave rebuilds half a step up, so it takes a finer step to be as good.
            Rate::Quality(quality) if self.geometry.parameters.syntax == Syntax::PyroWave => {
                Goal::Step(Rate::step_of_quality(quality) - 3)
            }
            Rate::Quality(quality) => Goal::Step(Rate::step_of_quality(quality)),
            Rate::Lossless => Goal::Lossless,
        }
    }

    pub fn job(&mut self) -> Job<'_> {
        let (goal, (start, _)) = (self.goal(), self.margins());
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
        Output { frame, written, outcomes }: Output<'a>,
    ) -> CodedFrame<'a> {
        if self.geometry.parameters.syntax == Syntax::PyroWave {
            let bytes = &mut frame[..written.end];
            pyrowave::frame::seal(bytes, &self.geometry.parameters.format, self.sequence);
            self.sequence += 1;
            return CodedFrame { bytes, geometry: &self.geometry };
        }
        let bytes = match &mut self.history {
            Some(history) => history.record(frame, &written, outcomes),
            None => {
                write_runs(frame, HEADER_BYTES, 0..self.slots.start);
                let end = write_runs(frame, written.end, self.slots.end..self.geometry.slots);
                &mut frame[..end + CHECKSUM_BYTES]
            }
        };
        frame::seal(bytes, &self.geometry.parameters, written.steps);
        CodedFrame { bytes, geometry: &self.geometry }
    }
}

fn run_bytes(slots: Range<usize>) -> usize {
    HEAD_BYTES * empty_runs(slots).count()
}

/// Leaves `slots` empty from byte `start` on, and returns where that ends.
fn write_runs(frame: &mut [u8], start: usize, slots: Range<usize>) -> usize {
    empty_runs(slots).fold(start, |offset, head| {
        frame[offset..][..HEAD_BYTES].copy_from_slice(&head);
        offset + HEAD_BYTES
    })
}

pub(crate) fn minimum_budget(geometry: &Geometry) -> usize {
    if geometry.parameters.syntax == Syntax::PyroWave {
        return pyrowave::header::BYTES;
    }
    HEADER_BYTES + run_bytes(0..geometry.tiles) + run_bytes(geometry.blocks()) + CHECKSUM_BYTES
}

fn check_budget(geometry: &Geometry, budget: usize) -> Result<(), Error> {
    let minimum = minimum_budget(geometry);
    if budget < minimum { Err(Error::BudgetTooSmall { budget, minimum }) } else { Ok(()) }
}
