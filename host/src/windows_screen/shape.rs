//! Reading the shapes that Windows gives its pointer.
//!
//! Besides shapes with alpha, Windows has masked ones, whose pixels either replace the screen's or are
//! XORed with them. The text cursor is of that kind. No player can draw XOR, so those pixels take the
//! colour that they would have on white, and get a white outline that shows them on anything darker.

use crate::source::Cursor;

const CLEAR: [u8; 4] = [0; 4];
const WHITE: [u8; 4] = [255; 4];

/// The three types of Desktop Duplication.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One bit a pixel: an AND mask above an XOR mask.
    Monochrome,
    /// BGRA with straight alpha.
    Colour,
    /// BGR, and a byte that says whether it is XORed.
    MaskedColour,
}

/// Describes the bytes of a shape.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: Kind,
    pub width: usize,
    /// Of both masks together, for a monochrome shape.
    pub height: usize,
    pub stride: usize,
    pub hotspot: (u32, u32),
}

#[derive(Clone, Copy)]
struct MaskedPixel {
    is_xored: bool,
    bgr: [u8; 3],
}

/// A shape from Desktop Duplication, unless it is empty or the bytes are too few for it.
pub fn from_duplication(header: Header, bytes: &[u8]) -> Option<Cursor> {
    let Header { kind, width, height, stride, hotspot } = header;
    let row_bytes = if kind == Kind::Monochrome { width.div_ceil(8) } else { 4 * width };
    if width == 0 || height == 0 || stride < row_bytes {
        return None;
    }
    let rows = bytes.get(..stride.checked_mul(height)?)?.chunks(stride);
    let words = rows.clone().flat_map(|row| row[..row_bytes].as_chunks::<4>().0);
    let pixels = match kind {
        Kind::Monochrome => {
            let bit = |row: &[u8], x: usize| row[x / 8] << (x % 8) & 0x80 != 0;
            let bits: Vec<_> = rows.flat_map(|row| (0..width).map(move |x| bit(row, x))).collect();
            monochrome(width, &bits)
        }
        Kind::Colour => words.map(premultiplied).collect(),
        Kind::MaskedColour => {
            let pixel = |&[bgr @ .., mask]: &[u8; 4]| MaskedPixel { is_xored: mask != 0, bgr };
            masked(width, &words.map(pixel).collect::<Vec<_>>())
        }
    };
    Some(Cursor { width, hotspot, pixels })
}

/// A shape from the bitmaps of a GDI icon, each read as BGRA. Without colours, the mask is two masks.
pub fn from_icon(
    width: usize,
    hotspot: (u32, u32),
    mask: &[[u8; 4]],
    colours: Option<&[[u8; 4]]>,
) -> Cursor {
    let bits: Vec<_> = mask.iter().map(|&[blue, ..]| blue != 0).collect();
    let pixels = match colours {
        None => monochrome(width, &bits),
        // Nothing but the alpha itself tells whether there is any.
        Some(colours) if colours.iter().any(|&[.., alpha]| alpha != 0) => {
            colours.iter().map(premultiplied).collect()
        }
        Some(colours) => {
            let pixel = |(&[bgr @ .., _], is_xored): (&[u8; 4], _)| MaskedPixel { is_xored, bgr };
            masked(width, &colours.iter().zip(bits).map(pixel).collect::<Vec<_>>())
        }
    };
    Cursor { width, hotspot, pixels }
}

fn premultiplied(&[blue, green, red, alpha]: &[u8; 4]) -> [u8; 4] {
    let multiply = |it: u8| ((u32::from(it) * u32::from(alpha) + 127) / 255) as u8;
    [multiply(red), multiply(green), multiply(blue), alpha]
}

fn monochrome(width: usize, bits: &[bool]) -> Vec<[u8; 4]> {
    let (and, xor) = bits.split_at(bits.len() / 2);
    let pixel =
        |(&is_xored, &is_white)| MaskedPixel { is_xored, bgr: [if is_white { 255 } else { 0 }; 3] };
    masked(width, &and.iter().zip(xor).map(pixel).collect::<Vec<_>>())
}

fn masked(width: usize, pixels: &[MaskedPixel]) -> Vec<[u8; 4]> {
    let inverts =
        |index: usize| pixels.get(index).is_some_and(|it| it.is_xored && it.bgr != [0; 3]);
    let is_outline = |index: usize| {
        let (x, y) = (index % width, index / width);
        let mut columns = x.saturating_sub(1)..(x + 2).min(width);
        columns.any(|x| (y.saturating_sub(1)..y + 2).any(|y| inverts(y * width + x)))
    };
    let convert = |(index, &MaskedPixel { is_xored, bgr: [blue, green, red] })| match is_xored {
        false => [red, green, blue, 255],
        true if inverts(index) => [!red, !green, !blue, 255],
        true if is_outline(index) => WHITE,
        true => CLEAR,
    };
    pixels.iter().enumerate().map(convert).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLACK: [u8; 4] = [0, 0, 0, 255];

    fn header(kind: Kind, width: usize, height: usize, stride: usize) -> Header {
        Header { kind, width, height, stride, hotspot: (1, 0) }
    }

    fn art(cursor: &Cursor) -> Vec<String> {
        let symbol = |&pixel| match pixel {
            BLACK => '#',
            WHITE => '.',
            CLEAR => ' ',
            _ => '?',
        };
        cursor.pixels.chunks(cursor.width).map(|row| row.iter().map(symbol).collect()).collect()
    }

    #[test]
    fn a_monochrome_shape_has_black_white_clear_and_outlined_inverting_pixels() {
        let and = [[0b0011_1111, 0xff, 9], [0xff, 0xff, 9], [0xff, 0xff, 9]];
        let xor = [[0b0100_0000, 0b0100_0000, 9], [0, 0, 9], [0b0000_1000, 0, 9]];
        let rows = [and, xor].concat();
        let cursor =
            from_duplication(header(Kind::Monochrome, 10, 6, 3), rows.as_flattened()).unwrap();
        assert_eq!(art(&cursor), ["#.      .#", "   ...  ..", "   .#.    "]);

        let word = |row: [u8; 3], x: usize| [255 * (row[x / 8] >> (7 - x % 8) & 1); 4];
        let mask: Vec<_> =
            rows.iter().flat_map(|&row| (0..10).map(move |x| word(row, x))).collect();
        assert_eq!(from_icon(10, (1, 0), &mask, None), cursor);
    }

    #[test]
    fn a_colour_shape_is_premultiplied() {
        let rows = [[0, 128, 255, 128], [9; 4], [10, 20, 30, 0], [9; 4]];
        let cursor = from_duplication(header(Kind::Colour, 1, 2, 8), rows.as_flattened()).unwrap();
        assert_eq!(cursor.pixels, [[128, 64, 0, 128], CLEAR]);
        assert_eq!(from_icon(1, (1, 0), &[WHITE; 2], Some(&[rows[0], rows[2]])), cursor);
    }

    #[test]
    fn a_masked_colour_shape_replaces_or_xors() {
        let row = [[1, 2, 3, 0], [0, 0, 0, 255], [0, 0, 0, 255], [255, 255, 0, 255]];
        let cursor =
            from_duplication(header(Kind::MaskedColour, 4, 1, 16), row.as_flattened()).unwrap();
        assert_eq!(cursor.pixels, [[3, 2, 1, 255], CLEAR, WHITE, [255, 0, 0, 255]]);
        let (mask, colours) = (row.map(|it| [it[3]; 4]), row.map(|[b, g, r, _]| [b, g, r, 0]));
        assert_eq!(from_icon(4, (1, 0), &mask, Some(&colours)), cursor);
    }

    #[test]
    fn a_shape_that_is_empty_or_overruns_its_bytes_is_refused() {
        for (width, height, stride) in
            [(0, 1, 0), (1, 0, 4), (2, 1, 4), (1, 5, 4), (1, usize::MAX, 4)]
        {
            let header = header(Kind::Colour, width, height, stride);
            assert_eq!(from_duplication(header, &[0; 16]), None);
        }
    }
}
