//! How stored pictures are meant to be seen.

use ondine_media::VideoInfo;
use serde::{Deserialize, Serialize};

/// The proportions and orientation of a stream's pictures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// A pixel's width and height.
    pub pixel_aspect: (u32, u32),
    /// Whether left and right are swapped, before turning.
    pub mirrored: bool,
    /// Clockwise turns.
    pub quarter_turns: u8,
}

impl Shape {
    /// Upright, with square pixels.
    pub const PLAIN: Self = Self { pixel_aspect: (1, 1), mirrored: false, quarter_turns: 0 };
}

impl From<&VideoInfo> for Shape {
    fn from(info: &VideoInfo) -> Self {
        Self {
            pixel_aspect: (info.pixel_aspect.numerator, info.pixel_aspect.denominator),
            mirrored: info.orientation.mirrored,
            quarter_turns: info.orientation.quarter_turns,
        }
    }
}
