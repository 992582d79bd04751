//! How to show a decoded picture: its colours and its place. Every player presents by these rules.

mod colour;
mod geometry;

pub use colour::{ColourSpace, Gamut, ToRgb, Transfer};
pub use geometry::{Geometry, Placement};
