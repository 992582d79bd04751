//! Where a frame has a residual, and the arithmetic between samples, predictions and residuals.

use std::ops::Range;

use crate::Parameters;
use crate::cpu::InstructionSet;
use crate::cpu::decoder::PlaneRows;
use crate::cpu::simd::vectorised;
use crate::geometry::{Geometry, MOTION_BLOCK, TILE};
use crate::motion::Field;

/// The motion blocks of one plane that take a residual: those that are neither copied nor exact.
struct PlaneMap {
    blocks: Field<bool>,
    /// For each row of blocks, the columns from the first such block to the last.
    spans: Vec<Range<usize>>,
    /// The samples across and down a block.
    block: (usize, usize),
    /// The samples across and down the plane.
    size: (usize, usize),
}

/// The parts of a picture that take a residual.
pub struct ResidualMap(Vec<PlaneMap>);

impl ResidualMap {
    pub fn new(geometry: &Geometry) -> Self {
        let format = &geometry.parameters.format;
        let plane = |plane| {
            let (blocks, shifts) = (Field::new(format), format.sampling.shifts(plane));
            let block = (MOTION_BLOCK >> shifts.0, MOTION_BLOCK >> shifts.1);
            PlaneMap {
                spans: vec![0..0; blocks.down],
                blocks,
                block,
                size: format.plane_size(plane),
            }
        };
        Self((0..format.sampling.planes()).map(plane).collect())
    }

    /// Maps a frame. `is_exact` says whether it has an exact block in a slot.
    pub fn update(
        &mut self,
        geometry: &Geometry,
        field: Option<&Field>,
        is_exact: impl Fn(usize) -> bool,
    ) {
        for (index, (map, plane)) in self.0.iter_mut().zip(&geometry.planes).enumerate() {
            let (shifts, across) =
                (geometry.parameters.format.sampling.shifts(index), map.blocks.across);
            match field {
                Some(field) => {
                    let blocks = map.blocks.cells.iter_mut().zip(&field.cells);
                    blocks.for_each(|(takes, motion)| *takes = !motion.is_copied(shifts));
                }
                None => map.blocks.cells.fill(true),
            }
            for (y, (row, span)) in
                map.blocks.cells.chunks_mut(across).zip(&mut map.spans).enumerate()
            {
                let first_slot = plane.first_block + y * map.block.1 / TILE * plane.blocks.0;
                for (slot, blocks) in (first_slot..).zip(row.chunks_mut(TILE / map.block.0)) {
                    if is_exact(slot) {
                        blocks.fill(false);
                    }
                }
                *span = span_of(row.iter().copied());
            }
        }
    }

    /// Whether anything in these rows of a plane takes a residual.
    pub fn has_any(&self, plane: usize, rows: Range<usize>) -> bool {
        let PlaneMap { spans, block: (_, height), .. } = &self.0[plane];
        let shift = height.trailing_zeros();
        spans[rows.start >> shift..=(rows.end - 1) >> shift].iter().any(|span| !span.is_empty())
    }

    /// For each plane, the rows from the first that takes a residual to the last.
    pub fn rows(&self) -> PlaneRows {
        [0, 1, 2].map(|plane| {
            self.0.get(plane).map_or(0..0, |PlaneMap { spans, block, size, .. }| {
                let rows = span_of(spans.iter().map(|span| !span.is_empty()));
                rows.start * block.1..size.1.min(rows.end * block.1)
            })
        })
    }

    /// Calls `work` for each of `rows` of a plane in which anything takes a residual. It gets the row's
    /// number, the columns that hold all such samples, and for each sample of the row a mask, which is all
    /// ones if it takes a residual and otherwise zero. `masks` is room for those.
    pub fn for_each_row(
        &self,
        plane: usize,
        rows: Range<usize>,
        masks: &mut [u16],
        mut work: impl FnMut(usize, Range<usize>, &[u16]),
    ) {
        let Some(PlaneMap { blocks, spans, block, size }) = self.0.get(plane) else { return };
        for row in rows.start / block.1..rows.end.div_ceil(block.1) {
            if spans[row].is_empty() {
                continue;
            }
            let takes = &blocks.cells[row * blocks.across..][..blocks.across];
            let shift = (block.0 / 8).ilog2();
            for (index, masks) in
                masks[..takes.len() * block.0].as_chunks_mut().0.iter_mut().enumerate()
            {
                *masks = [if takes[index >> shift] { u16::MAX } else { 0 }; 8];
            }
            let columns = spans[row].start * block.0..size.0.min(spans[row].end * block.0);
            for y in rows.start.max(row * block.1)..rows.end.min((row + 1) * block.1) {
                work(y, columns.clone(), &masks[..size.0]);
            }
        }
    }
}

/// The places from the first true value to the last.
fn span_of(
    mut values: impl DoubleEndedIterator<Item = bool> + ExactSizeIterator + Clone,
) -> Range<usize> {
    let start = values.clone().position(|value| value).unwrap_or(0);
    start..values.rposition(|value| value).map_or(0, |last| last + 1)
}

/// Makes a row of the residual, which is mid-grey where its mask is zero.
pub fn subtract_row(
    set: InstructionSet,
    parameters: &Parameters,
    (samples, prediction): (&[u8], &[u8]),
    masks: &[u16],
    residual: &mut [u8],
) {
    let (fraction, mid_grey) = (parameters.fraction_bits(), parameters.mid_grey() as u16);
    let is_narrow = parameters.format.depth == 8;
    let others = residual.as_chunks_mut().0.iter_mut().zip(prediction.as_chunks().0).zip(masks);
    vectorised!(set, |_| {
        let subtract = |sample: u16, prediction: [u8; 2], mask: u16| {
            // Halving before subtracting keeps even 16-bit samples within their lanes.
            let (a, b) = (sample.wrapping_shl(fraction), u16::from_le_bytes(prediction));
            let half = (a >> 1).wrapping_sub(b >> 1).wrapping_sub(!a & b & 1);
            mid_grey.wrapping_add(half & mask).to_le_bytes()
        };
        if is_narrow {
            for (((residual, &prediction), &mask), &sample) in others.zip(samples) {
                *residual = subtract(sample.into(), prediction, mask);
            }
        } else {
            for (((residual, &prediction), &mask), &sample) in others.zip(samples.as_chunks().0) {
                *residual = subtract(u16::from_le_bytes(sample), prediction, mask);
            }
        }
    });
}

/// Makes `samples` from a prediction and a residual, but leaves those alone whose mask is zero.
pub fn add_row(
    set: InstructionSet,
    parameters: &Parameters,
    (prediction, residual): (&[u8], &[u8]),
    masks: &[u16],
    samples: &mut [u8],
) {
    let (fraction, largest) = (parameters.fraction_bits(), parameters.format.max_sample());
    let offset = (1 << fraction >> 1) - 2 * parameters.mid_grey();
    let kind = (parameters.format.depth, parameters.precision);
    let others = prediction.as_chunks().0.iter().zip(residual.as_chunks().0).zip(masks);
    vectorised!(set, |_| {
        let add = |prediction: [u8; 2], residual: [u8; 2]| {
            let sum = i32::from(u16::from_le_bytes(prediction))
                + 2 * i32::from(u16::from_le_bytes(residual));
            sum.wrapping_add(offset).wrapping_shr(fraction).max(0).min(largest.into()) as u16
        };
        match kind {
            // This is what 8-bit video is coded with, and its sums fit 16-bit lanes.
            (8, 12) => {
                for (((&prediction, &residual), &mask), sample) in others.zip(samples) {
                    let sum = i16::from_le_bytes(prediction)
                        .wrapping_add(i16::from_le_bytes(residual) << 1);
                    let new = (sum.wrapping_add(offset as i16) >> 4).clamp(0, 255) as u16;
                    *sample = (new & mask | u16::from(*sample) & !mask) as u8;
                }
            }
            (8, _) => {
                for (((&prediction, &residual), &mask), sample) in others.zip(samples) {
                    *sample = (add(prediction, residual) & mask | u16::from(*sample) & !mask) as u8;
                }
            }
            _ => {
                for (((&prediction, &residual), &mask), sample) in
                    others.zip(samples.as_chunks_mut().0)
                {
                    let old = u16::from_le_bytes(*sample);
                    *sample = (add(prediction, residual) & mask | old & !mask).to_le_bytes();
                }
            }
        }
    });
}
