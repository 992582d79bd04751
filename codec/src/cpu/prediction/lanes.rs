//! The arithmetic of [compensation](super::compensate), for samples of each range of depths.

use std::ops::Range;

use super::filter::{
    BYTE_CENTRE, Columns, Phases, TEN_BIT_CENTRE, WORD_CENTRE, filter_ten_bits, filter_words,
    rounded16, rounded32,
};
use super::plane::{Point, Shape, Strip, View};
use crate::cpu::simd::Simd;
use crate::geometry::MOTION_BLOCK;
use crate::motion::filter::{DOWN_SHIFT, FRACTION_BITS, WINDOW_BITS};
use crate::{Parameters, PictureRef};

/// The samples across each of a cell's two columns.
pub const COLUMN: usize = 8;

/// Where one row of cells goes, in each plane.
pub struct Targets<'a> {
    /// For the prediction rounded to the samples' depth.
    pub rounded: [Strip<'a>; 3],
    /// For the prediction at the stream's precision. Copied samples may be left out.
    pub precise: [Strip<'a>; 3],
    /// What a decoder will add to the row next, which is worth prefetching.
    pub residual: Option<&'a PictureRef<'a>>,
}

/// The planes that a cell's columns lie in: one full-size plane, or both of those that are subsampled by
/// these shifts.
pub struct CellPlanes<'a, const ACROSS: u32, const DOWN: u32> {
    /// The number of the first.
    first: usize,
    /// The reference, for each column.
    reference: [View<'a>; 2],
    fraction_bits: u32,
    max_sample: u16,
}

impl<'a, const ACROSS: u32, const DOWN: u32> CellPlanes<'a, ACROSS, DOWN> {
    /// How far the second column lies to the right of the first.
    const GAP: usize = if ACROSS == 0 { COLUMN } else { 0 };

    pub fn new(parameters: &Parameters, reference: &[View<'a>; 3], first: usize) -> Self {
        let reference = [reference[first], reference[first + ACROSS as usize]];
        Self {
            first,
            reference,
            fraction_bits: parameters.fraction_bits(),
            max_sample: parameters.format.max_sample(),
        }
    }

    #[inline(always)]
    pub fn numbers(&self) -> Range<usize> {
        if ACROSS == 0 { self.first..self.first + 1 } else { 1..3 }
    }

    #[inline(always)]
    pub fn shape(&self) -> &Shape {
        &self.reference[0].shape
    }

    /// The plane and the corner of one column of the cell at this corner.
    #[inline(always)]
    fn column(&self, column: usize, (x, y): Point) -> (usize, Point) {
        (self.first + column * ACROSS as usize, (x + (column * Self::GAP) as isize, y))
    }

    /// The reference's sample at a point, in each column's plane.
    #[inline(always)]
    pub fn nearest(&self, point: Point) -> [u16; 2] {
        [self.reference[0].nearest(point), self.reference[ACROSS as usize].nearest(point)]
    }
}

/// The arithmetic for one size of samples. Hypotheses are centred, and have [`FRACTION_BITS`].
pub trait Lanes {
    /// The bytes of a sample.
    const UNIT: usize;
    /// The vectors in a row of a cell.
    const PARTS: usize;

    /// Thirty-two bits of a vector that holds this weight in every lane.
    fn weight(weight: i16) -> u32;
    /// A row of a flat block's hypothesis, from its sample in each column's plane.
    fn flat<S: Simd>(simd: S, samples: [u16; 2], part: usize) -> S::V;
    /// The hypothesis that starts `phases` beyond a point of the reference.
    fn interpolate<S: Simd, const ACROSS: u32, const DOWN: u32>(
        simd: S,
        planes: &CellPlanes<'_, ACROSS, DOWN>,
        point: Point,
        phases: Phases,
        part: usize,
        rows: &mut [S::V; MOTION_BLOCK],
    );
    fn blend<S: Simd>(simd: S, a: S::V, b: S::V, weights: S::V) -> S::V;
    /// Clamps the prediction of the cell at `corner`, and writes it to both targets.
    fn store<S: Simd, const ACROSS: u32, const DOWN: u32>(
        simd: S,
        planes: &CellPlanes<'_, ACROSS, DOWN>,
        rows: &[S::V; MOTION_BLOCK],
        corner: Point,
        part: usize,
        targets: &mut Targets<'_>,
    );
}

/// 8-bit samples, with both columns in one vector of 16-bit lanes.
pub struct Bytes;

impl Bytes {
    /// Two rows of a prediction at the stream's precision, and the same rounded to bytes. Each half of
    /// the latter holds one column, a row after the other.
    #[inline(always)]
    fn finish<S: Simd>(simd: S, mut rows: [S::V; 2], fraction_bits: u32) -> ([S::V; 2], S::V) {
        let mut rounded = rows;
        for (row, rounded) in rows.iter_mut().zip(&mut rounded) {
            let value = clamped(simd, *row, BYTE_CENTRE, u8::MAX.into());
            *rounded = rounded16(simd, value, FRACTION_BITS);
            *row = simd.mul16(value, simd.splat16(1 << (fraction_bits - FRACTION_BITS)));
        }
        (rows, simd.narrow_i16_to_u8(rounded[0], rounded[1]))
    }
}

impl Lanes for Bytes {
    const UNIT: usize = 1;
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
    fn interpolate<S: Simd, const ACROSS: u32, const DOWN: u32>(
        simd: S,
        planes: &CellPlanes<'_, ACROSS, DOWN>,
        point: Point,
        phases: Phases,
        _: usize,
        rows: &mut [S::V; MOTION_BLOCK],
    ) {
        let reference = [&planes.reference[0], &planes.reference[ACROSS as usize]];
        Columns::new(reference, point, CellPlanes::<ACROSS, DOWN>::GAP, MOTION_BLOCK >> DOWN)
            .filter_rows(
                simd,
                phases,
                #[inline(always)]
                |four, y, sum| rows[4 * four + y] = rounded16(simd, sum, DOWN_SHIFT),
            );
    }

    #[inline(always)]
    fn blend<S: Simd>(simd: S, a: S::V, b: S::V, weights: S::V) -> S::V {
        simd.add16(a, simd.mul_q15(simd.sub16(a, b), weights))
    }

    #[inline(always)]
    fn store<S: Simd, const ACROSS: u32, const DOWN: u32>(
        simd: S,
        planes: &CellPlanes<'_, ACROSS, DOWN>,
        rows: &[S::V; MOTION_BLOCK],
        corner: Point,
        _: usize,
        Targets { rounded, precise, .. }: &mut Targets<'_>,
    ) {
        let (height, fraction_bits) = (MOTION_BLOCK >> DOWN, planes.fraction_bits);
        let pairs = rows[..height].as_chunks().0.iter().enumerate();
        if ACROSS == 0 {
            let mut rounded = rounded[planes.first].window::<16>(corner, height);
            let mut precise = precise[planes.first].window::<32>(corner, height);
            for (pair, &rows) in pairs {
                let (rows, bytes) = Self::finish(simd, rows, fraction_bits);
                let bytes: [_; 2] = bytemuck::cast(simd.swap_middle64(bytes));
                for y in 0..2 {
                    *rounded.row(2 * pair + y) = bytes[y];
                    simd.store(precise.row(2 * pair + y), rows[y]);
                }
            }
            return;
        }
        let ([_, cb, cr], [_, precise_cb, precise_cr]) = (rounded, precise);
        let mut rounded = [cb.window::<8>(corner, height), cr.window(corner, height)];
        let mut precise =
            [precise_cb.window::<16>(corner, height), precise_cr.window(corner, height)];
        for (pair, &rows) in pairs {
            let (rows, bytes) = Self::finish(simd, rows, fraction_bits);
            let bytes: [[_; 2]; 2] = bytemuck::cast(bytes);
            for (y, row) in rows.into_iter().enumerate() {
                let halves: [_; 2] = bytemuck::cast(row);
                for column in 0..2 {
                    *rounded[column].row(2 * pair + y) = bytes[column][y];
                    *precise[column].row(2 * pair + y) = halves[column];
                }
            }
        }
    }
}

/// Samples of 9 or 10 bits at a precision of 12. Their hypotheses still fit the lanes of [`Bytes`].
pub struct TenBits;

impl Lanes for TenBits {
    const UNIT: usize = 2;
    const PARTS: usize = 1;

    #[inline(always)]
    fn weight(weight: i16) -> u32 {
        Bytes::weight(weight)
    }

    #[inline(always)]
    fn flat<S: Simd>(simd: S, samples: [u16; 2], part: usize) -> S::V {
        let further = simd.splat16((TEN_BIT_CENTRE - BYTE_CENTRE) << FRACTION_BITS);
        simd.sub16(Bytes::flat(simd, samples, part), further)
    }

    #[inline(always)]
    fn interpolate<S: Simd, const ACROSS: u32, const DOWN: u32>(
        simd: S,
        planes: &CellPlanes<'_, ACROSS, DOWN>,
        point: Point,
        phases: Phases,
        _: usize,
        rows: &mut [S::V; MOTION_BLOCK],
    ) {
        let reference = [&planes.reference[0], &planes.reference[ACROSS as usize]];
        filter_ten_bits(
            simd,
            reference,
            point,
            CellPlanes::<ACROSS, DOWN>::GAP,
            phases,
            &mut rows[..MOTION_BLOCK >> DOWN],
        );
    }

    #[inline(always)]
    fn blend<S: Simd>(simd: S, a: S::V, b: S::V, weights: S::V) -> S::V {
        Bytes::blend(simd, a, b, weights)
    }

    #[inline(always)]
    fn store<S: Simd, const ACROSS: u32, const DOWN: u32>(
        simd: S,
        planes: &CellPlanes<'_, ACROSS, DOWN>,
        rows: &[S::V; MOTION_BLOCK],
        corner: Point,
        _: usize,
        targets: &mut Targets<'_>,
    ) {
        let (mut precise, mut rounded) = (*rows, *rows);
        for y in 0..MOTION_BLOCK >> DOWN {
            let value = clamped(simd, rows[y], TEN_BIT_CENTRE, planes.max_sample);
            precise[y] = rounded16(simd, value, FRACTION_BITS - planes.fraction_bits);
            rounded[y] = rounded16(simd, precise[y], planes.fraction_bits);
        }
        for (strips, rows) in [(&mut targets.rounded, &rounded), (&mut targets.precise, &precise)] {
            for column in 0..2 {
                let (plane, corner) = planes.column(column, corner);
                let mut window = strips[plane].window::<16>(corner, MOTION_BLOCK >> DOWN);
                for (y, row) in rows[..MOTION_BLOCK >> DOWN].iter().enumerate() {
                    *window.row(y) = bytemuck::bytes_of(row).as_chunks().0[column];
                }
            }
        }
    }
}

/// Undoes the centring of 16-bit lanes, and brings them within the range of the samples.
#[inline(always)]
fn clamped<S: Simd>(simd: S, values: S::V, centre: u16, max_sample: u16) -> S::V {
    let values =
        simd.max_i16(simd.add16(values, simd.splat16(centre << FRACTION_BITS)), simd.zero());
    simd.min_u16(values, simd.splat16(max_sample << FRACTION_BITS))
}

/// Any deeper samples, with a vector of 32-bit lanes for each column.
pub struct Words;

impl Lanes for Words {
    const UNIT: usize = 2;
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
    fn interpolate<S: Simd, const ACROSS: u32, const DOWN: u32>(
        simd: S,
        planes: &CellPlanes<'_, ACROSS, DOWN>,
        point: Point,
        phases: Phases,
        part: usize,
        rows: &mut [S::V; MOTION_BLOCK],
    ) {
        let (_, point) = planes.column(part, point);
        filter_words(
            simd,
            &planes.reference[part],
            point,
            phases,
            &mut rows[..MOTION_BLOCK >> DOWN],
        );
    }

    #[inline(always)]
    fn blend<S: Simd>(simd: S, a: S::V, b: S::V, weights: S::V) -> S::V {
        simd.add32(a, rounded32(simd, simd.mul32(simd.sub32(b, a), weights), WINDOW_BITS))
    }

    #[inline(always)]
    fn store<S: Simd, const ACROSS: u32, const DOWN: u32>(
        simd: S,
        planes: &CellPlanes<'_, ACROSS, DOWN>,
        rows: &[S::V; MOTION_BLOCK],
        corner: Point,
        part: usize,
        targets: &mut Targets<'_>,
    ) {
        let CellPlanes { fraction_bits, max_sample, .. } = *planes;
        // Rounding keeps the order of values, so it can come before clamping.
        let limits =
            simd.zip_halves(simd.splat16(max_sample), simd.splat16(max_sample << fraction_bits))[0];
        let ((plane, corner), height) = (planes.column(part, corner), MOTION_BLOCK >> DOWN);
        let mut rounded = targets.rounded[plane].window::<16>(corner, height);
        let mut precise = targets.precise[plane].window::<16>(corner, height);
        for (y, &row) in rows[..height].iter().enumerate() {
            let value = simd.add32(row, simd.splat32(u32::from(WORD_CENTRE) << FRACTION_BITS));
            let value =
                rounded32(simd, simd.mul32(value, simd.splat32(1 << fraction_bits)), FRACTION_BITS);
            let both = simd.narrow_i32_to_u16(rounded32(simd, value, fraction_bits), value);
            [*rounded.row(y), *precise.row(y)] =
                bytemuck::cast::<_, [[u8; 16]; 2]>(simd.min_u16(simd.swap_middle64(both), limits));
        }
    }
}
