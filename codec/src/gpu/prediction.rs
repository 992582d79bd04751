//! What an encoder of frames of version 2 adds: its numbered buffers, and the passes around the residual.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Vacant;
use std::sync::Arc;

use ondine_shaders::layout::{BlockPass, HAS_PREVIOUS, Plan, ResolvePass, SubtractPass};
use ondine_shaders::{RESOLVE, SUBTRACT};
use ondine_vulkan::{Buffer, Commands, Memory, Pipeline, Recorder};

use super::Gpu;
use super::compensation::{Compensator, Reconstruction};
use super::motion::{MotionPasses, Pictures};
use super::readback::ReadbackBuffer;
use crate::Error;
use crate::colour::ToYcbcr;
use crate::job::{BlockStatus, Orders, Prediction, Setup};
use crate::slots::Entry;

pub struct PredictionPasses {
    pub motion: MotionPasses,
    pub compensator: Compensator,
    subtract: Arc<Pipeline>,
    resolve: Arc<Pipeline>,
    to_ycbcr: ToYcbcr,
    /// By the numbers of their buffers: sources, and the pictures that a decoder makes of them.
    sources: BTreeMap<usize, Buffer>,
    pictures: BTreeMap<usize, Buffer>,
    blocks: usize,
    orders: Buffer,
    /// An [`Entry`] for each block, which is present if the frame shows an exact block there.
    entries: Buffer,
    statuses: ReadbackBuffer,
}

impl PredictionPasses {
    pub fn new(gpu: &Gpu, setup: &Setup<'_>, commands: &mut Commands) -> Result<Self, Error> {
        let (geometry, blocks) = (setup.geometry, setup.geometry.blocks().len());
        let deep = geometry.parameters.format.depth > 8;
        Ok(Self {
            motion: MotionPasses::new(gpu, geometry, commands)?,
            compensator: Compensator::new(gpu, geometry)?,
            subtract: gpu
                .pipeline(&SUBTRACT, &[deep.into(), geometry.planes_per_block() as u32])?,
            resolve: gpu.pipeline(&RESOLVE, &[])?,
            to_ycbcr: ToYcbcr::new(&geometry.residual().parameters.format),
            sources: BTreeMap::new(),
            pictures: BTreeMap::new(),
            blocks,
            orders: gpu.buffer(blocks, Memory::Upload)?,
            entries: gpu.buffer(blocks * size_of::<Entry>(), Memory::Device)?,
            statuses: ReadbackBuffer::copied(gpu, blocks * size_of::<BlockStatus>())?,
        })
    }

    /// Makes the buffers that a job names for the first time, and uploads its orders.
    pub fn prepare(&mut self, gpu: &Gpu, prediction: &Prediction<'_>) -> Result<(), Error> {
        let (layout, target) = (&self.motion.layout, prediction.target);
        if let Vacant(place) = self.sources.entry(target) {
            place.insert(gpu.buffer(layout.bytes, Memory::Device)?);
        }
        if let (Vacant(place), true) = (self.pictures.entry(target), prediction.is_kept) {
            place.insert(gpu.buffer(layout.bytes_without_copies, Memory::Device)?);
        }
        if let Some(Orders { blocks, previous, .. }) = prediction.orders {
            let flag = if previous.is_some() { HAS_PREVIOUS } else { 0 };
            for (byte, &order) in self.orders.bytes_mut().iter_mut().zip(blocks) {
                *byte = order as u8 | flag;
            }
        }
        Ok(())
    }

    /// Where the source of a prepared job goes.
    pub fn source(&self, prediction: &Prediction<'_>) -> &Buffer {
        &self.sources[&prediction.target]
    }

    /// The constants of the passes over exact blocks, with the addresses that version 2 adds.
    pub fn block_pass(&self, prediction: &Prediction<'_>, constants: BlockPass) -> BlockPass {
        let previous = prediction.orders.and_then(|orders| orders.previous);
        BlockPass {
            previous: previous.map_or(0, |buffer| self.sources[&buffer].address()),
            prediction: self.compensator.prediction.address(),
            field: self.motion.field.address(),
            orders: self.orders.address(),
            ..constants
        }
    }

    /// Everything from the source to the prediction.
    ///
    /// # Safety
    ///
    /// The job has been prepared, `plan` is the frame's, and that and `self` outlive the work. The last
    /// command that was recorded wrote the source.
    pub unsafe fn predict(
        &self,
        recorder: &mut Recorder<'_>,
        prediction: &Prediction<'_>,
        plan: &Plan,
    ) {
        let Self { motion, compensator, .. } = self;
        let source = self.source(prediction);
        let reference = prediction.reference.map(|buffer| &self.pictures[&buffer]);
        // SAFETY: every buffer was sized by the layouts that the passes have. Each command that is marked
        // independent works on a buffer that those since the last barrier do not touch.
        unsafe {
            recorder.independent().clear(&self.entries, self.entries.size());
            // The verdict is that nothing is predicted, until a search gives another.
            recorder.independent().clear(&motion.field, 4);
            let luma = match reference {
                Some(reference) if motion.layout.converts => {
                    motion.pyramid(recorder.independent(), reference, false)
                }
                _ => &[],
            };
            let copies = motion.pyramid(recorder, source, prediction.search.is_moving);
            compensator.extend(recorder, source, copies, reference.map(|it| (it, luma.len())));
            if let Some((buffer, reference)) = prediction.reference.zip(reference) {
                let pictures =
                    Pictures { source, reference_source: &self.sources[&buffer], reference };
                motion.record(recorder, &pictures, prediction, plan.totals);
            }
            compensator.compensate(recorder, reference, &motion.field);
        }
    }

    /// Decides which of the blocks that have been counted stand.
    ///
    /// # Safety
    ///
    /// `plan` is the frame's, and that and `self` outlive the work.
    pub unsafe fn resolve(
        &self,
        recorder: &mut Recorder<'_>,
        orders: &Orders<'_>,
        plan: Plan,
        is_trial: bool,
    ) {
        let constants = ResolvePass {
            plan,
            entries: self.entries.address(),
            statuses: self.statuses.address(),
            update_room: orders.update_room,
            tile_quarters: orders.tile_quarters,
            room: orders.room,
            is_trial: is_trial.into(),
        };
        let workgroups = [self.blocks.div_ceil(64) as u32, 1, 1];
        // SAFETY: both buffers have room for every block.
        unsafe { recorder.dispatch("resolve", &self.resolve, &constants, workgroups) };
    }

    /// # Safety
    ///
    /// The job has been prepared, and `self` outlives the work.
    pub unsafe fn subtract(&self, recorder: &mut Recorder<'_>, prediction: &Prediction<'_>) {
        let Compensator { layout, each_patch, residual, .. } = &self.compensator;
        let constants = SubtractPass {
            source: self.source(prediction).address(),
            prediction: self.compensator.prediction.address(),
            residual: residual.address(),
            field: self.motion.field.address(),
            entries: self.entries.address(),
            planes: layout.planes,
            format: layout.format,
            factors: self.to_ycbcr.factors,
            black: self.to_ycbcr.offsets[0],
        };
        // SAFETY: the constants come from the layout that sized the buffers.
        unsafe { recorder.dispatch("subtract", &self.subtract, &constants, *each_patch) };
    }

    /// Stores what a decoder makes of a frame that is kept.
    ///
    /// # Safety
    ///
    /// As for [`Self::subtract`].
    pub unsafe fn reconstruct(
        &self,
        recorder: &mut Recorder<'_>,
        prediction: &Prediction<'_>,
        has_residual: bool,
    ) {
        let inputs = Reconstruction {
            field: &self.motion.field,
            entries: self.entries.address(),
            source: Some(self.source(prediction)),
            has_residual,
        };
        let picture = &self.pictures[&prediction.target];
        // SAFETY: all the buffers are in `self`.
        unsafe { self.compensator.reconstruct(recorder, &inputs, picture) };
    }

    /// Brings the statuses to the host.
    ///
    /// # Safety
    ///
    /// `self` outlives the work and is left alone until then. A barrier has followed [`Self::resolve`].
    pub unsafe fn read_back(&self, recorder: &mut Recorder<'_>) {
        // SAFETY: this is the caller's promise.
        unsafe { self.statuses.record_beside(recorder, usize::MAX) };
    }

    /// Each block's status in the last frame that had orders.
    pub fn statuses(&self) -> &[BlockStatus] {
        &bytemuck::cast_slice(self.statuses.host.bytes())[..self.blocks]
    }

    /// Lets the host see the statuses, once the work has ended.
    pub fn fetch(&mut self) -> Result<(), Error> {
        self.statuses.fetch(usize::MAX).map(drop)
    }

    pub fn memory_bytes(&self) -> usize {
        let numbered = self.sources.values().chain(self.pictures.values());
        numbered.chain([&self.orders, &self.entries]).map(Buffer::size).sum::<usize>()
            + self.statuses.memory_bytes()
            + self.motion.memory_bytes()
            + self.compensator.memory_bytes()
    }
}
