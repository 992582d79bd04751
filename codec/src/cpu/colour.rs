//! Rows between RGB and YCbCr.

use std::ops::Range;

use super::InstructionSet;
use super::packed::PackedRows;
use super::samples::{read_row, write_row};
use super::simd::vectorised;
use super::strips::{planes_mut, row_bytes};
use crate::colour::{ToRgb, ToYcbcr, downsampling_taps};
use crate::{Format, Layout, Picture, PictureRef};

/// Makes YCbCr from RGB pictures of one format and layout.
pub enum Converter {
    Packed(PackedRows),
    General(Box<GeneralRows>),
}

impl Converter {
    pub fn new(set: InstructionSet, format: &Format, layout: Layout) -> Self {
        let width = format.width as usize;
        match (format.depth, layout) {
            (8, Layout::Rgba | Layout::Bgra) => Self::Packed(PackedRows::new(set, width)),
            _ => Self::General(Box::new(GeneralRows::new(set, width))),
        }
    }

    /// Converts some luma `rows` of an RGB picture to the YCbCr of `format`. Each of `planes` starts at
    /// its first sample for those rows, and has as many bytes from row to row as `strides` says.
    pub fn make_ycbcr(
        &mut self,
        source: &PictureRef<'_>,
        format: &Format,
        rows: Range<usize>,
        mut planes: [&mut [u8]; 3],
        strides: [usize; 3],
    ) {
        let (matrix, layout) = (&ToYcbcr::new(format), source.layout());
        let (across, down) = format.sampling.shifts(1);
        let (site_x, site_y) = format.colour.siting.half_samples();
        let (columns, weights) =
            (downsampling_taps(across, site_x), downsampling_taps(down, site_y));
        let full_planes = if across == 0 { format.sampling.planes() } else { 1 };
        let last = format.height as usize - 1;
        let mut unread = rows.start.saturating_sub(down as usize);
        for (index, y) in rows.enumerate() {
            while unread <= last.min(y + 2 * down as usize) {
                match self {
                    Self::Packed(rows) => rows.read(source, unread),
                    Self::General(rows) => rows.read(source, unread),
                }
                unread += 1;
            }
            for plane in 0..full_planes {
                let row = &mut planes[plane][index * strides[plane]..];
                match self {
                    Self::Packed(rows) => rows.full_row(matrix, layout, plane, y, row),
                    Self::General(rows) => rows.full_row(matrix, format.depth, plane, y, row),
                }
            }
            if across > 0 && y % (1 << down) == 0 {
                let [_, cb, cr] = &mut planes;
                let out = [cb, cr].map(|plane| &mut plane[(index >> down) * strides[1]..]);
                let sources = [0, 1, 2, 3].map(|tap| (y + tap).saturating_sub(1).min(last));
                match self {
                    Self::Packed(rows) => {
                        rows.halved_rows(matrix, layout, sources, weights, columns, out)
                    }
                    Self::General(rows) => {
                        rows.halved_rows(matrix, format.depth, sources, weights, columns, out)
                    }
                }
            }
        }
    }
}

/// Fills a planar picture with the YCbCr of an RGB one of its size and depth, on this thread.
pub fn convert_to_ycbcr(source: &PictureRef<'_>, target: &mut Picture) {
    let format = *target.format();
    let mut converter = Converter::new(InstructionSet::best(), &format, source.layout());
    let rows = 0..format.height as usize;
    converter.make_ycbcr(source, &format, rows, planes_mut(target), row_bytes(&format));
}

/// Like [`PackedRows`], for any depth and layout.
pub struct GeneralRows {
    set: InstructionSet,
    /// R, G and B of the last four rows read, by their number.
    rgb: [[Vec<u16>; 3]; 4],
    /// A component filtered down, with one sample repeated before it and three after.
    filtered: Vec<i32>,
    /// R, G and B filtered both ways.
    sums: [Vec<i32>; 3],
    samples: Vec<u16>,
}

impl GeneralRows {
    fn new(set: InstructionSet, width: usize) -> Self {
        Self {
            set,
            rgb: [(); 4].map(|()| [(); 3].map(|()| vec![0; width])),
            filtered: vec![0; width + 4],
            sums: [(); 3].map(|()| vec![0; width.div_ceil(2)]),
            samples: vec![0; width],
        }
    }

    fn read(&mut self, source: &PictureRef<'_>, y: usize) {
        let rows = &mut self.rgb[y % 4];
        vectorised!(self.set, |_| {
            for (component, row) in rows.iter_mut().enumerate() {
                read_row(source, component, (0, y), row);
            }
        });
    }

    fn full_row(&mut self, &matrix: &ToYcbcr, depth: u8, plane: usize, y: usize, row: &mut [u8]) {
        let ([red, green, blue], samples) = (&self.rgb[y % 4], &mut self.samples[..]);
        vectorised!(self.set, |_| {
            for (sample, ((&r, &g), &b)) in samples.iter_mut().zip(red.iter().zip(green).zip(blue))
            {
                *sample = matrix.sample(plane, [r, g, b].map(|value| i32::from(value) << 4));
            }
            write_row(samples, depth, row);
        });
    }

    fn halved_rows(
        &mut self,
        &matrix: &ToYcbcr,
        depth: u8,
        sources: [usize; 4],
        down: [i32; 4],
        across: [i32; 4],
        rows: [&mut [u8]; 2],
    ) {
        let Self { set, rgb, filtered, sums, samples } = self;
        let (width, sources) = (samples.len(), sources.map(|y| &rgb[y % 4]));
        let samples = &mut samples[..width.div_ceil(2)];
        vectorised!(set, |_| {
            for (component, sums) in sums.iter_mut().enumerate() {
                let [a, b, c, d] = sources.map(|rows| &rows[component]);
                let columns = a.iter().zip(b).zip(c.iter().zip(d));
                for (sum, ((&a, &b), (&c, &d))) in filtered[1..].iter_mut().zip(columns) {
                    *sum = weighted(down, [a.into(), b.into(), c.into(), d.into()]);
                }
                let last = filtered[width];
                filtered[0] = filtered[1];
                filtered[width + 1..].fill(last);
                let pairs = filtered.as_chunks::<2>().0;
                for (sum, (&[a, b], &[c, d])) in sums.iter_mut().zip(pairs.iter().zip(&pairs[1..]))
                {
                    *sum = weighted(across, [a, b, c, d]);
                }
            }
            let [red, green, blue] = &*sums;
            for (plane, row) in (1..).zip(rows) {
                for (sample, ((&r, &g), &b)) in
                    samples.iter_mut().zip(red.iter().zip(green).zip(blue))
                {
                    *sample = matrix.sample(plane, [r, g, b]);
                }
                write_row(samples, depth, row);
            }
        });
    }
}

#[inline(always)]
fn weighted(weights: [i32; 4], values: [i32; 4]) -> i32 {
    (0..4).fold(0, |sum, tap| sum.wrapping_add(weights[tap].wrapping_mul(values[tap])))
}

/// Turns equal parts of the Y, Cb and Cr planes of an RGB format into R, G and B.
pub fn make_rgb(set: InstructionSet, format: &Format, [luma, cb, cr]: [&mut [u8]; 3]) {
    let (matrix, depth) = (ToRgb::new(format, format.depth), u32::from(format.depth));
    vectorised!(set, |_| {
        if depth == 8 {
            for ((y, cb), cr) in luma.iter_mut().zip(cb).zip(cr) {
                let pixel = matrix.pixel([*y, *cb, *cr].map(|byte| i32::from(byte) << 8));
                [*y, *cb, *cr] = pixel.map(|sample| sample as u8);
            }
        } else {
            let [luma, cb, cr] = [luma, cb, cr].map(|plane| plane.as_chunks_mut().0);
            let scaled = |bytes| i32::from(u16::from_le_bytes(bytes)).wrapping_shl(16 - depth);
            for ((y, cb), cr) in luma.iter_mut().zip(cb).zip(cr) {
                [*y, *cb, *cr] = matrix.pixel([*y, *cb, *cr].map(scaled)).map(u16::to_le_bytes);
            }
        }
    });
}
