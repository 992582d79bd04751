//! Presenting from host memory, which needs no Vulkan.

use std::num::NonZeroU32;
use std::sync::Arc;

use fast_image_resize::images::{TypedCroppedImageMut, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x4;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use ondine_codec::{Colour, Format, Layout, Picture, PictureRef, Sampling};
use ondine_stream::display::ColourSpace;
use softbuffer::{Context, Surface};
use winit::window::Window;

use super::light::ToneMap;
use super::{Geometry, Pixel, Scene};
use crate::Error;

pub struct Software {
    surface: Surface<Arc<Window>, Arc<Window>>,
    painter: Painter,
}

impl Software {
    pub fn new(window: Arc<Window>) -> Result<Self, Error> {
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
        self.surface.window().is_maximized();
        Ok(())
    }
}

/// Draws scenes into memory, keeping what it needs for pictures of one format and size.
#[derive(Default)]
pub struct Painter {
    colours: Option<Colours>,
    upright: Vec<Pixel>,
    resizer: Resizer,
}

impl Painter {
    pub fn paint(&mut self, scene: Scene<'_, '_>, window: &mut [Pixel]) -> Result<(), Error> {
        let width = scene.size[0] as usize;
        // Alpha counts in a window of depth 32.
        window.fill([0, 0, 0, u8::MAX]);
        if let Some((geometry, image)) = scene.image {
            let picture = image.picture()?;
            let colours = self.colours.take().filter(|colours| colours.source == *picture.format());
            let colours =
                self.colours.insert(colours.map_or_else(|| Colours::new(picture.format()), Ok)?);
            let pixels =
                upright(colours.convert(&picture)?, geometry, picture.format(), &mut self.upright);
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

fn upright<'a>(
    pixels: &'a [Pixel],
    geometry: Geometry,
    format: &Format,
    spare: &'a mut Vec<Pixel>,
) -> &'a [Pixel] {
    let [first, right, down] = geometry.upright_steps();
    if [first, right, down] == [0, 1, format.width as i32] {
        return pixels;
    }
    spare.resize(pixels.len(), [0; 4]);
    for (y, row) in (0..).zip(pixels.chunks(format.width as usize)) {
        for (x, &pixel) in (0..).zip(row) {
            spare[(first + x * right + y * down) as usize] = pixel;
        }
    }
    spare
}

/// Turns pictures of one format into the display's colours.
struct Colours {
    source: Format,
    rgb: Picture,
    tone_map: Option<(ToneMap, Vec<Pixel>)>,
}

impl Colours {
    fn new(&source: &Format) -> Result<Self, Error> {
        let space = ColourSpace::of(&source.colour);
        let maps_tones = space != ColourSpace::DISPLAY;
        let depth = if maps_tones { source.depth } else { 8 };
        let format = Format { depth, sampling: Sampling::Rgb, colour: Colour::SRGB, ..source };
        let tone_map = maps_tones.then(|| (ToneMap::new(space, format.max_sample()), Vec::new()));
        Ok(Self { source, rgb: Picture::new(format, Layout::Bgra)?, tone_map })
    }

    fn convert(&mut self, picture: &PictureRef<'_>) -> Result<&[Pixel], Error> {
        ondine_codec::convert(picture, &mut self.rgb)?;
        let Some((tone_map, mapped)) = &mut self.tone_map else {
            return Ok(self.rgb.bytes().as_chunks().0);
        };
        let size = self.source.sample_bytes();
        mapped.clear();
        mapped.extend(self.rgb.bytes().chunks_exact(4 * size).map(|pixel| {
            let sample = |index: usize| match size {
                1 => pixel[index].into(),
                _ => u16::from_le_bytes([pixel[2 * index], pixel[2 * index + 1]]),
            };
            let [red, green, blue] = tone_map.map([2, 1, 0].map(sample));
            [blue, green, red, u8::MAX]
        }));
        Ok(mapped)
    }
}
