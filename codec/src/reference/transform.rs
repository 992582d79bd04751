//! The CDF 9/7 wavelet by integer lifting.

use super::Grid;

/// One lifting step: samples of one parity gain a multiple of their two neighbours.
struct Lift {
    parity: usize,
    /// With 12 fraction bits.
    factor: i64,
    /// Each neighbour is first shifted down this far. The second step's sum would not fit 16 bits.
    shift: u32,
}

const LIFTS: [Lift; 4] = [
    Lift { parity: 1, factor: -6497, shift: 0 },
    Lift { parity: 0, factor: -434, shift: 1 },
    Lift { parity: 1, factor: 3616, shift: 0 },
    Lift { parity: 0, factor: 1817, shift: 0 },
];

/// Wraps to 16 bits in a narrow split, and otherwise to 32.
fn wrap(value: i64, narrow: bool) -> i64 {
    if narrow { (value as i16).into() } else { (value as i32).into() }
}

impl Lift {
    /// Adds (`sign` 1) or removes (-1) the step along a line of even length, mirrored at its ends.
    fn apply(&self, line: &mut [i64], sign: i64, narrow: bool) {
        let last = line.len() - 1;
        for index in (self.parity..=last).step_by(2) {
            let before = line[index.abs_diff(1)];
            let after = line[if index == last { last - 1 } else { index + 1 }];
            let sum = wrap((before >> self.shift) + (after >> self.shift), narrow);
            line[index] = wrap(line[index] + sign * ((sum * self.factor + 2048) >> 12), narrow);
        }
    }
}

fn filter_rows(grid: &mut Grid, filter: impl Fn(&mut [i64])) {
    for row in grid.values.chunks_mut(grid.width) {
        let mut line: Vec<i64> = row.iter().map(|&value| value.into()).collect();
        filter(&mut line);
        row.iter_mut().zip(line).for_each(|(value, filtered)| *value = filtered as i32);
    }
}

fn filter_columns(grid: &mut Grid, filter: impl Fn(&mut [i64])) {
    for x in 0..grid.width {
        let mut line: Vec<i64> = (0..grid.height).map(|y| grid.at(x, y).into()).collect();
        filter(&mut line);
        line.into_iter().enumerate().for_each(|(y, filtered)| grid.set(x, y, filtered as i32));
    }
}

/// Splits a grid into its four bands, in the order of their orientation.
pub fn forward(mut grid: Grid, narrow: bool) -> [Grid; 4] {
    let analyse = |line: &mut [i64]| LIFTS.iter().for_each(|lift| lift.apply(line, 1, narrow));
    filter_rows(&mut grid, analyse);
    filter_columns(&mut grid, analyse);
    std::array::from_fn(|orientation| {
        Grid::from_fn((grid.width / 2, grid.height / 2), |x, y| {
            grid.at(2 * x + orientation % 2, 2 * y + orientation / 2)
        })
    })
}

/// Undoes [`forward`].
pub fn inverse(bands: [&Grid; 4], narrow: bool) -> Grid {
    let mut grid = Grid::from_fn((2 * bands[0].width, 2 * bands[0].height), |x, y| {
        wrap(bands[x % 2 + y % 2 * 2].at(x / 2, y / 2).into(), narrow) as i32
    });
    let synthesise =
        |line: &mut [i64]| LIFTS.iter().rev().for_each(|lift| lift.apply(line, -1, narrow));
    filter_columns(&mut grid, synthesise);
    filter_rows(&mut grid, synthesise);
    grid
}
