//! Structural similarity (Wang, Bovik, Sheikh and Simoncelli, 2004), with its Gaussian window.

use super::{PEAK, Plane};

const RADIUS: usize = 5;
const TAPS: usize = 2 * RADIUS + 1;
const SIGMA: f32 = 1.5;
/// The paper's two stabilising constants.
const C1: f32 = (0.01 * PEAK) * (0.01 * PEAK);
const C2: f32 = (0.03 * PEAK) * (0.03 * PEAK);

/// The mean of 1 - SSIM, with the picture mirrored at its edges.
///
/// It works on the pictures' sum and difference. In those terms 1 - SSIM comes out directly, not as
/// what is left of two nearly equal numbers, so single precision is enough even near lossless.
pub fn dissimilarity(a: &Plane, b: &Plane) -> f64 {
    let (width, height) = (a.width, a.height());
    let bell: [f32; TAPS] =
        std::array::from_fn(|tap| (-0.5 * ((tap as f32 - RADIUS as f32) / SIGMA).powi(2)).exp());
    let window = bell.map(|weight| weight / bell.iter().sum::<f32>());
    // The sum, its square, the difference and its square: blurred down, then across too.
    let mut down = [(); 4].map(|()| vec![0.0; width + 2 * RADIUS]);
    let mut across = [(); 4].map(|()| vec![0.0; width]);
    let mut total = 0.0;
    for y in 0..height {
        down.iter_mut().for_each(|row| row.fill(0.0));
        let [sum, sum_squared, gap, gap_squared] =
            down.each_mut().map(|row| &mut row[RADIUS..][..width]);
        for (tap, weight) in window.into_iter().enumerate() {
            let (a, b) = (a.row(mirror(y + tap, height)), b.row(mirror(y + tap, height)));
            for x in 0..width {
                let (plus, minus) = (a[x] + b[x], a[x] - b[x]);
                sum[x] += weight * plus;
                sum_squared[x] += weight * plus * plus;
                gap[x] += weight * minus;
                gap_squared[x] += weight * minus * minus;
            }
        }
        for (padded, blurred) in down.iter_mut().zip(&mut across) {
            for x in (0..RADIUS).chain(width + RADIUS..width + 2 * RADIUS) {
                padded[x] = padded[RADIUS + mirror(x, width)];
            }
            blurred.fill(0.0);
            for (tap, weight) in window.into_iter().enumerate() {
                blurred
                    .iter_mut()
                    .zip(&padded[tap..])
                    .for_each(|(out, value)| *out += weight * value);
            }
        }
        let [sum, sum_squared, gap, gap_squared] = across.each_ref().map(|row| &row[..width]);
        let losses = (0..width).map(|x| {
            let (level, offset) = (sum[x] * sum[x], gap[x] * gap[x]);
            let (texture, noise) = (sum_squared[x] - level, (gap_squared[x] - offset).max(0.0));
            let brightness = offset / ((level + offset) / 2.0 + C1);
            let structure = noise / ((texture + noise) / 2.0 + C2);
            f64::from(brightness + structure - brightness * structure)
        });
        total += losses.sum::<f64>();
    }
    total / (width * height) as f64
}

/// The sample at `padded - RADIUS` on a line that is mirrored, end samples included, without end.
fn mirror(padded: usize, length: usize) -> usize {
    let folded = (padded as isize - RADIUS as isize).rem_euclid(2 * length as isize) as usize;
    folded.min(2 * length - 1 - folded)
}
