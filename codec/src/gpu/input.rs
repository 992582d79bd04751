//! The encoder's picture on the device: as the caller laid it out, and as the planes that are coded.

use ondine_vulkan::{Buffer, Commands, Memory, Recorder};

use super::Gpu;
use super::import::{Import, Pixels};
use super::layout::SampleLayout;
use crate::scale::Scaling;
use crate::{Error, Format, Layout, Parameters, PictureRef, Sampling};

const HAS_PLANES: &str = "only a predicting encoder that imports has no planes of its own";

pub struct Input {
    pub layout: SampleLayout,
    /// The planes that exact blocks keep. A predicting encoder keeps those in its numbered buffers, and
    /// has this only for a picture to be copied there from.
    planes: Option<Buffer>,
    /// There is none for pictures that are the coded planes already.
    import: Option<Import>,
}

impl Input {
    /// The way in for pictures of this format and layout.
    pub fn new(
        gpu: &Gpu,
        commands: &mut Commands,
        (source, source_layout): (&Format, Layout),
        scaling: Option<&Scaling>,
        parameters: &Parameters,
        layout: SampleLayout,
    ) -> Result<Self, Error> {
        let imported = match (source_layout, parameters.format.sampling) {
            (Layout::Planar, Sampling::Rgb) if scaling.is_some() || !parameters.is_predicted() => {
                Some(Layout::PlanarRgb)
            }
            (Layout::Planar, _) if scaling.is_none() => None,
            (other, _) => Some(other),
        };
        let import = imported
            .map(|it| Import::new(gpu, commands, (source, it), scaling, parameters, &layout))
            .transpose()?;
        let planes = match import {
            None => Some(gpu.buffer(layout.bytes, Memory::Upload)?),
            Some(_) if parameters.is_predicted() => None,
            Some(_) => Some(gpu.buffer(layout.bytes, Memory::Device)?),
        };
        Ok(Self { layout, planes, import })
    }

    /// Starts a frame by copying its picture in.
    pub fn upload(&mut self, picture: &PictureRef<'_>) {
        for plane in 0..picture.planes().len() {
            let ((start, stride), buffer) = match &mut self.import {
                Some(import) => (import.place(plane), &mut import.upload),
                None => (self.layout.place(plane), self.planes.as_mut().expect(HAS_PLANES)),
            };
            for (target, row) in
                buffer.bytes_mut()[start..].chunks_mut(stride).zip(picture.rows(plane))
            {
                target[..row.len()].copy_from_slice(row);
            }
        }
    }

    /// Makes what a frame from `pixels` needs. Planar pictures are always uploaded.
    ///
    /// # Safety
    ///
    /// As for [`Import::prepare`].
    pub unsafe fn prepare(&mut self, gpu: &Gpu, pixels: Pixels<'_>) -> Result<(), Error> {
        // SAFETY: these are the caller's promises.
        self.import.as_mut().map_or(Ok(()), |import| unsafe { import.prepare(gpu, pixels) })
    }

    /// Takes the picture into `exact`. That is [`Self::exact`] unless the encoder predicts. Returns
    /// whether that takes any command.
    ///
    /// # Safety
    ///
    /// `pixels` have been prepared, and they, `exact` and `self` outlive the work.
    pub unsafe fn record(
        &self,
        recorder: &mut Recorder<'_>,
        pixels: Pixels<'_>,
        exact: &Buffer,
    ) -> bool {
        // SAFETY: these are the caller's promises.
        unsafe {
            match &self.import {
                Some(import) => import.record(recorder, pixels, exact),
                None if exact.address() == self.exact().address() => return false,
                None => recorder.copy(self.exact(), exact, self.layout.bytes),
            }
        }
        true
    }

    /// The planes that enter the transform, in an encoder that does not predict.
    pub fn wavelet(&self) -> &Buffer {
        self.import.as_ref().and_then(|import| import.ycbcr.as_ref()).unwrap_or(self.exact())
    }

    /// The planes that exact blocks keep, in such an encoder.
    pub fn exact(&self) -> &Buffer {
        self.planes.as_ref().expect(HAS_PLANES)
    }

    pub fn memory_bytes(&self) -> usize {
        self.planes.as_ref().map_or(0, Buffer::size)
            + self.import.as_ref().map_or(0, Import::memory_bytes)
    }
}
