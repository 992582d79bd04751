//! The decoder's passes.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;

use ondine_shaders::layout::{self, RestoreRgbPass, UnpackBlocksPass, UnpackPass};
use ondine_shaders::{RESTORE_RGB, UNPACK_BLOCKS};
use ondine_vulkan::ash::vk;
use ondine_vulkan::{Buffer, Commands, Image, Memory, Pipeline, Recorder, Role};

use super::export::Export;
use super::image::{Transfer, Work};
use super::layout::SampleLayout;
use super::tile_coder::TileCoder;
use super::transform::{Direction, Transform};
use super::{Gpu, GpuCost, GpuPlanes, one_each};
use crate::colour::ToRgb;
use crate::geometry::Geometry;
use crate::job::{Compensation, DecodeBackend};
use crate::slots::{Entry, Slots};
use crate::store::usual_payload_bytes;
use crate::{Error, Format, Layout, PictureRef, PlaneRef, Sampling};

/// The shaders read whole words, up to the second after a payload's last byte.
const OVERREAD_BYTES: usize = 8;

/// Everything that a frame's commands use.
struct Passes {
    format: Format,
    layout: SampleLayout,
    tiles: usize,
    unpack: Arc<Pipeline>,
    step_table: Option<Buffer>,
    transform: Transform,
    restore_rgb: Option<Arc<Pipeline>>,
    unpack_blocks: Arc<Pipeline>,
    entries: Buffer,
    payloads: Buffer,
    samples: Buffer,
    /// How many blocks there are, and how many of them the uploaded frame holds.
    blocks: usize,
    exact_blocks: usize,
}

/// The commands and uploads of an earlier frame, which cannot be reused while the device may be
/// working on it.
struct FrameInFlight {
    commands: Commands,
    repeats: Vec<Commands>,
    entries: Buffer,
    payloads: Buffer,
}

/// What only a decoder for images has.
struct Images {
    /// The oldest first.
    flights: VecDeque<FrameInFlight>,
    /// Whether work was started on the uploaded frame.
    in_flight: bool,
    /// Its earlier submissions, if it was written again while they ran.
    repeats: Vec<Commands>,
    export: Export,
}

pub struct GpuDecoder {
    gpu: Gpu,
    /// These two come before the passes, because dropping commands waits for their work.
    commands: Commands,
    images: Option<Images>,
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
        let coder = TileCoder::of(geometry.parameters.syntax);
        let passes = Passes {
            format,
            layout,
            tiles: geometry.tiles,
            unpack: gpu.pipeline(coder.unpack, &[])?,
            step_table: gpu.table(&(coder.decoder_steps)(geometry), &mut transfers)?,
            transform: Transform::new(gpu, geometry, Direction::Inverse, &mut transfers)?,
            restore_rgb: restore_rgb.transpose()?,
            unpack_blocks: gpu
                .pipeline(&UNPACK_BLOCKS, &[deep, geometry.planes_per_block() as u32])?,
            entries: gpu.buffer(geometry.slots * size_of::<Entry>(), Memory::Upload)?,
            payloads: gpu.buffer(usual_payload_bytes(geometry), Memory::Upload)?,
            samples: gpu.buffer(layout.bytes, Memory::Device)?,
            blocks: geometry.slots - geometry.tiles,
            exact_blocks: 0,
        };
        // Until the first frame the picture is zeros, not whatever the memory last held.
        // SAFETY: the buffer outlives the run.
        transfers.run(|recorder| unsafe { recorder.clear(&passes.samples, layout.bytes) })?;
        Ok(Self {
            gpu: gpu.clone(),
            commands: gpu.commands(Role::General)?,
            images: None,
            passes,
            transfers,
            readback: gpu.buffer(layout.bytes, Memory::Download)?,
            readback_is_current: true,
        })
    }

    /// Leaves the passes of each frame to [`Self::write`] from now on.
    pub fn serve_images(&mut self, frames_in_flight: NonZeroUsize) -> Result<(), Error> {
        let flights = (1..frames_in_flight.get()).map(|_| {
            Ok(FrameInFlight {
                commands: self.gpu.commands(Role::General)?,
                repeats: Vec::new(),
                entries: self.gpu.buffer(self.passes.entries.size(), Memory::Upload)?,
                payloads: self.gpu.buffer(self.passes.payloads.size(), Memory::Upload)?,
            })
        });
        self.images = Some(Images {
            flights: flights.collect::<Result<_, Error>>()?,
            in_flight: false,
            repeats: Vec::new(),
            export: Export::new(&self.gpu, self.passes.format, self.passes.layout)?,
        });
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Decoder::write_image`](crate::Decoder::write_image).
    pub unsafe fn write(&mut self, images: &[Image], work: Work) -> Result<(), Error> {
        let Images { export, in_flight, repeats, .. } =
            self.images.as_mut().ok_or(Error::NoImages)?;
        let transfer =
            Transfer::new(images, &self.passes.format, vk::ImageUsageFlags::TRANSFER_DST)?;
        export.prepare(&self.gpu, &transfer)?;
        *in_flight = true;
        repeats.retain(Commands::is_running);
        if matches!(work, Work::Submit { .. }) && self.commands.is_running() {
            repeats.push(std::mem::replace(&mut self.commands, self.gpu.commands(Role::General)?));
        }
        // SAFETY: the host touches only the uploads, and `take_turn` keeps it from those in flight.
        unsafe {
            work.start(&self.gpu.device, &mut self.commands, |recorder| {
                self.passes.record(recorder);
                export.record(recorder, &self.passes.samples, &transfer);
            })
        }
    }

    pub fn planes(&self) -> GpuPlanes {
        let places = [0, 1, 2].map(|plane| self.passes.layout.place(plane));
        GpuPlanes {
            addresses: places.map(|(start, _)| self.passes.samples.address() + start as u64),
            strides: places.map(|(_, stride)| stride as u32),
        }
    }

    pub fn cost(&self) -> Option<GpuCost> {
        let Passes { entries, payloads, samples, transform, .. } = &self.passes;
        let buffers = [entries, payloads, samples, &self.readback].map(Buffer::size);
        let for_images = self.images.as_ref().map_or(0, |images| {
            images.export.memory_bytes() + images.flights.len() * (entries.size() + payloads.size())
        });
        let memory_bytes = transform.memory_bytes() + buffers.iter().sum::<usize>() + for_images;
        Some(GpuCost { timings: self.commands.timings().ok()?, memory_bytes })
    }

    /// Frees the uploads for another frame, by swapping those in flight for the oldest.
    fn take_turn(&mut self) -> Result<(), Error> {
        let Some(images) = &mut self.images else { return Ok(()) };
        if std::mem::take(&mut images.in_flight)
            && let Some(mut oldest) = images.flights.pop_front()
        {
            std::mem::swap(&mut oldest.repeats, &mut images.repeats);
            std::mem::swap(&mut oldest.commands, &mut self.commands);
            std::mem::swap(&mut oldest.entries, &mut self.passes.entries);
            std::mem::swap(&mut oldest.payloads, &mut self.passes.payloads);
            images.flights.push_back(oldest);
        }
        images.repeats.drain(..).try_for_each(|mut commands| commands.wait())?;
        Ok(self.commands.wait()?)
    }
}

impl DecodeBackend for GpuDecoder {
    fn decode(&mut self, slots: &Slots<'_>, _: Option<Compensation<'_>>) -> Result<(), Error> {
        self.readback_is_current = false;
        self.take_turn()?;
        self.passes.upload(&self.gpu, slots)?;
        if self.images.is_some() {
            return Ok(());
        }
        // SAFETY: the passes are borrowed until the run has ended, and these slots are uploaded.
        Ok(self.commands.run(|recorder| unsafe { self.passes.record(recorder) })?)
    }

    fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        if !self.readback_is_current {
            // SAFETY: the passes and the buffer are borrowed until the run has ended.
            self.transfers.run(|recorder| unsafe {
                if self.images.is_some() {
                    self.passes.record(recorder);
                }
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
}

impl Passes {
    fn upload(&mut self, gpu: &Gpu, slots: &Slots<'_>) -> Result<(), Error> {
        if slots.data.len() + OVERREAD_BYTES > self.payloads.size() {
            self.payloads = gpu.buffer(slots.data.len() + OVERREAD_BYTES, Memory::Upload)?;
        }
        self.payloads.bytes_mut()[..slots.data.len()].copy_from_slice(slots.data);
        let entries = bytemuck::cast_slice(slots.entries);
        self.entries.bytes_mut()[..entries.len()].copy_from_slice(entries);
        let blocks = &slots.entries[self.tiles..];
        self.exact_blocks = blocks.iter().filter(|entry| entry.present != 0).count();
        Ok(())
    }

    /// # Safety
    ///
    /// `self` outlives the work, and the host leaves the uploads alone until then.
    unsafe fn record(&self, recorder: &mut Recorder<'_>) {
        let Self { blocks, exact_blocks, .. } = *self;
        let (samples, planes, depth) =
            (self.samples.address(), self.layout.planes, self.format.depth);
        let unpack = UnpackPass {
            entries: self.entries.address(),
            data: self.payloads.address(),
            tiles: self.transform.tiles.address(),
            coefficients: self.transform.coefficients.address(),
            step_table: self.step_table.as_ref().map_or(0, Buffer::address),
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
            block_count: blocks as u32,
            depth: depth.into(),
            unused: 0,
        };

        // SAFETY: every address is of a buffer in `self`, sized from the same geometry as the
        // constants, and each entry lies within the payloads. No index comes from a payload's bits.
        unsafe {
            if exact_blocks < blocks {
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
                    one_each(blocks),
                );
            }
        }
    }
}
