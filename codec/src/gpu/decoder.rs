//! The decoder's passes.

use std::sync::Arc;

use ondine_shaders::layout::{self, RestoreRgbPass, UnpackBlocksPass, UnpackPass};
use ondine_shaders::{RESTORE_RGB, UNPACK, UNPACK_BLOCKS};
use ondine_vulkan::{Buffer, Commands, Memory, Pipeline, Recorder, Role};

use super::layout::SampleLayout;
use super::transform::{Direction, Transform};
use super::{Gpu, GpuCost, GpuPlanes, one_each};
use crate::backend::DecodeBackend;
use crate::colour::ToRgb;
use crate::geometry::Geometry;
use crate::store::{Entry, Slots, usual_payload_bytes};
use crate::{Error, Format, Layout, PictureRef, PlaneRef, Sampling};

/// The shaders read whole words, up to the second after a payload's last byte.
const OVERREAD_BYTES: usize = 8;

/// Everything that a frame's commands use.
struct Passes {
    format: Format,
    layout: SampleLayout,
    tiles: usize,
    unpack: Arc<Pipeline>,
    transform: Transform,
    restore_rgb: Option<Arc<Pipeline>>,
    unpack_blocks: Arc<Pipeline>,
    entries: Buffer,
    payloads: Buffer,
    samples: Buffer,
}

pub struct GpuDecoder {
    gpu: Gpu,
    commands: Commands,
    passes: Passes,
    /// Reading back has commands of its own, which leaves the frame's timings as they are.
    transfers: Commands,
    readback: Buffer,
    readback_is_current: bool,
}

impl GpuDecoder {
    pub fn new(gpu: &Gpu, geometry: &Geometry) -> Result<Self, Error> {
        let format = geometry.parameters.format;
        let layout = SampleLayout::new(geometry);
        let deep = u32::from(format.depth > 8);
        let mut transfers = gpu.commands(Role::General)?;
        let restore_rgb =
            (format.sampling == Sampling::Rgb).then(|| gpu.pipeline(&RESTORE_RGB, &[deep]));
        let passes = Passes {
            format,
            layout,
            tiles: geometry.tiles,
            unpack: gpu.pipeline(&UNPACK, &[])?,
            transform: Transform::new(gpu, geometry, Direction::Inverse, &mut transfers)?,
            restore_rgb: restore_rgb.transpose()?,
            unpack_blocks: gpu
                .pipeline(&UNPACK_BLOCKS, &[deep, geometry.planes_per_block() as u32])?,
            entries: gpu.buffer(geometry.slots * size_of::<Entry>(), Memory::Upload)?,
            payloads: gpu.buffer(usual_payload_bytes(geometry), Memory::Upload)?,
            samples: gpu.buffer(layout.bytes, Memory::Device)?,
        };
        // Until the first frame the picture is zeros, not whatever the memory last held.
        // SAFETY: the buffer outlives the run.
        transfers.run(|recorder| unsafe { recorder.clear(&passes.samples, layout.bytes) })?;
        Ok(Self {
            gpu: gpu.clone(),
            commands: gpu.commands(Role::General)?,
            passes,
            transfers,
            readback: gpu.buffer(layout.bytes, Memory::Download)?,
            readback_is_current: true,
        })
    }
}

impl DecodeBackend for GpuDecoder {
    fn decode(&mut self, slots: &Slots<'_>) -> Result<(), Error> {
        self.readback_is_current = false;
        self.passes.upload(&self.gpu, slots)?;
        // SAFETY: the passes are borrowed until the run has ended, and these slots are uploaded.
        Ok(self.commands.run(|recorder| unsafe { self.passes.record(recorder, slots) })?)
    }

    fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        if !self.readback_is_current {
            // SAFETY: both buffers are borrowed until the run has ended.
            self.transfers.run(|recorder| unsafe {
                recorder.copy(&self.passes.samples, &self.readback, self.readback.size())
            })?;
            self.readback_is_current = true;
        }
        let planes = [0, 1, 2].map(|plane| {
            let (start, stride) = self.passes.layout.place(plane);
            PlaneRef { bytes: &self.readback.bytes()[start..], stride }
        });
        PictureRef::new(self.passes.format, Layout::Planar, &planes)
    }

    fn gpu_planes(&self) -> Option<GpuPlanes> {
        let places = [0, 1, 2].map(|plane| self.passes.layout.place(plane));
        Some(GpuPlanes {
            addresses: places.map(|(start, _)| self.passes.samples.address() + start as u64),
            strides: places.map(|(_, stride)| stride as u32),
        })
    }

    fn gpu_cost(&self) -> Option<GpuCost> {
        let Passes { entries, payloads, samples, transform, .. } = &self.passes;
        let buffers = [entries, payloads, samples, &self.readback].map(Buffer::size);
        let memory_bytes = transform.memory_bytes() + buffers.iter().sum::<usize>();
        Some(GpuCost { timings: self.commands.timings().ok()?, memory_bytes })
    }
}

impl Passes {
    fn upload(&mut self, gpu: &Gpu, slots: &Slots<'_>) -> Result<(), Error> {
        if slots.data.len() + OVERREAD_BYTES > self.payloads.size() {
            self.payloads = gpu.buffer(slots.data.len() + OVERREAD_BYTES, Memory::Upload)?;
        }
        self.payloads.bytes_mut()[..slots.data.len()].copy_from_slice(slots.data);
        let entries = bytemuck::cast_slice(slots.entries);
        self.entries.bytes_mut()[..entries.len()].copy_from_slice(entries);
        Ok(())
    }

    /// # Safety
    ///
    /// `slots` have been uploaded, and `self` outlives the work and is left alone until then.
    unsafe fn record(&self, recorder: &mut Recorder<'_>, slots: &Slots<'_>) {
        let blocks = &slots.entries[self.tiles..];
        let exact_blocks = blocks.iter().filter(|entry| entry.present != 0).count();
        let (samples, planes, depth) =
            (self.samples.address(), self.layout.planes, self.format.depth);
        let unpack = UnpackPass {
            entries: self.entries.address(),
            data: self.payloads.address(),
            tiles: self.transform.tiles.address(),
            coefficients: self.transform.coefficients.address(),
            tile_count: self.tiles as u32,
            unused: 0,
        };
        let ToRgb { black, factors, shift, max_sample } = ToRgb::new(&self.format, depth);
        let matrix = layout::ToRgb { black, factors, shift, max_sample };
        let restore_rgb = RestoreRgbPass { samples, planes, matrix, depth: depth.into() };
        let each_word = [planes[0].stride.div_ceil(16), self.format.height.div_ceil(8), 1];
        let unpack_blocks = UnpackBlocksPass {
            entries: unpack.entries + (self.tiles * size_of::<Entry>()) as u64,
            data: unpack.data,
            samples,
            planes,
            block_count: blocks.len() as u32,
            depth: depth.into(),
            unused: 0,
        };

        // SAFETY: every address is of a buffer in `self`, sized from the same geometry as the
        // constants, and each entry lies within the payloads. No index comes from a payload's bits.
        unsafe {
            if exact_blocks < blocks.len() {
                recorder.dispatch("unpack", &self.unpack, &unpack, one_each(self.tiles));
                self.transform.record(recorder, &self.samples);
                if let Some(pipeline) = &self.restore_rgb {
                    recorder.dispatch("restore RGB", pipeline, &restore_rgb, each_word);
                }
            }
            if exact_blocks > 0 {
                recorder.dispatch(
                    "unpack blocks",
                    &self.unpack_blocks,
                    &unpack_blocks,
                    one_each(blocks.len()),
                );
            }
        }
    }
}
