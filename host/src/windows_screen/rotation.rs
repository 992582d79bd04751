//! Where the pixels of a rotated monitor lie in the texture that Desktop Duplication gives.

use ondine_stream::Size;

/// How far that texture must be turned clockwise to be upright. It lies as the panel scans it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rotation {
    None,
    Quarter,
    Half,
    ThreeQuarters,
}

impl Rotation {
    pub fn upright_size(self, texture: Size) -> Size {
        match self {
            Self::None | Self::Half => texture,
            Self::Quarter | Self::ThreeQuarters => {
                Size { width: texture.height, height: texture.width }
            }
        }
    }

    /// The matrix that takes `(x, y, 1)` in the upright picture to the column and the row of a texel.
    pub fn texel_matrix(self, texture: Size) -> [[i32; 3]; 2] {
        let (right, bottom) = (texture.width as i32 - 1, texture.height as i32 - 1);
        match self {
            Self::None => [[1, 0, 0], [0, 1, 0]],
            Self::Quarter => [[0, 1, 0], [-1, 0, bottom]],
            Self::Half => [[-1, 0, right], [0, -1, bottom]],
            Self::ThreeQuarters => [[0, -1, right], [1, 0, 0]],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_texture_is_turned_clockwise() {
        let (texels, size) = ([b"abc", b"def"], Size { width: 3, height: 2 });
        for (rotation, expected) in [
            (Rotation::None, "abc def"),
            (Rotation::Quarter, "da eb fc"),
            (Rotation::Half, "fed cba"),
            (Rotation::ThreeQuarters, "cf be ad"),
        ] {
            let Size { width, height } = rotation.upright_size(size);
            let pixel = |x, y| {
                let [column, row] = rotation.texel_matrix(size).map(|[a, b, c]| a * x + b * y + c);
                char::from(texels[row as usize][column as usize])
            };
            let row = |y| (0..width as i32).map(|x| pixel(x, y)).collect::<String>();
            assert_eq!((0..height as i32).map(row).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
