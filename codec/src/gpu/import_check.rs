//! The known-answer check of one variant of the import pass, which runs that pass alone.

use std::sync::Arc;

use ondine_vulkan::ash::vk;
use ondine_vulkan::{Image, Memory, OwnedImage, Pipeline, Role};

use super::Gpu;
use super::image::Transfer;
use super::import::{ImportVariant, Pixels};
use super::input::Input;
use super::layout::SampleLayout;
use crate::geometry::Geometry;
use crate::known_answer::Check;
use crate::reference::import::exact_plane;
use crate::scale::Scaling;
use crate::{
    Colour, Error, Format, Layout, Parameters, Picture, PictureRef, PlaneRef, Sampling, reference,
};

impl Gpu {
    /// The variant's pipeline, if the device runs it rightly.
    pub(super) fn checked_import(&self, variant: ImportVariant) -> Result<Arc<Pipeline>, Error> {
        self.check(Check::Import(variant))?;
        variant.pipeline(self)
    }

    /// Whether the variant makes the reference's planes from a picture of noise.
    pub(crate) fn imports_rightly(&self, variant: ImportVariant) -> Result<bool, Error> {
        let ImportVariant { layout, is_deep, scales, samples_images } = variant;
        let depth = match (is_deep, layout) {
            (false, _) => 8,
            (true, Layout::Rgb10) => 10,
            (true, _) => 16,
        };
        let (sampling, colour) = (Sampling::Yuv420, Colour::BT709);
        let coded = Format { width: 70, height: 18, depth, sampling, colour };
        // A scaled tile then takes more than one chunk of columns.
        let source = if scales { Format { width: 181, height: 29, ..coded } } else { coded };
        let picture = Picture::from_fn(source, layout, |component, x, y| {
            let noise = (x * x * 7 + y * 131 + component).wrapping_mul(40_503 * (x + y * y + 11));
            (noise >> 5) as u16 & source.max_sample()
        })?;
        let scaling = Scaling::new(&source, &coded, layout)?;
        let expected = match &scaling {
            Some(scaling) => reference::scale(&picture.view(), scaling, coded)?,
            None => picture.clone(),
        };

        let parameters = Parameters::new(coded)?;
        let places = SampleLayout::new(&Geometry::new(&parameters));
        let mut commands = self.commands(Role::Urgent)?;
        let mut input = Input::new(
            self,
            &mut commands,
            (&source, layout),
            scaling.as_ref(),
            &parameters,
            places,
        )?;
        input.upload(&picture.view());
        let owned = if samples_images { self.images_of(&picture.view())? } else { Vec::new() };
        let images: Vec<_> = owned.iter().map(|owned| *owned.image()).collect();
        let transfer =
            samples_images.then(|| Transfer::for_reading(&images, &source)).transpose()?;
        let pixels = match &transfer {
            Some(transfer) => Pixels::Images { transfer, are_foreign: false },
            None => Pixels::Uploaded,
        };
        let result = self.buffer(places.bytes, Memory::Download)?;
        // SAFETY: the images describe themselves, and everything outlives the run.
        unsafe {
            input.prepare(self, pixels)?;
            commands.run(|recorder| {
                input.record(recorder, pixels, input.exact());
                recorder.copy(input.exact(), &result, places.bytes);
            })?;
        }

        let planes = [0, 1, 2].map(|plane| places.place(plane));
        let planes =
            planes.map(|(start, stride)| PlaneRef { bytes: &result.bytes()[start..], stride });
        let imported = PictureRef::new(coded, Layout::Planar, &planes)?;
        let planes = [0, 1, 2].map(|plane| exact_plane(&expected.view(), &coded, plane));
        Ok(planes == [0, 1, 2].map(|plane| exact_plane(&imported, &coded, plane)))
    }

    /// An image for each plane of an RGBA or a semi-planar picture, of 8 or of 16 bits.
    fn images_of(&self, picture: &PictureRef<'_>) -> Result<Vec<OwnedImage>, Error> {
        use vk::Format as F;
        let format = picture.format();
        let formats: &[F] = match (picture.layout(), format.depth) {
            (Layout::SemiPlanar, 8) => &[F::R8_UNORM, F::R8G8_UNORM],
            (Layout::SemiPlanar, _) => &[F::R16_UNORM, F::R16G16_UNORM],
            (_, 8) => &[F::R8G8B8A8_UNORM],
            (_, _) => &[F::R16G16B16A16_UNORM],
        };
        let make = |(plane, &image_format)| {
            let (width, height) = format.plane_size(plane);
            let extent = vk::Extent2D { width: width as u32, height: height as u32 };
            OwnedImage::new(&self.device, image_format, extent)
        };
        let owned = formats.iter().enumerate().map(make).collect::<Result<Vec<_>, _>>()?;
        let blank = |it: &OwnedImage| Image { layout: vk::ImageLayout::UNDEFINED, ..*it.image() };
        let images: Vec<_> = owned.iter().map(blank).collect();
        let transfer = Transfer::new(&images, format, vk::ImageUsageFlags::TRANSFER_DST)?;
        let mut texels = self.buffer(transfer.bytes, Memory::Upload)?;
        for (plane, bytes) in
            texels.bytes_mut().chunks_mut(transfer.plane_bytes).take(images.len()).enumerate()
        {
            for (target, row) in bytes.chunks_mut(transfer.stride).zip(picture.rows(plane)) {
                target[..row.len()].copy_from_slice(row);
            }
        }
        let mut commands = self.commands(Role::Urgent)?;
        // SAFETY: the images describe themselves, and they and the buffer outlive the run.
        commands.run(|recorder| unsafe { transfer.write(recorder, &texels) })?;
        Ok(owned)
    }
}
