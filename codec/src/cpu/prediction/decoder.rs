//! The decoder of predicted frames.

use super::plane::Strip;
use super::reconstruct::{Reconstructor, Worker};
use crate::cpu::Cpu;
use crate::cpu::block::Relation;
use crate::cpu::strips::blocks_in_row;
use crate::cpu::threads::{Threads, WorkerPool};
use crate::geometry::Geometry;
use crate::job::{Compensation, DecodeBackend};
use crate::slots::Slots;
use crate::syntax::record::Coding;
use crate::{Error, Layout, PictureRef};

pub struct CpuPredictedDecoder {
    threads: Threads,
    pool: WorkerPool<Worker>,
    reconstructor: Reconstructor,
}

impl CpuPredictedDecoder {
    pub fn new(cpu: &Cpu, geometry: &Geometry) -> Result<Self, Error> {
        Ok(Self {
            threads: cpu.threads.clone(),
            pool: Reconstructor::pool(cpu, geometry, Layout::Planar),
            reconstructor: Reconstructor::new(cpu, geometry)?,
        })
    }

    fn decode_frame(
        &mut self,
        slots: &Slots<'_>,
        Compensation { target, reference }: Compensation<'_>,
    ) {
        let Self { pool, reconstructor, .. } = self;
        reconstructor.compensate(pool, target, reference);
        let Reconstructor { geometry, map, .. } = reconstructor;
        let (field, is_present) =
            (reference.map(|it| it.1), |slot: usize| slots.entries[slot].present != 0);
        let tiles = (0..geometry.tiles).any(is_present).then_some(slots);
        if tiles.is_some() {
            map.update(geometry, field, is_present);
        }
        reconstructor.finish(pool, tiles, |geometry, coder, row, strips| {
            let format = &geometry.parameters.format;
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
        self.threads.clone().enter(|| self.decode_frame(slots, compensation));
        Ok(())
    }

    fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        Ok(self.reconstructor.picture())
    }
}
