//! The 8-bit luma that the search compares, at full size and at each smaller one.

use super::plane::{Plane, Planes, Strip, View};
use super::version::{STRIP_ROWS, Version};
use crate::cpu::InstructionSet;
use crate::cpu::simd::{VECTOR_BYTES, vectorised, vectors, vectors_mut};
use crate::cpu::threads::{Height, WorkerPool};
use crate::motion::search::LEVELS;
use crate::{Format, Sampling};

/// A picture's luma, which is made when a search first needs it.
pub struct Luma {
    /// None if the picture's own first plane serves.
    full: Option<Plane>,
    /// For each strip, the version that `full` was made from.
    full_versions: Vec<Version>,
    /// The copies from half size on, in the luma of a source.
    smaller: [Plane; LEVELS as usize],
    smaller_versions: Vec<Version>,
}

impl Luma {
    pub fn new(format: &Format, has_smaller: bool) -> Self {
        let (width, height) = format.plane_size(0);
        let plane =
            |level: usize| Plane::new((width.div_ceil(1 << level), height.div_ceil(1 << level)), 1);
        let full = (format.depth > 8 || format.sampling == Sampling::Rgb).then(|| plane(0));
        let smaller =
            std::array::from_fn(
                |index| if has_smaller { plane(index + 1) } else { Plane::default() },
            );
        let versions = Version::unwritten(format);
        Self { full, full_versions: versions.clone(), smaller, smaller_versions: versions }
    }

    /// The luma of `planes` at a level that has been made.
    pub fn level<'a>(&'a self, planes: &'a Planes, level: u32) -> View<'a> {
        match level.checked_sub(1) {
            Some(index) => self.smaller[index as usize].view(),
            None => self.full.as_ref().unwrap_or(&planes.0[0]).view(),
        }
    }

    /// Brings the full-size luma up to date with `planes`, whose strips have these `versions`.
    pub fn make_full<W: Send>(
        &mut self,
        set: InstructionSet,
        pool: &mut WorkerPool<W>,
        format: &Format,
        planes: &Planes,
        versions: &[Version],
    ) {
        let Some(full) = &mut self.full else { return };
        let planes = planes.views();
        pool.share(
            outdated(full.strips(STRIP_ROWS, 0), &mut self.full_versions, versions),
            |_, (_, mut strip)| {
                for y in strip.rows.clone() {
                    let rows = [0, 1, 2]
                        .map(|plane| planes[plane % format.sampling.planes()].from((0, 0)));
                    let start = y * planes[0].shape.stride;
                    let rows = if format.sampling == Sampling::Rgb { rows } else { [rows[0]; 3] };
                    luma_row(set, format.depth, rows.map(|row| &row[start..]), strip.row(y));
                }
                strip.extend_edges();
            },
        );
    }

    /// Then does the same for the smaller copies.
    pub fn make_smaller<W: Send>(
        &mut self,
        set: InstructionSet,
        pool: &mut WorkerPool<W>,
        planes: &Planes,
        versions: &[Version],
    ) {
        let full = self.full.as_ref().unwrap_or(&planes.0[0]).view();
        let mut rows = STRIP_ROWS;
        let mut levels = self.smaller.each_mut().map(|plane| {
            rows /= 2;
            plane.strips(rows, 0)
        });
        let tasks = (0..versions.len())
            .map(|_| levels.each_mut().map(|strips| strips.next().expect("strips never end")));
        pool.share(outdated(tasks, &mut self.smaller_versions, versions), |_, (_, mut strips)| {
            let mut larger = (full.from((0, 2 * strips[0].rows.start as isize)), full.shape.stride);
            for strip in &mut strips {
                halve(set, larger, strip);
                strip.extend_edges();
                let stride = strip.shape.stride;
                larger = (strip.inside(), stride);
            }
        });
    }
}

/// Picks the strips that were `made` from other versions than the `wanted` ones, and counts them as made.
fn outdated<T>(
    strips: impl Iterator<Item = T>,
    made: &mut [Version],
    wanted: &[Version],
) -> impl Iterator<Item = (Height, (usize, T))> {
    Height::by_row(strips, wanted.len()).take(wanted.len()).filter(|&(_, (index, _))| {
        std::mem::replace(&mut made[index], wanted[index]) != wanted[index]
    })
}

/// The top eight bits of `(red + 2 * green + blue + 2) / 4`. Given the same row three times, that is the
/// top eight bits of that row.
fn luma_row(set: InstructionSet, depth: u8, [red, green, blue]: [&[u8]; 3], luma: &mut [u8]) {
    vectorised!(set, |_| {
        if depth == 8 {
            for (luma, ((&r, &g), &b)) in luma.iter_mut().zip(red.iter().zip(green).zip(blue)) {
                *luma = ((u16::from(r) + 2 * u16::from(g) + u16::from(b) + 2) >> 2) as u8;
            }
        } else {
            let pixels = red.as_chunks().0.iter().zip(green.as_chunks().0).zip(blue.as_chunks().0);
            let (sample, shift) =
                (|bytes| u32::from(u16::from_le_bytes(bytes)), u32::from(depth) - 6);
            for (luma, ((&r, &g), &b)) in luma.iter_mut().zip(pixels) {
                *luma = (sample(r) + 2 * sample(g) + sample(b) + 2).wrapping_shr(shift) as u8;
            }
        }
    });
}

/// Fills a strip with the rounded means of 2x2 samples of larger rows, which have this stride.
fn halve(set: InstructionSet, (larger, stride): (&[u8], usize), strip: &mut Strip<'_>) {
    let count = strip.shape.width.div_ceil(VECTOR_BYTES);
    vectorised!(set, |simd| {
        for (index, y) in strip.rows.clone().enumerate() {
            let upper = vectors(&larger[2 * index * stride..], 2 * count).as_chunks::<2>().0;
            let lower = vectors(&larger[(2 * index + 1) * stride..], 2 * count).as_chunks::<2>().0;
            let row = vectors_mut(strip.from((0, y as isize)), count);
            for (means, (upper, lower)) in row.iter_mut().zip(upper.iter().zip(lower)) {
                let mut sums = [simd.splat16(2); 2];
                for (part, sum) in sums.iter_mut().enumerate() {
                    *sum =
                        simd.add16(*sum, simd.mul_add_u8(simd.load(&upper[part]), simd.splat8(1)));
                    *sum =
                        simd.add16(*sum, simd.mul_add_u8(simd.load(&lower[part]), simd.splat8(1)));
                    *sum = simd.shift_right_u16(*sum, 2);
                }
                simd.store(means, simd.swap_middle64(simd.narrow_i16_to_u8(sums[0], sums[1])));
            }
        }
    });
}
