//! Compares one block or square of the source with parts of the reference.

use super::filter::{BYTE_CENTRE, Columns, SUM_BITS, rounded16};
use super::plane::{Point, View};
use super::version::{STRIP_BLOCKS, Version};
use crate::Format;
use crate::cpu::simd::{Simd, vectors};
use crate::geometry::MOTION_BLOCK;
use crate::motion::Vector;
use crate::motion::mode::PlaneErrors;
use crate::motion::search::{COARSE_SIDE, LEVELS, Matcher, Place, SAMPLED_ROWS};

/// The planes that the search looks at.
pub struct Pictures<'a> {
    pub format: &'a Format,
    pub source: [View<'a>; 3],
    pub reference_source: [View<'a>; 3],
    pub reference: [View<'a>; 3],
    /// The 8-bit luma of the source, at full size and then at each smaller one.
    pub pyramid: [View<'a>; 1 + LEVELS as usize],
    /// The same of the reference's source.
    pub reference_pyramid: [View<'a>; 1 + LEVELS as usize],
    /// The 8-bit luma of the reference.
    pub reference_luma: View<'a>,
    pub source_versions: &'a [Version],
    pub reference_source_versions: &'a [Version],
    pub reference_versions: &'a [Version],
}

/// The samples in a block.
const AREA: usize = MOTION_BLOCK * MOTION_BLOCK;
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
    /// Whether a block is known to equal the reference's source where it is, and the reference itself.
    is_still: bool,
    is_exact: bool,
}

impl<'a, S: Simd> PlaceMatcher<'a, S> {
    #[inline(always)]
    pub fn block(simd: S, pictures: &'a Pictures<'a>, (column, row): Place) -> Self {
        let corner = ((column * MOTION_BLOCK) as isize, (row * MOTION_BLOCK) as isize);
        let (source, strip) = (load_block(simd, &pictures.pyramid[0], corner), row / STRIP_BLOCKS);
        let is_still = pictures.source_versions[strip] == pictures.reference_source_versions[strip];
        let is_exact = pictures.source_versions[strip] == pictures.reference_versions[strip];
        Self { simd, pictures, corner, source, is_still, is_exact }
    }

    #[inline(always)]
    pub fn square(simd: S, pictures: &'a Pictures<'a>, level: u32, (column, row): Place) -> Self {
        let corner = ((column * COARSE_SIDE) as isize, (row * COARSE_SIDE) as isize);
        let mut source = [simd.zero(); VECTORS];
        [source[0], source[1]] = load_square(simd, &pictures.pyramid[level as usize], corner);
        Self { simd, pictures, corner, source, is_still: false, is_exact: false }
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
        self.sad(&load_block(self.simd, plane, plane.shape.within_margins(self.moved(vector, 0))))
    }

    #[inline(always)]
    fn fractional_sad(&self, vector: Vector) -> u32 {
        // This is a function of its own, since it is large and the search calls it from many places.
        // The vector is passed as one word, which stays in a register.
        let word = vector.to_bits();
        self.simd.enter(
            #[inline(always)]
            move |simd| {
                let vector = Vector::from_bits(word);
                let columns = Columns::new(
                    [&self.pictures.reference_luma; 2],
                    self.moved(vector, 0),
                    8,
                    MOTION_BLOCK,
                );
                let mut sums = simd.zero();
                columns.filter(
                    simd,
                    vector.eighths((0, 0)),
                    #[inline(always)]
                    |four, rows| {
                        for (index, &[upper, lower]) in rows.as_chunks().0.iter().enumerate() {
                            let centred = simd.narrow_i16(
                                rounded16(simd, upper, SUM_BITS),
                                rounded16(simd, lower, SUM_BITS),
                            );
                            let bytes = simd
                                .swap_middle64(simd.add8(centred, simd.splat8(BYTE_CENTRE as u8)));
                            sums = simd.add16(
                                sums,
                                simd.differences_u8(bytes, self.source[2 * four + index]),
                            );
                        }
                    },
                );
                simd.sum_differences(sums)
            },
        )
    }

    /// Asks for a share of what the next rows of squares will read at a level.
    #[inline(always)]
    pub fn prefetch_level(&self, level: u32) {
        const SIDE: isize = COARSE_SIDE as isize;
        let (index, area) = (self.corner.0 as usize / COARSE_SIDE, COARSE_SIDE * COARSE_SIDE);
        self.pictures.pyramid[level as usize].prefetch(
            self.simd,
            self.corner.1 + SIDE,
            index,
            area,
        );
        self.pictures.reference_pyramid[level as usize].prefetch(
            self.simd,
            self.corner.1 + 2 * SIDE,
            index,
            area,
        );
    }

    /// Asks for a share of what the next rows of blocks will read of the source and of `references`.
    #[inline(always)]
    pub fn prefetch(&self, references: &[&View<'_>]) {
        let (index, next) =
            (self.corner.0 as usize / MOTION_BLOCK, self.corner.1 + MOTION_BLOCK as isize);
        self.pictures.pyramid[0].prefetch(self.simd, next, index, AREA);
        for plane in references.iter().filter(|_| !self.is_exact) {
            plane.prefetch(self.simd, next + MOTION_BLOCK as isize, index, AREA);
        }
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
        if self.is_still && vector == Vector::ZERO {
            return 0;
        }
        self.whole_sad(&self.pictures.reference_pyramid[0], vector)
    }

    #[inline(always)]
    fn sampled_sad(&self, _: Place, vector: Vector) -> u32 {
        if self.is_still && vector == Vector::ZERO {
            return 0;
        }
        let (simd, plane) = (self.simd, &self.pictures.reference_pyramid[0]);
        let own = self.pictures.pyramid[0].window(self.corner, MOTION_BLOCK);
        let other = plane.window(plane.shape.within_margins(self.moved(vector, 0)), MOTION_BLOCK);
        let mut sums = simd.zero();
        for &[a, b] in SAMPLED_ROWS.as_chunks().0 {
            let own = simd.join(own.row(a), own.row(b));
            sums =
                simd.add16(sums, simd.differences_u8(own, simd.join(other.row(a), other.row(b))));
        }
        simd.sum_differences(sums)
    }

    #[inline(always)]
    fn reference_sad(&self, _: Place, vector: Vector) -> u32 {
        match vector.is_whole((0, 0)) {
            true if self.is_exact && vector == Vector::ZERO => 0,
            true => self.whole_sad(&self.pictures.reference_luma, vector),
            false => self.fractional_sad(vector),
        }
    }

    #[inline(always)]
    fn deviation(&self, _: Place) -> u32 {
        let mean = (self.sad(&[self.simd.zero(); VECTORS]) + AREA as u32 / 2) / AREA as u32;
        self.sad(&[self.simd.splat8(mean as u8); VECTORS])
    }

    #[inline(always)]
    fn is_unchanged(&self, _: Place, vector: Vector) -> bool {
        if self.is_still && vector == Vector::ZERO {
            return true;
        }
        let Pictures { format: Format { sampling, .. }, source, reference_source, .. } =
            self.pictures;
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
            // Only unchanged blocks get to the other planes, and they seldom come alone.
            for view in [now, before].into_iter().filter(|_| plane > 0) {
                let index = self.corner.0 as usize / MOTION_BLOCK;
                view.prefetch(
                    self.simd,
                    y + height as isize,
                    index,
                    (AREA * view.shape.unit) >> (shifts.0 + shifts.1),
                );
            }
        }
        true
    }

    #[inline(always)]
    fn plane_errors(&self, _: Place, vector: Vector) -> [PlaneErrors; 3] {
        let Pictures { format, source, reference, .. } = self.pictures;
        let (simd, mut errors) = (self.simd, [PlaneErrors::default(); 3]);
        for plane in 0..format.sampling.planes() {
            let shifts = format.sampling.shifts(plane);
            let ((x, y), (right, down)) =
                ((self.corner.0 >> shifts.0, self.corner.1 >> shifts.1), vector.samples(shifts));
            let moved = reference[plane].shape.within_margins((x + right, y + down));
            let (own, other) = (
                top_bytes(&source[plane], (x, y), shifts, format.depth),
                top_bytes(&reference[plane], moved, shifts, format.depth),
            );
            let scale = shifts.0 + shifts.1;
            let (own, other) = (vectors(&own, VECTORS >> scale), vectors(&other, VECTORS >> scale));
            let [mut sad, mut own_sum, mut other_sum, mut deviation] = [simd.zero(); 4];
            for (own, other) in own.iter().zip(other) {
                let (own, other) = (simd.load(own), simd.load(other));
                sad = simd.add16(sad, simd.differences_u8(own, other));
                own_sum = simd.add16(own_sum, simd.differences_u8(own, simd.zero()));
                other_sum = simd.add16(other_sum, simd.differences_u8(other, simd.zero()));
            }
            let own_sum = simd.sum_differences(own_sum) << scale;
            let mean = simd.splat8(((own_sum + AREA as u32 / 2) / AREA as u32) as u8);
            for own in own {
                deviation = simd.add16(deviation, simd.differences_u8(simd.load(own), mean));
            }
            let pairs = own.as_flattened().iter().zip(other.as_flattened());
            errors[plane] = PlaneErrors {
                deviation: simd.sum_differences(deviation) << scale,
                sad: simd.sum_differences(sad) << scale,
                bias: own_sum.abs_diff(simd.sum_differences(other_sum) << scale),
                peak: pairs.fold(0, |peak, (own, other)| own.abs_diff(*other).max(peak)).into(),
            };
        }
        errors
    }
}

/// The top eight bits of a block's samples, row after row, in a plane that is subsampled by `shifts`.
#[inline(always)]
fn top_bytes(plane: &View<'_>, corner: Point, shifts: (u32, u32), depth: u8) -> [u8; AREA] {
    #[inline(always)]
    fn fill<const WIDTH: usize>(bytes: &mut [u8], rows: &[u8], stride: usize, depth: u8) {
        for (y, bytes) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            let row = &rows[y * stride..];
            if depth == 8 {
                bytes.copy_from_slice(&row[..WIDTH]);
            } else {
                for (byte, &sample) in bytes.iter_mut().zip(row[..2 * WIDTH].as_chunks().0) {
                    *byte = u16::from_le_bytes(sample).wrapping_shr(u32::from(depth) - 8) as u8;
                }
            }
        }
    }
    let (mut bytes, rows, stride) = ([0; AREA], plane.from(corner), plane.shape.stride);
    let used = &mut bytes[..AREA >> (shifts.0 + shifts.1)];
    match shifts.0 {
        0 => fill::<MOTION_BLOCK>(used, rows, stride, depth),
        _ => fill::<{ MOTION_BLOCK / 2 }>(used, rows, stride, depth),
    }
    bytes
}

#[inline(always)]
fn load_block<S: Simd>(simd: S, plane: &View<'_>, corner: Point) -> [S::V; VECTORS] {
    let window = plane.window(corner, MOTION_BLOCK);
    let mut block = [simd.zero(); VECTORS];
    for (index, rows) in block.iter_mut().enumerate() {
        *rows = simd.join(window.row(2 * index), window.row(2 * index + 1));
    }
    block
}

/// Four rows in each vector, though not in order.
#[inline(always)]
fn load_square<S: Simd>(simd: S, plane: &View<'_>, corner: Point) -> [S::V; 2] {
    let window = plane.window(corner, COARSE_SIDE);
    let mut pairs = [simd.zero(); 4];
    for (index, rows) in pairs.iter_mut().enumerate() {
        *rows = simd.join(window.row(2 * index), window.row(2 * index + 1));
    }
    [simd.zip64(pairs[0], pairs[1])[0], simd.zip64(pairs[2], pairs[3])[0]]
}
