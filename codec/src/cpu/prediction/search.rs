//! Runs the passes of the motion search, each shared among the threads by rows.

use super::matcher::{Pictures, PlaceMatcher};
use crate::Format;
use crate::cpu::InstructionSet;
use crate::cpu::simd::vectorised;
use crate::cpu::threads::{Height, WorkerPool};
use crate::motion::mode::{self, Choice};
use crate::motion::search::{self, COARSE_SIDE, Estimate, LEVELS, Settings};
use crate::motion::{Field, Vector};

/// What the passes hand to each other.
pub struct Search {
    set: InstructionSet,
    /// The vectors at each level from 1 on.
    coarse: [Field<Vector>; LEVELS as usize],
    /// Each pass at full size reads one of these and writes the other.
    estimates: [Field<Estimate>; 2],
}

impl Search {
    pub fn new(set: InstructionSet, format: &Format) -> Self {
        let coarse =
            std::array::from_fn(|index| Field::with_side(format, COARSE_SIDE << (index + 1)));
        Self { set, coarse, estimates: [Field::new(format), Field::new(format)] }
    }

    pub fn run<W: Send>(
        &mut self,
        pool: &mut WorkerPool<W>,
        pictures: &Pictures<'_>,
        settings: &Settings,
        last: &Field,
        choices: &mut Field<Choice>,
    ) {
        let Self { set, coarse, estimates: [first, second] } = self;
        // Sets each cell of a field. This is a macro because a closure would not be compiled for each
        // instruction set.
        macro_rules! pass {
            ($field:expr, $load:ident($($level:expr)?), |$matcher:ident, $place:ident| $cell:expr) => {{
                let (across, down) = ($field.across, $field.down);
                pool.share(Height::by_row($field.cells.chunks_mut(across), down), |_, (y, cells)| {
                    vectorised!(set, |simd| {
                        for (x, cell) in cells.iter_mut().enumerate() {
                            let $place = (x, y);
                            let $matcher = &PlaceMatcher::$load(simd, pictures, $($level,)? $place);
                            *cell = $cell;
                        }
                    })
                });
            }};
        }
        let (before, reference) = (&pictures.reference_pyramid[0], &pictures.reference_luma);
        if !settings.is_moving {
            return pass!(choices, block(), |matcher, block| {
                matcher.prefetch(&[before]);
                mode::decide_in_place(matcher, block, settings)
            });
        }
        let [.., smallest] = coarse;
        pass!(smallest, square(LEVELS), |matcher, square| search::coarsest(matcher, square));
        for level in (1..LEVELS).rev() {
            let (larger, smaller) = coarse.split_at_mut(level as usize);
            let (field, smaller) = (&mut larger[level as usize - 1], &smaller[0]);
            pass!(field, square(level), |matcher, square| {
                matcher.prefetch_level(level);
                search::coarse(matcher, level, square, smaller, last, settings)
            });
        }
        let coarse = &coarse[0];
        pass!(first, block(), |matcher, block| {
            matcher.prefetch(&[before]);
            search::whole(matcher, block, coarse.at(block.0, block.1), last, settings)
        });
        // The next two passes seldom read anything for a block that matches exactly.
        let (whole, common) = (&*first, search::commonest(first));
        pass!(second, block(), |matcher, block| {
            if !whole.at(block.0, block.1).is_exact {
                matcher.prefetch(&[before, reference]);
            }
            search::spread(matcher, block, whole, common, settings)
        });
        let spread = &*second;
        pass!(first, block(), |matcher, block| {
            if !spread.at(block.0, block.1).is_exact {
                matcher.prefetch(&[reference]);
            }
            search::refine(matcher, block, spread, last, settings)
        });
        let refined = &*first;
        pass!(choices, block(), |matcher, block| {
            matcher.prefetch(&[before, reference]);
            search::choose(matcher, block, refined, settings)
        });
    }
}
