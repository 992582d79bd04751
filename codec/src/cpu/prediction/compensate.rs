//! Overlapped motion compensation, a *cell* at a time.
//!
//! A cell is the rectangle between the centres of four motion blocks, so each of its samples blends
//! the same four *hypotheses*, one from each block. It is worked on as two columns of eight samples:
//! its left and right half in a full-size plane, or the whole cell in Cb and in Cr if they are subsampled.

use super::filter::{BYTE_CENTRE, Columns, WORD_CENTRE, filter_words, rounded16, rounded32};
use super::plane::{Point, Strip, View};
use crate::Parameters;
use crate::cpu::InstructionSet;
use crate::cpu::simd::{Simd, Stored, VECTOR_BYTES, vectorised};
use crate::geometry::MOTION_BLOCK;
use crate::motion::filter::{DOWN_SHIFT, FRACTION_BITS, WINDOW_BITS, window};
use crate::motion::{BlockMode, Field, Motion, Vector};

/// The samples across a column.
const COLUMN: usize = 8;
/// The weight that takes all of a blend's second hypothesis.
const FULL_WEIGHT: i16 = 1 << WINDOW_BITS;

/// Where one row of cells goes, in each plane.
pub struct Targets<'a> {
    /// For the prediction rounded to the samples' depth.
    pub rounded: [Strip<'a>; 3],
    /// For the prediction at the stream's precision. Copied samples may be left out.
    pub precise: [Strip<'a>; 3],
}

/// Predicts a row of cells in every plane. The first row is centred on the picture's top edge.
pub fn compensate_row(
    set: InstructionSet,
    parameters: &Parameters,
    (reference, field): (&[View<'_>; 3], &Field),
    row: usize,
    targets: &mut Targets<'_>,
) {
    let sampling = parameters.format.sampling;
    for plane in 0..sampling.planes() {
        let shifts = sampling.shifts(plane);
        let (planes, gap) = match (shifts.0, plane) {
            (0, _) => ([plane; 2], COLUMN as isize),
            (_, 1) => ([1, 2], 0),
            _ => continue,
        };
        let size = (MOTION_BLOCK >> shifts.0, MOTION_BLOCK >> shifts.1);
        let reference = planes.map(|plane| &reference[plane]);
        let cells = &Cells { parameters, field, reference, planes, gap, shifts, size, row };
        let targets = &mut *targets;
        match parameters.format.depth {
            _ if targets.rounded[plane].rows.is_empty() => {}
            8 => vectorised!(set, |simd| cells.predict::<_, Bytes>(simd, targets)),
            _ => vectorised!(set, |simd| cells.predict::<_, Words>(simd, targets)),
        }
    }
}

/// A row of cells, in one full-size plane or in both subsampled ones.
struct Cells<'a> {
    parameters: &'a Parameters,
    field: &'a Field,
    /// For each of the two columns, its plane of the reference and that plane's number.
    reference: [&'a View<'a>; 2],
    planes: [usize; 2],
    /// How far the second column lies to the right of the first.
    gap: isize,
    shifts: (u32, u32),
    /// The samples across and down a cell.
    size: (usize, usize),
    row: usize,
}

impl Cells<'_> {
    /// The top left sample of a cell.
    #[inline(always)]
    fn corner(&self, cell: usize) -> Point {
        let (width, height) = (self.size.0 as isize, self.size.1 as isize);
        (cell as isize * width - width / 2, self.row as isize * height - height / 2)
    }

    #[inline(always)]
    fn moved(&self, (x, y): Point, vector: Vector) -> Point {
        let (right, down) = vector.samples(self.shifts);
        (x + right, y + down)
    }

    /// The column and row of each of a cell's blocks, in raster order.
    #[inline(always)]
    fn blocks(&self, cell: usize) -> [(usize, usize); 4] {
        let (left, right) = (cell.saturating_sub(1), cell.min(self.field.across - 1));
        let (top, bottom) = (self.row.saturating_sub(1), self.row.min(self.field.down - 1));
        [(left, top), (right, top), (left, bottom), (right, bottom)]
    }

    #[inline(always)]
    fn motions(&self, cell: usize) -> [Motion; 4] {
        let ([a, b, c, d], field) = (self.blocks(cell), self.field);
        [field.at(a.0, a.1), field.at(b.0, b.1), field.at(c.0, c.1), field.at(d.0, d.1)]
    }

    /// Whether all of a cell is copied with this motion, from samples that the margins hold.
    #[inline(always)]
    fn is_plain_copy(&self, cell: usize, motion: Motion) -> bool {
        let from = self.moved(self.corner(cell), motion.vector);
        motion.is_copied(self.shifts)
            && self.motions(cell) == [motion; 4]
            && self.reference[0].shape.within_margins(from) == from
    }

    /// Copies `count` cells from `first` on.
    fn copy(&self, first: usize, count: usize, vector: Vector, rounded: &mut [Strip<'_>; 3]) {
        let (corner, planes) = (self.corner(first), if self.gap == 0 { 2 } else { 1 });
        for (reference, &plane) in self.reference.iter().zip(&self.planes[..planes]) {
            let (stride, unit) = (reference.shape.stride, reference.shape.unit);
            let from = reference.from(self.moved(corner, vector)).chunks(stride);
            let bytes = count * self.size.0 * unit;
            for (to, from) in
                rounded[plane].from(corner).chunks_mut(stride).zip(from).take(self.size.1)
            {
                to[..bytes].copy_from_slice(&from[..bytes]);
            }
        }
    }

    #[inline(always)]
    fn predict<S: Simd, L: Lanes>(&self, simd: S, targets: &mut Targets<'_>) {
        let (width, height) = self.size;
        let count = (self.reference[0].shape.width + width / 2).div_ceil(width);
        let weights = Weights::new::<L>(self.shifts);
        let mut hypotheses = [[simd.zero(); MOTION_BLOCK]; 4];
        let mut blended = [simd.zero(); MOTION_BLOCK];
        let mut cell = 0;
        while cell < count {
            let motions = self.motions(cell);
            let mut end = cell;
            while end < count && self.is_plain_copy(end, motions[0]) {
                end += 1;
            }
            if end > cell {
                self.copy(cell, end - cell, motions[0].vector, &mut targets.rounded);
                cell = end;
                continue;
            }
            let (corner, blocks, owners) = (self.corner(cell), self.blocks(cell), owners(&motions));
            for part in 0..L::PARTS {
                for (index, rows) in hypotheses.iter_mut().enumerate() {
                    let Motion { vector, mode } = motions[index];
                    if mode == BlockMode::Flat {
                        let (x, y) = blocks[index];
                        let centre = (x * width + width / 2, y * height + height / 2);
                        let point = self.moved((centre.0 as isize, centre.1 as isize), vector);
                        let samples =
                            [self.reference[0].nearest(point), self.reference[1].nearest(point)];
                        rows.fill(L::flat(simd, samples, part));
                    } else if owners[index] == index {
                        L::interpolate(simd, self, corner, vector, part, &mut rows[..height]);
                    }
                }
                let mut rows = &hypotheses[0];
                if owners != [0; 4] {
                    let hypotheses = [
                        rows,
                        &hypotheses[owners[1]],
                        &hypotheses[owners[2]],
                        &hypotheses[owners[3]],
                    ];
                    self.blend::<S, L>(simd, hypotheses, &motions, &weights, part, &mut blended);
                    rows = &blended;
                }
                L::store(simd, self, &rows[..height], corner, part, targets);
            }
            cell += 1;
        }
    }

    /// A copied block is not blended with its neighbours. Its quarter of the cell gets weights that
    /// take its own hypothesis alone, which is exactly the copy.
    #[inline(always)]
    fn blend<S: Simd, L: Lanes>(
        &self,
        simd: S,
        [a, b, c, d]: [&[S::V; MOTION_BLOCK]; 4],
        motions: &[Motion; 4],
        weights: &Weights,
        part: usize,
        blended: &mut [S::V; MOTION_BLOCK],
    ) {
        let (is_right, full) =
            (simd.load(&weights.is_right[part]), simd.splat32(L::weight(FULL_WEIGHT)));
        let half = self.size.1 / 2;
        for lower in 0..2 {
            let mask = |motion: Motion| if motion.is_copied(self.shifts) { u8::MAX } else { 0 };
            let (left, right) = (mask(motions[2 * lower]), mask(motions[2 * lower + 1]));
            let copied_right = simd.and(simd.splat8(right), is_right);
            let copied = simd.or(simd.and_not(simd.splat8(left), is_right), copied_right);
            let across = simd.and_not(simd.load(&weights.across[part]), copied);
            let across = simd.or(across, simd.and(copied_right, full));
            let copied_down = if lower == 1 { simd.and(copied, full) } else { simd.zero() };
            for y in lower * half..MOTION_BLOCK.min((lower + 1) * half) {
                let down =
                    simd.or(simd.and_not(simd.splat32(weights.down[y]), copied), copied_down);
                let (above, below) =
                    (L::blend(simd, a[y], b[y], across), L::blend(simd, c[y], d[y], across));
                blended[y] = L::blend(simd, above, below, down);
            }
        }
    }
}

/// For each of a cell's blocks, the first one that has the same hypothesis.
#[inline(always)]
fn owners(motions: &[Motion; 4]) -> [usize; 4] {
    let mut owners = [0, 1, 2, 3];
    for later in 1..4 {
        for earlier in (0..later).rev() {
            let (a, b) = (motions[earlier], motions[later]);
            let is_same =
                (a.vector == b.vector) & (a.mode != BlockMode::Flat) & (b.mode != BlockMode::Flat);
            owners[later] = if is_same { earlier } else { owners[later] };
        }
    }
    owners
}

/// The windows of a plane, in the form that its lanes take.
struct Weights {
    /// By part.
    across: [Stored; 2],
    /// By part, all ones in the lanes that lie in a cell's right-hand blocks.
    is_right: [Stored; 2],
    /// By row.
    down: [u32; MOTION_BLOCK],
}

impl Weights {
    fn new<L: Lanes>(shifts: (u32, u32)) -> Self {
        let mut weights = Self { across: [[0; _]; 2], is_right: [[0; _]; 2], down: [0; _] };
        let (across, bytes) = (window(shifts.0), L::PARTS * VECTOR_BYTES / (2 * COLUMN));
        for (lane, (x, &weight)) in across.iter().enumerate().cycle().take(2 * COLUMN).enumerate() {
            let place = lane * bytes..(lane + 1) * bytes;
            weights.across.as_flattened_mut()[place.clone()]
                .copy_from_slice(&L::weight(weight).to_le_bytes()[..bytes]);
            weights.is_right.as_flattened_mut()[place].fill(if 2 * x < across.len() {
                0
            } else {
                u8::MAX
            });
        }
        for (down, &weight) in weights.down.iter_mut().zip(window(shifts.1)) {
            *down = L::weight(weight);
        }
        weights
    }
}

/// The arithmetic for one size of samples. Hypotheses are centred, and have [`FRACTION_BITS`].
trait Lanes {
    /// The vectors in a row of a cell.
    const PARTS: usize;

    /// Thirty-two bits of a vector that holds this weight in every lane.
    fn weight(weight: i16) -> u32;
    /// A row of a flat block's hypothesis, from its sample in each column's plane.
    fn flat<S: Simd>(simd: S, samples: [u16; 2], part: usize) -> S::V;
    fn interpolate<S: Simd>(
        simd: S,
        cells: &Cells<'_>,
        corner: Point,
        vector: Vector,
        part: usize,
        rows: &mut [S::V],
    );
    fn blend<S: Simd>(simd: S, a: S::V, b: S::V, weights: S::V) -> S::V;
    fn store<S: Simd>(
        simd: S,
        cells: &Cells<'_>,
        rows: &[S::V],
        corner: Point,
        part: usize,
        targets: &mut Targets<'_>,
    );
}

/// 8-bit samples, with both columns in one vector of 16-bit lanes.
struct Bytes;

impl Lanes for Bytes {
    const PARTS: usize = 1;

    /// Weights are negated, since 15 fraction bits can hold -1 but not 1.
    #[inline(always)]
    fn weight(weight: i16) -> u32 {
        bytemuck::cast([-weight << (15 - WINDOW_BITS); 2])
    }

    #[inline(always)]
    fn flat<S: Simd>(simd: S, [first, second]: [u16; 2], _: usize) -> S::V {
        let samples = simd.zip_halves(simd.splat16(first), simd.splat16(second))[0];
        simd.mul16(simd.sub16(samples, simd.splat16(BYTE_CENTRE)), simd.splat16(1 << FRACTION_BITS))
    }

    #[inline(always)]
    fn interpolate<S: Simd>(
        simd: S,
        cells: &Cells<'_>,
        corner: Point,
        vector: Vector,
        _: usize,
        rows: &mut [S::V],
    ) {
        let columns = Columns::new(cells.reference, cells.moved(corner, vector), cells.gap);
        columns.filter(simd, vector.eighths(cells.shifts), rows);
        for row in rows {
            *row = rounded16(simd, *row, DOWN_SHIFT);
        }
    }

    #[inline(always)]
    fn blend<S: Simd>(simd: S, a: S::V, b: S::V, weights: S::V) -> S::V {
        simd.add16(a, simd.mul_q15(simd.sub16(a, b), weights))
    }

    #[inline(always)]
    fn store<S: Simd>(
        simd: S,
        cells: &Cells<'_>,
        rows: &[S::V],
        corner: Point,
        _: usize,
        targets: &mut Targets<'_>,
    ) {
        let scale = simd.splat16(1 << (cells.parameters.fraction_bits() - FRACTION_BITS));
        let plane = cells.planes[0];
        let strides = (targets.rounded[plane].shape.stride, targets.precise[plane].shape.stride);
        let (mut rounded, mut precise) = (
            columns_mut(cells, &mut targets.rounded, corner),
            columns_mut(cells, &mut targets.precise, corner),
        );
        for (y, &row) in rows.iter().enumerate() {
            let value = simd
                .max_i16(simd.add16(row, simd.splat16(BYTE_CENTRE << FRACTION_BITS)), simd.zero());
            let value = simd.min_u16(value, simd.splat16(u16::from(u8::MAX) << FRACTION_BITS));
            let (samples, value) =
                (rounded16(simd, value, FRACTION_BITS), simd.mul16(value, scale));
            let samples = simd.swap_middle64(simd.narrow_i16_to_u8(samples, samples));
            write_columns::<COLUMN>(
                &mut rounded,
                y.wrapping_mul(strides.0),
                bytemuck::bytes_of(&samples),
            );
            write_columns::<{ 2 * COLUMN }>(
                &mut precise,
                y.wrapping_mul(strides.1),
                bytemuck::bytes_of(&value),
            );
        }
    }
}

/// The bytes from a cell's corner on, in its plane and in its second one if it has that.
#[inline(always)]
fn columns_mut<'a>(
    cells: &Cells<'_>,
    strips: &'a mut [Strip<'_>; 3],
    corner: Point,
) -> (&'a mut [u8], Option<&'a mut [u8]>) {
    match (cells.gap, strips) {
        (0, [_, cb, cr]) => (cb.from(corner), Some(cr.from(corner))),
        (_, strips) => (strips[cells.planes[0]].from(corner), None),
    }
}

/// Writes a row of both columns, each of which has `BYTES` bytes.
#[inline(always)]
fn write_columns<const BYTES: usize>(
    columns: &mut (&mut [u8], Option<&mut [u8]>),
    start: usize,
    row: &[u8],
) {
    match columns {
        (both, None) => both[start..][..2 * BYTES].copy_from_slice(&row[..2 * BYTES]),
        (first, Some(second)) => {
            first[start..][..BYTES].copy_from_slice(&row[..BYTES]);
            second[start..][..BYTES].copy_from_slice(&row[BYTES..2 * BYTES]);
        }
    }
}

/// Deeper samples, with a vector of 32-bit lanes for each column.
struct Words;

impl Lanes for Words {
    const PARTS: usize = 2;

    #[inline(always)]
    fn weight(weight: i16) -> u32 {
        weight as u32
    }

    #[inline(always)]
    fn flat<S: Simd>(simd: S, samples: [u16; 2], part: usize) -> S::V {
        simd.splat32(u32::from(samples[part]).wrapping_sub(WORD_CENTRE.into()) << FRACTION_BITS)
    }

    #[inline(always)]
    fn interpolate<S: Simd>(
        simd: S,
        cells: &Cells<'_>,
        (x, y): Point,
        vector: Vector,
        part: usize,
        rows: &mut [S::V],
    ) {
        let point = cells.moved((x + part as isize * cells.gap, y), vector);
        filter_words(simd, cells.reference[part], point, vector.eighths(cells.shifts), rows);
        for row in rows {
            *row = rounded32(simd, *row, DOWN_SHIFT);
        }
    }

    #[inline(always)]
    fn blend<S: Simd>(simd: S, a: S::V, b: S::V, weights: S::V) -> S::V {
        simd.add32(a, rounded32(simd, simd.mul32(simd.sub32(b, a), weights), WINDOW_BITS))
    }

    #[inline(always)]
    fn store<S: Simd>(
        simd: S,
        cells: &Cells<'_>,
        rows: &[S::V],
        (x, y): Point,
        part: usize,
        targets: &mut Targets<'_>,
    ) {
        let (fraction, largest) =
            (cells.parameters.fraction_bits(), cells.parameters.format.max_sample());
        // Rounding keeps the order of values, so it can come before clamping.
        let limits = simd.zip_halves(simd.splat16(largest), simd.splat16(largest << fraction))[0];
        let (corner, plane) = ((x + part as isize * cells.gap, y), cells.planes[part]);
        let stride = targets.rounded[plane].shape.stride;
        let (rounded, precise) =
            (targets.rounded[plane].from(corner), targets.precise[plane].from(corner));
        for (y, &row) in rows.iter().enumerate() {
            let value = simd.add32(row, simd.splat32(u32::from(WORD_CENTRE) << FRACTION_BITS));
            let value =
                rounded32(simd, simd.mul32(value, simd.splat32(1 << fraction)), FRACTION_BITS);
            let both = simd.narrow_i32_to_u16(rounded32(simd, value, fraction), value);
            let both: [[u8; 16]; 2] =
                bytemuck::cast(simd.min_u16(simd.swap_middle64(both), limits));
            rounded[y * stride..][..16].copy_from_slice(&both[0]);
            precise[y * stride..][..16].copy_from_slice(&both[1]);
        }
    }
}
