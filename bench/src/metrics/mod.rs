//! How far one picture is from another: PSNR, SSIM and PSNR-HVS-M.
//!
//! Samples are scaled so that the reference's largest code value is 255. RGB is measured as
//! unrounded full-range YCbCr.

mod hvsm;
mod ssim;

use ondine_codec::{Layout, PictureRef, Range};
use serde::Serialize;

const PEAK: f32 = 255.0;
/// What identical pictures score, in decibels.
pub const IDENTICAL: f64 = 100.0;

/// The pictures' planes differ in number or size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("pictures of different sizes or samplings cannot be compared")]
pub struct Mismatch;

/// The errors of some frames. Adding pools them, as opposed to averaging their decibels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Distortion {
    frames: u64,
    /// Each is a sum, over the frames, of the frame's mean.
    squared: [f64; 3],
    dissimilarity: f64,
    visible: f64,
}

/// Quality in decibels; higher is better, up to [`IDENTICAL`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// PSNR of luma.
    pub psnr_y: f64,
    /// PSNR of Cb. Grey pictures have no chroma to get wrong.
    pub psnr_cb: f64,
    /// PSNR of Cr.
    pub psnr_cr: f64,
    /// The three, weighted 6:1:1.
    pub psnr_yuv: f64,
    /// Luma's SSIM, as `-10 log10(1 - SSIM)`.
    pub ssim_db: f64,
    /// Luma's PSNR-HVS-M, over its whole 8x8 blocks.
    pub psnr_hvsm: f64,
}

impl Distortion {
    /// The errors as decibels.
    pub fn scores(&self) -> Scores {
        let decibels = |sum: f64, peak: f64| {
            (-10.0 * (sum / self.frames.max(1) as f64 / peak).log10()).min(IDENTICAL)
        };
        let power = f64::from(PEAK * PEAK);
        let [psnr_y, psnr_cb, psnr_cr] = self.squared.map(|sum| decibels(sum, power));
        Scores {
            psnr_y,
            psnr_cb,
            psnr_cr,
            psnr_yuv: (6.0 * psnr_y + psnr_cb + psnr_cr) / 8.0,
            ssim_db: decibels(self.dissimilarity, 1.0),
            psnr_hvsm: decibels(self.visible, power),
        }
    }
}

impl std::ops::AddAssign for Distortion {
    fn add_assign(&mut self, other: Self) {
        self.frames += other.frames;
        self.squared.iter_mut().zip(other.squared).for_each(|(sum, more)| *sum += more);
        self.dissimilarity += other.dissimilarity;
        self.visible += other.visible;
    }
}

/// The errors of `other` against `reference`. Their depths and layouts may differ.
pub fn measure(reference: &PictureRef, other: &PictureRef) -> Result<Distortion, Mismatch> {
    let depth = reference.format().depth;
    let (ours, theirs) = (Plane::all(reference, depth), Plane::all(other, depth));
    let shape = |plane: &Plane| (plane.width, plane.values.len());
    if !ours.iter().map(shape).eq(theirs.iter().map(shape)) {
        return Err(Mismatch);
    }
    let mut squared = [0.0; 3];
    for ((sum, a), b) in squared.iter_mut().zip(&ours).zip(&theirs) {
        let errors = a.values.iter().zip(&b.values).map(|(a, b)| f64::from(a - b).powi(2));
        *sum = errors.sum::<f64>() / a.values.len() as f64;
    }
    let dissimilarity = ssim::dissimilarity(&ours[0], &theirs[0]);
    // A picture too small for one block has only its plain error.
    let visible = hvsm::visible_error(&ours[0], &theirs[0]).unwrap_or(squared[0]);
    Ok(Distortion { frames: 1, squared, dissimilarity, visible })
}

/// Samples from 0 to [`PEAK`].
struct Plane {
    width: usize,
    values: Vec<f32>,
}

impl Plane {
    /// The planes of `picture`, as if it had first been brought to `depth`.
    fn all(picture: &PictureRef, depth: u8) -> Vec<Self> {
        let format = picture.format();
        // Limited range doubles with each bit, where full range stretches to the largest value.
        let largest = match format.colour.range {
            Range::Limited if !picture.layout().holds_rgb(format) => {
                (2f32.powi(depth.into()) - 1.0)
                    * 2f32.powi(i32::from(format.depth) - i32::from(depth))
            }
            _ => format.max_sample().into(),
        };
        let scale = PEAK / largest;
        if !picture.layout().holds_rgb(format) {
            let read = |plane| Self::read(picture, plane, format.plane_size(plane), scale);
            return (0..format.sampling.planes()).map(read).collect();
        }
        let mut planes =
            [0, 1, 2].map(|plane| Self::read(picture, plane, format.plane_size(0), scale));
        let (red_share, blue_share) = format.colour.matrix.red_and_blue();
        let [red_share, blue_share] = [red_share, blue_share].map(|share| share as f32 / 1e4);
        let [first, second, third] = planes.each_mut().map(|plane| plane.values.iter_mut());
        for ((first, second), third) in first.zip(second).zip(third) {
            let (red, green, blue) = (*first, *second, *third);
            *first = green + red_share * (red - green) + blue_share * (blue - green);
            *second = (blue - *first) / (2.0 - 2.0 * blue_share);
            *third = (red - *first) / (2.0 - 2.0 * red_share);
        }
        planes.into()
    }

    fn read(
        picture: &PictureRef,
        component: usize,
        (width, height): (usize, usize),
        scale: f32,
    ) -> Self {
        let mut values = Vec::with_capacity(width * height);
        for y in 0..height {
            if picture.layout() == Layout::Planar && picture.format().depth == 8 {
                values
                    .extend(picture.row(component, y).iter().map(|&byte| f32::from(byte) * scale));
            } else {
                values
                    .extend((0..width).map(|x| f32::from(picture.sample(component, x, y)) * scale));
            }
        }
        Self { width, values }
    }

    fn height(&self) -> usize {
        self.values.len() / self.width
    }

    fn row(&self, y: usize) -> &[f32] {
        &self.values[y * self.width..][..self.width]
    }
}

#[cfg(test)]
mod tests {
    use ondine_codec::{Colour, Format, Picture, Sampling};

    use super::*;

    /// A pattern, with errors of up to `noise` code values.
    fn picture(width: u32, height: u32, depth: u8, noise: usize) -> Picture {
        let format =
            Format { width, height, depth, sampling: Sampling::Yuv420, colour: Colour::BT709 };
        let sample = |plane: usize, x: usize, y: usize| {
            let pattern = (x * x / 7 + 3 * y + 40 * plane + x * y % 5) % 200;
            ((pattern << (depth - 8)) + (x * 31 + y * 17 + x * y) % (noise + 1)) as u16
        };
        Picture::from_fn(format, Layout::Planar, sample).unwrap()
    }

    /// The expected values come from an independent double-precision implementation on SciPy.
    #[test]
    fn scores_match_known_values() {
        for (width, height, depth, noise, expected) in [
            (67, 45, 8, 40, [20.924, 21.04, 20.953, 6.051, 17.877]),
            (32, 24, 10, 3, [55.079, 55.079, 55.079, 33.576, 52.548]),
            (9, 8, 16, 5000, [49.402, 56.013, 51.054, 27.221, 46.608]),
        ] {
            let [clean, noisy] = [0, noise].map(|noise| picture(width, height, depth, noise));
            let scores = measure(&clean.view(), &noisy.view()).unwrap().scores();
            let found =
                [scores.psnr_y, scores.psnr_cb, scores.psnr_yuv, scores.ssim_db, scores.psnr_hvsm];
            let close = found
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found - expected).abs() < 0.005);
            assert!(close, "{found:?} is not {expected:?}");
        }
    }

    #[test]
    fn identical_pictures_of_any_size_get_the_top_score() {
        for (width, height) in [(1, 1), (3, 20), (64, 64)] {
            let same = picture(width, height, 8, 9);
            let scores = measure(&same.view(), &same.view()).unwrap().scores();
            assert_eq!([scores.psnr_yuv, scores.ssim_db, scores.psnr_hvsm], [IDENTICAL; 3]);
        }
        let [wide, tall] = [picture(8, 4, 8, 0), picture(4, 8, 8, 0)];
        assert_eq!(measure(&wide.view(), &tall.view()), Err(Mismatch));
    }
}
