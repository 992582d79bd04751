//! Two pictures as planes of unrounded YCbCr that can be subtracted.
//!
//! Nothing is rounded, clipped or subsampled. The picture with less chroma is given the other's.

use ondine_codec::{Format, Layout, Matrix, PictureRef, Range};

use super::PEAK;

/// Samples from 0 to [`PEAK`].
pub struct Plane {
    pub width: usize,
    pub values: Vec<f32>,
}

/// Where black and no colour lie among a picture's scaled samples, and how far the signals swing.
#[derive(Clone, Copy, PartialEq)]
struct Levels {
    /// What a code value is multiplied by.
    scale: f32,
    /// Luma's, then chroma's.
    zero: [f32; 2],
    swing: [f32; 2],
}

impl Levels {
    /// Those of `picture`, as if it had first been brought to `depth`.
    fn of(picture: &PictureRef, depth: u8) -> Self {
        let format = picture.format();
        let step = 2f32.powi(i32::from(format.depth) - 8);
        // Limited range doubles with each bit, where full range stretches to the largest value.
        if format.colour.range == Range::Limited && !is_rgb(picture) {
            let largest = (2f32.powi(depth.into()) - 1.0) * step / 2f32.powi(i32::from(depth) - 8);
            let scale = PEAK / largest;
            let scaled = |codes: [f32; 2]| codes.map(|code| code * step * scale);
            return Self { scale, zero: scaled([16.0, 128.0]), swing: scaled([219.0, 224.0]) };
        }
        let scale = PEAK / f32::from(format.max_sample());
        let neutral = if is_rgb(picture) { 0.0 } else { 128.0 * step * scale };
        Self { scale, zero: [0.0, neutral], swing: [PEAK; 2] }
    }
}

fn is_rgb(picture: &PictureRef) -> bool {
    picture.layout().holds_rgb(picture.format())
}

/// The planes of two pictures of one size, in the range of the first that is not RGB.
pub fn comparable(reference: &PictureRef, other: &PictureRef) -> [Vec<Plane>; 2] {
    let (pictures, depth) = ([reference, other], reference.format().depth);
    let model = pictures.into_iter().find(|picture| !is_rgb(picture)).unwrap_or(reference);
    let wanted = Levels::of(model, depth);
    let chroma = pictures.map(|picture| match picture.format() {
        format if is_rgb(picture) => Some(format.plane_size(0)),
        format => (format.sampling.planes() > 1).then(|| format.plane_size(1)),
    });
    let densest = chroma[0].max(chroma[1]);
    pictures.map(|picture| {
        let (format, levels) = (picture.format(), Levels::of(picture, depth));
        let mut planes = Plane::all(picture, levels.scale, model.format().colour.matrix);
        if let Some((width, height)) = densest {
            let neutral = || Plane { width, values: vec![levels.zero[1]; width * height] };
            planes.resize_with(3, neutral);
            planes[1..].iter_mut().for_each(|plane| plane.upsample((width, height), format));
        }
        if is_rgb(picture) != is_rgb(model) || format.colour.range != model.format().colour.range {
            for (index, plane) in planes.iter_mut().enumerate() {
                let kind = index.min(1);
                let (gain, zero) = (wanted.swing[kind] / levels.swing[kind], levels.zero[kind]);
                plane
                    .values
                    .iter_mut()
                    .for_each(|value| *value = (*value - zero) * gain + wanted.zero[kind]);
            }
        }
        planes
    })
}

impl Plane {
    /// The planes of `picture`. RGB becomes full-range YCbCr by `matrix`, with chroma about zero.
    fn all(picture: &PictureRef, scale: f32, matrix: Matrix) -> Vec<Self> {
        let format = picture.format();
        if !is_rgb(picture) {
            let read = |plane| Self::read(picture, plane, format.plane_size(plane), scale);
            return (0..format.sampling.planes()).map(read).collect();
        }
        let mut planes =
            [0, 1, 2].map(|plane| Self::read(picture, plane, format.plane_size(0), scale));
        let (red_share, blue_share) = matrix.red_and_blue();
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

    /// Doubles chroma across or down, where it has fewer samples than `size`, by Catmull-Rom.
    fn upsample(&mut self, (width, height): (usize, usize), format: &Format) {
        let (right, below) = format.colour.siting.half_samples();
        let (old_width, old_height) = (self.width, self.height());
        // The four old samples around a new one, each with its weight.
        let taps = |place: usize, half_samples: u32, count: usize| {
            let position = (place as f32 - half_samples as f32 / 2.0) / 2.0;
            let (nearest, t) = (position.floor(), position - position.floor());
            let weights = [
                t * (t * (2.0 - t) - 1.0),
                t * t * (3.0 * t - 5.0) + 2.0,
                t * (t * (4.0 - 3.0 * t) + 1.0),
                t * t * (t - 1.0),
            ];
            let index =
                |tap: usize| ((nearest + tap as f32 - 1.0).max(0.0) as usize).min(count - 1);
            [0, 1, 2, 3].map(|tap| (index(tap), weights[tap] / 2.0))
        };
        if width > old_width {
            let columns: Vec<_> = (0..width).map(|x| taps(x, right, old_width)).collect();
            let rows = self.values.chunks_exact(old_width).flat_map(|row| {
                columns
                    .iter()
                    .map(move |taps| taps.iter().map(|&(x, weight)| row[x] * weight).sum())
            });
            *self = Self { width, values: rows.collect() };
        }
        if height > old_height {
            let mut values = vec![0.0; width * height];
            for (y, row) in values.chunks_exact_mut(width).enumerate() {
                for (old_y, weight) in taps(y, below, old_height) {
                    row.iter_mut().zip(self.row(old_y)).for_each(|(sum, old)| *sum += old * weight);
                }
            }
            self.values = values;
        }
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

    pub fn height(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn row(&self, y: usize) -> &[f32] {
        &self.values[y * self.width..][..self.width]
    }
}
