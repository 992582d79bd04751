//! The decoder's passes.
//!
//! A decoder for images leaves the passes of an independent frame until its picture is written. Those
//! of a predicted frame it submits at once, because later frames need the picture whether or not the
//! caller writes it, and whenever the caller's own commands come to run.
//!
//! A decoder that waits for readers leaves the passes of any frame until its picture is read. If none
//! reads a predicted frame's picture, its passes run when the next frame comes.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;

use ondine_shaders::layout::{RestoreRgbPass, UnpackBlocksPass, UnpackPass};
use ondine_shaders::{RESTORE_RGB, UNPACK_BLOCKS};
use ondine_vulkan::ash::vk;
use ondine_vulkan::{Buffer, Commands, Image, Memory, Pipeline, Recorder, Role};

use super::compensation::{Compensator, Reconstruction};
use super::export::Export;
use super::image::{Transfer, Work};
use super::layout::{SampleLayout, to_rgb};
use super::picture_pool::PicturePool;
use super::tile_coder::TileCoder;
use super::transform::{Direction, Transform};
use super::upload::Upload;
use super::{Gpu, GpuCost, GpuPlanes, one_each};
use crate::geometry::Geometry;
use crate::job::{Compensation, DecodeBackend};
use crate::slots::Slots;
use crate::{Error, Layout, PictureRef, PlaneRef, Sampling};

/// Everything that a frame's commands use, but for its upload.
struct Passes {
    geometry: Geometry,
    layout: SampleLayout,
    unpack: Arc<Pipeline>,
    step_table: Option<Buffer>,
    transform: Transform,
    restore_rgb: Option<Arc<Pipeline>>,
    compensator: Option<Compensator>,
    unpack_blocks: Arc<Pipeline>,
    pictures: PicturePool,
}

/// A frame's upload, which cannot be reused while the device may be working on it.
struct Frame {
    /// Its passes, if they run by themselves. This comes first, because dropping it waits for them.
    commands: Commands,
    upload: Upload,
}

/// The work of writing one frame into images.
struct Writing {
    commands: Commands,
    /// Its earlier submissions, if it was written again while they ran.
    repeats: Vec<Commands>,
    /// The frame's picture, once such work has been started.
    picture: Option<Arc<Buffer>>,
}

/// What only a decoder for images has.
struct Images {
    /// One for each frame in flight. The first is the current frame's, and the second the oldest.
    writings: VecDeque<Writing>,
    export: Export,
}

pub struct GpuDecoder {
    gpu: Gpu,
    /// These two come before the passes, because dropping commands waits for their work.
    images: Option<Images>,
    /// One for each frame in flight. The first is the current frame, and the second the oldest.
    frames: VecDeque<Frame>,
    passes: Passes,
    /// Reading back has commands of its own, which leaves the frame's timings as they are.
    transfers: Commands,
    readback: Buffer,
    readback_is_current: bool,
    /// See [`Decoder::defer_passes`](crate::Decoder::defer_passes).
    waits_for_readers: bool,
    /// Whether such a decoder has yet to record the passes of the current frame.
    is_pending: bool,
}

impl GpuDecoder {
    pub fn new(gpu: &Gpu, geometry: &Geometry) -> Result<Self, Error> {
        let (format, is_predicted) =
            (geometry.parameters.format, geometry.parameters.is_predicted());
        let layout = SampleLayout::new(geometry);
        let deep = u32::from(format.depth > 8);
        let mut transfers = gpu.commands(Role::General)?;
        let restore_rgb = (format.sampling == Sampling::Rgb && !is_predicted)
            .then(|| gpu.pipeline(&RESTORE_RGB, &[deep]));
        let coder = TileCoder::of(geometry.parameters.syntax);
        let passes = Passes {
            geometry: geometry.clone(),
            layout,
            unpack: gpu.pipeline(coder.unpack, &[])?,
            step_table: gpu.table(&(coder.decoder_steps)(geometry), &mut transfers)?,
            transform: Transform::new(gpu, geometry, &[Direction::Inverse], &mut transfers)?,
            restore_rgb: restore_rgb.transpose()?,
            compensator: is_predicted.then(|| Compensator::new(gpu, geometry)).transpose()?,
            unpack_blocks: gpu
                .pipeline(&UNPACK_BLOCKS, &[deep, geometry.planes_per_block() as u32])?,
            // Until the first frame the picture is zeros, not whatever the memory last held.
            pictures: PicturePool::new(gpu.zeros(layout.bytes, &mut transfers)?),
        };
        Ok(Self {
            gpu: gpu.clone(),
            images: None,
            frames: [Frame::new(gpu, geometry)?].into(),
            passes,
            transfers,
            readback: gpu.buffer(layout.bytes, Memory::Cached)?,
            readback_is_current: true,
            waits_for_readers: false,
            is_pending: false,
        })
    }

    /// Has pictures go into images from now on, and no longer waits for them.
    pub fn serve_images(&mut self, frames_in_flight: NonZeroUsize) -> Result<(), Error> {
        let Self { gpu, frames, passes: Passes { geometry, layout, .. }, .. } = self;
        while frames.len() < frames_in_flight.get() {
            frames.push_back(Frame::new(gpu, geometry)?);
        }
        let writings = frames.iter().map(|_| {
            Ok(Writing { commands: gpu.commands(Role::General)?, repeats: vec![], picture: None })
        });
        self.images = Some(Images {
            writings: writings.collect::<Result<_, Error>>()?,
            export: Export::new(gpu, geometry.parameters.format, *layout)?,
        });
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Decoder::write_image`](crate::Decoder::write_image).
    pub unsafe fn write(&mut self, images: &[Image], work: Work) -> Result<(), Error> {
        let is_deferred = self.defers_passes();
        let Images { writings, export } = self.images.as_mut().ok_or(Error::NoImages)?;
        let format = &self.passes.geometry.parameters.format;
        let transfer = Transfer::new(images, format, vk::ImageUsageFlags::TRANSFER_DST)?;
        export.prepare(&self.gpu, &transfer)?;
        let Writing { commands, repeats, picture } = &mut writings[0];
        let picture = picture.insert(self.passes.pictures.latest().clone());
        repeats.retain(Commands::is_running);
        if matches!(work, Work::Submit { .. }) && commands.is_running() {
            repeats.push(std::mem::replace(commands, self.gpu.commands(Role::General)?));
        }
        // SAFETY: the host touches only the uploads, and `take_turn` keeps it from those in flight.
        unsafe {
            work.start(&self.gpu.device, commands, |recorder| {
                if is_deferred {
                    self.passes.record(recorder, &self.frames[0].upload);
                }
                export.record(recorder, picture, &transfer);
            })
        }
    }

    pub fn wait_for_readers(&mut self) {
        self.waits_for_readers = self.images.is_none();
    }

    /// # Safety
    ///
    /// As for [`Decoder::record_picture`](crate::Decoder::record_picture).
    pub unsafe fn record_picture(&mut self, recorder: &mut Recorder<'_>) -> GpuPlanes {
        if std::mem::take(&mut self.is_pending) {
            // SAFETY: the caller leaves the decoder alone until the work has ended.
            unsafe { self.passes.record(recorder, &self.frames[0].upload) };
        }
        let places = [0, 1, 2].map(|plane| self.passes.layout.place(plane));
        let picture = self.passes.pictures.latest().address();
        GpuPlanes {
            addresses: places.map(|(start, _)| picture + start as u64),
            strides: places.map(|(_, stride)| stride as u32),
        }
    }

    pub fn cost(&self) -> Option<GpuCost> {
        let Passes { transform, compensator, pictures, .. } = &self.passes;
        let memory_bytes = transform.memory_bytes()
            + compensator.as_ref().map_or(0, Compensator::memory_bytes)
            + pictures.memory_bytes()
            + self.frames.iter().map(|frame| frame.upload.memory_bytes()).sum::<usize>()
            + self.images.as_ref().map_or(0, |images| images.export.memory_bytes())
            + self.readback.size();
        let commands = match &self.images {
            Some(images) if self.defers_passes() => &images.writings[0].commands,
            _ => &self.frames[0].commands,
        };
        Some(GpuCost { timings: commands.timings().ok()?, memory_bytes })
    }

    /// Whether a frame's passes are left until its picture is asked for.
    fn defers_passes(&self) -> bool {
        self.images.is_some() && self.passes.compensator.is_none()
    }

    /// Runs the current frame's passes by themselves. Only a decoder for images does not wait for them.
    fn submit_passes(&mut self) -> Result<(), Error> {
        let Frame { commands, upload } = &mut self.frames[0];
        // SAFETY: the commands are waited for before the upload is reused, and before the passes are
        // dropped.
        unsafe { commands.submit(&[], &[], |recorder| self.passes.record(recorder, upload)) }?;
        if self.images.is_none() {
            commands.wait()?;
        }
        Ok(())
    }

    /// Makes way for another frame. What may be in flight is swapped for the oldest, whose work is
    /// waited for.
    fn take_turn(&mut self) -> Result<(), Error> {
        let mut is_in_flight = !self.defers_passes();
        if let Some(Images { writings, .. }) = &mut self.images
            && writings[0].picture.is_some()
        {
            writings.rotate_left(1);
            let Writing { commands, repeats, picture } = &mut writings[0];
            repeats.drain(..).try_for_each(|mut commands| commands.wait())?;
            commands.wait()?;
            (*picture, is_in_flight) = (None, true);
        }
        self.frames.rotate_left(is_in_flight.into());
        Ok(self.frames[0].commands.wait()?)
    }
}

impl DecodeBackend for GpuDecoder {
    fn decode(
        &mut self,
        slots: &Slots<'_>,
        compensation: Option<Compensation<'_>>,
    ) -> Result<(), Error> {
        self.readback_is_current = false;
        if std::mem::take(&mut self.is_pending) && self.passes.compensator.is_some() {
            self.submit_passes()?;
        }
        self.take_turn()?;
        self.frames[0].upload.fill(&self.gpu, slots, compensation)?;
        if let Some(Compensation { target, .. }) = compensation {
            self.passes.pictures.start(&self.gpu, target)?;
        }
        self.is_pending = self.waits_for_readers;
        if self.is_pending || self.defers_passes() {
            return Ok(());
        }
        self.submit_passes()
    }

    fn preload(&mut self, payloads: &[u8]) {
        // Otherwise the last frame's passes may still need the buffer.
        let is_free = self.images.is_none() && !self.is_pending;
        self.frames[0].upload.preload(if is_free { payloads } else { &[] });
    }

    fn picture(&mut self) -> Result<PictureRef<'_>, Error> {
        if !self.readback_is_current {
            let is_deferred = std::mem::take(&mut self.is_pending) || self.defers_passes();
            // SAFETY: the passes and the buffers are borrowed until the run has ended.
            self.transfers.run(|recorder| unsafe {
                if is_deferred {
                    self.passes.record(recorder, &self.frames[0].upload);
                }
                recorder.copy(self.passes.pictures.latest(), &self.readback, self.readback.size())
            })?;
            self.readback.invalidate(usize::MAX)?;
            self.readback_is_current = true;
        }
        let planes = [0, 1, 2].map(|plane| {
            let (start, stride) = self.passes.layout.place(plane);
            PlaneRef { bytes: &self.readback.bytes()[start..], stride }
        });
        PictureRef::new(self.passes.geometry.parameters.format, Layout::Planar, &planes)
    }
}

impl Frame {
    fn new(gpu: &Gpu, geometry: &Geometry) -> Result<Self, Error> {
        Ok(Self { commands: gpu.commands(Role::General)?, upload: Upload::new(gpu, geometry)? })
    }
}

impl Passes {
    /// Makes the latest picture.
    ///
    /// # Safety
    ///
    /// `self` and `upload` outlive the work, and the host leaves the upload alone until then.
    unsafe fn record(&self, recorder: &mut Recorder<'_>, upload: &Upload) {
        let (picture, blocks) = (self.pictures.latest(), self.geometry.blocks().len());
        let unpack_blocks = UnpackBlocksPass {
            entries: upload.block_entries(),
            data: upload.payloads.address(),
            samples: picture.address(),
            planes: self.layout.planes,
            block_count: blocks as u32,
            depth: self.geometry.parameters.format.depth.into(),
            unused: 0,
        };
        // SAFETY: every address is of a buffer in `self` or `upload`, sized from the same geometry as the
        // constants, and each entry lies within the payloads. No index comes from a payload's bits.
        unsafe {
            match &self.compensator {
                Some(compensator) => self.predict(recorder, upload, compensator),
                None if upload.exact_blocks < blocks => self.synthesise(recorder, upload),
                None => {}
            }
            if upload.exact_blocks > 0 {
                let (pipeline, each_block) = (&self.unpack_blocks, one_each(blocks));
                recorder.dispatch("unpack blocks", pipeline, &unpack_blocks, each_block);
            }
        }
    }

    /// The picture of an independent frame, before its exact blocks.
    ///
    /// # Safety
    ///
    /// As for [`Self::record`].
    unsafe fn synthesise(&self, recorder: &mut Recorder<'_>, upload: &Upload) {
        let (picture, format) = (self.pictures.latest(), &self.geometry.parameters.format);
        let constants = RestoreRgbPass {
            samples: picture.address(),
            planes: self.layout.planes,
            matrix: to_rgb(format, format.depth),
            depth: format.depth.into(),
        };
        let each_word = [self.layout.planes[0].stride.div_ceil(16), format.height.div_ceil(8), 1];
        // SAFETY: as in `record`.
        unsafe {
            self.unpack(recorder, upload);
            self.transform.inverse(recorder, picture);
            if let Some(pipeline) = &self.restore_rgb {
                recorder.dispatch("restore RGB", pipeline, &constants, each_word);
            }
        }
    }

    /// The same of a frame of version 2.
    ///
    /// # Safety
    ///
    /// As for [`Self::record`].
    unsafe fn predict(
        &self,
        recorder: &mut Recorder<'_>,
        upload: &Upload,
        compensator: &Compensator,
    ) {
        // A buffer can lack its picture only if there was no memory for it. Any other then serves.
        let reference = upload
            .reference
            .map(|buffer| self.pictures.get(buffer).unwrap_or(self.pictures.latest()));
        let inputs = Reconstruction {
            field: &upload.field,
            entries: upload.block_entries(),
            source: None,
            has_residual: upload.has_tiles,
        };
        // SAFETY: as in `record`. The passes that make the prediction share no buffer with those that
        // make the residual.
        unsafe {
            if let Some(reference) = reference {
                compensator.extend(recorder, reference, &[], None);
            }
            if upload.has_tiles {
                if reference.is_some() {
                    recorder.independent();
                }
                self.unpack(recorder, upload);
            }
            compensator.compensate(recorder, reference, &upload.field);
            if upload.has_tiles {
                self.transform.inverse(recorder.independent(), &compensator.residual);
            }
            compensator.reconstruct(recorder, &inputs, self.pictures.latest());
        }
    }

    /// # Safety
    ///
    /// As for [`Self::record`].
    unsafe fn unpack(&self, recorder: &mut Recorder<'_>, upload: &Upload) {
        let constants = UnpackPass {
            entries: upload.entries.address(),
            data: upload.payloads.address(),
            tiles: self.transform.tiles.address(),
            coefficients: self.transform.coefficients.address(),
            step_table: self.step_table.as_ref().map_or(0, Buffer::address),
            tile_count: self.geometry.tiles as u32,
            unused: 0,
        };
        let each_tile = one_each(self.geometry.tiles);
        // SAFETY: as in `record`.
        unsafe { recorder.dispatch("unpack", &self.unpack, &constants, each_tile) };
    }
}
