//! The decoder of predicted frames.
//!
//! It decodes the residual first. Each row of cells then gets its residual as soon as it is predicted, so
//! the precise prediction never leaves the cache.

use super::compensate::{cell_rows, compensate_row};
use super::lanes::Targets;
use super::plane::{Planes, Strip};
use super::reconstruct::{Reconstruction, precise_row};
use crate::cpu::block::Relation;
use crate::cpu::strips::blocks_in_row;
use crate::cpu::threads::{Height, Threads, WorkerPool};
use crate::cpu::{Coder, Cpu, InstructionSet};
use crate::geometry::{Geometry, TILE};
use crate::job::{Compensation, DecodeBackend};
use crate::motion::Field;
use crate::slots::Slots;
use crate::syntax::record::Coding;
use crate::{Error, PictureRef};

struct Worker {
    coder: Coder,
    precise_row: Planes,
}

pub struct CpuPredictedDecoder {
    set: InstructionSet,
    threads: Threads,
    pool: WorkerPool<Worker>,
    reconstruction: Reconstruction,
}

impl CpuPredictedDecoder {
    pub fn new(cpu: &Cpu, geometry: &Geometry) -> Result<Self, Error> {
        let worker = || Worker { coder: Coder::new(cpu.set), precise_row: precise_row(geometry) };
        Ok(Self {
            set: cpu.set,
            threads: cpu.threads.clone(),
            pool: WorkerPool::new(&cpu.threads, geometry.tiles, worker),
            reconstruction: Reconstruction::new(cpu, geometry)?,
        })
    }

    /// Makes all of the picture but its exact blocks, where it leaves the rounded prediction.
    fn predict(&mut self, slots: &Slots<'_>, Compensation { target, reference }: Compensation<'_>) {
        let Reconstruction { geometry, pictures, map, residual, grey } = &mut self.reconstruction;
        let is_present = |slot: usize| slots.entries[slot].present != 0;
        let residual = (0..geometry.tiles).any(is_present).then(|| {
            map.update(geometry, reference.map(|(_, field)| field), is_present);
            residual.decode_rows(slots, &map.rows())
        });
        let (parameters, (target, reference)) =
            (&geometry.parameters, pictures.start(target, reference));
        self.pool.share(cell_rows(target, &parameters.format), |worker, (row, rounded)| {
            let precise = worker.precise_row.stand_in(&rounded);
            let mut targets = Targets { rounded, precise, residual: residual.as_ref() };
            compensate_row(self.set, parameters, reference.as_ref(), row, &mut targets);
            let Targets { rounded, precise, residual: Some(residual) } = &mut targets else {
                return;
            };
            for (plane, (strip, precise)) in
                rounded.iter_mut().zip(precise).enumerate().take(geometry.planes.len())
            {
                let prediction =
                    if reference.is_some() { precise.view_inside() } else { grey.rows() };
                map.add(plane, prediction, residual, strip);
            }
        });
    }

    /// Writes the exact blocks, and then the margins.
    fn finish(&mut self, slots: &Slots<'_>, field: Option<&Field>) {
        let Reconstruction { geometry, pictures, .. } = &mut self.reconstruction;
        let format = &geometry.parameters.format;
        let tasks =
            Height::by_row(pictures.target().strips(|_| (TILE, 0)), geometry.planes[0].blocks.1);
        self.pool.share(tasks, |Worker { coder, .. }, (row, mut strips)| {
            let strides = strips.each_ref().map(|strip| strip.shape.stride);
            let mut planes = strips.each_mut().map(Strip::inside);
            for slot in blocks_in_row(geometry, row) {
                let Some((coding, payload)) = slots.get(slot) else { continue };
                let block = geometry.block(slot);
                let relation = Relation::new(Coding::of(coding), &block, format.sampling, field);
                let (planes, stride) =
                    (&mut planes[block.planes.clone()], strides[block.planes.start]);
                coder.read_block(payload, format.depth, &block, relation, planes, stride);
            }
            strips.iter_mut().for_each(Strip::extend_edges);
        });
    }
}

impl DecodeBackend for CpuPredictedDecoder {
    fn decode(
        &mut self,
        slots: &Slots<'_>,
        compensation: Option<Compensation<'_>>,
    ) -> Result<(), Error> {
        let compensation = compensation.expect("the geometry is predicted");
        self.threads.clone().enter(|| {
            self.predict(slots, compensation);
            self.finish(slots, compensation.reference.map(|(_, field)| field));
        });
        Ok(())
    }

    fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        Ok(self.reconstruction.pictures.picture())
    }
}
