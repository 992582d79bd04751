//! The Catmull-Rom filter that scales one axis, as a table for `present_filter.glsl`.

/// The shaders take this many weights at a time.
const QUAD: usize = 4;

/// For each target pixel, a run of source pixels and their weights.
pub struct Kernel {
    /// The length of every run, in fours. One that is longer than the source ends in weights of zero.
    pub quads: u32,
    /// The table, laid out as the shaders read it.
    pub words: Vec<u32>,
}

impl Kernel {
    /// Scales `source` pixels to `target` of them. Neither is zero.
    pub fn new(source: u32, target: u32) -> Self {
        let ratio = f64::from(source) / f64::from(target);
        // To shrink a picture, the filter is widened so that every source pixel counts.
        let stretch = ratio.max(1.0);
        let (source, target) = (source as usize, target as usize);
        let quads = (stretch.ceil() as usize).min(source.div_ceil(QUAD));
        let taps = QUAD * quads;
        let mut words = vec![0; (taps + 1) * target];
        for pixel in 0..target {
            let centre = (pixel as f64 + 0.5) * ratio - 0.5;
            let nearest = ((centre - 2.0 * stretch).floor() + 1.0).max(0.0) as usize;
            let first = nearest.min(source.saturating_sub(taps));
            let weights = (first..source.min(first + taps))
                .map(|index| catmull_rom((index as f64 - centre) / stretch));
            // At an edge, the pixels that exist share the weight of those that do not.
            let total: f64 = weights.clone().sum();
            for (tap, weight) in weights.enumerate() {
                let place = (tap / QUAD * target + pixel) * QUAD + tap % QUAD;
                words[place] = ((weight / total) as f32).to_bits();
            }
            words[taps * target + pixel] = first as u32;
        }
        Self { quads: quads as u32, words }
    }

    /// How many pixels the shaders read along an axis that has `source` of them.
    pub fn reach(source: u32) -> u32 {
        source.next_multiple_of(QUAD as u32)
    }
}

fn catmull_rom(offset: f64) -> f64 {
    match offset.abs().min(2.0) {
        d @ ..1.0 => (1.5 * d - 2.5) * d * d + 1.0,
        d => ((2.5 - 0.5 * d) * d - 4.0) * d + 2.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each source pixel's index and weight, read as the shaders do.
    fn taps_of(kernel: &Kernel, count: u32, pixel: u32) -> impl Iterator<Item = (u32, f32)> {
        let word = |index: u32| kernel.words[index as usize];
        let first = word(4 * kernel.quads * count + pixel);
        (0..4 * kernel.quads).map(move |tap| {
            (first + tap, f32::from_bits(word(4 * (tap / 4 * count + pixel) + tap % 4)))
        })
    }

    #[test]
    fn weights_sum_to_one_and_stay_within_reach_at_every_ratio() {
        let sides = [1, 2, 3, 5, 8, 63, 100, 720, 16384];
        for (source, target) in sides.into_iter().flat_map(|a| sides.map(|b| (a, b))) {
            let kernel = Kernel::new(source, target);
            for pixel in 0..target {
                let mut total = 0.0;
                for (index, weight) in taps_of(&kernel, target, pixel) {
                    assert!(index < source || index < Kernel::reach(source) && weight == 0.0);
                    total += f64::from(weight);
                }
                assert!((total - 1.0).abs() < 1e-5, "{source} to {target}: {total}");
            }
        }
    }

    #[test]
    fn enlarging_takes_four_taps_and_the_same_size_copies() {
        let taps = |source, target, pixel| -> Vec<_> {
            taps_of(&Kernel::new(source, target), target, pixel).collect()
        };
        let quarter = [-3.0, 29.0, 111.0, -9.0].map(|weight| weight / 128.0);
        assert_eq!(taps(1080, 2160, 20), (8..).zip(quarter).collect::<Vec<_>>());
        assert_eq!(taps(100, 100, 50), [(49, 0.0), (50, 1.0), (51, 0.0), (52, 0.0)]);
    }
}
