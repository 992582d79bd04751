//! Presenting from host memory, which needs no Vulkan.

use std::num::NonZeroU32;
use std::sync::Arc;

use fast_image_resize::images::{TypedCroppedImageMut, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x4;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use ondine_stream::display::Converter;
use softbuffer::{Context, Surface};
use winit::window::Window;

use super::drawable::Drawable;
use super::{Geometry, Pixel, Scene};
use crate::Error;

pub struct Software {
    surface: Surface<Drawable, Drawable>,
    painter: Painter,
}

impl Software {
    pub fn new(window: Arc<Window>) -> Result<Self, Error> {
        let window = Drawable(window);
        let context = Context::new(window.clone()).map_err(Error::window)?;
        let surface = Surface::new(&context, window).map_err(Error::window)?;
        Ok(Self { surface, painter: Painter::default() })
    }

    pub fn present(&mut self, scene: Scene<'_, '_>) -> Result<(), Error> {
        let [Some(width), Some(height)] = scene.size.map(NonZeroU32::new) else { return Ok(()) };
        self.surface.resize(width, height).map_err(Error::window)?;
        let mut buffer = self.surface.buffer_mut().map_err(Error::window)?;
        self.painter.paint(scene, bytemuck::cast_slice_mut(&mut buffer))?;
        buffer.present().map_err(Error::window)?;
        // On X11, softbuffer leaves the frame unsent until the next request that wants an answer.
        // This call is such a request, and unlike others it does not panic if the window is gone.
        self.surface.window().0.is_maximized();
        Ok(())
    }
}

/// Draws scenes into memory, keeping what it needs for pictures of one format and size.
#[derive(Default)]
pub struct Painter {
    converter: Converter,
    resizer: Resizer,
}

impl Painter {
    pub fn paint(&mut self, scene: Scene<'_, '_>, window: &mut [Pixel]) -> Result<(), Error> {
        let width = scene.size[0] as usize;
        // Alpha counts in a window of depth 32.
        window.fill([0, 0, 0, u8::MAX]);
        if let Some((geometry, image)) = scene.image {
            let pixels = self.converter.to_bgra(&image.picture()?, geometry)?;
            scale(&mut self.resizer, pixels, geometry, window, scene.size)
                .map_err(Error::window)?;
        }
        scene.layers.iter().for_each(|layer| layer.draw(window, width));
        Ok(())
    }
}

/// Fits the upright `pixels` into the window, by Catmull-Rom as the shaders do.
fn scale(
    resizer: &mut Resizer,
    pixels: &[Pixel],
    geometry: Geometry,
    window: &mut [Pixel],
    size: [u32; 2],
) -> Result<(), Box<dyn std::error::Error>> {
    let ([width, height], place) = (geometry.upright_size(), geometry.place(size));
    let picture = TypedImageRef::<U8x4>::from_buffer(width, height, pixels.as_flattened())?;
    let window = TypedImage::from_buffer(size[0], size[1], window.as_flattened_mut())?;
    let ([left, top], [across, down]) = (place.corner, place.size);
    let mut target = TypedCroppedImageMut::new(window, left, top, across, down)?;
    let filter = ResizeAlg::Convolution(FilterType::CatmullRom);
    let options = ResizeOptions::new().resize_alg(filter).use_alpha(false);
    Ok(resizer.resize_typed(&picture, &mut target, &options)?)
}
