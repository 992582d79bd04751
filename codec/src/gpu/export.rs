//! From the decoder's planes to the caller's images.

use std::sync::Arc;

use ondine_shaders::EXPORT;
use ondine_shaders::layout::ExportPass;
use ondine_vulkan::{Buffer, Memory, Pipeline, Recorder, Role};

use super::Gpu;
use super::image::Transfer;
use super::layout::{SampleLayout, pair, to_rgb};
use crate::geometry::Geometry;
use crate::{Error, Format, Layout, Parameters, Picture, PictureRef, PlaneRef};

/// How texels lie in a buffer. The fields are those of a [`Transfer`].
#[derive(Clone, Copy)]
struct Texels {
    layout: Layout,
    depth: u8,
    stride: usize,
    plane_bytes: usize,
}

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
        let texels = &self.texels[self.texels.len() - 1];
        let Transfer { layout, depth, stride, plane_bytes, .. } = *transfer;
        // SAFETY: the buffer was prepared for the transfer, and the caller vouches for the rest.
        unsafe {
            self.convert(recorder, samples, texels, Texels { layout, depth, stride, plane_bytes });
            transfer.write(recorder, texels);
        }
    }

    /// # Safety
    ///
    /// `samples` has this layout, `buffer` holds `target`, and both and `self` outlive the work.
    unsafe fn convert(
        &self,
        recorder: &mut Recorder<'_>,
        samples: &Buffer,
        buffer: &Buffer,
        target: Texels,
    ) {
        let Format { width, height, depth, sampling, colour } = self.format;
        let halves = |(across, down): (u32, u32)| pair((across as usize, down as usize));
        let constants = ExportPass {
            samples: samples.address(),
            target: buffer.address(),
            planes: self.layout.planes,
            matrix: to_rgb(&self.format, target.depth),
            sampling: sampling as u32,
            depth: depth.into(),
            shifts: halves(sampling.shifts(1)),
            site: halves(colour.siting.half_samples()),
            target_layout: target.layout as u32,
            target_stride: target.stride as u32 / 4,
            target_plane_words: target.plane_bytes as u32 / 4,
        };
        let workgroups = match target.layout {
            Layout::SemiPlanar => [target.stride as u32 / 64, height.div_ceil(8), 2],
            _ => [width.div_ceil(16), height.div_ceil(8), 1],
        };
        // SAFETY: the constants come from the layouts that sized both buffers.
        unsafe { recorder.dispatch("export", &self.pipeline, &constants, workgroups) };
    }

    pub fn memory_bytes(&self) -> usize {
        self.texels.iter().map(Buffer::size).sum()
    }
}

impl Gpu {
    /// Runs the export pass on a planar picture, with no image to copy to, for the known-answer check.
    /// `layout` is semi-planar, or else RGB of 8 bits.
    pub(crate) fn export_to_memory(
        &self,
        source: &PictureRef<'_>,
        format: Format,
        layout: Layout,
    ) -> Result<Picture, Error> {
        let places = SampleLayout::new(&Geometry::new(&Parameters::new(*source.format())?));
        let mut samples = vec![0; places.bytes];
        for plane in 0..source.planes().len() {
            let (start, stride) = places.place(plane);
            for (target, row) in samples[start..].chunks_mut(stride).zip(source.rows(plane)) {
                target[..row.len()].copy_from_slice(row);
            }
        }
        let planes = layout.planes(&format);
        let stride = layout.plane_extent(&format, planes - 1).0.next_multiple_of(64);
        let plane_bytes = stride * format.height as usize;
        let target = Texels { layout, depth: format.depth, stride, plane_bytes };

        let export = Export::new(self, *source.format(), places)?;
        let mut commands = self.commands(Role::General)?;
        let samples = self.constant_buffer(&samples, &mut commands)?;
        let texels = self.buffer(planes * plane_bytes, Memory::Download)?;
        // SAFETY: the buffers were sized from these layouts, and outlive the run.
        commands.run(|recorder| unsafe { export.convert(recorder, &samples, &texels, target) })?;
        let planes: Vec<_> =
            texels.bytes().chunks(plane_bytes).map(|bytes| PlaneRef { bytes, stride }).collect();
        Ok(PictureRef::new(format, layout, &planes)?.to_picture())
    }
}
