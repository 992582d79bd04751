//! The Ondine wavelet video codec.

mod error;
mod format;
mod picture;

pub use error::{Damage, Error};
pub use format::{Colour, Format, Matrix, Range, Sampling, Siting};
pub use picture::{Layout, Picture, PictureRef, PlaneRef};
