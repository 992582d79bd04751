//! A small translucent bitmap with text and boxes.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use crate::present::{Bitmap, Pixel, over};

const BACKGROUND: Pixel = [20, 14, 10, 215];

/// A panel that is measured in character cells, with a margin around them.
pub struct Canvas {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<Pixel>,
    font: RasterHeight,
}

impl Canvas {
    pub const MAX_COLUMNS: usize = 80;
    pub const MAX_ROWS: usize = 16;

    /// An empty panel, with text to suit a display that has `scale` pixels to a point.
    pub fn new(columns: usize, rows: usize, scale: f64) -> Self {
        let font = match scale {
            ..1.25 => RasterHeight::Size16,
            ..1.75 => RasterHeight::Size24,
            _ => RasterHeight::Size32,
        };
        let width =
            (columns.min(Self::MAX_COLUMNS) + 2) * get_raster_width(FontWeight::Regular, font);
        let height = (rows.min(Self::MAX_ROWS) + 1) * font.val();
        Self { width, height, pixels: vec![BACKGROUND; width * height], font }
    }

    pub fn into_bitmap(self) -> Bitmap {
        Bitmap { size: [self.width as u32, self.height as u32], pixels: self.pixels }
    }

    /// The top left pixel of a cell.
    pub fn corner(&self, column: usize, row: usize) -> (usize, usize) {
        let cell_width = get_raster_width(FontWeight::Regular, self.font);
        ((column + 1) * cell_width, (2 * row + 1) * self.font.val() / 2)
    }

    pub fn text(&mut self, column: usize, row: usize, text: &str, colour: Pixel) {
        let font = self.font;
        let glyph = |letter| get_raster(letter, FontWeight::Regular, font);
        for (column, glyph) in
            (column..).zip(text.chars().filter_map(|letter| glyph(letter).or(glyph('?'))))
        {
            let (left, top) = self.corner(column, row);
            for (y, coverage) in (top..).zip(glyph.rows()) {
                for (x, &coverage) in (left..).zip(coverage) {
                    self.blend(
                        x,
                        y,
                        colour.map(|part| (u32::from(part) * u32::from(coverage) / 255) as u8),
                    );
                }
            }
        }
    }

    pub fn fill(
        &mut self,
        columns: std::ops::Range<usize>,
        rows: std::ops::Range<usize>,
        colour: Pixel,
    ) {
        rows.for_each(|y| columns.clone().for_each(|x| self.blend(x, y, colour)));
    }

    fn blend(&mut self, x: usize, y: usize, colour: Pixel) {
        if x < self.width && y < self.height {
            let pixel = &mut self.pixels[y * self.width + x];
            *pixel = over(colour, *pixel);
        }
    }
}
