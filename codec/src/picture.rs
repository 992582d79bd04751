//! Pictures in memory.

use crate::{Error, Format, Sampling};

/// How a picture's samples lie in memory.
///
/// A sample is one byte at depth 8, and otherwise a little-endian `u16`. An encoder converts the RGB
/// layouts, which are full range and of the format's depth, to any [`Sampling`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// The format's own planes (Y, Cb, Cr or R, G, B), with values in the low bits.
    Planar = 0,
    /// Y, then Cb and Cr interleaved, with values in the high bits: NV12, P010 and their kin.
    SemiPlanar = 1,
    /// Planes of R, G and B, with values in the low bits.
    PlanarRgb = 2,
    /// R, G, B and an ignored fourth sample for each pixel, with values in the low bits.
    Rgba = 3,
    /// B, G, R and an ignored fourth sample for each pixel, with values in the low bits.
    Bgra = 4,
    /// R, G and B for each pixel, with values in the low bits.
    Rgb = 5,
    /// B, G and R for each pixel, with values in the low bits.
    Bgr = 6,
    /// A little-endian `u32` for each pixel, at depth 10: R in its low ten bits, then G, then B.
    Rgb10 = 7,
    /// The same with B in the low bits, as X servers of depth 30 have it.
    Bgr10 = 8,
}

impl Layout {
    /// Refuses a layout that cannot hold `format`.
    pub fn check(self, format: &Format) -> Result<(), Error> {
        match (self, format.sampling) {
            (Self::SemiPlanar, Sampling::Grey | Sampling::Rgb) => {
                Err(Error::Layout { layout: self, sampling: format.sampling })
            }
            _ if self.is_packed_10() && format.depth != 10 => {
                Err(Error::LayoutDepth { layout: self, depth: format.depth })
            }
            _ => Ok(()),
        }
    }

    /// Whether a pixel is three 10-bit samples in a word.
    pub(crate) const fn is_packed_10(self) -> bool {
        matches!(self, Self::Rgb10 | Self::Bgr10)
    }

    /// The layout that differs from this one at most in having red before blue.
    pub(crate) const fn red_first(self) -> Self {
        match self {
            Self::Bgra => Self::Rgba,
            Self::Bgr => Self::Rgb,
            Self::Bgr10 => Self::Rgb10,
            other => other,
        }
    }

    /// Where R, G or B comes within a pixel, and equally which of them comes at a place.
    pub(crate) fn place_in_pixel(self, component: usize) -> usize {
        if self == self.red_first() { component } else { 2 - component }
    }

    /// The number of planes in memory.
    pub const fn planes(self, format: &Format) -> usize {
        match self {
            Self::Planar => format.sampling.planes(),
            Self::SemiPlanar => 2,
            Self::PlanarRgb => 3,
            Self::Rgba | Self::Bgra | Self::Rgb | Self::Bgr | Self::Rgb10 | Self::Bgr10 => 1,
        }
    }

    /// The bytes in a row of `plane`, and its rows.
    pub const fn plane_extent(self, format: &Format, plane: usize) -> (usize, usize) {
        let (samples, (width, rows)) = match self {
            Self::Planar => (1, format.plane_size(plane)),
            Self::SemiPlanar => (plane + 1, format.plane_size(plane)),
            Self::PlanarRgb => (1, format.plane_size(0)),
            Self::Rgba | Self::Bgra => (4, format.plane_size(0)),
            Self::Rgb | Self::Bgr => (3, format.plane_size(0)),
            // A word has the bytes of two deep samples.
            Self::Rgb10 | Self::Bgr10 => (2, format.plane_size(0)),
        };
        (samples * width * format.sample_bytes(), rows)
    }

    /// Whether the samples are R, G and B.
    pub const fn holds_rgb(self, format: &Format) -> bool {
        match self {
            Self::Planar => matches!(format.sampling, Sampling::Rgb),
            Self::SemiPlanar => false,
            _ => true,
        }
    }
}

/// An opaque pixel of [`Layout::Rgb10`] or [`Layout::Bgr10`], from its samples in their order there.
#[inline(always)]
pub(crate) fn packed_10(samples: [u16; 3]) -> [u8; 4] {
    samples.into_iter().rfold(3u32, |word, it| word << 10 | u32::from(it.min(1023))).to_le_bytes()
}

/// One borrowed plane.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlaneRef<'a> {
    /// The rows. The last needs no padding after it.
    pub bytes: &'a [u8],
    /// Bytes from the start of one row to the start of the next.
    pub stride: usize,
}

/// A borrowed picture whose planes are known to be large enough.
#[derive(Clone, Copy, Debug)]
pub struct PictureRef<'a> {
    format: Format,
    layout: Layout,
    planes: [PlaneRef<'a>; 3],
}

impl<'a> PictureRef<'a> {
    /// Borrows `planes`, which must be as many and as large as `format` and `layout` need.
    pub fn new(format: Format, layout: Layout, planes: &[PlaneRef<'a>]) -> Result<Self, Error> {
        format.check()?;
        layout.check(&format)?;
        let mut checked = [PlaneRef::default(); 3];
        for (index, slot) in checked.iter_mut().enumerate().take(layout.planes(&format)) {
            let (row_bytes, rows) = layout.plane_extent(&format, index);
            *slot = planes.get(index).copied().unwrap_or_default();
            let needed = slot.stride.saturating_mul(rows - 1).saturating_add(row_bytes);
            if slot.stride < row_bytes || slot.bytes.len() < needed {
                return Err(Error::ShortPlane { plane: index, row_bytes, rows });
            }
        }
        Ok(Self { format, layout, planes: checked })
    }

    /// The picture's format.
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// The picture's layout.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The planes that the layout has.
    pub fn planes(&self) -> &[PlaneRef<'a>] {
        &self.planes[..self.layout.planes(&self.format)]
    }

    /// Row `y` of `plane`, without padding.
    pub fn row(&self, plane: usize, y: usize) -> &'a [u8] {
        let PlaneRef { bytes, stride } = self.planes[plane];
        &bytes[y * stride..][..self.layout.plane_extent(&self.format, plane).0]
    }

    /// The rows of `plane`, without padding.
    pub fn rows(&self, plane: usize) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let picture = *self;
        (0..self.layout.plane_extent(&self.format, plane).1).map(move |y| picture.row(plane, y))
    }

    /// The value of `component` (Y, Cb, Cr or R, G, B) at a place in that component's own grid.
    ///
    /// A value too large for the depth counts as the largest code value.
    pub fn sample(&self, component: usize, x: usize, y: usize) -> u16 {
        let (plane, index) = match self.layout {
            Layout::SemiPlanar if component > 0 => (1, 2 * x + component - 1),
            Layout::Planar | Layout::PlanarRgb | Layout::SemiPlanar => (component, x),
            Layout::Rgba | Layout::Bgra => (0, 4 * x + self.layout.place_in_pixel(component)),
            Layout::Rgb | Layout::Bgr => (0, 3 * x + self.layout.place_in_pixel(component)),
            Layout::Rgb10 | Layout::Bgr10 => {
                let word = u32::from_le_bytes(self.row(0, y).as_chunks().0[x]);
                return (word >> (10 * self.layout.place_in_pixel(component))) as u16 & 1023;
            }
        };
        let PlaneRef { bytes, stride } = self.planes[plane];
        let row = &bytes[y * stride..];
        if self.format.depth == 8 {
            return row[index].into();
        }
        let stored = u16::from_le_bytes([row[2 * index], row[2 * index + 1]]);
        match self.layout {
            Layout::SemiPlanar => stored >> (16 - self.format.depth),
            _ => stored.min(self.format.max_sample()),
        }
    }

    /// An owned copy.
    pub fn to_picture(&self) -> Picture {
        let planes = 0..self.planes().len();
        let bytes = planes.flat_map(|plane| self.rows(plane)).collect::<Vec<_>>().concat();
        Picture { format: self.format, layout: self.layout, bytes }
    }
}

/// An owned picture: its planes one after another, with no padding.
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    format: Format,
    layout: Layout,
    bytes: Vec<u8>,
}

impl Picture {
    /// A picture whose samples are all zero.
    pub fn new(format: Format, layout: Layout) -> Result<Self, Error> {
        format.check()?;
        layout.check(&format)?;
        let mut picture = Self { format, layout, bytes: Vec::new() };
        picture.bytes = vec![0; picture.plane_start(layout.planes(&format))];
        Ok(picture)
    }

    /// A picture whose samples are `sample(component, x, y)`, as [`PictureRef::sample`] reads them.
    pub fn from_fn(
        format: Format,
        layout: Layout,
        mut sample: impl FnMut(usize, usize, usize) -> u16,
    ) -> Result<Self, Error> {
        let mut picture = Self::new(format, layout)?;
        if layout.is_packed_10() {
            let width = format.width as usize;
            for (index, word) in picture.bytes.as_chunks_mut().0.iter_mut().enumerate() {
                let component =
                    |at| sample(layout.place_in_pixel(at), index % width, index / width);
                *word = packed_10([0, 1, 2].map(component));
            }
            return Ok(picture);
        }
        let size = format.sample_bytes();
        let unused_bits = 8 * size as u8 - format.depth;
        for plane in 0..layout.planes(&format) {
            let row_bytes = layout.plane_extent(&format, plane).0;
            for (y, row) in picture.plane_mut(plane).chunks_mut(row_bytes).enumerate() {
                for (index, stored) in row.chunks_mut(size).enumerate() {
                    let value = match (layout, plane) {
                        (Layout::Planar | Layout::PlanarRgb, _) => sample(plane, index, y),
                        (Layout::SemiPlanar, 0) => sample(0, index, y) << unused_bits,
                        (Layout::SemiPlanar, _) => {
                            sample(1 + index % 2, index / 2, y) << unused_bits
                        }
                        (Layout::Rgb | Layout::Bgr, _) => {
                            sample(layout.place_in_pixel(index % 3), index / 3, y)
                        }
                        _ if index % 4 == 3 => format.max_sample(),
                        _ => sample(layout.place_in_pixel(index % 4), index / 4, y),
                    };
                    stored.copy_from_slice(&value.to_le_bytes()[..size]);
                }
            }
        }
        Ok(picture)
    }

    /// The picture's format.
    pub fn format(&self) -> &Format {
        &self.format
    }

    /// The picture's layout.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// All planes, as a Y4M frame or a raw file holds them.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// All planes, to write to.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// One plane, to write to.
    pub fn plane_mut(&mut self, plane: usize) -> &mut [u8] {
        let range = self.plane_start(plane)..self.plane_start(plane + 1);
        &mut self.bytes[range]
    }

    /// Borrows the picture.
    pub fn view(&self) -> PictureRef<'_> {
        let mut planes = [PlaneRef::default(); 3];
        for (index, plane) in planes.iter_mut().enumerate().take(self.layout.planes(&self.format)) {
            plane.bytes = &self.bytes[self.plane_start(index)..self.plane_start(index + 1)];
            plane.stride = self.layout.plane_extent(&self.format, index).0;
        }
        PictureRef { format: self.format, layout: self.layout, planes }
    }

    fn plane_start(&self, plane: usize) -> usize {
        let extents = (0..plane).map(|earlier| self.layout.plane_extent(&self.format, earlier));
        extents.map(|(row_bytes, rows)| row_bytes * rows).sum()
    }
}

impl std::fmt::Debug for Picture {
    /// Leaves out the samples, which would drown a failed assertion.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Picture({:?}, {:?})", self.format, self.layout)
    }
}
