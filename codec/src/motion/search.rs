//! The decisions of the motion search, which every back end repeats exactly.
//!
//! The search is a series of passes. Each function here is one block's work in one pass, and reads only
//! what earlier passes wrote, so the blocks of a pass can go in any order or all at once:
//!
//! 1. [`coarse`], at a sixteenth of the picture's size and then at each larger size up to half.
//! 2. [`whole`] finds a vector of whole pixels, and notes whether it matches exactly.
//! 3. [`spread`] tries the neighbours' vectors and the frame's commonest, and estimates the fraction.
//! 4. [`refine`] tries a vector from further off, and then a quarter pixel across and down.
//! 5. [`choose`] tries a neighbour's vector once more, and picks the block's [mode].
//!
//! Whole pixels are matched against the reference's *source*, in which scrolled text matches exactly.
//! Fractions are matched against the reference itself, since that is what the residual is taken from.
//! Of candidates that cost the same, the first counts.

use super::mode::{self, Choice, PlaneErrors};
use super::{Field, Vector};
use crate::geometry::MOTION_BLOCK;
use crate::rate::GOLDEN;

/// The halvings from the picture to the smallest copy that is searched.
pub const LEVELS: u32 = 4;
/// The side of the squares that are matched in the smaller copies.
pub const COARSE_SIDE: usize = 8;
/// How many samples the smallest copy is searched across and down, each way. That is 192 by 128
/// pixels. Faster motion is followed from one frame to the next.
pub const RANGE: (i16, i16) = (12, 8);
/// The largest component of a vector that the search gives.
pub const LIMIT: i16 = 2047;
/// The rows of a block by which whole pixels are matched. All sixteen would save about half a percent of
/// the bytes.
pub const SAMPLED_ROWS: [usize; 4] = [2, 6, 10, 14];
/// The bins in which exact matches vote for the commonest vector.
pub const VOTE_BINS: usize = 256;

/// The sum of absolute differences that a bit of a coarse vector is worth.
pub const COARSE_BIT_COST: u32 = 4;
/// From [`spread`] on, a sum of absolute differences is multiplied by this, so that a bit of difference
/// from each of four neighbours costs [`Settings::step`].
pub const SAD_WEIGHT: u32 = 8;
/// An exact match can be copied, which is worth this many such bits.
pub const EXACT_BONUS: u32 = 20;
/// Flat areas match anywhere. This many bits draw them to the commonest vector.
pub const COMMON_BONUS: u32 = 6;
/// How many blocks away [`refine`] takes its candidates from.
pub const FAR: isize = 3;
/// Sums are cut to this before they are squared. A block that is so far out has no useful parabola.
pub const MOST_SAD: u32 = 16383;
/// A match is blunt if its two parabolas together bend by less than this many times its squared error.
/// Never filtering for such matches costs about one percent of the bytes.
pub const BLUNT_BELOW: u32 = 4;
/// The least curvature. It keeps the vector of a flat block from being replaced by any other at all.
pub const CURVATURE_FLOOR: u32 = 30;

/// Left, right, above and below, and then the four diagonals.
const AROUND: [(i16, i16); 8] =
    [(-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, -1), (-1, 1), (1, 1)];

/// What steers one frame's search.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The quantiser's step that is expected, in quarters of an 8-bit code value, from 1 to 4095.
    pub step: u32,
    /// A block whose source has not changed is copied, unless the reference differs from it by a sum
    /// of more than this. It then takes a residual that refines it. `u32::MAX` means that none is refined.
    pub refresh_above: u32,
    /// How many frames old the reference is, from 1 to 255.
    pub age: u32,
    /// The same of the last search. That one's vectors are scaled by the ratio.
    pub last_age: u32,
    /// Whether vectors are sought at all. If not, the only pass is [`mode::decide_in_place`].
    pub is_moving: bool,
}

/// A cell's column and row in its field.
pub type Place = (usize, usize);

/// Compares parts of the picture with parts of the reference.
///
/// All but the last two methods work on 8-bit luma: the top eight bits of the first plane, or in RGB
/// of `(R + 2 * G + B + 2) / 4`. Each smaller copy holds the rounded means of 2x2 samples of the one
/// before. Every picture and copy repeats its edges for ever, and whole squares are always compared.
pub trait Matcher {
    /// The sum of absolute differences between an 8x8 square of the copy at `level` and that of the
    /// reference's source. The vector is a whole number of that copy's samples.
    fn coarse_sad(&self, level: u32, square: Place, vector: Vector) -> u32;
    /// The same for a block at full size, and whole pixels.
    fn source_sad(&self, block: Place, vector: Vector) -> u32;
    /// The same for only the block's [`SAMPLED_ROWS`].
    fn sampled_sad(&self, block: Place, vector: Vector) -> u32;
    /// The same for all its rows against the reference itself, and for any vector. The reference is
    /// filtered across and down as for compensation, and then rounded once, to 8 bits.
    fn reference_sad(&self, block: Place, vector: Vector) -> u32;
    /// The sum of the block's absolute differences from its own rounded mean.
    fn deviation(&self, block: Place) -> u32;
    /// Whether the block's samples inside the picture equal those of the reference's source, at full
    /// depth and in every plane in which the vector is whole.
    fn is_unchanged(&self, block: Place, vector: Vector) -> bool;
    /// Compares the top eight bits of the block's samples with those of the reference itself, in each
    /// plane that there is. The vector is rounded down to that plane's samples.
    fn plane_errors(&self, block: Place, vector: Vector) -> [PlaneErrors; 3];
}

/// A block's best vector so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    pub vector: Vector,
    /// Its sum of absolute differences, as the pass that wrote it measured that.
    pub sad: u32,
    /// Whether it matches the reference's source exactly.
    pub is_exact: bool,
    /// Whether its error hardly depends on the vector, so that finer vectors would gain almost nothing.
    pub is_blunt: bool,
    /// See [`Choice::curvature`].
    pub curvature: [u16; 2],
}

/// The cheapest of a block's candidates so far.
struct Best {
    vector: Vector,
    sad: u32,
    cost: u32,
    /// The candidates that have been measured. Measuring one again could change nothing.
    tried: [Vector; 16],
    count: usize,
}

impl Best {
    #[inline(always)]
    fn new() -> Self {
        Self { vector: Vector::ZERO, sad: 0, cost: u32::MAX, tried: [Vector::ZERO; 16], count: 0 }
    }

    /// Whether a candidate is within the limit, and has not been asked about before.
    #[inline(always)]
    fn is_new(&mut self, vector: Vector) -> bool {
        if !is_within_limit(vector) || self.tried[..self.count].contains(&vector) {
            return false;
        }
        self.tried[self.count] = vector;
        self.count += 1;
        true
    }

    #[inline(always)]
    fn offer(&mut self, vector: Vector, sad: u32, cost: u32) {
        if cost < self.cost {
            (self.vector, self.sad, self.cost) = (vector, sad, cost);
        }
    }
}

/// Offers `$best` a candidate whose cost is `$price` and `$weight` times its `$sad`, which is measured
/// only if it could win. This is a macro because closures would not be compiled for the caller's
/// instruction set.
macro_rules! consider {
    ($best:ident, $vector:ident = $candidate:expr => $price:expr, $weight:expr, $sad:expr) => {{
        let $vector = $candidate;
        if $best.cost > 0 && $best.is_new($vector) {
            let price = $price;
            if price < $best.cost {
                let sad = $sad;
                $best.offer($vector, sad, price + $weight * sad);
            }
        }
    }};
}

#[inline(always)]
fn is_within_limit(vector: Vector) -> bool {
    vector.x.abs().max(vector.y.abs()) <= LIMIT
}

/// The bit lengths of the components, in units of `1 << shift`, added together.
#[inline(always)]
fn bits(vector: Vector, shift: u32) -> u32 {
    let length = |component: i16| u16::BITS - (component.unsigned_abs() >> shift).leading_zeros();
    length(vector.x) + length(vector.y)
}

#[inline(always)]
fn offset((x, y): (i16, i16), unit: i16) -> Vector {
    Vector { x: x * unit, y: y * unit }
}

/// The vectors of the blocks to the left, to the right, above and below, at this distance.
#[inline(always)]
fn neighbours(estimates: &Field<Estimate>, (x, y): Place, distance: isize) -> [Vector; 4] {
    let (x, y) = (x as isize, y as isize);
    [
        estimates.nearest(x - distance, y).vector,
        estimates.nearest(x + distance, y).vector,
        estimates.nearest(x, y - distance).vector,
        estimates.nearest(x, y + distance).vector,
    ]
}

/// The bits by which a vector differs from those of the four nearest blocks.
#[inline(always)]
fn roughness(vector: Vector, [a, b, c, d]: [Vector; 4]) -> u32 {
    bits(vector - a, 0) + bits(vector - b, 0) + bits(vector - c, 0) + bits(vector - d, 0)
}

/// A block's vector in the last search, scaled to this reference's age and rounded to the nearest
/// multiple of `unit`, which is a power of two.
#[inline(always)]
fn temporal(last: &Field, (x, y): Place, settings: &Settings, unit: i16) -> Vector {
    let scale = |component: i16| {
        let scaled = match settings.age == settings.last_age {
            true => i32::from(component),
            false => i32::from(component) * settings.age as i32 / settings.last_age as i32,
        };
        (scaled.clamp(-i32::from(LIMIT), LIMIT.into()) as i16 + unit / 2) & -unit
    };
    let vector = last.nearest(x as isize, y as isize).vector;
    Vector { x: scale(vector.x), y: scale(vector.y) }
}

/// Estimates a block's sum of absolute differences from the reference's source. All its rows are read only
/// to make sure that a sum of zero is an exact match.
#[inline(always)]
fn estimated_sad(matcher: &impl Matcher, block: Place, vector: Vector) -> u32 {
    match matcher.sampled_sad(block, vector) {
        0 => matcher.source_sad(block, vector),
        sad => sad * (MOTION_BLOCK / SAMPLED_ROWS.len()) as u32,
    }
}

/// The vector of a square in the smallest copy, by a full search.
#[inline(always)]
pub fn coarsest(matcher: &impl Matcher, square: Place) -> Vector {
    let mut best = Best::new();
    best.cost = matcher.coarse_sad(LEVELS, square, Vector::ZERO);
    if best.cost == 0 {
        return Vector::ZERO;
    }
    for y in -RANGE.1..RANGE.1 + 1 {
        for x in -RANGE.0..RANGE.0 + 1 {
            let vector = offset((x, y), Vector::PIXEL << LEVELS);
            let price = COARSE_BIT_COST * bits(Vector { x, y }, 0);
            if price < best.cost {
                let sad = matcher.coarse_sad(LEVELS, square, vector);
                best.offer(vector, sad, price + sad);
            }
        }
    }
    best.vector
}

/// The vector of a square in the copy at a `level` from 3 to 1, from those of the next smaller copy.
/// A square at level 1 is a block.
#[inline(always)]
pub fn coarse(
    matcher: &impl Matcher,
    level: u32,
    square: Place,
    smaller: &Field<Vector>,
    last: &Field,
    settings: &Settings,
) -> Vector {
    let (x, y) = (square.0 as isize, square.1 as isize);
    let (side_x, side_y) = (x % 2 * 2 - 1, y % 2 * 2 - 1);
    let (unit, blocks) = (Vector::PIXEL << level, 1 << (level - 1));
    let parent = smaller.nearest(x / 2, y / 2);
    let centre = (square.0 * blocks + blocks / 2, square.1 * blocks + blocks / 2);
    let mut best = Best::new();
    consider!(best, it = parent => 0, 1, matcher.coarse_sad(level, square, it));
    if best.cost == 0 {
        return parent;
    }
    let candidates = [
        smaller.nearest(x / 2 + side_x, y / 2),
        smaller.nearest(x / 2, y / 2 + side_y),
        smaller.nearest(x / 2 + side_x, y / 2 + side_y),
        Vector::ZERO,
        temporal(last, centre, settings, unit),
    ];
    let price = |vector| COARSE_BIT_COST * bits(vector - parent, 2 + level);
    for candidate in candidates {
        consider!(best, it = candidate => price(it), 1, matcher.coarse_sad(level, square, it));
    }
    // Diagonals gain nothing at level 1, which has the most squares.
    let start = best.vector;
    for &step in &AROUND[..if level == 1 { 4 } else { 8 }] {
        let candidate = start + offset(step, unit);
        consider!(best, it = candidate => price(it), 1, matcher.coarse_sad(level, square, it));
    }
    best.vector
}

/// A block's best vector of whole pixels, near the one that it got at level 1.
#[inline(always)]
pub fn whole(
    matcher: &impl Matcher,
    block: Place,
    coarse: Vector,
    last: &Field,
    settings: &Settings,
) -> Estimate {
    let mut best = Best::new();
    for candidate in [Vector::ZERO, temporal(last, block, settings, Vector::PIXEL), coarse] {
        consider!(best, it = candidate => 0, 1, estimated_sad(matcher, block, it));
    }
    for pair in AROUND[..4].chunks(2) {
        let start = best.vector;
        for &step in pair {
            let candidate = start + offset(step, Vector::PIXEL);
            consider!(best, it = candidate => 0, 1, estimated_sad(matcher, block, it));
        }
    }
    Estimate { vector: best.vector, sad: best.sad, is_exact: best.sad == 0, ..Estimate::default() }
}

/// The vector that most blocks match exactly with, other than zero; or zero if there is none.
///
/// Vectors vote in bins, by a hash. The first of the fullest bins wins, and of several vectors in it the
/// one with the greatest bits. A GPU finds that with two atomic operations for each block.
pub fn commonest(estimates: &Field<Estimate>) -> Vector {
    let mut bins = [(0u32, 0u32); VOTE_BINS];
    for Estimate { vector, is_exact, .. } in &estimates.cells {
        let word = vector.to_bits();
        if *is_exact && word != 0 {
            let bin = (word.wrapping_mul(GOLDEN) >> (32 - VOTE_BINS.ilog2())) as usize;
            bins[bin] = (bins[bin].0 + 1, bins[bin].1.max(word));
        }
    }
    let (_, word) =
        bins.into_iter().fold((0, 0), |best, bin| if bin.0 > best.0 { bin } else { best });
    Vector::from_bits(word)
}

/// Lets vectors of whole pixels spread. Unless the best matches exactly, it is then moved to the lowest
/// point of a parabola through the squared errors around it, across and down.
#[inline(always)]
pub fn spread(
    matcher: &impl Matcher,
    block: Place,
    estimates: &Field<Estimate>,
    common: Vector,
    settings: &Settings,
) -> Estimate {
    let (own, near) = (estimates.at(block.0, block.1), neighbours(estimates, block, 1));
    let mut best = Best::new();
    for vector in [common, own.vector, near[0], near[1], near[2], near[3]] {
        if best.cost > 0 && best.is_new(vector) {
            let bits = roughness(vector, near) + if vector == common { 0 } else { COMMON_BONUS };
            if settings.step * bits < best.cost {
                let sad = if vector == own.vector {
                    own.sad
                } else {
                    estimated_sad(matcher, block, vector)
                };
                let bits = bits + if sad == 0 { 0 } else { EXACT_BONUS };
                best.offer(vector, sad, SAD_WEIGHT * sad + settings.step * bits);
            }
        }
    }
    if best.sad == 0 {
        return Estimate {
            vector: best.vector,
            sad: 0,
            is_exact: true,
            is_blunt: false,
            curvature: [u16::MAX; 2],
        };
    }
    let sad = matcher.reference_sad(block, best.vector);
    let middle = sad.min(MOST_SAD).pow(2) as i32;
    let (mut fractions, mut curvature, mut bends) = ([0; 2], [0; 2], 0);
    for axis in 0..2 {
        let mut sides = [0; 2];
        for (side, &step) in sides.iter_mut().zip(&AROUND[2 * axis..]) {
            let sad = matcher.reference_sad(block, best.vector + offset(step, Vector::PIXEL));
            *side = sad.min(MOST_SAD).pow(2) as i32;
        }
        let (slope, bend) = (sides[0] - sides[1], (sides[0] + sides[1] - 2 * middle).max(0));
        bends += bend as u32;
        if bend > 0 {
            let quarters = (4 * slope.unsigned_abs() + bend as u32) / (2 * bend as u32);
            fractions[axis] = quarters.min(3) as i16 * slope.signum() as i16;
        }
        curvature[axis] = (bend as u32 / 256 + CURVATURE_FLOOR).min(u16::MAX.into()) as u16;
    }
    let vector = best.vector + Vector { x: fractions[0], y: fractions[1] };
    let is_blunt = bends < BLUNT_BELOW * best.sad.min(MOST_SAD).pow(2);
    Estimate { vector, sad, is_exact: false, is_blunt, curvature }
}

/// A block's best vector so far in [`refine`] and [`choose`], which weigh its error against its roughness.
struct Smoother {
    /// The block's estimate, with that vector and its sum.
    best: Estimate,
    cost: u32,
    near: [Vector; 4],
    step: u32,
}

impl Smoother {
    #[inline(always)]
    fn new(own: Estimate, near: [Vector; 4], step: u32) -> Self {
        let cost = step * roughness(own.vector, near) + SAD_WEIGHT * own.sad;
        Self { best: own, cost, near, step }
    }

    /// The least rough of the candidates that could replace the best, or the best if none could. Filtering
    /// is the search's dearest work, and measuring all the candidates would save under 1% of the bytes.
    #[inline(always)]
    fn smoothest<const N: usize>(&self, candidates: [Vector; N]) -> Vector {
        let (mut smoothest, mut least) = (self.best.vector, u32::MAX);
        for vector in candidates {
            if vector != self.best.vector && (!self.best.is_exact || vector.is_whole((0, 0))) {
                let bits = roughness(vector, self.near);
                if bits < least {
                    (smoothest, least) = (vector, bits);
                }
            }
        }
        smoothest
    }

    /// Takes a vector if it costs less. A block that matches exactly takes only another exact match.
    #[inline(always)]
    fn offer(&mut self, matcher: &impl Matcher, block: Place, vector: Vector) {
        if vector == self.best.vector || !is_within_limit(vector) {
            return;
        }
        let price = self.step * roughness(vector, self.near);
        if price >= self.cost {
            return;
        }
        let sad = match self.best.is_exact {
            true if matcher.source_sad(block, vector) != 0 => return,
            true => 0,
            false => matcher.reference_sad(block, vector),
        };
        if price + SAD_WEIGHT * sad < self.cost {
            (self.best.vector, self.best.sad, self.cost) = (vector, sad, price + SAD_WEIGHT * sad);
        }
    }
}

/// A component of a vector, moved a quarter pixel towards the nearest whole pixel. A parabola seldom
/// gives too small a fraction, so the step away is not worth measuring.
#[inline(always)]
fn towards_whole(component: i16) -> i16 {
    component + [0, -1, 1, 1][component as usize % 4]
}

/// Tries the vector of a block further off or the block's own last one, and then steps a quarter of a
/// pixel across and down. A blunt match keeps its vector, and the sum at its whole pixel.
#[inline(always)]
pub fn refine(
    matcher: &impl Matcher,
    block: Place,
    estimates: &Field<Estimate>,
    last: &Field,
    settings: &Settings,
) -> Estimate {
    let own = estimates.at(block.0, block.1);
    if own.is_blunt {
        return own;
    }
    let sad = if own.is_exact { 0 } else { matcher.reference_sad(block, own.vector) };
    let own = Estimate { sad, ..own };
    let mut smoother = Smoother::new(own, neighbours(estimates, block, 1), settings.step);
    if smoother.cost == 0 {
        return own;
    }
    let [a, b, c, d] = neighbours(estimates, block, FAR);
    smoother.offer(
        matcher,
        block,
        smoother.smoothest([a, b, c, d, temporal(last, block, settings, 1)]),
    );
    let Vector { x, y } = smoother.best.vector;
    smoother.offer(matcher, block, Vector { x: towards_whole(x), y });
    smoother.offer(matcher, block, Vector { y: towards_whole(y), ..smoother.best.vector });
    smoother.best
}

/// Tries the vector of one of the nearest blocks, and decides how the block is predicted.
#[inline(always)]
pub fn choose(
    matcher: &impl Matcher,
    block: Place,
    estimates: &Field<Estimate>,
    settings: &Settings,
) -> Choice {
    let (own, near) = (estimates.at(block.0, block.1), neighbours(estimates, block, 1));
    let mut smoother = Smoother::new(own, near, settings.step);
    if !own.is_blunt {
        smoother.offer(matcher, block, smoother.smoothest(near));
    }
    let Estimate { vector, sad, .. } = smoother.best;
    let sad = if own.is_exact { matcher.reference_sad(block, vector) } else { sad };
    mode::decide(matcher, block, Estimate { vector, sad, ..own }, settings)
}
