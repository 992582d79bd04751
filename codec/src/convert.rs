//! Conversion between RGB and YCbCr pictures on the CPU, for files and software windows.

use crate::colour::ToRgb;
use crate::cpu::simd::vectorised;
use crate::cpu::{self, InstructionSet, samples};
use crate::picture::packed_10;
use crate::{Error, Layout, Picture, PictureRef};

/// Converts `source` to the layout, and for RGB the depth, of `target`, honouring range, matrix and siting.
///
/// Anything converts to an RGB layout of any depth. A YCbCr target gets the samples that an
/// encoder would code. It must have the source's depth, and also its sampling unless the source is RGB,
/// which converts only to [`Layout::Planar`].
pub fn convert(source: &PictureRef<'_>, target: &mut Picture) -> Result<(), Error> {
    let (from, to) = (*source.format(), *target.format());
    let from_rgb = source.layout().holds_rgb(&from);
    if (from.width, from.height) != (to.width, to.height) {
        return Err(Error::FormatChanged);
    }
    if target.layout().holds_rgb(&to) {
        to_rgb(source, target);
    } else if from_rgb && target.layout() != Layout::Planar {
        return Err(Error::Layout { layout: target.layout(), sampling: to.sampling });
    } else if from.depth == to.depth && from_rgb {
        cpu::convert_to_ycbcr(source, target);
    } else if from.depth == to.depth && from.sampling == to.sampling {
        (0..to.sampling.planes()).for_each(|component| repack(source, target, component));
    } else {
        return Err(Error::FormatChanged);
    }
    Ok(())
}

/// Moves one component between the planar and the semi-planar layout.
fn repack(source: &PictureRef<'_>, target: &mut Picture, component: usize) {
    let (to, layout) = (*target.format(), target.layout());
    let semi_planar = layout == Layout::SemiPlanar;
    let plane = if semi_planar { component.min(1) } else { component };
    let (width, row_bytes) = (to.plane_size(component).0, layout.plane_extent(&to, plane).0);
    let shift = if semi_planar { 8 * to.sample_bytes() as u8 - to.depth } else { 0 };
    let mut samples = vec![0; width];
    for (y, row) in target.plane_mut(plane).chunks_mut(row_bytes).enumerate() {
        read_row(source, component, y, &mut samples);
        let (pairs, at) = (row.chunks_mut(row_bytes / width).zip(&samples), component - plane);
        if to.depth == 8 {
            pairs.for_each(|(texel, &sample)| texel[at] = sample as u8);
        } else {
            pairs.for_each(|(texel, &sample)| {
                texel.as_chunks_mut().0[at] = (sample << shift).to_le_bytes();
            });
        }
    }
}

fn to_rgb(source: &PictureRef<'_>, target: &mut Picture) {
    let (from, to) = (*source.format(), *target.format());
    let width = from.width as usize;
    let matrix = ToRgb::new(&from, to.depth);
    let (mut luma, mut chroma) = (vec![0; width], [(); 2].map(|()| vec![32768; width + 1]));
    let mut upsampler = Upsampler::new(source);
    let mut rgb = [(); 3].map(|()| vec![0; width]);
    for y in 0..from.height as usize {
        if source.layout().holds_rgb(&from) {
            let (from_max, to_max) = (u32::from(from.max_sample()), u32::from(to.max_sample()));
            for (component, row) in rgb.iter_mut().enumerate() {
                read_row(source, component, y, row);
                for sample in row.iter_mut().filter(|_| from_max != to_max) {
                    *sample = ((u32::from(*sample) * to_max + from_max / 2) / from_max) as u16;
                }
            }
        } else {
            read_row(source, 0, y, &mut luma);
            for (plane, row) in (1..from.sampling.planes()).zip(&mut chroma) {
                upsampler.row(plane, y, row);
            }
            apply(matrix, &luma, from.depth, &chroma, &mut rgb);
        }
        write_row(target, y, &rgb);
    }
}

fn apply(
    matrix: ToRgb,
    luma: &[u16],
    depth: u8,
    [cb, cr]: &[Vec<u16>; 2],
    rgb: &mut [Vec<u16>; 3],
) {
    let [red, green, blue] = rgb.each_mut().map(|row| &mut row[..]);
    vectorised!(InstructionSet::best(), |_| {
        let pixels = red.iter_mut().zip(green).zip(blue);
        for (((red, green), blue), ((&y, &cb), &cr)) in pixels.zip(luma.iter().zip(cb).zip(cr)) {
            let y = y.wrapping_shl(16 - u32::from(depth));
            [*red, *green, *blue] = matrix.pixel([y.into(), cb.into(), cr.into()]);
        }
    });
}

fn read_row(source: &PictureRef<'_>, component: usize, y: usize, out: &mut [u16]) {
    vectorised!(InstructionSet::best(), |_| samples::read_row(source, component, (0, y), out));
}

fn write_row(target: &mut Picture, y: usize, [red, green, blue]: &[Vec<u16>; 3]) {
    let (format, layout) = (*target.format(), target.layout());
    let row_bytes = layout.plane_extent(&format, 0).0;
    if layout.planes(&format) == 3 {
        for (plane, row) in [red, green, blue].into_iter().enumerate() {
            samples::write_row(row, format.depth, &mut target.plane_mut(plane)[y * row_bytes..]);
        }
        return;
    }
    let (first, third) = if layout == layout.red_first() { (red, blue) } else { (blue, red) };
    let opaque = format.max_sample();
    let pixels = first.iter().zip(green).zip(third).map(move |((&a, &b), &c)| [a, b, c, opaque]);
    let row = &mut target.plane_mut(0)[y * row_bytes..][..row_bytes];
    if layout.red_first() == Layout::Rgb {
        let samples = pixels.flat_map(|[a, b, c, _]| [a, b, c]);
        for (bytes, sample) in row.chunks_mut(format.sample_bytes()).zip(samples) {
            bytes.copy_from_slice(&sample.to_le_bytes()[..bytes.len()]);
        }
        return;
    }
    vectorised!(InstructionSet::best(), |_| {
        if layout.is_packed_10() {
            for (bytes, [a, b, c, _]) in row.as_chunks_mut().0.iter_mut().zip(pixels) {
                *bytes = packed_10([a, b, c]);
            }
        } else if format.depth == 8 {
            for (bytes, [a, b, c, d]) in row.as_chunks_mut().0.iter_mut().zip(pixels) {
                *bytes = (u32::from(d << 8 | c) << 16 | u32::from(b << 8 | a)).to_le_bytes();
            }
        } else {
            for (bytes, pixel) in row.as_chunks_mut::<8>().0.iter_mut().zip(pixels) {
                *bytes = bytemuck::cast(pixel);
            }
        }
    });
}

/// Interpolates chroma linearly at the places of luma.
struct Upsampler<'a> {
    source: PictureRef<'a>,
    /// The rows above and below.
    rows: [Vec<u16>; 2],
    /// Those interpolated, in quarters, with the end samples repeated on either side.
    blended: Vec<u32>,
}

impl<'a> Upsampler<'a> {
    fn new(source: &PictureRef<'a>) -> Self {
        let width = source.format().plane_size(1).0;
        Self {
            source: *source,
            rows: [(); 2].map(|()| vec![0; width]),
            blended: vec![0; width + 2],
        }
    }

    /// Fills `out`, which has one sample to spare, with luma row `y`'s chroma, scaled to 16 bits.
    fn row(&mut self, plane: usize, y: usize, out: &mut [u16]) {
        let format = *self.source.format();
        let (width, height) = format.plane_size(plane);
        let (across, down) = format.sampling.shifts(plane);
        let (site, site_y) = format.colour.siting.half_samples();
        // Places are in quarters of a chroma sample.
        let place = if down == 0 { 4 * y as i32 } else { 2 * y as i32 - site_y as i32 };
        for (index, row) in (place >> 2..).zip(&mut self.rows) {
            read_row(&self.source, plane, index.clamp(0, height as i32 - 1) as usize, row);
        }
        let ([above, below], blended) = (&self.rows, &mut self.blended[..]);
        let (lower, depth) = (place as u32 % 4, u32::from(format.depth));
        vectorised!(InstructionSet::best(), |_| {
            for (sum, (&above, &below)) in blended[1..].iter_mut().zip(above.iter().zip(below)) {
                *sum = mix(above.into(), below.into(), lower);
            }
            (blended[0], blended[width + 1]) = (blended[1], blended[width]);

            let scale = |sixteenths: u32| (sixteenths << 8).wrapping_shr(depth - 4);
            if across == 0 {
                out.iter_mut()
                    .zip(&blended[1..])
                    .for_each(|(out, sum)| *out = scale(sum << 2) as u16);
                return;
            }
            let near = blended.iter().zip(&blended[1..]).zip(&blended[2..]);
            for (pair, ((&before, &own), &after)) in out.as_chunks_mut::<2>().0.iter_mut().zip(near)
            {
                let (even, odd) = (mix(own, before, site), mix(own, after, 2 - site));
                *pair = bytemuck::cast(scale(odd) << 16 | scale(even));
            }
        });
    }
}

/// Four times the value that lies `quarters` of the way from `from` to `to`.
#[inline(always)]
fn mix(from: u32, to: u32, quarters: u32) -> u32 {
    (from << 2).wrapping_add(to.wrapping_sub(from).wrapping_mul(quarters))
}
