//! The encoder's passes, in the order that `software/` spells out.

use std::sync::Arc;

use ondine_shaders::layout::{AllocatePass, BlockPass, CHUNK_SLOTS, Plan, Sizes, Totals};
use ondine_shaders::{ALLOCATE, COUNT_BLOCKS, PACK_BLOCKS, READ_BACK, TABULATE};
use ondine_vulkan::{Buffer, Commands, HostMemory, Image, Memory, Pipeline, Recorder, Role};

use super::image::{Transfer, Work};
use super::import::Pixels;
use super::input::Input;
use super::layout::SampleLayout;
use super::prediction::PredictionPasses;
use super::readback::ReadbackBuffer;
use super::tiles::TilePasses;
use super::{Gpu, GpuCost, one_each};
use crate::job::{CodedMotion, EncodeBackend, Goal, Job, Output, Setup};
use crate::scale::Scaling;
use crate::syntax::framing::Written;
use crate::{Error, Format, Layout, Parameters, PictureRef};

/// The words that the allocate pass writes for the host.
const REPORT_WORDS: usize = 4;
/// More than the host adds after a frame's records, which is a run for each page of slots and a checksum.
const TRAILER_BYTES: usize = 256;

/// What only exact blocks need.
struct BlockPasses {
    count: Arc<Pipeline>,
    pack: Arc<Pipeline>,
}

/// Everything that a frame's commands use.
struct Passes {
    input: Input,
    tiles: Option<TilePasses>,
    blocks: Option<BlockPasses>,
    prediction: Option<PredictionPasses>,
    tabulate: Arc<Pipeline>,
    allocate: Arc<Pipeline>,
    totals: Buffer,
    chunk_sizes: Buffer,
    modes: Buffer,
    placements: Buffer,
    report: ReadbackBuffer,
    frame: ReadbackBuffer,
    /// Predicted frames often take a small part of their budget, so a pass copies just that. An
    /// independent frame fills its budget, and a plain transfer takes it.
    read_back: Option<Arc<Pipeline>>,
    plan: Plan,
    head_bytes: u32,
}

pub struct GpuEncoder {
    /// This field comes first so that it is dropped first, which waits for the work that uses the
    /// other fields.
    commands: Commands,
    passes: Passes,
    gpu: Gpu,
    parameters: Parameters,
    source: (Format, Layout),
    /// Whether a frame from images has been started and not finished.
    busy: bool,
    /// Set by the host, and cleared by the last command of such a frame.
    unfinished: Buffer,
}

impl GpuEncoder {
    pub fn new(gpu: &Gpu, setup: &Setup<'_>) -> Result<Self, Error> {
        let geometry = setup.geometry;
        let (depth, is_predicted) =
            (geometry.parameters.format.depth, geometry.parameters.is_predicted());
        let mut commands = gpu.commands(Role::Urgent)?;
        let lossless = setup.goal == Goal::Lossless;
        let tiles = (!lossless).then(|| TilePasses::new(gpu, geometry, &mut commands));
        let prediction = is_predicted.then(|| PredictionPasses::new(gpu, setup, &mut commands));
        let blocks = (lossless || is_predicted).then(|| {
            let variant =
                [(depth > 8).into(), geometry.planes_per_block() as u32, is_predicted.into()];
            let (count, pack) =
                (gpu.pipeline(&COUNT_BLOCKS, &variant)?, gpu.pipeline(&PACK_BLOCKS, &variant)?);
            Ok::<_, Error>(BlockPasses { count, pack })
        });

        let chunks = geometry.slots.div_ceil(CHUNK_SLOTS);
        let totals = gpu.buffer(size_of::<Totals>() + 4 * chunks, Memory::Device)?;
        let modes = gpu.buffer(8 * geometry.slots, Memory::Device)?;
        let placements = gpu.buffer(8 * geometry.slots, Memory::Device)?;
        let frame = match setup.goal {
            Goal::Budget(_) => ReadbackBuffer::copied(gpu, setup.capacity)?,
            Goal::Step(_) | Goal::Lossless => ReadbackBuffer::direct(gpu, setup.capacity)?,
        };
        let plan = Plan {
            totals: totals.address(),
            modes: modes.address(),
            placements: placements.address(),
            tiles: geometry.tiles as u32,
            slots: geometry.slots as u32,
        };
        let (parameters, samples) = (geometry.parameters, SampleLayout::new(geometry));
        let source = (&parameters.format, setup.layout);
        let read_back = is_predicted && matches!(setup.goal, Goal::Budget(_));
        let passes = Passes {
            input: Input::new(gpu, &mut commands, source, None, &parameters, samples)?,
            tiles: tiles.transpose()?,
            blocks: blocks.transpose()?,
            prediction: prediction.transpose()?,
            tabulate: gpu.pipeline(&TABULATE, &[])?,
            allocate: gpu.pipeline(&ALLOCATE, &[])?,
            totals,
            chunk_sizes: gpu.buffer(chunks * size_of::<Sizes>(), Memory::Device)?,
            modes,
            placements,
            report: ReadbackBuffer::copied(gpu, 4 * REPORT_WORDS)?,
            frame,
            read_back: read_back.then(|| gpu.pipeline(&READ_BACK, &[])).transpose()?,
            plan,
            head_bytes: geometry.parameters.framing().head_bytes() as u32,
        };
        Ok(Self {
            commands,
            passes,
            gpu: gpu.clone(),
            parameters,
            source: (parameters.format, setup.layout),
            busy: false,
            unfinished: gpu.buffer(4, Memory::Download)?,
        })
    }

    pub fn check_idle(&self) -> Result<(), Error> {
        if self.busy { Err(Error::Busy) } else { Ok(()) }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Takes pictures of this format from now on.
    pub fn set_source(&mut self, format: Format, scaling: Option<&Scaling>) -> Result<(), Error> {
        self.check_idle()?;
        let Self { gpu, commands, passes, parameters, source, .. } = self;
        let samples = passes.input.layout;
        passes.input =
            Input::new(gpu, commands, (&format, source.1), scaling, parameters, samples)?;
        source.0 = format;
        Ok(())
    }

    /// Codes a picture where it lies in `memory`, or uploads it if shaders cannot read it there.
    pub fn encode_in_place(
        &mut self,
        picture: &PictureRef<'_>,
        memory: &HostMemory,
        job: &Job<'_>,
    ) -> Result<Output<'_>, Error> {
        let plane = picture.planes()[0];
        let is_packed = picture.planes().len() == 1 && picture.layout() != Layout::Planar;
        // The shader reads whole words, and counts them in 32 bits.
        let is_readable = is_packed
            && Arc::ptr_eq(memory.device(), &self.gpu.device)
            && plane.stride.is_multiple_of(4)
            && u32::try_from(plane.bytes.len()).is_ok();
        match memory.address_of(plane.bytes).filter(|it| is_readable && it.is_multiple_of(4)) {
            // SAFETY: the picture's rows lie in that memory, which is borrowed until the work has ended.
            Some(address) => unsafe {
                self.run(Pixels::Mapped { address, stride: plane.stride }, job)
            },
            None => self.encode(picture, job),
        }
    }

    /// Codes a frame, and waits for it.
    ///
    /// # Safety
    ///
    /// `pixels` hold a picture of the source's format and layout until this returns.
    unsafe fn run(&mut self, pixels: Pixels<'_>, job: &Job<'_>) -> Result<Output<'_>, Error> {
        // SAFETY: the passes are borrowed until the run has ended, and the job is of the setup's kind.
        unsafe {
            self.passes.prepare(&self.gpu, job, pixels)?;
            self.commands.run(|recorder| self.passes.record(recorder, job, pixels))?;
        }
        let output = self.passes.collect(&self.gpu)?;
        // Only a faulty device reports an impossible size. The known-answer check runs this code on
        // such devices, so it must give an error and not panic.
        let end = match job.goal {
            Goal::Budget(budget) => job.start + budget as usize,
            Goal::Step(_) | Goal::Lossless => output.frame.len(),
        };
        if !(job.start..=end).contains(&output.written.end) {
            return Err(self.gpu.wrong_answer());
        }
        Ok(output)
    }

    /// # Safety
    ///
    /// As for [`Encoder::encode_image`](crate::Encoder::encode_image). The encoder is idle, and `job` is
    /// of the setup's kind. Foreign images were imported, and their work is submitted.
    pub unsafe fn start(
        &mut self,
        images: &[Image],
        are_foreign: bool,
        work: Work,
        job: &Job<'_>,
    ) -> Result<(), Error> {
        let (format, layout) = self.source;
        let transfer = Transfer::for_reading(images, &format)?;
        let has_layout = [transfer.layout, transfer.texel_layout()].contains(&layout);
        if !has_layout || transfer.depth != format.depth {
            return Err(transfer.mismatch().into());
        }
        let pixels = Pixels::Images { transfer: &transfer, are_foreign };
        self.unfinished.bytes_mut()[0] = 1;
        // SAFETY: nothing touches the passes while the encoder is busy, and the caller keeps the rest.
        unsafe {
            self.passes.prepare(&self.gpu, job, pixels)?;
            work.start(&self.gpu.device, &mut self.commands, |recorder| {
                self.passes.record(recorder, job, pixels);
                recorder.clear(&self.unfinished, 4);
                recorder.release_to_host();
            })?;
        }
        self.busy = true;
        Ok(())
    }

    pub fn finish(&mut self) -> Result<Output<'_>, Error> {
        self.commands.wait()?;
        if !self.busy || self.unfinished.bytes()[0] != 0 {
            return Err(Error::NotReady);
        }
        self.busy = false;
        self.passes.collect(&self.gpu)
    }

    pub fn cost(&self) -> Option<GpuCost> {
        Some(GpuCost {
            timings: self.commands.timings().ok()?,
            memory_bytes: self.passes.memory_bytes(),
        })
    }

    /// Drops a frame whose commands never ran, and so changed nothing.
    pub fn forget(&mut self) {
        self.busy = false;
    }
}

impl EncodeBackend for GpuEncoder {
    fn encode(&mut self, picture: &PictureRef<'_>, job: &Job<'_>) -> Result<Output<'_>, Error> {
        self.passes.input.upload(picture);
        // SAFETY: the picture has just been uploaded.
        unsafe { self.run(Pixels::Uploaded, job) }
    }
}

impl Passes {
    /// # Safety
    ///
    /// The last frame's work has ended, and any images are described truly.
    unsafe fn prepare(
        &mut self,
        gpu: &Gpu,
        job: &Job<'_>,
        pixels: Pixels<'_>,
    ) -> Result<(), Error> {
        // The host has written the last frame's header and checksum there.
        self.frame.release()?;
        // SAFETY: these are the caller's promises.
        unsafe { self.input.prepare(gpu, pixels) }?;
        let predicted = self.prediction.as_mut().zip(job.prediction.as_ref());
        predicted.map_or(Ok(()), |(passes, prediction)| passes.prepare(gpu, prediction))
    }

    /// # Safety
    ///
    /// `self` outlives the work and is left alone until then, and `job` is of the setup's kind and has
    /// been prepared with `pixels`, which outlive the work too.
    unsafe fn record(&self, recorder: &mut Recorder<'_>, job: &Job<'_>, pixels: Pixels<'_>) {
        let (plan, frame) = (self.plan, self.frame.address());
        let predicted = self.prediction.as_ref().zip(job.prediction.as_ref());
        let orders = predicted.and_then(|(passes, it)| Some((passes, it.orders.as_ref()?)));
        let is_trial = orders.is_some() && matches!(job.goal, Goal::Step(_));
        let budget = if let Goal::Budget(budget) = job.goal { budget } else { 0 };
        let source = predicted.map_or_else(|| self.input.exact(), |(passes, it)| passes.source(it));
        let tiles = self.tiles.as_ref().map(|tiles| (tiles, tiles.constants(job, plan, frame)));
        let blocks = self.blocks.as_ref().filter(|_| predicted.is_none() || orders.is_some());
        let each_block = one_each((plan.slots - plan.tiles) as usize);
        let block_pass = BlockPass {
            plan,
            samples: source.address(),
            frame,
            planes: self.input.layout.planes,
            format: self.input.layout.format,
            ..BlockPass::default()
        };
        let block_pass =
            predicted.map_or(block_pass, |(passes, it)| passes.block_pass(it, block_pass));

        // SAFETY: every address is of a buffer in `self`, sized from the same geometry as the
        // constants. The frame's records end within the budget, or within the largest that they can
        // be, and the frame buffer holds whichever applies.
        unsafe {
            recorder.clear(&self.totals, self.totals.size());
            if self.blocks.is_some() && blocks.is_none() {
                // The blocks still have the modes of the last frame that had orders.
                recorder.independent().clear(&self.modes, self.modes.size());
            }
            let has_imported = self.input.record(recorder, pixels, source);
            if let Some((passes, prediction)) = predicted {
                passes.predict(recorder, prediction, &plan);
            }
            if let Some(blocks) = blocks {
                recorder.dispatch("count blocks", &blocks.count, &block_pass, each_block);
            }
            if let Some((passes, orders)) = orders.filter(|_| !is_trial) {
                passes.resolve(recorder, orders, plan, is_trial);
            }
            if let Some((tiles, constants)) = &tiles {
                if let Some((passes, prediction)) = predicted {
                    passes.subtract(recorder, prediction);
                    tiles.transform.forward(recorder, &passes.compensator.residual);
                } else {
                    // The transform does not touch the totals, so it need not wait for their clearing.
                    if !has_imported {
                        recorder.independent();
                    }
                    tiles.transform.forward(recorder, self.input.wavelet());
                }
                if budget > 0 || is_trial {
                    tiles.survey(recorder, constants);
                }
                if let Some((passes, orders)) = orders.filter(|_| is_trial) {
                    passes.resolve(recorder, orders, plan, is_trial);
                }
                tiles.count(recorder, constants);
            }

            self.allocate(recorder, job, budget);
            if let Some((tiles, constants)) = &tiles {
                tiles.pack(recorder, constants);
            }
            if let Some(blocks) = blocks {
                // Tiles and blocks have bytes of their own in the frame.
                if tiles.is_some() {
                    recorder.independent();
                }
                recorder.dispatch("pack blocks", &blocks.pack, &block_pass, each_block);
            }

            // The copies to the host and the rebuilding of the picture share no buffer.
            self.report.record(recorder, usize::MAX);
            let most = job.start + budget as usize;
            match &self.read_back {
                Some(pass) => self.frame.record_written(recorder, pass, &self.report, most),
                None => self.frame.record_beside(recorder, most),
            }
            if let Some((passes, _)) = orders {
                passes.read_back(recorder);
            }
            if let Some((passes, prediction)) = predicted.filter(|(_, it)| it.is_kept) {
                if let Some((tiles, _)) = &tiles {
                    tiles.transform.inverse(recorder.independent(), &passes.compensator.residual);
                }
                passes.reconstruct(recorder, prediction, tiles.is_some());
            }
        }
    }

    /// Gives each record its place, within `budget` unless that is zero.
    ///
    /// # Safety
    ///
    /// As for [`Self::record`].
    unsafe fn allocate(&self, recorder: &mut Recorder<'_>, job: &Job<'_>, budget: u32) {
        let constants = AllocatePass {
            plan: self.plan,
            chunk_sizes: self.chunk_sizes.address(),
            frame: self.frame.address(),
            written: self.report.address(),
            first_slot: job.slots.start as u32,
            end_slot: job.slots.end as u32,
            start: job.start as u32,
            budget,
            fixed_step: if let Goal::Step(step) = job.goal { step.into() } else { 0 },
            head_bytes: self.head_bytes,
        };
        let each_chunk = [job.slots.len().div_ceil(CHUNK_SLOTS) as u32, 1, 1];
        // SAFETY: as in `record`.
        unsafe {
            recorder.dispatch("tabulate", &self.tabulate, &constants, each_chunk);
            recorder.dispatch("allocate", &self.allocate, &constants, each_chunk);
        }
    }

    /// What the work wrote, once it has ended.
    fn collect(&mut self, gpu: &Gpu) -> Result<Output<'_>, Error> {
        let [end, steps, spare, verdict]: [u32; REPORT_WORDS] =
            *bytemuck::from_bytes(self.report.fetch(4 * REPORT_WORDS)?);
        let written =
            Written { end: end as usize, steps: (steps as u16).to_le_bytes(), spare: spare != 0 };
        let (motion, statuses) = match &mut self.prediction {
            Some(passes) => {
                passes.fetch()?;
                (
                    passes.motion.collect(verdict).ok_or_else(|| gpu.wrong_answer())?,
                    passes.statuses(),
                )
            }
            None => (CodedMotion::NONE, &[][..]),
        };
        let frame = self.frame.fetch(written.end.saturating_add(TRAILER_BYTES))?;
        Ok(Output { frame, written, motion, statuses })
    }

    fn memory_bytes(&self) -> usize {
        let buffers = [&self.totals, &self.chunk_sizes, &self.modes, &self.placements];
        self.input.memory_bytes()
            + self.tiles.as_ref().map_or(0, TilePasses::memory_bytes)
            + self.prediction.as_ref().map_or(0, PredictionPasses::memory_bytes)
            + self.report.memory_bytes()
            + self.frame.memory_bytes()
            + buffers.map(Buffer::size).iter().sum::<usize>()
    }
}
