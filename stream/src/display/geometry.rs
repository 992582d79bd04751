//! Where a picture lies in a window.

use ondine_codec::Format;

use crate::{DisplayTransform, Fraction};

/// No real pixel is further from square than this, and a wilder claim would size the window.
const MOST_PIXEL_ASPECT: f64 = 8.0;

/// A picture's coded size, and how it is turned and stretched for display.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    stored: [u32; 2],
    transform: DisplayTransform,
}

/// A rectangle in a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// Its distance from the left and from the top.
    pub corner: [u32; 2],
    /// Its width and height.
    pub size: [u32; 2],
}

impl Geometry {
    /// That of pictures in this format.
    pub fn new(format: &Format, transform: DisplayTransform) -> Self {
        Self { stored: [format.width, format.height], transform }
    }

    fn turned<T>(&self, [width, height]: [T; 2]) -> [T; 2] {
        if self.transform.quarter_turns % 2 == 1 { [height, width] } else { [width, height] }
    }

    /// The pixels across and down, once the picture is upright.
    pub fn upright_size(&self) -> [u32; 2] {
        self.turned(self.stored)
    }

    /// Where the first stored pixel goes in the upright picture, counting in rows from its top
    /// left, and how far from there one stored step right and one step down lead.
    pub fn upright_steps(&self) -> [i32; 3] {
        let [width, height] = self.stored.map(|side| side as i32);
        let index = |x: i32, y: i32| {
            let x = if self.transform.mirrored { width - 1 - x } else { x };
            match self.transform.quarter_turns % 4 {
                0 => y * width + x,
                1 => x * height + (height - 1 - y),
                2 => (height - 1 - y) * width + (width - 1 - x),
                _ => (width - 1 - x) * height + y,
            }
        };
        [index(0, 0), index(1, 0) - index(0, 0), index(0, 1) - index(0, 0)]
    }

    /// The way from an upright pixel to the stored one, as `present_picture.glsl` takes it. The bits, from
    /// the lowest, say whether to swap the axes, then to reverse across, and to reverse down.
    pub fn orientation_flags(&self) -> u32 {
        let turns = self.transform.quarter_turns % 4;
        let reverses_across = matches!(turns, 2 | 3) != self.transform.mirrored;
        u32::from(turns % 2)
            | u32::from(reverses_across) << 1
            | u32::from(matches!(turns, 1 | 2)) << 2
    }

    /// The size in square pixels.
    pub fn natural_size(&self) -> [u32; 2] {
        let Fraction { numerator, denominator } = self.transform.pixel_aspect;
        let aspect = f64::from(numerator) / f64::from(denominator);
        let width =
            f64::from(self.stored[0]) * aspect.clamp(MOST_PIXEL_ASPECT.recip(), MOST_PIXEL_ASPECT);
        self.turned([(width.round() as u32).max(1), self.stored[1]])
    }

    /// The largest place of the picture's proportions, in the middle of `window`.
    pub fn place(&self, window: [u32; 2]) -> Placement {
        let natural = self.natural_size().map(f64::from);
        let scale = (f64::from(window[0]) / natural[0]).min(f64::from(window[1]) / natural[1]);
        let size =
            [0, 1].map(|axis| ((natural[axis] * scale).round() as u32).max(1).min(window[axis]));
        Placement { corner: [0, 1].map(|axis| (window[axis] - size[axis]) / 2), size }
    }
}

impl Placement {
    /// How far across and down the middle of the pixel at `point` is, in 65,536ths.
    pub fn share(&self, point: [f64; 2]) -> [u16; 2] {
        let within = |axis: usize| point[axis].floor() + 0.5 - f64::from(self.corner[axis]);
        [0, 1].map(|axis| (within(axis) / f64::from(self.size[axis]) * 65536.0) as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_aspect_is_kept() {
        let plain = Geometry { stored: [1920, 1080], transform: DisplayTransform::IDENTITY };
        assert_eq!(plain.place([800, 800]), Placement { corner: [0, 175], size: [800, 450] });
        assert_eq!(plain.place([3000, 1080]), Placement { corner: [540, 0], size: [1920, 1080] });
        let wide = Geometry {
            stored: [720, 576],
            transform: DisplayTransform {
                pixel_aspect: Fraction { numerator: 64, denominator: 45 },
                ..DisplayTransform::IDENTITY
            },
        };
        assert_eq!(wide.natural_size(), [1024, 576]);
        let line = Geometry { stored: [16384, 1], transform: DisplayTransform::IDENTITY };
        assert_eq!(line.place([100, 101]), Placement { corner: [0, 50], size: [100, 1] });
    }

    #[test]
    fn the_pointer_reaches_every_pixel_and_stops_at_the_edges() {
        let place = Placement { corner: [100, 0], size: [3840, 2160] };
        for x in 0..3840 {
            assert_eq!((u32::from(place.share([f64::from(100 + x), 0.0])[0]) * 3840) >> 16, x);
        }
        assert_eq!(place.share([5.0, 9999.0]), [0, u16::MAX]);
    }

    #[test]
    fn the_shaders_flags_undo_the_steps_of_every_orientation() {
        for (quarter_turns, mirrored) in (0..4).flat_map(|turns| [(turns, false), (turns, true)]) {
            let transform =
                DisplayTransform { mirrored, quarter_turns, ..DisplayTransform::IDENTITY };
            let geometry = Geometry { stored: [3, 2], transform };
            let ([first, right, down], flags) =
                (geometry.upright_steps(), geometry.orientation_flags());
            let width = geometry.upright_size()[0] as i32;
            for index in 0..6 {
                let (x, y) = (index % width, index / width);
                let (x, y) = if flags & 1 == 0 { (x, y) } else { (y, x) };
                let (x, y) = (
                    if flags & 2 == 0 { x } else { 2 - x },
                    if flags & 4 == 0 { y } else { 1 - y },
                );
                assert_eq!(first + x * right + y * down, index, "{transform:?}");
            }
        }
    }

    #[test]
    fn pictures_are_mirrored_and_then_turned_clockwise() {
        let upright = |mirrored, quarter_turns| {
            let geometry = Geometry {
                stored: [3, 2],
                transform: DisplayTransform {
                    mirrored,
                    quarter_turns,
                    ..DisplayTransform::IDENTITY
                },
            };
            let [first, right, down] = geometry.upright_steps();
            let mut pixels = [0; 6];
            for (index, letter) in (0..).zip(*b"abcdef") {
                pixels[(first + index % 3 * right + index / 3 * down) as usize] = letter;
            }
            pixels
        };
        let all = [
            upright(false, 0),
            upright(false, 1),
            upright(false, 2),
            upright(false, 3),
            upright(true, 1),
        ];
        assert_eq!(all, [*b"abcdef", *b"daebfc", *b"fedcba", *b"cfbead", *b"fcebda"]);
    }
}
