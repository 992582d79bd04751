//! A built-in moving scene, about as hard to code as a game, for demonstrations and benchmarks.

use ondine_codec::{Error, Format, Layout, Picture, PictureRef, Sampling, convert};

/// The scene repeats after this many pixels across.
const PERIOD: usize = 1024;
/// Ranges of hills, each nearer, faster and more detailed than the last.
const RANGES: usize = 4;
const RANGE_COLOURS: [[f32; 3]; RANGES] =
    [[0.42, 0.48, 0.64], [0.24, 0.42, 0.36], [0.36, 0.52, 0.20], [0.58, 0.42, 0.24]];

/// A landscape whose hills scroll past at different speeds. A frame costs little more than a copy.
pub struct Scene {
    /// The sky, then each range.
    layers: Vec<Layer>,
    picture: Picture,
}

/// One period of a layer, for each plane.
struct Layer {
    pixels_per_frame: usize,
    planes: Vec<Strip>,
}

struct Strip {
    bytes: Vec<u8>,
    /// All ones where the layer covers what is behind it.
    mask: Vec<u8>,
    /// The rows that the strip spans; below them a nearer layer covers everything.
    rows: std::ops::Range<usize>,
}

impl Scene {
    /// Paints the scene's layers for pictures of `format`.
    pub fn new(format: Format) -> Result<Self, Error> {
        let picture = Picture::new(format, Layout::Planar)?;
        let layers = (0..=RANGES).map(|depth| Layer::paint(&format, depth));
        Ok(Self { layers: layers.collect::<Result<_, _>>()?, picture })
    }

    /// Draws frame `number`, in [`Layout::Planar`].
    pub fn frame(&mut self, number: u64) -> PictureRef<'_> {
        let format = *self.picture.format();
        for layer in &self.layers {
            let travelled = (number % PERIOD as u64) as usize * layer.pixels_per_frame % PERIOD;
            for (plane, strip) in layer.planes.iter().enumerate() {
                let bytes_across = |pixels: usize| {
                    (pixels >> format.sampling.shifts(plane).0) * format.sample_bytes()
                };
                let (period, start) = (bytes_across(PERIOD), bytes_across(travelled));
                let row_bytes = Layout::Planar.plane_extent(&format, plane).0;
                let rows =
                    self.picture.plane_mut(plane).chunks_mut(row_bytes).skip(strip.rows.start);
                let painted = strip.bytes.chunks(period).zip(strip.mask.chunks(period));
                for (row, (bytes, mask)) in rows.zip(painted) {
                    let (head, tail) = row.split_at_mut(row_bytes.min(period - start));
                    cover(head, &bytes[start..], &mask[start..]);
                    tail.chunks_mut(period).for_each(|part| cover(part, bytes, mask));
                }
            }
        }
        self.picture.view()
    }
}

fn cover(row: &mut [u8], bytes: &[u8], mask: &[u8]) {
    for ((out, byte), mask) in row.iter_mut().zip(bytes).zip(mask) {
        *out = *out & !mask | byte & mask;
    }
}

impl Layer {
    fn paint(format: &Format, depth: usize) -> Result<Self, Error> {
        let height = format.height as f32;
        let top = |depth: usize| if depth == 0 { 0.0 } else { 0.04 + 0.15 * depth as f32 };
        let relief = 0.17;
        let bottom = if depth == RANGES { 1.0 } else { top(depth + 1) + relief };
        let horizon: Vec<f32> = (0..PERIOD)
            .map(|x| (top(depth) + relief * fractal(x, 0, 8, 0.5, depth)) * height)
            .collect();
        let planes = (0..format.sampling.planes()).map(|plane| {
            let (across, down) = format.sampling.shifts(plane);
            let row = |share: f32| ((share * height) as usize) >> down;
            let rows = row(top(depth))..format.plane_size(plane).1.min(row(bottom) + 1);
            let (mut pixels, mut mask) = (Vec::new(), Vec::new());
            for y in rows.clone().map(|y| y << down) {
                for x in (0..PERIOD).step_by(1 << across) {
                    let covers = depth == 0 || y as f32 >= horizon[x];
                    let colour = if covers { shade(depth, x, y, height) } else { [0.0; 3] };
                    let white = f32::from(format.max_sample());
                    pixels.push(colour.map(|value| (value.clamp(0.0, 1.0) * white) as u16));
                    mask.resize(
                        pixels.len() * format.sample_bytes(),
                        if covers { 0xff } else { 0 },
                    );
                }
            }
            Ok(Strip { bytes: plane_bytes(format, plane, &pixels, PERIOD >> across)?, mask, rows })
        });
        // Even speeds move subsampled chroma with its luma.
        let pixels_per_frame = [2, 2, 4, 8, 14][depth];
        Ok(Self { pixels_per_frame, planes: planes.collect::<Result<_, Error>>()? })
    }
}

/// The bytes of one plane of `format` for these RGB pixels, which lie in rows of `width`.
fn plane_bytes(
    format: &Format,
    plane: usize,
    pixels: &[[u16; 3]],
    width: usize,
) -> Result<Vec<u8>, Error> {
    // There is already one pixel for each sample, so the conversion must not subsample again.
    let sampling = if format.sampling == Sampling::Rgb { Sampling::Rgb } else { Sampling::Yuv444 };
    let format =
        Format { width: width as u32, height: (pixels.len() / width) as u32, sampling, ..*format };
    let rgb = Picture::from_fn(format, Layout::PlanarRgb, |component, x, y| {
        pixels[y * width + x][component]
    })?;
    let mut converted = Picture::new(format, Layout::Planar)?;
    convert(&rgb.view(), &mut converted)?;
    Ok(converted.plane_mut(plane).to_vec())
}

fn shade(depth: usize, x: usize, y: usize, height: f32) -> [f32; 3] {
    if depth == 0 {
        let haze = y as f32 / height;
        let cloud = (4.0 * (fractal(x, 3 * y, 8, 0.55, 0) - 0.5)).clamp(0.0, 1.0);
        return [0.25 + haze, 0.5 + 0.7 * haze, 0.9].map(|sky| sky + (0.97 - sky) * cloud);
    }
    let grain = fractal(x, 2 * y, 5, 0.62 + 0.07 * depth as f32, depth) - 0.5;
    let tint = noise(x, 2 * y, 4, depth + RANGES) - 0.5;
    let [r, g, b] = RANGE_COLOURS[depth - 1];
    [r + 0.1 * tint, g, b - 0.06 * tint].map(|value| value * (1.0 + 0.55 * depth as f32 * grain))
}

/// Noise from 0 to 1, summed over cells of `1 << coarsest` pixels down to single pixels.
fn fractal(x: usize, y: usize, coarsest: u32, persistence: f32, seed: usize) -> f32 {
    let (mut sum, mut total, mut weight) = (0.0, 0.0, 1.0);
    for octave in (0..=coarsest).rev() {
        sum += weight * noise(x, y, octave, seed);
        total += weight;
        weight *= persistence;
    }
    sum / total
}

fn noise(x: usize, y: usize, octave: u32, seed: usize) -> f32 {
    let corner = |dx: usize, dy: usize| {
        let column = ((x >> octave) + dx) & ((PERIOD >> octave) - 1);
        let key = column + PERIOD * ((y >> octave) + dy) + (seed << 28) + ((octave as usize) << 24);
        let mixed = (key as u32).wrapping_mul(0x9e37_79b9);
        ((mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> 16) as f32 / 65535.0
    };
    let blend = |from: f32, to: f32, place: usize| {
        from + (to - from) * (place & ((1 << octave) - 1)) as f32 / (1 << octave) as f32
    };
    blend(blend(corner(0, 0), corner(1, 0), x), blend(corner(0, 1), corner(1, 1), x), y)
}
