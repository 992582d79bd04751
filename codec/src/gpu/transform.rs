//! The wavelet transform's passes, in either direction, and the coefficients that they work on.

use std::sync::Arc;

use ondine_shaders::layout::{CoarsePass, TRANSFORM_BREADTH, TRANSFORM_LENGTH, TransformPass};
use ondine_shaders::{FORWARD, FORWARD_COARSE, INVERSE, INVERSE_COARSE};
use ondine_vulkan::{Buffer, Commands, Memory, Pipeline, Recorder};

use super::Gpu;
use super::layout::{CoefficientLayout, SampleLayout};
use crate::Error;
use crate::geometry::Geometry;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Inverse,
}

struct Pass<T> {
    label: &'static str,
    pipeline: Arc<Pipeline>,
    constants: T,
    workgroups: [u32; 3],
}

pub struct Transform {
    direction: Direction,
    /// The splits that each have a pass to themselves, finest first.
    fine: Vec<Pass<TransformPass>>,
    coarse: Pass<CoarsePass>,
    pub coefficients: Buffer,
    /// A [`Tile`](ondine_shaders::layout::Tile) for each tile.
    pub tiles: Buffer,
}

impl Transform {
    pub fn new(
        gpu: &Gpu,
        geometry: &Geometry,
        direction: Direction,
        commands: &mut Commands,
    ) -> Result<Self, Error> {
        let layout = CoefficientLayout::new(geometry, &SampleLayout::new(geometry));
        let coefficients = gpu.buffer(layout.bytes, Memory::Device)?;
        let tiles = gpu.constant_buffer(bytemuck::cast_slice(&layout.tiles), commands)?;
        // SAFETY: the buffer outlives the run.
        commands.run(|recorder| unsafe { recorder.clear(&coefficients, layout.bytes) })?;
        let (first, second) = (TRANSFORM_LENGTH, TRANSFORM_BREADTH);
        let (shader, rectangle, labels): (_, _, &[_]) = match direction {
            Direction::Forward => (&FORWARD, (first, second), &["split 0", "split 1", "split 2"]),
            Direction::Inverse => (&INVERSE, (second, first), &["merge 0", "merge 1", "merge 2"]),
        };
        let parameters = &geometry.parameters;
        let narrow = geometry.bands.iter().any(|band| band.scale.narrow);
        let fine = labels.iter().enumerate().map(|(split, &label)| {
            // A split has no variants for what makes no difference to it.
            let deep = parameters.format.depth > 8 && split == 0;
            let variant = [split as u32, (narrow && split <= 1).into(), deep.into()];
            let (splits, workgroups) = layout.split(split, rectangle);
            let constants = TransformPass {
                samples: 0,
                coefficients: coefficients.address(),
                splits,
                fraction_bits: parameters.fraction_bits(),
                mid_grey: parameters.mid_grey(),
                max_sample: parameters.format.max_sample().into(),
            };
            Ok(Pass { label, pipeline: gpu.pipeline(shader, &variant)?, constants, workgroups })
        });
        let fine = fine.collect::<Result<Vec<_>, Error>>()?;

        let (shader, label) = match direction {
            Direction::Forward => (&FORWARD_COARSE, "splits 3 and 4"),
            Direction::Inverse => (&INVERSE_COARSE, "merges 4 and 3"),
        };
        let (planes, workgroups) = layout.coarse_splits(fine.len());
        let constants = CoarsePass { coefficients: coefficients.address(), planes, unused: 0 };
        let coarse = Pass { label, pipeline: gpu.pipeline(shader, &[])?, constants, workgroups };
        Ok(Self { direction, fine, coarse, coefficients, tiles })
    }

    /// # Safety
    ///
    /// `samples` is laid out as [`SampleLayout`] says, and it and `self` outlive the work.
    pub unsafe fn record(&self, recorder: &mut Recorder<'_>, samples: &Buffer) {
        let fine = |recorder: &mut Recorder<'_>, pass: &Pass<TransformPass>| {
            let constants = TransformPass { samples: samples.address(), ..pass.constants };
            // SAFETY: the constants come from the layouts that sized both buffers.
            unsafe { recorder.dispatch(pass.label, &pass.pipeline, &constants, pass.workgroups) };
        };
        let coarse = |recorder: &mut Recorder<'_>| {
            let Pass { label, pipeline, constants, workgroups } = &self.coarse;
            // SAFETY: the constants come from the layout that sized the buffer.
            unsafe { recorder.dispatch(label, pipeline, constants, *workgroups) };
        };
        match self.direction {
            Direction::Forward => {
                self.fine.iter().for_each(|pass| fine(recorder, pass));
                coarse(recorder);
            }
            Direction::Inverse => {
                coarse(recorder);
                self.fine.iter().rev().for_each(|pass| fine(recorder, pass));
            }
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.coefficients.size() + self.tiles.size()
    }
}
