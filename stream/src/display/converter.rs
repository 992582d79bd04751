//! Turning decoded pictures into the display's pixels on the CPU, for a player that has no GPU to do it.

use ondine_codec::{Colour, Error, Format, Layout, Picture, PictureRef, Sampling};

use super::light::ToneMap;
use super::{ColourSpace, Geometry};

type Pixel = [u8; 4];

/// Gives upright, opaque pixels of 8-bit sRGB, and keeps what it needs for pictures of one format.
#[derive(Default)]
pub struct Converter {
    colours: Option<Colours>,
    upright: Vec<Pixel>,
}

impl Converter {
    /// The picture's pixels with red first, in rows from the top.
    pub fn to_rgba(
        &mut self,
        picture: &PictureRef<'_>,
        geometry: Geometry,
    ) -> Result<&[Pixel], Error> {
        self.convert(picture, geometry, Layout::Rgba)
    }

    /// The same with blue first.
    pub fn to_bgra(
        &mut self,
        picture: &PictureRef<'_>,
        geometry: Geometry,
    ) -> Result<&[Pixel], Error> {
        self.convert(picture, geometry, Layout::Bgra)
    }

    fn convert(
        &mut self,
        picture: &PictureRef<'_>,
        geometry: Geometry,
        layout: Layout,
    ) -> Result<&[Pixel], Error> {
        let format = picture.format();
        let kept =
            self.colours.take().filter(|it| it.source == *format && it.rgb.layout() == layout);
        let colours = self.colours.insert(kept.map_or_else(|| Colours::new(format, layout), Ok)?);
        Ok(upright(colours.convert(picture)?, geometry, format, &mut self.upright))
    }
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
    fn new(&source: &Format, layout: Layout) -> Result<Self, Error> {
        let space = ColourSpace::of(&source.colour);
        let maps_tones = space != ColourSpace::DISPLAY;
        let depth = if maps_tones { source.depth } else { 8 };
        let format = Format { depth, sampling: Sampling::Rgb, colour: Colour::SRGB, ..source };
        let tone_map = maps_tones.then(|| (ToneMap::new(space, format.max_sample()), Vec::new()));
        Ok(Self { source, rgb: Picture::new(format, layout)?, tone_map })
    }

    fn convert(&mut self, picture: &PictureRef<'_>) -> Result<&[Pixel], Error> {
        ondine_codec::convert(picture, &mut self.rgb)?;
        let Some((tone_map, mapped)) = &mut self.tone_map else {
            return Ok(self.rgb.bytes().as_chunks().0);
        };
        let size = self.source.sample_bytes();
        let order = if self.rgb.layout() == Layout::Rgba { [0, 1, 2] } else { [2, 1, 0] };
        mapped.clear();
        mapped.extend(self.rgb.bytes().chunks_exact(4 * size).map(|pixel| {
            let sample = |index: usize| match size {
                1 => pixel[index].into(),
                _ => u16::from_le_bytes([pixel[2 * index], pixel[2 * index + 1]]),
            };
            let rgb = tone_map.map(order.map(sample));
            let [first, second, third] = order.map(|index| rgb[index]);
            [first, second, third, u8::MAX]
        }));
        Ok(mapped)
    }
}
