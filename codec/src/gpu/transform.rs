//! The wavelet transform's passes, in either direction, and the coefficients that they work on.

use std::sync::Arc;

use bytemuck::NoUninit;
use ondine_shaders::layout::{CoarsePass, TRANSFORM_BREADTH, TRANSFORM_LENGTH, TransformPass};
use ondine_shaders::{FORWARD, FORWARD_COARSE, INVERSE, INVERSE_COARSE};
use ondine_vulkan::{Buffer, Commands, Pipeline, Recorder};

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

/// The passes in one direction.
struct Passes {
    /// The splits that each have a pass to themselves, finest first.
    fine: Vec<Pass<TransformPass>>,
    coarse: Pass<CoarsePass>,
}

pub struct Transform {
    forward: Option<Passes>,
    inverse: Option<Passes>,
    pub coefficients: Buffer,
    /// A [`Tile`](ondine_shaders::layout::Tile) for each tile.
    pub tiles: Buffer,
}

impl Transform {
    /// The transform of a geometry's pictures, or if it is predicted of its residuals.
    pub fn new(
        gpu: &Gpu,
        geometry: &Geometry,
        directions: &[Direction],
        commands: &mut Commands,
    ) -> Result<Self, Error> {
        let samples = SampleLayout::new(geometry);
        let (geometry, samples) = match geometry.parameters.is_predicted() {
            true => (&geometry.residual(), samples.with_16_bits()),
            false => (geometry, samples),
        };
        let layout = CoefficientLayout::new(geometry, &samples);
        let coefficients = gpu.zeros(layout.bytes, commands)?;
        let tiles = gpu.constant_buffer(bytemuck::cast_slice(&layout.tiles), commands)?;
        let passes = |direction| {
            let make = || Passes::new(gpu, geometry, &layout, &coefficients, direction);
            directions.contains(&direction).then(make).transpose()
        };
        let (forward, inverse) = (passes(Direction::Forward)?, passes(Direction::Inverse)?);
        Ok(Self { forward, inverse, coefficients, tiles })
    }

    /// # Safety
    ///
    /// `samples` is laid out as [`SampleLayout`] says, and it and `self` outlive the work.
    pub unsafe fn forward(&self, recorder: &mut Recorder<'_>, samples: &Buffer) {
        let passes = self.forward.as_ref().expect("the transform was made for this direction");
        // SAFETY: the constants come from the layouts that sized both buffers.
        unsafe {
            passes.fine.iter().for_each(|pass| pass.with(samples).record(recorder));
            passes.coarse.record(recorder);
        }
    }

    /// # Safety
    ///
    /// As for [`Self::forward`].
    pub unsafe fn inverse(&self, recorder: &mut Recorder<'_>, samples: &Buffer) {
        let passes = self.inverse.as_ref().expect("the transform was made for this direction");
        // SAFETY: as in `forward`.
        unsafe {
            passes.coarse.record(recorder);
            passes.fine.iter().rev().for_each(|pass| pass.with(samples).record(recorder));
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.coefficients.size() + self.tiles.size()
    }
}

impl Passes {
    fn new(
        gpu: &Gpu,
        geometry: &Geometry,
        layout: &CoefficientLayout,
        coefficients: &Buffer,
        direction: Direction,
    ) -> Result<Self, Error> {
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
        Ok(Self { fine, coarse })
    }
}

impl<T: NoUninit> Pass<T> {
    /// # Safety
    ///
    /// As for [`Recorder::dispatch`].
    unsafe fn record(&self, recorder: &mut Recorder<'_>) {
        // SAFETY: this is the caller's promise.
        unsafe { recorder.dispatch(self.label, &self.pipeline, &self.constants, self.workgroups) };
    }
}

impl Pass<TransformPass> {
    fn with(&self, samples: &Buffer) -> Self {
        let constants = TransformPass { samples: samples.address(), ..self.constants };
        Self { constants, pipeline: self.pipeline.clone(), ..*self }
    }
}
