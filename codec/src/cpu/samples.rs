//! Rows of samples into and out of pictures and the transform, mostly as plain loops that vectorise.

use super::InstructionSet;
use super::simd::{Simd, VECTOR_BYTES, vectorised, vectors, vectors_mut};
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
    let low_bits = Packing { depth: format.depth, shift: 0, max: format.max_sample() };
    let high_bits =
        Packing { depth: format.depth, shift: 16 - u32::from(format.depth), max: u16::MAX };
    match (picture.layout(), component) {
        (Layout::Planar | Layout::PlanarRgb, _) => pick::<1>(plane(component), x, 0, low_bits, out),
        (Layout::SemiPlanar, 0) => pick::<1>(plane(0), x, 0, high_bits, out),
        (Layout::SemiPlanar, _) => pick::<2>(plane(1), x, component - 1, high_bits, out),
        (Layout::Rgba, _) => pick::<4>(plane(0), x, component, low_bits, out),
        (Layout::Bgra, _) => pick::<4>(plane(0), x, 2 - component, low_bits, out),
        (layout @ (Layout::Rgb | Layout::Bgr), _) => {
            pick::<3>(plane(0), x, layout.place_in_pixel(component), low_bits, out);
        }
        (layout @ (Layout::Rgb10 | Layout::Bgr10), _) => {
            let shift = 10 * layout.place_in_pixel(component) as u32;
            let words = &plane(0).as_chunks().0[x..][..out.len()];
            for (out, &word) in out.iter_mut().zip(words) {
                *out = u32::from_le_bytes(word).wrapping_shr(shift) as u16 & 1023;
            }
        }
    }
}

/// Fills `out` from column `x` on of a planar row whose samples are known to fit their depth.
#[inline(always)]
pub fn read_planar_row(row: &[u8], x: usize, depth: u8, out: &mut [u16]) {
    pick::<1>(row, x, 0, Packing { depth, shift: 0, max: u16::MAX }, out);
}

/// How a sample lies in the bytes that hold it.
#[derive(Clone, Copy)]
struct Packing {
    depth: u8,
    /// The unused bits below a 16-bit sample.
    shift: u32,
    /// What a 16-bit sample is clamped to, in case the unused bits above it are not zero.
    max: u16,
}

/// Takes sample `index` of each pixel of `N`, from pixel `x` on.
#[inline(always)]
fn pick<const N: usize>(
    row: &[u8],
    x: usize,
    index: usize,
    Packing { depth, shift, max }: Packing,
    out: &mut [u16],
) {
    // The compiler vectorises loading a whole pixel and shifting it, but not loading every Nth sample.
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

/// Fills in the even and the odd samples of row `y` of a padded plane as it enters the transform.
/// `scratch` holds a row.
pub fn import_row<T: Coefficient>(
    set: InstructionSet,
    picture: &PictureRef<'_>,
    parameters: &Parameters,
    (plane, y): (usize, usize),
    scratch: &mut [u16],
    [even, odd]: [&mut [T]; 2],
) {
    let (width, height) = picture.format().plane_size(plane);
    let (y, fraction) = (y.min(height - 1), parameters.fraction_bits());
    let offset = T::wrapped(parameters.mid_grey());
    if picture.format().depth > 8 || (plane > 0 && picture.layout() != Layout::Planar) {
        let samples = &mut scratch[..width];
        vectorised!(set, |_| read_row(picture, plane, (0, y), samples));
        return import_samples(set, parameters, &scratch[..width], [even, odd]);
    }
    let (row, stride) = (picture.row(plane, y), picture.planes()[plane].stride);
    vectorised!(set, |simd| {
        let centre = |sample: u16| T::from_sample(sample, fraction, offset);
        // The caller's picture is seldom in the cache, so it is prefetched.
        simd.prefetch_ahead(row, stride.wrapping_mul(2), width);
        for ((even, odd), &pair) in even.iter_mut().zip(&mut *odd).zip(row.as_chunks().0) {
            let pair = u16::from_le_bytes(pair);
            (*even, *odd) = (centre(pair & 0xff), centre(pair >> 8));
        }
        pad([even, odd], width, centre(row[width - 1].into()));
    });
}

/// The same for a row whose samples have been read.
pub fn import_samples<T: Coefficient>(
    set: InstructionSet,
    parameters: &Parameters,
    samples: &[u16],
    [even, odd]: [&mut [T]; 2],
) {
    let (fraction, offset) = (parameters.fraction_bits(), T::wrapped(parameters.mid_grey()));
    let pairs = bytemuck::cast_slice(samples).as_chunks().0;
    vectorised!(set, |_| {
        let centre = |sample: u16| T::from_sample(sample, fraction, offset);
        for ((even, odd), &pair) in even.iter_mut().zip(&mut *odd).zip(pairs) {
            let pair = u32::from_le_bytes(pair);
            (*even, *odd) = (centre(pair as u16), centre((pair >> 16) as u16));
        }
        pad([even, odd], samples.len(), centre(samples[samples.len() - 1]));
    });
}

/// Repeats the `last` sample of a row over what follows its last whole pair.
#[inline(always)]
fn pad<T: Copy>([even, odd]: [&mut [T]; 2], width: usize, last: T) {
    even[width / 2..].fill(last);
    odd[width / 2..].fill(last);
}

/// Fills a row of a planar picture from the even and the odd samples that came out of the transform.
pub fn export_row<T: Coefficient>(
    set: InstructionSet,
    parameters: &Parameters,
    [even, odd]: [&[T]; 2],
    row: &mut [u8],
) {
    let fraction = parameters.fraction_bits();
    let offset = T::wrapped(parameters.mid_grey() + (1 << fraction >> 1));
    let (depth, largest) = (parameters.format.depth, T::wrapped((1 << parameters.precision) - 1));
    vectorised!(set, |simd| {
        let mut done = 0;
        if depth > 8 && size_of::<T>() == size_of::<i16>() {
            let halves = [bytemuck::cast_slice(even), bytemuck::cast_slice(odd)];
            let scaling = Scaling { offset: offset.into(), largest: largest.into(), fraction };
            done = export_words(simd, halves, scaling, row);
        }
        let (even, odd, row) = (&even[done..], &odd[done..], &mut row[4 * done..]);
        let sample = |value: T| value.to_sample(offset, largest, fraction);
        let samples = even.iter().zip(odd).map(|(&even, &odd)| (sample(even), sample(odd)));
        if depth == 8 {
            let (pairs, rest) = row.as_chunks_mut();
            for (pair, (even, odd)) in pairs.iter_mut().zip(samples) {
                *pair = (odd << 8 | even).to_le_bytes();
            }
            if let [last] = rest {
                *last = sample(even[pairs.len()]) as u8;
            }
        } else {
            let (pairs, rest) = row.as_chunks_mut();
            for (pair, (even, odd)) in pairs.iter_mut().zip(samples) {
                *pair = (u32::from(odd) << 16 | u32::from(even)).to_le_bytes();
            }
            if !rest.is_empty() {
                rest.copy_from_slice(&sample(even[pairs.len()]).to_le_bytes());
            }
        }
    });
}

/// Does as much of [`export_row`] as whole vectors can, for 16-bit coefficients and samples, since the
/// compiler vectorises that case badly. Returns how many pairs of samples it has written.
#[inline(always)]
fn export_words<S: Simd>(
    simd: S,
    [even, odd]: [&[i16]; 2],
    scaling: Scaling,
    row: &mut [u8],
) -> usize {
    let Scaling { offset, largest, fraction } = scaling;
    let (row_bytes, count) = (row.len(), row.len() / (2 * VECTOR_BYTES));
    let halves = vectors(even, count).iter().zip(vectors(odd, count));
    for (out, (even, odd)) in
        vectors_mut(row, 2 * count).as_chunks_mut::<2>().0.iter_mut().zip(halves)
    {
        simd.prefetch_ahead(out, row_bytes, 2 * VECTOR_BYTES);
        let mut samples = [simd.load(even), simd.load(odd)];
        for samples in &mut samples {
            let value = simd.max_i16(*samples, simd.splat16((offset as u16).wrapping_neg()));
            let value = simd.min_u16(
                simd.add16(value, simd.splat16(offset as u16)),
                simd.splat16(largest as u16),
            );
            *samples = simd.shift_right_u16(value, fraction);
        }
        let [early, late] = simd.zip16(samples[0], samples[1]);
        for (out, samples) in out.iter_mut().zip(simd.zip_halves(early, late)) {
            simd.store(out, samples);
        }
    }
    count * i16::LANES
}

/// The arguments of [`Coefficient::to_sample`].
struct Scaling {
    offset: i32,
    largest: i32,
    fraction: u32,
}

/// Separates a row of a low band into its even and its odd samples, widened to 32 bits for the next
/// split.
pub fn split_row<T: Coefficient>(set: InstructionSet, row: &[T], [even, odd]: [&mut [i32]; 2]) {
    vectorised!(set, |_| {
        let pairs = even.iter_mut().zip(odd);
        if size_of::<T>() == 2 {
            for ((even, odd), &pair) in pairs.zip(bytemuck::cast_slice::<T, i32>(row)) {
                (*even, *odd) = (pair << 16 >> 16, pair >> 16);
            }
        } else {
            for ((even, odd), pair) in pairs.zip(row.as_chunks::<2>().0) {
                (*even, *odd) = (pair[0].into(), pair[1].into());
            }
        }
    });
}

/// Undoes [`split_row`].
pub fn join_row<T: Coefficient>(set: InstructionSet, [even, odd]: [&[i32]; 2], row: &mut [T]) {
    vectorised!(set, |_| {
        let pairs = even.iter().zip(odd);
        if size_of::<T>() == 2 {
            for (pair, (even, odd)) in bytemuck::cast_slice_mut::<T, i32>(row).iter_mut().zip(pairs)
            {
                *pair = odd << 16 | even & 0xffff;
            }
        } else {
            for (pair, (&even, &odd)) in row.as_chunks_mut().0.iter_mut().zip(pairs) {
                *pair = [T::wrapped(even), T::wrapped(odd)];
            }
        }
    });
}
