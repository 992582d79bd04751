//! What is drawn over the picture.

use std::sync::Arc;

/// Blue, green and red, already multiplied by alpha, then alpha.
pub type Pixel = [u8; 4];

/// Rows of pixels with no padding.
pub struct Bitmap {
    pub size: [u32; 2],
    pub pixels: Vec<Pixel>,
}

/// A bitmap at a place in the window, to which it is clipped.
///
/// A GPU is given the pixels only when the bitmap is another `Arc` than in the last scene, so keep that
/// while nothing changes. Moving it costs nothing.
#[derive(Clone)]
pub struct Layer {
    pub bitmap: Arc<Bitmap>,
    pub corner: [i32; 2],
}

impl Layer {
    /// Lays this over a window that is `width` pixels wide.
    pub(super) fn draw(&self, window: &mut [Pixel], width: usize) {
        let [left, top] = self.corner.map(|place| place.max(0) as usize);
        let [hidden_columns, hidden_rows] =
            self.corner.map(|place| place.min(0).unsigned_abs() as usize);
        let rows = self.bitmap.pixels.chunks(self.bitmap.size[0].max(1) as usize).skip(hidden_rows);
        for (below, above) in window.chunks_mut(width).skip(top).zip(rows) {
            let above = above.iter().skip(hidden_columns);
            for (below, &above) in below.iter_mut().skip(left).zip(above) {
                *below = over(above, *below);
            }
        }
    }
}

/// Lays `top` over `bottom`.
pub fn over(top: Pixel, bottom: Pixel) -> Pixel {
    std::array::from_fn(|i| {
        top[i].saturating_add((u32::from(bottom[i]) * u32::from(!top[3]) / 255) as u8)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_is_clipped_on_every_side() {
        let pixels = (1..=4).map(|blue| [blue, 0, 0, 255]).collect();
        let bitmap = Arc::new(Bitmap { size: [2, 2], pixels });
        let drawn = |corner| {
            let mut window = [[0; 4]; 6];
            Layer { bitmap: bitmap.clone(), corner }.draw(&mut window, 3);
            window.map(|pixel| pixel[0])
        };
        assert_eq!(drawn([1, 0]), [0, 1, 2, 0, 3, 4]);
        assert_eq!(drawn([-1, -1]), [4, 0, 0, 0, 0, 0]);
        assert_eq!(drawn([2, 1]), [0, 0, 0, 0, 0, 1]);
        assert_eq!(drawn([i32::MIN, i32::MAX]), [0; 6]);
    }
}
