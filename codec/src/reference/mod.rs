//! The reference back end: plain scalar code that reads like `docs/bitstream.md`.
//!
//! The other back ends are tested against it, byte for byte and sample for sample.

pub(crate) mod bits;
mod block;
mod compensate;
mod conceal;
mod decoder;
mod encoder;
pub(crate) mod import;
pub(crate) mod motion;
mod predicted;
mod scale;
mod search;
pub(crate) mod tile_coder;
mod transform;
pub(crate) mod tree;

pub(crate) use conceal::conceal;
pub(crate) use decoder::ReferenceDecoder;
pub(crate) use encoder::ReferenceKernels;
pub(crate) use predicted::{PredictedDecoder, ReferencePredictionKernels};
pub(crate) use scale::scale;

/// A plane or a band, row by row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    pub width: usize,
    pub height: usize,
    pub values: Vec<i32>,
}

impl Grid {
    pub fn from_fn((width, height): (usize, usize), value: impl Fn(usize, usize) -> i32) -> Self {
        let mut values = Vec::with_capacity(width * height);
        for y in 0..height {
            values.extend((0..width).map(|x| value(x, y)));
        }
        Self { width, height, values }
    }

    pub fn at(&self, x: usize, y: usize) -> i32 {
        self.values[y * self.width + x]
    }

    /// The value at a place, or outside the grid the nearest one.
    pub fn nearest(&self, x: isize, y: isize) -> i32 {
        let clamp = |place: isize, side: usize| place.clamp(0, side as isize - 1) as usize;
        self.at(clamp(x, self.width), clamp(y, self.height))
    }

    pub fn set(&mut self, x: usize, y: usize, value: i32) {
        self.values[y * self.width + x] = value;
    }
}
