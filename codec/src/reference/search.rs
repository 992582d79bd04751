//! The motion search's passes, on pictures that are compared a sample at a time.

use super::Grid;
use super::compensate::interpolate;
use crate::geometry::MOTION_BLOCK;
use crate::motion::filter::{DOWN_SHIFT, FRACTION_BITS};
use crate::motion::mode::{self, Choice, PlaneErrors};
use crate::motion::search::{self, COARSE_SIDE, LEVELS, Matcher, Place, Settings};
use crate::motion::{Field, Vector};
use crate::{Format, Sampling};

/// The samples in a block.
const AREA: u32 = (MOTION_BLOCK * MOTION_BLOCK) as u32;

/// The planes that the search looks at.
pub struct Pictures<'a> {
    format: &'a Format,
    source: &'a [Grid],
    reference_source: &'a [Grid],
    reference: &'a [Grid],
    /// The 8-bit luma of the source, at full size and then at each smaller one.
    pyramid: Vec<Grid>,
    /// The same of the reference's source.
    reference_pyramid: Vec<Grid>,
    /// The 8-bit luma of the reference.
    reference_luma: Grid,
}

impl<'a> Pictures<'a> {
    pub fn new(
        format: &'a Format,
        source: &'a [Grid],
        reference_source: &'a [Grid],
        reference: &'a [Grid],
    ) -> Self {
        let pyramid = |planes| {
            let halves =
                std::iter::successors(Some(luma(format, planes)), |grid| Some(halve(grid)));
            halves.take(1 + LEVELS as usize).collect()
        };
        let (pyramid, reference_pyramid) = (pyramid(source), pyramid(reference_source));
        let reference_luma = luma(format, reference);
        Self {
            format,
            source,
            reference_source,
            pyramid,
            reference_pyramid,
            reference,
            reference_luma,
        }
    }

    pub fn search(&self, settings: &Settings, last: &Field) -> Field<Choice> {
        if !settings.is_moving {
            return self.pass(MOTION_BLOCK, |block| mode::decide_in_place(self, block, settings));
        }
        let mut coarse = self.pass(COARSE_SIDE << LEVELS, |square| search::coarsest(self, square));
        for level in (1..LEVELS).rev() {
            coarse = self.pass(COARSE_SIDE << level, |square| {
                search::coarse(self, level, square, &coarse, last, settings)
            });
        }
        let whole = self.pass(MOTION_BLOCK, |(x, y)| {
            search::whole(self, (x, y), coarse.at(x, y), last, settings)
        });
        let common = search::commonest(&whole);
        let spread =
            self.pass(MOTION_BLOCK, |block| search::spread(self, block, &whole, common, settings));
        let refined =
            self.pass(MOTION_BLOCK, |block| search::refine(self, block, &spread, last, settings));
        self.pass(MOTION_BLOCK, |block| search::choose(self, block, &refined, settings))
    }

    /// Does some work for each square of `side` pixels.
    fn pass<T: Copy + Default>(&self, side: usize, work: impl Fn(Place) -> T) -> Field<T> {
        let mut field = Field::with_side(self.format, side);
        for (index, cell) in field.cells.iter_mut().enumerate() {
            *cell = work((index % field.across, index / field.across));
        }
        field
    }

    /// The sum of absolute differences between a square of the source at `level` and `other`.
    fn sad(&self, level: u32, square: Place, other: impl Fn(isize, isize) -> i32) -> u32 {
        let source = &self.pyramid[level as usize];
        let side = if level == 0 { MOTION_BLOCK } else { COARSE_SIDE };
        places(square, (side, side)).map(|(x, y)| source.nearest(x, y).abs_diff(other(x, y))).sum()
    }
}

impl Matcher for Pictures<'_> {
    fn coarse_sad(&self, level: u32, square: Place, vector: Vector) -> u32 {
        let (right, down) = vector.samples((level, level));
        let reference = &self.reference_pyramid[level as usize];
        self.sad(level, square, |x, y| reference.nearest(x + right, y + down))
    }

    fn source_sad(&self, block: Place, vector: Vector) -> u32 {
        self.coarse_sad(0, block, vector)
    }

    fn sampled_sad(&self, block: Place, vector: Vector) -> u32 {
        let (right, down) = vector.samples((0, 0));
        self.sad(0, block, |x, y| {
            match search::SAMPLED_ROWS.contains(&(y as usize % MOTION_BLOCK)) {
                true => self.reference_pyramid[0].nearest(x + right, y + down),
                false => self.pyramid[0].nearest(x, y),
            }
        })
    }

    fn reference_sad(&self, block: Place, vector: Vector) -> u32 {
        const SHIFT: u32 = FRACTION_BITS + DOWN_SHIFT;
        self.sad(0, block, |x, y| {
            let value = interpolate(&self.reference_luma, (0, 0), (x, y), vector);
            ((value + (1 << SHIFT >> 1)) >> SHIFT).clamp(0, 255)
        })
    }

    fn deviation(&self, block: Place) -> u32 {
        let mean = (self.sad(0, block, |_, _| 0) + AREA / 2) / AREA;
        self.sad(0, block, |_, _| mean as i32)
    }

    fn is_unchanged(&self, block: Place, vector: Vector) -> bool {
        self.source.iter().zip(self.reference_source).enumerate().all(|(plane, (now, before))| {
            let shifts = self.format.sampling.shifts(plane);
            let (right, down) = vector.samples(shifts);
            !vector.is_whole(shifts)
                || places(block, (MOTION_BLOCK >> shifts.0, MOTION_BLOCK >> shifts.1))
                    .filter(|&(x, y)| x < now.width as isize && y < now.height as isize)
                    .all(|(x, y)| now.nearest(x, y) == before.nearest(x + right, y + down))
        })
    }

    fn plane_errors(&self, block: Place, vector: Vector) -> [PlaneErrors; 3] {
        let mut errors = [PlaneErrors::default(); 3];
        for (plane, (source, reference)) in self.source.iter().zip(self.reference).enumerate() {
            let shifts = self.format.sampling.shifts(plane);
            let ((right, down), scale) = (vector.samples(shifts), 1 << (shifts.0 + shifts.1));
            let top_bits = |grid: &Grid, x, y| grid.nearest(x, y) >> (self.format.depth - 8);
            let pairs: Vec<_> = places(block, (MOTION_BLOCK >> shifts.0, MOTION_BLOCK >> shifts.1))
                .map(|(x, y)| (top_bits(source, x, y), top_bits(reference, x + right, y + down)))
                .collect();
            let sum = |term: &dyn Fn(i32, i32) -> i32| -> i32 {
                pairs.iter().map(|&(own, other)| term(own, other)).sum::<i32>() * scale
            };
            let mean = (sum(&|own, _| own) + AREA as i32 / 2) / AREA as i32;
            errors[plane] = PlaneErrors {
                deviation: sum(&|own, _| (own - mean).abs()) as u32,
                sad: sum(&|own, other| (own - other).abs()) as u32,
                bias: sum(&|own, other| own - other).unsigned_abs(),
                peak: pairs.iter().fold(0, |peak, &(own, other)| peak.max(own.abs_diff(other))),
            };
        }
        errors
    }
}

/// The samples of the rectangle of this size at a column and row of such rectangles.
fn places(
    (column, row): Place,
    (width, height): (usize, usize),
) -> impl Iterator<Item = (isize, isize)> {
    (0..width * height).map(move |at| {
        ((column * width + at % width) as isize, (row * height + at / width) as isize)
    })
}

fn luma(format: &Format, planes: &[Grid]) -> Grid {
    Grid::from_fn(format.plane_size(0), |x, y| {
        let luma = match format.sampling {
            Sampling::Rgb => {
                (planes[0].at(x, y) + 2 * planes[1].at(x, y) + planes[2].at(x, y) + 2) / 4
            }
            _ => planes[0].at(x, y),
        };
        luma >> (format.depth - 8)
    })
}

fn halve(grid: &Grid) -> Grid {
    Grid::from_fn((grid.width.div_ceil(2), grid.height.div_ceil(2)), |x, y| {
        (places((x, y), (2, 2)).map(|(x, y)| grid.nearest(x, y)).sum::<i32>() + 2) / 4
    })
}
