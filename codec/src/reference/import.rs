//! From a picture in any layout to the planes that are coded.

use super::Grid;
use crate::colour::{ToYcbcr, downsampling_taps};
use crate::{Format, PictureRef, Sampling};

/// The samples that exact blocks keep: R, G or B in an RGB format, and otherwise Y, Cb or Cr.
pub fn exact_plane(picture: &PictureRef<'_>, format: &Format, plane: usize) -> Grid {
    match format.sampling {
        Sampling::Rgb => stored_plane(picture, format, plane),
        _ => wavelet_plane(picture, format, plane),
    }
}

/// The Y, Cb or Cr samples that enter the transform.
pub fn wavelet_plane(picture: &PictureRef<'_>, format: &Format, plane: usize) -> Grid {
    if !picture.layout().holds_rgb(picture.format()) {
        return stored_plane(picture, format, plane);
    }
    let matrix = ToYcbcr::new(format);
    let (across, down) = format.sampling.shifts(plane);
    let (site_x, site_y) = format.colour.siting.half_samples();
    let taps = |place: usize, shift: u32, site: u32, side: u32| {
        let weights = downsampling_taps(shift, site).into_iter().enumerate();
        weights.filter(|&(_, weight)| weight > 0).map(move |(tap, weight)| {
            (((place << shift) + tap).clamp(1, side as usize) - 1, weight)
        })
    };
    Grid::from_fn(format.plane_size(plane), |x, y| {
        let mut sums = [0; 3];
        for (row, row_weight) in taps(y, down, site_y, format.height) {
            for (column, weight) in taps(x, across, site_x, format.width) {
                for (component, sum) in sums.iter_mut().enumerate() {
                    *sum += row_weight * weight * i32::from(picture.sample(component, column, row));
                }
            }
        }
        matrix.sample(plane, sums).into()
    })
}

fn stored_plane(picture: &PictureRef<'_>, format: &Format, plane: usize) -> Grid {
    Grid::from_fn(format.plane_size(plane), |x, y| picture.sample(plane, x, y).into())
}
