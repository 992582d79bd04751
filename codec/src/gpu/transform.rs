//! The wavelet transform's passes, in either direction, and the coefficients that they work on.

use std::sync::Arc;

use ondine_shaders::layout::TransformPass;
use ondine_shaders::{FORWARD, INVERSE};
use ondine_vulkan::{Buffer, Commands, Memory, Pipeline, Recorder};

use super::Gpu;
use super::layout::{CoefficientLayout, SampleLayout};
use crate::Error;
use crate::geometry::{Geometry, LEVELS};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Inverse,
}

struct Pass {
    label: &'static str,
    pipeline: Arc<Pipeline>,
    constants: TransformPass,
    workgroups: u32,
}

pub struct Transform {
    /// In the order in which they run.
    passes: Vec<Pass>,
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
        let (shader, labels): (_, [_; LEVELS]) = match direction {
            Direction::Forward => {
                (&FORWARD, ["split 0", "split 1", "split 2", "split 3", "split 4"])
            }
            Direction::Inverse => {
                (&INVERSE, ["merge 0", "merge 1", "merge 2", "merge 3", "merge 4"])
            }
        };
        let parameters = &geometry.parameters;
        let narrow = geometry.bands.iter().any(|band| band.scale.narrow);
        let mut passes = Vec::new();
        for (split, stage) in layout.stages.into_iter().enumerate() {
            let variant =
                [true, narrow, parameters.format.depth > 8].map(|is| u32::from(is && split == 0));
            let constants = TransformPass {
                coefficients: coefficients.address(),
                splits: stage.splits,
                finer_is_narrow: (narrow && split == 1).into(),
                fraction_bits: parameters.fraction_bits(),
                mid_grey: parameters.mid_grey(),
                max_sample: parameters.format.max_sample().into(),
                ..TransformPass::default()
            };
            let pipeline = gpu.pipeline(shader, &variant)?;
            passes.push(Pass {
                label: labels[split],
                pipeline,
                constants,
                workgroups: stage.workgroups,
            });
        }
        if direction == Direction::Inverse {
            passes.reverse();
        }
        Ok(Self { passes, coefficients, tiles })
    }

    /// # Safety
    ///
    /// `samples` is laid out as [`SampleLayout`] says, and it and `self` outlive the work.
    pub unsafe fn record(&self, recorder: &mut Recorder<'_>, samples: &Buffer) {
        for Pass { label, pipeline, constants, workgroups } in &self.passes {
            let constants = TransformPass { samples: samples.address(), ..*constants };
            // SAFETY: the constants come from the layouts that sized both buffers.
            unsafe { recorder.dispatch(label, pipeline, &constants, [*workgroups, 1, 1]) };
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.coefficients.size() + self.tiles.size()
    }
}
