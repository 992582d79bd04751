//! Encoding from, and decoding into, the caller's own Vulkan images and imported memory.

#![allow(unsafe_code, reason = "the caller's Vulkan handles cannot be checked")]

use std::num::NonZeroUsize;
use std::sync::Arc;

use ondine_vulkan::ash::{self, vk};
use ondine_vulkan::{Device, HostMemory, Image, Instance, OwnedImage};

use crate::backend::{AnyDecoder, AnyEncoder};
use crate::gpu::{GpuDecoder, GpuEncoder};
use crate::{
    Backend, CodedFrame, Decoder, Encoder, Error, Gpu, ImageFault, Parameters, PictureRef, Work,
};

impl Gpu {
    /// Works on the caller's device and queue, once they have decoded a small picture exactly as the
    /// reference does.
    ///
    /// # Safety
    ///
    /// - `instance` was made for Vulkan 1.3 or later, and `device` from `physical` with the features of
    ///   [`enable_features`](ondine_vulkan::enable_features). `queue` is one of its queues, of `family`.
    /// - All of them outlive this, its clones, and every encoder and decoder made from them.
    /// - While another thread may call into any of those, the caller uses `queue` only under
    ///   [`Queue::lock`](ondine_vulkan::Queue::lock).
    pub unsafe fn borrow(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        family: u32,
        queue: vk::Queue,
    ) -> Result<Self, Error> {
        // SAFETY: these are the caller's promises.
        Self::new(unsafe {
            Device::borrow(
                Instance::borrow(entry, instance).adapter(physical)?,
                device,
                family,
                queue,
            )
        }?)
    }
}

impl Encoder {
    /// Starts to code the picture in one image, or in one of luma and one of chroma.
    /// [`Self::collect`] gives the frame, with the bytes that the same picture gets from memory.
    ///
    /// The images hold a picture of the [source's format](Self::set_source_format), in the encoder's
    /// layout. They are read after all earlier work on the queue and before all later work.
    ///
    /// The first pass reads them itself if they have the `SAMPLED` usage, and are neither sRGB nor
    /// multi-planar. Otherwise they need `TRANSFER_SRC`, and are copied to a buffer that the first frame
    /// allocates.
    ///
    /// # Safety
    ///
    /// - The images and `work`'s handles are the device's, are described truly, and outlive the work.
    ///   The family of the device's [urgent queue](ondine_vulkan::Role::Urgent) may use them.
    /// - Recorded work is submitted at most once, and the caller waits for it before collecting,
    ///   discarding or dropping.
    pub unsafe fn encode_image(&mut self, images: &[Image], work: Work) -> Result<(), Error> {
        let backend = self.backend.on_gpu()?;
        // Planning a job would spoil the one under way.
        backend.check_idle()?;
        // SAFETY: these are the caller's promises, and the job is this encoder's.
        unsafe { backend.start(images, false, work, &self.sequence.job()) }
    }

    /// Codes the picture in an image that was imported on the encoder's device, and waits for the frame.
    /// Whatever draws the image must have finished.
    pub fn encode_imported_image(&mut self, image: &OwnedImage) -> Result<CodedFrame<'_>, Error> {
        let backend = self.backend.on_gpu()?;
        backend.check_idle()?;
        if !Arc::ptr_eq(image.device(), backend.gpu().device()) || !image.is_foreign() {
            return Err(ImageFault::OtherDevice.into());
        }
        let work = Work::Submit { wait: None, signal: None };
        // SAFETY: the image describes itself, and is borrowed until the work has been waited for.
        unsafe { backend.start(&[*image.image()], true, work, &self.sequence.job()) }?;
        self.collect()
    }

    /// The same as [`Self::encode`], but a packed RGB picture that lies in `memory` is read there by the
    /// GPU, and is not copied. That takes rows that start at multiples of four bytes.
    pub fn encode_in_place(
        &mut self,
        picture: &PictureRef<'_>,
        memory: &HostMemory,
    ) -> Result<CodedFrame<'_>, Error> {
        if matches!(self.backend, AnyEncoder::Software(_)) {
            return self.encode(picture);
        }
        self.check_source(picture)?;
        let backend = self.backend.on_gpu()?;
        backend.check_idle()?;
        let output = backend.encode_in_place(picture, memory, &self.sequence.job())?;
        Ok(self.sequence.finish(output))
    }

    /// The frame that [`Self::encode_image`] started. It waits for submitted work, and refuses recorded
    /// work that has not run.
    pub fn collect(&mut self) -> Result<CodedFrame<'_>, Error> {
        let output = self.backend.on_gpu()?.finish()?;
        Ok(self.sequence.finish(output))
    }

    /// Gives up the frame that [`Self::encode_image`] started, if any, such as one whose command buffer
    /// will never be submitted.
    pub fn discard(&mut self) -> Result<(), Error> {
        // Work that ran has changed what a stream compares with, so it counts as a frame that was lost.
        match self.collect().map(drop) {
            Err(Error::NotReady) => {
                self.backend.on_gpu()?.forget();
                Ok(())
            }
            // In a file, the frame after one that is lost must not be predicted from it.
            other => other.inspect(|()| self.request_keyframe()),
        }
    }
}

impl Decoder {
    /// A decoder whose pictures go into images. Decoding then only checks and uploads a frame, and
    /// [`Self::write_image`] does the rest, with up to `frames_in_flight` on the device at once.
    ///
    /// Later frames need a predicted frame's picture whether or not it is written. So decoding one also
    /// submits its work to the device's general queue, without waiting for it.
    pub fn for_images(
        backend: &Backend,
        parameters: &Parameters,
        frames_in_flight: NonZeroUsize,
    ) -> Result<Self, Error> {
        Self::open(backend, parameters, Some(frames_in_flight))
    }

    /// Starts to write the last frame's picture into one image, or one of luma and one of chroma.
    /// RGB of any depth gets the pixels of [`convert`](crate::convert), and is opaque.
    ///
    /// The images need the `TRANSFER_DST` usage. They are written after all earlier work on the queue and
    /// before all later work. The first frame allocates a buffer for their texels.
    ///
    /// # Safety
    ///
    /// - The images and `work`'s handles are the device's, are described truly, and outlive the work.
    /// - Recorded work is submitted to the device's [general queue](ondine_vulkan::Role::General), whose
    ///   family may use the images. It has ended before the decoder is dropped, and before it decodes
    ///   again after writing `frames_in_flight` frames, counting this one.
    pub unsafe fn write_image(&mut self, images: &[Image], work: Work) -> Result<(), Error> {
        let backend = self.current.backend.on_gpu()?;
        // SAFETY: these are the caller's promises.
        unsafe { backend.write(images, work) }
    }
}

impl AnyEncoder {
    fn on_gpu(&mut self) -> Result<&mut GpuEncoder, Error> {
        let Self::Gpu(encoder) = self else { return Err(Error::NoImages) };
        Ok(encoder)
    }
}

impl AnyDecoder {
    fn on_gpu(&mut self) -> Result<&mut GpuDecoder, Error> {
        let Self::Gpu(decoder) = self else { return Err(Error::NoImages) };
        Ok(decoder)
    }
}
