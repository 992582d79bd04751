//! How far one picture is from another: PSNR, SSIM and PSNR-HVS-M.
//!
//! Samples are scaled so that the reference's largest code value is 255. Pictures of
//! different formats meet in one that holds all of both, so no difference is lost on the way.

mod hvsm;
mod plane;
mod ssim;

use ondine_codec::PictureRef;
use plane::Plane;
use serde::Serialize;

const PEAK: f32 = 255.0;
/// What identical pictures score, in decibels.
pub const IDENTICAL: f64 = 100.0;

/// The pictures differ in size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("pictures of different sizes cannot be compared")]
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
    /// PSNR of Cb. That of a grey picture is neutral.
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

/// The errors of `other` against `reference`. They may differ in anything but size.
pub fn measure(reference: &PictureRef, other: &PictureRef) -> Result<Distortion, Mismatch> {
    let [size, other_size] = [reference, other].map(|picture| picture.format().plane_size(0));
    if size != other_size {
        return Err(Mismatch);
    }
    let [ours, theirs] = plane::comparable(reference, other);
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

#[cfg(test)]
mod tests {
    use ondine_codec::{Colour, Format, Layout, Picture, Sampling};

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
