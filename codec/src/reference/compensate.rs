//! Motion compensation, and the arithmetic between pictures, predictions and residuals.
//!
//! A prediction has the stream's `precision` bits for each sample.

use super::Grid;
use crate::Parameters;
use crate::geometry::MOTION_BLOCK;
use crate::motion::filter::{ACROSS_SHIFT, DOWN_SHIFT, FRACTION_BITS, TAPS, WINDOW_BITS, window};
use crate::motion::{BlockMode, Field, Motion, Vector};

/// How a plane is subsampled across and down.
type Shifts = (u32, u32);

fn rounded(value: i32, shift: u32) -> i32 {
    (value + (1 << shift >> 1)) >> shift
}

/// The sample at (x, y) moved by `vector`, with `FRACTION_BITS + DOWN_SHIFT` fraction bits.
pub fn interpolate(plane: &Grid, shifts: Shifts, (x, y): (isize, isize), vector: Vector) -> i32 {
    let ((right, down), (across_phase, down_phase)) =
        (vector.samples(shifts), vector.eighths(shifts));
    let filter = |phase: usize, value: &dyn Fn(isize) -> i32| -> i32 {
        (-1..)
            .zip(TAPS[phase])
            .filter(|&(_, tap)| tap != 0)
            .map(|(at, tap)| i32::from(tap) * value(at))
            .sum()
    };
    filter(down_phase, &|row| {
        let sum = filter(across_phase, &|column| plane.nearest(x + right + column, y + down + row));
        rounded(sum, ACROSS_SHIFT)
    })
}

/// The motion of the block that the sample at (x, y) of a plane lies in.
pub fn motion_at(field: &Field, (across, down): Shifts, x: usize, y: usize) -> Motion {
    field.at((x << across) / MOTION_BLOCK, (y << down) / MOTION_BLOCK)
}

/// Whether that sample is copied.
pub fn is_copied(field: Option<&Field>, shifts: Shifts, x: usize, y: usize) -> bool {
    field.is_some_and(|field| motion_at(field, shifts, x, y).is_copied(shifts))
}

/// The prediction of one plane.
pub fn compensate(
    parameters: &Parameters,
    plane: usize,
    reference: Option<(&Grid, &Field)>,
) -> Grid {
    let size = parameters.format.plane_size(plane);
    let Some((reference, field)) = reference else {
        return Grid::from_fn(size, |_, _| parameters.mid_grey());
    };
    let shifts = parameters.format.sampling.shifts(plane);
    let (width, height) =
        ((MOTION_BLOCK >> shifts.0) as isize, (MOTION_BLOCK >> shifts.1) as isize);

    // What one block, or the nearest that exists, predicts for a sample.
    let hypothesis = |column: isize, row: isize, place: (isize, isize)| {
        let Motion { vector, mode } = field.nearest(column, row);
        if mode != BlockMode::Flat {
            return rounded(interpolate(reference, shifts, place, vector), DOWN_SHIFT);
        }
        let x = column.clamp(0, field.across as isize - 1) * width + width / 2;
        let y = row.clamp(0, field.down as isize - 1) * height + height / 2;
        reference.nearest(x + vector.samples(shifts).0, y + vector.samples(shifts).1)
            << FRACTION_BITS
    };
    let blend = |a: i32, b: i32, weight: i16| a + rounded((b - a) * i32::from(weight), WINDOW_BITS);

    Grid::from_fn(size, |x, y| {
        let (own, place) = (motion_at(field, shifts, x, y), (x as isize, y as isize));
        let value = if own.is_copied(shifts) {
            let (right, down) = own.vector.samples(shifts);
            reference.nearest(place.0 + right, place.1 + down) << FRACTION_BITS
        } else {
            // The sample lies between the centres of four blocks, of which this is the top left.
            let (x, y) = (place.0 - width / 2, place.1 - height / 2);
            let (column, row) = (x.div_euclid(width), y.div_euclid(height));
            let across = window(shifts.0)[x.rem_euclid(width) as usize];
            let [above, below] = [row, row + 1].map(|row| {
                blend(hypothesis(column, row, place), hypothesis(column + 1, row, place), across)
            });
            blend(above, below, window(shifts.1)[y.rem_euclid(height) as usize])
        };
        let largest = i32::from(parameters.format.max_sample()) << FRACTION_BITS;
        rounded(value.clamp(0, largest) << parameters.fraction_bits(), FRACTION_BITS)
    })
}

/// The residual of a sample. It is halved, so that it has no more bits than the prediction.
pub fn subtract(parameters: &Parameters, sample: i32, prediction: i32) -> i32 {
    parameters.mid_grey() + (((sample << parameters.fraction_bits()) - prediction) >> 1)
}

/// The sample that a prediction and a residual make.
pub fn add(parameters: &Parameters, prediction: i32, residual: i32) -> i32 {
    let sum = prediction + 2 * (residual - parameters.mid_grey());
    rounded(sum, parameters.fraction_bits()).clamp(0, parameters.format.max_sample().into())
}
