//! How to show a decoded picture: its colours and its place. Every player presents by these rules.

mod colour;
mod converter;
mod geometry;
mod light;

pub use colour::{ColourSpace, Gamut, ToRgb, Transfer};
pub use converter::Converter;
pub use geometry::{Geometry, Placement};
