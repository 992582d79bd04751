//! The passes that a decoder and an encoder both need to make a picture from a reference and a residual.

use std::sync::Arc;

use ondine_shaders::layout::{CompensatePass, ExtendPass, Plane, ReconstructPass};
use ondine_shaders::{COMPENSATE, EXTEND, RECONSTRUCT};
use ondine_vulkan::{Buffer, Memory, Pipeline, Recorder};

use super::Gpu;
use super::layout::{SampleLayout, to_rgb};
use crate::geometry::Geometry;
use crate::{Error, Format};

pub struct Compensator {
    extend: Arc<Pipeline>,
    compensate: Arc<Pipeline>,
    reconstruct: Arc<Pipeline>,
    format: Format,
    residual_format: Format,
    pub layout: SampleLayout,
    /// The workgroups of compensation.
    each_cell: [u32; 3],
    /// The workgroups of subtraction and reconstruction.
    pub each_patch: [u32; 3],
    /// These two are laid out as [`SampleLayout::with_16_bits`] says.
    pub prediction: Buffer,
    pub residual: Buffer,
}

/// What a picture is made from, beside the prediction.
pub struct Reconstruction<'a> {
    pub field: &'a Buffer,
    /// The address of an [`Entry`](crate::slots::Entry) for each exact block.
    pub entries: u64,
    /// An encoder's source, which its exact blocks are taken from.
    pub source: Option<&'a Buffer>,
    /// If not, the residual is mid-grey everywhere, whatever its buffer holds.
    pub has_residual: bool,
}

impl Compensator {
    pub fn new(gpu: &Gpu, geometry: &Geometry) -> Result<Self, Error> {
        let (format, layout) = (geometry.parameters.format, SampleLayout::new(geometry));
        let (deep, block_planes) = ((format.depth > 8).into(), geometry.planes_per_block() as u32);
        let planes = geometry.planes.len() as u32;
        // A lane takes a word of each row between blocks' centres, from half a block outside the picture.
        let [across, down] = [format.width, format.height].map(|it| it.next_multiple_of(2) + 8);
        let words = (across * format.sample_bytes() as u32).div_ceil(4);
        Ok(Self {
            extend: gpu.pipeline(&EXTEND, &[])?,
            compensate: gpu.pipeline(&COMPENSATE, &[deep])?,
            reconstruct: gpu.pipeline(&RECONSTRUCT, &[deep, block_planes])?,
            format,
            residual_format: geometry.residual().parameters.format,
            layout,
            each_cell: [words.div_ceil(gpu.lanes()), down.div_ceil(16), planes],
            each_patch: [
                format.width.div_ceil(64),
                format.height.div_ceil(32),
                planes / block_planes,
            ],
            prediction: gpu.buffer(layout.with_16_bits().bytes, Memory::Device)?,
            residual: gpu.buffer(layout.with_16_bits().bytes, Memory::Device)?,
        })
    }

    /// Repeats the ends of the rows of a picture's planes, and of the 8-bit planes that follow those.
    /// The same dispatch can take a reference, which has only the given number of those further planes.
    ///
    /// # Safety
    ///
    /// The pictures hold all those planes, and they and `self` outlive the work.
    pub unsafe fn extend(
        &self,
        recorder: &mut Recorder<'_>,
        picture: &Buffer,
        further: &[Plane],
        reference: Option<(&Buffer, usize)>,
    ) {
        let mut constants = ExtendPass {
            picture: picture.address(),
            reference: reference.map_or(0, |(buffer, _)| buffer.address()),
            reference_planes: reference.map_or(0, |(_, further)| 3 + further as u32),
            deep_planes: if self.format.depth > 8 { 3 } else { 0 },
            ..ExtendPass::default()
        };
        constants.planes[..3].copy_from_slice(&self.layout.planes);
        constants.planes[3..][..further.len()].copy_from_slice(further);
        let pictures = 1 + u32::from(reference.is_some());
        let workgroups = [self.format.height.div_ceil(64), 3 + further.len() as u32, pictures];
        // SAFETY: the layout of a predicted picture leaves room on both sides of each row.
        unsafe { recorder.dispatch("extend", &self.extend, &constants, workgroups) };
    }

    /// # Safety
    ///
    /// `field` starts with a verdict, and has a word for each motion block. Unless the verdict is that
    /// nothing is predicted, there is a reference with this layout, and it has been extended. Those and
    /// `self` outlive the work.
    pub unsafe fn compensate(
        &self,
        recorder: &mut Recorder<'_>,
        reference: Option<&Buffer>,
        field: &Buffer,
    ) {
        let constants = CompensatePass {
            reference: reference.map_or(0, Buffer::address),
            field: field.address(),
            prediction: self.prediction.address(),
            planes: self.layout.planes,
            format: self.layout.format,
        };
        // SAFETY: the shader moves every read into the reference's rows, whatever the vector.
        unsafe { recorder.dispatch("compensate", &self.compensate, &constants, self.each_cell) };
    }

    /// # Safety
    ///
    /// The pictures have this layout, and they, the other inputs and `self` outlive the work.
    pub unsafe fn reconstruct(
        &self,
        recorder: &mut Recorder<'_>,
        inputs: &Reconstruction<'_>,
        picture: &Buffer,
    ) {
        let constants = ReconstructPass {
            source: inputs.source.map_or(0, Buffer::address),
            prediction: self.prediction.address(),
            residual: self.residual.address(),
            picture: picture.address(),
            field: inputs.field.address(),
            entries: inputs.entries,
            planes: self.layout.planes,
            format: self.layout.format,
            matrix: to_rgb(&self.residual_format, self.residual_format.depth),
            has_source: inputs.source.is_some().into(),
            has_residual: inputs.has_residual.into(),
        };
        // SAFETY: the constants come from the layout that sized the buffers.
        unsafe { recorder.dispatch("reconstruct", &self.reconstruct, &constants, self.each_patch) };
    }

    pub fn memory_bytes(&self) -> usize {
        self.prediction.size() + self.residual.size()
    }
}
