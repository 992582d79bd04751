//! Rows between RGB and YCbCr.

use super::InstructionSet;
use super::samples::{read_row, write_row};
use super::simd::vectorised;
use super::strips::row_bytes;
use crate::colour::{ToRgb, ToYcbcr, downsampling_taps};
use crate::{Format, PictureRef};

/// Working rows for pictures of one width.
pub struct Converter {
    set: InstructionSet,
    /// R, G and B of the last four rows read, by their number.
    rgb: [[Vec<u16>; 3]; 4],
    /// R, G and B filtered down, with one sample repeated before them and three after.
    filtered: [Vec<i32>; 3],
    samples: Vec<u16>,
}

impl Converter {
    pub fn new(set: InstructionSet, width: usize) -> Self {
        Self {
            set,
            rgb: [(); 4].map(|()| [(); 3].map(|()| vec![0; width])),
            filtered: [(); 3].map(|()| vec![0; width + 4]),
            samples: vec![0; width],
        }
    }

    /// Fills `planes`, which hold the same part of a planar picture of `format` from luma row `top`
    /// on, with the YCbCr of an RGB picture.
    pub fn make_ycbcr(
        &mut self,
        source: &PictureRef<'_>,
        format: &Format,
        top: usize,
        mut planes: [&mut [u8]; 3],
    ) {
        let matrix = ToYcbcr::new(format);
        let row_bytes = row_bytes(format);
        let (across, down) = format.sampling.shifts(1);
        let full_planes = if across == 0 { format.sampling.planes() } else { 1 };
        let last = format.height as usize - 1;
        let mut unread = top.saturating_sub(down as usize);
        for (index, y) in (top..top + planes[0].len() / row_bytes[0]).enumerate() {
            let starts_chroma = across > 0 && y % (1 << down) == 0;
            while unread <= last.min(y + 2 * down as usize) {
                self.read(source, unread);
                unread += 1;
            }
            for plane in 0..full_planes {
                let row = &mut planes[plane][index * row_bytes[plane]..];
                self.full_row((&matrix, format.depth), plane, y, row);
            }
            if starts_chroma {
                let start = (index >> down) * row_bytes[1];
                let [_, cb, cr] = &mut planes;
                self.halved_rows((&matrix, format), y, [&mut cb[start..], &mut cr[start..]]);
            }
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

    fn full_row(
        &mut self,
        (&matrix, depth): (&ToYcbcr, u8),
        plane: usize,
        y: usize,
        row: &mut [u8],
    ) {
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
        (&matrix, format): (&ToYcbcr, &Format),
        y: usize,
        rows: [&mut [u8]; 2],
    ) {
        let (site_x, site_y) = format.colour.siting.half_samples();
        let down = downsampling_taps(format.sampling.shifts(1).1, site_y);
        let across = downsampling_taps(1, site_x);
        let width = format.width as usize;
        let sources =
            [0, 1, 2, 3].map(|tap| &self.rgb[((y + tap).clamp(1, format.height as usize) - 1) % 4]);
        let (filtered, samples) = (&mut self.filtered, &mut self.samples[..width.div_ceil(2)]);
        vectorised!(self.set, |_| {
            for (component, sums) in filtered.iter_mut().enumerate() {
                let [a, b, c, d] = sources.map(|rows| &rows[component][..width]);
                for (x, sum) in sums[1..=width].iter_mut().enumerate() {
                    *sum = weighted(down, [a[x], b[x], c[x], d[x]].map(i32::from));
                }
                let last = sums[width];
                sums[0] = sums[1];
                sums[width + 1..].fill(last);
                for x in 0..samples.len() {
                    sums[x] = weighted(across, [0, 1, 2, 3].map(|tap| sums[2 * x + tap]));
                }
            }
            let [red, green, blue] = &*filtered;
            for (plane, row) in (1..).zip(rows) {
                for (sample, ((&r, &g), &b)) in
                    samples.iter_mut().zip(red.iter().zip(green).zip(blue))
                {
                    *sample = matrix.sample(plane, [r, g, b]);
                }
                write_row(samples, format.depth, row);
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
