//! From the decoder's planes to the caller's images.

use std::sync::Arc;

use ondine_shaders::EXPORT;
use ondine_shaders::layout::ExportPass;
use ondine_vulkan::{Buffer, Memory, Pipeline, Recorder};

use super::Gpu;
use super::image::Transfer;
use super::layout::{SampleLayout, pair, to_rgb};
use crate::{Error, Format, Layout};

pub struct Export {
    pipeline: Arc<Pipeline>,
    format: Format,
    layout: SampleLayout,
    /// Staging buffers for the texels. The last one is the current one, and the others are kept
    /// because frames in flight may still use them.
    texels: Vec<Buffer>,
}

impl Export {
    pub fn new(gpu: &Gpu, format: Format, layout: SampleLayout) -> Result<Self, Error> {
        let pipeline = gpu.pipeline(&EXPORT, &[(format.depth > 8).into()])?;
        Ok(Self { pipeline, format, layout, texels: Vec::new() })
    }

    /// Makes room for a transfer, which allocates only for the first image of a larger format.
    pub fn prepare(&mut self, gpu: &Gpu, transfer: &Transfer<'_>) -> Result<(), Error> {
        if self.texels.last().is_none_or(|texels| texels.size() < transfer.bytes) {
            self.texels.push(gpu.buffer(transfer.bytes, Memory::Device)?);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `transfer` was made for this format and prepared, `samples` has this layout, the images are
    /// described truly, and all of them and `self` outlive the work.
    pub unsafe fn record(
        &self,
        recorder: &mut Recorder<'_>,
        samples: &Buffer,
        transfer: &Transfer<'_>,
    ) {
        let Format { width, height, depth, sampling, colour } = self.format;
        let texels = &self.texels[self.texels.len() - 1];
        let halves = |(across, down): (u32, u32)| pair((across as usize, down as usize));
        let constants = ExportPass {
            samples: samples.address(),
            target: texels.address(),
            planes: self.layout.planes,
            matrix: to_rgb(&self.format, transfer.depth),
            sampling: sampling as u32,
            depth: depth.into(),
            shifts: halves(sampling.shifts(1)),
            site: halves(colour.siting.half_samples()),
            target_layout: transfer.layout as u32,
            target_stride: transfer.stride as u32 / 4,
            target_plane_words: transfer.plane_bytes as u32 / 4,
        };
        let workgroups = match transfer.layout {
            Layout::SemiPlanar => [transfer.stride as u32 / 64, height.div_ceil(8), 2],
            _ => [width.div_ceil(16), height.div_ceil(8), 1],
        };
        // SAFETY: the constants come from the layouts that sized both buffers.
        unsafe {
            recorder.dispatch("export", &self.pipeline, &constants, workgroups);
            transfer.write(recorder, texels);
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.texels.iter().map(Buffer::size).sum()
    }
}
