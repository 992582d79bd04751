//! The sources that an encoder keeps beside its pictures, and how a caller's picture becomes one.

use super::luma::Luma;
use super::plane::{Planes, Strip, View};
use super::version::Version;
use crate::cpu::InstructionSet;
use crate::cpu::colour::Converter;
use crate::cpu::samples::{read_row, write_row};
use crate::cpu::simd::vectorised;
use crate::{Format, Layout, PictureRef, Sampling};

/// What an encoder's buffer holds beside the decoder's picture.
pub struct Source {
    pub planes: Planes,
    pub versions: Vec<Version>,
    pub luma: Luma,
    /// The same two of the decoder's picture.
    pub picture_versions: Vec<Version>,
    pub picture_luma: Luma,
}

impl Source {
    pub fn new(format: &Format) -> Self {
        Self {
            planes: Planes::new(format),
            versions: Version::unwritten(format),
            luma: Luma::new(format, true),
            picture_versions: Version::unwritten(format),
            picture_luma: Luma::new(format, false),
        }
    }
}

/// One thread's means to fill strips from a caller's pictures.
pub struct Loader {
    set: InstructionSet,
    /// If pictures come as RGB and are coded as YCbCr.
    converter: Option<Converter>,
    /// Room for a row of samples.
    row: Vec<u16>,
}

impl Loader {
    pub fn new(set: InstructionSet, format: &Format, layout: Layout) -> Self {
        let converts = layout.holds_rgb(format) && format.sampling != Sampling::Rgb;
        let converter = converts.then(|| Converter::new(set, format, layout));
        Self { set, converter, row: vec![0; format.width as usize] }
    }

    /// Fills strips with their rows of a picture, and their margins.
    pub fn load(&mut self, picture: &PictureRef<'_>, strips: &mut [Strip<'_>; 3]) {
        let format = picture.format();
        if let Some(converter) = &mut self.converter {
            let (rows, strides) =
                (strips[0].rows.clone(), strips.each_ref().map(|it| it.shape.stride));
            converter.make_ycbcr(
                picture,
                format,
                rows,
                strips.each_mut().map(Strip::inside),
                strides,
            );
        } else if format.depth == 8 && matches!(picture.layout(), Layout::Rgba | Layout::Bgra) {
            split_pixels(self.set, picture, strips);
        } else {
            copy_rows(self.set, picture, &mut self.row, strips);
        }
        strips.iter_mut().for_each(Strip::extend_edges);
    }
}

/// Whether strips hold what `planes` have in the same rows.
pub fn strips_equal(strips: &mut [Strip<'_>; 3], planes: &[View<'_>; 3]) -> bool {
    strips.iter_mut().zip(planes).all(|(strip, plane)| {
        strip.rows.clone().all(|y| {
            let row = strip.row(y);
            *row == plane.from((0, y as isize))[..row.len()]
        })
    })
}

/// Takes apart pixels of four bytes, which is what screens give, in one pass over each row.
fn split_pixels(set: InstructionSet, picture: &PictureRef<'_>, strips: &mut [Strip<'_>; 3]) {
    let [red, green, blue] = strips;
    let (first, third) = if picture.layout() == Layout::Bgra { (blue, red) } else { (red, blue) };
    vectorised!(set, |_| {
        for y in green.rows.clone() {
            let samples = first.row(y).iter_mut().zip(green.row(y)).zip(third.row(y));
            for (((first, green), third), &pixel) in samples.zip(picture.row(0, y).as_chunks().0) {
                let pixel = u32::from_le_bytes(pixel);
                (*first, *green, *third) = (pixel as u8, (pixel >> 8) as u8, (pixel >> 16) as u8);
            }
        }
    });
}

/// Copies any other picture that needs no conversion. `samples` is room for a row.
fn copy_rows(
    set: InstructionSet,
    picture: &PictureRef<'_>,
    samples: &mut [u16],
    strips: &mut [Strip<'_>; 3],
) {
    let (depth, layout) = (picture.format().depth, picture.layout());
    vectorised!(set, |_| {
        for (plane, strip) in strips.iter_mut().enumerate() {
            let is_planar = matches!(
                (layout, plane),
                (Layout::Planar | Layout::PlanarRgb, _) | (Layout::SemiPlanar, 0)
            );
            let samples = &mut samples[..strip.shape.width];
            for y in strip.rows.clone() {
                if is_planar && depth == 8 {
                    strip.row(y).copy_from_slice(picture.row(plane, y));
                } else {
                    read_row(picture, plane, (0, y), samples);
                    write_row(samples, depth, strip.row(y));
                }
            }
        }
    });
}
