//! Overlapped motion compensation, a *cell* at a time.
//!
//! A cell is the rectangle between the centres of four motion blocks, so each of its samples blends
//! the same four *hypotheses*, one from each block. It is worked on as two columns of eight samples:
//! its left and right half in a full-size plane, or the whole cell in Cb and in Cr if they are subsampled.

use super::lanes::{Bytes, COLUMN, CellPlanes, Lanes, Targets, TenBits, Words};
use super::plane::{Planes, Point, Strip, View};
use super::reconstruct::Reference;
use crate::cpu::InstructionSet;
use crate::cpu::simd::{Simd, Stored, VECTOR_BYTES, vectorised};
use crate::cpu::threads::Height;
use crate::geometry::MOTION_BLOCK;
use crate::motion::filter::{WINDOW_BITS, window};
use crate::motion::{BlockMode, Motion, Vector};
use crate::{Format, Parameters, PlaneRef};

/// The weight that takes all of a blend's second hypothesis.
const FULL_WEIGHT: i16 = 1 << WINDOW_BITS;

/// Each row of cells of a picture, with its number. The first is centred on the picture's top edge.
pub fn cell_rows<'a>(
    planes: &'a mut Planes,
    format: &Format,
) -> impl Iterator<Item = (Height, (usize, [Strip<'a>; 3]))> {
    let sampling = format.sampling;
    let strips = planes.strips(move |plane| {
        let rows = MOTION_BLOCK >> sampling.shifts(plane).1;
        (rows, rows / 2)
    });
    Height::by_row(strips, format.height as usize / MOTION_BLOCK + 2)
}

/// Predicts a row of cells in every plane. With no reference it is mid-grey, and only the rounded
/// prediction is written.
pub fn compensate_row(
    set: InstructionSet,
    parameters: &Parameters,
    reference: Option<&Reference<'_>>,
    row: usize,
    targets: &mut Targets<'_>,
) {
    let Some((reference, field)) = reference else {
        let grey = (parameters.mid_grey() >> parameters.fraction_bits()) as u16;
        return targets.rounded.iter_mut().for_each(|strip| strip.fill(grey));
    };
    let block_rows = [row.saturating_sub(1), row.min(field.down - 1)];
    let motions = block_rows.map(|row| &field.cells[row * field.across..][..field.across]);
    let cells = Row { parameters, reference, motions, block_rows, row };
    for plane in 0..parameters.format.sampling.planes() {
        match (parameters.format.sampling.shifts(plane), plane) {
            _ if targets.rounded[plane].rows.is_empty() => {}
            ((0, _), _) => cells.predict::<0, 0>(set, plane, targets),
            ((_, 0), 1) => cells.predict::<1, 0>(set, plane, targets),
            (_, 1) => cells.predict::<1, 1>(set, plane, targets),
            _ => {}
        }
    }
}

/// A row of cells.
#[derive(Clone, Copy)]
struct Row<'a> {
    parameters: &'a Parameters,
    reference: &'a [View<'a>; 3],
    /// The motion of the blocks above the cells' centres, and of those below.
    motions: [&'a [Motion]; 2],
    /// Which rows of the field those are.
    block_rows: [usize; 2],
    row: usize,
}

impl Row<'_> {
    fn predict<const ACROSS: u32, const DOWN: u32>(
        self,
        set: InstructionSet,
        plane: usize,
        targets: &mut Targets<'_>,
    ) {
        let planes = CellPlanes::new(self.parameters, self.reference, plane);
        let cells = &Cells::<ACROSS, DOWN> { row: self, planes };
        match (self.parameters.format.depth, self.parameters.precision) {
            (9 | 10, 12) => vectorised!(set, |simd| cells.predict::<_, TenBits>(simd, targets)),
            (8, _) => vectorised!(set, |simd| cells.predict::<_, Bytes>(simd, targets)),
            _ => vectorised!(set, |simd| cells.predict::<_, Words>(simd, targets)),
        }
    }
}

/// A row of cells in planes that are subsampled by these shifts.
struct Cells<'a, const ACROSS: u32, const DOWN: u32> {
    row: Row<'a>,
    planes: CellPlanes<'a, ACROSS, DOWN>,
}

impl<const ACROSS: u32, const DOWN: u32> Cells<'_, ACROSS, DOWN> {
    const SHIFTS: (u32, u32) = (ACROSS, DOWN);
    const WIDTH: usize = MOTION_BLOCK >> ACROSS;
    const HEIGHT: usize = MOTION_BLOCK >> DOWN;

    /// The centre of the block at a column and row, moved by a vector.
    #[inline(always)]
    fn centre((column, row): Point, vector: Vector) -> Point {
        let (right, down) = vector.samples(Self::SHIFTS);
        let (width, height) = (Self::WIDTH as isize, Self::HEIGHT as isize);
        (column * width + width / 2 + right, row * height + height / 2 + down)
    }

    /// The top left sample of a cell, moved by a vector.
    #[inline(always)]
    fn corner(&self, cell: usize, vector: Vector) -> Point {
        Self::centre((cell as isize - 1, self.row.row as isize - 1), vector)
    }

    /// The columns of the field that a cell's left and right blocks are in.
    #[inline(always)]
    fn block_columns(&self, cell: usize) -> [usize; 2] {
        [cell.saturating_sub(1), cell.min(self.row.motions[0].len() - 1)]
    }

    /// Whether the motion of a cell's right-hand blocks is `copy`, and the margins hold what that copies.
    #[inline(always)]
    fn continues_copy(&self, cell: usize, copy: Motion) -> bool {
        let ([above, below], [_, right]) = (self.row.motions, self.block_columns(cell));
        above[right] == copy
            && below[right] == copy
            && self.planes.shape().holds(self.corner(cell, copy.vector))
    }

    /// Copies `count` cells from `first` on.
    fn copy(&self, first: usize, count: usize, vector: Vector, rounded: &mut [Strip<'_>; 3]) {
        for plane in self.planes.numbers() {
            let reference = &self.row.reference[plane];
            let (stride, bytes) =
                (reference.shape.stride, count * Self::WIDTH * reference.shape.unit);
            let from = reference.from(self.corner(first, vector));
            let to = rounded[plane].from(self.corner(first, Vector::ZERO));
            for y in 0..Self::HEIGHT {
                to[y * stride..][..bytes].copy_from_slice(&from[y * stride..][..bytes]);
            }
        }
    }

    #[inline(always)]
    fn predict<S: Simd, L: Lanes>(&self, simd: S, targets: &mut Targets<'_>) {
        let count = (self.planes.shape().width + Self::WIDTH / 2).div_ceil(Self::WIDTH);
        let weights = Weights::new::<L>(Self::SHIFTS);
        let mut hypotheses = [[simd.zero(); MOTION_BLOCK]; 4];
        let mut cell = 0;
        while cell < count {
            let ([above, below], [left, right]) = (self.row.motions, self.block_columns(cell));
            let motions = [&above[left], &above[right], &below[left], &below[right]];
            let first = *motions[0];
            if first.is_copied(Self::SHIFTS) && *motions[2] == first {
                let run =
                    (cell..count).take_while(|&cell| self.continues_copy(cell, first)).count();
                if run > 0 {
                    self.copy(cell, run, first.vector, &mut targets.rounded);
                    cell += run;
                    continue;
                }
            }
            self.prefetch::<S, L>(simd, cell, targets);
            let owners = owners(motions);
            for part in 0..L::PARTS {
                for (index, rows) in hypotheses.iter_mut().enumerate() {
                    let Motion { vector, mode } = *motions[index];
                    if mode == BlockMode::Flat {
                        let block = (
                            [left, right][index % 2] as isize,
                            self.row.block_rows[index / 2] as isize,
                        );
                        let samples = self.planes.nearest(Self::centre(block, vector));
                        rows[..Self::HEIGHT].fill(L::flat(simd, samples, part));
                    } else if owners[index] == index {
                        let phases = vector.eighths(Self::SHIFTS);
                        L::interpolate(
                            simd,
                            &self.planes,
                            self.corner(cell, vector),
                            phases,
                            part,
                            rows,
                        );
                    }
                }
                if owners[1] | owners[2] | owners[3] != 0 {
                    Self::blend::<S, L>(simd, &mut hypotheses, owners, motions, &weights, part);
                }
                let corner = self.corner(cell, Vector::ZERO);
                L::store(simd, &self.planes, &hypotheses[0], corner, part, targets);
            }
            cell += 1;
        }
    }

    /// Asks for a cell's share of what will be read and written after this row of cells.
    #[inline(always)]
    fn prefetch<S: Simd, L: Lanes>(&self, simd: S, cell: usize, targets: &Targets<'_>) {
        let (area, top) = (Self::WIDTH * Self::HEIGHT, self.corner(0, Vector::ZERO).1);
        for plane in self.planes.numbers() {
            self.row.reference[plane].prefetch(
                simd,
                top + 2 * Self::HEIGHT as isize,
                cell,
                area * L::UNIT,
            );
            targets.rounded[plane].prefetch_next(simd, cell, area * L::UNIT);
            let bytes = area * size_of::<u16>();
            if let Some(residual) = targets.residual {
                let PlaneRef { bytes: all, stride } = residual.planes()[plane];
                simd.prefetch_ahead(
                    all,
                    targets.rounded[plane].rows.start * stride + cell * bytes,
                    bytes,
                );
            } else {
                targets.precise[plane].prefetch_next(simd, cell, bytes);
            }
        }
    }

    /// Blends the hypotheses into the first of them.
    ///
    /// A copied block is not blended with its neighbours. Its quarter of the cell gets weights that
    /// take its own hypothesis alone, which is exactly the copy.
    #[inline(always)]
    fn blend<S: Simd, L: Lanes>(
        simd: S,
        hypotheses: &mut [[S::V; MOTION_BLOCK]; 4],
        owners: [usize; 4],
        motions: [&Motion; 4],
        weights: &Weights,
        part: usize,
    ) {
        let (is_right, full) =
            (simd.load(&weights.is_right[part]), simd.splat32(L::weight(FULL_WEIGHT)));
        for lower in 0..2 {
            let mask = |motion: &Motion| u32::from(motion.is_copied(Self::SHIFTS)).wrapping_neg();
            let (left, right) = (mask(motions[2 * lower]), mask(motions[2 * lower + 1]));
            let copied_right = simd.and(simd.splat32(right), is_right);
            let copied = simd.or(simd.and_not(simd.splat32(left), is_right), copied_right);
            let across = simd.and_not(simd.load(&weights.across[part]), copied);
            let across = simd.or(across, simd.and(copied_right, full));
            let copied_down = if lower == 1 { simd.and(copied, full) } else { simd.zero() };
            for step in 0..Self::HEIGHT / 2 {
                let y = lower * Self::HEIGHT / 2 + step;
                let down =
                    simd.or(simd.and_not(simd.splat32(weights.down[y]), copied), copied_down);
                let row = |block: usize| hypotheses[owners[block] % 4][y];
                let (above, below) = (
                    L::blend(simd, row(0), row(1), across),
                    L::blend(simd, row(2), row(3), across),
                );
                hypotheses[0][y] = L::blend(simd, above, below, down);
            }
        }
    }
}

/// For each of a cell's blocks, the first one that has the same hypothesis.
#[inline(always)]
fn owners(motions: [&Motion; 4]) -> [usize; 4] {
    // A flat block's hypothesis depends on where it is, so its key equals no other.
    let key = |index: usize| match motions[index].mode {
        BlockMode::Flat => u64::MAX - index as u64,
        _ => motions[index].vector.to_bits().into(),
    };
    let keys = [key(0), key(1), key(2), key(3)];
    let mut owners = [0, 1, 2, 3];
    for later in 1..4 {
        for earlier in (0..later).rev() {
            owners[later] = std::hint::select_unpredictable(
                keys[earlier] == keys[later],
                earlier,
                owners[later],
            );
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
