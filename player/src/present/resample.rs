//! Scaling on the CPU, with the Catmull-Rom filter of `present_scale.comp`.

use crate::overlay::Pixel;

/// The filter widens as the picture shrinks, up to this factor, so that fine detail does not shimmer.
const MOST_STRETCH: f32 = 4.0;
const ONE: f32 = 4096.0;

/// For one output sample: its first source sample, and the weights from there on.
type Taps = (usize, Vec<i16>);

/// Scales pictures of one size to another.
pub struct Resampler {
    pub sizes: [[u32; 2]; 2],
    across: Vec<Taps>,
    down: Vec<Taps>,
    sums: Vec<[i32; 4]>,
    row: Vec<[f32; 4]>,
}

impl Resampler {
    pub fn new(from: [u32; 2], to: [u32; 2]) -> Self {
        let [across, down] =
            [0, 1].map(|axis| (0..to[axis]).map(|at| taps(at, from[axis], to[axis])).collect());
        let width = from[0] as usize;
        Self {
            sizes: [from, to],
            across,
            down,
            sums: vec![[0; 4]; width],
            row: vec![[0.0; 4]; width],
        }
    }

    /// Writes row `y` of the scaled `source`.
    pub fn scale_row(&mut self, source: &[Pixel], y: usize, output: &mut [Pixel]) {
        let width = self.row.len();
        if self.sizes[0] == self.sizes[1] {
            return output.copy_from_slice(&source[y * width..][..width]);
        }
        let (first, weights) = &self.down[y];
        self.sums.fill([0; 4]);
        for (row, &weight) in source[first * width..].chunks(width).zip(weights) {
            for (sum, &sample) in self.sums.as_flattened_mut().iter_mut().zip(row.as_flattened()) {
                *sum += i32::from(sample) * i32::from(weight);
            }
        }
        for (sample, &sum) in self.row.as_flattened_mut().iter_mut().zip(self.sums.as_flattened()) {
            *sample = sum as f32 / (ONE * ONE);
        }
        for (pixel, (first, weights)) in output.iter_mut().zip(&self.across) {
            let mut sum = [0.5; 4];
            for (sample, &weight) in self.row[*first..].iter().zip(weights) {
                sum = std::array::from_fn(|i| sum[i] + sample[i] * f32::from(weight));
            }
            *pixel = sum.map(|value| value as u8);
        }
    }
}

/// Taps beyond the edge are left out, and the rest make up their weight.
fn taps(at: u32, from: u32, to: u32) -> Taps {
    let ratio = from as f32 / to as f32;
    let (centre, stretch) = ((at as f32 + 0.5) * ratio - 0.5, ratio.clamp(1.0, MOST_STRETCH));
    let first = (centre - 2.0 * stretch).ceil() as usize;
    let last = ((centre + 2.0 * stretch) as usize).min(from as usize - 1);
    let weights = (first..=last).map(|index| catmull_rom((index as f32 - centre).abs() / stretch));
    let total: f32 = weights.clone().sum();
    (first, weights.map(|weight| (weight / total * ONE).round() as i16).collect())
}

fn catmull_rom(distance: f32) -> f32 {
    match distance {
        ..1.0 => (1.5 * distance - 2.5) * distance * distance + 1.0,
        ..2.0 => ((2.5 - 0.5 * distance) * distance - 4.0) * distance + 2.0,
        _ => 0.0,
    }
}
