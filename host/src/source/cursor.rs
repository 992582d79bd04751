//! The image of a screen's pointer, to draw into its pictures or to send to a player.

use std::sync::Arc;

use ondine_codec::{Format, Layout};
use ondine_stream::{Pointer, PointerShape, Size};

/// Is told how the pointer looks, whenever that changes. The video thread calls it.
pub type PointerSink = Arc<dyn Fn(Pointer) + Send + Sync>;

/// `#` is the outline and `.` the inside.
const ARROW: [&str; 17] = [
    "#           ",
    "##          ",
    "#.#         ",
    "#..#        ",
    "#...#       ",
    "#....#      ",
    "#.....#     ",
    "#......#    ",
    "#.......#   ",
    "#........#  ",
    "#.........# ",
    "#......#####",
    "#...#..#    ",
    "#..##..#    ",
    "#.#  #..#   ",
    "##   #..#   ",
    "      ##    ",
];

/// A pointer's image. One with no pixels, or only clear ones, is hidden.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub width: usize,
    /// The pixel that points, from the left and the top.
    pub hotspot: (u32, u32),
    /// Red, green, blue and alpha in whole rows. The colours are multiplied by their alpha.
    pub pixels: Vec<[u8; 4]>,
}

impl Cursor {
    /// Stands in for a pointer whose image cannot be had.
    pub fn arrow() -> Self {
        let pixel = |symbol| match symbol {
            b'#' => [0, 0, 0, 255],
            b'.' => [255; 4],
            _ => [0; 4],
        };
        let pixels = ARROW.iter().flat_map(|row| row.bytes()).map(pixel).collect();
        Self { width: ARROW[0].len(), hotspot: (0, 0), pixels }
    }

    pub fn height(&self) -> usize {
        self.rows().len()
    }

    fn rows(&self) -> std::slice::ChunksExact<'_, [u8; 4]> {
        self.pixels.chunks_exact(self.width.max(1))
    }

    /// What a player needs to draw it. Of one that is too large for that, the part around the hot spot.
    pub fn to_pointer(&self, screen_width: u32) -> Pointer {
        let crop = |side: usize, hot: u32| {
            let kept = side.min(PointerShape::MAX_SIDE as usize);
            ((hot as usize).saturating_sub(kept / 2).min(side - kept), kept)
        };
        let (left, width) = crop(self.width, self.hotspot.0);
        let (top, height) = crop(self.height(), self.hotspot.1);
        let pixels = self.rows().skip(top).take(height).flat_map(|row| &row[left..][..width]);
        if pixels.clone().all(|&[.., alpha]| alpha == 0) {
            return Pointer::Hidden;
        }
        let straight = |&[red, green, blue, alpha]: &[u8; 4]| {
            let divisor = u32::from(alpha.max(1));
            let divide = |it: u8| ((255 * u32::from(it) + divisor / 2) / divisor).min(255) as u8;
            [divide(red), divide(green), divide(blue), alpha]
        };
        let size = Size { width: width as u32, height: height as u32 };
        let hotspot = (self.hotspot.0 - left as u32, self.hotspot.1 - top as u32);
        PointerShape::new(size, hotspot, screen_width, pixels.flat_map(straight).collect())
            .map_or(Pointer::Hidden, Pointer::Shape)
    }

    /// Blends it into a picture with four bytes to a pixel and no padding, pointing at `(x, y)`.
    pub fn draw(&self, picture: &mut [u8], format: &Format, layout: Layout, (x, y): (i32, i32)) {
        let (bits, max) = (u32::from(format.depth), u32::from(format.max_sample()));
        let is_blue_first = matches!(layout, Layout::Bgra | Layout::Bgr10);
        let shifts = if is_blue_first { [2 * bits, bits, 0] } else { [0, bits, 2 * bits] };
        let (width, height) = (format.width as i32, format.height as i32);
        let words = picture.as_chunks_mut().0;
        for (y, row) in (y - self.hotspot.1 as i32..).zip(self.rows()) {
            for (x, &[colour @ .., alpha]) in (x - self.hotspot.0 as i32..).zip(row) {
                let is_clear = (colour, alpha) == ([0; 3], 0);
                if !is_clear && (0..width).contains(&x) && (0..height).contains(&y) {
                    let word = &mut words[(y * width + x) as usize];
                    let blend = |(shift, colour): (u32, u8)| {
                        let behind = u32::from_le_bytes(*word) >> shift & max;
                        let sum = u32::from(colour) * max + behind * u32::from(!alpha);
                        ((sum + 127) / 255).min(max) << shift
                    };
                    *word = shifts.into_iter().zip(colour).map(blend).sum::<u32>().to_le_bytes();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_player_gets_straight_alpha_and_the_part_around_the_hot_spot() {
        let mut cursor = Cursor { width: 384, hotspot: (380, 10), pixels: vec![[0; 4]; 384 * 300] };
        assert_eq!(cursor.to_pointer(1920), Pointer::Hidden);
        cursor.pixels[10 * 384 + 380] = [64, 32, 0, 64];
        let Pointer::Shape(shape) = cursor.to_pointer(1920) else { panic!("it is hidden") };
        assert_eq!((shape.size(), shape.hotspot()), (Size { width: 256, height: 256 }, (252, 10)));
        assert_eq!(shape.rgba()[4 * (10 * 256 + 252)..][..4], [255, 128, 0, 64]);
        assert_eq!(Cursor::default().to_pointer(1920), Pointer::Hidden);
    }
}
