//! Compares one block or square of the source with parts of the reference.

use super::filter::{BYTE_CENTRE, Columns, SUM_BITS, rounded16, sixteen};
use super::plane::{Point, View};
use crate::Sampling;
use crate::cpu::simd::Simd;
use crate::geometry::MOTION_BLOCK;
use crate::motion::Vector;
use crate::motion::search::{COARSE_SIDE, LEVELS, Matcher, Place};

/// The planes that the search looks at.
pub struct Pictures<'a> {
    pub sampling: Sampling,
    pub source: [View<'a>; 3],
    pub reference_source: [View<'a>; 3],
    /// The 8-bit luma of the source, at full size and then at each smaller one.
    pub pyramid: [View<'a>; 1 + LEVELS as usize],
    /// The same of the reference's source.
    pub reference_pyramid: [View<'a>; 1 + LEVELS as usize],
    /// The 8-bit luma of the reference.
    pub reference: View<'a>,
}

/// The vectors that hold a block, two rows in each.
const VECTORS: usize = MOTION_BLOCK / 2;

/// A matcher for one block or square. It loads that from the source once, for all its candidates,
/// and so ignores the place that it is asked about.
pub struct PlaceMatcher<'a, S: Simd> {
    simd: S,
    pictures: &'a Pictures<'a>,
    corner: Point,
    /// A square fills only the first two.
    source: [S::V; VECTORS],
}

impl<'a, S: Simd> PlaceMatcher<'a, S> {
    #[inline(always)]
    pub fn block(simd: S, pictures: &'a Pictures<'a>, (column, row): Place) -> Self {
        let corner = ((column * MOTION_BLOCK) as isize, (row * MOTION_BLOCK) as isize);
        Self { simd, pictures, corner, source: load_block(simd, &pictures.pyramid[0], corner) }
    }

    #[inline(always)]
    pub fn square(simd: S, pictures: &'a Pictures<'a>, level: u32, (column, row): Place) -> Self {
        let corner = ((column * COARSE_SIDE) as isize, (row * COARSE_SIDE) as isize);
        let mut source = [simd.zero(); VECTORS];
        [source[0], source[1]] = load_square(simd, &pictures.pyramid[level as usize], corner);
        Self { simd, pictures, corner, source }
    }

    /// The corner of what a vector points at in the copy at `level`.
    #[inline(always)]
    fn moved(&self, vector: Vector, level: u32) -> Point {
        let (right, down) = vector.samples((level, level));
        (self.corner.0.wrapping_add(right), self.corner.1.wrapping_add(down))
    }

    #[inline(always)]
    fn sad(&self, other: &[S::V]) -> u32 {
        let (simd, mut sums) = (self.simd, self.simd.zero());
        for (&source, &other) in self.source.iter().zip(other) {
            sums = simd.add16(sums, simd.differences_u8(source, other));
        }
        simd.sum_differences(sums)
    }

    #[inline(always)]
    fn whole_sad(&self, plane: &View<'_>, vector: Vector) -> u32 {
        // The larger kernels are functions of their own, since the search calls them from many places.
        self.simd.enter(
            #[inline(always)]
            move |simd| {
                self.sad(&load_block(
                    simd,
                    plane,
                    plane.shape.within_margins(self.moved(vector, 0)),
                ))
            },
        )
    }

    #[inline(always)]
    fn fractional_sad(&self, vector: Vector) -> u32 {
        self.simd.enter(
            #[inline(always)]
            move |simd| {
                let columns = Columns::new([&self.pictures.reference; 2], self.moved(vector, 0), 8);
                let (mut sums, mut bytes) = ([simd.zero(); MOTION_BLOCK], [simd.zero(); VECTORS]);
                columns.filter(simd, vector.eighths((0, 0)), &mut sums);
                for (bytes, &[upper, lower]) in bytes.iter_mut().zip(sums.as_chunks().0) {
                    let centred = simd.narrow_i16(
                        rounded16(simd, upper, SUM_BITS),
                        rounded16(simd, lower, SUM_BITS),
                    );
                    *bytes = simd.swap_middle64(simd.add8(centred, simd.splat8(BYTE_CENTRE as u8)));
                }
                self.sad(&bytes)
            },
        )
    }
}

impl<S: Simd> Matcher for PlaceMatcher<'_, S> {
    #[inline(always)]
    fn coarse_sad(&self, level: u32, _: Place, vector: Vector) -> u32 {
        let plane = &self.pictures.reference_pyramid[level as usize];
        self.sad(&load_square(
            self.simd,
            plane,
            plane.shape.within_margins(self.moved(vector, level)),
        ))
    }

    #[inline(always)]
    fn source_sad(&self, _: Place, vector: Vector) -> u32 {
        self.whole_sad(&self.pictures.reference_pyramid[0], vector)
    }

    #[inline(always)]
    fn reference_sad(&self, _: Place, vector: Vector) -> u32 {
        match vector.is_whole((0, 0)) {
            true => self.whole_sad(&self.pictures.reference, vector),
            false => self.fractional_sad(vector),
        }
    }

    #[inline(always)]
    fn deviation(&self, _: Place) -> u32 {
        const AREA: u32 = (MOTION_BLOCK * MOTION_BLOCK) as u32;
        let mean = (self.sad(&[self.simd.zero(); VECTORS]) + AREA / 2) / AREA;
        self.sad(&[self.simd.splat8(mean as u8); VECTORS])
    }

    #[inline(always)]
    fn is_unchanged(&self, _: Place, vector: Vector) -> bool {
        let Pictures { sampling, source, reference_source, .. } = self.pictures;
        for (plane, (now, before)) in
            source[..sampling.planes()].iter().zip(reference_source).enumerate()
        {
            let shifts = sampling.shifts(plane);
            let ((x, y), (right, down)) =
                ((self.corner.0 >> shifts.0, self.corner.1 >> shifts.1), vector.samples(shifts));
            let width = (MOTION_BLOCK >> shifts.0).min(now.shape.width - x as usize);
            let height = (MOTION_BLOCK >> shifts.1).min(now.shape.height - y as usize);
            let moved = before.shape.within_margins((x + right, y + down));
            if vector.is_whole(shifts) && !now.equals((x, y), before, moved, (width, height)) {
                return false;
            }
        }
        true
    }
}

#[inline(always)]
fn load_block<S: Simd>(simd: S, plane: &View<'_>, corner: Point) -> [S::V; VECTORS] {
    let (bytes, stride) = (plane.from(corner), plane.shape.stride);
    let mut block = [simd.zero(); VECTORS];
    for (index, rows) in block.iter_mut().enumerate() {
        *rows = simd.join(
            sixteen(bytes, stride.wrapping_mul(2 * index)),
            sixteen(bytes, stride.wrapping_mul(2 * index + 1)),
        );
    }
    block
}

/// Four rows in each vector, though not in order.
#[inline(always)]
fn load_square<S: Simd>(simd: S, plane: &View<'_>, corner: Point) -> [S::V; 2] {
    let (bytes, stride) = (plane.from(corner), plane.shape.stride);
    let mut pairs = [simd.zero(); 4];
    for (index, rows) in pairs.iter_mut().enumerate() {
        *rows = simd.join(
            sixteen(bytes, stride.wrapping_mul(2 * index)),
            sixteen(bytes, stride.wrapping_mul(2 * index + 1)),
        );
    }
    [simd.zip64(pairs[0], pairs[1])[0], simd.zip64(pairs[2], pairs[3])[0]]
}
