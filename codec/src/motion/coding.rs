//! Between a motion tile and the values of its three trees, and what the encoder does to make those
//! values cheap. The trees themselves are coded as any others are.

use super::mode::Choice;
use super::search::Settings;
use super::{BlockMode, Field, Motion, Vector};
use crate::geometry::{TILE, TILE_AREA};

/// For the horizontal components, the vertical ones and the modes: what each block of a tile adds to
/// its predictor, in rows of 32. Places outside the field hold zero.
pub type Differences = [[i16; TILE_AREA]; 3];

/// A component is wrapped to this many bits, so a vector reaches at most 2048 pixels.
const COMPONENT_BITS: u32 = 14;

/// The three values of a block: its vector's components and its mode.
type Values = [i16; 3];

/// Predicts each block of a tile, in raster order, from those before it.
#[derive(Default)]
struct Predictor {
    /// The latest values in each column. Before the first row and column they are zero.
    above: [Values; TILE],
    left: Values,
    above_left: Values,
}

impl Predictor {
    fn start_row(&mut self) {
        (self.left, self.above_left) = Default::default();
    }

    /// The predictor of JPEG-LS, which continues both edges and slopes. In the first row that comes to
    /// the value on the left, and in the first column to the one above.
    #[inline(always)]
    fn predict(&self, x: usize, part: usize) -> i16 {
        let (left, above) = (self.left[part], self.above[x][part]);
        (left + above - self.above_left[part]).max(left.min(above)).min(left.max(above))
    }

    #[inline(always)]
    fn push(&mut self, x: usize, values: Values) {
        (self.above_left, self.left) = (std::mem::replace(&mut self.above[x], values), values);
    }
}

/// Moves the vectors of one tile onto their predictors wherever the bits that this saves are worth more
/// than the error that it adds, and returns the differences that are left to code.
///
/// At low rates this is what keeps the vectors from taking most of a frame.
pub fn quantise(
    choices: &Field<Choice>,
    settings: &Settings,
    tile: usize,
    field: &mut Field,
) -> Differences {
    let [columns, rows] = field.tile(tile);
    let mut predictor = Predictor::default();
    let mut differences: Differences = [[0; TILE_AREA]; 3];
    for (y, row) in rows.enumerate() {
        predictor.start_row();
        let cells = &mut field.cells[row * field.across..][columns.clone()];
        let choices = &choices.cells[row * field.across..][columns.clone()];
        for (x, (cell, &Choice { motion, curvature, .. })) in
            cells.iter_mut().zip(choices).enumerate()
        {
            let mut values = [motion.vector.x, motion.vector.y, motion.mode as i16];
            for (part, value) in values.iter_mut().enumerate() {
                let predicted = predictor.predict(x, part);
                let is_dropped = part < 2
                    && motion.mode != BlockMode::Copy
                    && !is_worth_coding(*value - predicted, curvature[part], settings);
                *value = std::hint::select_unpredictable(is_dropped, predicted, *value);
                differences[part][y * TILE + x] = *value - predicted;
            }
            predictor.push(x, values);
            *cell = Motion { vector: Vector { x: values[0], y: values[1] }, ..motion };
        }
    }
    differences
}

/// Beyond this many quarter pixels the parabola means little, and the product would overflow.
pub const FURTHEST: u32 = 63;
/// A difference costs about this many bits, and two more for each bit of its length.
pub const FIRST_BITS: u32 = 3;
/// Makes a bit worth a twentieth of the squared step, which measured best from 2 to 50 Mbit/s.
pub const ERROR_WEIGHT: u32 = 10;

/// Compares the squared error that dropping a difference adds, by the block's parabola, with the
/// price of the difference's bits.
#[inline(always)]
fn is_worth_coding(difference: i16, curvature: u16, settings: &Settings) -> bool {
    let distance = u32::from(difference.unsigned_abs());
    let bits = FIRST_BITS + 2 * (u32::BITS - distance.leading_zeros());
    ERROR_WEIGHT * u32::from(curvature) * distance.min(FURTHEST).pow(2)
        > settings.step * settings.step * bits
}

/// Makes one tile of `field` from its differences, which may be any numbers.
pub fn rebuild(differences: &Differences, tile: usize, field: &mut Field) {
    let [columns, rows] = field.tile(tile);
    let mut predictor = Predictor::default();
    for (y, row) in rows.enumerate() {
        predictor.start_row();
        for (x, cell) in field.cells[row * field.across..][columns.clone()].iter_mut().enumerate() {
            let sum =
                |part| predictor.predict(x, part).wrapping_add(differences[part][y * TILE + x]);
            let spare_bits = i16::BITS - COMPONENT_BITS;
            let component = |part| sum(part) << spare_bits >> spare_bits;
            let (vector, mode) = (Vector { x: component(0), y: component(1) }, sum(2) & 3);
            predictor.push(x, [vector.x, vector.y, mode]);
            let mode = match mode {
                0 => BlockMode::Copy,
                1 => BlockMode::Inter,
                _ => BlockMode::Flat,
            };
            *cell = Motion { vector, mode };
        }
    }
}

/// Gives every block of one tile the same motion.
pub fn fill(motion: Motion, tile: usize, field: &mut Field) {
    let [columns, rows] = field.tile(tile);
    rows.for_each(|row| field.cells[row * field.across..][columns.clone()].fill(motion));
}
