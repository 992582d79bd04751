//! Where a frame has a residual, and the arithmetic between samples, predictions and residuals.

use std::ops::Range;

use super::plane::Strip;
use crate::cpu::InstructionSet;
use crate::cpu::decoder::PlaneRows;
use crate::cpu::simd::{LINE_BYTES, VECTOR_BYTES, vectorised};
use crate::geometry::{Geometry, MOTION_BLOCK, TILE};
use crate::motion::Field;
use crate::{Parameters, PictureRef, PlaneRef};

/// The depth and the precision of nearly all video. Its sums fit 16-bit lanes, so it has loops of its own,
/// which leave only the end of a row to the general ones.
const USUAL_BITS: (u8, u8) = (8, 12);
const USUAL_FRACTION: u32 = (USUAL_BITS.1 - USUAL_BITS.0) as u32;

/// The motion blocks of one plane that take a residual: those that are neither copied nor exact.
struct PlaneMap {
    /// For each row of blocks, a mask for each column of samples: all ones if it takes a residual, and
    /// otherwise zero. Rows whose span is empty are not kept up to date.
    masks: Vec<i8>,
    /// For each row of blocks, the columns of samples from the first such block to the last.
    spans: Vec<Range<usize>>,
    /// The masks in a row, which covers whole exact blocks.
    stride: usize,
    /// A block has two to the power of this many rows.
    row_bits: u32,
}

/// The parts of a picture that take a residual.
pub struct ResidualMap {
    set: InstructionSet,
    parameters: Parameters,
    planes: Vec<PlaneMap>,
    /// Room for a flag for each block in a row.
    takes: Vec<bool>,
}

impl ResidualMap {
    pub fn new(set: InstructionSet, geometry: &Geometry) -> Self {
        let format = &geometry.parameters.format;
        let Field { across, down, .. } = Field::<()>::new(format);
        let plane = |plane| {
            let stride = format.plane_size(plane).0.next_multiple_of(TILE);
            let row_bits = MOTION_BLOCK.ilog2() - format.sampling.shifts(plane).1;
            PlaneMap { masks: vec![0; stride * down], spans: vec![0..0; down], stride, row_bits }
        };
        let planes = (0..format.sampling.planes()).map(plane).collect();
        Self { set, parameters: geometry.parameters, planes, takes: vec![false; across] }
    }

    /// Maps a frame. `is_exact` says whether it has an exact block in a slot.
    pub fn update(
        &mut self,
        geometry: &Geometry,
        field: Option<&Field>,
        is_exact: impl Fn(usize) -> bool,
    ) {
        let takes = &mut self.takes[..];
        for (index, (map, plane)) in self.planes.iter_mut().zip(&geometry.planes).enumerate() {
            let shifts = self.parameters.format.sampling.shifts(index);
            let width = MOTION_BLOCK >> shifts.0;
            for (row, (masks, span)) in
                map.masks.chunks_mut(map.stride).zip(&mut map.spans).enumerate()
            {
                match field {
                    Some(field) => {
                        let blocks = takes.iter_mut().zip(&field.cells[row * field.across..]);
                        blocks.for_each(|(takes, motion)| *takes = !motion.is_copied(shifts));
                    }
                    None => takes.fill(true),
                }
                let first_slot = plane.first_block + (row << map.row_bits) / TILE * plane.blocks.0;
                for (slot, blocks) in (first_slot..).zip(takes.chunks_mut(TILE / width)) {
                    if is_exact(slot) {
                        blocks.fill(false);
                    }
                }
                let blocks = span_of(takes.iter().copied());
                *span = blocks.start * width..plane.size.0.min(blocks.end * width);
                if !blocks.is_empty() {
                    for (eight, masks) in
                        masks[..takes.len() * width].as_chunks_mut().0.iter_mut().enumerate()
                    {
                        *masks = [-i8::from(takes[eight >> (1 - shifts.0)]); 8];
                    }
                }
            }
        }
    }

    /// Whether anything in these rows of a plane takes a residual.
    pub fn has_any(&self, plane: usize, rows: Range<usize>) -> bool {
        let PlaneMap { spans, row_bits, .. } = &self.planes[plane];
        spans[rows.start >> row_bits..=(rows.end - 1) >> row_bits]
            .iter()
            .any(|span| !span.is_empty())
    }

    /// For each plane, the rows from the first that takes a residual to the last.
    pub fn rows(&self) -> PlaneRows {
        [0, 1, 2].map(|plane| {
            self.planes.get(plane).map_or(0..0, |PlaneMap { spans, row_bits, .. }| {
                let rows = span_of(spans.iter().map(|span| !span.is_empty()));
                let height = self.parameters.format.plane_size(plane).1;
                rows.start << row_bits..height.min(rows.end << row_bits)
            })
        })
    }

    /// The span and the masks of a row of samples.
    fn row(&self, plane: usize, y: usize) -> (Range<usize>, &[i8]) {
        let PlaneMap { masks, spans, stride, row_bits } = &self.planes[plane];
        (spans[y >> row_bits].clone(), &masks[(y >> row_bits) * stride..][..*stride])
    }

    /// Makes row `y` of a plane's residual, in which something takes one. `source` and `prediction`
    /// start at that row.
    pub fn subtract(
        &self,
        (plane, y): (usize, usize),
        source: PlaneRef<'_>,
        prediction: PlaneRef<'_>,
        residual: &mut [[u8; 2]],
    ) {
        let (fraction, mid_grey) =
            (self.parameters.fraction_bits(), self.parameters.mid_grey() as u16);
        let (Parameters { format, precision, .. }, masks) = (self.parameters, self.row(plane, y).1);
        vectorised!(self.set, |simd| {
            let mut done = 0;
            if (format.depth, precision) == USUAL_BITS {
                let words = residual
                    .as_flattened_mut()
                    .as_chunks_mut::<{ 2 * VECTOR_BYTES }>()
                    .0
                    .iter_mut();
                let words = words.zip(prediction.bytes.as_chunks::<{ 2 * VECTOR_BYTES }>().0);
                let bytes = source
                    .bytes
                    .as_chunks::<VECTOR_BYTES>()
                    .0
                    .iter()
                    .zip(masks.as_chunks::<VECTOR_BYTES>().0);
                for ((residual, predicted), (samples, masks)) in words.zip(bytes) {
                    simd.prefetch_ahead(predicted, 2 * prediction.stride, LINE_BYTES);
                    simd.prefetch_ahead(samples, 2 * source.stride, LINE_BYTES);
                    let samples = simd.zip8(simd.swap_middle64(simd.load(samples)), simd.zero());
                    let masks = simd.swap_middle64(simd.load(masks));
                    for (part, masks) in simd.zip8(masks, masks).into_iter().enumerate() {
                        let samples = simd.mul16(samples[part], simd.splat16(1 << USUAL_FRACTION));
                        let difference =
                            simd.sub16(samples, simd.load(&predicted[part * VECTOR_BYTES..]));
                        let half = simd.and(simd.shift_right_i16(difference, 1), masks);
                        simd.store(
                            &mut residual[part * VECTOR_BYTES..],
                            simd.add16(half, simd.splat16(mid_grey)),
                        );
                    }
                }
                done = residual.len() / VECTOR_BYTES * VECTOR_BYTES;
            }
            let others = residual[done..]
                .iter_mut()
                .zip(&prediction.bytes.as_chunks().0[done..])
                .zip(&masks[done..]);
            let subtract = |sample: u16, prediction: [u8; 2], mask: i8| {
                // Halving before subtracting keeps even 16-bit samples within their lanes.
                let (a, b) = (sample.wrapping_shl(fraction), u16::from_le_bytes(prediction));
                let half = (a >> 1).wrapping_sub(b >> 1).wrapping_sub(!a & b & 1);
                mid_grey.wrapping_add(half & mask as u16).to_le_bytes()
            };
            if format.depth == 8 {
                for (((residual, &prediction), &mask), &sample) in others.zip(&source.bytes[done..])
                {
                    *residual = subtract(sample.into(), prediction, mask);
                }
            } else {
                for (((residual, &prediction), &mask), &sample) in
                    others.zip(source.bytes.as_chunks().0)
                {
                    *residual = subtract(u16::from_le_bytes(sample), prediction, mask);
                }
            }
        });
    }

    /// Makes the samples of a strip that take a residual, and leaves its others alone. `prediction` starts
    /// at the strip's first row.
    pub fn add(
        &self,
        plane: usize,
        prediction: PlaneRef<'_>,
        residual: &PictureRef<'_>,
        strip: &mut Strip<'_>,
    ) {
        let stride = residual.planes()[plane].stride;
        for (index, y) in strip.rows.clone().enumerate() {
            let (span, masks) = self.row(plane, y);
            if !span.is_empty() {
                let prediction = PlaneRef {
                    bytes: &prediction.bytes[index * prediction.stride + 2 * span.start..],
                    ..prediction
                };
                let residual =
                    PlaneRef { bytes: &residual.row(plane, y)[2 * span.start..], stride };
                let samples = strip.from((span.start as isize, y as isize));
                self.add_row(prediction, residual, &masks[span], samples);
            }
        }
    }

    fn add_row(
        &self,
        prediction: PlaneRef<'_>,
        residual: PlaneRef<'_>,
        masks: &[i8],
        samples: &mut [u8],
    ) {
        let Parameters { format, precision, .. } = self.parameters;
        let (fraction, largest) = (self.parameters.fraction_bits(), format.max_sample());
        let offset = (1 << fraction >> 1) - 2 * self.parameters.mid_grey();
        vectorised!(self.set, |simd| {
            let mut done = 0;
            if (format.depth, precision) == USUAL_BITS {
                let words = prediction.bytes.as_chunks::<{ 2 * VECTOR_BYTES }>().0.iter();
                let words = words.zip(residual.bytes.as_chunks::<{ 2 * VECTOR_BYTES }>().0);
                let bytes = samples
                    .as_chunks_mut::<VECTOR_BYTES>()
                    .0
                    .iter_mut()
                    .zip(masks.as_chunks::<VECTOR_BYTES>().0);
                for ((predicted, coded), (samples, masks)) in words.zip(bytes) {
                    simd.prefetch_ahead(predicted, prediction.stride, 2 * VECTOR_BYTES);
                    simd.prefetch_ahead(coded, residual.stride, 2 * VECTOR_BYTES);
                    let mut sums = [simd.splat16(offset as u16); 2];
                    for (sum, start) in sums.iter_mut().zip([0, VECTOR_BYTES]) {
                        let (predicted, coded) =
                            (simd.load(&predicted[start..]), simd.load(&coded[start..]));
                        *sum = simd.add16(simd.add16(*sum, predicted), simd.add16(coded, coded));
                        *sum = simd.shift_right_i16(*sum, USUAL_FRACTION);
                    }
                    let (new, masks) = (
                        simd.swap_middle64(simd.narrow_i16_to_u8(sums[0], sums[1])),
                        simd.load(masks),
                    );
                    let old = simd.and_not(simd.load(samples), masks);
                    simd.store(samples, simd.or(simd.and(new, masks), old));
                }
                done = masks.len() / VECTOR_BYTES * VECTOR_BYTES;
            }
            let add = |(&prediction, &residual), mask: i8, old: u16| {
                let [prediction, residual] =
                    [prediction, residual].map(|it| i32::from(u16::from_le_bytes(it)));
                let sum = (prediction + 2 * residual).wrapping_add(offset).wrapping_shr(fraction);
                sum.max(0).min(largest.into()) as u16 & mask as u16 | old & !mask as u16
            };
            let words = prediction.bytes.as_chunks().0[done..]
                .iter()
                .zip(&residual.bytes.as_chunks().0[done..]);
            let inputs = words.zip(&masks[done..]);
            if format.depth == 8 {
                for ((words, &mask), sample) in inputs.zip(&mut samples[done..]) {
                    *sample = add(words, mask, (*sample).into()) as u8;
                }
            } else {
                for ((words, &mask), sample) in inputs.zip(samples.as_chunks_mut().0) {
                    *sample = add(words, mask, u16::from_le_bytes(*sample)).to_le_bytes();
                }
            }
        });
    }
}

/// The places from the first true value to the last.
fn span_of(
    mut values: impl DoubleEndedIterator<Item = bool> + ExactSizeIterator + Clone,
) -> Range<usize> {
    let start = values.clone().position(|value| value).unwrap_or(0);
    start..values.rposition(|value| value).map_or(0, |last| last + 1)
}
