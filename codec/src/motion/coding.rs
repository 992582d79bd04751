//! Between a motion tile and the values of its three trees, and what the encoder does to make those
//! values cheap. The trees themselves are coded as any others are.

use super::search::{Choice, Settings};
use super::{BlockMode, Field, Motion, Vector};
use crate::geometry::{TILE, TILE_AREA};

/// For the horizontal components, the vertical ones and the modes: what each block of a tile adds to
/// its predictor, in rows of 32. Places outside the field hold zero.
pub type Differences = [[i16; TILE_AREA]; 3];

/// A component is wrapped to this many bits, so a vector reaches at most 2048 pixels.
const COMPONENT_BITS: u32 = 14;

/// The predictor of JPEG-LS, which continues both edges and slopes. `value` gives the tile's values
/// by column and row, and only those before the place are asked for.
#[inline(always)]
fn predictor(x: usize, y: usize, value: impl Fn(usize, usize) -> i16) -> i16 {
    match (x, y) {
        (0, 0) => 0,
        (_, 0) => value(x - 1, 0),
        (0, _) => value(0, y - 1),
        _ => {
            let (left, above) = (value(x - 1, y), value(x, y - 1));
            (left + above - value(x - 1, y - 1)).clamp(left.min(above), left.max(above))
        }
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
    let mut values: Differences = [[0; TILE_AREA]; 3];
    let mut differences: Differences = [[0; TILE_AREA]; 3];
    for (y, row) in rows.enumerate() {
        for (x, column) in columns.clone().enumerate() {
            let Choice { motion, curvature, .. } = choices.at(column, row);
            let wanted = [motion.vector.x, motion.vector.y, motion.mode as i16];
            for (part, values) in values.iter_mut().enumerate() {
                let predicted = predictor(x, y, |x, y| values[y * TILE + x]);
                let difference = wanted[part] - predicted;
                let is_dropped = part < 2
                    && motion.mode != BlockMode::Copy
                    && !is_worth_coding(difference, curvature[part], settings);
                let difference = if is_dropped { 0 } else { difference };
                differences[part][y * TILE + x] = difference;
                values[y * TILE + x] = predicted + difference;
            }
            let vector = Vector { x: values[0][y * TILE + x], y: values[1][y * TILE + x] };
            field.cells[row * field.across + column] = Motion { vector, ..motion };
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
pub fn rebuild(differences: &mut Differences, tile: usize, field: &mut Field) {
    let [columns, rows] = field.tile(tile);
    for (part, values) in differences.iter_mut().enumerate() {
        if values.iter().fold(0, |any, &value| any | value) == 0 {
            continue;
        }
        for y in 0..rows.len() {
            for x in 0..columns.len() {
                let sum =
                    predictor(x, y, |x, y| values[y * TILE + x]).wrapping_add(values[y * TILE + x]);
                let spare_bits = i16::BITS - COMPONENT_BITS;
                values[y * TILE + x] =
                    if part < 2 { sum << spare_bits >> spare_bits } else { sum & 3 };
            }
        }
    }
    for (y, row) in rows.enumerate() {
        let cells = &mut field.cells[row * field.across..][columns.clone()];
        for (place, cell) in (y * TILE..).zip(cells) {
            let vector = Vector { x: differences[0][place], y: differences[1][place] };
            let mode = match differences[2][place] {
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
