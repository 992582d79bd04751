//! The filters that scale a source picture to the size that is coded, which every back end applies.
//!
//! The kernel is Catmull-Rom's cubic, widened by the ratio when it shrinks. It keeps text sharp, rings
//! little, and takes in every source sample, so thin lines do not flicker as they move. A plane is
//! filtered down and then across, and is rounded to whole code values after each.

use crate::{Error, Format, Layout};

/// The weights of one sample sum to two to this power.
pub const WEIGHT_BITS: u32 = 14;

/// How the samples along one direction of a plane are made from the source's.
#[derive(Clone, Debug)]
pub struct Filter {
    /// How many neighbouring source samples each takes.
    pub taps: usize,
    /// The first of those for each sample. These never decrease, and all taps lie within the source.
    pub firsts: Vec<usize>,
    /// Each sample's weights, with a zero after them if that makes their number even.
    weights: Vec<i16>,
}

/// Where a plane's samples lie along one direction of a picture.
#[derive(Clone, Copy, PartialEq)]
struct Axis {
    /// The picture's side, in luma samples.
    side: i64,
    /// How many times the plane is halved.
    shift: u32,
    /// The distance from the picture's edge to the centre of the first sample, in half luma samples.
    origin: i64,
}

impl Axis {
    /// Across and down.
    fn of(format: &Format, plane: usize) -> [Self; 2] {
        let (across, down) = format.sampling.shifts(plane);
        let (site_x, site_y) = format.colour.siting.half_samples();
        [(format.width, across, site_x), (format.height, down, site_y)].map(
            |(side, shift, site)| Self {
                side: side.into(),
                shift,
                origin: 1 + i64::from(shift * site),
            },
        )
    }

    fn samples(self) -> i64 {
        (self.side + (1 << self.shift) - 1) >> self.shift
    }
}

impl Filter {
    fn new(source: Axis, target: Axis) -> Self {
        let count = target.samples() as usize;
        if source == target {
            let weights = [1 << WEIGHT_BITS, 0].repeat(count);
            return Self { taps: 1, firsts: (0..count).collect(), weights };
        }
        // Places are in units that divide the half samples of both pictures, so they are exact.
        let (source_step, target_step) =
            ((2 * target.side) << source.shift, (2 * source.side) << target.shift);
        let unit = source_step.max(target_step);
        let centre = |index: usize| {
            index as i64 * target_step + target.origin * source.side - source.origin * target.side
        };
        // The source samples that lie less than two units from the centre.
        let support = |index| {
            let centre = centre(index);
            (centre - 2 * unit).div_euclid(source_step) + 1
                ..(centre + 2 * unit - 1).div_euclid(source_step) + 1
        };
        let widest = (0..count).map(|index| support(index).count()).max().unwrap_or(1);
        let taps = widest.min(source.samples() as usize);
        let stride = taps.next_multiple_of(2);
        let (mut firsts, mut weights) = (Vec::with_capacity(count), vec![0; count * stride]);
        for (index, weights) in weights.chunks_mut(stride).enumerate() {
            let first = support(index).start.clamp(0, source.samples() - taps as i64);
            let kernel = |sample: i64| catmull_rom(sample * source_step - centre(index), unit);
            let total: i128 = support(index).map(kernel).sum();
            // Rounding the running sum, and not each weight, makes them add up exactly.
            let (mut sum, mut given) = (0, 0);
            for sample in support(index) {
                sum += kernel(sample);
                let rounded = ((sum << (WEIGHT_BITS + 1)) + total).div_euclid(2 * total) as i16;
                // Beyond its edges, the source repeats its end samples.
                let tap = sample.clamp(0, source.samples() - 1) - first;
                weights[tap as usize] += rounded - std::mem::replace(&mut given, rounded);
            }
            firsts.push(first as usize);
        }
        Self { taps, firsts, weights }
    }

    /// The weights of the sample with this index.
    pub fn weights(&self, index: usize) -> &[i16] {
        self.weight_pairs(index).as_flattened().split_at(self.taps).0
    }

    /// The same in pairs, of which the last may end with a zero.
    #[inline(always)]
    pub fn weight_pairs(&self, index: usize) -> &[[i16; 2]] {
        let pairs = self.taps.div_ceil(2);
        &self.weights.as_chunks().0[index * pairs..][..pairs]
    }
}

/// The kernel at `distance / unit` from its centre, times twice the cube of `unit`.
fn catmull_rom(distance: i64, unit: i64) -> i128 {
    let (x, unit) = (i128::from(distance.abs()), i128::from(unit));
    if x < unit {
        (3 * x - 5 * unit) * x * x + 2 * unit.pow(3)
    } else {
        ((5 * unit - x) * x - 8 * unit * unit) * x + 4 * unit.pow(3)
    }
}

/// The filters from pictures of one format to another, in one layout.
#[derive(Clone, Debug)]
pub struct Scaling {
    /// Across and down: for luma or for R, G and B, and then for chroma if there is any.
    pub filters: Vec<[Filter; 2]>,
}

impl Scaling {
    /// There is none if the samples need no scaling.
    pub fn new(source: &Format, coded: &Format, layout: Layout) -> Result<Option<Self>, Error> {
        source.check()?;
        layout.check(source)?;
        let kind = |it: &Format| (it.depth, it.colour, layout.holds_rgb(it), layout.planes(it));
        if kind(source) != kind(coded) {
            return Err(Error::SourceFormat);
        }
        let has_chroma = !layout.holds_rgb(coded) && coded.sampling.planes() > 1;
        let axes = (0..=usize::from(has_chroma))
            .map(|plane| [source, coded].map(|it| Axis::of(it, plane)));
        if axes.clone().all(|[from, to]| from == to) {
            return Ok(None);
        }
        let filters = axes.map(|[from, to]| [0, 1].map(|axis| Filter::new(from[axis], to[axis])));
        Ok(Some(Self { filters: filters.collect() }))
    }

    /// The filters across and down for a plane or a component.
    pub fn of(&self, plane: usize) -> &[Filter; 2] {
        &self.filters[plane.min(self.filters.len() - 1)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_sum_to_one_and_cannot_overflow_at_any_ratio() {
        let sides = [1, 2, 3, 7, 64, 65, 719, 1080, 16384];
        let axes =
            |side| [(0, 1), (1, 1), (1, 3)].map(|(shift, origin)| Axis { side, shift, origin });
        for source in sides.into_iter().flat_map(axes) {
            for target in sides[..8].iter().copied().flat_map(axes) {
                let filter = Filter::new(source, target);
                assert!(filter.firsts.is_sorted());
                for (index, first) in filter.firsts.iter().enumerate() {
                    assert!(first + filter.taps <= source.samples() as usize);
                    let weights = filter.weights(index).iter().map(|&weight| i32::from(weight));
                    assert_eq!(weights.clone().sum::<i32>(), 1 << WEIGHT_BITS);
                    // Times a 16-bit sample, this still fits a signed 32-bit sum.
                    assert!(weights.map(i32::abs).sum::<i32>() < 3 << (WEIGHT_BITS - 1));
                }
            }
        }
    }
}
