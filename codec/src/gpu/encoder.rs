//! The encoder's passes, in the order that `software.rs` spells out.

use std::sync::Arc;

use ondine_shaders::layout::{
    AllocatePass, BlockPass, CHUNK_SLOTS, Plan, SURVEY_TILES, Sizes, TilePass, TileStats, Totals,
};
use ondine_shaders::{ALLOCATE, COUNT_BLOCKS, PACK_BLOCKS, SURVEY, TABULATE};
use ondine_vulkan::ash::vk;
use ondine_vulkan::{Buffer, Commands, Image, Memory, Pipeline, Recorder, Role};

use super::image::{Transfer, Work};
use super::input::Input;
use super::readback::ReadbackBuffer;
use super::tile_coder::TileCoder;
use super::transform::{Direction, Transform};
use super::{Gpu, GpuCost, one_each};
use crate::job::{CodedMotion, EncodeBackend, Goal, Job, Output, Setup};
use crate::rate::RUNGS;
use crate::software::resolve::AMPLE_STEP;
use crate::syntax::framing::Written;
use crate::{Error, Format, Layout, PictureRef};

/// The words that the allocate pass leaves before the statuses.
const REPORT_WORDS: usize = 4;

/// What only wavelet frames need.
struct TilePasses {
    transform: Transform,
    stats: Buffer,
    step_table: Option<Buffer>,
    survey: Arc<Pipeline>,
    count: Arc<Pipeline>,
    pack: Arc<Pipeline>,
}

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
    tabulate: Arc<Pipeline>,
    allocate: Arc<Pipeline>,
    totals: Buffer,
    chunk_sizes: Buffer,
    modes: Buffer,
    placements: Buffer,
    orders: Buffer,
    /// What the allocate pass wrote, then each slot's status.
    report: ReadbackBuffer,
    frame: ReadbackBuffer,
    /// The fields that are the same for every frame. The others are filled in as a frame is
    /// recorded.
    plan: Plan,
    depth: u32,
    head_bytes: u32,
    /// Whether no frame has been coded yet.
    fresh: bool,
}

pub struct GpuEncoder {
    /// This field comes first so that it is dropped first, which waits for the work that uses the
    /// other fields.
    commands: Commands,
    passes: Passes,
    gpu: Gpu,
    source: (Format, Layout),
    /// Whether a frame from images has been started and not finished.
    busy: bool,
    /// Set by the host, and cleared by the last command of such a frame.
    unfinished: Buffer,
}

impl GpuEncoder {
    pub fn new(gpu: &Gpu, setup: &Setup<'_>) -> Result<Self, Error> {
        let mut commands = gpu.commands(Role::Urgent)?;
        let geometry = setup.geometry;
        let depth = geometry.parameters.format.depth;
        let lossless = setup.goal == Goal::Lossless;
        let coder = TileCoder::of(geometry.parameters.syntax);
        let tiles = (!lossless).then(|| {
            Ok::<_, Error>(TilePasses {
                transform: Transform::new(gpu, geometry, Direction::Forward, &mut commands)?,
                stats: gpu.buffer(geometry.tiles * size_of::<TileStats>(), Memory::Device)?,
                step_table: gpu.table(&(coder.encoder_steps)(geometry), &mut commands)?,
                survey: gpu
                    .pipeline(&SURVEY, &[geometry.parameters.framing().size_model() as u32])?,
                count: gpu.pipeline(coder.count, &[])?,
                pack: gpu.pipeline(coder.pack, &[])?,
            })
        });
        let blocks = (lossless || setup.has_orders).then(|| {
            let variant = [(depth > 8).into(), geometry.planes_per_block() as u32];
            let (count, pack) =
                (gpu.pipeline(&COUNT_BLOCKS, &variant)?, gpu.pipeline(&PACK_BLOCKS, &variant)?);
            Ok::<_, Error>(BlockPasses { count, pack })
        });

        let chunks = geometry.slots.div_ceil(CHUNK_SLOTS);
        let totals = gpu.buffer(size_of::<Totals>() + 4 * chunks, Memory::Device)?;
        let modes = gpu.buffer(8 * geometry.slots, Memory::Device)?;
        let placements = gpu.buffer(8 * geometry.slots, Memory::Device)?;
        let orders = gpu.buffer(4 * geometry.slots, Memory::Upload)?;
        let statuses = if setup.has_orders { geometry.slots } else { 0 };
        let report = ReadbackBuffer::copied(gpu, 4 * (REPORT_WORDS + statuses))?;
        let frame = match setup.goal {
            Goal::Budget(_) => ReadbackBuffer::copied(gpu, setup.capacity)?,
            Goal::Step(_) | Goal::Lossless => ReadbackBuffer::direct(gpu, setup.capacity)?,
        };
        let plan = Plan {
            totals: totals.address(),
            modes: modes.address(),
            placements: placements.address(),
            orders: orders.address(),
            statuses: report.address() + 4 * REPORT_WORDS as u64,
            has_orders: setup.has_orders.into(),
            update_room: 0,
            tiles: geometry.tiles as u32,
            slots: geometry.slots as u32,
        };
        let passes = Passes {
            input: Input::new(gpu, setup)?,
            tiles: tiles.transpose()?,
            blocks: blocks.transpose()?,
            tabulate: gpu.pipeline(&TABULATE, &[])?,
            allocate: gpu.pipeline(&ALLOCATE, &[])?,
            totals,
            chunk_sizes: gpu.buffer(chunks * size_of::<Sizes>(), Memory::Device)?,
            modes,
            placements,
            orders,
            report,
            frame,
            plan,
            depth: depth.into(),
            head_bytes: geometry.parameters.framing().head_bytes() as u32,
            fresh: true,
        };
        Ok(Self {
            commands,
            passes,
            gpu: gpu.clone(),
            source: (geometry.parameters.format, setup.layout),
            busy: false,
            unfinished: gpu.buffer(4, Memory::Download)?,
        })
    }

    pub fn check_idle(&self) -> Result<(), Error> {
        if self.busy { Err(Error::Busy) } else { Ok(()) }
    }

    /// # Safety
    ///
    /// As for [`Encoder::encode_image`](crate::Encoder::encode_image). The encoder is idle, and `job` is
    /// of the setup's kind.
    pub unsafe fn start(
        &mut self,
        images: &[Image],
        work: Work,
        job: &Job<'_>,
    ) -> Result<(), Error> {
        let (format, layout) = self.source;
        let transfer = Transfer::new(images, &format, vk::ImageUsageFlags::TRANSFER_SRC)?;
        if (transfer.layout, transfer.depth) != (layout, format.depth) {
            return Err(transfer.mismatch().into());
        }
        self.passes.input.prepare(&self.gpu, &transfer)?;
        self.unfinished.bytes_mut()[0] = 1;
        // SAFETY: nothing touches the passes while the encoder is busy, and the caller keeps the rest.
        unsafe {
            work.start(&self.gpu.device, &mut self.commands, |recorder| {
                self.passes.record(recorder, job, Some(&transfer));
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
        Ok(self.passes.collect())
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
        // SAFETY: the passes are borrowed until the run has ended, and the job is of the setup's kind.
        self.commands.run(|recorder| unsafe { self.passes.record(recorder, job, None) })?;
        let output = self.passes.collect();
        // Only a faulty device reports an impossible size. The known-answer check runs this code on
        // such devices, so it must give an error and not panic.
        match job.goal {
            Goal::Budget(budget)
                if !(job.start..=job.start + budget as usize).contains(&output.written.end) =>
            {
                Err(self.gpu.wrong_answer())
            }
            _ => Ok(output),
        }
    }
}

impl Passes {
    /// # Safety
    ///
    /// `self` outlives the work and is left alone until then, and `job` is of the setup's kind.
    /// Any images are as [`Input::record`] needs them.
    unsafe fn record(
        &self,
        recorder: &mut Recorder<'_>,
        job: &Job<'_>,
        images: Option<&Transfer<'_>>,
    ) {
        let (update_room, block_room) = (0, 0);
        let plan = Plan { update_room, ..self.plan };
        let (budget, rungs, fixed_step) = match job.goal {
            Goal::Budget(budget) => (budget, RUNGS as u32, 0),
            Goal::Step(step) => (0, 1, step.into()),
            Goal::Lossless => (0, 0, 0),
        };
        let frame = self.frame.address();
        let (each_tile, each_block) =
            (one_each(plan.tiles as usize), one_each((plan.slots - plan.tiles) as usize));
        let each_chunk = [job.slots.len().div_ceil(CHUNK_SLOTS) as u32, 1, 1];
        let surveys = [plan.tiles.div_ceil(SURVEY_TILES as u32), 1, 1];
        let tiles = self.tiles.as_ref().map(|passes| {
            let (tiles, coefficients) =
                (passes.transform.tiles.address(), passes.transform.coefficients.address());
            (
                passes,
                TilePass {
                    plan,
                    tiles,
                    coefficients,
                    stats: passes.stats.address(),
                    frame,
                    step_table: passes.step_table.as_ref().map_or(0, Buffer::address),
                    rungs,
                    fixed_step,
                    budget,
                    block_room,
                    ample_step: AMPLE_STEP.into(),
                    unused: 0,
                },
            )
        });
        let block_pass = BlockPass {
            plan,
            samples: self.input.exact().address(),
            earlier: self.input.earlier().address(),
            frame,
            planes: self.input.layout.planes,
            depth: self.depth,
            fresh: self.fresh.into(),
            unused: 0,
        };
        let allocate_pass = AllocatePass {
            plan,
            chunk_sizes: self.chunk_sizes.address(),
            frame,
            written: self.report.address(),
            first_slot: job.slots.start as u32,
            end_slot: job.slots.end as u32,
            start: job.start as u32,
            budget,
            fixed_step,
            head_bytes: self.head_bytes,
        };
        let may_send_blocks = true;

        // SAFETY: every address is of a buffer in `self`, sized from the same geometry as the
        // constants. The frame's records end within the budget, or within the largest that they can
        // be, and the frame buffer holds whichever applies.
        unsafe {
            recorder.clear(&self.totals, self.totals.size());
            self.input.record(recorder, images);
            if let Some(blocks) = &self.blocks {
                recorder.dispatch("count blocks", &blocks.count, &block_pass, each_block);
            }
            if let Some((tiles, tile_pass)) = &tiles {
                // The transform needs only the samples, which neither the clearing nor the blocks' pass
                // writes.
                if self.blocks.is_some() || !self.input.is_imported() {
                    recorder.independent();
                }
                tiles.transform.record(recorder, self.input.wavelet());
                if budget > 0 {
                    recorder.dispatch("survey", &tiles.survey, tile_pass, surveys);
                }
                recorder.dispatch("count", &tiles.count, tile_pass, each_tile);
            }
            recorder.dispatch("tabulate", &self.tabulate, &allocate_pass, each_chunk);
            recorder.dispatch("allocate", &self.allocate, &allocate_pass, each_chunk);
            if let Some((tiles, tile_pass)) = &tiles {
                recorder.dispatch("pack", &tiles.pack, tile_pass, each_tile);
            }
            if let Some(blocks) = self.blocks.as_ref().filter(|_| may_send_blocks) {
                // Tiles and blocks have bytes of their own in the frame.
                if tiles.is_some() {
                    recorder.independent();
                }
                recorder.dispatch("pack blocks", &blocks.pack, &block_pass, each_block);
            }
            self.frame.record(recorder, job.start + budget as usize);
            self.report.record(recorder, usize::MAX);
        }
    }

    /// What the work wrote, once it has ended.
    fn collect(&mut self) -> Output<'_> {
        self.fresh = false;
        self.input.advance();
        let (report, statuses) =
            bytemuck::cast_slice::<_, u32>(self.report.host.bytes()).split_at(REPORT_WORDS);
        let written = Written {
            end: report[0] as usize,
            steps: (report[1] as u16).to_le_bytes(),
            spare: report[2] != 0,
        };
        Output {
            frame: self.frame.host.bytes_mut(),
            written,
            motion: CodedMotion::NONE,
            statuses: bytemuck::cast_slice(statuses),
        }
    }

    fn memory_bytes(&self) -> usize {
        let buffers =
            [&self.totals, &self.chunk_sizes, &self.modes, &self.placements, &self.orders];
        let outputs = self.report.memory_bytes() + self.frame.memory_bytes();
        let wavelet = self.tiles.as_ref().map_or(0, |tiles| {
            let steps = tiles.step_table.as_ref().map_or(0, Buffer::size);
            tiles.transform.memory_bytes() + tiles.stats.size() + steps
        });
        self.input.memory_bytes()
            + wavelet
            + outputs
            + buffers.map(Buffer::size).iter().sum::<usize>()
    }
}
