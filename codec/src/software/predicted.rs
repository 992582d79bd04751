//! The order of work for a frame of version 2.
//!
//! What is left after prediction is a picture in its own right, the *residual*. The kernels and the
//! decoder of independent frames code it and rebuild it, with [`Geometry::residual`].

use super::{Kernels, count, resolve, survey};
use crate::geometry::{Geometry, MAX_MOTION_BYTES};
use crate::job::{BlockStatus, CodedMotion, EncodeBackend, Goal, Job, Orders, Output, Prediction};
use crate::motion::coding::{self, Differences};
use crate::motion::mode::Choice;
use crate::motion::search::Settings;
use crate::motion::{BlockMode, Field, Motion, Totals, Verdict};
use crate::rate::{Mode, Placement, RUNGS, Request, Survey, allocate};
use crate::slots::{Entry, Slots};
use crate::syntax::framing::Written;
use crate::{Error, PictureRef};

/// The work on pictures around the residual. Slices named `blocks` or `statuses` start at the first
/// exact block. Each `field` is the one that [`Self::compensate`] was given.
pub trait PredictionKernels: Send {
    /// The kernels that code the residual.
    type Wavelet: Kernels;

    /// Starts a frame, by storing its source in the buffer `target`.
    fn load(&mut self, picture: &PictureRef<'_>, target: usize);
    /// Runs the passes of [`search`](crate::motion::search). `last` is the last search's field.
    fn search(
        &mut self,
        reference: usize,
        settings: &Settings,
        last: &Field,
        choices: &mut Field<Choice>,
    );
    /// Writes a motion tile's payload, and returns its size. Some of the differences are not zero.
    fn pack_motion(&mut self, differences: &Differences, payload: &mut [u8]) -> usize;
    /// Makes the prediction from a buffer, or else mid-grey.
    fn compensate(&mut self, reference: Option<(usize, &Field)>);
    /// Finds each block's status.
    fn compare_blocks(
        &mut self,
        orders: &Orders<'_>,
        field: Option<&Field>,
        statuses: &mut [BlockStatus],
    );
    /// Fills in the size of each [`Mode::Offer`], which is coded alone, and of each [`Mode::Block`]. That
    /// stays partial, unless there is a `field` and it takes fewer bytes as a difference.
    fn count_blocks(&mut self, field: Option<&Field>, blocks: &mut [Mode]);
    /// Has `wavelet` transform the residual, which is mid-grey in copied blocks and in those that are
    /// [exact](Mode::is_exact).
    fn transform_residual(
        &mut self,
        wavelet: &mut Self::Wavelet,
        field: Option<&Field>,
        blocks: &[Mode],
    );
    /// Writes the payloads of exact blocks, and no other byte of `frame`.
    fn pack_blocks(&mut self, field: Option<&Field>, placements: &[Placement], frame: &mut [u8]);
    /// Stores what a decoder makes of the frame. With no `tiles`, the residual is mid-grey everywhere.
    fn reconstruct(
        &mut self,
        tiles: Option<&Slots<'_>>,
        field: Option<&Field>,
        blocks: &[Mode],
    ) -> Result<(), Error>;
}

/// One frame's motion, from the search to the payloads.
struct MotionCoder {
    choices: Field<Choice>,
    /// What the last search came to, whatever its verdict.
    searched: Field,
    still: Field,
    sizes: Vec<u32>,
    payloads: Vec<u8>,
}

impl MotionCoder {
    fn new(geometry: &Geometry) -> Self {
        let format = &geometry.parameters.format;
        let mut still = Field::new(format);
        still.cells.fill(Motion::STILL);
        Self {
            choices: Field::new(format),
            searched: Field::new(format),
            still,
            sizes: vec![0; geometry.motion_tiles],
            payloads: vec![0; geometry.motion_tiles * MAX_MOTION_BYTES],
        }
    }

    /// Finds and codes the motion. Returns the verdict, and the bytes that the frame spends on motion.
    fn code(
        &mut self,
        kernels: &mut impl PredictionKernels,
        prediction: &Prediction<'_>,
    ) -> (Verdict, u32) {
        let Some(reference) = prediction.reference else { return (Verdict::Alone, 0) };
        let Self { choices, searched, sizes, payloads, .. } = self;
        kernels.search(reference, &prediction.search, searched, choices);
        let mut totals = Totals { blocks: choices.cells.len() as u32, ..Totals::default() };
        for choice in &choices.cells {
            totals.gain += choice.gain;
            totals.copies += u32::from(choice.motion.mode == BlockMode::Copy);
        }
        for (tile, payload) in payloads.chunks_mut(MAX_MOTION_BYTES).enumerate() {
            let differences = coding::quantise(choices, &prediction.search, tile, searched);
            sizes[tile] = 0;
            if differences.as_flattened().iter().fold(0, |any, &value| any | value) != 0 {
                sizes[tile] = kernels.pack_motion(&differences, payload) as u32;
                totals.bytes += sizes[tile] + resolve::HEADS;
            }
        }
        let verdict = totals.verdict(prediction.motion_room);
        (verdict, if verdict == Verdict::Searched { totals.bytes } else { 0 })
    }

    fn field(&self, verdict: Verdict) -> Option<&Field> {
        match verdict {
            Verdict::Alone => None,
            Verdict::Searched => Some(&self.searched),
            Verdict::Still => Some(&self.still),
        }
    }
}

/// An encoder of frames of version 2.
pub struct PredictedEncoder<P: PredictionKernels> {
    kernels: P,
    /// A lossless encoder has none.
    wavelet: Option<P::Wavelet>,
    geometry: Geometry,
    motion: MotionCoder,
    modes: Vec<Mode>,
    /// An empty mode for each block.
    no_blocks: Vec<Mode>,
    statuses: Vec<BlockStatus>,
    placements: Vec<Placement>,
    entries: Vec<Entry>,
    frame: Vec<u8>,
}

impl<P: PredictionKernels> PredictedEncoder<P> {
    pub fn new(
        kernels: P,
        wavelet: Option<P::Wavelet>,
        geometry: &Geometry,
        capacity: usize,
    ) -> Self {
        Self {
            kernels,
            wavelet,
            geometry: geometry.clone(),
            motion: MotionCoder::new(geometry),
            modes: vec![Mode::Empty; geometry.slots],
            no_blocks: vec![Mode::Empty; geometry.blocks().len()],
            statuses: vec![BlockStatus::default(); geometry.blocks().len()],
            placements: Vec::with_capacity(geometry.slots),
            entries: vec![Entry::default(); geometry.tiles],
            frame: vec![0; capacity],
        }
    }
}

impl<P: PredictionKernels> EncodeBackend for PredictedEncoder<P> {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error> {
        let Self { kernels, geometry, motion, modes, statuses, placements, frame, .. } = self;
        let prediction =
            job.prediction.expect("every job of a predicting encoder has a prediction");
        kernels.load(picture, prediction.target);
        let (verdict, motion_bytes) = motion.code(kernels, &prediction);
        let field = motion.field(verdict);
        kernels.compensate(prediction.reference.zip(field));

        let (tiles, blocks) = modes.split_at_mut(geometry.tiles);
        let is_trial = matches!(job.goal, Goal::Step(_)) && prediction.orders.is_some();
        let mut taken = motion_bytes;
        blocks.fill(Mode::Empty);
        if let Some(orders) = &prediction.orders {
            kernels.compare_blocks(orders, field, statuses);
            for ((mode, &order), &status) in blocks.iter_mut().zip(orders.blocks).zip(&*statuses) {
                *mode = resolve::wanted(order, status);
            }
            kernels.count_blocks(field, blocks);
            if !is_trial {
                taken = resolve::updates(orders, statuses, motion_bytes, blocks);
            }
        }

        let mut request = Request {
            slots: job.slots.clone(),
            start: job.start,
            ladder: [0; RUNGS],
            budget: None,
        };
        let (mut spare, mut tile_payloads) = (false, 0);
        let mut written;
        if let Some(wavelet) = &mut self.wavelet {
            kernels.transform_residual(
                wavelet,
                field,
                if is_trial { &self.no_blocks } else { blocks },
            );
            if let Goal::Budget(budget) = job.goal {
                let sizes = survey(wavelet).sizes();
                if let Some(orders) = &prediction.orders {
                    let granted;
                    (granted, spare) = resolve::offers(orders, taken, &sizes, blocks);
                    taken += granted;
                }
                request.ladder = Survey::ladder(&sizes, budget - taken);
                request.budget = Some(budget - motion_bytes);
                count(wavelet, &request.ladder, tiles);
            } else if let Goal::Step(step) = job.goal {
                request.ladder = [step; RUNGS];
                let is_lossless = prediction.orders.is_some_and(|orders| {
                    resolve::trial(&orders, survey(wavelet).sizes()[usize::from(step)], blocks)
                });
                match is_lossless {
                    true => tiles.fill(Mode::Empty),
                    false => count(wavelet, &[step], tiles),
                }
            }
            written = allocate(geometry, &request, modes, placements, frame);
            tile_payloads = placements.partition_point(|it| (it.slot as usize) < geometry.tiles);
            // Only exact blocks are packed from the picture, and the residual has none.
            wavelet.pack(picture, &placements[..tile_payloads], frame);
        } else {
            written = allocate(geometry, &request, modes, placements, frame);
        }
        written = Written { spare, ..written };
        let (tile_payloads, block_payloads) = placements.split_at(tile_payloads);
        kernels.pack_blocks(field, block_payloads, frame);

        if prediction.is_kept {
            self.entries.fill(Entry::default());
            for &Placement { slot, offset, bytes, step } in tile_payloads {
                self.entries[slot as usize] = Entry { offset, bytes, step, present: 1 };
            }
            let tiles = Slots { entries: &self.entries, data: frame };
            let tiles = (!tile_payloads.is_empty()).then_some(&tiles);
            kernels.reconstruct(tiles, field, &modes[geometry.blocks()])?;
        }
        let motion = CodedMotion { verdict, sizes: &motion.sizes, payloads: &motion.payloads };
        Ok(Output { frame, written, motion, statuses })
    }
}
