//! Rows of samples into and out of pictures and the transform, as plain loops that vectorise.

use super::InstructionSet;
use super::simd::vectorised;
use super::wavelet::Coefficient;
use crate::{Layout, Parameters, PictureRef};

/// Fills `out` with what [`PictureRef::sample`] gives from column `x` of row `y` on.
#[inline(always)]
pub fn read_row(
    picture: &PictureRef<'_>,
    component: usize,
    (x, y): (usize, usize),
    out: &mut [u16],
) {
    let plane = |index: usize| {
        let plane = picture.planes()[index];
        &plane.bytes[y * plane.stride..]
    };
    let format = picture.format();
    let limits = (format.depth, 0, format.max_sample());
    let high_bits = (format.depth, 16 - u32::from(format.depth), u16::MAX);
    match (picture.layout(), component) {
        (Layout::Planar | Layout::PlanarRgb, _) => pick::<1>(plane(component), x, 0, limits, out),
        (Layout::SemiPlanar, 0) => pick::<1>(plane(0), x, 0, high_bits, out),
        (Layout::SemiPlanar, _) => pick::<2>(plane(1), x, component - 1, high_bits, out),
        (Layout::Rgba, _) => pick::<4>(plane(0), x, component, limits, out),
        (Layout::Bgra, _) => pick::<4>(plane(0), x, 2 - component, limits, out),
    }
}

/// Takes sample `index` of each pixel of `N`, from pixel `x` on.
#[inline(always)]
fn pick<const N: usize>(
    row: &[u8],
    x: usize,
    index: usize,
    (depth, shift, max): (u8, u32, u16),
    out: &mut [u16],
) {
    // Whole pixels are loaded and shifted, which vectorises where a stride does not.
    let index = (index % N) as u32;
    if depth == 8 {
        let pixels = &row.as_chunks::<N>().0[x..][..out.len()];
        for (out, pixel) in out.iter_mut().zip(pixels) {
            let mut word = [0; 4];
            word[..N].copy_from_slice(pixel);
            *out = (u32::from_le_bytes(word) >> (8 * index)) as u16 & 0xff;
        }
    } else {
        let pixels = &row.as_chunks::<2>().0.as_chunks::<N>().0[x..][..out.len()];
        for (out, pixel) in out.iter_mut().zip(pixels) {
            let mut word = [0; 8];
            word[..2 * N].copy_from_slice(pixel.as_flattened());
            *out = ((u64::from_le_bytes(word) >> (16 * index)) as u16 >> (shift % 16)).min(max);
        }
    }
}

/// Stores `samples` at the start of a row of a planar picture.
#[inline(always)]
pub fn write_row(samples: &[u16], depth: u8, row: &mut [u8]) {
    if depth == 8 {
        for (byte, &sample) in row[..samples.len()].iter_mut().zip(samples) {
            *byte = sample as u8;
        }
    } else {
        row[..2 * samples.len()].copy_from_slice(bytemuck::cast_slice(samples));
    }
}

/// Fills `out` with row `y` of a padded plane as it enters the transform. `scratch` holds a row.
pub fn import_row<T: Coefficient>(
    set: InstructionSet,
    (picture, parameters): (&PictureRef<'_>, &Parameters),
    (plane, y): (usize, usize),
    scratch: &mut [u16],
    out: &mut [T],
) {
    let (width, height) = picture.format().plane_size(plane);
    let (y, fraction, grey) =
        (y.min(height - 1), parameters.fraction_bits(), parameters.mid_grey());
    let (inside, padding) = out.split_at_mut(width);
    let bytes = picture.format().depth == 8 && (plane == 0 || picture.layout() == Layout::Planar);
    vectorised!(set, |_| {
        // A product, unlike a shift by a variable, narrows to 16-bit lanes.
        let scale = std::hint::black_box(1i32 << fraction);
        let centre = |sample: i32| T::wrapped(sample.wrapping_mul(scale).wrapping_sub(grey));
        if bytes {
            for (out, &byte) in inside.iter_mut().zip(picture.row(plane, y)) {
                *out = centre(byte.into());
            }
        } else {
            read_row(picture, plane, (0, y), &mut scratch[..width]);
            for (out, &sample) in inside.iter_mut().zip(&*scratch) {
                *out = centre(sample.into());
            }
        }
        padding.fill(inside[width - 1]);
    });
}

/// Fills a row of a planar picture from what came out of the transform.
pub fn export_row<T: Coefficient>(
    set: InstructionSet,
    parameters: &Parameters,
    values: &[T],
    row: &mut [u8],
) {
    let fraction = parameters.fraction_bits();
    let offset = parameters.mid_grey() + (1 << fraction >> 1);
    let (depth, largest) = (parameters.format.depth, (1 << parameters.precision) - 1);
    vectorised!(set, |_| {
        let (low, high) = (T::wrapped(-offset), T::wrapped(largest - offset));
        let sample = |value: T| {
            let value: i32 = value.max(low).min(high).into();
            value.wrapping_add(offset) as u16 >> (fraction % 16)
        };
        if depth == 8 {
            for (byte, &value) in row.iter_mut().zip(values) {
                *byte = sample(value) as u8;
            }
        } else {
            for (bytes, &value) in row.as_chunks_mut().0.iter_mut().zip(values) {
                *bytes = sample(value).to_le_bytes();
            }
        }
    });
}

/// Copies coefficients between splits, which may differ in width.
pub fn copy_row<From: Coefficient, To: Coefficient>(
    set: InstructionSet,
    from: &[From],
    to: &mut [To],
) {
    vectorised!(set, |_| {
        for (to, &from) in to.iter_mut().zip(from) {
            *to = To::wrapped(from.into());
        }
    });
}
