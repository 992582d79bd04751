//! Conversion between RGB and YCbCr pictures on the CPU, for files and software windows.

use crate::colour::ToRgb;
use crate::{Error, Layout, Picture, PictureRef, reference};

/// Converts `source` to the layout, and for RGB the depth, of `target`, honouring range, matrix and siting.
///
/// Anything converts to an RGB layout of any depth. A target in [`Layout::Planar`] gets the samples
/// that an encoder would code, and must have the source's depth, and its sampling unless that is RGB.
pub fn convert(source: &PictureRef<'_>, target: &mut Picture) -> Result<(), Error> {
    let (from, to) = (*source.format(), *target.format());
    let from_rgb = source.layout().holds_rgb(&from);
    if (from.width, from.height) != (to.width, to.height) {
        return Err(Error::FormatChanged);
    }
    if target.layout().holds_rgb(&to) {
        to_rgb(source, target);
    } else if target.layout() != Layout::Planar {
        return Err(Error::Layout { layout: target.layout(), sampling: to.sampling });
    } else if from.depth == to.depth && (from_rgb || from.sampling == to.sampling) {
        for plane in 0..to.sampling.planes() {
            let samples = reference::import::wavelet_plane(source, &to, plane);
            let stored = target.plane_mut(plane).chunks_mut(to.sample_bytes());
            for (bytes, sample) in stored.zip(samples.values) {
                bytes.copy_from_slice(&sample.to_le_bytes()[..bytes.len()]);
            }
        }
    } else {
        return Err(Error::FormatChanged);
    }
    Ok(())
}

fn to_rgb(source: &PictureRef<'_>, target: &mut Picture) {
    let (from, to) = (*source.format(), *target.format());
    let width = from.width as usize;
    let matrix = ToRgb::new(&from, to.depth);
    let mut rows = [(); 3].map(|()| vec![32768; width]);
    let mut upsampler = Upsampler::new(source);
    let mut rgb = [(); 3].map(|()| vec![0u16; width]);
    for y in 0..from.height as usize {
        if source.layout().holds_rgb(&from) {
            let (from_max, to_max) = (u32::from(from.max_sample()), u32::from(to.max_sample()));
            for (component, out) in rgb.iter_mut().enumerate() {
                read_row(source, component, y, &mut rows[0]);
                let pairs = out.iter_mut().zip(&rows[0]);
                if from_max == to_max {
                    pairs.for_each(|(out, &value)| *out = value as u16);
                } else {
                    let rescale = |value: u32| (value * to_max + from_max / 2) / from_max;
                    pairs.for_each(|(out, &value)| *out = rescale(value as u32) as u16);
                }
            }
        } else {
            read_row(source, 0, y, &mut rows[0]);
            rows[0].iter_mut().for_each(|luma| *luma <<= 16 - from.depth);
            for (plane, row) in rows.iter_mut().enumerate().take(from.sampling.planes()).skip(1) {
                upsampler.row(plane, y, row);
            }
            let [red, green, blue] = rgb.each_mut().map(|row| &mut row[..width]);
            let [luma, cb, cr] = rows.each_ref().map(|row| &row[..width]);
            for x in 0..width {
                [red[x], green[x], blue[x]] = matrix.pixel([luma[x], cb[x], cr[x]]);
            }
        }
        write_row(target, y, &rgb);
    }
}

fn read_row(source: &PictureRef<'_>, component: usize, y: usize, out: &mut [i32]) {
    if source.format().depth == 8 && matches!(source.layout(), Layout::Planar | Layout::PlanarRgb) {
        out.iter_mut().zip(source.row(component, y)).for_each(|(out, &byte)| *out = byte.into());
    } else {
        for (x, out) in out.iter_mut().enumerate() {
            *out = source.sample(component, x, y).into();
        }
    }
}

fn write_row(target: &mut Picture, y: usize, [red, green, blue]: &[Vec<u16>; 3]) {
    let (format, layout) = (*target.format(), target.layout());
    let row_bytes = layout.plane_extent(&format, 0).0;
    if layout.planes(&format) == 3 {
        for (plane, samples) in [red, green, blue].into_iter().enumerate() {
            let row = &mut target.plane_mut(plane)[y * row_bytes..][..row_bytes];
            for (bytes, sample) in row.chunks_mut(format.sample_bytes()).zip(samples) {
                bytes.copy_from_slice(&sample.to_le_bytes()[..bytes.len()]);
            }
        }
        return;
    }
    let (first, third) = if layout == Layout::Bgra { (blue, red) } else { (red, blue) };
    let opaque = format.max_sample();
    let pixels = first.iter().zip(green).zip(third).map(|((&a, &b), &c)| [a, b, c, opaque]);
    let row = &mut target.plane_mut(0)[y * row_bytes..][..row_bytes];
    if format.depth == 8 {
        for (bytes, pixel) in row.as_chunks_mut().0.iter_mut().zip(pixels) {
            *bytes =
                pixel.iter().rfold(0, |word, &value| word << 8 | u32::from(value)).to_le_bytes();
        }
    } else {
        for (bytes, pixel) in row.chunks_exact_mut(8).zip(pixels) {
            bytes.copy_from_slice(pixel.map(u16::to_le_bytes).as_flattened());
        }
    }
}

/// Interpolates chroma linearly at the places of luma.
struct Upsampler<'a> {
    source: PictureRef<'a>,
    /// A row interpolated down, with its end samples repeated on either side.
    blended: Vec<i32>,
    below: Vec<i32>,
}

impl<'a> Upsampler<'a> {
    fn new(source: &PictureRef<'a>) -> Self {
        let width = source.format().plane_size(1).0;
        Self { source: *source, blended: vec![0; width + 2], below: vec![0; width] }
    }

    /// Fills `out` with luma row `y`'s chroma, scaled to 16 bits.
    fn row(&mut self, plane: usize, y: usize, out: &mut [i32]) {
        let format = *self.source.format();
        let (width, height) = format.plane_size(plane);
        let (across, down) = format.sampling.shifts(plane);
        let (site_x, site_y) = format.colour.siting.half_samples();
        // Places are in quarters of a chroma sample.
        let place = if down == 0 { 4 * y as i32 } else { 2 * y as i32 - site_y as i32 };
        let row = |index: i32| index.clamp(0, height as i32 - 1) as usize;
        read_row(&self.source, plane, row(place >> 2), &mut self.blended[1..=width]);
        read_row(&self.source, plane, row((place >> 2) + 1), &mut self.below);
        for (above, below) in self.blended[1..].iter_mut().zip(&self.below) {
            *above = 4 * *above + (below - *above) * (place & 3);
        }
        (self.blended[0], self.blended[width + 1]) = (self.blended[1], self.blended[width]);

        let scale = |sixteenths: i32| (sixteenths << 8) >> (format.depth - 4);
        if across == 0 {
            out.iter_mut().zip(&self.blended[1..]).for_each(|(out, value)| *out = scale(4 * value));
            return;
        }
        let site = site_x as i32;
        let pair = |near: &[i32]| {
            let even = site * near[0] + (4 - site) * near[1];
            let odd = (2 + site) * near[1] + (2 - site) * near[2];
            [scale(even), scale(odd)]
        };
        let (pairs, odd_one) = out.as_chunks_mut();
        pairs.iter_mut().zip(self.blended.windows(3)).for_each(|(out, near)| *out = pair(near));
        if let [last] = odd_one {
            *last = pair(&self.blended[width - 1..])[0];
        }
    }
}
