//! Moving pictures for the tests of prediction.

use ondine_codec::*;
use proptest::prelude::*;

use crate::support::*;

/// A clip that has every kind of motion: a textured background that pans by whole and by fractional
/// pixels, stops and cuts; a box that moves against it; a still bar; and a patch of fresh noise.
#[derive(Clone, Copy, Debug)]
pub struct Clip {
    pub format: Format,
    pub layout: Layout,
    pub seed: u64,
}

impl Clip {
    pub fn planar(format: Format, seed: u64) -> Self {
        Self { format, layout: Layout::Planar, seed }
    }

    /// Which scene frame `number` is in, and how far the background has moved, in quarter pixels.
    fn camera(&self, number: usize) -> (u64, [i64; 2]) {
        (0..number).fold((0, [0; 2]), |(scene, [x, y]), frame| {
            // Each speed lasts two frames, so that the last frame's vectors are of use.
            let random = |index, limit| (hash(self.seed, 4, frame / 2, index) % limit) as i64;
            match random(0, 8) {
                0 => (scene, [x, y]),
                1 if frame % 2 == 0 => (scene + 1, [x, y]),
                2 => (scene, [x, y + 4 * random(1, 24)]),
                3 => (scene, [x + 8 * random(1, 60) - 240, y + 8 * random(2, 20) - 80]),
                _ => (scene, [x + random(1, 40) - 20, y + random(2, 40) - 20]),
            }
        })
    }

    pub fn frame(&self, number: usize) -> Picture {
        let Self { format, layout, seed } = *self;
        let (scene, [pan_x, pan_y]) = self.camera(number);
        let max = i64::from(format.max_sample());
        Picture::from_fn(format, layout, |plane, x, y| {
            let shifts =
                if layout.holds_rgb(&format) { (0, 0) } else { format.sampling.shifts(plane) };
            let (x, y) = ((x << shifts.0) as i64, (y << shifts.1) as i64);
            let travelled = 3 * number as i64;
            let value = if y < 18 && x > 40 {
                (hash(seed, plane, x as usize / 2, y as usize / 3) % 2) as i64 * max
            } else if (x - travelled).rem_euclid(150) < 36 && (50..90).contains(&y) {
                texture(seed ^ 1, plane, 4 * (x - travelled), 4 * y, max)
            } else if seed % 2 == 0 && x < 24 && y > 96 {
                hash(seed + number as u64, plane, x as usize, y as usize) as i64 & max
            } else {
                texture(seed ^ scene << 8, plane, 4 * x + pan_x, 4 * y + pan_y, max)
            };
            value as u16
        })
        .unwrap()
    }
}

/// Smooth noise at two scales, with flat areas between, at a place in quarter pixels.
fn texture(seed: u64, plane: usize, x: i64, y: i64, max: i64) -> i64 {
    let noise = |cell: i64| {
        let (x, y) = (x + (1 << 18), y + (1 << 18));
        let corner = |right: i64, down: i64| {
            let random = hash(
                seed ^ cell as u64,
                plane,
                (x / cell + right) as usize,
                (y / cell + down) as usize,
            );
            let weight =
                |place: i64, far: i64| if far == 1 { place % cell } else { cell - place % cell };
            (random as i64 & max) * weight(x, right) * weight(y, down)
        };
        (corner(0, 0) + corner(1, 0) + corner(0, 1) + corner(1, 1)) / (cell * cell)
    };
    let broad = noise(128);
    if broad < max / 4 { max / 8 } else { (3 * broad + 2 * noise(16)) / 5 }
}

/// Clips of any format, in any layout that can hold it.
pub fn any_clip() -> impl Strategy<Value = Clip> {
    let layouts =
        [Layout::Planar, Layout::SemiPlanar, Layout::PlanarRgb, Layout::Rgba, Layout::Bgra];
    (any_format(), 0..2 * layouts.len(), any::<u64>()).prop_map(move |(format, layout, seed)| {
        let layout = layouts.get(layout).filter(|it| it.check(&format).is_ok());
        Clip { format, layout: *layout.unwrap_or(&Layout::Planar), seed }
    })
}
